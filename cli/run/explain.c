#include "cli/run/explain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/home/listing.h"
#include "cli/run/label.h"
#include "cli/show.h"
#include "common/clock.h"
#include "common/report.h"

#define PART_TEXT_SIZE (PATH_MAX + 64)

static bool is_on;

void explain_turn_on(void)
{
    is_on = true;
}

bool explain_is_on(void)
{
    return is_on;
}

void explain(const char *format, ...)
{
    if (!is_on)
        return;

    char message[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* This is no failure, so it leaves out what the caller has asked to add to those. */
    const char *ending = report_adding("");
    report("%s", message);
    report_adding(ending);
}

const char *explain_time(int64_t duration_ns, char text[static EXPLAINED_TIME_SIZE])
{
    if (!is_on)
        return "";
    if (duration_ns == NEVER)
        return "ever";
    if (duration_ns >= MINUTE)
        return human_seconds(duration_ns / SECOND, text);
    if (duration_ns >= SECOND)
        snprintf(text, EXPLAINED_TIME_SIZE, "%.1f s", (double)duration_ns / (double)SECOND);
    else
        snprintf(text, EXPLAINED_TIME_SIZE, "%" PRId64 " ms", duration_ns / MILLISECOND);
    return text;
}

static const char *describe(const struct key_part *part, const struct request *request,
                            char text[static PART_TEXT_SIZE])
{
    static const char *const names[] = {
        [PART_COMMAND] = "the command ", [PART_PROGRAM] = "the program ",
        [PART_USER] = "the user",        [PART_DIRECTORY] = "the directory ",
        [PART_SCOPE] = "--scope ",       [PART_VARIABLE] = "--env ",
        [PART_FILE] = "--file ",         [PART_MODTIME] = "--modtime ",
        [PART_INPUT] = "standard input",
    };
    char command[LONGEST_COMMAND];
    const char *subject = part->subject;

    if (part->kind == PART_SCOPE && !flag_value(request->invocation, RUN_SCOPE))
        return "the scope in $TTLFS_SCOPE";
    if (part->kind == PART_PROGRAM && !*subject)
        return "that no program has the command's name";
    if (part->kind == PART_COMMAND) {
        (void)label_quote_command(request->invocation->program, command);
        subject = command;
    }
    const bool is_unset = part->kind == PART_VARIABLE && !getenv(subject);
    snprintf(text, PART_TEXT_SIZE, "%s%s%s%s", names[part->kind], subject,
             is_unset ? " (unset)" : "", part->tree.is_missing ? " (missing)" : "");
    return text;
}

void explain_key(const struct request *request)
{
    for (size_t i = 0; is_on && i < request->key.part_count; i++) {
        char text[PART_TEXT_SIZE];
        explain("key: %s", describe(&request->key.parts[i], request, text));
    }
}

/* The search for the entry of the same command and scope whose key is most like ours. */
struct search {
    const struct home *home;
    const struct run_key *key;
    struct label nearest;
    size_t differences; /* SIZE_MAX until one is found */
};

static int compare(int directory, const char *name, void *context)
{
    struct search *search = context;
    struct label label;
    size_t differences = 0;

    if (strcmp(name, search->key->name) == 0 ||
        search->home->backend->read_label(directory, name, &label) != 0)
        return 0;
    for (size_t i = 0; i < search->key->part_count; i++)
        differences += !label_has_part(&label, &search->key->parts[i]);
    if (differences < search->differences) {
        search->nearest = label;
        search->differences = differences;
    }
    return 0;
}

void explain_absence(const struct home *home, const struct request *request)
{
    if (!is_on)
        return;

    const struct run_key *key = &request->key;
    struct search search = {.home = home, .key = key, .differences = SIZE_MAX};
    char prefix[COMMAND_PREFIX_SIZE];

    snprintf(prefix, sizeof prefix, "%.*s", (int)sizeof prefix - 1, key->name);
    if (home->directory >= 0)
        (void)listing_visit(home->directory, ".", prefix, compare, &search);
    if (search.differences == SIZE_MAX) {
        explain("miss: no entry; none was stored, or it has expired, been evicted or been dropped");
        return;
    }
    if (search.differences == 0)
        explain("miss: no entry; the nearest has more in its key");
    for (size_t i = 0; i < key->part_count; i++) {
        char text[PART_TEXT_SIZE];

        if (!label_has_part(&search.nearest, &key->parts[i]))
            explain("miss: no entry; the nearest differs in %s",
                    describe(&key->parts[i], request, text));
    }
}
