#include "broker/amqp/worker.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/descriptors.h"

/* rabbitmq-c decodes nested headers by recursion, to any depth that the broker accepts. */
#define STACK_SIZE ((size_t)64 << 20)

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
    if (!mailbox_open_pair(&worker->orders, &worker->news, error))
        return FAIL(error, "%s; " DESCRIPTORS_ADVICE, error->text);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    const int status = pthread_create(&worker->thread, &attributes, run_thread, worker);
    pthread_attr_destroy(&attributes);
    if (status != 0) {
        mailbox_close_pair(&worker->orders, &worker->news);
        return FAIL(error, "cannot start a thread; raise the limit on processes (ulimit -u) or on "
                           "address space (ulimit -v)");
    }
    worker->event = memory_require(
        event_new(loop, mailbox_fd(&worker->news), EV_READ | EV_PERSIST, on_readable, worker));
    event_add(worker->event, NULL);
    return true;
}

void worker_start(struct worker *worker, struct event_base *loop)
{
    struct error error;
    if (worker_try_start(worker, loop, &error))
        return;
    fprintf(stderr, "bulkhop: %s\n", error.text);
    _Exit(EXIT_FAILURE);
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
    mailbox_close_pair(&worker->orders, &worker->news);
}
