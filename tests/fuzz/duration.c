/* A duration is refused and changes nothing, or is in range and reads back as it is printed. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char printed[TIME_TEXT_SIZE];
    int64_t duration_ns = -1;
    int64_t again_ns = -1;

    (void)take_condition(text_trim(text));
    const int error = parse_duration(text, &duration_ns);
    free(text);
    if (error) {
        assert((error == -EINVAL || error == -ERANGE) && duration_ns == -1);
        return 0;
    }
    assert(duration_ns == NEVER || (duration_ns >= 0 && duration_ns <= LONGEST_DURATION));
    format_duration(duration_ns, printed);
    (void)parse_duration(printed, &again_ns);
    assert(again_ns == duration_ns);
    return 0;
}
