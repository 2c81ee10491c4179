#include "aws/source.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "aws/replies.h"

#define ECS_HOST "169.254.170.2"
#define POD_IDENTITY_HOSTS "169.254.170.23 [fd00:ec2::23]"

/* NULL if the variable is unset or blank. A value from a Secret often ends in a line break. */
static const char *variable(const char *name, struct arena *arena)
{
    const struct text value = text_trim(text_without_bom(text_of(getenv(name))));
    return value.size > 0 ? arena_string(arena, value) : NULL;
}

static bool read_secret(const char *name, struct arena *arena, const char **value,
                        struct error *error)
{
    *value = variable(name, arena);
    return aws_fits_a_header(text_of(*value)) || FAIL(error, "%s must be one line of ASCII", name);
}

static bool take_environment(struct arena *arena, struct aws_source *source, struct error *error)
{
    struct aws_key *key = &source->key;
    source->kind = AWS_SOURCE_ENVIRONMENT;
    source->shown = "the environment";
    return read_secret("AWS_ACCESS_KEY_ID", arena, &key->id, error) &&
           read_secret("AWS_SECRET_ACCESS_KEY", arena, &key->secret, error) &&
           read_secret("AWS_SESSION_TOKEN", arena, &key->token, error) &&
           ((key->id != NULL && key->secret != NULL) ||
            FAIL(error, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"));
}

static bool take_web_identity(struct arena *arena, struct aws_source *source, struct error *error)
{
    source->kind = AWS_SOURCE_WEB_IDENTITY;
    source->token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE", arena);
    source->role_arn = variable("AWS_ROLE_ARN", arena);
    source->shown = arena_format(arena, "the web identity token in %s", source->token_file);
    return source->role_arn != NULL ||
           FAIL(error, "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
}

/* Without TLS, a token and a key may go only where no network lies between. */
static bool is_private(const struct url *url)
{
    struct in_addr address;
    return strcmp(url->scheme, "https") == 0 ||
           text_is_among(text_of(url->host), "localhost [::1] " ECS_HOST " " POD_IDENTITY_HOSTS) ||
           (inet_pton(AF_INET, url->host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool take_container(const char *full, const char *relative, struct arena *arena,
                           struct aws_source *source, struct error *error)
{
    const char *name = relative != NULL ? "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
                                        : "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    struct url url;
    if (relative != NULL && relative[0] != '/')
        return FAIL(error, "%s must begin with /", name);
    source->kind = AWS_SOURCE_CONTAINER;
    source->container_url =
        relative != NULL ? arena_format(arena, "http://" ECS_HOST "%s", relative) : full;
    if (!url_parse(source->container_url, "http", arena, &url, error))
        return FAIL_IN(error, "%s", name);
    if (!is_private(&url))
        return FAIL(error, "%s needs https, except on loopback and at the addresses of ECS and EKS",
                    name);
    /* On ECS, the path is what grants the credentials. */
    source->shown = arena_format(arena, "the container endpoint at %s", url.host);
    source->token_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", arena);
    return read_secret("AWS_CONTAINER_AUTHORIZATION_TOKEN", arena, &source->token, error);
}

static bool take_first(struct arena *arena, struct aws_source *source, struct error *error)
{
    const char *full = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI", arena);
    const char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", arena);
    if (variable("AWS_ACCESS_KEY_ID", arena) != NULL ||
        variable("AWS_SECRET_ACCESS_KEY", arena) != NULL)
        return take_environment(arena, source, error);
    if (variable("AWS_WEB_IDENTITY_TOKEN_FILE", arena) != NULL)
        return take_web_identity(arena, source, error);
    if (full != NULL || relative != NULL)
        return take_container(full, relative, arena, source, error);
    return FAIL(error, "the environment names no credentials; set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or give the pod or task a role (the node's own role "
                       "and ~/.aws are never used)");
}

/* Each partition of AWS has a domain of its own. */
static const char *find_domain(const char *region)
{
    static const struct pair by_prefix[] = {
        {.name = "cn-", .value = "amazonaws.com.cn"},
        {.name = "eusc-", .value = "amazonaws.eu"},
        {.name = "us-iso-", .value = "c2s.ic.gov"},
        {.name = "us-isob-", .value = "sc2s.sgov.gov"},
        {.name = "us-isof-", .value = "csp.hci.ic.gov"},
        {.name = "eu-isoe-", .value = "cloud.adc-e.uk"},
    };
    for (size_t i = 0; i < COUNT_OF(by_prefix); i++)
        if (text_starts_with(text_of(region), by_prefix[i].name))
            return by_prefix[i].value;
    return "amazonaws.com";
}

static bool find_sts(const char *region, struct arena *arena, struct url *url, struct error *error)
{
    const char *name = variable("AWS_ENDPOINT_URL_STS", arena) != NULL ? "AWS_ENDPOINT_URL_STS"
                                                                       : "AWS_ENDPOINT_URL";
    const char *written = variable(name, arena);
    if (written == NULL)
        written = arena_format(arena, "https://sts.%s.%s", region, find_domain(region));
    return url_parse(written, "http", arena, url, error) || FAIL_IN(error, "%s", name);
}

bool aws_source_find(const struct aws_settings *settings, struct arena *arena,
                     struct aws_source *source, struct error *error)
{
    const char *session_name = variable("AWS_ROLE_SESSION_NAME", arena);
    *source = (struct aws_source){.session_name = session_name != NULL ? session_name : "bulkhop",
                                  .tls.ca_file = variable("AWS_CA_BUNDLE", arena)};
    if (!take_first(arena, source, error))
        return false;
    return (source->kind != AWS_SOURCE_WEB_IDENTITY && settings->role_arn == NULL) ||
           find_sts(settings->region, arena, &source->sts, error);
}
