/* Whether the engine answers, and takes writes on each index that is named in full. */
#include "check/check.h"
#include "engine/inspect.h"
#include "settings/writes.h"

struct visit {
    struct check *check;
    struct sync_client *client;
    struct buffer visited; /* A struct text for each index. */
};

static void report_index(struct check *check, const char *index, const struct index_facts *facts)
{
    if (!facts->exists)
        check_report(check, FINDING_FINE,
                     "index %s does not exist yet; the engine creates it on the first write",
                     index);
    else if (facts->primary_key != NULL)
        check_report(check, FINDING_FINE, "index %s, with the primary key %s", index,
                     facts->primary_key);
    else
        check_report(check, FINDING_FINE, "index %s", index);
    if (facts->async_translog)
        check_report(check, FINDING_WARNING,
                     "index %s has an asynchronous translog, so a crash of the engine loses "
                     "acked writes; set index.translog.durability to request",
                     index);
}

static bool is_first_visit(struct visit *visit, struct text index)
{
    const struct text *visited = (const void *)visit->visited.data;
    for (size_t i = 0; i < visit->visited.size / sizeof(index); i++)
        if (text_equal(visited[i], index))
            return false;
    buffer_append_item(&visit->visited, &index, sizeof(index));
    return true;
}

static void check_index(struct visit *visit, const char *index)
{
    struct index_facts facts;
    struct error error;
    if (!is_first_visit(visit, text_of(index)))
        return;
    if (inspect_try_index(visit->client, index, &facts, &error))
        report_index(visit->check, index, &facts);
    else
        check_report(visit->check, FINDING_PROBLEM, "index %s takes no writes: %s", index,
                     error.text);
}

static void check_listed_indexes(struct visit *visit)
{
    const struct strings *listed = &visit->check->settings->sink.indexes;
    for (size_t i = 0; i < listed->count; i++)
        if (!text_has(text_of(listed->items[i]), '*'))
            check_index(visit, listed->items[i]);
}

static void check_indexes(struct check *check, struct sync_client *client)
{
    struct visit visit = {.check = check, .client = client};
    struct target target;
    for (size_t i = 0; i < check->settings->queue_count; i++) {
        for (size_t at = 0; writes_next_target(&check->settings->queues[i], &at, &target);) {
            if (target.is_prefix)
                check_listed_indexes(&visit);
            else
                check_index(&visit, target.name.data);
        }
    }
    buffer_free(&visit.visited);
}

void check_engine(struct check *check)
{
    struct error error;
    const char *description;
    struct sync_client *client = sync_client_create(NULL, &check->settings->sink, &error);
    if (client != NULL && inspect_identify(client, &description, &error)) {
        check_report(check, FINDING_FINE, "engine: %s", description);
        check_indexes(check, client);
    } else {
        check_report(check, FINDING_PROBLEM, "engine: %s", error.text);
    }
    sync_client_destroy(client);
}
