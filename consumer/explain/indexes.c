/* What the indexes say of a document: where it is, its tombstones, and whether writes are taken. */
#include "engine/inspect.h"
#include "explain/inquiry.h"
#include "settings/declarations.h"
#include "settings/writes.h"
#include "stages/tombstone.h"

static struct place *add_place(struct inquiry *inquiry, struct text index, struct text routing)
{
    struct facts *facts = &inquiry->facts;
    for (struct place *at = facts->places; at < facts->places + facts->place_count; at++)
        if (text_equal(at->index, index) && text_equal(at->routing, routing))
            return at;
    const struct place place = {.index = arena_text(&inquiry->runtime->arena, index),
                                .routing = arena_text(&inquiry->runtime->arena, routing)};
    buffer_append_item(&inquiry->places, &place, sizeof(place));
    facts->places = (void *)inquiry->places.data;
    return &facts->places[facts->place_count++];
}

/* The first place in that index, among the first `count`; or NULL. */
static const struct place *find_place(const struct facts *facts, size_t count, struct text index)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(facts->places[i].index, index))
            return &facts->places[i];
    return NULL;
}

static bool is_first_in_index(const struct facts *facts, size_t position)
{
    return find_place(facts, position, facts->places[position].index) == NULL;
}

static bool can_ask(const struct inquiry *inquiry)
{
    return !inquiry->is_engine_away && !inquiry->runtime->interrupted;
}

/* Whether the journal says where the document was last put, or deleted. */
static bool has_change(const struct facts *facts, struct text pattern)
{
    for (const struct journal_entry *at = facts->entries; at < facts->entries + facts->entry_count;
         at++)
        if (journal_entry_is_change(at) && text_matches(at->index, pattern))
            return true;
    return false;
}

static void add_named_place(struct inquiry *inquiry, struct text index, struct text routing)
{
    struct error ignored;
    if (!text_has(index, '*') && inquiry->runtime->engine->check_index(index, &ignored))
        add_place(inquiry, index, routing);
}

static bool may_route(const struct inquiry *inquiry, struct text index)
{
    const struct settings *settings = inquiry->runtime->settings;
    struct shape_settings shape;
    bool routes = false;
    for (const struct queue_settings *queue = settings->queues;
         queue < settings->queues + settings->queue_count; queue++)
        for (size_t at = 0; writes_may_name(queue, index) && writes_next_shape(queue, &at, &shape);)
            routes |= template_is_set(shape.routing) || queue->mapping.format == FORMAT_BULK;
    return routes && inquiry->runtime->engine->has_routing;
}

struct finder {
    struct inquiry *inquiry;
    struct text name;
};

/* In a pattern, a match may be only a place to look at. */
static void on_match(void *context, const struct match *match)
{
    const struct finder *finder = context;
    const struct sink_settings *sink = &finder->inquiry->runtime->settings->sink;
    if (!text_has(finder->name, '*'))
        add_place(finder->inquiry, finder->name, match->routing)->sighting = SIGHTING_STORED;
    else if (!text_is(match->index, text_of(sink->journal).data))
        add_place(finder->inquiry, match->index, match->routing);
}

/* A search refreshes the indexes, so it is only for a document that no lookup can reach. */
static bool search(struct inquiry *inquiry, struct text name, struct error *error)
{
    struct finder finder = {.inquiry = inquiry, .name = name};
    const struct operation operation = {
        .index = name, .id = inquiry->facts.id, .query = &(struct query){.fields = TEXT("")}};
    return history_search(&inquiry->history, &operation, on_match, &finder, error);
}

static void search_unless_known(struct inquiry *inquiry, struct text name)
{
    struct error error;
    if (!can_ask(inquiry) || has_change(&inquiry->facts, name) || search(inquiry, name, &error))
        return;
    inquiry->facts.may_be_elsewhere = true;
    inquiry_miss(inquiry, true, text_has(name, '*') ? "the indexes" : "the routings of", name,
                 error.text);
}

static void add_index(struct inquiry *inquiry, struct text name)
{
    struct facts *facts = &inquiry->facts;
    if (text_has(name, '*') || may_route(inquiry, name))
        search_unless_known(inquiry, name);
    if (find_place(facts, facts->place_count, name) == NULL)
        add_named_place(inquiry, name, TEXT(""));
}

static void list_places(struct inquiry *inquiry)
{
    const struct settings *settings = inquiry->runtime->settings;
    const struct facts *facts = &inquiry->facts;
    bool messages_choose = false;
    struct target target;
    for (const struct journal_entry *at = facts->entries; at < facts->entries + facts->entry_count;
         at++)
        if (at->op.size > 0)
            add_named_place(inquiry, at->index, at->routing);
    if (inquiry->runtime->index != NULL) {
        add_index(inquiry, text_of(inquiry->runtime->index));
        return;
    }
    struct buffer done = {0};
    for (size_t i = 0; i < settings->queue_count; i++) {
        for (size_t at = 0; writes_next_target(&settings->queues[i], &at, &target);) {
            const uint64_t hash = text_hash(target.name, 0);
            messages_choose |= target.is_prefix;
            if (target.is_prefix || hashes_have(&done, hash))
                continue;
            hashes_add(&done, hash);
            hashes_sort(&done);
            add_index(inquiry, target.name);
        }
    }
    buffer_free(&done);
    for (size_t i = 0; messages_choose && i < settings->sink.indexes.count; i++)
        add_index(inquiry, text_of(settings->sink.indexes.items[i]));
}

static void on_place(void *place, const struct stored *stored)
{
    ((struct place *)place)->sighting = stored->revision.exists ? SIGHTING_STORED : SIGHTING_ABSENT;
}

/* A lookup fails in an index that requires a routing, and in a name for several indexes. */
static void look_at(struct inquiry *inquiry, size_t position)
{
    struct facts *facts = &inquiry->facts;
    const struct place place = facts->places[position];
    /* With `keeps_version`, an index that keeps no _source answers too. */
    const struct operation key = {
        .index = place.index, .id = facts->id, .routing = place.routing, .keeps_version = true};
    struct error error, ignored;
    if (history_look_up(&inquiry->history, &key, on_place, &facts->places[position], &error))
        return;
    if (!can_ask(inquiry) || !inquiry->runtime->engine->has_routing ||
        inquiry->history.is_forbidden || !search(inquiry, place.index, &ignored))
        inquiry_miss(inquiry, true, "the index", place.index, error.text);
    else if (facts->places[position].sighting == SIGHTING_UNKNOWN)
        facts->places[position].sighting = SIGHTING_ABSENT;
}

static void on_tombstone(void *context, const struct stored *stored)
{
    int64_t *highest = context;
    if (stored->revision.exists)
        *highest = LARGER(*highest, tombstone_read_version(stored->document));
}

/* A delete in a pattern leaves one that counts for each of its indexes. */
static bool find_tombstone(struct inquiry *inquiry, struct text index, struct text field,
                           struct error *error)
{
    struct runtime *runtime = inquiry->runtime;
    const struct sink_settings *sink = &runtime->settings->sink;
    struct tombstone_name name = {.index = index, .field = field, .id = inquiry->facts.id};
    struct tombstone_fact fact = {.index = index, .version_field = field, .version = UNVERSIONED};
    for (size_t at = 0; name.index.size > 0;
         name.index = text_of(tombstone_next_pattern(sink, index, &at))) {
        const struct operation key = tombstone_key(sink, name, &runtime->arena);
        if (!history_look_up(&inquiry->history, &key, on_tombstone, &fact.version, error))
            return false;
    }
    if (fact.version != UNVERSIONED) {
        buffer_append_item(&inquiry->tombstones, &fact, sizeof(fact));
        inquiry->facts.tombstones = (void *)inquiry->tombstones.data;
        inquiry->facts.tombstone_count++;
    }
    return true;
}

static bool has_tombstone(const struct facts *facts, struct text index, const char *field)
{
    for (size_t i = 0; i < facts->tombstone_count; i++)
        if (text_equal(facts->tombstones[i].index, index) &&
            text_is(facts->tombstones[i].version_field, field))
            return true;
    return false;
}

/* There may be one for each way in which the index's writes are versioned. */
static bool find_tombstones(struct inquiry *inquiry, struct text index, struct error *error)
{
    const struct sink_settings *sink = &inquiry->runtime->settings->sink;
    const char *field;
    for (size_t at = 0; (field = declarations_next_version_field(sink, index, &at)) != NULL;)
        if (!has_tombstone(&inquiry->facts, index, field) &&
            !find_tombstone(inquiry, index, text_of(field), error))
            return false;
    return !inquiry->runtime->engine->has_versions || !declarations_have_versions(sink, index) ||
           find_tombstone(inquiry, index, TEXT(""), error);
}

/* Credentials that may not write show nothing of the consumer's. */
static void try_writing(struct inquiry *inquiry, struct text index)
{
    struct sync_client *client = inquiry->runtime->catalog.client;
    struct error error;
    if (client->engine->inspect->try_index(client, index.data, &error))
        return;
    if (inspect_is_forbidden(client, &error)) {
        inquiry_miss(inquiry, false, "whether writes reach", index, error.text);
        return;
    }
    inquiry->facts.blocked_index = index;
    inquiry->facts.block = arena_text(&inquiry->runtime->arena, text_of(error.text));
}

void inquiry_ask_indexes(struct inquiry *inquiry)
{
    struct facts *facts = &inquiry->facts;
    const struct text tombstones = text_of(inquiry->runtime->settings->sink.tombstones);
    struct error error;
    /* An id that the engine does not take is in no index, and could fail a request. */
    if (!inquiry->runtime->engine->check_id(facts->id, &error))
        return;
    facts->may_be_elsewhere = inquiry->is_engine_away;
    list_places(inquiry);
    for (size_t i = 0; i < facts->place_count && can_ask(inquiry); i++)
        if (facts->places[i].sighting == SIGHTING_UNKNOWN)
            look_at(inquiry, i);
    for (size_t i = 0; tombstones.size > 0 && i < facts->place_count && can_ask(inquiry); i++) {
        if (is_first_in_index(facts, i) &&
            !find_tombstones(inquiry, facts->places[i].index, &error)) {
            inquiry_miss(inquiry, false, "the tombstones in", tombstones, error.text);
            break;
        }
    }
    for (size_t i = 0; i < facts->place_count && facts->block.size == 0 && can_ask(inquiry); i++)
        if (is_first_in_index(facts, i))
            try_writing(inquiry, facts->places[i].index);
}
