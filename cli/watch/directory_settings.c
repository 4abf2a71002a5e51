#include "cli/watch/directory_settings.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "cli/show.h"
#include "cli/watch/budgets.h"
#include "cli/watch/stats.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"

#define LEAST_BYTES (64 << 10) /* of a budget, and of the rest of the mount */

static const struct {
    const char *name;
    const char *attribute;
    const char *expected;
} forms[DIRECTORY_SETTINGS] = {
    [DIRECTORY_UNIT] = {"unit", ATTRIBUTE_UNIT,
                        "a number of levels, such as 1, or 0 for any directory but the root"},
    [DIRECTORY_POLICY] = {"policy", ATTRIBUTE_POLICY, "a policy that 'mount.ttlfs --help' lists"},
    [DIRECTORY_SIZE] = {"size", ATTRIBUTE_SIZE,
                        "a size of at least 64K, such as 64M, 1.5G or 25% (of the mount)"},
};

bool directory_settings_want(struct directory_settings *settings, const char *assignment)
{
    for (size_t i = 0; i < DIRECTORY_SETTINGS; i++) {
        const size_t length = strlen(forms[i].name);

        if ((*settings->below || i == DIRECTORY_UNIT) &&
            strncasecmp(assignment, forms[i].name, length) == 0 && assignment[length] == '=') {
            settings->wanted[i] = assignment + length + 1;
            return true;
        }
    }
    return false;
}

bool directory_setting_read(const struct directory_settings *settings, enum directory_setting which,
                            char value[static DIRECTORY_VALUE_SIZE])
{
    const ssize_t length =
        getxattr(settings->path, forms[which].attribute, value, DIRECTORY_VALUE_SIZE - 1);

    value[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Returns 0 or a negative errno. */
static int write_value(const char *path, enum directory_setting which, const char *value)
{
    if (text_is(value, "none"))
        return removexattr(path, forms[which].attribute) == 0 || errno == ENODATA ? 0 : -errno;
    return setxattr(path, forms[which].attribute, value, strlen(value), 0) == 0 ? 0 : -errno;
}

static int refuse_value(enum directory_setting which, const char *value)
{
    return report("cannot set %s=%s: expected %s, or none", forms[which].name, value,
                  forms[which].expected);
}

/* Returns 0, or -1 after a report if the size cannot be had, whatever may be evicted. */
static int check_size_among(const struct directory_settings *settings, const struct stats *stats,
                            const struct budget_list *budgets)
{
    const char *value = settings->wanted[DIRECTORY_SIZE];
    const struct budget_stats *around = budget_around(budgets, settings->below);
    const struct budget_stats *own =
        around && strcmp(around->path, settings->below) == 0 ? around : NULL;
    const struct budget_stats *other = around ? around : budget_below(budgets, settings->below);
    uint64_t spare_bytes = stats->counters.size_bytes - LEAST_BYTES;
    uint64_t wanted_bytes;
    char spare[HUMAN_SIZE];

    if (parse_size(value, stats->counters.size_bytes, &wanted_bytes) != 0 ||
        wanted_bytes < LEAST_BYTES)
        return refuse_value(DIRECTORY_SIZE, value);
    if (other != own)
        return report("cannot set size=%s: %s %s the budget of %s/%s, and budgets do not nest",
                      value, settings->path, around ? "is inside" : "contains", settings->mount,
                      other->path);
    for (size_t i = 0; i < budgets->count; i++)
        spare_bytes -= &budgets->items[i] == own ? 0 : budgets->items[i].counters.size_bytes;
    if (wanted_bytes <= spare_bytes)
        return 0;
    return report("cannot set size=%s: only %s of %s is left for budgets; raise its size first",
                  value, human_bytes(spare_bytes, spare), settings->mount);
}

static int check_size(const struct directory_settings *settings)
{
    struct stats stats;
    struct budget_list budgets = {0};

    int error = stats_read(settings->mount, &stats);
    if (!error)
        error = budgets_read(settings->mount, &budgets);
    const int result =
        error ? report("cannot read the budgets of %s: %s", settings->mount, strerror(-error))
              : check_size_among(settings, &stats, &budgets);
    budgets_free(&budgets);
    return result;
}

static bool is_value(const char *wanted)
{
    return wanted && !text_is(wanted, "none");
}

static int explain(const struct directory_settings *settings, enum directory_setting which,
                   int error)
{
    const char *name = forms[which].name;
    const char *value = settings->wanted[which];

    if (error == -EPERM || error == -EACCES)
        return report("only the owner of %s may set %s= on %s",
                      which == DIRECTORY_UNIT ? "the directory" : "the mount", name,
                      settings->path);
    if (error == -EINVAL || error == -ERANGE)
        return refuse_value(which, value);
    if (error == -ENOSPC)
        return report("cannot set %s=%s: the policy cannot evict enough; keys that are pinned or "
                      "open, and units that changed in the last 5 s, must stay",
                      name, value);
    if (error == -EDQUOT)
        return report("cannot set %s=%s: the mount has as many budgets as it can", name, value);
    return report("cannot set %s=%s: %s", name, value, strerror(-error));
}

/*
 * A database of format 1 may have a plain attribute by a setting's name, and setting that would
 * seem to work. A builtin one is told by also answering to its name in capitals.
 */
static int check_not_plain(const char *path, enum directory_setting which)
{
    char other_spelling[32];

    snprintf(other_spelling, sizeof other_spelling, "%s", forms[which].attribute);
    for (char *letter = strchr(other_spelling, '.') + 1; *letter; letter++)
        *letter = (char)toupper(*letter);
    if (getxattr(path, forms[which].attribute, NULL, 0) < 0 ||
        getxattr(path, other_spelling, NULL, 0) >= 0)
        return 0;
    return report("%s has a plain %s from an older ttlfs; remove it with setfattr -x first", path,
                  forms[which].attribute);
}

int directory_settings_apply(const struct directory_settings *settings)
{
    char old[DIRECTORY_SETTINGS][DIRECTORY_VALUE_SIZE];

    for (enum directory_setting i = 0; i < DIRECTORY_SETTINGS; i++) {
        if (settings->wanted[i] && check_not_plain(settings->path, i) != 0)
            return -1;
        if (!directory_setting_read(settings, i, old[i]))
            snprintf(old[i], sizeof old[i], "none");
    }

    /* Undoing units does not give each file its old deadline back, so the size is checked first. */
    const char *size = settings->wanted[DIRECTORY_SIZE];
    if (is_value(size) && check_size(settings) != 0)
        return -1;
    if (is_value(settings->wanted[DIRECTORY_POLICY]) &&
        !is_value(size ? size : old[DIRECTORY_SIZE]))
        return report("%s has no budget for a policy to work in; give size= too, or name %s",
                      settings->path, settings->mount);
    for (enum directory_setting i = 0; i < DIRECTORY_SETTINGS; i++) {
        const int error =
            settings->wanted[i] ? write_value(settings->path, i, settings->wanted[i]) : 0;
        if (!error)
            continue;
        explain(settings, i, error);
        while (i-- > 0) {
            if (settings->wanted[i] && write_value(settings->path, i, old[i]) != 0)
                report("cannot set %s back to %s: %m", forms[i].name, old[i]);
        }
        return -1;
    }
    return 0;
}
