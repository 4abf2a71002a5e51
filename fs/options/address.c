#include "fs/options/address.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/text/parse.h"

#define DEFAULT_PORT 6379

#define DIGITS          "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

static bool take_word(const char **text, const char *word)
{
    const bool is_there = strncasecmp(*text, word, strlen(word)) == 0;

    *text += is_there ? strlen(word) : 0;
    return is_there;
}

/* Moves `length` bytes of the text into `part`. Returns false if they are none, or too many. */
static bool take_part(const char **text, size_t length, char *part, size_t size)
{
    if (length == 0 || length >= size)
        return false;
    *(char *)mempcpy(part, *text, length) = '\0';
    *text += length;
    return true;
}

static bool take_number(const char **text, int64_t least, int64_t most, int64_t *number)
{
    char digits[16];

    return take_part(text, strspn(*text, DIGITS), digits, sizeof digits) &&
           parse_integer(digits, 10, least, most, number) == 0;
}

static const char *take_user(const char **text, struct address *address)
{
    const char *end = **text == '/' ? NULL : strchr(*text, '@');

    if (!end)
        return NULL;
    const size_t length = (size_t)(end - *text);
    if (memchr(*text, ':', length))
        return "a password in the URL would show in ps; put it in a file, and give password_file=";
    if (!take_part(text, length, address->user, sizeof address->user))
        return "the user's name is empty or too long";
    take_word(text, "@");
    return NULL;
}

static bool take_host(const char **text, struct address *address)
{
    const bool is_ipv6 = take_word(text, "[");
    const size_t length = strspn(*text, is_ipv6 ? NAME_CHARACTERS ":%" : NAME_CHARACTERS);

    return take_part(text, length, address->host, sizeof address->host) &&
           (!is_ipv6 || take_word(text, "]"));
}

static const char *parse_endpoint(const char *text, struct address *address)
{
    int64_t port = DEFAULT_PORT;

    if (!take_host(&text, address))
        return "the host is missing or malformed";
    if (take_word(&text, ":") && !take_number(&text, 1, UINT16_MAX, &port))
        return "the port must be a number from 1 to 65535";
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    if (take_word(&text, "/") && *text && !take_number(&text, 0, INT32_MAX, &address->database))
        return "the database must be a number";
    return *text ? "only a port and a database may follow the host" : NULL;
}

static const char *parse_socket_path(const char *text, struct address *address)
{
    if (*text != '/')
        return "the socket's path must be absolute, as in unix:///run/redis.sock";
    if (strchr(text, '?'))
        return "the URL takes no query";
    if (!take_part(&text, strlen(text), address->socket_path, sizeof address->socket_path))
        return "the socket's path is too long";
    return NULL;
}

const char *address_parse(const char *url, struct address *address)
{
    *address = (struct address){.uses_tls = take_word(&url, "rediss://")};
    const bool is_tcp = address->uses_tls || take_word(&url, "redis://");

    if (!is_tcp && !take_word(&url, "unix://"))
        return "the URL must start with redis://, rediss:// or unix://";
    const char *fault = take_user(&url, address);
    if (fault)
        return fault;
    return is_tcp ? parse_endpoint(url, address) : parse_socket_path(url, address);
}
