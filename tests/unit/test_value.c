#include "tests/unit/unit.h"

#define SPAN (5 * VALUE_WINDOW)

/* The model is a plain array, which is all zeros past the size. */
static char model[SPAN];
static uint64_t model_size;

static void assert_same(const struct value *value)
{
    static char contents[SPAN + 1];

    assert_int_equal(value_size(value), model_size);
    assert_int_equal(copy_value(value, contents, sizeof contents), model_size);
    assert_ok(memcmp(contents, model, model_size));

    for (uint64_t offset = 0; (offset = value_seek(value, offset, true)) < model_size;) {
        const uint64_t end = value_seek(value, offset, false);
        assert_true(end > offset && model[offset] == 0);
        assert_ok(memcmp(model + offset, model + offset + 1, end - offset - 1));
        offset = end;
    }
}

/* Mostly near the start, the end or a window's edge, where the cases are. */
static uint64_t some_offset(void)
{
    const uint64_t anchors[] = {0, model_size, below(5) * VALUE_WINDOW, below(SPAN)};
    const uint64_t offset = anchors[below(COUNT_OF(anchors))] + below(3);
    return MIN(offset - MIN(offset, 1), SPAN - 1);
}

static void write_to(struct value *value, uint64_t offset, uint64_t length, bool only_allocates)
{
    static char bytes[SPAN];
    const char *data = only_allocates ? NULL : memset(bytes, 1 + (int)below(127), length);
    const uint64_t promised = value_cost(value) + value_write_growth(value, offset, data, length);
    const uint64_t done = value_write(value, offset, data, length);

    assert_true(done < length ? value_cost(value) <= promised : value_cost(value) == promised);
    if (data && done > 0) {
        memcpy(model + offset, data, done);
        model_size = MAX(model_size, offset + done);
    }
}

static void truncate_to(struct value *value, uint64_t size)
{
    const uint64_t promised = value_cost(value) + value_truncate_growth(value, size);

    if (value_truncate(value, size)) {
        memset(model + size, 0, SPAN - size);
        model_size = size;
    }
    assert_true(value_cost(value) <= promised);
}

static void a_value_is_an_array_of_bytes_and_costs_what_it_promised(void **unused)
{
    struct value value = {0};

    (void)unused;
    world_begin("lru", MIB, 1);
    for (int step = 0; step < 6000; step++) {
        const uint64_t offset = some_offset();
        const uint64_t longest = below(2) ? 300 : SPAN;
        const uint64_t length = 1 + below(MIN(SPAN - offset, longest));
        const size_t operation = below(8);

        fail_allocation_after(below(8) ? -1 : (long)below(3));
        if (operation < 4) {
            write_to(&value, offset, length, operation == 0);
        } else if (operation < 6) {
            truncate_to(&value, operation == 4 ? offset : 0);
        } else if (operation == 6) {
            value_punch(&value, offset, offset + length);
            memset(model + offset, 0, length);
        } else {
            assert_true(value_relocate(&value, &(uint64_t){0}));
        }
        assert_same(&value);
    }
    truncate_to(&value, 0);
    assert_int_equal(value_cost(&value), 0);
}

static void holes_cost_nothing(void **unused)
{
    const uint64_t far = UINT64_C(1) << 50;
    struct value value = {0};

    (void)unused;
    assert_int_equal(value_write(&value, far - 1, "x", 1), 1);
    assert_in_range(value_cost(&value), 1, 256);
    assert_int_equal(value_seek(&value, 0, false), far - 1);
    assert_true(value_truncate(&value, 0));
}

int test_value(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_value_is_an_array_of_bytes_and_costs_what_it_promised),
        cmocka_unit_test(holes_cost_nothing),
    };
    return cmocka_run_group_tests_name("value", tests, NULL, NULL);
}
