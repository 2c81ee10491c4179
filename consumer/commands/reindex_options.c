#include "commands/reindex_options.h"

#include <inttypes.h>
#include <string.h>

#include "common/json/scan.h"
#include "common/os/clock.h"
#include "engine/declared.h"
#include "mapping/mapper.h"
#include "settings/declarations.h"
#include "settings/quantity.h"
#include "settings/writes.h"

#define MAX_COUNT (INT64_MAX / 1000)

static bool read_count(const struct invocation *invocation, const char *name, int64_t most,
                       int64_t *count, struct error *error)
{
    const char *given = invocation_option(invocation, name);
    struct text number = text_of(given);
    if (most == 100 && text_matches(number, TEXT("*%")))
        number.size--;
    return given == NULL || (text_to_integer(number, count) && *count >= 0 && *count <= most) ||
           FAIL(error, "--%s: expected a whole number from 0%s, not \"%s\"", name,
                most == 100 ? " to 100" : "", given);
}

static bool read_duration(const struct invocation *invocation, const char *name, int64_t *duration,
                          struct error *error)
{
    const char *given = invocation_option(invocation, name);
    return given == NULL || quantity_parse_duration(text_of(given), duration) ||
           FAIL(error, "--%s: expected a duration such as 5s, not \"%s\"", name, given);
}

static bool read_definition(struct invocation *invocation, struct text *definition,
                            struct error *error)
{
    const char *path = invocation_option(invocation, "definition");
    *definition = TEXT("");
    return path == NULL || declarations_read_file(path, &invocation->arena, definition, error) ||
           FAIL_IN(error, "--definition");
}

/* --definition takes the place of a declared file, and is then as complete as that. */
static bool choose_declaration(const struct invocation *invocation, struct rebuild_options *options,
                               struct error *error)
{
    const struct sink_settings *sink = &invocation->settings.sink;
    const struct index_declaration *declared = declarations_find(sink, text_of(options->index));
    const char *path = invocation_option(invocation, "definition");
    options->if_changed = invocation_option(invocation, "if-changed") != NULL;
    if (declared == NULL && !options->if_changed)
        return true;
    if (declared == NULL && path == NULL)
        return FAIL(error, "--if-changed has nothing to compare %s with; set mapping.definition",
                    options->index);
    if (path == NULL)
        options->definition = declared->definition;
    options->declaration = (struct index_declaration){
        options->index, true, path != NULL ? path : declared->path, options->definition};
    return engine_of(sink->engine)->declared->check(options->definition, error) ||
           FAIL_IN(error, "--definition");
}

bool reindex_options_read_percent(const struct invocation *invocation, const char *name,
                                  int64_t *percent, struct error *error)
{
    return read_count(invocation, name, 100, percent, error);
}

/* Each queue, then the defaults, which count only where there are no queues. */
static const struct queue_settings *queue_at(const struct settings *settings, size_t position)
{
    if (position < settings->queue_count)
        return &settings->queues[position];
    return position == 0 ? &settings->defaults : NULL;
}

static bool is_reached(const struct settings *settings, const char *index)
{
    const struct queue_settings *queue;
    for (size_t i = 0; (queue = queue_at(settings, i)) != NULL; i++)
        if (writes_may_reach(queue, &settings->sink, index))
            return true;
    return false;
}

static const char *find_only_index(struct invocation *invocation, struct error *error)
{
    const struct queue_settings *queue;
    struct text only = TEXT("");
    for (size_t i = 0; (queue = queue_at(&invocation->settings, i)) != NULL; i++) {
        struct target target;
        for (size_t position = 0; writes_next_target(queue, &position, &target);
             only = target.name) {
            if (target.is_prefix || (only.size > 0 && !text_equal(only, target.name))) {
                error_set(error, "the settings name several indexes; pick one with --index");
                return NULL;
            }
        }
    }
    return arena_string(&invocation->arena, only);
}

/* Here --index picks among the indexes that the settings name. If it overrode them, as it does
 * elsewhere, every queue would seem to feed this one. */
static bool load_settings(struct invocation *invocation, unsigned needs, const char **index,
                          struct error *error)
{
    *index = invocation_option(invocation, "index");
    if (*index == NULL)
        return invocation_load(invocation, needs, error) &&
               (*index = find_only_index(invocation, error)) != NULL;
    if (invocation_load_without(invocation, "index", needs, error) &&
        is_reached(&invocation->settings, *index))
        return true;
    settings_free(&invocation->settings);
    return invocation_load(invocation, needs, error);
}

/* Likewise for `verify`, --queue picks among the queues, and the others stay live. */
static const char *pick_queue(struct invocation *invocation)
{
    const char *name = invocation_option(invocation, "queue");
    const struct settings *settings = &invocation->settings;
    struct error ignored;
    bool found = false;
    if (name != NULL && invocation_load_without(invocation, "index queue", 0, &ignored))
        for (size_t i = 0; i < settings->queue_count; i++)
            found |= strcmp(settings->queues[i].group, name) == 0;
    settings_free(&invocation->settings);
    if (found)
        invocation_drop_option(invocation, "queue");
    return found ? name : NULL;
}

/* A mapping that cannot work should stop the run before it has made anything. */
static bool check_settings(const struct settings *settings, const struct rebuild_options *options,
                           struct error *error)
{
    const struct queue_settings *queue;
    for (size_t i = 0; (queue = queue_at(settings, i)) != NULL; i++) {
        struct mapper *mapper = mapper_create(&queue->mapping, &settings->sink, error);
        if (mapper == NULL)
            return false;
        mapper_destroy(mapper);
    }
    const struct engine *engine = engine_of(settings->sink.engine);
    if (options->async_translog && !engine->has_translog)
        return FAIL(error, "--async-translog is not for %s", engine->choice.title);
    if (strcmp(options->index, settings->records_index) == 0)
        return FAIL(error, "%s holds the records of rebuilds; see reindex.records", options->index);
    return engine->check_index(text_of(options->index), error) &&
           (engine->check_index(text_of(settings->records_index), error) ||
            FAIL_IN(error, "reindex.records"));
}

static bool read_values(struct invocation *invocation, struct rebuild_options *options,
                        struct error *error)
{
    const char *from = invocation_option(invocation, "from");
    options->idle = 5 * SECOND;
    options->hold_timeout = 30 * SECOND;
    options->max_shrink = 10;
    options->keep = 2;
    options->wait_timeout = 600 * SECOND;
    return read_count(invocation, "total", MAX_COUNT, &options->total, error) &&
           read_count(invocation, "max-parked", MAX_COUNT, &options->max_parked, error) &&
           reindex_options_read_percent(invocation, "max-shrink", &options->max_shrink, error) &&
           read_count(invocation, "keep", MAX_COUNT, &options->keep, error) &&
           read_duration(invocation, "idle", &options->idle, error) &&
           read_duration(invocation, "hold-timeout", &options->hold_timeout, error) &&
           read_duration(invocation, "wait-timeout", &options->wait_timeout, error) &&
           read_definition(invocation, &options->definition, error) &&
           (from == NULL || source_parse(from, &invocation->arena, &options->source, error) ||
            FAIL_IN(error, "--from"));
}

static bool locate_source(struct invocation *invocation, struct load_source *source,
                          struct error *error)
{
    if (source->kind != FROM_INDEX)
        return invocation_option(invocation, "from-config") == NULL ||
               FAIL(error, "--from-config is only for --from index:NAME");
    source->sink = invocation_load_source(invocation, error);
    return source->sink != NULL &&
           (engine_of(source->sink->engine)->check_index(text_of(source->name), error) ||
            FAIL_IN(error, "--from"));
}

bool reindex_options_read(struct invocation *invocation, const char *verb,
                          struct rebuild_options *options, struct error *error)
{
    options->no_live = invocation_option(invocation, "no-live") != NULL;
    options->async_translog = invocation_option(invocation, "async-translog") != NULL;
    options->replace_index = invocation_option(invocation, "replace-index") != NULL;
    options->to = invocation_option(invocation, "to");
    const size_t verbs = strcmp(verb, "verify") != 0;
    options->command = invocation->operand_count > verbs ? &invocation->operands[verbs] : NULL;
    options->queue = verbs == 0 ? pick_queue(invocation) : NULL;
    if (!read_values(invocation, options, error))
        return false;
    const bool needs_broker =
        source_needs_broker(&options->source) ||
        (text_is_among(text_of(verb), "run begin verify") && !options->no_live);
    return load_settings(invocation, NEED_SINK | NEED_INDEX | (needs_broker ? NEED_BROKER : 0),
                         &options->index, error) &&
           locate_source(invocation, &options->source, error) &&
           check_settings(&invocation->settings, options, error) &&
           choose_declaration(invocation, options, error);
}
