/* TCP on the loopback, and a proxy that makes a server there seem further away. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "tests/bench/bench.h"

#define QUEUE_LENGTH 256

struct packet {
    double due_s;
    size_t length;
    char bytes[16 * KIB];
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

static int listen_anywhere(uint16_t *port)
{
    struct sockaddr_in address = loopback(0);
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    CHECK(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, SOMAXCONN) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    *port = ntohs(address.sin_port);
    return listener;
}

uint16_t port_unused(void)
{
    uint16_t port;

    CHECK(close(listen_anywhere(&port)) == 0);
    return port;
}

/* Returns false once the connection has ended. */
static bool receive(int from, struct packet *packet)
{
    const ssize_t length = read(from, packet->bytes, sizeof packet->bytes);

    packet->length = (size_t)MAX(length, 0);
    return length > 0;
}

static bool pass_on(int to, const struct packet *packet)
{
    return write(to, packet->bytes, packet->length) == (ssize_t)packet->length;
}

/* All the delay is on the way back. Later replies do not wait for earlier ones to have had theirs.
 */
static void relay(int client, int server, double delay_s)
{
    static struct packet queue[QUEUE_LENGTH];
    static struct packet command;
    size_t first = 0;
    size_t end = 0;

    for (;;) {
        struct pollfd ends[] = {{client, POLLIN, 0},
                                {server, end - first < QUEUE_LENGTH ? POLLIN : 0, 0}};
        const double left_s = first < end ? queue[first % QUEUE_LENGTH].due_s - now_s() : 0.5;

        CHECK(ppoll(ends, 2, &(struct timespec){0, lround(fmax(left_s, 0) * 1e9)}, NULL) >= 0);
        if (ends[0].revents && !(receive(client, &command) && pass_on(server, &command)))
            return;
        if (ends[1].revents) {
            queue[end % QUEUE_LENGTH].due_s = now_s() + delay_s;
            if (!receive(server, &queue[end++ % QUEUE_LENGTH]))
                return;
        }
        while (first < end && queue[first % QUEUE_LENGTH].due_s <= now_s()) {
            if (!pass_on(client, &queue[first++ % QUEUE_LENGTH]))
                return;
        }
    }
}

static bool is_new_child(pid_t *child)
{
    CHECK((*child = fork()) >= 0);
    CHECK(*child > 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    return *child == 0;
}

static void serve(int client, uint16_t server_port, double delay_s)
{
    const struct sockaddr_in address = loopback(server_port);
    const int server = socket(AF_INET, SOCK_STREAM, 0);

    CHECK(server >= 0 && connect(server, (const struct sockaddr *)&address, sizeof address) == 0);
    CHECK(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    CHECK(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    CHECK(prctl(PR_SET_TIMERSLACK, 1) == 0);
    relay(client, server, delay_s);
}

pid_t proxy_start(uint16_t server_port, double delay_s, uint16_t *port)
{
    const int listener = listen_anywhere(port);
    pid_t proxy;

    if (!is_new_child(&proxy)) {
        CHECK(close(listener) == 0);
        return proxy;
    }
    CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    for (pid_t child;;) {
        const int client = accept(listener, NULL, NULL);

        CHECK(client >= 0);
        if (is_new_child(&child)) {
            serve(client, server_port, delay_s);
            _exit(0);
        }
        CHECK(close(client) == 0);
    }
}
