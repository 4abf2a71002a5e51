#include <errno.h>
#include <unistd.h>

#include "common/text/parse.h"
#include "common/text/scan.h"

static const struct unit size_units[] = {
    {"b byte bytes", 1},      {"k kb ki kib", 0x1p10L}, {"m mb mi mib", 0x1p20L},
    {"g gb gi gib", 0x1p30L}, {"t tb ti tib", 0x1p40L}, {NULL, 0},
};

int parse_size(const char *text, uint64_t whole_bytes, uint64_t *bytes)
{
    long double count;

    if (!scan_number(&text, &count))
        return -EINVAL;
    scan_spaces(&text);
    if (scan_one_of(&text, "%")) {
        if (count > 100)
            return -ERANGE;
        count = count * whole_bytes / 100;
    } else {
        const struct unit *unit = scan_unit(&text, size_units);
        count *= unit ? unit->worth : 1;
    }
    if (!scan_end(&text))
        return -EINVAL;
    if (count > 0x1p62L)
        return -ERANGE;
    *bytes = (uint64_t)count;
    return 0;
}

int parse_share(const char *text, double *share)
{
    long double percent;

    if (!scan_number(&text, &percent))
        return -EINVAL;
    scan_spaces(&text);
    const bool has_sign = scan_one_of(&text, "%");
    if (!scan_end(&text) || (!has_sign && percent > 0 && percent <= 1))
        return -EINVAL;
    if (percent > 100)
        return -ERANGE;
    *share = (double)(percent / 100);
    return 0;
}

int parse_memory_size(const char *text, uint64_t *bytes)
{
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return parse_size(text, memory, bytes);
}
