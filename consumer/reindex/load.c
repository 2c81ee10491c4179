/* `load`: one source into the new index. It takes no lock, so there may be many at once. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "reindex/loading.h"
#include "reindex/totals.h"

bool load_check_source(struct rebuild *rebuild, struct error *error)
{
    const struct load_source *source = &rebuild->options->source;
    if (source->kind == FROM_QUEUE)
        return load_check_queue(rebuild, error);
    if (source->kind == FROM_INDEX)
        return load_check_index(rebuild, error);
    if (rebuild->options->command != NULL || source->kind == FROM_STDIN)
        return true; /* COMMAND may have yet to make it. */
    if (source->kind == FROM_STREAM)
        return load_check_stream(rebuild, error);
    return access(source->name, R_OK) == 0 || FAIL_SYSTEM(error, "cannot open %s", source->name);
}

bool load_is_old(struct rebuild *rebuild, bool *old, struct error *error)
{
    const struct rebuild_options *options = rebuild->options;
    struct queue_state state = {0};
    if (options->source.kind == FROM_QUEUE &&
        !rebuild_look_at_queue(rebuild, options->source.name, &state, error))
        return false;
    *old = state.ready > 0 || (options->source.kind == FROM_FILE && options->command == NULL);
    return true;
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
    load->queue = rebuild_make_queue(rebuild, rebuild_choose_model(rebuild), load->source->name);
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
    return (load->source->kind == FROM_QUEUE && load->diversion == NULL) ||
           load->entry.processed >= total ||
           FAIL(error, "the source gave %" PRId64 " messages, short of --total %" PRId64,
                load->entry.processed, total);
}

static bool work(struct load *load, struct error *error)
{
    const enum load_kind kind = load->source->kind;
    progress_begin(&load->progress, &load->rebuild->log,
                   load->diversion != NULL ? "reading" : "loading");
    load->report_at = load->diversion != NULL ? NEVER : clock_now() + REPORT_INTERVAL;
    const bool good = kind == FROM_QUEUE    ? load_queue(load, error)
                      : kind == FROM_STREAM ? load_stream(load, error)
                      : kind == FROM_INDEX  ? load_index(load, error)
                                            : load_file(load, error);
    progress_end(&load->progress);
    child_stop(&load->command);
    load_count(load);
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
    sync_client_set_patience(rebuild->catalog.client, 0);
    const bool known = load_write_entry(load, &ignored) && rebuild_read(rebuild, &ignored);
    const bool same_run = strcmp(ours.id, rebuild->record.id) == 0;
    const enum run_state state = rebuild->record.state;
    if (!known || (same_run && state <= RUN_CHECKING &&
                   load_is_still_ours(rebuild, &rebuild->record, &ignored)))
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
        !load_write_entry(&load, error) || !check_state(rebuild, error))
        return false;
    if (!work(&load, error))
        return give_up(&load, error);
    load.entry.done = true;
    if (load.source->kind != FROM_QUEUE)
        load.entry.total = load.entry.processed;
    LOG(&rebuild->log, LOG_INFO, "loaded", FIELD_STRING("source", load.source->written),
        FIELD_NUMBER("processed", load.entry.processed), FIELD_NUMBER("parked", load.entry.parked));
    if (!load_write_entry(&load, error) || !rebuild_read(rebuild, error))
        return false;
    if (rebuild->record.state >= RUN_ABORTING)
        return give_up(&load, error);
    return load.source->kind != FROM_QUEUE || rebuild->options->total == 0 ||
           totals_queue(&rebuild->record, load.entry.queue).interrupted ||
           checks_reach_total(rebuild, load.entry.queue, error);
}

bool load_divert(struct rebuild *rebuild, const struct diversion *diversion,
                 struct load_record *entry, struct error *error)
{
    struct load load = {rebuild, .source = &rebuild->options->source, .diversion = diversion};
    describe(&load);
    const bool good = work(&load, error);
    *entry = load.entry;
    return good;
}
