/*
 * The benchmark. It runs in a scratch directory on tmpfs, which run.sh makes and removes. A figure
 * from a failed call would be worthless, so every failure ends the program.
 */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF(n)       __attribute__((format(printf, n, (n) + 1)))

/* CHECK is for a call that sets errno, VERIFY for a result that must be right. */
#define CHECK(ok)  ((ok) ? (void)0 : err(1, "%s:%d: %s", __FILE__, __LINE__, #ok))
#define VERIFY(ok) ((ok) ? (void)0 : errx(1, "%s:%d: untrue: %s", __FILE__, __LINE__, #ok))

#define FORMAT(array, ...)                                                                         \
    VERIFY((size_t)snprintf(array, sizeof(array), __VA_ARGS__) < sizeof(array))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* The kernel may remember no name in a file's first second, and after it none for this long. */
#define AGEING_S 1.1
#define LEASE_S  0.3

/* main.c, and the sections that it runs */

#define HANG_S 1200 /* A section that takes longer is killed. */

/* `count`, or much less in a quick run. */
size_t scaled(size_t count);

void section_client(void);
void section_shell(void);
void section_run(void);
void section_idle(void);
void section_memory(void);
void section_hits(void);
void section_remaking(void);
void section_persist(void);
void section_disk(void);
void section_events(void);
void section_scale(void);
void section_stalls(void);
void section_groups(void);
void section_share(void);

/* measure.c */

#define ROUNDS 5

void *allocate(size_t count, size_t size); /* zeroed */
double now_s(void);                        /* for intervals */
double date_s(void);                       /* for deadlines */
void sleep_s(double seconds);

/* The value that `share` of the samples do not exceed. Sorts them. */
double percentile(double *samples, size_t count, double share);

/* Measures one contestant once. NAN says that it takes no part. */
typedef double trial(const void *context, size_t contestant);

/* Gives each contestant's median. They take turns, so that noise falls on all alike. */
void race(trial *run, const void *context, size_t rounds, size_t contestants, double *medians);

/* Runs `work` on every item at once, and gives the seconds from the first start to the last end. */
double in_parallel(void (*work)(void *item), void *items, size_t count, size_t item_size);

/* process.c */

/* Starts a shell command that cannot outlive this program. */
pid_t process_start(const char *command);

/* Runs a shell command, which must succeed. */
void process_run(const char *format, ...) PRINTF(1);

/* Sets a variable for the commands that follow. */
void process_export(const char *name, const char *value);
void process_export_number(const char *name, size_t number);

/* Whether a program is on the PATH. */
bool process_is_installed(const char *name);

/* Runs a command with no shell around it. Gives the seconds that it took and what it printed. */
double process_time(const char *command, size_t *printed_bytes);

/* The number after `name` on the line of `text` that starts so. Closes `text`. */
size_t field_of(FILE *text, const char *name);

double process_memory_mib(pid_t pid, const char *field); /* "VmRSS:", or its peak "VmHWM:" */
double process_cpu_s(pid_t pid);

/* proxy.c */

uint16_t port_unused(void);

/* Starts a process that listens on `*port`, and adds the delay to each round trip to the server. */
pid_t proxy_start(uint16_t server_port, double delay_s, uint16_t *port);

/* peer.c */

enum kind {
    TTLFS,
    REDIS,
    BINDFS,
    TMPFS,
    KINDS
};

extern const char *const kind_names[KINDS];

/* A store under test. The caller fills in the first group, where 0 gives a default. */
struct peer {
    enum kind kind;
    bool expiring; /* Every key is written with a TTL of a day. */
    bool nested;   /* Keys lie two directories down. */
    bool persists; /* in $DISK, under its path */
    bool on_disk;  /* Its files lie there: by disk=, below bindfs, or in place of tmpfs. */
    size_t size_bytes;
    const char *policy;
    size_t directories;  /* If not 0, the keys lie in so many, which the caller makes. */
    size_t memory_bytes; /* for ttlfs with disk= */

    uint16_t port; /* of the loopback, for a Redis that its caller starts there */
    char path[32]; /* its directory or socket */
    pid_t pid;
};

void peer_start(struct peer *peer);
void peer_stop(const struct peer *peer);

/* A restart, which keeps its files. */
void peer_halt(const struct peer *peer);
void peer_resume(struct peer *peer);

/* Changes a live setting of a ttlfs mount. */
void peer_set(const struct peer *peer, const char *setting, const char *value);
void peer_resize(const struct peer *peer, size_t size_bytes);

/* client.c, over files.c and redis.c */

#define FANOUT      32  /* directories at each level of a nested peer */
#define SMALL_BYTES 100 /* the usual value */
#define CHUNK_BYTES MIB /* A larger value is this much over and over. */

/* One connection. Keys are numbers, and a key's value follows from it, so any read is checked. */
struct client {
    const struct peer *peer;
    const struct protocol *protocol;
    size_t value_bytes;
    size_t version;    /* Changes every key's value. */
    bool thorough;     /* Compare whole values, not only their ends: too slow while timing. */
    double deadline_s; /* what `expire` sets */
    int directory;
    char *buffer;
    struct redisContext *redis;
};

enum counter {
    KEYS,
    USED_BYTES,
    EVICTED
};

/* The same calls on files and on Redis. Only `get` may be asked for an absent key. */
struct protocol {
    void (*connect)(struct client *client);
    void (*disconnect)(struct client *client);
    void (*put)(const struct client *client, const char *name, const char *value, bool append);
    bool (*get)(const struct client *client, const char *name, const char *expected);
    ssize_t (*size)(const struct client *client, const char *name);
    void (*expire)(const struct client *client, const char *name);
    double (*deadline_s)(const struct client *client, const char *name);
    void (*rename)(const struct client *client, const char *name, const char *new_name);
    void (*remove)(const struct client *client, const char *name);
    size_t (*count)(const struct client *client, enum counter counter);
};

extern const struct protocol files_protocol, redis_protocol;

struct client client_open(const struct peer *peer, size_t value_bytes);
void client_close(struct client *client);
size_t client_count(const struct client *client, enum counter counter);
bool client_get(const struct client *client, size_t key);
bool client_matches(const struct client *client, const char *got, const char *expected, size_t n);

/* A call acts on one key, and verifies what it is told. */
typedef void call(const struct client *client, size_t key);
call call_put, call_append, call_get, call_miss, call_stat, call_expire, call_rename, call_remove;
call was_appended, was_given_deadline, was_renamed;

/* Makes a call on `count` keys from `first` on, and gives the microseconds that each took. */
double client_each(const struct client *client, call *action, size_t first, size_t count);

/* Gives the keys below `count` one deadline, and returns just before it. Spares every nth, or 0. */
void client_expire_together(struct client *client, size_t count, size_t spare_every);

/* Writes a peer's size over and over, in values whose sizes shift. */
void client_churn(const struct peer *peer);

/* bystander.c */

/* What another client, which reads one key over and over, has had to wait. */
struct waits {
    size_t reads;
    double high_us; /* the 99.9th percentile */
    double longest_us;
};

struct bystander *bystander_start(const struct peer *peer);
struct waits bystander_stop(struct bystander *bystander);

void waits_table(const char *title, const char *note);
void waits_row(const char *event, struct waits waits);

/* crowd.c */

/* A ttlfs mount that was filled with the keys from 0 on, and a client of it. */
struct crowd {
    struct peer peer;
    struct client client;
    size_t keys;
    struct waits growing;
};

struct crowd *crowd_new(size_t keys, bool nested);
void crowd_free(struct crowd *crowd);

/* A flat million. They take a minute to write, so the first call makes them for all. */
#define MILLION scaled(1000000)
struct crowd *crowd_shared(void);

/* trace.c and s3fifo.c */

/* Requests, each "read the key; on a miss, write it". */
struct trace {
    const char *name;
    uint32_t *keys;
    size_t length;
    size_t warm_up; /* The first requests, which are not scored. */
};

struct trace trace_read(const char *path);
struct trace trace_synthetic(void);
struct trace trace_flood(size_t keys);
struct trace trace_scan(size_t room_keys);

/* Serves one request, and says whether it was a hit. */
typedef bool request(void *cache, size_t key);
double trace_hit_ratio(const struct trace *trace, request *serve, void *cache);

/* Implementations differ in whether one hit or two earns a place in the main queue. */
double s3fifo_hit_ratio(const struct trace *trace, size_t room_keys, unsigned hits_to_promote);

/* table.c: Markdown on standard output, and the chart's data in a file */

void table(const char *title, const char *note, const char *columns);
void cell(const char *format, ...) PRINTF(1);
void cell_time(double us);
void target(bool met, const char *format, ...) PRINTF(2); /* any number, in a row's last cell */
void row_end(void);

/* What a row that compares every kind of peer aims at. */
struct goal {
    double times_as_fast[KINDS];
    double most_added_us; /* to the time on tmpfs */
    bool charted;
};

// clang-format off
#define NO_GOAL {.charted = false}
#define CHARTED {.charted = true}
// clang-format on

void comparison_table(const char *title, const char *note);
void comparison_row(const char *label, const double us[KINDS], const struct goal *goal);
