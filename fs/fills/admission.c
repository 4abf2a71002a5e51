/*
 * Deciding whether an open goes ahead. It is the open that waits, and never a read, because cp,
 * mmap and sendfile go by the size that they find just after it.
 *
 * Each fill of the file is judged in turn. An open that must wait is judged afresh whenever a
 * handle closes or the inspector has news, in the order of arrival, so nothing is kept of it
 * meanwhile.
 */
#include "fs/fills/handle.h"
#include "fs/fills/inspector.h"

/* How long the inspector is waited for. It answers in well under a millisecond unless starved. */
#define PATIENCE SECOND

/* One open, and what the fills that it has been judged against so far make of it. */
struct opening {
    struct fs *fs;
    pid_t thread;
    int64_t arrived_ns;
    bool truncates;
    bool reads; /* what is there, and so not if it truncates */
    bool is_retry;

    int64_t wait_until_ns;  /* when to judge it again, or 0 if it need not wait */
    int64_t aside_until_ns; /* the same, if it is to wait for redirects that are aside */
    int error;
    bool meets_own_redirect;
    bool meets_other_redirect;
};

/* Does nothing if the time has passed. */
static void wait_until(struct opening *opening, int64_t until_ns)
{
    if (until_ns > opening->fs->now.boot_ns &&
        (opening->wait_until_ns == 0 || until_ns < opening->wait_until_ns))
        opening->wait_until_ns = until_ns;
}

/* Returns null, and makes the open wait, if the answer is not in yet. */
static const struct inquiry *await_answer(struct opening *opening, struct handle *fill)
{
    const struct inquiry *inquiry =
        inspector_ask(opening->fs, fill, opening->thread, ASKED_BY_WAITER);

    if (inquiry && inquiry->is_answered)
        return inquiry;
    if (inquiry)
        wait_until(opening, opening->fs->now.boot_ns + PATIENCE);
    return NULL;
}

static void judge_reader(struct opening *opening, struct handle *redirect)
{
    struct fs *fs = opening->fs;

    /*
     * Or a stream of overlapping redirects would keep the reader waiting for ever. One that is
     * retrying has had its wait, and another would spoil the size that it has just looked up.
     */
    if (redirect->aside && (opening->is_retry || redirect->opened_ns > opening->arrived_ns))
        return;

    if (fs->now.boot_ns < handle_long_end(fs, redirect)) {
        const struct inquiry *inquiry =
            inspector_ask(fs, redirect, opening->thread, ASKED_BY_READER);
        if (inquiry && inquiry->is_related)
            opening->meets_own_redirect = true;
        else if (!redirect->aside)
            wait_until(opening, handle_long_end(fs, redirect));
        else if (opening->aside_until_ns == 0)
            opening->aside_until_ns = handle_long_end(fs, redirect);
    } else if (!redirect->aside && node_size(redirect->file->node) == 0) {
        const struct inquiry *inquiry = await_answer(opening, redirect);
        if (inquiry && !inquiry->is_related)
            opening->error = EAGAIN;
    }
}

/* A later redirect does not wait for the end, or a crowd's commands would run one after another. */
static void judge_writer(struct opening *opening, struct handle *redirect)
{
    if (opening->fs->now.boot_ns >= handle_long_end(opening->fs, redirect))
        return;
    const struct inquiry *inquiry = await_answer(opening, redirect);
    if (!inquiry)
        return;
    if (inquiry->is_related) {
        opening->meets_own_redirect = true;
        return;
    }
    opening->meets_other_redirect = true;
    if (!redirect->aside)
        wait_until(opening, handle_brief_end(opening->fs, redirect));
}

/*
 * A file that somebody keeps open for writing, but not as a redirect, is a lock or a log. Those who
 * truncate it must not queue, since each would keep the next waiting for all of its time.
 */
static bool is_lock_or_log(const struct open_file *file)
{
    for (const struct handle *fill = file->fills; fill; fill = fill->next) {
        const struct opener *opener = &fill->opener;

        if (opener->is_settled && !opener->redirects && !opener->has_ended)
            return true;
    }
    return false;
}

static void judge(struct opening *opening, struct handle *fill, bool waits_briefly)
{
    const struct fs *fs = opening->fs;
    const struct opener *opener = &fill->opener;

    /* Its writer has moved on, and whatever anybody does next must come after its value. */
    if (fill->closed_ns) {
        wait_until(opening, MIN(fs->now.boot_ns + BRIEF_WAIT, fill->closed_ns + PATIENCE));
        return;
    }
    if (!(opening->reads || opening->truncates) || !(fill->mode & HANDLE_STREAMS) ||
        opener->has_ended)
        return;
    if (opening->thread != 0 && opening->thread == fill->thread) {
        opening->meets_own_redirect = true;
        return;
    }
    if (opener->redirects && opening->thread != 0) {
        (opening->truncates ? judge_writer : judge_reader)(opening, fill);
        return;
    }
    if (!waits_briefly)
        return;
    wait_until(opening, handle_brief_end(fs, fill));

    /* A shell opens the file before it makes it its output, so this may yet be a redirect. */
    if (!opener->is_settled)
        wait_until(opening, MIN(fill->opened_ns + PATIENCE, handle_long_end(fs, fill)));
}

static void judge_all(struct opening *opening, const struct open_file *file)
{
    const bool waits_briefly = !opening->truncates || !is_lock_or_log(file);

    for (struct handle *fill = file->fills; fill; fill = fill->next)
        judge(opening, fill, waits_briefly);

    /* Or two runs of `sha256sum * > SUMS` would each wait for the other. */
    if (!opening->meets_own_redirect)
        wait_until(opening, opening->aside_until_ns);

    if (opening->truncates)
        wait_until(opening, open_file_read_until(opening->fs, file, opening->thread));
    else if (opening->reads && opening->arrived_ns > file->writer_arrived_ns)
        wait_until(opening, file->writer_until_ns); /* Or readers would starve the writer. */
}

/* Whether the value that the open would read was left unfinished for lack of room. */
static bool is_cut_off(const struct opening *opening, const struct node *node)
{
    const struct fills *fills = &opening->fs->fills;
    const struct open_file *file = open_file_find(opening->fs, node);

    if (fills->failed_id == node_id(node) && fills->failed_ns > opening->arrived_ns)
        return true;
    if (!node_is(node, NODE_CUT_OFF))
        return false;

    /* While its writer is still at it, it may yet be mended, and reads as a log does. */
    for (const struct handle *fill = file ? file->fills : NULL; fill; fill = fill->next) {
        if (!fill->aside && !fill->opener.has_ended)
            return false;
    }
    return true;
}

enum admission fills_admit(fuse_req_t request, const struct node *node, int flags, bool is_retry)
{
    struct fs *fs = fs_of(request);
    struct open_file *file = open_file_find(fs, node);
    struct opening opening = {
        .fs = fs,
        .thread = fuse_req_ctx(request)->pid,
        .arrived_ns = request_state(fs)->arrived_ns,
        .truncates = flags & O_TRUNC,
        .reads = !(flags & O_TRUNC) && (flags & O_ACCMODE) != O_WRONLY,
        .is_retry = is_retry,
    };

    if (flags & O_NONBLOCK || fs->options.fill_wait_ns == 0)
        return ADMITTED;
    if (file)
        judge_all(&opening, file);
    if (opening.wait_until_ns) {
        open_file_wait(request, file, opening.wait_until_ns, opening.truncates);
        return NOT_ADMITTED;
    }
    if (opening.reads && is_cut_off(&opening, node))
        opening.error = ENOSPC;
    if (opening.error) {
        fuse_reply_err(request, opening.error);
        return NOT_ADMITTED;
    }

    /* The size that it found before its wait may be wrong. A new lookup brings the right one. */
    if (opening.reads && file && file->size_doubted_ns > opening.arrived_ns && !is_retry) {
        retry_demand(request, NULL);
        return NOT_ADMITTED;
    }

    /* What is aside cannot be read back or appended to, and a dead key is made again in place. */
    const bool may_go_aside =
        (flags & (O_ACCMODE | O_APPEND)) == O_WRONLY && !opening.meets_own_redirect;
    return opening.meets_other_redirect && may_go_aside && !store_is_dead(fs->store, node)
               ? ADMITTED_ASIDE
               : ADMITTED;
}
