/* The daemon's command line and mount options. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fs/options/address.h"
#include "store/store.h"

enum expiry_mode {
    EXPIRY_SAMPLE,
    EXPIRY_TIMER,
    EXPIRY_LAZY,
};

/* The command line, apart from its lists of options. */
struct arguments {
    const char *source; /* or null: mount(8) always gives one */
    const char *directory;
    const char *namespace_path; /* of the mount namespace to mount in, or null */
    bool foreground;
    bool only_check;
    bool is_on_demand;
    bool is_sloppy; /* Unknown options are passed over. */
};

#define SHARE_PREFIX_SIZE 256

struct share_options {
    char url[ADDRESS_URL_SIZE]; /* empty without share= */
    struct address address;
    char prefix[SHARE_PREFIX_SIZE];
    char password_path[PATH_MAX]; /* absolute, or empty */
    char ca_path[PATH_MAX];       /* likewise */
};

struct options {
    struct arguments arguments;

    struct store_settings store;
    bool has_given_size;
    enum expiry_mode expiry;
    int64_t hz;
    int64_t fill_wait_ns;
    struct defaults root_defaults;
    struct node_spec root;
    struct share_options share;
    bool allow_other;
    bool no_atime;
    bool no_symfollow;
    char persist_path[PATH_MAX]; /* absolute, or empty */
    char disk_path[PATH_MAX];    /* likewise */
    uint64_t memory_bytes;
    bool has_given_memory;
    char *kernel_options; /* owned: the generic ones that libfuse passes on */

    /* Owned: the options that were given and have an effect, each ended by a NUL. */
    char *given;
    size_t given_length;
};

struct mount_option {
    const char *name;
    const char *initial; /* or null */
    int (*parse)(struct options *options, const char *text);
    /* Writes the value and a newline. Those that have this can be changed on a live mount. */
    void (*print)(const struct options *options, FILE *out);
    const char *meaning;
    const char *accepts; /* null for the policies, which have their own table */
};

/* Ends with a null name. */
extern const struct mount_option mount_options[];

/* In any case. Returns null if there is none. */
const struct mount_option *option_find(const char *name);

/* What the option takes, in words. `text` may be used for them. */
const char *option_accepts(const struct mount_option *option, char *text, size_t size);

/* Whether it has persist= or disk=. */
bool options_have_database(const struct options *options);

/* Whether such a mount leaves something for the next one to come back to. */
bool options_outlive_mount(const struct options *options);

/* The rest return 0, or -1 after a report. Either way the options must be freed. */

/* Reads the command line. Exits after --help and --version. */
int options_parse(struct options *options, int argc, char **argv);

/* Its steps: set the defaults, add each list with commas, and settle what depends on them all. */
int options_begin(struct options *options);
int options_add(struct options *options, const char *list);
int options_finish(struct options *options);

/*
 * Starts again from `items`, the `given` of an earlier mount, and overwrites them. Keeps
 * `arguments`.
 */
int options_replace(struct options *options, char *items, size_t length);

void options_free(struct options *options);
