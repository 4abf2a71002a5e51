/* Walking a tree whose files may expire under our feet. */
#include <fts.h>

#include "cli/cli.h"

static int by_name(const FTSENT **first, const FTSENT **second)
{
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

static bool has_gone(int error)
{
    return error == ENOENT || error == ESTALE;
}

/* Another user's results are private, and no reason to fail on a mount that is shared. */
static bool is_private_home(const FTSENT *found)
{
    char name[32];

    if (found->fts_info != FTS_DNR || found->fts_statp->st_uid == geteuid())
        return false;
    snprintf(name, sizeof name, RUN_HOME "%u", found->fts_statp->st_uid);
    return strcmp(found->fts_name, name) == 0;
}

int walk(int top, bool (*visit)(const struct walked *file, void *context), void *context)
{
    FTS *tree =
        fchdir(top) == 0 ? fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_XDEV, by_name) : NULL;
    if (!tree)
        return FAIL("cannot read the directory: %m");

    int status = EXIT_SUCCESS;
    for (const FTSENT *found; errno = 0, found = fts_read(tree);) {
        const struct walked file = {
            .path = found->fts_path + (found->fts_level > 0 ? strlen("./") : 0),
            .access_path = found->fts_accpath,
            .status = found->fts_statp,
        };
        const int kind = found->fts_info;
        int error = kind == FTS_NS || kind == FTS_DNR || kind == FTS_ERR ? found->fts_errno : 0;

        if (!error && kind != FTS_DP && !visit(&file, context))
            error = errno;
        if (error && !has_gone(error) && !is_private_home(found))
            status = FAIL("%s: %s", file.path, strerror(error));
    }
    if (errno && !has_gone(errno))
        status = FAIL("cannot read the directory: %m");
    (void)fts_close(tree); /* It can only fail to return to a directory that has expired. */
    return status;
}
