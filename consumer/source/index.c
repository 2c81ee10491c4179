/* An index as the source. Its documents become messages under a mapping that changes nothing. */
#include <inttypes.h>

#include "engine/inspect.h"
#include "engine/scan.h"
#include "live/live.h"
#include "live/wait.h"
#include "settings/writes.h"
#include "source/reading.h"

struct copying {
    struct reading *reading;
    const char *primary_key; /* The field that the destination puts the id in; or NULL. */
    struct buffer attributes, scratch;
    struct scan scan;
    int64_t count, repeated; /* Messages made; and those before the last restart. */
    bool drops_routing;
};

/* This runs before anything is made, and again before the scan, as COMMAND may change the index. */
static bool check_index(const struct source_job *job, struct error *error)
{
    struct sync_client *client = job->runtime->source_client;
    const char *name = job->options->source.name;
    const char *description;
    struct index_facts facts;
    if (job->options->source.sink != &job->runtime->settings->sink &&
        !inspect_identify(client, &description, error))
        return FAIL_IN(error, "--from-config");
    client->engine->inspect->describe_index(client, name, &facts);
    if (!facts.exists)
        return FAIL(error, "the index %s does not exist", name);
    if (facts.is_hidden)
        return FAIL(error,
                    "cannot read the mapping of %s, to see that its _source is complete; is the "
                    "engine up, and does the user have view_index_metadata?",
                    name);
    return !(facts.source_is_off || facts.source_is_partial) ||
           FAIL(error,
                "%s cannot be a source: its mapping %s, so a copy would lose data; load from an "
                "export instead",
                name, facts.source_is_off ? "switches _source off" : "keeps fields out of _source");
}

/* A change that comes before the scan is both in the source and in the catch-up queue. */
static bool check_ids(const struct runtime *runtime, struct error *error)
{
    const struct settings *settings = runtime->settings;
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        if (runtime_is_fed_by(runtime, queue) && !writes_have_ids(queue))
            return FAIL(error,
                        "the messages of %s have no ids, so those that come meanwhile would be "
                        "stored twice; set mapping.id, or stop the consumers and give --no-live",
                        queue->name);
    }
    return true;
}

bool source_check_index(const struct source_job *job, struct error *error)
{
    return (!job->is_live || (check_ids(job->runtime, error) && wait_check(job->runtime, error))) &&
           check_index(job, error);
}

/* What was queued before `begin` is in no catch-up queue, so it has to reach the source first. */
static bool await_backlog(const struct source_job *job, struct error *error)
{
    struct runtime *runtime = job->runtime;
    if (!job->is_live)
        return true;
    for (size_t i = 0; i < job->live_queues.count; i++)
        if (live_settings(runtime, job->live_queues.items[i], error) == NULL)
            return false;
    LOG(&runtime->log, LOG_INFO, "waiting for the live queues");
    return runtime_connect(runtime, error) &&
           (wait_until_settled(runtime, job->options->wait_timeout, error) ||
            FAIL_IN(error,
                    "the index can be read only once it has what was queued (--wait-timeout)"));
}

static struct template_source make_template(const char *text)
{
    return (struct template_source){.text = text, .origin = "--from"};
}

static const char *quote_braces(struct arena *arena, const char *name)
{
    struct buffer quoted = {0};
    for (; *name != '\0'; name++)
        buffer_format(&quoted, *name == '{' || *name == '}' ? "{'%c'}" : "%c", *name);
    return arena_take(arena, &quoted);
}

static void replace_mapping(struct reading *reading)
{
    struct runtime *runtime = reading->runtime;
    const bool versioned = runtime->source_client->engine->has_versions;
    struct queue_settings *model = arena_alloc(&runtime->arena, 1, sizeof(*model));
    struct mapping_settings *mapping = &model->mapping;
    *model = *reading->model;
    reading->model = model;
    mapping->format = FORMAT_JSON;
    mapping->copies = true;
    mapping->jq = (struct jq_settings){0};
    mapping->rules = (struct rules){0};
    mapping->shape = (struct shape_settings){
        .index = make_template(quote_braces(&runtime->arena, runtime->index)),
        .id = make_template("{header." COPIED_ID_HEADER "}"),
        .op = make_template("index"),
        .version = make_template(versioned ? "{header.version}" : NULL),
        .routing = make_template("{header.routing|''}"),
        .pipeline = make_template(runtime->engine->no_pipeline),
    };
}

/* Notes what would make a copied document differ from its original. */
static void describe_destination(struct copying *copying)
{
    struct runtime *runtime = copying->reading->runtime;
    struct index_facts facts;
    runtime->engine->inspect->describe_index(runtime->catalog.client, copying->reading->job->into,
                                             &facts);
    if (runtime->engine->has_primary_keys)
        copying->primary_key =
            facts.primary_key != NULL ? facts.primary_key : runtime->settings->sink.primary_key;
    if (engine_is_pipeline(runtime->engine, text_of(facts.final_pipeline)))
        LOG(&runtime->log, LOG_WARN,
            "no write can skip a final pipeline, so it runs on the copied documents too",
            FIELD_STRING("pipeline", facts.final_pipeline));
}

static bool check_document(struct copying *copying, const struct scanned *scanned,
                           struct error *error)
{
    struct runtime *runtime = copying->reading->runtime;
    copying->drops_routing |= scanned->routing.size > 0 && !runtime->engine->has_routing;
    if (copying->primary_key == NULL)
        return true;
    const struct json_value key = json_member(scanned->document, copying->primary_key);
    return key.type == JSON_ABSENT || text_equal(json_text(key, &copying->scratch), scanned->id) ||
           FAIL(
               error,
               "the document %.*s has another value in \"%s\", the primary key, which its id would "
               "overwrite; name another with primaryKey in --definition",
               TEXT_ARGS(scanned->id), copying->primary_key);
}

static bool copy(void *context, const struct scanned *scanned, struct error *error)
{
    struct copying *copying = context;
    struct buffer *attributes = &copying->attributes;
    if (!check_document(copying, scanned, error))
        return false;
    attributes->size = copying->scratch.size = 0;
    buffer_append_integer(&copying->scratch, scanned->version);
    attribute_append_string(attributes, ATTRIBUTE_HEADER, COPIED_ID_HEADER, scanned->id);
    attribute_append_string(attributes, ATTRIBUTE_HEADER, "routing", scanned->routing);
    attribute_append_string(attributes, ATTRIBUTE_HEADER, "version",
                            buffer_text(&copying->scratch));
    struct message *message = message_of(buffer_text(attributes), scanned->document);
    message->tag = (uint64_t)++copying->count;
    return reading_feed(copying->reading, message, copying->repeated + copying->scan.total, error);
}

/* Writing a document again does no harm, and what was deleted meanwhile is in the catch-up. */
static void note_restart(void *context)
{
    struct copying *copying = context;
    copying->repeated = copying->count;
}

/* A copy that is to replace the index needs all of it, even what the alias's filter hides. */
static bool find_index(const struct reading *reading, const char **index, struct error *error)
{
    struct index_look old = {0};
    if (reading->job->diversion == NULL && source_is_own_index(reading->runtime, reading->source) &&
        !runtime_look_at_index(reading->runtime, reading->source->name, &old, error))
        return false;
    *index = old.aliased != NULL ? old.aliased : reading->source->name;
    return true;
}

static bool read_index(struct copying *copying, struct error *error)
{
    struct reading *reading = copying->reading;
    struct runtime *runtime = reading->runtime;
    struct scan *scan = &copying->scan;
    *scan = (struct scan){
        .client = runtime->source_client, .log = &runtime->settings->log, .tolerates_writes = true};
    if (!runtime->interrupted)
        scan->client->patience = reading->source->sink->timeout;
    const struct scan_visitor visitor = {
        .visit = copy, .restart = note_restart, .context = copying};
    describe_destination(copying);
    if (!find_index(reading, &scan->index, error) || !scan_open(scan, error))
        return false;
    if (reading->job->diversion == NULL)
        scan_keep_vectors(scan, runtime->catalog.client, reading->job->into);
    /* --total is checked against the scan, since the messages include what a restart repeated. */
    return (!scan->is_stale || !reading->job->is_live ||
            FAIL(error,
                 "%s cannot be refreshed, so its latest changes would be lost; see the log for why",
                 scan->index)) &&
           scan_read(scan, &visitor, error) &&
           (scan->seen >= reading->source->total ||
            FAIL(error, "the source gave %" PRId64 " documents, short of --total %" PRId64,
                 scan->seen, reading->source->total));
}

/* Without their routings, two documents with one id have become one. */
static bool check_distinct(const struct copying *copying, struct error *error)
{
    const struct reading *reading = copying->reading;
    int64_t stored;
    if (!copying->drops_routing || reading->job->diversion != NULL)
        return true;
    if (!runtime_count_index(reading->runtime, reading->job->into, &stored, error))
        return false;
    const int64_t lost = copying->scan.seen - reading->counts.parked - stored;
    return lost <= 0 ||
           FAIL(error,
                "%" PRId64 " documents share their id with one under another routing, and %s has "
                "no routing; load from an export that gives each an id of its own",
                lost, reading->runtime->engine->choice.title);
}

bool source_read_index(struct reading *reading, struct error *error)
{
    struct copying copying = {.reading = reading};
    replace_mapping(reading);
    const bool good = reading_run_command(reading, error) && await_backlog(reading->job, error) &&
                      check_index(reading->job, error) &&
                      reading_start_pipeline(reading, NULL, error) && read_index(&copying, error) &&
                      reading_end_feed(reading, error) && check_distinct(&copying, error);
    buffer_free(&copying.attributes);
    buffer_free(&copying.scratch);
    return good;
}
