/* A value as someone wrote it, before it is checked against its setting. */
#ifndef SETTINGS_VALUE_H
#define SETTINGS_VALUE_H

#include "settings/table.h"

struct value {
    /* JSON_ABSENT is bare text from a flag or the environment, which may stand for any type. */
    enum json_type type;
    const char *name;   /* In a group. */
    const char *text;   /* Of anything but a list or group. */
    const char *origin; /* "file:line", a variable or a flag. */
    const char *unset;  /* The name of a ${VARIABLE} in the value, at any depth, that is not set. */
    struct value *items;
    size_t count;
};

struct value_context {
    struct arena *arena;            /* Owns the values. */
    const char *const *environment; /* NULL leaves ${...} as it is. */
};

/* Reads libconfig text, named `origin` in errors, as one group. */
bool value_parse_file(const struct value_context *context, struct text source, const char *origin,
                      struct value *root, struct error *error);
/* Reads a list or group written in libconfig's syntax in a flag or variable. */
bool value_parse_inline(struct arena *arena, struct value *value, struct error *error);

/* records.c: checks `value`, and stores it in `field`, which has the setting's C type. */
bool value_store(const struct setting *setting, const struct value *value, void *field,
                 struct arena *arena, struct error *error);

/* store.c: the part of that for all types but lists of groups, which records.c takes apart. */
bool value_store_plain(const struct setting *setting, const struct value *value, void *field,
                       struct arena *arena, struct error *error);

#endif
