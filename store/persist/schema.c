#include "store/persist/schema.h"

#include <endian.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define IS_DIRECTORY "mode & 61440 = 16384"

#define SCHEMA(added_columns)                                                                      \
    "CREATE TABLE mount (id INTEGER PRIMARY KEY, nodes INT, saved INT, skew INT,"                  \
    " ticks INT, turnover INT, main_end INT, share_shift INT,"                                     \
    " mode INT, uid INT, gid INT, ttl INT, idle INT, policy BLOB, checksum INT);"                  \
    "CREATE TABLE node (id INTEGER PRIMARY KEY, generation INT, parent INT,"                       \
    " mode INT, uid INT, gid INT, atime INT, mtime INT, ctime INT, size INT,"                      \
    " expires INT, ttl INT, idle INT, closed INT, flags INT, rank INT, parts INT,"                 \
    " name BLOB, data BLOB, checksum INT" added_columns ");"                                       \
    "CREATE INDEX directory ON node (id) WHERE " IS_DIRECTORY ";"                                  \
    "CREATE TABLE link (node INT, position INT, parent INT, name BLOB, checksum INT,"              \
    " UNIQUE (node, position));"                                                                   \
    "CREATE TABLE attribute (node INT, position INT, name BLOB, data BLOB, checksum INT,"          \
    " padding BLOB, UNIQUE (node, position));"                                                     \
    "CREATE TABLE chunk (node INT, position INT, data BLOB, checksum INT,"                         \
    " padding BLOB, UNIQUE (node, position));"

#define NODE_ADDED (NODE_NUMBERS - NODE_COST)

const char schema_creation[] = SCHEMA(", cost INT, file INT");
const char schema_of_format_1[] = SCHEMA("");

const char schema_migration[] = "BEGIN IMMEDIATE; ALTER TABLE node ADD COLUMN cost INT;"
                                "ALTER TABLE node ADD COLUMN file INT;"
                                "PRAGMA user_version = 2; COMMIT;";

const char schema_emptying[] =
    "DELETE FROM node; DELETE FROM link; DELETE FROM attribute; DELETE FROM chunk;";

const struct statement_form statement_forms[STATEMENTS] = {
    [PUT_MOUNT] = {"REPLACE INTO mount VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?, ?, ?)", MOUNT_NUMBERS, 1,
                   0},
    [PUT_NODE] = {"REPLACE INTO node VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?, ?,?, ?, ?,?)",
                  NODE_NUMBERS, 2, NODE_ADDED},
    [PUT_LINK] = {"INSERT INTO link VALUES (?,?,?, ?, ?)", 3, 1, 0},
    [PUT_ATTRIBUTE] = {"INSERT INTO attribute VALUES (?,?, ?,?, ?, ?)", 2, 2, 0},
    [PUT_CHUNK] = {"INSERT INTO chunk VALUES (?,?, ?, ?, ?)", 2, 1, 0},
    [DROP_NODE] = {"DELETE FROM node WHERE id = ?", 1, 0, 0},
    [DROP_LINKS] = {"DELETE FROM link WHERE node = ?", 1, 0, 0},
    [DROP_ATTRIBUTES] = {"DELETE FROM attribute WHERE node = ?", 1, 0, 0},
    [DROP_CHUNKS] = {"DELETE FROM chunk WHERE node = ? AND position > ? AND position <= ?", 3, 0,
                     0},
    [GET_MOUNT] = {"SELECT * FROM mount", MOUNT_NUMBERS, 1, 0},
    [GET_DIRECTORIES] = {"SELECT * FROM node WHERE " IS_DIRECTORY, NODE_NUMBERS, 2, NODE_ADDED},
    [GET_NODES] = {"SELECT * FROM node", NODE_NUMBERS, 2, NODE_ADDED},
    [GET_LINKS] = {"SELECT * FROM link WHERE node = ? ORDER BY position", 3, 1, 0},
    [GET_ATTRIBUTES] = {"SELECT * FROM attribute WHERE node = ? ORDER BY position DESC", 2, 2, 0},
    [GET_CHUNKS] = {"SELECT * FROM chunk WHERE node = ? ORDER BY position", 2, 1, 0},
};

int64_t row_checksum(enum statement statement, const struct row *row)
{
    const struct statement_form *form = &statement_forms[statement];
    uint64_t numbers[NODE_NUMBERS] = {0};
    int count = form->numbers;

    /* Added columns that end the row with zeros are left out, so format 1's checksums still hold.
     */
    while (count > form->numbers - form->added && row->numbers[count - 1] == 0)
        count--;
    for (int i = 0; i < count; i++)
        numbers[i] = htole64((uint64_t)row->numbers[i]);
    uint64_t sum = XXH3_64bits(numbers, (size_t)count * sizeof *numbers);
    for (int i = 0; i < form->blobs; i++)
        sum = XXH3_64bits_withSeed(row->blobs[i].data, row->blobs[i].length, sum);
    return (int32_t)sum;
}
