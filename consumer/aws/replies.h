/* What STS, a container endpoint and AWS's gateway answer. No I/O. */
#ifndef AWS_REPLIES_H
#define AWS_REPLIES_H

#include "aws/sigv4.h"
#include "common/net/http.h"

struct aws_grant {
    struct aws_key key;
    int64_t expires; /* By the wall clock. */
};

/* Either STS's XML or a container endpoint's JSON. `secrets` are those of the request, a line each;
 * no error repeats them. The key lives in `arena`. */
bool aws_read_grant(const struct http_reply *reply, struct text secrets, struct arena *arena,
                    struct aws_grant *grant, struct error *error);
/* The body of an error from a signed request, made safe and put in the engines' form. The result
 * may be in `scratch`. */
struct text aws_read_refusal(struct text body, struct text secrets, struct buffer *scratch);
/* Whether a refusal is of the key itself, and not of what the key may do. */
bool aws_blames_key(struct text body);

/* Appends the key's parts, a line each. */
void aws_append_secrets(struct buffer *secrets, const struct aws_key *key);
bool aws_fits_a_header(struct text value);

#endif
