#include "stages/fold.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/arena.h"
#include "common/json/children.h"
#include "common/json/merge.h"
#include "model/elements.h"

static void read_version(void *context, struct json_child member)
{
    struct fold *fold = context;
    for (size_t slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        if (fold->version_fields[slot] != NULL &&
            json_says(member.key, text_of(fold->version_fields[slot])) &&
            !text_to_integer(member.value.raw, &fold->versions[slot]))
            fold->versions[slot] = NO_VERSION;
}

/* `object` has become part of the document. */
static void read_versions(struct fold *fold, struct text object)
{
    fold->exists = true;
    if (fold_slots(fold) != 0)
        json_each_child(object, read_version, fold);
}

static void wipe(struct fold *fold)
{
    fold->exists = false;
    for (size_t slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        fold->versions[slot] = NO_VERSION;
}

/* A path is a key with a dot after it, so that "addr." begins "addr.city.", and not "address.". */
struct needs {
    const struct fold *fold;
    struct buffer paths; /* A sorted struct text for each key with dots. */
    struct arena arena;
};

static struct text write_path(struct text key, struct buffer *out)
{
    struct buffer scratch = {0};
    buffer_append(out, json_unquote(key, &scratch));
    buffer_append_byte(out, '.');
    buffer_free(&scratch);
    return buffer_text(out);
}

static void note_path(void *context, struct json_child member)
{
    struct needs *needs = context;
    struct buffer scratch = {0};
    struct text path = write_path(member.key, &scratch);
    if (text_has(text_first(path, path.size - 1), '.')) {
        path.data = arena_string(&needs->arena, path);
        buffer_append_item(&needs->paths, &path, sizeof(path));
    }
    buffer_free(&scratch);
}

static int compare_paths(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static int compare_with_start(const void *start, const void *path)
{
    const struct text *a = start, *b = path;
    return text_compare(*a, text_first(*b, SMALLER(a->size, b->size)));
}

static bool is_needed(const void *context, struct text key, struct json_value value)
{
    const struct needs *needs = context;
    const struct operation *first = needs->fold->operations[0];
    if (first->element_query != NULL && elements_need(first, key, value))
        return true;
    for (size_t slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        if (needs->fold->version_fields[slot] != NULL &&
            json_says(key, text_of(needs->fold->version_fields[slot])))
            return true;
    if (needs->paths.size == 0)
        return false;
    struct buffer scratch = {0};
    const struct text start = write_path(key, &scratch);
    const bool found = bsearch(&start, needs->paths.data, needs->paths.size / sizeof(start),
                               sizeof(start), compare_with_start) != NULL;
    buffer_free(&scratch);
    return found;
}

static bool has_paths(const struct operation *operation)
{
    return operation->kind == OPERATION_UPDATE && json_has_dotted_key(operation->document, false);
}

bool fold_has_paths(const struct fold *fold)
{
    for (size_t i = 0; i < fold->count; i++)
        if (has_paths(fold->operations[i]))
            return true;
    return false;
}

void fold_copy_needed(const struct fold *fold, struct text stored, struct buffer *out)
{
    struct needs needs = {.fold = fold};
    for (size_t i = 0; i < fold->count; i++)
        if (has_paths(fold->operations[i]))
            json_each_child(fold->operations[i]->document, note_path, &needs);
    if (needs.paths.size > 0)
        qsort(needs.paths.data, needs.paths.size / sizeof(struct text), sizeof(struct text),
              compare_paths);
    buffer_append_byte(out, '{');
    json_copy_members(out, stored, is_needed, &needs);
    buffer_append_byte(out, '}');
    buffer_free(&needs.paths);
    arena_free(&needs.arena);
}

void fold_begin(struct fold *fold, bool exists, struct text document)
{
    for (size_t i = 0; i < fold->count; i++)
        if (fold->operations[i]->version_field != NULL)
            fold->version_fields[fold->operations[i]->version_slot] =
                fold->operations[i]->version_field;
    wipe(fold);
    fold->document.size = 0;
    if (exists) {
        buffer_append(&fold->document, document);
        read_versions(fold, document);
    }
    fold->existed = exists;
    fold->changed = fold->replaced = false;
    fold->raised = 0;
    fold->first = fold->applied = 0;
    for (size_t i = 0; i < COUNT_OF(fold->tombstones); i++)
        fold->tombstones[i] = NO_VERSION;
}

/* A stored version is newer than any delete, so its tombstone is not needed, unless an operation
 * wipes the document first. A stored version that equals the operation's is the exception: a
 * process may have written it, and died before it could look whether a delete had raced that write.
 */
unsigned fold_wants_tombstones(const struct fold *fold)
{
    unsigned slots = fold_has_unversioned_delete(fold) ? fold_slots(fold) : 0;
    bool is_wiped = false;
    for (size_t i = 0; i < fold->count; i++) {
        const struct operation *operation = fold->operations[i];
        is_wiped |= operation->kind == OPERATION_DELETE;
        if (operation->version_field != NULL) {
            const int64_t stored = is_wiped ? NO_VERSION : fold->versions[operation->version_slot];
            if (stored == NO_VERSION || stored == operation->version)
                slots |= 1U << operation->version_slot;
        }
        is_wiped |= operation->kind == OPERATION_INDEX;
    }
    return slots;
}

unsigned fold_slots(const struct fold *fold)
{
    unsigned slots = 0;
    for (unsigned slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        if (fold->version_fields[slot] != NULL)
            slots |= 1U << slot;
    return slots;
}

bool fold_has_unversioned_delete(const struct fold *fold)
{
    for (size_t i = 0; i < fold->count; i++)
        if (fold->operations[i]->kind == OPERATION_DELETE &&
            fold->operations[i]->version_field == NULL)
            return true;
    return false;
}

void fold_add_field(struct fold *fold, const char *field)
{
    const char **vacant = NULL;
    for (size_t slot = 0; slot < MAX_VERSION_FIELDS; slot++) {
        if (fold->version_fields[slot] == NULL)
            vacant = &fold->version_fields[slot];
        else if (strcmp(fold->version_fields[slot], field) == 0)
            return;
    }
    if (vacant != NULL)
        *vacant = field;
}

bool fold_is_outdated(const struct fold *fold)
{
    for (size_t slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        if (fold->versions[slot] != NO_VERSION && fold->versions[slot] < fold->tombstones[slot])
            return true;
    return false;
}

static enum drop_cause find_drop(const struct fold *fold, const struct operation *operation)
{
    if (operation->kind == OPERATION_CREATE && fold->exists && !fold->repeats)
        return DROP_EXISTS;
    if (operation->version_field != NULL &&
        (operation->version < fold->tombstones[operation->version_slot] ||
         operation->version < fold->versions[operation->version_slot]))
        return DROP_STALE;
    /* If the document of a repeat is missing, another writer has deleted it since. */
    const bool needs_document = fold->repeats || operation->kind == OPERATION_DELETE ||
                                (operation->kind == OPERATION_UPDATE && operation->skips_missing);
    return needs_document && !fold->exists ? DROP_MISSING : DROP_NONE;
}

bool fold_raise_tombstone(struct fold *fold, unsigned slot, int64_t version)
{
    if (version <= fold->tombstones[slot])
        return false;
    fold->tombstones[slot] = version;
    fold->raised |= 1U << slot;
    return true;
}

/* A delete is remembered even if it finds no document, since an older write may be yet to come. */
static bool raise_tombstones(struct fold *fold, const struct operation *operation)
{
    bool raises = false;
    if (operation->kind != OPERATION_DELETE)
        return false;
    if (operation->version_field != NULL)
        return fold_raise_tombstone(fold, operation->version_slot, operation->version);
    for (unsigned slot = 0; slot < MAX_VERSION_FIELDS; slot++)
        raises |= fold_raise_tombstone(fold, slot, fold->versions[slot]);
    return raises;
}

static void add_layer(struct buffer *layers, struct text object, bool deep)
{
    const struct json_layer layer = {.object = object, .deep = deep};
    buffer_append_item(layers, &layer, sizeof(layer));
}

/* The layers are merged only at the end, or each small update would copy the whole document. */
static void change_document(struct fold *fold, const struct operation *operation,
                            struct buffer *layers)
{
    fold->changed = true;
    fold->pipeline = operation->pipeline;
    fold->replaced |= operation->kind != OPERATION_UPDATE;
    if (operation->kind != OPERATION_UPDATE) {
        wipe(fold);
        layers->size = 0;
    }
    if (operation->kind != OPERATION_DELETE) {
        read_versions(fold, operation->document);
        add_layer(layers, operation->document, fold->merges_objects && !operation->merges_top);
    }
}

static void merge_layers(struct fold *fold, const struct json_layer *layers, size_t count)
{
    struct buffer merged = {0};
    if (count == 1)
        buffer_append(&merged, layers->object);
    else if (count > 1)
        json_merge_all(&merged, layers, count);
    buffer_free(&fold->document);
    fold->document = merged;
}

/* Its own tombstone may be there already, and it must not then count as a delete of nothing. */
static bool begins_with_delete(const struct fold *fold)
{
    const struct operation *first = fold->operations[0];
    return first->kind == OPERATION_DELETE && find_drop(fold, first) == DROP_NONE;
}

/* An update by a query is alone in its fold, and has no version. */
static void change_elements(struct fold *fold)
{
    const struct operation *update = fold->operations[0];
    struct buffer edited = {0};
    const bool has_array = elements_apply(update, buffer_text(&fold->document),
                                          fold->merges_objects && !update->merges_top, &edited);
    fold->changed = !has_array || !text_equal(buffer_text(&edited), buffer_text(&fold->document));
    fold->pipeline = update->pipeline;
    fold->applied = fold->changed;
    fold->verdicts[0] = (struct verdict){.kind = VERDICT_STORED,
                                         .error = TEXT(""),
                                         .drop = fold->changed ? DROP_NONE : DROP_EXISTS,
                                         .looked_up = !fold->changed};
    buffer_free(&fold->document);
    fold->document = edited;
}

void fold_apply(struct fold *fold)
{
    struct buffer layers = {0};
    if (fold->operations[0]->element_query != NULL && fold->exists) {
        assert(fold->count == 1);
        change_elements(fold);
        return;
    }
    if (fold_is_outdated(fold) && !begins_with_delete(fold)) {
        wipe(fold);
        fold->changed = fold->replaced = true;
    }
    if (fold->exists)
        add_layer(&layers, buffer_text(&fold->document), false);
    for (size_t i = 0; i < fold->count; i++) {
        const struct operation *operation = fold->operations[i];
        const enum drop_cause drop = find_drop(fold, operation);
        const bool raises = drop != DROP_STALE && raise_tombstones(fold, operation);
        if (drop == DROP_NONE)
            change_document(fold, operation, &layers);
        fold->applied += raises || drop == DROP_NONE;
        fold->first += !fold->changed && fold->raised == 0;
        fold->verdicts[i] = (struct verdict){.kind = VERDICT_STORED,
                                             .error = TEXT(""),
                                             .drop = drop,
                                             .looked_up = drop != DROP_NONE};
    }
    if (fold->changed)
        merge_layers(fold, (const void *)layers.data, layers.size / sizeof(struct json_layer));
    fold->changed &= fold->exists || fold->existed;
    buffer_free(&layers);
}

const struct operation *fold_last_applied(const struct fold *fold)
{
    for (size_t i = fold->count; i-- > 0;)
        if (fold->verdicts[i].drop == DROP_NONE)
            return fold->operations[i];
    return NULL;
}

void fold_note_unchanged(struct fold *fold)
{
    const struct operation *last = fold_last_applied(fold);
    for (size_t i = 0; i < fold->count; i++) {
        fold->verdicts[i].looked_up = true;
        if (fold->operations[i] == last)
            fold->verdicts[i].drop = DROP_UNCHANGED;
    }
}

/* If a write that stands for several operations is refused, the culprit is unknown. If it stands
 * for one, the operations behind that one are sent again: of the versions 7 and 6, 6 was dropped as
 * stale, but is not stale once 7 is refused. */
void fold_fail(struct fold *fold, struct verdict failure)
{
    const bool is_final = failure.kind == VERDICT_REFUSED || failure.kind == VERDICT_DROPPED;
    const bool is_one =
        fold->count == 1 || (fold->applied == 1 && !fold->verdicts[fold->first].looked_up);
    if (is_final && !is_one)
        failure = (struct verdict){.kind = VERDICT_UNCLEAR, .error = failure.error};
    for (size_t i = fold->first; i < fold->count; i++)
        fold->verdicts[i] = i == fold->first || !is_final || !is_one
                                ? failure
                                : (struct verdict){.kind = VERDICT_UNSENT, .error = TEXT("")};
}

void fold_free(struct fold *fold)
{
    buffer_free(&fold->document);
}
