#include "pipeline/backlog.h"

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

bool backlog_push(struct backlog *backlog, struct message *message, bool vital)
{
    if (list_is_empty(&backlog->overflow) && spill(backlog, message))
        free(message);
    else if (vital)
        list_append(&backlog->overflow, &message->link);
    else
        return false;
    backlog->count++;
    return true;
}

struct message *backlog_pop(struct backlog *backlog, struct error *error)
{
    backlog->count--;
    if (backlog->spool.count > 0)
        return spool_pop(&backlog->spool, error);
    return CONTAINER_OF(list_take(&backlog->overflow), struct message, link);
}

void backlog_clear(struct backlog *backlog)
{
    spool_clear(&backlog->spool);
    message_free_all(&backlog->overflow);
    backlog->count = 0;
}
