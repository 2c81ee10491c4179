/* From a queue with `shards` to one queue for each shard. */
#ifndef SETTINGS_SHARDS_H
#define SETTINGS_SHARDS_H

#include "settings/settings.h"

/* Replaces the list of queues. The new list lives in the settings' arena. */
bool shards_expand(struct settings *settings, struct error *error);

#endif
