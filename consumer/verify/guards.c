#include <inttypes.h>

#include "live/hold.h"
#include "verify/steps.h"

bool guards_pass_pipeline(struct verification *verification, struct text pipeline,
                          struct error *error)
{
    const struct index_facts *facts = &verification->facts;
    const struct text run[] = {pipeline.size > 0 ? pipeline : text_of(facts->default_pipeline),
                               text_of(facts->final_pipeline)};
    for (size_t i = 0; i < COUNT_OF(run); i++) {
        if (!engine_is_pipeline(verification->runtime->engine, run[i]))
            continue;
        verification->has_pipeline = true;
        if (verification->options->ignored.count == 0)
            return FAIL(error,
                        "the ingest pipeline \"%.*s\" changes documents on their way in, so "
                        "comparing them with the source is meaningless; name each field that it "
                        "sets, changes or removes with --ignore",
                        TEXT_ARGS(run[i]));
    }
    return true;
}

static bool pass_source_field(const struct verification *verification, struct error *error)
{
    const char *index = verification->runtime->index;
    if (verification->facts.is_hidden)
        return FAIL(
            error,
            "cannot read the mapping of %s, to see that its _source is complete; run this again",
            index);
    if (verification->facts.source_is_off)
        return FAIL(error, "%s has _source switched off, so there is nothing to compare", index);
    return !verification->facts.source_is_partial || verification->options->ignored.count > 0 ||
           FAIL(error, "%s keeps fields out of _source; name each of them with --ignore", index);
}

/* A rebuild can hold the consumers with a write block, but that would keep a repair out too. */
static bool pass_writing(const struct verification *verification, struct error *error)
{
    const struct index_facts *facts = &verification->facts;
    const char *fault =
        facts->source_is_partial       ? "keeps fields out of _source, which a repair would lose"
        : facts->append_only           ? "is a data stream, whose documents cannot be replaced"
        : verification->look.is_shared ? "shares its index with aliases that have other routings"
                                       : NULL;
    struct error obstacle;
    if (fault != NULL)
        return FAIL(error, "%s %s; verify it without --repair", verification->runtime->index,
                    fault);
    return pass_source_field(verification, error) &&
           hold_find_obstacle(verification->live, &obstacle, error) &&
           (obstacle.text[0] == '\0' ||
            FAIL(error, "the consumers cannot be held for a repair: %s", obstacle.text));
}

bool guards_pass_names(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    if (!runtime_look_at_names(runtime, &verification->look, error))
        return false;
    verification->sharing =
        sharing_find(runtime, &verification->options->shared, &verification->look);
    return verification->look.exists ||
           FAIL(error, "the index %s does not exist; 'bulkhop reindex run' makes it",
                runtime->index);
}

bool guards_pass_index(struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    runtime->engine->inspect->describe_index(runtime->catalog.client, runtime->index,
                                             &verification->facts);
    return verification->options->repair ? pass_writing(verification, error)
                                         : pass_source_field(verification, error);
}

bool guards_pass_identity(const struct verification *verification, struct error *error)
{
    struct runtime *runtime = verification->runtime;
    struct index_look look;
    return runtime_look_at_index(runtime, runtime->index, &look, error) &&
           ((look.exists && strcmp(look.identity, verification->look.identity) == 0 &&
             strcmp(look.birth, verification->look.birth) == 0) ||
            FAIL(error, "%s is no longer the index that was compared", look.name));
}

/* A consumer with another mapping may have stored the changes that this one cannot map, and a
 * repair would undo them. */
bool guards_pass_changes(const struct verification *verification, struct error *error)
{
    const int64_t live = verification->changes.unmapped,
                  all = live + verification->result->source.parked;
    return all <= verification->options->shared.max_parked ||
           FAIL(error,
                "%" PRId64 " live changes cannot be mapped, as the log says, so their documents "
                "are unknown. Give the mapping that 'run' has; or, if it parks them too, "
                "--max-parked %" PRId64,
                live, all);
}

bool guards_pass_backslashes(const struct verification *verification, struct error *error)
{
    return verification->doubled == 0 ||
           FAIL(error,
                "nothing was written: in %" PRId64
                " of the documents, a field differs only in that "
                "the source has each backslash twice, as PostgreSQL's COPY and \\copy write JSON. "
                "Export with 'psql -At -c QUERY'; or, if the source is right, publish those "
                "documents",
                verification->doubled);
}

bool guards_pass_deletes(const struct verification *verification, struct error *error)
{
    const struct verify_result *result = verification->result;
    const struct source_spec *source = &verification->options->shared.source;
    const int64_t deletes = verification->deletes, given = verification->options->max_deletes;
    const int64_t allowed =
        source_limit_loss(given, source->kind == FROM_QUEUE && source->total == 0);
    return deletes * 100 <= result->documents * allowed ||
           FAIL(error,
                "nothing was written: the repair would delete %" PRId64 " of %" PRId64
                " documents, over --max-deletes %" PRId64 "%%%s, and the source gave %" PRId64
                " messages. See that the export is complete; if it is, give --max-deletes %" PRId64,
                deletes, result->documents, allowed, source_explain_limit(given, allowed),
                result->source.processed,
                (deletes * 100 + result->documents - 1) / result->documents);
}
