/* race DIR overwrite|replace|turns ROUNDS: many processes on a few names. Fails on any stray error.
 */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tests/tools/tool.h"

#define PROCESSES    12
#define NAMES        4
#define FILLER_BYTES (16 << 10)
#define LETTER_BYTES 400

/* Returns the length, or -1 if there is no such key. */
static ssize_t get(const char *path, char *value, size_t capacity)
{
    const int file = open(path, O_RDONLY);
    if (!found(file, "open for reading"))
        return -1;

    const ssize_t length = read(file, value, capacity);
    if (length < 0)
        err(EXIT_FAILURE, "read");
    MUST(close(file));
    return length;
}

/* Keeps a small mount evicting. */
static void crowd(int rounds)
{
    static const char filler[FILLER_BYTES];
    char path[NAME_SIZE];

    for (int round = 0; round < rounds; round++) {
        MUST(snprintf(path, sizeof path, "filler-%d", round));
        put(path, filler, sizeof filler);
    }
}

/* Writing must always work. Any other call may find the key gone, and nothing worse. */
static void overwrite(int index, const void *rounds)
{
    unsigned seed = (unsigned)index;
    char path[NAME_SIZE];
    char value[NAME_SIZE];
    struct stat status;

    if (index == 0) {
        crowd(*(const int *)rounds);
        return;
    }
    for (int round = 0; round < *(const int *)rounds; round++) {
        MUST(snprintf(path, sizeof path, "key-%d", rand_r(&seed) % NAMES));
        switch (rand_r(&seed) % 5) {
        case 0:
            (void)found(set_ttl(path, rand_r(&seed) % 3), "setxattr");
            break;
        case 1:
            (void)found(stat(path, &status), "stat");
            break;
        case 2:
            (void)get(path, value, sizeof value);
            break;
        default:
            put(path, "v\n", 2);
        }
    }
}

/* A writer's value is one letter, repeated to a length that the letter tells. */
static size_t length_for(char letter)
{
    return (size_t)(letter - 'a' + 1) * LETTER_BYTES;
}

static void publish(int index)
{
    const char letter = (char)('a' + index);
    char value[PROCESSES * LETTER_BYTES];
    char draft[NAME_SIZE];

    memset(value, letter, sizeof value);
    MUST(snprintf(draft, sizeof draft, "draft-%d", index));
    put(draft, value, length_for(letter));
    MUST(rename(draft, "key"));
}

static void check_value(const char *value, ssize_t length)
{
    if (length < 0)
        errx(EXIT_FAILURE, "the key was missing");
    if (length == 0 || (size_t)length != length_for(value[0]) ||
        memcmp(value, value + 1, (size_t)length - 1) != 0)
        errx(EXIT_FAILURE, "read a torn value of %zd bytes", length);
}

static void check_whole(void)
{
    char value[PROCESSES * LETTER_BYTES];

    check_value(value, get("key", value, sizeof value));
}

static void check_mapped(void)
{
    const int file = MUST(open("key", O_RDONLY));
    struct stat status;

    MUST(fstat(file, &status));
    char *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0);
    check_value(map, map == MAP_FAILED ? 0 : status.st_size);
    MUST(munmap(map, (size_t)status.st_size));
    MUST(close(file));
}

static void check_sent(void)
{
    char value[PROCESSES * LETTER_BYTES];
    const int file = MUST(open("key", O_RDONLY));
    const int copy = MUST(memfd_create("copy", 0));

    while (MUST((int)sendfile(copy, file, NULL, 1 << 20)) > 0)
        continue;
    check_value(value, pread(copy, value, sizeof value, 0));
    MUST(close(copy));
    MUST(close(file));
}

/* In place, and in two writes. */
static void write_letter(int index)
{
    const char letter = (char)('a' + index);
    char half[PROCESSES * LETTER_BYTES];
    const int file = MUST(open("key", O_WRONLY | O_CREAT | O_TRUNC, 0644));

    memset(half, letter, sizeof half);
    MUST((int)write(file, half, length_for(letter) / 2));
    MUST((int)write(file, half, length_for(letter) / 2));
    MUST(close(file));
}

static void take_turns(int index, const void *rounds)
{
    static void (*const checks[])(void) = {check_whole, check_mapped, check_sent};

    for (int round = 0; round < *(const int *)rounds; round++) {
        if (index % 4 == 3)
            write_letter(index);
        else
            checks[index % 4]();
    }
}

static void replace(int index, const void *rounds)
{
    for (int round = 0; round < *(const int *)rounds; round++) {
        if (index % 3 == 0)
            publish(index);
        else
            check_whole();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*work)(int index, const void *rounds);
    } races[] = {{"overwrite", overwrite}, {"replace", replace}, {"turns", take_turns}};

    for (size_t i = 0; argc == 4 && i < COUNT_OF(races); i++) {
        const int rounds = number(argv[3]);

        if (!is(argv[2], races[i].name))
            continue;
        MUST(chdir(argv[1]));
        if (races[i].work != overwrite)
            publish(0);
        return in_parallel(PROCESSES, races[i].work, &rounds) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    errx(EXIT_FAILURE, "usage: race DIR overwrite|replace|turns ROUNDS");
}
