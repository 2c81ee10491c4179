/* From the reply to a fetch to its documents. */
#include "common/json/number.h"
#include "mapping/work.h"

struct listing {
    struct mapper *mapper;
    fetched_item_fn *visit;
    void *visitor;
    struct json_value array;
    struct json_value id; /* Of the item that is being scanned. */
};

/* The number 7, the number 7.0 and the string "7" are one id, as they are in a message. */
static struct text read_id(struct subject *subject, struct json_value id)
{
    if (id.type == JSON_NUMBER)
        return json_number_as_whole(id.raw, &subject->digits);
    return id.type == JSON_STRING ? json_text(id, &subject->scratch[0]) : TEXT("");
}

/* Some services put a null in the place of an id that they lack. */
static void visit_value(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct listing *listing = context;
    const struct fetching_form *form = &listing->mapper->mapping.fetching;
    const size_t item_depth = form->items->depth + 1;
    if (depth < form->items->depth || !pointer_leads_to(form->items, path))
        return;
    if (depth < item_depth)
        listing->array = value;
    if (depth == item_depth + form->item_id->depth &&
        pointer_leads_to(form->item_id, path + item_depth))
        listing->id = value;
    if (depth != item_depth || value.type == JSON_NULL)
        return;
    listing->visit(listing->visitor, read_id(&listing->mapper->subject, listing->id), value.raw);
    listing->id = (struct json_value){0};
}

/* The scan is not strict, so that a repeated key costs only its own item. Go writes an empty array
 * as null. */
static bool list_items(void *context, struct text reply, fetched_item_fn *visit, void *visitor,
                       struct error *error)
{
    struct listing listing = {.mapper = context, .visit = visit, .visitor = visitor};
    const struct fetching_form *form = &listing.mapper->mapping.fetching;
    const struct json_scan scan = {.visit = visit_value,
                                   .context = &listing,
                                   .depth = form->items->depth + 1 + form->item_id->depth};
    struct json_fault fault;
    reply = text_without_bom(reply);
    if (!json_scan(reply, &scan, &fault)) {
        json_fault_describe(&fault, reply, (struct json_place){.line = 1, .column = 1}, error);
        return FAIL_IN(error, "the reply is not valid JSON");
    }
    return listing.array.type == JSON_ARRAY || listing.array.type == JSON_NULL ||
           FAIL(error, "%s is %s, and not an array; see mapping.fetch_items",
                form->items->depth > 0 ? form->items->written.data : "the reply",
                json_type_name(listing.array.type));
}

static int64_t read_version(struct mapper *mapper, const struct shape *shape)
{
    struct filling filling;
    int64_t version;
    return shape->fetched_version.parts != NULL &&
                   template_evaluate(&shape->fetched_version, USE_NAME, &mapper->subject, &filling,
                                     NULL) &&
                   text_to_integer(filling.text, &version) && version >= 0
               ? version
               : NO_FETCH_VERSION;
}

static bool is_empty_object(struct text json)
{
    json = text_trim(json);
    return text_skip(&json, "{") && text_is(text_trim(json), "}");
}

static bool has_empty_document(const struct shape *shape)
{
    const struct json_value found = shape->documents[document_choose(shape)]->found;
    return found.type == JSON_OBJECT && is_empty_object(found.raw);
}

/* `set` reads the message and the reply, but `document` only the reply. */
static bool build_document(struct mapper *mapper, const struct operation *operation,
                           struct text reply, struct span *document)
{
    const struct shape *shape = operation->fetch->shape;
    if (!document_fill_fields(mapper, &shape->edits.set,
                              operation->version_field != NULL ? &operation->version : NULL))
        return false;
    body_scan(mapper, reply);
    return has_empty_document(shape) ? FAIL(&mapper->error, "the document is an empty object")
                                     : document_build(mapper, shape, document);
}

static enum fetched_meaning obey_rule(struct mapper *mapper)
{
    enum operation_kind kind;
    const struct text op = mapper->rule->shape.op.written;
    const enum op_meaning meaning = shape_read_op(op, &kind);
    rules_explain(mapper, op.data);
    return meaning == OP_SKIP ? FETCHED_SKIP : meaning == OP_PARK ? FETCHED_PARK : FETCHED_DELETE;
}

/* A damaged or empty reply matches no rule, so that it cannot pass for one that lacks a field. */
static struct fetched read_reply(void *context, const struct operation *operation,
                                 struct text reply)
{
    struct mapper *mapper = context;
    const struct fetch *fetch = operation->fetch;
    const struct shape *shape = fetch->shape;
    const struct fetching_form *form = &mapper->mapping.fetching;
    struct span document;
    mapper_begin(mapper);
    reply = text_without_bom(reply);
    mapper->body_is_borrowed = true;
    mapper->subject.message = fetch->message;
    mapper->has_fetched =
        (shape->reads_fetched || shape->fetched_version.parts != NULL || form->has_rules) &&
        !is_empty_object(reply) && pointers_scan(&mapper->mapping.scopes.fetched, reply, NULL);
    if (shape->edits.set.count > 0 || form->has_rules)
        body_scan(mapper, fetch->body);
    struct fetched fetched = {.meaning = FETCHED_UNUSABLE,
                              .version = mapper->has_fetched ? read_version(mapper, shape)
                                                             : NO_FETCH_VERSION};
    if (mapper->has_fetched && rules_choose_by_reply(mapper))
        fetched.meaning = obey_rule(mapper);
    else if (mapper->has_fetched && form->needs_version && shape->fetched_version.parts != NULL &&
             fetched.version == NO_FETCH_VERSION)
        error_set(&mapper->error, "the reply has no whole number at mapping.fetch_version");
    else if (build_document(mapper, operation, reply, &document))
        fetched.meaning = FETCHED_DOCUMENT;
    fetched.text = fetched.meaning == FETCHED_DOCUMENT ? draft_text(&mapper->draft, document)
                                                       : text_of(mapper->error.text);
    return fetched;
}

struct reply_reader mapper_reply_reader(struct mapper *mapper)
{
    return (struct reply_reader){.list = list_items, .read = read_reply, .context = mapper};
}
