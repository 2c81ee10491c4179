/* Decides when a queue has been drained. No I/O and no clock.
 *
 * The broker counts only ready messages, and its answer can overtake deliveries. So a queue is dry
 * only after two answers of zero with no delivery since the first question. */
#ifndef PIPELINE_DRAIN_H
#define PIPELINE_DRAIN_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct drain {
    bool subscribed, asking;
    bool stale;      /* Something happened after the open question was asked. */
    bool asked_idle; /* Nothing was held at the last question. */
    uint32_t zeros;
    int64_t ask_at;
    int64_t doubt_until;
};

void drain_on_subscribed(struct drain *drain, int64_t now);
void drain_on_unsubscribed(struct drain *drain);
void drain_on_delivery(struct drain *drain, int64_t now);
/* Messages went back, and may be counted nowhere until `doubt_until`, or their redelivery. */
void drain_on_return(struct drain *drain, int64_t doubt_until);
void drain_on_depth(struct drain *drain, uint32_t ready, int64_t now);

/* True once for each question to ask. `idle` says that no message is held. */
bool drain_should_ask(struct drain *drain, bool idle, int64_t now);
/* When to call that again without an event; or NEVER. */
int64_t drain_deadline(const struct drain *drain, bool idle);
/* The broker has nothing more to deliver. */
bool drain_is_dry(const struct drain *drain);
bool drain_is_done(const struct drain *drain, bool idle);

#endif
