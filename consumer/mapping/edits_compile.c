#include "mapping/edits.h"

static struct field_path compile_key(const char *name, struct arena *arena)
{
    struct pointer_token *token = arena_alloc(arena, 1, sizeof(*token));
    *token = (struct pointer_token){.key = text_of(name), .index = SIZE_MAX};
    return (struct field_path){.tokens = token, .depth = 1};
}

static struct field_path compile_name(struct text name, struct arena *arena)
{
    size_t depth = 1;
    for (size_t at = 0; at < name.size; at++)
        depth += name.data[at] == '.';
    struct pointer_token *tokens = arena_alloc(arena, depth, sizeof(*tokens));
    struct text rest = name;
    for (size_t i = 0; i < depth; i++)
        tokens[i] = (struct pointer_token){.key = text_cut(&rest, '.'), .index = SIZE_MAX};
    return (struct field_path){.tokens = tokens,
                               .depth = depth,
                               .has_wildcards = true,
                               .dotted = depth > 1 ? name : TEXT("")};
}

/* A name that `selects`, as in keep and drop, can stand for many fields. Any other is one key. */
static bool compile_path(const char *name, bool selects, struct arena *arena,
                         struct field_path *path, struct error *error)
{
    if (name[0] != '/') {
        *path = selects ? compile_name(text_of(name), arena) : compile_key(name, arena);
        return true;
    }
    const struct pointer *pointer =
        pointers_add(&(struct pointers){0}, text_of(name), arena, error);
    if (pointer != NULL)
        *path = (struct field_path){
            .tokens = pointer->tokens, .depth = pointer->depth, .has_wildcards = true};
    return pointer != NULL;
}

bool edits_compile_paths(const struct strings *names, struct arena *arena,
                         struct field_paths *paths, struct error *error)
{
    *paths = (struct field_paths){0};
    return edits_add_paths(names, arena, paths, error);
}

bool edits_add_paths(const struct strings *names, struct arena *arena, struct field_paths *paths,
                     struct error *error)
{
    const struct field_path *earlier = paths->items;
    paths->items = arena_alloc(arena, paths->count + names->count, sizeof(*paths->items));
    for (size_t i = 0; i < paths->count; i++)
        paths->items[i] = earlier[i];
    for (size_t i = 0; i < names->count; i++)
        if (!compile_path(names->items[i], true, arena, &paths->items[paths->count++], error))
            return false;
    return true;
}

/* Leaves room for one more field, which edits_compile may use for the version. */
bool edits_compile_fields(const struct field_settings *settings, struct scopes *scopes,
                          struct arena *arena, struct fields *fields, struct error *error)
{
    *fields =
        (struct fields){.items = arena_alloc(arena, settings->count + 1, sizeof(struct field)),
                        .count = settings->count};
    for (size_t i = 0; i < settings->count; i++) {
        const struct field_setting *setting = &settings->items[i];
        struct field *field = &fields->items[i];
        *field = (struct field){.name = text_of(setting->name), .optional = setting->optional};
        if (setting->is_json)
            field->json = text_of(setting->value.text);
        if (!compile_path(setting->name, false, arena, &field->path, error) ||
            (!setting->is_json &&
             !template_compile(text_of(setting->value.text), scopes, arena, &field->value, error)))
            return FAIL_IN(error, "%s", setting->value.origin);
    }
    return true;
}

static bool overlap(const struct field_path *a, const struct field_path *b)
{
    for (size_t i = 0; i < SMALLER(a->depth, b->depth); i++) {
        const struct text left = a->tokens[i].key, right = b->tokens[i].key;
        const bool covers = (a->has_wildcards && text_matches(right, left)) ||
                            (b->has_wildcards && text_matches(left, right));
        if (!text_equal(left, right) && !(covers && a->depth == b->depth))
            return false;
    }
    return true;
}

static bool check_set(struct fields *set, size_t at, uint64_t *bit, struct error *error)
{
    struct field *field = &set->items[at];
    for (const struct field *earlier = set->items; earlier < field; earlier++)
        if (overlap(&earlier->path, &field->path))
            return FAIL(error, "the field %s is set twice", earlier->name.data);
    if (text_is(field->path.tokens[0].key, "_id"))
        return FAIL(error, "a document cannot hold _id; use mapping.id");
    if (field->path.depth == 1)
        return true;
    field->bit = *bit;
    *bit <<= 1;
    return field->bit != 0 || FAIL(error, "at most 64 nested fields can be set");
}

bool edits_compile(const struct shape_settings *settings, const char *version_field,
                   struct scopes *scopes, struct arena *arena, struct edits *edits,
                   struct error *error)
{
    *edits = (struct edits){.drop_values = settings->drop_values};
    if (!edits_compile_paths(&settings->keep, arena, &edits->keep, error) ||
        !edits_compile_paths(&settings->drop, arena, &edits->drop, error))
        return FAIL_IN(error, "mapping.keep or mapping.drop");
    if (!edits_compile_fields(&settings->set, scopes, arena, &edits->set, error))
        return false;
    if (version_field != NULL) {
        struct field *field = &edits->set.items[edits->set.count++];
        *field = (struct field){.name = text_of(version_field), .is_version = true};
        if (!compile_path(version_field, false, arena, &field->path, error))
            return false;
    }
    uint64_t bit = 1;
    for (size_t i = 0; i < edits->set.count; i++)
        if (!check_set(&edits->set, i, &bit, error))
            return FAIL_IN(error, "%s",
                           i < settings->set.count ? settings->set.items[i].value.origin
                                                   : settings->version_field.origin);
    return true;
}
