/* ttlfs events: follows what becomes of keys, until the mount goes. */
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "cli/process/child.h"
#include "cli/show.h"
#include "cli/watch/control.h"
#include "cli/watch/feed.h"
#include "common/report.h"
#include "common/text/escape.h"

#define CAUSES "set, deleted, renamed, expired or evicted"

enum {
    CAUSE,
    JSON,
    EXEC
};

static const struct flag flags[] = {
    [CAUSE] = {"cause", 0, "LIST", "Only these: " CAUSES},
    [JSON] = {"json", 0, NULL, "Print an object a line"},
    [EXEC] = {"exec", 0, "CMD", "Print nothing, and run 'CMD CAUSE PATH' for each"},
    {NULL, 0, NULL, NULL},
};

struct follower {
    bool wants[EVENTS_LOST + 1];
    char program[PATH_MAX];

    /* Returns 0 to go on, or else the status to exit with. */
    int (*handle)(const struct follower *follower, const struct event *event);
};

/*
 * Ends a line and flushes it, since a reader down a pipe wants each event as it comes. Returns 0,
 * or the status to exit with; main reports the failed output.
 */
static int end_line(void)
{
    return putchar('\n') != EOF && fflush(stdout) == 0 ? 0 : STATUS_FAILED;
}

static int print_line(const struct follower *follower, const struct event *event)
{
    (void)follower;
    printf("%s %s %s", event->time, event->cause_name, event->path);
    return end_line();
}

static int print_json(const struct follower *follower, const struct event *event)
{
    const bool is_loss = event->cause == EVENTS_LOST;
    json_t *subject = is_loss ? json_integer(strtoll(event->path, NULL, 10))
                              : json_from_text(unescape_text(event->path));

    (void)follower;
    if (!show_json_and_free(json_pack("{s:s, s:s, s:o}", "time", event->time, "cause",
                                      event->cause_name, is_loss ? "count" : "path", subject)))
        return ferror(stdout) ? STATUS_FAILED : FAIL("%m");
    return end_line();
}

/* Runs the handler. This uses posix_spawnp, which never hands a file to a shell as execvp can. */
static int spawn_and_wait(const char *const *arguments)
{
    pid_t child;

    const int error =
        posix_spawnp(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ);
    if (error) {
        report("%s: %s", arguments[0], strerror(error));
        return exec_failure_status(error);
    }
    return waitpid(child, NULL, 0) == child ? 0 : FAIL("cannot wait for %s: %m", arguments[0]);
}

static int execute(const struct follower *follower, const struct event *event)
{
    char *path;

    if (event->cause == EVENTS_LOST) {
        report("%s was too slow, and missed %s events", follower->program, event->path);
        return 0;
    }
    /* A leading dash gets "./", or whoever names a key could pass options to the program. */
    if (asprintf(&path, "%s%s", *event->path == '-' ? "./" : "", event->path) < 0)
        return FAIL("%m");
    const int status = spawn_and_wait(
        (const char *[]){follower->program, event->cause_name, unescape_text(path), NULL});
    free(path);
    return status;
}

static int want_causes(struct follower *follower, const char *list)
{
    for (const char *name = list;; name++) {
        const size_t length = strcspn(name, ",");
        const int cause = cause_find(name, length);

        if (cause < 0)
            return report("--cause: '%.*s' is not " CAUSES, (int)length, name);
        follower->wants[cause] = true;
        name += length;
        if (*name == '\0')
            return 0;
    }
}

static int read_flags(const struct invocation *invocation, struct follower *follower)
{
    const bool as_json = flag_value(invocation, JSON);
    const char *program = flag_value(invocation, EXEC);

    follower->handle = as_json ? print_json : print_line;
    if (program)
        follower->handle = execute;
    if (check_exclusive(invocation, JSON, EXEC) != 0)
        return -1;
    if (program && read_path("--exec", program, follower->program) != 0)
        return -1;

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        follower->wants[cause] = !flag_value(invocation, CAUSE);
    follower->wants[EVENTS_LOST] = true; /* Lost events may have had any cause. */
    for (size_t i = 0; i < invocation->use_count; i++) {
        const struct flag_use *use = &invocation->uses[i];
        if (use->flag == CAUSE && want_causes(follower, use->value) != 0)
            return -1;
    }
    return 0;
}

static int follow(const struct follower *follower, struct feed *feed, const char *mount)
{
    for (;;) {
        struct event event;
        const int result = feed_next(feed, &event);

        if (result == FEED_ENDED)
            return EXIT_SUCCESS;
        if (result == -ECONNABORTED || result == -ENOTCONN)
            return control_was_unmounted(mount) ? EXIT_SUCCESS
                                                : FAIL("the daemon of %s has died", mount);
        const int error = result == FEED_EMPTY ? feed_wait(feed) : result;
        if (error < 0)
            return feed_explain(mount, error);
        if (result != FEED_EVENT || !follower->wants[event.cause])
            continue;
        const int status = follower->handle(follower, &event);
        if (status != 0)
            return status;
    }
}

static int run(const struct invocation *invocation)
{
    struct follower follower;
    char mount[PATH_MAX];
    struct feed feed;

    if (read_flags(invocation, &follower) != 0 ||
        control_find_mount(invocation->operands[0], mount) != 0)
        return STATUS_FAILED;
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR) /* Were it ignored, waitpid would fail. */
        return FAIL("cannot set up signals: %m");
    const int error = feed_open(&feed, mount);
    if (error)
        return feed_explain(mount, error);

    const int status = follow(&follower, &feed, mount);
    feed_close(&feed);
    return status;
}

const struct command events_command = {
    .name = "events",
    .synopsis = "[--cause LIST] [--json | --exec CMD] [DIR]",
    .summary = "Follow keys as they are set, deleted, expired and evicted",
    .flags = flags,
    .single_flags = 1U << EXEC,
    .most_operands = 1,
    .run = run,
};
