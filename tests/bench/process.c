/* Other processes: starting them, timing them, and asking /proc what they use. */
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "tests/bench/bench.h"

pid_t process_start(const char *command)
{
    const pid_t pid = fork();

    CHECK(pid >= 0);
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0)
            execlp("bash", "bash", "-ec", command, NULL);
        _exit(127);
    }
    return pid;
}

static void await_success(pid_t pid, const char *command)
{
    int status;

    CHECK(waitpid(pid, &status, 0) == pid);
    if (status != 0)
        errx(1, "this failed: %s", command);
}

void process_run(const char *format, ...)
{
    va_list arguments;
    char *command;

    va_start(arguments, format);
    CHECK(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    await_success(process_start(command), command);
    free(command);
}

void process_export(const char *name, const char *value)
{
    CHECK(setenv(name, value, true) == 0);
}

void process_export_number(const char *name, size_t number)
{
    char text[32];

    FORMAT(text, "%zu", number);
    process_export(name, text);
}

/* Done before the clock starts, or a program late in PATH would pay for the search. */
static bool find_program(const char *name, char (*path)[PATH_MAX])
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        const int length = (int)strcspn(rest, ":");
        FORMAT(*path, "%.*s/%s", length, rest, name);
        if (access(*path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

bool process_is_installed(const char *name)
{
    char path[PATH_MAX];
    return find_program(name, &path);
}

static size_t drain(int fd)
{
    static char buffer[CHUNK_BYTES];
    size_t total = 0;
    ssize_t got;

    while ((got = read(fd, buffer, sizeof buffer)) > 0)
        total += (size_t)got;
    CHECK(got == 0 && close(fd) == 0);
    return total;
}

double process_time(const char *command, size_t *printed_bytes)
{
    posix_spawn_file_actions_t actions;
    char program[PATH_MAX];
    wordexp_t words;
    int output[2];
    pid_t pid;

    VERIFY(wordexp(command, &words, WRDE_NOCMD) == 0);
    if (!find_program(words.we_wordv[0], &program))
        errx(1, "%s is not installed", words.we_wordv[0]);
    CHECK(pipe2(output, O_CLOEXEC) == 0);
    VERIFY(posix_spawn_file_actions_init(&actions) == 0);
    VERIFY(posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) == 0);

    const double start_s = now_s();
    VERIFY(posix_spawn(&pid, program, &actions, NULL, words.we_wordv, environ) == 0);
    CHECK(close(output[1]) == 0);
    *printed_bytes = drain(output[0]);
    await_success(pid, command);
    const double taken_s = now_s() - start_s;

    VERIFY(posix_spawn_file_actions_destroy(&actions) == 0);
    wordfree(&words);
    return taken_s;
}

size_t field_of(FILE *text, const char *name)
{
    const size_t length = strlen(name);
    char line[256];

    CHECK(text);
    while (fgets(line, sizeof line, text)) {
        if (strncmp(line, name, length) == 0) {
            CHECK(fclose(text) == 0);
            return strtoul(line + length, NULL, 10);
        }
    }
    errx(1, "found no line that starts with '%s'", name);
}

double process_memory_mib(pid_t pid, const char *field)
{
    char path[32];

    FORMAT(path, "/proc/%d/status", pid);
    return (double)field_of(fopen(path, "re"), field) / 1024;
}

double process_cpu_s(pid_t pid)
{
    char pattern[64];
    glob_t threads;
    size_t total_ns = 0;

    FORMAT(pattern, "/proc/%d/task/*/schedstat", pid);
    VERIFY(glob(pattern, 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        total_ns += field_of(fopen(threads.gl_pathv[i], "re"), "");
    globfree(&threads);
    return (double)total_ns / 1e9;
}
