#include "common/net/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdlib.h>

#include "common/base/list.h"
#include "common/os/clock.h"
#include "common/os/descriptors.h"

#define MAX_VISITORS 64
#define MAX_REQUEST 16384
#define PATIENCE_SECONDS 10
#define ACCEPTING_PAUSE (100 * MILLISECOND)

struct http_server {
    struct evconnlistener *listener;
    struct event *pause;
    http_answer_fn *answer;
    void *context;
    struct list visitors;
    size_t count, most;
};

struct visitor {
    struct list link;
    struct http_server *server;
    struct bufferevent *socket;
};

static void dismiss(struct list *link)
{
    struct visitor *visitor = CONTAINER_OF(link, struct visitor, link);
    list_remove(link);
    visitor->server->count--;
    /* libevent would close the socket only later, after accepting all who wait. */
    const evutil_socket_t fd = bufferevent_getfd(visitor->socket);
    bufferevent_disable(visitor->socket, EV_READ | EV_WRITE);
    bufferevent_free(visitor->socket);
    evutil_closesocket(fd);
    free(visitor);
}

static void on_trouble(struct bufferevent *socket, short what, void *link)
{
    (void)socket, (void)what;
    dismiss(link);
}

static void on_sent(struct bufferevent *socket, void *link)
{
    (void)socket;
    dismiss(link);
}

static const char *status_words(int status)
{
    return status == 200   ? "OK"
           : status == 400 ? "Bad Request"
           : status == 404 ? "Not Found"
                           : "Service Unavailable";
}

static void respond(struct visitor *visitor, struct text request)
{
    const struct text method = text_cut(&request, ' ');
    struct text target = text_cut(&request, ' ');
    struct http_answer answer = {.status = 400, .content_type = "text/plain; charset=utf-8"};
    if (text_is_among(method, "GET HEAD"))
        visitor->server->answer(visitor->server->context, text_cut(&target, '?'), &answer);

    struct evbuffer *out = bufferevent_get_output(visitor->socket);
    evbuffer_add_printf(out,
                        "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n",
                        answer.status, status_words(answer.status), answer.content_type,
                        answer.body.size);
    if (!text_is(method, "HEAD"))
        evbuffer_add(out, buffer_text(&answer.body).data, answer.body.size);
    buffer_free(&answer.body);
    bufferevent_disable(visitor->socket, EV_READ);
    bufferevent_setcb(visitor->socket, NULL, on_sent, on_trouble, &visitor->link);
}

static void on_bytes(struct bufferevent *socket, void *link)
{
    struct evbuffer *in = bufferevent_get_input(socket);
    const struct text request = {.data = (const char *)evbuffer_pullup(in, -1),
                                 .size = evbuffer_get_length(in)};
    if (text_contains(request, TEXT("\n\r\n")) || text_contains(request, TEXT("\n\n")))
        respond(CONTAINER_OF(link, struct visitor, link), request);
    else if (request.size > MAX_REQUEST)
        dismiss(link);
}

/* The oldest visitor makes way, so that idle connections cannot keep a probe out. */
static void on_visitor(struct evconnlistener *listener, evutil_socket_t fd,
                       struct sockaddr *address, int size, void *context)
{
    struct http_server *server = context;
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    (void)address, (void)size;
    if (server->count++ == server->most)
        dismiss(list_take(&server->visitors));
    struct visitor *visitor = memory_alloc(sizeof(*visitor));
    visitor->server = server;
    visitor->socket =
        memory_require(bufferevent_socket_new(evconnlistener_get_base(listener), fd, 0));
    list_append(&server->visitors, &visitor->link);
    bufferevent_setcb(visitor->socket, on_bytes, NULL, on_trouble, &visitor->link);
    bufferevent_set_timeouts(visitor->socket, &patience, &patience);
    bufferevent_enable(visitor->socket, EV_READ);
}

/* With no descriptor to spare, the visitor stays in line, and the loop would try again at once. */
static void on_cannot_accept(struct evconnlistener *listener, void *context)
{
    const struct http_server *server = context;
    const struct timeval delay = clock_timeval(ACCEPTING_PAUSE);
    evconnlistener_disable(listener);
    evtimer_add(server->pause, &delay);
}

static void on_pause_over(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

static bool resolve(const char *address, int family, struct addrinfo **found, struct error *error)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (colon == NULL || !text_to_integer(text_of(colon + 1), &port) || port < 0 ||
        port > UINT16_MAX)
        return FAIL(error, "expected HOST:PORT, not \"%s\"", address);
    const bool bracketed = address[0] == '[' && colon[-1] == ']';
    struct buffer host = {0};
    buffer_append(
        &host,
        text_after(text_first(text_of(address), (size_t)(colon - address) - bracketed), bracketed));
    const struct addrinfo hints = {
        .ai_flags = AI_PASSIVE, .ai_family = family, .ai_socktype = SOCK_STREAM};
    const int fault =
        getaddrinfo(host.size > 0 ? buffer_string(&host) : NULL, colon + 1, &hints, found);
    buffer_free(&host);
    return fault == 0 || FAIL(error, "%s: %s", address, gai_strerror(fault));
}

/* A listening socket, or -1. Unless it is told, whether an IPv6 socket also takes IPv4 is up to the
 * system's settings. */
static evutil_socket_t open_socket(const char *address, int family, struct error *error)
{
    struct addrinfo *found;
    if (!resolve(address, family, &found, error))
        return -1;
    evutil_socket_t fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) != 0 ||
        (family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) != 0) ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_set_system(error, "cannot listen on %s", address);
        if (fd >= 0)
            evutil_closesocket(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

static bool has_ipv6(void)
{
    const evutil_socket_t fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        evutil_closesocket(fd);
    return fd >= 0;
}

struct http_server *http_server_create(struct event_base *loop, const char *address,
                                       http_answer_fn *answer, void *context, struct error *error)
{
    const bool has_host = strrchr(address, ':') != address;
    const int family = has_host ? AF_UNSPEC : has_ipv6() ? AF_INET6 : AF_INET;
    const evutil_socket_t fd = open_socket(address, family, error);
    if (fd < 0)
        return NULL;
    struct http_server *server = memory_alloc(sizeof(*server));
    *server = (struct http_server){
        .answer = answer, .context = context, .most = descriptors_share(8, MAX_VISITORS)};
    list_init(&server->visitors);
    server->listener =
        memory_require(evconnlistener_new(loop, on_visitor, server, LEV_OPT_CLOSE_ON_FREE, 0, fd));
    server->pause = memory_require(evtimer_new(loop, on_pause_over, server->listener));
    evconnlistener_set_error_cb(server->listener, on_cannot_accept);
    return server;
}

uint16_t http_server_port(const struct http_server *server)
{
    struct sockaddr_in6 address = {0}; /* Its port lies where that of IPv4 does. */
    getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&address,
                &(socklen_t){sizeof(address)});
    return ntohs(address.sin6_port);
}

void http_server_destroy(struct http_server *server)
{
    for (struct list *link; (link = list_take(&server->visitors)) != NULL;)
        dismiss(link);
    event_free(server->pause);
    evconnlistener_free(server->listener);
    free(server);
}
