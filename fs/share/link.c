#include "fs/share/link.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "common/report.h"
#include "fs/share/state.h"

/*
 * Calls must fail within two seconds of the server's falling silent, and nothing older may be
 * served. That has to cover this silence, and then a request's patience or the kernel's lease.
 */
#define LONGEST_SILENCE  (1500 * MILLISECOND)
#define REQUEST_PATIENCE (200 * MILLISECOND)
#define HEARTBEAT        (400 * MILLISECOND)

#define MOUNT_PATIENCE_MS 4000

/* From one attempt to connect to the next, and the same if a request is waiting. */
#define REDIAL         (500 * MILLISECOND)
#define HURRIED_REDIAL (10 * MILLISECOND)

static struct link *link_of(const struct fs *fs)
{
    return &fs->share->link;
}

bool link_is_up(const struct fs *fs)
{
    return link_of(fs)->commands.stream != NULL;
}

bool link_is_busy(const struct fs *fs)
{
    return link_of(fs)->calls || link_of(fs)->barriers;
}

static bool watch(const struct link *link, int operation, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return epoll_ctl(link->events, operation, fd, &event) == 0;
}

static void finish_first(struct fs *fs, struct call **queue, const redisReply *reply)
{
    struct call *call = *queue;
    const int error = call->error;

    DL_DELETE(*queue, call);
    call->replies_left = 0;
    call->error = 0;
    call->finish(fs, call, error ? NULL : reply, error);
}

static void fail_calls(struct fs *fs)
{
    struct link *link = link_of(fs);

    while (link->calls || link->barriers) {
        struct call **queue = link->calls ? &link->calls : &link->barriers;

        (*queue)->error = -EIO;
        finish_first(fs, queue, NULL);
    }
}

static void hang_up(struct fs *fs, const char *fault)
{
    struct link *link = link_of(fs);

    snprintf(link->fault, sizeof link->fault, "%s", fault);
    connection_close(&link->commands);
    connection_close(&link->invalidations);
    link->awaits_room = link->has_met_replica = false;
    news_forget_all(fs);
    fail_calls(fs);
}

static void go_down(struct fs *fs, const char *fault)
{
    report("lost %s: %s", fs->options.share.url, fault);
    fs->share->counters.share_disconnects++;
    hang_up(fs, fault);
}

static void enqueue(struct fs *fs, struct call **queue, struct connection *connection,
                    struct call *call, const struct command *command)
{
    if (call->replies_left++ == 0) {
        call->sent_ns = fs->now.boot_ns;
        DL_APPEND(*queue, call);
    }
    if (link_is_up(fs))
        connection_queue(connection, command);
}

void link_send(struct fs *fs, struct call *call, const struct command *command)
{
    struct link *link = link_of(fs);

    if (!link->calls)
        link->heard_ns = fs->now.boot_ns;
    enqueue(fs, &link->calls, &link->commands, call, command);
}

static void free_call(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    (void)fs, (void)reply, (void)error;
    free(call);
}

void link_tell(struct fs *fs, const struct command *command)
{
    struct call *call = calloc(1, sizeof *call);

    if (!call)
        return;
    call->finish = free_call;
    link_send(fs, call, command);
}

/* The server answers a subscriber's PING only after the invalidations that it had for it. */
void link_catch_up(struct fs *fs, struct call *call)
{
    struct link *link = link_of(fs);
    struct command command;

    COMMAND_BEGIN(&command, "PING");
    enqueue(fs, &link->barriers, &link->invalidations, call, &command);
}

static void take_reply(struct fs *fs, const redisReply *reply)
{
    struct link *link = link_of(fs);
    struct call *call = link->calls;

    if (!call) {
        link->commands.fault = "the server sent a reply to no command";
        return;
    }
    const int error = reply_errno(reply);
    if (reply_is(reply, REDIS_REPLY_ERROR))
        snprintf(link->refusal, sizeof link->refusal, "%s", reply->str);
    link->has_met_replica |= error == -EROFS;
    if (!call->error)
        call->error = error;
    if (--call->replies_left == 0)
        finish_first(fs, &link->calls, reply);
}

static void take_message(struct fs *fs, const redisReply *message)
{
    struct link *link = link_of(fs);

    if (reply_is_text(reply_element(message, 0), "message")) {
        news_take(fs, reply_element(message, 2));
    } else if (reply_is_text(reply_element(message, 0), "pong") && link->barriers) {
        link->current_ns = link->barriers->sent_ns;
        finish_first(fs, &link->barriers, message);
    } else {
        snprintf(link->refusal, sizeof link->refusal, "%s",
                 reply_is(message, REDIS_REPLY_ERROR) ? message->str : "an unexpected message");
        link->invalidations.fault = link->refusal;
    }
}

static bool receive(struct fs *fs, struct connection *connection,
                    void (*take)(struct fs *fs, const redisReply *reply))
{
    const bool has_heard = connection_receive(connection);

    for (redisReply *reply; (reply = connection_next_reply(connection)); freeReplyObject(reply))
        take(fs, reply);
    return has_heard;
}

static void come_up(struct fs *fs, const struct dial_result *result)
{
    struct link *link = link_of(fs);

    link->commands = result->commands;
    link->invalidations = result->invalidations;
    link->largest_value = result->largest_value;
    link->current_ns = link->pinged_ns = link->heard_ns = fs->now.boot_ns;
    if (!watch(link, EPOLL_CTL_ADD, link->commands.socket, EPOLLIN) ||
        !watch(link, EPOLL_CTL_ADD, link->invalidations.socket, EPOLLIN))
        link->commands.fault = strerror(errno);
}

static void take_dial(struct fs *fs)
{
    struct link *link = link_of(fs);
    struct dial_result result;

    if (eventfd_read(link->bell, &(eventfd_t){0}) != 0 || !link->dial ||
        !dial_finish(link->dial, &result))
        return;
    link->dial = NULL;
    fail_calls(fs); /* Those that were made while it was down have not been sent. */
    if (*result.fault) {
        link->failed_dial_ns = link->dialled_ns;
        memcpy(link->fault, result.fault, sizeof link->fault);
    } else {
        if (*link->fault)
            report("connected to %s again", fs->options.share.url);
        come_up(fs, &result);
    }
    requests_wake(fs, (uintptr_t)link);
}

void link_receive(struct fs *fs)
{
    struct link *link = link_of(fs);
    struct epoll_event events[3];
    const int count = epoll_wait(link->events, events, COUNT_OF(events), 0);

    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == link->bell)
            take_dial(fs);
        else if (events[i].data.fd == link->invalidations.socket)
            receive(fs, &link->invalidations, take_message);
        else if (receive(fs, &link->commands, take_reply))
            link->heard_ns = fs->now.boot_ns;
    }
}

static int64_t silence_limit(const struct link *link)
{
    return MIN(link->current_ns, link->calls ? link->heard_ns : NEVER) + LONGEST_SILENCE;
}

void link_check(struct fs *fs)
{
    const struct link *link = link_of(fs);

    if (!link_is_up(fs))
        fail_calls(fs);
    else if (link->commands.fault)
        go_down(fs, link->commands.fault);
    else if (link->invalidations.fault)
        go_down(fs, link->invalidations.fault);
    else if (fs->now.boot_ns >= silence_limit(link))
        go_down(fs, "it does not answer");
    else if (link->has_met_replica && !link_is_busy(fs))
        hang_up(fs, ""); /* After a failover, the same address may lead to the new primary. */
}

static void ignore_reply(struct fs *fs, struct call *call, const redisReply *reply, int error)
{
    (void)fs, (void)call, (void)reply, (void)error;
}

static void beat(struct fs *fs)
{
    struct link *link = link_of(fs);
    struct command command;

    link->pinged_ns = fs->now.boot_ns;
    COMMAND_BEGIN(&command, "PING");
    if (!link->calls)
        link_send(fs, &link->heartbeat, &command);
    if (!link->pulse.replies_left)
        link_catch_up(fs, &link->pulse);
}

static void flush(struct link *link)
{
    const bool awaits_room = connection_flush(&link->commands);

    /* Only pings go this way, so if they do not fit the server is not reading, and falls silent. */
    (void)connection_flush(&link->invalidations);
    if (awaits_room != link->awaits_room &&
        !watch(link, EPOLL_CTL_MOD, link->commands.socket, EPOLLIN | (awaits_room ? EPOLLOUT : 0)))
        link->commands.fault = strerror(errno);
    link->awaits_room = awaits_room;
}

static int64_t dial_if_due(struct fs *fs)
{
    struct link *link = link_of(fs);
    const int64_t due_ns = link->dialled_ns + (link->is_wanted ? HURRIED_REDIAL : REDIAL);

    if (link->dial)
        return NEVER;
    if (fs->now.boot_ns < due_ns)
        return due_ns;
    link->is_wanted = false;
    link->dialled_ns = fs->now.boot_ns;
    link->dial = dial_start(&fs->options.share, link->bell);
    return link->dial ? NEVER : fs->now.boot_ns + REDIAL;
}

int64_t link_run_timers(struct fs *fs)
{
    struct link *link = link_of(fs);

    if (!link_is_up(fs))
        return link_is_busy(fs) ? 0 : dial_if_due(fs);
    if (fs->now.boot_ns >= link->pinged_ns + HEARTBEAT)
        beat(fs);
    flush(link);
    if (link->commands.fault || link->invalidations.fault)
        return 0;
    return MIN(link->pinged_ns + HEARTBEAT, silence_limit(link));
}

bool link_admit(fuse_req_t request)
{
    struct fs *fs = fs_of(request);
    struct link *link = link_of(fs);
    const int64_t arrived_ns = request_state(fs)->arrived_ns;

    if (link_is_up(fs))
        return true;

    /* Calls may be queued in the kernel behind this one, so an attempt is waited for only once. */
    const int64_t until_ns =
        MIN(arrived_ns, link->dial ? link->dialled_ns : NEVER) + REQUEST_PATIENCE;
    if (link->failed_dial_ns >= arrived_ns || fs->now.boot_ns >= until_ns) {
        fuse_reply_err(request, EIO);
    } else {
        link->is_wanted = true;
        request_await(request, (uintptr_t)link, until_ns);
    }
    return false;
}

int link_begin(struct fs *fs)
{
    struct link *link = link_of(fs);

    link->heartbeat.finish = link->pulse.finish = ignore_reply;
    link->events = epoll_create1(EPOLL_CLOEXEC);
    link->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (link->events < 0 || link->bell < 0 || !watch(link, EPOLL_CTL_ADD, link->bell, EPOLLIN) ||
        dial_if_due(fs) != NEVER ||
        poll(&(struct pollfd){.fd = link->bell, .events = POLLIN}, 1, MOUNT_PATIENCE_MS) < 0)
        return report("cannot start connecting to the server: %m");

    fs_read_clock(fs);
    take_dial(fs);
    if (link_is_up(fs))
        return 0;
    return report("cannot use %s: %s", fs->options.share.url,
                  link->dial ? "cannot find the host in time" : link->fault);
}

void link_end(struct fs *fs)
{
    struct link *link = link_of(fs);

    hang_up(fs, "the daemon is ending");
    if (link->dial)
        dial_abandon(link->dial);
    if (link->bell >= 0)
        close(link->bell);
    if (link->events >= 0)
        close(link->events);
}

uint64_t link_largest_value(const struct fs *fs)
{
    return link_of(fs)->largest_value;
}

const char *link_refusal(const struct fs *fs)
{
    return link_of(fs)->refusal;
}

const char *link_fault(const struct fs *fs)
{
    if (link_is_up(fs))
        return NULL;
    return *link_of(fs)->fault ? link_of(fs)->fault : "it is read-only";
}

int link_descriptor(const struct fs *fs)
{
    return link_of(fs)->events;
}
