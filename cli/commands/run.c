/* ttlfs run: replays a command's stored result, or runs it. A hit is one open and one read. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "cli/home/choice.h"
#include "cli/home/mounted.h"
#include "cli/home/plain.h"
#include "cli/home/unmounted.h"
#include "cli/mount/database.h"
#include "cli/mount/default.h"
#include "cli/process/environment.h"
#include "cli/process/timeout.h"
#include "cli/process/umask.h"
#include "cli/run/entry.h"
#include "cli/run/explain.h"
#include "cli/run/input.h"
#include "cli/run/lookup.h"
#include "cli/run/miss.h"
#include "cli/run/request.h"
#include "common/clock.h"
#include "common/descriptors.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

static const struct flag flags[] = {
    [RUN_TTL] = {"ttl", 0, "DUR", "How long a result is good for (default $TTLFS_TTL)"},
    [RUN_STALE] = {"stale", 0, "DUR", "Serve an older result at once, and refresh it"},
    [RUN_SCOPE] = {"scope", 0, "TEXT", "Keep results apart by this (default $TTLFS_SCOPE)"},
    [RUN_ENV] = {"env", 0, "NAME", "Make this variable part of the key"},
    [RUN_FILE] = {"file", 0, "PATH", "Make the contents of this file or tree part of the key"},
    [RUN_MODTIME] = {"modtime", 0, "PATH", "Run again after any change to this file or tree"},
    [RUN_NO_CWD] = {"no-cwd", 0, NULL, "Leave the working directory out of the key"},
    [RUN_STDIN] = {"stdin", 0, NULL, "Make standard input part of the key"},
    [RUN_CACHE_FAILURES] = {"cache-failures", 0, "DUR", "Store failures too, for this long"},
    [RUN_TIMEOUT] = {"timeout", 0, "DUR", "End the call after this long, with status 124"},
    [RUN_FORCE] = {"force", 0, NULL, "Run now, whatever is stored"},
    [RUN_WARM] = {"warm", 0, NULL, "Run in the background"},
    [RUN_FORGET] = {"forget", 0, NULL, "Drop the stored result, and do not run"},
    [RUN_CACHED_ONLY] = {"cached-only", 0, NULL, "Do not run; exit 1 on a miss"},
    [RUN_EXPLAIN] = {"explain", 0, NULL, "Say why it is a hit or a miss, and what is in the key"},
    [RUN_DIR] = {"dir", 0, "DIR", "Use this directory, and not the default mount"},
    [RUN_PLAIN] = {"plain", 0, NULL, "Keep results in the directory itself, and never mount"},
    [RUN_SHARED] = {"shared", 0, NULL, "Share the result with all hosts of a share= mount"},
    {NULL, 0, NULL, NULL},
};

#define FOR_CWD "the working directory is in the key, unless --no-cwd is given"

static const struct foreign_flag bkt_flags[] = {
    {"--cwd", FOR_CWD},
    {"--use-working-dir", FOR_CWD},
    {"--discard-failures", "failures are discarded, unless --cache-failures DUR is given"},
    {"--cache-dir", "use --dir DIR, with --plain if it is to stay an ordinary directory"},
    {"--time-to-live", "use --ttl DUR"},
    {"--use-environment", "use --env NAME"},
    {"--use-file-modtime", "use --modtime PATH"},
    {NULL, NULL},
};

static int check_flags(const struct invocation *invocation)
{
    static const enum run_flag conflicts[][2] = {
        {RUN_FORCE, RUN_WARM},  {RUN_FORCE, RUN_FORGET},       {RUN_FORCE, RUN_CACHED_ONLY},
        {RUN_FORGET, RUN_WARM}, {RUN_FORGET, RUN_CACHED_ONLY}, {RUN_PLAIN, RUN_SHARED},
    };

    for (size_t i = 0; i < COUNT_OF(conflicts); i++) {
        if (check_exclusive(invocation, conflicts[i][0], conflicts[i][1]) != 0)
            return -1;
    }
    for (size_t i = 0; i < invocation->use_count; i++) {
        const struct flag_use *use = &invocation->uses[i];
        if (use->flag == RUN_ENV && strpbrk(use->value, "=,$ \t\r\n"))
            return report("--env: '%s' is not a variable's name; give --env once for each",
                          use->value);
        if ((use->flag == RUN_ENV || use->flag == RUN_FILE || use->flag == RUN_MODTIME ||
             use->flag == RUN_DIR) &&
            *use->value == '\0')
            return report("--%s: the value is empty", flags[use->flag].name);
    }
    return 0;
}

/* Whether the word may be more of a flag's value, as a glob or an unquoted variable would leave. */
static bool may_continue(const struct flag_use *use, const char *word)
{
    const char *kind = flags[use->flag].argument;
    char joined[128];

    if (!kind)
        return false;
    if (strcmp(kind, "DUR") != 0)
        return true;
    snprintf(joined, sizeof joined, "%s %.*s", use->value, (int)strcspn(word, ","), word);
    return parse_duration(joined, &(int64_t){0}) == 0;
}

/*
 * Refuses a program that looks like the rest of a flag's value. A program may start without "--",
 * and have one of its own: `--ttl 1m git log -- file`. But in `--modtime *.sh -- wc` the "--" is
 * ours, and the glob's second match must not be run.
 */
static int check_program(const struct invocation *invocation)
{
    char *const *program = invocation->program;

    if (invocation->has_dashes || invocation->use_count == 0)
        return 0;
    const struct flag_use *last = &invocation->uses[invocation->use_count - 1];
    for (char *const *word = program; *word; word++) {
        if (strcmp(*word, "--") == 0 && may_continue(last, program[0]))
            return report("run: --%s takes one word, and '%s' is a second; if that is the command, "
                          "put -- before it",
                          flags[last->flag].name, program[0]);
    }
    return 0;
}

static int read_times(struct request *request)
{
    const struct invocation *invocation = request->invocation;
    const char *given_ttl = flag_value(invocation, RUN_TTL);
    const char *ttl = given_ttl ? given_ttl : getenv_or_empty("TTLFS_TTL");
    const bool has_ttl = given_ttl || *ttl;
    const char *stale = flag_value(invocation, RUN_STALE);
    const char *failures = flag_value(invocation, RUN_CACHE_FAILURES);
    const char *timeout = flag_value(invocation, RUN_TIMEOUT);
    const bool never_runs =
        flag_value(invocation, RUN_FORGET) ||
        (flag_value(invocation, RUN_CACHED_ONLY) && !flag_value(invocation, RUN_WARM) && !stale);

    request->ttl_ns = request->stale_ns = request->timeout_ns = NEVER;
    if (!has_ttl && !never_runs)
        return report("run: --ttl is missing; put it before the command, as in --ttl 5m");
    if ((has_ttl &&
         read_duration(given_ttl ? "--ttl" : "TTLFS_TTL", ttl, false, &request->ttl_ns) != 0) ||
        (stale && read_duration("--stale", stale, true, &request->stale_ns) != 0) ||
        (timeout && read_duration("--timeout", timeout, true, &request->timeout_ns) != 0) ||
        (failures &&
         read_duration("--cache-failures", failures, true, &request->failure_ttl_ns) != 0))
        return -1;
    if (request->timeout_ns == 0) /* As for timeout(1), that is no limit. */
        request->timeout_ns = NEVER;
    if (stale && request->stale_ns >= request->ttl_ns)
        return report("--stale: '%s' must be shorter than the TTL, or it never applies", stale);
    return 0;
}

/*
 * Lets go of the caller's output, so that `$(...)` and pipelines do not wait for a run in the
 * background. Standard input is kept only if the caller has no more use for it.
 */
static int detach(const struct request *request, const struct entry *entry, enum run_motive motive)
{
    const bool keeps_input =
        request->input_is_in_key || (motive == FOR_WARMING && request->input != INPUT_NONE);

    closefrom(STDERR_FILENO + 1);
    if (descriptors_detach(keeps_input ? STDOUT_FILENO : STDIN_FILENO) != 0)
        return -1;
    if (keeps_input || motive != FOR_STALENESS || entry->result.input == INPUT_NONE)
        return 0;

    /*
     * The stale result serves callers that have input, and so should the new one. The real input
     * stays with the caller, so a stand-in shows whether the program reads any.
     */
    return input_stand_in();
}

static int run_in_background(const struct request *request, struct entry *entry,
                             enum run_motive motive)
{
    struct home home;

    home_init(&home);
    if (detach(request, entry, motive) != 0 || timeout_set(request->timeout_ns, NULL) != 0)
        return STATUS_FAILED;
    return run_and_store(request, &home, entry, motive);
}

static int start_in_background(const struct request *request, struct entry *entry,
                               enum run_motive motive)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(run_in_background(request, entry, motive));
    if (child < 0)
        return report("cannot run in the background: %m");
    explain("%s in the background, unless a run is in progress",
            motive == FOR_STALENESS ? "stale: refreshing it" : "running the command");
    return 0;
}

static int forget_in(const struct home *home, void *context)
{
    return home_forget(home, context);
}

static int forget(const struct request *request, struct home *home)
{
    const char *directory = request->directory;
    struct location location;

    explain("dropping the entry, if there is one");
    explain_key(request);
    if (unmounted_visit(directory, false, forget_in, (char *)request->key.name) < 0)
        return STATUS_FAILED;

    /* Where there is no mount or no home, there is no entry. */
    if (location_try_open(&location, directory) != 0)
        return EXIT_SUCCESS;
    mounted_place(home, &location, directory);
    int error = mounted_open(home, request->key.is_shared, false);
    if (!error)
        error = home_forget(home, request->key.name);
    if (error && error != -ENOENT)
        return FAIL("cannot remove the entry from %s: %s", directory, strerror(-error));
    return EXIT_SUCCESS;
}

static int warm(const struct request *request, struct entry *entry)
{
    return start_in_background(request, entry, FOR_WARMING) == 0 ? EXIT_SUCCESS : STATUS_FAILED;
}

static int serve(const struct request *request, struct home *home)
{
    static struct entry entry;
    const bool warms = flag_value(request->invocation, RUN_WARM);
    const bool cached_only = flag_value(request->invocation, RUN_CACHED_ONLY);

    if (flag_value(request->invocation, RUN_FORGET))
        return forget(request, home);
    if (flag_value(request->invocation, RUN_FORCE))
        return run_and_store(request, home, &entry, BY_FORCE);
    if (warms && !cached_only) {
        explain_key(request);
        return warm(request, &entry);
    }

    const enum verdict verdict = lookup_judge(&entry, choice_open_entry(home, request), request);
    if (verdict == ENTRY_SERVES) {
        lookup_note_hit(home, request, &entry, 0);
        if (entry_age(&entry) >= request->stale_ns)
            (void)start_in_background(request, &entry, FOR_STALENESS);
        return entry_replay(&entry);
    }
    if (!cached_only)
        return run_and_store(request, home, &entry, FOR_A_MISS);

    (void)choice_find(home, request); /* If that fails, there is nowhere to count the miss. */
    lookup_note_miss(home, request, &entry, verdict);
    return warms && warm(request, &entry) != EXIT_SUCCESS ? STATUS_FAILED : STATUS_UNMET;
}

static int serve_without_cache(const struct request *request)
{
    if (flag_value(request->invocation, RUN_CACHED_ONLY))
        return STATUS_UNMET;
    if (flag_value(request->invocation, RUN_FORGET) || flag_value(request->invocation, RUN_WARM))
        return EXIT_SUCCESS;
    return run_uncached(request);
}

static int serve_with_key(struct request *request)
{
    const struct invocation *invocation = request->invocation;
    struct home home;

    report_adding(NOT_CACHED);
    const bool has_directory =
        flag_value(invocation, RUN_DIR) || default_mount_path(request->directory, false) == 0;
    report_adding("");
    if (!has_directory)
        return serve_without_cache(request);
    database_warn_if_lacking(request->directory);

    request->input_is_in_key = flag_value(invocation, RUN_STDIN);
    request->input = request->input_is_in_key ? INPUT_SOME : input_inspect();

    /* The home is left open, since exiting closes it sooner. */
    home_init(&home);
    return serve(request, &home);
}

static int read_place(struct request *request)
{
    const char *directory = flag_value(request->invocation, RUN_DIR);
    const int is_plain = flag_value(request->invocation, RUN_PLAIN) ? 1 : plain_is_asked_for();

    if (is_plain < 0)
        return -1;
    request->is_plain = is_plain;
    return directory ? read_path("--dir", directory, request->directory) : 0;
}

static int run(const struct invocation *invocation)
{
    const bool explains = flag_value(invocation, RUN_EXPLAIN);
    struct request request = {.invocation = invocation};
    int status = STATUS_FAILED;

    if (explains)
        explain_turn_on();
    if (check_program(invocation) != 0 || check_flags(invocation) != 0 ||
        read_times(&request) != 0 || read_place(&request) != 0 ||
        timeout_set(request.timeout_ns, explains ? "the call was ended by --timeout" : NULL) != 0)
        return STATUS_FAILED;

    umask_spare_owner();
    const enum key_result result = run_key_make(&request.key, invocation);
    if (result == KEY_MADE)
        status = serve_with_key(&request);
    else if (result == KEY_IMPOSSIBLE)
        status = serve_without_cache(&request);
    run_key_free(&request.key);
    return status;
}

const struct command run_command = {
    .name = "run",
    .synopsis = "--ttl DUR [OPTIONS] -- CMD...",
    .summary = "Run a command, or replay its stored result",
    .flags = flags,
    .foreign_flags = bkt_flags,
    .single_flags = 1U << RUN_SCOPE,
    .program = PROGRAM_REQUIRED,
    .run = run,
};
