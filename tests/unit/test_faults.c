/*
 * Each allocation of each call fails in turn. The call must say so and change nothing; the world's
 * end checks the invariants, and ASan finds any leak.
 */
#include "tests/unit/unit.h"

static struct node *file;
static store_handle handle;

/* Enough to make every table and array grow with the next key, at one size or another. */
static void furnish(size_t keys)
{
    char name[32];

    world_begin("adaptive", 4 * MIB, 1);
    assert_ok(make("idle", S_IFDIR));
    assert_ok(set("idle", "user.idle", "1h"));
    assert_ok(put("idle/key", 10));
    assert_ok(make("budget", S_IFDIR) ?: set("budget", "user.size", "1M"));
    assert_ok(make("units", S_IFDIR) ?: set("units", "user.unit", "1"));
    assert_ok(put("small", 10));
    assert_ok(put("large", 100 * KIB));
    assert_ok(set("large", "user.note", "old"));
    assert_ok(open_file("small", O_RDWR, &file, &handle));
    for (size_t i = 0; i < keys; i++) {
        snprintf(name, sizeof name, "%zu", i);
        assert_ok(put(name, 1));
    }
}

static int write_at(off_t offset)
{
    const ssize_t written = store_write(world.store, file, handle, noise(), 100, offset);
    return written == 100 ? 0 : (int)written;
}

static int call(int number)
{
    struct store *store = world.store;

    switch (number) {
    case 0:
        return make("new", S_IFDIR);
    case 1:
        return make("new", S_IFLNK);
    case 2:
        return make("idle/new", S_IFREG);
    case 3:
        return write_at(10);
    case 4:
        return write_at(MIB);
    case 5:
        return store_allocate(store, file, handle, 0, 0, 5000, &(uint64_t){0});
    case 6:
        return store_change(store, file, &(struct metadata_change){.size = &(off_t){MIB}});
    case 7:
        return set("small", "user.note", "new");
    case 8:
        return set("large", "user.note", "new");
    case 9:
        return set("small", "user.idle", "1h");
    case 10:
        return store_link(store, file, at("idle"), "link");
    case 11:
        return move("small", "idle/moved", 0);
    case 12:
        return move("small", "idle/key", 0);
    case 13:
        return move("small", "idle/key", RENAME_EXCHANGE);
    case 14:
        return set("idle", "user.size", "1M");
    case 15:
        return set("idle", "user.policy", "lfu");
    case 16:
        return set("idle", "user.unit", "0");
    case 17:
        return make("units/new", S_IFDIR);
    case 18:
        return move("idle", "units/moved", 0);
    case 19:
        return move("small", "budget/moved", 0);
    case 20:
        return set("small", "user.cost", "1s");
    default:
        return 1;
    }
}

static void every_failed_allocation_is_an_error_that_changes_nothing(void **unused)
{
    (void)unused;
    for (int number = 0, error = 0; error != 1; number++) {
        long failures = 0;

        for (size_t keys = 0; keys < 32; keys++) {
            error = -ENOMEM;
            for (long successes = 0; error == -ENOMEM; successes++) {
                furnish(keys);
                const uint64_t before = store_digest(world.store);

                fail_allocation_after(successes);
                error = call(number);
                fail_allocation_after(-1);
                assert_true(error >= 0 || error == -ENOMEM);
                assert_true(error >= 0 || store_digest(world.store) == before);
                failures += error < 0;
            }
        }
        assert_true(failures > 0 || error == 1);
    }
}

int test_faults(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(every_failed_allocation_is_an_error_that_changes_nothing),
    };
    return cmocka_run_group_tests_name("faults", tests, NULL, NULL);
}
