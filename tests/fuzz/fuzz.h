/* What the libFuzzer targets share. Besides not crashing, each says what else must hold. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/text/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* For the caller to free. It is exactly as long as the text, so that a read past it is caught. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        abort();
    return text;
}
