/* All that is said to SQLite. */
#include <stdio.h>
#include <unistd.h>

#include "store/persist/internal.h"

/* Exclusive locking needs no shared memory, and lets no reader keep removed values in the log. */
#define HABITS                                                                                     \
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = %d; PRAGMA trusted_schema = OFF;"         \
    "PRAGMA cell_size_check = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"         \
    "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -2048; PRAGMA max_page_count = %d;"

/* Outside the transaction, the vacuum mode would write a page that a crash could leave unbranded.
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
        return "it does not fit, even with all evicted that the policy allows; raise size=";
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
        return -(errno ?: EIO); /* sqlite3_system_errno misses a failed commit. */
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

static int keep_log(const struct persist *persist, bool keeps)
{
    return error_for(
        sqlite3_db_config(persist->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keeps, NULL));
}

static int create_tables(const struct persist *persist)
{
    char branding[sizeof BRANDING + 32];

    snprintf(branding, sizeof branding, BRANDING, APPLICATION_ID, FORMAT_VERSION);
    return execute(persist, branding) ?: execute(persist, schema_creation) ?: execute(persist, "COMMIT");
}

static int set_up(struct persist *persist)
{
    const char *vfs = forget_set_up() == SQLITE_OK ? wiping_vfs() : NULL;
    char habits[sizeof HABITS + 32];
    int64_t version = 0;

    snprintf(habits, sizeof habits, HABITS, PAGE_BYTES, MOST_PAGES);
    if (!vfs)
        return -ENOMEM;
    if (strlen(persist->path) + sizeof "-journal" > (size_t)sqlite3_vfs_find(vfs)->mxPathname)
        return -ENAMETOOLONG;
    int error = error_for(sqlite3_open_v2(persist->path, &persist->database,
                                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs));
    if (!error && persist->had_log)
        error = log_inspect(persist);
    /* The log may have a version that the header does not show yet. */
    error = error ?: keep_log(persist, persist->had_log) ?: execute(persist, habits)
                  ?: ask(persist, "PRAGMA user_version", &version);
    if (!error && version > FORMAT_VERSION)
        return TOO_NEW;
    if (!error && version != FORMAT_VERSION)
        error = lseek(persist->file, 0, SEEK_END) == 0 ? create_tables(persist) : DAMAGED;

    for (size_t i = 0; i < STATEMENTS && !error; i++)
        error = error_for(sqlite3_prepare_v2(persist->database, statement_forms[i].sql, -1,
                                             &persist->statements[i], NULL));
    return error;
}

int persist_open(const char *path, const struct watcher *watcher, struct persist **opened)
{
    struct persist *persist = calloc(1, sizeof *persist);
    if (!persist)
        return -ENOMEM;
    persist->file = -1;
    persist->path = strdup(path);

    const int error = persist->path ? claim_file(persist, watcher) ?: set_up(persist) : -ENOMEM;
    if (error)
        (void)persist_close(persist, false);
    else
        *opened = persist;
    return error;
}

int persist_accept(struct persist *persist)
{
    const int error = claim_privacy(persist) ?: execute(persist, "PRAGMA journal_mode = WAL");

    persist->is_accepted = persist->has_leftovers = !error;
    return error;
}

int persist_close(struct persist *persist, bool is_saved)
{
    int error = 0;

    if (persist->is_accepted) {
        error = persist_wipe(persist);
        error = keep_log(persist, error || !is_saved) ?: error;
    }
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(persist->statements[i]);
    if (sqlite3_close(persist->database) != SQLITE_OK)
        error = error ?: -EIO;
    if (persist->was_made && !persist->is_accepted && unlink(persist->path) != 0)
        error = error ?: -errno;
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

    for (int i = 0; i < form->numbers; i++)
        result |= sqlite3_bind_int64(prepared, column++, row->numbers[i]);
    for (int i = 0; i < form->blobs; i++)
        result |= sqlite3_bind_blob64(prepared, column++, row->blobs[i].data, row->blobs[i].length,
                                      SQLITE_STATIC);
    if (form->blobs)
        result |= sqlite3_bind_int64(prepared, column, row_checksum(statement, row));
    if (statement == PUT_CHUNK || statement == PUT_ATTRIBUTE)
        result |= sqlite3_bind_zeroblob(prepared, column + 1, wiping_padding(row));

    const int error = error_for(result ?: sqlite3_step(prepared));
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
        error = claim_stands(persist) ? execute(persist, "BEGIN IMMEDIATE") : MOVED;
        if (!error && persist->starts_afresh)
            error = execute(persist, schema_emptying);
    }
    for (size_t position = 0; position < persist->batch.length && !error;) {
        struct row row = {0};
        const enum statement statement = batch_read(&persist->batch, &position, &row);
        error = run(persist, statement, &row);
    }
    batch_clear(&persist->batch);
    if (!error && is_last && !claim_stands(persist))
        error = MOVED;
    return !error && is_last && is_in_transaction(persist) ? commit(persist) : error;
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
 * incremental_vacuum would take time in the square of the free pages; a commit in the full mode
 * does not. If a crash leaves that mode on, every commit vacuums, which is only slower.
 */
static int vacuum(const struct persist *persist)
{
    int64_t free_pages = 0;
    const int error = ask(persist, "PRAGMA freelist_count", &free_pages);

    if (error || free_pages == 0)
        return error;
    return execute(persist, "PRAGMA auto_vacuum = FULL; PRAGMA auto_vacuum = INCREMENTAL")
               ?: empty_log(persist);
}

int persist_wipe(struct persist *persist)
{
    if (!persist->has_leftovers)
        return 0;
    /* On a full disk, the room that the log gives up is what the vacuum needs. */
    const int error = empty_log(persist) ?: vacuum(persist);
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

/* SQLite would take many a misspelt schema for another that is valid. */
static int check_schema(const struct persist *persist)
{
    char *sql = sqlite3_mprintf("SELECT instr(group_concat(sql || ';', ''), %Q) IS 1"
                                " FROM sqlite_schema",
                                schema_creation);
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
    for (int i = 0; i < form->numbers; i++)
        row->numbers[i] = sqlite3_column_int64(prepared, column++);
    for (int i = 0; i < form->blobs; i++, column++) {
        row->blobs[i].data = sqlite3_column_blob(prepared, column) ?: "";
        row->blobs[i].length = (size_t)sqlite3_column_bytes(prepared, column);
    }
    if (sqlite3_errcode(persist->database) == SQLITE_NOMEM)
        return -ENOMEM;
    return sqlite3_column_int64(prepared, column) == row_checksum(statement, row) ? 1 : DAMAGED;
}
