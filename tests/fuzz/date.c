/* A date is refused and changes nothing, or is in range and reads back to the millisecond. */
#include "tests/fuzz/fuzz.h"

#define NOW_NS (INT64_C(1798902245) * SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char printed[TIME_TEXT_SIZE];
    int64_t date_ns = INT64_MIN;
    int64_t again_ns = INT64_MIN;
    const int error = parse_date(text, NOW_NS, &date_ns);

    free(text);
    if (error || date_ns == NEVER) {
        assert(!error || ((error == -EINVAL || error == -ERANGE) && date_ns == INT64_MIN));
        return 0;
    }
    assert(date_ns <= NOW_NS + LONGEST_DURATION);
    format_date(date_ns, printed);
    (void)parse_date(printed, NOW_NS, &again_ns);
    assert(date_ns < 0 || llabs(again_ns - date_ns) < MILLISECOND);
    return 0;
}
