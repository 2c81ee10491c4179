#include "mapping/pointers.h"

/* RFC 6901: ~1 is a slash, and ~0 a tilde. */
static bool read_token(struct text written, struct arena *arena, struct pointer_token *token)
{
    char *key = arena_alloc(arena, written.size, 1);
    size_t size = 0;
    for (size_t at = 0; at < written.size; at++) {
        char byte = written.data[at];
        if (byte == '~') {
            at++;
            if (at == written.size || !text_has(TEXT("01"), written.data[at]))
                return false;
            byte = written.data[at] == '1' ? '/' : '~';
        }
        key[size++] = byte;
    }
    int64_t index;
    const bool is_index = text_to_integer(written, &index) && (size == 1 || key[0] > '0');
    *token = (struct pointer_token){.key = {.data = key, .size = size},
                                    .index = is_index ? (size_t)index : SIZE_MAX};
    return true;
}

const struct pointer *pointers_add(struct pointers *pointers, struct text written,
                                   struct arena *arena, struct error *error)
{
    size_t depth = 0;
    for (size_t at = 0; at < written.size; at++)
        depth += written.data[at] == '/';
    if (depth > JSON_MAX_DEPTH) {
        error_set(error, "a pointer is more than %d levels deep", JSON_MAX_DEPTH);
        return NULL;
    }
    for (const struct pointer *known = pointers->by_depth[depth]; known; known = known->next)
        if (text_equal(known->written, written))
            return known;

    struct pointer *pointer = arena_alloc(arena, 1, sizeof(*pointer));
    pointer->written = arena_text(arena, written);
    pointer->tokens = arena_alloc(arena, depth, sizeof(*pointer->tokens));
    struct text rest = text_after(written, depth > 0);
    for (; pointer->depth < depth; pointer->depth++) {
        if (!read_token(text_cut(&rest, '/'), arena, &pointer->tokens[pointer->depth])) {
            error_set(error, "in the pointer %.*s, ~ must be followed by 0 or 1",
                      TEXT_ARGS(written));
            return NULL;
        }
    }
    pointer->next = pointers->by_depth[depth];
    pointers->by_depth[depth] = pointer;
    pointers->deepest = LARGER(pointers->deepest, depth);
    return pointer;
}

bool pointer_leads_to(const struct pointer *pointer, const struct json_step *path)
{
    for (size_t i = pointer->depth; i-- > 0;) {
        const struct pointer_token *token = &pointer->tokens[i];
        if (path[i].key.size > 0 ? !json_says(path[i].key, token->key)
                                 : path[i].index != token->index)
            return false;
    }
    return true;
}

static void visit(void *context, const struct json_step *path, size_t depth,
                  struct json_value value)
{
    const struct pointers *pointers = context;
    for (struct pointer *pointer = pointers->by_depth[depth]; pointer; pointer = pointer->next)
        if (pointer_leads_to(pointer, path))
            pointer->found = value;
}

static void forget(struct pointers *pointers)
{
    for (size_t depth = 0; depth <= pointers->deepest; depth++)
        for (struct pointer *pointer = pointers->by_depth[depth]; pointer; pointer = pointer->next)
            pointer->found = (struct json_value){0};
}

bool pointers_scan(struct pointers *pointers, struct text json, struct json_fault *fault)
{
    const struct json_scan scan = {
        .visit = visit, .context = pointers, .depth = pointers->deepest, .strict = true};
    forget(pointers);
    if (json_scan(json, &scan, fault))
        return true;
    forget(pointers);
    return false;
}
