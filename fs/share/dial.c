#include "fs/share/dial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/allocator.h"
#include "common/text/parse.h"
#include "common/util.h"

/* For all of an attempt, and for each of the host's addresses but the last. */
#define PATIENCE         (3 * SECOND)
#define ADDRESS_PATIENCE SECOND

/* The server's own default, for one that will not tell us. */
#define USUAL_LARGEST_VALUE (UINT64_C(512) << 20)

#define PASSWORD_SIZE 1024

struct dial {
    struct share_options options;
    int bell;
    pthread_t thread;
    atomic_bool is_let_go; /* by the thread or by its starter. The second to let go frees it. */
    int64_t give_up_ns;
    char password[PASSWORD_SIZE];
    SSL_CTX *tls;
    struct addrinfo *addresses;
    struct dial_result result;
};

/* Records why the attempt failed, and returns false. */
__attribute__((format(printf, 2, 3))) static bool fail(struct dial *dial, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(dial->result.fault, sizeof dial->result.fault, format, arguments);
    va_end(arguments);
    return false;
}

/* The file is read at each attempt, so a password can be changed without unmounting. */
static bool read_password(struct dial *dial)
{
    const char *path = dial->options.password_path;
    if (!*path)
        return true;

    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? -1 : read(file, dial->password, PASSWORD_SIZE - 1);
    if (length < 0)
        fail(dial, "cannot read password_file: %m");
    if (file >= 0)
        close(file);
    if (length < 0)
        return false;
    dial->password[strcspn(dial->password, "\r\n")] = '\0';
    if (strlen(dial->password) == PASSWORD_SIZE - 1)
        return fail(dial, "the first line of password_file is too long");
    return *dial->password || fail(dial, "the first line of password_file is empty");
}

static bool prepare_tls(struct dial *dial)
{
    const char *authorities = dial->options.ca_path;

    if (!dial->options.address.uses_tls)
        return true;
    dial->tls = SSL_CTX_new(TLS_client_method());
    if (!dial->tls || !SSL_CTX_set_min_proto_version(dial->tls, TLS1_2_VERSION))
        return fail(dial, "cannot set up TLS");
    SSL_CTX_set_verify(dial->tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(dial->tls,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (!*authorities)
        return SSL_CTX_set_default_verify_paths(dial->tls) ||
               fail(dial, "cannot load the system's certificates");
    if (access(authorities, R_OK) != 0)
        return fail(dial, "cannot read ca_file: %m");
    return SSL_CTX_load_verify_locations(dial->tls, authorities, NULL) ||
           fail(dial, "ca_file has no certificate in PEM format");
}

static bool resolve_host(struct dial *dial)
{
    const struct address *address = &dial->options.address;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const int error =
        *address->host ? getaddrinfo(address->host, address->port, &hints, &dial->addresses) : 0;

    return !error || fail(dial, "cannot find the host: %s", gai_strerror(error));
}

/* Returns false, with errno set, if the socket is not ready in time. */
static bool await(int socket, short events, int64_t until_ns)
{
    const struct timespec timeout = time_to_timespec(MAX(until_ns - clock_boot_ns(), 0));

    errno = ETIMEDOUT;
    return clock_boot_ns() < until_ns &&
           ppoll(&(struct pollfd){.fd = socket, .events = events}, 1, &timeout, NULL) > 0;
}

/* Returns the socket, or a negative errno. */
static int connect_to(const struct sockaddr *peer, socklen_t length, int64_t until_ns)
{
    const int fd = socket(peer->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    int error = connect(fd, peer, length) == 0 ? 0 : errno;
    if (error == EINPROGRESS &&
        (!await(fd, POLLOUT, until_ns) ||
         getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0))
        error = errno;
    if (!error && peer->sa_family != AF_UNIX &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        error = errno;
    if (!error)
        return fd;
    close(fd);
    return -error;
}

/* Both connections must reach the same server, so the second goes wherever the first did. */
static int connect_again(const struct dial *dial)
{
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;

    if (getpeername(dial->result.invalidations.socket, (struct sockaddr *)&peer, &length) != 0)
        return -errno;
    return connect_to((struct sockaddr *)&peer, length, dial->give_up_ns);
}

static int connect_socket(const struct dial *dial)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    int fd = -EHOSTUNREACH;

    if (!dial->addresses) {
        memcpy(local.sun_path, dial->options.address.socket_path, sizeof local.sun_path);
        return connect_to((struct sockaddr *)&local, sizeof local, dial->give_up_ns);
    }
    if (dial->result.invalidations.stream)
        return connect_again(dial);
    for (const struct addrinfo *each = dial->addresses; each && fd < 0; each = each->ai_next) {
        const int64_t until_ns = each->ai_next ? clock_boot_ns() + ADDRESS_PATIENCE : NEVER;
        fd = connect_to(each->ai_addr, each->ai_addrlen, MIN(until_ns, dial->give_up_ns));
    }
    return fd;
}

static bool expect_host(SSL *session, const char *host)
{
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
           (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}

static bool start_tls(struct dial *dial, struct connection *connection)
{
    BIO *filter = BIO_new_ssl(dial->tls, 1);
    SSL *session = NULL;

    if (filter)
        connection->stream = BIO_push(filter, connection->stream);
    if (!filter || BIO_get_ssl(filter, &session) <= 0 ||
        !expect_host(session, dial->options.address.host))
        return fail(dial, "cannot set up TLS");

    ERR_clear_error();
    for (errno = 0; BIO_do_handshake(filter) <= 0; errno = 0) {
        const long verdict = SSL_get_verify_result(session);

        connection_note_failure(connection);
        if (verdict != X509_V_OK)
            return fail(dial, "its certificate is not trusted: %s",
                        X509_verify_cert_error_string(verdict));
        if (connection->fault)
            return fail(dial, "the TLS handshake failed: %s", connection->fault);
        if (!await(connection->socket, BIO_should_write(filter) ? POLLOUT : POLLIN,
                   dial->give_up_ns))
            return fail(dial, "it does not answer the TLS handshake; is the URL redis://?");
    }
    return true;
}

/* Returns the reply, which may be an error, for the caller to free; or null after a failure. */
static redisReply *exchange(struct dial *dial, struct connection *connection,
                            const struct command *command)
{
    redisReply *reply;

    connection_queue(connection, command);
    while (!(reply = connection_next_reply(connection))) {
        const bool has_output = connection_flush(connection);

        if (connection->fault) {
            fail(dial, "%s%s", connection->fault,
                 dial->tls || !dial->addresses ? "" : "; if it expects TLS, use rediss://");
            return NULL;
        }
        if (!await(connection->socket, has_output ? POLLIN | POLLOUT : POLLIN, dial->give_up_ns)) {
            fail(dial, "it does not answer");
            return NULL;
        }
        connection_receive(connection);
    }
    return reply;
}

/* The same, but an error is a failure too, of the step that `purpose` names. */
static redisReply *ask(struct dial *dial, struct connection *connection,
                       const struct command *command, const char *purpose)
{
    redisReply *reply = exchange(dial, connection, command);

    if (!reply_is(reply, REDIS_REPLY_ERROR))
        return reply;
    if (strstr(reply->str, "NOAUTH"))
        fail(dial, "it needs a password; give password_file=");
    else
        fail(dial, "it refuses %s: %s", purpose, reply->str);
    freeReplyObject(reply);
    return NULL;
}

static bool tell(struct dial *dial, struct connection *connection, const struct command *command,
                 const char *purpose)
{
    redisReply *reply = ask(dial, connection, command, purpose);
    const bool is_done = reply != NULL;

    freeReplyObject(reply);
    return is_done;
}

/* The server's own words are left out, since some errors quote the command. */
static bool log_in(struct dial *dial, struct connection *connection)
{
    const char *user = dial->options.address.user;
    struct command command;

    if (!*dial->password && !*user)
        return true;
    COMMAND_BEGIN(&command, "AUTH", *user ? user : "default", dial->password);
    redisReply *reply = exchange(dial, connection, &command);
    const bool is_accepted = reply_is_text(reply, "OK");

    if (reply && !is_accepted)
        fail(dial, *dial->password ? "it refuses the user or the password"
                                   : "it needs the user's password; give password_file=");
    freeReplyObject(reply);
    return is_accepted;
}

static bool establish(struct dial *dial, struct connection *connection)
{
    const int fd = connect_socket(dial);

    if (fd < 0)
        return fail(dial, "%s", strerror(-fd));
    connection_open(connection, fd);
    if (connection->fault)
        return fail(dial, "%s", connection->fault);
    return (!dial->tls || start_tls(dial, connection)) && log_in(dial, connection);
}

/* The value that follows a name in a flat list of both, or null. */
static const redisReply *field_of(const redisReply *list, const char *name)
{
    for (size_t i = 0; reply_element(list, i); i += 2) {
        if (reply_is_text(reply_element(list, i), name))
            return reply_element(list, i + 1);
    }
    return NULL;
}

/* Checks what kind of server it is, and gives the id by which it knows the connection. */
static bool greet(struct dial *dial, struct connection *connection, int64_t *id)
{
    struct command command;

    COMMAND_BEGIN(&command, "HELLO", "2");
    redisReply *reply = ask(dial, connection, &command, "HELLO, which needs Redis 6.2 or Valkey");
    if (!reply)
        return false;

    const redisReply *mode = field_of(reply, "mode");
    if (reply_is_text(mode, "cluster"))
        fail(dial, "it is part of a Redis Cluster, which cannot be shared; use a single server");
    else if (reply_is_text(mode, "sentinel"))
        fail(dial, "it is a Sentinel; give the address of the primary");
    else if (!reply_is(field_of(reply, "id"), REDIS_REPLY_INTEGER))
        fail(dial, "it is neither Redis nor Valkey");
    else
        *id = field_of(reply, "id")->integer;
    freeReplyObject(reply);
    return !*dial->result.fault;
}

/* Hosted servers often refuse CONFIG, and that is no failure. */
static bool learn_largest_value(struct dial *dial)
{
    struct command command;
    int64_t bytes = USUAL_LARGEST_VALUE;

    COMMAND_BEGIN(&command, "CONFIG", "GET", "proto-max-bulk-len");
    redisReply *reply = exchange(dial, &dial->result.commands, &command);
    if (!reply)
        return false;
    const redisReply *setting = reply_element(reply, 1);
    if (reply_is(setting, REDIS_REPLY_STRING))
        (void)parse_integer(setting->str, 10, 1, INT64_MAX, &bytes);
    dial->result.largest_value = (uint64_t)bytes;
    freeReplyObject(reply);
    return true;
}

static bool subscribe(struct dial *dial, int64_t *id)
{
    struct connection *connection = &dial->result.invalidations;
    struct command command;

    COMMAND_BEGIN(&command, "SUBSCRIBE", INVALIDATION_CHANNEL);
    return establish(dial, connection) && greet(dial, connection, id) &&
           tell(dial, connection, &command, "the channel " INVALIDATION_CHANNEL);
}

static bool open_commands(struct dial *dial, int64_t subscriber_id)
{
    struct connection *connection = &dial->result.commands;
    const char *prefix = dial->options.prefix;
    struct command command;

    if (!establish(dial, connection))
        return false;
    COMMAND_BEGIN(&command, "SELECT");
    command_add_number(&command, dial->options.address.database);
    if (dial->options.address.database != 0 && !tell(dial, connection, &command, "the database"))
        return false;

    COMMAND_BEGIN(&command, "EVAL", "return redis.call('EXISTS', ARGV[1] .. '/')", "0", prefix);
    if (!tell(dial, connection, &command, "to run a script on the prefix's keys"))
        return false;

    COMMAND_BEGIN(&command, "CLIENT", "TRACKING", "on", "BCAST", "NOLOOP", "PREFIX", prefix,
                  "REDIRECT");
    command_add_number(&command, subscriber_id);
    return tell(dial, connection, &command, "to report changes") && learn_largest_value(dial);
}

static void close_result(struct dial *dial)
{
    connection_close(&dial->result.commands);
    connection_close(&dial->result.invalidations);
}

static void *attempt(void *context)
{
    struct dial *dial = context;
    const int bell = dial->bell;
    int64_t subscriber_id = 0;

    if (!read_password(dial) || !prepare_tls(dial) || !resolve_host(dial) ||
        !subscribe(dial, &subscriber_id) || !open_commands(dial, subscriber_id))
        close_result(dial);
    SSL_CTX_free(dial->tls);
    if (dial->addresses)
        freeaddrinfo(dial->addresses);

    if (atomic_exchange(&dial->is_let_go, true)) {
        close_result(dial);
        free_wiped(dial);
    } else {
        (void)eventfd_write(bell, 1); /* It fails only if the bell has been rung 2^64 times. */
    }
    close(bell);
    return NULL;
}

struct dial *dial_start(const struct share_options *options, int bell)
{
    /* An abandoned attempt may still be using OpenSSL when the daemon exits. */
    if (options->address.uses_tls && !OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        return NULL;
    struct dial *dial = calloc(1, sizeof *dial);
    if (!dial)
        return NULL;

    dial->options = *options;
    dial->give_up_ns = clock_boot_ns() + PATIENCE;
    dial->bell = fcntl(bell, F_DUPFD_CLOEXEC, 0);
    if (dial->bell >= 0 && pthread_create(&dial->thread, NULL, attempt, dial) == 0)
        return dial;
    if (dial->bell >= 0)
        close(dial->bell);
    free(dial);
    return NULL;
}

static void join_and_free(struct dial *dial)
{
    if (pthread_join(dial->thread, NULL) != 0)
        abort();
    free_wiped(dial);
}

bool dial_finish(struct dial *dial, struct dial_result *result)
{
    if (!atomic_load(&dial->is_let_go))
        return false;
    *result = dial->result;
    join_and_free(dial);
    return true;
}

void dial_abandon(struct dial *dial)
{
    const pthread_t thread = dial->thread;

    if (atomic_exchange(&dial->is_let_go, true)) {
        close_result(dial);
        join_and_free(dial);
    } else if (pthread_detach(thread) != 0) {
        abort();
    }
}
