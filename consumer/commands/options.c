#include "commands/options.h"

#include "mapping/mapper.h"
#include "settings/writes.h"

#define DEFAULT_EXAMPLES 10
#define MAX_EXAMPLES 10000

static bool add_given(struct buffer *given, const struct given_option *option, struct error *error)
{
    const bool is_header = strcmp(option->spec->name, "header") == 0;
    if (!is_header && strcmp(option->spec->name, "property") != 0)
        return true;
    struct text value = text_of(option->value);
    const struct text name = text_cut(&value, '=');
    if (!text_has(text_of(option->value), '=') || name.size == 0 || name.size > UINT8_MAX)
        return FAIL(error, "--%s: expected NAME=VALUE", option->spec->name);
    if (!is_header && (!text_is_among(name, MESSAGE_PROPERTIES) || value.size > UINT8_MAX))
        return FAIL(error,
                    "--property: expected at most 255 bytes, for one of " MESSAGE_PROPERTIES);
    attribute_append(given,
                     (struct attribute){.kind = is_header ? ATTRIBUTE_HEADER : ATTRIBUTE_PROPERTY,
                                        .name = name,
                                        .type = JSON_STRING,
                                        .value = value});
    return true;
}

struct input *options_read_input(struct invocation *invocation, struct error *error)
{
    struct arena *arena = &invocation->arena;
    struct input *input = arena_alloc(arena, 1, sizeof(*input));
    const char *key = invocation_option(invocation, "routing-key");
    struct buffer given = {0};
    bool good = true;
    for (size_t i = invocation->option_count; good && i-- > 0;)
        good = add_given(&given, &invocation->options[i], error);
    input->given = arena_take_text(arena, &given);
    input->has_key = key != NULL;
    input->envelopes = invocation_option(invocation, "envelope") != NULL;
    input->whole = invocation_option(invocation, "whole") != NULL;
    input->lines = invocation_option(invocation, "lines") != NULL;
    good = good && (template_compile(text_of(key), &input->scopes, arena, &input->key, error) ||
                    FAIL_IN(error, "--routing-key"));
    return good ? input : NULL;
}

bool options_read_comparing(struct invocation *invocation, struct field_paths *ignored,
                            size_t *examples, struct error *error)
{
    *examples = DEFAULT_EXAMPLES;
    const struct strings names = invocation_values(invocation, "ignore");
    return invocation_count(invocation, "examples", examples, error) &&
           (*examples <= MAX_EXAMPLES || FAIL(error, "--examples: at most %d", MAX_EXAMPLES)) &&
           (edits_compile_paths(&names, &invocation->arena, ignored, error) ||
            FAIL_IN(error, "--ignore"));
}

/* A date that is too late would let a copy undo a change, so none may lie ahead. */
bool options_read_as_of(const struct invocation *invocation, int64_t *as_of, struct error *error)
{
    const char *given = invocation_option(invocation, "as-of");
    *as_of = 0;
    if (given == NULL)
        return true;
    return invocation_time(invocation, "as-of", as_of, error) &&
           (*as_of >= SECOND || FAIL(error, "--as-of: %s is too long ago", given)) &&
           (*as_of <= clock_wall() + CLOCK_SKEW ||
            FAIL(error, "--as-of: %s is in the future; a time without a zone is UTC", given));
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
 * elsewhere, every queue would seem to feed this one. The same goes for a --queue that has picked.
 */
static bool load_settings(struct invocation *invocation, unsigned needs,
                          struct source_options *options, struct error *error)
{
    struct settings *settings = &invocation->settings;
    const bool has_queue = options->source.mapped_like != NULL;
    options->index = invocation_option(invocation, "index");
    if (options->index != NULL &&
        invocation_load_into(invocation, has_queue ? "index queue" : "index", needs, settings,
                             error) &&
        writes_any_may_reach(settings, options->index))
        return true;
    settings_free(settings);
    return invocation_load_into(invocation, has_queue ? "queue" : "", needs, settings, error) &&
           (options->index != NULL ||
            (options->index = find_only_index(invocation, error)) != NULL);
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

/* Here --queue picks among the queues that the settings name, and the others stay live. */
static const char *pick_queue(const struct invocation *invocation)
{
    const char *name = invocation_option(invocation, "queue");
    struct settings settings = {0};
    struct error ignored;
    bool found = false;
    if (name != NULL && invocation_load_into(invocation, "index queue", 0, &settings, &ignored))
        for (size_t i = 0; i < settings.queue_count; i++)
            found |= strcmp(settings.queues[i].group, name) == 0;
    settings_free(&settings);
    return found ? name : NULL;
}

bool options_read_source(struct invocation *invocation, struct source_options *options,
                         struct error *error)
{
    const char *from = invocation_option(invocation, "from");
    struct source_spec *source = &options->source;
    source->idle = 5 * SECOND;
    source->mapped_like = pick_queue(invocation);
    options->complete = invocation_option(invocation, "complete") != NULL;
    options->no_live = invocation_option(invocation, "no-live") != NULL;
    options->allow_gaps = invocation_option(invocation, "allow-gaps") != NULL;
    options->hold_timeout = 30 * SECOND;
    options->wait_timeout = DEFAULT_WAIT_TIMEOUT;
    return (source->input = options_read_input(invocation, error)) != NULL &&
           options_read_as_of(invocation, &options->as_of, error) &&
           invocation_number(invocation, "total", MAX_COUNT, &source->total, error) &&
           invocation_number(invocation, "max-parked", MAX_COUNT, &options->max_parked, error) &&
           invocation_duration(invocation, "idle", "5s", &source->idle, error) &&
           invocation_duration(invocation, "hold-timeout", "5s", &options->hold_timeout, error) &&
           invocation_duration(invocation, "wait-timeout", "5s", &options->wait_timeout, error) &&
           (from == NULL || source_parse(from, &invocation->arena, source, error) ||
            FAIL_IN(error, "--from"));
}

bool options_load_settings(struct invocation *invocation, bool copies_changes,
                           struct source_options *options, struct error *error)
{
    const bool needs_broker =
        source_needs_broker(&options->source) || (copies_changes && !options->no_live);
    return load_settings(invocation, NEED_SINK | NEED_INDEX | (needs_broker ? NEED_BROKER : 0),
                         options, error) &&
           locate_source(invocation, &options->source, error) &&
           check_settings(&invocation->settings, options, error);
}

bool options_open_runtime(const struct invocation *invocation, const struct source_options *options,
                          struct runtime *runtime, struct error *error)
{
    *runtime = (struct runtime){.settings = &invocation->settings,
                                .connection_name = "bulkhop reindex",
                                .index = options->index,
                                .source_sink = options->source.sink};
    return runtime_open(runtime, error);
}
