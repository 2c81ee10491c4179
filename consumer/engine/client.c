#include "engine/client.h"

#include <stdlib.h>

#include "common/base/base64.h"
#include "common/base/compress.h"
#include "common/base/list.h"
#include "common/net/url.h"
#include "common/os/file.h"

#define REPLY_LIMIT ((size_t)64 << 20)

struct client {
    const struct sink_settings *settings;
    struct http *http;
    struct arena arena;
    struct url *nodes;
    size_t node;
    struct buffer password, api_key;
    struct list exchanges;
};

struct exchange {
    struct list link;
    struct client *client;
    size_t node;
    http_done_fn *done;
    void *context;
};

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

struct client *client_create(struct event_base *loop, const struct sink_settings *settings,
                             struct error *error)
{
    struct client *client = memory_zeroed(1, sizeof(*client));
    client->settings = settings;
    client->http = http_create(loop);
    client->nodes = arena_alloc(&client->arena, settings->urls.count, sizeof(*client->nodes));
    list_init(&client->exchanges);
    bool good = read_secrets(client, error) && tls_check_files(&settings->tls, "sink.tls", error);
    for (size_t i = 0; good && i < settings->urls.count; i++)
        good = url_parse(settings->urls.items[i], "http", &client->arena, &client->nodes[i], error);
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

void client_send(struct client *client, const struct client_request *request)
{
    const struct sink_settings *settings = client->settings;
    const struct url *node = &client->nodes[client->node];
    struct exchange *exchange = memory_alloc(sizeof(*exchange));
    *exchange = (struct exchange){
        .client = client, .node = client->node, .done = request->done, .context = request->context};
    list_append(&client->exchanges, &exchange->link);

    struct buffer url = {0}, headers = {0};
    buffer_format(&url, "%s%s", node->shown, request->path);
    write_headers(client, request, &headers);
    if (request->body != NULL && settings->compression == COMPRESSION_GZIP)
        compress_body(request->body);
    const struct http_request full = {
        .method = request->method,
        .url = buffer_string(&url),
        .headers = buffer_text(&headers),
        .username = username_for(client, node),
        .password = password_for(client, node),
        .tls = &settings->tls,
        .body = request->body,
        .guard = request->guard,
        .timeout = settings->timeout,
        .reply_limit = REPLY_LIMIT,
        .done = on_reply,
        .context = exchange,
    };
    http_send(client->http, &full);
    buffer_free(&headers);
    buffer_free(&url);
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
    for (struct list *link; (link = list_take(&client->exchanges)) != NULL;)
        free(CONTAINER_OF(link, struct exchange, link));
    buffer_free(&client->password);
    buffer_free(&client->api_key);
    arena_free(&client->arena);
    free(client);
}
