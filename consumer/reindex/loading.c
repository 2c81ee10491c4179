#include "reindex/loading.h"

#include "reindex/totals.h"

void load_count(struct load *load)
{
    if (load->pipeline == NULL)
        return;
    const struct stats *stats = pipeline_look(load->pipeline).stats;
    load->entry.processed = (int64_t)stats_count_settled(stats);
    load->entry.parked = (int64_t)stats_count_parked(stats);
}

bool load_write_entry(struct load *load, struct error *error)
{
    struct catalog *catalog = &load->rebuild->catalog;
    const struct record *record = &load->rebuild->record;
    struct buffer json = {0};
    load->entry.updated_at = clock_wall();
    record_write_load(record, load->rebuild->name, &load->entry, &json);
    const bool good = catalog->calls->write_record(
        catalog, record->index, &(struct record_change){buffer_text(&json), .merge = true}, error);
    buffer_free(&json);
    return good || FAIL_IN(error, "cannot record the load");
}

/* A `finish` that is only checking will find this load, and give way. */
static bool is_wanted(const struct load *load, const struct record *record)
{
    return strcmp(record->id, load->rebuild->record.id) == 0 &&
           (record->state == RUN_LOADING || record->state == RUN_CHECKING);
}

/* For `reindex run`, which owns the run while it loads. */
bool load_is_still_ours(const struct rebuild *rebuild, const struct record *record,
                        struct error *error)
{
    return rebuild->owner == NULL || strcmp(record->owner, rebuild->name) == 0 ||
           FAIL(error, "another process has taken the rebuild of %s over", record->index);
}

/* The load itself needs no lock, so it goes on while the broker is away. */
static void keep_lock(struct load *load)
{
    struct error ignored;
    if (!lock_is_lost(load->rebuild) || clock_now() < load->relock_at)
        return;
    const int64_t began = clock_now();
    lock_take(load->rebuild, &ignored);
    load->relock_at = clock_now() + REPORT_INTERVAL + 4 * (clock_now() - began);
}

/* An engine that is away is the pipeline's to wait for. */
static bool report(struct load *load, struct error *error)
{
    struct catalog *catalog = &load->rebuild->catalog;
    const int64_t recorded = load->entry.processed;
    struct arena arena = {0};
    struct record record;
    struct revision revision;
    const int64_t patience = sync_client_set_patience(catalog->client, 0);
    const bool known = load_write_entry(load, error) &&
                       rebuild_fetch_record(load->rebuild, &arena, &record, &revision, error);
    sync_client_set_patience(catalog->client, patience);
    const bool wanted =
        !known || ((is_wanted(load, &record) ||
                    FAIL(error, "the rebuild has been %s",
                         record.state >= RUN_ABORTING ? "aborted" : "taken past loading")) &&
                   load_is_still_ours(load->rebuild, &record, error));
    if (known && load->source->kind == FROM_QUEUE)
        load->by_others = LARGER(totals_queue(&record, load->entry.queue).processed - recorded, 0);
    arena_free(&arena);
    load->report_at = clock_now() + REPORT_INTERVAL;
    return wanted;
}

bool load_turn(struct load *load, int64_t duration, struct error *error)
{
    if (!rebuild_turn(load->rebuild, duration, error))
        return false;
    if (!child_poll(&load->command, error))
        return FAIL_IN(error, "COMMAND failed");
    const char *failure = load->pipeline != NULL ? pipeline_look(load->pipeline).failure : NULL;
    if (failure != NULL && load->diversion != NULL)
        return FAIL(error, "%s", failure);
    keep_lock(load);
    load_count(load);
    progress_show(&load->progress, load->entry.processed + load->by_others, load->entry.total);
    return clock_now() < load->report_at || report(load, error);
}

bool load_start_command(struct load *load, struct error *error)
{
    const char *const *words = load->rebuild->options->command;
    return words == NULL ||
           child_start(&load->command, words, load->source->kind == FROM_STDIN, error) ||
           FAIL_IN(error, "COMMAND failed");
}

bool load_await_command(struct load *load, struct error *error)
{
    while (load->command.pid != 0)
        if (!load_turn(load, SECOND / 50, error))
            return false;
    return true;
}

bool load_start_pipeline(struct load *load, struct pipeline_options options, struct error *error)
{
    options.queue = &load->queue;
    options.diversion = load->diversion;
    load->pipeline =
        rebuild_start_pipeline(load->rebuild, options, load->rebuild->record.new_index, error);
    return load->pipeline != NULL;
}

/* Silence counts only once COMMAND has ended, which may just have queued the republishing, and
 * only while nothing is held, since the broker sends no more until that is acked. */
bool load_is_idle(struct load *load)
{
    const struct pipeline_view view = pipeline_look(load->pipeline);
    const int64_t now = clock_now();
    const bool busy = load->busy_at == 0 || !view.subscribed || view.held > 0;
    if (busy)
        load->busy_at = now;
    return !busy && now - LARGER(load->busy_at, view.delivered_at) >= load->rebuild->options->idle;
}
