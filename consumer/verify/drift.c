#include "verify/drift.h"

#include <assert.h>
#include <stdlib.h>

#include "common/json/merge.h"
#include "common/json/write.h"
#include "verify/equality.h"

/* Writes `source` with the ignored members of `stored`, which are those that `heeded` lacks. So the
 * source {"a":2}, the stored {"a":1,"seen":7} and the heeded {"a":1} give {"a":2,"seen":7}.
 * Elements pair off by position. */
// NOLINTNEXTLINE(misc-no-recursion): JSON_MAX_DEPTH bounds it.
static void keep_ignored(struct buffer *out, struct json_value source, struct json_value stored,
                         struct json_value heeded)
{
    if (source.type != heeded.type || source.type < JSON_ARRAY ||
        text_equal(stored.raw, heeded.raw)) {
        buffer_append(out, source.raw);
        return;
    }
    const struct json_children own = json_list_children(source), all = json_list_children(stored),
                               rest = json_list_children(heeded);
    buffer_append_byte(out, source.raw.data[0]);
    for (size_t i = 0; i < own.count; i++) {
        json_write_raw_key(out, own.items[i].key);
        keep_ignored(out, own.items[i].value, json_find_child(all, own.items[i]),
                     json_find_child(rest, own.items[i]));
    }
    for (size_t i = 0; source.type == JSON_OBJECT && i < all.count; i++) {
        if (json_find_child(rest, all.items[i]).type != JSON_ABSENT ||
            json_find_child(own, all.items[i]).type != JSON_ABSENT)
            continue;
        json_write_raw_key(out, all.items[i].key);
        buffer_append(out, all.items[i].value.raw);
    }
    buffer_append_byte(out, source.type == JSON_OBJECT ? '}' : ']');
    free(own.items);
    free(all.items);
    free(rest.items);
}

static struct text list_fields(struct json_value a, struct json_value b, struct buffer *out)
{
    const struct json_children fields = equality_list_differences(a, b);
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < fields.count; i++) {
        json_write_separator(out);
        buffer_append(out, fields.items[i].key);
    }
    buffer_append_byte(out, ']');
    free(fields.items);
    return buffer_text(out);
}

static bool is_above(struct text stored, const char *field, int64_t version)
{
    int64_t found;
    return text_to_integer(json_member(stored, field).raw, &found) && found > version;
}

static bool is_newer(const struct drift *drift, const struct operation *wanted,
                     const struct scanned *stored)
{
    bool newer = wanted->versioned
                     ? stored->version > wanted->version
                     : wanted->version_field != NULL &&
                           is_above(stored->document, wanted->version_field, wanted->version);
    for (size_t i = 0; i < drift->version_fields.count; i++) {
        const char *field = drift->version_fields.items[i];
        int64_t version;
        newer |= text_to_integer(json_member(wanted->document, field).raw, &version) &&
                 is_above(stored->document, field, version);
    }
    return newer;
}

/* A delete without a version would raise the stored version, and make the next write look stale. So
 * the repair deletes at the stored version. */
static struct finding find_extra(const struct drift *drift, const struct operation *wanted,
                                 const struct scanned *stored)
{
    struct finding finding = {.kind = is_newer(drift, wanted, stored) ? DIFFERENCE_NEWER
                                                                      : DIFFERENCE_EXTRA,
                              .repair = *wanted,
                              .stored = stored->document};
    if (!wanted->versioned && wanted->version_field == NULL) {
        finding.repair.versioned = stored->version >= 0;
        finding.repair.version = stored->version;
    }
    return finding;
}

/* What the index would contain, had the operation just been written. */
static struct text foresee(struct drift *drift, const struct operation *wanted, struct text stored)
{
    struct operation whole = *wanted;
    if (wanted->kind == OPERATION_UPDATE) {
        struct buffer *merged = &drift->buffers[DRIFT_MERGED];
        json_merge(merged, stored, wanted->document, drift->merges_objects && !wanted->merges_top);
        whole.document = buffer_text(merged);
    }
    return scan_foresee(drift->scan, &whole, stored, &drift->buffers[DRIFT_FORESEEN]);
}

struct finding drift_find(struct drift *drift, const struct operation *wanted,
                          const struct scanned *stored)
{
    struct buffer *buffers = drift->buffers;
    assert(wanted->kind != OPERATION_CREATE && wanted->query == NULL);
    if (wanted->kind == OPERATION_DELETE)
        return find_extra(drift, wanted, stored);
    if (text_equal(wanted->document, stored->document))
        return (struct finding){.kind = DIFFERENCE_NONE};
    for (size_t i = 0; i < COUNT_OF(drift->buffers); i++)
        buffers[i].size = 0;
    const struct json_value due = json_object(
        edits_omit(foresee(drift, wanted, stored->document), drift->ignored, &buffers[DRIFT_DUE]));
    const struct json_value heeded =
        json_object(edits_omit(stored->document, drift->ignored, &buffers[DRIFT_HEEDED]));
    if (equality_values_agree(due, heeded))
        return (struct finding){.kind = DIFFERENCE_NONE};
    struct finding finding = {.kind = is_newer(drift, wanted, stored) ? DIFFERENCE_NEWER
                                                                      : DIFFERENCE_CHANGED,
                              .repair = *wanted,
                              .fields = list_fields(due, heeded, &buffers[DRIFT_FIELDS]),
                              .stored = stored->document};
    /* An ingest pipeline needs all of its input again, with the ignored fields. */
    const struct text given =
        drift->has_pipeline ? wanted->document
                            : edits_omit(wanted->document, drift->ignored, &buffers[DRIFT_GIVEN]);
    keep_ignored(&buffers[DRIFT_REPAIR], json_object(given), json_object(stored->document), heeded);
    finding.repair.document = buffer_text(&buffers[DRIFT_REPAIR]);
    return finding;
}

void drift_free(struct drift *drift)
{
    for (size_t i = 0; i < COUNT_OF(drift->buffers); i++)
        buffer_free(&drift->buffers[i]);
}
