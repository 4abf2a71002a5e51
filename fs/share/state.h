/* The state of a share= mount, for the files of share/. Each part belongs to the file of its name.
 */
#pragma once

#include "fs/fs.h"
#include "fs/share/catalog.h"
#include "fs/share/changes.h"
#include "fs/share/claims.h"
#include "fs/share/copies.h"
#include "fs/share/drafts.h"
#include "fs/share/fetch.h"
#include "fs/share/link.h"
#include "fs/share/news.h"
#include "fs/share/path.h"
#include "fs/share/publish.h"
#include "fs/share/scripts.h"

struct share {
    struct fuse_lowlevel_ops local; /* the handlers of a mount that is not shared */
    struct share_counters counters;
    int64_t looked_ns; /* for input from the server */

    struct catalogs catalogs;
    struct changes changes;
    struct claims claims;
    struct copies copies;
    struct drafts drafts;
    struct fetches fetches;
    struct link link;
    struct listing *listings;
    struct publications publications;
};

/* The statuses of a request's answer, other than negative errnos. */
enum {
    ANSWER_FETCHED =
        1,             /* The copy of the path whose hash is the subject is as the server has it. */
    ANSWER_CHANGED,    /* The server has made the request's change. */
    ANSWER_SETTLED,    /* It has made the earlier change that the request waited for. */
    ANSWER_SCANNED,    /* The catalog that is the subject is complete. */
    ANSWER_CLASSIFIED, /* The server has said which names of a listing exist. */
};

/* Gives those that wait on the channel their answer, and serves them before anything else happens.
 */
static inline void answer_now(struct fs *fs, const void *channel, int status, uint64_t subject)
{
    requests_answer(fs, (uintptr_t)channel, (struct request_answer){status, subject});
    requests_serve_due(fs);
}

static inline int answer_of(fuse_req_t request)
{
    return request_state(fs_of(request))->answer.status;
}

/* If what the request waited for has failed: replies with the error, and returns true. */
static inline bool answer_is_failure(fuse_req_t request)
{
    const int status = answer_of(request);

    if (status < 0)
        fuse_reply_err(request, -status);
    return status < 0;
}

/* As copy_path, but returns false after replying with the error. */
static inline bool find_path(fuse_req_t request, const struct node *node, const char *name,
                             char path[static PATH_MAX])
{
    const int error = copy_path(node, name, path);

    if (error)
        fuse_reply_err(request, -error);
    return !error;
}
