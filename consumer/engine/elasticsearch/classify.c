/* A _bulk reply to verdicts. The status alone does not tell: a closed index is a 400, and a failed
 * ingest processor a 500. */
#include "common/json/scan.h"
#include "engine/elasticsearch/bulk.h"
#include "engine/engine_error.h"

#define DOCUMENT_FAULTS                                                                            \
    "mapper_parsing_exception document_parsing_exception strict_dynamic_mapping_exception "        \
    "invalid_index_name_exception routing_missing_exception"

/* An operation caused these, but they can be reported for its neighbours too. */
#define SPREADING_FAULTS                                                                           \
    "parse_exception x_content_parse_exception json_parse_exception input_coercion_exception "     \
    "action_request_validation_exception fail_processor_exception"

#define CLUSTER_FAULTS                                                                             \
    "cluster_block_exception index_closed_exception index_not_found_exception "                    \
    "validation_exception unavailable_shards_exception security_exception"

struct item {
    int64_t status;
    struct json_value id, error;
    bool noop, diverted;
};

struct reading {
    const struct sink_job *job;
    struct verdict *verdicts;
    struct arena *arena;
    struct item item;
    size_t count;
    bool mismatch, any_failed, any_noop;
};

static bool is_cluster_fault(const struct complaint *complaint)
{
    return complaint_is(complaint, CLUSTER_FAULTS) ||
           (complaint_is(complaint, "illegal_argument_exception") &&
            (complaint_says(complaint, "no write index") ||
             text_matches(complaint->reason, TEXT("*pipeline with id [*] does not exist*"))));
}

static enum verdict_kind judge_illegal_argument(const struct operation *operation,
                                                const struct complaint *complaint)
{
    /* A data stream. Plain writes to it mean that mapping.op is wrong, not the message. */
    if (complaint_says(complaint, "op_type of create"))
        return operation->kind == OPERATION_INDEX ? VERDICT_RETRY : VERDICT_REFUSED;
    if (complaint_says(complaint, "Limit of total fields") ||
        complaint_says(complaint, "immense term") ||
        complaint_says(complaint, "cannot be changed from type"))
        return VERDICT_REFUSED;
    return VERDICT_UNCLEAR;
}

static enum verdict_kind judge_item_error(const struct sink_job *job,
                                          const struct operation *operation,
                                          const struct complaint *complaint)
{
    if (operation->kind == OPERATION_DELETE && complaint_is(complaint, "index_not_found_exception"))
        return VERDICT_STORED;
    /* Any other conflict is with a concurrent writer, and nothing was written. */
    if (complaint_is(complaint, "version_conflict_engine_exception"))
        return operation->versioned || operation->kind == OPERATION_CREATE ? VERDICT_STORED
                                                                           : VERDICT_RETRY;
    /* Credentials that may only add documents can never pass a probe. */
    if (job->probe && complaint_says(complaint, "action [indices:data/write/delete]"))
        return VERDICT_REFUSED;
    if (is_cluster_fault(complaint))
        return VERDICT_RETRY;
    if (complaint_is(complaint, DOCUMENT_FAULTS))
        return VERDICT_REFUSED;
    if (complaint_is(complaint, SPREADING_FAULTS))
        return judge_blame(job);
    if (complaint_is(complaint, "illegal_argument_exception"))
        return judge_illegal_argument(operation, complaint);
    if (complaint->status == 404 || complaint->status == 409)
        return VERDICT_UNCLEAR;
    return judge_status(job, complaint->status);
}

static struct verdict judge_item(struct reading *reading, const struct operation *operation)
{
    const struct item *item = &reading->item;
    const bool succeeded = item->status == 200 || item->status == 201 ||
                           (item->status == 404 && operation->kind == OPERATION_DELETE);
    if (succeeded && item->error.type == JSON_ABSENT) {
        reading->any_noop |= item->noop;
        if (item->diverted)
            return (struct verdict){VERDICT_REFUSED, TEXT("it went to the failure store")};
        return (struct verdict){item->noop ? VERDICT_DROPPED : VERDICT_STORED, TEXT("")};
    }
    reading->any_failed = true;
    const int status = item->status > 0 && item->status < 1000 ? (int)item->status : 0;
    const struct complaint complaint = complaint_parse(status, item->error, reading->arena);
    return (struct verdict){judge_item_error(reading->job, operation, &complaint),
                            complaint_describe(&complaint, reading->arena)};
}

static void end_item(struct reading *reading)
{
    const struct sink_job *job = reading->job;
    if (reading->count < job->count) {
        const struct operation *operation = job->operations[reading->count];
        /* A pipeline may change or lose the id, but a lone item cannot be another's. */
        reading->mismatch |= operation->id.size > 0 && !job->alone &&
                             !json_says(reading->item.id.raw, operation->id);
        reading->verdicts[reading->count] = judge_item(reading, operation);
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
    else if (json_says(path[3].key, TEXT("status")))
        text_to_integer(value.raw, &item->status);
    else if (json_says(path[3].key, TEXT("result")))
        item->noop = json_says(value.raw, TEXT("noop"));
    else if (json_says(path[3].key, TEXT("failure_store")))
        item->diverted = json_says(value.raw, TEXT("used"));
    else if (json_says(path[3].key, TEXT("error")) && value.type != JSON_NULL)
        item->error = value;
}

/* Items that a pipeline drops or fails can trade places, which equal or absent ids do not show. */
static void doubt_noops(const struct reading *reading)
{
    for (size_t i = 0; i < reading->job->count; i++)
        if (reading->verdicts[i].kind == VERDICT_DROPPED)
            reading->verdicts[i] =
                (struct verdict){VERDICT_UNCLEAR, TEXT("the reply's items may be out of order")};
}

static inline bool take(struct text *rest, struct text expected)
{
    if (rest->size < expected.size || memcmp(rest->data, expected.data, expected.size) != 0)
        return false;
    *rest = text_after(*rest, expected.size);
    return true;
}

/* Only an id that needs no escapes is the same in the reply. */
static bool take_id(struct text *rest, struct text id)
{
    for (size_t at = 0; at < id.size; at++)
        if ((uint8_t)id.data[at] < ' ' || id.data[at] == '"' || id.data[at] == '\\')
            return false;
    return id.size > 0 && take(rest, id);
}

static bool take_stored_item(struct text *rest, const struct operation *operation)
{
    return take(rest, TEXT("{\"")) && take(rest, text_of(operation_name(operation->kind))) &&
           take(rest, TEXT("\":{\"_id\":\"")) && take_id(rest, operation->id) &&
           take(rest, TEXT("\",\"result\":\"")) &&
           (take(rest, TEXT("created\",\"status\":201}}")) ||
            take(rest, TEXT("updated\",\"status\":200}}")) ||
            take(rest, TEXT("deleted\",\"status\":200}}")));
}

/* Nearly every reply is, byte for byte, the one that could be foretold, and need not be parsed. */
static bool is_plain_success(const struct sink_job *job, struct text rest)
{
    bool good = take(&rest, TEXT("{\"errors\":false,\"items\":["));
    for (size_t i = 0; good && i < job->count; i++)
        good = (i == 0 || take(&rest, TEXT(","))) && take_stored_item(&rest, job->operations[i]);
    return good && text_is(rest, "]}");
}

/* NULL if the reply is sound. */
static const char *read_items(struct reading *reading, struct text body)
{
    if (!json_scan(body, &(struct json_scan){visit, reading, .depth = 4}, NULL))
        return "the reply to _bulk is not JSON, or is cut short";
    if (reading->count != reading->job->count)
        return "the reply to _bulk does not have one item for each operation";
    if (reading->any_failed && reading->any_noop)
        doubt_noops(reading);
    return NULL;
}

static struct verdict judge_whole(const struct sink_job *job, const struct http_reply *reply,
                                  struct arena *arena)
{
    const struct complaint complaint = complaint_read(reply, arena);
    /* Errors quote the values that they refuse, so one document can be the cause. */
    if (reply->too_large)
        return (struct verdict){VERDICT_UNCLEAR, complaint_describe(&complaint, arena)};
    const bool blames = reply->status == 400 && (complaint_is(&complaint, SPREADING_FAULTS) ||
                                                 complaint_is(&complaint, DOCUMENT_FAULTS));
    return (struct verdict){is_cluster_fault(&complaint) ? VERDICT_RETRY
                            : blames                     ? judge_blame(job)
                                                         : judge_status(job, reply->status),
                            complaint_describe(&complaint, arena)};
}

void bulk_judge(const struct sink_job *job, const struct http_reply *reply,
                struct verdict *verdicts, struct arena *arena)
{
    struct reading reading = {.job = job, .verdicts = verdicts, .arena = arena};
    struct verdict all;
    const char *fault;
    if (reply->status / 100 != 2)
        all = judge_whole(job, reply, arena);
    else if (is_plain_success(job, reply->body))
        all = (struct verdict){VERDICT_STORED, TEXT("")};
    else if ((fault = read_items(&reading, reply->body)) != NULL)
        all = judge_nonsense(job, fault);
    else if (reading.mismatch)
        all = (struct verdict){VERDICT_UNCLEAR, TEXT("the reply to _bulk has other ids")};
    else
        return;
    for (size_t i = 0; i < job->count; i++)
        verdicts[i] = all;
}
