/* Asked for vectors, a release with embedders gives every document a `_vectors` of its own making:
 * {"NAME": {"embeddings": [[0.1, 0.2]], "regenerate": false}}, or {} without an embedder. The
 * embedder has generated those with "regenerate": true. A write that has them is not embedded, even
 * if its text or its embedder is new. */
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"
#include "engine/meilisearch/parts.h"

#define FIELD "_vectors"

static bool is_generated(struct json_value vectors)
{
    return member_is_true(vectors.raw, "regenerate");
}

static bool is_kept(const void *context, struct text key, struct json_value vectors)
{
    const struct scan *scan = context;
    for (size_t i = 0; i < scan->kept_makers.count; i++)
        if (json_says(key, text_of(scan->kept_makers.items[i])))
            return true;
    return !is_generated(vectors);
}

/* Appends the document with other vectors. An object of none is left out. */
static void replace_vectors(struct text document, struct text vectors, struct buffer *out)
{
    buffer_append_byte(out, '{');
    members_copy_except(out, document, FIELD);
    if (vectors.size > strlen("{}"))
        json_write_raw_member(out, FIELD, vectors);
    buffer_append_byte(out, '}');
}

struct text vectors_omit_generated(const struct scan *scan, struct text document,
                                   struct buffer *out)
{
    if (!text_contains(document, TEXT("\"" FIELD "\"")))
        return document;
    const struct json_value shown = json_member(document, FIELD);
    if (shown.type != JSON_OBJECT)
        return document;
    struct buffer kept = {0};
    buffer_append_byte(&kept, '{');
    json_copy_members(&kept, shown.raw, is_kept, scan);
    buffer_append_byte(&kept, '}');
    out->size = 0;
    replace_vectors(document, buffer_text(&kept), out);
    buffer_free(&kept);
    return buffer_text(out);
}

static bool shapes_vectors(const void *context, struct text key, struct json_value value)
{
    (void)context, (void)value;
    return !json_says(key, TEXT("apiKey")) && !json_says(key, TEXT("distribution"));
}

/* The usual template takes each field that is searchable. */
void vectors_outline_embedders(struct sync_client *client, const char *index,
                               struct outline *makers)
{
    const struct engine_reply reply = sync_client_send(client, request_settings(index));
    MEMBERS_EACH (embedder, makers->arena, json_member(reply.body, "embedders").raw) {
        struct buffer inputs = {0};
        buffer_append_byte(&inputs, '{');
        json_copy_members(&inputs, embedder->value.raw, shapes_vectors, NULL);
        if (text_contains(embedder->value.raw, TEXT("is_searchable")))
            buffer_append(&inputs, json_member(reply.body, "searchableAttributes").raw);
        outline_add(makers, embedder->decoded.data, arena_take(makers->arena, &inputs));
    }
}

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

/* Whether a scan can give the `stored` vectors once the `given` ones are written. Either may be
 * absent. */
static bool leads_to(struct json_value given, struct json_value stored)
{
    struct buffer of_given = list_numbers(given), of_stored = list_numbers(stored);
    const bool leads = text_equal(buffer_text(&of_given), buffer_text(&of_stored)) ||
                       (stored.type == JSON_ABSENT && is_generated(given));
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
    struct buffer sent = {0};
    tasks_encode_document(operation, scan->primary_key, &sent);
    const struct text document = text_first(buffer_text(&sent), sent.size - strlen("\n"));
    const struct json_value given = json_member(document, FIELD),
                            shown = json_member(stored, FIELD);
    if (given.type != JSON_ARRAY && (shown.type == JSON_OBJECT || shown.type == JSON_ABSENT) &&
        all_lead_to(given, shown))
        replace_vectors(document, shown.raw, out);
    else
        buffer_append(out, document);
    buffer_free(&sent);
}
