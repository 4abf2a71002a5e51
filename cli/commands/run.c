/* ttlfs run: replays a command's stored result, or runs it. A hit is one open and one read. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "cli/mount/database.h"
#include "cli/mount/default.h"
#include "cli/process/environment.h"
#include "cli/run/entry.h"
#include "cli/run/home.h"
#include "cli/run/input.h"
#include "cli/run/miss.h"
#include "cli/run/name.h"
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
    [RUN_MODTIME] = {"modtime", 0, "FILE", "Make this file's time part of the key"},
    [RUN_NO_CWD] = {"no-cwd", 0, NULL, "Leave the working directory out of the key"},
    [RUN_STDIN] = {"stdin", 0, NULL, "Make standard input part of the key"},
    [RUN_CACHE_FAILURES] = {"cache-failures", 0, "DUR", "Store failures too, for this long"},
    [RUN_FORCE] = {"force", 0, NULL, "Run now, whatever is stored"},
    [RUN_WARM] = {"warm", 0, NULL, "Run in the background"},
    [RUN_FORGET] = {"forget", 0, NULL, "Drop the stored result, and do not run"},
    [RUN_CACHED_ONLY] = {"cached-only", 0, NULL, "Do not run; exit 1 on a miss"},
    [RUN_DIR] = {"dir", 0, "DIR", "Use this directory, and not the default mount"},
    {NULL, 0, NULL, NULL},
};

static int check_flags(const struct invocation *invocation)
{
    static const enum run_flag conflicts[][2] = {
        {RUN_FORCE, RUN_WARM},  {RUN_FORCE, RUN_FORGET},       {RUN_FORCE, RUN_CACHED_ONLY},
        {RUN_FORGET, RUN_WARM}, {RUN_FORGET, RUN_CACHED_ONLY},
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
        if ((use->flag == RUN_ENV || use->flag == RUN_MODTIME || use->flag == RUN_DIR) &&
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
    const bool never_runs =
        flag_value(invocation, RUN_FORGET) ||
        (flag_value(invocation, RUN_CACHED_ONLY) && !flag_value(invocation, RUN_WARM) && !stale);

    request->ttl_ns = request->stale_ns = NEVER;
    if (!has_ttl && !never_runs)
        return report("run: --ttl is missing; put it before the command, as in --ttl 5m");
    if ((has_ttl &&
         read_duration(given_ttl ? "--ttl" : "TTLFS_TTL", ttl, false, &request->ttl_ns) != 0) ||
        (stale && read_duration("--stale", stale, true, &request->stale_ns) != 0) ||
        (failures &&
         read_duration("--cache-failures", failures, true, &request->failure_ttl_ns) != 0))
        return -1;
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
    if (keeps_input || motive != FOR_STALENESS || entry_needs_no_input(entry))
        return 0;

    /*
     * The stale result serves callers that have input, and so should the new one. The real input
     * stays with the caller, so a stand-in shows whether the program reads any.
     */
    return input_stand_in();
}

static int start_in_background(const struct request *request, struct entry *entry,
                               enum run_motive motive)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(detach(request, entry, motive) == 0 ? run_and_store(request, entry, motive)
                                                  : STATUS_FAILED);
    return child < 0 ? report("cannot run in the background: %m") : 0;
}

static int forget(const struct request *request)
{
    const int error = home_forget(request->directory, request->name);
    if (error)
        return FAIL("cannot remove the entry from %s: %s", request->directory, strerror(-error));
    return EXIT_SUCCESS;
}

static int serve(const struct request *request)
{
    static struct entry entry;
    const bool warms = flag_value(request->invocation, RUN_WARM);
    const bool cached_only = flag_value(request->invocation, RUN_CACHED_ONLY);

    if (flag_value(request->invocation, RUN_FORGET))
        return forget(request);
    if (flag_value(request->invocation, RUN_FORCE))
        return run_and_store(request, &entry, BY_FORCE);

    if ((cached_only || !warms) && entry_find(&entry, request)) {
        if (entry_age(&entry) >= request->stale_ns)
            (void)start_in_background(request, &entry, FOR_STALENESS);
        return entry_replay(&entry);
    }
    if (warms && start_in_background(request, &entry, FOR_WARMING) != 0)
        return STATUS_FAILED;
    if (cached_only)
        return STATUS_UNMET;
    if (warms)
        return EXIT_SUCCESS;
    return run_and_store(request, &entry, FOR_A_MISS);
}

static int serve_without_cache(const struct request *request)
{
    if (flag_value(request->invocation, RUN_CACHED_ONLY))
        return STATUS_UNMET;
    if (flag_value(request->invocation, RUN_FORGET) || flag_value(request->invocation, RUN_WARM))
        return EXIT_SUCCESS;
    return run_uncached(request);
}

static int run(const struct invocation *invocation)
{
    struct request request = {.invocation = invocation};
    const char *directory = flag_value(invocation, RUN_DIR);

    if (check_program(invocation) != 0 || check_flags(invocation) != 0 ||
        read_times(&request) != 0 ||
        (directory && read_path("--dir", directory, request.directory) != 0))
        return STATUS_FAILED;
    const int nameless = name_make(invocation, request.name);
    if (nameless < 0)
        return STATUS_FAILED;

    report_adding(NOT_CACHED);
    const bool has_cache =
        !nameless && (directory || default_mount_path(request.directory, false) == 0);
    report_adding("");
    if (!has_cache)
        return serve_without_cache(&request);
    database_warn_if_lacking(request.directory);

    request.input_is_in_key = flag_value(invocation, RUN_STDIN);
    request.input = request.input_is_in_key ? INPUT_SOME : input_inspect();
    return serve(&request);
}

const struct command run_command = {
    .name = "run",
    .synopsis = "--ttl DUR [OPTIONS] -- CMD...",
    .summary = "Run a command, or replay its stored result",
    .flags = flags,
    .single_flags = 1U << RUN_SCOPE,
    .program = PROGRAM_REQUIRED,
    .run = run,
};
