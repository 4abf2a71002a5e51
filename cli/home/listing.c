#include "cli/home/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int visit_all(DIR *listing, const char *prefix, listing_visitor *visit, void *context)
{
    const size_t length = strlen(prefix);

    for (;;) {
        errno = 0;
        const struct dirent *file = readdir(listing);
        if (!file)
            return -errno;
        if (*file->d_name == '.' || strncmp(file->d_name, prefix, length) != 0)
            continue;
        const int error = visit(dirfd(listing), file->d_name, context);
        if (error && error != -ENOENT)
            return error;
    }
}

int listing_visit(int parent, const char *path, const char *prefix, listing_visitor *visit,
                  void *context)
{
    const int directory = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return errno == ENOENT ? 0 : -errno;

    DIR *listing = fdopendir(directory);
    if (!listing) {
        const int error = -errno;
        close(directory);
        return error;
    }
    const int error = visit_all(listing, prefix, visit, context);
    closedir(listing);
    return error;
}
