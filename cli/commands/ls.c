/* ttlfs ls: every key below a directory. It opens none, so it is a use of none. */
#include <inttypes.h>
#include <sys/xattr.h>

#include "cli/run/run.h"
#include "cli/show.h"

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
    int64_t last_use_ns;
    char last_use[TIME_TEXT_SIZE];
    char command[LONGEST_DESCRIPTION + 1]; /* empty unless it is a run entry */
};

struct lister {
    bool (*print)(const struct lister *lister, const struct row *row);
    struct instant now;
    size_t rows;
};

static bool print_json(const struct lister *lister, const struct row *row)
{
    fputs(lister->rows ? ",\n" : "\n", stdout);
    return show_json(json_pack("{s:o, s:I, s:o?, s:s, s:o?}", "path", json_from_text(row->path),
                               "size", (json_int_t)row->size, "ttl",
                               row->ttl_seconds == NO_TTL ? NULL : json_integer(row->ttl_seconds),
                               "last_use", row->last_use, "command",
                               *row->command ? json_from_text(row->command) : NULL));
}

static bool print_fields(const struct lister *lister, const struct row *row)
{
    char ttl[TIME_TEXT_SIZE] = "never";

    (void)lister;
    if (row->ttl_seconds != NO_TTL)
        snprintf(ttl, sizeof ttl, "%" PRId64, row->ttl_seconds);
    printf("%" PRIu64 "\t%s\t%s\t", row->size, ttl, row->last_use);
    show_escaped(row->path);
    putchar('\t');
    show_escaped(row->command);
    putchar('\n');
    return true;
}

static bool print_for_people(const struct lister *lister, const struct row *row)
{
    const bool has_ttl = row->ttl_seconds != NO_TTL;
    const enum colour urgency = !has_ttl                          ? COLOUR_DIM
                                : row->ttl_seconds < SOON_SECONDS ? COLOUR_YELLOW
                                                                  : COLOUR_GREEN;
    const char *plain = show_colour(COLOUR_PLAIN);
    char size[HUMAN_SIZE];
    char ttl[HUMAN_SIZE];
    char unused[HUMAN_SIZE];

    if (lister->rows == 0)
        printf("%s%5s %8s %12s  KEY%s\n", show_colour(COLOUR_BOLD), "SIZE", "LEFT", "LAST USE",
               plain);
    printf("%5s %s%8s%s %8s ago  ", human_bytes(row->size, size), show_colour(urgency),
           has_ttl ? human_seconds(row->ttl_seconds, ttl) : "never", plain,
           human_seconds(MAX(lister->now.wall_ns - row->last_use_ns, 0) / SECOND, unused));

    /* An entry's name is a hash, which tells a person nothing. */
    if (*row->command)
        printf("%srun:%s ", show_colour(COLOUR_DIM), plain);
    show_escaped(*row->command ? row->command : row->path);
    putchar('\n');
    return true;
}

/* Leaves `text` empty if the attribute is unset, or not ours to read. */
static bool read_attribute(const char *path, const char *name, char *text, size_t size)
{
    const ssize_t length = lgetxattr(path, name, text, size - 1);

    text[MAX(length, 0)] = '\0';
    return length >= 0 || errno == ENODATA || errno == EACCES || errno == ERANGE;
}

static bool visit(const struct walked *file, void *context)
{
    struct lister *lister = context;
    const struct stat *status = file->status;
    char ttl[TIME_TEXT_SIZE];
    struct row row = {.path = file->path, .size = (uint64_t)status->st_size, .ttl_seconds = NO_TTL};

    if (S_ISDIR(status->st_mode))
        return true;
    if (!read_attribute(file->name, ATTRIBUTE_TTL, ttl, sizeof ttl) ||
        (run_is_entry_name(file->name) &&
         !read_attribute(file->name, RUN_COMMAND_ATTRIBUTE, row.command, sizeof row.command)))
        return false;
    (void)parse_integer(ttl, 10, 0, LONGEST_DURATION / SECOND + 1, &row.ttl_seconds);
    row.last_use_ns =
        MAX(MAX(time_from_timespec(status->st_atim), time_from_timespec(status->st_mtim)), 0);
    format_date(row.last_use_ns, row.last_use);

    const bool succeeded = lister->print(lister, &row);
    lister->rows++;
    return succeeded;
}

static int run(const struct invocation *invocation)
{
    const bool as_json = flag_value(invocation, JSON);
    struct lister lister = {
        .print = as_json                ? print_json
                 : show_is_for_people() ? print_for_people
                                        : print_fields,
    };
    struct place place;

    if (place_open(&place, invocation->operands[0]) != 0)
        return STATUS_FAILED;
    clock_update(&lister.now);
    fputs(as_json ? "[" : "", stdout);
    const int status = walk(place.directory, visit, &lister);
    fputs(!as_json ? "" : lister.rows ? "\n]\n" : "]\n", stdout);
    return status;
}

const struct command ls_command = {
    .name = "ls",
    .synopsis = "[--json] [DIR]",
    .summary = "List keys with their size, time left and last use",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
