/* `load`: one source into the new index. It takes no lock, so there may be many at once. Each keeps
 * an entry of its own in the record. */
#include "reindex/steps.h"
#include "reindex/totals.h"
#include "source/sharing.h"

struct load {
    struct rebuild *rebuild;
    const char *run; /* The id, as the record may pass to another run. */
    struct load_record entry;
    int64_t report_at, relock_at;
};

/* The entry's stamp shows that this load was still at work when those in `seen` had begun. */
static bool write_entry(struct load *load, const struct record *seen, struct error *error)
{
    struct buffer json = {0};
    load->entry.updated_at = LARGER(load->entry.updated_at, record_stamp(seen, clock_wall()));
    record_write_load(load->run, &load->entry, &json);
    const bool good =
        owner_merge_member(load->rebuild->runtime, load->entry.key, buffer_text(&json), error);
    buffer_free(&json);
    return good || FAIL_IN(error, "cannot record the load");
}

static void note_counts(struct load *load, const struct source_counts *counts)
{
    load->entry.processed = counts->processed;
    load->entry.parked = counts->parked;
    load->entry.total = counts->total;
    load->entry.lost_queue = counts->is_deleted;
}

/* A `finish` that is only checking will find this load, and give way. */
static bool is_wanted(const struct rebuild *rebuild, const struct record *stored,
                      struct error *error)
{
    if (strcmp(stored->id, rebuild->record.id) != 0 ||
        (stored->state != RUN_LOADING && stored->state != RUN_CHECKING))
        return FAIL(error, "the rebuild has been %s",
                    stored->state >= RUN_ABORTING ? "aborted" : "taken past loading");
    return owner_is_named_in(rebuild, stored, error);
}

/* `stored` has this load's own count as it was at some earlier report. */
static int64_t count_others(const struct load *load, const struct record *stored)
{
    int64_t count = totals_queue(stored, load->entry.queue).processed;
    for (size_t i = 0; i < stored->load_count; i++)
        if (strcmp(stored->loads[i].key, load->entry.key) == 0)
            count -= stored->loads[i].processed;
    return LARGER(count, 0);
}

/* An engine that is away does not end the load: the pipeline waits for it. */
static bool report(struct load *load, struct source_counts *counts, struct error *error)
{
    struct sync_client *client = load->rebuild->runtime->catalog.client;
    struct arena arena = {0};
    struct record stored;
    note_counts(load, counts);
    const int64_t patience = client->patience;
    client->patience = 0;
    const bool known = owner_fetch_record(load->rebuild, &arena, &stored, error) &&
                       write_entry(load, &stored, error);
    client->patience = patience;
    const bool wanted = !known || is_wanted(load->rebuild, &stored, error);
    if (known && load->entry.queue != NULL)
        counts->by_others = count_others(load, &stored);
    arena_free(&arena);
    load->report_at = clock_now() + REPORT_INTERVAL;
    return wanted;
}

/* The load itself needs no lock, so it goes on while the broker is away. */
static void keep_lock(struct load *load)
{
    struct error ignored;
    if (!lock_is_lost(&load->rebuild->lock) || clock_now() < load->relock_at)
        return;
    const int64_t began = clock_now();
    lock_take(&load->rebuild->lock, &ignored);
    load->relock_at = clock_now() + REPORT_INTERVAL + 4 * (clock_now() - began);
}

static bool on_turn(void *context, struct source_counts *counts, struct error *error)
{
    struct load *load = context;
    keep_lock(load);
    return clock_now() < load->report_at || report(load, counts, error);
}

static bool has_workers(void *context, bool *any, struct error *error)
{
    struct rebuild *rebuild = ((struct load *)context)->rebuild;
    const struct record *record = &rebuild->record;
    if (!rebuild_read(rebuild, error))
        return false;
    for (size_t i = 0; i < record->load_count; i++)
        *any |= strcmp(record->loads[i].queue, rebuild->options->shared.source.name) == 0;
    return true;
}

/* Once a run has begun, its record says whether anything is live, as `load` has no --no-live. */
static struct source_job describe_job(struct load *load)
{
    const struct rebuild *rebuild = load->rebuild;
    const struct record *record = &rebuild->record;
    return (struct source_job){
        .runtime = rebuild->runtime,
        .options = &rebuild->options->shared,
        .into = record->new_index,
        .is_live = record->state == RUN_LOADING ? record->live.count > 0
                                                : !rebuild->options->shared.no_live,
        .began_at = record->state == RUN_LOADING || record->state == RUN_CHECKING ? record->began_at
                                                                                  : clock_wall(),
        .live_queues = record->live,
        .has_workers = has_workers,
        .on_turn = on_turn,
        .context = load,
    };
}

static bool check_sharing(struct runtime *runtime, const struct source_options *options,
                          struct error *error)
{
    struct index_look live;
    if (!runtime_look_at_names(runtime, &live, error))
        return false;
    const char *reason = sharing_find(runtime, options, &live).reason;
    return reason == NULL ||
           FAIL(error,
                "%s, so a rebuild would lose the documents and fields that this source lacks. "
                "Rebuild --from index:%s, and then run 'bulkhop verify --repair' with each source; "
                "or give --complete, if what you load has every document and field",
                reason, runtime->index);
}

bool load_check_source(struct rebuild *rebuild, struct error *error)
{
    struct load load = {.rebuild = rebuild};
    const struct source_job job = describe_job(&load);
    return check_sharing(job.runtime, job.options, error) && source_check(&job, error);
}

static bool describe_queue(struct load *load, const char *name, struct error *error)
{
    struct runtime *runtime = load->rebuild->runtime;
    struct queue_state state, dead;
    load->entry.queue = name;
    load->entry.dead_queue = arena_format(&runtime->arena, "%s.dead", name);
    if (!runtime_look_at_queue(runtime, name, &state, error) ||
        !runtime_count_queue(runtime, load->entry.dead_queue, &dead, error))
        return false;
    load->entry.dead_before = dead.ready;
    load->entry.made_queue = !state.exists;
    return load->entry.command[0] != '\0' ||
           checks_pass_queue(&load->rebuild->record, name, state.exists, error);
}

static bool describe_entry(struct load *load, const struct source_spec *source, struct error *error)
{
    struct rebuild *rebuild = load->rebuild;
    struct buffer words = {0};
    for (const char *const *word = source->command; word != NULL && *word != NULL; word++)
        buffer_append(&words, (struct text){.data = *word, .size = strlen(*word) + 1});
    load->run = rebuild->record.id;
    load->entry = (struct load_record){
        .key = arena_format(&rebuild->runtime->arena, LOAD_PREFIX "%s", rebuild->runtime->process),
        .source = source->written,
        .command = record_digest(buffer_text(&words), &rebuild->runtime->arena),
        .total = source->total,
        .has_as_of = rebuild->options->shared.as_of != 0,
        .allows_gaps = rebuild->options->shared.allow_gaps,
        .began_at = record_stamp(&rebuild->record, clock_wall()),
    };
    buffer_free(&words);
    return source->kind != FROM_QUEUE || describe_queue(load, source->name, error);
}

static bool check_state(struct rebuild *rebuild, struct error *error)
{
    return rebuild_read(rebuild, error) &&
           (rebuild->record.state == RUN_LOADING || record_refuse(&rebuild->record, error));
}

/* A write of a load that has died must land before this one's. The engine has just stored this
 * load's entry, so it is at work on what it got before. */
static bool await_late_writes(struct load *load, struct source_counts *counts, struct error *error)
{
    struct runtime *runtime = load->rebuild->runtime;
    const int64_t end = clock_now() + runtime->settings->sink.grace;
    LOG(&runtime->log, LOG_INFO, "waiting for the writes of an unfinished load");
    for (int64_t left; (left = end - clock_now()) > 0;)
        if (!runtime_turn(runtime, SMALLER(left, REPORT_INTERVAL), error) ||
            !on_turn(load, counts, error))
            return false;
    return true;
}

/* Always false. This load's writes may have made the new index again, after `abort` dropped it. */
static bool give_up(struct load *load, struct error *error)
{
    struct rebuild *rebuild = load->rebuild;
    struct runtime *runtime = rebuild->runtime;
    struct index_look live;
    struct error ignored;
    runtime->catalog.client->patience = 0;
    const bool known = rebuild_read(rebuild, &ignored);
    runtime->catalog.client->patience = 0;
    write_entry(load, &rebuild->record, &ignored);
    const bool same_run = strcmp(load->run, rebuild->record.id) == 0;
    const enum run_state state = rebuild->record.state;
    if (!known || (same_run && state <= RUN_CHECKING &&
                   owner_is_named_in(rebuild, &rebuild->record, &ignored)))
        return FAIL(error,
                    "%s; nothing was swapped. Run this again once that is mended; " ABORT_ADVICE,
                    error->text);
    if (!same_run || (state != RUN_ABORTING && state != RUN_ABORTED))
        return false;
    if (runtime_look_at_index(runtime, runtime->index, &live, &ignored) &&
        course_is_not_yet_live(&rebuild->record, &live, &ignored))
        runtime->catalog.calls->drop(&runtime->catalog, rebuild->record.new_index, &ignored);
    return FAIL(error, "the rebuild has been aborted");
}

/* A queue's workers share their total, so it is checked once all have recorded their part. */
static bool conclude(struct load *load, const struct source_spec *source, struct error *error)
{
    struct rebuild *rebuild = load->rebuild;
    load->entry.done = true;
    if (source->kind != FROM_QUEUE)
        load->entry.total = load->entry.processed;
    LOG(&rebuild->runtime->log, LOG_INFO, "loaded", FIELD_STRING("source", source->written),
        FIELD_NUMBER("processed", load->entry.processed),
        FIELD_NUMBER("parked", load->entry.parked));
    if (!write_entry(load, &rebuild->record, error) || !rebuild_read(rebuild, error))
        return false;
    if (rebuild->record.state >= RUN_ABORTING)
        return give_up(load, error);
    return checks_pass_new_index(rebuild, error) &&
           (source->kind != FROM_QUEUE || source->total == 0 ||
            totals_queue(&rebuild->record, source->name).interrupted ||
            checks_reach_total(rebuild, source->name, error));
}

/* The state is read again after the entry is written, while `finish` does the reverse. So a load
 * that starts beside a `finish` either sees the new state or is seen. */
bool rebuild_load(struct rebuild *rebuild, struct error *error)
{
    const struct source_spec *source = &rebuild->options->shared.source;
    struct load load = {.rebuild = rebuild};
    struct source_counts counts = {.total = source->total};
    if (!check_state(rebuild, error) || !checks_pass_new_index(rebuild, error) ||
        !load_check_source(rebuild, error) || !describe_entry(&load, source, error))
        return false;
    const struct source_job job = describe_job(&load);
    if (!source_find_time(&job, &load.entry.source_time, error))
        return false;
    const bool waits = totals_may_write_late(&rebuild->record, text_of(load.entry.queue).data);
    if (!write_entry(&load, &rebuild->record, error) || !check_state(rebuild, error))
        return false;
    load.report_at = clock_now() + REPORT_INTERVAL;
    const bool good =
        (!waits || await_late_writes(&load, &counts, error)) && source_read(&job, &counts, error);
    note_counts(&load, &counts);
    return good ? conclude(&load, source, error) : give_up(&load, error);
}
