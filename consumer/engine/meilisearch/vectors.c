/* Asked for vectors, a release with embedders gives every document a `_vectors` of its own making:
 * {"NAME": {"embeddings": [[0.1, 0.2]], "regenerate": false}}, or {} without an embedder. */
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/merge.h"
#include "engine/meilisearch/parts.h"

#define FIELD "_vectors"

/* The engine keeps single precision. strtod stops at what follows a number in its document. */
static void add_number(void *numbers, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    (void)path, (void)depth;
    if (value.type == JSON_NUMBER)
        buffer_append_item(numbers, &(float){(float)strtod(value.raw.data, NULL)}, sizeof(float));
}

static struct buffer list_numbers(struct json_value value)
{
    struct buffer numbers = {0};
    const struct json_scan how = {
        .visit = add_number, .context = &numbers, .depth = JSON_MAX_DEPTH};
    if (value.type >= JSON_ARRAY)
        json_scan(value.raw, &how, NULL);
    return numbers;
}

/* Whether writing the `given` vectors can leave the `stored` ones. Either may be absent. An
 * embedder makes the vectors that a document does not give. */
static bool leads_to(struct json_value given, struct json_value stored)
{
    struct buffer of_given = list_numbers(given), of_stored = list_numbers(stored);
    const bool leads = text_equal(buffer_text(&of_given), buffer_text(&of_stored)) ||
                       (of_given.size == 0 && member_is_true(stored.raw, "regenerate"));
    buffer_free(&of_given);
    buffer_free(&of_stored);
    return leads;
}

static bool all_lead_to(struct json_value given, struct json_value stored)
{
    const struct json_children of_given = json_list_children(given),
                               of_stored = json_list_children(stored);
    bool lead = true;
    for (size_t i = 0; lead && i < of_given.count; i++)
        lead = leads_to(of_given.items[i].value, json_find_child(of_stored, of_given.items[i]));
    for (size_t i = 0; lead && i < of_stored.count; i++)
        lead = leads_to(json_find_child(of_given, of_stored.items[i]), of_stored.items[i].value);
    free(of_given.items);
    free(of_stored.items);
    return lead;
}

/* The document as it is sent, with the stored `_vectors` if writing it could lead to those. */
void vectors_foresee(const struct scan *scan, const struct operation *operation, struct text stored,
                     struct buffer *out)
{
    struct buffer sent = {0}, patch = {0};
    tasks_encode_document(operation, scan->primary_key, &sent);
    const struct text document = text_first(buffer_text(&sent), sent.size - strlen("\n"));
    const struct json_value shown = json_member(stored, FIELD);
    if (shown.type == JSON_OBJECT && all_lead_to(json_member(document, FIELD), shown)) {
        buffer_format(&patch, "{\"" FIELD "\":%.*s}", (int)shown.raw.size, shown.raw.data);
        json_merge(out, document, buffer_text(&patch), false);
    } else {
        buffer_append(out, document);
    }
    buffer_free(&sent);
    buffer_free(&patch);
}
