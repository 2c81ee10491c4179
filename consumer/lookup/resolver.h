/* Stands in front of the sink, and carries out operations that read state: it looks their documents
 * up, folds each one's operations over what it found, and writes the outcome. */
#ifndef LOOKUP_RESOLVER_H
#define LOOKUP_RESOLVER_H

#include "engine/sink.h"

/* Both must outlive it. */
struct resolver *resolver_create(struct sink *sink, const struct sink_settings *settings);
/* As sink_start. Either all of the job's operations read state, or none does. If they do, their
 * kinds may differ, and a document's lie side by side. */
void resolver_start(struct resolver *resolver, const struct sink_job *job);
/* Call it on a redelivery: whoever had the message may have left writes waiting in the engine. */
void resolver_expect_replay(struct resolver *resolver);
/* Abandons unfinished jobs, without calling back. The sink must be destroyed with it. */
void resolver_destroy(struct resolver *resolver);

#endif
