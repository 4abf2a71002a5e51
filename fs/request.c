#include "fs/request.h"

#include <errno.h>
#include <linux/fuse.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/report.h"
#include "fs/fs.h"
#include "fs/system.h"

/* How long one request may keep the daemon from the others. */
#define TURN (500 * MICROSECOND)

/* The kernel sends INTERRUPT only once. If that signal was harmless, we poll for another. */
#define SIGNAL_POLL (20 * MILLISECOND)

#define MOST_BACKGROUND 4096

/* A request that is being served, or that will be served again. */
struct kept_request {
    struct request_state state;
    struct fuse_buf message; /* the kernel's message, or the context for `finish` */
    request_finisher *finish;
    fuse_req_t delayed; /* what `finish` is to reply to */

    /* The queue that it joins when its handler returns, or null if it has been answered. */
    struct kept_request **queue;
    uint64_t channel;
    int64_t until_ns;
    bool is_interrupted;
    bool ignores_signals;
    struct kept_request *prev, *next;
};

/* The kernel may limit how long a request takes, and aborts the mount if one takes longer. */
static int64_t longest_safe_wait(void)
{
    const int64_t usual_s = system_parameter("/proc/sys/fs/fuse/default_request_timeout");
    const int64_t most_s = system_parameter("/proc/sys/fs/fuse/max_request_timeout");
    const int64_t limit_s = usual_s && most_s ? MIN(usual_s, most_s) : MAX(usual_s, most_s);

    return limit_s ? limit_s * SECOND / 2 : NEVER;
}

int requests_begin(struct fs *fs)
{
    /* The kernel silently lowers max_background to this for a daemon without CAP_SYS_ADMIN. */
    const int64_t allowed = system_parameter("/sys/module/fuse/parameters/max_user_bgreq");

    fs->requests = (struct requests){
        .next_check_ns = NEVER,
        .longest_wait_ns = longest_safe_wait(),
        .most_background = allowed ? (uint32_t)MIN(allowed, MOST_BACKGROUND) : MOST_BACKGROUND,
        .bell = eventfd(0, EFD_CLOEXEC),
    };
    return fs->requests.bell >= 0 ? 0 : report("cannot set up the request loop: %m");
}

uint32_t requests_most_background(const struct fs *fs)
{
    return fs->requests.most_background;
}

int requests_bell(const struct fs *fs)
{
    return fs->requests.bell;
}

void requests_ring_if_woken(const struct fs *fs)
{
    if (fs->requests.woken && eventfd_write(fs->requests.bell, 1) != 0)
        report("cannot wake the request loop: %m");
}

int requests_hush_bell(const struct fs *fs)
{
    return eventfd_read(fs->requests.bell, &(eventfd_t){0}) == 0
               ? 0
               : report("cannot wait for requests: %m");
}

static struct kept_request *take(struct kept_request **queue, struct kept_request *request)
{
    DL_DELETE(*queue, request);
    return request;
}

static const struct fuse_in_header *header_of(const struct kept_request *request)
{
    return request->message.mem;
}

/* libfuse has no fuse_req_t for a kept message, so the error goes straight to the kernel. */
static void fail(const struct fs *fs, const struct kept_request *request, int error)
{
    const struct fuse_out_header reply = {sizeof reply, -error, header_of(request)->unique};

    if (write(fuse_session_fd(fs->session), &reply, sizeof reply) < 0)
        return; /* The mount is going, and the request with it. */
}

/* Returns null if memory ran out. */
static struct kept_request *copy_of(const struct kept_request *request)
{
    struct kept_request *copy = malloc(sizeof *copy + request->message.size);
    if (!copy)
        return NULL;
    *copy = *request;
    copy->message.mem = memcpy(copy + 1, request->message.mem, request->message.size);
    return copy;
}

/* FUSE_STATX, which older kernel headers lack. */
#define OPCODE_STATX 52

/*
 * The kernel sends this only for a birth time, which we do not keep, and uses GETATTR once it is
 * refused. Some builds of libfuse 3.18 never reply to it, which would hang `stat`.
 */
static void refuse_statx(const struct fs *fs, const struct fuse_in_header *header)
{
    const struct fuse_out_header reply = {
        .len = sizeof reply, .error = -ENOSYS, .unique = header->unique};

    /* This fails only if nobody waits for the reply any more. */
    (void)!write(fuse_session_fd(fs->session), &reply, sizeof reply);
}

static void dispatch(struct fs *fs, struct kept_request *request)
{
    const struct fuse_in_header *header = request->message.mem;
    const uint64_t evicted = store_evictions(fs->store);

    request->queue = NULL;
    fs->requests.current = request;
    request->state.reply_after_ns = 0;
    store_begin_turn(fs->store, TURN);
    if (request->finish)
        request->finish(request->delayed, request->message.mem);
    else if (header->opcode == OPCODE_STATX)
        refuse_statx(fs, header);
    else
        fuse_session_process_buf(fs->session, &request->message);
    fs->requests.current = NULL;

    memory_keep_pace(fs, store_evictions(fs->store) - evicted);
    events_deliver(fs);
}

static void enqueue(struct requests *requests, struct kept_request *request)
{
    DL_APPEND(*request->queue, request);
    if (request->queue == &requests->waiting)
        requests->next_check_ns =
            MIN(requests->next_check_ns, request->is_interrupted ? 0 : request->until_ns);
    else if (request->queue == &requests->yielded)
        requests->next_turn_ns = clock_boot_ns() + TURN;
}

static void serve_again(struct fs *fs, struct kept_request **queue)
{
    struct kept_request *request = take(queue, *queue);

    fs_read_clock(fs);
    dispatch(fs, request);
    if (request->queue)
        enqueue(&fs->requests, request);
    else
        free_wiped(request);
}

static void serve_woken(struct fs *fs)
{
    while (fs->requests.woken)
        serve_again(fs, &fs->requests.woken);
}

static void note_interrupt(struct requests *requests, const struct fuse_interrupt_in *interrupt)
{
    struct kept_request *const queues[] = {requests->waiting, requests->woken, requests->yielded,
                                           requests->overtaking};

    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        for (struct kept_request *each = queues[i]; each; each = each->next)
            each->is_interrupted |= !each->finish && header_of(each)->unique == interrupt->unique;
    }
    requests->next_check_ns = 0;
}

/*
 * The end of a fill must come before whatever its writer does next. But RELEASE is a background
 * request, and once max_background of those are under way the kernel delays the rest while it lets
 * other requests through. So after a long run of RELEASEs, other requests wait until the device is
 * empty. A quarter of the limit counts as long, because background reads and writes may take the
 * rest of it.
 */
static bool may_be_overtaking(struct requests *requests, uint32_t opcode)
{
    if (opcode == FUSE_RELEASE || opcode == FUSE_RELEASEDIR) {
        requests->releases++;
        return false;
    }
    return requests->releases > requests->most_background / 4 && opcode != FUSE_FORGET &&
           opcode != FUSE_BATCH_FORGET;
}

void requests_accept(struct fs *fs, struct fuse_buf message)
{
    struct requests *requests = &fs->requests;
    const struct fuse_in_header *header = message.mem;
    struct kept_request request = {
        .message = message,
        .state = {.privilege_rule = privileges_rule(header), .arrived_ns = fs->now.boot_ns},
    };

    serve_woken(fs);
    if (header->opcode == FUSE_INTERRUPT)
        note_interrupt(requests, (const void *)(header + 1));
    else if (may_be_overtaking(requests, header->opcode))
        request.queue = &requests->overtaking;
    else
        dispatch(fs, &request);

    struct kept_request *copy = request.queue ? copy_of(&request) : NULL;
    if (copy)
        enqueue(requests, copy);
    else if (request.queue)
        fail(fs, &request, ENOMEM);

    if (requests->yielded && fs->now.boot_ns >= requests->next_turn_ns)
        serve_again(fs, &requests->yielded);
}

bool requests_note_lull(struct fs *fs)
{
    struct requests *requests = &fs->requests;

    requests->releases = 0;
    return requests->overtaking || requests->yielded;
}

bool requests_have_yielded(const struct fs *fs)
{
    return fs->requests.yielded != NULL;
}

void requests_catch_up(struct fs *fs)
{
    struct requests *requests = &fs->requests;

    DL_CONCAT(requests->woken, requests->overtaking);
    requests->overtaking = NULL;
    if (requests->yielded)
        serve_again(fs, &requests->yielded);
}

static void wake(struct requests *requests, struct kept_request *request)
{
    DL_DELETE(requests->waiting, request);
    DL_APPEND(requests->woken, request);
}

/* Ends the request's wait if it is over. Returns when to look at it again. */
static int64_t check(struct fs *fs, struct kept_request *request)
{
    struct requests *requests = &fs->requests;
    const int64_t now_ns = fs->now.boot_ns;
    const bool is_overdue =
        !request->finish && now_ns - request->state.arrived_ns >= requests->longest_wait_ns;
    const bool heeds_signal = request->is_interrupted && !request->ignores_signals;

    if (is_overdue || (heeds_signal && system_is_signalled((pid_t)header_of(request)->pid))) {
        fail(fs, request, EINTR);
        free_wiped(take(&requests->waiting, request));
        return NEVER;
    }
    if (now_ns >= request->until_ns) {
        wake(requests, request);
        return NEVER;
    }
    return MIN(request->until_ns, heeds_signal ? now_ns + SIGNAL_POLL : NEVER);
}

int64_t requests_serve_due(struct fs *fs)
{
    struct requests *requests = &fs->requests;
    struct kept_request *request;
    struct kept_request *next;

    if (fs->now.boot_ns >= requests->next_check_ns) {
        requests->next_check_ns = NEVER;
        DL_FOREACH_SAFE (requests->waiting, request, next) {
            const int64_t check_ns = check(fs, request);
            requests->next_check_ns = MIN(requests->next_check_ns, check_ns);
        }
    }
    serve_woken(fs);
    return requests->next_check_ns;
}

int64_t requests_next_due(const struct fs *fs)
{
    return fs->requests.woken ? 0 : fs->requests.next_check_ns;
}

void requests_wake(struct fs *fs, uint64_t channel)
{
    struct requests *requests = &fs->requests;
    struct kept_request *request;
    struct kept_request *next;

    DL_FOREACH_SAFE (requests->waiting, request, next) {
        if (request->channel == channel)
            wake(requests, request);
    }
}

void requests_answer(struct fs *fs, uint64_t channel, struct request_answer answer)
{
    for (struct kept_request *each = fs->requests.waiting; each; each = each->next) {
        if (each->channel == channel)
            each->state.answer = answer;
    }
    requests_wake(fs, channel);
}

void requests_end(struct fs *fs)
{
    struct requests *requests = &fs->requests;
    struct kept_request **const queues[] = {&requests->waiting, &requests->yielded,
                                            &requests->overtaking};
    struct kept_request *request;
    struct kept_request *next;

    requests->is_ending = true;
    DL_FOREACH_SAFE (requests->waiting, request, next) {
        if (request->finish)
            wake(requests, request);
    }
    serve_woken(fs);
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        while (*queues[i])
            free_wiped(take(queues[i], *queues[i]));
    }
    close(requests->bell);
}

struct request_state *request_state(const struct fs *fs)
{
    return fs->requests.current ? &fs->requests.current->state : NULL;
}

void request_wait(fuse_req_t request, uint64_t channel, int64_t until_ns)
{
    struct requests *requests = &fs_of(request)->requests;
    struct kept_request *current = requests->current;

    current->queue = &requests->waiting;
    current->channel = channel;
    current->ignores_signals = false;
    current->until_ns =
        MIN(until_ns, time_after(current->state.arrived_ns, requests->longest_wait_ns));
    fuse_reply_none(request);
}

void request_await(fuse_req_t request, uint64_t channel, int64_t until_ns)
{
    struct kept_request *current = fs_of(request)->requests.current;

    request_wait(request, channel, until_ns);
    current->ignores_signals = true;
}

void request_yield(fuse_req_t request)
{
    struct requests *requests = &fs_of(request)->requests;

    requests->current->queue = &requests->yielded;
    fuse_reply_none(request);
}

bool request_delay(fuse_req_t request, uint64_t channel, int64_t until_ns, request_finisher *finish,
                   const void *context, size_t context_bytes)
{
    struct requests *requests = &fs_of(request)->requests;
    const struct kept_request delayed = {
        .message = {.mem = (void *)context, .size = context_bytes},
        .finish = finish,
        .delayed = request,
        .queue = &requests->waiting,
        .channel = channel,
        .until_ns = until_ns,
    };
    struct kept_request *copy = requests->is_ending ? NULL : copy_of(&delayed);

    if (copy)
        enqueue(requests, copy);
    return copy != NULL;
}
