/* An engine: one folder, and this descriptor of it. Other code asks what an engine can do,
 * never which engine it is. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "settings/sink.h"

struct engine {
    struct engine_choice choice; /* First, so that engine_of can cast it. */
    const char *no_pipeline;     /* The name that switches an index's own pipeline off. */
    const char *journal_definition, *plainer_journal_definition; /* The second is optional. */
    const char *key_scheme; /* For sink.api_key, in the Authorization header. */

    bool assigns_ids;
    bool has_primary_keys; /* The id is a field of the document. */
    bool has_versions, has_routing, has_pipelines, has_aliases;
    bool has_revisions;    /* A write can require that the document is still as it was looked up. */
    bool checks_existence; /* A create can leave a stored document alone, and an update a missing
                              one, without a lookup first. */
    bool has_bare_lookups; /* A lookup can leave the documents out, and say only which exist. */
    bool queues_writes;   /* Writes wait in a queue, unseen by lookups, and outlive their sender. */
    bool merges_objects;  /* An update merges nested objects, instead of replacing them. */
    bool skips_unchanged; /* By itself, so fingerprints would save nothing. */
    bool has_translog;
    bool has_dry_runs; /* Required of an engine that assigns ids. */
    bool can_block_writes;
    bool indexes_keys;     /* It finds the journal's records by their RECORD_KEYS. */
    bool mixes_operations; /* One request may have any kinds of operation, for any indexes. */

    /* A name that the engine does not take could fail a whole request, so none is sent. */
    bool (*check_id)(struct text id, struct error *error);
    bool (*check_index)(struct text index, struct error *error);

    const struct job_calls *jobs;          /* call.h */
    const struct inspect_calls *inspect;   /* inspect.h */
    const struct catalog_calls *catalog;   /* catalog.h */
    const struct declared_calls *declared; /* differences.h */
    const struct scan_calls *scan;         /* scan.h */
};

/* Ends with NULL. The first engine is the default. */
extern const struct engine_choice *const engine_registry[];

static inline const struct engine *engine_of(const struct engine_choice *choice)
{
    return (const struct engine *)choice;
}

/* Whether the name is of a pipeline that runs. */
static inline bool engine_is_pipeline(const struct engine *engine, struct text name)
{
    return name.size > 0 && !text_is(name, engine->no_pipeline);
}

/* For the engines' own checks: UTF-8 of 1 to `limit` bytes. `what` names it in the error. */
static inline bool engine_check_text(const char *what, struct text text, size_t limit,
                                     struct error *error)
{
    if (text.size == 0)
        return FAIL(error, "the %s is empty", what);
    if (text.size > limit)
        return FAIL(error, "the %s has %zu bytes; the limit is %zu", what, text.size, limit);
    return text_utf8_prefix(text) == text.size || FAIL(error, "the %s is not valid UTF-8", what);
}

#endif
