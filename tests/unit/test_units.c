/* Units: trees that are one key. The last test checks random calls against a model. */
#include "tests/unit/unit.h"

static const char *const members[] = {"x", "sub/y", "sub/z"};

/* The path is good until the next call. */
static const char *in(const char *unit, const char *member)
{
    static char path[64];

    snprintf(path, sizeof path, "%s/%s", unit, member);
    return path;
}

/* Makes a tree of a little over 12 KiB. */
static int build(const char *unit)
{
    int error = make(unit, S_IFDIR) ?: make(in(unit, "sub"), S_IFDIR);

    for (size_t i = 0; i < COUNT_OF(members) && !error; i++)
        error = put(in(unit, members[i]), 4 * KIB);
    return error;
}

/* Returns whether the tree is there, having checked that it is whole or gone. */
static bool is_there(const char *unit)
{
    const bool has_first = at(in(unit, members[0])) != NULL;

    for (size_t i = 1; i < COUNT_OF(members); i++)
        assert_int_equal(at(in(unit, members[i])) != NULL, has_first);
    assert_int_equal(at(unit) != NULL, has_first);
    return has_first;
}

/* There is room for four. */
static void begin_with_units(const char *policy)
{
    world_begin(policy, 64 * KIB, 1);
    assert_ok(set("", "user.unit", "1"));
}

static void begin_full(void)
{
    begin_with_units("lru");
    assert_ok(build("a") ?: build("b") ?: build("c") ?: build("d"));
    let_pass(UNIT_BUILDING_TIME);
}

static void opening_a_member_is_a_use_and_a_unit_goes_whole(void **unused)
{
    (void)unused;
    begin_full();
    assert_ok(use("a/sub/z"));
    world.events[0] = '\0';
    assert_ok(put("key", 9 * KIB));
    assert_true(is_there("a") && !is_there("b") && is_there("c"));
    do_chores();
    assert_non_null(strstr(world.events, "evicted b;"));
    assert_non_null(strstr(world.events, "evicted b/sub/y;"));
    assert_null(strstr(world.events, "expired"));
    assert_int_equal(store_report(world.store).evicted, 3);
    assert_int_equal(store_report(world.store).keys, 10);
}

static void a_unit_that_is_open_pinned_or_being_built_stays(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin_full();
    assert_ok(open_file("a/sub/y", O_RDONLY, &node, &handle));
    assert_ok(set("b/x", "user.pin", "1") ?: set("c", "user.pin", "1"));
    assert_ok(make("d/more", S_IFDIR));
    let_pass(UNIT_BUILDING_TIME - 1);
    assert_int_equal(put("key", 9 * KIB), -ENOSPC);
    let_pass(1);
    assert_ok(put("key", 9 * KIB));
    assert_true(is_there("a") && is_there("b") && is_there("c") && !is_there("d"));
    store_close(world.store, node, handle);
}

static void a_rename_ends_the_building(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(build("a") ?: build("b") ?: build("c") ?: build("new") ?: move("new", "d", 0));
    assert_ok(put("key", 9 * KIB));
    assert_true(is_there("a") && !is_there("d"));
}

static void its_ttl_counts_from_the_last_fill(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin_with_units("lru");
    assert_ok(set("", "user.ttl", "10") ?: build("a"));
    let_pass(9 * SECOND);
    assert_ok(open_file("a/x", O_WRONLY | O_TRUNC, &node, &handle));
    let_pass(HOUR);
    assert_true(is_there("a"));
    store_close(world.store, node, handle);
    let_pass(SECOND);
    assert_ok(use("a/x"));
    assert_string_equal(get("a/sub/y", "user.ttl"), "9");
    assert_dies_in("a/sub/y", 9 * SECOND);
    assert_false(is_there("a"));
}

static void its_idle_time_counts_from_the_last_close(void **unused)
{
    struct node *node;
    store_handle handle;

    (void)unused;
    begin_with_units("lru");
    assert_ok(build("a") ?: set("a", "user.idle", "10"));
    assert_ok(open_file("a/x", O_RDONLY, &node, &handle));
    let_pass(HOUR);
    assert_ok(remove_file("a/x"));
    let_pass(9 * SECOND);
    assert_ok(use("a/sub/y"));
    assert_dies_in("a/sub/z", 10 * SECOND);
    store_close(world.store, node, handle);
}

static void a_member_that_is_dropped_takes_the_unit_with_it(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(build("a") ?: build("b") ?: build("c"));
    assert_ok(set("a/x", "user.ttl", "1") ?: set("a/x", "user.ttl", "5"));
    assert_dies_in("a/sub/y", 5 * SECOND);
    assert_ok(set("b/sub", "user.expires", "+5"));
    assert_dies_in("b/x", 5 * SECOND);
    assert_int_equal(put("c/huge", 100 * KIB), -ENOSPC);
    assert_false(is_there("a") || is_there("b") || is_there("c"));
}

static void a_link_shared_by_two_units_ends_both(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(build("a") ?: build("b") ?: build("c"));
    assert_ok(store_link(world.store, at("a/x"), at("b"), "link"));
    assert_ok(store_link(world.store, at("c/x"), at(""), "link"));
    assert_ok(set("a/x", "user.ttl", "0") ?: set("c", "user.expires", "+0"));
    let_pass(1);
    assert_false(is_there("a") || is_there("b") || is_there("c"));
    assert_ok(use("link"));
}

static void a_link_into_a_unit_leaves_a_file_its_ttl_and_one_out_of_it_gets_one(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(build("a") ?: build("b") ?: set("", "user.ttl", "10") ?: put("key", 1));
    assert_ok(store_link(world.store, at("key"), at("a"), "link") ?: put("key", 1));
    assert_ok(remove_file("a/link"));
    assert_dies_in("key", 10 * SECOND);

    assert_ok(store_link(world.store, at("b/x"), at(""), "link") ?: remove_file("b/x"));
    assert_dies_in("link", 10 * SECOND);
}

static void a_rename_within_its_directory_does_not_renew_a_unit(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(set("", "user.ttl", "10") ?: build("a"));
    let_pass(4 * SECOND);
    assert_ok(move("a", "b", 0));
    assert_dies_in("b/x", 6 * SECOND);
}

static void the_nearest_setting_wins(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(make("tool", S_IFDIR) ?: set("tool", "user.unit", "2") ?: make("tool/v1", S_IFDIR));
    assert_ok(build("tool/v1/a") ?: build("tool/own") ?: set("tool/own", "user.unit", "0"));
    assert_false(node_is_unit(at("tool")) || node_is_unit(at("tool/v1")));
    assert_true(node_is_unit(at("tool/v1/a")) && node_is_unit(at("tool/own")));
    assert_false(node_is_unit(at("tool/own/sub")));
    assert_int_equal(set("", "user.unit", "0"), -EINVAL);
    assert_int_equal(set("tool", "user.unit", "one"), -EINVAL);
    assert_string_equal(get("tool", "user.unit"), "2");
}

static void a_tree_that_is_renamed_into_position_is_never_half_evicted(void **unused)
{
    int error;

    (void)unused;
    world_begin("lru", 64 * KIB, 1);
    assert_ok(make("units", S_IFDIR) ?: set("units", "user.unit", "1"));
    assert_ok(set("", "user.ttl", "10") ?: put("plain", 30 * KIB) ?: build("new"));
    let_pass(5 * SECOND);
    store_begin_turn(world.store, 0);
    assert_ok(move("new", "units/a", 0));
    assert_true(groups_are_stale(world.store));
    do {
        store_begin_turn(world.store, 1);
        error = put("key", 24 * KIB);
        assert_true(is_there("units/a"));
    } while (error == -EAGAIN);
    assert_true(error == 0 && !at("plain"));
    assert_dies_in("units/a/x", 10 * SECOND);
}

static void files_keep_the_ttl_of_a_unit_that_is_undone(void **unused)
{
    (void)unused;
    begin_with_units("lru");
    assert_ok(set("", "user.ttl", "10") ?: build("a"));
    let_pass(4 * SECOND);
    assert_ok(unset("", "user.unit"));
    assert_dies_in("a/sub/y", 6 * SECOND);
    assert_non_null(at("a/sub"));
}

static void making_units_on_a_full_mount_keeps_it_within_its_size(void **unused)
{
    char path[32];

    (void)unused;
    world_begin("lru", 64 * KIB, 1);
    for (int i = 0; i < 200; i++) {
        snprintf(path, sizeof path, "%d", i % 50);
        assert_true(at(path) || make(path, S_IFDIR) == 0);
        snprintf(path, sizeof path, "%d/%d", i % 50, i);
        assert_ok(put(path, 1));
    }
    let_pass(UNIT_BUILDING_TIME);
    assert_ok(set("", "user.unit", "1"));
    assert_int_equal(store_next_chore(world.store), 0);
    do_chores();
    assert_in_range(store_report(world.store).used_bytes, 60 * KIB, 64 * KIB);
    assert_int_equal(store_next_chore(world.store), NEVER);
}

#define UNITS 8

struct model_unit {
    char path[16];
    bool exists;
    int64_t filled_ns, changed_ns;
    uint64_t used; /* a step's number */
};

static bool is_alive(const struct model_unit *unit)
{
    return unit->exists && world.now.boot_ns < unit->filled_ns + MINUTE;
}

static bool is_built(const struct model_unit *unit)
{
    return is_alive(unit) && world.now.boot_ns >= unit->changed_ns + UNIT_BUILDING_TIME;
}

/* Each unit is whole or gone. One that went early was built, and under LRU was the least used. */
static size_t follow_evictions(struct model_unit *units, bool is_lru)
{
    uint64_t last_victim = 0;
    size_t victims = 0;

    for (struct model_unit *unit = units; unit < units + UNITS; unit++) {
        const bool is_found = is_there(unit->path);

        assert_true(!is_found || is_alive(unit));
        if (!is_found && is_alive(unit)) {
            assert_true(is_built(unit));
            last_victim = MAX(last_victim, unit->used);
            victims++;
        }
        unit->exists = is_found;
    }
    for (const struct model_unit *unit = units; is_lru && unit < units + UNITS; unit++)
        assert_true(!is_built(unit) || unit->used > last_victim);
    return victims;
}

static void take_step(struct model_unit *unit, uint64_t step)
{
    const char *member = members[below(COUNT_OF(members))];

    if (is_alive(unit) && below(4)) {
        assert_ok(use(in(unit->path, member)));
        unit->used = step;
        return;
    }
    const int error = is_alive(unit) ? put(in(unit->path, member), 4 * KIB) : build(unit->path);
    assert_true(error == 0 || error == -ENOSPC);
    if (error && at(unit->path)) /* Whoever fails to build one must remove it. */
        assert_ok(set(unit->path, "user.expires", "+0"));
    unit->exists = !error;
    unit->filled_ns = unit->changed_ns = world.now.boot_ns;
    unit->used = step;
}

static void units_in_a_budget_do_what_the_model_does(void **unused)
{
    uint64_t seed = 0;

    (void)unused;
    for (const struct policy *policy = policies; policy->name; policy++) {
        struct model_unit units[UNITS] = {0};
        size_t victims = 0;

        world_begin("lru", 128 * KIB, ++seed);
        assert_ok(make("in", S_IFDIR) ?: set("in", "user.size", "64K"));
        assert_ok(set("in", "user.policy", policy->name) ?: set("in", "user.unit", "1"));
        assert_ok(set("in", "user.ttl", "1m"));
        for (size_t i = 0; i < UNITS; i++)
            snprintf(units[i].path, sizeof units[i].path, "in/%zu", i);

        for (uint64_t step = 1; step <= 2000; step++) {
            let_pass((int64_t)below(4000) * MILLISECOND);
            take_step(&units[below(UNITS)], step);
            assert_ok(put(below(2) ? "one" : "other", below(2) ? 31 * KIB : 1));
            if (below(2))
                do_chores();
            store_check(world.store);
            victims += follow_evictions(units, strstr(policy->name, "-lru"));
        }
        assert_int_equal(victims > 0, policy->scope != NO_KEYS);
    }
}

int test_units(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(opening_a_member_is_a_use_and_a_unit_goes_whole),
        WORLD_TEST(a_unit_that_is_open_pinned_or_being_built_stays),
        WORLD_TEST(a_rename_ends_the_building),
        WORLD_TEST(its_ttl_counts_from_the_last_fill),
        WORLD_TEST(its_idle_time_counts_from_the_last_close),
        WORLD_TEST(a_member_that_is_dropped_takes_the_unit_with_it),
        WORLD_TEST(a_link_shared_by_two_units_ends_both),
        WORLD_TEST(a_link_into_a_unit_leaves_a_file_its_ttl_and_one_out_of_it_gets_one),
        WORLD_TEST(a_rename_within_its_directory_does_not_renew_a_unit),
        WORLD_TEST(the_nearest_setting_wins),
        WORLD_TEST(a_tree_that_is_renamed_into_position_is_never_half_evicted),
        WORLD_TEST(files_keep_the_ttl_of_a_unit_that_is_undone),
        WORLD_TEST(making_units_on_a_full_mount_keeps_it_within_its_size),
        WORLD_TEST(units_in_a_budget_do_what_the_model_does),
    };
    return cmocka_run_group_tests_name("units", tests, NULL, NULL);
}
