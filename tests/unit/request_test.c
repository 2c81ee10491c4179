/* The parts of a request to the engine, and of its reply, that every kind of job shares. */
#include "engine/elasticsearch/parts.h"
#include "engine/elasticsearch/scroll.h"
#include "replies.h"

static void assert_request(struct engine_request request, const char *method, const char *path,
                           const char *body)
{
    struct arena arena = {0};
    assert_string_equal(request.method, method);
    assert_text(buffer_text(&request.path), path);
    assert_text(buffer_text(&request.body), quoted(body, &arena).data);
    request_free(&request);
    arena_free(&arena);
}

TEST(a_name_cannot_change_the_path_of_a_request)
{
    assert_request(fields_request("a/../b", "c&d={}"), "GET",
                   "/a%2F..%2Fb/_field_caps?fields=c%26d%3D%7B%7D", "");
}

TEST(a_copied_reply_outlives_its_original)
{
    struct arena first = {0}, second = {0};
    const struct engine_reply original =
        reply_of(400, "{'error':{'type':'t','reason':'r','caused_by':{'reason':'cause'}}}", &first);
    const struct engine_reply copy = reply_copy(&original, &second);
    arena_free(&first);
    assert_true(engine_error_is(&copy.failure, "s t"));
    assert_text(copy.failure.words, "400 t: r: cause");
    assert_text(member_at(copy.body, "error/caused_by/reason").raw, "\"cause\"");
    arena_free(&second);
}

TEST(json_that_is_cut_short_has_no_members)
{
    struct arena arena = {0};
    assert_int_equal(members_count(members_list(&arena, TEXT("{\"a\":1,\"b\":2}"))), 2);
    assert_int_equal(members_count(members_list(&arena, TEXT("{\"a\":1,\"b\":2"))), 0);
    arena_free(&arena);
}

TEST(a_scroll_keeps_its_first_total_and_follows_its_latest_id)
{
    static const char *const pages[] = {
        "{'_scroll_id':'x','hits':{'total':{'value':3},'hits':[{'_id':'1'},{'_id':'2'}]}}",
        "{'_scroll_id':'y','hits':{'total':{'value':9},'hits':[{'_id':'3'}]}}",
    };
    struct arena arena = {0};
    struct scroll scroll = {.arena = &arena, .lifetime = "2m"};
    struct page page = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        const struct engine_reply reply = reply_of(200, pages[i], &arena);
        assert_true(page_read(&page, &reply, &error));
        scroll_note_page(&scroll, &page);
    }
    assert_int_equal(scroll.seen, 3);
    assert_int_equal(scroll.total, 3);
    assert_request(scroll_request_next(&scroll), "POST", "/_search/scroll",
                   "{'scroll_id':'y','scroll':'2m'}");
    assert_request(scroll_request_close(&scroll), "DELETE", "/_search/scroll", "{'scroll_id':'y'}");
    arena_free(&arena);
}
