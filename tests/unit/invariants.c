#include "invariants.h"

#include "batch/state.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return #condition;                                                                     \
    } while (0)

/* The counts that the window keeps, taken afresh. */
struct census {
    struct unacked unacked;
    struct list *entry, *write; /* The next of each that the walk should meet. */
    size_t parking, busy, suspects;
};

static size_t list_length(const struct list *head)
{
    size_t length = 0;
    LIST_EACH (link, head)
        length++;
    return length;
}

static const char *check_write(const struct write *write, struct census *census)
{
    const struct write *behind = write_behind(write);
    REQUIRE(census->write == &write->in_window);
    census->write = write->in_window.next;
    REQUIRE(behind == NULL ||
            (behind->queue == write->queue &&
             (behind->entry == write->entry ? behind > write
                                            : behind->entry->number > write->entry->number)));
    census->busy += behind == NULL && write->queue->busy;
    census->suspects += behind == NULL && write->queue->split > 0;
    return NULL;
}

static const char *check_entry(const struct entry *entry, struct census *census)
{
    const bool is_pending = !list_is_empty(&entry->in_pending);
    size_t unresolved = 0;
    for (size_t i = 0; i < entry->plan->count; i++) {
        const char *fault =
            entry->writes[i].queue != NULL ? check_write(&entry->writes[i], census) : NULL;
        if (fault != NULL)
            return fault;
        unresolved += entry->writes[i].queue != NULL;
    }
    REQUIRE(entry->unresolved == unresolved);
    REQUIRE(unresolved == 0 || (!entry->settled && !is_pending));
    REQUIRE(entry->number > census->unacked.last_entry);
    census->unacked.last_entry = entry->number;
    census->unacked.count++;
    census->unacked.bytes += batches_entry_bytes(entry);
    census->unacked.settled += entry->settled;
    census->unacked.guarded += entry->guarded;
    census->unacked.refused += entry->refusal != NULL && !entry->settled;
    /* With nothing else to wait for, the entry is being parked, or else it has been forgotten. */
    census->parking += unresolved == 0 && !entry->settled && !is_pending;
    return NULL;
}

static const char *check_batch(const struct window *window, const struct batch *batch,
                               struct census *census)
{
    const size_t settled_before = census->unacked.settled;
    REQUIRE(batch->closed || (batch == batches_open_batch(window) && !batch->started));
    REQUIRE(!batch->is_barrier || batch->barrier == NULL || batch->barrier->group.fields != 0 ||
            (batch->closed && batch->entries <= 1));
    for (size_t i = 0; i < batch->entries; i++) {
        REQUIRE(census->entry != &window->unacked.entries);
        const struct entry *entry = CONTAINER_OF(census->entry, struct entry, in_window);
        REQUIRE(entry->batch == batch);
        census->entry = entry->in_window.next;
        const char *fault = check_entry(entry, census);
        if (fault != NULL)
            return fault;
    }
    REQUIRE(batch->entries - batch->unsettled == census->unacked.settled - settled_before);
    return NULL;
}

static const char *check_unacked(const struct window *window, struct census *census)
{
    const struct unacked *unacked = &window->unacked;
    const bool gathers = window->redeliveries.sort_at != NEVER;
    bool has_requeue = false;
    LIST_EACH (link, &unacked->batches) {
        const struct batch *batch = CONTAINER_OF(link, struct batch, link);
        const char *fault = check_batch(window, batch, census);
        if (fault != NULL)
            return fault;
        has_requeue |= batch == window->requeue.from;
    }
    REQUIRE(unacked->count == list_length(&unacked->entries));
    REQUIRE(census->unacked.count == (gathers ? 0 : unacked->count));
    REQUIRE(gathers || census->unacked.bytes == unacked->bytes);
    REQUIRE(census->unacked.settled == unacked->settled);
    REQUIRE(census->unacked.guarded == unacked->guarded);
    REQUIRE(census->unacked.refused == unacked->refused);
    REQUIRE(census->write == &unacked->writes);
    REQUIRE(census->suspects == window->queues.suspects);
    REQUIRE(census->parking == window->parkings.in_flight);
    REQUIRE(window->requeue.from == NULL || (has_requeue && unacked->guarded == 0));
    REQUIRE(unacked->count == 0 || window->channel.phase == PHASE_CONSUMING ||
            window->channel.phase == PHASE_ORPHANED);
    return NULL;
}

/* Each busy document is in exactly one request, or else is a witness's. */
static const char *check_busy(const struct window *window, const struct census *census)
{
    size_t busy = 0;
    LIST_EACH (link, &window->schedule.flights) {
        const struct flight *flight = CONTAINER_OF(link, struct flight, link);
        REQUIRE(flight->request.isolated == window->schedule.isolating);
        for (size_t i = 0; flight->request.kind == REQUEST_WRITE && i < flight->request.count;
             i++) {
            const struct write_queue *queue = flight->writes[i]->queue;
            REQUIRE(queue != NULL && queue->busy);
            busy += i == 0 || queue != flight->writes[i - 1]->queue;
        }
    }
    LIST_EACH (link, &window->paths.all) {
        const struct path *path = CONTAINER_OF(link, struct path, link);
        const struct write *witness = path->witness;
        REQUIRE(path->failing_since == NEVER || window->paths.failing);
        REQUIRE(witness == NULL || (window->blame.has_witnesses && witness->queue != NULL &&
                                    witness == write_queue_front(witness->queue)));
        busy += witness != NULL;
    }
    REQUIRE(busy == census->busy);
    REQUIRE(window->schedule.in_flight == list_length(&window->schedule.flights));
    REQUIRE(!window->schedule.isolating || window->schedule.in_flight == 1);
    REQUIRE(window->blame.suspect == NULL || window->blame.suspect->queue != NULL);
    return NULL;
}

const char *window_check(const struct window *window)
{
    struct census census = {.entry = window->unacked.entries.next,
                            .write = window->unacked.writes.next};
    const char *fault = check_unacked(window, &census);
    return fault != NULL ? fault : check_busy(window, &census);
}
