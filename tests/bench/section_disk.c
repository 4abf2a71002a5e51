/* disk=, beside bindfs over the same disk, and with that disk's own filesystem as the floor. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define FEW_ROUNDS  3
#define LARGE_MIB   scaled(1024)
#define MEMORY_MIB  32 /* about what the mixed keys need, so that both limits are met */
#define SOURCES     scaled(200)
#define HOT_READS   scaled(20000)
#define MANY_FILES  scaled(200000)
#define MIXED_CYCLE (64 * MIB) /* What one pass over the mixed sizes writes of each. */

enum contestant {
    OURS,
    BOUND,
    BARE,
    CONTESTANTS
};

static struct peer peers[CONTESTANTS];

/* Shell commands. $m is the contestant's directory, and $d is where that lies on the disk. */
struct job {
    const char *label;
    const char *before; /* It is not timed. */
    const char *timed;
    double times_bindfs;  /* the target, or 0 */
    double share_of_disk; /* a speed that meets it too, or 0 */
    bool is_large;
};

#define WRITE   "dd if=/dev/zero of=$m/large bs=1M count=$mib status=none"
#define READ    "dd if=$m/large of=/dev/null bs=1M status=none"
#define COMPILE "for f in sources/*.c; do CCACHE_DIR=$m/ccache ccache gcc -c $f -o object; done"
#define UNCACHE "find $m/ $d -type f -size +1M -exec dd if={} iflag=nocache count=0 status=none ';'"

/* Each round does them all in this order. */
static const struct job jobs[] = {
    {"untar /usr/include", ":", "tar -C $m -xf include.tar", 2, 0, false},
    {"`grep -r` in it", ":", "! grep -rq no-such-text $m/include", 2, 0, false},
    {"`rm -rf` of it", ":", "rm -rf $m/include", 2, 0, false},
    {"write 1 GiB", "rm -f $m/large", WRITE, 5, 0.8, true},
    {"read it from the disk", UNCACHE, READ, 1, 0, true},
    {"read it from the page cache", ":", READ, 1, 0, false},
    {"rebuild through ccache, all hits", "test -e $m/ccache || " COMPILE, COMPILE, 0, 1 / 1.2,
     false},
};

static void run_in(const struct peer *peer, const char *command)
{
    process_run("m=%s d=\"$DISK/%s\" mib=%zu; %s", peer->path, peer->path, LARGE_MIB, command);
}

/* A virtual machine's first touch of a page can take several times as long as all else in a write.
 */
static void warm_memory(void)
{
    process_run("dd if=/dev/zero of=warm bs=1M count=%zu status=none; rm warm", 2 * LARGE_MIB);
}

static double time_job(const struct job *job, const struct peer *peer)
{
    run_in(peer, job->before);
    /* So that nobody's writing falls in another's turn. */
    process_run("sync %s; sync -f \"$DISK\"", peers[OURS].path);
    if (job->is_large)
        warm_memory();
    const double start_s = now_s();
    run_in(peer, job->timed);
    return (now_s() - start_s) * 1e6;
}

static void report_job(const struct job *job, double samples[CONTESTANTS][FEW_ROUNDS])
{
    double us[CONTESTANTS];

    for (enum contestant who = 0; who < CONTESTANTS; who++)
        us[who] = percentile(samples[who], FEW_ROUNDS, 0.5);
    const bool beats_bindfs = job->times_bindfs > 0 && us[BOUND] / us[OURS] >= job->times_bindfs;
    const bool nears_disk = job->share_of_disk > 0 && us[BARE] / us[OURS] >= job->share_of_disk;

    cell("%s | %.0f ms", job->label, us[OURS] / 1e3);
    for (enum contestant who = BOUND; who < CONTESTANTS; who++)
        cell("%.0f ms (%.2f×)", us[who] / 1e3, us[who] / us[OURS]);
    if (job->times_bindfs > 0 && job->share_of_disk > 0)
        target(beats_bindfs || nears_disk, "%g× bindfs or %g× the disk", job->times_bindfs,
               job->share_of_disk);
    else if (job->times_bindfs > 0)
        target(beats_bindfs, "%g× bindfs", job->times_bindfs);
    else
        target(nears_disk, "%.2f× the disk", job->share_of_disk);
    row_end();
}

static void report_jobs(void)
{
    double samples[COUNT_OF(jobs)][CONTESTANTS][FEW_ROUNDS];

    process_run("tar -C /usr -cf include.tar include; mkdir sources; for i in {1..%zu}; do "
                "printf '#include <%%s.h>\\n' stdio stdlib string >sources/$i.c; "
                "seq -f \"int f${i}_%%g(void) { return puts(__func__); }\" 20 >>sources/$i.c; done",
                SOURCES);
    for (size_t round = 0; round < FEW_ROUNDS; round++) {
        for (size_t job = 0; job < COUNT_OF(jobs); job++) {
            for (size_t turn = 0; turn < CONTESTANTS; turn++) {
                const size_t who = (round + turn) % CONTESTANTS;
                samples[job][who][round] = time_job(&jobs[job], &peers[who]);
            }
        }
    }
    table("With disk=", "In brackets, how many times as fast ttlfs is.",
          "Job | ttlfs | bindfs | The bare disk");
    for (size_t job = 0; job < COUNT_OF(jobs); job++)
        report_job(&jobs[job], samples[job]);
    process_run("rm -r include.tar sources object");
}

static double time_hot_read(const void *context, size_t contestant)
{
    const struct client *client = &((const struct client *)context)[contestant];
    const double start_s = now_s();

    for (size_t i = 0; i < HOT_READS; i++)
        call_get(client, client->value_bytes);
    return (now_s() - start_s) * 1e6 / (double)HOT_READS;
}

static void report_hot_reads(void)
{
    struct peer in_memory = {.kind = TTLFS};

    peer_start(&in_memory);
    table("Hot reads under disk=", "Time for a call from C.", "Value | `disk=` | In memory");
    for (size_t bytes = SMALL_BYTES; bytes <= 100 * SMALL_BYTES; bytes *= 100) {
        struct client clients[] = {client_open(&peers[OURS], bytes),
                                   client_open(&in_memory, bytes)};
        double us[COUNT_OF(clients)];

        for (size_t i = 0; i < COUNT_OF(clients); i++)
            call_put(&clients[i], bytes);
        sleep_s(AGEING_S);
        race(time_hot_read, clients, ROUNDS, COUNT_OF(clients), us);
        cell("%zu B", bytes);
        cell_time(us[0]);
        cell_time(us[1]);
        target(us[0] <= 1.1 * us[1], "within 10%%");
        row_end();
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            client_close(&clients[i]);
    }
    peer_stop(&in_memory);
}

static void report_waits(void)
{
    waits_table("Waits under disk=", "A client reads a small key while others wait for the disk.");
    run_in(&peers[OURS], UNCACHE);
    warm_memory();
    struct bystander *bystander = bystander_start(&peers[OURS]);
    run_in(&peers[OURS], READ);
    waits_row("1 GiB is read from the disk", bystander_stop(bystander));

    warm_memory();
    bystander = bystander_start(&peers[OURS]);
    run_in(&peers[OURS], WRITE " conv=fsync");
    waits_row("1 GiB is written and synced", bystander_stop(bystander));
}

static double time_mount(const void *context, size_t contestant)
{
    struct peer *peer = &((struct peer *)context)[contestant];

    peer_halt(peer);
    const double start_s = now_s();
    peer_resume(peer);
    return now_s() - start_s;
}

static void report_mounting(void)
{
    struct peer peer = {.kind = TTLFS, .on_disk = true, .nested = true};
    double taken_s;

    peer_start(&peer);
    struct client client = client_open(&peer, 5 * GIB / 200000);
    client_each(&client, call_put, 0, MANY_FILES);
    client_close(&client);
    race(time_mount, &peer, FEW_ROUNDS, 1, &taken_s);

    client = client_open(&peer, 5 * GIB / 200000);
    client.thorough = true;
    VERIFY(client_count(&client, KEYS) == MANY_FILES);
    for (size_t key = 0; key < MANY_FILES; key += 997)
        call_get(&client, key);
    client_close(&client);
    cell("mount %zu files of 5 GiB | %.2f s", MANY_FILES, taken_s);
    target(taken_s < 1, "under a second");
    row_end();
    peer_stop(&peer);
}

static size_t count_descriptors(const struct peer *peer)
{
    process_run("ls /proc/%d/fd | wc -l >count", peer->pid);
    return field_of(fopen("count", "re"), "");
}

/* Writes as many bytes in each large size, and as many keys in each small one. Returns the bytes.
 */
static size_t write_mixed(const struct peer *peer, size_t *next_key)
{
    static const size_t sizes[] = {300, 3 * KIB, 48 * KIB, MIB, 16 * MIB};
    size_t written = 0;

    for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        const size_t count = scaled(MIN(MIXED_CYCLE / *size, 400));
        struct client client = client_open(peer, *size);

        client_each(&client, call_put, *next_key, count);
        client_close(&client);
        *next_key += count;
        written += count * *size;
    }
    return written;
}

static void report_limits(void)
{
    struct peer peer = {.kind = TTLFS,
                        .on_disk = true,
                        .size_bytes = scaled(8 * GIB),
                        .memory_bytes = MEMORY_MIB * MIB};
    const double size_mib = (double)peer.size_bytes / MIB;
    char watch[128];
    size_t keys = 0;

    peer_start(&peer);
    FORMAT(watch, "while sleep 1; do du -sk \"$DISK/%s\" || true; done >usage 2>/dev/null",
           peer.path);
    const pid_t watcher = process_start(watch);
    for (size_t written = 0; written < scaled(20 * GIB);)
        written += write_mixed(&peer, &keys);
    CHECK(kill(watcher, SIGTERM) == 0 && waitpid(watcher, NULL, 0) == watcher);
    process_run("du -sk \"$DISK/%s\" 2>/dev/null | sort -rn - usage >peak", peer.path);

    const double directory_mib = (double)field_of(fopen("peak", "re"), "") / 1024;
    const double memory_mib = process_memory_mib(peer.pid, "VmHWM:");
    const size_t descriptors = count_descriptors(&peer);

    cell("20 GiB in %zu keys through `size=8G,memory=32M`: the directory's peak | %.0f MiB", keys,
         directory_mib);
    target(directory_mib <= 1.1 * size_mib + 64, "1.1× `size=` and 64 MiB");
    row_end();
    cell("the daemon's peak | %.0f MiB", memory_mib);
    target(memory_mib <= 1.15 * MEMORY_MIB + 16, "1.15× `memory=` and 16 MiB");
    row_end();
    cell("its descriptors | %zu", descriptors);
    target(descriptors < 100, "under 100");
    row_end();
    peer_stop(&peer);
}

void section_disk(void)
{
    static const enum kind kinds[CONTESTANTS] = {TTLFS, BINDFS, TMPFS};

    for (enum contestant who = 0; who < CONTESTANTS; who++) {
        peers[who] = (struct peer){.kind = kinds[who], .on_disk = true};
        peer_start(&peers[who]);
    }
    report_jobs();
    report_hot_reads();
    report_waits();
    for (enum contestant who = 0; who < CONTESTANTS; who++)
        peer_stop(&peers[who]);

    table("Large caches", "A mount finds its index in the page cache.", "Case | ttlfs");
    report_mounting();
    report_limits();
}
