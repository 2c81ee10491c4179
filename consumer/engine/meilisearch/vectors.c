#include "engine/meilisearch/vectors.h"

#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/merge.h"
#include "common/json/scan.h"
#include "common/json/write.h"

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
    if (value.type >= JSON_ARRAY)
        json_scan(
            value.raw,
            &(struct json_scan){.visit = add_number, .context = &numbers, .depth = JSON_MAX_DEPTH},
            NULL);
    return numbers;
}

/* Whether writing the `given` vectors can leave the `stored` ones. Either may be absent. An
 * embedder makes the vectors that a document does not give. */
static bool leads_to(struct json_value given, struct json_value stored)
{
    struct buffer of_given = list_numbers(given), of_stored = list_numbers(stored);
    const bool leads = text_equal(buffer_text(&of_given), buffer_text(&of_stored)) ||
                       (of_given.size == 0 && stored.type == JSON_OBJECT &&
                        text_is(json_member(stored.raw, "regenerate").raw, "true"));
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

void vectors_foresee(struct text document, struct text stored, struct buffer *out)
{
    const struct json_value shown = json_member(stored, FIELD);
    if (shown.type != JSON_OBJECT || !all_lead_to(json_member(document, FIELD), shown)) {
        buffer_append(out, document);
        return;
    }
    struct buffer patch = {0};
    buffer_append_byte(&patch, '{');
    json_write_raw_member(&patch, FIELD, shown.raw);
    buffer_append_byte(&patch, '}');
    json_merge(out, document, buffer_text(&patch), false);
    buffer_free(&patch);
}
