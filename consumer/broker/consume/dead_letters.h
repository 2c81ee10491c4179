/* Going through a queue's parked messages, with blocking calls. Those that stay keep their order,
 * and a process killed at any point loses none. */
#ifndef BROKER_CONSUME_DEAD_LETTERS_H
#define BROKER_CONSUME_DEAD_LETTERS_H

#include "model/message.h"
#include "settings/settings.h"

enum dead_fate {
    DEAD_KEEP,
    DEAD_REPLAY,
    DEAD_PURGE,
};

struct dead_walk {
    const struct settings *settings;
    const struct queue_settings *queue;
    size_t limit; /* At most this many. */
    enum dead_fate fate;
    bool (*chooses)(void *context, const struct message *message);
    /* Optional, and must not wait long. After false, no further message is chosen. */
    bool (*visit)(void *context, const struct message *message);
    /* For a replay: appends the headers to set, and returns those to take off, between blanks. */
    const char *(*change_headers)(void *context, const struct message *message,
                                  struct buffer *added);
    void *context;
};

/* `count` is how many met their fate, also after a failure. */
bool dead_letters_walk(const struct dead_walk *walk, size_t *count, struct error *error);

#endif
