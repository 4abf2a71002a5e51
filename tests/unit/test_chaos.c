/*
 * Random calls on a small mount, with allocations that fail. There is no model: the invariants must
 * hold after each, and no dead key may be found or listed.
 */
#include "tests/unit/unit.h"

static void nothing_breaks_the_invariants(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= 120; seed++) {
        const bool makes_groups = seed > 60;

        world_begin("lru", (makes_groups ? 192 : 64) * KIB, seed);
        chaos_begin(makes_groups);
        for (int step = 0; step < 5000; step++)
            chaos_step();
    }
}

static void a_store_that_cannot_be_made_leaves_nothing(void **unused)
{
    const struct store_config config = {
        .settings = {.size_bytes = MIB, .policy = policies},
        .root = {.mode = S_IFDIR},
    };
    struct store *store = NULL;
    long successes = 0;

    (void)unused;
    for (; !store; successes++) {
        fail_allocation_after(successes);
        store = store_new(&config, (struct instant){0});
    }
    fail_allocation_after(-1);
    assert_true(successes > 1);
    store_check(store);
    store_free(store);
}

int test_chaos(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(nothing_breaks_the_invariants),
        WORLD_TEST(a_store_that_cannot_be_made_leaves_nothing),
    };
    return cmocka_run_group_tests_name("chaos", tests, NULL, NULL);
}
