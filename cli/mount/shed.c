#include "cli/mount/shed.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/process/io.h"
#include "common/report.h"
#include "common/util.h"

/* What the kernel gives a process that nobody has tuned. */
#define USUAL_STACK_BYTES (8 * 1024 * 1024)
#define USUAL_OPEN_FILES  1024
#define USUAL_SLACK_NS    50000UL
#define USUAL_IO_PRIORITY 0

/* IOPRIO_WHO_PROCESS, which older headers lack. */
#define OF_A_PROCESS 1

/*
 * The variables that are needed to find the daemon, its libraries, fusermount3 and "~", and the
 * sanitizers' options for the tests.
 */
#define KEPT_VARIABLES "@(HOME|PATH|LD_LIBRARY_PATH|@(A|L|T|UB)SAN_OPTIONS)=*"

struct limit {
    int resource;
    rlim_t wanted;    /* the soft limit, as far as the hard one allows */
    const char *name; /* set if a hard limit would end the daemon */
};

static const struct limit limits[] = {
    {RLIMIT_CPU, RLIM_INFINITY, "CPU time"},   {RLIMIT_AS, RLIM_INFINITY, "address space"},
    {RLIMIT_DATA, RLIM_INFINITY, "data size"}, {RLIMIT_FSIZE, RLIM_INFINITY, "file size"},
    {RLIMIT_NPROC, RLIM_INFINITY, NULL},       {RLIMIT_NICE, RLIM_INFINITY, NULL},
    {RLIMIT_RTTIME, RLIM_INFINITY, NULL},      {RLIMIT_MEMLOCK, RLIM_INFINITY, NULL},
    {RLIMIT_SIGPENDING, RLIM_INFINITY, NULL},  {RLIMIT_STACK, USUAL_STACK_BYTES, NULL},
    {RLIMIT_NOFILE, USUAL_OPEN_FILES, NULL},
};

static int shed_limit(const struct limit *limit)
{
    struct rlimit values;

    if (getrlimit(limit->resource, &values) != 0)
        return report("cannot read a resource limit: %m");
    if (limit->name && values.rlim_max != RLIM_INFINITY)
        return report("not mounting under a hard limit on %s, which the mount would keep; "
                      "run 'ttlfs dir' outside the limit first",
                      limit->name);
    values.rlim_cur = MIN(limit->wanted, values.rlim_max);
    return setrlimit(limit->resource, &values) == 0 ? 0 : report("cannot lift a limit: %m");
}

static void shed_environment(void)
{
    char **kept = environ;

    for (char **variable = environ; *variable; variable++) {
        if (fnmatch(KEPT_VARIABLES, *variable, FNM_EXTMATCH) == 0)
            *kept++ = *variable;
    }
    *kept = NULL;
}

/*
 * Resets every signal's action, since an ignored signal stays ignored through exec. Those that
 * refuse cannot have been ignored. The daemon sets its own mask.
 */
static void shed_ignored_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
}

/*
 * Resets scheduling and the OOM score. Failures are ignored: each step may take a privilege that
 * the user lacks, and a slow mount is better than none.
 */
static void shed_priorities(void)
{
    cpu_set_t every_processor;

    memset(&every_processor, UCHAR_MAX, sizeof every_processor);
    (void)sched_setaffinity(0, sizeof every_processor, &every_processor);
    (void)sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    (void)setpriority(PRIO_PROCESS, 0, 0);
    (void)syscall(SYS_ioprio_set, OF_A_PROCESS, 0, USUAL_IO_PRIORITY);
    (void)prctl(PR_SET_TIMERSLACK, USUAL_SLACK_NS);

    const int adjustment = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (adjustment < 0)
        return;
    (void)write_all(adjustment, "0", 1);
    close(adjustment);
}

int shed_inheritance(void)
{
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (shed_limit(&limits[i]) != 0)
            return -1;
    }
    shed_environment();
    shed_ignored_signals();
    shed_priorities();
    umask(S_IWGRP | S_IWOTH);
    return 0;
}
