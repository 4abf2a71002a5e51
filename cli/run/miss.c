#include "cli/run/miss.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments/invocation.h"
#include "cli/fail.h"
#include "cli/home/unmounted.h"
#include "cli/process/child.h"
#include "cli/process/io.h"
#include "cli/process/signals.h"
#include "cli/process/timeout.h"
#include "cli/run/expiry.h"
#include "cli/run/explain.h"
#include "cli/run/input.h"
#include "cli/run/lock.h"
#include "cli/run/lookup.h"
#include "cli/run/recording.h"
#include "common/clock.h"
#include "common/report.h"

struct runner {
    const struct request *request;
    struct home *home;
    enum run_motive motive;
    bool stores_failures;
    struct recording recording;
    int output_error; /* a negative errno from writing to the caller, or 0 */
};

/* Whether the caller is waiting for the output, rather than the run being in the background. */
static bool is_awaited(enum run_motive motive)
{
    return motive == FOR_A_MISS || motive == BY_FORCE;
}

static int pass_outcome_on(const struct child_outcome *outcome)
{
    if (outcome->has_timed_out)
        return STATUS_TIMED_OUT;
    return outcome->signal ? die_by_signal(outcome->signal) : outcome->status;
}

int run_uncached(const struct request *request)
{
    const struct child_job job = {.program = request->invocation->program};
    struct child_outcome outcome;

    const int error = expiry_file_disable();
    if (error)
        return FAIL("%s", strerror(-error));
    if (!timeout_is_set())
        return child_exec(job.program);
    return child_run(&job, &outcome) == 0 ? pass_outcome_on(&outcome) : STATUS_FAILED;
}

/* Passes a chunk of the program's output to the caller, and records it. */
static bool take_output(void *context, int stream, const char *data, size_t length)
{
    struct runner *runner = context;
    const int error = write_all(stream, data, length);

    if (error) {
        runner->output_error = error;
        return false;
    }
    recording_append(&runner->recording, stream, data, length);
    return true;
}

/* Returns why the outcome is not to be stored, or null if it is. */
static const char *objection_to(const struct child_outcome *outcome, const struct runner *runner)
{
    if (outcome->has_timed_out)
        return "the command was ended by --timeout";
    if (!outcome->is_whole)
        return "the command was signalled, or its output was cut off";
    if (outcome->status == STATUS_CANNOT_RUN || outcome->status == STATUS_NOT_FOUND)
        return "status 126 or 127 says that a program could not be run";
    if (outcome->status == 0 || runner->stores_failures)
        return NULL;
    return runner->request->failure_ttl_ns > 0
               ? "the command failed, and the stored success is still good"
               : "the command failed, and there is no --cache-failures";
}

static void note_failure(const struct runner *runner)
{
    const struct home *home = runner->home;

    if (!is_awaited(runner->motive) && home->backend)
        home->backend->note(home, (struct run_report){.outcome = RUN_BACKGROUND_FAILURE}, NULL);
}

static int execute(struct runner *runner)
{
    const struct request *request = runner->request;
    const struct child_job job = {
        .program = request->invocation->program,
        .path = *request->key.program ? request->key.program : NULL,
        .takes_errors = true,
        .take = take_output,
        .context = runner,
        .tick = lock_show_progress,
    };
    struct child_outcome outcome;
    struct input_watch watch;

    if (!request->input_is_in_key)
        input_watch_begin(&watch);
    const int result = child_run(&job, &outcome);
    const enum input_level input =
        request->input_is_in_key ? request->input : input_watch_end(&watch);
    if (result != 0) {
        note_failure(runner);
        return STATUS_FAILED;
    }

    const char *objection = objection_to(&outcome, runner);
    if (objection)
        explain("not stored: %s", objection);
    if (objection || recording_store(&runner->recording, outcome.status, input) != 0 ||
        outcome.status != 0)
        note_failure(runner);
    recording_close(&runner->recording);

    /* A program that failed after its reader left has its own status to give. */
    if (runner->output_error && !outcome.has_timed_out &&
        (runner->output_error != -EPIPE || outcome.status == 0))
        return output_failure(runner->output_error);
    return pass_outcome_on(&outcome);
}

/* Whether an entry that another caller has just stored leaves the background nothing to do. */
static bool is_fresh_enough(const struct runner *runner, const struct entry *entry)
{
    const struct request *request = runner->request;
    const bool only_if_needed =
        runner->motive == FOR_STALENESS ||
        (runner->motive == FOR_WARMING && flag_value(request->invocation, RUN_CACHED_ONLY));

    return only_if_needed && entry_age(entry) < request->stale_ns;
}

/* Runs the program without the cache, if anybody wants its output. */
static int do_without_cache(struct runner *runner)
{
    recording_close(&runner->recording);
    note_failure(runner);
    return is_awaited(runner->motive) ? run_uncached(runner->request) : STATUS_FAILED;
}

static enum lock_manner manner_for(enum run_motive motive)
{
    if (motive == BY_FORCE)
        return LOCK_SEIZE;
    return motive == FOR_A_MISS ? LOCK_WAIT : LOCK_GIVE_UP;
}

static int forget_elsewhere(const struct home *home, void *context)
{
    const struct runner *runner = context;
    const bool is_ours = strcmp(home->path, runner->home->path) == 0;

    return is_ours ? 0 : home_forget(home, runner->request->key.name);
}

/* An old result in one of the directory's other homes would come back when that is next in use. */
static void announce_force(struct runner *runner)
{
    explain("miss: --force");
    explain_key(runner->request);
    (void)unmounted_visit(runner->request->directory, false, forget_elsewhere, runner);
}

static int run_under_lock(struct runner *runner, struct entry *entry, int64_t waited_ns)
{
    const struct request *request = runner->request;

    /* Another caller may have stored the result while this one waited for the lock. */
    const enum verdict verdict = lookup_judge(
        entry, entry_open_file(runner->home->directory, request->key.name, 0), request);
    if (verdict == ENTRY_SERVES && runner->motive == FOR_A_MISS) {
        lock_release();
        lookup_note_hit(runner->home, request, entry, waited_ns);
        return entry_replay(entry);
    }
    if (verdict == ENTRY_SERVES) {
        recording_keep_old(&runner->recording, entry);
        if (is_fresh_enough(runner, entry))
            return EXIT_SUCCESS;

        /* A refresh that fails must not replace a good result. */
        runner->stores_failures &= entry->result.status != 0;
    }
    if (runner->motive == FOR_A_MISS)
        lookup_note_miss(runner->home, request, entry, verdict);
    else if (runner->motive == BY_FORCE)
        announce_force(runner);
    return recording_start(&runner->recording, entry) == 0 ? execute(runner)
                                                           : do_without_cache(runner);
}

int run_and_store(const struct request *request, struct home *home, struct entry *entry,
                  enum run_motive motive)
{
    struct runner runner = {request, home, motive, .stores_failures = request->failure_ttl_ns > 0};
    const int64_t start_ns = clock_boot_ns();

    if (lock_is_taken_by_ancestor(request->key.name)) {
        explain("not cached: this call is inside a run of the same command");
        return is_awaited(motive) ? run_uncached(request) : EXIT_SUCCESS;
    }
    const int error = recording_open(&runner.recording, home, request, manner_for(motive));
    if (error == -EAGAIN)
        return EXIT_SUCCESS;
    if (error && motive == FOR_A_MISS)
        lookup_note_miss(home, request, entry, ENTRY_ABSENT);
    if (error)
        return do_without_cache(&runner);

    const int status = run_under_lock(&runner, entry, clock_boot_ns() - start_ns);
    recording_close(&runner.recording);
    return status;
}
