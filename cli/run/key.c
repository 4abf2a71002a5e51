#include "cli/run/key.h"

#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/values.h"
#include "cli/process/environment.h"
#include "cli/process/io.h"
#include "cli/process/program.h"
#include "cli/run/explain.h"
#include "cli/run/request.h"
#include "common/clock.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

/* The parts that no flag adds: the command, its program, the user, the directory and the scope. */
#define IMPLIED_PARTS 5

static void add_number(SHA2_CTX *hash, int64_t number)
{
    const uint64_t bytes = htole64((uint64_t)number);
    name_add_field(hash, &bytes, sizeof bytes);
}

static void begin_hash(SHA2_CTX *hash, enum part_kind kind)
{
    SHA256Init(hash);
    add_number(hash, kind);
}

static struct key_part *add_part(struct run_key *key, enum part_kind kind, const char *subject)
{
    struct key_part *part = &key->parts[key->part_count++];

    *part = (struct key_part){.kind = kind, .subject = subject};
    return part;
}

/* Adds a part, and begins the hash from which the caller is to take its digest. */
static struct key_part *begin_part(struct run_key *key, enum part_kind kind, const char *subject,
                                   SHA2_CTX *hash)
{
    begin_hash(hash, kind);
    return add_part(key, kind, subject);
}

/* Adds a part that is its subject and a value, which may be null. */
static void add_named(struct run_key *key, enum part_kind kind, const char *subject,
                      const char *value)
{
    SHA2_CTX hash;
    struct key_part *part = begin_part(key, kind, subject, &hash);

    name_add_text(&hash, subject);
    if (value)
        name_add_text(&hash, value);
    SHA256Final(part->digest, &hash);
}

static void add_command(struct run_key *key, char *const *program)
{
    SHA2_CTX hash;
    struct key_part *part = begin_part(key, PART_COMMAND, "", &hash);

    for (char *const *argument = program; *argument; argument++)
        name_add_text(&hash, *argument);
    SHA256Final(part->digest, &hash);
}

/*
 * Both the path that was found and the one that its links lead to count. The pythons of two virtual
 * environments are one file, and two versions behind one link may have the same size and time.
 */
static void hash_program(const struct run_key *key, const char *name, char path[static PATH_MAX],
                         uint8_t digest[static SHA256_DIGEST_LENGTH])
{
    char target[PATH_MAX];
    struct stat status;
    SHA2_CTX hash;

    begin_hash(&hash, PART_PROGRAM);
    if (program_find(name, path, &status)) {
        name_add_text(&hash, path);
        name_add_text(&hash, realpath(path, target) ? target : "");
        add_number(&hash, status.st_size);
        if (!key->is_shared)
            add_number(&hash, time_from_timespec(status.st_mtim));
    }
    SHA256Final(digest, &hash);
}

static void add_program(struct run_key *key, const char *name)
{
    hash_program(key, name, key->program, add_part(key, PART_PROGRAM, key->program)->digest);
}

static void add_user(struct run_key *key)
{
    SHA2_CTX hash;
    struct key_part *part = begin_part(key, PART_USER, "", &hash);

    add_number(&hash, geteuid());
    SHA256Final(part->digest, &hash);
}

/*
 * Refuses a path that can never serve the flag. One that is missing is a value like any other, and
 * one that is out of this user's reach only keeps the call from being cached.
 */
static int check_tree(const char *flag, const char *path, bool needs_contents)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? 0
                   : report("%s: %s: %m", flag, path);
    if (needs_contents && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return report("%s: %s is neither a file nor a directory; for a stream, use --stdin", flag,
                      path);
    return 0;
}

static enum key_result add_tree(struct run_key *key, enum part_kind kind, const char *given)
{
    const bool is_by_contents = kind == PART_FILE;
    const char *flag = is_by_contents ? "--file" : "--modtime";
    char path[PATH_MAX];
    SHA2_CTX hash;

    if (read_path(flag, given, path) != 0 || check_tree(flag, path, is_by_contents) != 0)
        return KEY_FAILED;
    struct key_part *part = begin_part(key, kind, given, &hash);
    report_adding(NOT_CACHED);
    const int result = tree_hash(path, is_by_contents ? TREE_CONTENTS : TREE_STAMPS, &part->tree);
    report_adding("");
    if (result != 0)
        return KEY_IMPOSSIBLE;

    name_add_text(&hash, path);
    name_add_field(&hash, is_by_contents ? part->tree.contents : part->tree.stamps,
                   TREE_HASH_BYTES);
    SHA256Final(part->digest, &hash);
    return KEY_MADE;
}

struct spool {
    SHA2_CTX hash;
    int file;
};

static bool spool_chunk(void *context, int stream, const char *data, size_t length)
{
    struct spool *spool = context;

    (void)stream;
    SHA256Update(&spool->hash, (const uint8_t *)data, length);
    const int error = write_all(spool->file, data, length);
    if (error)
        report("cannot keep standard input: %s", strerror(-error));
    return !error;
}

/* Hashes standard input, and replaces it with a copy for the program to read. */
static int add_input(struct run_key *key)
{
    struct spool spool = {.file = memfd_create("input", MFD_CLOEXEC)};
    if (spool.file < 0)
        return report("cannot keep standard input: %m");

    struct key_part *part = begin_part(key, PART_INPUT, "", &spool.hash);
    if (drain_input(spool_chunk, &spool) != 0)
        return -1;
    SHA256Final(part->digest, &spool.hash);
    if (lseek(spool.file, 0, SEEK_SET) != 0 || dup2(spool.file, STDIN_FILENO) < 0)
        return report("cannot keep standard input: %m");
    return close(spool.file);
}

static enum key_result add_flags(struct run_key *key, const struct invocation *invocation)
{
    enum key_result result = KEY_MADE;

    for (size_t i = 0; i < invocation->use_count && result == KEY_MADE; i++) {
        const struct flag_use *use = &invocation->uses[i];

        if (use->flag == RUN_ENV)
            add_named(key, PART_VARIABLE, use->value, getenv(use->value));
        else if (use->flag == RUN_FILE)
            result = add_tree(key, PART_FILE, use->value);
        else if (use->flag == RUN_MODTIME)
            result = add_tree(key, PART_MODTIME, use->value);
    }
    if (result == KEY_MADE && flag_value(invocation, RUN_STDIN) && add_input(key) != 0)
        return KEY_FAILED;
    return result;
}

static int by_kind_and_digest(const void *left, const void *right)
{
    const struct key_part *a = left;
    const struct key_part *b = right;

    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return memcmp(a->digest, b->digest, sizeof a->digest);
}

/* Sorts the parts, and drops those that repeat. The command comes first. */
static void put_in_order(struct run_key *key)
{
    size_t kept = 1;

    qsort(key->parts, key->part_count, sizeof *key->parts, by_kind_and_digest);
    for (size_t i = 1; i < key->part_count; i++) {
        if (by_kind_and_digest(&key->parts[i], &key->parts[kept - 1]) != 0)
            key->parts[kept++] = key->parts[i];
    }
    key->part_count = kept;
}

static void spell_name(struct run_key *key)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX hash;

    SHA256Init(&hash);
    for (size_t i = 0; i < key->part_count; i++)
        SHA256Update(&hash, key->parts[i].digest, sizeof key->parts[i].digest);
    SHA256Final(digest, &hash);

    name_hash_text(key->scope, key->name, SCOPE_DIGITS);
    key->name[SCOPE_DIGITS] = '-';
    name_spell(key->parts[0].digest, key->name + SCOPE_DIGITS + 1, COMMAND_DIGITS);
    name_spell(digest, key->name + COMMAND_PREFIX_SIZE - 1, KEY_DIGITS);
}

/*
 * Whether an argument has a path such as /dev/fd/63, which `<(cmd)` gives. Such a path says nothing
 * of what will be read from it.
 */
static bool names_a_descriptor(char *const *program)
{
    static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};

    for (char *const *argument = program; *argument; argument++) {
        for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
            const char *found = strstr(*argument, prefixes[i]);
            if (found && strspn(found + strlen(prefixes[i]), "0123456789") > 0)
                return true;
        }
    }
    return false;
}

enum key_result run_key_make(struct run_key *key, const struct invocation *invocation)
{
    const char *given_scope = flag_value(invocation, RUN_SCOPE);

    key->scope = given_scope ? given_scope : getenv_or_empty("TTLFS_SCOPE");
    key->is_shared = flag_value(invocation, RUN_SHARED);
    key->directory = NULL;
    key->part_count = 0;
    key->parts = calloc(IMPLIED_PARTS + invocation->use_count, sizeof *key->parts);
    if (!key->parts)
        return report("%m");

    if (names_a_descriptor(invocation->program)) {
        explain("not cached: an argument names a descriptor, whose contents are in no key");
        return KEY_IMPOSSIBLE;
    }
    if (!flag_value(invocation, RUN_NO_CWD)) {
        key->directory = getcwd(NULL, 0);
        if (!key->directory) {
            explain("not cached: the working directory has no path: %m");
            return KEY_IMPOSSIBLE;
        }
        add_named(key, PART_DIRECTORY, key->directory, NULL);
    }
    add_command(key, invocation->program);
    add_program(key, invocation->program[0]);
    if (!key->is_shared)
        add_user(key);
    if (*key->scope)
        add_named(key, PART_SCOPE, key->scope, NULL);

    const enum key_result result = add_flags(key, invocation);
    if (result == KEY_MADE) {
        put_in_order(key);
        spell_name(key);
    }
    return result;
}

void run_key_free(struct run_key *key)
{
    free(key->parts);
    free(key->directory);
}

/*
 * A change matters if it can be undone, for the old key would then find a result made after it. The
 * stamps of a --modtime never come back, but its path can be missing again, or lead to the old file
 * again.
 */
static bool has_changed(const struct run_key *key, const struct key_part *part)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char path[PATH_MAX];

    if (part->kind == PART_FILE)
        return parse_path(part->subject, path) != 0 || !tree_is_untouched(path, &part->tree);
    if (part->kind == PART_MODTIME)
        return parse_path(part->subject, path) != 0 || !tree_has_same_root(path, &part->tree);
    if (part->kind != PART_PROGRAM || !*part->subject)
        return false;
    hash_program(key, part->subject, path, digest);
    return memcmp(digest, part->digest, sizeof digest) != 0;
}

const char *run_key_changed_file(const struct run_key *key)
{
    for (size_t i = 0; i < key->part_count; i++) {
        if (has_changed(key, &key->parts[i]))
            return key->parts[i].subject;
    }
    return NULL;
}
