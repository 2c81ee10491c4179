#include <stdlib.h>

#include "broker/publish/parked.h"
#include "commands/dead.h"
#include "common/os/clock.h"
#include "settings/writes.h"

int64_t dead_filter_time(const struct message *message)
{
    return command_parse_time(message_header(message, PARKED_TIME));
}

/* A misspelt reason would look like an empty queue. */
static bool check_reasons(const struct strings *given, struct error *error)
{
    bool known = true;
    for (size_t i = 0; i < given->count; i++)
        known &= reason_of(text_of(given->items[i])) != REASON_NONE ||
                 strcmp(given->items[i], UNKNOWN_REASON) == 0;
    if (known)
        return true;
    error_set(error, "--reason: expected one of");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        error_set(error, "%s %s", error->text, reason_name(reason));
    return false;
}

bool dead_filter_read(struct dead_filter *filter, struct invocation *invocation, bool is_purge,
                      struct error *error)
{
    const struct settings *settings = &invocation->settings;
    *filter = (struct dead_filter){
        .reasons = invocation_values(invocation, "reason"),
        .errors = invocation_values(invocation, "error"),
        .indexes = invocation_values(invocation, "index"),
        .ids = invocation_values(invocation, "id"),
        .since = INT64_MIN,
        .until = NEVER,
        .is_purge = is_purge,
    };
    /* An --index with a hole, such as logs-{/day}, sets the mapping and filters nothing. */
    if (text_has(text_of(invocation_option(invocation, "index")), '{'))
        filter->indexes.count = 0;
    const unsigned needs = NEED_BROKER | NEED_QUEUE | (filter->ids.count > 0 ? NEED_MAPPING : 0);
    bool good = check_reasons(&filter->reasons, error) &&
                (!strings_have(&filter->ids, TEXT("")) || FAIL(error, "--id: it is empty")) &&
                invocation_time(invocation, "since", &filter->since, error) &&
                invocation_time(invocation, "until", &filter->until, error) &&
                (filter->since <= filter->until || FAIL(error, "--since is later than --until")) &&
                invocation_load(invocation, needs, error);
    /* A bad mapping is refused before any message is touched. */
    for (size_t i = 0; good && i < settings->queue_count; i++)
        good = dead_filter_use_queue(filter, settings, &settings->queues[i], error);
    return good;
}

bool dead_filter_use_queue(struct dead_filter *filter, const struct settings *settings,
                           const struct queue_settings *queue, struct error *error)
{
    dead_filter_free(filter);
    if (filter->ids.count == 0 || !writes_name_index(queue))
        return true;
    filter->mapper = mapper_create(&queue->mapping, &settings->sink, error);
    return filter->mapper != NULL;
}

/* The header names one document, and decides, since the mapping may have changed. But the message
 * is mapped again if it has several documents, or has no such header, as 0.1.0 parked it. */
static bool fits_id(struct dead_filter *filter, const struct message *message)
{
    const struct text named = message_header(message, PARKED_ID);
    if (strings_have(&filter->ids, named))
        return true;
    if (filter->mapper == NULL) {
        filter->nameless += named.size == 0;
        return false;
    }
    struct plan *plan = mapper_map(filter->mapper, message, clock_wall());
    bool fits = named.size == 0 && strings_have(&filter->ids, plan->failed.id);
    for (size_t i = 0; (named.size == 0 || plan->count > 1) && i < plan->count; i++)
        fits = fits || strings_have(&filter->ids, plan->operations[i].id);
    free(plan);
    return fits;
}

static bool fits_time(const struct dead_filter *filter, const struct message *message)
{
    if (filter->since == INT64_MIN && filter->until == NEVER)
        return true;
    const int64_t time = dead_filter_time(message);
    return time != NEVER && filter->since <= time && time <= filter->until;
}

static bool fits_reason(const struct dead_filter *filter, const struct message *message)
{
    if (filter->reasons.count == 0)
        return true;
    const struct text reason = message_header(message, PARKED_REASON);
    return strings_have(&filter->reasons,
                        reason_of(reason) != REASON_NONE ? reason : TEXT(UNKNOWN_REASON));
}

static bool fits_index(struct dead_filter *filter, const struct message *message)
{
    if (filter->indexes.count == 0)
        return true;
    const struct text index = message_header(message, PARKED_INDEX);
    if (index.size == 0) {
        filter->spared += filter->is_purge;
        return !filter->is_purge;
    }
    const bool fits = strings_have(&filter->indexes, index);
    filter->elsewhere += !fits;
    return fits;
}

bool dead_filter_chooses(struct dead_filter *filter, const struct message *message)
{
    const bool fits = fits_reason(filter, message) &&
                      (filter->errors.count == 0 ||
                       strings_match(&filter->errors, message_header(message, PARKED_ERROR))) &&
                      fits_time(filter, message) &&
                      (filter->ids.count == 0 || fits_id(filter, message)) &&
                      fits_index(filter, message);
    filter->passed_over += !fits;
    return fits;
}

static void describe_any(struct buffer *out, const char *words, const struct strings *values)
{
    for (size_t i = 0; i < values->count; i++)
        buffer_format(out, " %s \"%s\"", i == 0 ? words : "or", values->items[i]);
}

void dead_filter_describe(const struct dead_filter *filter, struct buffer *out)
{
    for (size_t i = 0; i < filter->reasons.count; i++)
        buffer_format(out, " %s %s", i == 0 ? "as" : "or", filter->reasons.items[i]);
    if (filter->since != INT64_MIN) {
        buffer_append(out, TEXT(" since "));
        clock_append_iso8601(out, filter->since);
    }
    if (filter->until != NEVER) {
        buffer_append(out, TEXT(" until "));
        clock_append_iso8601(out, filter->until);
    }
    describe_any(out, "for the id", &filter->ids);
    describe_any(out, "with the error", &filter->errors);
    describe_any(out, "for the index", &filter->indexes);
}

void dead_filter_free(struct dead_filter *filter)
{
    if (filter->mapper != NULL)
        mapper_destroy(filter->mapper);
    filter->mapper = NULL;
}
