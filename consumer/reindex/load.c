/* `load`: one source into the new index. It takes no lock, so there may be many at once. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "reindex/loading.h"
#include "reindex/tally.h"
#include "settings/writes.h"

bool load_check_source(struct rebuild *rebuild, struct error *error)
{
    const struct load_source *source = &rebuild->options->source;
    if (source->kind == FROM_QUEUE)
        return load_check_queue(rebuild, error);
    if (rebuild->options->command != NULL || source->kind == FROM_STDIN)
        return true; /* COMMAND may have yet to make it. */
    if (source->kind == FROM_STREAM)
        return load_check_stream(rebuild, error);
    return access(source->name, R_OK) == 0 || FAIL_SYSTEM(error, "cannot open %s", source->name);
}

/* Republished messages are taken to look like those of the index's first live queue. */
static const struct queue_settings *choose_model(const struct rebuild *rebuild)
{
    const struct settings *settings = rebuild->settings;
    const struct queue_settings *model = &settings->defaults;
    for (size_t i = settings->queue_count; i-- > 0;)
        if (writes_may_reach(&settings->queues[i], &settings->sink, rebuild->options->index) &&
            (settings->queues[i].lane == LANE_LIVE || model->lane != LANE_LIVE ||
             model == &settings->defaults))
            model = &settings->queues[i];
    return model;
}

static void count(struct load *load)
{
    if (load->pipeline == NULL)
        return;
    const struct journal *journal = pipeline_look(load->pipeline).journal;
    load->entry.processed = (int64_t)journal_count_settled(journal);
    load->entry.parked = (int64_t)journal_count_parked(journal);
}

static bool write_entry(struct load *load, struct error *error)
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
static bool is_still_ours(const struct rebuild *rebuild, const struct record *record,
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
    const int64_t patience = catalog->dialogue.patience, recorded = load->entry.processed;
    struct arena arena = {0};
    struct record record;
    struct record_revision revision;
    catalog->dialogue.patience = 0;
    const bool known = write_entry(load, error) &&
                       rebuild_fetch_record(load->rebuild, &arena, &record, &revision, error);
    catalog->dialogue.patience = load->rebuild->interrupted ? 0 : patience;
    const bool wanted =
        !known || ((is_wanted(load, &record) ||
                    FAIL(error, "the rebuild has been %s",
                         record.state >= RUN_ABORTING ? "aborted" : "taken past loading")) &&
                   is_still_ours(load->rebuild, &record, error));
    if (known && load->source->kind == FROM_QUEUE)
        load->by_others = LARGER(tally_queue(&record, load->entry.queue).processed - recorded, 0);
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
    keep_lock(load);
    count(load);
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

static void describe(struct load *load)
{
    struct rebuild *rebuild = load->rebuild;
    struct buffer words = {0};
    for (const char *const *word = rebuild->options->command; word != NULL && *word != NULL; word++)
        buffer_append(&words, (struct text){*word, strlen(*word) + 1});
    load->entry =
        (struct load_record){.source = load->source->written,
                             .command = rebuild_digest(rebuild, buffer_text(&words)),
                             .total = rebuild->options->total,
                             .began_at = LARGER(clock_wall(), rebuild->record.loads_since)};
    load->queue = rebuild_make_queue(rebuild, choose_model(rebuild), load->source->name);
    load->queue.max_rate = rebuild->settings->defaults.max_rate;
    buffer_free(&words);
}

static bool check_state(struct rebuild *rebuild, struct error *error)
{
    return rebuild_read(rebuild, error) &&
           (rebuild->record.state == RUN_LOADING || rebuild_refuse(rebuild, error));
}

/* A queue's workers share their total, so it is checked once all have recorded their part. */
static bool check_total(const struct load *load, struct error *error)
{
    const int64_t total = load->rebuild->options->total;
    return load->source->kind == FROM_QUEUE || load->entry.processed >= total ||
           FAIL(error, "the source gave %" PRId64 " messages, short of --total %" PRId64,
                load->entry.processed, total);
}

static bool work(struct load *load, struct error *error)
{
    const enum load_kind kind = load->source->kind;
    progress_begin(&load->progress, &load->rebuild->log, "loading");
    load->report_at = clock_now() + REPORT_INTERVAL;
    const bool good = kind == FROM_QUEUE    ? load_queue(load, error)
                      : kind == FROM_STREAM ? load_stream(load, error)
                                            : load_file(load, error);
    progress_end(&load->progress);
    child_stop(&load->command);
    count(load);
    if (load->pipeline != NULL)
        rebuild_end_pipeline(load->rebuild, load->pipeline);
    return good && check_total(load, error);
}

/* Our writes may have made the index again, after `abort` had dropped it. */
static bool give_up(struct load *load, struct error *error)
{
    struct rebuild *rebuild = load->rebuild;
    const struct record ours = rebuild->record;
    struct error ignored;
    rebuild->catalog.dialogue.patience = 0;
    const bool known = write_entry(load, &ignored) && rebuild_read(rebuild, &ignored);
    const bool same_run = strcmp(ours.id, rebuild->record.id) == 0;
    const enum run_state state = rebuild->record.state;
    if (!known ||
        (same_run && state <= RUN_CHECKING && is_still_ours(rebuild, &rebuild->record, &ignored)))
        return FAIL(error,
                    "%s; nothing was swapped. Run this again once that is mended; " ABORT_ADVICE,
                    error->text);
    if (!same_run || (state != RUN_ABORTING && state != RUN_ABORTED))
        return false;
    undo_drop_new_index(rebuild, &ignored);
    return FAIL(error, "the rebuild has been aborted");
}

bool rebuild_load(struct rebuild *rebuild, struct error *error)
{
    struct load load = {rebuild, .source = &rebuild->options->source};
    if (!check_state(rebuild, error) || !load_check_source(rebuild, error))
        return false;
    describe(&load);
    if ((load.source->kind == FROM_QUEUE && !load_describe_queue(&load, error)) ||
        !write_entry(&load, error) || !check_state(rebuild, error))
        return false;
    if (!work(&load, error))
        return give_up(&load, error);
    load.entry.done = true;
    if (load.source->kind != FROM_QUEUE)
        load.entry.total = load.entry.processed;
    LOG(&rebuild->log, LOG_INFO, "loaded", FIELD_STRING("source", load.source->written),
        FIELD_NUMBER("processed", load.entry.processed), FIELD_NUMBER("parked", load.entry.parked));
    if (!write_entry(&load, error) || !rebuild_read(rebuild, error))
        return false;
    if (rebuild->record.state >= RUN_ABORTING)
        return give_up(&load, error);
    return load.source->kind != FROM_QUEUE || rebuild->options->total == 0 ||
           tally_queue(&rebuild->record, load.entry.queue).interrupted ||
           checks_reach_total(rebuild, load.entry.queue, error);
}
