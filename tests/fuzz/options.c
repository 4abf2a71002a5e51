/* A list of mount options is refused, or each live setting reads back as it is printed. */
#include <getopt.h>

#include "fs/options/options.h"
#include "tests/fuzz/fuzz.h"

static void print(const struct mount_option *option, const struct options *options, char text[64])
{
    FILE *out = fmemopen(text, 64, "w");
    if (!out)
        abort();
    option->print(options, out);
    if (fclose(out) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char *arguments[] = {"mount.ttlfs", "-o", text, "directory", NULL};
    struct options options;

    optind = 0;
    const bool is_accepted = options_parse(&options, 4, arguments) == 0;
    for (const struct mount_option *option = mount_options; is_accepted && option->name; option++) {
        char printed[64];
        char again[64];

        if (!option->print)
            continue;
        print(option, &options, printed);
        const int error = option->parse(&options, printed);
        print(option, &options, again);
        assert(!error && strcmp(printed, again) == 0);
    }
    options_free(&options);
    free(text);
    return 0;
}
