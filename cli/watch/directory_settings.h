/* The part of `ttlfs config` that concerns one directory: its budget, its policy and its units. */
#pragma once

#include <stdbool.h>

/* In the order in which they are changed. The size is last, since its evictions cannot be undone.
 */
enum directory_setting {
    DIRECTORY_POLICY,
    DIRECTORY_UNIT,
    DIRECTORY_SIZE,
    DIRECTORY_SETTINGS,
};

struct directory_settings {
    const char *path;                       /* as the user gave it */
    const char *mount;                      /* the path of its mount's root */
    const char *below;                      /* its path from there */
    const char *wanted[DIRECTORY_SETTINGS]; /* null for no change */
};

/* Notes NAME=VALUE, and returns true, if it is such a setting. The root has only units. */
bool directory_settings_want(struct directory_settings *settings, const char *assignment);

/* Makes all the changes, or none. Returns 0, or -1 after a report. */
int directory_settings_apply(const struct directory_settings *settings);

/* Gives a setting's value, or returns false if the directory has none. */
#define DIRECTORY_VALUE_SIZE 64
bool directory_setting_read(const struct directory_settings *settings, enum directory_setting which,
                            char value[static DIRECTORY_VALUE_SIZE]);
