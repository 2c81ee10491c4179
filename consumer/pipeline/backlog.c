#include "pipeline/backlog.h"

#include <assert.h>
#include <stdlib.h>

#include "common/os/clock.h"

#define WARNING_INTERVAL (10 * SECOND)

void backlog_init(struct backlog *backlog, const struct log *log)
{
    *backlog = (struct backlog){.log = log};
    list_init(&backlog->overflow);
}

static bool spill(struct backlog *backlog, const struct message *message)
{
    struct error error;
    if (spool_push(&backlog->spool, (struct text){(const char *)message, message_size(message)},
                   &error))
        return true;
    if (clock_now() >= backlog->warn_at) {
        backlog->warn_at = clock_now() + WARNING_INTERVAL;
        LOG(backlog->log, LOG_WARN, "no room for more messages; the rest go back to the queue",
            FIELD_STRING("error", error.text));
    }
    return false;
}

static int64_t time_at(const struct backlog *backlog, size_t offset)
{
    int64_t time;
    memcpy(&time, backlog->times.data + offset, sizeof(time));
    return time;
}

/* Of the times 5, 2, 7, 4 this keeps 2 and 4: each is the least until its message leaves. */
static void push_time(struct backlog *backlog, int64_t time)
{
    struct buffer *times = &backlog->times;
    while (times->size > backlog->times_taken &&
           time_at(backlog, times->size - sizeof(time)) > time)
        times->size -= sizeof(time);
    buffer_append_item(times, &time, sizeof(time));
}

static void pop_time(struct backlog *backlog, int64_t time)
{
    struct buffer *times = &backlog->times;
    if (time == backlog_oldest_change(backlog))
        backlog->times_taken += sizeof(time);
    if (2 * backlog->times_taken < times->size)
        return;
    times->size -= backlog->times_taken;
    memmove(times->data, times->data + backlog->times_taken, times->size);
    backlog->times_taken = 0;
}

int64_t backlog_oldest_change(const struct backlog *backlog)
{
    return backlog->times_taken < backlog->times.size ? time_at(backlog, backlog->times_taken)
                                                      : NEVER;
}

bool backlog_push(struct backlog *backlog, struct message *message, bool vital)
{
    const int64_t changed_at = message->changed_at;
    if (list_is_empty(&backlog->overflow) && spill(backlog, message))
        free(message);
    else if (vital)
        list_append(&backlog->overflow, &message->link);
    else
        return false;
    backlog->count++;
    push_time(backlog, changed_at);
    return true;
}

struct message *backlog_pop(struct backlog *backlog, struct error *error)
{
    assert(backlog->count > 0);
    backlog->count--;
    struct message *message = backlog->spool.count > 0 ? spool_pop(&backlog->spool, error)
                                                       : CONTAINER_OF(list_take(&backlog->overflow),
                                                                      struct message, link);
    if (message != NULL)
        pop_time(backlog, message->changed_at);
    return message;
}

void backlog_clear(struct backlog *backlog)
{
    spool_clear(&backlog->spool);
    message_free_all(&backlog->overflow);
    buffer_free(&backlog->times);
    backlog->count = backlog->times_taken = 0;
}
