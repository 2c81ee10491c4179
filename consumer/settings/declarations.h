/* The indexes that mapping.definition declares. */
#ifndef SETTINGS_DECLARATIONS_H
#define SETTINGS_DECLARATIONS_H

#include "settings/settings.h"

/* Reads each file that the queues name into `settings->sink.declared`. A path that `file`, the
 * settings file or NULL, gives is relative to it. */
bool declarations_load(struct settings *settings, const char *file, struct error *error);
/* The one for that index: by its own name, or else the narrowest pattern. NULL if it has none. */
const struct index_declaration *declarations_find(const struct sink_settings *sink,
                                                  struct text index);

/* One JSON object, which lives in `arena`. */
bool declarations_read_file(const char *path, struct arena *arena, struct text *definition,
                            struct error *error);

#endif
