#include "fetch/download.h"

#define MAX_REDIRECTS 5

static void on_reply(void *context, const struct http_reply *reply);

static void get(struct download *download, const char *url)
{
    const struct fetch_settings *settings = download->settings;
    struct buffer headers = {0};
    pairs_append_headers(&settings->headers, &headers);
    const struct http_request request = {
        .method = "GET",
        .url = url,
        .headers = buffer_text(&headers),
        .tls = &settings->tls,
        .timeout = settings->timeout,
        .reply_limit = (size_t)settings->max_bytes,
        .done = on_reply,
        .context = download,
    };
    http_send(download->http, &request);
    buffer_free(&headers);
}

static void fail(struct download *download, enum download_outcome outcome, const char *cause)
{
    struct error error;
    error_set(&error, "GET %s: %s", download->url.shown, cause);
    download->done(download->context, outcome, text_of(error.text));
}

/* The headers may hold a secret, which no other server may see. */
static void follow(struct download *download, const char *location)
{
    struct url target;
    struct error error;
    if (!url_parse(location, "http", download->arena, &target, &error) ||
        !url_same_server(&target, &download->url))
        fail(download, DOWNLOAD_REFUSED, "it redirects to another server");
    else if (++download->redirects > MAX_REDIRECTS)
        fail(download, DOWNLOAD_REFUSED, "too many redirects");
    else
        get(download, location);
}

static enum download_outcome classify(int status)
{
    if (status == 429)
        return DOWNLOAD_BUSY;
    return status == 401 || status == 403 || status == 408 || status >= 500 ? DOWNLOAD_FAILED
                                                                            : DOWNLOAD_REFUSED;
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct download *download = context;
    const char *status = arena_format(download->arena, "%d", reply->status);
    download->retry_after = reply->retry_after;
    if (reply->too_large)
        fail(download, DOWNLOAD_REFUSED, "the reply is larger than mapping.fetch_max_bytes");
    else if (reply->status == 0)
        fail(download, DOWNLOAD_FAILED, reply->error);
    else if (strings_match(&download->settings->delete_on, text_of(status)))
        download->done(download->context, DOWNLOAD_GONE, TEXT(""));
    else if (reply->status / 100 == 2)
        download->done(download->context, DOWNLOAD_FOUND, reply->body);
    else if (reply->location != NULL)
        follow(download, reply->location);
    else
        fail(download, classify(reply->status), arena_format(download->arena, "HTTP %s", status));
}

bool download_start(struct download *download, struct text url, struct arena *arena,
                    struct error *error)
{
    const char *written = arena_string(arena, url);
    download->arena = arena;
    if (!url_parse(written, "http", arena, &download->url, error))
        return FAIL_IN(error, "the URL to fetch");
    get(download, written);
    return true;
}
