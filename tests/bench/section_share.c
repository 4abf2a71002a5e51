/*
 * share=, against hiredis and redis-cli on the same server, and against a mount that is not shared.
 * The mounts have an empty prefix, so that every client means the same key by the same name.
 */
#include <signal.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define DELAY_S       0.001
#define HOT_KEYS      100
#define CLIENTS       32
#define MOUNTS        50
#define FIRST_READS   scaled(500)
#define BUILTIN_LOOPS scaled(5000)
#define FORKING_LOOPS scaled(50)

enum contestant {
    SHARED,
    HIREDIS,
    LOCAL,
    CONTESTANTS
};

/* One server, reached by one route. */
struct setup {
    struct peer peers[CONTESTANTS];
    struct client clients[CONTESTANTS];
    struct client direct; /* of the server, with no delay */
    bool is_delayed;
};

struct contest {
    struct setup *setup;
    call *action;
    size_t count;
    bool needs_unread_keys, needs_new_keys;
};

static size_t next_key = HOT_KEYS;

static size_t take_keys(size_t count)
{
    next_key += count;
    return next_key - count;
}

/* Gives the seconds that mounting took. */
static double mount_shared(struct peer *peer, uint16_t port)
{
    static unsigned count;
    char command[128];

    *peer = (struct peer){.kind = TTLFS};
    FORMAT(peer->path, "shared%u", count++);
    FORMAT(command, "ttlfs mount %s -o share=redis://127.0.0.1:%u,prefix=", peer->path, port);
    return process_time(command, &(size_t){0});
}

static void unmount(const struct peer *peer)
{
    process_run("ttlfs umount %s", peer->path);
}

/* Waits until the server has all that was written. */
static void settle(const struct client *client)
{
    const int directory = client->redis ? -1 : openat(client->directory, ".", O_RDONLY);

    CHECK(client->redis || (directory >= 0 && fsync(directory) == 0 && close(directory) == 0));
}

static double time_calls(const void *context, size_t who)
{
    const struct contest *contest = context;
    const struct setup *setup = contest->setup;
    const struct client *client = &setup->clients[who];
    const bool is_hot = !contest->needs_unread_keys && !contest->needs_new_keys;
    const size_t first = is_hot ? 0 : take_keys(contest->count);
    const size_t passes = is_hot && who != HIREDIS ? scaled(100) : 1;
    double total_us = 0;

    if (contest->needs_unread_keys)
        client_each(who == LOCAL ? client : &setup->direct, call_put, first, contest->count);
    for (size_t i = 0; i < passes; i++)
        total_us += client_each(client, contest->action, first, contest->count);
    const double start_s = now_s();
    settle(client);
    return (total_us + (now_s() - start_s) * 1e6 / (double)contest->count) / (double)passes;
}

static void start_row(const char *label, const double us[CONTESTANTS])
{
    cell("%s", label);
    for (size_t who = 0; who < CONTESTANTS; who++)
        cell_time(us[who]);
}

/* hiredis's time for the call is one round trip. */
static void round_trip_row(const char *label, struct contest contest)
{
    double us[CONTESTANTS];

    race(time_calls, &contest, ROUNDS, CONTESTANTS, us);
    start_row(label, us);
    target(us[SHARED] <= us[LOCAL] + us[HIREDIS], "one round trip more than local");
    row_end();
}

static void hot_read_row(struct setup *setup)
{
    const struct contest contest = {setup, call_get, HOT_KEYS, false, false};
    const int times = setup->is_delayed ? 30 : 2;
    double us[CONTESTANTS];

    for (size_t who = 0; who < CONTESTANTS; who++)
        client_each(&setup->clients[who], call_put, 0, HOT_KEYS);
    client_each(&setup->clients[SHARED], call_get, 0, HOT_KEYS);
    sleep_s(AGEING_S);
    race(time_calls, &contest, ROUNDS, CONTESTANTS, us);
    start_row("Hot read", us);
    target(us[SHARED] * times <= us[HIREDIS], "%d× hiredis", times);
    target(us[SHARED] <= 1.1 * us[LOCAL], "within 10%% of local");
    row_end();
}

struct misser {
    struct client client;
    size_t first;
};

static void miss_keys(void *item)
{
    const struct misser *misser = item;
    client_each(&misser->client, call_miss, misser->first, FIRST_READS / 5);
}

static double time_misses(const void *context, size_t who)
{
    const struct setup *setup = context;
    struct misser missers[CLIENTS];

    for (size_t i = 0; i < CLIENTS; i++)
        missers[i] =
            (struct misser){client_open(&setup->peers[who], SMALL_BYTES), take_keys(FIRST_READS)};
    const double taken_s = in_parallel(miss_keys, missers, CLIENTS, sizeof *missers);
    for (size_t i = 0; i < CLIENTS; i++)
        client_close(&missers[i].client);
    const size_t misses = CLIENTS * (FIRST_READS / 5);
    return taken_s * 1e6 / (double)misses;
}

static void misses_row(const struct setup *setup)
{
    double us[CONTESTANTS];

    race(time_misses, setup, ROUNDS, CONTESTANTS, us);
    start_row("A miss, among 32 clients", us);
    if (setup->is_delayed)
        target(us[SHARED] < DELAY_S * 1e6 / 8, "they overlap");
    row_end();
}

static double time_shell(const void *context, size_t who)
{
    const struct peer *peer = &((const struct setup *)context)->peers[who];
    const size_t loops = who == HIREDIS ? FORKING_LOOPS : BUILTIN_LOOPS;
    char read[64];
    char command[256];
    size_t printed;

    if (who == HIREDIS)
        FORMAT(read, "redis-cli -p %u GET key", peer->port);
    else
        FORMAT(read, "<%s/key", peer->path);
    FORMAT(command, "bash -ec 'for ((i = 0; i < %zu; i++)); do v=$(%s); done; echo $v'", loops,
           read);
    const double taken_s = process_time(command, &printed);
    VERIFY(printed == sizeof "value");
    return taken_s * 1e6 / (double)loops;
}

static void shell_row(const struct setup *setup)
{
    double us[CONTESTANTS];

    process_run("ttlfs set %s/key value; ttlfs set %s/key value", setup->peers[SHARED].path,
                setup->peers[LOCAL].path);
    sleep_s(AGEING_S);
    race(time_shell, setup, ROUNDS, CONTESTANTS, us);
    start_row("bash `$(<key)`, against `redis-cli`", us);
    target(us[SHARED] * 50 <= us[HIREDIS], "50× redis-cli");
    row_end();
}

/* From the start of one host's write until another, which has the old value, reads the new one. */
static void visibility_row(const struct setup *setup)
{
    const size_t count = scaled(200);
    double *samples_us = allocate(count, sizeof *samples_us);
    struct peer other;
    char from[64];
    char to[64];

    mount_shared(&other, setup->peers[HIREDIS].port);
    process_run("ttlfs set %s/news none", other.path);
    FORMAT(from, "%s/news", setup->peers[SHARED].path);
    FORMAT(to, "%s/news", other.path);
    for (size_t i = 0; i < count; i++) {
        const double start_s = now_s();
        int file = open(from, O_WRONLY | O_CREAT | O_TRUNC, 0600);

        CHECK(file >= 0 && write(file, &i, sizeof i) == sizeof i && close(file) == 0);
        for (size_t seen = SIZE_MAX; seen != i;)
            CHECK((file = open(to, O_RDONLY)) >= 0 && read(file, &seen, sizeof seen) > 0 &&
                  close(file) == 0);
        samples_us[i] = (now_s() - start_s) * 1e6;
    }
    const double median_us = percentile(samples_us, count, 0.5);
    cell("A change, until another host reads it");
    cell_time(median_us);
    cell(" ");
    cell(" ");
    target(median_us <= 10000, "10 ms");
    row_end();
    unmount(&other);
    free(samples_us);
}

static void compare_calls(const struct peer *server, uint16_t port, const char *title)
{
    struct setup setup = {
        .peers = {[HIREDIS] = {.kind = REDIS, .port = port}, [LOCAL] = {.kind = TTLFS}},
        .direct = client_open(server, SMALL_BYTES),
        .is_delayed = port != server->port};

    mount_shared(&setup.peers[SHARED], port);
    peer_start(&setup.peers[LOCAL]);
    for (size_t who = 0; who < CONTESTANTS; who++)
        setup.clients[who] = client_open(&setup.peers[who], SMALL_BYTES);

    table(title, "Values of 100 bytes. A write is timed until the server has it.",
          "Call | share= | hiredis | A local mount");
    hot_read_row(&setup);
    round_trip_row("First read", (struct contest){&setup, call_get, FIRST_READS, true, false});
    round_trip_row("New key", (struct contest){&setup, call_put, FIRST_READS, false, true});
    round_trip_row("Overwrite", (struct contest){&setup, call_put, HOT_KEYS, false, false});
    misses_row(&setup);
    shell_row(&setup);
    visibility_row(&setup);

    for (size_t who = 0; who < CONTESTANTS; who++)
        client_close(&setup.clients[who]);
    client_close(&setup.direct);
    peer_stop(&setup.peers[LOCAL]);
    unmount(&setup.peers[SHARED]);
}

static void size_row(const struct peer *server, size_t keys)
{
    struct client direct = client_open(server, SMALL_BYTES);
    double mount_us[ROUNDS], read_us[ROUNDS];

    process_run(
        "redis-cli -p %u FLUSHALL >/dev/null; redis-cli -p %u DEBUG POPULATE %zu >/dev/null",
        server->port, server->port, keys - FIRST_READS);
    client_each(&direct, call_put, 0, FIRST_READS);
    for (size_t i = 0; i < ROUNDS; i++) {
        struct peer peer;

        mount_us[i] = mount_shared(&peer, server->port) * 1e6;
        struct client client = client_open(&peer, SMALL_BYTES);
        read_us[i] = client_each(&client, call_get, 0, FIRST_READS);
        client_close(&client);
        unmount(&peer);
    }
    cell("%zu", client_count(&direct, KEYS));
    cell_time(percentile(mount_us, ROUNDS, 0.5));
    cell_time(percentile(read_us, ROUNDS, 0.5));
    target(percentile(mount_us, ROUNDS, 0.5) < 100000, "mounts in 0.1 s");
    row_end();
    client_close(&direct);
}

/* Each write waits for the server, so that none shares its invalidations' messages with another. */
static void fan_out_row(const struct peer *server, size_t mounts)
{
    const size_t writes = scaled(2000);
    struct peer *peers = allocate(mounts, sizeof *peers);

    for (size_t i = 0; i < mounts; i++)
        mount_shared(&peers[i], server->port);
    struct client client = client_open(&peers[0], SMALL_BYTES);
    client_each(&client, call_put, 0, HOT_KEYS);

    const double start_s = process_cpu_s(server->pid);
    for (size_t i = 0; i < writes; i++) {
        call_put(&client, i % HOT_KEYS);
        settle(&client);
    }
    const double each_s = (process_cpu_s(server->pid) - start_s) / (double)writes;
    cell("%zu", mounts);
    cell_time(each_s * 1e6);
    cell("%.0f", 1 / each_s);
    row_end();

    client_close(&client);
    for (size_t i = 0; i < mounts; i++)
        unmount(&peers[i]);
    free(peers);
}

static void stop(pid_t pid)
{
    CHECK(kill(pid, SIGTERM) == 0 && waitpid(pid, NULL, 0) == pid);
}

void section_share(void)
{
    struct peer server = {.kind = REDIS, .port = port_unused()};
    char command[256];
    uint16_t proxy_port;

    FORMAT(
        command,
        "exec \"$REDIS_SERVER\" --bind 127.0.0.1 --port %u --save '' --enable-debug-command local"
        " >/dev/null",
        server.port);
    server.pid = process_start(command);
    process_run("until redis-cli -p %u PING &>/dev/null; do sleep 0.01; done", server.port);
    CHECK(fflush(stdout) == 0);
    const pid_t proxy = proxy_start(server.port, DELAY_S, &proxy_port);

    compare_calls(&server, server.port, "A shared mount, on the loopback");
    compare_calls(&server, proxy_port, "A shared mount, with 1 ms added to each round trip");
    stop(proxy);

    table("A shared mount, by the size of its server", "On the loopback.",
          "Keys on the server | Mounting | First read");
    size_row(&server, 1000);
    size_row(&server, MILLION);

    table("The server's work for a write", "One mount writes, and all are told.",
          "Mounts | The server's CPU | Writes a second, at most");
    fan_out_row(&server, 1);
    fan_out_row(&server, MOUNTS);
    stop(server.pid);
}
