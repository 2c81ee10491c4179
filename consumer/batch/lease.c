/* The broker can give our messages to another consumer without our hearing of it: we were frozen,
 * or cut off. So a write goes only within a second of a call that the queue's leader answered. */
#include "batch/state.h"

#define LEASE SECOND
#define RENEWAL (400 * MILLISECOND)
#define RETRY (100 * MILLISECOND)

bool window_has_lease(const struct window *window, int64_t now)
{
    return !window->options.leased ||
           (window->phase == PHASE_CONSUMING && now < window->lease.until);
}

/* It counts from the call, since the answer may have lain in the socket through a freeze. */
void window_on_answer(struct window *window, int64_t asked_at, bool from_leader)
{
    window->lease.asking = false;
    window->lease.ask_at = asked_at + (from_leader ? RENEWAL : RETRY);
    if (from_leader)
        window->lease.until = asked_at + LEASE;
}

/* It is renewed even while nothing can be sent. A leader that is out of reach for long enough to
 * give us up then leaves a call unanswered, which ends the channel. */
int64_t lease_deadline(const struct window *window)
{
    const bool wanted = window->options.leased && window->phase == PHASE_CONSUMING &&
                        window->size > 0 && !window->lease.asking;
    return wanted ? window->lease.ask_at : NEVER;
}

bool lease_next(struct window *window, int64_t now, struct action *action)
{
    if (now < lease_deadline(window))
        return false;
    window->lease.asking = true;
    *action = (struct action){.kind = ACTION_ASK};
    return true;
}
