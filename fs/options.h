/* The daemon's command line and mount options. */
#pragma once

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

    struct store_settings store;
    enum expiry_mode expiry;
    int64_t hz;
    int64_t root_ttl_ns;
    struct node_spec root;
    bool allow_other;
    char *kernel_options; /* owned: the generic ones that the kernel acts on */
};

/* Returns 0, or -1 after a report. Exits after --help and --version. */
int options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
