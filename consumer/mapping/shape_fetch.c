/* Compiles the settings that say what to fetch, and how to read the reply. */
#include "common/net/url.h"
#include "mapping/shape.h"

#define IDS_HOLE "{ids}"

/* The whole host must come before the first hole. */
static bool check_host(struct mapping *mapping, const struct shape *shape, struct error *error)
{
    const struct template_part *first = shape->fetch.parts;
    struct url url;
    if (first == NULL || first->is_hole ||
        ((first->next != NULL || shape->fetches_ids) &&
         !text_matches(first->written, TEXT("*://*/*")) &&
         !text_matches(first->written, TEXT("*://*?*"))))
        return FAIL(error, "a message cannot choose the host: begin like https://host/{/id}");
    return url_parse(arena_string(&mapping->arena, first->written), "http", &mapping->arena, &url,
                     error);
}

static bool compile_url(struct mapping *mapping, const char *written, struct shape *shape,
                        struct error *error)
{
    const char *hole = strstr(written, IDS_HOLE);
    const struct text start =
        hole != NULL ? (struct text){written, (size_t)(hole - written)} : text_of(written);
    const struct text end = text_of(hole != NULL ? hole + strlen(IDS_HOLE) : NULL);
    shape->fetches_ids = hole != NULL;
    if (shape->fetches_ids && shape->id.parts == NULL && mapping->format != FORMAT_BULK)
        return FAIL(error, IDS_HOLE " stands for the documents' ids, so it needs mapping.id");
    return template_compile(start, &mapping->scopes, &mapping->arena, &shape->fetch, error) &&
           template_compile(end, &mapping->scopes, &mapping->arena, &shape->fetch_end, error) &&
           check_host(mapping, shape, error);
}

bool shape_compile_url(struct mapping *mapping, struct template_source source, struct shape *shape,
                       struct error *error)
{
    return !template_is_set(source) || compile_url(mapping, source.text, shape, error) ||
           FAIL_IN(error, "%s", source.origin);
}

/* A pointer may also be written as a hole: {/id} or {fetched/id}. */
static bool unwrap(struct template_source source, struct text *pointer, struct error *error)
{
    *pointer = text_trim(text_of(source.text));
    if (text_matches(*pointer, TEXT("{*}")))
        *pointer = (struct text){.data = pointer->data + 1, .size = pointer->size - 2};
    if (text_starts_with(*pointer, "fetched/"))
        *pointer = text_after(*pointer, strlen("fetched"));
    return pointer->size == 0 || text_starts_with(*pointer, "/") ||
           FAIL(error, "%s: expected a pointer into the reply, such as /%.*s", source.origin,
                TEXT_ARGS(*pointer));
}

static bool compile_pointer(struct mapping *mapping, struct template_source source,
                            const struct pointer **pointer, struct error *error)
{
    struct text written;
    if (!unwrap(source, &written, error))
        return false;
    *pointer = pointers_add(&(struct pointers){0}, written, &mapping->arena, error);
    return *pointer != NULL || FAIL_IN(error, "%s", source.origin);
}

/* Empty if there is nothing to compare. The version field is looked for in the document, and then
 * at the top of the reply. */
static const char *name_version(struct mapping *mapping, const struct shape *shape,
                                struct text pointer)
{
    const char *field = shape->version_field;
    if (shape->fetch.parts == NULL || shape->version.parts == NULL)
        return "";
    if (pointer.size > 0)
        return arena_format(&mapping->arena, "{fetched%.*s}", (int)pointer.size, pointer.data);
    if (field == NULL)
        return "";
    const char *inner =
        arena_format(&mapping->arena, "%s/%s", shape->documents[0]->written.data, field);
    return strpbrk(inner, ":|{}\\~") == NULL
               ? arena_format(&mapping->arena, "{fetched%s|fetched/%s}", inner, field)
               : "";
}

/* With the version {/updated_at:epoch_us}, the reply's time is counted in microseconds too. */
static bool compile_version(struct mapping *mapping, struct template_source source,
                            struct shape *shape, struct error *error)
{
    struct text pointer;
    if (!unwrap(source, &pointer, error))
        return false;
    if (source.text != NULL && pointer.size == 0)
        return true; /* The default is turned off. */
    if (!template_compile(text_of(name_version(mapping, shape, pointer)), &mapping->scopes,
                          &mapping->arena, &shape->fetched_version, error))
        return FAIL_IN(error, "%s", source.origin);
    if (shape->fetched_version.parts == NULL)
        return true;
    for (struct source *at = shape->fetched_version.parts->source; at != NULL; at = at->fallback)
        if (at->filters == NULL)
            at->filters = shape->version.parts->source->filters;
    return true;
}

/* Index, id and the rest are settled before the fetch. */
static bool check_rule(const struct rule *rule, bool fetches, struct error *error)
{
    struct shape_settings rest = rule->settings->shape;
    const struct text op = text_of(rest.op.text);
    rest.op = (struct template_source){0};
    if (!fetches)
        return FAIL(error, "{fetched} needs mapping.fetch");
    return (text_find_choice(op, "delete|skip|park") >= 0 &&
            memcmp(&rest, &(struct shape_settings){0}, sizeof(rest)) == 0) ||
           FAIL(error, "a rule on what is fetched sets only the op, to delete, skip or park");
}

bool shape_compile_fetching(struct mapping *mapping, const struct fetch_settings *settings,
                            struct error *error)
{
    struct fetching_form *form = &mapping->fetching;
    bool fetches = false, has_ids = false, has_version = false;
    for (size_t i = 0; i <= mapping->rule_count; i++) {
        struct shape *shape = i < mapping->rule_count ? &mapping->rules[i].shape : &mapping->usual;
        if (!compile_version(mapping, settings->version, shape, error))
            return false;
        fetches |= shape->fetch.parts != NULL;
        has_ids |= shape->fetches_ids;
        has_version |= shape->fetched_version.parts != NULL;
    }
    for (const struct rule *rule = mapping->rules; rule < mapping->rules + mapping->rule_count;
         rule++) {
        if (rule->when.reads_fetched && !check_rule(rule, fetches, error))
            return FAIL_IN(error, "%s", rule->settings->when.origin);
        form->has_rules |= rule->when.reads_fetched;
    }
    form->needs_version = template_is_set(settings->version);
    if (fetches && form->needs_version && !has_version)
        return FAIL(error, "%s: it needs mapping.version, to compare with",
                    settings->version.origin);
    if (fetches && !has_ids && (settings->batch > 1 || template_is_set(settings->items)))
        return FAIL(error, "mapping.fetch_batch and fetch_items need the hole " IDS_HOLE
                           " in mapping.fetch, as in https://host/products?ids=" IDS_HOLE);
    return compile_pointer(mapping, settings->items, &form->items, error) &&
           compile_pointer(mapping, settings->item_id, &form->item_id, error);
}
