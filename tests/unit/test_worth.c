/* allkeys-cost, which keeps the keys that save the most time for their size. */
#include "tests/unit/unit.h"

/* Writes keys that have not been seen before, of a kibibyte each. About 48 fit. */
static void flood(int count)
{
    static int next;
    char path[32];

    while (count-- > 0) {
        snprintf(path, sizeof path, "%d", next++);
        assert_ok(put(path, KIB));
    }
}

static void the_victim_saves_the_least_time_for_its_size(void **unused)
{
    (void)unused;
    world_begin("cost", 64 * KIB, 1);
    assert_ok(put("slow", 16 * KIB) ?: set("slow", "user.cost", "1s"));
    assert_ok(put("small", KIB) ?: set("small", "user.cost", "100ms"));
    assert_ok(put("used", 16 * KIB) ?: set("used", "user.cost", "100ms") ?: use("used"));
    assert_ok(put("unused", 16 * KIB) ?: set("unused", "user.cost", "100ms"));
    world.events[0] = '\0';
    assert_ok(put("new", 32 * KIB));
    assert_events("evicted unused;evicted used;set new;");
}

static void among_equals_the_least_recent_goes(void **unused)
{
    char path[32];

    (void)unused;
    world_begin("cost", 64 * KIB, 1);
    for (int i = 100; i < 400; i++) {
        snprintf(path, sizeof path, "%d", i);
        assert_ok(put(path, KIB));
        snprintf(path, sizeof path, "%d", i - (int)store_report(world.store).keys + 1);
        assert_non_null(at(path));
    }
}

static void a_costly_key_stays_for_long_but_not_for_ever_unless_it_is_used(void **unused)
{
    (void)unused;
    world_begin("cost", 64 * KIB, 1);
    assert_ok(put("forgotten", 1) ?: set("forgotten", "user.cost", "1d"));
    assert_ok(put("wanted", 1) ?: set("wanted", "user.cost", "1s"));
    for (int turnovers = 0; turnovers < 200; turnovers += 20) {
        assert_true(turnovers > 40 || at("forgotten"));
        assert_true(turnovers < 100 || !at("forgotten"));
        flood(20 * 48);
        assert_ok(use("wanted"));
    }
}

static void a_unit_is_worth_the_time_that_it_took_to_build(void **unused)
{
    (void)unused;
    world_begin("cost", 64 * KIB, 1);
    assert_ok(set("", "user.unit", "1") ?: make("slow", S_IFDIR));
    let_pass(3 * SECOND);
    assert_ok(put("slow/key", 8 * KIB) ?: make("quick", S_IFDIR) ?: put("quick/key", 8 * KIB));
    let_pass(MINUTE);
    do_chores();
    assert_ok(put("slow/later", 1));
    assert_string_equal(get("slow", "user.cost"), "3");
    let_pass(MINUTE);
    flood(200);
    assert_true(at("slow/key") && !at("quick"));
}

int test_worth(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(the_victim_saves_the_least_time_for_its_size),
        WORLD_TEST(among_equals_the_least_recent_goes),
        WORLD_TEST(a_costly_key_stays_for_long_but_not_for_ever_unless_it_is_used),
        WORLD_TEST(a_unit_is_worth_the_time_that_it_took_to_build),
    };
    return cmocka_run_group_tests_name("worth", tests, NULL, NULL);
}
