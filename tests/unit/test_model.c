/*
 * Random calls on a dozen paths, against a model that knows the rules and nothing about indexes.
 * It predicts every deadline, and checks every eviction against the policy.
 */
#include "tests/unit/unit.h"

#define KEYS_PER_DIRECTORY 4
#define KEYS               (KEYS_PER_DIRECTORY * COUNT_OF(directories))

/* Each lies inside the one before. */
static const char *const directories[] = {"", "a/", "a/b/"};

struct key {
    bool exists;
    size_t size;
    int64_t deadline_ns;
    int64_t own_ttl_ns; /* or 0 */
    bool has_own_date;
    uint64_t used, modified; /* step numbers */
};

static struct {
    struct key keys[KEYS];
    int64_t defaults_ns[COUNT_OF(directories)]; /* or 0 */
    uint64_t step;
    char paths[KEYS][8];
} model;

static bool is_alive(const struct key *key)
{
    return key->exists && key->deadline_ns > world.now.boot_ns;
}

static int64_t default_for(size_t index)
{
    for (size_t level = index / KEYS_PER_DIRECTORY + 1; level-- > 0;) {
        if (model.defaults_ns[level])
            return model.defaults_ns[level];
    }
    return NEVER;
}

static void refill(struct key *key, size_t index)
{
    const enum overwrite_rule rule = store_settings(world.store)->overwrite;
    const bool was_alive = is_alive(key);

    if (was_alive && rule == OVERWRITE_KEEP)
        return;
    if (!was_alive || rule == OVERWRITE_CLEAR)
        key->own_ttl_ns = key->has_own_date = false;
    key->has_own_date &= default_for(index) == NEVER;
    if (!key->has_own_date)
        key->deadline_ns = time_after(world.now.boot_ns, key->own_ttl_ns ?: default_for(index));
}

/* By the policy's own measure. Those with no exact order give the same for every key. */
static int64_t worth(const struct key *key)
{
    const char *name = store_settings(world.store)->policy->name;

    if (strstr(name, "-lru") || strstr(name, "-lrm"))
        return (int64_t)(strstr(name, "-lru") ? key->used : key->modified);
    return strstr(name, "-ttl") ? key->deadline_ns : 0;
}

static bool may_be_evicted(const struct key *key)
{
    const enum policy_scope scope = store_settings(world.store)->policy->scope;
    return is_alive(key) && scope != NO_KEYS && (scope == ALL_KEYS || key->deadline_ns != NEVER);
}

static void follow_evictions(size_t written)
{
    for (const char *event = world.events; (event = strstr(event, "evicted ")); event++) {
        const size_t index = (size_t)(strchr(event, ';')[-1] - 'A');
        struct key *victim = &model.keys[index];

        if (index == written)
            continue; /* Its fill was cut off. */
        assert_true(may_be_evicted(victim));
        for (size_t i = 0; i < KEYS; i++)
            assert_true(i == written || !may_be_evicted(&model.keys[i]) ||
                        worth(&model.keys[i]) >= worth(victim));
        victim->exists = false;
    }
}

static void do_put(struct key *key, size_t index)
{
    const size_t size = 1 + below(20 * KIB);
    const int error = put(model.paths[index], size);

    follow_evictions(index);
    refill(key, index);
    key->used = key->modified = model.step;
    key->size = error ? 0 : size;
    key->exists = !error || at(model.paths[index]);
    if (!error)
        return;

    uint64_t evictable_bytes = 0;
    for (size_t i = 0; i < KEYS; i++)
        evictable_bytes += i != index && may_be_evicted(&model.keys[i]) ? model.keys[i].size : 0;
    assert_int_equal(error, -ENOSPC);
    assert_true(evictable_bytes < size + size / 4 + KIB);
    assert_true(!key->exists || store_settings(world.store)->policy->scope == NO_KEYS);
}

static void do_use(struct key *key, size_t index)
{
    assert_int_equal(use(model.paths[index]), is_alive(key) ? 0 : -ENOENT);
    key->used = model.step;
}

static void do_remove(struct key *key, size_t index)
{
    assert_int_equal(remove_file(model.paths[index]), is_alive(key) ? 0 : -ENOENT);
    key->exists = false;
}

static int64_t some_duration(char text[static TIME_TEXT_SIZE + 1])
{
    const int64_t duration_ns = below(6) ? (int64_t)(1 + below(100)) * SECOND : NEVER;

    text[0] = '+';
    format_duration(duration_ns, text + 1);
    return duration_ns;
}

static void do_expire(struct key *key, size_t index)
{
    char text[TIME_TEXT_SIZE + 1];
    const int64_t ttl_ns = some_duration(text);
    const bool as_date = ttl_ns != NEVER && below(2);

    assert_int_equal(
        set(model.paths[index], as_date ? "user.expires" : "user.ttl", text + !as_date),
        is_alive(key) ? 0 : -ENOENT);
    if (!is_alive(key))
        return;
    key->deadline_ns = time_after(world.now.boot_ns, ttl_ns);
    key->own_ttl_ns = as_date ? 0 : ttl_ns;
    key->has_own_date = as_date;
}

static void do_default(struct key *key, size_t index)
{
    char text[TIME_TEXT_SIZE + 1];
    const size_t level = index / KEYS_PER_DIRECTORY;

    (void)key;
    model.defaults_ns[level] = some_duration(text);
    assert_ok(set(directories[level], "user.ttl", text + 1));
    if (below(2)) {
        assert_ok(store_remove_attribute(world.store, at(directories[level]), "user.ttl"));
        model.defaults_ns[level] = 0;
    }
}

static void do_rename(struct key *key, size_t index)
{
    const size_t to = below(KEYS);
    struct key *target = &model.keys[to];
    struct key moved = *key;
    const bool has_own = key->own_ttl_ns || key->has_own_date;

    assert_int_equal(move(model.paths[index], model.paths[to], 0), is_alive(key) ? 0 : -ENOENT);
    if (!is_alive(key) || to == index)
        return;
    if (is_alive(target)) {
        if (!has_own) {
            moved = *target;
            moved.size = key->size;
            refill(&moved, to);
        }
        moved.used = moved.modified = model.step;
    } else if (!has_own && to / KEYS_PER_DIRECTORY != index / KEYS_PER_DIRECTORY) {
        moved.deadline_ns = time_after(world.now.boot_ns, default_for(to));
    }
    *target = moved;
    key->exists = false;
}

static void do_wait(struct key *key, size_t index)
{
    (void)key, (void)index;
    let_pass((int64_t)below(8) * SECOND);
    if (below(2))
        store_expire_sample(world.store);
}

/* Only some keys are looked at, since looking is what removes the dead. */
static void compare(size_t index)
{
    const struct key *key = &model.keys[index];
    const struct node *node = at(model.paths[index]);

    assert_int_equal(node != NULL, is_alive(key));
    if (node) {
        assert_int_equal(value_size(&node->value), key->size);
        assert_int_equal(store_deadline(world.store, node), key->deadline_ns);
    }
}

static void run_model(const struct policy *policy, enum overwrite_rule rule, uint64_t seed)
{
    static void (*const operations[])(struct key *, size_t) = {
        do_put,    do_put,    do_put,     do_use,    do_use,
        do_remove, do_expire, do_default, do_rename, do_wait,
    };

    world_begin(policy->name, 64 * KIB, seed);
    world.store->settings.overwrite = rule;
    memset(&model, 0, sizeof model);
    assert_ok(make("a", S_IFDIR) ?: make("a/b", S_IFDIR));
    for (size_t i = 0; i < KEYS; i++)
        snprintf(model.paths[i], sizeof model.paths[i], "%s%c", directories[i / KEYS_PER_DIRECTORY],
                 (char)('A' + i));

    for (model.step = 1; model.step <= 3000; model.step++) {
        const size_t index = below(KEYS);

        world.events[0] = '\0';
        operations[below(COUNT_OF(operations))](&model.keys[index], index);
        store_check(world.store);
        compare(index);
        compare(below(KEYS));
    }
    assert_true(store_report(world.store).evicted + store_report(world.store).rejected > 0);
}

static void the_store_does_what_the_model_does(void **unused)
{
    uint64_t seed = 0;

    (void)unused;
    for (const struct policy *policy = policies; policy->name; policy++) {
        for (enum overwrite_rule rule = OVERWRITE_RENEW; rule <= OVERWRITE_CLEAR; rule++)
            run_model(policy, rule, ++seed);
    }
}

int test_model(void)
{
    const struct CMUnitTest tests[] = {WORLD_TEST(the_store_does_what_the_model_does)};
    return cmocka_run_group_tests_name("model", tests, NULL, NULL);
}
