#include "broker/amqp/worker.h"

#include <assert.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/descriptors.h"
#include "common/os/thread.h"

/* rabbitmq-c decodes nested headers by recursion, to any depth that the broker accepts. */
#define STACK_SIZE ((size_t)64 << 20)

static void open_mailbox(struct mailbox *mailbox, int post_fd, int take_fd)
{
    *mailbox = (struct mailbox){.post_fd = post_fd, .take_fd = take_fd};
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->items);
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

/* Call it with the lock. */
static void silence(struct mailbox *mailbox)
{
    char byte;
    if (mailbox->rung) // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection)
        mailbox->rung = read(mailbox->take_fd, &byte, 1) != 1;
}

void mailbox_take(struct mailbox *mailbox, struct list *items)
{
    list_init(items);
    pthread_mutex_lock(&mailbox->lock);
    list_move(items, &mailbox->items);
    silence(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
}

struct list *mailbox_take_one(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct list *item = list_take(&mailbox->items);
    if (list_is_empty(&mailbox->items))
        silence(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
    return item;
}

static void close_mailbox(struct mailbox *mailbox)
{
    assert(list_is_empty(&mailbox->items));
    close(mailbox->take_fd);
    pthread_mutex_destroy(&mailbox->lock);
}

static void *run_thread(void *context)
{
    struct worker *worker = context;
    worker->run(worker->context);
    atomic_store(&worker->ended, true);
    return NULL;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct worker *worker = context;
    (void)fd, (void)what;
    worker->on_news(worker->context);
}

bool worker_try_start(struct worker *worker, struct event_base *loop, struct error *error)
{
    int ends[2]; /* The two mailboxes share one pair of sockets. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_system(error, "cannot make a socket pair");
        return FAIL(error, "%s; " DESCRIPTORS_ADVICE, error->text);
    }
    open_mailbox(&worker->orders, ends[0], ends[1]);
    open_mailbox(&worker->news, ends[1], ends[0]);
    worker->event = memory_require(
        event_new(loop, worker->news.take_fd, EV_READ | EV_PERSIST, on_readable, worker));
    if (!thread_start(&worker->thread, STACK_SIZE, run_thread, worker, error)) {
        worker_free(worker);
        return false;
    }
    event_add(worker->event, NULL);
    return true;
}

void worker_start(struct worker *worker, struct event_base *loop)
{
    struct error error;
    if (!worker_try_start(worker, loop, &error))
        error_exit(error.text);
}

void worker_quit(struct worker *worker)
{
    event_del(worker->event);
    atomic_store(&worker->quitting, true);
    mailbox_ring(&worker->orders);
}

bool worker_join(struct worker *worker, int64_t deadline)
{
    while (!atomic_load(&worker->ended)) {
        if (clock_now() >= deadline)
            return false;
        clock_sleep(MILLISECOND);
    }
    pthread_join(worker->thread, NULL);
    return true;
}

void worker_free(struct worker *worker)
{
    event_free(worker->event);
    close_mailbox(&worker->orders);
    close_mailbox(&worker->news);
}
