#include "common/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

#define PERIOD (200 * MILLISECOND)

#define ERASE_LINE "\r\033[K"

struct progress progress_begin(void)
{
    const int64_t now_ns = clock_boot_ns();
    return (struct progress){.start_ns = now_ns, .due_ns = now_ns + PERIOD};
}

bool progress_is_due(struct progress *progress)
{
    const int64_t now_ns = clock_boot_ns();

    if (now_ns < progress->due_ns)
        return false;
    progress->due_ns = now_ns + PERIOD;
    return true;
}

void progress_show(struct progress *progress, const char *job, uint64_t done, uint64_t total)
{
    progress->is_shown = isatty(STDERR_FILENO);
    if (!progress->is_shown)
        return;
    fprintf(stderr, ERASE_LINE "ttlfs: %s, %" PRId64 " s", job,
            (clock_boot_ns() - progress->start_ns) / SECOND);
    if (total > 0)
        fprintf(stderr, ": %" PRIu64 " of %" PRIu64 " files", done, total);
}

void progress_end(const struct progress *progress)
{
    if (progress->is_shown)
        fputs(ERASE_LINE, stderr);
}
