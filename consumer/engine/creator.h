/* Stands in front of a sink's writes, so that none makes a declared index by the engine's defaults:
 * before each job it looks for the declared indexes that the job could make, and creates those that
 * are missing. */
#ifndef ENGINE_CREATOR_H
#define ENGINE_CREATOR_H

#include "engine/write.h"

/* From now on the sink's jobs pass through it, and the sink owns it. With `at_once`, it also sees
 * to the indexes with fixed names without waiting for a write, until that has worked. */
void creator_attach(struct sink *sink, bool at_once);

/* For the sink. */
void creator_start(struct creator *creator, const struct sink_job *job);
void creator_destroy(struct creator *creator);

#endif
