#include "fetch/fetcher.h"

#include <stdlib.h>

#include "fetch/download.h"

struct fetcher {
    const struct queue_settings *queue;
    struct mapper *mapper;
    const struct engine *engine;
    struct next_stage next;
    struct http *http;
    struct event *wake;
    struct list jobs;
    size_t downloading;
    struct buffer good_url; /* The last one that was answered. */
};

struct item {
    struct fetch_job *fetch;
    struct operation operation; /* As it goes to the sink. */
    struct verdict *verdict;
    struct download download;
    struct buffer document;
    bool ready, suspect;
};

/* A job in progress. It is written in rounds, so that it never holds much more than a batch. */
struct fetch_job {
    struct list link;
    struct fetcher *fetcher;
    struct sink_job job;
    struct item *items;
    struct verdict *verdicts;
    size_t next, downloading, bytes;
    const struct operation **round;
    size_t *positions; /* Of those, among the items. */
    size_t round_size; /* 0 unless the sink is writing. */
    bool has_suspects;
    struct download control;
    struct arena arena;
};

static void wake(struct fetcher *fetcher)
{
    event_active(fetcher->wake, EV_TIMEOUT, 0);
}

static void end_download(struct fetch_job *fetch)
{
    fetch->downloading--;
    fetch->fetcher->downloading--;
    wake(fetch->fetcher);
}

static void keep_verdict(struct item *item, struct verdict verdict)
{
    verdict.error.data = arena_string(&item->fetch->arena, verdict.error);
    *item->verdict = verdict;
}

static void set_verdict(struct item *item, enum verdict_kind kind, struct text error)
{
    keep_verdict(item, (struct verdict){kind, error, .retry_after = item->download.retry_after});
}

static void accept_document(struct item *item, struct text fetched)
{
    struct error error;
    item->ready = mapper_finish_fetch(item->fetch->fetcher->mapper, &item->operation, fetched,
                                      &item->document, &error) ||
                  FAIL_IN(&error, "GET %s", item->download.url.shown);
    item->operation.document = buffer_text(&item->document);
    item->fetch->bytes += item->document.size;
    if (!item->ready)
        set_verdict(item, VERDICT_UNFETCHABLE, text_of(error.text));
}

static void on_downloaded(void *context, enum download_outcome outcome, struct text text)
{
    struct item *item = context;
    struct buffer *good_url = &item->fetch->fetcher->good_url;
    end_download(item->fetch);
    if (outcome == DOWNLOAD_FOUND || outcome == DOWNLOAD_GONE) {
        good_url->size = 0;
        buffer_append(good_url, item->operation.fetch->url);
    }

    if (outcome == DOWNLOAD_FOUND) {
        accept_document(item, text);
    } else if (outcome == DOWNLOAD_GONE) {
        item->operation.kind = OPERATION_DELETE;
        item->operation.document = TEXT("");
        item->ready = true;
    } else {
        set_verdict(item, outcome == DOWNLOAD_REFUSED ? VERDICT_UNFETCHABLE : VERDICT_RETRY, text);
        item->suspect = outcome == DOWNLOAD_FAILED;
        item->fetch->has_suspects |= item->suspect;
    }
}

static bool begin_download(struct fetch_job *fetch, struct download *download, struct text url,
                           struct error *error)
{
    struct fetcher *fetcher = fetch->fetcher;
    download->http = fetcher->http;
    download->settings = &fetcher->queue->mapping.fetch;
    if (!download_start(download, url, &fetch->arena, error))
        return false;
    fetch->downloading++;
    fetcher->downloading++;
    return true;
}

static bool has_free_slot(const struct fetcher *fetcher)
{
    return fetcher->downloading < (size_t)fetcher->queue->mapping.fetch.concurrency;
}

static bool round_has_room(const struct fetch_job *fetch)
{
    return fetch->next < fetch->job.count &&
           fetch->bytes < (size_t)fetch->fetcher->queue->batch.max_bytes;
}

static void download_more(struct fetch_job *fetch)
{
    while (round_has_room(fetch) && has_free_slot(fetch->fetcher)) {
        struct item *item = &fetch->items[fetch->next++];
        struct error error;
        item->download = (struct download){.done = on_downloaded, .context = item};
        if (item->operation.fetch != NULL &&
            !begin_download(fetch, &item->download, item->operation.fetch->url, &error))
            set_verdict(item, VERDICT_UNFETCHABLE, text_of(error.text));
    }
}

static void on_written(void *context, void *token, const struct verdict *verdicts)
{
    struct fetch_job *fetch = token;
    for (size_t i = 0; i < fetch->round_size; i++) {
        struct item *item = &fetch->items[fetch->positions[i]];
        keep_verdict(item, verdicts[i]);
        fetch->bytes -= item->document.size;
        buffer_free(&item->document);
    }
    fetch->round_size = 0;
    wake(context);
}

static bool has_time(void *context, void *token)
{
    const struct sink_job *job = &((const struct fetch_job *)token)->job;
    (void)context;
    return job->has_time == NULL || job->has_time(job->context, job->token);
}

static bool write_round(struct fetch_job *fetch)
{
    const bool uniform =
        !fetch->fetcher->engine->mixes_operations && !fetch->job.operations[0]->reads_state;
    for (size_t i = 0; i < fetch->job.count; i++) {
        struct item *item = &fetch->items[i];
        if (!item->ready ||
            (uniform && fetch->round_size > 0 && item->operation.kind != fetch->round[0]->kind))
            continue;
        item->ready = false;
        fetch->positions[fetch->round_size] = i;
        fetch->round[fetch->round_size++] = &item->operation;
    }
    const struct sink_job job = {fetch->round,
                                 fetch->round_size,
                                 fetch->job.alone,
                                 fetch->job.probe,
                                 on_written,
                                 fetch->fetcher,
                                 fetch,
                                 fetch->job.guard,
                                 .has_time = has_time};
    if (job.count > 0)
        fetch->fetcher->next.start(fetch->fetcher->next.stage, &job);
    return job.count > 0;
}

static void on_control(void *context, enum download_outcome outcome, struct text text)
{
    struct fetch_job *fetch = context;
    (void)text;
    end_download(fetch);
    if (outcome != DOWNLOAD_FOUND && outcome != DOWNLOAD_GONE)
        return;
    for (struct item *item = fetch->items; item < fetch->items + fetch->job.count; item++)
        if (item->suspect && url_same_server(&item->download.url, &fetch->control.url))
            item->verdict->kind = VERDICT_UNFETCHED;
}

/* A failure counts against its URL only if one that worked before still works afterwards. */
static void download_control(struct fetch_job *fetch)
{
    struct error error;
    fetch->has_suspects = false;
    fetch->control = (struct download){.done = on_control, .context = fetch};
    begin_download(fetch, &fetch->control, buffer_text(&fetch->fetcher->good_url), &error);
}

/* Returns whether it is finished. */
static bool advance(struct fetch_job *fetch)
{
    if (fetch->round_size > 0)
        return false;
    download_more(fetch);
    if (fetch->downloading > 0 || round_has_room(fetch) || write_round(fetch))
        return false;
    if (!fetch->has_suspects || fetch->fetcher->good_url.size == 0)
        return true;
    if (has_free_slot(fetch->fetcher))
        download_control(fetch);
    return false;
}

static void free_job(struct fetch_job *fetch)
{
    list_remove(&fetch->link);
    for (size_t i = 0; i < fetch->job.count; i++)
        buffer_free(&fetch->items[i].document);
    arena_free(&fetch->arena);
    free(fetch);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    struct fetcher *fetcher = context;
    (void)fd, (void)what;
    LIST_EACH (link, &fetcher->jobs) {
        struct fetch_job *fetch = CONTAINER_OF(link, struct fetch_job, link);
        if (advance(fetch)) {
            fetch->job.done(fetch->job.context, fetch->job.token, fetch->verdicts);
            free_job(fetch);
        }
    }
}

static bool needs_fetching(const struct sink_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->operations[i]->fetch != NULL)
            return true;
    return false;
}

void fetcher_start(struct fetcher *fetcher, const struct sink_job *job)
{
    if (!needs_fetching(job)) {
        fetcher->next.start(fetcher->next.stage, job);
        return;
    }
    struct fetch_job *fetch = memory_alloc(sizeof(*fetch));
    *fetch = (struct fetch_job){.fetcher = fetcher, .job = *job};
    fetch->items = arena_alloc(&fetch->arena, job->count, sizeof(*fetch->items));
    fetch->verdicts = arena_alloc(&fetch->arena, job->count, sizeof(*fetch->verdicts));
    fetch->round = arena_alloc(&fetch->arena, job->count, sizeof(struct operation *));
    fetch->positions = arena_alloc(&fetch->arena, job->count, sizeof(*fetch->positions));
    for (size_t i = 0; i < job->count; i++)
        fetch->items[i] = (struct item){fetch, *job->operations[i], &fetch->verdicts[i],
                                        .ready = job->operations[i]->fetch == NULL};
    list_append(&fetcher->jobs, &fetch->link);
    wake(fetcher);
}

struct fetcher *fetcher_create(struct event_base *loop, const struct http *shared,
                               const struct queue_settings *queue, struct mapper *mapper,
                               const struct engine *engine, struct next_stage next)
{
    struct fetcher *fetcher = memory_alloc(sizeof(*fetcher));
    *fetcher = (struct fetcher){queue,
                                mapper,
                                engine,
                                next,
                                http_create(loop, shared),
                                .wake = memory_require(evtimer_new(loop, on_wake, fetcher))};
    list_init(&fetcher->jobs);
    return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    http_destroy(fetcher->http);
    for (struct list *link; (link = list_take(&fetcher->jobs)) != NULL;)
        free_job(CONTAINER_OF(link, struct fetch_job, link));
    event_free(fetcher->wake);
    buffer_free(&fetcher->good_url);
    free(fetcher);
}
