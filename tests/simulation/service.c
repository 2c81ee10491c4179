/* A model of the publisher's service, from which documents are fetched. */
#include "world.h"

/* The window rightly parks a change whose URL fails six times running while another works. The end
 * of the service's outage can account for one of those, and chance must not supply the rest. */
#define MAX_FAILED_DOWNLOADS 3

static enum download_outcome choose_outcome(struct world *world, struct change *change,
                                            bool is_witness)
{
    const struct outage *outage = &world->scenario.service_outage;
    const enum flaw flaw = engine_flaw(world, change);
    if ((world->now >= outage->from && world->now < outage->until) || flaw == FLAW_UNFETCHED)
        return DOWNLOAD_FAILED;
    if (world_fault(world) && world_chance(world, 40))
        return world_chance(world, 50) &&
                       (is_witness || change->failed_downloads++ < MAX_FAILED_DOWNLOADS)
                   ? DOWNLOAD_FAILED
                   : DOWNLOAD_BUSY;
    if (flaw == FLAW_UNFETCHABLE)
        return change->number % 2 == 0 ? DOWNLOAD_REFUSED : DOWNLOAD_UNUSABLE;
    return change->kind == OPERATION_DELETE ? DOWNLOAD_GONE : DOWNLOAD_FOUND;
}

void service_answer(struct world *world, struct call *call)
{
    struct download_job *job = call->download;
    struct change *change = change_in(world, job->url);
    const enum download_outcome outcome = choose_outcome(world, change, job->operation == NULL);
    /* The change is given up, so later ones go ahead as if its message were parked. If that comes
     * again once the cause is mended, their versions have the last word. */
    if ((outcome == DOWNLOAD_REFUSED || outcome == DOWNLOAD_UNUSABLE) && change->reads &&
        world->scenario.mended_at != NEVER)
        world->letters[change->number / MAX_CHANGES].doubtful = true;
    world_trace(world, "  download for change %d: outcome %d", change->number, (int)outcome);
    if (outcome == DOWNLOAD_FOUND && job->operation != NULL)
        buffer_append(&job->document, change_body(change));
    job->server = "http://service";
    call->process->downloads--;
    job->done(job->context, outcome, TEXT("the service's words"));
}
