/* Whatever follows the header of a `run` entry, replaying it stays within its block, and ends. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/process/io.h"
#include "cli/run/entry.h"
#include "tests/fuzz/fuzz.h"

#define NAME "name"

static struct entry entry;

/* The input is some bytes to lay over a good entry, and first where, and how large that is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char output[3 * CHUNK_BYTES];
    static const struct label label = {sizeof "label", "label"};
    uint32_t numbers[2];

    if (size < sizeof numbers)
        return 0;
    memcpy(numbers, data, sizeof numbers);
    const int file = memfd_create(NAME, MFD_CLOEXEC);

    entry_begin(&entry, file, NAME, &label);
    if (entry_append(&entry, STDOUT_FILENO, output, numbers[0] % sizeof output) != 0 ||
        entry_append(&entry, STDERR_FILENO, output, 1) != 0 ||
        entry_end(&entry, &(struct result){.status = 3}) != 0 ||
        pwrite(file, data + sizeof numbers, size - sizeof numbers,
               (off_t)(numbers[1] % sizeof output)) < 0)
        abort();

    const bool is_loaded = entry_load(&entry, file, NAME);
    if (is_loaded)
        (void)entry_time_left(&entry);
    const int status = is_loaded ? entry_replay(&entry) : -1;
    assert(size > sizeof numbers || status == 3);
    if (is_loaded)
        close(file);
    return 0;
}
