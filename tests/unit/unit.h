/* What the unit tests share: a store on a fake clock, reached by path. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "common/text/parse.h"
#include "common/util.h"
#include "store/persist/persist.h"
#include "store/state.h"
#include "store/value/chunks.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

/* The fake clock starts at 2027-01-02T15:04:05Z. */
#define START_WALL_NS (INT64_C(1798902245) * SECOND)

#define assert_ok(call) assert_int_equal((call), 0)

/* Ends the test if there is nothing, in a way that the analyzer understands. */
static inline void *required(void *pointer)
{
    assert_non_null(pointer);
    if (!pointer)
        abort();
    return pointer;
}

struct world {
    struct store *store;
    struct instant now;
    char events[4096];      /* "CAUSE PATH;" for each since it was last emptied, while they fit */
    int64_t advanced_to_ns; /* the last deadline that the observer heard of */
    unsigned short random_state[3];
};

/* world.c */

/* The test's one world. Beginning ends the one before. */
extern struct world world;
void world_begin(const char *policy, uint64_t size_bytes, uint64_t seed);
int world_end(void **unused);

/* A store of its own, on the world's clock. */
struct store *another_store(struct store_settings settings, bool persists, uint64_t seed);

/* A mebibyte and a bit of bytes that look random. */
const char *noise(void);

void let_pass(int64_t duration_ns);
void do_chores(void);
size_t below(size_t bound);

/* Each returns null if there is no such live node. `*name` is the path's last part. */
struct node *at(const char *path);
struct node *parent_of(const char *path, const char **name);

/* These return zero or a negative errno. */
int make(const char *path, mode_t mode);
int open_file(const char *path, int flags, struct node **node, store_handle *handle);
int put(const char *path, size_t size);
int use(const char *path);
int set(const char *path, const char *attribute, const char *value);
int unset(const char *path, const char *attribute);
int move(const char *from, const char *to, unsigned flags);
int remove_file(const char *path);

/* The attribute's text, or "unset". It is good until the next call. */
const char *get(const char *path, const char *attribute);

/* The key is there until just before `duration_ns` from now, and gone from then on. */
void assert_dies_in(const char *path, int64_t duration_ns);

/* Compares the events since the last call. */
void assert_events(const char *expected);

/* chaos.c: each step is one random call, which may run out of memory, and then a check. */
void chaos_begin(bool makes_groups);
void chaos_step(void);

/* check.c: recounts everything that the store keeps count of. */
void store_check(const struct store *store);

/* Copies the start of a value, as far as it fits, and returns how much that was. */
size_t copy_value(const struct value *value, char *buffer, size_t capacity);

/* digest.c: of all that a user can learn, but for what reading changes. */
uint64_t value_digest(const struct node *node);
uint64_t node_digest(const struct store *store, const struct node *node);
uint64_t store_digest(const struct store *store);

/* faults.c: the allocation after `successes` more fails. A negative number is never. */
void fail_allocation_after(long successes);

/* Each file's tests. They return how many failed. */
int test_parse(void);
int test_value(void);
int test_lifetime(void);
int test_tree(void);
int test_evict(void);
int test_worth(void);
int test_budgets(void);
int test_units(void);
int test_model(void);
int test_chaos(void);
int test_faults(void);
int test_persist(void);
int test_disk(void);

/* A test that uses the world. */
#define WORLD_TEST(function) cmocka_unit_test_teardown(function, world_end)
