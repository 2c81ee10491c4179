#include "fixture.h"
#include "settings/writes.h"
#include "unit.h"

#define WHERE "where = ({ field = \"a\"; value = \"{/a}\"; });"

static enum writes_turn find_turn(const char *mapping)
{
    struct buffer source = {0};
    struct settings settings;
    struct error error;
    buffer_format(&source, "mapping = { index = \"things\"; %s };", mapping);
    if (!fixture_settings(&settings, buffer_text(&source), NULL, 0, &error))
        fail_msg("%s", error.text);
    const enum writes_turn turn = writes_find_turn(&settings.defaults);
    settings_free(&settings);
    buffer_free(&source);
    return turn;
}

TEST(a_queue_that_makes_documents_goes_before_one_that_needs_them)
{
    assert_int_equal(find_turn(""), TURN_MAKES);
    assert_int_equal(find_turn("op = \"update\";"), TURN_MAKES);
    assert_int_equal(find_turn("each = \"/parts\"; id = \"{position}\";" WHERE), TURN_MAKES);
    assert_int_equal(find_turn("if_missing = \"skip\";"), TURN_MAKES_AND_NEEDS);
    assert_int_equal(find_turn("rules = ({ when = \"{/b}\"; op = \"delete\";" WHERE "});"),
                     TURN_MAKES_AND_NEEDS);
    assert_int_equal(find_turn("op = \"update\"; if_missing = \"skip\";"), TURN_NEEDS);
    assert_int_equal(find_turn("op = \"update\";" WHERE), TURN_NEEDS);
    assert_int_equal(find_turn("op = \"delete\";"), TURN_NEEDS);
}
