#include "engine/meilisearch/parts.h"

static bool check_name(const char *what, struct text text, size_t limit, struct error *error)
{
    if (!engine_check_text(what, text, limit, error))
        return false;
    for (size_t at = 0; at < text.size; at++) {
        const char c = text.data[at];
        if (!(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') &&
            c != '_' && c != '-')
            return FAIL(error,
                        "the %s \"%.*s\" may hold only A-Z, a-z, 0-9, _ and - on Meilisearch", what,
                        TEXT_ARGS(text));
    }
    return true;
}

static bool check_id(struct text id, struct error *error)
{
    return check_name("id", id, 511, error);
}

static bool check_index(struct text index, struct error *error)
{
    return check_name("index name", index, 400, error);
}

/* Each task rewrites parts of the index, so few large ones are cheapest. */
static const struct pair defaults[] = {
    {.name = "batch.max_messages", .value = "20000"},
    {.name = "batch.max_bytes", .value = "24MB"},
    {.name = "batch.max_wait", .value = "1s"},
    {0},
};

/* Each word that is indexed makes a task slower. An empty list would mean every field. */
static const char journal_definition[] =
    "{\"searchableAttributes\":[\"format\"],\"filterableAttributes\":"
    "[\"" RECORD_TIME "\",\"" RECORD_NEWEST "\",\"" EXPIRY_FIELD "\"]}";

static const struct job_calls jobs = {
    .write = meilisearch_write,
    .look_up = meilisearch_look_up,
    .search = meilisearch_search,
    .create = meilisearch_create,
    .ping_path = PING_PATH,
    .free_state = meilisearch_free_keys,
};

const struct engine meilisearch_engine = {
    .choice = {.name = "meilisearch", .title = "Meilisearch", .defaults = defaults},
    .key_scheme = "Bearer",
    .journal_definition = journal_definition,
    .has_primary_keys = true,
    .has_bare_lookups = true,
    .queues_writes = true,
    .skips_unchanged = true,
    .check_id = check_id,
    .check_index = check_index,
    .jobs = &jobs,
    .inspect = &meilisearch_inspect,
    .catalog = &meilisearch_catalog,
    .declared = &meilisearch_declared,
    .scan = &meilisearch_scan,
};
