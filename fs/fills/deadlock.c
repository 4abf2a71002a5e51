#include "fs/fills/deadlock.h"

#include "fs/fills/inspector.h"
#include "fs/fills/watch.h"

/* Deadlocks are rare, so the search for one must not crowd out the inspector's other work. */
#define MOST_NEW_INQUIRIES 16
#define MOST_STEPS         1024

/* The most redirects that a circle may have. */
#define LONGEST_CIRCLE 8

static bool is_waiting(const struct inquiry *inquiry)
{
    return inquiry->is_reading && !inquiry->is_related;
}

static bool has_readers_waiting(const struct handle *redirect)
{
    const struct inquiry *each = redirect->callers_inquiries;

    while (each && !is_waiting(each))
        each = each->next_of_handle;
    return each != NULL;
}

static void ask_about_others_readers(struct fs *fs, struct handle *redirect)
{
    int asked = 0;
    int steps = 0;

    for (struct handle *other = watch_lasting(fs); other; other = other->next_watched) {
        const struct inquiry *each =
            other->file == redirect->file ? NULL : other->callers_inquiries;

        for (; each; each = each->next_of_handle) {
            if (asked == MOST_NEW_INQUIRIES || ++steps == MOST_STEPS)
                return;
            if (is_waiting(each) && !inspector_find(redirect, each->caller))
                asked += inspector_ask(fs, redirect, each->caller, ASKED_IN_PASSING) != NULL;
        }
    }
}

struct search {
    const struct fs *fs;
    const struct handle *start;
    int steps;
};

static struct inquiry *follow_redirect(struct search *search, const struct handle *from, int depth);

/* Follows what a thread waits for. Returns the inquiry of a reader that waits for the start. */
static struct inquiry *follow_reader(struct search *search, pid_t thread, int depth)
{
    for (struct handle *each = watch_lasting(search->fs); each && ++search->steps < MOST_STEPS;
         each = each->next_watched) {
        struct inquiry *inquiry = inspector_find(each, thread);

        if (inquiry && is_waiting(inquiry))
            return each == search->start ? inquiry : follow_redirect(search, each, depth + 1);
    }
    return NULL;
}

static struct inquiry *follow_redirect(struct search *search, const struct handle *from, int depth)
{
    struct inquiry *found = NULL;

    for (const struct inquiry *each = from->callers_inquiries;
         each && !found && depth < LONGEST_CIRCLE; each = each->next_of_handle) {
        if (each->is_related)
            found = follow_reader(search, each->caller, depth);
    }
    return found;
}

void deadlock_check(struct fs *fs, struct handle *redirect)
{
    if (!has_readers_waiting(redirect))
        return;
    struct inquiry *reader = follow_redirect(&(struct search){fs, redirect, 0}, redirect, 0);
    if (!reader) {
        ask_about_others_readers(fs, redirect);
        return;
    }
    reader->is_related = true; /* The redirect does wait for it, by way of the others. */
    open_file_wake(fs, redirect->file);
}
