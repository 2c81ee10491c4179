/* Whether an error of unknown kind is the message's fault, or an outage.
 *
 * A write that fails alone is blamed only if a like one gets through between its failures. So one
 * that was stored is kept unresolved, as a control, and sent again: that changes nothing, since no
 * later write for its document has gone out. With a1 failing and b2 stored, the requests are a1,
 * b2, a1, b2 and so on. If the pipeline has broken meanwhile, b2 fails too, and a1 is not blamed.
 * Where the engine has dry runs, a copy of an earlier write, a sample, can stand in for a control.
 */
#include "batch/state.h"

/* How often a write must fail just before a control gets through, before its next failure counts
 * as a refusal. */
#define STRIKES_TO_REFUSE 4
/* So many messages may all be bad, at the end of an input. */
#define FEW 10
/* However many indexes an outage takes in, it is tested no more often than this. */
#define DOUBT_PAUSE (100 * MILLISECOND)
#define LARGEST_SAMPLE ((size_t)64 << 10)

/* One pipeline can serve many indexes. Writes that wait behind a suspect count too, unless the
 * window is full: then nothing else can come, and they would wait for ever. */
bool blame_has_few_suspects(const struct window *window, const struct write *suspect)
{
    const bool is_full = batches_are_full(window);
    const size_t few = window->options.finite && !is_full ? FEW : 1;
    const struct entry *last = NULL;
    size_t messages = 0;
    LIST_EACH (link, &window->unresolved) {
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

bool blame_is_certain(const struct window *window, const struct write *write, int64_t now)
{
    const struct path *path = paths_find(window, PATH_SUSPECT, write->operation);
    return write->strikes >= STRIKES_TO_REFUSE ||
           (path->failing_since != NEVER && !path->control_failed &&
            write->queue->down_since == NEVER &&
            now - paths_patience(window) >= write->suspected_at &&
            blame_has_few_suspects(window, write));
}

/* An update may skip the pipeline, so it stands only for other updates. */
static bool stands_for(const struct write *control, const struct write *write)
{
    return control != NULL && (control->operation->kind != OPERATION_UPDATE ||
                               write->operation->kind == OPERATION_UPDATE);
}

bool blame_keep_control(struct window *window, struct write *write, const struct verdict *verdict)
{
    struct path *path = paths_find(window, PATH_SUSPECT, write->operation);
    if (path == NULL || path->deletes || stands_for(path->control, write) ||
        verdict->drop == DROP_PIPELINE || verdict->looked_up || write->operation->query != NULL)
        return false;
    blame_release_control(window, path);
    path->control = write;
    write->queue->busy = window->has_controls = true;
    return true;
}

void blame_release_control(struct window *window, struct path *path)
{
    struct write *control = path->control;
    if (control == NULL)
        return;
    path->control = NULL;
    control->queue->busy = false;
    batches_resolve(window, control);
}

void blame_aim_probe(struct window *window, const struct operation *like)
{
    struct buffer *texts = &window->probe_texts;
    texts->size = 0;
    buffer_append(texts, like->index);
    buffer_append(texts, like->routing);
    window->probe = operation_probe((struct text){texts->data, like->index.size},
                                    text_after(buffer_text(texts), like->index.size));
}

static struct sample *sample_for(struct window *window, const struct operation *operation)
{
    return &window->samples[text_hash(operation->index, 0) % COUNT_OF(window->samples)];
}

void blame_keep_sample(struct window *window, const struct operation *stored)
{
    if (!window->options.has_dry_runs || stored->kind == OPERATION_UPDATE ||
        stored->kind == OPERATION_DELETE || stored->fetch != NULL ||
        operation_bytes(stored) > LARGEST_SAMPLE)
        return;
    struct sample *sample = sample_for(window, stored);
    struct operation *copy = &sample->operation;
    *copy = (struct operation){OPERATION_INDEX,
                               .dry_run = true,
                               .index = stored->index,
                               .id = TEXT(""),
                               .routing = stored->routing,
                               .pipeline = stored->pipeline,
                               .document = stored->document};
    struct text *const texts[] = {&copy->index, &copy->routing, &copy->pipeline, &copy->document};
    sample->texts.size = 0;
    buffer_reserve(&sample->texts, operation_bytes(stored));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *start = sample->texts.data + sample->texts.size;
        buffer_append(&sample->texts, *texts[i]);
        texts[i]->data = start;
    }
}

/* With no like write at hand, a delete can at least show an outage. */
const struct operation *blame_choose_probe(struct window *window)
{
    const struct write *suspect = window->suspect;
    const struct path *path = paths_add(window, PATH_SUSPECT, suspect->operation);
    const struct operation *sample = &sample_for(window, suspect->operation)->operation;
    blame_aim_probe(window, suspect->operation);
    if (!stands_for(path->control, suspect))
        return sample->dry_run && path_takes(path, sample) ? sample : &window->probe;
    window->control = *path->control->operation;
    window->control.dry_run = window->control.id.size == 0; /* Or it would be stored twice. */
    return &window->control;
}

void blame_on_probe(struct window *window, bool passed, bool compared, int64_t now)
{
    struct write *suspect = window->suspect;
    struct path *path = paths_add(window, PATH_SUSPECT, suspect->operation);
    compared |= path->deletes;
    window->suspect = NULL;
    suspect->strikes = passed && compared ? suspect->strikes + 1 : 0;
    if (compared)
        path->control_failed = !passed;
    if (passed && compared) {
        path->failing_since = NEVER;
        path->resume_at = 0;
    } else {
        blame_release_control(window, path);
        paths_fail(window, path, suspect->suspected_at, now);
        window->doubts_at = now + SMALLER(DOUBT_PAUSE, window->options.failure.max_backoff);
    }
}
