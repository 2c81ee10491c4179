/* The lists in the settings. */
#ifndef SETTINGS_LISTS_H
#define SETTINGS_LISTS_H

#include "common/json/value.h"

struct strings {
    const char **items;
    size_t count;
};

struct pair {
    const char *name;
    const char *value;
    enum json_type type; /* String, number or boolean. */
};

struct pairs {
    struct pair *items;
    size_t count;
};

/* Whether `text` fits any of the patterns, in which only `*` is special. */
bool strings_match(const struct strings *patterns, struct text text);
bool strings_have(const struct strings *strings, struct text text);
/* As an array in a JSON object. */
void strings_write_member(struct buffer *out, const char *name, const struct strings *strings);

/* The value of the header of that name, in any case; or NULL. */
const char *pairs_find_header(const struct pairs *pairs, const char *name);
/* "Name: value", a line each. */
void pairs_append_headers(const struct pairs *pairs, struct buffer *out);

#endif
