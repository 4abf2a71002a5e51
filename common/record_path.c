#include "common/record_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/text/parse.h"

/* sudo may keep its caller's HOME. Root must not leave files there, nor take options from there. */
static bool has_borrowed_home(void)
{
    char home[PATH_MAX];
    struct stat status;

    return geteuid() == 0 && parse_path("~", home) == 0 && stat(home, &status) == 0 &&
           status.st_uid != 0;
}

bool record_directory(char path[static PATH_MAX])
{
    return parse_path(has_borrowed_home() ? "~root" RECORDS_BELOW_HOME : RECORDS_PATH, path) == 0 &&
           *path == '/';
}

void record_name(const char *mount, char name[static RECORD_NAME_SIZE])
{
    snprintf(name, RECORD_NAME_SIZE, "%016" PRIx64, (uint64_t)XXH3_64bits(mount, strlen(mount)));
}
