/* Settings, messages and mappers from short texts. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include "mapping/mapper.h"
#include "settings/settings.h"

/* Loads `source` as a settings file, which errors call FILE. `more` is NULL, or ends with NULL:
 * each is a variable, or a flag if it begins with "--set ". The caller frees the settings either
 * way. */
bool fixture_settings(struct settings *settings, struct text source, const char *const *more,
                      unsigned needs, struct error *error);

/* `attributes` is NULL, or like "header.op=delete routing_key=a.b content_type=text/plain", where _
 * in a value stands for a blank. The caller frees the message. */
struct message *fixture_message(struct text body, const char *attributes);

/* What a message becomes under the settings in `source`, as in "index things/7 {...}", with " | "
 * between operations; or "park REASON: error", "skip", or "wrong settings: error". */
const char *fixture_map(const char *source, struct text body, const char *attributes,
                        struct buffer *out);

#endif
