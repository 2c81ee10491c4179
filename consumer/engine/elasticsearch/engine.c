#include "engine/elasticsearch/parts.h"

static bool check_id(struct text id, struct error *error)
{
    return engine_check_text("id", id, 512, error);
}

/* Without < and >, a message cannot bring in date math either. NULL for a good name. */
static const char *find_fault(struct text index)
{
    if (text_has(TEXT("_-+"), index.data[0]) || text_is(index, ".") || text_is(index, ".."))
        return "must not begin with _, - or +, or be . or ..";
    for (size_t at = 0; at < index.size; at++) {
        const char c = index.data[at];
        if ((uint8_t)c <= ' ' || text_has(TEXT("\\/*?\"<>|,#:"), c))
            return "must not hold white space or any of \\ / * ? \" < > | , # :";
    }
    return text_has_capital(index) ? "must be in lower case" : NULL;
}

static bool check_index(struct text index, struct error *error)
{
    if (!engine_check_text("index name", index, 255, error))
        return false;
    const char *fault = find_fault(index);
    return fault == NULL || FAIL(error, "the index name \"%.*s\" %s", TEXT_ARGS(index), fault);
}

/* GET / needs a cluster-wide right, and a module. */
static bool is_answer(const struct engine_error *failure)
{
    return failure->status == 403 || is_unavailable(failure);
}

static const struct job_calls jobs = {
    .write = elasticsearch_write,
    .look_up = elasticsearch_look_up,
    .look_up_fingerprints = fingerprints_look_up,
    .search = elasticsearch_search,
    .list_names = elasticsearch_list_names,
    .create = elasticsearch_create,
    .ping_path = "/",
    .is_answer = is_answer,
};

/* A record can also be read from an index that a write has made, with dynamic mappings. */
#define JOURNAL_MAPPINGS                                                                           \
    "\"mappings\":{\"dynamic\":false,\"properties\":{"                                             \
    "\"" RECORD_TIME "\":{\"type\":\"long\"},"                                                     \
    "\"" RECORD_NEWEST "\":{\"type\":\"long\"},"                                                   \
    "\"" EXPIRY_FIELD "\":{\"type\":\"long\"},"                                                    \
    "\"" RECORD_KEYS "\":{\"type\":\"text\",\"analyzer\":\"whitespace\","                          \
    "\"index_options\":\"docs\",\"norms\":false}}}"
/* A single node stays green. Hosted engines, and those balanced over zones, refuse that. */
#define JOURNAL_SETTINGS "\"settings\":{\"auto_expand_replicas\":\"0-1\"}"

#define DESCRIPTOR(NAME, TITLE)                                                                    \
    {                                                                                              \
        .choice = {.name = (NAME), .title = (TITLE)},                                              \
        .key_scheme = "ApiKey",                                                                    \
        .assigns_ids = true,                                                                       \
        .has_versions = true,                                                                      \
        .has_routing = true,                                                                       \
        .has_pipelines = true,                                                                     \
        .has_aliases = true,                                                                       \
        .has_revisions = true,                                                                     \
        .checks_existence = true,                                                                  \
        .merges_objects = true,                                                                    \
        .has_translog = true,                                                                      \
        .has_dry_runs = true,                                                                      \
        .can_block_writes = true,                                                                  \
        .indexes_keys = true,                                                                      \
        .journal_definition = "{" JOURNAL_SETTINGS "," JOURNAL_MAPPINGS "}",                       \
        .plainer_journal_definition = "{" JOURNAL_MAPPINGS "}",                                    \
        .mixes_operations = true,                                                                  \
        .check_id = check_id,                                                                      \
        .check_index = check_index,                                                                \
        .jobs = &jobs,                                                                             \
        .no_pipeline = "_none",                                                                    \
        .inspect = &elasticsearch_inspect,                                                         \
        .catalog = &elasticsearch_catalog,                                                         \
        .declared = &elasticsearch_declared,                                                       \
        .scan = &elasticsearch_scan,                                                               \
    }

const struct engine elasticsearch_engine = DESCRIPTOR("elasticsearch", "Elasticsearch");
const struct engine opensearch_engine = DESCRIPTOR("opensearch", "OpenSearch");
