/* Reads the index against what the source says. The deletes are found before the missing documents,
 * and are written in that order. A document that has moved to another routing may be on the same
 * shard, where a later delete of the old copy would remove the new one. */
#include "common/os/progress.h"
#include "settings/declarations.h"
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

static bool is_scoped(const struct verification *verification)
{
    return verification->options->scope.size > 0;
}

/* Either side may match, since the scope's own field may be what has drifted. */
static bool is_in_scope(struct verification *verification, struct text wanted, struct text stored,
                        bool *inside, struct error *error)
{
    *inside = !is_scoped(verification);
    return queries_match(&verification->scope, TEXT(""), stored, 0, inside, error) &&
           (*inside || queries_match(&verification->scope, TEXT(""), wanted, 0, inside, error));
}

static bool visit_stored(void *context, const struct scanned *stored, struct error *error)
{
    struct survey *survey = context;
    struct verification *verification = survey->verification;
    enum mention mention;
    struct operation wanted;
    bool inside;
    progress_show(&survey->progress, survey->scan.seen, survey->scan.total);
    if (verification->runtime->interrupted)
        return FAIL(error, "stopped by a signal");
    if (!changes_check(&verification->changes, error) ||
        !expected_tick(&verification->expected, stored->id, stored->routing, &mention, &wanted,
                       error) ||
        !is_in_scope(verification, wanted.document, stored->document, &inside, error))
        return false;
    if (!inside || mention == MENTION_TICKED) /* A scan may repeat a document. */
        return true;
    verification->result->documents++;
    if (mention != MENTION_FOUND && !lists_all(&verification->expected))
        return true;
    struct finding finding = drift_find(&survey->drift, &wanted, stored);
    if (mention == MENTION_NONE && verification->sharing.reason != NULL &&
        !is_scoped(verification)) {
        finding.keeps = true;
        finding.writes = false;
    }
    verification->result->same += finding.kind == DIFFERENCE_NONE;
    return finding.kind == DIFFERENCE_NONE ||
           findings_push(&verification->findings, &finding, error);
}

static bool visit_missing(void *context, const struct operation *wanted, struct error *error)
{
    struct verification *verification = context;
    const struct finding finding = {.kind = DIFFERENCE_MISSING, .repair = *wanted, .writes = true};
    bool inside;
    return is_in_scope(verification, wanted->document, TEXT(""), &inside, error) &&
           (!inside || findings_push(&verification->findings, &finding, error));
}

static bool open_scope(struct verification *verification, struct error *error)
{
    const struct query query = {.fields = verification->options->scope};
    return !is_scoped(verification) || queries_add(&verification->scope, &query, 1, error);
}

/* A misspelt scope would find nothing wrong, for ever. */
static bool check_scope(const struct verification *verification, struct error *error)
{
    return !is_scoped(verification) || verification->result->documents > 0 ||
           verification->findings.spool.count > 0 ||
           FAIL(error, "no document of the source or of %s matches --scope",
                verification->runtime->index);
}

/* A scope says whose the documents are, but not that no other queue adds fields to them. */
static bool keeps_fields(const struct verification *verification)
{
    return is_scoped(verification) ? verification->sharing.has_updates
                                   : verification->sharing.reason != NULL;
}

/* Of every queue, since a whole document from the source may carry any of these fields. */
static struct strings list_version_fields(const struct runtime *runtime, struct buffer *names)
{
    const struct queue_settings *queue;
    struct shape_settings shape;
    for (size_t i = 0; (queue = settings_queue_at(runtime->settings, i)) != NULL; i++) {
        if (!runtime_is_fed_by(runtime, queue))
            continue;
        for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
            if (template_is_set(shape.version_field))
                buffer_append_item(names, &shape.version_field.text, sizeof(const char *));
    }
    return (struct strings){.items = (void *)names->data,
                            .count = names->size / sizeof(const char *)};
}

/* A write that changes only what fingerprints ignore is skipped, so those fields may differ. */
static bool ignore_fingerprints(struct runtime *runtime, struct field_paths *ignored,
                                struct error *error)
{
    const struct queue_settings *queue;
    const char *field;
    bool good = true;
    if (runtime->engine->skips_unchanged)
        return true;
    for (size_t at = 0;
         good && (field = declarations_next_fingerprint_field(
                      &runtime->settings->sink, text_of(runtime->index), &at)) != NULL;)
        good = edits_add_paths(&(struct strings){&field, 1}, &runtime->arena, ignored, error);
    for (size_t i = 0; good && (queue = settings_queue_at(runtime->settings, i)) != NULL; i++)
        if (runtime_is_fed_by(runtime, queue) && text_of(queue->mapping.fingerprint.field).size > 0)
            good = edits_add_paths(&queue->mapping.fingerprint.ignore, &runtime->arena, ignored,
                                   error);
    return good;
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
                  .has_pipeline = verification->has_pipeline,
                  .keeps_fields = keeps_fields(verification)},
    };
    const struct scan_visitor visitor = {
        .visit = visit_stored, .restart = restart, .context = &survey};
    int64_t count;
    progress_begin(&survey.progress, &runtime->log, "comparing");
    /* Counting refreshes, and unlike the scan it fails if it cannot. */
    const bool good =
        ignore_fingerprints(runtime, &survey.drift.ignored, error) &&
        open_scope(verification, error) &&
        runtime_count_index(runtime, runtime->index, &count, error) &&
        scan_open(&survey.scan, error) && scan_read(&survey.scan, &visitor, error) &&
        expected_find_missing(&verification->expected, visit_missing, verification, error) &&
        check_scope(verification, error);
    progress_end(&survey.progress);
    drift_free(&survey.drift);
    buffer_free(&names);
    return good;
}

/* The journal comes first, so what it knows of a live change, the catch-up knows too. It may take
 * only a part of the time, as the run can do without it. */
bool survey_catch_up(struct verification *verification, int64_t deadline, struct error *error)
{
    const int64_t now = clock_now();
    return newer_read(&verification->newer, now + (deadline - now) / 4, error) &&
           changes_catch_up(&verification->changes, deadline, error);
}

static void count_as(struct verify_result *result, enum difference kind,
                     const struct finding *finding)
{
    struct buffer *fields = tally_add(&result->tally, kind, finding->repair.id, false);
    if (fields != NULL)
        buffer_append(fields, finding->fields);
}

/* A finding that a change has touched is counted, and becomes one of DIFFERENCE_NONE. */
static bool pop(struct verification *verification, struct finding *finding, struct error *error)
{
    struct verify_result *result = verification->result;
    bool touched, outdated = false;
    if (!findings_pop(&verification->findings, finding, error) ||
        !changes_include(&verification->changes, &finding->repair, finding->stored, &touched,
                         error) ||
        (!touched && !newer_includes(&verification->newer, &finding->repair, &outdated, error)))
        return false;
    result->skipped += touched;
    result->outdated += outdated;
    if (outdated)
        count_as(result, DIFFERENCE_NEWER, finding);
    if (touched || outdated)
        *finding = (struct finding){.kind = DIFFERENCE_NONE};
    return true;
}

bool survey_take_finding(struct verification *verification, struct finding *finding,
                         struct error *error)
{
    if (!pop(verification, finding, error))
        return false;
    verification->result->kept += finding->keeps;
    if (finding->kind != DIFFERENCE_NONE)
        count_as(verification->result, finding->kind, finding);
    return true;
}

bool survey_review(struct verification *verification, struct error *error)
{
    struct findings *findings = &verification->findings;
    for (size_t left = findings->spool.count; left > 0; left--) {
        struct finding finding;
        if (!pop(verification, &finding, error) ||
            (finding.kind != DIFFERENCE_NONE && !findings_push(findings, &finding, error)))
            return false;
        verification->deletes += finding.kind == DIFFERENCE_EXTRA && finding.writes;
        verification->doubled += finding.is_doubled;
    }
    return true;
}
