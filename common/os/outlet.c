#include "common/os/outlet.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/os/thread.h"

#define STACK_SIZE ((size_t)256 << 10)

struct outlet {
    int fd;
    int64_t patience;
    pthread_t thread;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    struct buffer waiting;
    size_t unwritten; /* The bytes in `waiting`, and those that the thread has taken. */
    uint64_t dropped, reported;
    bool closing;
};

/* Whoever started the process may have made the descriptor non-blocking. */
static bool write_whole(int fd, struct text bytes)
{
    while (bytes.size > 0) {
        const ssize_t written = write(fd, bytes.data, bytes.size);
        if (written > 0)
            bytes = text_after(bytes, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* One write for each line, so that another process's output cannot land inside a line. Returns how
 * many lines were lost. */
static uint64_t write_lines(int fd, struct text lines)
{
    uint64_t lost = 0;
    while (lines.size > 0) {
        const struct text before = lines;
        text_cut(&lines, '\n');
        lost += !write_whole(fd, text_first(before, before.size - lines.size));
    }
    return lost;
}

static void *run_thread(void *context)
{
    struct outlet *outlet = context;
    pthread_mutex_lock(&outlet->lock);
    while (!outlet->closing) {
        if (outlet->unwritten == 0) {
            pthread_cond_wait(&outlet->changed, &outlet->lock);
            continue;
        }
        struct buffer taken = outlet->waiting;
        outlet->waiting = (struct buffer){0};
        pthread_mutex_unlock(&outlet->lock);
        const uint64_t lost = write_lines(outlet->fd, buffer_text(&taken));
        pthread_mutex_lock(&outlet->lock);
        outlet->dropped += lost;
        outlet->unwritten -= taken.size;
        buffer_free(&taken);
        pthread_cond_broadcast(&outlet->changed);
    }
    pthread_mutex_unlock(&outlet->lock);
    return NULL;
}

static void free_outlet(struct outlet *outlet)
{
    pthread_cond_destroy(&outlet->changed);
    pthread_mutex_destroy(&outlet->lock);
    free(outlet);
}

struct outlet *outlet_open(int fd, int64_t patience, struct error *error)
{
    struct outlet *outlet = memory_alloc(sizeof(*outlet));
    *outlet = (struct outlet){.fd = fd, .patience = patience};
    pthread_mutex_init(&outlet->lock, NULL);
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&outlet->changed, &clock);
    pthread_condattr_destroy(&clock);
    if (thread_start(&outlet->thread, STACK_SIZE, run_thread, outlet, error))
        return outlet;
    free_outlet(outlet);
    return NULL;
}

bool outlet_drain(struct outlet *outlet, int64_t patience)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t end =
        now.tv_sec * SECOND + now.tv_nsec / 1000 + (patience != NEVER ? patience : 0);
    const struct timespec deadline = {.tv_sec = end / SECOND, .tv_nsec = end % SECOND * 1000};
    pthread_mutex_lock(&outlet->lock);
    for (int late = 0; outlet->unwritten > 0 && late == 0;)
        late = patience == NEVER
                   ? pthread_cond_wait(&outlet->changed, &outlet->lock)
                   : pthread_cond_timedwait(&outlet->changed, &outlet->lock, &deadline);
    const bool drained = outlet->unwritten == 0;
    pthread_mutex_unlock(&outlet->lock);
    return drained;
}

static void add(struct outlet *outlet, struct text line, size_t limit)
{
    pthread_mutex_lock(&outlet->lock);
    const bool is_behind = outlet->unwritten > 0;
    if (outlet->unwritten < limit) {
        buffer_append(&outlet->waiting, line);
        outlet->unwritten += line.size;
    } else {
        outlet->dropped++;
    }
    pthread_mutex_unlock(&outlet->lock);
    pthread_cond_broadcast(&outlet->changed);
    if (!is_behind && outlet->patience > 0)
        outlet_drain(outlet, outlet->patience);
}

void outlet_write(struct outlet *outlet, struct text line)
{
    add(outlet, line, OUTLET_BYTES);
}

void outlet_write_last(struct outlet *outlet, struct text line)
{
    add(outlet, line, SIZE_MAX);
}

uint64_t outlet_count_dropped(struct outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    const uint64_t dropped = outlet->dropped;
    pthread_mutex_unlock(&outlet->lock);
    return dropped;
}

uint64_t outlet_take_unreported(struct outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    const uint64_t count =
        outlet->unwritten < OUTLET_BYTES / 2 ? outlet->dropped - outlet->reported : 0;
    outlet->reported += count;
    pthread_mutex_unlock(&outlet->lock);
    return count;
}

void outlet_close(struct outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    outlet->closing = true;
    pthread_cond_broadcast(&outlet->changed);
    pthread_mutex_unlock(&outlet->lock);
    pthread_join(outlet->thread, NULL);
    free_outlet(outlet);
}
