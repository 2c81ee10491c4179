/* A marker that asks for an answer, once every earlier message of its queue is settled. Its
 * MARKER_HEADER is a token, and the answer goes to the queue `<its own queue>.<token>`. Since a
 * token has a fixed form, no message can send an answer anywhere else. */
#ifndef MODEL_MARKER_H
#define MODEL_MARKER_H

#include "common/base/arena.h"
#include "model/message.h"

#define MARKER_TOKEN_PREFIX "wait."
#define MARKER_TOKEN_DIGITS 12
#define MARKER_TOKEN_SIZE (sizeof(MARKER_TOKEN_PREFIX) - 1 + MARKER_TOKEN_DIGITS)

const char *marker_make_token(struct arena *arena, uint64_t random);
/* Empty unless the message is such a marker. */
struct text marker_token(const struct message *message);

#endif
