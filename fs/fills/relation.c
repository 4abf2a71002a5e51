#include "fs/fills/relation.h"

#include "fs/fills/process.h"
#include "fs/system.h"

#define MOST_GENERATIONS 64

/* How far apart the numbers of a pipeline's first and last stages can be, and still be traced. */
#define MOST_STAGE_DISTANCE 2048

/* A process, its parent, and so on up. */
struct lineage {
    size_t count;
    pid_t ids[MOST_GENERATIONS];
};

static struct lineage lineage_of(pid_t thread)
{
    struct lineage lineage = {0};

    for (struct process each = process_of(thread); each.id && lineage.count < MOST_GENERATIONS;
         each = process_of(each.parent))
        lineage.ids[lineage.count++] = each.id;
    return lineage;
}

/* Cuts the ancestors that they share off both. */
static void part_ways(struct lineage *first, struct lineage *second)
{
    while (first->count > 0 && second->count > 0 &&
           first->ids[first->count - 1] == second->ids[second->count - 1]) {
        first->count--;
        second->count--;
    }
}

static pid_t eldest(const struct lineage *lineage)
{
    return lineage->ids[lineage->count - 1];
}

static bool pipes_meet(const struct pipes *first, const struct pipes *second)
{
    for (size_t i = 0; i < first->count; i++) {
        if (pipes_have(second, first->inodes[i]))
            return true;
    }
    return false;
}

static void pipes_add_all(struct pipes *to, const struct pipes *from)
{
    for (size_t i = 0; i < from->count; i++)
        pipes_add(to, from->inodes[i]);
}

/*
 * Adds the pipes that lead to `upstream` through the stages between two of a shell's children. No
 * file says who is at the other end of a pipe, and reading all of /proc would take too long. But a
 * shell starts the stages of a pipeline in order, so their numbers lie between those two.
 */
static void add_stages_between(pid_t first, pid_t last, struct pipes *upstream)
{
    const pid_t wrap = (pid_t)system_parameter("/proc/sys/kernel/pid_max");
    const pid_t distance = last > first ? last - first : last + wrap - first;
    struct pipes reads;
    struct pipes writes;

    for (pid_t step = distance - 1; step > 0 && distance <= MOST_STAGE_DISTANCE; step--) {
        process_pipes(first + step < wrap ? first + step : first + step - wrap, &reads, &writes);
        if (pipes_meet(&writes, upstream))
            pipes_add_all(upstream, &reads);
    }
}

/* Both lineages have lost the ancestors that they share, whose pipes are no link between them. */
static bool feeds(pid_t process, const struct lineage *own, pid_t opener,
                  const struct lineage *openers)
{
    struct pipes upstream;
    struct pipes downstream;
    struct pipes reads;
    struct pipes writes;

    process_pipes(opener, &upstream, &writes);
    if (upstream.count == 0)
        return false;

    /* A loop that writes to the pipe waits for each command in it, wherever that one writes. */
    process_pipes(process, &reads, &downstream);
    for (size_t i = 1; i < own->count; i++) {
        process_pipes(own->ids[i], &reads, &writes);
        pipes_add_all(&downstream, &writes);
    }
    if (downstream.count > 0 && own->count > 0 && !pipes_meet(&downstream, &upstream))
        add_stages_between(eldest(own), openers->count > 0 ? eldest(openers) : opener, &upstream);
    return pipes_meet(&downstream, &upstream);
}

bool relation_may_be_awaited(pid_t thread, const struct redirect *redirect)
{
    struct lineage own = lineage_of(thread);
    struct lineage openers = lineage_of(redirect->process);

    if (own.count == 0 || openers.count == 0)
        return false;
    const pid_t process = own.ids[0];
    if (process == redirect->process)
        return true;

    /*
     * A job that the opener had started before is no part of the redirected command. It must wait
     * as a stranger does, or a script's own background readers would get halves of what it writes.
     */
    part_ways(&own, &openers);
    if (openers.count == 0 && own.count > 0 && !process_is_older(eldest(&own), redirect->opened_ns))
        return true;
    return feeds(process, &own, redirect->process, &openers);
}
