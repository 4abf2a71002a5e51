/* What memory costs against the size limit. */
#pragma once

#include <stdint.h>

/* What malloc spends on a request: a header, and rounding to 16 bytes. */
static inline uint64_t allocation_cost(uint64_t bytes)
{
    return bytes <= 24 ? 32 : (bytes + 8 + 15) / 16 * 16;
}
