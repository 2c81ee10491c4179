/* Where the writes to one index get in each other's way. A finding is one line for the index,
 * however many queues it concerns. */
#include "check/check.h"

#define MOST_NAMED 3

/* A set of queues, to which they are added in their order. */
struct queues {
    const struct queue_settings *first[MOST_NAMED], *last;
    size_t count;
};

/* The queues that may write to an index, by what they do there. */
struct sharing {
    struct check *check;
    const char *index;
    struct buffer uses; /* Of const struct use *. */
    struct queues all, with_ids, whole, partial, mixing, with_where, looking_up, erasing;
    bool has[VERSIONED_BY_FIELD + 1]; /* Of the writes with ids. */
    const char *version_field;        /* Of the first write that has one. */
    const char *erased_under;         /* The same, of a whole write. */
    bool has_other_field;
};

static void add_if(bool belongs, struct queues *queues, const struct queue_settings *queue)
{
    if (!belongs || queue == queues->last)
        return;
    if (queues->count < MOST_NAMED)
        queues->first[queues->count] = queue;
    queues->last = queue;
    queues->count++;
}

/* Such as "queue a", "queues a and b", or "queues a, b, c and 997 more". */
static const char *name_queues(const struct sharing *sharing, const struct queues *queues)
{
    struct buffer names = {0};
    buffer_format(&names, "queue%s %s", queues->count > 1 ? "s" : "", queues->first[0]->group);
    for (size_t i = 1; i < SMALLER(queues->count, MOST_NAMED); i++)
        buffer_format(&names, "%s %s", i + 1 < queues->count ? "," : " and",
                      queues->first[i]->group);
    if (queues->count > MOST_NAMED)
        buffer_format(&names, " and %zu more", queues->count - MOST_NAMED);
    return arena_take(&sharing->check->arena, &names);
}

static void add_version_field(struct sharing *sharing, const struct use *use)
{
    const char *field = use->shape.version_field.text;
    if (sharing->version_field == NULL)
        sharing->version_field = field;
    sharing->has_other_field |= strcmp(field, sharing->version_field) != 0;
    /* A delete is meant to take the whole document. */
    add_if(use_has_op(use, "index"), &sharing->erasing, use->queue);
    if (sharing->erased_under == NULL && sharing->erasing.count > 0)
        sharing->erased_under = field;
}

static void add_use(struct sharing *sharing, const struct use *use)
{
    const enum versioning versioning = use_versioning(use, sharing->check->engine);
    const bool is_whole = use_has_ids(use) && use_has_op(use, "index");
    buffer_append_item(&sharing->uses, (const void *)&use, sizeof(const struct use *));
    const bool competes = !use_is_dated_by_lane(use, sharing->check);
    add_if(competes, &sharing->all, use->queue);
    add_if(competes && use_has_ids(use), &sharing->with_ids, use->queue);
    add_if(is_whole, &sharing->whole, use->queue);
    add_if(use_updates_by_id(use), &sharing->partial, use->queue);
    add_if(is_whole || use_updates_by_id(use), &sharing->mixing, use->queue);
    add_if(use->shape.where.count > 0, &sharing->with_where, use->queue);
    add_if(use_looks_up(use), &sharing->looking_up, use->queue);
    sharing->has[versioning] |= competes && use_has_ids(use);
    if (versioning == VERSIONED_BY_FIELD)
        add_version_field(sharing, use);
}

static void warn_of_order(const struct sharing *sharing)
{
    struct check *check = sharing->check;
    const bool *has = sharing->has;
    if (!has[VERSIONED_NOT] && !(has[VERSIONED_BY_ENGINE] && has[VERSIONED_BY_FIELD]))
        return;
    if (sharing->with_ids.count > 1)
        check_report(check, FINDING_WARNING,
                     "%s can write to the same index, %s, without versions in common, so the order "
                     "between them is chance; %skeep their ids apart",
                     name_queues(sharing, &sharing->with_ids), sharing->index,
                     check->engine->has_versions && sharing->partial.count == 0
                         ? "set mapping.version on each, or "
                         : "");
    if (sharing->whole.count > 0 && sharing->partial.count > 0 && sharing->mixing.count > 1)
        check_report(check, FINDING_WARNING,
                     "%s mix whole documents and updates in %s, so each whole one erases what the "
                     "updates wrote; give each the op update, or keep their ids apart",
                     name_queues(sharing, &sharing->mixing), sharing->index);
}

static void warn_of_company(const struct sharing *sharing)
{
    struct check *check = sharing->check;
    if (sharing->has_other_field && sharing->erasing.count > 0)
        check_report(check, FINDING_WARNING,
                     "%s: in %s, the op index under %s erases the fields and versions of the "
                     "publishers that share the document; use the op update",
                     name_queues(sharing, &sharing->erasing), sharing->index,
                     sharing->erased_under);
    if (sharing->all.count > 1 && sharing->with_where.count > 0)
        check_report(check, FINDING_WARNING, "%s: with a second queue into %s, " WHERE_IS_UNORDERED,
                     name_queues(sharing, &sharing->with_where), sharing->index);
    if (sharing->all.count > 1 && sharing->looking_up.count > 0 && !check->engine->has_revisions)
        check_report(check, FINDING_WARNING,
                     "%s: %s cannot write on a condition, so a write to %s from another queue can "
                     "come between a lookup and its write; use one ordered queue",
                     name_queues(sharing, &sharing->looking_up), check->engine->choice.title,
                     sharing->index);
}

static bool may_change(const struct use *use, const char *field)
{
    const struct strings *keep = &use->shape.keep;
    const struct text top = text_first(text_of(field), strcspn(field, "."));
    bool kept = keep->count == 0;
    for (size_t i = 0; i < keep->count; i++) {
        const char *name = keep->items[i] + (keep->items[i][0] == '/');
        kept |= text_matches(top, text_first(text_of(name), strcspn(name, "/.")));
    }
    return kept && use->shape.where.count == 0 && use_has_op(use, "update");
}

static bool matches_by(const struct use *use, const char *field)
{
    for (size_t i = 0; i < use->shape.where.count; i++)
        if (strcmp(use->shape.where.items[i].name, field) == 0)
            return true;
    return false;
}

/* Only the first use that matches by the field gets the warning. */
static void warn_of_field(const struct sharing *sharing, const struct use *use, const char *field)
{
    const struct use *const *uses = (const void *)sharing->uses.data;
    struct queues matching = {0};
    bool is_changed = false;
    for (size_t i = 0; i < sharing->uses.size / sizeof(const struct use *); i++) {
        const bool matches = matches_by(uses[i], field);
        if (matches && uses[i] < use)
            return;
        add_if(matches, &matching, uses[i]->queue);
        is_changed |= may_change(uses[i], field);
    }
    if (is_changed)
        check_report(sharing->check, FINDING_WARNING,
                     "%s: updates can change %s in %s, so a where that is replayed, as by a "
                     "rebuild, can match other documents; send whole documents to change it",
                     name_queues(sharing, &matching), field, sharing->index);
}

static void warn_of_fields(const struct sharing *sharing)
{
    const struct use *const *uses = (const void *)sharing->uses.data;
    for (size_t i = 0; i < sharing->uses.size / sizeof(const struct use *); i++)
        for (size_t j = 0; j < uses[i]->shape.where.count; j++)
            warn_of_field(sharing, uses[i], uses[i]->shape.where.items[j].name);
}

/* Whether the use may write to every index of that target, as logs-{/day} may to logs-2026. */
static bool covers(const struct use *use, struct target target)
{
    const struct text own = use->target.name;
    if (!use->target.is_prefix)
        return !target.is_prefix && text_equal(own, target.name);
    return own.size <= target.name.size && text_equal(own, text_first(target.name, own.size));
}

static bool is_first_with_target(const struct check *check, const struct use *use)
{
    const struct use *first = check->uses;
    while (!covers(first, use->target) || !covers(use, first->target))
        first++;
    return first == use;
}

void check_sharing(struct check *check)
{
    const struct use *end = check->uses + check->use_count;
    for (const struct use *use = check->uses; use < end; use++) {
        if (!is_first_with_target(check, use))
            continue;
        struct sharing sharing = {.check = check, .index = use->shape.index.text};
        for (const struct use *other = check->uses; other < end; other++)
            if (covers(other, use->target))
                add_use(&sharing, other);
        warn_of_order(&sharing);
        warn_of_company(&sharing);
        warn_of_fields(&sharing);
        buffer_free(&sharing.uses);
    }
}
