/* A _bulk reply to verdicts. The status alone does not tell: a closed index is a 400, and a failed
 * ingest processor a 500. */
#include "engine/elasticsearch/bulk.h"
#include "engine/elasticsearch/requests.h"

#define DOCUMENT_FAULTS                                                                            \
    "mapper_parsing_exception document_parsing_exception strict_dynamic_mapping_exception "        \
    "invalid_index_name_exception routing_missing_exception"

/* An operation caused these, but they can be reported for its neighbours too. */
#define SPREADING_FAULTS                                                                           \
    "parse_exception x_content_parse_exception json_parse_exception input_coercion_exception "     \
    "action_request_validation_exception"

#define CLUSTER_FAULTS                                                                             \
    "cluster_block_exception index_closed_exception index_not_found_exception "                    \
    "validation_exception unavailable_shards_exception security_exception"

struct item {
    int64_t status;
    struct json_value index, id, error;
    bool noop, diverted, is_first;
};

struct reading {
    const struct sink_job *job;
    struct verdict *verdicts;
    struct arena *arena;
    struct item item;
    size_t count;
    bool mismatch, any_failed, any_noop;
};

static bool is_cluster_fault(const struct engine_error *failure)
{
    return engine_error_is(failure, CLUSTER_FAULTS) ||
           (engine_error_is(failure, "illegal_argument_exception") &&
            (engine_error_says(failure, "no write index") ||
             engine_error_says(failure, "this action would add") ||
             text_matches(failure->reason, TEXT("*pipeline with id [*] does not exist*"))));
}

static bool refuses_ids(const struct engine_error *failure)
{
    return engine_error_says(failure, "Document ID is not supported");
}

static struct text explain(const struct engine_error *failure, struct arena *arena)
{
    if (!refuses_ids(failure))
        return failure->words;
    return text_of(arena_format(arena,
                                "%s; use a collection of the type search, or set mapping.id "
                                "to \"\" so that the engine assigns ids",
                                failure->words.data));
}

static enum verdict_kind classify_illegal_argument(const struct operation *operation,
                                                   const struct engine_error *failure)
{
    if (refuses_ids(failure))
        return operation->dry_run ? VERDICT_REFUSED : VERDICT_INDEX_DOWN;
    /* A data stream. Plain writes to one mean that mapping.op is wrong, not the message. */
    if (engine_error_says(failure, "op_type of create"))
        return operation->kind == OPERATION_INDEX && !operation->dry_run ? VERDICT_INDEX_DOWN
                                                                         : VERDICT_REFUSED;
    if (engine_error_says(failure, "Limit of total fields") ||
        engine_error_says(failure, "immense term") ||
        engine_error_says(failure, "cannot be changed from type"))
        return VERDICT_REFUSED;
    return VERDICT_UNCLEAR;
}

/* DROP_NONE unless the error only means that there was nothing to do. Any other conflict is with a
 * concurrent writer. */
static enum drop_cause find_drop(const struct operation *operation,
                                 const struct engine_error *failure)
{
    if ((operation->kind == OPERATION_DELETE && engine_error_is(failure, NO_SUCH_INDEX)) ||
        (operation->skips_missing && engine_error_is(failure, "document_missing_exception")))
        return DROP_MISSING;
    if (!engine_error_is(failure, "version_conflict_engine_exception") ||
        operation->condition != NULL)
        return DROP_NONE;
    if (operation->versioned)
        return DROP_STALE;
    return operation->kind == OPERATION_CREATE || operation->dry_run ? DROP_EXISTS : DROP_NONE;
}

/* Credentials that may only add documents can take neither a delete nor a dry run. */
static bool is_forbidden_probe(const struct sink_job *job, const struct engine_error *failure)
{
    return job->probe && engine_error_is(failure, "security_exception") &&
           (engine_error_says(failure, "[indices:data/write/delete]") ||
            (job->operations[0]->dry_run &&
             (engine_error_says(failure, ":op_type/index]") ||
              engine_error_says(failure, "[indices:data/write/index]"))));
}

static enum verdict_kind classify_item_error(const struct sink_job *job,
                                             const struct operation *operation,
                                             const struct engine_error *failure)
{
    if (engine_error_is(failure, "version_conflict_engine_exception"))
        return operation->condition != NULL ? VERDICT_CONFLICT : VERDICT_RETRY;
    if (is_forbidden_probe(job, failure))
        return VERDICT_REFUSED;
    if (is_cluster_fault(failure))
        return VERDICT_INDEX_DOWN;
    if (engine_error_is(failure, DOCUMENT_FAULTS))
        return VERDICT_REFUSED;
    if (engine_error_is(failure, SPREADING_FAULTS))
        return classify_blame(job);
    if (engine_error_is(failure, "illegal_argument_exception"))
        return classify_illegal_argument(operation, failure);
    if (failure->status == 404 || failure->status == 409)
        return VERDICT_UNCLEAR;
    const enum verdict_kind kind = classify_status(job, failure->status);
    return kind == VERDICT_RETRY ? VERDICT_INDEX_DOWN : kind;
}

/* The engine checks require_alias after any pipeline has run. If the error names
 * another index than the operation does, a pipeline sent the document there. */
static bool is_rerouted(const struct operation *operation, const struct engine_error *failure,
                        struct arena *arena)
{
    return engine_error_says(failure, "[require_alias]") &&
           !engine_error_says(failure, arena_format(arena, "[%s] is not an alias",
                                                    arena_string(arena, operation->index)));
}

static struct verdict classify_item(struct reading *reading, const struct operation *operation)
{
    const struct item *item = &reading->item;
    const bool succeeded = item->status == 200 || item->status == 201 ||
                           (item->status == 404 && operation->kind == OPERATION_DELETE);
    if (succeeded && item->error.type == JSON_ABSENT) {
        reading->any_noop |= item->noop;
        if (item->diverted)
            return classify_as(VERDICT_REFUSED, "it went to the failure store");
        if (!item->noop)
            return (struct verdict){.kind = VERDICT_STORED,
                                    .error = TEXT(""),
                                    .drop = item->status == 404 ? DROP_MISSING : DROP_NONE};
        /* An update that a pipeline drops loses its id. */
        const bool was_same =
            operation->kind == OPERATION_UPDATE && json_says(item->id.raw, operation->id);
        return (struct verdict){.kind = VERDICT_DROPPED,
                                .error = TEXT(""),
                                .drop = was_same ? DROP_EXISTS : DROP_PIPELINE};
    }
    reading->any_failed = true;
    const int status = item->status > 0 && item->status < 1000 ? (int)item->status : 0;
    const struct engine_error failure = engine_error_parse(status, item->error.raw, reading->arena);
    const enum drop_cause drop = find_drop(operation, &failure);
    return (struct verdict){
        .kind = drop != DROP_NONE ? VERDICT_STORED
                                  : classify_item_error(reading->job, operation, &failure),
        .error = explain(&failure, reading->arena),
        .drop = drop,
        .lacks_index = engine_error_is(&failure, NO_SUCH_INDEX),
        .is_forbidden = engine_error_is(&failure, "security_exception " NO_SUCH_INDEX),
        .rerouted = is_rerouted(operation, &failure, reading->arena)};
}

static bool is_elsewhere(const struct operation *operation, struct text index)
{
    return index.size > 0 && !text_equal(index, operation->index) && !is_backing_index(index);
}

static void note_landing(const struct item *item, const struct operation *operation,
                         struct verdict *verdict)
{
    struct buffer scratch = {0};
    verdict->elsewhere = item->index.type == JSON_STRING &&
                         is_elsewhere(operation, json_text(item->index, &scratch));
    verdict->renamed = verdict->drop == DROP_NONE && operation->id.size > 0 &&
                       item->id.type == JSON_STRING && !json_says(item->id.raw, operation->id);
    verdict->is_first = item->is_first;
    buffer_free(&scratch);
}

static void end_item(struct reading *reading)
{
    const struct sink_job *job = reading->job;
    if (reading->count < job->count) {
        const struct operation *operation = job->operations[reading->count];
        /* A pipeline may change or lose the id, but a lone item cannot be another's. */
        reading->mismatch |= operation->id.size > 0 && !job->alone &&
                             !json_says(reading->item.id.raw, operation->id);
        struct verdict *verdict = &reading->verdicts[reading->count];
        *verdict = classify_item(reading, operation);
        if (verdict->kind == VERDICT_STORED || verdict->kind == VERDICT_CONFLICT)
            note_landing(&reading->item, operation, verdict);
    }
    reading->count++;
    reading->item = (struct item){0};
}

/* The shape is {"items": [{"index": {"status": 201, ...}}, ...]}. */
static void visit(void *context, const struct json_step *path, size_t depth,
                  struct json_value value)
{
    struct reading *reading = context;
    struct item *item = &reading->item;
    if ((depth != 2 && depth != 4) || !json_says(path[0].key, TEXT("items")))
        return;
    if (depth == 2)
        end_item(reading);
    else if (json_says(path[3].key, TEXT("_id")))
        item->id = value;
    else if (json_says(path[3].key, TEXT("_index")))
        item->index = value;
    else if (json_says(path[3].key, TEXT("_seq_no")))
        item->is_first = text_is(value.raw, "0");
    else if (json_says(path[3].key, TEXT("status")))
        text_to_integer(value.raw, &item->status);
    else if (json_says(path[3].key, TEXT("result")))
        item->noop = json_says(value.raw, TEXT("noop"));
    else if (json_says(path[3].key, TEXT("failure_store")))
        item->diverted = json_says(value.raw, TEXT("used"));
    else if (json_says(path[3].key, TEXT("error")) && value.type != JSON_NULL)
        item->error = value;
}

/* Items that a pipeline drops or fails can trade places in the reply, which equal or absent ids do
 * not show. Believing a dropped item could then ack the one that failed. */
static void doubt_noops(const struct reading *reading)
{
    for (size_t i = 0; i < reading->job->count; i++)
        if (reading->verdicts[i].kind == VERDICT_DROPPED)
            reading->verdicts[i] =
                classify_as(VERDICT_UNCLEAR, "the reply's items may be out of order");
}

static inline bool take(struct text *rest, struct text expected)
{
    if (rest->size < expected.size || memcmp(rest->data, expected.data, expected.size) != 0)
        return false;
    *rest = text_after(*rest, expected.size);
    return true;
}

static bool needs_escapes(struct text text)
{
    for (size_t at = 0; at < text.size; at++)
        if ((uint8_t)text.data[at] < ' ' || text.data[at] == '"' || text.data[at] == '\\')
            return true;
    return false;
}

/* Only an id that needs no escapes is the same in the reply. */
static bool take_id(struct text *rest, struct text id)
{
    return id.size > 0 && !needs_escapes(id) && take(rest, id);
}

/* With its closing quote. */
static bool take_index(struct text *rest, const struct operation *operation,
                       struct verdict *verdict)
{
    const struct text index = text_cut(rest, '"');
    verdict->elsewhere = is_elsewhere(operation, index);
    return text_equal(index, operation->index) || !needs_escapes(index);
}

static bool take_sequence(struct text *rest, struct verdict *verdict)
{
    size_t digits = 0;
    while (digits < rest->size && rest->data[digits] >= '0' && rest->data[digits] <= '9')
        digits++;
    verdict->is_first = digits > 0 && rest->data[0] == '0';
    *rest = text_after(*rest, digits);
    return verdict->is_first ? digits == 1 : digits > 0;
}

static bool take_stored_item(struct text *rest, const struct operation *operation,
                             struct verdict *verdict)
{
    *verdict = (struct verdict){.kind = VERDICT_STORED, .error = TEXT("")};
    return take(rest, TEXT("{\"")) && take(rest, text_of(operation_name(operation->kind))) &&
           take(rest, TEXT("\":{\"_index\":\"")) && take_index(rest, operation, verdict) &&
           take(rest, TEXT(",\"_id\":\"")) && take_id(rest, operation->id) &&
           take(rest, TEXT("\",\"result\":\"")) &&
           (take(rest, TEXT("created")) || take(rest, TEXT("updated")) ||
            take(rest, TEXT("deleted"))) &&
           take(rest, TEXT("\",\"_seq_no\":")) && take_sequence(rest, verdict) &&
           (take(rest, TEXT(",\"status\":201}}")) || take(rest, TEXT(",\"status\":200}}")));
}

/* Nearly every reply has the one form that can be foretold, and need not be parsed. */
static bool read_plain_success(const struct sink_job *job, struct text rest,
                               struct verdict *verdicts)
{
    bool good = take(&rest, TEXT("{\"errors\":false,\"items\":["));
    for (size_t i = 0; good && i < job->count; i++)
        good = (i == 0 || take(&rest, TEXT(","))) &&
               take_stored_item(&rest, job->operations[i], &verdicts[i]);
    return good && text_is(rest, "]}");
}

/* What is wrong with the reply; or NULL. */
static const char *read_items(struct reading *reading, struct text body)
{
    if (!json_scan(body, &(struct json_scan){.visit = visit, .context = reading, .depth = 4}, NULL))
        return "the reply to _bulk is not JSON, or is cut short";
    if (reading->count != reading->job->count)
        return "the reply to _bulk does not have one item for each operation";
    if (reading->any_failed && reading->any_noop)
        doubt_noops(reading);
    return NULL;
}

static enum verdict_kind classify_whole(const struct sink_job *job,
                                        const struct engine_reply *reply)
{
    const struct engine_error *failure = &reply->failure;
    /* Errors quote the values that they refuse, so one document can make a reply too large. */
    if (reply->too_large)
        return VERDICT_UNCLEAR;
    if (is_forbidden_probe(job, failure))
        return VERDICT_REFUSED;
    if (refuses_ids(failure))
        return classify_illegal_argument(job->operations[0], failure);
    if (is_cluster_fault(failure))
        return VERDICT_RETRY;
    if (reply->status == 400 && engine_error_is(failure, SPREADING_FAULTS " " DOCUMENT_FAULTS))
        return classify_blame(job);
    return classify_status(job, reply->status);
}

void bulk_classify(const struct sink_job *job, const struct engine_reply *reply,
                   struct verdict *verdicts)
{
    struct reading reading = {.job = job, .verdicts = verdicts, .arena = reply->arena};
    struct verdict all;
    const char *fault;
    if (reply->ok && read_plain_success(job, reply->body, verdicts))
        return;
    if (!reply->ok)
        all = (struct verdict){.kind = classify_whole(job, reply),
                               .error = explain(&reply->failure, reply->arena),
                               .is_forbidden =
                                   reply->status == 403 &&
                                   !engine_error_is(&reply->failure, "cluster_block_exception")};
    else if ((fault = read_items(&reading, reply->body)) != NULL)
        all = classify_nonsense(job, fault);
    else if (reading.mismatch)
        all = classify_as(VERDICT_UNCLEAR, "the reply to _bulk has other ids");
    else
        return;
    for (size_t i = 0; i < job->count; i++)
        verdicts[i] = all;
}
