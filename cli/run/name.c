#include "cli/run/name.h"

#include <errno.h>
#include <limits.h>
#include <sha2.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/values.h"
#include "cli/process/environment.h"
#include "cli/process/io.h"
#include "common/report.h"
#include "common/util.h"

#define HEX_DIGITS "0123456789abcdef"

/* A tag and a length go before each field, so no two lists of fields read alike. */
static void add_field(SHA2_CTX *hash, char tag, const void *data, size_t length)
{
    const uint64_t prefix[] = {(uint64_t)tag, length};

    SHA256Update(hash, (const uint8_t *)prefix, sizeof prefix);
    SHA256Update(hash, data, length);
}

static void add_text(SHA2_CTX *hash, char tag, const char *text)
{
    add_field(hash, tag, text, strlen(text));
}

static void finish_in_hex(SHA2_CTX *hash, char *digits, size_t count)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    SHA256Final(digest, hash);
    for (size_t i = 0; i < count; i++)
        digits[i] = HEX_DIGITS[i % 2 ? digest[i / 2] & 0xf : digest[i / 2] >> 4];
    digits[count] = '\0';
}

void name_hash_scope(const char *scope, char digits[static SCOPE_DIGITS + 1])
{
    SHA2_CTX hash;

    SHA256Init(&hash);
    add_text(&hash, 's', scope);
    finish_in_hex(&hash, digits, SCOPE_DIGITS);
}

bool name_is_entry(const char *name)
{
    return strspn(name, HEX_DIGITS) == SCOPE_DIGITS && name[SCOPE_DIGITS] == '-' &&
           strspn(name + SCOPE_DIGITS + 1, HEX_DIGITS) == KEY_DIGITS && !name[ENTRY_NAME_SIZE - 1];
}

static void add_variable(SHA2_CTX *hash, const char *name)
{
    const char *value = getenv(name);

    add_text(hash, 'e', name);
    if (value)
        add_text(hash, 'v', value);
}

static int add_modtime(SHA2_CTX *hash, const char *given)
{
    char path[PATH_MAX];
    struct stat status;

    if (read_path("--modtime", given, path) != 0)
        return -1;
    add_text(hash, 'm', path);
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : report("--modtime: %s: %m", path);

    /* The size and identity catch a change within one tick of a coarse clock. */
    const int64_t facts[] = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                             (int64_t)status.st_ino, (int64_t)status.st_dev};
    add_field(hash, 't', facts, sizeof facts);
    return 0;
}

struct spool {
    SHA2_CTX *hash;
    int file;
};

static bool spool_chunk(void *context, int stream, const char *data, size_t length)
{
    const struct spool *spool = context;

    (void)stream;
    SHA256Update(spool->hash, (const uint8_t *)data, length);
    const int error = write_all(spool->file, data, length);
    if (error)
        report("cannot keep standard input: %s", strerror(-error));
    return !error;
}

/*
 * Hashes standard input, and replaces it with a copy for the program to read. It must be the last
 * field, since no length goes before it.
 */
static int add_input(SHA2_CTX *hash)
{
    struct spool spool = {hash, memfd_create("input", MFD_CLOEXEC)};
    if (spool.file < 0)
        return report("cannot keep standard input: %m");

    add_text(hash, 'i', "");
    if (drain_input(spool_chunk, &spool) != 0)
        return -1;
    if (lseek(spool.file, 0, SEEK_SET) != 0 || dup2(spool.file, STDIN_FILENO) < 0)
        return report("cannot keep standard input: %m");
    return close(spool.file);
}

/*
 * Whether the argument has a path such as /dev/fd/63, which `<(cmd)` gives. Such a path says
 * nothing of what will be read from it.
 */
static bool names_a_descriptor(const char *argument)
{
    static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *found = strstr(argument, prefixes[i]);
        if (found && strspn(found + strlen(prefixes[i]), "0123456789") > 0)
            return true;
    }
    return false;
}

int name_make(const struct invocation *invocation, char name[static ENTRY_NAME_SIZE])
{
    const char *given_scope = flag_value(invocation, RUN_SCOPE);
    const char *scope = given_scope ? given_scope : getenv_or_empty("TTLFS_SCOPE");
    const uid_t user = geteuid();
    SHA2_CTX hash;

    SHA256Init(&hash);
    add_field(&hash, 'u', &user, sizeof user);
    add_text(&hash, 's', scope);
    for (char *const *argument = invocation->program; *argument; argument++) {
        if (names_a_descriptor(*argument))
            return 1;
        add_text(&hash, 'a', *argument);
    }
    if (!flag_value(invocation, RUN_NO_CWD)) {
        char *directory = getcwd(NULL, 0);
        if (!directory)
            return 1; /* The working directory has been removed. */
        add_text(&hash, 'd', directory);
        free(directory);
    }
    for (size_t i = 0; i < invocation->use_count; i++) {
        const struct flag_use *use = &invocation->uses[i];
        if (use->flag == RUN_ENV)
            add_variable(&hash, use->value);
        else if (use->flag == RUN_MODTIME && add_modtime(&hash, use->value) != 0)
            return -1;
    }
    if (flag_value(invocation, RUN_STDIN) && add_input(&hash) != 0)
        return -1;

    name_hash_scope(scope, name);
    name[SCOPE_DIGITS] = '-';
    finish_in_hex(&hash, name + SCOPE_DIGITS + 1, KEY_DIGITS);
    return 0;
}
