#include "settings/lists.h"

#include "common/json/write.h"

bool strings_match(const struct strings *patterns, struct text text)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (text_matches(text, text_of(patterns->items[i])))
            return true;
    return false;
}

bool strings_have(const struct strings *strings, struct text text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (text_is(text, strings->items[i]))
            return true;
    return false;
}

void strings_write_member(struct buffer *out, const char *name, const struct strings *strings)
{
    json_write_raw_member(out, name, TEXT("["));
    for (size_t i = 0; i < strings->count; i++) {
        json_write_separator(out);
        json_write_string(out, text_of(strings->items[i]));
    }
    buffer_append_byte(out, ']');
}

const char *pairs_find_header(const struct pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (text_is_any_case(text_of(pairs->items[i].name), name))
            return pairs->items[i].value;
    return NULL;
}

void pairs_append_headers(const struct pairs *pairs, struct buffer *out)
{
    for (size_t i = 0; i < pairs->count; i++)
        buffer_format(out, "%s: %s\n", pairs->items[i].name, pairs->items[i].value);
}
