/* The store's counters, declared once: X(name, kind, meaning). */
#pragma once

#include <stdint.h>

#define STORE_COUNTERS(X)                                                                          \
    X(size_bytes, gauge, "The size limit")                                                         \
    X(used_bytes, gauge, "Memory held for files")                                                  \
    X(keys, gauge, "Keys held, dead or alive")                                                     \
    X(keys_with_ttl, gauge, "Keys that have a deadline")                                           \
    X(hits, counter, "Opens of an existing key for reading")                                       \
    X(misses, counter, "Lookups that reached the daemon and found nothing")                        \
    X(expired_lazy, counter, "Dead keys removed on access, or for their room")                     \
    X(expired_active, counter, "Dead keys removed by the background thread")                       \
    X(evicted, counter, "Live keys removed by the policy")                                         \
    X(rejected, counter, "Requests refused for lack of room")                                      \
    X(sample_rounds, counter, "Rounds of sampling for dead keys")

/* Only under persist=. */
#define PERSIST_COUNTERS(X)                                                                        \
    X(persist_lag_ms, gauge, "Age of the oldest change that is not committed")                     \
    X(persist_pending, gauge, "Changed files that wait to be written")                             \
    X(persist_commits, counter, "Transactions committed")                                          \
    X(persist_errors, counter, "Attempts to write the database that failed")                       \
    X(persist_last_commit_ms, gauge, "Unix time of the last commit")

#define X(name, kind, meaning) uint64_t name;
struct counters {
    STORE_COUNTERS(X)
};

struct persist_counters {
    PERSIST_COUNTERS(X)
};
#undef X
