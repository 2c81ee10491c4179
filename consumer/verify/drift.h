/* Whether a stored document is what the source says, and the write that would mend it. No I/O. */
#ifndef VERIFY_DRIFT_H
#define VERIFY_DRIFT_H

#include "engine/scan.h"
#include "mapping/edits.h"
#include "model/operation.h"
#include "verify/tally.h"

/* The texts that drift_find makes on its way. */
enum drift_buffer {
    DRIFT_MERGED,   /* The stored document with the source's update. */
    DRIFT_FORESEEN, /* What the engine would make of the source's document. */
    DRIFT_DUE,      /* That, without the ignored fields. */
    DRIFT_HEEDED,   /* The stored document without them. */
    DRIFT_GIVEN,    /* The source's document without them. */
    DRIFT_SPARED,   /* The heeded document, under what is due. */
    DRIFT_WIDENED,  /* The heeded document, under the source's. */
    DRIFT_RESTORED, /* The source's document, with what is stored in the ignored fields. */
    DRIFT_VERSIONS, /* The source's version fields. */
    DRIFT_HALVED,   /* The source's document with one backslash for every two. */
    DRIFT_REPAIR,
    DRIFT_FIELDS,
    DRIFT_BUFFER_COUNT,
};

/* Fill in all but the buffers. What the members point to is borrowed. */
struct drift {
    const struct scan *scan;
    bool merges_objects; /* The engine's updates merge nested objects. */
    struct field_paths ignored;
    struct strings version_fields;
    bool has_pipeline; /* A repair would pass through an ingest pipeline. */
    bool keeps_fields; /* A stored field that the source lacks may be another's. */
    struct buffer buffers[DRIFT_BUFFER_COUNT];
};

struct finding {
    enum difference kind;    /* DIFFERENCE_NONE if all is well. */
    struct operation repair; /* Always names the document. */
    bool writes;             /* Writing `repair` would mend something. */
    bool
        keeps; /* The document, or a field that the source lacks, may be another's, and so stays. */
    struct text fields; /* As in struct differing. */
    struct text stored; /* Empty if the document is missing. */
    bool is_doubled;    /* A field differs only in that the source has each backslash twice. */
};

/* `wanted` is an index, an update or a delete. The finding's texts are good until the next call. */
struct finding drift_find(struct drift *drift, const struct operation *wanted,
                          const struct scanned *stored);
void drift_free(struct drift *drift);

#endif
