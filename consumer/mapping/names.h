/* Which ids and index names an engine takes. One that it does not could fail a whole request. */
#ifndef MAPPING_NAMES_H
#define MAPPING_NAMES_H

#include "settings/settings.h"

bool names_check_id(enum engine engine, struct text id, struct error *error);
bool names_check_index(enum engine engine, struct text index, struct error *error);

#endif
