/* A stream as the source. A stream does not say how long it is, so the reading ends where the next
 * new message lands, or in silence. But a consumer reads the connected node's replica, which may
 * lag or have lost the leader, so both signs are checked against the leader's count.
 *
 * Nor does the broker say when it passes over an offset. It does so for a message that retention
 * has removed, for a compressed sub-batch, and for a bookmark. Only the last is no loss.
 */
#include <inttypes.h>

#include "runtime/passive_consumer.h"
#include "source/reading.h"

/* The leader counts its messages every 5 s. */
#define COUNTING_TIME (6 * SECOND)

struct following {
    struct reading *reading;
    struct passive_consumer oldest; /* Gets the first message that the stream still has. */
    struct passive_consumer end;    /* Gets the first message that is published from now on. */
    int64_t count_at;      /* From then on, the count covers all that preceded the reading. */
    int64_t end_offset;    /* NEVER until it is fixed. */
    int64_t doubted_since; /* When the present silence was first looked into. */
    bool has_started, ended;
};

bool source_check_stream(const struct source_job *job, struct error *error)
{
    const char *name = job->options->source.name;
    struct queue_state state;
    return runtime_look_at_queue(job->runtime, name, &state, error) &&
           (state.exists || FAIL(error, "the stream %s does not exist", name));
}

static bool watch(const struct reading *reading, struct passive_consumer *watcher,
                  const struct stream_start *place, struct error *error)
{
    struct subscription_terms terms = reading_terms(reading);
    terms.prefetch = 1;
    terms.stream = place;
    passive_consumer_close(watcher);
    return passive_consumer_open(watcher, reading->runtime, &terms, error);
}

static bool watch_oldest(struct following *following, struct error *error)
{
    static const struct stream_start at_oldest = {.kind = STREAM_AT_OFFSET, .value = 0};
    return watch(following->reading, &following->oldest, &at_oldest, error);
}

static bool watch_end(struct following *following, struct error *error)
{
    static const struct stream_start at_end = {.kind = STREAM_AT_END};
    return watch(following->reading, &following->end, &at_end, error);
}

/* The offset after the last message. The count leaves out what retention has removed, but includes
 * the bookmark that may precede the oldest message. */
static int64_t find_end(const struct following *following, const struct queue_state *state)
{
    return LARGER(following->oldest.first_offset - 1, 0) + state->ready;
}

/* Only for a stream that is known to have a message. */
static bool find_oldest(struct following *following, struct error *error)
{
    struct reading *reading = following->reading;
    const int64_t deadline = clock_now() + reading->runtime->settings->broker.timeout;
    bool good = watch_oldest(following, error);
    while (good && !following->oldest.delivered)
        good = (clock_now() < deadline || FAIL(error, "it does not come")) &&
               reading_turn(reading, SECOND / 20, error);
    return good ||
           FAIL_IN(error, "cannot get the oldest message of the stream %s", reading->source->name);
}

/* Bookmarks and compressed messages look the same, so only --total tells that none is lacking. */
static bool allows_gap(const struct source_spec *source, struct offsets gap, struct error *error)
{
    return !offsets_are_gap(gap) || source->total > 0 ||
           FAIL(error,
                "the stream %s did not deliver the offsets %" PRId64 " to %" PRId64
                ". AMQP cannot read compressed sub-batches: republish those without compression. "
                "If the offsets are only other consumers' bookmarks, give --total, the number of "
                "messages to expect",
                source->name, gap.from, gap.to - 1);
}

static bool is_retained(struct following *following, int64_t offset, struct error *error)
{
    const char *name = following->reading->source->name;
    if (!find_oldest(following, error))
        return false;
    const int64_t oldest = following->oldest.first_offset;
    return oldest <= offset ||
           FAIL(error,
                "retention has removed the messages of the stream %s before the offset %" PRId64
                ", and some of them were not read; use another source, or stream:%s@%" PRId64
                " if the rest has every document",
                name, oldest, name, oldest);
}

static bool check_gap(struct following *following, struct offsets gap, struct error *error)
{
    return gap.from >= gap.to || (is_retained(following, gap.from, error) &&
                                  allows_gap(following->reading->source, gap, error));
}

/* A start at a time has lost nothing if the stream still has a message from before it. */
static bool check_start(struct following *following, int64_t first, struct error *error)
{
    const struct stream_start *start = &following->reading->source->start;
    following->has_started = true;
    if (start->kind == STREAM_AT_OFFSET)
        return check_gap(following, (struct offsets){.from = start->value, .to = first}, error);
    return first == 0 || is_retained(following, first - 1, error);
}

/* Further deliveries come while a gap is looked into, and may bring the next one. */
static bool check_deliveries(struct following *following, struct error *error)
{
    struct pipeline *pipeline = following->reading->pipeline;
    const int64_t first = pipeline_look(pipeline).first_offset;
    bool good = following->has_started || first < 0 || check_start(following, first, error);
    for (struct offsets gap; good && pipeline_take_gap(pipeline, &gap);)
        good = check_gap(following, gap, error);
    return good;
}

/* The first offset that has not come; or NEVER, if the start is a time and nothing has come. */
static int64_t find_next(const struct reading *reading)
{
    const struct stream_start *start = &reading->source->start;
    const int64_t last = pipeline_look(reading->pipeline).last_offset;
    return last >= 0 ? last + 1 : start->kind == STREAM_AT_OFFSET ? start->value : NEVER;
}

/* A count above 0 can only be the leader's. A count that reaches past the last message may mean
 * that the replica lags, so it is taken for a gap only after a while. */
static bool confirm_silence(struct following *following, struct error *error)
{
    struct reading *reading = following->reading;
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    struct queue_state state;
    if ((!following->end.delivered && !watch_end(following, error)) ||
        !runtime_look_at_queue(reading->runtime, reading->source->name, &state, error))
        return false;
    const bool any = view.last_offset >= 0;
    const bool heard =
        state.hidden ||
        (state.prompt && (state.ready > 0 || (!any && clock_now() >= following->count_at)));
    const struct offsets rest = {.from = find_next(reading), .to = find_end(following, &state)};
    reading->busy_at = clock_now();
    if (following->doubted_since < view.delivered_at)
        following->doubted_since = reading->busy_at;
    const bool waited = reading->busy_at - following->doubted_since >=
                        COUNTING_TIME + reading->runtime->settings->broker.timeout;
    following->ended = heard && (rest.from >= rest.to || waited) &&
                       pipeline_look(reading->pipeline).delivered_at == view.delivered_at;
    if (following->ended)
        following->end_offset = rest.to;
    return heard || !waited || FAIL(error, "its leader does not answer");
}

/* A message that is new to a lagging replica may be older than the reading. So the end is no
 * earlier than the leader's count. */
static void fix_end(struct following *following)
{
    struct reading *reading = following->reading;
    struct queue_state state;
    struct error ignored;
    if (following->end_offset != NEVER || clock_now() < following->count_at)
        return;
    following->count_at = clock_now() + SECOND;
    if (!runtime_look_at_queue(reading->runtime, reading->source->name, &state, &ignored) ||
        !(state.counted || state.hidden))
        return;
    following->end_offset = LARGER(following->end.first_offset, find_end(following, &state));
    pipeline_end_at(reading->pipeline, following->end_offset);
}

static bool has_ended(const struct following *following)
{
    const struct pipeline_view view = pipeline_look(following->reading->pipeline);
    return following->ended || view.at_end ||
           (view.subscribed && view.unacked == 0 && view.last_offset + 1 >= following->end_offset);
}

static bool follow(struct following *following, struct error *error)
{
    struct reading *reading = following->reading;
    following->count_at = clock_now() + COUNTING_TIME;
    while (!has_ended(following)) {
        struct error ignored; /* The pipeline reports a broker that is away. */
        if (following->end.delivered)
            fix_end(following);
        else if (following->end.lost && pipeline_look(reading->pipeline).subscribed)
            watch_end(following, &ignored);
        if (!reading_turn(reading, SECOND / 20, error) || !check_deliveries(following, error))
            return false;
        if (reading_is_idle(reading) && !confirm_silence(following, error))
            return FAIL_IN(error, "cannot tell whether the stream %s has ended",
                           reading->source->name);
    }
    const struct offsets rest = {.from = find_next(reading), .to = following->end_offset};
    return check_deliveries(following, error) && allows_gap(reading->source, rest, error);
}

bool source_read_stream(struct reading *reading, struct error *error)
{
    struct following following = {.reading = reading, .end_offset = NEVER};
    struct subscription_terms terms = reading_terms(reading);
    terms.stream = &reading->source->start;
    const bool good = reading_run_command(reading, error) &&
                      source_check_stream(reading->job, error) &&
                      ((watch_oldest(&following, error) && watch_end(&following, error)) ||
                       FAIL_IN(error, "cannot read %s as a stream", reading->source->name)) &&
                      reading_start_pipeline(reading, &terms, error) && follow(&following, error);
    passive_consumer_close(&following.oldest);
    passive_consumer_close(&following.end);
    return good;
}
