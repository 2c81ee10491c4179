/* The verdicts that are the same on every engine. No I/O. */
#ifndef ENGINE_CLASSIFY_H
#define ENGINE_CLASSIFY_H

#include "engine/reply.h"
#include "engine/sink.h"

/* For an error that some operation of the job must have caused. */
enum verdict_kind classify_blame(const struct sink_job *job);
/* For a failure that only its status explains. */
enum verdict_kind classify_status(const struct sink_job *job, int status);
/* For a 2xx reply that is not the one asked for. That is never an operation's fault. */
struct verdict classify_nonsense(const struct sink_job *job, const char *what);

#endif
