/* The daemon's command line and mount options. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "store/store.h"

enum expiry_mode {
    EXPIRY_SAMPLE,
    EXPIRY_TIMER,
    EXPIRY_LAZY,
};

struct options {
    const char *source;
    const char *directory;
    bool foreground;
    bool only_check;

    struct store_settings store;
    bool has_given_size;
    enum expiry_mode expiry;
    int64_t hz;
    struct defaults root_defaults;
    struct node_spec root;
    bool allow_other;
    char persist_path[PATH_MAX]; /* or empty */
    char *kernel_options;        /* owned: the generic ones that the kernel acts on */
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

/* Returns 0, or -1 after a report. Exits after --help and --version. */
int options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
