#include "common/os/mailbox.h"

#include <assert.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/os/clock.h"

static void init(struct mailbox *mailbox, int post_fd, int take_fd)
{
    *mailbox = (struct mailbox){.post_fd = post_fd, .take_fd = take_fd};
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->items);
}

bool mailbox_open_pair(struct mailbox *a, struct mailbox *b, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_SYSTEM(error, "cannot make a socket pair");
    init(a, ends[0], ends[1]);
    init(b, ends[1], ends[0]);
    return true;
}

int mailbox_fd(const struct mailbox *mailbox)
{
    return mailbox->take_fd;
}

/* The socket contains one byte exactly while `rung` is set, so neither end ever blocks. */
void mailbox_post(struct mailbox *mailbox, struct list *items)
{
    pthread_mutex_lock(&mailbox->lock);
    list_move(&mailbox->items, items);
    if (!mailbox->rung)
        mailbox->rung = write(mailbox->post_fd, "", 1) == 1;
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
    poll(&(struct pollfd){.fd = mailbox->take_fd, .events = POLLIN}, 1,
         (int)((LARGER(duration, 0) + MILLISECOND - 1) / MILLISECOND));
}

void mailbox_take(struct mailbox *mailbox, struct list *items)
{
    char byte;
    pthread_mutex_lock(&mailbox->lock);
    list_move(items, &mailbox->items);
    if (mailbox->rung) // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection)
        mailbox->rung = read(mailbox->take_fd, &byte, 1) != 1;
    pthread_mutex_unlock(&mailbox->lock);
}

static void destroy(struct mailbox *mailbox)
{
    assert(list_is_empty(&mailbox->items));
    close(mailbox->take_fd);
    pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_close_pair(struct mailbox *a, struct mailbox *b)
{
    destroy(a);
    destroy(b);
}
