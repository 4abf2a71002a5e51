/* The stores under test. Each server stays in the foreground, as a child that dies with us. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define AMPLE_BYTES (8 * GIB)

const char *const kind_names[KINDS] = {"ttlfs", "Redis", "bindfs", "tmpfs"};

static const char *const servers[KINDS] = {
    [TTLFS] = "exec ttlfs mount -f $path -o size=$size,policy=$policy${ttl:+,ttl=$ttl}"
              "${disk:+,persist=\"$disk/db\"}${files:+,disk=\"$files\",memory=$memory}",
    [REDIS] = "exec \"$REDIS_SERVER\" --port 0 --unixsocket \"$PWD/$path\" --save '' "
              "${disk:+--dir \"$disk\" --appendonly yes --appendfsync everysec} "
              "--maxmemory $size --maxmemory-policy $policy >/dev/null",
    [BINDFS] =
        "mkdir $path \"${files:=$path.data}\"; exec bindfs -f --no-allow-other \"$files\" $path",
};

/* A socket has appeared, or a mount. */
static bool is_up(const struct peer *peer)
{
    struct stat scratch, place;

    CHECK(stat(".", &scratch) == 0);
    return stat(peer->path, &place) == 0 &&
           (S_ISSOCK(place.st_mode) || place.st_dev != scratch.st_dev);
}

void peer_resume(struct peer *peer)
{
    char command[512];

    FORMAT(command,
           "path=%s size=%zu memory=%zu policy=%s ttl=%s disk=%s files=%s; ${disk:+mkdir -p "
           "\"$disk\"}; %s",
           peer->path, peer->size_bytes ? peer->size_bytes : AMPLE_BYTES,
           peer->memory_bytes ? peer->memory_bytes : AMPLE_BYTES,
           peer->policy ? peer->policy : "allkeys-lru", peer->expiring ? "1d" : "",
           peer->persists ? "$DISK/$path" : "", peer->on_disk ? "$DISK/$path" : "",
           servers[peer->kind]);
    peer->pid = process_start(command);
    for (bool up = false; !up;) {
        up = is_up(peer);
        sleep_s(0.005); /* Also after it is up: a socket is bound before it listens. */
        if (waitpid(peer->pid, NULL, WNOHANG) != 0)
            errx(1, "%s did not start", kind_names[peer->kind]);
    }
}

void peer_start(struct peer *peer)
{
    static unsigned serial;

    FORMAT(peer->path, "%s-%u", kind_names[peer->kind], serial++);
    if (servers[peer->kind])
        peer_resume(peer);
    else if (peer->on_disk)
        process_run("mkdir \"$DISK/%s\"; ln -s \"$DISK/%s\" .", peer->path, peer->path);
    else
        CHECK(mkdir(peer->path, 0700) == 0);
    if (peer->nested)
        process_run("mkdir -p %s/{0..%d}/{0..%d}", peer->path, FANOUT - 1, FANOUT - 1);
}

void peer_halt(const struct peer *peer)
{
    if (peer->pid)
        CHECK(kill(peer->pid, SIGTERM) == 0 && waitpid(peer->pid, NULL, 0) == peer->pid);
}

void peer_stop(const struct peer *peer)
{
    peer_halt(peer);
    process_run("rm -rf %s %s.data \"${DISK:?}/%s\"", peer->path, peer->path, peer->path);
}

void peer_set(const struct peer *peer, const char *setting, const char *value)
{
    process_run("echo %s >%s/.ttlfs/%s", value, peer->path, setting);
}

void peer_resize(const struct peer *peer, size_t size_bytes)
{
    char value[32];

    FORMAT(value, "%zu", size_bytes);
    peer_set(peer, "size", value);
}
