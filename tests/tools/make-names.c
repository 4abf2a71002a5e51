/* make-names DIR: makes symbolic links there until it is killed. No write or open is involved. */
#include "tests/tools/tool.h"

int main(int argc, char **argv)
{
    char target[1000] = "";
    char name[NAME_SIZE];

    if (argc != 2)
        return EXIT_FAILURE;
    memset(target, 'x', sizeof target - 1);
    MUST(chdir(argv[1]));
    for (unsigned long i = 0;; i++) {
        MUST(snprintf(name, sizeof name, "%lu", i));
        MUST(symlink(target, name));
    }
}
