/* Allocations that fail on demand. The linker sends the store's calls here. */
#include "tests/unit/unit.h"

static long successes_left = -1;

void fail_allocation_after(long successes)
{
    successes_left = successes;
}

static bool should_fail(void)
{
    return successes_left >= 0 && successes_left-- == 0;
}

#define WRAP(name, parameters, arguments)                                                          \
    void *real_##name parameters __asm__("__real_" #name);                                         \
    void *wrap_##name parameters __asm__("__wrap_" #name);                                         \
    void *wrap_##name parameters                                                                   \
    {                                                                                              \
        return should_fail() ? NULL : real_##name arguments;                                       \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
