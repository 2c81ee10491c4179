#include "engine/client.h"

#include <stdlib.h>

#include "aws/credentials.h"
#include "aws/replies.h"
#include "common/base/base64.h"
#include "common/base/compress.h"
#include "common/base/list.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "common/os/file.h"

#define REPLY_LIMIT ((size_t)64 << 20)

struct client {
    const struct sink_settings *settings;
    struct http *http;
    struct arena arena;
    struct url *nodes;
    size_t node;
    struct buffer password, api_key;
    struct aws_credentials *aws; /* NULL unless requests are signed. */
    struct list exchanges;
    struct list deferred; /* Until there is a key to sign them with. */
};

struct exchange {
    struct list link;
    struct client *client;
    size_t node;
    struct buffer aws_secrets; /* Its own, since the key may be renewed before the reply. */
    http_done_fn *done;
    void *context;
};

struct deferred {
    struct list link;
    struct client_request request; /* Points into the two below. */
    struct arena arena;
    struct buffer body;
    int64_t since;
};

static void on_fetched(void *context, const struct error *error);

/* A file that cannot be read leaves the secret as it was. */
static bool read_secret(const char *path, const char *value, struct buffer *secret,
                        struct error *error)
{
    struct buffer fresh = {0};
    const bool good = file_read_secret(path, value, &fresh, error);
    buffer_free(good ? secret : &fresh);
    if (good)
        *secret = fresh;
    return good;
}

static bool read_secrets(struct client *client, struct error *error)
{
    const struct sink_settings *settings = client->settings;
    return (read_secret(settings->password_file, settings->password, &client->password, error) ||
            FAIL_IN(error, "sink.password_file")) &&
           (read_secret(settings->api_key_file, settings->api_key, &client->api_key, error) ||
            FAIL_IN(error, "sink.api_key_file"));
}

struct client *client_create(struct event_base *loop, const struct http *shared,
                             const struct sink_settings *settings, struct error *error)
{
    struct client *client = memory_zeroed(1, sizeof(*client));
    client->settings = settings;
    client->http = http_create(loop, shared);
    client->nodes = arena_alloc(&client->arena, settings->urls.count, sizeof(*client->nodes));
    list_init(&client->exchanges);
    list_init(&client->deferred);
    bool good = read_secrets(client, error) && tls_check_files(&settings->tls, "sink.tls", error);
    for (size_t i = 0; good && i < settings->urls.count; i++)
        good = url_parse(settings->urls.items[i], "http", &client->arena, &client->nodes[i], error);
    if (good && settings->aws.region != NULL) {
        client->aws =
            aws_credentials_create(loop, client->http, settings, on_fetched, client, error);
        good = client->aws != NULL;
    }
    if (good)
        return client;
    client_destroy(client);
    return NULL;
}

static const char *username_for(const struct client *client, const struct url *node)
{
    return client->settings->username != NULL ? client->settings->username : node->user;
}

static const char *password_for(struct client *client, const struct url *node)
{
    return client->password.size > 0 ? buffer_string(&client->password) : node->password;
}

static bool repeats(struct text body, struct text secret)
{
    return secret.size > 0 && text_contains(body, secret);
}

/* A gateway that refuses credentials may quote them. */
static bool repeats_a_secret(struct client *client, const struct url *node, struct text body)
{
    const struct pairs *headers = &client->settings->headers;
    const struct text password = text_of(password_for(client, node));
    struct buffer pair = {0}, basic = {0};
    buffer_append(&pair, text_of(username_for(client, node)));
    buffer_append_byte(&pair, ':');
    buffer_append(&pair, password);
    base64_encode(buffer_text(&pair), &basic);
    bool found = repeats(body, password) || repeats(body, buffer_text(&basic)) ||
                 repeats(body, buffer_text(&client->api_key));
    for (size_t i = 0; i < headers->count; i++)
        found |= repeats(body, text_of(headers->items[i].value));
    buffer_free(&pair);
    buffer_free(&basic);
    return found;
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct exchange exchange = *(struct exchange *)context;
    struct client *client = exchange.client;
    list_remove(&((struct exchange *)context)->link);
    free(context);

    const int status = reply->status;
    const bool denied = status == 401 || status == 403;
    struct http_reply told = *reply;
    if (denied && repeats_a_secret(client, &client->nodes[exchange.node], reply->body))
        told.body = TEXT("");
    struct buffer refusal = {0};
    if (client->aws != NULL && status >= 400)
        told.body = aws_read_refusal(told.body, buffer_text(&exchange.aws_secrets), &refusal);
    if (client->aws != NULL && denied && aws_blames_key(reply->body))
        aws_credentials_doubt(client->aws);

    struct error error;
    if (status == 0 || denied)
        read_secrets(client, &error);
    if ((status == 0 || (status >= 502 && status <= 504)) && !reply->withheld &&
        exchange.node == client->node)
        client->node = (client->node + 1) % client->settings->urls.count;

    if (status == 0) {
        error_set(&error, "%s: %s", client->nodes[exchange.node].shown, reply->error);
        told.error = error.text;
    }
    exchange.done(exchange.context, &told);
    buffer_free(&refusal);
    buffer_free(&exchange.aws_secrets);
}

static void write_headers(struct client *client, const struct client_request *request,
                          struct buffer *out)
{
    const struct sink_settings *settings = client->settings;
    if (request->body != NULL)
        buffer_format(out, "Content-Type: %s\n", request->content_type);
    if (request->body != NULL && settings->compression == COMPRESSION_GZIP)
        buffer_append(out, TEXT("Content-Encoding: gzip\n"));
    if (client->api_key.size > 0)
        buffer_format(out, "Authorization: %s %s\n", engine_of(settings->engine)->key_scheme,
                      buffer_string(&client->api_key));
    pairs_append_headers(&settings->headers, out);
}

static void compress_body(struct buffer *body)
{
    struct buffer packed = {0};
    compress_gzip(buffer_text(body), &packed);
    buffer_free(body);
    *body = packed;
}

static void sign(struct exchange *exchange, const struct client_request *request,
                 const struct aws_key *key, struct buffer *url, struct buffer *headers)
{
    const struct sink_settings *settings = exchange->client->settings;
    const struct sigv4_request signed_parts = {
        .region = settings->aws.region,
        .service = settings->aws.service == AWS_SERVICE_AOSS ? "aoss" : "es",
        .method = request->method,
        .server = &exchange->client->nodes[exchange->node],
        .host = pairs_find_header(&settings->headers, "Host"),
        .path = request->path,
        .body = request->body != NULL ? buffer_text(request->body) : TEXT(""),
        .wall = clock_wall(),
    };
    sigv4_sign(&signed_parts, key, url, headers);
    aws_append_secrets(&exchange->aws_secrets, key);
}

/* `key` is NULL unless requests are signed. */
static void send_now(struct client *client, const struct client_request *request,
                     const struct aws_key *key, int64_t timeout)
{
    const struct sink_settings *settings = client->settings;
    const struct url *node = &client->nodes[client->node];
    struct exchange *exchange = memory_alloc(sizeof(*exchange));
    *exchange = (struct exchange){
        .client = client, .node = client->node, .done = request->done, .context = request->context};
    list_append(&client->exchanges, &exchange->link);

    struct buffer url = {0}, headers = {0};
    write_headers(client, request, &headers);
    if (request->body != NULL && settings->compression == COMPRESSION_GZIP)
        compress_body(request->body);
    if (key != NULL)
        sign(exchange, request, key, &url, &headers);
    else
        buffer_format(&url, "%s%s", node->shown, request->path);
    const struct http_request full = {
        .method = request->method,
        .url = buffer_string(&url),
        .headers = buffer_text(&headers),
        .username = username_for(client, node),
        .password = password_for(client, node),
        .tls = &settings->tls,
        .body = request->body,
        .guard = request->guard,
        .timeout = timeout,
        .reply_limit = REPLY_LIMIT,
        .done = on_reply,
        .context = exchange,
    };
    http_send(client->http, &full);
    buffer_free(&headers);
    buffer_free(&url);
}

static void defer(struct client *client, const struct client_request *request)
{
    struct deferred *deferred = memory_alloc(sizeof(*deferred));
    *deferred = (struct deferred){.request = *request, .since = clock_now()};
    deferred->request.method = arena_string(&deferred->arena, text_of(request->method));
    deferred->request.path = arena_string(&deferred->arena, text_of(request->path));
    deferred->request.content_type = arena_string(&deferred->arena, text_of(request->content_type));
    if (request->body != NULL) {
        deferred->body = *request->body;
        *request->body = (struct buffer){0};
        deferred->request.body = &deferred->body;
    }
    list_append(&client->deferred, &deferred->link);
}

static void free_deferred(struct deferred *deferred)
{
    buffer_free(&deferred->body);
    arena_free(&deferred->arena);
    free(deferred);
}

/* To the caller, a source of credentials that fails is an engine that does not answer. */
static void on_fetched(void *context, const struct error *error)
{
    struct client *client = context;
    struct list due;
    list_init(&due);
    list_move(&due, &client->deferred);
    for (struct list *link; (link = list_take(&due)) != NULL;) {
        struct deferred *deferred = CONTAINER_OF(link, struct deferred, link);
        const struct client_request *request = &deferred->request;
        const struct aws_key *key = error == NULL ? aws_credentials_get(client->aws) : NULL;
        const int64_t left = client->settings->timeout - (clock_now() - deferred->since);
        const struct http_reply failure = {
            .error = error != NULL ? error->text : "the AWS credentials came too late",
            .body = TEXT(""),
            .lacks_credentials = true};
        if (key != NULL && left > 0)
            send_now(client, request, key, left);
        else
            request->done(request->context, &failure);
        free_deferred(deferred);
    }
}

void client_send(struct client *client, const struct client_request *request)
{
    const struct aws_key *key = client->aws != NULL ? aws_credentials_get(client->aws) : NULL;
    if (client->aws != NULL && key == NULL)
        defer(client, request);
    else
        send_now(client, request, key, client->settings->timeout);
}

const char *client_advise(const struct client *client, const struct http_reply *reply)
{
    if (reply->lacks_credentials)
        return "check that source, and the trust policy of any role";
    if (reply->status == 0)
        return "is the engine running, and are the host, port and scheme of sink.url, and "
               "sink.tls, right?";
    if (client->aws != NULL && (reply->status == 401 || reply->status == 403))
        return "check the region and service in sink.aws, the clock, and the access policy";
    return reply->status == 401 ? "check sink.username and sink.password, or sink.api_key" : NULL;
}

const char *client_aws_source(const struct client *client)
{
    return client->aws != NULL ? aws_credentials_source(client->aws) : NULL;
}

void client_get(struct client *client, const char *path, http_done_fn *done, void *context)
{
    client_send(client, &(struct client_request){"GET", path, .done = done, .context = context});
}

const char *client_url(const struct client *client)
{
    return client->nodes[client->node].shown;
}

size_t client_count_nodes(const struct client *client)
{
    return client->settings->urls.count;
}

void client_destroy(struct client *client)
{
    http_destroy(client->http);
    aws_credentials_destroy(client->aws);
    for (struct list *link; (link = list_take(&client->exchanges)) != NULL;) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
        buffer_free(&exchange->aws_secrets);
        free(exchange);
    }
    for (struct list *link; (link = list_take(&client->deferred)) != NULL;)
        free_deferred(CONTAINER_OF(link, struct deferred, link));
    buffer_free(&client->password);
    buffer_free(&client->api_key);
    arena_free(&client->arena);
    free(client);
}
