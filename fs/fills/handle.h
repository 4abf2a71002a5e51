/* The records of open files and their handles, which the files of fills/ share. */
#pragma once

#include "fs/fs.h"

/* How long any read or fill is given from its open, before others stop waiting for it. */
#define BRIEF_WAIT (100 * MILLISECOND)

/* A question for the inspector about a fill, and about the caller that has met it, if any. */
struct inquiry {
    struct handle *handle;
    pid_t caller; /* a thread, or 0 */
    bool is_queued;
    bool is_answered;
    bool is_awaited; /* The caller waits for the answer, whatever that is. */
    bool is_reading; /* The caller waits for the end of the fill, unless it is related. */
    bool is_related; /* The fill may be waiting for the caller: see relation.h. */
    struct inquiry *prev, *next;
    struct inquiry *next_of_handle;
};

/* What the inspector has found out about the process that began a fill. */
struct opener {
    pid_t process; /* 0 until it is known */
    bool has_ended;
    bool had_as_output; /* at the last look */
    bool redirects;     /* It outlasts the look: a shell moves its output for single commands. */
    bool is_confirmed;  /* as a redirect, and not a log that was seen before its `2>&1` */
    bool is_settled;    /* It has had its time to turn out to be a redirect. */
};

struct handle {
    struct open_file *file;
    store_handle mode;
    pid_t thread; /* 0 if it is in a pid namespace that we cannot see into */
    int64_t opened_ns;
    struct handle **list; /* one of the file's */
    struct handle *prev, *next;

    /* The rest is for fills. */
    bool is_write_only;
    bool is_direct;    /* It bypasses the page cache, so its writes lock no pages. */
    bool has_failed;   /* in its last write */
    int64_t closed_ns; /* when its RELEASE came, which may wait to put its value in place; or 0 */
    struct node *aside;
    struct opener opener;
    struct inquiry own_inquiry;
    struct inquiry *callers_inquiries;

    int stage;
    int64_t due_ns;
    struct handle *prev_watched, *next_watched;
};

struct open_file {
    struct node *node; /* An open node neither moves nor goes. */
    struct open_file *next;
    struct handle *fills, *readers, *others; /* each oldest first */

    bool has_waiters;
    int64_t writer_arrived_ns; /* A writer has been waiting since then, */
    int64_t writer_until_ns;   /* and will until then at most. Later readers queue behind it. */

    bool has_had_aside;      /* so the kernel's idea of its size and contents cannot be trusted */
    int64_t size_doubted_ns; /* when that size last could not be corrected */
    int64_t written_ns;
    int64_t started_deadline_ns; /* if its TTL was started in mid-fill; otherwise 0 */
};

/* Returns null if the node is not open. */
struct open_file *open_file_find(const struct fs *fs, const struct node *node);

/* In place of a reply: serves the request again when the file is woken, or at `until_ns`. */
void open_file_wait(fuse_req_t request, struct open_file *file, int64_t until_ns, bool as_writer);
void open_file_wake(struct fs *fs, struct open_file *file);

/* Until when the file's readers, other than this thread, should not be disturbed; or 0. */
int64_t open_file_read_until(const struct fs *fs, const struct open_file *file, pid_t thread);

/* When others stop waiting for the handle if it is a redirect, and if it is not. */
static inline int64_t handle_long_end(const struct fs *fs, const struct handle *handle)
{
    return time_after(handle->opened_ns, fs->options.fill_wait_ns);
}

static inline int64_t handle_brief_end(const struct fs *fs, const struct handle *handle)
{
    return handle->opened_ns + MIN(BRIEF_WAIT, fs->options.fill_wait_ns);
}
