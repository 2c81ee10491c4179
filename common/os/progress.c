#include "common/os/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/os/clock.h"

#define BAR_INTERVAL (100 * MILLISECOND)
#define LOG_INTERVAL (3 * SECOND)
#define BAR_WIDTH 20

void progress_begin(struct progress *progress, const struct log *log, const char *task)
{
    *progress = (struct progress){
        .log = log, .task = task, .on_terminal = isatty(STDERR_FILENO), .began_at = clock_now()};
    progress->show_at = progress->began_at + (progress->on_terminal ? 0 : LOG_INTERVAL);
}

int64_t progress_rate(int64_t done, int64_t elapsed)
{
    return elapsed > 0 ? (int64_t)((double)done * SECOND / (double)elapsed) : 0;
}

int64_t progress_seconds_left(int64_t done, int64_t total, int64_t elapsed)
{
    if (done <= 0 || total <= 0)
        return -1;
    return (int64_t)((double)LARGER(total - done, 0) / (double)done * (double)elapsed / SECOND);
}

/* The cursor goes back to the start, so that a log line takes the bar's place. */
static void draw(const struct progress *progress, int64_t done, int64_t total, int64_t elapsed)
{
    const int64_t left = progress_seconds_left(done, total, elapsed);
    struct buffer line = {0};
    buffer_format(&line, "%s ", progress->task);
    if (total > 0) {
        const double share = (double)SMALLER(done, total) / (double)total;
        buffer_format(&line, "[%-*.*s] %3d%% ", BAR_WIDTH, (int)(share * BAR_WIDTH),
                      "####################", (int)(share * 100));
    }
    buffer_format(&line, "%" PRId64 ", %" PRId64 "/s", done, progress_rate(done, elapsed));
    if (left >= 0)
        buffer_format(&line, ", %" PRId64 ":%02" PRId64 " left", left / 60, left % 60);
    buffer_append(&line, TEXT("\033[K\r"));
    log_write_raw(progress->log, buffer_text(&line));
    buffer_free(&line);
}

void progress_show(struct progress *progress, int64_t done, int64_t total)
{
    const int64_t now = clock_now(), elapsed = now - progress->began_at;
    if (now < progress->show_at)
        return;
    progress->show_at = now + (progress->on_terminal ? BAR_INTERVAL : LOG_INTERVAL);
    progress->drawn = progress->on_terminal;
    const int64_t left = progress_seconds_left(done, total, elapsed);
    if (progress->on_terminal)
        draw(progress, done, total, elapsed);
    else
        LOG(progress->log, LOG_INFO, progress->task, FIELD_NUMBER("done", done),
            FIELD_NUMBER("rate", progress_rate(done, elapsed)),
            left >= 0 ? FIELD_NUMBER("total", total) : (struct log_field){0},
            FIELD_NUMBER("seconds_left", left));
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        log_write_raw(progress->log, TEXT("\033[K"));
    progress->drawn = false;
}
