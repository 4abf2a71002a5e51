/* Whatever follows the header of a `run` entry, replaying it stays within its block, and ends. */
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/process/io.h"
#include "cli/run/entry.h"
#include "cli/run/input.h"
#include "cli/run/request.h"
#include "common/protocol.h"
#include "tests/fuzz/fuzz.h"

static struct entry entry;
static struct request request = {.name = "name", .input_is_in_key = true};
static char path[PATH_MAX + 64];

static void clean_up(void)
{
    (void)unlink(path);
    *strrchr(path, '/') = '\0';
    (void)rmdir(path);
    (void)rmdir(request.directory);
}

static void set_up(void)
{
    snprintf(request.directory, sizeof request.directory, "/dev/shm/ttlfs-fuzz.XXXXXX");
    if (!mkdtemp(request.directory))
        abort();
    const int length =
        snprintf(path, sizeof path, "%s/" RUN_HOME "%u", request.directory, geteuid());
    if (mkdir(path, S_IRWXU) != 0 || atexit(clean_up) != 0)
        abort();
    snprintf(path + length, sizeof path - (size_t)length, "/%s", request.name);
}

/* The input is some bytes to lay over a good entry, and first where, and how large that is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char output[3 * CHUNK_BYTES];
    uint32_t numbers[2];

    if (size < sizeof numbers)
        return 0;
    if (!*path)
        set_up();
    memcpy(numbers, data, sizeof numbers);
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);

    entry_begin(&entry, file, &request);
    if (entry_append(&entry, STDOUT_FILENO, output, numbers[0] % sizeof output) != 0 ||
        entry_append(&entry, STDERR_FILENO, output, 1) != 0 ||
        entry_end(&entry, 3, INPUT_NONE) != 0 ||
        pwrite(file, data + sizeof numbers, size - sizeof numbers,
               (off_t)(numbers[1] % sizeof output)) < 0)
        abort();
    close(file);

    const bool is_open = entry_open(&entry, &request);
    if (is_open)
        (void)entry_age(&entry);
    const int status = is_open ? entry_replay(&entry) : -1;
    assert(size > sizeof numbers || status == 3);
    if (is_open)
        close(entry_take_file(&entry));
    return 0;
}
