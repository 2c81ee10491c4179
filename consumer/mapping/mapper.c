#include "mapping/mapper.h"

#include <stdlib.h>

#include "common/json_edit.h"
#include "mapping/draft.h"
#include "mapping/names.h"
#include "mapping/template.h"

struct mapper {
    const struct sink_settings *sink;
    struct arena arena;
    struct pointers pointers;
    const struct pointer *root, *stray_id;
    struct text_template index, id, op, version;

    /* Of the message being mapped. */
    struct subject subject;
    struct text body;
    bool is_json;
    struct json_fault fault;
    struct draft draft;
    enum reason reason;
    struct error error;
};

static bool park(struct mapper *mapper, enum reason reason)
{
    mapper->reason = reason;
    return false;
}

static bool park_as_not_json(struct mapper *mapper)
{
    json_fault_describe(&mapper->fault, mapper->body, 1, &mapper->error);
    error_prefix(&mapper->error, "the body is not valid JSON");
    return park(mapper,
                mapper->fault.kind == JSON_TOO_DEEP ? REASON_TOO_DEEP : REASON_INVALID_JSON);
}

static bool render(struct mapper *mapper, const struct text_template *form, const char *name,
                   enum reason reason, struct span *span)
{
    const size_t start = mapper->draft.texts.size;
    if (template_render(form, &mapper->subject, &mapper->draft.texts, &mapper->error)) {
        *span = draft_since(&mapper->draft, start);
        return true;
    }
    if (form->reads_json && !mapper->is_json)
        return park_as_not_json(mapper);
    error_prefix(&mapper->error, "no %s", name);
    return park(mapper, reason);
}

static bool find_kind(struct text op, enum operation_kind *kind)
{
    for (*kind = OPERATION_INDEX; *kind <= OPERATION_DELETE; (*kind)++)
        if (text_is_any_case(op, operation_name(*kind)))
            return true;
    return false;
}

static bool is_allowed(const struct strings *indexes, struct text index)
{
    for (size_t i = 0; i < indexes->count; i++)
        if (text_matches(index, text_of(indexes->items[i])))
            return true;
    return false;
}

static bool map_index(struct mapper *mapper, struct sketch *sketch)
{
    if (!render(mapper, &mapper->index, "index", REASON_INVALID_INDEX, &sketch->index))
        return false;
    const struct text index = draft_text(&mapper->draft, sketch->index);
    return mapper->index.is_constant ||
           (names_check_index(mapper->sink->engine, index, &mapper->error) &&
            (is_allowed(&mapper->sink->indexes, index) ||
             FAIL(&mapper->error, "the index \"%.*s\" is not in sink.indexes",
                  TEXT_ARGS(index)))) ||
           park(mapper, REASON_INVALID_INDEX);
}

static bool map_id(struct mapper *mapper, struct sketch *sketch)
{
    if (mapper->id.parts == NULL &&
        (sketch->kind == OPERATION_INDEX || sketch->kind == OPERATION_CREATE))
        return true;
    return render(mapper, &mapper->id, "id", REASON_INVALID_ID, &sketch->id) &&
           (names_check_id(mapper->sink->engine, draft_text(&mapper->draft, sketch->id),
                           &mapper->error) ||
            park(mapper, REASON_INVALID_ID));
}

static bool map_version(struct mapper *mapper, struct sketch *sketch)
{
    struct span span;
    if (mapper->version.parts == NULL || mapper->sink->engine == ENGINE_MEILISEARCH ||
        sketch->kind == OPERATION_CREATE || sketch->kind == OPERATION_UPDATE)
        return true;
    if (!render(mapper, &mapper->version, "version", REASON_INVALID_VERSION, &span))
        return false;
    const struct text text = draft_text(&mapper->draft, span);
    sketch->versioned = text_to_integer(text, &sketch->version) && sketch->version >= 0;
    if (sketch->versioned)
        return true;
    error_set(&mapper->error, "the version \"%.*s\" is not a whole number from 0 to 2^63-1",
              TEXT_ARGS(text));
    return park(mapper, REASON_INVALID_VERSION);
}

static bool is_not_stray_id(const void *context, struct text key, struct json_value value)
{
    (void)context, (void)value;
    return !json_says(key, TEXT("_id"));
}

static bool map_document(struct mapper *mapper, struct sketch *sketch)
{
    const struct json_value document = mapper->root->found;
    if (sketch->kind == OPERATION_DELETE)
        return true;
    if (!mapper->is_json)
        return park_as_not_json(mapper);
    if (document.type != JSON_OBJECT) {
        error_set(&mapper->error, "the document is %s, not an object",
                  json_type_name(document.type));
        return park(mapper, REASON_INVALID_DOCUMENT);
    }
    sketch->document = span_outside(document.raw);
    if (mapper->stray_id->found.type == JSON_ABSENT)
        return true;
    struct buffer *texts = &mapper->draft.texts;
    const size_t start = texts->size;
    buffer_append_byte(texts, '{');
    json_copy_members(texts, document.raw, is_not_stray_id, NULL);
    buffer_append_byte(texts, '}');
    sketch->document = draft_since(&mapper->draft, start);
    return true;
}

static bool map_body(struct mapper *mapper)
{
    struct sketch sketch = {0};
    struct span span;
    mapper->is_json = pointers_scan(&mapper->pointers, mapper->body, &mapper->fault);
    if (!render(mapper, &mapper->op, "op", REASON_INVALID_OP, &span))
        return false;
    const struct text op = draft_text(&mapper->draft, span);
    if (text_is_any_case(op, "skip"))
        return true;
    if (text_is_any_case(op, "park")) {
        error_set(&mapper->error, "its op is park");
        return park(mapper, REASON_RULE);
    }
    if (!find_kind(op, &sketch.kind)) {
        error_set(&mapper->error,
                  "the op \"%.*s\" is not index, create, update, delete, skip or park",
                  TEXT_ARGS(op));
        return park(mapper, REASON_INVALID_OP);
    }
    if (!map_document(mapper, &sketch) || !map_index(mapper, &sketch) || !map_id(mapper, &sketch) ||
        !map_version(mapper, &sketch))
        return false;
    draft_add(&mapper->draft, &sketch);
    return true;
}

struct plan *mapper_map(struct mapper *mapper, const struct message *message)
{
    if (message->body_size > MESSAGE_MAX_BYTES)
        return plan_park(REASON_TOO_LARGE, TEXT("the body is larger than 16 MiB"));
    mapper->subject.message = message;
    mapper->body = text_without_bom(message_body(message));
    draft_reset(&mapper->draft);
    return map_body(mapper) ? draft_to_plan(&mapper->draft)
                            : plan_park(mapper->reason, text_of(mapper->error.text));
}

static bool compile(struct mapper *mapper, struct phrase phrase, struct text_template *form,
                    struct error *error)
{
    return template_compile(text_of(phrase.text), &mapper->pointers, &mapper->arena, form, error) ||
           FAIL_IN(error, "%s", phrase.origin);
}

/* Catches what would park every message. */
static bool check_constants(struct mapper *mapper, const struct mapping_settings *mapping,
                            struct error *error)
{
    const enum engine engine = mapper->sink->engine;
    struct span index = {0}, op = {0};
    enum operation_kind kind;
    if (!mapper->index.is_constant && mapper->sink->indexes.count == 0)
        return FAIL(error, "%s: it has holes, so sink.indexes must list what a message may name",
                    mapping->index.origin);
    if (mapper->index.is_constant && render(mapper, &mapper->index, "", REASON_NONE, &index) &&
        !names_check_index(engine, draft_text(&mapper->draft, index), error))
        return FAIL_IN(error, "%s", mapping->index.origin);
    if (mapper->op.is_constant && render(mapper, &mapper->op, "", REASON_NONE, &op) &&
        !find_kind(draft_text(&mapper->draft, op), &kind) &&
        !text_is(draft_text(&mapper->draft, op), "skip") &&
        !text_is(draft_text(&mapper->draft, op), "park"))
        return FAIL(error, "%s: expected index, create, update, delete, skip or park",
                    mapping->op.origin);
    if (mapper->id.parts == NULL && engine == ENGINE_MEILISEARCH)
        return FAIL(error, "%s: Meilisearch does not assign ids", mapping->id.origin);
    if (mapper->id.parts == NULL && mapper->version.parts != NULL)
        return FAIL(error, "%s: a version needs an id", mapping->version.origin);
    return true;
}

struct mapper *mapper_create(const struct mapping_settings *mapping,
                             const struct sink_settings *sink, struct error *error)
{
    struct mapper *mapper = memory_zeroed(1, sizeof(*mapper));
    mapper->sink = sink;
    mapper->root = pointers_add(&mapper->pointers, TEXT(""), &mapper->arena, error);
    mapper->stray_id = pointers_add(&mapper->pointers, TEXT("/_id"), &mapper->arena, error);
    if (compile(mapper, mapping->index, &mapper->index, error) &&
        compile(mapper, mapping->id, &mapper->id, error) &&
        compile(mapper, mapping->op, &mapper->op, error) &&
        compile(mapper, mapping->version, &mapper->version, error) &&
        check_constants(mapper, mapping, error))
        return mapper;
    mapper_destroy(mapper);
    return NULL;
}

void mapper_destroy(struct mapper *mapper)
{
    buffer_free(&mapper->subject.scratch);
    draft_free(&mapper->draft);
    arena_free(&mapper->arena);
    free(mapper);
}
