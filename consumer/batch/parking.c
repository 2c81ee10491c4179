/* When a message goes to the dead-letter queue, and what follows the broker's answer. */
#include "batch/state.h"

/* Parking is stuck once none has been confirmed for so long, as under a broker's alarm. */
#define PATIENCE SECOND

void parking_watch(struct window *window, int64_t now)
{
    window->parkings.stuck |= now >= window->parkings.stuck_at;
}

/* A consumer that wakes from a freeze finds deliveries that a standby has settled since. Parked,
 * they would be dated after the standby's later writes. Near the delivery limit, there is no time
 * to ask. */
static bool may_date(const struct window *window, int64_t now)
{
    return window_has_lease(window, now) || window->unacked.guarded > 0;
}

/* A requeue waits for the parkings in flight. So while parking is stuck, none begins once it is
 * time to give the messages back, unless some are too near the delivery limit for that. */
bool parking_next(struct window *window, int64_t now, struct action *action)
{
    struct parkings *parkings = &window->parkings;
    if (list_is_empty(&window->unacked.to_park) || now < parkings->resume_at ||
        !may_date(window, now) ||
        (parkings->stuck && window->unacked.guarded == 0 && timeout_gives_up(window, now)))
        return false;
    struct entry *entry =
        CONTAINER_OF(list_take(&window->unacked.to_park), struct entry, in_pending);
    parkings->in_flight++;
    parkings->stuck_at = SMALLER(parkings->stuck_at, now + PATIENCE);
    *action = (struct action){.kind = ACTION_PARK, .parking = &entry->parking};
    return true;
}

void window_on_parked(struct window *window, struct parking *parking, bool confirmed, int64_t now)
{
    struct parkings *parkings = &window->parkings;
    struct entry *entry = CONTAINER_OF(parking, struct entry, parking);
    assert(parkings->in_flight > 0);
    parkings->in_flight--;
    if (!confirmed) {
        batches_add_pending(&window->unacked.to_park, entry);
        if (parkings->resume_at <= now)
            parkings->resume_at = now + backoff_next(&parkings->backoff);
        return;
    }
    backoff_reset(&parkings->backoff);
    parking_clear(window);
    if (parkings->in_flight > 0 || !list_is_empty(&window->unacked.to_park))
        parkings->stuck_at = now + PATIENCE;
    batches_finish(window, entry);
}

void parking_clear(struct window *window)
{
    window->parkings.stuck_at = NEVER;
    window->parkings.stuck = false;
}

bool window_awaits_parking(const struct window *window, int64_t now)
{
    return window->parkings.in_flight > 0 &&
           (window->channel.phase == PHASE_ORPHANED || timeout_gives_up(window, now));
}
