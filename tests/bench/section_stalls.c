/* Whether one request that has much to do keeps the daemon from another client. */
#include "tests/bench/bench.h"

#define KEYS_AT_ONCE scaled(200000)

/*
 * A virtual machine may hand freed memory back to its host two seconds later, and stall for tens of
 * milliseconds as it does. What the last case freed must not count against the next.
 */
#define SETTLING_S 5

/* Fills the directory d with keys that are dead, but that nothing has removed yet. */
static void make_dead_keys(const struct peer *peer)
{
    char path[64];

    peer_set(peer, "expiry", "lazy");
    process_run("mkdir %s/d && setfattr -n user.ttl -v 1ms %s/d", peer->path, peer->path);
    for (size_t i = 0; i < KEYS_AT_ONCE; i++) {
        FORMAT(path, "%s/d/%zu", peer->path, i);
        CHECK(close(creat(path, 0600)) == 0);
    }
}

static void fill_to_the_limit(const struct peer *peer)
{
    struct client client = client_open(peer, SMALL_BYTES);

    client_each(&client, call_put, 0, KEYS_AT_ONCE);
    peer_resize(peer, client_count(&client, USED_BYTES));
    client_close(&client);
}

static void make_large_value(const struct peer *peer)
{
    process_run("cd %s && head -c %zu /dev/zero >large && cat large >/dev/null", peer->path,
                scaled(GIB));
}

static void make_links(const struct peer *peer)
{
    char first[64];
    char path[64];

    process_run("cd %s && mkdir d dated && touch d/0 && setfattr -n user.expires -v +1h dated",
                peer->path);
    FORMAT(first, "%s/d/0", peer->path);
    for (size_t i = 1; i < scaled(32000); i++) {
        FORMAT(path, "%s/d/%zu", peer->path, i);
        CHECK(link(first, path) == 0);
    }
}

static void make_tree(const struct peer *peer)
{
    char path[64];

    process_run("cd %s && mkdir d units && setfattr -n user.unit -v 1 units", peer->path);
    for (size_t i = 0; i < scaled(100000); i++) {
        FORMAT(path, "%s/d/%zu", peer->path, i);
        CHECK(close(creat(path, 0600)) == 0);
    }
}

static void make_unit_on_full_mount(const struct peer *peer)
{
    struct client client = client_open(peer, SMALL_BYTES);

    make_tree(peer);
    process_run("cd %s && mv d units", peer->path);
    peer_resize(peer, client_count(&client, USED_BYTES) + 4 * KIB);
    client_close(&client);
}

static const struct stall {
    const char *label;
    void (*prepare)(const struct peer *peer);
    const char *command; /* in the mount */
} stalls[] = {
    {"nothing happens", NULL, "sleep 1"},
    {"200,000 dead keys are listed", make_dead_keys, "ls d"},
    {"their directory is removed", make_dead_keys, "rmdir d"},
    {"one `fallocate` evicts 80,000 keys", fill_to_the_limit,
     "fallocate -l $(($(cat .ttlfs/size) * 2 / 5)) large"},
    {"1 GiB is reserved", NULL, "fallocate -l 1G large"},
    {"1 GiB is cut to one byte", make_large_value, "truncate -s 1 large"},
    {"1 GiB expires", make_large_value, "setfattr -n user.ttl -v 0 large"},
    {"32,000 links to one file are listed", make_links, "ls d >/dev/null"},
    {"a tree of 100,000 files becomes a unit", make_tree, "mv d units"},
    {"that unit is evicted", make_unit_on_full_mount,
     "head -c 64K /dev/zero >key && test ! -e units/d && until grep -qx 'keys 2' .ttlfs/stats; do "
     "sleep 0.1; done"},
    {"100,000 keys get a budget of half their size", make_tree,
     "setfattr -n user.size -v $(($(awk '/^used/ { print $2 }' .ttlfs/stats) / 2 + 65536)) d"},
};

void section_stalls(void)
{
    waits_table("Stalls: another client's waits",
                "It reads a key of its own while one request has much to do.");
    for (const struct stall *stall = stalls; stall < stalls + COUNT_OF(stalls); stall++) {
        struct peer peer = {.kind = TTLFS};

        peer_start(&peer);
        if (stall->prepare)
            stall->prepare(&peer);
        sleep_s(SETTLING_S);
        struct bystander *bystander = bystander_start(&peer);
        process_run("cd %s && %s", peer.path, stall->command);
        sleep_s(LEASE_S); /* Giving the memory back is part of it. */
        waits_row(stall->label, bystander_stop(bystander));
        peer_stop(&peer);
    }
}
