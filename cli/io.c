/* Moving bytes between descriptors. */
#include <poll.h>

#include "cli/cli.h"

bool write_all(int file, const void *data, size_t length)
{
    for (const char *rest = data; length > 0;) {
        const ssize_t written = write(file, rest, length);
        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
        if (length > 0 && child_was_stopped()) {
            errno = EPIPE; /* Nobody wants the rest, and the reader may never take it. */
            return false;
        }
    }
    return true;
}

int drain_input(chunk_taker *take, void *context)
{
    static char chunk[CHUNK_BYTES];

    for (;;) {
        const ssize_t length = read(STDIN_FILENO, chunk, sizeof chunk);
        if (length == 0)
            return 0;
        if (length > 0 && !take(context, STDIN_FILENO, chunk, (size_t)length))
            return -1;
        if (length < 0 && errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        else if (length < 0 && errno != EINTR)
            return report("cannot read standard input: %m");
    }
}
