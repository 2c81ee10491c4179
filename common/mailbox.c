#include "common/mailbox.h"

#include <assert.h>
#include <poll.h>
#include <unistd.h>

#include "common/clock.h"

bool mailbox_open(struct mailbox *mailbox, struct error *error)
{
    if (pipe(mailbox->pipe) != 0)
        return FAIL_SYSTEM(error, "cannot make a pipe");
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->items);
    mailbox->rung = false;
    return true;
}

int mailbox_fd(const struct mailbox *mailbox)
{
    return mailbox->pipe[0];
}

/* The pipe holds one byte exactly while `rung` is set, so neither end ever blocks. */
void mailbox_post(struct mailbox *mailbox, struct list *items)
{
    pthread_mutex_lock(&mailbox->lock);
    list_move(&mailbox->items, items);
    if (!mailbox->rung)
        mailbox->rung = write(mailbox->pipe[1], "", 1) == 1;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_post_one(struct mailbox *mailbox, struct list *item)
{
    struct list items;
    list_init(&items);
    list_append(&items, item);
    mailbox_post(mailbox, &items);
}

void mailbox_ring(struct mailbox *mailbox)
{
    struct list none;
    list_init(&none);
    mailbox_post(mailbox, &none);
}

void mailbox_wait(const struct mailbox *mailbox, int64_t duration)
{
    poll(&(struct pollfd){.fd = mailbox->pipe[0], .events = POLLIN}, 1,
         (int)((LARGER(duration, 0) + MILLISECOND - 1) / MILLISECOND));
}

void mailbox_take(struct mailbox *mailbox, struct list *items)
{
    char byte;
    pthread_mutex_lock(&mailbox->lock);
    list_move(items, &mailbox->items);
    if (mailbox->rung)
        mailbox->rung = read(mailbox->pipe[0], &byte, 1) != 1;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_close(struct mailbox *mailbox)
{
    assert(list_is_empty(&mailbox->items));
    close(mailbox->pipe[0]);
    close(mailbox->pipe[1]);
    pthread_mutex_destroy(&mailbox->lock);
}
