/*
 * A draft is a file that is being filled on this host, and that others will see once it is
 * published: at the end of its fill, or by fsync or a rename before that. Only a draft may be
 * written to. While it lasts, this host sees it in place of whatever the server has.
 */
#pragma once

#include "fs/libfuse.h"

#define DRAFT_BUCKETS 1024

/* What must be true of the server's key for a value to be published. */
enum requirement {
    REQUIRE_NOTHING,
    REQUIRE_ABSENT,
    REQUIRE_RESERVED, /* The reservation is still ours, or else the name is free. */
    REQUIRE_PRESENT,
    REQUIRE_LINE,
};

struct draft {
    uint64_t node_id;
    char *path;          /* owned; null for a file that is staged or has been removed */
    struct claim *claim; /* the reservation of its name, or null */
    int64_t began_ns;
    bool is_dirty;         /* The server does not have its present value. */
    bool replaces;         /* It was opened to truncate, or has been published. */
    bool has_own_deadline; /* Its TTL or date was set during the fill. */
    int error;             /* why its value must not be published, or 0 */

    /* For the rename of a staged file. */
    enum requirement requirement;
    char *line; /* owned, or null */

    struct draft *next_in_bucket;
    struct draft *prev, *next;
};

struct drafts {
    struct draft *buckets[DRAFT_BUCKETS];
    struct draft *all;
    int64_t next_lapse_ns; /* of one that mknod made; or 0 */
};

/* Makes one that has no node yet, and must begin a fill or be freed. Returns null without memory.
 */
struct draft *draft_new(struct fs *fs, const char *path);
void draft_free(struct fs *fs, struct draft *draft);

/* The node has been made, or opened to truncate. If it has a draft already, the new one is freed.
 */
void draft_begin_fill(struct fs *fs, struct draft *draft, const struct node *node, bool truncates);

struct draft *draft_find(const struct fs *fs, const struct node *node);

/* The draft of a staged file, which is made when it is first needed. Returns null without memory.
 */
struct draft *draft_of_staged(struct fs *fs, const struct node *node);

/* Gives it another path, or none, and ends the reservation of the old one. */
void draft_move(struct fs *fs, struct draft *draft, const char *path);

/* After one of a held node's fills has ended: publishes it if it is whole, and ends it if it is
 * over. */
void draft_settle(struct fs *fs, struct draft *draft, struct node *node);

/* The server has reported a change of the path, or of all if it is null. */
void drafts_note_news(struct fs *fs, const char *path);

bool drafts_any_within(const struct fs *fs, const char *directory);

/* Adds their paths to the catalogs. */
void drafts_note_all(struct fs *fs);

/* Publishes the files that mknod made, and nobody has opened. Returns when to look again, or NEVER.
 */
int64_t drafts_lapse_due(struct fs *fs);

/* When the daemon ends. Fills that were cut short are not published. */
void drafts_end(struct fs *fs, bool were_files_closed);
