/* Comparing the settings of two queues. */
#ifndef SETTINGS_LIKENESS_H
#define SETTINGS_LIKENESS_H

#include "settings/settings.h"

/* Whether both make the same operations of any message. Equal results that are written in other
 * ways count as unlike. */
bool likeness_maps_alike(const struct queue_settings *a, const struct queue_settings *b);

#endif
