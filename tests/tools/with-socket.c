/* with-socket TEXT COMMAND...: its standard input is a socket that holds TEXT and has no more. */
#include <sys/socket.h>

#include "tests/tools/tool.h"

int main(int argc, char **argv)
{
    int ends[2];

    if (argc < 3)
        errx(EXIT_FAILURE, "usage: with-socket TEXT COMMAND...");
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    MUST((int)write(ends[1], argv[1], strlen(argv[1])));
    MUST(dup2(ends[0], STDIN_FILENO));
    execvp(argv[2], argv + 2);
    err(EXIT_FAILURE, "%s", argv[2]);
}
