/* From one scanned body to its operations. */
#include "mapping/names.h"
#include "mapping/work.h"

/* These bound what one message of many elements can grow to. */
#define MAX_OPERATIONS 100000
#define MAX_DRAFT_BYTES (4 * MESSAGE_MAX_BYTES)
#define MAX_URL_BYTES 8000
#define MAX_OPTION_BYTES 1024

struct build {
    struct mapper *mapper;
    const struct shape *shape;
    struct action_line action;
    struct draft_operation pending;
};

static struct text text_at(const struct build *build, struct span span)
{
    return draft_text(&build->mapper->draft, span);
}

static bool render(struct build *build, struct json_value given, const struct text_template *form,
                   const char *what, enum reason reason, struct span *span)
{
    struct mapper *mapper = build->mapper;
    struct buffer *texts = &mapper->draft.texts;
    const size_t start = texts->size;
    *span = (struct span){0};
    if (given.type != JSON_ABSENT)
        buffer_append(texts, json_text(given, &mapper->subject.scratch[0]));
    else if (!template_render(form, &mapper->subject, texts, &mapper->error))
        return body_refuse_hole(mapper, form, what, reason);
    *span = draft_since(&mapper->draft, start);
    return true;
}

static bool check_id(struct build *build, struct span id)
{
    struct mapper *mapper = build->mapper;
    mapper->reason = REASON_INVALID_ID;
    return mapper->mapping.engine->check_id(text_at(build, id), &mapper->error);
}

static bool build_id(struct build *build)
{
    const enum operation_kind kind = build->pending.kind;
    const bool engine_assigns = build->shape->id.parts == NULL &&
                                build->action.id.type == JSON_ABSENT &&
                                (kind == OPERATION_INDEX || kind == OPERATION_CREATE) &&
                                build->mapper->mapping.engine->assigns_ids;
    return engine_assigns || (render(build, build->action.id, &build->shape->id, "id",
                                     REASON_INVALID_ID, &build->pending.id) &&
                              check_id(build, build->pending.id));
}

static bool build_version(struct build *build)
{
    struct draft_operation *pending = &build->pending;
    struct span span;
    if ((build->shape->version.parts == NULL && build->action.version.type == JSON_ABSENT) ||
        pending->kind == OPERATION_CREATE || pending->kind == OPERATION_UPDATE)
        return true;
    if (!render(build, build->action.version, &build->shape->version, "version",
                REASON_INVALID_VERSION, &span))
        return false;
    if (pending->id.size == 0)
        return PARK(build->mapper, REASON_INVALID_VERSION, "a version needs an id");
    pending->versioned =
        text_to_integer(text_at(build, span), &pending->version) && pending->version >= 0;
    return pending->versioned || PARK(build->mapper, REASON_INVALID_VERSION,
                                      "the version \"%.*s\" is not a whole number from 0 to 2^63-1",
                                      TEXT_ARGS(text_at(build, span)));
}

static bool build_option(struct build *build, struct json_value given,
                         const struct text_template *form, const char *what, struct span *span)
{
    if (form->parts == NULL && given.type == JSON_ABSENT)
        return true;
    if (!render(build, given, form, what, REASON_MISSING_VALUE, span))
        return false;
    return (span->size <= MAX_OPTION_BYTES &&
            text_utf8_prefix(text_at(build, *span)) == span->size) ||
           PARK(build->mapper, REASON_MISSING_VALUE, "the %s is not UTF-8 of at most %d bytes",
                what, MAX_OPTION_BYTES);
}

static bool build_options(struct build *build)
{
    const struct shape *shape = build->shape;
    struct draft_operation *pending = &build->pending;
    const struct engine *engine = build->mapper->mapping.engine;
    return (!engine->has_versions || build_version(build)) &&
           (!engine->has_routing || build_option(build, build->action.routing, &shape->routing,
                                                 "routing", &pending->routing)) &&
           (!engine->has_pipelines || pending->kind == OPERATION_DELETE ||
            build_option(build, build->action.pipeline, &shape->pipeline, "pipeline",
                         &pending->pipeline));
}

static bool build_fetch(struct build *build)
{
    struct mapper *mapper = build->mapper;
    const size_t start = mapper->draft.texts.size;
    if (!template_render_url(&build->shape->fetch, &mapper->subject, &mapper->draft.texts,
                             &mapper->error))
        return body_refuse_hole(mapper, &build->shape->fetch, "URL to fetch", REASON_MISSING_VALUE);
    build->pending.fetch_url = draft_since(&mapper->draft, start);
    build->pending.fetch_shape = build->shape;
    return build->pending.fetch_url.size <= MAX_URL_BYTES ||
           PARK(mapper, REASON_TOO_LARGE, "the URL to fetch is longer than %d bytes",
                MAX_URL_BYTES);
}

static bool build_document(struct build *build)
{
    struct span *document = &build->pending.document;
    if (build->pending.kind == OPERATION_DELETE)
        return true;
    if (!document_additions(build->mapper, build->shape, document))
        return false;
    return build->shape->fetch.parts != NULL
               ? build_fetch(build)
               : document_build(build->mapper, build->shape, *document, document);
}

static bool add(struct build *build, const struct draft_operation *pending)
{
    struct draft *draft = &build->mapper->draft;
    if (draft_count(draft) == MAX_OPERATIONS || draft->texts.size > MAX_DRAFT_BYTES)
        return PARK(build->mapper, REASON_TOO_LARGE,
                    "it comes to more than %d operations, or 64 MiB", MAX_OPERATIONS);
    draft_add(draft, pending);
    return true;
}

static bool add_to_every_index(struct build *build)
{
    const struct strings *indexes = &build->mapper->mapping.sink->indexes;
    size_t added = 0;
    for (size_t i = 0; i < indexes->count; i++) {
        build->pending.index = span_outside(text_of(indexes->items[i]));
        if (text_has(text_of(indexes->items[i]), '*'))
            continue;
        if (!add(build, &build->pending))
            return false;
        added++;
    }
    return added > 0 || PARK(build->mapper, REASON_INVALID_INDEX,
                             "the index is *, but sink.indexes names none in full");
}

static bool check_index(struct build *build)
{
    struct mapper *mapper = build->mapper;
    const struct text_template *form = &build->shape->index;
    const struct text index = text_at(build, build->pending.index);
    /* What the settings themselves name has been checked, and is allowed. */
    if (form->is_constant && index.size > 0 && !text_is(index, "*") &&
        (build->action.index.type == JSON_ABSENT || text_equal(index, form->written)))
        return true;
    mapper->reason = REASON_INVALID_INDEX;
    return mapper->mapping.engine->check_index(index, &mapper->error) &&
           (strings_match(&mapper->mapping.sink->indexes, index) ||
            FAIL(&mapper->error, "the index \"%.*s\" is not in sink.indexes", TEXT_ARGS(index)));
}

static bool delete_previous(struct build *build)
{
    struct mapper *mapper = build->mapper;
    const size_t start = mapper->draft.texts.size;
    if (build->shape->previous_id.parts == NULL ||
        !template_render(&build->shape->previous_id, &mapper->subject, &mapper->draft.texts, NULL))
        return true;
    const struct draft_operation *next = &build->pending;
    const struct draft_operation previous = {OPERATION_DELETE,
                                             next->versioned,
                                             next->version,
                                             next->index,
                                             draft_since(&mapper->draft, start),
                                             .routing = next->routing};
    return text_equal(text_at(build, previous.id), text_at(build, next->id)) ||
           (check_id(build, previous.id) && add(build, &previous));
}

static bool build_writes(struct build *build)
{
    if (!build_document(build) || !build_id(build) || !build_options(build) ||
        !render(build, build->action.index, &build->shape->index, "index", REASON_INVALID_INDEX,
                &build->pending.index))
        return false;
    if (build->pending.kind == OPERATION_DELETE &&
        text_is(text_at(build, build->pending.index), "*"))
        return add_to_every_index(build);
    return check_index(build) && delete_previous(build) && add(build, &build->pending);
}

bool operations_add(struct mapper *mapper, const struct action_line *action)
{
    if (!rules_choose(mapper))
        return false;
    struct build build = {.mapper = mapper,
                          .shape =
                              mapper->rule != NULL ? &mapper->rule->shape : &mapper->mapping.usual};
    struct span op;
    if (!render(&build, (struct json_value){0}, &build.shape->op, "op", REASON_INVALID_OP, &op))
        return false;
    const enum op_meaning meaning = names_read_op(text_at(&build, op), &build.pending.kind);
    if (meaning == OP_UNKNOWN)
        return PARK(mapper, REASON_INVALID_OP, "the op \"%.*s\" is not " OP_NAMES,
                    TEXT_ARGS(text_at(&build, op)));
    mapper->draft.texts.size = op.at;
    if (meaning != OP_WRITE) {
        mapper->reason = REASON_RULE;
        rules_explain(mapper, meaning == OP_SKIP ? "skip" : "park");
        return meaning == OP_SKIP;
    }
    if (action != NULL) {
        build.action = *action;
        build.pending.kind = action->kind;
    }
    return build_writes(&build);
}
