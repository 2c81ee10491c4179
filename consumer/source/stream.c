/* A stream as the source. A stream does not say how long it is, so the reading ends where the next
 * new message lands, or in silence. But a consumer reads the connected node's replica, which may
 * lag or have lost the leader, so both signs are checked against the leader's count. */
#include "runtime/passive_consumer.h"
#include "source/reading.h"

/* The leader counts its messages every 5 s. */
#define COUNTING_TIME (6 * SECOND)

struct following {
    struct reading *reading;
    struct passive_consumer end; /* Gets the first message that is published from now on. */
    int64_t count_at;            /* From then on, the count covers all that preceded the reading. */
    int64_t end_offset;          /* NEVER until it is fixed. */
    int64_t doubted_since;       /* When the present silence was first looked into. */
    bool ended;
};

bool source_check_stream(const struct source_job *job, struct error *error)
{
    const char *name = job->options->source.name;
    struct queue_state state;
    return runtime_look_at_queue(job->runtime, name, &state, error) &&
           (state.exists || FAIL(error, "the stream %s does not exist", name));
}

static bool watch_end(struct following *following, struct error *error)
{
    struct reading *reading = following->reading;
    static const struct stream_start at_end = {.kind = STREAM_AT_END};
    struct subscription_terms watcher = reading_terms(reading);
    watcher.prefetch = 1;
    watcher.stream = &at_end;
    passive_consumer_close(&following->end);
    return passive_consumer_open(&following->end, reading->runtime, &watcher, error);
}

/* A count above 0 can only be the leader's. The count includes consumers' bookmarks, which are
 * never delivered, so a count above the last offset is believed only for a while. */
static bool confirm_silence(struct following *following, struct error *error)
{
    struct reading *reading = following->reading;
    const struct pipeline_view view = pipeline_look(reading->pipeline);
    const struct stream_start *start = &reading->source->start;
    struct queue_state state;
    if ((!following->end.delivered && !watch_end(following, error)) ||
        !runtime_look_at_queue(reading->runtime, reading->source->name, &state, error))
        return false;
    const bool any = view.last_offset >= 0;
    const bool heard =
        state.hidden ||
        (state.prompt && (state.ready > 0 || (!any && clock_now() >= following->count_at)));
    const bool behind = any ? state.ready > view.last_offset + 1
                            : start->kind == STREAM_AT_OFFSET && state.ready > start->value;
    reading->busy_at = clock_now();
    if (following->doubted_since < view.delivered_at)
        following->doubted_since = reading->busy_at;
    const bool waited = reading->busy_at - following->doubted_since >=
                        COUNTING_TIME + reading->runtime->settings->broker.timeout;
    following->ended = heard && (!behind || waited) &&
                       pipeline_look(reading->pipeline).delivered_at == view.delivered_at;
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
    following->end_offset = LARGER(following->end.first_offset, (int64_t)state.ready);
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
        if (!reading_turn(reading, SECOND / 20, error))
            return false;
        if (reading_is_idle(reading) && !confirm_silence(following, error))
            return FAIL_IN(error, "cannot tell whether the stream %s has ended",
                           reading->source->name);
    }
    return true;
}

bool source_read_stream(struct reading *reading, struct error *error)
{
    struct following following = {.reading = reading, .end_offset = NEVER};
    struct subscription_terms terms = reading_terms(reading);
    terms.stream = &reading->source->start;
    const bool good = reading_run_command(reading, error) &&
                      source_check_stream(reading->job, error) &&
                      (watch_end(&following, error) ||
                       FAIL_IN(error, "cannot read %s as a stream", reading->source->name)) &&
                      reading_start_pipeline(reading, &terms, error) && follow(&following, error);
    passive_consumer_close(&following.end);
    return good;
}
