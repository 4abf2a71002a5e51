/* What a script pays. Commands see their peer's directory or socket as $AT, and a new number as $N.
 */
#include "tests/bench/bench.h"

#define STARTS       300
#define FORKING_LOOP 50
#define BUILTIN_LOOP 5000 /* enough to hide the start of bash itself */
#define TREE_FILES   1000
#define LARGE_BYTES  (64 * MIB)

#define CLI            "redis-cli -s $AT "
#define LOOP(body)     "bash -ec 'for ((i = 0; i < LOOPS; i++)); do " body "; done; echo \"$v\"'"
#define RUN            "ttlfs run --ttl 1h "
#define FILES(command) [TTLFS] = (command), [BINDFS] = (command), [TMPFS] = (command)

#define MAKE_TREE "mkdir $AT/$N; for ((i = 0; i < TREE_FILES; i++)); do echo $i >$AT/$N/$i; done"

/* The value is 100 bytes with its newline, which redis-cli adds itself. */
#define VALUE "$(printf %099d 0)"

/* Their sources are removed afterwards, so a `run` that should hit and does not will fail. */
static const char store_results[] = "cp $AT/key $AT/large .; " RUN "-- cat key >/dev/null; " RUN
                                    "-- cat large >/dev/null; rm key large";

static const struct script {
    const char *label;
    const char *commands[KINDS];
    bool loops;                 /* The commands are LOOPs. */
    size_t rounds;              /* if not STARTS */
    size_t prints_bytes;        /* if it is the same for all */
    const char *before, *after; /* untimed, around each round on files */
    struct goal goal;
} scripts[] = {
    {"bash `$(<key)`",
     {FILES(LOOP("v=$(<$AT/key)")), [REDIS] = LOOP("v=$(" CLI "GET key)")},
     .loops = true,
     .rounds = ROUNDS,
     .prints_bytes = SMALL_BYTES,
     .goal = {{[REDIS] = 50}, .charted = true}},
    {"bash `echo > key` with a TTL",
     {FILES(LOOP("echo $N >$AT/out")), [REDIS] = LOOP(CLI "SET out $N EX 86400")},
     .loops = true,
     .rounds = ROUNDS,
     .after = "(($(<$AT/out) == N))",
     .goal = {{[REDIS] = 30}, .charted = true}},
    {"`cat key`",
     {FILES("cat $AT/key"), [REDIS] = CLI "GET key"},
     .prints_bytes = SMALL_BYTES,
     .goal = {{[TMPFS] = 1 / 1.05}, .charted = true}},
    {"`setfattr` of a TTL",
     {"setfattr -n user.ttl -v 1h $AT/out", CLI "EXPIRE out 3600"},
     .goal = NO_GOAL},
    {"`ls -l` of new files", {FILES("ls -l $AT/$N")}, .rounds = ROUNDS, .before = MAKE_TREE},
    {"`rm -rf` of new files",
     {FILES("rm -rf $AT/$N")},
     .rounds = ROUNDS,
     .before = MAKE_TREE,
     .after = "test ! -e $AT/$N"},
    {"`ttlfs run`, a hit",
     {RUN "-- cat key", CLI "GET key", [TMPFS] = "cat $AT/key"},
     .prints_bytes = SMALL_BYTES,
     .goal = {{[REDIS] = 2, [TMPFS] = 1 / 1.25}, .charted = true}},
    {"`ttlfs run`, a miss of `cat`",
     {RUN "--scope $N -- cat $TMPFS/key", [TMPFS] = "cat $AT/key"},
     .prints_bytes = SMALL_BYTES,
     .goal = {.most_added_us = 2000}},
    {"`ttlfs run`, a 64 MiB hit",
     {RUN "-- cat large", [TMPFS] = "cat $AT/large"},
     .rounds = 2 * ROUNDS + 1,
     .prints_bytes = LARGE_BYTES,
     .goal = {.times_as_fast[TMPFS] = 0.8}},
    {"`ttlfs set --ttl`",
     {"ttlfs set --ttl 1h $AT/out $N", CLI "SET out $N EX 3600"},
     .goal = NO_GOAL},
    {"`ttlfs incr`", {"ttlfs incr $AT/counter", CLI "INCR counter"}, .goal = NO_GOAL},
};

static struct peer peers[KINDS];

static double run_round(const void *context, size_t kind)
{
    static size_t serial;
    const struct script *script = context;
    const size_t loops = !script->loops ? 1 : scaled(kind == REDIS ? FORKING_LOOP : BUILTIN_LOOP);
    size_t printed_bytes;

    if (!script->commands[kind])
        return NAN;
    process_export("AT", peers[kind].path);
    process_export_number("N", ++serial);
    process_export_number("LOOPS", loops);

    if (script->before && kind != REDIS)
        process_run("%s", script->before);
    const double taken_s = process_time(script->commands[kind], &printed_bytes);
    VERIFY(!script->prints_bytes || printed_bytes == script->prints_bytes);
    if (script->after && kind != REDIS)
        process_run("%s", script->after);
    return taken_s * 1e6 / (double)loops;
}

static void start_peers(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        peers[kind] = (struct peer){.kind = kind, .expiring = true};
        peer_start(&peers[kind]);
        process_export("AT", peers[kind].path);
        if (kind == REDIS)
            process_run("%s", CLI "SET key " VALUE " >/dev/null");
        else
            process_run("echo %s | tee $AT/out >$AT/key; head -c %zu /dev/urandom >$AT/large",
                        VALUE, LARGE_BYTES);
    }
    char *mount = realpath(peers[TTLFS].path, NULL);
    CHECK(mount);
    process_export("TTLFS_DIR", mount);
    free(mount);
    process_export("TMPFS", peers[TMPFS].path);
    process_export_number("TREE_FILES", scaled(TREE_FILES));
    process_run("%s", store_results);
    sleep_s(AGEING_S);
}

void section_shell(void)
{
    char note[256];

    start_peers();
    FORMAT(note,
           "Time for a command, with its start. Redis is reached by `redis-cli`, `ttlfs run` "
           "is set against `cat` on tmpfs, and directories hold %zu files.",
           scaled(TREE_FILES));
    comparison_table("From the shell", note);
    for (const struct script *script = scripts; script < scripts + COUNT_OF(scripts); script++) {
        double us[KINDS];
        race(run_round, script, script->rounds ? script->rounds : scaled(STARTS), KINDS, us);
        comparison_row(script->label, us, &script->goal);
    }
    for (enum kind kind = 0; kind < KINDS; kind++)
        peer_stop(&peers[kind]);
}
