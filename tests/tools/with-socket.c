/*
 * with-socket [--late FILE] TEXT COMMAND...: its standard input is a socket that holds TEXT and has
 * no more. With --late the socket is open and empty until FILE exists, or the command is over.
 */
#include <poll.h>
#include <sys/socket.h>

#include "tests/tools/tool.h"

#define LOOK_PERIOD_MS 5

static void send_text(int socket, const char *text)
{
    MUST((int)write(socket, text, strlen(text)));
}

static void send_late(int socket, const char *file, const char *text)
{
    while (access(file, F_OK) != 0) {
        if (poll(&(struct pollfd){.fd = socket}, 1, LOOK_PERIOD_MS) != 0)
            return;
    }
    send_text(socket, text);
}

int main(int argc, char **argv)
{
    const bool is_late = argc > 1 && strcmp(argv[1], "--late") == 0;
    const int text = is_late ? 3 : 1;
    int ends[2];

    if (argc < text + 2)
        errx(EXIT_FAILURE, "usage: with-socket [--late FILE] TEXT COMMAND...");
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    if (!is_late) {
        send_text(ends[1], argv[text]);
    } else if (MUST(fork()) == 0) {
        MUST(close(ends[0]));
        send_late(ends[1], argv[2], argv[text]);
        return EXIT_SUCCESS;
    }
    MUST(dup2(ends[0], STDIN_FILENO));
    execvp(argv[text + 1], argv + text + 1);
    err(EXIT_FAILURE, "%s", argv[text + 1]);
}
