/*
 * The database's tables, and the statements on them. Each takes or gives some integers and then
 * some blobs. A row then has a checksum of those, since SQLite keeps none. The integers that format
 * 2 added to a node's row come last, after the checksum, and read as 0 in a row of format 1.
 *
 * All that is here is the stored format. Changing it takes a new version, and a migration.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define APPLICATION_ID 0x74746c66 /* "ttlf" */
#define FORMAT_VERSION 2

/* A value of up to this many bytes, without holes, lies in its node's row. */
#define MOST_INLINE_BYTES 1024

/* How NEVER is stored. */
#define STORED_NEVER (-1)

enum mount_column {
    MOUNT_ID,
    MOUNT_NODES,
    MOUNT_SAVED,
    MOUNT_SKEW,
    MOUNT_TICKS,
    MOUNT_TURNOVER,
    MOUNT_MAIN_END,
    MOUNT_SHARE_SHIFT,
    MOUNT_MODE, /* From here on, the options for the root. */
    MOUNT_UID,
    MOUNT_GID,
    MOUNT_TTL,
    MOUNT_IDLE,
    MOUNT_NUMBERS,
};

#define SHARE_SHIFT_UNIT 1e-15

enum node_column {
    NODE_ID,
    NODE_GENERATION,
    NODE_PARENT,
    NODE_MODE,
    NODE_UID,
    NODE_GID,
    NODE_ATIME,
    NODE_MTIME,
    NODE_CTIME,
    NODE_SIZE,
    NODE_EXPIRES,
    NODE_TTL,
    NODE_IDLE,
    NODE_CLOSED,
    NODE_FLAGS,
    NODE_RANK,
    NODE_PARTS,
    NODE_COST, /* From here on, added by format 2. */
    NODE_FILE,
    NODE_NUMBERS,
};

enum node_flag {
    FLAG_OWN_TTL = 1 << 0,
    FLAG_OWN_DATE = 1 << 1,
    FLAG_OWN_IDLE = 1 << 2,
    FLAG_OWN_PIN = 1 << 3,
    FLAG_PINNED = 1 << 4,
    FLAG_OWN_COST = 1 << 5,
};

/* The first columns of the tables for a node's chunks, attributes and links. */
enum part_column {
    PART_NODE,
    PART_POSITION,
    LINK_PARENT,
};

enum blob_column {
    BLOB_NAME, /* or a chunk's data, or the policy */
    BLOB_DATA,
    MOST_BLOBS,
};

struct blob {
    const char *data;
    size_t length;
};

struct row {
    int64_t numbers[NODE_NUMBERS];
    struct blob blobs[MOST_BLOBS];
};

enum statement {
    PUT_MOUNT,
    PUT_NODE,
    PUT_LINK,
    PUT_ATTRIBUTE,
    PUT_CHUNK,
    DROP_NODE,
    DROP_LINKS,
    DROP_ATTRIBUTES,
    DROP_CHUNKS, /* past one offset, up to another */
    GET_MOUNT,
    GET_DIRECTORIES,
    GET_NODES,
    GET_LINKS,
    GET_ATTRIBUTES,
    GET_CHUNKS,
    STATEMENTS,
};

struct statement_form {
    const char *sql;
    int numbers;
    int blobs; /* and if there are any, a checksum */
    int added; /* how many of the numbers, the last, come after the checksum */
};

extern const struct statement_form statement_forms[STATEMENTS];
extern const char schema_creation[];
extern const char schema_of_format_1[];
extern const char schema_migration[]; /* from format 1, which rewrites no row */
extern const char schema_emptying[];

int64_t row_checksum(enum statement statement, const struct row *row);
