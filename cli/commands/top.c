/* ttlfs top: samples the counters each second, and follows removals in between. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/process/signals.h"
#include "cli/watch/control.h"
#include "cli/watch/feed.h"
#include "cli/watch/screen.h"
#include "cli/watch/stats.h"
#include "cli/watch/view.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

#define FRAME_MS 100

/* This is more than the daemon queues, but finite, so that a flood cannot stop the drawing. */
#define MOST_EVENTS_A_FRAME 150000

static volatile sig_atomic_t stop_signal;

static void on_signal(int number)
{
    stop_signal = number;
}

/*
 * Catches the signals that end top. Left to ncurses, they would make it exit 1, which in ttlfs
 * means only that a condition was not met.
 */
static bool catch_stops(void)
{
    static const int stops[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        if (signal(stops[i], on_signal) == SIG_ERR)
            return false;
    }
    return true;
}

static void record(double history[static HISTORY_SECONDS], double figure)
{
    memmove(history + 1, history, (HISTORY_SECONDS - 1) * sizeof *history);
    history[0] = figure;
}

/* Returns 0 or a negative errno. */
static int read_counters(struct view *view)
{
    const int error = stats_read(view->mount, &view->stats);

    return error ? error : budgets_read(view->mount, &view->budgets);
}

/* Adds the rates since the last sample to the history. Returns 0 or a negative errno. */
static int sample(struct view *view, int64_t elapsed_ns)
{
    const struct counters old = view->stats.counters;
    const struct counters *new = &view->stats.counters;

    const int error = read_counters(view);
    if (error)
        return error;

    const double seconds = (double)elapsed_ns / SECOND;
    const uint64_t hits = new->hits - old.hits;
    const uint64_t lookups = hits + new->misses - old.misses;
    const uint64_t expired =
        new->expired_lazy - old.expired_lazy + new->expired_active - old.expired_active;

    record(view->history[SERIES_HITS], (double)hits / seconds);
    record(view->history[SERIES_HIT_RATIO], lookups ? 100 * share_of(hits, lookups) : NO_FIGURE);
    record(view->history[SERIES_EXPIRED], (double)expired / seconds);
    record(view->history[SERIES_EVICTED], (double)(new->evicted - old.evicted) / seconds);
    return 0;
}

static void note_removal(struct view *view, const struct event *event)
{
    struct removal *removal = &view->removals[view->removal_count++ % MOST_REMOVALS];
    int64_t wall_ns = 0;

    (void)parse_date(event->time, 0, &wall_ns);
    removal->time = wall_ns / SECOND;
    removal->cause = (enum cause)event->cause;
    snprintf(removal->path, sizeof removal->path, "%s", event->path);
}

static int catch_up(struct view *view, struct feed *feed)
{
    for (int count = 0; view->sees_events && count < MOST_EVENTS_A_FRAME; count++) {
        struct event event;
        const int result = feed_next(feed, &event);

        if (result != FEED_EVENT)
            return result;
        if (event.cause == CAUSE_DELETED || event.cause == CAUSE_EXPIRED ||
            event.cause == CAUSE_EVICTED)
            note_removal(view, &event);
    }
    return FEED_EMPTY;
}

/* Draws frames until the user quits or the events end. Returns 0 or a negative errno. */
static int watch(struct view *view, struct feed *feed)
{
    int64_t sampled_ns = clock_boot_ns();

    do {
        const int result = catch_up(view, feed);
        const int64_t elapsed_ns = clock_boot_ns() - sampled_ns;

        if (result != FEED_EMPTY)
            return result == FEED_ENDED ? 0 : result;
        if (elapsed_ns >= SECOND) {
            const int error = sample(view, elapsed_ns);
            if (error)
                return error;
            sampled_ns += elapsed_ns;
        }
        screen_draw(view);
    } while (screen_pause(FRAME_MS) && !stop_signal);
    return 0;
}

static int show(struct view *view, struct feed *feed)
{
    if (!catch_stops())
        return FAIL("cannot set up signals: %m");
    if (screen_open() != 0)
        return STATUS_FAILED;
    const int error = watch(view, feed);
    screen_close();

    if (stop_signal)
        return die_by_signal(stop_signal);
    if (!error || control_was_unmounted(view->mount))
        return EXIT_SUCCESS;
    return FAIL("cannot watch %s: %s", view->mount, strerror(-error));
}

static int start(struct view *view)
{
    struct feed feed;

    int error = read_counters(view);
    if (error)
        return stats_explain(view->mount, error);
    for (size_t series = 0; series < SERIES_COUNT; series++) {
        for (size_t age = 0; age < HISTORY_SECONDS; age++)
            view->history[series][age] = NO_FIGURE;
    }
    error = feed_open(&feed, view->mount);
    if (error && error != -EACCES)
        return feed_explain(view->mount, error);
    view->sees_events = !error;

    const int status = show(view, &feed);
    feed_close(&feed);
    return status;
}

static int run(const struct invocation *invocation)
{
    struct view view = {0};

    if (control_find_mount(invocation->operands[0], view.mount) != 0)
        return STATUS_FAILED;
    const int status = start(&view);
    budgets_free(&view.budgets);
    return status;
}

const struct command top_command = {
    .name = "top",
    .synopsis = "[DIR]",
    .summary = "Watch a mount live, until q is pressed",
    .most_operands = 1,
    .run = run,
};
