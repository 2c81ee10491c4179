#include "verify/steps.h"

/* A finding that a live change has touched gets the kind DIFFERENCE_NONE. */
static bool pop(struct verification *verification, struct finding *finding, struct error *error)
{
    bool touched;
    if (!findings_pop(&verification->findings, finding, error) ||
        !changes_include(&verification->changes, &finding->repair, finding->stored, &touched,
                         error))
        return false;
    verification->result->skipped += touched;
    if (touched)
        finding->kind = DIFFERENCE_NONE;
    return true;
}

bool sift_take(struct verification *verification, struct finding *finding, struct error *error)
{
    finding->kind = DIFFERENCE_NONE;
    while (finding->kind == DIFFERENCE_NONE && findings_count(&verification->findings) > 0)
        if (!pop(verification, finding, error))
            return false;
    if (finding->kind == DIFFERENCE_NONE)
        return true;
    struct tally *found = &verification->result->differences[finding->kind];
    found->count++;
    tally_add_example(found, verification->options->max_examples, finding->repair.id,
                      finding->fields);
    return true;
}

bool sift_count_deletes(struct verification *verification, int64_t *deletes, struct error *error)
{
    struct findings *findings = &verification->findings;
    *deletes = 0;
    for (size_t left = findings_count(findings); left > 0; left--) {
        struct finding finding;
        if (!pop(verification, &finding, error) ||
            (finding.kind != DIFFERENCE_NONE && !findings_push(findings, &finding, error)))
            return false;
        *deletes += finding.kind == DIFFERENCE_EXTRA;
    }
    return true;
}
