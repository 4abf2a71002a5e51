/*
 * A key's lock is one byte of a control file, chosen by a hash of the key's directory and name. The
 * key's own file would not do, since it may expire and be made again while it is locked.
 *
 * Any user could lock every byte of a file that is open to all, and so stop everybody's commands.
 * So each user has a lock file of their own, and locks the common one as well only for a key that
 * others could change anyway.
 */
#include "cli/keys/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/keys/server.h"
#include "common/clock.h"
#include "common/protocol.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define EVERYBODY ((uid_t)-1)

/* Waits to lock a byte of a control file. Returns the descriptor, or a negative errno. */
static int lock_in(const struct key *key, const char *name, off_t byte)
{
    const struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    const int file = openat(key->location.control, name, O_WRONLY | O_CLOEXEC);

    if (file < 0)
        return -errno;
    if (fcntl(file, F_OFD_SETLKW, &lock) == 0)
        return file;
    const int error = -errno;
    close(file);
    return error;
}

/*
 * Returns the key's keeper: the only user but root who can change it, or else EVERYBODY. A key that
 * is absent is judged as the file that this process would create.
 */
static uid_t keeper_of(const struct key *key, const struct stat *directory)
{
    const mode_t others_write = S_IWGRP | S_IWOTH;
    const bool is_sticky = directory->st_mode & S_ISVTX;
    struct stat file;

    if (!(directory->st_mode & (S_IXGRP | S_IXOTH)))
        return directory->st_uid;
    if (fstatat(key->location.directory, key->name, &file, AT_SYMLINK_NOFOLLOW) != 0) {
        const mode_t mask = umask(0);

        umask(mask);
        file = (struct stat){.st_mode = DEFFILEMODE & ~mask,
                             .st_uid = is_sticky ? geteuid() : directory->st_uid};
    }
    if (file.st_mode & others_write)
        return EVERYBODY;

    /* In a sticky directory, only the file's owner and the directory's can remove the file. */
    const bool is_foreign = file.st_uid != directory->st_uid;
    if (is_sticky)
        return is_foreign && directory->st_uid != 0 ? EVERYBODY : file.st_uid;
    return is_foreign || directory->st_mode & others_write ? EVERYBODY : file.st_uid;
}

/*
 * Takes a second lock if others may be changing the key: in the common file if everybody can, and
 * in the keeper's file if root is changing another user's key. Returns 0 or a negative errno.
 */
static int lock_shared(struct key_lock *lock, const struct key *key, uid_t keeper, off_t byte)
{
    char name[32] = CONTROL_LOCK_NAME;

    lock->shared_file = -1;
    if (keeper != EVERYBODY) {
        if (keeper == 0 || geteuid() != 0)
            return 0;
        snprintf(name, sizeof name, CONTROL_USER_LOCK "%u", keeper);
    }
    const int file = lock_in(key, name, byte);
    if (file < 0)
        return file;
    lock->shared_file = file;
    return 0;
}

static int lock_on_host(struct key_lock *lock, const struct key *key, enum lock_purpose purpose)
{
    struct stat directory;

    if (fstat(key->location.directory, &directory) != 0)
        return -errno;
    const uint64_t hash = XXH64(key->name, strlen(key->name), directory.st_ino);
    const off_t byte = (off_t)(hash >> 3 << 1 | purpose);

    for (;;) {
        lock->own_file = lock_in(key, CONTROL_OWN_LOCK, byte);
        if (lock->own_file < 0)
            return lock->own_file;

        const uid_t keeper = keeper_of(key, &directory);
        const int error = lock_shared(lock, key, keeper, byte);

        /* If the keeper changed during the wait, the second lock is in the wrong file. */
        if (!error && (lock->shared_file < 0 || keeper_of(key, &directory) == keeper))
            return 0;
        key_unlock(lock);
        if (error)
            return error;
    }
}

int key_lock(struct key_lock *lock, const struct key *key, enum lock_purpose purpose)
{
    if (key->location.is_shared && purpose == LOCK_TO_CHANGE) {
        *lock = (struct key_lock){-1, -1};
        return 0;
    }
    int error = lock_on_host(lock, key, purpose);
    if (error || !key->location.is_shared)
        return error;

    while ((error = server_try_lock(&key->location, lock->own_file, key->name, 0)) == -EBUSY)
        (void)nanosleep(&(struct timespec){.tv_nsec = SERVER_LOCK_NAP}, NULL);
    if (error)
        key_unlock(lock);
    return error;
}

void key_unlock(const struct key_lock *lock)
{
    if (lock->own_file >= 0)
        close(lock->own_file);
    if (lock->shared_file >= 0)
        close(lock->shared_file);
}
