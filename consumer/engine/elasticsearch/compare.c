/* An index against its declared definition. The engine rewrites mappings and adds fields to them,
 * so an index keeps the definition that it was made from, and an edit shows against that. */
#include "engine/elasticsearch/parts.h"

/* What the engine leaves out, as TYPE:PARAMETER=VALUE. */
#define DEFAULTS                                                                                   \
    "*:index=true *:doc_values=true *:store=false *:enabled=true *:fielddata=false "               \
    "*:eager_global_ordinals=false text:norms=true keyword:norms=false root:dynamic=true "         \
    "root:date_detection=true root:numeric_detection=false root:_source={\"enabled\":true} "       \
    "root:_meta={} root:dynamic_templates=[]"
#define NOT_DEFAULTS "*vector:index=* binary:doc_values=* wildcard:doc_values=*"

/* What can be changed in an index that exists, and is shown as it was given. */
#define CHANGEABLE                                                                                 \
    "settings.* *.dynamic *.ignore_above *.ignore_malformed *.coerce *.search_analyzer"

/* What the engine sets by itself. */
#define ASSIGNED                                                                                   \
    "settings.number_of_shards=1 settings.number_of_replicas=* settings.replication.type=* "       \
    "settings.routing.allocation.include._tier_preference=* settings.knn.derived_source.*"

#define DYNAMIC_FIELDS                                                                             \
    "{\"type\":\"long\"} {\"type\":\"float\"} {\"type\":\"boolean\"} {\"type\":\"date\"} "         \
    "{\"fields\":{\"keyword\":{\"ignore_above\":256,\"type\":\"keyword\"}},\"type\":\"text\"}"

struct walk {
    struct outline *outline;
    const struct outline *declared; /* Optional: fields that documents added are left out. */
};

/* "a" is the same as ["a"], and 100.0 as 100. */
static const char *format_value(struct arena *arena, struct json_value value)
{
    const struct member *elements = members_list(arena, value.raw);
    if (value.type == JSON_ARRAY && members_count(elements) == 1)
        value = elements[0].value;
    const struct text text = text_of(outline_format(arena, value, false));
    return text_matches(text, TEXT("*.0")) ? arena_string(arena, text_first(text, text.size - 2))
                                           : text.data;
}

static void add_settings(struct outline *outline, struct text settings)
{
    MEMBERS_EACH (at, outline->arena, settings) {
        const char *name = at->name + (text_starts_with(text_of(at->name), "index.") ? 6 : 0);
        if (at->value.type != JSON_NULL)
            outline_add(outline, arena_format(outline->arena, "settings.%s", name),
                        format_value(outline->arena, at->value));
    }
}

/* The field a.b is b in the object a. */
static const char *place_field(struct arena *arena, const char *parent, struct text name)
{
    const struct text first = text_cut(&name, '.');
    const char *place = arena_format(arena, "%s.%.*s", parent, (int)first.size, first.data);
    while (name.size > 0) {
        const struct text part = text_cut(&name, '.');
        place = arena_format(arena, "%s.properties.%.*s", place, (int)part.size, part.data);
    }
    return place;
}

static bool is_dynamic(const struct walk *walk, const char *place, struct json_value field)
{
    struct arena *arena = walk->outline->arena;
    return walk->declared != NULL &&
           outline_is_among(outline_format(arena, field, false), DYNAMIC_FIELDS) &&
           !outline_has_under(walk->declared, arena_format(arena, "%s.", place));
}

static void add_parameter(struct outline *outline, const char *place, const char *type,
                          const struct member *parameter)
{
    const char *value = format_value(outline->arena, parameter->value);
    const char *fact = arena_format(outline->arena, "%s:%s=%s", type, parameter->name, value);
    if (strcmp(fact, "object:type=\"object\"") != 0 &&
        (!outline_is_among(fact, DEFAULTS) || outline_is_among(fact, NOT_DEFAULTS)))
        outline_add(outline, arena_format(outline->arena, "%s.%s", place, parameter->name), value);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_MAX_DEPTH.
static void add_field(struct walk walk, const char *place, const char *type, struct text field)
{
    struct arena *arena = walk.outline->arena;
    const struct text dynamic = member_text(field, "dynamic", arena);
    bool has_children = false;
    if (dynamic.size > 0 && !text_is(dynamic, "true"))
        walk.declared = NULL;
    MEMBERS_EACH (at, arena, field) {
        if (!text_is_among(text_of(at->name), "properties fields")) {
            add_parameter(walk.outline, place, type, at);
            continue;
        }
        const char *parent = arena_format(arena, "%s.%s", place, at->name);
        MEMBERS_EACH (child, arena, at->value.raw) {
            const char *inner = place_field(arena, parent, text_of(child->name));
            const struct text kind = member_text(child->value.raw, "type", arena);
            has_children = true;
            if (strcmp(at->name, "fields") == 0 || !is_dynamic(&walk, inner, child->value))
                add_field(walk, inner, kind.size > 0 ? kind.data : "object", child->value.raw);
        }
    }
    if (!has_children && strcmp(type, "object") == 0)
        outline_add(walk.outline, arena_format(arena, "%s.type", place), "\"object\"");
}

static void add_all(struct walk walk, struct text definition)
{
    struct buffer plain = {0};
    struct error ignored;
    definition_write(definition, TEXT(""), &plain, &ignored);
    add_settings(walk.outline, json_member(buffer_text(&plain), "settings").raw);
    add_field(walk, "mappings", "root", json_member(buffer_text(&plain), "mappings").raw);
    outline_sort(walk.outline);
    buffer_free(&plain);
}

static void write_outline(struct text definition, struct outline *outline)
{
    add_all((struct walk){.outline = outline}, definition);
}

struct comparison {
    const struct outline *wanted;
    const struct outline *original; /* What the index was made from; or NULL. */
};

static bool counts(const void *context, struct outline_difference *difference)
{
    const struct comparison *comparison = context;
    const char *place = difference->place;
    const char *expands = outline_find(comparison->wanted, "settings.auto_expand_replicas");
    if (strcmp(place, "settings.number_of_replicas") == 0 && expands != NULL &&
        strcmp(expands, "false") != 0)
        return false;
    /* An edit of the file shows against the original. Only a change by hand is left to find. */
    if (comparison->original != NULL)
        return difference->wanted != NULL &&
               (difference->found != NULL || outline_is_among(place, "settings.*")) &&
               text_is(text_of(outline_find(comparison->original, place)), difference->wanted) &&
               outline_is_among(place, CHANGEABLE);
    return difference->wanted != NULL ||
           !outline_is_among(
               arena_format(comparison->wanted->arena, "%s=%s", place, difference->found),
               ASSIGNED);
}

static bool compare(struct catalog *catalog, const struct index_look *live,
                    const struct outline *wanted, struct buffer *lines, struct error *error)
{
    struct outline original = {.arena = wanted->arena}, found = original;
    const struct text kept = definition_read_original(live->description, wanted->arena);
    (void)catalog, (void)error;
    add_all((struct walk){.outline = &found, .declared = wanted}, live->description);
    if (kept.size > 0) {
        write_outline(kept, &original);
        outline_compare(wanted, &original, NULL, NULL, lines);
    }
    outline_compare(
        wanted, &found, counts,
        &(struct comparison){.wanted = wanted, .original = kept.size > 0 ? &original : NULL},
        lines);
    return true;
}

const struct declared_calls elasticsearch_declared = {
    .check = definition_check, .outline = write_outline, .compare = compare};
