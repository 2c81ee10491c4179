#include "mapping/edits.h"

#include <stdlib.h>

#include "common/json/write.h"

#define ELSEWHERE SIZE_MAX

struct editor {
    const struct edits *edits;
    const struct text *values;
    struct buffer *out;
    size_t limit;
    const struct field *blocked; /* A field of `set` that cannot be reached; or NULL. */
};

/* A value in the document, and the way to it from the top. */
struct place {
    struct editor *editor;
    const struct place *parent;
    size_t depth;
    struct text key; /* Decoded. For an element of an array, `data` is NULL. */
    size_t index;
    /* For each path of `keep`, and then of `drop`: how many of its steps lead here, or ELSEWHERE.
     * NULL at the top. The children of this value share `child_steps`, one after another. */
    size_t *steps, *child_steps;
    bool kept;        /* `keep` covers this value, and all that is in it. */
    uint64_t reached; /* The bits of the nested fields of `set` whose next step is a child of this
                         value. */
};

static void edit(struct place *place, struct json_value container);

static bool is_wildcard(const struct field_path *path, size_t step)
{
    return path->has_wildcards && text_has(path->tokens[step].key, '*');
}

static bool has_wildcard_from(const struct field_path *path, size_t step)
{
    while (step < path->depth && !is_wildcard(path, step))
        step++;
    return step < path->depth;
}

static bool step_matches(const struct field_path *path, size_t step, const struct place *place)
{
    const struct pointer_token *token = &path->tokens[step];
    if (place->key.data == NULL)
        return token->index == place->index || text_is(token->key, "*");
    return path->has_wildcards ? text_matches(place->key, token->key)
                               : text_equal(place->key, token->key);
}

/* Whether the path goes to the place, or through it. */
static bool passes(const struct field_path *path, const struct place *place)
{
    if (path->depth < place->depth)
        return false;
    for (; place->depth > 0; place = place->parent)
        if (!step_matches(path, place->depth - 1, place))
            return false;
    return true;
}

/* Follows a dotted name from `step` on, through a key that may have dots of its own. */
static size_t follow_dots(const struct field_path *path, size_t step, struct text key)
{
    const size_t passed = (size_t)(path->tokens[step].key.data - path->dotted.data);
    if (text_matches(key, text_after(path->dotted, passed)))
        return path->depth;
    for (; step < path->depth && text_matches(text_cut(&key, '.'), path->tokens[step].key); step++)
        if (key.size == 0)
            return step + 1;
    return ELSEWHERE;
}

/* How many steps of the path lead to the place, if `step` of them lead to its parent. A key that
 * meets an array is looked for in each element, as a search would: /offers/seen reaches
 * offers[2].seen in two steps. */
static size_t follow(const struct field_path *path, size_t step, const struct place *place)
{
    if (step >= path->depth)
        return ELSEWHERE;
    if (path->dotted.size > 0 && place->key.data != NULL)
        return follow_dots(path, step, place->key);
    if (step_matches(path, step, place))
        return step + 1;
    return place->key.data == NULL && path->tokens[step].index == SIZE_MAX ? step : ELSEWHERE;
}

enum reach {
    MISSES,
    GOES_IN,
    ENDS_AT
};

/* Fills in the place's steps for `paths`, which begin at `first` among them. */
static enum reach reach(const struct field_paths *paths, size_t first, const struct place *place)
{
    enum reach best = MISSES;
    for (size_t i = 0; i < paths->count; i++) {
        const size_t *before = place->parent->steps;
        const size_t steps = follow(&paths->items[i], before ? before[first + i] : 0, place);
        place->steps[first + i] = steps;
        if (steps != ELSEWHERE && best != ENDS_AT)
            best = steps == paths->items[i].depth ? ENDS_AT : GOES_IN;
    }
    return best;
}

/* Whether `json` is `wanted`, apart from white space outside strings. */
static bool says_compactly(struct text json, struct text wanted)
{
    bool quoted = false, escaped = false;
    size_t matched = 0;
    for (size_t at = 0; at < json.size; at++) {
        const char byte = json.data[at];
        while (!quoted && matched < wanted.size && text_is_space(wanted.data[matched]))
            matched++;
        if (!quoted && text_is_space(byte))
            continue;
        if (matched == wanted.size || wanted.data[matched] != byte)
            return false;
        matched++;
        quoted ^= byte == '"' && !escaped;
        escaped = byte == '\\' && !escaped;
    }
    return matched == wanted.size;
}

static bool has_dropped_value(const struct edits *edits, struct json_value value)
{
    struct buffer scratch = {0};
    bool found = false;
    for (size_t i = 0; !found && i < edits->drop_values.count; i++) {
        const struct text listed = text_of(edits->drop_values.items[i]);
        found = value.type >= JSON_ARRAY ? says_compactly(value.raw, listed)
                                         : text_equal(json_text(value, &scratch), listed);
    }
    buffer_free(&scratch);
    return found;
}

/* What `set` does to a value that `keep` and `drop` have left. ENDS_AT means that the value is to
 * be left out here, since add_fields writes its replacement at the end of the object. A value that
 * a wildcard or a position names is replaced where it stands. */
static enum reach apply_set(struct place *parent, const struct place *place,
                            struct json_value *value)
{
    struct editor *editor = place->editor;
    enum reach result = MISSES;
    for (size_t i = 0; i < editor->edits->set.count; i++) {
        const struct field *field = &editor->edits->set.items[i];
        if (editor->values[i].size == 0 || !passes(&field->path, place))
            continue;
        const bool is_named = !is_wildcard(&field->path, place->depth - 1);
        const bool makes_way = is_named && !has_wildcard_from(&field->path, place->depth);
        if (makes_way && place->key.data != NULL &&
            (field->path.depth == place->depth || value->type == JSON_NULL))
            return ENDS_AT;
        parent->reached |= field->bit;
        if (field->path.depth == place->depth)
            *value = (struct json_value){.type = JSON_STRING, .raw = editor->values[i]};
        else if (value->type >= JSON_ARRAY)
            result = GOES_IN;
        else if (makes_way)
            editor->blocked = field;
    }
    return result;
}

static void edit_child(struct place *parent, struct place *place, struct text quoted_key,
                       struct json_value value)
{
    const struct edits *edits = place->editor->edits;
    struct buffer *out = place->editor->out;
    const enum reach keep = parent->kept ? ENDS_AT : reach(&edits->keep, 0, place);
    const enum reach drop = reach(&edits->drop, edits->keep.count, place);
    /* `keep` wants something inside a value that has no inside. A null stays, though: with keep =
     * /a/b, the update {"a":null} is what clears a.b. */
    const bool is_dead_end = keep == GOES_IN && value.type > JSON_NULL && value.type < JSON_ARRAY;
    if (keep == MISSES || is_dead_end || drop == ENDS_AT ||
        (place->depth == 1 && (text_is(place->key, "_id") || has_dropped_value(edits, value))))
        return;
    const enum reach set = apply_set(parent, place, &value);
    if (set == ENDS_AT)
        return;
    json_write_raw_key(out, quoted_key);
    place->kept = keep == ENDS_AT;
    if (value.type >= JSON_ARRAY && (keep == GOES_IN || drop == GOES_IN || set == GOES_IN))
        edit(place, value);
    else
        buffer_append(out, value.raw);
}

static void visit_child(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct place *parent = context;
    struct buffer scratch = {0};
    if (depth != 1 || parent->editor->out->size > parent->editor->limit)
        return;
    struct place place = {.editor = parent->editor,
                          .parent = parent,
                          .depth = parent->depth + 1,
                          .index = path[0].index,
                          .steps = parent->child_steps};
    if (path[0].key.size > 0)
        place.key = json_unquote(path[0].key, &scratch);
    edit_child(parent, &place, path[0].key, value);
    buffer_free(&scratch);
}

/* Adds the fields of `set` that belong in this container. For a nested field whose next step the
 * container lacks, it adds the objects on the way: /a/b gives {"a":{"b":...}}. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by the depth of a pointer.
static void add_fields(struct place *place, enum json_type type)
{
    struct editor *editor = place->editor;
    for (size_t i = 0; i < editor->edits->set.count; i++) {
        const struct field *field = &editor->edits->set.items[i];
        if (editor->values[i].size == 0 || field->path.depth <= place->depth ||
            (place->reached & field->bit) != 0 || !passes(&field->path, place) ||
            has_wildcard_from(&field->path, place->depth))
            continue;
        if (type != JSON_OBJECT) {
            editor->blocked = field;
            continue;
        }
        struct place made = {.editor = editor,
                             .parent = place,
                             .depth = place->depth + 1,
                             .key = field->path.tokens[place->depth].key,
                             .kept = true};
        json_write_key(editor->out, made.key);
        if (field->path.depth == made.depth) {
            buffer_append(editor->out, editor->values[i]);
            continue;
        }
        struct json_value empty = json_object(TEXT("{}"));
        apply_set(place, &made, &empty);
        edit(&made, empty);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the depths of a document and a pointer.
static void edit(struct place *place, struct json_value container)
{
    struct buffer *out = place->editor->out;
    const struct edits *edits = place->editor->edits;
    const size_t paths = edits->keep.count + edits->drop.count;
    place->child_steps = paths > 0 ? memory_alloc(paths * sizeof(size_t)) : NULL;
    buffer_append_byte(out, container.type == JSON_OBJECT ? '{' : '[');
    json_scan(container.raw,
              &(struct json_scan){.visit = visit_child, .context = place, .depth = 1}, NULL);
    free(place->child_steps);
    add_fields(place, container.type);
    buffer_append_byte(out, container.type == JSON_OBJECT ? '}' : ']');
}

bool edits_apply(const struct edits *edits, struct text object, const struct text *values,
                 size_t limit, struct buffer *out, struct error *error)
{
    struct editor editor = {.edits = edits, .values = values, .out = out, .limit = limit};
    edit(&(struct place){.editor = &editor, .kept = edits->keep.count == 0}, json_object(object));
    return editor.blocked == NULL ||
           FAIL(error, "%s cannot be set: something on its way is not an object",
                editor.blocked->name.data);
}

struct text edits_omit(struct text object, struct field_paths omitted, struct buffer *out)
{
    if (omitted.count == 0)
        return object;
    struct editor editor = {
        .edits = &(struct edits){.drop = omitted}, .out = out, .limit = SIZE_MAX};
    out->size = 0;
    edit(&(struct place){.editor = &editor, .kept = true}, json_object(object));
    return buffer_text(out);
}
