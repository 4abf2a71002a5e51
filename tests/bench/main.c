/* Usage: bench [SECTION...]. With none named it runs them all. */
#include "tests/bench/bench.h"

#define QUICK_DIVISOR 50

static const struct section {
    const char *name;
    void (*run)(void);
} sections[] = {
    {"client", section_client},
    {"shell", section_shell},
    {"run", section_run},
    {"idle", section_idle},
    {"memory", section_memory},
    {"hits", section_hits},
    {"remaking", section_remaking},
    {"persist", section_persist},
    {"disk", section_disk},
    {"stalls", section_stalls},
    {"groups", section_groups},
    {"share", section_share},
    /* These two come last because they share a mount, which the second uses up. */
    {"events", section_events},
    {"scale", section_scale},
};

size_t scaled(size_t count)
{
    const char *quick = getenv("QUICK");
    return quick && *quick ? howmany(count, QUICK_DIVISOR) : count;
}

static size_t section_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (strcmp(name, sections[i].name) == 0)
            return i;
    }
    fprintf(stderr, "bench: there is no section '%s'; there are:", name);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        fprintf(stderr, " %s", sections[i].name);
    fputc('\n', stderr);
    exit(1);
}

int main(int argc, char **argv)
{
    bool picked[COUNT_OF(sections)] = {false};

    for (int i = 1; i < argc; i++)
        picked[section_named(argv[i])] = true;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (argc == 1 || picked[i]) {
            alarm(HANG_S);
            sections[i].run();
        }
    }
    return 0;
}
