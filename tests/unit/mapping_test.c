#include "common/base/compress.h"
#include "examples.h"
#include "unit.h"

TEST(by_default_the_body_is_the_document)
{
    CHECK("", {"", "{`id`:7, `n`:1.50}", NULL, "index i/7 {`id`:7, `n`:1.50}"},
          {"", "\xEF\xBB\xBF {`\\u0069d`:7}\r\n", "content_encoding=UTF-8",
           "index i/7 {`\\u0069d`:7}"},
          {"", "{`id`:7}", "header.op=update", "update i/7 {`id`:7}"},
          {"", "{`id`:7}", "header.op=CREATE", "create i/7 {`id`:7}"},
          {"", "{`id`:7}", "header.op=delete", "delete i/7"},
          {"", "not json", "header.op=skip", "skip"},
          {"", "{`id`:7}", "header.op=upsert", "park invalid_op: the op `upsert` is not *"},
          {"id = `{header.key}`", "", "header.op=delete header.key=7", "delete i/7"},
          {"", "{`_id`:1, `id`:7, `o`:{`_id`:2}}", NULL, "index i/7 {`id`:7,`o`:{`_id`:2}}"},
          {"id = `{/_id}`", "{`\\u005fid`:`a`}", NULL, "index i/a {}"},
          {"id = ``", "{}", NULL, "index i {}"},
          {"id = ``", "{}", "header.op=delete", "park invalid_id: the id is empty"});
}

TEST(ids_keep_their_exact_text)
{
    CHECK("",
          {"", "{`id`:123456789012345678901234567890}", NULL,
           "index i/123456789012345678901234567890 *"},
          {"", "{`id`:1.50}", NULL, "index i/1.50 *"},
          {"", "{`id`:`a\\`b\\\\c`}", NULL, "index i/a`b\\c {*"},
          {"", "{`id`:`\\ud83d\\ude00`}", NULL, "index i/\xF0\x9F\x98\x80 {*"},
          {"", "{`o`:{`id`:1},`id`:2}", NULL, "index i/2 *"});
}

TEST(what_cannot_be_mapped_is_parked_with_its_cause)
{
    CHECK(
        "", {"", "not json", NULL, "park invalid_json: *line 1, column *"},
        {"", "", NULL, "park invalid_json: *it is empty"},
        {"", "{`id`:1,\n`a`:`\xE9`}", NULL, "park invalid_json: *line 2, column 6: the byte E9 *"},
        {"", "[{`id`:1}]", NULL, "park invalid_document: *{body} is an array"},
        {"", "{}", NULL, "park invalid_id: no id: {/id} is missing"},
        {"", "{`id`:null}", NULL, "park invalid_id: *is null"},
        {"", "{`id`:{}}", NULL, "park invalid_id: *is an object"},
        {"", "{`id`:``}", NULL, "park invalid_id: the id is empty"},
        {"id = `{header.k}`", "{}", "header.k=\xFF", "park invalid_id: *not valid UTF-8"},
        {"version = `{/v}`", "{`id`:1}", NULL, "park invalid_version: *{/v} is missing"},
        {"version = `{/v}`", "{`id`:1,`v`:-1}", NULL, "park invalid_version: *"},
        {"version = `{/v}`", "{`id`:1,`v`:1.5}", NULL, "park invalid_version: *"},
        {"version = `{/v}`", "{`id`:1,`v`:9223372036854775808}", NULL, "park invalid_version: *"},
        {"routing = `{/r}`", "{`id`:1}", NULL, "park missing_value: no routing: *"});
}

TEST(versions_go_with_index_and_delete_only)
{
    CHECK("", {"version = `{/v}`", "{`id`:1,`v`:`007`}", NULL, "index i/1 v7 *"},
          {"version = `{/v}`", "{`id`:1,`v`:0}", "header.op=delete", "delete i/1 v0"},
          {"version = `{/v}`", "{`id`:1}", "header.op=update", "update i/1 {`id`:1}"},
          {"routing = `{/id}`; pipeline = `p`", "{`id`:1}", NULL,
           "index i/1 routing=1 pipeline=p *"});
}

TEST(meilisearch_has_its_own_rules)
{
    CHECK("sink = {engine = `meilisearch`};",
          {"", "{`id`:`a/2`}", NULL, "park invalid_id: *only A-Z*"},
          {"version = `{/v}`; routing = `{/r}`", "{`id`:`a-1_B`}", NULL, "index i/a-1_B {*"},
          {"id = ``", "{}", NULL, "wrong settings: *does not assign ids*"});
}

TEST(a_message_names_only_listed_and_valid_indexes)
{
    CHECK("sink = {indexes = [`a`, `logs-*`, `b`]};",
          {"index = `{/t}`", "{`id`:1,`t`:`logs-x`}", NULL, "index logs-x/1 *"},
          {"index = `{/t}`", "{`id`:1}", NULL, "park invalid_index: no index: {/t} is missing"},
          {"index = `{/t}`", "{`id`:1,`t`:`c`}", NULL, "park invalid_index: *not in sink.indexes"},
          {"index = `{/t}`", "{`id`:1,`t`:`logs-X`}", NULL, "park invalid_index: *lower case"},
          {"index = `{/t}`", "{`id`:1,`t`:`logs-a,c`}", NULL, "park invalid_index: *"},
          {"index = `{/t}`", "{`id`:1,`t`:`logs-<{now}>`}", NULL, "park invalid_index: *"},
          {"index = `{/t}`", "{`id`:1,`t`:`*`}", NULL, "park invalid_index: *"},
          {"index = `{/t}`", "{`id`:1,`t`:`*`}", "header.op=delete", "delete a/1 | delete b/1"});
}

TEST(holes_have_sources_fallbacks_and_filters)
{
    CHECK(
        "",
        {"id = `{/a/0/b}-{/x~1y}-{/0}`", "{`a`:[{`b`:1}],`x/y`:true,`0`:3}", NULL,
         "index i/1-true-3 *"},
        {"id = `{/a|/b|/c|'z'}`", "{`a`:null,`b`:[],`c`:`y`}", NULL, "index i/y *"},
        {"id = `{ /a | 'x|}y' }`", "{}", NULL, "index i/x|}y *"},
        {"id = `{routing_key.2}/{routing_key}`", "{}", "routing_key=a.b.c", "index i/b/a.b.c *"},
        {"id = `{routing_key.4}`", "{}", "routing_key=a.b.c", "park invalid_id: *"},
        {"id = `{message_id}{type}`", "{}", "message_id=m type=t", "index i/mt *"},
        {"id = `{header.cloudEvents:subject:lower}`", "{}", "header.cloudEvents:subject=AB",
         "index i/ab *"},
        {"id = `{/a\\\\:b}`", "{`a:b`:1}", NULL, "index i/1 *"},
        {"id = `{/a|/b:base64url}`", "{`a`:`/?>~~`}", NULL, "index i/Lz8-fn4 *"},
        {"id = `{/a:lower|/b:sha256}`", "{`a`:`A`}", NULL, "index i/a *"},
        {"id = `{/a:lower:sha256}`", "{`a`:`ABC`}", NULL,
         "index i/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad *"},
        {"id = `{body:base64url}`", "{}\r\n", NULL, "index i/e30 {}"},
        {"id = `{/t:date(%Y.%m.%d %H:%M)}`", "{`t`:`2026-01-05T23:30:00-02:00`}", NULL,
         "index i/2026.01.06 01:30 *"},
        {"id = `{now:date(%F)}`", "{}", NULL, "index i/2026-01-01 *"},
        {"id = `{/t|now:iso8601}`", "{`t`:`soon`}", NULL, "park invalid_id: *`soon` is neither*"});
}

TEST(a_mapping_that_cannot_work_is_refused_at_once)
{
    CHECK(
        "", {"id = `{/id`", "", NULL, "wrong settings: *:1: mapping.id: a hole is not closed*"},
        {"id = `{id}`", "", NULL, "wrong settings: *cannot hold `id`*"},
        {"id = `sku`", "", NULL,
         "wrong settings: *mapping.id: `sku` is the same for every*{/sku}*"},
        {"previous_id = `/old/id`", "", NULL, "wrong settings: *write {/old/id} for*"},
        {"version = `rev`", "", NULL, "wrong settings: *mapping.version: `rev` is the same*"},
        {"rules = ({when = `/op`; op = `skip`})", "", NULL, "wrong settings: *`/op` is the same*"},
        {"id = `{'sku'}`", "{}", NULL, "index i/sku {}"},
        {"id = `a}`", "", NULL, "wrong settings: *closes no hole*"},
        {"id = `{/id:lowr}`", "", NULL, "wrong settings: *the nearest is lower*"},
        {"id = `{header.a:lowr}`", "", NULL, "wrong settings: *the nearest is lower*"},
        {"id = `{/t:date}`", "", NULL, "wrong settings: *date needs a format*"},
        {"id = `{/a~2}`", "", NULL, "wrong settings: *~ must be followed*"},
        {"op = `remove`", "", NULL, "wrong settings: *mapping.op: expected index*"},
        {"index = `Big`", "", NULL, "wrong settings: *lower case"},
        {"index = `{/t}`", "", NULL, "wrong settings: *sink.indexes must list*"},
        {"id = ``; version = `{/v}`", "", NULL, "wrong settings: *a version needs an id"},
        {"document = `x{/a}`", "", NULL, "wrong settings: *expected one hole*"},
        {"set = ({field = `_id`; value = 1})", "", NULL, "wrong settings: *cannot hold _id*"},
        {"fetch = `{/url}`", "", NULL, "wrong settings: *cannot choose the host*"},
        {"fetch = `http://{/h}/a`", "", NULL, "wrong settings: *cannot choose the host*"},
        {"fetch = `http://h{/p}`", "", NULL, "wrong settings: *cannot choose the host*"},
        {"fetch = `file:///{/p}`", "", NULL, "wrong settings: *must begin with http*"});
}

TEST(edits_touch_top_level_fields_only)
{
    CHECK(
        "",
        {"document = `{/a|/b}`", "{`id`:1,`a`:null,`b`:{`x`: 1e3}}", NULL, "index i/1 {`x`: 1e3}"},
        {"document = `{/a}`", "{`id`:1,`a`:{`_id`:2,`x`:1}}", NULL, "index i/1 {`x`:1}"},
        {"document = `{/a}`", "{`id`:1,`a`:`{}`}", NULL, "park invalid_document: *is a string"},
        {"keep = [`a`, `n*`]", "{`id`:1,`a`:{`b`:2},`name`:3}", NULL,
         "index i/1 {`a`:{`b`:2},`name`:3}"},
        {"drop = [`b`]", "{`id`:1,`\\u0062`:1,`a`:{`b`:2}}", NULL,
         "index i/1 {`id`:1,`a`:{`b`:2}}"},
        {"drop_values = (``, `null`, 0)", "{`id`:1,`a`:``,`b`:null,`c`:0,`d`:[0]}", NULL,
         "index i/1 {`id`:1,`d`:[0]}"},
        {"set = ({field = `a`; value = `{/o}`}, {field = `b`; value = `n{/id}`}, {field = `c`; "
         "value = true}); drop = [`o`]",
         "{`a`:0,`id`:1,`o`:[1.0]}", NULL, "index i/1 {`id`:1,`a`:[1.0],`b`:`n1`,`c`:true}"},
        {"keep = [`x`]; set = ({field = `a`; value = `{/n}`})", "{`id`:1,`n`:null}", NULL,
         "index i/1 {`a`:null}"},
        {"set = ({field = `a`; value = `{header.h}`})", "{`id`:1}", "header.h=\",\"x\":\"",
         "index i/1 {`id`:1,`a`:`\\`,\\`x\\`:\\``}"},
        {"set = ({field = `a`; value = `{/x}`})", "{`id`:1}", NULL,
         "park missing_value: no a: {/x} is missing"});
}

#define RULES                                                                                      \
    "rules = ({when = `{/t}`; is = [`x*z`, `1`]; op = `delete`; id = `{/was}`},"                   \
    "{when = `{body}`; is = [`ping`]; op = `skip`},"                                               \
    "{when = `{/t}`; is_not = [`a`, `b`]; op = `park`},"                                           \
    "{when = `{/v}`; index = `other`; keep = [`v`]}); index = `i`"

TEST(the_first_matching_rule_overrides_the_mapping)
{
    CHECK("", {RULES, "{`t`:`xyz`,`was`:3}", NULL, "delete i/3"},
          {RULES, "{`t`:[`q`,1],`was`:3}", NULL, "delete i/3"},
          {RULES, "{`t`:[`q`,`a`],`id`:1}", NULL, "index i/1 *"},
          {RULES, "{`t`:`x.y`,`id`:1}", NULL, "park rule: rule 3 says park, as {/t} is `x.y`"},
          {RULES, "{`id`:1}", NULL, "index i/1 *"},
          {RULES, "{`id`:1,`t`:null,`v`:{}}", NULL, "index other/1 {`v`:{}}"},
          {RULES, "ping\n", NULL, "skip"},
          {"op = `skip`; rules = ({when = `{/t|'none'}`; is = [`none`]})", "{`t`:", NULL,
           "park invalid_json: *"});
}

TEST(an_array_is_one_message_an_element)
{
    CHECK("",
          {"format = `array`", "[{`id`:1},\n{`id`:2}]", NULL,
           "index i/1 {`id`:1} | index i/2 {`id`:2}"},
          {"format = `array`", "[1, `b`]", "header.op=delete", "park invalid_id: element 1: *"},
          {"format = `array`; id = `{body}`", "[1, 2]", "header.op=delete",
           "delete i/1 | delete i/2"},
          {"format = `array`", "[{`id`:1},{}]", NULL, "park invalid_id: element 2: *"},
          {"format = `array`", "{`id`:1}", NULL, "index i/1 *"},
          {"format = `array`", "[]", NULL, "skip"},
          {"format = `array`", "[{`id`:1},", NULL, "park invalid_json: *"});
}

#define RIVER "preset = `river`"

TEST(bulk_lines_are_taken_apart)
{
    CHECK(
        "sink = {indexes = [`a`]};",
        {RIVER,
         "{`index`:{`_index`:`a`,`_type`:`t`,`_id`:`7`}}\r\n{`n`:1}\r\n\r\n{`delete`:{`_index`:`a`,"
         "`_id`:8,`_version`:3}}",
         NULL, "index a/7 {`n`:1} | delete a/8 v3"},
        {RIVER,
         "{`update`:{`_index`:`a`,`_id`:`7`,`routing`:`r`}}\n{`doc`:{`n`:1},`doc_as_upsert`:true}"
         "\n",
         NULL, "update a/7 routing=r {`n`:1}"},
        {RIVER "; index = `d`", "{`create`:{}}\n{`_id`:1}", NULL, "create d {}"},
        {RIVER, "{`index`:{`_index`:`b`}}\n{}", NULL,
         "park invalid_index: line 1: *not in sink.indexes"},
        {RIVER "; index = `d`", "{`index`:{`_index`:`b`}}\n{}", NULL, "park invalid_index: *"},
        {RIVER, "{`index`:{}}\n{}", NULL, "park invalid_index: *is empty"},
        {RIVER, "{`index`:{`_index`:`a`}}\n", NULL, "park invalid_document: line 1: no document*"},
        {RIVER, "{`index`:{`_index`:`a`}}\n\n{`n`:}", NULL, "park invalid_json: *line 3, *"},
        {RIVER, "{`update`:{`_index`:`a`,`_id`:1}}\n{`script`:`x`}", NULL,
         "park invalid_document: line 2: *script*"},
        {RIVER, "{`delete`:{`_index`:`a`,`_id`:1,`if_seq_no`:1}}", NULL,
         "park invalid_op: *`if_seq_no` is not supported"},
        {RIVER, "{`n`:1}", NULL, "park invalid_op: line 1: expected *"},
        {RIVER, "[{}]", NULL, "park invalid_op: line 1: expected *"});
}

#define DEBEZIUM "preset = `debezium`"

TEST(the_debezium_preset)
{
    CHECK(
        "sink = {indexes = [`items`]};",
        {DEBEZIUM, "{`before`:null,`after`:{`id`:7},`source`:{`table`:`items`},`op`:`c`}", NULL,
         "index items/7 {`id`:7}"},
        {DEBEZIUM,
         "{`schema`:{},`payload`:{`before`:{`id`:7},`after`:null,`source`:{`table`:`Items`},`op`:`"
         "d`}}",
         NULL, "delete items/7"},
        {DEBEZIUM,
         "{`after`:{`id`:7,`t`:`__debezium_unavailable_value`},`source`:{`table`:`items`},`op`:`u`"
         "}",
         NULL, "update items/7 {`id`:7}"},
        {DEBEZIUM, "default", NULL, "skip"}, {DEBEZIUM, "", NULL, "skip"},
        {DEBEZIUM, "{`ts_ms`:1}", NULL, "skip"},
        {DEBEZIUM, "{`op`:`m`,`message`:{`prefix`:`a`}}", NULL, "skip"},
        {DEBEZIUM, "{`source`:{`table`:`items`},`op`:`t`}", NULL, "park rule: *`t`"},
        {DEBEZIUM, "{`op`:`c`,`after`:", NULL, "park invalid_json: *"},
        {DEBEZIUM "; id = `{/after/sku|/before/sku}`; index = `x`",
         "{`before`:{`sku`:`s`},`op`:`d`}", NULL, "delete x/s"},
        {DEBEZIUM "; rules = ({when = `{/op}`; is = [`t`]; op = `skip`})", "{`op`:`t`}", NULL,
         "skip"},
        {DEBEZIUM "; rules = ({when = `{/op}`; is = [`t`]; op = `skip`})", "default", NULL, "skip"},
        {DEBEZIUM "; rules = ()", "default", NULL, "park invalid_json: *"});
}

#define MAXWELL "preset = `maxwell`"

TEST(the_maxwell_preset)
{
    CHECK("sink = {indexes = [`items`]};",
          {MAXWELL, "{`table`:`items`,`type`:`update`,`data`:{`id`:7},`old`:{`n`:1}}", NULL,
           "update items/7 {`id`:7}"},
          {MAXWELL, "{`table`:`items`,`type`:`update`,`data`:{`id`:7},`old`:{`id`:6}}", NULL,
           "delete items/6 | index items/7 {`id`:7}"},
          {MAXWELL "; id = `{/data/k}`",
           "{`table`:`items`,`type`:`update`,`data`:{`k`:1},`old`:{`id`:6}}", NULL,
           "index items/1 {`k`:1}"},
          {MAXWELL, "{`table`:`items`,`type`:`delete`,`data`:{`id`:7}}", NULL, "delete items/7"},
          {MAXWELL, "{`table`:`items`,`type`:`bootstrap-start`,`data`:{}}", NULL, "skip"},
          {MAXWELL, "{`type`:`table-alter`}", NULL, "skip"}, {MAXWELL, "{}", NULL, "park rule: *"});
}

#define GOVUK "preset = `govuk`"
#define LOGS "preset = `logs`"

TEST(the_govuk_envelope_and_logs_presets)
{
    CHECK(
        "",
        {GOVUK, "{`base_path`:`/a`,`document_type`:`guide`,`payload_version`:5}",
         "routing_key=guide.unpublish", "index i//a v5 {*"},
        {GOVUK, "{`base_path`:`/a`,`document_type`:`redirect`,`payload_version`:6}", NULL,
         "delete i//a v6"},
        {GOVUK,
         "{`base_path`:null,`content_id`:`c`,`document_type`:`external_content`,`payload_version`:"
         "1}",
         NULL, "index i/c v1 {*"},
        {GOVUK, "{`base_path`:null,`content_id`:`c`,`document_type`:`role`}", NULL, "skip"},
        {GOVUK, "anything", "content_type=application/x-heartbeat", "skip"},
        {"preset = `envelope`", "{`op`:`index`,`id`:`7`,`doc`:{`n`:1}}", NULL, "index i/7 {`n`:1}"},
        {LOGS, "{`@t`:`2026-01-05T23:59:59.9000000Z`}\n", NULL,
         "create i {`@t`:*,`@timestamp`:`2026-01-05T23:59:59.900Z`}"},
        {LOGS, "{`timestamp`:1767657599900}", NULL,
         "create i {*,`@timestamp`:`2026-01-05T23:59:59.900Z`}"},
        {LOGS, "{}", NULL, "create i {`@timestamp`:`2026-01-01T00:00:00.000Z`}"});
}

TEST(what_a_message_puts_in_a_url_stays_data)
{
    CHECK(
        "",
        {"fetch = `http://h/a/{/id}?q={/q}`", "{`id`:`../x?y#z`,`q`:`a&b=@`}", NULL,
         "index i/../x?y#z from http://h/a/..%2Fx%3Fy%23z?q=a%26b%3D%40"},
        {"fetch = `http://h/a/{/id}`", "{`id`:`..`}", NULL,
         "park missing_value: *cannot be part of a path"},
        {"fetch = `http://h/{/id}`", "{`id`:1}", "header.op=delete", "delete i/1"},
        {"fetch = `http://h/{body}`; id = `{body}`", "a1\n", NULL, "index i/a1 from http://h/a1"});
}

static void check_bytes(struct text body, const char *attributes, const char *pattern)
{
    struct buffer out = {0};
    const char *result =
        fixture_map("mapping = {index = \"i\"; format = \"array\"};", body, attributes, &out);
    if (!text_matches(text_of(result), text_of(pattern)))
        fail_msg("expected %s, got %.200s", pattern, result);
    buffer_free(&out);
}

TEST(packed_bodies_are_unpacked)
{
    static const char zlib[] = "\x78\x9c\xab\x56\xca\x4c\x51\xb2\x32\xac\x05\x00\x0b\x4d\x02\x75";
    struct buffer gzip = {0};
    compress_gzip(TEXT("{\"id\""), &gzip);
    compress_gzip(TEXT(":1}"), &gzip);
    for (struct text rest =
             TEXT("content_encoding=gzip|content_encoding=GZIP,_UTF-8|content_encoding=gzip:UTF-8");
         rest.size > 0;) {
        char attributes[64] = "";
        text_copy(attributes, text_cut(&rest, '|'));
        check_bytes(buffer_text(&gzip), attributes, "index i/1 {\"id\":1}");
    }
    const struct text packed = {.data = zlib, .size = sizeof(zlib) - 1};
    check_bytes(packed, "content_encoding=deflate", "index i/1 {\"id\":1}");
    check_bytes(packed, "content_encoding=utf-8 header.compression=application/x-gzip",
                "index i/1 *");
    check_bytes((struct text){.data = zlib, .size = 9}, "content_encoding=deflate",
                "park invalid_encoding: *ends too early");
    check_bytes(TEXT("{\"id\":1}"), "content_encoding=gzip", "park invalid_encoding: *");
    check_bytes(packed, "content_encoding=zip,_UTF-8", "park invalid_encoding: *packed with zip*");
    buffer_free(&gzip);
}

static struct text repeat(struct buffer *out, const char *start, const char *piece, size_t count,
                          const char *end)
{
    out->size = 0;
    buffer_append(out, text_of(start));
    while (count-- > 0)
        buffer_append(out, text_of(piece));
    buffer_append(out, text_of(end));
    return buffer_text(out);
}

TEST(limits_are_exact)
{
    struct buffer body = {0}, packed = {0};
    check_bytes(repeat(&body, "{\"id\":\"", "x", 512, "\"}"), NULL, "index *");
    check_bytes(repeat(&body, "{\"id\":\"", "x", 513, "\"}"), NULL, "park invalid_id: *513 bytes*");
    check_bytes(repeat(&body, "{\"id\":1,\"a\":", "[", 100, ""), NULL, "park too_deep: *");
    check_bytes(repeat(&body, "[", "{\"id\":1},", 100000, "{\"id\":1}]"), NULL,
                "park too_large: *");
    compress_gzip(repeat(&body, "{\"id\":1}", "        ", MESSAGE_MAX_BYTES / 8 - 1, ""), &packed);
    check_bytes(buffer_text(&packed), "content_encoding=gzip", "index *");
    compress_gzip(TEXT(" "), &packed);
    check_bytes(buffer_text(&packed), "content_encoding=gzip", "park too_large: *");
    buffer_append_byte(&body, ' ');
    check_bytes(buffer_text(&body), NULL, "park too_large: *");
    buffer_free(&body);
    buffer_free(&packed);
}
