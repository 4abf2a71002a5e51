/* Every call of the store at random, on a few names, as a client might make them. */
#include "tests/unit/unit.h"

#define SLOTS 6

/* What a client might be keeping. */
static struct {
    struct node *open[SLOTS];
    store_handle handles[SLOTS];
    struct node *held[SLOTS];
    uint64_t referenced[SLOTS];
    bool makes_groups;
    uint64_t resizing; /* the directory whose call got -EAGAIN, and must be made again */
} client;

#define ANY(array) (array)[below(COUNT_OF(array))]

static const char *some_path(void)
{
    static const char *const paths[] = {
        "a",     "b",     "c",       "a-name-that-costs-more-than-the-others",
        "a/a",   "a/b",   "b/a",     "b/b",
        "a/a/a", "a/a/b", "stage/a", "stage/b",
    };
    return ANY(paths);
}

static void do_make(size_t slot)
{
    static const mode_t types[] = {S_IFDIR, S_IFDIR, S_IFDIR, S_IFREG, S_IFLNK, S_IFIFO};

    (void)slot;
    (void)make(some_path(), ANY(types));
}

static void do_close(size_t slot)
{
    struct node *node = client.open[slot];

    if (node && S_ISDIR(node->mode))
        store_close_node(world.store, node);
    else if (node)
        store_close(world.store, node, client.handles[slot]);
    client.open[slot] = NULL;
}

static void do_open(size_t slot)
{
    static const int modes[] = {O_RDONLY, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_TRUNC};
    const char *path = some_path();
    int error;

    if (client.open[slot]) {
        do_close(slot);
        return;
    }
    struct node *node = client.held[slot] ?: at(path);
    if (node && S_ISDIR(node->mode))
        error = store_open_node(world.store, node);
    else if (node && S_ISREG(node->mode))
        error = store_open(world.store, node, ANY(modes) & ~O_CREAT, &client.handles[slot]);
    else
        error = open_file(path, ANY(modes), &node, &client.handles[slot]);
    client.open[slot] = error ? NULL : node;
}

static void do_write(size_t slot)
{
    static const int modes[] = {0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE};
    const char *data = noise() + below(KIB);
    struct node *node = client.open[slot];
    const off_t offset = below(2) ? 0 : (off_t)below(3 * VALUE_WINDOW);
    const size_t length = 1 + below(below(2) ? KIB : 24 * KIB);

    if (!node || !S_ISREG(node->mode))
        return;
    if (below(3))
        (void)store_write(world.store, node, client.handles[slot], data, length, offset);
    else
        (void)store_allocate(world.store, node, client.handles[slot], ANY(modes), offset,
                             (off_t)length, &(uint64_t){0});
}

/* Begins a second fill of an open file in the next slot, or if there is one, swaps their values. */
static void do_aside(size_t slot)
{
    struct node *node = client.open[slot];
    const size_t next = (slot + 1) % SLOTS;
    struct node *aside;

    if (!node || !S_ISREG(node->mode) || store_is_dead(world.store, node))
        return;
    if (client.open[next] && client.open[next] != node && S_ISREG(client.open[next]->mode) &&
        client.handles[slot] & client.handles[next] & HANDLE_FILLS)
        store_swap_values(world.store, node, client.open[next]);
    if (client.open[next] ||
        store_open_aside(world.store, node, &client.handles[next], &aside) != 0)
        return;
    client.open[next] = aside;
    store_close(world.store, node, client.handles[slot]);
    client.handles[slot] = client.handles[next];
}

static void do_stall(size_t slot)
{
    struct node *node = client.open[slot];

    if (node && store_is_ttl_paused(world.store, node))
        (void)store_start_ttl(world.store, node, world.now.boot_ns - SECOND, MILLISECOND);
    else if (node && S_ISREG(node->mode))
        store_pause_ttl(world.store, node, node->deadline_ns);
}

static void do_put(size_t slot)
{
    (void)slot;
    (void)put(some_path(), below(below(2) ? 2 * KIB : (client.makes_groups ? 48 : 24) * KIB));
}

static void do_truncate(size_t slot)
{
    struct node *node = client.open[slot] ?: at(some_path());
    const off_t size = below(2) ? 0 : (off_t)below(2 * VALUE_WINDOW);

    if (node)
        (void)store_change(world.store, node, &(struct metadata_change){.size = &size});
}

static void do_set(size_t slot)
{
    static const char *const settings[][2] = {
        {"user.ttl", "2"},
        {"user.ttl", "0"},
        {"user.ttl", "never"},
        {"user.ttl", "9 gt"},
        {"user.expires", "+3"},
        {"user.expires", "+0"},
        {"user.idle", "1"},
        {"user.idle", "never"},
        {"user.pin", "1"},
        {"user.pin", "0"},
        {"user.plain", "some value"},
        {"user.plain", "another"},
        {"user.empty", ""},
        {"user.cost", "5"},
    };
    const char *const *setting = ANY(settings);
    struct node *node = below(3) ? at(some_path()) : client.open[slot];

    if (!node || !(S_ISREG(node->mode) || S_ISDIR(node->mode)))
        return;
    if (below(3))
        (void)store_set_attribute(world.store, node, setting[0], setting[1], strlen(setting[1]), 0);
    else
        (void)store_remove_attribute(world.store, node, setting[0]);
}

static void do_group(size_t slot)
{
    static const char *const settings[][2] = {
        {"user.size", "64K"}, {"user.size", "80K"}, {"user.policy", "lfu"}, {"user.policy", "ttl"},
        {"user.unit", "0"},   {"user.unit", "1"},   {"user.unit", "1"},     {"user.unit", "2"},
    };
    const char *const *setting = client.resizing ? settings[0] : ANY(settings);
    struct node *node = client.resizing ? store_find(world.store, client.resizing)
                                        : at(below(4) ? some_path() : "");
    int error = 0;

    (void)slot;
    if (!client.makes_groups)
        return;
    if (node && S_ISDIR(node->mode) && (client.resizing || below(3)))
        error =
            store_set_attribute(world.store, node, setting[0], setting[1], strlen(setting[1]), 0);
    else if (node && S_ISDIR(node->mode))
        (void)store_remove_attribute(world.store, node, setting[0]);
    client.resizing = error == -EAGAIN && budget_is_being_resized(world.store, node) ? node->id : 0;
}

static void do_rename(size_t slot)
{
    (void)slot;
    (void)move(some_path(), some_path(), (unsigned)below(3));
}

static void do_link_or_remove(size_t slot)
{
    const char *name;
    struct node *node = client.open[slot] ?: client.held[slot];
    struct node *parent = parent_of(some_path(), &name);

    if (parent && node && below(2))
        (void)store_link(world.store, node, parent, name);
    else if (parent)
        (void)(below(2) ? store_unlink : store_rmdir)(world.store, parent, name);
}

static void do_hold(size_t slot)
{
    if (client.held[slot])
        store_unhold(world.store, client.held[slot]);
    struct node *node = below(2) ? at(some_path()) : NULL;
    client.held[slot] = node && !S_ISDIR(node->mode) ? node : NULL;
    if (client.held[slot])
        store_hold(world.store, node);
}

static void do_reference(size_t slot)
{
    store_forget(world.store, client.referenced[slot], 1);
    struct node *node = at(some_path());
    client.referenced[slot] = node ? node->id : 0;
    if (node)
        store_reference(node, below(2));
}

static void do_list(size_t slot)
{
    const struct node *directory = client.open[slot];
    uint64_t position = LISTING_START;

    if (!directory || !S_ISDIR(directory->mode))
        return;
    for (const struct dentry *dentry;
         store_list(world.store, directory, &position, &dentry) == 0 && dentry;)
        assert_false(store_is_dead(world.store, dentry->node));
}

static void do_background(size_t slot)
{
    (void)slot;
    let_pass((int64_t)below(client.makes_groups && below(4) == 0 ? 8000 : 400) * MILLISECOND);
    (void)(below(2) ? store_expire_sample : store_expire_next)(world.store);
    for (size_t steps = below(12); steps > 0; steps--) {
        store_adopt_next(world.store);
        store_wipe_next(world.store);
        if (client.makes_groups)
            store_do_chore(world.store);
        if (!store_compact_next(world.store))
            store_begin_compacting(world.store);
    }
}

static void do_vouch(size_t slot)
{
    if (client.open[slot] && world.store->listener.changed && below(2))
        persist_mark_synced(world.store, client.open[slot]);
}

static void do_configure(size_t slot)
{
    struct store_settings settings = *store_settings(world.store);
    size_t count = 0;

    (void)slot;
    if (below(client.makes_groups ? 3 : 8))
        return;
    while (policies[count].name)
        count++;
    settings.policy = &policies[below(count)];
    settings.overwrite = (enum overwrite_rule)below(3);
    settings.size_bytes = ((client.makes_groups ? 192 : 64) + below(32)) * KIB;
    store_configure(world.store, &settings);
    /* With groups it is often made exactly full, as they are hardest to change then. */
    if (client.makes_groups && below(2))
        settings.size_bytes = budgets_reserved(world.store) +
                              MAX(budget_usage(&world.store->budget), STORE_LEAST_SIZE);
    while (store_shrink(world.store, settings.size_bytes) > 0)
        continue;
}

void chaos_begin(bool makes_groups)
{
    const struct node_spec staging = {.mode = S_IFDIR};

    memset(&client, 0, sizeof client);
    client.makes_groups = makes_groups;
    assert_ok(store_add_fixture(world.store, at(""), "stage", &staging, FIXTURE_STAGING,
                                &(struct node *){NULL}));
}

void chaos_step(void)
{
    static void (*const operations[])(size_t) = {
        do_make,  do_make,      do_open,  do_open,       do_close,     do_close,  do_write,
        do_put,   do_put,       do_set,   do_set,        do_truncate,  do_rename, do_link_or_remove,
        do_hold,  do_reference, do_list,  do_background, do_configure, do_write,  do_aside,
        do_stall, do_vouch,     do_group, do_group,
    };

    world.events[0] = '\0';
    fail_allocation_after(below(4) ? -1 : (long)below(5));
    store_begin_turn(world.store, below(client.makes_groups ? 2 : 4) ? NEVER : 1);
    ANY(operations)(below(SLOTS));
    store_begin_turn(world.store, NEVER);
    fail_allocation_after(-1);
    store_check(world.store);

    const struct node *node = at(some_path());
    assert_true(!node || lifetime_due(node) > world.now.boot_ns);
}
