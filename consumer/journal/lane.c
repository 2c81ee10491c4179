#include "journal/lane.h"

#include "common/base/duration.h"
#include "common/base/memory.h"

/* A backlog has begun to arrive by this long after a subscription. */
#define FIRST_DELIVERY (5 * SECOND)
#define HOUR (3600 * SECOND)

static bool is_quiet(const struct lane *lane, struct lane_marks marks, int64_t wall)
{
    return lane->is_active && !lane->is_busy && wall >= lane->watched_from &&
           wall - LARGER(lane->heard_at, marks.busy_until) >= lane->idle;
}

void lane_on_subscribed(struct lane *lane, bool is_alone, bool was_empty, int64_t wall)
{
    lane->state = LANE_UNDATED;
    lane->is_active = is_alone;
    lane->watched_from = was_empty ? wall : wall + FIRST_DELIVERY;
}

void lane_on_unsubscribed(struct lane *lane, struct lane_marks marks, int64_t wall)
{
    if (is_quiet(lane, marks, wall))
        lane->quiet_at = wall;
    lane_on_empty(lane, wall);
    lane->state = LANE_UNDATED;
    lane->is_active = false;
}

/* After a silence the marks are read again, since a standby hears nothing either. */
void lane_on_delivery(struct lane *lane, bool redelivered, int64_t wall)
{
    if (lane->state == LANE_UNDATED ||
        (!lane->is_busy && wall - lane->heard_at >= lane_interval(lane))) {
        lane->state = LANE_DATING;
        lane->silent_from = lane->heard_at;
        lane->silent_until = !redelivered && wall >= lane->watched_from ? wall : 0;
    }
    lane->is_busy = lane->is_active = true;
}

void lane_on_empty(struct lane *lane, int64_t wall)
{
    if (lane->is_busy)
        lane->heard_at = wall;
    lane->is_busy = false;
}

static bool has_been_busy(const struct lane *lane, struct lane_marks marks, int64_t wall)
{
    return (lane->is_busy ? wall : lane->heard_at) > marks.busy_until;
}

bool lane_has_news(const struct lane *lane, struct lane_marks marks, int64_t wall)
{
    return lane->state == LANE_DATING || is_quiet(lane, marks, wall) ||
           has_been_busy(lane, marks, wall);
}

void lane_merge(struct lane *lane, struct lane_marks *marks, int64_t wall)
{
    if (lane->state == LANE_DATING) {
        if (lane->silent_until - LARGER(lane->silent_from, marks->busy_until) >= lane->idle)
            lane->quiet_at = lane->silent_until;
        lane->quiet_at = LARGER(lane->quiet_at, marks->quiet_at);
        lane->state = LANE_DATED;
    }
    marks->quiet_at = is_quiet(lane, *marks, wall) ? wall : LARGER(marks->quiet_at, lane->quiet_at);
    if (has_been_busy(lane, *marks, wall))
        marks->busy_until = wall + lane_interval(lane);
}

/* The limit of a day moves by whole hours, so that a batch has one date. */
int64_t lane_date(const struct lane *lane, int64_t wall)
{
    return LARGER(lane->quiet_at, wall - wall % HOUR - 23 * HOUR);
}
