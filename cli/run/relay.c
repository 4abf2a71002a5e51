/*
 * A thread copies what is in the socket to the pipe without taking it, and takes it only once the
 * pipe is empty again. The pipe has room for one buffer, so poll tells when that is.
 */
#include "cli/run/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/process/signals.h"
#include "common/util.h"

static struct {
    int socket;
    int pipe; /* its end for writing; the other is standard input */
    int stop;
    pthread_t thread;
    size_t lent; /* bytes that have been copied to the pipe, and are still in the socket */
    bool was_read;
    char bytes[PIPE_BUF];
} relay;

/* Waits for an event. Returns false if the relay is to stop instead. */
static bool await(int file, short event)
{
    struct pollfd sources[] = {{.fd = file, .events = event}, {.fd = relay.stop, .events = POLLIN}};

    return poll(sources, COUNT_OF(sources), -1) > 0 && !sources[1].revents;
}

static void take_from_socket(size_t length)
{
    if (length == 0)
        return;
    relay.was_read = true;
    (void)recv(relay.socket, relay.bytes, length, MSG_DONTWAIT); /* They are known to be there. */
}

static void close_if_open(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static void *copy(void *unused)
{
    (void)unused;
    while (await(relay.socket, POLLIN)) {
        const ssize_t length =
            recv(relay.socket, relay.bytes, sizeof relay.bytes, MSG_PEEK | MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            continue;
        if (length <= 0 || write(relay.pipe, relay.bytes, (size_t)length) != length) {
            relay.was_read |= length != 0; /* After a failure the input was cut short. */
            break;
        }
        relay.lent = (size_t)length;
        if (!await(relay.pipe, POLLOUT))
            break;
        take_from_socket(relay.lent);
        relay.lent = 0;
    }
    close_if_open(&relay.pipe);
    return NULL;
}

/* A socket that is the output too, as under inetd, is one that the program may talk on. */
static bool is_one_way_stream(void)
{
    struct stat input;
    struct stat output;
    int type = 0;

    return getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM && fstat(STDIN_FILENO, &input) == 0 &&
           fstat(STDOUT_FILENO, &output) == 0 &&
           (input.st_ino != output.st_ino || input.st_dev != output.st_dev);
}

static void put_socket_back(void)
{
    if (relay.socket >= 0 && dup2(relay.socket, STDIN_FILENO) < 0)
        relay.was_read = true;
    close_if_open(&relay.socket);
    close_if_open(&relay.pipe);
    close_if_open(&relay.stop);
}

bool relay_begin(void)
{
    int ends[2];

    if (!is_one_way_stream() || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    relay.pipe = ends[1];
    relay.socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    relay.stop = eventfd(0, EFD_CLOEXEC);

    const bool has_begun =
        relay.socket >= 0 && relay.stop >= 0 && fcntl(relay.pipe, F_SETPIPE_SZ, PIPE_BUF) >= 0 &&
        dup2(ends[0], STDIN_FILENO) >= 0 && signals_start_thread(&relay.thread, copy, NULL) == 0;
    close(ends[0]);
    if (!has_begun)
        put_socket_back();
    return has_begun;
}

bool relay_end(void)
{
    int unread = 0;

    if (eventfd_write(relay.stop, 1) != 0 || pthread_join(relay.thread, NULL) != 0 ||
        ioctl(STDIN_FILENO, FIONREAD, &unread) != 0)
        return true;
    take_from_socket(relay.lent - MIN(relay.lent, (size_t)unread));
    put_socket_back();
    return relay.was_read;
}
