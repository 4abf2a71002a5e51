/* ttlfs ls: lists keys. It opens none, so it changes no idle time and no order of eviction. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/home/listing.h"
#include "cli/home/mounted.h"
#include "cli/home/place.h"
#include "cli/home/unmounted.h"
#include "cli/keys/key.h"
#include "cli/keys/walk.h"
#include "cli/mount/location.h"
#include "cli/run/entry.h"
#include "cli/run/label.h"
#include "cli/run/name.h"
#include "cli/show.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

#define NO_TTL (-1)

/* With less than this left, the time stands out. */
#define SOON_SECONDS 60

enum {
    JSON
};

static const struct flag flags[] = {
    [JSON] = {"json", 0, NULL, "Print an array of objects"},
    {NULL, 0, NULL, NULL},
};

struct row {
    const char *path;
    uint64_t size;
    int64_t ttl_seconds;
    int64_t cost_ns; /* or 0 if it is not known */
    int64_t last_use_ns;
    char last_use[TIME_TEXT_SIZE];
    const struct label *label; /* null unless it is a run entry */
    bool is_running;           /* It is a run in progress, and so no entry yet. */
};

struct lister {
    bool (*print)(const struct lister *lister, const struct row *row);
    struct instant now;
    size_t rows;
    const char *prefix; /* the directory to put before the paths of a walk, or null */
    int control;        /* the control directory of the mount that is walked */
    bool has_listed;    /* Some operand could be listed, even if it had no keys. */
};

static const char *field_of(const struct row *row, enum label_field field)
{
    return row->label ? label_field(row->label, field) : "";
}

static json_t *json_or_null(const char *text)
{
    return *text ? json_from_text(text) : NULL;
}

static bool print_json(const struct lister *lister, const struct row *row)
{
    fputs(lister->rows ? ",\n" : "[\n", stdout);
    return show_json_and_free(
        json_pack("{s:o, s:I, s:o?, s:s, s:o?, s:o?, s:o?, s:b, s:o?}", "path",
                  json_from_text(row->path), "size", (json_int_t)row->size, "ttl",
                  row->ttl_seconds == NO_TTL ? NULL : json_integer(row->ttl_seconds), "last_use",
                  row->last_use, "command", json_or_null(field_of(row, LABEL_COMMAND)), "directory",
                  json_or_null(field_of(row, LABEL_DIRECTORY)), "scope",
                  json_or_null(field_of(row, LABEL_SCOPE)), "running", row->is_running, "cost_ms",
                  row->cost_ns ? json_integer(row->cost_ns / MILLISECOND) : NULL));
}

static bool print_fields(const struct lister *lister, const struct row *row)
{
    char ttl[TIME_TEXT_SIZE] = "never";

    (void)lister;
    if (row->is_running)
        snprintf(ttl, sizeof ttl, "running");
    else if (row->ttl_seconds != NO_TTL)
        snprintf(ttl, sizeof ttl, "%" PRId64, row->ttl_seconds);
    printf("%" PRIu64 "\t%s\t%s\t", row->size, ttl, row->last_use);
    show_escaped(row->path);
    putchar('\t');
    show_escaped(field_of(row, LABEL_COMMAND));
    for (enum label_field field = LABEL_DIRECTORY; row->label && field <= LABEL_SCOPE; field++) {
        putchar('\t');
        show_escaped(field_of(row, field));
    }
    putchar('\n');
    return true;
}

static enum colour urgency_of(const struct row *row)
{
    if (row->ttl_seconds == NO_TTL)
        return COLOUR_DIM;
    return row->ttl_seconds < SOON_SECONDS ? COLOUR_YELLOW : COLOUR_GREEN;
}

static const char *cost_text(int64_t cost_ns, char text[static HUMAN_SIZE])
{
    if (cost_ns >= 10 * SECOND)
        return human_seconds(cost_ns / SECOND, text);
    snprintf(text, HUMAN_SIZE, "%" PRId64 "ms", cost_ns / MILLISECOND);
    return cost_ns ? text : "-";
}

static void print_aside(const char *lead, const char *text)
{
    if (!*text)
        return;
    printf("  %s%s ", show_colour(COLOUR_DIM), lead);
    show_escaped(text);
    fputs(show_colour(COLOUR_PLAIN), stdout);
}

static bool print_for_people(const struct lister *lister, const struct row *row)
{
    const bool has_ttl = row->ttl_seconds != NO_TTL;
    const char *without_ttl = row->is_running ? "running" : "never";
    const enum colour urgency = urgency_of(row);
    const char *plain = show_colour(COLOUR_PLAIN);
    char size[HUMAN_SIZE];
    char ttl[HUMAN_SIZE];
    char unused[HUMAN_SIZE];
    char cost[HUMAN_SIZE];

    if (lister->rows == 0)
        printf("%s%6s %5s %8s %12s  KEY%s\n", show_colour(COLOUR_BOLD), "COST", "SIZE", "LEFT",
               "LAST USE", plain);
    printf("%6s %5s %s%8s%s %8s ago  ", cost_text(row->cost_ns, cost), human_bytes(row->size, size),
           show_colour(urgency), has_ttl ? human_seconds(row->ttl_seconds, ttl) : without_ttl,
           plain, human_seconds(MAX(lister->now.wall_ns - row->last_use_ns, 0) / SECOND, unused));

    /* An entry's name is a hash, which tells a person nothing. */
    if (row->label)
        printf("%srun:%s ", show_colour(COLOUR_DIM), plain);
    show_escaped(row->label ? field_of(row, LABEL_COMMAND) : row->path);
    print_aside("in", field_of(row, LABEL_DIRECTORY));
    print_aside("scope", field_of(row, LABEL_SCOPE));
    putchar('\n');
    return true;
}

/* Returns 0 or a negative errno. `text` is left empty if the attribute is unset or unreadable. */
static int read_attribute(const char *path, const char *name, char *text, size_t size)
{
    const ssize_t length = lgetxattr(path, name, text, size - 1);

    text[MAX(length, 0)] = '\0';
    if (length >= 0 || errno == ENODATA || errno == EACCES || errno == ERANGE)
        return 0;
    return -errno;
}

/* This and the other functions that list one thing return 0 or a negative errno. */
static int print_row(struct lister *lister, struct row *row)
{
    row->last_use_ns = MAX(row->last_use_ns, 0);
    format_date(row->last_use_ns, row->last_use);

    const int error = lister->print(lister, row) ? 0 : -errno;
    lister->rows++;
    return error;
}

/* Lists a key in the working directory. */
static int list_file(struct lister *lister, const struct walked *file)
{
    const struct stat *status = file->status;
    char ttl[TIME_TEXT_SIZE];
    char cost[TIME_TEXT_SIZE] = "";
    struct label label;
    struct row row = {
        .path = file->path,
        .size = (uint64_t)status->st_size,
        .ttl_seconds = NO_TTL,
        .last_use_ns =
            MAX(time_from_timespec(status->st_atim), time_from_timespec(status->st_mtim)),
    };

    int error = read_attribute(file->name, ATTRIBUTE_TTL, ttl, sizeof ttl);
    if (!error && lister->print != print_fields) /* Those have no cost, and are spared asking. */
        error = read_attribute(file->name, ATTRIBUTE_COST, cost, sizeof cost);
    if (error)
        return error;
    (void)parse_duration(cost, &row.cost_ns);
    (void)parse_integer(ttl, 10, 0, LONGEST_DURATION / SECOND + 1, &row.ttl_seconds);
    if (name_is_entry(file->name) && mounted_backend.read_label(AT_FDCWD, file->name, &label) == 0)
        row.label = &label;
    return print_row(lister, &row);
}

/* A home whose entries or runs are being listed. */
struct listed_home {
    struct lister *lister;
    const struct backend *backend;
    const char *path; /* as it is shown, or null for the top of a walk */
};

/* Lists a file of a home under the name of its entry, with the label that the file has. */
static int list_labelled(const struct listed_home *home, int directory, const char *file,
                         const char *name, struct row row)
{
    struct label label;
    char *path;

    int error = home->backend->read_label(directory, file, &label);
    if (error)
        return error == -ENODATA ? 0 : error; /* A run that has just begun has no label yet. */
    if (asprintf(&path, "%s%s%s", home->path ? home->path : "", home->path ? "/" : "", name) < 0)
        return -ENOMEM;
    row.path = path;
    row.label = &label;
    error = *field_of(&row, LABEL_COMMAND) ? print_row(home->lister, &row) : 0;
    free(path);
    return error;
}

static int list_run(int directory, const char *file, const char *name, void *context)
{
    struct stat status;

    if (fstatat(directory, file, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -errno;
    const struct row row = {
        .size = (uint64_t)status.st_size,
        .ttl_seconds = NO_TTL,
        .last_use_ns = time_from_timespec(status.st_mtim),
        .is_running = true,
    };
    return list_labelled(context, directory, file, name, row);
}

static int list_plain_entry(int directory, const char *name, void *context)
{
    static struct entry entry;

    if (!name_is_entry(name) || !entry_peek(&entry, directory, name))
        return 0;
    const int64_t left_ns = entry_time_left(&entry);
    const struct row row = {
        .size = entry.size,
        .ttl_seconds = left_ns == NEVER ? NO_TTL : (left_ns - 1) / SECOND + 1,
        .cost_ns = MAX(entry.result.run_ns, MILLISECOND),
        .last_use_ns = entry.mtime_ns,
    };
    return left_ns > 0 ? list_labelled(context, directory, name, name, row) : 0;
}

static int list_plain_home(const struct home *home, void *context)
{
    struct listed_home listed = {context, home->backend, home->path};
    const int error = staging_visit(home->staging, list_run, &listed);

    return error ? error : listing_visit(home->directory, ".", "", list_plain_entry, &listed);
}

/* Lists a key, or the runs in progress of a directory that is a home of this user's. */
static int list_walked(struct lister *lister, const struct walked *file)
{
    if (!S_ISDIR(file->status->st_mode))
        return list_file(lister, file);

    const bool is_top = strcmp(file->name, ".") == 0;
    if (file->status->st_uid != geteuid() || !(is_top || is_run_home(file->name)))
        return 0;
    struct listed_home home = {lister, &mounted_backend, is_top ? lister->prefix : file->path};
    const int error =
        staging_visit((struct staging){lister->control, file->status->st_ino}, list_run, &home);
    return error == -EACCES ? 0 : error; /* A user who cannot write has no staging directory. */
}

static int visit(const struct walked *file, void *context)
{
    struct lister *lister = context;
    char *path;

    if (!lister->prefix)
        return list_walked(lister, file);

    const bool has_slash = lister->prefix[strlen(lister->prefix) - 1] == '/';
    if (asprintf(&path, "%s%s%s", lister->prefix, has_slash ? "" : "/", file->path) < 0)
        return -ENOMEM;
    const int error = list_walked(lister, &(struct walked){path, file->name, file->status});
    free(path);
    return error;
}

/* Lists the keys below `path`, or the default mount if that is null. Returns the exit status. */
static int list_directory(struct lister *lister, const char *path)
{
    struct place place;
    int status = EXIT_SUCCESS;

    if (place_open(&place, path) != 0)
        return STATUS_FAILED;
    lister->has_listed = true;
    if (place.has_plain_homes && unmounted_visit(place.path, true, list_plain_home, lister) < 0)
        status = STATUS_FAILED;
    if (!place.is_on_mount)
        return status;

    lister->control = place.location.control;
    if (walk(place.location.directory, visit, lister) != EXIT_SUCCESS)
        status = STATUS_FAILED;
    location_close(&place.location);
    return status;
}

static int list_key(struct lister *lister, const char *path)
{
    struct stat status;
    struct key key;
    int error;

    if (key_open(&key, path) != 0)
        return STATUS_FAILED;
    if (!key_has_directory(&key))
        error = -ENOENT;
    else if (fchdir(key.location.directory) != 0 || lstat(key.name, &status) != 0)
        error = -errno;
    else
        error = list_file(lister, &(struct walked){path, key.name, &status});
    key_close(&key);
    return error ? FAIL("%s: %s", path, strerror(-error)) : EXIT_SUCCESS;
}

/* A link to a directory stands for that directory. Any other link is a key, as in a walk. */
static int list_path(struct lister *lister, const char *path)
{
    struct stat status;

    /* A directory that is missing may still have entries in memory. */
    if ((stat(path, &status) == 0 && S_ISDIR(status.st_mode)) || lstat(path, &status) != 0)
        return list_directory(lister, path);
    return list_key(lister, path);
}

/*
 * Lists each path, and goes on after a failure. Listing changes the working directory, so it is
 * restored for each relative path.
 */
static int list_several(struct lister *lister, char *const *paths)
{
    const int origin = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    const int origin_error = origin < 0 ? errno : 0;
    int status = EXIT_SUCCESS;

    for (; *paths; paths++) {
        lister->prefix = *paths;
        if (**paths != '/' && origin < 0)
            status = FAIL("%s: %s", *paths, strerror(origin_error));
        else if (**paths != '/' && fchdir(origin) != 0)
            status = FAIL("%s: %m", *paths);
        else if (list_path(lister, *paths) != EXIT_SUCCESS)
            status = STATUS_FAILED;
    }
    if (origin >= 0)
        close(origin);
    return status;
}

static int list_operands(struct lister *lister, const struct invocation *invocation)
{
    if (invocation->operand_count == 0)
        return list_directory(lister, NULL);
    if (invocation->operand_count == 1)
        return list_path(lister, invocation->operands[0]);
    return list_several(lister, invocation->operands);
}

static int run(const struct invocation *invocation)
{
    const bool as_json = flag_value(invocation, JSON);
    struct lister lister = {.print = print_fields};

    if (as_json)
        lister.print = print_json;
    else if (show_is_for_people())
        lister.print = print_for_people;
    clock_update(&lister.now);

    const int status = list_operands(&lister, invocation);
    if (as_json && lister.rows > 0)
        puts("\n]");
    else if (as_json && lister.has_listed)
        puts("[]");
    return status;
}

const struct command ls_command = {
    .name = "ls",
    .synopsis = "[--json] [PATH...]",
    .summary = "List keys with their size, time left and last use",
    .flags = flags,
    .most_operands = INT_MAX,
    .run = run,
};
