/* Reading .ttlfs/stats. The daemon may be of another version, so unknown names are passed over. */
#include "cli/watch.h"

static void take(struct stats *stats, const char *name, const char *value)
{
    const struct {
        const char *name;
        uint64_t *number;
    } numbers[] = {{"pid", &stats->pid},
                   {"pid_namespace", &stats->pid_namespace},
#define X(counter, kind, meaning) {#counter, &stats->counters.counter},
                   STORE_COUNTERS(X)
#undef X
    };

    if (strcmp(name, "version") == 0)
        snprintf(stats->version, sizeof stats->version, "%s", value);
    if (strcmp(name, "policy") == 0)
        snprintf(stats->policy, sizeof stats->policy, "%s", value);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcmp(name, numbers[i].name) == 0)
            *numbers[i].number = strtoull(value, NULL, 10);
    }
}

bool stats_read(const char *mount, struct stats *stats)
{
    FILE *stream = watch_open_stream(mount, "stats", 0);
    char line[256];

    if (!stream)
        return false;
    *stats = (struct stats){0};
    for (char *value; (value = fgets(line, sizeof line, stream));) {
        const char *name = strsep(&value, " ");
        if (value)
            take(stats, name, text_trim(value));
    }
    const bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed;
}
