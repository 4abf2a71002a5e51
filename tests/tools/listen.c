/* listen PATH: stands in for a syslog daemon, and prints each datagram sent to PATH on a line. */
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/tools/tool.h"

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char message[8192];

    if (argc != 2 || strlen(argv[1]) >= sizeof address.sun_path)
        errx(EXIT_FAILURE, "usage: listen PATH");
    memcpy(address.sun_path, argv[1], strlen(argv[1]));

    const int listener = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    MUST(bind(listener, (const struct sockaddr *)&address, sizeof address));
    for (;;) {
        const int length = MUST((int)recv(listener, message, sizeof message, 0));
        MUST(dprintf(STDOUT_FILENO, "%.*s\n", length, message));
    }
}
