#include "pipeline/journal.h"

#include "common/os/clock.h"

/* Like LOG, for what can come in floods. */
#define COMPLAIN(journal, now, level, ...)                                                         \
    COMPLAIN_FIELDS(journal, now, level, __VA_ARGS__, (struct log_field){0})
#define COMPLAIN_FIELDS(journal, now, level, message, ...)                                         \
    complain(journal, now, level, message, (const struct log_field[]){__VA_ARGS__})

static void complain(struct journal *journal, int64_t now, enum log_level level,
                     const char *message, const struct log_field *fields)
{
    if (level == LOG_DEBUG || journal->log.level == LOG_DEBUG ||
        repeats_allow(&journal->repeats, &journal->log, level, message, now))
        log_write(&journal->log, level, message, fields);
}

void journal_subscribed(struct journal *journal, const char *url, int64_t prefetch)
{
    journal->broker_fault.text[0] = '\0';
    LOG(&journal->log, LOG_INFO, "subscribed", FIELD_STRING("broker", url),
        FIELD_NUMBER("prefetch", prefetch));
}

void journal_lost(struct journal *journal, bool was_subscribed, const char *error, int64_t now)
{
    journal->reconnects++;
    error_set(&journal->broker_fault, "%s", error);
    COMPLAIN(journal, now, LOG_WARN,
             was_subscribed ? "subscription lost; reconnecting" : "cannot subscribe; retrying",
             FIELD_STRING("error", error));
}

/* One or two are late behind a run of large deliveries, or after a pause. */
void journal_lease(struct journal *journal, bool held, int64_t delay, int64_t now)
{
    journal->late_answers = held ? 0 : journal->late_answers + (delay >= SECOND);
    if (held)
        journal->broker_fault.text[0] = '\0';
    if (journal->late_answers < 3)
        return;
    error_set(&journal->broker_fault, "the queue's leader takes over a second to answer");
    COMPLAIN(journal, now, LOG_WARN, "waiting for the lease; the queue's leader answers too slowly",
             FIELD_NUMBER("ms", delay / MILLISECOND));
}

void journal_timed_out(struct journal *journal, const char *error, int64_t now)
{
    journal_lost(journal, true, error, now);
    COMPLAIN(journal, now, LOG_ERROR,
             "the broker took unacked messages back, as at its consumer timeout",
             FIELD_STRING("advice", "raise that timeout above the time that a write takes, and set "
                                    "queue.consumer_timeout to the same"));
}

void journal_disorder(struct journal *journal, int64_t now)
{
    COMPLAIN(journal, now, LOG_ERROR, "returned messages came out of order",
             FIELD_STRING("cause", "a consumer had a smaller prefetch than the one before it"),
             FIELD_STRING("advice", "older writes may have replaced newer ones; republish"));
}

void journal_batch(struct journal *journal, const struct batch_report *report, int64_t now)
{
    if (report->messages == 0)
        return;
    journal->stored += report->messages - report->parked;
    histogram_add(&journal->batch_messages, (int64_t)report->messages, 1);
    histogram_add(&journal->time_to_stored, now - report->opened_at, MILLISECOND);
    LOG(&journal->log, LOG_INFO, "batch stored", FIELD_NUMBER("messages", report->messages),
        FIELD_NUMBER("stored", report->stored), FIELD_NUMBER("replaced", report->replaced),
        FIELD_NUMBER("refused", report->refused), FIELD_NUMBER("bytes", report->bytes),
        FIELD_NUMBER("ms", (now - report->opened_at) / MILLISECOND));
}

void journal_requeue(struct journal *journal, const struct requeue_report *report, size_t behind,
                     int64_t now)
{
    if (report->messages + behind == 0)
        return;
    journal->requeued += report->messages + behind;
    journal->requeues[report->cause]++;
    COMPLAIN(journal, now, LOG_WARN, "batch requeued",
             FIELD_NUMBER("messages", report->messages + behind),
             FIELD_STRING("cause", requeue_cause_name(report->cause)),
             report->cause == CAUSE_REFUSAL ? FIELD_TEXT("error", report->error)
                                            : (struct log_field){0});
}

/* Returns how many are of that kind, and the place of the first. */
static size_t find_verdicts(const struct request *request, const struct verdict *verdicts,
                            bool (*is_of_kind)(enum verdict_kind), size_t *first)
{
    size_t count = 0;
    for (size_t i = request->count; i-- > 0;) {
        if (is_of_kind(verdicts[i].kind)) {
            count++;
            *first = i;
        }
    }
    return count;
}

static void journal_write(struct journal *journal, const struct request *request,
                          const struct verdict *verdicts, int64_t now)
{
    size_t count, first = 0;
    histogram_add(&journal->request_time, now - request->sent_at, MILLISECOND);
    if ((count = find_verdicts(request, verdicts, verdict_is_retry, &first)) > 0) {
        journal->retries += count;
        error_set(&journal->engine_fault, "%.*s", TEXT_ARGS(verdicts[first].error));
        COMPLAIN(journal, now, LOG_WARN, "write failed; retrying",
                 FIELD_NUMBER("operations", count),
                 FIELD_TEXT("index", request->operations[first]->index),
                 FIELD_TEXT("error", verdicts[first].error));
    }
    if (verdicts[0].kind == VERDICT_UNSENT)
        COMPLAIN(journal, now, LOG_INFO, "write withheld; the lease ran out",
                 FIELD_NUMBER("operations", request->count));
    if ((count = find_verdicts(request, verdicts, verdict_is_unclear, &first)) > 0)
        COMPLAIN(journal, now, request->isolated ? LOG_DEBUG : LOG_WARN, "write failed; splitting",
                 FIELD_NUMBER("operations", count),
                 FIELD_TEXT("index", request->operations[first]->index),
                 FIELD_TEXT("error", verdicts[first].error));
}

void journal_reply(struct journal *journal, const struct request *request,
                   const struct verdict *verdicts, int64_t now)
{
    if (request->kind == REQUEST_WRITE) {
        journal_write(journal, request, verdicts, now);
    } else if (!verdict_passes_probe(verdicts[0].kind)) {
        error_set(&journal->engine_fault, "%.*s", TEXT_ARGS(verdicts[0].error));
        COMPLAIN(journal, now, LOG_WARN, "waiting for the engine",
                 FIELD_TEXT("error", verdicts[0].error));
    }
}

void journal_parking(struct journal *journal, const struct parking *parking, const char *failure,
                     int64_t now)
{
    const struct log_field reason = FIELD_STRING("reason", reason_name(parking->reason));
    error_set(&journal->parking_fault, "%s", failure != NULL ? failure : "");
    journal->parked[parking->reason] += failure == NULL;
    if (failure == NULL)
        COMPLAIN(journal, now, LOG_WARN, "message parked", reason,
                 FIELD_TEXT("error", parking->error));
    else
        COMPLAIN(journal, now, LOG_ERROR, "cannot park; the message stays unacked", reason,
                 FIELD_STRING("error", failure));
}

void journal_left(struct journal *journal, const struct parking *parking, int64_t now)
{
    const struct attribute offset =
        message_attribute(parking->message, ATTRIBUTE_HEADER, TEXT(STREAM_OFFSET_HEADER));
    journal->parked[parking->reason]++;
    COMPLAIN(journal, now, LOG_WARN, "message parked",
             offset.type != JSON_ABSENT ? FIELD_TEXT("offset", offset.value)
                                        : FIELD_NUMBER("line", parking->message->tag),
             FIELD_STRING("reason", reason_name(parking->reason)),
             FIELD_TEXT("error", parking->error));
}

uint64_t journal_count_parked(const struct journal *journal)
{
    uint64_t count = 0;
    for (size_t i = 0; i < REASON_COUNT; i++)
        count += journal->parked[i];
    return count;
}

uint64_t journal_count_settled(const struct journal *journal)
{
    return journal->stored + journal->skipped + journal_count_parked(journal);
}
