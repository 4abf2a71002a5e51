/* ttlfs run: replays a command's stored result, or runs it. A hit is one open and one read. */
#include "cli/run/run.h"
#include "cli/database.h"
#include "common/descriptors.h"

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
        if (flag_value(invocation, conflicts[i][0]) && flag_value(invocation, conflicts[i][1]))
            return report("run: --%s and --%s exclude each other", flags[conflicts[i][0]].name,
                          flags[conflicts[i][1]].name);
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
 * The command may start without "--", and have one of its own: `--ttl 1m git log -- file`. But in
 * `--modtime *.sh -- wc` the "--" is ours, and the glob's second match must not be run.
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

static int read_times(struct run *run)
{
    const struct invocation *invocation = run->invocation;
    const char *given_ttl = flag_value(invocation, RUN_TTL);
    const char *default_ttl = getenv("TTLFS_TTL");
    const char *ttl = given_ttl ?: default_ttl && *default_ttl ? default_ttl : NULL;
    const char *stale = flag_value(invocation, RUN_STALE);
    const char *failures = flag_value(invocation, RUN_CACHE_FAILURES);
    const bool never_runs =
        flag_value(invocation, RUN_FORGET) ||
        (flag_value(invocation, RUN_CACHED_ONLY) && !flag_value(invocation, RUN_WARM) && !stale);

    run->ttl_ns = run->stale_ns = NEVER;
    if (!ttl && !never_runs)
        return report("run: --ttl is missing; put it before the command, as in --ttl 5m");
    if ((ttl && read_duration(given_ttl ? "--ttl" : "TTLFS_TTL", ttl, false, &run->ttl_ns) != 0) ||
        (stale && read_duration("--stale", stale, true, &run->stale_ns) != 0) ||
        (failures && read_duration("--cache-failures", failures, true, &run->failure_ttl_ns) != 0))
        return -1;
    if (stale && run->stale_ns >= run->ttl_ns)
        return report("--stale: '%s' must be shorter than the TTL, or it never applies", stale);
    return 0;
}

/* Holding none of the caller's output, so that `$(...)` and pipelines do not wait for us. */
static int detach(const struct run *run, const struct entry *entry, enum run_motive motive)
{
    const bool keeps_input =
        run->input_is_in_key || (motive == FOR_WARMING && run->input != INPUT_NONE);

    closefrom(STDERR_FILENO + 1);
    if (descriptors_detach(keeps_input ? STDOUT_FILENO : STDIN_FILENO) != 0)
        return -1;
    if (keeps_input || motive != FOR_STALENESS || entry->header.input == INPUT_NONE)
        return 0;

    /* The caller needs its input, but the new result must show that it does without any too. */
    return input_stand_in();
}

static int start_in_background(const struct run *run, struct entry *entry, enum run_motive motive)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(detach(run, entry, motive) == 0 ? run_and_store(run, entry, motive) : STATUS_FAILED);
    return child < 0 ? report("cannot run in the background: %m") : 0;
}

static int serve(const struct run *run)
{
    static struct entry entry;
    const bool warms = flag_value(run->invocation, RUN_WARM);
    const bool cached_only = flag_value(run->invocation, RUN_CACHED_ONLY);

    if (flag_value(run->invocation, RUN_FORGET))
        return run_forget(run);
    if (flag_value(run->invocation, RUN_FORCE))
        return run_and_store(run, &entry, BY_FORCE);

    if ((cached_only || !warms) && run_find(run, &entry, run->ttl_ns)) {
        if (entry_age(&entry) >= run->stale_ns)
            (void)start_in_background(run, &entry, FOR_STALENESS);
        return entry_replay(&entry);
    }
    if (warms && start_in_background(run, &entry, FOR_WARMING) != 0)
        return STATUS_FAILED;
    if (cached_only || warms)
        return cached_only ? STATUS_UNMET : EXIT_SUCCESS;
    return run_and_store(run, &entry, FOR_A_MISS);
}

static int serve_without_cache(const struct run *run)
{
    if (flag_value(run->invocation, RUN_CACHED_ONLY))
        return STATUS_UNMET;
    if (flag_value(run->invocation, RUN_FORGET) || flag_value(run->invocation, RUN_WARM))
        return EXIT_SUCCESS;
    return run_uncached(run);
}

static int run_main(const struct invocation *invocation)
{
    struct run run = {.invocation = invocation};
    const char *directory = flag_value(invocation, RUN_DIR);

    if (check_program(invocation) != 0 || check_flags(invocation) != 0 || read_times(&run) != 0 ||
        (directory && read_path("--dir", directory, run.directory) != 0))
        return STATUS_FAILED;
    const int keyless = run_make_name(&run);
    if (keyless < 0)
        return STATUS_FAILED;

    report_adding(NOT_CACHED);
    const bool has_cache = !keyless && (directory || place_default(run.directory, false) == 0);
    report_adding("");
    if (!has_cache)
        return serve_without_cache(&run);
    database_warn_if_lacking(run.directory);

    run.input_is_in_key = flag_value(invocation, RUN_STDIN);
    run.input = run.input_is_in_key ? INPUT_SOME : input_inspect();
    return serve(&run);
}

const struct command run_command = {
    .name = "run",
    .synopsis = "--ttl DUR [OPTIONS] -- CMD...",
    .summary = "Run a command, or replay its stored result",
    .flags = flags,
    .single_flags = 1U << RUN_SCOPE,
    .program = PROGRAM_REQUIRED,
    .run = run_main,
};
