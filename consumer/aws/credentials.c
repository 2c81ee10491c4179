#include "aws/credentials.h"

#include <assert.h>
#include <stdlib.h>

#include "aws/replies.h"
#include "aws/source.h"
#include "common/os/clock.h"
#include "common/os/file.h"

#define CALL_TIMEOUT (10 * SECOND)
#define REPLY_LIMIT ((size_t)1 << 20)
#define RENEW_AHEAD (15 * 60 * SECOND)
#define LAST_USE_AHEAD (60 * SECOND)
#define RENEWAL_PAUSE (2 * SECOND)

struct aws_credentials {
    const struct sink_settings *settings;
    struct arena arena;
    struct aws_source source;
    struct http *http;
    struct event *start;
    aws_fetched_fn *fetched;
    void *context;

    bool fetching;
    bool assuming;         /* The call under way is the one for sink.aws.role_arn. */
    struct buffer secrets; /* Of the call under way, a line each. */

    struct arena key_arena;
    struct aws_key key;
    int64_t asked_at;
    int64_t renew_at, usable_until; /* By the wall clock, as an expiry is. */
};

static void on_reply(void *context, const struct http_reply *reply);

static void finish(struct aws_credentials *credentials, struct error *error)
{
    assert(credentials->fetching);
    credentials->fetching = false;
    credentials->asked_at = clock_now();
    if (error != NULL && credentials->assuming)
        error_prefix(error, "cannot assume sink.aws.role_arn");
    if (error != NULL)
        error_prefix(error, "no AWS credentials from %s", credentials->source.shown);
    credentials->fetched(credentials->context, error);
}

static void call(struct aws_credentials *credentials, struct http_request request)
{
    request.tls = &credentials->source.tls;
    /* A fetch is two calls at most. */
    request.timeout = SMALLER(CALL_TIMEOUT, credentials->settings->timeout / 4);
    request.reply_limit = REPLY_LIMIT;
    request.done = on_reply;
    request.context = credentials;
    http_send(credentials->http, &request);
}

static void append_field(struct buffer *form, const char *name, struct text value)
{
    buffer_format(form, "&%s=", name);
    url_append_escaped(form, value);
}

/* Proves who asks either by `key` or, if that is NULL, by `token`. */
static void ask_sts(struct aws_credentials *credentials, const char *role_arn,
                    const struct aws_key *key, struct text token)
{
    const struct aws_source *source = &credentials->source;
    struct buffer form = {0}, url = {0}, headers = {0};
    buffer_format(&form, "Action=AssumeRole%s&Version=2011-06-15",
                  key != NULL ? "" : "WithWebIdentity");
    append_field(&form, "RoleArn", text_of(role_arn));
    append_field(&form, "RoleSessionName", text_of(source->session_name));
    buffer_append(&headers, TEXT("Content-Type: application/x-www-form-urlencoded\n"));
    if (key != NULL) {
        const struct sigv4_request request = {
            .region = credentials->settings->aws.region,
            .service = "sts",
            .method = "POST",
            .server = &source->sts,
            .path = "/",
            .body = buffer_text(&form),
            .wall = clock_wall(),
        };
        sigv4_sign(&request, key, &url, &headers);
    } else {
        append_field(&form, "WebIdentityToken", token);
        buffer_format(&url, "%s/", source->sts.shown);
    }
    call(credentials, (struct http_request){.method = "POST",
                                            .url = buffer_string(&url),
                                            .headers = buffer_text(&headers),
                                            .body = &form});
    buffer_free(&url);
    buffer_free(&headers);
}

static void assume_role(struct aws_credentials *credentials, const struct aws_key *key)
{
    credentials->assuming = true;
    aws_append_secrets(&credentials->secrets, key);
    ask_sts(credentials, credentials->settings->aws.role_arn, key, TEXT(""));
}

static void ask_container(struct aws_credentials *credentials, struct buffer *token)
{
    struct buffer headers = {0};
    if (token->size > 0)
        buffer_format(&headers, "Authorization: %s\n", buffer_string(token));
    call(credentials, (struct http_request){.method = "GET",
                                            .url = credentials->source.container_url,
                                            .headers = buffer_text(&headers),
                                            .direct = true});
    buffer_free(&headers);
}

/* A token's file is read each time, since the kubelet replaces that file. */
static void on_start(evutil_socket_t socket, short what, void *context)
{
    struct aws_credentials *credentials = context;
    const struct aws_source *source = &credentials->source;
    struct buffer *token = &credentials->secrets;
    struct error error;
    (void)socket, (void)what;
    credentials->assuming = false;
    if (!file_read_secret(source->token_file, source->token, token, &error)) {
        finish(credentials, &error);
        return;
    }
    if (source->kind == AWS_SOURCE_WEB_IDENTITY)
        ask_sts(credentials, source->role_arn, NULL, buffer_text(token));
    else if (source->kind == AWS_SOURCE_CONTAINER)
        ask_container(credentials, token);
    else
        assume_role(credentials, &source->key);
    buffer_append_byte(token, '\n');
}

/* A key for an hour is renewed after 45 minutes. If renewal fails, the key serves for 14 more. */
static bool keep(struct aws_credentials *credentials, const struct aws_grant *grant,
                 struct arena *arena, struct error *error)
{
    const int64_t life = grant->expires - clock_wall();
    if (life <= 0)
        return FAIL(error, "the key has already expired; is this machine's clock right?");
    const struct arena old = credentials->key_arena;
    credentials->key_arena = *arena;
    *arena = old;
    credentials->key = grant->key;
    credentials->renew_at = grant->expires - SMALLER(life / 2, RENEW_AHEAD);
    credentials->usable_until = grant->expires - SMALLER(life / 10, LAST_USE_AHEAD);
    return true;
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct aws_credentials *credentials = context;
    struct arena arena = {0};
    struct aws_grant grant;
    struct error error;
    if (!aws_read_grant(reply, buffer_text(&credentials->secrets), &arena, &grant, &error))
        finish(credentials, &error);
    else if (credentials->settings->aws.role_arn != NULL && !credentials->assuming)
        assume_role(credentials, &grant.key);
    else
        finish(credentials, keep(credentials, &grant, &arena, &error) ? NULL : &error);
    arena_free(&arena);
}

struct aws_credentials *aws_credentials_create(struct event_base *loop, const struct http *shared,
                                               const struct sink_settings *settings,
                                               aws_fetched_fn *fetched, void *context,
                                               struct error *error)
{
    struct aws_credentials *credentials = memory_alloc(sizeof(*credentials));
    *credentials = (struct aws_credentials){.settings = settings,
                                            .http = http_create(loop, shared),
                                            .fetched = fetched,
                                            .context = context};
    credentials->start = memory_require(evtimer_new(loop, on_start, credentials));
    if (aws_source_find(&settings->aws, &credentials->arena, &credentials->source, error))
        return credentials;
    error_prefix(error, "sink.aws");
    aws_credentials_destroy(credentials);
    return NULL;
}

const struct aws_key *aws_credentials_get(struct aws_credentials *credentials)
{
    if (credentials->source.kind == AWS_SOURCE_ENVIRONMENT &&
        credentials->settings->aws.role_arn == NULL)
        return &credentials->source.key;
    const int64_t now = clock_wall();
    const bool usable = now < credentials->usable_until;
    const bool due =
        now >= credentials->renew_at && clock_now() >= credentials->asked_at + RENEWAL_PAUSE;
    if ((due || !usable) && !credentials->fetching) {
        credentials->fetching = true;
        event_active(credentials->start, EV_TIMEOUT, 0);
    }
    return usable ? &credentials->key : NULL;
}

void aws_credentials_doubt(struct aws_credentials *credentials)
{
    credentials->renew_at = 0;
}

const char *aws_credentials_source(const struct aws_credentials *credentials)
{
    return credentials->source.shown;
}

void aws_credentials_destroy(struct aws_credentials *credentials)
{
    if (credentials == NULL)
        return;
    http_destroy(credentials->http);
    event_free(credentials->start);
    buffer_free(&credentials->secrets);
    arena_free(&credentials->key_arena);
    arena_free(&credentials->arena);
    free(credentials);
}
