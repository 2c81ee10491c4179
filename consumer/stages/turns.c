/* A search sees only what the run's last write has made of a document. The queries before that
 * write would not have seen it, so they leave it alone. The first query behind it takes the
 * document, unless that has it among its own elements. */
#include "stages/turns.h"

#include <stdlib.h>

#include "common/json/children.h"

struct turn {
    struct text fields;
    size_t position;
    struct text *spared; /* Ids, sorted. */
    size_t spared_count;
};

static int compare_texts(const void *left, const void *right)
{
    return text_compare(*(const struct text *)left, *(const struct text *)right);
}

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    const int order = text_compare(a->fields, b->fields);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

static int compare_documents(const void *left, const void *right)
{
    const struct written *a = left, *b = right;
    const int order = text_compare(a->id, b->id);
    return order != 0 ? order : text_compare(a->routing, b->routing);
}

static struct turn make_turn(const struct query *query, size_t position, struct arena *arena)
{
    const struct json_children ids =
        json_list_children((struct json_value){.type = JSON_ARRAY, .raw = query->spared});
    struct buffer scratch = {0};
    struct text *spared = arena_alloc(arena, ids.count, sizeof(struct text));
    for (size_t i = 0; i < ids.count; i++) {
        spared[i] = json_text(ids.items[i].value, &scratch);
        if (spared[i].data == scratch.data)
            spared[i].data = arena_string(arena, spared[i]);
    }
    qsort(spared, ids.count, sizeof(struct text), compare_texts);
    buffer_free(&scratch);
    free(ids.items);
    return (struct turn){
        .fields = query->fields, .position = position, .spared = spared, .spared_count = ids.count};
}

/* Keeps the last write of each document. */
static void list_written(struct turns *turns, const struct sink_job *job, struct arena *arena)
{
    struct written *all = turns->written = arena_alloc(arena, job->written_count, sizeof(*all));
    for (size_t i = 0; i < job->written_count; i++)
        all[i] = job->written[i];
    qsort(all, job->written_count, sizeof(*all), compare_documents);
    size_t count = 0;
    for (size_t i = 0; i < job->written_count; i++)
        if (count > 0 && compare_documents(&all[count - 1], &all[i]) == 0)
            all[count - 1].queries = LARGER(all[count - 1].queries, all[i].queries);
        else
            all[count++] = all[i];
    turns->written_count = count;
}

/* Only an element of the group's last message can be sure to stay. */
static void list_unwanted(struct turns *turns, size_t group, struct arena *arena)
{
    const struct turn *last = &turns->queries[turns->starts[group + 1] - 1];
    struct text *ids = arena_alloc(arena, last->spared_count, sizeof(struct text));
    size_t position;
    turns->groups[group].unwanted = ids;
    for (size_t i = 0; i < last->spared_count; i++)
        if (!turns_choose(turns, &(struct match){.id = last->spared[i], .group = group}, &position))
            ids[turns->groups[group].unwanted_count++] = last->spared[i];
}

struct turns turns_make(const struct sink_job *job, struct arena *arena)
{
    struct turns turns = {.groups = arena_alloc(arena, job->count, sizeof(struct search_group)),
                          .queries = arena_alloc(arena, job->count, sizeof(struct turn)),
                          .starts = arena_alloc(arena, job->count + 1, sizeof(size_t))};
    for (size_t i = 0; i < job->count; i++)
        turns.queries[i] = make_turn(job->operations[i]->query, i, arena);
    qsort(turns.queries, job->count, sizeof(struct turn), compare_turns);
    for (size_t i = 0; i < job->count; i++) {
        if (i == 0 || !text_equal(turns.queries[i - 1].fields, turns.queries[i].fields))
            turns.groups[turns.group_count++].fields = turns.queries[i].fields;
        turns.starts[turns.group_count] = i + 1;
    }
    list_written(&turns, job, arena);
    for (size_t i = 0; turns.group_count > 1 && i < turns.group_count; i++)
        list_unwanted(&turns, i, arena);
    return turns;
}

static size_t count_before_write(const struct turns *turns, struct text id, struct text routing)
{
    const struct written *found =
        bsearch(&(struct written){.id = id, .routing = routing}, turns->written,
                turns->written_count, sizeof(struct written), compare_documents);
    return found != NULL ? found->queries : 0;
}

/* A write without a routing may have been given one by its alias. */
bool turns_choose(const struct turns *turns, const struct match *match, size_t *position)
{
    size_t first = count_before_write(turns, match->id, TEXT(""));
    if (match->routing.size > 0)
        first = LARGER(first, count_before_write(turns, match->id, match->routing));
    for (size_t i = turns->starts[match->group]; i < turns->starts[match->group + 1]; i++) {
        const struct turn *turn = &turns->queries[i];
        *position = turn->position;
        if (turn->position >= first && bsearch(&match->id, turn->spared, turn->spared_count,
                                               sizeof(struct text), compare_texts) == NULL)
            return true;
    }
    return false;
}
