/* The key to sign with: fetched when it is first needed, and renewed before it expires. */
#ifndef AWS_CREDENTIALS_H
#define AWS_CREDENTIALS_H

#include "aws/sigv4.h"
#include "common/net/http.h"
#include "settings/sink.h"

/* Called from the loop as each fetch ends. `error` is NULL if the fetch brought a key. */
typedef void aws_fetched_fn(void *context, const struct error *error);

/* `settings` must outlive the result. NULL if the environment names no usable source. */
struct aws_credentials *aws_credentials_create(struct event_base *loop, const struct http *shared,
                                               const struct sink_settings *settings,
                                               aws_fetched_fn *fetched, void *context,
                                               struct error *error);
/* The key is good until the loop turns. After NULL, `fetched` comes within half of sink.timeout. */
const struct aws_key *aws_credentials_get(struct aws_credentials *credentials);
/* A server refused the key, which may have been revoked. */
void aws_credentials_doubt(struct aws_credentials *credentials);
/* Such as "the environment". */
const char *aws_credentials_source(const struct aws_credentials *credentials);
void aws_credentials_destroy(struct aws_credentials *credentials);

#endif
