#include "fs/share/share.h"

#include <inttypes.h>
#include <poll.h>

#include "common/report.h"
#include "common/text/escape.h"
#include "fs/share/handlers.h"
#include "fs/share/state.h"

/* While no reply is due, a run of hits is spared a system call each, by looking only this often. */
#define LOOK_PERIOD (50 * MICROSECOND)

int share_begin(struct fs *fs)
{
    if (!*fs->options.share.url)
        return 0;
    fs->share = calloc(1, sizeof *fs->share);
    if (!fs->share)
        return report("out of memory");
    copies_begin(fs);
    return link_begin(fs) == 0 ? claims_begin(fs) : -1;
}

void share_wrap_operations(struct fs *fs, struct fuse_lowlevel_ops *operations)
{
    fs->share->local = *operations;
    wrap_name_operations(operations);
    wrap_file_operations(operations);
    wrap_listing_operations(operations);
    wrap_rmdir_operation(operations);
    wrap_metadata_operations(operations);
    wrap_ioctl_operation(operations);
}

int share_descriptor(const struct fs *fs)
{
    return link_descriptor(fs);
}

static bool await_input(const struct fs *fs, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = link_descriptor(fs), .events = POLLIN}, 1, timeout_ms) > 0;
}

bool share_has_input(struct fs *fs)
{
    const int64_t now_ns = clock_boot_ns();

    if (!link_is_busy(fs) && now_ns - fs->share->looked_ns < LOOK_PERIOD)
        return false;
    fs->share->looked_ns = now_ns;
    return await_input(fs, 0);
}

void share_catch_up(struct fs *fs, bool has_input)
{
    if (has_input)
        link_receive(fs);
    link_check(fs);
}

int64_t share_run_timers(struct fs *fs)
{
    link_check(fs);
    const int64_t draft_ns = drafts_lapse_due(fs);
    const int64_t watch_ns = claims_watch_due(fs);
    const int64_t claim_ns = claims_renew_due(fs);
    const int64_t catalog_ns = catalogs_expire(fs, fs->now.boot_ns);
    const int64_t link_ns = link_run_timers(fs); /* last: it sends what the others have queued */

    return MIN(MIN(MIN(draft_ns, watch_ns), claim_ns), MIN(catalog_ns, link_ns));
}

bool share_is_installing(const struct fs *fs)
{
    return fs->share->copies.is_installing;
}

void share_print_stats(const struct fs *fs, FILE *out)
{
    struct share_counters counters = fs->share->counters;
    char url[ESCAPED_SIZE(ADDRESS_URL_SIZE)];
    char error[ESCAPED_SIZE(CONTROL_ERROR_SIZE)];

    counters.share_connected = link_is_up(fs);
    counters.share_pending = fs->share->changes.count;
    escape_text(fs->options.share.url, url);
    escape_text(link_fault(fs) ? link_fault(fs) : CONTROL_NO_ERROR, error);
    fprintf(out, "share_server %s\nshare_error %s\n", url, error);
#define X(name, kind, meaning) fprintf(out, #name " %" PRIu64 "\n", counters.name);
    SHARE_COUNTERS(X)
#undef X
}

static void drain(struct fs *fs)
{
    while (link_is_busy(fs)) {
        const int64_t due_ns = link_run_timers(fs);
        const int64_t timeout_ns = MIN(MAX(due_ns - fs->now.boot_ns, 0), SECOND);
        const bool has_input = await_input(fs, (int)howmany(timeout_ns, MILLISECOND));

        fs_read_clock(fs);
        share_catch_up(fs, has_input);
    }
}

int share_end(struct fs *fs, bool were_files_closed)
{
    const uint64_t failures = fs->share->counters.share_unpublished;

    fs_lock(fs);
    drain(fs);
    drafts_end(fs, were_files_closed);
    claims_end_of(fs, 0);
    drain(fs);
    fs_unlock(fs);
    return fs->share->counters.share_unpublished == failures ? 0 : -1;
}

void share_free(struct fs *fs)
{
    link_end(fs);
    listings_free(fs);
    catalogs_expire(fs, NEVER);
    copies_free(fs);
    free(fs->share);
}
