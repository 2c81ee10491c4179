/* A model of the journal's index, and the real writer of each process. */
#include "common/json/scan.h"
#include "journal/record.h"
#include "world.h"

#define LONGEST_DELAY 8000 /* Of a write that has timed out, in milliseconds. */

/* A request to that index. It lives as long as the run, since a write may outlast its sender. */
struct visit {
    struct timer reply;
    struct process *process;
    struct verdict verdict;
    struct sink_job sent;
    struct search_job search;
    struct index_job *index;
    struct shelved *written;
};

void journal_invent(struct world *world, int span)
{
    struct scenario *scenario = &world->scenario;
    const int64_t limit =
        scenario->consumer_timeout > 0 ? scenario->consumer_timeout * 2 / 5 : SECOND;
    scenario->sink.journal = JOURNAL;
    scenario->sink.journal_for = 168 * 3600 * SECOND;
    scenario->sink.timeout = SMALLER(limit, scenario->options.request_timeout);
    if (world_chance(world, 40)) {
        scenario->ailment = (enum ailment)(1 + world_roll(world, AILMENT_DELETED));
        scenario->ails_from = world_roll(world, span) * MILLISECOND;
        scenario->ails_until = scenario->ails_from + world_roll(world, 6000) * MILLISECOND;
    }
    world_trace(world, "a journal, with ailment %d from %d to %d ms", (int)scenario->ailment,
                (int)(scenario->ails_from / MILLISECOND),
                (int)(scenario->ails_until / MILLISECOND));
}

static bool ails(const struct world *world, enum ailment ailment)
{
    const struct scenario *scenario = &world->scenario;
    return scenario->ailment == ailment && world->now >= scenario->ails_from &&
           world->now < scenario->ails_until;
}

static struct shelved *find(struct world *world, struct text id)
{
    struct shelved *at = world->shelf.first;
    while (at != NULL && !text_equal(at->id, id))
        at = at->next;
    return at;
}

struct text journal_document(struct world *world, struct text id)
{
    const struct shelved *found = find(world, id);
    return found != NULL ? found->document : TEXT("");
}

void journal_land(struct world *world, struct visit *visit)
{
    for (size_t i = 0; i < visit->sent.count; i++) {
        struct shelved *written = &visit->written[i], *old = find(world, written->id);
        world_trace(world, "  %.*s", TEXT_ARGS(written->document));
        written->next = old != NULL ? old->next : world->shelf.first;
        if (old != NULL)
            *old = *written;
        else
            world->shelf.first = written;
    }
}

static void note_entry(void *process, const struct journal_entry *entry)
{
    entries_on_stored(process, entry);
}

static void look_up(struct world *world, const struct sink_job *sent, const struct operation *key)
{
    const struct text document = journal_document(world, key->id);
    sent->on_found(key,
                   &(struct stored){.revision.exists = document.size > 0, .document = document});
}

static void answer_job(struct world *world, const struct visit *visit)
{
    const struct sink_job *sent = &visit->sent;
    struct verdict *verdicts = arena_alloc(&world->arena, sent->count, sizeof(*verdicts));
    struct error error;
    for (size_t i = 0; i < sent->count; i++) {
        verdicts[i] = visit->verdict;
        if (visit->verdict.kind != VERDICT_STORED)
            continue;
        if (sent->on_found != NULL)
            look_up(world, sent, sent->operations[i]);
        else if (visit->written[i].at != 0 && world->scenario.style != STYLE_LANES)
            world_require(
                world,
                journal_record_read(visit->written[i].document, note_entry, visit->process, &error),
                "a record cannot be read");
    }
    sent->done(sent->context, verdicts);
}

static bool has_key(const struct shelved *record, struct text wanted)
{
    if (wanted.size == 0)
        return true;
    for (struct text rest = record->keys; rest.size > 0;) {
        const struct text key = text_cut(&rest, ' ');
        for (size_t i = 0; i + key.size <= wanted.size; i++)
            if (memcmp(wanted.data + i, key.data, key.size) == 0)
                return true;
    }
    return false;
}

/* A search that fails may have reported matches before. */
static void answer_search(struct world *world, const struct visit *visit)
{
    const struct search_job *search = &visit->search;
    const struct record_span *span = search->operation->query->records;
    for (const struct shelved *at = world->shelf.first; at != NULL; at = at->next)
        if (at->at != 0 && at->at >= span->from && at->at < span->to &&
            at->newest > span->newer_than && has_key(at, span->keys) &&
            (visit->verdict.kind == VERDICT_STORED || world_chance(world, 50)))
            search->on_match(
                search->context,
                &(struct match){.index = TEXT(JOURNAL), .id = at->id, .routing = TEXT("")});
    search->done(search->context, &visit->verdict);
}

static void answer(void *context)
{
    const struct visit *visit = context;
    struct world *world = visit->process->world;
    world_trace(world, "  the journal's %s: verdict %d",
                visit->written != NULL       ? "write"
                : visit->index != NULL       ? "making"
                : visit->search.done != NULL ? "list"
                                             : "lookup",
                (int)visit->verdict.kind);
    if (visit->verdict.kind == VERDICT_INDEX_DOWN &&
        journal_look(visit->process->writer.journal).health >= JOURNAL_REFUSING)
        visit->process->writer.refused_at = world->now;
    if (visit->index != NULL)
        visit->index->done(visit->index->context, visit->verdict, (struct index_sight){0});
    else if (visit->search.done != NULL)
        answer_search(world, visit);
    else
        answer_job(world, visit);
}

static struct verdict choose_verdict(struct world *world, bool writes)
{
    struct verdict verdict = engine_verdict(engine_read_fault(world, INDEXES));
    if (ails(world, AILMENT_SILENT))
        verdict = engine_verdict(VERDICT_RETRY);
    else if (ails(world, AILMENT_FORBIDDEN) || (writes && ails(world, AILMENT_BLOCKED)))
        verdict = engine_verdict(VERDICT_INDEX_DOWN);
    verdict.is_forbidden = ails(world, AILMENT_FORBIDDEN);
    world->shelf.has_failed |= verdict.kind != VERDICT_STORED;
    return verdict;
}

static void schedule_landing(struct world *world, struct visit *visit, int64_t reply_delay)
{
    const bool is_in_order = world->scenario.options.uniform_requests;
    if (visit->verdict.kind == VERDICT_STORED)
        world_schedule(world, world_roll(world, (int)reply_delay), EVENT_RECORD, NULL, visit);
    else if (visit->verdict.kind == VERDICT_RETRY && world_chance(world, 50))
        world_schedule(world, is_in_order ? 0 : world_roll(world, LONGEST_DELAY) * MILLISECOND,
                       EVENT_RECORD, NULL, visit);
}

static void begin_visit(struct process *process, struct visit wanted)
{
    struct world *world = process->world;
    struct visit *visit = arena_alloc(&world->arena, 1, sizeof(*visit));
    const int64_t timeout = world->scenario.sink.timeout, usual = world_delay(world);
    const int64_t delay = ails(world, AILMENT_SILENT) ? timeout : 1 + SMALLER(usual, timeout) / 2;
    if (ails(world, AILMENT_DELETED) && world->shelf.deleted_at == 0)
        world->shelf = (struct shelf){.deleted_at = world->now + 1, .has_failed = true};
    *visit = wanted;
    visit->process = process;
    visit->reply = (struct timer){.fire = answer, .context = visit};
    visit->verdict = choose_verdict(world, visit->written != NULL);
    if (visit->written != NULL)
        schedule_landing(world, visit, delay);
    world_schedule(world, delay, EVENT_WAKE, process, &visit->reply);
}

static struct shelved shelve(struct world *world, const struct operation *write)
{
    struct shelved copy = {.id = text_of(arena_string(&world->arena, write->id)),
                           .document = text_of(arena_string(&world->arena, write->document))};
    text_to_integer(json_member(copy.document, RECORD_TIME).raw, &copy.at);
    if (!world->scenario.has_dates)
        return copy;
    text_to_integer(json_member(copy.document, RECORD_NEWEST).raw, &copy.newest);
    const struct text keys = json_member(copy.document, RECORD_KEYS).raw;
    if (keys.size > 0)
        copy.keys = text_after(text_first(keys, keys.size - 1), 1);
    return copy;
}

void journal_send(struct process *process, const struct sink_job *sent)
{
    struct world *world = process->world;
    struct visit visit = {.sent = *sent};
    if (sent->on_found == NULL)
        visit.written = arena_alloc(&world->arena, sent->count, sizeof(*visit.written));
    for (size_t i = 0; visit.written != NULL && i < sent->count; i++)
        visit.written[i] = shelve(world, sent->operations[i]);
    begin_visit(process, visit);
}

void journal_list(struct process *process, const struct search_job *search)
{
    begin_visit(process, (struct visit){.search = *search});
}

static struct process *process_of(struct outside *outside)
{
    return CONTAINER_OF(outside, struct process, writer.outside);
}

static void send_job(struct outside *outside, const struct sink_job *sent)
{
    journal_send(process_of(outside), sent);
}

static void ensure_index(struct outside *outside, struct index_job *job)
{
    begin_visit(process_of(outside), (struct visit){.index = job});
}

static void set_timer(struct outside *outside, struct timer *timer, int64_t delay)
{
    call_set_timer(process_of(outside), timer, delay);
}

static int64_t wall(struct outside *outside)
{
    return process_wall(process_of(outside), process_of(outside)->world->now);
}

static void warn(struct outside *outside, bool is_error, const char *message, const char *index,
                 struct text error)
{
    (void)is_error, (void)index, (void)error;
    world_trace(process_of(outside)->world, "  %s", message);
}

/* The replies go off the agenda with the process's other events. */
static void close_outside(struct outside *outside)
{
    (void)outside;
}

static void on_change(void *context)
{
    struct process *process = context;
    struct writer *writer = &process->writer;
    const bool is_down = journal_look(writer->journal).health != JOURNAL_UP;
    if (is_down || writer->is_down)
        writer->down_until = process->world->now + 1;
    process->world->shelf.has_failed |= is_down;
    writer->is_down = is_down;
    writer->has_news = true;
}

void journal_start(struct world *world, struct process *process)
{
    struct writer *writer = &process->writer;
    writer->outside = (struct outside){.send = send_job,
                                       .ensure_index = ensure_index,
                                       .set_timer = set_timer,
                                       .wall = wall,
                                       .warn = warn,
                                       .close = close_outside};
    writer->life = ++world->lives;
    writer->skew = world_chance(world, 50) ? world_roll(world, 2) * (CLOCK_SKEW - 1)
                                           : world_roll(world, (int)CLOCK_SKEW);
    writer->journal = journal_create(&world->scenario.sink, &writer->outside, writer->life);
    writer->watcher = (struct journal_watcher){.on_change = on_change, .context = process};
    journal_watch(writer->journal, &writer->watcher);
    world_trace(world, "  its clock is %d ms ahead", (int)(writer->skew / MILLISECOND));
}
