/* The connection to SQLite: opening and closing it, writing batches, and reading rows. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/persist/batch.h"
#include "store/persist/internal.h"
#include "store/persist/persist.h"

/* Exclusive locking needs no shared memory, and lets no reader keep removed values in the log. */
#define PRAGMAS                                                                                    \
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = %d; PRAGMA trusted_schema = OFF;"         \
    "PRAGMA cell_size_check = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"         \
    "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -2048; PRAGMA max_page_count = %d;"

/*
 * Marks a new file as ours. The vacuum mode is set inside the transaction, because on its own it
 * would write a first page, and a crash could leave that without our mark.
 */
#define BRANDING                                                                                   \
    "BEGIN; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d; PRAGMA user_version = "  \
    "%d;"

const char *persist_explain(int error)
{
    switch (error) {
    case DAMAGED:
        return "it is damaged; restore it or start empty, after moving it and any -wal file away";
    case FOREIGN:
        return "it is not a ttlfs database; name a new file";
    case TOO_NEW:
        return "its format is of a newer ttlfs; upgrade, or name a new file";
    case IN_USE:
        return "it is in use by another mount or program; stop that, or name another file";
    case STILL_SAVING:
        return "the last mount is still saving it after 30 s; try again";
    case TOO_LARGE:
        return "it does not fit, even with all evicted that the policy allows; raise size=, or "
               "under disk= perhaps memory=";
    case MISPLACED:
        return "persist= and disk= cannot use each other's databases; mount it as it was made";
    case OVERCOMMITTED:
        return "its directories' budgets leave under 64K of the size; raise size=";
    case MOVED:
        return "it has been moved or removed; put it back, or copy the keys out";
    default:
        return strerror(-error);
    }
}

static int error_for(int result)
{
    switch (result & 0xff) {
    case SQLITE_OK:
    case SQLITE_DONE:
        return 0;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_BUSY:
        return IN_USE;
    case SQLITE_READONLY:
        return -EACCES;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return -(errno ?: EIO); /* sqlite3_system_errno is not set by a failed commit. */
    default:
        return DAMAGED;
    }
}

static int execute(const struct persist *persist, const char *sql)
{
    return error_for(sqlite3_exec(persist->database, sql, NULL, NULL, NULL));
}

static int take_number(void *number, int columns, char **texts, char **names)
{
    (void)columns, (void)names;
    *(int64_t *)number = strtoll(texts[0], NULL, 10);
    return 0;
}

static int ask(const struct persist *persist, const char *sql, int64_t *number)
{
    return error_for(sqlite3_exec(persist->database, sql, take_number, number, NULL));
}

/* Says whether closing the database leaves the log as it is, or empties it into the file. */
static int keep_log(const struct persist *persist, bool keeps)
{
    return error_for(
        sqlite3_db_config(persist->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keeps, NULL));
}

static int create_tables(const struct persist *persist)
{
    char branding[sizeof BRANDING + 32];

    snprintf(branding, sizeof branding, BRANDING, APPLICATION_ID, FORMAT_VERSION);
    int error = execute(persist, branding);
    if (!error)
        error = execute(persist, schema_creation);
    if (!error)
        error = execute(persist, "COMMIT");
    return error;
}

/* Prepares the statements from `first` up to, but not including, `end`. */
static int prepare(struct persist *persist, enum statement first, enum statement end)
{
    int error = 0;

    for (size_t i = first; i < end && !error; i++)
        error = error_for(sqlite3_prepare_v2(persist->database, statement_forms[i].sql, -1,
                                             &persist->statements[i], NULL));
    return error;
}

static int set_up(struct persist *persist)
{
    const char *vfs = wiping_memory_set_up() == SQLITE_OK ? wiping_vfs() : NULL;
    char pragmas[sizeof PRAGMAS + 32];

    snprintf(pragmas, sizeof pragmas, PRAGMAS, PAGE_BYTES, MOST_PAGES);
    if (!vfs)
        return -ENOMEM;
    if (strlen(persist->path) + sizeof "-journal" > (size_t)sqlite3_vfs_find(vfs)->mxPathname)
        return -ENAMETOOLONG;
    int error = error_for(sqlite3_open_v2(persist->path, &persist->database,
                                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs));
    if (!error && persist->had_log)
        error = log_inspect(persist);
    if (!error)
        error = keep_log(persist, persist->had_log);
    if (!error)
        error = execute(persist, pragmas);
    /* The version is checked again, since the log may have one that the header does not show yet.
     */
    if (!error)
        error = ask(persist, "PRAGMA user_version", &persist->version);
    if (!error && persist->version > FORMAT_VERSION)
        return TOO_NEW;
    if (!error && persist->version < 1) {
        error = lseek(persist->file, 0, SEEK_END) == 0 ? create_tables(persist) : DAMAGED;
        persist->version = FORMAT_VERSION;
    }
    if (error)
        return error;
    return prepare(persist, GET_MOUNT, STATEMENTS);
}

int persist_open(const char *path, const struct watcher *watcher, struct persist **opened)
{
    struct persist *persist = calloc(1, sizeof *persist);
    if (!persist)
        return -ENOMEM;
    persist->file = -1;
    persist->path = strdup(path);

    int error = persist->path ? lock_file(persist, watcher) : -ENOMEM;
    if (!error)
        error = set_up(persist);
    if (error)
        (void)persist_close(persist, false);
    else
        *opened = persist;
    return error;
}

int persist_accept(struct persist *persist)
{
    int error = lock_make_private(persist);
    if (!error)
        error = execute(persist, "PRAGMA journal_mode = WAL");

    /* Migrating waits until now, so that a database that is refused is left as it was. */
    if (!error && persist->version < FORMAT_VERSION)
        error = execute(persist, schema_migration);
    if (!error)
        error = prepare(persist, PUT_MOUNT, GET_MOUNT);

    persist->is_accepted = persist->has_leftovers = !error;
    return error;
}

int persist_close(struct persist *persist, bool is_saved)
{
    int error = 0;

    if (persist->is_accepted) {
        error = persist_wipe(persist);
        const int log_error = keep_log(persist, error || !is_saved);
        if (log_error)
            error = log_error;
    }
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(persist->statements[i]);
    if (sqlite3_close(persist->database) != SQLITE_OK && !error)
        error = -EIO;
    if (persist->was_made && !persist->is_accepted && unlink(persist->path) != 0 && !error)
        error = -errno;
    if (persist->file >= 0)
        close(persist->file);
    batch_free(&persist->batch);
    free(persist->path);
    free(persist);
    return error;
}

static int run(const struct persist *persist, enum statement statement, const struct row *row)
{
    const struct statement_form *form = &statement_forms[statement];
    sqlite3_stmt *prepared = persist->statements[statement];
    int result = SQLITE_OK;
    int column = 1;

    for (int i = 0; i < form->numbers - form->added; i++)
        result |= sqlite3_bind_int64(prepared, column++, row->numbers[i]);
    for (int i = 0; i < form->blobs; i++)
        result |= sqlite3_bind_blob64(prepared, column++, row->blobs[i].data, row->blobs[i].length,
                                      SQLITE_STATIC);
    if (form->blobs)
        result |= sqlite3_bind_int64(prepared, column++, row_checksum(statement, row));
    for (int i = form->numbers - form->added; i < form->numbers; i++)
        result |= sqlite3_bind_int64(prepared, column++, row->numbers[i]);
    if (statement == PUT_CHUNK || statement == PUT_ATTRIBUTE)
        result |= sqlite3_bind_zeroblob(prepared, column, wiping_padding(row));

    if (result == SQLITE_OK)
        result = sqlite3_step(prepared);
    const int error = error_for(result);
    sqlite3_reset(prepared);
    return error;
}

static bool is_in_transaction(const struct persist *persist)
{
    return !sqlite3_get_autocommit(persist->database);
}

static int commit(const struct persist *persist)
{
    int64_t pages = 0;
    off_t old_bytes = 0;
    int error = ask(persist, "PRAGMA page_count", &pages);

    if (!error)
        error = room_take(persist, pages * PAGE_BYTES, &old_bytes);
    if (error)
        return error;
    error = execute(persist, "COMMIT");
    if (error)
        room_give_back(persist, old_bytes);
    return error;
}

int persist_write(struct persist *persist, bool is_last)
{
    int error = 0;

    if (persist->batch.length > 0 && !is_in_transaction(persist)) {
        persist->has_leftovers = true;
        error = lock_is_on_path(persist) ? execute(persist, "BEGIN IMMEDIATE") : MOVED;
        if (!error && persist->starts_afresh)
            error = execute(persist, schema_emptying);
    }
    for (size_t position = 0; position < persist->batch.length && !error;) {
        struct row row = {0};
        const enum statement statement = batch_read(&persist->batch, &position, &row);
        error = run(persist, statement, &row);
    }
    batch_clear(&persist->batch);
    if (error || !is_last)
        return error;
    if (!lock_is_on_path(persist))
        return MOVED;
    return is_in_transaction(persist) ? commit(persist) : 0;
}

int persist_abort(const struct persist *persist)
{
    return is_in_transaction(persist) ? execute(persist, "ROLLBACK") : 0;
}

static int empty_log(const struct persist *persist)
{
    return error_for(
        sqlite3_wal_checkpoint_v2(persist->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));
}

/*
 * Cuts the free pages off the file, by switching to the full vacuum mode and back.
 * incremental_vacuum would take time in the square of their number. If a crash leaves the full mode
 * on, every commit vacuums, which is only slower.
 */
static int vacuum(const struct persist *persist)
{
    int64_t free_pages = 0;
    int error = ask(persist, "PRAGMA freelist_count", &free_pages);

    if (error || free_pages == 0)
        return error;
    error = execute(persist, "PRAGMA auto_vacuum = FULL; PRAGMA auto_vacuum = INCREMENTAL");
    if (error)
        return error;
    return empty_log(persist);
}

int persist_wipe(struct persist *persist)
{
    if (!persist->has_leftovers)
        return 0;
    /* On a full disk, the room that the log gives up is what the vacuum needs. */
    int error = empty_log(persist);
    if (!error)
        error = vacuum(persist);
    if (error)
        (void)empty_log(persist);
    room_reserve(persist);
    persist->has_leftovers = error != 0;
    return error;
}

const char *database_log_path(const struct persist *persist)
{
    return sqlite3_filename_wal(sqlite3_db_filename(persist->database, "main"));
}

/*
 * Compares the schema's text with ours, because damage can turn it into another that SQLite
 * accepts.
 */
static int check_schema(const struct persist *persist)
{
    char *sql = sqlite3_mprintf("SELECT instr(group_concat(sql || ';', ''), %Q) IS 1"
                                " FROM sqlite_schema",
                                persist->version == 1 ? schema_of_format_1 : schema_creation);
    int64_t is_ours = 0;
    const int error = sql ? ask(persist, sql, &is_ours) : -ENOMEM;

    sqlite3_free(sql);
    if (error)
        return error;
    return is_ours ? 0 : DAMAGED;
}

static int take_verdict(void *is_sound, int columns, char **texts, char **names)
{
    (void)columns, (void)names;
    *(bool *)is_sound = texts[0] && strcmp(texts[0], "ok") == 0;
    return 0;
}

int database_check(const struct persist *persist)
{
    bool is_sound = false;
    const int error = error_for(sqlite3_exec(persist->database, "PRAGMA integrity_check(1)",
                                             take_verdict, &is_sound, NULL));

    if (error)
        return error;
    return is_sound ? check_schema(persist) : DAMAGED;
}

int database_query(const struct persist *persist, enum statement statement, uint32_t slot)
{
    return error_for(sqlite3_bind_int64(persist->statements[statement], 1, slot));
}

int database_next(const struct persist *persist, enum statement statement, struct row *row)
{
    const struct statement_form *form = &statement_forms[statement];
    sqlite3_stmt *prepared = persist->statements[statement];
    const int result = sqlite3_step(prepared);
    int column = 0;

    if (result != SQLITE_ROW) {
        const int error = error_for(result);
        sqlite3_reset(prepared);
        return error;
    }
    for (int i = 0; i < form->numbers - form->added; i++)
        row->numbers[i] = sqlite3_column_int64(prepared, column++);
    for (int i = 0; i < form->blobs; i++, column++) {
        row->blobs[i].data = sqlite3_column_blob(prepared, column) ?: "";
        row->blobs[i].length = (size_t)sqlite3_column_bytes(prepared, column);
    }
    if (sqlite3_errcode(persist->database) == SQLITE_NOMEM)
        return -ENOMEM;

    const int64_t checksum = sqlite3_column_int64(prepared, column++);
    for (int i = form->numbers - form->added; i < form->numbers; i++)
        row->numbers[i] = persist->version == 1 ? 0 : sqlite3_column_int64(prepared, column++);
    return checksum == row_checksum(statement, row) ? 1 : DAMAGED;
}
