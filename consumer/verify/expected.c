#include "verify/expected.h"

static bool find(struct expected *expected, struct text id, struct text routing,
                 struct disk_entry *entry, struct error *error)
{
    expected->key.size = 0;
    buffer_append_item(&expected->key, &id.size, sizeof(id.size));
    buffer_append(&expected->key, id);
    buffer_append(&expected->key, routing);
    return disk_map_find(&expected->map, buffer_text(&expected->key), entry, error);
}

/* A value is a sequence number and a packed operation. The operation becomes a delete if a later
 * `where` has deleted its document. */
static bool read_value(struct expected *expected, struct text value, struct operation *operation,
                       struct error *error)
{
    int64_t sequence;
    bool deleted = false;
    memcpy(&sequence, value.data, sizeof(sequence));
    *operation = operation_unpack(value.data + sizeof(sequence));
    if (!queries_match(&expected->deletes, operation->id, operation->document, sequence, &deleted,
                       error))
        return false;
    if (deleted)
        *operation = (struct operation){.kind = OPERATION_DELETE,
                                        .index = operation->index,
                                        .id = operation->id,
                                        .routing = operation->routing};
    return true;
}

static struct operation make_whole(struct operation operation)
{
    operation.kind = OPERATION_INDEX;
    operation.skips_missing = operation.merges_top = false;
    operation.reads_state = operation.version_field != NULL || operation.keeps_version;
    return operation;
}

/* Makes `later` stand for both operations, with its document in `fold`. False if `later` changes
 * nothing. */
static bool combine(const struct operation *earlier, struct operation *later, struct fold *fold)
{
    fold_begin(fold, earlier->kind != OPERATION_DELETE, earlier->document);
    if (earlier->kind == OPERATION_DELETE && earlier->version_field != NULL)
        fold->tombstones[earlier->version_slot] = earlier->version;
    fold_apply(fold);
    const enum drop_cause drop = fold->verdicts[0].drop;
    if ((later->versioned && earlier->versioned && later->version < earlier->version) ||
        (drop != DROP_NONE && (drop != DROP_MISSING || later->kind != OPERATION_DELETE)))
        return false;
    if (later->kind != OPERATION_UPDATE)
        return true;
    later->document = buffer_text(&fold->document);
    if (earlier->kind == OPERATION_UPDATE) {
        later->skips_missing &= earlier->skips_missing;
        later->merges_top |= earlier->merges_top;
        later->reads_state |= earlier->reads_state;
        return true;
    }
    *later = make_whole(*later);
    if (earlier->versioned && later->version_field == NULL) {
        later->versioned = true;
        later->version = earlier->version + (!later->keeps_version && earlier->version < INT64_MAX);
        later->keeps_version = later->reads_state = false;
    }
    return true;
}

static bool put(struct expected *expected, const struct disk_entry *entry,
                struct operation operation, struct error *error)
{
    /* A repair must replace a stored copy that has drifted. */
    if (operation.kind == OPERATION_CREATE)
        operation = make_whole(operation);
    expected->value.size = 0;
    buffer_append_item(&expected->value, &expected->sequence, sizeof(expected->sequence));
    operation_pack(&operation, &expected->value);
    return disk_map_put(&expected->map, entry, buffer_text(&expected->value), error);
}

static bool add_again(struct expected *expected, const struct disk_entry *entry,
                      struct operation operation, struct error *error)
{
    struct operation earlier;
    struct verdict verdict;
    struct fold fold = {.operations = &(const struct operation *){&operation},
                        .verdicts = &verdict,
                        .count = 1,
                        .merges_objects = expected->merges_objects};
    if (!read_value(expected, entry->value, &earlier, error))
        return false;
    const bool stands_alone = earlier.skips_missing && operation.kind == OPERATION_CREATE;
    const bool good = (!stands_alone && !combine(&earlier, &operation, &fold)) ||
                      put(expected, entry, operation, error);
    fold_free(&fold);
    return good;
}

bool expected_add(struct expected *expected, const struct operation *operation, struct error *error)
{
    struct disk_entry entry;
    expected->sequence++;
    if (operation->query != NULL && operation->kind == OPERATION_UPDATE)
        return FAIL(error, "the source updates by `where`, which verify cannot follow; export the "
                           "documents themselves");
    if (operation->query != NULL)
        return queries_add(&expected->deletes, operation->query, expected->sequence, error);
    if (operation->id.size == 0)
        return FAIL(error, "the mapping gives the documents no ids, so they cannot be compared");
    expected->has_operations = true;
    expected->makes_documents |= operation->kind != OPERATION_DELETE && !operation->skips_missing;
    return find(expected, operation->id, operation->routing, &entry, error) &&
           (entry.slot.used ? add_again : put)(expected, &entry, *operation, error);
}

void expected_begin_round(struct expected *expected)
{
    disk_map_forget_ticks(&expected->map);
}

bool expected_tick(struct expected *expected, struct text id, struct text routing,
                   enum mention *mention, struct operation *wanted, struct error *error)
{
    struct disk_entry entry;
    if (!find(expected, id, routing, &entry, error))
        return false;
    *mention = entry.ticked                              ? MENTION_TICKED
               : entry.slot.used && entry.value.size > 0 ? MENTION_FOUND
                                                         : MENTION_NONE;
    *wanted = (struct operation){.kind = OPERATION_DELETE, .id = id, .routing = routing};
    return (*mention != MENTION_FOUND || read_value(expected, entry.value, wanted, error)) &&
           disk_map_tick(&expected->map, &entry, error);
}

struct search {
    struct expected *expected;
    missing_fn *visit;
    void *context;
};

static bool visit_unticked(void *context, const struct disk_entry *entry, struct error *error)
{
    const struct search *search = context;
    struct operation wanted;
    return entry->value.size == 0 || (read_value(search->expected, entry->value, &wanted, error) &&
                                      (wanted.kind == OPERATION_DELETE || wanted.skips_missing ||
                                       search->visit(search->context, &wanted, error)));
}

bool expected_find_missing(struct expected *expected, missing_fn *visit, void *context,
                           struct error *error)
{
    struct search search = {.expected = expected, .visit = visit, .context = context};
    return disk_map_visit_unticked(&expected->map, visit_unticked, &search, error);
}

void expected_free(struct expected *expected)
{
    disk_map_clear(&expected->map);
    queries_free(&expected->deletes);
    buffer_free(&expected->key);
    buffer_free(&expected->value);
}
