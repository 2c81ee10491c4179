/* Whether an error of unknown kind is the message's fault, or an outage.
 *
 * A write that fails alone is blamed only if a like one gets through between its failures. So one
 * that was stored is kept unresolved, as a control, and sent again: that changes nothing, since no
 * later write for its document has gone out. With a1 failing and b2 stored, the requests are a1,
 * b2, a1, b2 and so on. If the pipeline has broken meanwhile, b2 fails too, and a1 is not blamed.
 */
#include "batch/state.h"

/* How often a write must fail just before a control gets through, before its next failure counts
 * as a refusal. */
#define STRIKES_TO_REFUSE 4
/* So many messages may all be bad, at the end of an input. */
#define FEW 10

bool blame_has_few_suspects(const struct window *window, const struct path *path)
{
    const size_t few = window->options.finite && !batches_are_full(window) ? FEW : 1;
    const struct entry *last = NULL;
    size_t messages = 0;
    LIST_EACH (link, &window->unresolved) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (write->suspected_at == NEVER || write->entry == last ||
            !path_takes(path, write->operation))
            continue;
        last = write->entry;
        if (++messages > few)
            return false;
    }
    return true;
}

bool blame_is_certain(struct window *window, struct write *write, int64_t now)
{
    const struct path *path = paths_add(window, write->operation);
    if (write->strikes >= STRIKES_TO_REFUSE ||
        (path->state == PATH_DOUBTED && now - paths_patience(window) >= write->suspected_at &&
         blame_has_few_suspects(window, path)))
        return true;
    window->suspect = write;
    return false;
}

bool blame_keep_control(struct window *window, struct write *write, const struct verdict *verdict)
{
    struct path *path = paths_find(window, write->operation);
    if (path == NULL || path->state != PATH_WORKING || path->control != NULL ||
        path->kind == OPERATION_DELETE || verdict->drop == DROP_PIPELINE || verdict->looked_up)
        return false;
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

/* Without a control, a delete can at least show an outage. */
const struct operation *blame_choose_probe(struct window *window)
{
    const struct path *path = paths_add(window, window->suspect->operation);
    blame_aim_probe(window, window->suspect->operation);
    if (path->control == NULL)
        return &window->probe;
    window->control = *path->control->operation;
    window->control.dry_run = window->control.id.size == 0; /* Or it would be stored twice. */
    return &window->control;
}

void blame_on_probe(struct window *window, bool passed, int64_t now)
{
    struct write *suspect = window->suspect;
    struct path *path = paths_add(window, suspect->operation);
    const bool compared = path->control != NULL || path->kind == OPERATION_DELETE;
    window->suspect = NULL;
    suspect->strikes = passed && compared ? suspect->strikes + 1 : 0;
    if (passed && compared) {
        path->state = PATH_WORKING;
        path->resume_at = 0;
    } else if (passed || path->control != NULL) {
        blame_release_control(window, path);
        paths_fail(window, path, PATH_DOUBTED, now);
    }
}
