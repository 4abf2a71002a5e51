/* How a plain attribute is stored, for the files of attributes/. */
#pragma once

#include <stdint.h>

/* One of a node's list, in a single allocation. */
struct attribute {
    struct attribute *next;
    uint32_t length; /* of the value */
    char name[];     /* and after its NUL, the value */
};
