/* The lock that lets one process at a time rebuild or verify an index. Its owner can lose it
 * unawares, with a connection. With no broker there is no lock, and every call succeeds. */
#ifndef LIVE_LOCK_H
#define LIVE_LOCK_H

#include "runtime/passive_consumer.h"

/* Set `runtime` and zero the rest. Keep the lock at one address until lock_release. */
struct lock {
    struct runtime *runtime;
    struct passive_consumer consumer;
    bool lacks_token;     /* It was won during a broker alarm. */
    struct event *keeper; /* NULL until it is first taken. */
};

bool lock_take(struct lock *lock, struct error *error);
/* Asks the broker, and takes the lock again if it was lost. */
bool lock_confirm(struct lock *lock, struct error *error);
/* Whether the lock was taken, and is known to be lost. Never waits. */
bool lock_is_lost(const struct lock *lock);
/* Due whether or not the lock was taken. */
void lock_release(struct lock *lock);

#endif
