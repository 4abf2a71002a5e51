/* A run of a value's bytes. */
#pragma once

#include <stdint.h>

/* Bytes from `start` up to, but not including, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};
