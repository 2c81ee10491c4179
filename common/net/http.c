#include "common/net/http.h"

#include <assert.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

#include "common/base/list.h"
#include "common/os/clock.h"
#include "common/os/descriptors.h"

#define CONNECT_TIMEOUT_MS 10000L
/* libcurl closes old connections only during another transfer, so an idle pool is closed whole. */
#define IDLE_TIME (10 * SECOND)
/* A connection that is always busy would otherwise stay with a server whose name has moved. */
#define CONNECTION_LIFE_SECONDS 60L
#define MAX_KEPT_CONNECTIONS 256
#define LONGEST_RETRY_AFTER 60
/* A large buffer for uploads, since each piece that is sent costs a turn of the loop. */
#define UPLOAD_BYTES (256L << 10)

struct pool {
    struct event_base *loop;
    CURLM *multi; /* NULL while idle. */
    struct event *timer, *idle;
    size_t users, transfers;
};

struct http {
    struct pool *pool;
    struct list transfers;
};

struct transfer {
    struct list link;
    CURL *easy;
    struct curl_slist *headers;
    struct buffer body, reply;
    size_t sent; /* Of the body. */
    struct http_guard guard;
    size_t reply_limit;
    bool may_repeat, has_begun, withheld, too_large, lacks_descriptor;
    http_done_fn *done;
    void *context;
    char error[CURL_ERROR_SIZE];
};

static void detach(struct pool *pool, struct transfer *transfer)
{
    assert(pool->transfers > 0);
    list_remove(&transfer->link);
    curl_multi_remove_handle(pool->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->body);
    const struct timeval delay = clock_timeval(IDLE_TIME);
    if (--pool->transfers == 0)
        evtimer_add(pool->idle, &delay);
}

static void free_transfer(struct transfer *transfer)
{
    buffer_free(&transfer->reply);
    free(transfer);
}

static const char *describe_error(const struct transfer *transfer, CURLcode result)
{
    if (transfer->too_large)
        return "the reply is too large";
    if (transfer->lacks_descriptor)
        return "too many open files; " DESCRIPTORS_ADVICE;
    if (result == CURLE_SEND_FAIL_REWIND ||
        (result == CURLE_ABORTED_BY_CALLBACK && !transfer->withheld))
        return "the connection closed before the reply";
    if (result == CURLE_SSL_CACERT_BADFILE)
        return "the CA file cannot be read, or holds no certificate in PEM";
    return transfer->error[0] != '\0' ? transfer->error : curl_easy_strerror(result);
}

static void finish(struct pool *pool, CURL *easy, CURLcode result)
{
    void *private_data = NULL;
    char *target = NULL;
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private_data);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &target);
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
    char *location = target != NULL ? memory_string(target) : NULL;
    struct transfer *transfer = private_data;
    detach(pool, transfer);

    struct http_reply reply = {.too_large = transfer->too_large,
                               .location = location,
                               .body = TEXT(""),
                               .withheld = transfer->withheld,
                               .unanswered = result != CURLE_OK && transfer->has_begun &&
                                             !transfer->withheld && !transfer->too_large,
                               .timed_out = result == CURLE_OPERATION_TIMEDOUT};
    if (result == CURLE_OK) {
        reply.status = (int)status;
        if (status >= 400 && seconds > 0)
            reply.retry_after = SMALLER(seconds, LONGEST_RETRY_AFTER) * SECOND;
        reply.body = buffer_text(&transfer->reply);
    }
    reply.error = describe_error(transfer, result);
    transfer->done(transfer->context, &reply);
    free(location);
    free_transfer(transfer);
}

static void drive(struct pool *pool, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(pool->multi, socket, events, &count);
    for (CURLMsg *news; (news = curl_multi_info_read(pool->multi, &count)) != NULL;)
        if (news->msg == CURLMSG_DONE)
            finish(pool, news->easy_handle, news->data.result);
}

static void on_socket_ready(evutil_socket_t socket, short what, void *pool)
{
    drive(pool, socket,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t socket, short what, void *pool)
{
    (void)socket, (void)what;
    drive(pool, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *watcher)
{
    struct pool *pool = context;
    (void)easy;
    if (watcher != NULL)
        event_free(watcher);
    if (what == CURL_POLL_REMOVE)
        return 0;
    const int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    watcher = memory_require(
        event_new(pool->loop, socket, (short)(events | EV_PERSIST), on_socket_ready, pool));
    event_add(watcher, NULL);
    curl_multi_assign(pool->multi, socket, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    struct pool *pool = context;
    (void)multi;
    const struct timeval delay = clock_timeval(milliseconds * MILLISECOND);
    return milliseconds < 0 ? evtimer_del(pool->timer) : evtimer_add(pool->timer, &delay);
}

static void open_pool(struct pool *pool)
{
    pool->multi = memory_require(curl_multi_init());
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    /* By default the pool shrinks with the number of transfers, and closes idle connections. But
     * idle ones to one server must leave descriptors for the others. */
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS,
                      (long)descriptors_share(4, MAX_KEPT_CONNECTIONS));
}

static void close_pool(struct pool *pool)
{
    if (pool->multi != NULL)
        curl_multi_cleanup(pool->multi);
    pool->multi = NULL;
    evtimer_del(pool->timer);
}

static void on_idle(evutil_socket_t socket, short what, void *pool)
{
    (void)socket, (void)what;
    close_pool(pool);
}

static void attach(struct http *http, struct transfer *transfer)
{
    struct pool *pool = http->pool;
    if (pool->multi == NULL)
        open_pool(pool);
    pool->transfers++;
    evtimer_del(pool->idle);
    list_append(&http->transfers, &transfer->link);
    if (curl_multi_add_handle(pool->multi, transfer->easy) != CURLM_OK)
        memory_exhausted();
}

struct http *http_create(struct event_base *loop, const struct http *shared)
{
    struct http *http = memory_alloc(sizeof(*http));
    struct pool *pool = http->pool =
        shared != NULL ? shared->pool : memory_zeroed(1, sizeof(*pool));
    if (pool->users++ == 0) {
        pool->loop = loop;
        pool->timer = memory_require(evtimer_new(loop, on_timer, pool));
        pool->idle = memory_require(evtimer_new(loop, on_idle, pool));
    }
    list_init(&http->transfers);
    return http;
}

static size_t on_reply_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->too_large = transfer->reply.size + size * count > transfer->reply_limit;
    if (transfer->too_large)
        return 0;
    buffer_append_item(&transfer->reply, bytes, size * count);
    return size * count;
}

/* A server that refuses a request before reading its body may never answer on that connection
 * again, without saying so. So the connection of a refused request is not reused. */
static size_t on_reply_header(char *line, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    long status = 0;
    (void)line;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 300)
        curl_easy_setopt(transfer->easy, CURLOPT_FORBID_REUSE, 1L);
    return size * count;
}

static struct curl_slist *list_headers(struct text lines)
{
    /* "Expect: 100-continue" would cost every large request a round trip. */
    struct curl_slist *list = memory_require(curl_slist_append(NULL, "Expect:"));
    struct buffer line = {0};
    while (lines.size > 0) {
        line.size = 0;
        buffer_append(&line, text_cut(&lines, '\n'));
        list = memory_require(curl_slist_append(list, buffer_string(&line)));
    }
    buffer_free(&line);
    return list;
}

static void set_security(CURL *easy, const struct http_request *request)
{
    if (request->username != NULL) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, request->username);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, request->password ? request->password : "");
    }
    if (request->direct)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    if (request->tls == NULL)
        return;
    if (request->tls->ca_file != NULL) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, request->tls->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_SSLCERT, request->tls->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, request->tls->key_file);
}

static size_t give_body(char *to, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct text rest = text_after(buffer_text(&transfer->body), transfer->sent);
    transfer->withheld = !transfer->guard.allows(transfer->guard.context);
    if (transfer->withheld)
        return CURL_READFUNC_ABORT;
    rest.size = SMALLER(rest.size, size * count);
    text_copy(to, rest);
    transfer->sent += rest.size;
    return rest.size;
}

/* If a kept-alive connection closes with no reply, libcurl sends the request again unasked. But the
 * server may have got the first one, and may act on it later. */
static int on_connected(void *context, char *server, char *local, int server_port, int local_port)
{
    struct transfer *transfer = context;
    const bool is_allowed = !transfer->has_begun || transfer->may_repeat;
    (void)server, (void)local, (void)server_port, (void)local_port;
    transfer->has_begun = true;
    return is_allowed ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

/* libcurl would report a lack of descriptors as the server's refusal. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct transfer *transfer = context;
    const int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    (void)purpose;
    transfer->lacks_descriptor = fd < 0 && (errno == EMFILE || errno == ENFILE);
    return fd;
}

static void set_connecting(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, CONNECTION_LIFE_SECONDS);
    /* At a time-out, libcurl would hold up the loop until a lookup that hangs has ended. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
}

static void set_body(struct transfer *transfer, struct buffer *body)
{
    transfer->body = *body;
    *body = (struct buffer){0};
    const struct text bytes = buffer_text(&transfer->body);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes.size);
    if (transfer->guard.allows == NULL) { /* A small body then leaves together with the headers. */
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, bytes.data);
    } else { /* The guard is asked before each piece. */
        curl_easy_setopt(transfer->easy, CURLOPT_POST, 1L);
        curl_easy_setopt(transfer->easy, CURLOPT_READFUNCTION, give_body);
        curl_easy_setopt(transfer->easy, CURLOPT_READDATA, transfer);
    }
    if (bytes.size > UPLOAD_BYTES)
        curl_easy_setopt(transfer->easy, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_BYTES);
    curl_easy_setopt(transfer->easy, CURLOPT_HEADERFUNCTION, on_reply_header);
    curl_easy_setopt(transfer->easy, CURLOPT_HEADERDATA, transfer);
}

void http_send(struct http *http, const struct http_request *request)
{
    struct transfer *transfer = memory_zeroed(1, sizeof(*transfer));
    CURL *easy = transfer->easy = memory_require(curl_easy_init());
    transfer->headers = list_headers(request->headers);
    transfer->reply_limit = request->reply_limit;
    transfer->guard = request->guard;
    transfer->may_repeat = strcmp(request->method, "GET") == 0;
    transfer->done = request->done;
    transfer->context = request->context;

    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "bulkhop");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     (long)((request->timeout + MILLISECOND - 1) / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    set_connecting(transfer);
    set_security(easy, request);
    if (request->body != NULL)
        set_body(transfer, request->body);
    attach(http, transfer);
}

void http_destroy(struct http *http)
{
    struct pool *pool = http->pool;
    for (struct list *link; (link = list_take(&http->transfers)) != NULL;) {
        struct transfer *transfer = CONTAINER_OF(link, struct transfer, link);
        detach(pool, transfer);
        free_transfer(transfer);
    }
    free(http);
    if (--pool->users > 0)
        return;
    close_pool(pool);
    event_free(pool->idle);
    event_free(pool->timer);
    free(pool);
}
