/* Ids, listings and compaction. */
#include "tests/unit/unit.h"

#define FILES 2000

static const char *numbered(size_t number)
{
    static char path[32];

    snprintf(path, sizeof path, "%zu", number);
    return path;
}

static void fill(size_t count)
{
    world_begin("noeviction", 64 * MIB, 1);
    for (size_t i = 0; i < count; i++)
        assert_ok(put(numbered(i), i % 300));
}

static void an_id_is_never_given_twice(void **unused)
{
    (void)unused;
    fill(1);
    const uint64_t id = at("0")->id;
    assert_ok(remove_file("0") ?: put("0", 1));
    assert_int_equal(ids_slot(at("0")->id), ids_slot(id));
    assert_null(store_find(world.store, id));
}

static void an_unlinked_file_waits_for_the_client_to_forget_it(void **unused)
{
    (void)unused;
    fill(1);
    const uint64_t id = at("0")->id;
    store_reference(at("0"), false);
    assert_ok(remove_file("0"));
    assert_non_null(store_find(world.store, id));
    store_forget(world.store, id, 1);
    assert_null(store_find(world.store, id));
}

static void a_listing_shows_each_file_that_stays_exactly_once(void **unused)
{
    bool is_removed[FILES] = {false};
    int sightings[FILES] = {0};
    uint64_t position = LISTING_START;
    size_t added = FILES;

    (void)unused;
    fill(FILES);
    assert_ok(store_open_node(world.store, at("")));
    for (const struct dentry *dentry;
         store_list(world.store, at(""), &position, &dentry) == 0 && dentry;) {
        const size_t listed = strtoul(dentry->name, NULL, 10);
        const size_t victim = below(FILES);

        if (listed < FILES) {
            assert_false(is_removed[listed]);
            sightings[listed]++;
        }
        is_removed[victim] |= remove_file(numbered(victim)) == 0;
        assert_ok(put(numbered(added++), 1));
    }
    store_close_node(world.store, at(""));
    for (size_t i = 0; i < FILES; i++)
        assert_in_range(sightings[i], !is_removed[i], 1);
}

static void compacting_keeps_every_key_and_shrinks_its_directory(void **unused)
{
    (void)unused;
    fill(FILES);
    assert_ok(store_open_node(world.store, at("")));
    for (size_t i = 0; i < FILES; i++)
        assert_ok(i % 20 ? remove_file(numbered(i)) : set(numbered(i), "user.n", numbered(i)));
    store_close_node(world.store, at(""));

    for (store_begin_compacting(world.store); store_compact_next(world.store);)
        continue;
    assert_in_range(at("")->directory->capacity, FILES / 20, FILES / 5);
    for (size_t i = 0; i < FILES; i += 20) {
        assert_int_equal(value_size(&at(numbered(i))->value), i % 300);
        assert_int_equal(strtoul(get(numbered(i), "user.n"), NULL, 10), i);
    }
}

static void a_key_of_100_bytes_costs_under_400(void **unused)
{
    (void)unused;
    fill(0);
    const uint64_t before = budget_usage(&world.store->budget);
    assert_ok(put("sixteen-letters-", 100) ?: set("sixteen-letters-", "user.ttl", "1h"));
    assert_in_range(budget_usage(&world.store->budget) - before, 100, 399);
}

static void expired_directories_that_are_never_forgotten_do_not_pile_up(void **unused)
{
    (void)unused;
    fill(0);
    const uint64_t empty_bytes = store_report(world.store).used_bytes;

    for (size_t i = 0; i < 5000; i++) {
        assert_ok(make(numbered(i), S_IFDIR) ?: set(numbered(i), "user.expires", "+1"));
        store_reference(required(at(numbered(i))), true);
    }
    let_pass(SECOND);
    while (store_expire_next(world.store))
        continue;
    assert_int_equal(world.store->tree.nodes, 1 + 4096);
    assert_int_equal(store_report(world.store).used_bytes, empty_bytes);
}

static void fill_directory_with_dead_keys(void)
{
    char path[32];

    fill(0);
    assert_ok(make("d", S_IFDIR) ?: set("d", "user.ttl", "1"));
    for (size_t i = 0; i < FILES; i++) {
        snprintf(path, sizeof path, "d/%zu", i);
        assert_ok(put(path, 1));
    }
    let_pass(SECOND);
}

static void dead_keys_are_listed_and_removed_over_many_turns(void **unused)
{
    const struct dentry *dentry;
    uint64_t position = LISTING_START;

    (void)unused;
    for (int removes = 0; removes < 2; removes++) {
        int turns = 0;

        fill_directory_with_dead_keys();
        for (int error = -EAGAIN; error == -EAGAIN; turns++) {
            store_begin_turn(world.store, MILLISECOND);
            error = removes ? store_rmdir(world.store, at(""), "d")
                            : store_list(world.store, at("d"), &position, &dentry);
        }
        assert_int_equal(store_report(world.store).keys, 0);
        assert_in_range(turns, 5, 20);
    }
}

static void a_long_value_is_shortened_over_many_turns_and_is_a_prefix_between_them(void **unused)
{
    struct node *node;
    store_handle handle;
    int turns = 0;

    (void)unused;
    fill(0);
    assert_ok(open_file("sparse", O_RDWR | O_CREAT, &node, &handle));
    for (off_t window = FILES; window-- > 0;)
        assert_int_equal(store_write(world.store, node, handle, "x", 1, window << 16), 1);
    for (int error = -EAGAIN; error == -EAGAIN; turns++) {
        store_begin_turn(world.store, MILLISECOND);
        error = store_change(world.store, node, &(struct metadata_change){.size = &(off_t){1}});
        assert_int_equal(value_chunk_count(&node->value),
                         howmany(value_size(&node->value), VALUE_WINDOW));
    }
    assert_int_equal(value_size(&node->value), 1);
    assert_in_range(turns, 5, 20);
}

static void compacting_moves_directories_too(void **unused)
{
    (void)unused;
    fill(0);
    assert_ok(make("d", S_IFDIR) ?: put("d/key", 1));
    const uintptr_t before = (uintptr_t)at("d");

    for (store_begin_compacting(world.store); store_compact_next(world.store);)
        continue;
    assert_int_not_equal((uintptr_t)at("d"), before);
    assert_ptr_equal(node_parent(required(at("d/key"))), at("d"));
}

int test_tree(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_id_is_never_given_twice),
        WORLD_TEST(an_unlinked_file_waits_for_the_client_to_forget_it),
        WORLD_TEST(expired_directories_that_are_never_forgotten_do_not_pile_up),
        WORLD_TEST(a_listing_shows_each_file_that_stays_exactly_once),
        WORLD_TEST(compacting_keeps_every_key_and_shrinks_its_directory),
        WORLD_TEST(compacting_moves_directories_too),
        WORLD_TEST(dead_keys_are_listed_and_removed_over_many_turns),
        WORLD_TEST(a_long_value_is_shortened_over_many_turns_and_is_a_prefix_between_them),
        WORLD_TEST(a_key_of_100_bytes_costs_under_400),
    };
    return cmocka_run_group_tests_name("tree", tests, NULL, NULL);
}
