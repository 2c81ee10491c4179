#include "fetch/fetcher.h"

#include <stdlib.h>

#include "fetch/download.h"

struct fetcher {
    const struct queue_settings *queue;
    struct mapper *mapper;
    struct sink *sink;
    struct http *http; /* It takes descriptors, so it is made when first needed. */
    struct event *wake;
    struct list errands;
    size_t downloading;
    struct buffer good_url; /* The last one that was answered. */
};

struct item {
    struct errand *errand;
    struct operation operation; /* As it goes to the sink. */
    struct verdict *verdict;
    struct download download;
    struct buffer document;
    bool ready, suspect;
};

/* A job in progress. It is written in rounds, so that it never holds much more than a batch. */
struct errand {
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

static void end_download(struct errand *errand)
{
    errand->downloading--;
    errand->fetcher->downloading--;
    wake(errand->fetcher);
}

static void judge(struct item *item, enum verdict_kind kind, struct text error)
{
    *item->verdict =
        (struct verdict){kind, {arena_string(&item->errand->arena, error), error.size}};
}

static void accept_document(struct item *item, struct text fetched)
{
    struct error error;
    item->ready = mapper_finish_fetch(item->errand->fetcher->mapper, &item->operation, fetched,
                                      &item->document, &error) ||
                  FAIL_IN(&error, "GET %s", item->download.url.shown);
    item->operation.document = buffer_text(&item->document);
    item->errand->bytes += item->document.size;
    if (!item->ready)
        judge(item, VERDICT_UNFETCHABLE, text_of(error.text));
}

static void on_downloaded(void *context, enum download_outcome outcome, struct text text)
{
    struct item *item = context;
    struct buffer *good_url = &item->errand->fetcher->good_url;
    end_download(item->errand);
    if (outcome == DOWNLOAD_FOUND || outcome == DOWNLOAD_GONE) {
        good_url->size = 0;
        buffer_append(good_url, item->operation.fetch_url);
    }

    if (outcome == DOWNLOAD_FOUND) {
        accept_document(item, text);
    } else if (outcome == DOWNLOAD_GONE) {
        item->operation.kind = OPERATION_DELETE;
        item->operation.document = TEXT("");
        item->ready = true;
    } else {
        judge(item, outcome == DOWNLOAD_REFUSED ? VERDICT_UNFETCHABLE : VERDICT_RETRY, text);
        item->suspect = outcome == DOWNLOAD_FAILED;
        item->errand->has_suspects |= item->suspect;
    }
}

static bool begin_download(struct errand *errand, struct download *download, struct text url,
                           struct error *error)
{
    struct fetcher *fetcher = errand->fetcher;
    if (fetcher->http == NULL)
        fetcher->http = http_create(event_get_base(fetcher->wake));
    download->http = fetcher->http;
    download->settings = &fetcher->queue->mapping.fetch;
    if (!download_start(download, url, &errand->arena, error))
        return false;
    errand->downloading++;
    fetcher->downloading++;
    return true;
}

static bool has_free_slot(const struct fetcher *fetcher)
{
    return fetcher->downloading < (size_t)fetcher->queue->mapping.fetch.concurrency;
}

static bool round_has_room(const struct errand *errand)
{
    return errand->next < errand->job.count &&
           errand->bytes < (size_t)errand->fetcher->queue->batch.max_bytes;
}

static void download_more(struct errand *errand)
{
    while (round_has_room(errand) && has_free_slot(errand->fetcher)) {
        struct item *item = &errand->items[errand->next++];
        struct error error;
        item->download = (struct download){.done = on_downloaded, .context = item};
        if (item->operation.fetch_url.size > 0 &&
            !begin_download(errand, &item->download, item->operation.fetch_url, &error))
            judge(item, VERDICT_UNFETCHABLE, text_of(error.text));
    }
}

static void on_written(void *context, void *token, const struct verdict *verdicts)
{
    struct errand *errand = token;
    for (size_t i = 0; i < errand->round_size; i++) {
        struct item *item = &errand->items[errand->positions[i]];
        judge(item, verdicts[i].kind, verdicts[i].error);
        errand->bytes -= item->document.size;
        buffer_free(&item->document);
    }
    errand->round_size = 0;
    wake(context);
}

static bool write_round(struct errand *errand)
{
    const bool uniform = sink_needs_uniform_jobs(errand->fetcher->sink);
    for (size_t i = 0; i < errand->job.count; i++) {
        struct item *item = &errand->items[i];
        if (!item->ready ||
            (uniform && errand->round_size > 0 && item->operation.kind != errand->round[0]->kind))
            continue;
        item->ready = false;
        errand->positions[errand->round_size] = i;
        errand->round[errand->round_size++] = &item->operation;
    }
    const struct sink_job job = {errand->round,      errand->round_size, errand->job.alone,
                                 .done = on_written, errand->fetcher,    errand,
                                 errand->job.guard};
    if (job.count > 0)
        sink_start(errand->fetcher->sink, &job);
    return job.count > 0;
}

static void on_control(void *context, enum download_outcome outcome, struct text text)
{
    struct errand *errand = context;
    (void)text;
    end_download(errand);
    if (outcome != DOWNLOAD_FOUND && outcome != DOWNLOAD_GONE)
        return;
    for (struct item *item = errand->items; item < errand->items + errand->job.count; item++)
        if (item->suspect && url_same_server(&item->download.url, &errand->control.url))
            item->verdict->kind = VERDICT_UNFETCHED;
}

/* A failure counts against its URL only if one that worked before still works afterwards. */
static void download_control(struct errand *errand)
{
    struct error error;
    errand->has_suspects = false;
    errand->control = (struct download){.done = on_control, .context = errand};
    begin_download(errand, &errand->control, buffer_text(&errand->fetcher->good_url), &error);
}

/* Returns whether it is finished. */
static bool advance(struct errand *errand)
{
    if (errand->round_size > 0)
        return false;
    download_more(errand);
    if (errand->downloading > 0 || round_has_room(errand) || write_round(errand))
        return false;
    if (!errand->has_suspects || errand->fetcher->good_url.size == 0)
        return true;
    if (has_free_slot(errand->fetcher))
        download_control(errand);
    return false;
}

static void free_errand(struct errand *errand)
{
    list_remove(&errand->link);
    for (size_t i = 0; i < errand->job.count; i++)
        buffer_free(&errand->items[i].document);
    arena_free(&errand->arena);
    free(errand);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    struct fetcher *fetcher = context;
    (void)fd, (void)what;
    LIST_EACH (link, &fetcher->errands) {
        struct errand *errand = CONTAINER_OF(link, struct errand, link);
        if (advance(errand)) {
            errand->job.done(errand->job.context, errand->job.token, errand->verdicts);
            free_errand(errand);
        }
    }
}

static bool needs_fetching(const struct sink_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->operations[i]->fetch_url.size > 0)
            return true;
    return false;
}

void fetcher_start(struct fetcher *fetcher, const struct sink_job *job)
{
    if (!needs_fetching(job)) {
        sink_start(fetcher->sink, job);
        return;
    }
    struct errand *errand = memory_alloc(sizeof(*errand));
    *errand = (struct errand){.fetcher = fetcher, .job = *job};
    errand->items = arena_alloc(&errand->arena, job->count, sizeof(*errand->items));
    errand->verdicts = arena_alloc(&errand->arena, job->count, sizeof(*errand->verdicts));
    errand->round = arena_alloc(&errand->arena, job->count, sizeof(struct operation *));
    errand->positions = arena_alloc(&errand->arena, job->count, sizeof(*errand->positions));
    for (size_t i = 0; i < job->count; i++)
        errand->items[i] = (struct item){errand, *job->operations[i], &errand->verdicts[i],
                                         .ready = job->operations[i]->fetch_url.size == 0};
    list_append(&fetcher->errands, &errand->link);
    wake(fetcher);
}

struct fetcher *fetcher_create(struct event_base *loop, const struct queue_settings *queue,
                               struct mapper *mapper, struct sink *sink)
{
    struct fetcher *fetcher = memory_alloc(sizeof(*fetcher));
    *fetcher = (struct fetcher){queue, mapper, sink,
                                .wake = memory_require(evtimer_new(loop, on_wake, fetcher))};
    list_init(&fetcher->errands);
    return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    if (fetcher->http != NULL)
        http_destroy(fetcher->http);
    for (struct list *link; (link = list_take(&fetcher->errands)) != NULL;)
        free_errand(CONTAINER_OF(link, struct errand, link));
    event_free(fetcher->wake);
    buffer_free(&fetcher->good_url);
    free(fetcher);
}
