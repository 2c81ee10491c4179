/* What the mappings of all the queues declare of their indexes. */
#ifndef SETTINGS_DECLARATIONS_H
#define SETTINGS_DECLARATIONS_H

#include "settings/settings.h"

/* Reads each file that the queues name into `settings->sink.declared`. `file` is the settings file,
 * or NULL. A path that was written there is relative to that file. */
bool declarations_load(struct settings *settings, const char *file, struct error *error);
/* Fills in `settings->sink.versioned`: patterns for the indexes in which some queue has the engine
 * keep mapping.version. */
void declarations_list_versioned(struct settings *settings);
/* The declaration for that index: by its own name, or else by the narrowest pattern. NULL if the
 * index has no definition. */
const struct index_declaration *declarations_find(const struct sink_settings *sink,
                                                  struct text index);

/* Reads a file of one JSON object, which then lives in `arena`. */
bool declarations_read_file(const char *path, struct arena *arena, struct text *definition,
                            struct error *error);

#endif
