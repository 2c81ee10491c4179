/* Hands lists of items from one thread to another. The receiver waits on a file descriptor. */
#ifndef COMMON_OS_MAILBOX_H
#define COMMON_OS_MAILBOX_H

#include <pthread.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/list.h"

struct mailbox {
    pthread_mutex_t lock;
    struct list items;
    bool rung;
    int post_fd, take_fd;
};

/* Opens a mailbox for each direction. The two share one pair of sockets. */
bool mailbox_open_pair(struct mailbox *a, struct mailbox *b, struct error *error);
/* Readable from a post until the next take. */
int mailbox_fd(const struct mailbox *mailbox);
/* Moves `items` in, with their ownership. */
void mailbox_post(struct mailbox *mailbox, struct list *items);
void mailbox_post_one(struct mailbox *mailbox, struct list *item);
/* Wakes the receiver, with nothing to take. */
void mailbox_ring(struct mailbox *mailbox);
/* Waits for a post, for at most `duration`. */
void mailbox_wait(const struct mailbox *mailbox, int64_t duration);
/* Moves all that was posted to the end of `items`. Never waits. */
void mailbox_take(struct mailbox *mailbox, struct list *items);
/* Both mailboxes must be empty. */
void mailbox_close_pair(struct mailbox *a, struct mailbox *b);

#endif
