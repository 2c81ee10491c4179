/* Whether an error of unknown kind is the message's fault, or an outage.
 *
 * A write that fails alone is blamed only if a like write, one on the same path, succeeds between
 * its failures. So a write that was stored is kept unresolved, as a witness, and sent again. That
 * changes nothing, since no later write for the witness's document has gone out.
 *
 * With a1 failing and b2 stored, the requests are a1, b2, a1, b2 and so on, until a1 is refused.
 * But if the pipeline has broken meanwhile, b2 fails too, and a1 is not blamed.
 *
 * Where the engine has dry runs, a sample (a copy of an acked write) can be the witness. */
#include <stdlib.h>

#include "batch/state.h"

/* After so many lone failures, each followed by a like write's success, the next is a refusal. */
#define LONE_FAILURES_TO_REFUSE 4
/* So many messages may all be bad, at the end of an input. */
#define FEW 10
/* However many indexes an unexplained outage takes in, it is tested no more often than this. */
#define TEST_PAUSE (100 * MILLISECOND)
#define LARGEST_SAMPLE ((size_t)64 << 10)

/* Messages are counted by pipeline, since one pipeline can serve many indexes. A write that waits
 * behind a suspect counts too, unless the window is full: then no like write can come to clear the
 * matter up, and the messages would wait for ever. */
bool blame_has_few_suspects(const struct window *window, const struct write *suspect)
{
    const bool is_full = batches_are_full(window);
    const size_t few = window->options.finite && !is_full ? FEW : 1;
    const struct entry *last = NULL;
    size_t messages = 0;
    LIST_EACH (link, &window->unacked.writes) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        const bool waits = write->queue->split > 0 || write->queue == suspect->queue;
        if ((write->suspected_at == NEVER && (is_full || !waits)) || write->entry == last ||
            !text_equal(write->operation->pipeline, suspect->operation->pipeline))
            continue;
        last = write->entry;
        if (++messages > few)
            return false;
    }
    return true;
}

/* With no like write to compare, a write is blamed once it has failed for long, if nothing points
 * to an outage. */
bool blame_on_lone_failure(struct window *window, struct write *write, int64_t now)
{
    const struct path *path = paths_find(window, PATH_SUSPECT, write);
    assert(path != NULL && window->blame.suspect == NULL);
    if (write->lone_failures >= LONE_FAILURES_TO_REFUSE ||
        (path->failing_since != NEVER && !path->witness_failed &&
         write->queue->down_since == NEVER && now - paths_patience(window) >= write->suspected_at &&
         blame_has_few_suspects(window, write)))
        return true;
    window->blame.suspect = write;
    return false;
}

/* An update may skip the pipeline, so it is a witness only for other updates. */
static bool stands_for(const struct write *witness, const struct write *write)
{
    return witness != NULL && (witness->operation->kind != OPERATION_UPDATE ||
                               write->operation->kind == OPERATION_UPDATE);
}

static void release_witness(struct window *window, struct path *path)
{
    struct write *witness = path->witness;
    if (witness == NULL)
        return;
    path->witness = NULL;
    witness->queue->busy = false;
    batches_resolve(window, witness);
}

void blame_release_witnesses(struct window *window)
{
    LIST_EACH (link, &window->paths.all)
        release_witness(window, CONTAINER_OF(link, struct path, link));
    window->blame.has_witnesses = false;
}

/* Deletes need no witness: the harmless delete is a like write for them. */
bool blame_keep_witness(struct window *window, struct write *write, const struct verdict *verdict)
{
    struct path *path = paths_find(window, PATH_SUSPECT, write);
    if (path == NULL || path->deletes || stands_for(path->witness, write) ||
        verdict->drop == DROP_PIPELINE || verdict->looked_up || write->operation->query != NULL)
        return false;
    release_witness(window, path);
    path->witness = write;
    write->queue->busy = window->blame.has_witnesses = true;
    return true;
}

void blame_aim_harmless(struct window *window, const struct operation *like)
{
    const struct operation probe = operation_probe(like->index, like->routing);
    free(window->blame.harmless);
    window->blame.harmless = plan_of_operation(&probe);
}

/* Indexes with the same hash evict each other's samples. */
static struct plan **sample_for(struct blame *blame, const struct operation *operation)
{
    return &blame->samples[text_hash(operation->index, 0) % COUNT_OF(blame->samples)];
}

void blame_keep_sample(struct window *window, const struct operation *stored)
{
    if (!window->options.has_dry_runs || stored->kind == OPERATION_UPDATE ||
        stored->kind == OPERATION_DELETE || stored->fetch != NULL ||
        operation_bytes(stored) > LARGEST_SAMPLE)
        return;
    const struct operation copy = {.kind = OPERATION_INDEX,
                                   .dry_run = true,
                                   .index = stored->index,
                                   .routing = stored->routing,
                                   .pipeline = stored->pipeline,
                                   .document = stored->document};
    struct plan **sample = sample_for(&window->blame, stored);
    free(*sample);
    *sample = plan_of_operation(&copy);
}

/* With neither a witness nor a sample, the harmless delete can at least show an outage. */
const struct operation *blame_choose_probe(struct window *window)
{
    struct blame *blame = &window->blame;
    const struct path *path = paths_find_or_add(window, PATH_SUSPECT, blame->suspect);
    const struct plan *sample = *sample_for(blame, blame->suspect->operation);
    blame_aim_harmless(window, blame->suspect->operation);
    if (!stands_for(path->witness, blame->suspect))
        return sample != NULL && path_takes(path, sample->operations) ? sample->operations
                                                                      : blame->harmless->operations;
    blame->witness = *path->witness->operation;
    blame->witness.dry_run = blame->witness.id.size == 0; /* Or it would be stored twice. */
    return &blame->witness;
}

void blame_on_probe(struct window *window, bool succeeded, bool compared, int64_t now)
{
    struct write *suspect = window->blame.suspect;
    struct path *path = paths_find_or_add(window, PATH_SUSPECT, suspect);
    compared |= path->deletes;
    window->blame.suspect = NULL;
    if (succeeded && compared) {
        suspect->lone_failures++;
        paths_recover(path);
        return;
    }
    suspect->lone_failures = 0;
    path->witness_failed |= compared;
    release_witness(window, path);
    paths_fail(window, path, suspect->suspected_at, now);
    window->blame.resume_at = now + SMALLER(TEST_PAUSE, window->options.failure.max_backoff);
}

void blame_forget(struct window *window, const struct write *write)
{
    if (window->blame.suspect == write)
        window->blame.suspect = NULL;
}

void blame_free(struct blame *blame)
{
    free(blame->harmless);
    for (size_t i = 0; i < COUNT_OF(blame->samples); i++)
        free(blame->samples[i]);
}
