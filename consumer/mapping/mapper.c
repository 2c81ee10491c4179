#include <stdlib.h>

#include "mapping/work.h"

struct mapper *mapper_create(const struct mapping_settings *mapping,
                             const struct sink_settings *sink, struct error *error)
{
    struct mapper *mapper = memory_zeroed(1, sizeof(*mapper));
    if (mapping_compile(&mapper->mapping, mapping, sink, error))
        return mapper;
    mapper_destroy(mapper);
    return NULL;
}

void mapper_destroy(struct mapper *mapper)
{
    subject_free(&mapper->subject);
    draft_free(&mapper->draft);
    buffer_free(&mapper->filled);
    buffer_free(&mapper->values);
    arena_free(&mapper->mapping.arena);
    free(mapper);
}

struct elements {
    struct mapper *mapper;
    bool good;
};

static void add_element(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct elements *elements = context;
    if (depth != 1 || !elements->good)
        return;
    body_scan(elements->mapper, value.raw);
    elements->good = operations_add(elements->mapper, NULL) ||
                     FAIL_IN(&elements->mapper->error, "element %zu", path[0].index + 1);
}

/* Under the array format, a body that is no array is one message. */
static bool add_body(struct mapper *mapper, struct text body)
{
    const struct mapping *mapping = &mapper->mapping;
    if (mapping->format == FORMAT_BULK)
        return lines_add_bulk(mapper, body);
    if (mapping->format == FORMAT_LINES)
        return lines_add(mapper, body);
    body_scan(mapper, body);
    if (mapping->format != FORMAT_ARRAY || mapping->root->found.type != JSON_ARRAY)
        return operations_add(mapper, NULL);
    struct elements elements = {mapper, true};
    json_scan(body, &(struct json_scan){add_element, &elements, .depth = 1}, NULL);
    return elements.good;
}

static void begin(struct mapper *mapper)
{
    mapper->first_line = 1;
    mapper->has_fetched = false;
    mapper->error.text[0] = '\0';
    mapper->failed_index = mapper->failed_id = span_outside(TEXT(""));
    draft_reset(&mapper->draft);
}

bool mapper_check(const struct settings *settings, struct error *error)
{
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct mapper *mapper = mapper_create(&settings->queues[i].mapping, &settings->sink, error);
        if (mapper == NULL)
            return false;
        mapper_destroy(mapper);
    }
    return true;
}

struct plan *mapper_map(struct mapper *mapper, const struct message *message, int64_t now)
{
    struct text body;
    time_begin(mapper, message, now);
    if (message_attribute(message, ATTRIBUTE_HEADER, TEXT(MARKER_HEADER)).type != JSON_ABSENT)
        return plan_park(REASON_NONE, TEXT("it is a marker"), (struct document_name){0});
    begin(mapper);
    const bool mapped =
        body_unpack(mapper, message, &body) && add_body(mapper, text_without_bom(body));
    buffer_free(&mapper->unpacked);
    if (mapped && draft_count(&mapper->draft) > 0)
        return draft_to_plan(&mapper->draft, message);
    const char *why = mapper->error.text[0] != '\0' ? mapper->error.text : "it holds no operations";
    const struct document_name failed = {draft_text(&mapper->draft, mapper->failed_index),
                                         draft_text(&mapper->draft, mapper->failed_id)};
    return plan_park(mapped ? REASON_NONE : mapper->reason, text_of(why), failed);
}

/* `set` reads the message and the reply, but `document` only the reply. */
bool mapper_finish_fetch(struct mapper *mapper, const struct operation *operation,
                         struct text fetched, struct buffer *document, struct error *error)
{
    const struct fetch *fetch = operation->fetch;
    struct span span;
    begin(mapper);
    fetched = text_without_bom(fetched);
    mapper->body_is_borrowed = true;
    mapper->subject.message = fetch->message;
    mapper->has_fetched = fetch->shape->reads_fetched &&
                          pointers_scan(&mapper->mapping.scopes.fetched, fetched, NULL);
    body_scan(mapper, fetch->body);
    bool good = document_fill_fields(mapper, &fetch->shape->edits.set,
                                     operation->version_field != NULL ? &operation->version : NULL);
    body_scan(mapper, fetched);
    good = good && document_build(mapper, fetch->shape, &span);
    if (good)
        buffer_append(document, draft_text(&mapper->draft, span));
    return good || FAIL(error, "%s", mapper->error.text);
}

const char *mapper_take_warning(struct mapper *mapper)
{
    if (mapper->has_warned || mapper->warning.text[0] == '\0')
        return NULL;
    mapper->has_warned = true;
    return mapper->warning.text;
}
