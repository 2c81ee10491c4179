#include "examples.h"

#include "unit.h"

const char *requote(struct arena *arena, const char *text)
{
    char *copy = arena_string(arena, text_of(text));
    for (char *at = copy; (at = strchr(at, '`')) != NULL;)
        *at = '"';
    return copy;
}

void check_all(const char *settings, const struct example *examples, size_t count)
{
    struct arena arena = {0};
    struct buffer out = {0};
    for (const struct example *at = examples; at < examples + count; at++) {
        const char *source = arena_format(
            &arena, "%s mapping = {%s%s};", settings,
            strstr(settings, "indexes") || strstr(at->mapping, "index =") ? "" : "index = `i`; ",
            at->mapping);
        const char *result = fixture_map(requote(&arena, source),
                                         text_of(requote(&arena, at->body)), at->attributes, &out);
        if (!text_matches(text_of(result), text_of(requote(&arena, at->result))))
            fail_msg("%s\n  body     %s\n  expected %s\n  got      %s", source, at->body,
                     at->result, result);
    }
    buffer_free(&out);
    arena_free(&arena);
}
