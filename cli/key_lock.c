/*
 * Keeping other ttlfs commands off a key. The lock is one byte of a control file, chosen by the
 * key's name, since the file may expire and be made again meanwhile.
 *
 * Anybody could hold all of a lock file that is open to all. So each user has their own, and takes
 * the common one as well only for a key that others could change anyway.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cli/place.h"

#define EVERYBODY ((uid_t)-1)

/* Returns a descriptor that holds the lock, or -1 with errno set. */
static int lock_in(const struct key *key, const char *name, off_t byte)
{
    const struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    const int file = openat(key->place.control, name, O_WRONLY | O_CLOEXEC);

    return file >= 0 && fcntl(file, F_OFD_SETLKW, &lock) == 0 ? file : -1;
}

/* The one user who can change the key, root aside, or EVERYBODY. */
static uid_t keeper_of(const struct key *key, const struct stat *directory)
{
    const mode_t others_write = S_IWGRP | S_IWOTH;
    const bool is_sticky = directory->st_mode & S_ISVTX;
    struct stat file;

    if (!(directory->st_mode & (S_IXGRP | S_IXOTH)))
        return directory->st_uid;
    if (fstatat(key->place.directory, key->name, &file, AT_SYMLINK_NOFOLLOW) != 0) {
        const mode_t mask = umask(0);

        umask(mask);
        file = (struct stat){.st_mode = DEFFILEMODE & ~mask,
                             .st_uid = is_sticky ? geteuid() : directory->st_uid};
    }
    const bool is_foreign = file.st_uid != directory->st_uid;
    const bool is_exposed = is_sticky ? is_foreign && directory->st_uid != 0
                                      : is_foreign || directory->st_mode & others_write;
    return is_exposed || file.st_mode & others_write ? EVERYBODY : file.st_uid;
}

/* Takes the second lock, if the keeper calls for one. Only root can act for another. */
static bool lock_for(struct key *key, uid_t keeper, off_t byte)
{
    char name[32] = CONTROL_LOCK_NAME;

    if (keeper != EVERYBODY && (keeper == 0 || geteuid() != 0))
        return true;
    if (keeper != EVERYBODY)
        snprintf(name, sizeof name, CONTROL_USER_LOCK "%u", keeper);
    key->locks[1] = lock_in(key, name, byte);
    return key->locks[1] >= 0;
}

int key_lock(struct key *key, enum key_lock purpose)
{
    struct stat directory;

    if (fstat(key->place.directory, &directory) != 0)
        return report("cannot lock %s: %m", key->path);
    const uint64_t hash = XXH64(key->name, strlen(key->name), directory.st_ino);
    const off_t byte = (off_t)(hash >> 3 << 1 | purpose);

    for (;; key_unlock(key)) {
        key->locks[0] = lock_in(key, CONTROL_OWN_LOCK, byte);
        key->locks[1] = -1;
        const uid_t keeper = key->locks[0] >= 0 ? keeper_of(key, &directory) : 0;

        if (key->locks[0] < 0 || !lock_for(key, keeper, byte))
            return report("cannot lock %s: %m", key->path);
        /* The key may have changed hands during the wait. */
        if (key->locks[1] < 0 || keeper_of(key, &directory) == keeper)
            return 0;
    }
}

void key_unlock(const struct key *key)
{
    close(key->locks[0]);
    if (key->locks[1] >= 0)
        close(key->locks[1]);
}
