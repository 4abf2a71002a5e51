/* Reading the environment. */
#pragma once

#include <stdlib.h>

/* Returns the value of a variable, or "" if it is unset. */
static inline const char *getenv_or_empty(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}
