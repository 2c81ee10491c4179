/* The mapping of partial updates, nested edits, and changes to many documents. */
#include "examples.h"
#include "unit.h"

#define VERSIONS "version = `{/t:epoch_us}`; version_field = `v`;"
#define BY_SELLER "where = ({field = `seller.id`; value = `{/s}`;});"
#define CHUNKS                                                                                     \
    "each = `/c`; id = `{/a}-{position}`; document = `{item}`;"                                    \
    "where = ({field = `a`; value = `{/a}`;});"

TEST(a_time_is_a_version)
{
    CHECK("",
          {VERSIONS, "{`id`:1,`t`:`1970-01-01T01:00:01.000002+01:00`}", NULL,
           "index i/1 v=1000002 {*`v`:1000002*}"},
          {VERSIONS "op = `delete`;", "{`id`:1,`t`:`1970-01-01T00:00:01Z`}", NULL,
           "delete i/1 v=1000000"},
          {"version = `{/t:epoch_ms}`;", "{`id`:1,`t`:`2026-01-01T00:00:00.1239Z`}", NULL,
           "index i/1 v1767225600123 *"},
          {VERSIONS, "{`id`:1,`t`:`soon`}", NULL, "park invalid_version: *"},
          {"version = `{/t}`;", "{`id`:1,`t`:`2026-01-01T00:00:00Z`}", NULL,
           "park invalid_version: *:epoch_us"},
          {"version = `{/t}`;", "{`id`:1.0,`t`:3.0}", NULL, "index i/1 v3 *"},
          {"version = `{/t}`;", "{`id`:1,`t`:3.5}", NULL, "park invalid_version: *"});
}

TEST(pointers_edit_nested_fields_and_keep_the_rest)
{
    CHECK(
        "",
        {"drop = [`/s/email`];", "{`id`:1,`s`:{`\\u0065mail`:`x`,`n`:1.50},`email`:1}", NULL,
         "index i/1 {`id`:1,`s`:{`n`:1.50},`email`:1}"},
        {"drop = [`/o/*/email`];", "{`id`:1,`o`:[{`email`:1,`p`:1e400},2,{`email`:{}}]}", NULL,
         "index i/1 {`id`:1,`o`:[{`p`:1e400},2,{}]}"},
        {"drop = [`/a~1b/c`];", "{`id`:1,`a/b`:{`c`:1}}", NULL, "index i/1 {`id`:1,`a/b`:{}}"},
        {"keep = [`id`, `/s/name`];", "{`id`:1,`s`:{`name`:`n`,`email`:`x`},`z`:1}", NULL,
         "index i/1 {`id`:1,`s`:{`name`:`n`}}"},
        {"set = ({field = `/a/b`; value = `{/id}`;});", "{`id`:1}", NULL,
         "index i/1 {`id`:1,`a`:{`b`:1}}"},
        {"set = ({field = `/a/b`; value = `{/id}`;});", "{`id`:1,`a`:{`b`:2,`c`:3.0}}", NULL,
         "index i/1 {`id`:1,`a`:{*`c`:3.0*}}"},
        {"set = ({field = `/a/b`; value = `{/no}`; optional = true;});", "{`id`:1}", NULL,
         "index i/1 {`id`:1}"},
        {"set = ({field = `/a/b`; value = `{/no}`;});", "{`id`:1}", NULL, "park missing_value: *"});
}

TEST(a_key_that_meets_an_array_applies_to_each_element)
{
    CHECK("",
          {"drop = [`/s/email`];", "{`id`:1,`s`:[{`email`:1,`n`:2},[{`email`:3}],`email`]}", NULL,
           "index i/1 {`id`:1,`s`:[{`n`:2},[{}],`email`]}"},
          {"keep = [`/s/n`];", "{`id`:1,`s`:[{`email`:1,`n`:2},3]}", NULL,
           "index i/1 {`s`:[{`n`:2}]}"},
          {"drop = [`/s/1/n`];", "{`id`:1,`s`:[{`n`:1},{`n`:2}]}", NULL,
           "index i/1 {`id`:1,`s`:[{`n`:1},{}]}"});
}

TEST(a_dotted_name_is_a_path_however_the_document_spells_it)
{
    CHECK("",
          {"drop = [`s.email`];", "{`id`:1,`s.email`:1,`s`:[{`email`:2,`n`:3}],`email`:4}", NULL,
           "index i/1 {`id`:1,`s`:[{`n`:3}],`email`:4}"},
          {"drop = [`a.b.c`];", "{`id`:1,`a`:{`b.c`:1,`b`:{`c`:2},`c`:3},`a.b`:{`c`:4,`d`:5}}",
           NULL, "index i/1 {`id`:1,`a`:{`b`:{},`c`:3},`a.b`:{`d`:5}}"},
          {"drop = [`*.raw`, `u.*`];", "{`id`:1,`a.b.raw`:1,`t`:{`raw`:2},`u`:{`v.w`:3}}", NULL,
           "index i/1 {`id`:1,`t`:{},`u`:{}}"},
          {"keep = [`s.n`]; drop = [`s.n.x`];", "{`id`:1,`s`:{`n`:{`x`:1,`y`:2},`m`:3},`s.n`:4}",
           NULL, "index i/1 {`s`:{`n`:{`y`:2}},`s.n`:4}"},
          {"drop = [`/s/n`];", "{`id`:1,`s.n`:1}", NULL, "index i/1 {`id`:1,`s.n`:1}"});
}

TEST(a_null_on_the_way_of_an_edit_stays)
{
    CHECK("",
          {"op = `update`; keep = [`/s/n`];", "{`id`:1,`s`:null}", NULL, "update i/1 {`s`:null}"},
          {"set = ({field = `/o/*/c`; value = `x`;});", "{`id`:1,`o`:null}", NULL,
           "index i/1 {`id`:1,`o`:null}"},
          {"set = ({field = `/o/c`; value = `x`;});", "{`id`:1,`o`:null}", NULL,
           "index i/1 {`id`:1,`o`:{`c`:`x`}}"});
}

TEST(a_set_that_cannot_be_done_is_not_passed_over)
{
    CHECK("",
          {"set = ({field = `/o/0/c`; value = `x`;});", "{`id`:1,`o`:[3]}", NULL,
           "park invalid_document: /o/0/c cannot be set*"},
          {"set = ({field = `/o/*/c`; value = `x`;}, {field = `/o/0/c`; value = `y`;});", "{}",
           NULL, "*set twice*"});
}

TEST(only_set_makes_a_document_of_a_plain_element)
{
    CHECK("",
          {"each = `/c`; id = `{position}`; set = ({field = `t`; value = `{item}`;});",
           "{`c`:[`x`]}", NULL, "index i/0 {`t`:`x`}"},
          {"each = `/c`; id = `{position}`;" VERSIONS, "{`t`:1767225600,`c`:[`x`]}", NULL,
           "park invalid_document: item 0*"},
          {"each = `/c`; id = `{position}`; document = `{item/d}`;"
           "set = ({field = `a`; value = `b`;});",
           "{`c`:[{`d`:`x`}]}", NULL, "park invalid_document: item 0*"});
}

TEST(a_where_never_means_all)
{
    CHECK(
        "",
        {"op = `delete`;" BY_SELLER, "{`s`:`a\\`b`}", NULL, "delete i where {`seller.id`:`a\\`b`}"},
        {"op = `update`;" BY_SELLER, "{`s`:7}", NULL, "update i where {`seller.id`:7} {`s`:7}"},
        {"op = `delete`;" BY_SELLER, "{}", NULL, "park missing_value: *"},
        {"op = `delete`;" BY_SELLER, "{`s`:null}", NULL, "park missing_value: *"},
        {"op = `delete`;" BY_SELLER, "{`s`:{`exists`:1}}", NULL, "park missing_value: *"},
        {"op = `{header.do}`;" BY_SELLER, "{`s`:7}", "header.do=index", "park invalid_op: *"});
}

TEST(each_element_is_a_document_and_the_others_go)
{
    CHECK("",
          {CHUNKS, "{`a`:7,`c`:[{`t`:1},{`t`:2}]}", NULL,
           "index i/7-0 {`t`:1}*index i/7-1 {`t`:2}*delete i where {`a`:7} but [`7-0`,`7-1`]"},
          {CHUNKS, "{`a`:7,`c`:[]}", NULL, "delete i where {`a`:7} but []"},
          {CHUNKS, "{`a`:7}", NULL, "park missing_value: each needs an array*"},
          {CHUNKS, "{`a`:7,`c`:[{},3]}", NULL, "park invalid_document: item 1*"},
          {"format = `lines`;", "{`id`:1}\r\n\r\n{`id`:2}", NULL,
           "index i/1 {`id`:1}*index i/2 {`id`:2}"});
}

TEST(a_filter_is_remembered_only_while_its_value_stays)
{
    CHECK("", {"format = `array`; each = `/c`; id = `{/a:lower}{item/k|/b:lower}`;",
               "[{`a`:`A`,`b`:`B`,`c`:[{},{`k`:`K`},{`k`:`L`},{}]},{`a`:`X`,`b`:`Y`,`c`:[{}]}]",
               NULL, "index i/ab * i/ak * i/al * i/ab * i/xy {}"});
}

TEST(a_document_that_moves_leaves_no_copy)
{
    CHECK("",
          {"op = `update`; if_missing = `skip`; previous_id = `{/was}`;", "{`id`:1,`was`:2}", NULL,
           "park invalid_op: it moves the document*"},
          {"routing = `{/s}`; previous_routing = `{/was}`;", "{`id`:1,`s`:`b`,`was`:`a`}", NULL,
           "delete i/1 routing=a*index i/1 routing=b *"},
          {"routing = `{/s}`; previous_routing = `{/was}`;", "{`id`:1,`s`:`b`,`was`:`b`}", NULL,
           "index i/1 routing=b *"},
          {"routing = `{/s}`; previous_routing = `{/was}`;", "{`id`:1,`s`:`b`}", NULL,
           "index i/1 routing=b *"});
}

TEST(a_group_has_a_version_that_its_documents_lack)
{
    CHECK("",
          {"version = `{/t}`; version_field = `v`;" CHUNKS, "{`a`:1,`t`:5,`c`:[{}]}", NULL,
           "index i/1-0 group v=5 {}*delete i group v=5 where *"},
          {"version = `{/t}`; version_field = `v`;" CHUNKS, "{`a`:1,`c`:[]}", NULL,
           "park invalid_version: *"},
          {"version = `{/t}`; version_field = `v`; op = `delete`;" BY_SELLER, "{`s`:1,`t`:5}", NULL,
           "delete i group v=5 where *"},
          {VERSIONS "op = `update`;" BY_SELLER, "{}", NULL, "*only under mapping.each*"},
          {"version = `{item/t}`; version_field = `v`;" CHUNKS, "{}", NULL, "*one version*"});
}

TEST(a_group_has_nowhere_else_to_keep_its_version)
{
    CHECK("sink = {tombstones = ``;};", {VERSIONS CHUNKS, "{}", NULL, "*needs sink.tombstones*"});
}

TEST(a_wrong_setting_names_its_remedy)
{
    CHECK("", {"version_field = `v`;", "{}", NULL, "*mapping.version*"},
          {"version = `{/t}`; op = `delete`;" BY_SELLER, "{}", NULL, "*where*version*"},
          {"if_missing = `ignore`;", "{}", NULL, "*if_missing*skip*"},
          {"merge = `flat`;", "{}", NULL, "*merge*top*"},
          {"id = `{item/id}`;", "{}", NULL, "*each*"},
          {"set = ({field = `a`; value = `{fetched/a}`;});", "{}", NULL, "*fetch*"});
}
