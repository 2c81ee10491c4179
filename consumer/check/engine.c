/* Whether the engine answers, and takes writes on each index that is named in full. */
#include "check/check.h"
#include "engine/inspector.h"
#include "settings/writes.h"

struct tour {
    struct checkup *checkup;
    struct inspector *inspector;
    struct buffer visited; /* A struct text for each index. */
};

static void report_index(struct checkup *checkup, const char *index,
                         const struct index_facts *facts)
{
    if (!facts->exists)
        checkup_report(checkup, FINDING_FINE,
                       "index %s does not exist yet; the engine creates it on the first write",
                       index);
    else if (facts->primary_key != NULL)
        checkup_report(checkup, FINDING_FINE, "index %s, with the primary key %s", index,
                       facts->primary_key);
    else
        checkup_report(checkup, FINDING_FINE, "index %s", index);
    if (facts->async_translog)
        checkup_report(checkup, FINDING_WARNING,
                       "index %s has an asynchronous translog, so a crash of the engine loses "
                       "acked writes; set index.translog.durability to request",
                       index);
}

static bool is_first_visit(struct tour *tour, struct text index)
{
    const struct text *visited = (const void *)tour->visited.data;
    for (size_t i = 0; i < tour->visited.size / sizeof(index); i++)
        if (text_equal(visited[i], index))
            return false;
    buffer_append_item(&tour->visited, &index, sizeof(index));
    return true;
}

static void check_index(struct tour *tour, const char *index)
{
    struct index_facts facts;
    struct error error;
    if (!is_first_visit(tour, text_of(index)))
        return;
    if (inspector_try_index(tour->inspector, index, &facts, &error))
        report_index(tour->checkup, index, &facts);
    else
        checkup_report(tour->checkup, FINDING_PROBLEM, "index %s takes no writes: %s", index,
                       error.text);
}

static void check_listed_indexes(struct tour *tour)
{
    const struct strings *listed = &tour->checkup->settings->sink.indexes;
    for (size_t i = 0; i < listed->count; i++)
        if (!text_has(text_of(listed->items[i]), '*'))
            check_index(tour, listed->items[i]);
}

static void check_indexes(struct checkup *checkup, struct inspector *inspector)
{
    struct tour tour = {.checkup = checkup, .inspector = inspector};
    struct target target;
    for (size_t i = 0; i < checkup->settings->queue_count; i++) {
        for (size_t at = 0; writes_next_target(&checkup->settings->queues[i], &at, &target);) {
            if (target.is_prefix)
                check_listed_indexes(&tour);
            else
                check_index(&tour, target.name.data);
        }
    }
    buffer_free(&tour.visited);
}

void checkup_engine(struct checkup *checkup)
{
    struct error error;
    const char *description;
    struct inspector *inspector = inspector_create(&checkup->settings->sink, &error);
    if (inspector != NULL && inspector_identify(inspector, &description, &error)) {
        checkup_report(checkup, FINDING_FINE, "engine: %s", description);
        check_indexes(checkup, inspector);
    } else {
        checkup_report(checkup, FINDING_PROBLEM, "engine: %s", error.text);
    }
    if (inspector != NULL)
        inspector_destroy(inspector);
}
