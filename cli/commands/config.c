/*
 * ttlfs config: shows the live settings, or changes several of them, all or none. The control
 * directory says which there are and the daemon what they take, so this knows neither.
 */
#include <dirent.h>

#include "cli/watch.h"

#define MOST_SETTINGS 32

struct live_setting {
    char name[NAME_MAX + 1];
    char value[64];     /* as it was found */
    const char *wanted; /* or null */
};

struct config {
    char mount[PATH_MAX];
    struct live_setting settings[MOST_SETTINGS];
    size_t count;
};

static bool is_setting(DIR *control, const char *name)
{
    struct stat status;

    return fstatat(dirfd(control), name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           status.st_mode & S_IWUSR &&
           strncmp(name, CONTROL_LOCK_NAME, strlen(CONTROL_LOCK_NAME)) != 0;
}

static bool load_setting(struct config *config, const char *name)
{
    struct live_setting *setting = &config->settings[config->count++];
    FILE *stream = watch_open_stream(config->mount, name, 0);

    if (!stream)
        return false;
    snprintf(setting->name, sizeof setting->name, "%s", name);
    const bool succeeded = fgets(setting->value, sizeof setting->value, stream);
    *strchrnul(setting->value, '\n') = '\0';
    return fclose(stream) == 0 && succeeded;
}

/* By name, but the size last: the policy decides what it evicts, and that cannot be undone. */
static int compare_settings(const void *left, const void *right)
{
    const char *a = ((const struct live_setting *)left)->name;
    const char *b = ((const struct live_setting *)right)->name;

    return (strcmp(a, "size") == 0) - (strcmp(b, "size") == 0) ?: strcmp(a, b);
}

/* Returns false with errno set. */
static bool load(struct config *config)
{
    const int file = watch_open(config->mount, ".", O_RDONLY | O_DIRECTORY);
    DIR *control = file < 0 ? NULL : fdopendir(file);
    bool succeeded = control;

    while (succeeded && config->count < MOST_SETTINGS) {
        errno = 0;
        const struct dirent *entry = readdir(control);
        if (!entry) {
            succeeded = errno == 0;
            break;
        }
        succeeded = !is_setting(control, entry->d_name) || load_setting(config, entry->d_name);
    }
    if (control)
        closedir(control);
    qsort(config->settings, config->count, sizeof *config->settings, compare_settings);
    return succeeded;
}

/* A directory with "=" in its name is told by a slash before that. */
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

static int change(const char *mount, const char *name, const char *value)
{
    const int file = watch_open(mount, name, O_WRONLY);
    const bool is_written = file >= 0 && write_all(file, value, strlen(value));

    if (file >= 0 && close(file) == 0 && is_written)
        return 0;
    if (errno == EACCES)
        return report("only the owner of %s may change its settings", mount);
    if (errno == ENOSPC)
        return report("cannot set %s=%s: the policy cannot evict enough", name, value);
    return report("cannot set %s=%s: %m", name, value);
}

static void restore(const struct config *config, size_t count)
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
    for (size_t i = 0; i < config->count; i++) {
        const struct live_setting *setting = &config->settings[i];

        if (setting->wanted && change(config->mount, setting->name, setting->wanted) != 0) {
            restore(config, i);
            return STATUS_FAILED;
        }
    }
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    char *const *operands = invocation->operands;
    const char *directory = *operands && !is_assignment(*operands) ? *operands++ : NULL;
    struct config config = {0};

    if (directory && !strchr(directory, '/') && access(directory, F_OK) != 0)
        return FAIL("config: '%s' is neither a directory nor NAME=VALUE", directory);
    if (watch_locate(directory, config.mount) != 0)
        return STATUS_FAILED;
    if (!load(&config))
        return FAIL("cannot read the settings of %s: %m", config.mount);
    if (*operands)
        return apply(&config, operands);
    for (size_t i = 0; i < config.count; i++)
        printf("%s=%s\n", config.settings[i].name, config.settings[i].value);
    return EXIT_SUCCESS;
}

const struct command config_command = {
    .name = "config",
    .synopsis = "[DIR] [NAME=VALUE...]",
    .summary = "Show or change a live mount's settings",
    .most_operands = INT_MAX,
    .run = run,
};
