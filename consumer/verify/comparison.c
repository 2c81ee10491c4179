#include "verify/comparison.h"

#include <assert.h>
#include <stdlib.h>

#include "common/json/write.h"
#include "verify/equality.h"

/* The copies of an id in A are numbered from 0, without gaps. A copy with a partner is ticked. */
static bool find_copy(struct comparison *comparison, struct text id, uint32_t number,
                      struct disk_entry *copy, struct error *error)
{
    comparison->key.size = 0;
    buffer_append_item(&comparison->key, &number, sizeof(number));
    buffer_append(&comparison->key, id);
    return disk_map_find(&comparison->a, buffer_text(&comparison->key), copy, error);
}

/* Finds the first copy from `*number` on that has no partner, or else the free place after all. */
static bool find_unpaired(struct comparison *comparison, struct text id, uint32_t *number,
                          struct disk_entry *copy, struct error *error)
{
    do
        if (!find_copy(comparison, id, (*number)++, copy, error))
            return false;
    while (copy->ticked);
    return true;
}

bool comparison_add_a(struct comparison *comparison, struct text id, struct text document,
                      struct error *error)
{
    struct disk_entry copy;
    uint32_t number = 0;
    assert(comparison->same == 0 && comparison->unequal.spool.count == 0);
    do
        if (!find_copy(comparison, id, number++, &copy, error))
            return false;
    while (copy.slot.used);
    return disk_map_put(&comparison->a, &copy, document, error);
}

bool comparison_add_b(struct comparison *comparison, struct text id, struct text document,
                      struct error *error)
{
    struct disk_entry copy;
    bool may_have_partner = false;
    for (uint32_t number = 0;; may_have_partner = true) {
        if (!find_unpaired(comparison, id, &number, &copy, error))
            return false;
        if (!copy.slot.used)
            break;
        if (equality_values_agree(json_object(copy.value), json_object(document))) {
            comparison->same++;
            return disk_map_tick(&comparison->a, &copy, error);
        }
    }
    /* An unequal pair has to wait: a later document of B may equal that copy. */
    if (may_have_partner)
        return findings_push(&comparison->unequal,
                             &(struct finding){.repair.id = id, .stored = document}, error);
    tally_add(&comparison->tally, DIFFERENCE_EXTRA, id, true);
    return true;
}

void comparison_forget_a(struct comparison *comparison)
{
    disk_map_clear(&comparison->a);
}

void comparison_forget_b(struct comparison *comparison)
{
    disk_map_forget_ticks(&comparison->a);
    findings_clear(&comparison->unequal);
    comparison->same = 0;
    tally_clear(&comparison->tally);
}

static void name_fields(struct text a, struct text b, struct buffer *out)
{
    const struct json_children fields = equality_list_differences(json_object(a), json_object(b));
    struct buffer scratch = {0};
    json_sort_members(fields);
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < fields.count; i++) {
        json_write_separator(out);
        json_write_string(out, json_unquote(fields.items[i].key, &scratch));
    }
    buffer_append_byte(out, ']');
    buffer_free(&scratch);
    free(fields.items);
}

static bool pair_next_unequal(struct comparison *comparison, struct error *error)
{
    struct finding of_b;
    struct disk_entry copy;
    if (!findings_pop(&comparison->unequal, &of_b, error) ||
        !find_unpaired(comparison, of_b.repair.id, &(uint32_t){0}, &copy, error))
        return false;
    if (!copy.slot.used) {
        tally_add(&comparison->tally, DIFFERENCE_EXTRA, of_b.repair.id, true);
        return true;
    }
    struct buffer *fields = tally_add(&comparison->tally, DIFFERENCE_CHANGED, of_b.repair.id, true);
    if (fields != NULL)
        name_fields(copy.value, of_b.stored, fields);
    return disk_map_tick(&comparison->a, &copy, error);
}

static bool count_missing(void *tally, const struct disk_entry *copy, struct error *error)
{
    (void)error;
    tally_add(tally, DIFFERENCE_MISSING, text_after(copy->key, sizeof(uint32_t)), true);
    return true;
}

bool comparison_finish(struct comparison *comparison, struct progress *progress,
                       struct error *error)
{
    const int64_t total = (int64_t)comparison->unequal.spool.count;
    for (int64_t done = 0; done < total; done++) {
        progress_show(progress, done, total);
        if (!pair_next_unequal(comparison, error))
            return false;
    }
    return disk_map_visit_unticked(&comparison->a, count_missing, &comparison->tally, error);
}

void comparison_free(struct comparison *comparison)
{
    comparison_forget_b(comparison);
    comparison_forget_a(comparison);
    buffer_free(&comparison->key);
}
