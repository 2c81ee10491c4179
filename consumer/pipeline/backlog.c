#include "pipeline/backlog.h"

#include <stdlib.h>

#include "common/clock.h"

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
        LOG(backlog->log, LOG_WARN, "no room for more messages; pausing deliveries",
            FIELD_STRING("error", error.text));
    }
    return false;
}

void backlog_push(struct backlog *backlog, struct message *message)
{
    backlog->count++;
    if (!backlog_overflows(backlog) && spill(backlog, message))
        free(message);
    else
        list_append(&backlog->overflow, &message->link);
}

struct message *backlog_pop(struct backlog *backlog, struct error *error)
{
    backlog->count--;
    if (backlog->spool.count > 0)
        return spool_pop(&backlog->spool, error);
    return CONTAINER_OF(list_take(&backlog->overflow), struct message, link);
}

bool backlog_overflows(const struct backlog *backlog)
{
    return !list_is_empty(&backlog->overflow);
}

void backlog_clear(struct backlog *backlog)
{
    spool_clear(&backlog->spool);
    message_free_all(&backlog->overflow);
    backlog->count = 0;
}
