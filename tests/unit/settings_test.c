#include "common/os/clock.h"
#include "fixture.h"
#include "settings/presets.h"
#include "settings/quantity.h"
#include "settings/table.h"
#include "unit.h"

#define MORE(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct settings load(const char *source, const char *const *more)
{
    struct settings settings;
    struct error error;
    if (!fixture_settings(&settings, text_of(source), more, 0, &error))
        fail_msg("%s", error.text);
    return settings;
}

static struct error refusal(const char *source, const char *const *more, unsigned needs)
{
    struct settings settings;
    struct error error;
    if (fixture_settings(&settings, text_of(source), more, needs, &error))
        fail_msg("accepted: %s", source);
    settings_free(&settings);
    return error;
}

TEST(defaults_depend_on_the_engine)
{
    struct settings elastic = load("", NULL),
                    meili = load("sink = {engine = \"meilisearch\"}", NULL);
    assert_int_equal(elastic.defaults.batch.max_messages, 1000);
    assert_int_equal(elastic.defaults.prefetch, 3000);
    assert_int_equal(elastic.defaults.batch.max_wait, 200 * MILLISECOND);
    assert_int_equal(elastic.sink.compression, COMPRESSION_NONE);
    assert_true(meili.defaults.batch.max_messages > 10 * elastic.defaults.batch.max_messages);
    assert_true(meili.defaults.prefetch <= 65535);
    settings_free(&elastic);
    settings_free(&meili);
}

TEST(flags_beat_the_environment_which_beats_a_queue_which_beats_the_file)
{
    struct settings settings =
        load("queues = ({name = \"a\"; batch = {max_messages = 2; in_flight = 2; max_bytes = 2}}, "
             "{name = \"b\"});"
             "batch = {max_messages = 1; in_flight = 1; max_bytes = 1};",
             MORE("BULKHOP_BATCH_MAX_MESSAGES=3", "BULKHOP_BATCH_IN_FLIGHT=3",
                  "--set batch.max_messages=4"));
    assert_int_equal(settings.queue_count, 2);
    assert_int_equal(settings.queues[0].batch.max_messages, 4);
    assert_int_equal(settings.queues[0].batch.in_flight, 3);
    assert_int_equal(settings.queues[0].batch.max_bytes, 2);
    assert_int_equal(settings.queues[1].batch.max_bytes, 1);
    assert_string_equal(settings.queues[1].dead_queue, "b.dead");
    settings_free(&settings);
}

TEST(a_named_queue_is_picked_from_the_list_or_made_from_the_defaults)
{
    struct settings settings =
        load("queue = {prefetch = 5}; queues = ({name = \"a\"}, {name = \"b\"; prefetch = 7});",
             MORE("--set queue.name=b", "--set queue.name=c"));
    assert_int_equal(settings.queue_count, 2);
    assert_string_equal(settings.queues[0].name, "b");
    assert_int_equal(settings.queues[0].prefetch, 7);
    assert_string_equal(settings.queues[1].name, "c");
    assert_int_equal(settings.queues[1].prefetch, 5);
    settings_free(&settings);
}

TEST(a_file_as_people_write_it_reads_like_a_clean_one)
{
    static const char *const spellings[] = {
        "sink = {indexes = [\"a\", \"b\"]}; batch = {max_memory = 5000000000L};\n",
        "\xEF\xBB\xBFsink = {indexes = [\"a\", \"b\"]};\r\nbatch = {max_memory = 5000000000};\r\n",
        ("sink : {indexes = [\"a\", \"b\", /* more */\n]}\n"
         "batch = {max_memory = \"5000000000\"} # it's \"5"),
        "// don't\nsink = {indexes = (\"a\", \"b\",)}, batch = {max_memory = 5000000000}",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct settings settings = load(spellings[i], NULL);
        assert_int_equal(settings.sink.indexes.count, 2);
        assert_string_equal(settings.sink.indexes.items[1], "b");
        assert_int_equal(settings.defaults.batch.max_memory, 5000000000);
        settings_free(&settings);
    }
}

TEST(an_error_names_file_line_and_cause)
{
    static const char *const cases[][2] = {
        {"\nbatch = {max_mesages = 1};",
         "FILE:2: unknown setting batch.max_mesages; the nearest is batch.max_messages"},
        {"bacth = {max_wait = \"1s\"};", "the nearest is batch.max_wait"},
        {"sink = {index = \"a\"};", "the nearest is mapping.index"},
        {"queues = (\n{name = \"a\";\n prefech = 1});", "FILE:3: unknown setting queue.prefech"},
        {"\n\nbatch = {max_wait = 5s};\n\n",
         "FILE:3: a value that is not a plain number needs quotes"},
        {"batch = {max_wait = 5};", "FILE:1: batch.max_wait: expected a positive duration"},
        {"batch = {max_wait = \"0s\"};", "expected a positive duration"},
        {"batch = {max_messages = \"many\"};", "from 1 to 65535, not \"many\""},
        {"batch = {max_messages = 4294967297};", "from 1 to 65535, not 4294967297"},
        {"batch = {max_messages = 5.5};", "expected a whole number"},
        {"batch = {max_messages = [1]};", "not a list"},
        {"batch = 5;", "FILE:1: batch: expected a group"},
        {"queue = {ordered = 1};", "expected true or false"},
        {"queue = {name = 7};", "expected a string in quotes"},
        {"sink = {engine = \"solr\"};", "one of elasticsearch|opensearch|meilisearch"},
        {"a = 1;\n/* open\nb = 2;", "FILE:2: this comment is never closed"},
        {"\n\"\nbatch = {max_messages = 1};", "FILE:2: a string is not closed"},
        {"queue = {name = 'a'};", "strings take double quotes"},
        {"batch.max_wait = \"1s\";", "a name cannot hold a dot"},
        {"@include \"/\"", "@include is not supported"},
        {"batch = {\nmax_messages = 1;\nmax_messages = 2; };", "FILE:3: duplicate setting name"},
        {"queues = ({prefetch = 1});", "FILE:1: this queue has no name"},
        {"queues = ({name = \"a\"},\n{name = \"a\"});", "FILE:2: the queue a is listed twice"},
        {"queues = ({name = \"a\"; bindings = [\"#\"]});", "has bindings but no exchange"},
        {"mapping = {preset = \"debesium\"};", "no preset debesium; there are debezium"},
        {"mapping = {rules = (\n{when = \"{/a}\"; isnot = [1]})};",
         "FILE:2: mapping.rules: a rule has no isnot; the nearest is is_not"},
        {"mapping = {rules = ({op = \"skip\"})};", "each needs a when"},
        {"mapping = {set = ({field = \"a\"})};", "each needs a field and a value"},
        {"mapping = {fetch_delete_on = [\"gone\"]};", "expected HTTP statuses"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct error error = refusal(cases[i][0], NULL, 0);
        assert_contains(error.text, cases[i][1]);
    }
}

TEST(variables_are_expanded_and_required_only_where_used)
{
    static const char source[] =
        "broker = {url = \"${URL}\"};\nqueue = {name = \"${A}-${B:-b}-$${C}\"};";
    struct settings settings = load(source, MORE("A=a"));
    assert_string_equal(settings.queues[0].name, "a-b-${C}");
    settings_free(&settings);

    struct error error = refusal(source, MORE("A=a"), NEED_BROKER);
    assert_string_equal(error.text, "FILE:1: broker.url: the variable ${URL} is not set");
    assert_true(fixture_settings(&settings, TEXT("broker = {url = \"${URL}\"};"),
                                 MORE("--set broker.url=amqp://h"), NEED_BROKER, &error));
    settings_free(&settings);
}

TEST(a_secret_is_not_echoed_as_the_name_of_a_variable)
{
    struct error error = refusal("broker = {password = \"a${Xy7}c\"};", NULL, NEED_BROKER);
    assert_contains(error.text, "FILE:1: broker.password: a ${VARIABLE} in it is not set");
    error = refusal("sink = {url = [\"http://a\", \"http://u:${Xy7}@b\"]};", NULL, NEED_SINK);
    assert_contains(error.text, "FILE:1: sink.url: a ${VARIABLE} in it is not set");
    error = refusal("mapping = {fetch = \"http://u:a${Xy7}@b/{/id}\"};", NULL, NEED_ALL);
    assert_contains(error.text, "FILE:1: mapping.fetch: a ${VARIABLE} in it is not set");
    error = refusal("queue = {name = \"a${Xy7}c\"};", NULL, NEED_ALL);
    assert_contains(error.text, "${Xy7}");
}

/* `each` has a number, which counts up. */
static struct error refusal_of_many(const char *before, const char *each, int count,
                                    const char *after)
{
    struct buffer source = {0};
    buffer_append(&source, text_of(before));
    for (int i = 0; i < count; i++) {
        struct text rest = text_of(each);
        buffer_append(&source, text_cut(&rest, '#'));
        buffer_append_integer(&source, i);
        buffer_append(&source, rest);
    }
    buffer_append(&source, text_of(after));
    const struct error error = refusal(buffer_string(&source), NULL, 0);
    buffer_free(&source);
    return error;
}

TEST(a_huge_group_is_refused_before_it_is_parsed)
{
    struct error error = refusal_of_many("", "a# = { b = 1; };\n", 30000, "");
    assert_string_equal(error.text, "FILE:1001: a group cannot have more than 1000 settings");
    error = refusal_of_many("", "a# = { b = 1; };\n", 1000, "");
    assert_contains(error.text, "FILE:1: unknown setting a0.b");
    error = refusal_of_many("sink = { headers = [", "\"a#: b\",", 30000, "]; };");
    assert_string_equal(error.text, "FILE:1: sink.headers: expected at most 1000 pairs");
}

TEST(only_a_near_miss_in_the_environment_is_an_error)
{
    struct settings settings = load("", MORE("BULKHOP_PORT=tcp://a:1", "BULKHOP_SERVICE_HOST=a"));
    settings_free(&settings);
    const struct error error = refusal("", MORE("BULKHOP_BATCH_MAX_MESAGES=1"), 0);
    assert_contains(error.text, "the nearest is BULKHOP_BATCH_MAX_MESSAGES");
}

TEST(lists_and_groups_can_come_from_flags)
{
    struct settings settings = load(
        "queue = {arguments = {x-max-length = 1; x-overflow = \"reject-publish\"}};",
        MORE("--set broker.url=amqp://u:a,b@one, amqp://two", "--set sink.indexes=[\"a,b\", \"c\"]",
             "--set queue.arguments.x-max-length=9", "BULKHOP_SINK_HEADERS=X-Team: a, b"));
    assert_int_equal(settings.broker.urls.count, 2);
    assert_string_equal(settings.broker.urls.items[0], "amqp://u:a,b@one");
    assert_string_equal(settings.sink.indexes.items[0], "a,b");
    assert_int_equal(settings.defaults.arguments.count, 2);
    assert_string_equal(settings.defaults.arguments.items[0].value, "9");
    assert_int_equal(settings.defaults.arguments.items[0].type, JSON_NUMBER);
    assert_string_equal(settings.sink.headers.items[0].value, "a, b");
    settings_free(&settings);
}

TEST(no_error_repeats_a_secret)
{
    static const char *const sources[] = {
        "broker = {url = \"amqp://u:hunter2/x@host\"};",
        "broker = {url = \"amqp://u:12/hunter2@host\"};",
        "broker = {url = \"amqp://u:12#hunter2@host\"};",
        "broker = {url = \"u:hunter2@host\"};",
        "sink = {url = \"http://u:hunter2@host:port\"};",
        "sink = {url = \"http://host?key=hunter2\"};",
        "sink = {password = hunter2};",
        "sink = {password = \"hunter2\\nx\"};",
        "sink = {headers = [\"hunter2\"]};",
        "sink = {pasword = \"hunter2\"};",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct error error = refusal(sources[i], NULL, 0);
        assert_contains(error.text, "FILE:1");
        assert_null(strstr(error.text, "hunter2"));
    }
}

TEST(assigned_ids_are_not_requeued_unless_asked)
{
    struct settings usual = load("mapping = {id = \"\"};", NULL);
    struct settings asked = load("mapping = {id = \"\"}; failure = {requeue = \"once\"};", NULL);
    assert_int_equal(usual.defaults.failure.requeue, REQUEUE_NEVER);
    assert_int_equal(asked.defaults.failure.requeue, REQUEUE_ONCE);
    settings_free(&usual);
    settings_free(&asked);
}

TEST(quantities_take_units)
{
    static const struct {
        const char *text;
        int64_t value;
    } durations[] = {{"200ms", 200000},     {"1.5s", 1500000}, {"1h30m", 5400000000},
                     {" 5 S ", 5000000},    {"1ns", 1},        {"0.1ms", 100},
                     {"30d", 2592000000000}},
      sizes[] = {{"512", 512}, {"5MB", 5 << 20}, {"1.5 kib", 1536}, {"64Mi", 64 << 20}};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        assert_true(quantity_parse_duration(text_of(durations[i].text), &value));
        assert_int_equal(value, durations[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(quantity_parse_size(text_of(sizes[i].text), &value));
        assert_int_equal(value, sizes[i].value);
    }
    for (struct text bad = TEXT("5|s|-1s|1,5s|5x|0ms|.s|1s5"); bad.size > 0;)
        assert_false(quantity_parse_duration(text_cut(&bad, '|'), &value));
}

TEST(the_help_of_preset_names_every_preset)
{
    assert_non_null(preset_table[0].name);
    for (const struct preset *preset = preset_table; preset->name != NULL; preset++)
        assert_contains(setting_find(TEXT("mapping.preset"))->help, preset->name);
}
