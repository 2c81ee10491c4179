/* Loading from a stream, which does not say how long it is. It ends where the next new message
 * lands, or in silence. But a consumer reads the connected node's replica, which may lag or have
 * lost the leader, so both are checked against the leader's count. */
#include "reindex/loading.h"

/* The leader counts its messages every 5 s. */
#define COUNTING_TIME (6 * SECOND)

struct following {
    struct load *load;
    struct passive_consumer end;
    int64_t count_at;      /* From then on, the count covers all that preceded the load. */
    int64_t end_offset;    /* NEVER until it is fixed. */
    int64_t doubted_since; /* When the present silence was first looked into. */
    bool ended;
};

bool load_check_stream(struct rebuild *rebuild, struct error *error)
{
    const char *name = rebuild->options->source.name;
    struct queue_state state;
    return rebuild_look_at_queue(rebuild, name, &state, error) &&
           (state.exists || FAIL(error, "the stream %s does not exist", name));
}

static bool watch_end(struct following *following, struct error *error)
{
    struct load *load = following->load;
    static const struct stream_start at_end = {STREAM_AT_END, 0};
    struct queue_settings watcher = load->queue;
    watcher.prefetch = 1;
    watcher.stream_start = &at_end;
    passive_consumer_close(&following->end);
    return passive_consumer_open(&following->end, load->rebuild->loop, load->rebuild->settings,
                                 &watcher, error);
}

/* Only the leader counts any message. It counts consumers' bookmarks too, which are not delivered,
 * so a count above the last offset is believed only for a while. */
static bool confirm_silence(struct following *following, struct error *error)
{
    struct load *load = following->load;
    const struct pipeline_view view = pipeline_look(load->pipeline);
    const struct stream_start *start = &load->source->start;
    struct queue_state state;
    if ((!following->end.delivered && !watch_end(following, error)) ||
        !rebuild_look_at_queue(load->rebuild, load->queue.name, &state, error))
        return false;
    const bool any = view.last_offset >= 0;
    const bool heard =
        state.hidden ||
        (state.prompt && (state.ready > 0 || (!any && clock_now() >= following->count_at)));
    const bool behind = any ? state.ready > view.last_offset + 1
                            : start->kind == STREAM_AT_OFFSET && state.ready > start->value;
    load->busy_at = clock_now();
    if (following->doubted_since < view.delivered_at)
        following->doubted_since = load->busy_at;
    const bool waited = load->busy_at - following->doubted_since >=
                        COUNTING_TIME + load->rebuild->settings->broker.timeout;
    following->ended = heard && (!behind || waited) &&
                       pipeline_look(load->pipeline).delivered_at == view.delivered_at;
    return heard || !waited || FAIL(error, "its leader does not answer");
}

/* What is new to a replica that lags may be older than the load. */
static void fix_end(struct following *following)
{
    struct load *load = following->load;
    struct queue_state state;
    struct error ignored;
    if (following->end_offset != NEVER || clock_now() < following->count_at)
        return;
    following->count_at = clock_now() + SECOND;
    if (!rebuild_look_at_queue(load->rebuild, load->queue.name, &state, &ignored) ||
        !(state.counted || state.hidden))
        return;
    following->end_offset = LARGER(following->end.first_offset, (int64_t)state.ready);
    pipeline_end_at(load->pipeline, following->end_offset);
}

static bool has_ended(const struct following *following)
{
    const struct pipeline_view view = pipeline_look(following->load->pipeline);
    return following->ended || view.at_end ||
           (view.subscribed && view.held == 0 && view.last_offset + 1 >= following->end_offset);
}

static bool follow(struct following *following, struct error *error)
{
    struct load *load = following->load;
    following->count_at = clock_now() + COUNTING_TIME;
    while (!has_ended(following)) {
        struct error ignored; /* The pipeline reports a broker that is away. */
        if (following->end.delivered)
            fix_end(following);
        else if (following->end.lost && pipeline_look(load->pipeline).subscribed)
            watch_end(following, &ignored);
        if (!load_turn(load, SECOND / 20, error))
            return false;
        if (load_is_idle(load) && !confirm_silence(following, error))
            return FAIL_IN(error, "cannot tell whether the stream %s has ended", load->queue.name);
    }
    return true;
}

bool load_stream(struct load *load, struct error *error)
{
    struct following following = {.load = load, .end_offset = NEVER};
    load->queue.stream_start = &load->source->start;
    const bool good =
        load_start_command(load, error) && load_await_command(load, error) &&
        load_check_stream(load->rebuild, error) &&
        (watch_end(&following, error) ||
         FAIL_IN(error, "cannot read %s as a stream", load->queue.name)) &&
        load_start_pipeline(load, (struct pipeline_options){.parking = PARK_IN_PLACE}, error) &&
        follow(&following, error);
    passive_consumer_close(&following.end);
    return good;
}
