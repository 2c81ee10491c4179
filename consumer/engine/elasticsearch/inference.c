/* Asked for vectors, a newer Elasticsearch adds those of its semantic_text fields to `_source`. A
 * write that has them skips inference, even if its text is new. */
#include "engine/elasticsearch/parts.h"

#define FIELD "_inference_fields"

struct text inference_omit(struct text source, struct buffer *out)
{
    if (!text_contains(source, TEXT("\"" FIELD "\"")) ||
        json_member(source, FIELD).type == JSON_ABSENT)
        return source;
    out->size = 0;
    buffer_append_byte(out, '{');
    members_copy_except(out, source, FIELD);
    buffer_append_byte(out, '}');
    return buffer_text(out);
}

struct inputs {
    struct buffer lines;
    bool infers;
};

/* The first step of the path is the index's name. */
static void add_input(void *context, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    struct inputs *inputs = context;
    const struct text key = depth > 0 ? path[depth - 1].key : TEXT("");
    const bool is_semantic = text_is(value.raw, "\"semantic_text\"");
    inputs->infers |= is_semantic;
    if (!is_semantic && !text_is_among(key, "\"inference_id\" \"chunking_settings\" \"copy_to\""))
        return;
    for (size_t i = 1; i < depth; i++)
        buffer_append(&inputs->lines, path[i].key);
    buffer_format(&inputs->lines, "%.*s\n", (int)value.raw.size, value.raw.data);
}

/* All the fields count as one maker. An inference_id means something only on its own cluster. */
void inference_outline(struct sync_client *client, const char *index, struct outline *makers)
{
    const struct engine_reply reply =
        sync_client_send(client, request_make("GET", "/{}/_mapping", index));
    struct inputs inputs = {0};
    const struct json_scan how = {.visit = add_input, .context = &inputs, .depth = JSON_MAX_DEPTH};
    buffer_append(&inputs.lines, text_of(client->settings->urls.items[0]));
    if (reply.ok && json_scan(reply.body, &how, NULL) && inputs.infers)
        outline_add(makers, FIELD, arena_take(makers->arena, &inputs.lines));
    buffer_free(&inputs.lines);
}
