#include "stages/download.h"

#include "common/net/url.h"

#define MAX_REDIRECTS 5

/* It lives in its job's arena. */
struct download {
    const struct downloader *downloader;
    struct download_job *job;
    struct url url;
    uint32_t redirects;
};

static void on_reply(void *context, const struct http_reply *reply);

static void get(struct download *download, const char *url)
{
    const struct fetch_settings *settings = download->downloader->settings;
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
    http_send(download->downloader->http, &request);
    buffer_free(&headers);
}

static void fail(struct download *download, enum download_outcome outcome, const char *cause)
{
    struct error error;
    error_set(&error, "GET %s: %s", download->url.shown, cause);
    download->job->done(download->job->context, outcome, text_of(error.text));
}

/* The headers may contain a secret, which no other server may see. */
static void follow(struct download *download, const char *location)
{
    struct url target;
    struct error error;
    if (!url_parse(location, "http", download->job->arena, &target, &error) ||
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

static void finish_document(struct download *download, struct text body)
{
    struct download_job *job = download->job;
    struct error error;
    if (job->operation == NULL || mapper_finish_fetch(download->downloader->mapper, job->operation,
                                                      body, &job->document, &error))
        job->done(job->context, DOWNLOAD_FOUND, TEXT(""));
    else
        fail(download, DOWNLOAD_UNUSABLE, error.text);
}

static void on_reply(void *context, const struct http_reply *reply)
{
    struct download *download = context;
    struct download_job *job = download->job;
    const char *status = arena_format(job->arena, "%d", reply->status);
    job->retry_after = reply->retry_after;
    if (reply->too_large)
        fail(download, DOWNLOAD_REFUSED, "the reply is larger than mapping.fetch_max_bytes");
    else if (reply->status == 0)
        fail(download, reply->unanswered ? DOWNLOAD_FAILED : DOWNLOAD_BUSY, reply->error);
    else if (strings_match(&download->downloader->settings->delete_on, text_of(status)))
        job->done(job->context, DOWNLOAD_GONE, TEXT(""));
    else if (reply->status / 100 == 2)
        finish_document(download, reply->body);
    else if (reply->location != NULL)
        follow(download, reply->location);
    else
        fail(download, classify(reply->status), arena_format(job->arena, "HTTP %s", status));
}

void download_start(const struct downloader *downloader, struct download_job *job)
{
    struct download *download = arena_alloc(job->arena, 1, sizeof(*download));
    const char *written = arena_string(job->arena, job->url);
    struct error error;
    *download = (struct download){.downloader = downloader, .job = job};
    if (!url_parse(written, "http", job->arena, &download->url, &error)) {
        error_prefix(&error, "the URL to fetch");
        job->done(job->context, DOWNLOAD_REFUSED, text_of(error.text));
        return;
    }
    job->server =
        arena_format(job->arena, "%s://%s", download->url.scheme, download->url.authority);
    get(download, written);
}
