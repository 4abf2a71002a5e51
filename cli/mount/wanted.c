#include "cli/mount/wanted.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/option_list.h"
#include "common/record_path.h"
#include "common/text/parse.h"
#include "common/util.h"

/* The options that keep keys somewhere beyond the daemon's memory. */
static const char *const lasting_options[] = {"persist", "disk", "share"};

bool wanted_option(const char *name, char value[static PATH_MAX])
{
    const char *options = getenv("TTLFS_OPTIONS");
    bool is_found = false;

    if (!options)
        return false;
    char *rest = strdupa(options);
    for (char *item; (item = option_list_next(&rest));) {
        const char *given = option_list_take_value(item);
        if (text_is(item, name)) {
            snprintf(value, PATH_MAX, "%s", given);
            is_found = true;
        }
    }
    return is_found;
}

static bool has_record_at_or_above(const char *directory)
{
    char path[PATH_MAX];
    bool is_found = false;

    const int records = record_directory(path) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (records < 0)
        return false;
    snprintf(path, sizeof path, "%s", directory);
    for (char *mount = path; !is_found && strlen(mount) > 1; mount = dirname(mount)) {
        char name[RECORD_NAME_SIZE];

        record_name(mount, name);
        is_found = faccessat(records, name, F_OK, 0) == 0;
    }
    close(records);
    return is_found;
}

bool wanted_to_last(const char *directory)
{
    char value[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(lasting_options); i++) {
        if (wanted_option(lasting_options[i], value))
            return true;
    }
    return has_record_at_or_above(directory);
}
