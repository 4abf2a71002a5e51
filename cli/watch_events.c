/* Reading .ttlfs/events, whose lines are "TIME CAUSE PATH". */
#include <ctype.h>
#include <poll.h>

#include "cli/watch.h"

int cause_find(const char *name, size_t length)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        if (strlen(cause_names[cause]) == length &&
            strncasecmp(cause_names[cause], name, length) == 0)
            return cause;
    }
    return -1;
}

char *unescape(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        if (in[0] != '\\' || in[1] == '\0') {
            *out++ = *in;
        } else if (*++in == 'x' && isxdigit((unsigned char)in[1]) &&
                   isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = (char)(*in == 'n' ? '\n' : *in == 't' ? '\t' : *in);
        }
    }
    *out = '\0';
    return text;
}

/* False for a cause that only a newer daemon knows. */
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

bool feed_open(struct feed *feed, const char *mount)
{
    *feed = (struct feed){.stream = watch_open_stream(mount, "events", O_NONBLOCK)};
    return feed->stream;
}

int feed_explain(const char *mount)
{
    if (errno == EACCES)
        return FAIL("only the owner of %s may read its events", mount);
    if (errno == EUSERS)
        return FAIL("%s has its %d readers of events already; stop one", mount, MOST_EVENT_READERS);
    return FAIL("cannot read the events of %s: %m", mount);
}

enum feed_result feed_next(struct feed *feed, struct event *event)
{
    /* The daemon queues whole lines, so EAGAIN never falls in the middle of one. */
    clearerr(feed->stream);
    while (getline(&feed->line, &feed->capacity, feed->stream) > 0 && !ferror(feed->stream)) {
        if (parse(feed->line, event))
            return FEED_EVENT;
    }
    if (feof(feed->stream))
        return FEED_ENDED;
    return errno == EAGAIN || errno == EINTR ? FEED_EMPTY : FEED_FAILED;
}

bool feed_wait(const struct feed *feed)
{
    struct pollfd events = {.fd = fileno(feed->stream), .events = POLLIN};

    return poll(&events, 1, -1) >= 0 || errno == EINTR;
}

void feed_close(struct feed *feed)
{
    if (feed->stream)
        fclose(feed->stream);
    free(feed->line);
}
