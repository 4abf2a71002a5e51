/* A size, a share or a number is refused and changes nothing, or is in range. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    uint64_t bytes = UINT64_MAX;
    double share = -1;
    int64_t number = -99;
    const int errors[] = {parse_size(text, UINT64_C(1) << 34, &bytes), parse_share(text, &share),
                          parse_integer(text, 10, -5, 500, &number)};

    assert(errors[0] ? bytes == UINT64_MAX : bytes <= INT64_MAX);
    assert(errors[1] ? share < 0 : share >= 0 && share <= 1);
    assert(errors[2] ? number == -99 : number >= -5 && number <= 500);
    free(text);
    return 0;
}
