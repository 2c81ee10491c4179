/* Collects what the file, the environment, the flags and a preset assign. */
#include "settings/loading.h"

#include <ctype.h>

#include "common/os/file.h"
#include "settings/presets.h"

static void add(struct gatherer *gatherer, const struct setting *setting, struct value value,
                size_t queue)
{
    struct assignment *added = arena_alloc(gatherer->arena, 1, sizeof(*added));
    *added = (struct assignment){.setting = setting, .value = value, .queue = queue};
    *(gatherer->last != NULL ? &gatherer->last->next : &gatherer->first) = added;
    gatherer->last = added;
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

static bool gather_text(struct gatherer *gatherer, struct text source, const char *origin,
                        const char *const *environment)
{
    struct value root;
    if (!value_parse_file(source, origin, environment, gatherer->arena, &root, gatherer->error))
        return false;
    for (size_t i = 0; i < root.count; i++) {
        const struct value *member = &root.items[i];
        if (strcmp(member->name, "queues") == 0)
            gatherer->queues = member;
        else if (!gather_value(gatherer, member->name, member, EVERY_QUEUE))
            return false;
    }
    return gatherer->queues == NULL || gather_queues(gatherer, gatherer->queues);
}

static struct value bare(struct gatherer *gatherer, struct text text, struct text origin)
{
    return (struct value){.text = arena_string(gatherer->arena, text),
                          .origin = arena_string(gatherer->arena, origin)};
}

/* Such as BULKHOP_BATCH_MAX_WAIT. */
static const char *name_variable(struct arena *arena, const struct setting *setting)
{
    char *name = arena_format(arena, "BULKHOP_%s", setting->name);
    for (char *at = name; *at != '\0'; at++)
        *at = (char)(*at == '.' ? '_' : toupper((unsigned char)*at));
    return name;
}

/* Only a near miss is an error: Kubernetes sets BULKHOP_PORT and the like for a Service. */
static bool gather_variable(struct gatherer *gatherer, struct text rest)
{
    const struct text name = text_cut(&rest, '=');
    const char *nearly = NULL;
    for (size_t i = 0; i < setting_count; i++) {
        const char *variable = name_variable(gatherer->arena, &setting_table[i]);
        if (text_is(name, variable)) {
            add(gatherer, &setting_table[i], bare(gatherer, rest, name), EVERY_QUEUE);
            return true;
        }
        if (text_distance(name, text_of(variable)) <= 2)
            nearly = variable;
    }
    return nearly == NULL || FAIL(gatherer->error, "unknown variable %.*s; the nearest is %s",
                                  TEXT_ARGS(name), nearly);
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

bool gather_assignments(struct gatherer *gatherer, const struct settings_sources *sources)
{
    struct buffer file = {0};
    bool good = sources->file == NULL ||
                (file_read(sources->file, &file, gatherer->error) &&
                 gather_text(gatherer, buffer_text(&file), sources->file, sources->environment));
    buffer_free(&file);
    for (const char *const *variable = sources->environment; good && *variable != NULL; variable++)
        if (!sources->file_only && text_starts_with(text_of(*variable), "BULKHOP_"))
            good = gather_variable(gatherer, text_of(*variable));
    for (size_t i = 0; good && i < sources->flag_count; i++)
        good = gather_flag(gatherer, &sources->flags[i]);
    return good;
}

bool gather_preset(struct gatherer *gatherer, const struct value *choice)
{
    const char *names = "";
    for (const struct preset *preset = preset_table; preset->name != NULL; preset++) {
        if (text_is_any_case(text_of(choice->text), preset->name))
            return gather_text(gatherer, text_of(preset->source),
                               arena_format(gatherer->arena, "preset %s", preset->name), NULL);
        names = arena_format(gatherer->arena, "%s %s", names, preset->name);
    }
    return FAIL(gatherer->error, "%s: mapping.preset: there is no preset %s; there are%s",
                choice->origin, choice->text, names);
}
