/* Saving and loading. A crash is a copy of the database and its log, taken between two calls. */
#include <sys/sendfile.h>
#include <unistd.h>

#include "store/persist/internal.h"
#include "tests/unit/unit.h"

#define MOST_SLOTS_USED 256

static char directory[] = "/dev/shm/ttlfs-unit.XXXXXX";
static struct persist *persist;

static bool go_on(void *context, const char *job, uint64_t done, uint64_t total)
{
    (void)context, (void)job;
    assert_true(done <= total);
    return true;
}

static const struct watcher watcher = {go_on, NULL};

static void remove_database(const char *path)
{
    char log[64];

    snprintf(log, sizeof log, "%s-wal", path);
    assert_true(unlink(path) == 0 || errno == ENOENT);
    assert_true(unlink(log) == 0 || errno == ENOENT);
}

static int end(void **unused)
{
    if (persist)
        assert_ok(persist_close(persist, true));
    persist = NULL;
    remove_database("db");
    remove_database("copy");
    return world_end(unused);
}

static void empty_store(struct store_settings settings)
{
    store_free(world.store);
    world.store = another_store(settings, true, 7);
}

/* Replaces the world's store with what the database has. */
static int mount_with(struct store_settings settings)
{
    empty_store(settings);
    assert_ok(persist_open("db", &watcher, &persist));
    return persist_load(persist, world.store, &watcher) ?: persist_accept(persist);
}

static void begin(const char *policy, uint64_t size_bytes, uint64_t seed)
{
    end(NULL);
    world_begin(policy, size_bytes, seed);
    assert_ok(mount_with(world.store->settings));
}

/* Returns how many steps it took. */
static int finish_sweep(void)
{
    int steps = 1;

    while (persist_sweep_next(persist, world.store))
        steps++;
    return steps;
}

static void sweep(uint64_t uses)
{
    persist_begin_sweep(persist, world.store, uses);
    finish_sweep();
}

static void settle(int error)
{
    persist_settle(persist, world.store, error);
    finish_sweep();
}

/* Returns how much the round wrote. */
static uint64_t save(void)
{
    for (int more = 1; more;) {
        more = persist_gather(persist, world.store, MIB);
        assert_ok(MIN(more, 0) ?: persist_write(persist, !more));
    }
    const uint64_t bytes = persist_round_bytes(persist);
    settle(0);
    return bytes;
}

static void unmount(void)
{
    persist_prepare_last_round(world.store, true);
    sweep(UINT64_MAX);
    save();
    assert_ok(persist_close(persist, true));
    persist = NULL;
}

/* The machine restarts too, so its boot time has nothing to do with the last. */
static void remount_after(int64_t downtime_ns)
{
    unmount();
    world.now = (struct instant){SECOND, world.now.wall_ns + downtime_ns};
    assert_ok(mount_with(world.store->settings));
}

static void copy_file(const char *from, const char *to)
{
    const int input = open(from, O_RDONLY);
    const int output = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ssize_t sent = 0;

    while (input >= 0 && (sent = sendfile(output, input, NULL, 64 * MIB)) > 0)
        continue;
    assert_ok(sent);
    assert_ok(close(output));
    assert_true(input < 0 || close(input) == 0);
}

static struct store *after_crash(void)
{
    struct store *store = another_store(world.store->settings, true, 7);
    struct persist *copy;

    copy_file("db", "copy");
    copy_file("db-wal", "copy-wal");
    assert_ok(persist_open("copy", &watcher, &copy));
    assert_ok(persist_load(copy, store, &watcher));
    assert_ok(persist_close(copy, true));
    store_check(store);
    assert_int_equal(store_evictions(store), 0);
    return store;
}

/* Each slot's value as it last was when it was whole. */
static uint64_t whole_values[MOST_SLOTS_USED];

static void step(void)
{
    chaos_step();
    assert_true(ids_last_slot(&world.store->ids) < MOST_SLOTS_USED);
    for (uint32_t slot = 1; slot <= ids_last_slot(&world.store->ids); slot++) {
        const struct node *node = ids_tenant(&world.store->ids, slot);
        if (node && !ledger_is_incomplete(ledger_of(world.store), node))
            whole_values[slot] = value_digest(node);
    }
}

/* Time runs for a file that is open, without its row being written again. */
static bool is_in_use(const struct node *node)
{
    return node_has_value(node) && (node->opens || node->unopened);
}

/* Whether a crash would cost the node, or one of its names, by costing a unit. */
static bool is_in_partial_unit(const struct store *store, const struct node *node)
{
    struct group_image image;

    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct node *parent = node_name(node, i)->parent;
        if (parent && is_in_partial_unit(store, parent))
            return true;
    }
    return export_group(store, node, &image) && image.is_partial;
}

/* Likewise, if a unit above it is open, or has been used since its row was written. */
static bool is_in_running_unit(const struct store *store, const struct node *node)
{
    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct node *parent = node_name(node, i)->parent;
        if (parent && is_in_running_unit(store, parent))
            return true;
    }
    return node_is_unit(node) && lifetime_own(store, node) != NEVER &&
           (group_of(node)->unit.opens || group_of(node)->unit.fills ||
            group_of(node)->unit.deadlines.count ||
            ledger_of(store)->slots[export_slot(node)].phase == SLOT_QUEUED);
}

static void compare(const struct store *loaded, bool with_uses, int *kept_values)
{
    const struct store *store = world.store;

    for (uint32_t slot = 1; slot < MOST_SLOTS_USED; slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        const struct node *copy = ids_tenant(&loaded->ids, slot);

        if (node && is_in_partial_unit(store, node)) {
            assert_true(!copy || node_links(node) > 1);
        } else if (node && is_in_running_unit(store, node)) {
            assert_true(!copy || value_digest(copy) == whole_values[slot]);
        } else if (node && export_is_in_tree(node) && (is_in_use(node) || node->cut_off)) {
            assert_true(!copy ||
                        (copy->id == node->id && value_digest(copy) == whole_values[slot]));
            assert_true(copy || ledger_is_incomplete(ledger_of(store), node) ||
                        store_deadline(store, node) != NEVER);
            *kept_values += copy && ledger_is_incomplete(ledger_of(store), node);
        } else if (!node || !export_is_in_tree(node) || !node_links(node) ||
                   (slot != STORE_ROOT_ID && store_is_dead(store, node))) {
            assert_null(copy);
        } else if (ledger_of(store)->slots[slot].phase ==
                   SLOT_QUEUED) { /* Only its renewal may wait. */
            assert_true(lifetime_idle(node) != NEVER);
            assert_true(!copy || value_digest(copy) == value_digest(node));
        } else {
            assert_int_equal(((const struct node *)required((void *)copy))->id, node->id);
            assert_int_equal(node_digest(loaded, copy), node_digest(store, node));
            assert_true(!with_uses || copy->atime_ns == node->atime_ns);
            assert_true(!with_uses || copy->rank == node->rank || !node_has_value(node) ||
                        store->budgets.unadopted_slots || unit_of(store, node) ||
                        budget_of(world.store, node)->is_guest ||
                        budget_of(world.store, node)->policy == policy_find("ttl") ||
                        budget_of(world.store, node)->policy == policy_find("cost"));
        }
    }
}

/* The store changes between batches, and some rounds fail. Returns whether this one was committed.
 */
static bool save_amid_chaos(bool *is_undisturbed)
{
    int result = 1;

    for (int batches = 0; result > 0; batches++) {
        for (size_t steps = batches && batches < 20 ? below(4) : 0; steps > 0; steps--) {
            step();
            *is_undisturbed = false;
        }
        result = persist_gather(persist, world.store, below(2) ? 1 : 8 * KIB);
        if (below(40) == 0)
            result = -ENOSPC;
        else
            assert_ok(persist_write(persist, result == 0));
    }
    assert_ok(persist_abort(persist));
    settle(result);
    return result == 0;
}

static void a_commit_is_the_store_as_it_stood(void **unused)
{
    int kept_values = 0;

    (void)unused;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        const bool makes_groups = seed > 15;

        begin("lru", (makes_groups ? 224 : 96) * KIB, seed);
        chaos_begin(makes_groups);
        for (int round = 0; round < 100; round++) {
            for (size_t steps = below(30); steps > 0; steps--)
                step();
            bool with_uses = below(2);
            persist->file_bytes = below(10) ? 0 : UINT32_MAX; /* which calls for repacking */
            persist->spare_bytes = INT64_MAX;
            world.store->budgets.freed_bytes += persist->file_bytes;
            if (with_uses)
                sweep(UINT64_MAX);
            if (!save_amid_chaos(&with_uses))
                continue;

            struct store *loaded = after_crash();
            if (!groups_are_stale(world.store)) /* Loading finishes what was under way. */
                compare(loaded, with_uses, &kept_values);
            store_free(loaded);
        }
    }
    assert_true(kept_values > 100);
}

static void a_full_mount_that_new_units_have_overdrawn_still_loads(void **unused)
{
    char path[32];
    int count = 0;

    (void)unused;
    begin("noeviction", 64 * KIB, 1);
    assert_ok(make("a", S_IFDIR) ?: set("", "user.unit", "3"));
    do
        snprintf(path, sizeof path, "a/%d", count++);
    while (make(path, S_IFDIR) == 0);
    assert_ok(set("", "user.unit", "2"));
    do_chores();
    assert_true(store_report(world.store).used_bytes > 64 * KIB);

    const size_t nodes = world.store->tree.nodes;
    remount_after(SECOND);
    assert_int_equal(world.store->tree.nodes, nodes);
    assert_true(node_is_unit(at("a/0")));
    assert_int_equal(put("key", 1), -ENOSPC);
}

static void downtime_counts(void **unused)
{
    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("short", 1));
    assert_ok(put("long", 1));
    assert_ok(put("idle", 1));
    assert_ok(make("dated", S_IFDIR));
    assert_ok(put("dated/key", 1) ?: set("dated", "user.expires", "+50"));
    assert_ok(set("short", "user.ttl", "60") ?: set("long", "user.ttl", "100"));
    assert_ok(set("idle", "user.idle", "90"));

    remount_after(60 * SECOND);
    assert_int_equal(world.store->budget.counters.keys, 2);
    assert_dies_in("idle", 30 * SECOND);
    assert_dies_in("long", 10 * SECOND);
}

static void the_wall_clock_neither_shortens_nor_lengthens_a_ttl(void **unused)
{
    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("key", 1) ?: set("key", "user.ttl", "100"));
    save();

    world.now.wall_ns += DAY;
    let_pass(10 * SECOND);
    remount_after(10 * SECOND);
    assert_string_equal(get("key", "user.ttl"), "80");
    remount_after(-365 * DAY);
    remount_after(10 * SECOND);
    assert_dies_in("key", 70 * SECOND);
}

static void only_changed_chunks_are_written(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", 4 * MIB, 1);
    assert_ok(put("key", MIB));
    assert_true(save() > MIB);
    remount_after(0);

    assert_ok(open_file("key", O_WRONLY, &node, &handle));
    assert_int_equal(store_write(world.store, node, handle, "x", 1, 500000), 1);
    assert_in_range(save(), VALUE_WINDOW, VALUE_WINDOW + KIB);
    assert_ok(store_change(world.store, node, &(struct metadata_change){.size = &(off_t){65536}}));
    assert_in_range(save(), 1, KIB);
    store_close(world.store, node, handle);
    assert_ok(move("key", "other", 0));
    assert_in_range(save(), 1, KIB);
    assert_ok(use("other"));
    assert_int_equal(save(), 0);
}

static void a_failed_round_costs_only_what_it_took(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", 4 * MIB, 1);
    assert_ok(put("key", MIB));
    assert_ok(open_file("key", O_WRONLY, &node, &handle));
    save();
    assert_int_equal(store_write(world.store, node, handle, "x", 1, 500000), 1);
    assert_ok(persist_gather(persist, world.store, MIB));
    settle(-EIO);
    assert_in_range(save(), VALUE_WINDOW, VALUE_WINDOW + KIB);
    store_close(world.store, node, handle);
}

#define MANY_KEYS 5000

static const char *key_name(int number)
{
    static char name[32];

    snprintf(name, sizeof name, "%d", number % MANY_KEYS);
    return name;
}

static void put_many_keys(void)
{
    for (int i = 0; i < MANY_KEYS; i++)
        assert_ok(put(key_name(i), 1));
}

static void a_failed_round_is_queued_again_in_steps(void **unused)
{
    (void)unused;
    begin("lru", 4 * MIB, 1);
    put_many_keys();
    while (persist_gather(persist, world.store, 4 * MIB) > 0)
        continue;
    persist_settle(persist, world.store, -EIO);
    assert_int_equal(persist_backlog(world.store).nodes, 0);
    assert_true(finish_sweep() > 3);
    assert_true(persist_backlog(world.store).nodes >= MANY_KEYS);
}

static void a_value_of_many_chunks_is_gathered_in_steps(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", 4 * MIB, 1);
    assert_ok(open_file("key", O_WRONLY | O_CREAT, &node, &handle));
    for (uint64_t i = 0; i < 5000; i++)
        assert_int_equal(store_write(world.store, node, handle, "x", 1, (off_t)(i * VALUE_WINDOW)),
                         1);
    store_close(world.store, node, handle);
    const uint64_t digest = value_digest(node);

    assert_int_equal(persist_gather(persist, world.store, MIB), 1);
    assert_false(persist_has_full_batch(persist));
    remount_after(0);
    assert_int_equal(value_digest(at("key")), digest);
}

static void renewals_wait_for_the_next_round(void **unused)
{
    int uses = 0;

    (void)unused;
    begin("lru", 4 * MIB, 1);
    assert_ok(set("", "user.idle", "100"));
    put_many_keys();
    let_pass(MINUTE);
    for (int more = 1; more;) {
        more = persist_gather(persist, world.store, 64 * KIB);
        assert_ok(persist_write(persist, !more));
        for (const int last = uses + 1000; more && uses < last; uses++)
            assert_ok(use(key_name(uses)));
        assert_true(uses < 10 * MANY_KEYS);
    }
    settle(0);
    assert_int_equal(persist_backlog(world.store).since_ns, world.now.boot_ns);
    remount_after(MINUTE);
    assert_int_equal(world.store->budget.counters.keys, MANY_KEYS);
}

static void attributes_are_written_only_when_they_change(void **unused)
{
    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("key", 1) ?: set("key", "user.idle", "1h"));
    assert_ok(store_set_attribute(world.store, at("key"), "user.large", noise(), 9000, 0));
    assert_true(save() > 9000);
    assert_ok(use("key"));
    assert_in_range(save(), 1, KIB);
}

static void a_key_that_is_open_does_not_die_of_a_restart(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("idle", 1));
    assert_ok(set("idle", "user.idle", "3"));
    assert_ok(set("", "user.ttl", "2"));
    assert_ok(open_file("idle", O_RDONLY, &node, &handle));
    assert_ok(open_file("synced", O_WRONLY | O_CREAT | O_TRUNC, &node, &handle));
    persist_mark_synced(world.store, node);
    save();
    let_pass(MINUTE);
    remount_after(SECOND);
    assert_dies_in("synced", SECOND);
    assert_dies_in("idle", SECOND);
}

static uint64_t keys_after_crash(void)
{
    struct store *loaded = after_crash();
    const uint64_t keys = loaded->budget.counters.keys;

    store_free(loaded);
    return keys;
}

static void an_old_value_outlasts_only_a_short_fill(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("key", 5000)); /* It is not even saved before its next fill. */
    assert_ok(open_file("key", O_WRONLY | O_TRUNC, &node, &handle));
    for (int sweeps = 0; sweeps < 6; sweeps++) {
        save();
        assert_int_equal(keys_after_crash(), 1);
        sweep(0);
    }
    save();
    assert_int_equal(keys_after_crash(), 0);
    store_close(world.store, node, handle);
}

static void an_old_value_gives_way_to_the_keys_that_took_its_room(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("noeviction", MIB, 1);
    assert_ok(put("first", 600 * KIB));
    save();
    assert_ok(open_file("first", O_WRONLY | O_TRUNC, &node, &handle) ?: put("second", 600 * KIB));
    save();
    assert_int_equal(keys_after_crash(), 1);
    store_close(world.store, node, handle);
}

/* Values of every length in a page's worth, each written on pages that a secret has just freed. */
static void no_page_keeps_a_removed_value(void **unused)
{
    static char secret[3 * PAGE_BYTES];
    static char file[32 * MIB];
    char name[32];

    (void)unused;
    begin("lru", 64 * MIB, 1);
    memset(secret, 'S', sizeof secret);
    for (size_t length = PAGE_BYTES - 100; length < 2 * PAGE_BYTES + 600; length += 7) {
        snprintf(name, sizeof name, "%zu", length);
        assert_ok(store_set_attribute(world.store, at(""), "user.s", secret, sizeof secret, 0));
        save();
        assert_ok(store_remove_attribute(world.store, at(""), "user.s") ?: put(name, length));
        save();
    }
    unmount();

    const int database = open("db", O_RDONLY);
    const ssize_t length = read(database, file, sizeof file);
    assert_in_range(length, MIB, sizeof file - 1);
    assert_null(memmem(file, (size_t)length, secret, 8));
    assert_ok(close(database));
}

/* The names that go as 40 more keys arrive, with or without a restart before them. */
static void record_evictions(const struct policy *policy, bool restarts, char *events)
{
    char name[32];

    begin(policy->name, 64 * KIB, 1);
    assert_ok(set("", "user.ttl", "1h"));
    for (int i = 0; i < 440; i++) {
        snprintf(name, sizeof name, "%zu", i < 400 ? below(60) : (size_t)i);
        let_pass(MILLISECOND);
        if (i == 400 && restarts)
            remount_after(0);
        if (i == 400)
            world.events[0] = '\0';
        if (use(name) != 0)
            assert_ok(put(name, 1000));
    }
    memcpy(events, world.events, sizeof world.events);
}

static void eviction_goes_on_as_if_there_had_been_no_restart(void **unused)
{
    char expected[sizeof world.events];
    char events[sizeof world.events];

    (void)unused;
    for (const struct policy *policy = policies; policy->name; policy++) {
        if (policy->scope == NO_KEYS || strstr(policy->name, "random"))
            continue;
        record_evictions(policy, false, expected);
        record_evictions(policy, true, events);
        assert_non_null(strstr(expected, "evicted"));
        assert_string_equal(events, expected);
    }
}

static void a_file_that_is_too_large_is_trimmed_or_refused(void **unused)
{
    struct store_settings settings;

    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(put("huge", 400 * KIB));
    assert_ok(put("pinned", 20 * KIB));
    assert_ok(set("pinned", "user.pin", "1"));
    assert_ok(put("recent", 20 * KIB));
    assert_ok(put("old", 20 * KIB));
    assert_ok(put("new", 20 * KIB));
    assert_ok(use("recent") ?: use("huge"));
    unmount();

    settings = (struct store_settings){.size_bytes = 64 * KIB, .policy = policy_find("noeviction")};
    assert_int_equal(mount_with(settings), TOO_LARGE);
    assert_ok(persist_close(persist, true));
    settings.policy = policy_find("lru");
    assert_ok(mount_with(settings));
    assert_int_equal(world.store->budget.counters.keys, 3);
    assert_true(at("pinned") && at("recent") && at("new"));
}

static void a_load_can_run_out_of_memory_anywhere(void **unused)
{
    long successes = 0;

    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(make("d", S_IFDIR));
    assert_ok(put("d/large", 200 * KIB));
    assert_ok(make("link", S_IFLNK));
    assert_ok(set("d/large", "user.idle", "1h") ?: set("d", "user.plain", "text"));
    assert_ok(store_link(world.store, at("link"), at("d"), "second"));
    unmount();

    for (int error = -ENOMEM; error; successes++) {
        struct store *store = another_store(world.store->settings, true, 1);
        struct persist *opened = NULL;

        fail_allocation_after(successes);
        error = persist_open("db", &watcher, &opened) ?: persist_load(opened, store, &watcher);
        fail_allocation_after(-1);
        assert_true(error == -ENOMEM || (error == 0 && store->budget.counters.keys == 2));
        assert_ok(opened ? persist_close(opened, true) : 0);
        store_free(store);
    }
    assert_true(successes > 10);
}

static void flip_bit(const char *path, off_t offset, int bit)
{
    const int file = open(path, O_RDWR);
    uint8_t byte = 0;

    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= (uint8_t)(1 << bit);
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    assert_ok(close(file));
}

/* If the file is not refused, it must take changes and load again. */
static void use_unless_refused(void)
{
    empty_store(world.store->settings);
    if (persist_open("db", &watcher, &persist) != 0)
        return;
    if (persist_load(persist, world.store, &watcher) == 0) {
        assert_ok(persist_accept(persist));
        for (int i = 0; i < 12; i += 2)
            assert_ok(remove_file(key_name(i)) ?: put(key_name(100 + i), 1500));
        remount_after(0);
        assert_int_equal(world.store->budget.counters.keys, 12);
    }
    assert_ok(persist_close(persist, true));
    persist = NULL;
}

static void a_damaged_file_is_refused_or_works(void **unused)
{
    struct stat status;

    (void)unused;
    begin("lru", MIB, 1);
    for (int i = 0; i < 12; i++)
        assert_ok(put(key_name(i), 100 + 400 * (size_t)i));
    unmount();
    copy_file("db", "copy");
    assert_ok(stat("copy", &status));

    for (off_t offset = 0; offset < status.st_size; offset++) {
        const bool is_in_header = offset < 112 || offset % PAGE_BYTES < 12;
        if (!is_in_header && below(100) > 0)
            continue;
        remove_database("db");
        copy_file("copy", "db");
        flip_bit("db", offset, (int)below(8));
        use_unless_refused();
    }
    empty_store(world.store->settings); /* One whose load failed would not pass the last check. */
}

static void a_value_that_was_cut_off_and_mended_is_saved_whole(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin("lru", MIB, 1);
    assert_ok(open_file("key", O_WRONLY | O_CREAT | O_TRUNC, &node, &handle));
    assert_int_equal(store_write(world.store, node, handle, noise(), 200 * KIB, 0), 200 * KIB);
    persist_mark_synced(world.store, node);
    save();

    assert_int_equal(store_write(world.store, node, handle, noise(), 10, 200 * KIB), 10);
    fail_allocation_after(0);
    assert_int_equal(store_write(world.store, node, handle, noise(), 10, 256 * KIB), -ENOMEM);
    save();

    assert_int_equal(store_write(world.store, node, handle, noise(), 10, 256 * KIB), 10);
    store_close(world.store, node, handle);
    remount_after(0);
    assert_int_equal(node_size(required(at("key"))), 256 * KIB + 10);
}

static int enter_directory(void **unused)
{
    (void)unused;
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int leave_directory(void **unused)
{
    (void)unused;
    return chdir("/") ?: rmdir(directory);
}

#define PERSIST_TEST(function) cmocka_unit_test_teardown(function, end)

int test_persist(void)
{
    const struct CMUnitTest tests[] = {
        PERSIST_TEST(a_commit_is_the_store_as_it_stood),
        PERSIST_TEST(a_value_that_was_cut_off_and_mended_is_saved_whole),
        PERSIST_TEST(downtime_counts),
        PERSIST_TEST(a_full_mount_that_new_units_have_overdrawn_still_loads),
        PERSIST_TEST(the_wall_clock_neither_shortens_nor_lengthens_a_ttl),
        PERSIST_TEST(only_changed_chunks_are_written),
        PERSIST_TEST(a_failed_round_costs_only_what_it_took),
        PERSIST_TEST(a_failed_round_is_queued_again_in_steps),
        PERSIST_TEST(a_value_of_many_chunks_is_gathered_in_steps),
        PERSIST_TEST(renewals_wait_for_the_next_round),
        PERSIST_TEST(attributes_are_written_only_when_they_change),
        PERSIST_TEST(a_key_that_is_open_does_not_die_of_a_restart),
        PERSIST_TEST(an_old_value_gives_way_to_the_keys_that_took_its_room),
        PERSIST_TEST(no_page_keeps_a_removed_value),
        PERSIST_TEST(an_old_value_outlasts_only_a_short_fill),
        PERSIST_TEST(eviction_goes_on_as_if_there_had_been_no_restart),
        PERSIST_TEST(a_file_that_is_too_large_is_trimmed_or_refused),
        PERSIST_TEST(a_damaged_file_is_refused_or_works),
        PERSIST_TEST(a_load_can_run_out_of_memory_anywhere),
    };
    return cmocka_run_group_tests_name("persist", tests, enter_directory, leave_directory);
}
