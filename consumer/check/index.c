/* Whether the queues' writes suit what an index's name stands for. */
#include "check/check.h"

/* One shape of a queue's writes that may reach the index. */
struct use {
    struct check *check;
    const char *index;
    const struct queue_settings *queue;
    struct shape_settings shape;
    bool is_sure; /* The shape names this very index. */
    size_t queue_position, shape_position;
};

static void report(const struct use *use, bool cannot_work, const char *words)
{
    check_report(use->check, cannot_work && use->is_sure ? FINDING_PROBLEM : FINDING_WARNING,
                 "queue %s: %s %s", use->queue->group, use->index, words);
}

static bool has_op(const struct use *use, const char *op)
{
    return use->queue->mapping.format != FORMAT_BULK && writes_name(use->shape.op, op);
}

static void check_ops(const struct use *use, const struct index_facts *facts)
{
    const bool changes = has_op(use, "update") || has_op(use, "delete");
    /* A rule may leave nothing to the mapping's own op. */
    if (facts->append_only && (has_op(use, "index") || changes))
        report(use, !writes_name_op(use->queue, "create"),
               "stands for a data stream, which takes only the op create; set mapping.op");
    if (facts->time_series)
        report(use, false,
               "is a time series, where a document with the dimensions and time of another is "
               "dropped as existing; make those unique");
    if (facts->source_is_off && has_op(use, "update"))
        report(use, true, "keeps no _source, so it cannot take an update; use the op index");
    if ((facts->source_is_off || facts->append_only) &&
        text_of(use->shape.version_field.text).size > 0)
        report(use, true, "cannot give a document by its id, which mapping.version_field needs");
    if (facts->source_is_partial && has_op(use, "update"))
        report(use, false,
               "keeps fields out of _source, so each update erases them; use the op index");
    if (facts->spans_indexes && !text_has(text_of(use->index), '*') &&
        writes_have_ids(use->queue) && (has_op(use, "index") || changes))
        report(use, false,
               "is an alias of several indexes, and a write or delete reaches only one, so a "
               "document in another stays as it is; give it one index");
}

static void check_routing(const struct use *use, const struct index_facts *facts)
{
    const bool routes = text_of(use->shape.routing.text).size > 0;
    if (facts->needs_routing && !facts->gives_routing && !routes &&
        use->queue->mapping.format != FORMAT_BULK)
        report(use, use->queue->mapping.rules.count == 0,
               "requires a routing; set mapping.routing");
    if (facts->gives_routing && routes)
        report(
            use, false,
            "is an alias with a routing, and refuses writes with another; remove mapping.routing");
}

/* Either name may be a pattern: logs-{/day} may reach logs-*, and also logs-2026. */
static bool may_reach(const struct shape_settings *shape, const char *index)
{
    const struct text name = text_of(shape->index.text);
    const size_t fixed = strcspn(name.data, "{*");
    if (fixed == name.size)
        return text_is(name, index);
    const size_t known = strcspn(index, "*");
    return (known >= fixed || index[known] == '*') &&
           strncmp(name.data, index, SMALLER(fixed, known)) == 0;
}

/* Steps through the uses of an index. Set `check` and `index`, and zero the rest. */
static bool next_use(struct use *use)
{
    const struct settings *settings = use->check->settings;
    for (; use->queue_position < settings->queue_count; use->queue_position++) {
        use->queue = &settings->queues[use->queue_position];
        while (!check_skips_queue(use->queue) &&
               writes_next_shape(use->queue, &use->shape_position, &use->shape)) {
            use->is_sure = text_is(text_of(use->shape.index.text), use->index);
            if (may_reach(&use->shape, use->index))
                return true;
        }
        use->shape_position = 0;
    }
    return false;
}

static void check_fields(const struct use *use, bool exists)
{
    for (size_t i = 0; i < use->shape.where.count; i++) {
        const char *field = use->shape.where.items[i].name;
        struct error error;
        const enum field_match match =
            use->check->engine->inspect->try_field(use->check->client, use->index, field, &error);
        if (match == FIELD_INEXACT)
            check_report(use->check, use->is_sure ? FINDING_PROBLEM : FINDING_WARNING,
                         "queue %s: in %s, %s", use->queue->group, use->index, error.text);
        else if (match == FIELD_UNKNOWN)
            check_report(use->check, FINDING_WARNING,
                         "queue %s: %s %s, so where may not be able to match %s; define it first",
                         use->queue->group, use->index,
                         exists ? "does not show the field" : "does not exist", field);
    }
}

bool check_index_suits(struct check *check, const char *index, const struct index_facts *facts)
{
    bool uses_default = false;
    for (struct use use = {.check = check, .index = index}; next_use(&use);) {
        check_ops(&use, facts);
        check_routing(&use, facts);
        uses_default |=
            text_of(use.shape.pipeline.text).size == 0 && !writes_name(use.shape.op, "delete");
    }
    for (struct use use = {.check = check, .index = index}; next_use(&use);)
        check_fields(&use, facts->exists);
    return uses_default;
}
