/* Lays the assignments over the defaults, once for the process and once for each queue. */
#include "settings/settings.h"

#include <assert.h>

#include "settings/bindings.h"
#include "settings/declarations.h"
#include "settings/loading.h"
#include "settings/writes.h"

#define MAX_PREFETCH 65535
#define BACKGROUND_MESSAGES 1000
#define MOST_IN_FLIGHT_BY_ITSELF 8

struct loader {
    struct settings *settings;
    const struct settings_sources *sources;
    struct gatherer gathered;
    struct error *error;
};

static bool applies(const struct assignment *assignment, size_t queue)
{
    return assignment->queue == EVERY_QUEUE || assignment->queue == queue;
}

/* The assignment that wins, or NULL. */
static const struct assignment *strongest(const struct loader *loader, const char *name,
                                          size_t queue)
{
    const struct assignment *found = NULL;
    for (const struct assignment *at = loader->gathered.first; at != NULL; at = at->next)
        if (applies(at, queue) && strcmp(at->setting->name, name) == 0)
            found = at;
    return found;
}

static bool is_needed(const struct loader *loader, const struct setting *setting)
{
    const unsigned needs = loader->sources->needs;
    const struct text name = text_of(setting->name);
    if (text_starts_with(name, "mapping.fetch_") && setting->type != SETTING_TEMPLATE &&
        !text_is(name, "mapping.fetch_batch"))
        return (needs & NEED_SINK) && (needs & NEED_INDEX);
    if (text_is(name, "sink.engine"))
        return needs & (NEED_SINK | NEED_INDEX | NEED_MAPPING);
    if (text_starts_with(name, "broker."))
        return needs & NEED_BROKER;
    if (text_starts_with(name, "mapping.") || text_is(name, "sink.indexes"))
        return needs & (NEED_INDEX | NEED_MAPPING);
    return !text_starts_with(name, "sink.") || (needs & NEED_SINK);
}

static bool store_engine(struct loader *loader, const struct setting *setting,
                         const struct value *value)
{
    const struct engine_choice *const *engines = loader->sources->engines;
    struct arena *arena = &loader->settings->arena;
    struct setting choice = {
        .name = setting->name, .type = SETTING_CHOICE, .choices = engines[0]->name};
    int position;
    for (size_t i = 1; engines[i] != NULL; i++)
        choice.choices = arena_format(arena, "%s|%s", choice.choices, engines[i]->name);
    if (!value_store(&choice, value, &position, arena, loader->error))
        return false;
    loader->settings->sink.engine = engines[position];
    return true;
}

static bool store(struct loader *loader, const struct setting *setting, const struct value *value,
                  void *base)
{
    assert(setting->per_queue == (base != loader->settings));
    if (setting->type == SETTING_ENGINE)
        return store_engine(loader, setting, value);
    return value_store(setting, value, (char *)base + setting->offset, &loader->settings->arena,
                       loader->error);
}

static bool assign(struct loader *loader, const struct assignment *assignment, size_t queue,
                   void *base)
{
    const struct setting *setting = assignment->setting;
    if (assignment->value.unset == NULL)
        return store(loader, setting, &assignment->value, base);
    if (!is_needed(loader, setting) || strongest(loader, setting->name, queue) != assignment)
        return true;
    /* In the password "a${b}c", b is more likely a piece of the secret than a variable. Any URL can
     * have a password, before its @. */
    if (assignment->value.unset_amid_text &&
        (setting->secret || text_has(text_of(assignment->value.text), '@')))
        return FAIL(loader->error,
                    "%s: %s: a ${VARIABLE} in it is not set; set that, or write $${ for a plain ${",
                    assignment->value.origin, setting->name);
    return FAIL(loader->error, "%s: %s: the variable ${%s} is not set", assignment->value.origin,
                setting->name, assignment->value.unset);
}

/* This and fill_assigned fill in either the process's settings or one queue's, at `base`. */
static bool fill_defaults(struct loader *loader, bool per_queue, void *base)
{
    for (const struct setting *at = setting_table; at < setting_table + setting_count; at++) {
        const char *own = engine_choice_default(loader->settings->sink.engine, at->name);
        const struct value initial = {.text = own != NULL ? own : at->initial, .origin = "default"};
        if (at->per_queue == per_queue && initial.text != NULL &&
            !store(loader, at, &initial, base))
            return false;
    }
    return true;
}

static bool fill_assigned(struct loader *loader, bool per_queue, size_t queue, void *base)
{
    for (const struct assignment *at = loader->gathered.first; at != NULL; at = at->next) {
        /* queue.name from outside the list of queues picks a queue, and renames none. */
        const bool renames = queue != at->queue && strcmp(at->setting->name, "queue.name") == 0;
        if (at->setting->per_queue == per_queue && applies(at, queue) && !renames &&
            !assign(loader, at, queue, base))
            return false;
    }
    return true;
}

static bool fill_preset(struct loader *loader, size_t position, struct queue_settings *queue)
{
    const struct assignment *choice = strongest(loader, "mapping.preset", position);
    struct gatherer preset = {.arena = &loader->settings->arena, .error = loader->error};
    if (choice == NULL || choice->value.unset != NULL || text_of(choice->value.text).size == 0)
        return true;
    if (!gather_preset(&preset, &choice->value))
        return false;
    for (const struct assignment *at = preset.first; at != NULL; at = at->next)
        if (!store(loader, at->setting, &at->value, queue))
            return false;
    /* Under other ids, the preset's previous id would name some unrelated document. */
    if (strongest(loader, "mapping.id", position) != NULL)
        queue->mapping.shape.previous_id = (struct template_source){0};
    return true;
}

/* Adding one rule to a preset must not take away its deletes. */
static void append_rules(struct loader *loader, struct rules *rules, struct rules preset)
{
    if (rules->items == preset.items || rules->count == 0)
        return;
    struct rule_settings *all =
        arena_alloc(&loader->settings->arena, rules->count + preset.count, sizeof(*all));
    for (size_t i = 0; i < rules->count + preset.count; i++)
        all[i] = i < rules->count ? rules->items[i] : preset.items[i - rules->count];
    *rules = (struct rules){.items = all, .count = rules->count + preset.count};
}

static void fit_batches(const struct loader *loader, size_t position, struct queue_settings *queue)
{
    struct batch_settings *batch = &queue->batch;
    batch->adapts = batch->in_flight == 0;
    if (batch->adapts)
        batch->in_flight = MOST_IN_FLIGHT_BY_ITSELF;
    /* A live write may have to wait for whatever the engine has already been given. */
    if (queue->lane == LANE_BACKGROUND && strongest(loader, "batch.in_flight", position) == NULL)
        batch->in_flight = 1;
    if (queue->lane == LANE_BACKGROUND && strongest(loader, "batch.max_messages", position) == NULL)
        batch->max_messages = BACKGROUND_MESSAGES;
    if (queue->max_rate > 0)
        batch->max_messages = SMALLER(batch->max_messages, queue->max_rate);
    if (queue->prefetch == 0)
        queue->prefetch = SMALLER(batch->max_messages * (batch->in_flight + 1), MAX_PREFETCH);
}

static bool fill_queue(struct loader *loader, size_t position, struct queue_settings *queue)
{
    if (!fill_defaults(loader, true, queue) || !fill_preset(loader, position, queue))
        return false;
    const struct rules preset_rules = queue->mapping.rules;
    if (!fill_assigned(loader, true, position, queue))
        return false;
    append_rules(loader, &queue->mapping.rules, preset_rules);
    fit_batches(loader, position, queue);
    /* A requeue would index the batch's good messages again, under new ids. */
    if (!template_is_set(queue->mapping.shape.id) &&
        strongest(loader, "failure.requeue", position) == NULL)
        queue->failure.requeue = REQUEUE_NEVER;
    return true;
}

static const struct queue_settings *find_queue(const struct queue_settings *queues, size_t count,
                                               const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_is(text_of(queues[i].name), name))
            return &queues[i];
    return NULL;
}

static bool load_listed_queues(struct loader *loader)
{
    struct settings *settings = loader->settings;
    const struct value *listed = loader->gathered.queues;
    if (listed == NULL)
        return true;
    settings->queue_count = listed->count;
    settings->queues =
        arena_alloc(&settings->arena, settings->queue_count, sizeof(*settings->queues));
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct queue_settings *queue = &settings->queues[i];
        if (!fill_queue(loader, i, queue))
            return false;
        if (queue->name == NULL)
            return FAIL(loader->error, "%s: this queue has no name", listed->items[i].origin);
        if (find_queue(settings->queues, i, queue->name) != NULL)
            return FAIL(loader->error, "%s: the queue %s is listed twice", listed->items[i].origin,
                        queue->name);
    }
    return true;
}

/* Keeps only the queues that each --queue names, or else the one of queue.name. */
static void pick_queues(struct loader *loader)
{
    struct settings *settings = loader->settings;
    const struct settings_sources *sources = loader->sources;
    struct queue_settings *picked = arena_alloc(
        &settings->arena, sources->flag_count + 1 + settings->queue_count, sizeof(*picked));
    size_t count = 0;
    for (size_t i = 0; i <= sources->flag_count; i++) {
        const bool is_flag = i < sources->flag_count;
        if (is_flag && !text_is(sources->flags[i].name, "queue.name"))
            continue;
        const char *name = is_flag ? sources->flags[i].value : settings->defaults.name;
        if (name[0] == '\0' || find_queue(picked, count, name) != NULL)
            continue;
        const struct queue_settings *listed =
            find_queue(settings->queues, settings->queue_count, name);
        picked[count] = listed != NULL ? *listed : settings->defaults;
        picked[count++].name = arena_string(&settings->arena, text_of(name));
    }
    for (size_t i = 0; (sources->needs & NEED_OTHER_QUEUES) && i < settings->queue_count; i++)
        if (find_queue(picked, count, settings->queues[i].name) == NULL)
            picked[count++] = settings->queues[i];
    settings->queues = picked;
    settings->queue_count = count;
}

static bool finish_queue(struct loader *loader, struct queue_settings *queue)
{
    queue->dead_queue = queue->failure.dead_queue != NULL
                            ? queue->failure.dead_queue
                            : arena_format(&loader->settings->arena, "%s.dead", queue->name);
    if (strcmp(queue->dead_queue, queue->name) == 0)
        return FAIL(loader->error, "queue %s: failure.dead_queue must be another queue",
                    queue->name);
    if (queue->bindings.count > 0 && queue->exchange == NULL)
        return FAIL(loader->error, "queue %s has bindings but no exchange", queue->name);
    return queue->exchange == NULL || !loader->settings->broker.declare ||
           bindings_check(queue->exchange, queue->exchange_type, queue->bindings, loader->error) ||
           FAIL_IN(loader->error, "queue %s", queue->group);
}

static bool require(struct loader *loader, unsigned need, bool present, const char *name,
                    const char *flag)
{
    if (present || !(loader->sources->needs & need))
        return true;
    if (loader->sources->file_only)
        return FAIL(loader->error, "%s is not set in %s", name, loader->sources->file);
    return FAIL(loader->error, "%s is not set: give %s, or a settings file with -c", name, flag);
}

static bool has_other_credentials(const struct sink_settings *sink)
{
    bool found = sink->username != NULL || sink->api_key != NULL || sink->api_key_file != NULL ||
                 pairs_find_header(&sink->headers, "Authorization") != NULL;
    for (size_t i = 0; i < sink->urls.count; i++)
        found |= text_has(text_of(sink->urls.items[i]), '@');
    return found;
}

static bool check_aws(struct loader *loader)
{
    const struct sink_settings *sink = &loader->settings->sink;
    const char *region = sink->aws.region;
    if (!(loader->sources->needs & NEED_SINK))
        return true;
    if (region == NULL)
        return (sink->aws.role_arn == NULL &&
                strongest(loader, "sink.aws.service", EVERY_QUEUE) == NULL) ||
               FAIL(loader->error, "sink.aws needs a region");
    /* The region becomes a part of a host's name. */
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
        return FAIL(loader->error, "sink.aws.region must be a name such as eu-west-1");
    return !has_other_credentials(sink) ||
           FAIL(loader->error, "with sink.aws, a request has no room for other credentials; remove "
                               "the user, API key or Authorization header from sink");
}

static bool check_whole(struct loader *loader)
{
    const struct settings *settings = loader->settings;
    const struct broker_settings *broker = &settings->broker;
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!finish_queue(loader, &settings->queues[i]))
            return false;
    return require(loader, NEED_BROKER, broker->urls.count > 0 || broker->url_file != NULL,
                   "broker.url", "--broker URL") &&
           require(loader, NEED_QUEUE, settings->queue_count > 0, "queue.name", "--queue NAME") &&
           require(loader, NEED_SINK, settings->sink.urls.count > 0, "sink.url", "--sink URL") &&
           require(loader, NEED_INDEX, writes_all_name_index(settings), "mapping.index",
                   "--index NAME") &&
           check_aws(loader);
}

bool settings_load(struct settings *settings, const struct settings_sources *sources,
                   struct error *error)
{
    struct loader loader = {.settings = settings, .sources = sources, .error = error};
    *settings = (struct settings){.sink.engine = sources->engines[0]};
    loader.gathered = (struct gatherer){.arena = &settings->arena, .error = error};
    if (!gather_assignments(&loader.gathered, sources) ||
        !fill_defaults(&loader, false, settings) ||
        !fill_assigned(&loader, false, EVERY_QUEUE, settings) ||
        !fill_queue(&loader, EVERY_QUEUE, &settings->defaults) || !load_listed_queues(&loader))
        return false;
    declarations_list_versioned(settings); /* Of the queues that another process runs, too. */
    declarations_list_fingerprints(settings);
    if (settings->defaults.name != NULL)
        pick_queues(&loader);
    return shards_expand(settings, error) && check_whole(&loader) &&
           (!(sources->needs & (NEED_INDEX | NEED_MAPPING)) ||
            programs_load(settings, sources->file, error)) &&
           (!(sources->needs & NEED_INDEX) || declarations_load(settings, sources->file, error));
}

void settings_free(struct settings *settings)
{
    arena_free(&settings->arena);
}
