#include "verify/newer.h"

static void on_entry(void *context, const struct journal_entry *entry)
{
    struct newer *newer = context;
    struct journal_entry renamed = *entry;
    renamed.index = text_of(newer->runtime->index);
    if (runtime_is_named(newer->runtime, entry->index))
        journal_changes_add(&newer->changes, &renamed);
}

bool newer_open(struct newer *newer, const struct source_job *job, int64_t time,
                struct error *error)
{
    const bool is_dated = job->options->as_of != 0;
    const struct journal_search search = {
        .since = time, .for_copies = true, .visit = on_entry, .context = newer};
    *newer = (struct newer){.runtime = job->runtime,
                            .source.as_of = time,
                            .is_needed = is_dated && !job->options->allow_gaps};
    return job->runtime->settings->sink.journal == NULL || !(is_dated || job->is_live) ||
           history_open(&newer->history, job->runtime, search, error);
}

bool newer_read(struct newer *newer, int64_t deadline, struct error *error)
{
    newer->history.deadline = deadline;
    if (newer->history.reader == NULL || history_read(&newer->history, error)) {
        newer->is_needed = false;
        return true;
    }
    history_close(&newer->history);
    if (newer->is_needed || newer->runtime->interrupted)
        return false;
    LOG(&newer->runtime->log, LOG_WARN, "going on without the journal",
        FIELD_STRING("error", error->text));
    return true;
}

/* Any change wins, whatever its version. That of a repair's delete is only the stored one, and a
 * delete by `where` leaves the version as it was. */
bool newer_includes(struct newer *newer, const struct operation *wanted, bool *included,
                    struct error *error)
{
    const struct operation copy = {.kind = wanted->kind,
                                   .index = text_of(newer->runtime->index),
                                   .id = wanted->id,
                                   .routing = wanted->routing,
                                   .document = wanted->document,
                                   .origin = &newer->source};
    enum judgement judgement;
    if (!journal_changes_judge(&newer->changes, &copy, &judgement, error))
        return false;
    *included = judgement != JUDGED_WRITE;
    return true;
}

void newer_close(struct newer *newer)
{
    history_close(&newer->history);
    journal_changes_free(&newer->changes);
}
