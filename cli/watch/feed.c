/* Reading .ttlfs/events, whose lines are "TIME CAUSE PATH". */
#include "cli/watch/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fail.h"
#include "cli/watch/control.h"

int cause_find(const char *name, size_t length)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        if (strlen(cause_names[cause]) == length &&
            strncasecmp(cause_names[cause], name, length) == 0)
            return cause;
    }
    return -1;
}

/* Splits a line in place. Returns false if it is malformed, or its cause is unknown to us. */
static bool parse(char *line, struct event *event)
{
    event->time = strsep(&line, " ");
    event->cause_name = strsep(&line, " ");
    event->path = strsep(&line, "\n");
    if (!event->path)
        return false;
    event->cause = strcmp(event->cause_name, "lost") == 0
                       ? EVENTS_LOST
                       : cause_find(event->cause_name, strlen(event->cause_name));
    return event->cause >= 0;
}

int feed_open(struct feed *feed, const char *mount)
{
    *feed = (struct feed){0};
    return control_open_stream(mount, "events", O_NONBLOCK, &feed->stream);
}

int feed_explain(const char *mount, int error)
{
    if (error == -EACCES)
        return FAIL("only the owner of %s may read its events", mount);
    if (error == -EUSERS)
        return FAIL("%s has its %d readers of events already; stop one", mount, MOST_EVENT_READERS);
    return FAIL("cannot read the events of %s: %s", mount, strerror(-error));
}

int feed_next(struct feed *feed, struct event *event)
{
    /* The daemon queues whole lines, so EAGAIN never falls in the middle of one. */
    clearerr(feed->stream);
    while (getline(&feed->line, &feed->capacity, feed->stream) > 0 && !ferror(feed->stream)) {
        if (parse(feed->line, event))
            return FEED_EVENT;
    }
    if (feof(feed->stream))
        return FEED_ENDED;
    return errno == EAGAIN || errno == EINTR ? FEED_EMPTY : -errno;
}

int feed_wait(const struct feed *feed)
{
    struct pollfd events = {.fd = fileno(feed->stream), .events = POLLIN};

    return poll(&events, 1, -1) >= 0 || errno == EINTR ? 0 : -errno;
}

void feed_close(struct feed *feed)
{
    if (feed->stream)
        fclose(feed->stream);
    free(feed->line);
}
