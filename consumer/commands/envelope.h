/* A message as one line of JSON: what `dead list --json` prints and `--envelope` reads. */
#ifndef COMMANDS_ENVELOPE_H
#define COMMANDS_ENVELOPE_H

#include "common/base/error.h"
#include "model/message.h"

void envelope_write(struct buffer *out, const char *queue, const struct message *message);
/* Appends the attributes and the body that valid `json` describes. */
bool envelope_read(struct text json, struct buffer *attributes, struct buffer *body,
                   struct error *error);

#endif
