#include "commands/source_options.h"

#include <string.h>

#include "mapping/mapper.h"
#include "settings/quantity.h"
#include "settings/writes.h"

bool source_options_read_number(const struct invocation *invocation, const char *name, int64_t most,
                                int64_t *number, struct error *error)
{
    const char *given = invocation_option(invocation, name);
    struct text digits = text_of(given);
    if (most == MAX_PERCENT && text_matches(digits, TEXT("*%")))
        digits.size--;
    return given == NULL || (text_to_integer(digits, number) && *number >= 0 && *number <= most) ||
           FAIL(error, "--%s: expected a whole number from 0%s, not \"%s\"", name,
                most == MAX_PERCENT ? " to 100" : "", given);
}

static bool read_duration(const struct invocation *invocation, const char *name, int64_t *duration,
                          struct error *error)
{
    const char *given = invocation_option(invocation, name);
    return given == NULL || quantity_parse_duration(text_of(given), duration) ||
           FAIL(error, "--%s: expected a duration such as 5s, not \"%s\"", name, given);
}

static bool is_reached(const struct settings *settings, const char *index)
{
    const struct queue_settings *queue;
    for (size_t i = 0; (queue = settings_queue_at(settings, i)) != NULL; i++)
        if (writes_may_reach(queue, &settings->sink, index))
            return true;
    return false;
}

static const char *find_only_index(struct invocation *invocation, struct error *error)
{
    const struct queue_settings *queue;
    struct text only = TEXT("");
    for (size_t i = 0; (queue = settings_queue_at(&invocation->settings, i)) != NULL; i++) {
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

/* A mapping that cannot work should stop the run before it has made anything. */
static bool check_settings(const struct settings *settings, const struct source_options *options,
                           struct error *error)
{
    if (!mapper_check(settings, error))
        return false;
    const struct engine *engine = engine_of(settings->sink.engine);
    if (strcmp(options->index, settings->records_index) == 0)
        return FAIL(error, "%s holds the records of rebuilds; see reindex.records", options->index);
    return engine->check_index(text_of(options->index), error) &&
           (engine->check_index(text_of(settings->records_index), error) ||
            FAIL_IN(error, "reindex.records"));
}

static bool locate_source(struct invocation *invocation, struct source_spec *source,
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

bool source_options_read(struct invocation *invocation, struct source_options *options,
                         struct error *error)
{
    const char *from = invocation_option(invocation, "from");
    struct source_spec *source = &options->source;
    source->idle = 5 * SECOND;
    options->no_live = invocation_option(invocation, "no-live") != NULL;
    options->hold_timeout = 30 * SECOND;
    options->wait_timeout = 600 * SECOND;
    return source_options_read_number(invocation, "total", MAX_COUNT, &source->total, error) &&
           source_options_read_number(invocation, "max-parked", MAX_COUNT, &options->max_parked,
                                      error) &&
           read_duration(invocation, "idle", &source->idle, error) &&
           read_duration(invocation, "hold-timeout", &options->hold_timeout, error) &&
           read_duration(invocation, "wait-timeout", &options->wait_timeout, error) &&
           (from == NULL || source_parse(from, &invocation->arena, source, error) ||
            FAIL_IN(error, "--from"));
}

bool source_options_load_settings(struct invocation *invocation, bool copies_changes,
                                  struct source_options *options, struct error *error)
{
    const bool needs_broker =
        source_needs_broker(&options->source) || (copies_changes && !options->no_live);
    return load_settings(invocation, NEED_SINK | NEED_INDEX | (needs_broker ? NEED_BROKER : 0),
                         &options->index, error) &&
           locate_source(invocation, &options->source, error) &&
           check_settings(&invocation->settings, options, error);
}

struct runtime source_options_make_runtime(const struct invocation *invocation,
                                           const struct source_options *options)
{
    return (struct runtime){.settings = &invocation->settings,
                            .connection_name = "bulkhop reindex",
                            .index = options->index,
                            .source_sink = options->source.sink};
}
