#include "cli/run/miss.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments/invocation.h"
#include "cli/fail.h"
#include "cli/process/child.h"
#include "cli/process/io.h"
#include "cli/process/signals.h"
#include "cli/run/expiry.h"
#include "cli/run/input.h"
#include "cli/run/lock.h"
#include "cli/run/recording.h"
#include "common/report.h"

struct runner {
    struct recording recording;
    int output_error; /* a negative errno from writing to the caller, or 0 */
};

int run_uncached(const struct request *request)
{
    const int error = expiry_file_disable();
    if (error)
        return FAIL("%s", strerror(-error));
    return child_exec(request->invocation->program);
}

/* Passes a chunk of the program's output to the caller, and records it. */
static bool take_output(void *context, int stream, const char *data, size_t length)
{
    struct runner *runner = context;
    const int error = lock_write_or_yield(stream, data, length);

    if (error) {
        runner->output_error = error;
        return false;
    }
    recording_append(&runner->recording, stream, data, length);
    return true;
}

static bool is_worth_storing(const struct child_outcome *outcome, bool stores_failures)
{
    if (!outcome->is_whole || outcome->status == STATUS_CANNOT_RUN ||
        outcome->status == STATUS_NOT_FOUND)
        return false;
    return outcome->status == 0 || stores_failures;
}

static int execute(struct runner *runner, const struct request *request, bool stores_failures)
{
    const struct child_job job = {request->invocation->program, true, take_output, runner};
    struct child_outcome outcome;
    struct input_watch watch;

    if (!request->input_is_in_key)
        input_watch_begin(&watch);
    if (child_run(&job, &outcome) != 0)
        return STATUS_FAILED;

    const enum input_level input =
        request->input_is_in_key ? request->input : input_watch_end(&watch);
    if (is_worth_storing(&outcome, stores_failures))
        recording_store(&runner->recording, outcome.status, input);
    recording_close(&runner->recording);

    /* A program that failed after its reader left has its own status to give. */
    if (runner->output_error && (runner->output_error != -EPIPE || outcome.status == 0))
        return output_failure(runner->output_error);
    return outcome.signal ? die_by_signal(outcome.signal) : outcome.status;
}

/* Whether an entry that another caller has just stored leaves the background nothing to do. */
static bool is_fresh_enough(const struct request *request, const struct entry *entry,
                            enum run_motive motive)
{
    const bool only_if_needed =
        motive == FOR_STALENESS ||
        (motive == FOR_WARMING && flag_value(request->invocation, RUN_CACHED_ONLY));

    return only_if_needed && entry_age(entry) < request->stale_ns;
}

/* Whether the caller is waiting for the output, rather than the run being in the background. */
static bool is_awaited(enum run_motive motive)
{
    return motive == FOR_A_MISS || motive == BY_FORCE;
}

/* Runs the program without the cache, if anybody wants its output. */
static int fall_back(const struct request *request, enum run_motive motive)
{
    return is_awaited(motive) ? run_uncached(request) : STATUS_FAILED;
}

int run_and_store(const struct request *request, struct entry *entry, enum run_motive motive)
{
    struct runner runner = {0};
    bool stores_failures = request->failure_ttl_ns > 0;

    if (lock_is_taken_by_ancestor(request->name))
        return is_awaited(motive) ? run_uncached(request) : EXIT_SUCCESS;
    if (recording_open(&runner.recording, request, is_awaited(motive)) != 0)
        return fall_back(request, motive);

    /* Another caller may have stored the result while this one waited for the lock. */
    if (entry_find(entry, request)) {
        if (motive == FOR_A_MISS) {
            lock_release();
            return entry_replay(entry);
        }
        if (is_fresh_enough(request, entry, motive))
            return EXIT_SUCCESS;

        /* A refresh that fails must not replace a good result. */
        if (entry_is_success(entry))
            stores_failures = false;
        recording_keep_old(&runner.recording, entry);
    }
    if (recording_start(&runner.recording, entry) != 0)
        return fall_back(request, motive);
    return execute(&runner, request, stores_failures);
}
