/* Text with {holes} that a message fills. docs/messages.md has the syntax. */
#ifndef MAPPING_TEMPLATE_H
#define MAPPING_TEMPLATE_H

#include "mapping/pointers.h"
#include "model/message.h"

enum source_kind {
    SOURCE_LITERAL,
    SOURCE_POINTER,
    SOURCE_ATTRIBUTE,
    SOURCE_ROUTING_WORD,
};

/* One place to look for a hole's value. */
struct source {
    struct source *fallback;
    enum source_kind kind;
    struct text text; /* A literal, or an attribute's name. */
    enum attribute_kind attribute;
    const struct pointer *pointer;
    size_t word; /* From 1. */
};

/* A hole; or plain text, as a literal. */
struct part {
    struct part *next;
    struct text written;
    struct source *source;
};

struct text_template {
    struct part *parts; /* NULL if it is empty. */
    bool reads_json;
    bool is_constant;
};

/* What templates are filled from. Its pointers must have been looked up with pointers_scan. */
struct subject {
    const struct message *message;
    struct buffer scratch; /* Released by the subject's owner. */
};

/* The result lives in `arena`, and its pointers are added to `pointers`. */
bool template_compile(struct text written, struct pointers *pointers, struct arena *arena,
                      struct text_template *form, struct error *error);
/* Appends the filled template. Fails, naming the hole, if one has no value that can be text. */
bool template_render(const struct text_template *form, struct subject *subject, struct buffer *out,
                     struct error *error);

#endif
