/* A thread that owns a link, and the two mailboxes between it and the event loop. */
#ifndef BROKER_AMQP_WORKER_H
#define BROKER_AMQP_WORKER_H

#include <event2/event.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/error.h"
#include "common/base/list.h"

/* Hands lists of items from one thread to another. */
struct mailbox {
    pthread_mutex_t lock;
    struct list items;
    bool rung;
    int post_fd, take_fd; /* `take_fd` is readable from a post until the next take. */
};

struct worker {
    struct mailbox orders, news;
    atomic_bool quitting, ended;

    void (*run)(void *context);     /* On the thread. Returns once `quitting` is set. */
    void (*on_news)(void *context); /* On the loop, when `news` has something. */
    void *context;

    pthread_t thread;
    struct event *event;
};

/* Fill in `run`, `on_news` and `context` first. False if the system has no thread or descriptor to
 * give. */
bool worker_try_start(struct worker *worker, struct event_base *loop, struct error *error);
/* The same, for start-up: a failure ends the process. */
void worker_start(struct worker *worker, struct event_base *loop);
/* After this, `on_news` is not called again. */
void worker_quit(struct worker *worker);
/* False if the thread is still stuck in a call at `deadline`. Then nothing that the thread uses may
 * be freed, and the process should exit. */
bool worker_join(struct worker *worker, int64_t deadline);
/* Once joined, and with both mailboxes emptied. */
void worker_free(struct worker *worker);

/* Moves `items` in, with their ownership. */
void mailbox_post(struct mailbox *mailbox, struct list *items);
void mailbox_post_one(struct mailbox *mailbox, struct list *item);
/* Wakes the receiver, with nothing to take. */
void mailbox_ring(struct mailbox *mailbox);
/* Waits for a post, for at most `duration`. */
void mailbox_wait(const struct mailbox *mailbox, int64_t duration);
/* Makes `items` the list of all that was posted. Never waits. */
void mailbox_take(struct mailbox *mailbox, struct list *items);
/* The oldest item; or NULL. `take_fd` stays readable while there are more. */
struct list *mailbox_take_one(struct mailbox *mailbox);

#endif
