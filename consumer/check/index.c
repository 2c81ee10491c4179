/* Whether the queues' writes suit what an index's name stands for. */
#include "check/check.h"

/* A use that may reach the subject. */
struct meeting {
    struct check *check;
    const struct examined *subject;
    const struct use *use;
};

/* What may not be reached at all, such as one index of a pattern, fails no check. */
static enum finding judge(const struct meeting *meeting, bool cannot_work)
{
    const struct examined *subject = meeting->subject;
    const bool is_sure = use_names(meeting->use, subject->index) && !subject->is_partial &&
                         (!meeting->use->target.is_prefix || subject->scratch != NULL);
    return cannot_work && is_sure ? FINDING_PROBLEM : FINDING_WARNING;
}

static void report(const struct meeting *meeting, bool cannot_work, const char *words)
{
    check_report(meeting->check, judge(meeting, cannot_work), "queue %s: %s %s",
                 meeting->use->queue->group, meeting->subject->shown, words);
}

static void check_ops(const struct meeting *meeting)
{
    const struct index_facts *facts = &meeting->subject->facts;
    const struct use *use = meeting->use;
    const bool overwrites =
        use_has_op(use, "index") || use_has_op(use, "update") || use_has_op(use, "delete");
    /* A rule may leave nothing to the mapping's own op. */
    if (facts->append_only && overwrites)
        report(meeting, !writes_name_op(use->queue, "create"),
               "stands for a data stream, which takes only the op create; set mapping.op");
    if (facts->time_series)
        report(meeting, false,
               "is a time series, where a document with the dimensions and time of another is "
               "dropped as existing; make those unique");
    if (facts->source_is_off && use_has_op(use, "update"))
        report(meeting, true, "keeps no _source, so it cannot take an update; use the op index");
    if ((facts->source_is_off || facts->append_only) && template_is_set(use->shape.version_field) &&
        use->shape.where.count == 0)
        report(meeting, true,
               "cannot give a document by its id, which mapping.version_field needs");
    if (facts->source_is_partial && use_has_op(use, "update"))
        report(meeting, false,
               "keeps fields out of _source, so each update erases them; use the op index");
    if (facts->spans_indexes && !text_has(text_of(meeting->subject->index), '*') &&
        use_has_ids(use) && overwrites)
        report(meeting, false,
               "is an alias of several indexes, and a write or delete reaches only one, so a "
               "document in another stays as it is; give it one index");
}

static void check_routing(const struct meeting *meeting)
{
    const struct index_facts *facts = &meeting->subject->facts;
    const struct mapping_settings *mapping = &meeting->use->queue->mapping;
    const bool routes = template_is_set(meeting->use->shape.routing);
    if (facts->needs_routing && facts->routing == NULL && !routes && mapping->format != FORMAT_BULK)
        report(meeting, mapping->rules.count == 0, "requires a routing; set mapping.routing");
    if (facts->routing != NULL && routes)
        report(
            meeting, false,
            "is an alias with a routing, and refuses writes with another; remove mapping.routing");
}

/* `name` is a field or a pointer. A pipeline may yet take the field away. */
static void check_added_field(const struct meeting *meeting, const char *setting, const char *name)
{
    const struct index_facts *facts = &meeting->subject->facts;
    const struct text whole = text_of(name + (name[0] == '/'));
    const struct text top = text_first(whole, strcspn(whole.data, "/."));
    const bool has_pipeline = template_is_set(meeting->use->shape.pipeline) ||
                              facts->default_pipeline != NULL || facts->final_pipeline != NULL;
    if (!strings_have(&facts->only_fields, whole) && !strings_have(&facts->only_fields, top) &&
        !text_has(top, '*'))
        report(meeting, !has_pipeline,
               arena_format(&meeting->check->arena,
                            "is strict, and lacks the field %s, which %s writes; define it", name,
                            setting));
}

static bool makes_fingerprints(const struct meeting *meeting)
{
    return text_of(meeting->use->queue->mapping.fingerprint.field).size > 0 &&
           !meeting->check->engine->skips_unchanged;
}

static void check_added_fields(const struct meeting *meeting)
{
    const struct shape_settings *shape = &meeting->use->shape;
    if (meeting->subject->facts.only_fields.items == NULL || writes_only_deletes(shape))
        return;
    if (use_versioning(meeting->use, meeting->check->engine) == VERSIONED_BY_FIELD)
        check_added_field(meeting, "mapping.version_field", shape->version_field.text);
    if (makes_fingerprints(meeting))
        check_added_field(meeting, "mapping.fingerprint_field",
                          meeting->use->queue->mapping.fingerprint.field);
    for (size_t i = 0; i < shape->set.count; i++)
        if (!shape->set.items[i].optional)
            check_added_field(meeting, "mapping.set", shape->set.items[i].name);
}

/* For an index that awaits its definition, only that can tell whether the field will be there. */
static void check_matched_field(const struct meeting *meeting, const char *field)
{
    struct check *check = meeting->check;
    const struct examined *subject = meeting->subject;
    const char *asked = subject->scratch != NULL ? subject->scratch : subject->index;
    const char *queue = meeting->use->queue->group;
    struct error error;
    const enum field_match match =
        check->engine->inspect->try_field(check->catalog.client, asked, field, &error);
    if (match == FIELD_INEXACT)
        check_report(check, judge(meeting, true), "queue %s: in %s, %s", queue, subject->shown,
                     error.text);
    else if (match == FIELD_UNKNOWN && !subject->awaits_definition)
        check_report(check, FINDING_WARNING,
                     "queue %s: %s %s, so where may not be able to match %s; define it first",
                     queue, subject->shown,
                     subject->facts.exists ? "does not show the field" : "does not exist", field);
}

/* A message may choose an op that reads, but none need do so. */
static bool must_read(const struct use *use, const struct engine *engine)
{
    const struct shape_settings *shape = &use->shape;
    return shape->where.count > 0 || template_is_set(shape->version_field) ||
           (!engine->checks_existence && use_looks_up(use));
}

static void check_reading(struct check *check, const struct examined *subject)
{
    if (subject->scratch != NULL || text_has(text_of(subject->index), '*') ||
        !check->engine->inspect->forbids_reading(check->catalog.client, subject->index))
        return;
    const size_t problems = check->problem_count;
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++) {
        const struct meeting meeting = {.check = check, .subject = subject, .use = use};
        if (!use_may_reach(use, subject->index))
            continue;
        if (must_read(use, check->engine))
            report(&meeting, true, "may not be read, which these writes need; grant read on it");
        else if (makes_fingerprints(&meeting))
            report(&meeting, false,
                   "may not be read, so mapping.fingerprint_field skips nothing; grant read on it");
    }
    if (check->problem_count == problems)
        check_report(check, FINDING_FINE,
                     "index %s may not be read, which rules out verify, diff, explain, reindex and "
                     "writes that read first",
                     subject->index);
}

void check_suits(struct check *check, const struct examined *subject)
{
    for (const struct use *use = check->uses; use < check->uses + check->use_count; use++) {
        const struct meeting meeting = {.check = check, .subject = subject, .use = use};
        if (!use_may_reach(use, subject->index))
            continue;
        check_ops(&meeting);
        check_routing(&meeting);
        check_added_fields(&meeting);
        for (size_t i = 0; i < use->shape.where.count; i++)
            check_matched_field(&meeting, use->shape.where.items[i].name);
    }
    check_reading(check, subject);
    check_piped_updates(check, subject);
    check_translog(check, subject);
}

void check_translog(struct check *check, const struct examined *subject)
{
    if (subject->facts.async_translog)
        check_report(check, FINDING_WARNING,
                     "%s has an asynchronous translog, so a crash of the engine loses acked "
                     "writes; set index.translog.durability to request",
                     subject->shown);
}
