#include "fs/control/stats.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/text/escape.h"
#include "fs/fs.h"
#include "fs/ops/access.h"

static void print_persist_stats(const struct fs *fs, FILE *out)
{
    const struct persist_counters counters = writer_counters(fs);
    char error[CONTROL_ERROR_SIZE] = CONTROL_NO_ERROR;
    char path[ESCAPED_SIZE(PATH_MAX)];

    if (writer_error(fs))
        writer_explain(fs, error);
    escape_text(database_path(fs), path);
    fprintf(out, "persist_file %s\npersist_error %s\n", path, error);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    PERSIST_COUNTERS(X)
#undef X
}

static void print_disk_stats(const struct fs *fs, FILE *out)
{
    const struct disk_counters counters = disk_counters(fs->store);

#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    DISK_COUNTERS(X)
#undef X
}

void stats_print(const struct fs *fs, FILE *out)
{
    const struct counters counters = store_report(fs->store);

    fprintf(out, "version " TTLFS_VERSION "\npid %d\npid_namespace %" PRId64 "\npolicy %s\n",
            getpid(), control_pid_namespace(), store_settings(fs->store)->policy->name);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    STORE_COUNTERS(X)
#undef X
    if (database_of(fs))
        print_persist_stats(fs, out);
    if (disk_of(fs->store))
        print_disk_stats(fs, out);
    if (fs->share)
        share_print_stats(fs, out);
}

struct budget_listing {
    fuse_req_t request;
    FILE *out;
};

static void print_budget(void *context, const struct budget_report *budget)
{
    const struct budget_listing *listing = context;
    FILE *out = listing->out;

    /* The caller is told of no name that they could not find by listing directories. */
    if (!access_permits(listing->request, dentry_node(budget->dentry), 0, R_OK | X_OK))
        return;

    char *path = store_path(budget->dentry);
    char escaped[ESCAPED_SIZE(PATH_MAX)];

    /* A path that no system call could take is shown by its end. */
    escape_text(path ? path + strlen(path) - MIN(strlen(path), PATH_MAX) : "?", escaped);
    fprintf(out, "%s", budget->policy->name);
#define X(name, kind, meaning) fprintf(out, " %" PRIu64, budget->counters.name);
    BUDGET_COUNTERS(X)
#undef X
    fprintf(out, " %s\n", escaped);
    free(path);
}

void stats_print_budgets(fuse_req_t request, FILE *out)
{
#define X(name, kind, meaning) " " #name
    fputs("policy" BUDGET_COUNTERS(X) " path\n", out);
#undef X
    store_report_budgets(fs_of(request)->store, print_budget,
                         &(struct budget_listing){request, out});
}
