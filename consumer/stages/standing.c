#include "stages/standing.h"

#include "settings/declarations.h"
#include "settings/writes.h"

#define MOST_STANDINGS 10000 /* Messages may choose any number of names. */
#define HIDDEN_FOR (60 * SECOND)

static struct standing **list_of(const struct stages *chain)
{
    return (struct standing **)(void *)chain->standings.data;
}

static size_t count_of(const struct stages *chain)
{
    return chain->standings.size / sizeof(struct standing *);
}

/* Where the name is, or belongs. */
static size_t find_place(const struct stages *chain, struct text name)
{
    size_t low = 0, high = count_of(chain);
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (text_compare(list_of(chain)[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct standing *standings_find(const struct stages *chain, struct text name)
{
    const size_t place = find_place(chain, name);
    struct standing *found = place < count_of(chain) ? list_of(chain)[place] : NULL;
    return found != NULL && text_equal(found->name, name) ? found : NULL;
}

static struct standing *add(struct stages *chain, struct text name)
{
    struct standing *added = arena_alloc(&chain->arena, 1, sizeof(*added));
    added->name = text_of(arena_string(&chain->arena, name));
    added->declaration = declarations_find(chain->options.sink, name);
    const size_t place = find_place(chain, name), behind = count_of(chain) - place;
    buffer_append_item(&chain->standings, (const void *)&added, sizeof(struct standing *));
    struct standing **at = list_of(chain) + place;
    memmove((void *)(at + 1), (const void *)at, behind * sizeof(struct standing *));
    return *at = added;
}

/* A declared index is looked for anyway, before a write that could make it. */
void standings_open(struct stages *chain)
{
    const struct stages_options *options = &chain->options;
    for (size_t i = 0; i < options->sink->declared.count; i++) {
        const struct index_declaration *at = &options->sink->declared.items[i];
        if (at->is_fixed &&
            (options->queue == NULL || writes_may_reach(options->queue, options->sink, at->name)))
            add(chain, text_of(at->name))->signs = at->path == NULL;
    }
}

struct strings standings_list_aliases(const struct stages *chain, struct arena *arena)
{
    struct strings aliases = {.items = arena_alloc(arena, count_of(chain), sizeof(char *))};
    for (size_t i = 0; i < count_of(chain); i++)
        if (standing_can_require_alias(list_of(chain)[i]))
            aliases.items[aliases.count++] = list_of(chain)[i]->name.data;
    return aliases;
}

/* A delete passes no pipeline. So if a write has led elsewhere and a delete has not, the name is no
 * alias, and that shows without the right to look. */
static void note_unaliased(struct standing *standing, const struct operation *operation,
                           const struct verdict *verdict)
{
    if (operation->kind == OPERATION_DELETE) {
        standing->reroutes |=
            standing->led_elsewhere && verdict->drop == DROP_MISSING && !verdict->elsewhere;
    } else if (verdict->kind == VERDICT_CONFLICT) {
        standing->led_elsewhere |= verdict->elsewhere;
    } else if (verdict->kind == VERDICT_STORED && verdict->drop == DROP_NONE) {
        standing->led_elsewhere |= verdict->elsewhere;
        standing->exists |= !verdict->elsewhere;
    }
    standing->signs += verdict->elsewhere ? !standing->reroutes : verdict->is_first;
}

void standings_note(struct stages *chain, const struct operation *operation,
                    const struct verdict *verdict)
{
    struct standing *standing = standings_find(chain, operation->index);
    if (standing == NULL && (verdict->elsewhere || verdict->renamed) &&
        count_of(chain) < MOST_STANDINGS)
        standing = add(chain, operation->index);
    if (standing == NULL || verdict->looked_up)
        return;
    standing->renames |= verdict->renamed;
    standing->reroutes |= verdict->rerouted;
    if (standing->is_alias)
        standing->signs += verdict->kind == VERDICT_INDEX_DOWN;
    else
        note_unaliased(standing, operation, verdict);
}

bool standing_can_be_seen(const struct standing *standing, int64_t wall)
{
    return standing->hidden_at == 0 || (uint64_t)(wall - standing->hidden_at) >= HIDDEN_FOR;
}

const char *standing_find_objection(const struct standing *standing,
                                    const struct operation *operation)
{
    const bool is_by_id = operation->query == NULL;
    if (standing->renames && is_by_id)
        return "it found nothing, and an ingest pipeline gives this index's documents other ids; "
               "use a where, or let mapping.id make the id";
    if (standing->reroutes)
        return "it found nothing, and an ingest pipeline moves this index's documents to others; "
               "delete in a pattern that covers them, such as logs-*, or let mapping.index choose";
    if (standing->spans_indexes && is_by_id)
        return "it found nothing, and reached only one of this alias's indexes; use a where, or "
               "delete in a pattern that covers them, such as logs-*";
    return NULL;
}

/* An alias may move, and a rebuild may put one in an index's place. */
static bool is_lost(const struct standing *standing, const struct index_sight *sight)
{
    const bool is_another =
        standing->is_alias || (standing->birth != 0 && standing->birth != sight->birth);
    return standing->exists && (sight->was_missing || (!sight->is_alias && is_another));
}

static void settle(const struct look *look, struct standing *standing,
                   const struct index_sight *sight)
{
    struct outside *outside = look->chain->outside;
    if (is_lost(&look->before, sight) && is_lost(standing, sight))
        outside->warn(outside, true, "the index was deleted, and is made anew", look->job.index,
                      standing->declaration != NULL
                          ? TEXT("its documents are gone; republish them")
                          : TEXT("its documents are gone, and so are any settings and mappings "
                                 "that no template gives it; rebuild it"));
    standing->exists = !sight->was_missing || standing->declaration != NULL;
    standing->is_alias = sight->is_alias;
    standing->spans_indexes = sight->spans_indexes;
    standing->birth = sight->birth;
    standing->reroutes |= look->before.led_elsewhere && !sight->is_alias;
    standing->led_elsewhere &= !sight->is_alias;
    standing->settled_signs = LARGER(standing->settled_signs, look->before.signs);
}

static void on_sight(void *context, struct verdict verdict, struct index_sight sight)
{
    const struct look *look = context;
    struct outside *outside = look->chain->outside;
    struct standing *standing = standings_find(look->chain, text_of(look->job.index));
    struct error error;
    if (standing == NULL || verdict.kind != VERDICT_STORED) {
        /* There is nothing to learn. */
    } else if (sight.is_hidden) {
        standing->hidden_at = outside->wall(outside);
    } else if (sight.was_missing && standing->is_alias && standing->declaration == NULL) {
        standing->signs++;
        error_set(
            &error,
            "the alias %s is gone; point it at an index again, or create an index of that name",
            look->job.index);
        verdict = (struct verdict){.kind = VERDICT_INDEX_DOWN, .error = text_of(error.text)};
    } else {
        settle(look, standing, &sight);
    }
    verdict.looked_up = true;
    look->done(look->context, verdict);
}

void standings_look(struct stages *chain, const char *name, struct look *look)
{
    const struct standing *standing = standings_find(chain, text_of(name));
    look->chain = chain;
    look->before = standing != NULL ? *standing : (struct standing){0};
    look->job =
        (struct index_job){.declaration = declarations_find(chain->options.sink, text_of(name)),
                           .index = name,
                           .done = on_sight,
                           .context = look};
    chain->outside->ensure_index(chain->outside, &look->job);
}
