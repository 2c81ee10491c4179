/* Where a message without an id seems to have one, and the settings that would reach it. */
#include "mapping/work.h"

/* Deep enough for a search's reply: /hits/hits/0/_id. */
#define DEEPEST 4

struct search {
    const char *wanted; /* The last key of the pointer that found nothing. */
    struct json_step id[DEEPEST];
    size_t depth; /* Of the best id so far; or 0. */
    size_t source_depth;
    struct buffer scratch;
};

static bool names_an_id(struct search *search, struct text quoted)
{
    if (quoted.size == 0)
        return false;
    const struct text key = json_unquote(quoted, &search->scratch);
    return text_is_any_case(key, search->wanted) || text_find_choice(key, "id|_id|$oid") >= 0;
}

static void visit(void *context, const struct json_step *path, size_t depth,
                  struct json_value value)
{
    struct search *search = context;
    if (depth == 0)
        return;
    const struct text key = path[depth - 1].key;
    if (value.type == JSON_OBJECT && json_says(key, TEXT("_source")))
        search->source_depth = depth;
    if ((value.type == JSON_STRING || value.type == JSON_NUMBER) &&
        (search->depth == 0 || depth < search->depth) && names_an_id(search, key)) {
        memcpy(search->id, path, depth * sizeof(*path));
        search->depth = depth;
    }
}

/* As a hole spells it. */
static const char *spell(const struct json_step *steps, size_t count, struct arena *arena)
{
    struct buffer out = {0}, scratch = {0};
    for (const struct json_step *step = steps; step < steps + count; step++) {
        const struct text key = step->key.size > 0 ? json_unquote(step->key, &scratch) : TEXT("");
        buffer_append_byte(&out, '/');
        if (step->key.size == 0)
            buffer_append_integer(&out, (int64_t)step->index);
        for (const char *at = key.data; at < key.data + key.size; at++) {
            if (*at == '/' || *at == '~')
                buffer_append(&out, *at == '/' ? TEXT("~1") : TEXT("~0"));
            else
                buffer_format(&out, "%s%c", text_has(TEXT(":|{}\\"), *at) ? "\\" : "", *at);
        }
    }
    buffer_free(&scratch);
    return arena_take(arena, &out);
}

static void advise(const struct search *search, struct arena *arena, struct error *error)
{
    size_t array = 0;
    while (array < search->depth && search->id[array].key.size > 0)
        array++;
    const bool is_listed = array < search->depth;
    const size_t first = is_listed ? array + 1 : 0;
    const char *scope = is_listed && array > 0 ? "item" : "";
    struct buffer settings = {0};
    if (is_listed && array == 0)
        buffer_format(&settings, "mapping.format = \"array\", ");
    else if (is_listed)
        buffer_format(&settings, "mapping.each = \"%s\", ", spell(search->id, array, arena));
    buffer_format(&settings, "mapping.id = \"{%s%s}\"", scope,
                  spell(search->id + first, search->depth - first, arena));
    if (search->source_depth == search->depth && search->depth == first + 1)
        buffer_format(&settings, ", mapping.document = \"{%s/_source}\"", scope);
    error_set(error, "%s; to use %s, set %s", error->text, spell(search->id, search->depth, arena),
              buffer_string(&settings));
    buffer_free(&settings);
}

void advice_find_id(struct mapper *mapper, const struct shape *shape)
{
    const struct template_part *hole = shape->id.parts;
    if (!mapper->is_json || shape->each != NULL || hole->next != NULL ||
        hole->source->kind != SOURCE_POINTER)
        return;
    /* After a null, the pointer is right, and it is the message that lacks an id. */
    const struct pointer *pointer = hole->source->pointer;
    if (pointer->found.type != JSON_ABSENT && pointer->found.type != JSON_OBJECT)
        return;
    struct arena arena = {0};
    struct search search = {.wanted =
                                arena_string(&arena, pointer->tokens[pointer->depth - 1].key)};
    json_scan(mapper->subject.body,
              &(struct json_scan){.visit = visit, .context = &search, .depth = DEEPEST}, NULL);
    if (search.depth > 0)
        advise(&search, &arena, &mapper->error);
    buffer_free(&search.scratch);
    arena_free(&arena);
}
