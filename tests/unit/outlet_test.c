#include <fcntl.h>
#include <unistd.h>

#include "common/base/duration.h"
#include "common/os/log.h"
#include "common/os/terminal.h"
#include "unit.h"

/* Reads until the outlet has written all. */
static void read_all(struct outlet *outlet, int fd, struct buffer *out)
{
    for (bool drained = false; !drained;) {
        drained = outlet_drain(outlet, MILLISECOND);
        for (ssize_t size; (size = read(fd, buffer_reserve(out, 65536), 65536)) > 0;)
            out->size += (size_t)size;
    }
}

TEST(lines_that_nobody_reads_are_dropped_whole_and_counted)
{
    const int total = 30000;
    struct error error;
    struct buffer out = {0}, notice = {0};
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    const struct log log = {.outlet = outlet_open(ends[1], 10 * MILLISECOND, &error)};
    for (int i = 0; i < total; i++)
        LOG(&log, LOG_INFO, "line", FIELD_NUMBER("number", i));
    const int dropped = (int)outlet_count_dropped(log.outlet);
    assert_in_range(dropped, 1, total - 10000);
    assert_false(outlet_drain(log.outlet, 0));

    read_all(log.outlet, ends[0], &out);
    int count = 0;
    for (struct text rest = buffer_text(&out); rest.size > 0; count++)
        assert_true(
            text_matches(text_cut(&rest, '\n'), TEXT("time=* level=info msg=line number=*")));
    assert_int_equal(count + dropped, total);

    out.size = 0;
    LOG(&log, LOG_INFO, "next");
    LOG(&log, LOG_INFO, "last");
    read_all(log.outlet, ends[0], &out);
    buffer_format(&notice, "*lines dropped* count=%d\n* msg=next\n* msg=last\n", dropped);
    assert_true(text_matches(buffer_text(&out), buffer_text(&notice)));
    outlet_close(log.outlet);
    close(ends[0]);
    close(ends[1]);
    buffer_free(&notice);
    buffer_free(&out);
}

TEST(json_for_a_terminal_has_no_c1_control)
{
    struct buffer json = {0};
    buffer_append(&json, TEXT("\"\xC2\x80 \xC2\x9B\xC2\x9F \xC2\xA0 \xC3\x9B\""));
    terminal_escape_json(&json);
    assert_text(buffer_text(&json), "\"\\u0080 \\u009b\\u009f \xC2\xA0 \xC3\x9B\"");
    buffer_free(&json);
}
