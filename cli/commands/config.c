/*
 * ttlfs config: shows the live settings, or changes several of them, all or none. The control
 * directory says which there are and the daemon what they take, so this knows neither. Below the
 * mount's root, the size and the policy are those of a directory's budget.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/mount/daemon.h"
#include "cli/process/io.h"
#include "cli/show.h"
#include "cli/watch/budgets.h"
#include "cli/watch/control.h"
#include "cli/watch/directory_settings.h"
#include "common/protocol.h"
#include "common/report.h"

#define MOST_SETTINGS 32

struct live_setting {
    char name[NAME_MAX + 1];
    char value[64];     /* as it was found */
    const char *wanted; /* or null */
};

struct config {
    char mount[PATH_MAX];
    char below[PATH_MAX];
    struct directory_settings directory;
    struct live_setting settings[MOST_SETTINGS];
    size_t count;
};

/* The settings are the control files that can be written, apart from the lock files. */
static bool is_setting(DIR *control, const char *name)
{
    struct stat status;

    return fstatat(dirfd(control), name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           status.st_mode & S_IWUSR &&
           strncmp(name, CONTROL_LOCK_NAME, strlen(CONTROL_LOCK_NAME)) != 0;
}

static int load_setting(struct config *config, const char *name)
{
    struct live_setting *setting = &config->settings[config->count++];
    FILE *stream;

    int error = control_open_stream(config->mount, name, 0, &stream);
    if (error)
        return error;
    snprintf(setting->name, sizeof setting->name, "%s", name);
    if (!fgets(setting->value, sizeof setting->value, stream) && !ferror(stream))
        error = -ENODATA;
    *strchrnul(setting->value, '\n') = '\0';
    return control_close_stream(stream, error);
}

/*
 * Sorts by name, but puts the size last. Shrinking evicts keys, which cannot be undone, and should
 * go by the new policy.
 */
static int compare_settings(const void *left, const void *right)
{
    const char *a = ((const struct live_setting *)left)->name;
    const char *b = ((const struct live_setting *)right)->name;

    const int by_size = (strcmp(a, "size") == 0) - (strcmp(b, "size") == 0);
    return by_size != 0 ? by_size : strcmp(a, b);
}

static int load_listed(struct config *config, DIR *control)
{
    while (config->count < MOST_SETTINGS) {
        errno = 0;
        const struct dirent *file = readdir(control);
        if (!file)
            return -errno;
        if (!is_setting(control, file->d_name))
            continue;
        const int error = load_setting(config, file->d_name);
        if (error)
            return error;
    }
    return 0;
}

/* Reads every setting, in the order in which to change them. Returns 0 or a negative errno. */
static int load(struct config *config)
{
    const int file = control_open(config->mount, ".", O_RDONLY | O_DIRECTORY);
    if (file < 0)
        return file;

    DIR *control = fdopendir(file);
    if (!control)
        return -errno;
    const int error = load_listed(config, control);
    closedir(control);
    qsort(config->settings, config->count, sizeof *config->settings, compare_settings);
    return error;
}

/* Whether an operand is NAME=VALUE. A directory with "=" in its name has a slash before that. */
static bool is_assignment(const char *operand)
{
    return operand[strcspn(operand, "=/")] == '=';
}

/* Checks NAME=VALUE and notes it. Returns 0, or the status to exit with. */
static int want(struct config *config, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");

    if (!is_assignment(assignment) || strchr(assignment, ','))
        return FAIL("config: '%s' is not one NAME=VALUE; put spaces between settings", assignment);
    if (directory_settings_want(&config->directory, assignment))
        return 0;
    for (size_t i = 0; i < config->count; i++) {
        struct live_setting *setting = &config->settings[i];

        if (strlen(setting->name) == length &&
            strncasecmp(setting->name, assignment, length) == 0) {
            setting->wanted = assignment + length + 1;
            return daemon_run((const char *[]){DAEMON, "--check", "-o", assignment, NULL});
        }
    }
    return FAIL("config: '%.*s' is not a live setting; 'ttlfs config' lists them", (int)length,
                assignment);
}

/* Returns 0 or a negative errno. */
static int write_setting(const char *mount, const char *name, const char *value)
{
    const int file = control_open(mount, name, O_WRONLY);
    if (file < 0)
        return file;

    const int error = write_all(file, value, strlen(value));
    return close(file) == 0 ? error : -errno;
}

/* What the directories' budgets take of the mount, or 0 if that cannot be told. */
static uint64_t reserved_bytes(const char *mount)
{
    struct budget_list budgets = {0};
    uint64_t bytes = 0;

    if (budgets_read(mount, &budgets) == 0) {
        for (size_t i = 0; i < budgets.count; i++)
            bytes += budgets.items[i].counters.size_bytes;
    }
    budgets_free(&budgets);
    return bytes;
}

static int change(const char *mount, const char *name, const char *value)
{
    const int error = write_setting(mount, name, value);

    if (!error)
        return 0;
    if (error == -EACCES)
        return report("only the owner of %s may change its settings", mount);
    if (error == -ENOSPC && reserved_bytes(mount) > 0)
        return report("cannot set %s=%s: budgets take %s, and the rest needs 64K and room for all "
                      "that it cannot evict",
                      name, value, human_bytes(reserved_bytes(mount), (char[HUMAN_SIZE]){0}));
    if (error == -ENOSPC)
        return report("cannot set %s=%s: the policy cannot evict enough", name, value);
    return report("cannot set %s=%s: %s", name, value, strerror(-error));
}

/* Gives the first `count` settings their old values again. */
static void roll_back(const struct config *config, size_t count)
{
    for (const struct live_setting *setting = config->settings; count-- > 0; setting++) {
        if (setting->wanted)
            (void)change(config->mount, setting->name, setting->value); /* It reports. */
    }
}

static int apply(struct config *config, char *const *assignments)
{
    for (; *assignments; assignments++) {
        const int status = want(config, *assignments);
        if (status != 0)
            return status;
    }
    /* The directory's turn comes just before the mount's size, which like its own may evict. */
    for (size_t i = 0; i < config->count; i++) {
        const struct live_setting *setting = &config->settings[i];

        if ((i == config->count - 1 && directory_settings_apply(&config->directory) != 0) ||
            (setting->wanted && change(config->mount, setting->name, setting->wanted) != 0)) {
            roll_back(config, i);
            return STATUS_FAILED;
        }
    }
    return EXIT_SUCCESS;
}

/* Prints the settings in force in the directory, which has its budget's size and policy. */
static int print(const struct config *config)
{
    struct budget_list budgets = {0};
    char depth[DIRECTORY_VALUE_SIZE];

    const int error = budgets_read(config->mount, &budgets);
    const struct budget_stats *budget = budget_around(&budgets, config->below);
    for (size_t i = 0; i < config->count && !error; i++) {
        const struct live_setting *setting = &config->settings[i];

        if (budget && strcmp(setting->name, "size") == 0)
            printf("size=%" PRIu64 "\n", budget->counters.size_bytes);
        else if (budget && strcmp(setting->name, "policy") == 0)
            printf("policy=%s\n", budget->policy);
        else
            printf("%s=%s\n", setting->name, setting->value);
    }
    budgets_free(&budgets);
    if (error)
        return FAIL("cannot read the budgets of %s: %s", config->mount, strerror(-error));
    if (directory_setting_read(&config->directory, DIRECTORY_UNIT, depth) &&
        strspn(depth, "0123456789") == strlen(depth))
        printf("unit=%s\n", depth);
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    char *const *operands = invocation->operands;
    const char *directory = *operands && !is_assignment(*operands) ? *operands++ : NULL;
    struct config config = {0};

    if (directory && !strchr(directory, '/') && access(directory, F_OK) != 0)
        return FAIL("config: '%s' is neither a directory nor NAME=VALUE", directory);
    if (control_find_directory(directory, config.mount, config.below) != 0)
        return STATUS_FAILED;
    config.directory = (struct directory_settings){
        .path = directory ? directory : config.mount, .mount = config.mount, .below = config.below};

    const int error = load(&config);
    if (error)
        return FAIL("cannot read the settings of %s: %s", config.mount, strerror(-error));
    return *operands ? apply(&config, operands) : print(&config);
}

const struct command config_command = {
    .name = "config",
    .synopsis = "[DIR] [NAME=VALUE...]",
    .summary = "Show or change a live mount's settings, or a directory's budget",
    .most_operands = INT_MAX,
    .run = run,
};
