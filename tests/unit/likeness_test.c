#include "fixture.h"
#include "settings/likeness.h"
#include "unit.h"

static bool map_alike(const char *a, const char *b)
{
    struct settings settings;
    struct buffer source = {0};
    struct error error;
    buffer_format(&source,
                  "mapping = { index = \"i\"; }; queues = ({ name = \"a\"; mapping = { %s }; }, "
                  "{ name = \"b\"; lane = \"background\"; mapping = { %s }; });",
                  a, b);
    assert_true(fixture_settings(&settings, buffer_text(&source), NULL, 0, &error));
    const bool alike = likeness_maps_alike(&settings.queues[0], &settings.queues[1]);
    settings_free(&settings);
    buffer_free(&source);
    return alike;
}

TEST(mappings_are_alike_if_they_make_the_same_operations)
{
    assert_true(map_alike("", "id = \"{/id}\"; fetch_concurrency = 2;"));
    assert_true(map_alike("preset = \"debezium\";", "preset = \"debezium\";"));
    assert_false(map_alike("", "id = \"job-{/id}\";"));
    assert_false(map_alike("", "format = \"array\";"));
    assert_false(map_alike("keep = [\"a\"];", "keep = [\"b\"];"));
    assert_false(map_alike("set = ({ field = \"kind\"; value = \"a\"; });",
                           "set = ({ field = \"kind\"; value = \"b\"; });"));
    assert_false(map_alike("rules = ({ when = \"{/t}\"; is = [\"a\"]; op = \"skip\"; });",
                           "rules = ({ when = \"{/t}\"; is = [\"b\"]; op = \"skip\"; });"));
}
