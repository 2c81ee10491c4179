/* From one scanned body to its operations. */
#include "common/base/instant.h"
#include "common/json/children.h"
#include "common/json/merge.h"
#include "common/json/number.h"
#include "common/json/write.h"
#include "mapping/work.h"
#include "model/elements.h"
#include "settings/declarations.h"

#define MAX_OPERATIONS 100000
#define MAX_OPTION_BYTES 1024

struct build {
    struct mapper *mapper;
    const struct shape *shape;
    struct action_line action;
    bool failed;       /* An element of `each` could not be mapped. */
    struct buffer ids; /* The elements' ids, as a JSON array that is not yet closed. */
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
    if (given.type == JSON_NUMBER)
        buffer_append(texts, json_number_as_whole(given.raw, &mapper->subject.digits));
    else if (given.type != JSON_ABSENT)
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
    const enum operation_kind kind = build->pending.plain.kind;
    const bool engine_assigns = build->shape->id.parts == NULL &&
                                build->action.id.type == JSON_ABSENT &&
                                (kind == OPERATION_INDEX || kind == OPERATION_CREATE) &&
                                build->mapper->mapping.engine->assigns_ids;
    if (engine_assigns)
        return true;
    if (render(build, build->action.id, &build->shape->id, "id", REASON_INVALID_ID,
               &build->pending.id))
        return check_id(build, build->pending.id);
    advice_find_id(build->mapper, build->shape);
    return false;
}

static bool refuse_version(struct mapper *mapper, struct text version)
{
    struct instant instant;
    const bool is_time =
        version.size > 4 && version.data[4] == '-' && instant_parse(version, &instant);
    return PARK(mapper, REASON_INVALID_VERSION,
                "the version \"%.*s\" is not a whole number from 0 to 2^63-1%s", TEXT_ARGS(version),
                is_time ? "; for a time, add the filter :epoch_us" : "");
}

static bool render_version(struct build *build, int64_t *version)
{
    struct span span;
    if (!render(build, build->action.version, &build->shape->version, "version",
                REASON_INVALID_VERSION, &span))
        return false;
    const struct text digits =
        json_number_as_whole(text_at(build, span), &build->mapper->subject.digits);
    return (text_to_integer(digits, version) && *version >= 0) ||
           refuse_version(build->mapper, text_at(build, span));
}

/* Such versions are bulkhop's to keep, and not the engine's. */
static bool has_own_versions(const struct shape *shape)
{
    return shape->version_field != NULL || shape->group_field != NULL;
}

static bool build_version(struct build *build)
{
    struct operation *plain = &build->pending.plain;
    const struct shape *shape = build->shape;
    if ((shape->version.parts == NULL && build->action.version.type == JSON_ABSENT) ||
        (!has_own_versions(shape) &&
         (plain->kind == OPERATION_CREATE || plain->kind == OPERATION_UPDATE)))
        return true;
    if (!render_version(build, &plain->version))
        return false;
    if (shape->id.parts == NULL && build->action.id.type == JSON_ABSENT &&
        shape->group_field == NULL)
        return PARK(build->mapper, REASON_INVALID_VERSION, "a version needs an id");
    plain->versioned = !has_own_versions(shape);
    plain->group_field = shape->group_field;
    plain->has_tombstone = plain->versioned && build->mapper->mapping.has_tombstones;
    plain->version_field = shape->version_field;
    plain->version_slot = shape->version_slot;
    return true;
}

static bool check_option(struct build *build, struct span span, const char *what)
{
    return (span.size <= MAX_OPTION_BYTES && text_utf8_prefix(text_at(build, span)) == span.size) ||
           PARK(build->mapper, REASON_MISSING_VALUE, "the %s is not UTF-8 of at most %d bytes",
                what, MAX_OPTION_BYTES);
}

static bool build_option(struct build *build, struct json_value given,
                         const struct text_template *form, const char *what, struct span *span)
{
    if (form->parts == NULL && given.type == JSON_ABSENT)
        return true;
    return render(build, given, form, what, REASON_MISSING_VALUE, span) &&
           check_option(build, *span, what);
}

/* The engine takes an empty routing for none, and so looks in another shard than the document's.
 * The mapping can allow that, by a fallback such as {/tenant|''}. */
static bool build_routing(struct build *build)
{
    const struct text_template *form = &build->shape->routing;
    if (!build_option(build, build->action.routing, form, "routing", &build->pending.routing))
        return false;
    return build->pending.routing.size > 0 || form->parts == NULL || form->allows_empty ||
           PARK(build->mapper, REASON_MISSING_VALUE, "no routing: %s is empty", form->written.data);
}

static bool build_pipeline(struct build *build)
{
    return !build->mapper->mapping.engine->has_pipelines ||
           build_option(build, build->action.pipeline, &build->shape->pipeline, "pipeline",
                        &build->pending.pipeline);
}

static bool build_options(struct build *build)
{
    const struct shape *shape = build->shape;
    struct draft_operation *pending = &build->pending;
    const struct engine *engine = build->mapper->mapping.engine;
    return (!engine->has_versions || has_own_versions(shape) || build_version(build)) &&
           (!engine->has_routing || build_routing(build)) &&
           (pending->plain.kind == OPERATION_DELETE || build_pipeline(build));
}

static bool render_url(struct build *build, struct buffer *url)
{
    struct mapper *mapper = build->mapper;
    const struct shape *shape = build->shape;
    if (!template_render_url(&shape->fetch, &mapper->subject, url, &mapper->error))
        return body_refuse_hole(mapper, &shape->fetch, "URL to fetch", REASON_MISSING_VALUE);
    const size_t start = url->size;
    const struct text id = text_at(build, build->pending.id);
    if (shape->fetches_ids && id.size == 0)
        return PARK(mapper, REASON_INVALID_ID, "no id to fetch");
    if (shape->fetches_ids && !template_append_piece(url, TEXT("{ids}"), id, &mapper->error))
        return PARK_IN(mapper, REASON_MISSING_VALUE, "no URL to fetch");
    build->pending.ids_at = (uint16_t)start;
    build->pending.ids_size = (uint16_t)(url->size - start);
    if (!template_render_url(&shape->fetch_end, &mapper->subject, url, &mapper->error))
        return body_refuse_hole(mapper, &shape->fetch_end, "URL to fetch", REASON_MISSING_VALUE);
    return url->size <= MAX_URL_BYTES ||
           PARK(mapper, REASON_TOO_LARGE, "the URL to fetch is longer than %d bytes",
                MAX_URL_BYTES);
}

/* The reply is held to the message's version even where the write has no use for one. */
static bool build_fetch(struct build *build)
{
    struct mapper *mapper = build->mapper;
    struct draft_operation *pending = &build->pending;
    if (build->shape->fetch.parts == NULL || pending->plain.kind == OPERATION_DELETE)
        return true;
    struct buffer url = {0};
    const size_t start = mapper->draft.texts.size;
    const bool good = render_url(build, &url);
    buffer_append(&mapper->draft.texts, buffer_text(&url));
    buffer_free(&url);
    pending->fetch_url = draft_since(&mapper->draft, start);
    pending->fetch_shape = build->shape;
    pending->fetch_body = body_keep(mapper, mapper->subject.body);
    pending->fetch_version = NO_FETCH_VERSION;
    return good && (build->shape->fetched_version.parts == NULL ||
                    render_version(build, &pending->fetch_version));
}

static bool build_document(struct build *build)
{
    const struct operation *plain = &build->pending.plain;
    if (plain->kind == OPERATION_DELETE)
        return true;
    if (!document_fill_fields(build->mapper, &build->shape->edits.set,
                              plain->version_field != NULL ? &plain->version : NULL))
        return false;
    if (build->shape->fetch.parts == NULL)
        return document_build(build->mapper, build->shape, &build->pending.document);
    build->pending.document = document_list_fields(build->mapper, &build->shape->edits.set);
    return true;
}

/* Decides whether the stored document must be read first. An update that contains no object needs
 * no read for `merge = "top"`, since the engine's own merge gives the same result. One with the
 * key "a.b" needs it, since the engine would store that beside the old {"a":{"b":...}}. */
static void choose_lookup(struct build *build)
{
    const struct engine *engine = build->mapper->mapping.engine;
    struct operation *plain = &build->pending.plain;
    const struct text document = text_at(build, build->pending.document);
    if (plain->kind == OPERATION_UPDATE) {
        plain->skips_missing = build->shape->skips_missing || build->action.skips_missing;
        plain->merges_top = build->shape->merges_top;
    }
    const bool may_nest = build->pending.fetch_shape != NULL ||
                          (plain->merges_top && text_has(text_after(document, 1), '{'));
    plain->reads_state =
        plain->version_field != NULL || (plain->merges_top && engine->merges_objects && may_nest) ||
        (!engine->checks_existence && (plain->skips_missing || plain->kind == OPERATION_CREATE)) ||
        (plain->kind == OPERATION_UPDATE &&
         json_has_dotted_key(document, engine->merges_objects && !plain->merges_top));
}

/* The engine raises a document's version by one for each write that brings none, and would then
 * drop the publisher's next. A delete that brings none reads the stored ones, for its tombstones.
 */
static void choose_version(const struct build *build, struct draft_operation *pending)
{
    const struct mapping *mapping = &build->mapper->mapping;
    struct operation *plain = &pending->plain;
    const struct text index = text_at(build, pending->index);
    const bool may_raise =
        pending->has_query || (plain->kind != OPERATION_CREATE && pending->id.size > 0);
    size_t at = 0;
    if (operation_has_version(plain))
        return;
    plain->keeps_version = may_raise && mapping->engine->has_versions &&
                           declarations_have_versions(mapping->sink, index);
    plain->reads_state |= plain->keeps_version ||
                          (plain->kind == OPERATION_DELETE && mapping->has_tombstones &&
                           declarations_next_version_field(mapping->sink, index, &at) != NULL);
}

static bool add(struct build *build, struct draft_operation pending)
{
    struct draft *draft = &build->mapper->draft;
    if (draft_count(draft) == MAX_OPERATIONS || draft->texts.size > MAX_DRAFT_BYTES)
        return PARK(build->mapper, REASON_TOO_LARGE,
                    "it comes to more than %d operations, or 64 MiB", MAX_OPERATIONS);
    choose_version(build, &pending);
    draft_add(draft, &pending);
    return body_check_reading(build->mapper);
}

static bool add_to_every_index(struct build *build)
{
    const struct strings *indexes = &build->mapper->mapping.sink->indexes;
    size_t added = 0;
    for (size_t i = 0; i < indexes->count; i++) {
        build->pending.index = span_outside(text_of(indexes->items[i]));
        if (text_has(text_of(indexes->items[i]), '*'))
            continue;
        if (!add(build, build->pending))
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
    if (form->is_constant && index.size > 0 && !text_has(index, '*') &&
        (build->action.index.type == JSON_ABSENT || text_equal(index, form->written)))
        return true;
    mapper->reason = REASON_INVALID_INDEX;
    return mapper->mapping.engine->check_index(index, &mapper->error) &&
           (!text_is(index, mapper->mapping.sink->journal) ||
            FAIL(&mapper->error, "the index \"%.*s\" is sink.journal", TEXT_ARGS(index))) &&
           (strings_match(&mapper->mapping.sink->indexes, index) ||
            FAIL(&mapper->error, "the index \"%.*s\" is not in sink.indexes", TEXT_ARGS(index)));
}

/* Leaves `span` as it is unless the template has a value. */
static void render_if_known(struct build *build, const struct text_template *form,
                            struct span *span)
{
    struct mapper *mapper = build->mapper;
    const size_t start = mapper->draft.texts.size;
    if (form->parts != NULL && template_render(form, &mapper->subject, &mapper->draft.texts, NULL))
        *span = draft_since(&mapper->draft, start);
}

static bool delete_previous(struct build *build)
{
    const struct draft_operation *next = &build->pending;
    if (build->shape->previous_id.parts == NULL && build->shape->previous_routing.parts == NULL)
        return true;
    struct draft_operation previous = {
        .plain = next->plain, .index = next->index, .id = next->id, .routing = next->routing};
    previous.plain.kind = OPERATION_DELETE;
    previous.plain.reads_state = previous.plain.version_field != NULL;
    previous.plain.skips_missing = previous.plain.merges_top = false;
    render_if_known(build, &build->shape->previous_id, &previous.id);
    if (build->mapper->mapping.engine->has_routing)
        render_if_known(build, &build->shape->previous_routing, &previous.routing);
    if (text_equal(text_at(build, previous.id), text_at(build, next->id)) &&
        text_equal(text_at(build, previous.routing), text_at(build, next->routing)))
        return true;
    if (next->plain.skips_missing)
        return PARK(build->mapper, REASON_INVALID_OP,
                    "it moves the document, which an update that skips a missing one would lose; "
                    "send the whole document");
    return check_id(build, previous.id) &&
           check_option(build, previous.routing, "previous routing") && add(build, previous);
}

static bool add_to_index(struct build *build)
{
    if (!render(build, build->action.index, &build->shape->index, "index", REASON_INVALID_INDEX,
                &build->pending.index))
        return false;
    const struct text index = text_at(build, build->pending.index);
    if (build->pending.plain.kind != OPERATION_DELETE || !text_has(index, '*'))
        return check_index(build) && (build->pending.has_query || delete_previous(build)) &&
               add(build, build->pending);
    if (text_is(index, "*"))
        return add_to_every_index(build);
    build->pending.has_query = true;
    return (strings_have(&build->mapper->mapping.sink->indexes, index) || check_index(build)) &&
           add(build, build->pending);
}

/* With a version field, the version is built first, since it goes into the document. */
static bool build_writes(struct build *build)
{
    if ((has_own_versions(build->shape) && !build_version(build)) || !build_document(build) ||
        !build_id(build) || !build_options(build) || !build_fetch(build))
        return false;
    choose_lookup(build);
    return add_to_index(build);
}

static bool build_where(struct build *build)
{
    struct mapper *mapper = build->mapper;
    const struct fields *where = &build->shape->where;
    if (!document_fill_fields(mapper, where, NULL))
        return false;
    const struct text *values = (const void *)mapper->values.data;
    for (size_t i = 0; i < where->count; i++)
        if (text_has(TEXT("n[{"), values[i].data[0]))
            return PARK(mapper, REASON_MISSING_VALUE,
                        "no %s to match: it is null, an array or an object",
                        where->items[i].name.data);
    build->pending.where = document_list_fields(mapper, where);
    build->pending.has_query = true;
    return build->shape->group_field == NULL || build_version(build);
}

static bool build_elements(struct build *build)
{
    struct draft_operation *pending = &build->pending;
    pending->plain.removes_elements = build->shape->removes_elements;
    pending->plain.reads_state |= pending->plain.removes_elements;
    pending->has_elements = elements_are_named(&(struct operation){
        .removes_elements = pending->plain.removes_elements,
        .element_query = &(struct query){.fields = text_at(build, pending->where)},
        .document = text_at(build, pending->document)});
    return build_pipeline(build);
}

/* A document that the query finds may be deleted before the update is written, and must not come
 * back as half a document. So the update skips missing documents. */
static bool build_query(struct build *build)
{
    struct operation *plain = &build->pending.plain;
    if (plain->kind != OPERATION_UPDATE && plain->kind != OPERATION_DELETE)
        return PARK(build->mapper, REASON_INVALID_OP, "where needs the op update or delete, not %s",
                    operation_name(plain->kind));
    if (!build_where(build) || !build_document(build))
        return false;
    build->action.skips_missing = true;
    choose_lookup(build);
    return (plain->kind == OPERATION_DELETE || build_elements(build)) && add_to_index(build);
}

static void build_element(void *context, struct json_child child)
{
    struct build *build = context;
    struct mapper *mapper = build->mapper;
    if (build->failed)
        return;
    build->pending = (struct draft_operation){.plain.kind = build->pending.plain.kind};
    mapper->subject.position = child.index;
    pointers_scan(&mapper->mapping.scopes.item, child.value.raw, NULL);
    build->failed = !build_writes(build) && !FAIL_IN(&mapper->error, "item %zu", child.index);
    json_write_separator(&build->ids);
    json_write_string(&build->ids, text_at(build, build->pending.id));
}

/* With `where`, a last operation deletes the documents that match but have no element's id. */
static bool build_each(struct build *build)
{
    struct mapper *mapper = build->mapper;
    const struct json_value array = build->shape->each->found;
    if (array.type != JSON_ARRAY)
        return !mapper->is_json
                   ? body_refuse(mapper)
                   : PARK(mapper, REASON_MISSING_VALUE, "each needs an array, but %s is %s",
                          build->shape->each->written.data, json_type_name(array.type));
    const size_t before = draft_count(&mapper->draft);
    buffer_append_byte(&build->ids, '[');
    subject_begin_each(&mapper->subject);
    json_each_child(array.raw, build_element, build);
    subject_end_each(&mapper->subject);
    if (build->failed || build->shape->where.count == 0)
        return !build->failed;
    const size_t start = mapper->draft.texts.size;
    buffer_append(&mapper->draft.texts, buffer_text(&build->ids));
    buffer_append_byte(&mapper->draft.texts, ']');
    build->pending = (struct draft_operation){.plain.kind = OPERATION_DELETE,
                                              .spared = draft_since(&mapper->draft, start),
                                              .elements = draft_count(&mapper->draft) - before};
    return build_where(build) && add_to_index(build);
}

static bool build_operations(struct build *build, const struct action_line *action)
{
    struct mapper *mapper = build->mapper;
    struct span op;
    if (!render(build, (struct json_value){0}, &build->shape->op, "op", REASON_INVALID_OP, &op))
        return false;
    const enum op_meaning meaning = shape_read_op(text_at(build, op), &build->pending.plain.kind);
    if (meaning == OP_UNKNOWN)
        return PARK(mapper, REASON_INVALID_OP, "the op \"%.*s\" is not " OP_NAMES,
                    TEXT_ARGS(text_at(build, op)));
    mapper->draft.texts.size = op.at;
    if (meaning != OP_WRITE) {
        mapper->reason = REASON_RULE;
        rules_explain(mapper, meaning == OP_SKIP ? "skip" : "park");
        return meaning == OP_SKIP;
    }
    if (action != NULL)
        build->pending.plain.kind = action->kind;
    return build->shape->each != NULL      ? build_each(build)
           : build->shape->where.count > 0 ? build_query(build)
                                           : build_writes(build);
}

/* A template that reads {item} is filled only if an element has failed. Otherwise the pointers into
 * the item still show an earlier message. */
static void render_failed(struct build *build, struct json_value given,
                          const struct text_template *form, struct span *span)
{
    if (given.type != JSON_ABSENT)
        render(build, given, form, "", REASON_NONE, span);
    else if (!form->reads_item || build->failed)
        render_if_known(build, form, span);
}

/* The failure may have come before the index and the id were reached. */
static void name_failed_document(struct build *build)
{
    const struct shape *shape = build->shape;
    render_failed(build, build->action.index, &shape->index, &build->mapper->failed_index);
    if (shape->where.count == 0 || build->failed)
        render_failed(build, build->action.id, &shape->id, &build->mapper->failed_id);
}

void operations_name_document(struct mapper *mapper, const struct action_line *action)
{
    struct build build = {.mapper = mapper, .shape = &mapper->mapping.usual};
    if (action != NULL)
        build.action = *action;
    name_failed_document(&build);
}

bool operations_add(struct mapper *mapper, const struct action_line *action)
{
    if (mapper->mapping.time.reads_json)
        body_note_time(mapper);
    if (!body_check_reading(mapper) || !rules_choose(mapper))
        return false;
    struct build build = {.mapper = mapper,
                          .shape =
                              mapper->rule != NULL ? &mapper->rule->shape : &mapper->mapping.usual};
    if (action != NULL)
        build.action = *action;
    const bool good = build_operations(&build, action);
    if (!good || (mapper->reason == REASON_RULE && draft_count(&mapper->draft) == 0))
        name_failed_document(&build);
    buffer_free(&build.ids);
    return good;
}
