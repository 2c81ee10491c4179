#include "pipeline/journal.h"

#include "common/clock.h"

void journal_batch(const struct log *log, const struct batch_report *report, int64_t now)
{
    if (report->messages > 0)
        LOG(log, LOG_INFO, "batch stored", FIELD_NUMBER("messages", report->messages),
            FIELD_NUMBER("stored", report->stored), FIELD_NUMBER("replaced", report->replaced),
            FIELD_NUMBER("refused", report->refused), FIELD_NUMBER("bytes", report->bytes),
            FIELD_NUMBER("ms", (now - report->opened_at) / MILLISECOND));
}

void journal_requeue(const struct log *log, const struct requeue_report *report, size_t behind)
{
    const struct log_field messages = FIELD_NUMBER("messages", report->messages + behind);
    if (report->cause == CAUSE_REFUSAL)
        LOG(log, LOG_WARN, "batch requeued", messages, FIELD_STRING("cause", "refusal"),
            FIELD_TEXT("error", report->error));
    else if (messages.number > 0)
        LOG(log, LOG_WARN, "batch requeued", messages,
            FIELD_STRING("cause", report->cause == CAUSE_OUTAGE ? "outage" : "stop"));
}

static void journal_kinds(const struct log *log, const struct request *request,
                          const struct verdict *verdicts, bool (*is_of_kind)(enum verdict_kind),
                          enum log_level level, const char *message)
{
    size_t count = 0, first = 0;
    for (size_t i = request->count; i-- > 0;) {
        if (is_of_kind(verdicts[i].kind)) {
            count++;
            first = i;
        }
    }
    if (count > 0)
        LOG(log, level, message, FIELD_NUMBER("operations", count),
            FIELD_TEXT("index", request->operations[first]->index),
            FIELD_TEXT("error", verdicts[first].error));
}

void journal_reply(const struct log *log, const struct request *request,
                   const struct verdict *verdicts)
{

    if (request->kind == REQUEST_WRITE) {
        journal_kinds(log, request, verdicts, verdict_is_retry, LOG_WARN, "write failed; retrying");
        journal_kinds(log, request, verdicts, verdict_is_unclear,
                      request->isolated ? LOG_DEBUG : LOG_WARN, "write failed; splitting");
    } else if (!verdict_passes_probe(verdicts[0].kind)) {
        LOG(log, LOG_WARN, "waiting for the engine", FIELD_TEXT("error", verdicts[0].error));
    }
}

void journal_parking(const struct log *log, const struct parking *parking, const char *failure)
{
    const struct log_field reason = FIELD_STRING("reason", reason_name(parking->reason));
    if (failure == NULL)
        LOG(log, LOG_WARN, "message parked", reason, FIELD_TEXT("error", parking->error));
    else
        LOG(log, LOG_ERROR, "cannot park; the message stays unacked", reason,
            FIELD_STRING("error", failure));
}
