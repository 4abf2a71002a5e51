/* Where the server of a share= mount is. */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

#define ADDRESS_URL_SIZE 1024

struct address {
    char host[NI_MAXHOST]; /* without the brackets of an IPv6 address; empty for a Unix socket */
    char port[sizeof "65535"];
    char socket_path[sizeof((struct sockaddr_un *)0)->sun_path];
    char user[256]; /* empty for the server's default user */
    int64_t database;
    bool uses_tls;
};

/*
 * Reads redis://[USER@]HOST[:PORT][/DB], the same with rediss://, or unix://[USER@]/PATH. Returns
 * null, or what is wrong with the URL. That never quotes the URL, which may have a password in it.
 */
const char *address_parse(const char *url, struct address *address);
