/* Directories' budgets: what they keep apart, and setting and removing them in steps. */
#include "tests/unit/unit.h"

/* Writes keys DIRECTORY/0 and on, of a kibibyte each. */
static void flood(const char *directory, int count)
{
    char path[64];

    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s%s%d", directory, *directory ? "/" : "", i);
        assert_ok(put(path, KIB));
    }
}

static struct counters counters_at(const char *path)
{
    return store_report_budget(world.store, required(at(path))).counters;
}

static void begin_with_budget(const char *policy)
{
    world_begin(policy, 512 * KIB, 1);
    assert_ok(set("", "user.ttl", "1h"));
    assert_ok(make("a", S_IFDIR) ?: make("b", S_IFDIR) ?: set("a", "user.size", "128K"));
}

static void keys_evict_only_each_other_under_every_policy(void **unused)
{
    (void)unused;
    for (const struct policy *policy = policies; policy->scope != NO_KEYS; policy++) {
        begin_with_budget(policy->name);
        assert_ok(put("outside", KIB));
        flood("a", 500);
        assert_non_null(at("outside"));

        const struct counters inside = counters_at("a");
        assert_in_range(inside.used_bytes, 126 * KIB, 128 * KIB);
        assert_int_equal(inside.keys + inside.evicted, 500);
        flood("b", 1000);
        assert_int_equal(counters_at("a").keys, inside.keys);
        assert_in_range(counters_at("").used_bytes, 508 * KIB, 512 * KIB);
    }
}

static void a_budget_has_its_own_policy_or_follows_the_mounts(void **unused)
{
    struct store_settings settings;

    (void)unused;
    begin_with_budget("lru");
    assert_ok(set("a", "user.policy", " NoEviction\n"));
    assert_string_equal(get("a", "user.policy"), "noeviction");
    assert_ok(put("a/first", 56 * KIB) ?: put("a/second", 56 * KIB));
    assert_int_equal(put("a/third", 56 * KIB), -ENOSPC);
    assert_ok(unset("a", "user.policy") ?: put("a/third", 56 * KIB));
    assert_null(at("a/first"));

    settings = *store_settings(world.store);
    settings.policy = policy_find("noeviction");
    store_configure(world.store, &settings);
    do_chores();
    assert_int_equal(put("a/fourth", 56 * KIB), -ENOSPC);
}

static void a_new_budget_keeps_the_most_recent_of_its_keys(void **unused)
{
    (void)unused;
    world_begin("lru", MIB, 1);
    assert_ok(make("a", S_IFDIR) ?: make("a/deep", S_IFDIR) ?: put("outside", KIB));
    flood("a/deep", 300);
    assert_ok(use("a/deep/0"));
    store_begin_turn(world.store, 2000);
    assert_ok(set("a", "user.size", "64K"));
    assert_string_equal(get("a", "user.size"), "65536");
    assert_in_range(counters_at("a").used_bytes, 62 * KIB, 64 * KIB);
    assert_true(at("outside") && at("a/deep/0") && at("a/deep/299") && !at("a/deep/1"));
}

static void a_budget_takes_its_room_from_the_rest_and_gives_it_back(void **unused)
{
    (void)unused;
    begin_with_budget("lru");
    flood("b", 1000);
    flood("a", 10);
    assert_ok(set("a", "user.size", "75%"));
    assert_int_equal(counters_at("a").size_bytes, 384 * KIB);
    assert_int_equal(counters_at("a").keys, 10);
    assert_in_range(counters_at("").used_bytes - counters_at("a").used_bytes, 126 * KIB, 128 * KIB);

    const uint64_t evicted = counters_at("").evicted;
    assert_ok(unset("a", "user.size"));
    do_chores();
    assert_int_equal(store_budget_count(world.store), 0);
    flood("", 200);
    assert_int_equal(counters_at("a").evicted, evicted);
}

static void a_refused_budget_changes_nothing(void **unused)
{
    (void)unused;
    begin_with_budget("lru");
    assert_ok(make("a/in", S_IFDIR) ?: make("c", S_IFDIR) ?: make("c/in", S_IFDIR));
    assert_ok(set("c/in", "user.size", "64K") ?: set("b", "user.pin", "1"));
    flood("b", 100);
    flood("", 50);
    assert_ok(unset("b", "user.pin") ?: put("b/evictable", KIB));

    const uint64_t before = store_digest(world.store);
    assert_int_equal(set("a/in", "user.size", "64K"), -EINVAL);
    assert_int_equal(set("c", "user.size", "64K"), -EINVAL);
    assert_int_equal(set("", "user.size", "64K"), -EINVAL);
    assert_int_equal(set("b", "user.size", "big"), -EINVAL);
    assert_int_equal(set("b", "user.size", "63K"), -ERANGE);
    assert_int_equal(set("b", "user.policy", "best"), -EINVAL);
    assert_int_equal(set("b", "user.size", "257K"), -ENOSPC); /* The rest would have 63K. */
    assert_int_equal(set("b", "user.size", "64K"), -ENOSPC);  /* Its pins take more. */
    assert_int_equal(set("a", "user.size", "384K"), -ENOSPC); /* So do the rest's. */
    assert_int_equal(store_shrink(world.store, 255 * KIB), -ENOSPC);
    do_chores();
    assert_int_equal(store_digest(world.store), before);
    assert_int_equal(counters_at("a").size_bytes, 128 * KIB);
}

static void only_a_file_with_one_name_crosses_a_boundary(void **unused)
{
    (void)unused;
    begin_with_budget("lru");
    flood("a", 200);
    assert_ok(put("b/file", 30 * KIB) ?: put("b/large", 100 * KIB) ?: make("b/tree", S_IFDIR));
    assert_int_equal(store_link(world.store, at("b/file"), at("a"), "link"), -EXDEV);
    assert_int_equal(move("b/tree", "a/tree", 0), -EXDEV);
    assert_int_equal(move("b/large", "a/large", 0), -ENOSPC); /* It is past evict_cap there. */
    assert_ok(move("b/file", "a/file", 0));
    assert_true(counters_at("a").used_bytes <= 128 * KIB);
    assert_ok(store_link(world.store, at("a/file"), at("a"), "link"));
    assert_int_equal(move("a/link", "b/link", 0), -EXDEV);
    assert_ok(move("a/199", "b/out", 0) ?: move("a", "b/tree/a", 0));
    assert_int_equal(counters_at("b/tree/a").size_bytes, 128 * KIB);
}

static void a_nameless_or_staged_file_spends_its_own_budget(void **unused)
{
    struct node *staging;
    struct node *node;
    store_handle handle;

    (void)unused;
    begin_with_budget("lru");
    flood("b", 1000);
    const uint64_t evicted = counters_at("").evicted;

    assert_ok(open_file("a/gone", O_RDWR | O_CREAT, &node, &handle) ?: remove_file("a/gone"));
    assert_int_equal(store_write(world.store, node, handle, noise(), 40 * KIB, 0), 40 * KIB);
    assert_true(counters_at("a").used_bytes > 40 * KIB);
    store_close(world.store, node, handle);

    assert_ok(store_add_fixture(world.store, at(""), "stage", &(struct node_spec){.mode = S_IFDIR},
                                FIXTURE_STAGING, &staging));
    const struct node_spec spec = {.mode = S_IFREG, .opens_at_once = true, .destination = at("a")};
    assert_ok(store_create(world.store, staging, "new", &spec, &node));
    assert_ok(store_open(world.store, node, O_WRONLY | O_CREAT, &handle));
    assert_int_equal(store_write(world.store, node, handle, noise(), 40 * KIB, 0), 40 * KIB);
    assert_ok(move("stage/new", "a/new", 0));
    store_close(world.store, node, handle);
    assert_int_equal(counters_at("").evicted, evicted);
}

static void a_budget_that_expires_gives_its_room_back(void **unused)
{
    (void)unused;
    begin_with_budget("noeviction");
    flood("a", 80);
    assert_ok(set("a", "user.expires", "+1"));
    let_pass(SECOND);
    flood("b", 350);

    begin_with_budget("lru");
    assert_ok(set("a", "user.size", "400K") ?: set("a", "user.expires", "+1"));
    let_pass(SECOND);
    assert_ok(set("b", "user.size", "400K") ?: set("b", "user.expires", "+1"));
    let_pass(SECOND);
    assert_ok(store_shrink(world.store, 64 * KIB));
}

static void a_writer_waits_for_nobody_elses_dead_keys(void **unused)
{
    (void)unused;
    begin_with_budget("lru");
    assert_ok(set("b", "user.ttl", "1"));
    flood("b", 200);
    let_pass(SECOND);
    flood("a", 200);
    assert_int_equal(counters_at("").expired_lazy, 0);
    assert_ok(set("a/199", "user.ttl", "1"));
    while (store_expire_sample(world.store))
        continue;
    assert_int_equal(store_next_due(world.store), world.now.boot_ns + SECOND);
    let_pass(SECOND);
    assert_true(store_expire_sample(world.store));
    assert_int_equal(counters_at("a").expired_active, 1);
}

int test_budgets(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(keys_evict_only_each_other_under_every_policy),
        WORLD_TEST(a_budget_has_its_own_policy_or_follows_the_mounts),
        WORLD_TEST(a_new_budget_keeps_the_most_recent_of_its_keys),
        WORLD_TEST(a_budget_takes_its_room_from_the_rest_and_gives_it_back),
        WORLD_TEST(a_refused_budget_changes_nothing),
        WORLD_TEST(only_a_file_with_one_name_crosses_a_boundary),
        WORLD_TEST(a_nameless_or_staged_file_spends_its_own_budget),
        WORLD_TEST(a_budget_that_expires_gives_its_room_back),
        WORLD_TEST(a_writer_waits_for_nobody_elses_dead_keys),
    };
    return cmocka_run_group_tests_name("budgets", tests, NULL, NULL);
}
