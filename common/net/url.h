/* URLs, taken apart by libcurl. No error repeats the URL, which may have a password. */
#ifndef COMMON_NET_URL_H
#define COMMON_NET_URL_H

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/error.h"

struct url {
    const char *scheme;          /* In lower case. */
    const char *user, *password; /* Decoded; NULL if absent. */
    const char *host;            /* An IPv6 address keeps its brackets. */
    uint16_t port;               /* 0 if absent. */
    const char *authority;       /* As in a Host header: no port, if HTTP's scheme implies it. */
    const char *path;            /* As written; at least "/". */
    const char *decoded_path;
    const char *query; /* NULL if absent. */
    const char *shown; /* Without credentials, query or final slash: safe to print. */
};

/* The scheme must be `scheme`, with or without a final "s". The parts live in `arena`. */
bool url_parse(const char *written, const char *scheme, struct arena *arena, struct url *url,
               struct error *error);
/* Appends `text` so that it is one path segment or query value, whatever its bytes. */
void url_append_escaped(struct buffer *out, struct text text);
void url_append_unescaped(struct buffer *out, struct text text);
/* Whether scheme, host and port agree. */
bool url_same_server(const struct url *a, const struct url *b);

/* The proxy that libcurl takes from the environment for a URL that begins like `start`. */
struct url_proxy {
    const char *variable; /* NULL if there is none. */
    struct text server;   /* Without credentials: safe to print. */
    bool has_exceptions;  /* no_proxy is set. */
};

struct url_proxy url_find_proxy(const char *start);

#endif
