/* Collects what the file, the environment, the flags and a preset assign. */
#include "settings/loading.h"

#include "common/os/file.h"
#include "settings/presets.h"

struct gatherer {
    struct arena *arena;
    struct buffer found; /* Of struct assignment. */
    const struct value *queues;
    struct error *error;
};

static void add(struct gatherer *gatherer, const struct setting *setting, struct value value,
                size_t queue)
{
    const struct assignment assignment = {.setting = setting, .value = value, .queue = queue};
    buffer_append_item(&gatherer->found, &assignment, sizeof(assignment));
}

static bool refuse_name(struct gatherer *gatherer, const char *origin, struct text name)
{
    return FAIL(gatherer->error, "%s: unknown setting %.*s; the nearest is %s", origin,
                TEXT_ARGS(name), setting_nearest(name)->name);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the table's names.
static bool gather_value(struct gatherer *gatherer, const char *name, const struct value *value,
                         size_t queue)
{
    const struct setting *setting = setting_find(text_of(name));
    if (setting != NULL) {
        add(gatherer, setting, *value, queue);
        return true;
    }
    const bool is_group = setting_is_group(text_of(name));
    if (is_group && value->type != JSON_OBJECT)
        return FAIL(gatherer->error, "%s: %s: expected a group in { }", value->origin, name);
    if (!is_group) {
        /* A misspelled group is best explained by the first setting in it. */
        if (value->type == JSON_OBJECT && value->count > 0)
            name = arena_format(gatherer->arena, "%s.%s", name, value->items[0].name);
        return refuse_name(gatherer, value->origin, text_of(name));
    }
    for (size_t i = 0; i < value->count; i++) {
        const struct value *member = &value->items[i];
        if (!gather_value(gatherer, arena_format(gatherer->arena, "%s.%s", name, member->name),
                          member, queue))
            return false;
    }
    return true;
}

static bool gather_queues(struct gatherer *gatherer, const struct value *queues)
{
    static const char *const shape = "expected a list of groups, like ( { name = \"products\"; } )";
    if (queues->type != JSON_ARRAY)
        return FAIL(gatherer->error, "%s: queues: %s", queues->origin, shape);
    for (size_t queue = 0; queue < queues->count; queue++) {
        const struct value *group = &queues->items[queue];
        if (group->type != JSON_OBJECT)
            return FAIL(gatherer->error, "%s: queues: %s", group->origin, shape);
        for (size_t i = 0; i < group->count; i++) {
            const char *name = group->items[i].name;
            if (!text_is_among(text_of(name), "mapping batch failure"))
                name = arena_format(gatherer->arena, "queue.%s", name);
            if (!gather_value(gatherer, name, &group->items[i], queue))
                return false;
        }
    }
    return true;
}

static bool gather_root(struct gatherer *gatherer, const struct value *root)
{
    for (size_t i = 0; i < root->count; i++) {
        const struct value *member = &root->items[i];
        if (strcmp(member->name, "queues") == 0)
            gatherer->queues = member;
        else if (!gather_value(gatherer, member->name, member, EVERY_QUEUE))
            return false;
    }
    return gatherer->queues == NULL || gather_queues(gatherer, gatherer->queues);
}

static bool gather_file(struct gatherer *gatherer, const struct settings_sources *sources)
{
    const struct value_context context = {.arena = gatherer->arena,
                                          .environment = sources->environment};
    struct buffer source = {0};
    struct value root;
    const bool good =
        file_read(sources->file, &source, gatherer->error) &&
        value_parse_file(&context, buffer_text(&source), sources->file, &root, gatherer->error) &&
        gather_root(gatherer, &root);
    buffer_free(&source);
    return good;
}

static struct value bare(struct gatherer *gatherer, struct text text, struct text origin)
{
    return (struct value){.text = arena_string(gatherer->arena, text),
                          .origin = arena_string(gatherer->arena, origin)};
}

/* Only a near miss is an error: Kubernetes sets BULKHOP_PORT and the like for a Service. */
static bool gather_variable(struct gatherer *gatherer, struct text rest)
{
    const struct text name = text_cut(&rest, '=');
    const char *nearly = NULL;
    struct buffer variable = {0};
    size_t distance = SIZE_MAX;
    for (size_t i = 0; i < setting_count && distance > 0; i++) {
        variable.size = 0;
        setting_append_variable(&variable, &setting_table[i]);
        distance = text_distance(name, buffer_text(&variable));
        if (distance == 0)
            add(gatherer, &setting_table[i], bare(gatherer, rest, name), EVERY_QUEUE);
        else if (distance <= 2)
            nearly = arena_string(gatherer->arena, buffer_text(&variable));
    }
    buffer_free(&variable);
    return distance == 0 || nearly == NULL ||
           FAIL(gatherer->error, "unknown variable %.*s; the nearest is %s", TEXT_ARGS(name),
                nearly);
}

/* Takes a name like queue.arguments.x-max-length. */
static bool gather_pair(struct gatherer *gatherer, struct text name, struct value value)
{
    for (size_t i = 0; i < setting_count; i++) {
        const char *prefix = arena_format(gatherer->arena, "%s.", setting_table[i].name);
        if (setting_table[i].type != SETTING_PAIRS || !text_starts_with(name, prefix))
            continue;
        struct value *member = arena_alloc(gatherer->arena, 1, sizeof(*member));
        *member = value;
        member->name = arena_string(gatherer->arena, text_after(name, strlen(prefix)));
        const struct value group = {
            .type = JSON_OBJECT, .origin = value.origin, .items = member, .count = 1};
        add(gatherer, &setting_table[i], group, EVERY_QUEUE);
        return true;
    }
    return false;
}

static bool gather_flag(struct gatherer *gatherer, const struct settings_flag *flag)
{
    const struct value value = bare(gatherer, text_of(flag->value), text_of(flag->spelling));
    const struct setting *setting = setting_find(flag->name);
    if (setting != NULL)
        add(gatherer, setting, value, EVERY_QUEUE);
    return setting != NULL || gather_pair(gatherer, flag->name, value) ||
           refuse_name(gatherer, flag->spelling, flag->name);
}

static void hand_over(struct gatherer *gatherer, struct assignments *assignments)
{
    assignments->count = gatherer->found.size / sizeof(struct assignment);
    assignments->items = arena_take(gatherer->arena, &gatherer->found);
    assignments->queues = gatherer->queues;
}

bool gather_assignments(const struct settings_sources *sources, struct arena *arena,
                        struct assignments *assignments, struct error *error)
{
    struct gatherer gatherer = {.arena = arena, .error = error};
    bool good = sources->file == NULL || gather_file(&gatherer, sources);
    for (const char *const *variable = sources->environment; good && *variable != NULL; variable++)
        if (!sources->file_only && text_starts_with(text_of(*variable), "BULKHOP_"))
            good = gather_variable(&gatherer, text_of(*variable));
    for (size_t i = 0; good && i < sources->flag_count; i++)
        good = gather_flag(&gatherer, &sources->flags[i]);

    hand_over(&gatherer, assignments);
    return good;
}

static bool refuse_preset(const struct value *choice, struct error *error)
{
    error_set(error, "%s: mapping.preset: there is no preset %s; there are", choice->origin,
              choice->text);
    for (const struct preset *preset = preset_table; preset->name != NULL; preset++)
        error_set(error, "%s %s", error->text, preset->name);
    return false;
}

bool gather_preset(const struct value *choice, struct arena *arena, struct assignments *assignments,
                   struct error *error)
{
    struct gatherer gatherer = {.arena = arena, .error = error};
    const struct preset *preset = preset_table;
    struct value root;
    while (preset->name != NULL && !text_is_any_case(text_of(choice->text), preset->name))
        preset++;
    if (preset->name == NULL)
        return refuse_preset(choice, error);
    const bool good =
        value_parse_file(&(struct value_context){.arena = arena}, text_of(preset->source),
                         arena_format(arena, "preset %s", preset->name), &root, error) &&
        gather_root(&gatherer, &root);
    hand_over(&gatherer, assignments);
    return good;
}
