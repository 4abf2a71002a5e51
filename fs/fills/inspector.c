#include "fs/fills/inspector.h"

#include <utlist.h>

#include "common/report.h"
#include "fs/fills/process.h"
#include "fs/fills/relation.h"

/* A copy of what an inquiry needs, since its handle may close while the lock is given up. */
struct question {
    struct redirect redirect; /* Its process is 0 if that is not known yet. */
    pid_t thread;             /* that opened it */
    uint64_t inode;
    pid_t caller;
    bool may_redirect;
    int64_t asked_ns;
};

struct finding {
    pid_t process;
    bool has_ended;
    enum output_use output;
    bool has_caller_ended;
    bool is_related;
};

static struct finding investigate(struct question question)
{
    struct redirect *redirect = &question.redirect;
    struct finding finding = {.process = redirect->process};

    if (question.caller) {
        finding.has_caller_ended = process_has_ended(question.caller);
        finding.is_related = relation_may_be_awaited(question.caller, redirect);
        return finding;
    }
    if (question.thread == 0)
        return finding; /* It cannot be seen, and is given the benefit of the doubt. */
    if (!finding.process)
        finding.process = process_of(question.thread).id;
    finding.has_ended = process_has_ended(finding.process ? finding.process : question.thread);
    if (question.may_redirect && finding.process)
        finding.output = process_output_use(finding.process, question.inode);
    return finding;
}

/* Returns whether that is news to those who wait. */
static bool note_opener(struct handle *fill, const struct finding *finding, int64_t asked_ns)
{
    struct opener *opener = &fill->opener;
    const struct opener old = *opener;

    opener->process = finding->process;
    opener->has_ended = finding->has_ended;

    /* One look could catch the moment of `echo $$ >&9`, in which a lock file is the output too. */
    opener->redirects |= finding->output == OUTPUT_ONLY ||
                         (finding->output == OUTPUT_AND_ELSEWHERE && old.had_as_output);
    opener->had_as_output =
        finding->output == OUTPUT_ONLY || finding->output == OUTPUT_AND_ELSEWHERE;

    /* A look could also fall between the two steps of `> log 2>&1`, so a later one may undo it. */
    if (finding->output == OUTPUT_AND_ERROR)
        opener->redirects = false;
    opener->is_confirmed |= old.redirects && asked_ns >= fill->opened_ns + BRIEF_WAIT;
    opener->is_settled |= opener->redirects || opener->has_ended ||
                          (asked_ns >= fill->opened_ns + BRIEF_WAIT && !opener->had_as_output);
    return opener->is_settled != old.is_settled || opener->has_ended != old.has_ended ||
           opener->redirects != old.redirects;
}

static void withdraw(struct fills *fills, struct inquiry *inquiry)
{
    if (inquiry->is_queued)
        DL_DELETE(fills->inquiries, inquiry);
    inquiry->is_queued = false;
    if (fills->current_inquiry == inquiry)
        fills->current_inquiry = NULL;
}

static void inquiry_free(struct fills *fills, struct inquiry *inquiry)
{
    withdraw(fills, inquiry);
    LL_DELETE2(inquiry->handle->callers_inquiries, inquiry, next_of_handle);
    free(inquiry);
}

static bool note_caller(struct fills *fills, struct inquiry *inquiry, const struct finding *finding)
{
    const bool is_news = finding->is_related || (inquiry->is_awaited && !inquiry->is_answered);

    inquiry->is_related |= finding->is_related;
    if (finding->has_caller_ended && inquiry->is_answered)
        inquiry_free(fills, inquiry);
    else
        inquiry->is_answered = true;
    return is_news;
}

static void answer_next(struct fs *fs)
{
    struct fills *fills = &fs->fills;
    struct inquiry *inquiry = fills->inquiries;
    struct handle *fill = inquiry->handle;
    const struct question question = {
        .redirect = {fill->opener.process, fill->opened_ns},
        .inode = node_id(fill->file->node),
        .thread = fill->thread,
        .caller = inquiry->caller,
        .may_redirect =
            fill->is_write_only && fill->mode & HANDLE_STREAMS &&
            (!fill->opener.is_settled || (fill->opener.redirects && !fill->opener.is_confirmed)),
        .asked_ns = fs->now.boot_ns,
    };

    withdraw(fills, inquiry);
    fills->current_inquiry = inquiry;
    fs_unlock(fs);
    const struct finding finding = investigate(question);
    fs_lock(fs);
    if (!fills->current_inquiry)
        return;

    fills->current_inquiry = NULL;
    if (question.caller ? note_caller(fills, inquiry, &finding)
                        : note_opener(fill, &finding, question.asked_ns))
        open_file_wake(fs, fill->file);
}

static void *inspect(void *context)
{
    struct fs *fs = context;

    fs_lock(fs);
    while (!fs->fills.is_ending) {
        if (fs->fills.inquiries)
            answer_next(fs);
        else
            fs_wait(fs, &fs->fills.has_inquiries, DAY);
    }
    fs_unlock(fs);
    return NULL;
}

static void wake(struct fills *fills)
{
    if (pthread_cond_signal(&fills->has_inquiries) != 0)
        abort();
}

static void submit(struct fills *fills, struct inquiry *inquiry)
{
    if (inquiry->is_queued)
        return;
    inquiry->is_queued = true;

    /* A crowd of readers must not delay the look that tells a new redirect in time. */
    if (inquiry->caller == 0 && !inquiry->handle->opener.is_settled)
        DL_PREPEND(fills->inquiries, inquiry);
    else
        DL_APPEND(fills->inquiries, inquiry);
    wake(fills);
}

void inspector_look(struct fs *fs, struct handle *fill)
{
    submit(&fs->fills, &fill->own_inquiry);

    /* A pipeline may have been only half set up at the last look. */
    for (struct inquiry *each = fill->callers_inquiries; each; each = each->next_of_handle) {
        if (!each->is_related && (each->is_reading || each->is_awaited))
            submit(&fs->fills, each);
    }
}

struct inquiry *inspector_find(const struct handle *fill, pid_t caller)
{
    struct inquiry *inquiry;

    LL_SEARCH_SCALAR2(fill->callers_inquiries, inquiry, caller, caller, next_of_handle);
    return inquiry;
}

const struct inquiry *inspector_ask(struct fs *fs, struct handle *fill, pid_t caller,
                                    enum asker asker)
{
    struct inquiry *inquiry = inspector_find(fill, caller);

    if (!inquiry) {
        if (!(inquiry = malloc(sizeof *inquiry)))
            return NULL;
        *inquiry = (struct inquiry){.handle = fill, .caller = caller};
        LL_PREPEND2(fill->callers_inquiries, inquiry, next_of_handle);
        submit(&fs->fills, inquiry);
    }
    inquiry->is_awaited |= asker == ASKED_BY_WAITER;
    inquiry->is_reading |= asker == ASKED_BY_READER;
    return inquiry;
}

void inspector_drop(struct fs *fs, struct handle *fill)
{
    withdraw(&fs->fills, &fill->own_inquiry);
    while (fill->callers_inquiries) {
        struct inquiry *inquiry = fill->callers_inquiries;

        fill->callers_inquiries = inquiry->next_of_handle;
        withdraw(&fs->fills, inquiry);
        free(inquiry);
    }
}

int inspector_start(struct fs *fs)
{
    struct fills *fills = &fs->fills;

    fills->has_inquiries = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if ((errno = pthread_create(&fills->inspector, NULL, inspect, fs)) != 0)
        return report("cannot start watching fills: %m");
    fills->has_inspector = true;
    return 0;
}

void inspector_stop(struct fs *fs)
{
    fs->fills.is_ending = true;
    wake(&fs->fills);
}

void inspector_join(struct fs *fs)
{
    if (fs->fills.has_inspector && (errno = pthread_join(fs->fills.inspector, NULL)) != 0)
        report("cannot stop watching fills: %m");
}
