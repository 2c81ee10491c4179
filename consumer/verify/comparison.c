#include "verify/comparison.h"

#include <stdlib.h>

/* Dealing again cannot part the copies of one id, so it has to end somewhere. */
#define MAX_LEVEL 4

/* One partition in memory, sorted by id and then by digest. */
struct run {
    struct buffer bytes;
    struct buffer order; /* Of const struct record *. */
    const struct record **next, **end;
};

struct matching {
    struct comparison *comparison;
    struct run a, b;
    struct progress *progress;
    int64_t done, total;
    struct error *error;
};

static void note(struct comparison *comparison, enum difference kind, struct text id, int64_t count)
{
    comparison->differences[kind].count += count;
    if (count > 0)
        tally_add_example(&comparison->differences[kind], comparison->max_examples, id, TEXT(""));
}

static int compare_records(const void *left, const void *right)
{
    const struct record *a = *(const struct record *const *)left;
    const struct record *b = *(const struct record *const *)right;
    const int order = text_compare(record_id(a), record_id(b));
    return order != 0 ? order : digest_compare(&a->digest, &b->digest);
}

static bool load(struct run *run, struct partition *partition, struct error *error)
{
    run->bytes.size = run->order.size = 0;
    while (partition->size > 0)
        if (!partition_take(partition, &run->bytes, error))
            return false;
    struct text rest = buffer_text(&run->bytes);
    size_t count = 0;
    for (const struct record *record; (record = record_next(&rest)) != NULL; count++)
        buffer_append_item(&run->order, &record, sizeof(const struct record *));
    run->end = (const struct record **)(void *)buffer_reserve(&run->order, 1);
    run->next = run->end - count;
    qsort(run->next, count, sizeof(const struct record *), compare_records);
    return true;
}

/* Negative if the next record is A's, positive if it is B's, 0 if they are equal. */
static int compare_heads(const struct run *a, const struct run *b)
{
    return a->next == a->end ? 1 : b->next == b->end ? -1 : compare_records(a->next, b->next);
}

static bool is_at(const struct run *run, struct text id)
{
    return run->next != run->end && text_equal(record_id(*run->next), id);
}

static void match_next_id(struct matching *matching)
{
    struct run *a = &matching->a, *b = &matching->b;
    const struct text id = record_id(compare_heads(a, b) < 0 ? *a->next : *b->next);
    int64_t only_a = 0, only_b = 0, same = 0;
    while (is_at(a, id) || is_at(b, id)) {
        const int order = compare_heads(a, b);
        only_a += order < 0;
        only_b += order > 0;
        same += order == 0;
        a->next += order <= 0;
        b->next += order >= 0;
    }
    const int64_t changed = SMALLER(only_a, only_b);
    note(matching->comparison, DIFFERENCE_MISSING, id, only_a - changed);
    note(matching->comparison, DIFFERENCE_EXTRA, id, only_b - changed);
    note(matching->comparison, DIFFERENCE_CHANGED, id, changed);
    matching->comparison->same += same;
    matching->done += only_a + only_b + 2 * same;
}

static bool match_in_memory(struct matching *matching, struct partition *a, struct partition *b)
{
    if (!load(&matching->a, a, matching->error) || !load(&matching->b, b, matching->error))
        return false;
    while (matching->a.next != matching->a.end || matching->b.next != matching->b.end)
        match_next_id(matching);
    progress_show(matching->progress, matching->done, matching->total);
    return true;
}

static bool deal(struct partition *from, struct partitions *to, struct error *error)
{
    struct buffer block = {0};
    bool good = true;
    for (; good && from->size > 0; block.size = 0) {
        good = partition_take(from, &block, error);
        struct text rest = buffer_text(&block);
        for (const struct record *record; good && (record = record_next(&rest)) != NULL;)
            good = partitions_add(to, record_id(record), &record->digest, error);
    }
    buffer_free(&block);
    return good;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_LEVEL bounds it.
static bool match_all(struct matching *matching, struct partitions *a, struct partitions *b)
{
    bool good = true;
    for (size_t i = 0; good && i < PARTITION_COUNT; i++) {
        struct partition *of_a = &a->items[i], *of_b = &b->items[i];
        if (of_a->size + of_b->size <= matching->comparison->max_sorted || a->level == MAX_LEVEL) {
            good = match_in_memory(matching, of_a, of_b);
            continue;
        }
        struct partitions finer_a = {.level = a->level + 1}, finer_b = finer_a;
        good = deal(of_a, &finer_a, matching->error) && deal(of_b, &finer_b, matching->error) &&
               match_all(matching, &finer_a, &finer_b);
        partitions_clear(&finer_a);
        partitions_clear(&finer_b);
    }
    return good;
}

bool comparison_run(struct comparison *comparison, struct progress *progress, int64_t total,
                    struct error *error)
{
    struct matching matching = {comparison, .progress = progress, .total = total, .error = error};
    const bool good = match_all(&matching, &comparison->a, &comparison->b);
    buffer_free(&matching.a.bytes);
    buffer_free(&matching.a.order);
    buffer_free(&matching.b.bytes);
    buffer_free(&matching.b.order);
    return good;
}

int64_t comparison_count_differences(const struct comparison *comparison)
{
    int64_t count = 0;
    for (size_t kind = 0; kind < DIFFERENCE_COUNT; kind++)
        count += comparison->differences[kind].count;
    return count;
}

void comparison_free(struct comparison *comparison)
{
    partitions_clear(&comparison->a);
    partitions_clear(&comparison->b);
    for (size_t kind = 0; kind < DIFFERENCE_COUNT; kind++)
        tally_free(&comparison->differences[kind]);
}
