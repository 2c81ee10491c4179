/* AWS Signature Version 4. libcurl's own signing varies by release: 7.88 escapes a path once where
 * AWS escapes it twice, leaves a query unsorted, and signs an Expect that it does not send. */
#ifndef AWS_SIGV4_H
#define AWS_SIGV4_H

#include "common/net/url.h"

struct aws_key {
    const char *id, *secret;
    const char *token; /* NULL for a long-term key. */
};

struct sigv4_request {
    const char *region, *service;
    const char *method;
    const struct url *server;
    const char *host; /* Optional: the Host header, where that is not the server's name. */
    const char *path; /* Under the server's, escaped, with any query. */
    struct text body;
    int64_t wall;
};

/* Appends the URL to send the request to, and the headers to add, a line each. */
void sigv4_sign(const struct sigv4_request *request, const struct aws_key *key, struct buffer *url,
                struct buffer *headers);

#endif
