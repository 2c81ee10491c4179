/* Acking past messages that are held. Otherwise one failing index would stop all the others, and a
 * backlog that has raised the broker's alarm, which blocks parking, would never drain. */
#include "batch/state.h"

#define PATIENCE SECOND

void passing_on_parking(struct window *window, int64_t now)
{
    window->stuck_at = SMALLER(window->stuck_at, now + PATIENCE);
}

void passing_on_parked(struct window *window, int64_t now)
{
    const bool more = window->parking > 0 || !list_is_empty(&window->to_park);
    window->stuck_at = more ? now + PATIENCE : NEVER;
    window->stuck = false;
}

/* A crash replays whatever is unacked, so nothing may be acked behind a message that shares one of
 * its documents. With 1:a held, and 2:a,b 3:b 4:c stored, only 4 is: 2 would come back over 3. */
static bool may_pass(const struct document_set *unacked, const struct entry *entry)
{
    for (size_t i = 0; entry->done && i < entry->plan->count; i++)
        if (document_set_precedes(unacked, &entry->writes[i]))
            return false;
    return entry->done;
}

static void find_acks(struct window *window)
{
    struct document_set unacked = {0};
    LIST_EACH (at, &window->batches) {
        const struct batch *batch = CONTAINER_OF(at, struct batch, link);
        if (batch == window->requeue_from)
            break;
        LIST_EACH (link, &batch->entries) {
            struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            if (may_pass(&unacked, entry))
                list_append(&window->to_ack, &entry->in_pending);
            else
                document_set_add(&unacked, entry);
        }
    }
    document_set_free(&unacked);
}

bool passing_is_allowed(const struct window *window)
{
    return window->stuck || window->holding;
}

void passing_find_acks(struct window *window, int64_t now)
{
    if (!window->stuck && now >= window->stuck_at)
        window->stuck = window->may_pass = true;
    if (!passing_is_allowed(window))
        return;
    /* A requeue waits for the batches before it, and so would stop the queue. */
    if (window->requeue_from != NULL && window->options.failure.requeue == REQUEUE_ONCE)
        batches_cancel_requeue(window);
    if (!window->may_pass || !list_is_empty(&window->to_ack))
        return;
    window->may_pass = false;
    find_acks(window);
}
