/* Calls on numbered keys, the same for every kind of peer. */
#include "tests/bench/bench.h"

#define VALUES     4093 /* different ones, each a window on the same random bytes */
#define KEY_BYTES  300  /* roughly what a key costs beside its value: only sets a phase's length */
#define EDGE_BYTES 32
#define RENAMED    500000000000 /* What rename adds to a key: more than any other in use. */

struct name {
    char text[32];
};

static char pattern[CHUNK_BYTES + VALUES];

__attribute__((constructor)) static void make_pattern(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)random();
}

static const char *value_of(const struct client *client, size_t key)
{
    return pattern + (key + client->version) % VALUES;
}

/* The last part is always 16 bytes. */
static struct name name_of(const struct client *client, size_t key)
{
    struct name name;

    if (client->peer->nested)
        FORMAT(name.text, "%zu/%zu/key:%012zu", key % FANOUT, key / FANOUT % FANOUT, key);
    else if (client->peer->directories)
        FORMAT(name.text, "%zu/key:%012zu", key % client->peer->directories, key);
    else
        FORMAT(name.text, "key:%012zu", key);
    return name;
}

struct client client_open(const struct peer *peer, size_t value_bytes)
{
    struct client client = {
        .peer = peer,
        .protocol = peer->kind == REDIS ? &redis_protocol : &files_protocol,
        .value_bytes = value_bytes,
        .deadline_s = date_s() + 3600,
    };
    client.protocol->connect(&client);
    return client;
}

void client_close(struct client *client)
{
    client->protocol->disconnect(client);
}

size_t client_count(const struct client *client, enum counter counter)
{
    return client->protocol->count(client, counter);
}

bool client_get(const struct client *client, size_t key)
{
    return client->protocol->get(client, name_of(client, key).text, value_of(client, key));
}

bool client_matches(const struct client *client, const char *got, const char *expected, size_t n)
{
    const size_t edge = client->thorough ? n : MIN(n, EDGE_BYTES);
    return memcmp(got, expected, edge) == 0 &&
           memcmp(got + n - edge, expected + n - edge, edge) == 0;
}

static ssize_t size_of(const struct client *client, size_t key)
{
    return client->protocol->size(client, name_of(client, key).text);
}

void call_put(const struct client *client, size_t key)
{
    client->protocol->put(client, name_of(client, key).text, value_of(client, key), false);
}

void call_append(const struct client *client, size_t key)
{
    client->protocol->put(client, name_of(client, key).text, value_of(client, key), true);
}

void call_get(const struct client *client, size_t key)
{
    VERIFY(client_get(client, key));
}

void call_miss(const struct client *client, size_t key)
{
    VERIFY(!client_get(client, key));
}

void call_stat(const struct client *client, size_t key)
{
    VERIFY(size_of(client, key) == (ssize_t)client->value_bytes);
}

void call_expire(const struct client *client, size_t key)
{
    client->protocol->expire(client, name_of(client, key).text);
}

void call_rename(const struct client *client, size_t key)
{
    client->protocol->rename(client, name_of(client, key).text,
                             name_of(client, key + RENAMED).text);
}

void call_remove(const struct client *client, size_t key)
{
    client->protocol->remove(client, name_of(client, key).text);
}

void was_appended(const struct client *client, size_t key)
{
    VERIFY(size_of(client, key) == 2 * (ssize_t)client->value_bytes);
}

void was_given_deadline(const struct client *client, size_t key)
{
    const double deadline_s = client->protocol->deadline_s(client, name_of(client, key).text);
    VERIFY(fabs(deadline_s - client->deadline_s) < 2);
}

void was_renamed(const struct client *client, size_t key)
{
    call_miss(client, key);
    call_stat(client, key + RENAMED);
}

double client_each(const struct client *client, call *action, size_t first, size_t count)
{
    const double start_s = now_s();

    for (size_t i = 0; i < count; i++)
        action(client, first + i);
    return (now_s() - start_s) * 1e6 / (double)count;
}

void client_expire_together(struct client *client, size_t count, size_t spare_every)
{
    /* The deadline must outlast the time that it takes to hand it out, so rehearse a little. */
    const double each_us = client_each(client, call_expire, 0, howmany(count, 20));

    client->deadline_s = date_s() + 1 + 2 * (double)count * each_us / 1e6;
    for (size_t key = 0; key < count; key++) {
        if (spare_every == 0 || key % spare_every != 0)
            call_expire(client, key);
    }
    VERIFY(date_s() < client->deadline_s);
    sleep_s(client->deadline_s - date_s() - 0.05);
}

void client_churn(const struct peer *peer)
{
    static const size_t typical_bytes[] = {200, 5000, 70000, 1000, 500000, 2500, 20000};
    struct client client = client_open(peer, 0);
    unsigned seed = 1;
    size_t key = 0;

    for (size_t phase = 0; phase < COUNT_OF(typical_bytes); phase++) {
        const size_t typical = MIN(typical_bytes[phase], peer->size_bytes / 16);
        for (size_t left = peer->size_bytes / (typical + KEY_BYTES); left > 0; left--) {
            client.value_bytes = typical / 2 + (size_t)rand_r(&seed) % typical;
            call_put(&client, key++);
        }
    }
    VERIFY(client_count(&client, EVICTED) > 0);
    client_close(&client);
}
