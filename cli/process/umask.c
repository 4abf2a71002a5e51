#include "cli/process/umask.h"

#include <sys/stat.h>

static mode_t callers_mask;

void umask_spare_owner(void)
{
    callers_mask = umask(0);
    umask(callers_mask & (S_IRWXG | S_IRWXO));
}

void umask_restore(void)
{
    if (callers_mask & S_IRWXU)
        umask(callers_mask);
}
