#include "engine/client.h"

#include <stdlib.h>

#include "aws/credentials.h"
#include "aws/replies.h"
#include "common/base/base64.h"
#include "common/base/compress.h"
#include "common/base/list.h"
#include "common/net/secrets.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "common/os/file.h"

#define REPLY_LIMIT ((size_t)64 << 20)

struct client {
    const struct sink_settings *settings;
    struct event_base *loop;
    struct http *http;
    struct arena arena;
    struct url *nodes;
    size_t node; /* The one in use. */
    struct buffer password, api_key;
    struct aws_credentials *aws; /* NULL unless requests are signed. */
    struct list exchanges;
    struct list keyless; /* The exchanges that wait for a key to sign them with. */
};

/* A request, from client_send until its reply. */
struct exchange {
    struct list link;
    struct client *client;
    struct engine_request request;
    client_done_fn *done;
    void *context;
    struct event *delay, *overdue; /* Or NULL. */
    int64_t keyless_since;
    size_t node;
    struct buffer aws_secrets; /* A copy, since the key may be renewed before the reply. */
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
    client->loop = loop;
    client->http = http_create(loop, shared);
    client->nodes = arena_alloc(&client->arena, settings->urls.count, sizeof(*client->nodes));
    list_init(&client->exchanges);
    list_init(&client->keyless);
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

static bool quotes_credentials(struct client *client, const struct url *node, struct text body)
{
    const struct pairs *headers = &client->settings->headers;
    const char *password = text_of(password_for(client, node)).data;
    struct buffer pair = {0}, secrets = {0};
    buffer_format(&pair, "%s:%s", text_of(username_for(client, node)).data, password);
    base64_encode(buffer_text(&pair), &secrets);
    buffer_format(&secrets, "\n%s\n%s", password, buffer_string(&client->api_key));
    for (size_t i = 0; i < headers->count; i++)
        buffer_format(&secrets, "\n%s", headers->items[i].value);
    const bool found = secrets_are_quoted(buffer_text(&secrets), body);
    buffer_free(&pair);
    buffer_free(&secrets);
    return found;
}

static void free_exchange(struct exchange *exchange)
{
    if (exchange->delay != NULL)
        event_free(exchange->delay);
    if (exchange->overdue != NULL)
        event_free(exchange->overdue);
    request_free(&exchange->request);
    buffer_free(&exchange->aws_secrets);
    free(exchange);
}

static void end_exchange(struct exchange *exchange, const struct http_reply *http,
                         const char *advice)
{
    struct arena arena = {0};
    struct engine_reply reply = reply_read(http, &arena);
    reply.advice = advice;
    list_remove(&exchange->link);
    exchange->done(exchange->context, &reply);
    arena_free(&arena);
    free_exchange(exchange);
}

static const char *advise(const struct client *client, int status)
{
    if (status == 0)
        return "is the engine running, and are the host, port and scheme of sink.url, and "
               "sink.tls, right?";
    if (client->aws != NULL && (status == 401 || status == 403))
        return "check the region and service in sink.aws, the clock, and the access policy";
    return status == 401 ? "check sink.username and sink.password, or sink.api_key" : NULL;
}

static void leave_node(const struct exchange *exchange)
{
    struct client *client = exchange->client;
    if (exchange->node == client->node)
        client->node = (client->node + 1) % client->settings->urls.count;
}

static void on_overdue(evutil_socket_t socket, short what, void *context)
{
    const struct exchange *exchange = context;
    (void)socket, (void)what;
    leave_node(exchange);
    exchange->request.on_overdue(exchange->context);
}

static struct event *start_timer(struct exchange *exchange, int64_t delay, event_callback_fn fire)
{
    const struct timeval time = clock_timeval(delay);
    struct event *timer = memory_require(evtimer_new(exchange->client->loop, fire, exchange));
    evtimer_add(timer, &time);
    return timer;
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct exchange *exchange = context;
    struct client *client = exchange->client;
    const struct url *node = &client->nodes[exchange->node];
    const int status = reply->status;
    const bool denied = status == 401 || status == 403;
    struct http_reply told = *reply;
    if (denied && quotes_credentials(client, node, reply->body))
        told.body = TEXT("");
    struct buffer refusal = {0};
    if (client->aws != NULL && status >= 400)
        told.body = aws_read_refusal(told.body, buffer_text(&exchange->aws_secrets), &refusal);
    if (client->aws != NULL && denied && aws_blames_key(reply->body))
        aws_credentials_doubt(client->aws);

    struct error error;
    if (status == 0 || denied) /* A secret may have been rotated. */
        read_secrets(client, &error);
    if ((status == 0 || (status >= 502 && status <= 504)) && !reply->withheld)
        leave_node(exchange);

    if (status == 0) {
        error_set(&error, "%s: %s", node->shown, reply->error);
        told.error = error.text;
    }
    end_exchange(exchange, &told, advise(client, status));
    buffer_free(&refusal);
}

static void write_headers(struct client *client, const struct engine_request *request,
                          struct buffer *out)
{
    const struct sink_settings *settings = client->settings;
    if (request->body.size > 0)
        buffer_format(out, "Content-Type: %s\n", request->content_type);
    if (request->body.size > 0 && settings->compression == COMPRESSION_GZIP)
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

static void sign(struct exchange *exchange, const struct aws_key *key, struct buffer *url,
                 struct buffer *headers)
{
    const struct sink_settings *settings = exchange->client->settings;
    struct engine_request *request = &exchange->request;
    const struct sigv4_request signed_parts = {
        .region = settings->aws.region,
        .service = settings->aws.service == AWS_SERVICE_AOSS ? "aoss" : "es",
        .method = request->method,
        .server = &exchange->client->nodes[exchange->node],
        .host = pairs_find_header(&settings->headers, "Host"),
        .path = buffer_string(&request->path),
        .body = buffer_text(&request->body),
        .wall = clock_wall(),
    };
    sigv4_sign(&signed_parts, key, url, headers);
    aws_append_secrets(&exchange->aws_secrets, key);
}

/* `key` is NULL unless requests are signed. */
static void send_now(struct exchange *exchange, const struct aws_key *key, int64_t timeout)
{
    struct client *client = exchange->client;
    const struct sink_settings *settings = client->settings;
    const struct url *node = &client->nodes[client->node];
    struct engine_request *request = &exchange->request;
    exchange->node = client->node;
    list_append(&client->exchanges, &exchange->link);
    if (request->on_overdue != NULL) {
        exchange->overdue = start_timer(exchange, timeout, on_overdue);
        timeout += sink_longest_write(settings) - settings->timeout;
    }

    struct buffer url = {0}, headers = {0};
    write_headers(client, request, &headers);
    if (request->body.size > 0 && settings->compression == COMPRESSION_GZIP)
        compress_body(&request->body);
    if (key != NULL)
        sign(exchange, key, &url, &headers);
    else
        buffer_format(&url, "%s%s", node->shown, buffer_string(&request->path));
    const struct http_request full = {
        .method = request->method,
        .url = buffer_string(&url),
        .headers = buffer_text(&headers),
        .username = username_for(client, node),
        .password = password_for(client, node),
        .tls = &settings->tls,
        .body = request->body.size > 0 ? &request->body : NULL,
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

/* To the caller, a source of credentials that fails is an engine that does not answer. */
static void on_fetched(void *context, const struct error *error)
{
    struct client *client = context;
    const struct http_reply failure = {.error = error != NULL ? error->text
                                                              : "the AWS credentials came too late",
                                       .body = TEXT("")};
    struct list due;
    list_init(&due);
    list_move(&due, &client->keyless);
    for (struct list *link; (link = list_take(&due)) != NULL;) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
        const struct aws_key *key = error == NULL ? aws_credentials_get(client->aws) : NULL;
        const int64_t left = client->settings->timeout - (clock_now() - exchange->keyless_since);
        if (key != NULL && left > 0)
            send_now(exchange, key, left);
        else
            end_exchange(exchange, &failure, "check that source, and the trust policy of any role");
    }
}

static void begin_exchange(struct exchange *exchange)
{
    struct client *client = exchange->client;
    const struct aws_key *key = client->aws != NULL ? aws_credentials_get(client->aws) : NULL;
    if (client->aws == NULL || key != NULL) {
        send_now(exchange, key, client->settings->timeout);
        return;
    }
    exchange->keyless_since = clock_now();
    list_append(&client->keyless, &exchange->link);
}

static void on_delay_over(evutil_socket_t socket, short what, void *context)
{
    struct exchange *exchange = context;
    (void)socket, (void)what;
    list_remove(&exchange->link);
    begin_exchange(exchange);
}

void client_send(struct client *client, struct engine_request request, client_done_fn *done,
                 void *context)
{
    struct exchange *exchange = memory_alloc(sizeof(*exchange));
    *exchange =
        (struct exchange){.client = client, .request = request, .done = done, .context = context};
    if (request.delay == 0) {
        begin_exchange(exchange);
        return;
    }
    exchange->delay = start_timer(exchange, request.delay, on_delay_over);
    list_append(&client->exchanges, &exchange->link);
}

const char *client_aws_source(const struct client *client)
{
    return client->aws != NULL ? aws_credentials_source(client->aws) : NULL;
}

const char *client_url(const struct client *client)
{
    return client->nodes[client->node].shown;
}

void client_destroy(struct client *client)
{
    http_destroy(client->http);
    aws_credentials_destroy(client->aws);
    list_move(&client->exchanges, &client->keyless);
    for (struct list *link; (link = list_take(&client->exchanges)) != NULL;)
        free_exchange(CONTAINER_OF(link, struct exchange, link));
    buffer_free(&client->password);
    buffer_free(&client->api_key);
    arena_free(&client->arena);
    free(client);
}
