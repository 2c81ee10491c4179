/* An Elasticsearch index against the definition that it was made from. */
#include "engine/elasticsearch/parts.h"
#include "replies.h"

static struct text define_fields(int count, struct arena *arena)
{
    struct buffer fields = {0};
    for (int i = 0; i < count; i++)
        buffer_format(&fields, "%s'field_%d':{'type':'keyword'}", i > 0 ? "," : "", i);
    const char *joined = arena_take(arena, &fields);
    return quoted(arena_format(arena, "{'mappings':{'properties':{%s}}}", joined), arena);
}

static void check_differences(int made_with, int wanted_with, const char *expected)
{
    struct arena arena = {0};
    struct buffer body = {0}, lines = {0};
    struct outline wanted = {.arena = &arena};
    struct error error;
    definition_write_declared(define_fields(made_with, &arena), &body);
    const struct index_look live = {.description = buffer_text(&body)};
    elasticsearch_declared.outline(define_fields(wanted_with, &arena), &wanted);
    assert_true(elasticsearch_declared.compare(NULL, &live, &wanted, &lines, &error));
    assert_text(buffer_text(&lines), expected);
    buffer_free(&body);
    buffer_free(&lines);
    arena_free(&arena);
}

TEST(an_index_remembers_all_of_a_long_definition)
{
    check_differences(2, 2, "");
    check_differences(40, 40, "");
    check_differences(40, 39,
                      "mappings.properties.field_39.type is not set in the file, and \"keyword\" "
                      "in the index\n");
}
