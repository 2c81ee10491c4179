/* Fetches the documents that a job's operations lack. The window keeps other requests off those
 * documents meanwhile, so order is kept. A job is written in rounds, so that its documents never
 * take much more memory than a batch.
 *
 * A failed download counts against its URL only if a witness, the last URL that worked, still works
 * afterwards. Otherwise the service is down, and no message is to blame. */
#include "stages/stage.h"

struct fetcher {
    struct stage stage;
    size_t downloading;
    struct buffer good_url; /* The last one that was answered. */
};

struct item {
    struct fetching *fetching;
    struct operation operation; /* As it goes on. */
    struct download_job download;
    bool ready;   /* For the next round. */
    bool suspect; /* Its download failed, perhaps by its URL's fault. */
};

struct fetching {
    struct work work; /* Its part is the round that is being written. */
    struct item *items;
    size_t next, downloading, bytes;
    bool has_suspects;
    struct download_job witness;
};

static struct fetcher *fetcher_of(const struct fetching *fetching)
{
    return (struct fetcher *)fetching->work.stage;
}

static bool was_answered(enum download_outcome outcome)
{
    return outcome == DOWNLOAD_FOUND || outcome == DOWNLOAD_GONE || outcome == DOWNLOAD_UNUSABLE;
}

static void begin_download(struct fetching *fetching, struct download_job *download)
{
    struct outside *outside = fetching->work.chain->outside;
    fetching->downloading++;
    fetcher_of(fetching)->downloading++;
    download->arena = &fetching->work.arena;
    outside->download(outside, download);
}

/* Any job may be waiting for the free place, so the timer advances them all. */
static void end_download(struct fetching *fetching)
{
    fetching->downloading--;
    fetcher_of(fetching)->downloading--;
    stage_set_timer(fetching->work.stage, 0);
}

static void on_downloaded(void *context, enum download_outcome outcome, struct text error)
{
    struct item *item = context;
    struct fetching *fetching = item->fetching;
    struct buffer *good_url = &fetcher_of(fetching)->good_url;
    end_download(fetching);
    if (was_answered(outcome)) {
        good_url->size = 0;
        buffer_append(good_url, item->download.url);
    }
    item->ready = outcome == DOWNLOAD_FOUND || outcome == DOWNLOAD_GONE;
    item->suspect = outcome == DOWNLOAD_FAILED;
    item->operation.document = buffer_text(&item->download.document);
    if (outcome == DOWNLOAD_GONE)
        item->operation.kind = OPERATION_DELETE;
    fetching->bytes += item->download.document.size;
    fetching->has_suspects |= item->suspect;
    if (item->ready)
        return;
    const bool may_recover = item->suspect || outcome == DOWNLOAD_BUSY;
    const struct verdict verdict = {.kind = may_recover ? VERDICT_RETRY : VERDICT_UNFETCHABLE,
                                    .error = error,
                                    .retry_after = item->download.retry_after};
    work_verdicts(&fetching->work)[item - fetching->items] = work_keep(&fetching->work, verdict);
}

static bool has_free_place(const struct fetching *fetching)
{
    return fetcher_of(fetching)->downloading <
           (size_t)fetching->work.chain->options.fetch->concurrency;
}

static bool round_has_room(const struct fetching *fetching)
{
    return fetching->next < fetching->work.job.count &&
           fetching->bytes < (size_t)fetching->work.chain->options.batch->max_bytes;
}

static void download_more(struct fetching *fetching)
{
    while (round_has_room(fetching) && has_free_place(fetching)) {
        struct item *item = &fetching->items[fetching->next++];
        if (item->operation.fetch == NULL)
            continue;
        item->download = (struct download_job){.url = item->operation.fetch->url,
                                               .operation = &item->operation,
                                               .done = on_downloaded,
                                               .context = item};
        begin_download(fetching, &item->download);
    }
}

/* False if no operation is ready. */
static bool write_round(struct fetching *fetching)
{
    struct work *work = &fetching->work;
    for (size_t i = 0; i < work->job.count; i++) {
        if (fetching->items[i].ready)
            work_add_to_part(work, i, &fetching->items[i].operation);
        fetching->items[i].ready = false;
    }
    if (work->part.count > 0)
        work_send_part(work, NULL);
    return work->part.count > 0;
}

static void on_round_written(struct work *work, const struct verdict *verdicts)
{
    struct fetching *fetching = (struct fetching *)work;
    for (size_t i = 0; i < work->part.count; i++) {
        const size_t position = work->part.positions[i];
        struct item *item = &fetching->items[position];
        /* A document that is gone was deleted, and a delete passes no pipeline. The window must not
         * take that for a stored index, and blame a message that fails in the pipeline. */
        if (item->operation.kind != work->job.operations[position]->kind &&
            verdict_is_done(verdicts[i].kind)) {
            work_verdicts(work)[position].looked_up = true;
            work_verdicts(work)[position].was_deleted = true;
        }
        fetching->bytes -= item->download.document.size;
        buffer_free(&item->download.document);
    }
    work->part.count = 0;
    stage_set_timer(work->stage, 0);
}

static void on_witness(void *context, enum download_outcome outcome, struct text error)
{
    struct fetching *fetching = context;
    (void)error;
    end_download(fetching);
    for (size_t i = 0; was_answered(outcome) && i < fetching->work.job.count; i++) {
        const struct item *item = &fetching->items[i];
        if (item->suspect &&
            text_is_any_case(text_of(item->download.server), fetching->witness.server))
            work_verdicts(&fetching->work)[i].kind = VERDICT_UNFETCHED;
    }
}

static void download_witness(struct fetching *fetching)
{
    const struct text url = buffer_text(&fetcher_of(fetching)->good_url);
    fetching->has_suspects = false;
    fetching->witness =
        (struct download_job){.url = text_of(arena_string(&fetching->work.arena, url)),
                              .done = on_witness,
                              .context = fetching};
    begin_download(fetching, &fetching->witness);
}

static void advance(struct fetching *fetching)
{
    if (fetching->work.part.count > 0)
        return;
    if (!work_has_time(&fetching->work)) {
        if (fetching->downloading == 0)
            work_give_up(&fetching->work, OUT_OF_TIME);
        return;
    }
    download_more(fetching);
    if (fetching->downloading > 0 || round_has_room(fetching) || write_round(fetching))
        return;
    if (!fetching->has_suspects || fetcher_of(fetching)->good_url.size == 0)
        work_finish(&fetching->work, work_verdicts(&fetching->work));
    else if (has_free_place(fetching))
        download_witness(fetching);
}

static void on_timer(void *context)
{
    struct stage *stage = context;
    LIST_EACH (link, &stage->works)
        advance(CONTAINER_OF(link, struct fetching, work.link));
}

static bool takes(const struct sink_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (job->operations[i]->fetch != NULL)
            return true;
    return false;
}

static void begin(struct work *work)
{
    struct fetching *fetching = (struct fetching *)work;
    fetching->items = arena_alloc(&work->arena, work->job.count, sizeof(*fetching->items));
    for (size_t i = 0; i < work->job.count; i++) {
        const struct operation *operation = work->job.operations[i];
        fetching->items[i] = (struct item){
            .fetching = fetching, .operation = *operation, .ready = operation->fetch == NULL};
    }
    stage_set_timer(work->stage, 0);
}

static void free_fetching(struct work *work)
{
    for (size_t i = 0; i < work->job.count; i++)
        buffer_free(&((struct fetching *)work)->items[i].download.document);
}

static void free_fetcher(struct stage *stage)
{
    buffer_free(&((struct fetcher *)stage)->good_url);
}

const struct stage_kind fetch_stage = {
    .stage_size = sizeof(struct fetcher),
    .work_size = sizeof(struct fetching),
    .takes = takes,
    .begin = begin,
    .on_timer = on_timer,
    .on_part_done = on_round_written,
    .free_work = free_fetching,
    .free_stage = free_fetcher,
};
