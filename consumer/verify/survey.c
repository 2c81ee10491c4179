/* Reads the index against what the source says. The deletes are found before the missing documents,
 * and are written in that order. A document that has moved to another routing may be on the same
 * shard, where a later delete of the old copy would remove the new one. */
#include "common/os/progress.h"
#include "settings/writes.h"
#include "verify/steps.h"

struct survey {
    struct verification *verification;
    struct scan scan;
    struct drift drift;
    struct progress progress;
};

static void restart(void *context)
{
    struct verification *verification = ((struct survey *)context)->verification;
    expected_begin_round(&verification->expected);
    findings_clear(&verification->findings);
    verification->result->documents = verification->result->same = 0;
}

/* A source that only changes or deletes documents does not say which ones should exist. */
static bool lists_all(const struct expected *expected)
{
    return expected->makes_documents || !expected->has_operations;
}

static bool visit_stored(void *context, const struct scanned *stored, struct error *error)
{
    struct survey *survey = context;
    struct verification *verification = survey->verification;
    enum mention mention;
    struct operation wanted;
    progress_show(&survey->progress, survey->scan.seen, survey->scan.total);
    if (verification->runtime->interrupted)
        return FAIL(error, "stopped by a signal");
    if (!changes_check(&verification->changes, error) ||
        !expected_tick(&verification->expected, stored->id, stored->routing, &mention, &wanted,
                       error))
        return false;
    if (mention == MENTION_TICKED) /* A scan may repeat a document. */
        return true;
    verification->result->documents++;
    if (mention != MENTION_FOUND && !lists_all(&verification->expected))
        return true;
    const struct finding finding = drift_find(&survey->drift, &wanted, stored);
    verification->result->same += finding.kind == DIFFERENCE_NONE;
    return finding.kind == DIFFERENCE_NONE ||
           findings_push(&verification->findings, &finding, error);
}

/* Of every queue, since a whole document from the source may carry any of these fields. */
static struct strings list_version_fields(const struct runtime *runtime, struct buffer *names)
{
    const struct queue_settings *queue;
    struct shape_settings shape;
    for (size_t i = 0; (queue = settings_queue_at(runtime->settings, i)) != NULL; i++) {
        if (!writes_may_reach(queue, &runtime->settings->sink, runtime->index))
            continue;
        for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
            if (text_of(shape.version_field.text).size > 0)
                buffer_append_item(names, &shape.version_field.text, sizeof(const char *));
    }
    return (struct strings){.items = (void *)names->data,
                            .count = names->size / sizeof(const char *)};
}

bool survey_index(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    struct buffer names = {0};
    struct survey survey = {
        .verification = verification,
        .scan = {.client = runtime->catalog.client,
                 .index = runtime->index,
                 .log = &runtime->settings->log,
                 .tolerates_writes = true},
        .drift = {.scan = &survey.scan,
                  .merges_objects = runtime->engine->merges_objects,
                  .ignored = verification->options->ignored,
                  .version_fields = list_version_fields(runtime, &names),
                  .has_pipeline = verification->has_pipeline},
    };
    const struct scan_visitor visitor = {
        .visit = visit_stored, .restart = restart, .context = &survey};
    int64_t count;
    progress_begin(&survey.progress, &runtime->log, "comparing");
    /* Counting refreshes, and unlike the scan it fails if it cannot. */
    const bool good =
        runtime_count_index(runtime, runtime->index, &count, error) &&
        scan_open(&survey.scan, error) && scan_read(&survey.scan, &visitor, error) &&
        expected_find_missing(&verification->expected, &verification->findings, error);
    progress_end(&survey.progress);
    drift_free(&survey.drift);
    buffer_free(&names);
    return good;
}

/* A finding that a live change has touched gets the kind DIFFERENCE_NONE. */
static bool pop(struct verification *verification, struct finding *finding, struct error *error)
{
    bool touched;
    if (!findings_pop(&verification->findings, finding, error) ||
        !changes_include(&verification->changes, &finding->repair, finding->stored, &touched,
                         error))
        return false;
    verification->result->skipped += touched;
    if (touched)
        finding->kind = DIFFERENCE_NONE;
    return true;
}

bool survey_take_finding(struct verification *verification, struct finding *finding,
                         struct error *error)
{
    struct buffer *fields;
    if (!pop(verification, finding, error))
        return false;
    if (finding->kind != DIFFERENCE_NONE &&
        (fields = tally_add(&verification->result->tally, finding->kind, finding->repair.id,
                            false)) != NULL)
        buffer_append(fields, finding->fields);
    return true;
}

bool survey_count_deletes(struct verification *verification, int64_t *deletes, struct error *error)
{
    struct findings *findings = &verification->findings;
    *deletes = 0;
    for (size_t left = findings->spool.count; left > 0; left--) {
        struct finding finding;
        if (!pop(verification, &finding, error) ||
            (finding.kind != DIFFERENCE_NONE && !findings_push(findings, &finding, error)))
            return false;
        *deletes += finding.kind == DIFFERENCE_EXTRA;
    }
    return true;
}
