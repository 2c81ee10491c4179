/* Where credentials come from, as the AWS_* variables say. No file is read, and no server asked. */
#ifndef AWS_SOURCE_H
#define AWS_SOURCE_H

#include "aws/sigv4.h"
#include "settings/sink.h"

enum aws_source_kind {
    AWS_SOURCE_ENVIRONMENT,
    AWS_SOURCE_WEB_IDENTITY,
    AWS_SOURCE_CONTAINER,
};

struct aws_source {
    enum aws_source_kind kind;
    const char *shown;              /* Such as "the web identity token in /var/run/token". */
    struct aws_key key;             /* The environment's. */
    const char *token, *token_file; /* The web identity, or what the container endpoint asks for. */
    const char *role_arn;           /* The web identity's. */
    const char *container_url;
    struct url sts; /* Set only if a role is to be assumed. */
    const char *session_name;
    struct tls_files tls;
};

/* Takes the first kind that the variables name. The source's texts live in `arena`. */
bool aws_source_find(const struct aws_settings *settings, struct arena *arena,
                     struct aws_source *source, struct error *error);

#endif
