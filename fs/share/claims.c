#include "fs/share/claims.h"

#include <inttypes.h>
#include <sys/random.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/report.h"
#include "fs/share/state.h"

#define RENEWAL      (2 * SECOND)
#define WATCH_PERIOD (200 * MILLISECOND)

/* How many are renewed before requests get their turn. */
#define MOST_RENEWALS 256

int claims_begin(struct fs *fs)
{
    uint64_t *secret = &fs->share->claims.secret;

    if (getrandom(secret, sizeof *secret, 0) != sizeof *secret)
        return report("cannot get random bytes: %m");
    return 0;
}

static void make_token(struct fs *fs, char token[static TOKEN_SIZE])
{
    struct claims *claims = &fs->share->claims;

    snprintf(token, TOKEN_SIZE, "%016" PRIx64 "-%" PRIu64, claims->secret, ++claims->count);
}

void claims_name_scratch_key(struct fs *fs, char key[static SCRATCH_KEY_SIZE])
{
    char token[TOKEN_SIZE];

    make_token(fs, token);
    snprintf(key, SCRATCH_KEY_SIZE, "%s" OWN_KEYS "tmp/%s", fs->options.share.prefix, token);
}

static void format(const struct fs *fs, struct command *command, const char *script,
                   const char *path, const struct claim *claim, int64_t lifetime_ms)
{
    script_begin(fs, command, script, path);
    command_add(command, claim->key);
    command_add(command, claim->token);
    command_add_number(command, lifetime_ms);
}

struct claim *claim_new(struct fs *fs, enum claim_kind kind, const char *path,
                        struct command *command)
{
    const char *prefix = fs->options.share.prefix;
    const char *folder = kind == CLAIM_LOCK ? OWN_KEYS "locked/" : RESERVATION_KEYS;
    const size_t key_size = strlen(prefix) + strlen(folder) + strlen(path) + 1;
    struct claim *claim = calloc(1, sizeof *claim + key_size);

    if (!claim)
        return NULL;
    snprintf(claim->key, key_size, "%s%s%s", prefix, folder, path);
    make_token(fs, claim->token);
    claim->renewed_ns = fs->now.boot_ns;
    DL_APPEND(fs->share->claims.held, claim);
    format(fs, command, script_claim, path, claim, CLAIM_LIFETIME_MS);
    return claim;
}

static void set_lifetime(struct fs *fs, const struct claim *claim, int64_t lifetime_ms)
{
    struct command command;

    format(fs, &command, script_renew_claim, "", claim, lifetime_ms);
    link_tell(fs, &command);
}

void claim_free(struct fs *fs, struct claim *claim)
{
    DL_DELETE(fs->share->claims.held, claim);
    free_wiped(claim);
}

void claim_end(struct fs *fs, struct claim *claim)
{
    if (!claim)
        return;
    set_lifetime(fs, claim, 0);
    claim_free(fs, claim);
}

void claim_keep_as_lock(struct fs *fs, struct claim *claim, uint64_t handle, uint64_t watched_id)
{
    struct claims *claims = &fs->share->claims;

    claim->handle = handle;
    claim->watched_id = watched_id;
    if (watched_id && !claims->next_watch_ns)
        claims->next_watch_ns = fs->now.boot_ns + WATCH_PERIOD;
}

static bool has_stalled(const struct fs *fs, const struct claim *claim)
{
    const struct node *node = store_find(fs->store, claim->watched_id);
    struct stat status;

    if (!node || !node_parent(node))
        return true;
    store_stat(node, &status);
    return time_from_timespec(status.st_mtim) < fs->now.wall_ns - RUNNER_PATIENCE_MS * MILLISECOND;
}

int64_t claims_watch_due(struct fs *fs)
{
    struct claims *claims = &fs->share->claims;
    struct claim *claim;
    struct claim *next;

    if (claims->next_watch_ns && fs->now.boot_ns >= claims->next_watch_ns) {
        claims->next_watch_ns = 0;
        DL_FOREACH_SAFE (claims->held, claim, next) {
            if (claim->watched_id && has_stalled(fs, claim))
                claim_end(fs, claim);
            else if (claim->watched_id)
                claims->next_watch_ns = fs->now.boot_ns + WATCH_PERIOD;
        }
    }
    return claims->next_watch_ns ? claims->next_watch_ns : NEVER;
}

void claims_end_of(struct fs *fs, uint64_t handle)
{
    struct claim *claim;
    struct claim *next;

    DL_FOREACH_SAFE (fs->share->claims.held, claim, next) {
        if (claim->handle && (handle == 0 || claim->handle == handle))
            claim_end(fs, claim);
    }
}

int64_t claims_renew_due(struct fs *fs)
{
    struct claims *claims = &fs->share->claims;

    for (int count = 0; claims->held && link_is_up(fs); count++) {
        struct claim *claim = claims->held;

        if (claim->renewed_ns + RENEWAL > fs->now.boot_ns || count == MOST_RENEWALS)
            return claim->renewed_ns + RENEWAL;
        set_lifetime(fs, claim, CLAIM_LIFETIME_MS);
        claim->renewed_ns = fs->now.boot_ns;
        DL_DELETE(claims->held, claim);
        DL_APPEND(claims->held, claim);
    }
    return NEVER;
}
