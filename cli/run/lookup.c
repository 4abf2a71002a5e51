#include "cli/run/lookup.h"

#include <unistd.h>

#include "cli/run/explain.h"
#include "cli/run/input.h"
#include "common/clock.h"
#include "common/util.h"

static enum verdict judge(const struct entry *entry, const struct request *request)
{
    const struct result *result = &entry->result;
    const int64_t age_ns = entry_age(entry);

    if (age_ns >= result->lifetime_ns)
        return ENTRY_DEAD;
    if (age_ns >= request->ttl_ns)
        return ENTRY_TOO_OLD;
    if (result->status != 0 && age_ns >= request->failure_ttl_ns)
        return ENTRY_IS_FAILURE;
    if (result->input < request->input || !input_matches(&result->input_file))
        return ENTRY_FOR_OTHER_INPUT;
    return ENTRY_SERVES;
}

enum verdict lookup_judge(struct entry *entry, int file, const struct request *request)
{
    if (file < 0)
        return ENTRY_ABSENT;
    if (!entry_load(entry, file, request->key.name))
        return ENTRY_DAMAGED;
    if (request->key.is_shared)
        entry_date_by_deadline(entry);

    const enum verdict verdict = judge(entry, request);
    if (verdict != ENTRY_SERVES)
        close(file);
    return verdict;
}

void lookup_note_hit(const struct home *home, const struct request *request,
                     const struct entry *entry, int64_t waited_ns)
{
    const int64_t saved_ns = MAX(entry->result.run_ns - waited_ns, 0);
    const int64_t saved_ms = time_after(saved_ns, MILLISECOND / 2) / MILLISECOND;
    char age[EXPLAINED_TIME_SIZE];
    char saved[EXPLAINED_TIME_SIZE];

    home->backend->note(home, (struct run_report){RUN_HIT, (uint32_t)MIN(saved_ms, UINT32_MAX)},
                        entry);
    if (!explain_is_on())
        return;
    explain("hit: age %s, saved %s", explain_time(entry_age(entry), age),
            explain_time(saved_ns, saved));
    explain_key(request);
}

static void explain_verdict(const struct home *home, const struct request *request,
                            const struct entry *entry, enum verdict verdict)
{
    char time[EXPLAINED_TIME_SIZE];

    switch (verdict) {
    case ENTRY_DAMAGED:
        explain("miss: the entry is damaged");
        break;
    case ENTRY_DEAD:
        explain("miss: the entry has expired, after %s",
                explain_time(entry->result.lifetime_ns, time));
        break;
    case ENTRY_TOO_OLD:
        explain("miss: the entry's age, %s, is over this call's TTL",
                explain_time(entry_age(entry), time));
        break;
    case ENTRY_IS_FAILURE:
        explain("miss: the entry is a failure, of age %s, which --cache-failures does not cover",
                explain_time(entry_age(entry), time));
        break;
    case ENTRY_FOR_OTHER_INPUT:
        explain("miss: the entry was made with other standard input; give --stdin, or </dev/null");
        break;
    default:
        explain_absence(home, request);
    }
}

void lookup_note_miss(const struct home *home, const struct request *request,
                      const struct entry *entry, enum verdict verdict)
{
    explain_verdict(home, request, entry, verdict);
    explain_key(request);
    if (home->backend)
        home->backend->note(home, (struct run_report){.outcome = RUN_MISS}, NULL);
}
