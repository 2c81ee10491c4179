/* Loading from an index. Its documents become messages under a mapping that changes nothing. */
#include <inttypes.h>
#include <string.h>

#include "engine/inspect.h"
#include "engine/scan.h"
#include "reindex/live.h"
#include "reindex/loading.h"
#include "reindex/wait.h"
#include "settings/writes.h"

#define RUN_BYTES ((size_t)256 << 10)

struct copying {
    struct load *load;
    const char *primary_key; /* The field that the destination puts the id in; or NULL. */
    struct list run;         /* Read, and not yet fed. */
    size_t run_bytes;
    struct buffer attributes, scratch;
    struct scan scan;
    int64_t count, repeated; /* Messages made; and those before the last restart. */
    bool warned_of_routing;
};

/* Once a run has begun, its record says so, as `load` has no --no-live. */
static bool is_live(const struct rebuild *rebuild)
{
    return rebuild->record.state == RUN_LOADING ? rebuild->record.live.count > 0
                                                : !rebuild->options->no_live;
}

/* It is asked before anything is made, and again before the scan. */
static bool check_index(struct rebuild *rebuild, struct error *error)
{
    struct sync_client *client = rebuild->source_client;
    const char *name = rebuild->options->source.name;
    const char *description;
    struct index_facts facts;
    if (rebuild->options->source.sink != &rebuild->settings->sink &&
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
static bool check_ids(const struct rebuild *rebuild, struct error *error)
{
    const struct settings *settings = rebuild->settings;
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        if (writes_may_reach(queue, &settings->sink, rebuild->options->index) &&
            !writes_have_ids(queue))
            return FAIL(error,
                        "the messages of %s have no ids, so those that come meanwhile would be "
                        "stored twice; set mapping.id, or stop the consumers and give --no-live",
                        queue->name);
    }
    return true;
}

bool load_check_index(struct rebuild *rebuild, struct error *error)
{
    return (!is_live(rebuild) || (check_ids(rebuild, error) && wait_check(rebuild, error))) &&
           check_index(rebuild, error);
}

/* What was queued before `begin` is in no catch-up queue, so it has to reach the source first. */
static bool await_backlog(struct rebuild *rebuild, struct error *error)
{
    if (!is_live(rebuild))
        return true;
    for (size_t i = 0; i < rebuild->record.live.count; i++)
        if (live_settings(rebuild, rebuild->record.live.items[i], error) == NULL)
            return false;
    LOG(&rebuild->log, LOG_INFO, "waiting for the live queues");
    return rebuild_connect(rebuild, error) &&
           (wait_until_settled(rebuild, error) ||
            FAIL_IN(error,
                    "the index can be read only once it has what was queued (--wait-timeout)"));
}

static struct template_source make_template(const char *text)
{
    return (struct template_source){text, "--from"};
}

static const char *quote_braces(struct arena *arena, const char *name)
{
    struct buffer quoted = {0};
    for (; *name != '\0'; name++)
        buffer_format(&quoted, *name == '{' || *name == '}' ? "{'%c'}" : "%c", *name);
    const char *kept = arena_string(arena, buffer_text(&quoted));
    buffer_free(&quoted);
    return kept;
}

static void replace_mapping(struct load *load)
{
    struct rebuild *rebuild = load->rebuild;
    const bool versioned = rebuild->source_client->engine->has_versions;
    struct mapping_settings *mapping = &load->queue.mapping;
    mapping->format = FORMAT_JSON;
    mapping->rules = (struct rules){0};
    mapping->shape = (struct shape_settings){
        .index = make_template(quote_braces(&rebuild->arena, rebuild->options->index)),
        .id = make_template("{header." COPIED_ID_HEADER "}"),
        .op = make_template("index"),
        .version = make_template(versioned ? "{header.version}" : NULL),
        .routing = make_template("{header.routing|''}"),
        .pipeline = make_template(rebuild->engine->no_pipeline),
    };
}

/* What would make a copy differ from its original. */
static void describe_destination(struct copying *copying)
{
    struct rebuild *rebuild = copying->load->rebuild;
    const char *index =
        rebuild->record.state == RUN_LOADING ? rebuild->record.new_index : rebuild->options->index;
    struct index_facts facts;
    rebuild->engine->inspect->describe_index(rebuild->catalog.client, index, &facts);
    if (rebuild->engine->has_primary_keys)
        copying->primary_key =
            facts.primary_key != NULL ? facts.primary_key : rebuild->settings->sink.primary_key;
    if (facts.pipelines[1] != NULL &&
        !text_is(text_of(rebuild->engine->no_pipeline), facts.pipelines[1]))
        LOG(&rebuild->log, LOG_WARN,
            "no write can skip a final pipeline, so it runs on the copied documents too",
            FIELD_STRING("pipeline", facts.pipelines[1]));
}

static bool check_document(struct copying *copying, const struct scanned *scanned,
                           struct error *error)
{
    struct rebuild *rebuild = copying->load->rebuild;
    if (scanned->routing.size > 0 && !rebuild->engine->has_routing && !copying->warned_of_routing) {
        copying->warned_of_routing = true;
        LOG(&rebuild->log, LOG_WARN,
            "this engine has no routing, so documents that share an id become one");
    }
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

static void add_header(struct copying *copying, const char *name, struct text value)
{
    attribute_append(&copying->attributes,
                     (struct attribute){ATTRIBUTE_HEADER, text_of(name), JSON_STRING, value});
}

static struct message *make_message(struct copying *copying, const struct scanned *scanned)
{
    copying->attributes.size = copying->scratch.size = 0;
    buffer_append_integer(&copying->scratch, scanned->version);
    add_header(copying, COPIED_ID_HEADER, scanned->id);
    add_header(copying, "routing", scanned->routing);
    add_header(copying, "version", buffer_text(&copying->scratch));
    struct message *message =
        message_create(buffer_text(&copying->attributes), TEXT(""), scanned->document.size);
    text_copy(message_body_space(message), scanned->document);
    message->tag = (uint64_t)++copying->count;
    return message;
}

/* The scan stands still until the pipeline has room, which bounds the memory. */
static bool hand_over(struct copying *copying, bool last, struct error *error)
{
    struct load *load = copying->load;
    if (load->rebuild->options->total == 0)
        load->entry.total = copying->repeated + copying->scan.total;
    while (!pipeline_look(load->pipeline).hungry)
        if (!load_turn(load, SECOND / 10, error))
            return false;
    pipeline_feed(load->pipeline, &copying->run, last);
    copying->run_bytes = 0;
    return load_turn(load, 0, error);
}

static bool copy(void *context, const struct scanned *scanned, struct error *error)
{
    struct copying *copying = context;
    if (!check_document(copying, scanned, error))
        return false;
    struct message *message = make_message(copying, scanned);
    list_append(&copying->run, &message->link);
    copying->run_bytes += message_size(message);
    return copying->run_bytes < RUN_BYTES || hand_over(copying, false, error);
}

/* Writing a document again does no harm, and what was deleted meanwhile is in the catch-up. */
static void note_restart(void *context)
{
    struct copying *copying = context;
    copying->repeated = copying->count;
}

/* The new index replaces all of the old one, even what the alias's filter hides. */
static bool find_index(struct rebuild *rebuild, const char **index, struct error *error)
{
    const struct load_source *source = &rebuild->options->source;
    struct index_look old = {0};
    if (rebuild->record.state == RUN_LOADING && source->sink == &rebuild->settings->sink &&
        strcmp(source->name, rebuild->options->index) == 0 &&
        !rebuild_look(rebuild, source->name, &old, error))
        return false;
    *index = old.aliased != NULL ? old.aliased : source->name;
    return true;
}

static bool read_index(struct copying *copying, struct error *error)
{
    struct rebuild *rebuild = copying->load->rebuild;
    struct scan *scan = &copying->scan;
    *scan = (struct scan){rebuild->source_client, .log = &rebuild->settings->log,
                          .tolerates_writes = true};
    if (!rebuild->interrupted)
        sync_client_set_patience(scan->client, copying->load->source->sink->timeout);
    describe_destination(copying);
    /* What a restart repeats must not make up for what is lacking. */
    return find_index(rebuild, &scan->index, error) && scan_open(scan, error) &&
           (!scan->is_stale || !is_live(rebuild) ||
            FAIL(error,
                 "%s cannot be refreshed, so its latest changes would be lost; see the log for why",
                 scan->index)) &&
           scan_read(scan, &(struct scan_visitor){copy, note_restart, copying}, error) &&
           (scan->seen >= rebuild->options->total ||
            FAIL(error, "the source gave %" PRId64 " documents, short of --total %" PRId64,
                 scan->seen, rebuild->options->total));
}

bool load_index(struct load *load, struct error *error)
{
    struct copying copying = {.load = load};
    list_init(&copying.run);
    replace_mapping(load);
    bool good =
        load_start_command(load, error) && load_await_command(load, error) &&
        await_backlog(load->rebuild, error) && check_index(load->rebuild, error) &&
        load_start_pipeline(load, (struct pipeline_options){.fed = true, .parking = PARK_IN_PLACE},
                            error) &&
        read_index(&copying, error) && hand_over(&copying, true, error);
    while (good && !pipeline_look(load->pipeline).at_end)
        good = load_turn(load, SECOND / 10, error);
    message_free_all(&copying.run);
    buffer_free(&copying.attributes);
    buffer_free(&copying.scratch);
    return good;
}
