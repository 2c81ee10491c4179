#include "lookup/matcher.h"

#include <stdlib.h>

#include "common/base/duration.h"
#include "common/json/scan.h"
#include "common/os/clock.h"
#include "lookup/matches.h"

/* A failure of the job begins it again from the search. So a page is first tried by itself, after
 * pauses of 0.1 s, 0.2 s and so on, for as long as some of it gets through. */
#define MAX_FAILURES 4
#define FIRST_PAUSE (100 * MILLISECOND)

struct matcher {
    struct event_base *loop;
    struct sink *sink;
    struct resolver *resolver;
    const struct batch_settings *limits;
    struct list jobs;
};

/* One request's share of the matches. */
struct page {
    struct list link;
    struct matching *matching;
    const struct operation **operations; /* Those that are not settled. */
    size_t count;
    uint32_t failures;
    struct event *pause;
    struct arena arena;
};

struct matching {
    struct list link;
    struct matcher *matcher;
    struct sink_job job;
    struct buffer spared; /* Of struct text, sorted. */
    struct matches matches;
    struct list pages;
    size_t page_count, found, written;
    struct verdict refusal, failure; /* The first of each. Only a failure ends the job early. */
    struct arena arena;
};

static void advance(struct matching *matching);

static void keep_first(struct matching *matching, struct verdict *kept, struct verdict verdict)
{
    if (kept->kind != VERDICT_UNSET)
        return;
    *kept = verdict;
    kept->error.data = arena_string(&matching->arena, verdict.error);
}

static void fail_to_spool(struct matching *matching, const struct error *error)
{
    keep_first(matching, &matching->failure,
               (struct verdict){VERDICT_RETRY, .error = text_of(error->text)});
}

static bool goes_on(void *context)
{
    struct matching *matching = context;
    const struct sink_job *job = &matching->job;
    if (job->has_time != NULL && !job->has_time(job->context, job->token))
        keep_first(matching, &matching->failure,
                   (struct verdict){VERDICT_UNFINISHED, .error = TEXT("")});
    return matching->failure.kind == VERDICT_UNSET;
}

static void free_page(struct page *page)
{
    list_remove(&page->link);
    page->matching->page_count--;
    event_free(page->pause);
    arena_free(&page->arena);
    free(page);
}

static void end_page(struct page *page)
{
    struct matching *matching = page->matching;
    free_page(page);
    advance(matching);
}

static void on_written(void *context, void *token, const struct verdict *verdicts)
{
    struct page *page = context;
    struct matching *matching = page->matching;
    const struct verdict *failure = NULL;
    size_t left = 0;
    (void)token;
    for (size_t i = 0; i < page->count; i++) {
        if (verdict_is_done(verdicts[i].kind)) {
            matching->written++;
        } else if (verdicts[i].kind == VERDICT_REFUSED) {
            keep_first(matching, &matching->refusal, verdicts[i]);
        } else {
            failure = &verdicts[i];
            page->operations[left++] = page->operations[i];
        }
    }
    page->failures = left < page->count ? 0 : page->failures + 1;
    page->count = left;
    if (failure != NULL && (page->failures == MAX_FAILURES || verdict_is_unclear(failure->kind)))
        keep_first(matching, &matching->failure, *failure);
    const struct timeval pause =
        clock_timeval(LARGER(FIRST_PAUSE << page->failures, verdicts[0].retry_after));
    if (failure != NULL && goes_on(matching))
        evtimer_add(page->pause, &pause);
    else
        end_page(page);
}

/* All get the same change, so when the job is `alone`, a fault in a request is that change's. */
static void send_page(struct page *page)
{
    const struct matching *matching = page->matching;
    resolver_start(matching->matcher->resolver,
                   &(struct sink_job){page->operations, page->count, matching->job.alone, false,
                                      on_written, page, .guard = matching->job.guard});
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
    struct page *page = context;
    (void)fd, (void)what;
    if (goes_on(page->matching))
        send_page(page);
    else
        end_page(page);
}

static struct text copy_text(struct arena *arena, struct text text)
{
    return text.size > 0 ? (struct text){arena_string(arena, text), text.size} : TEXT("");
}

/* A tombstone that has been raised since it was found stays. */
static const struct operation *operation_for(struct page *page, const struct match *match)
{
    const struct operation *original = page->matching->job.operations[0];
    struct operation *operation = arena_alloc(&page->arena, 1, sizeof(*operation));
    *operation = *original;
    operation->query = NULL;
    if (!text_equal(match->index, original->index))
        operation->index = copy_text(&page->arena, match->index);
    operation->id = copy_text(&page->arena, match->id);
    operation->id_is_number = match->id_is_number;
    operation->routing = copy_text(&page->arena, match->routing);
    if (original->query->expired_at != 0) {
        operation->versioned = match->version > 0;
        operation->version = match->version;
    }
    return operation;
}

static void fill_page(struct page *page)
{
    struct matching *matching = page->matching;
    const struct batch_settings *limits = matching->matcher->limits;
    const bool uniform = !sink_engine(matching->matcher->sink)->mixes_operations;
    const size_t most = SMALLER((size_t)limits->max_messages, matching->matches.count);
    page->operations = arena_alloc(&page->arena, most, sizeof(struct operation *));
    for (size_t bytes = 0; page->count < most && bytes < (size_t)limits->max_bytes;) {
        struct match match;
        struct error error;
        if (!matches_peek(&matching->matches, &match, &error)) {
            fail_to_spool(matching, &error);
            return;
        }
        if (uniform && page->count > 0 && !text_equal(match.index, page->operations[0]->index))
            return;
        page->operations[page->count] = operation_for(page, &match);
        bytes += operation_bytes(page->operations[page->count++]);
        matches_drop(&matching->matches, &match);
    }
}

static void start_page(struct matching *matching)
{
    struct page *page = memory_zeroed(1, sizeof(*page));
    page->matching = matching;
    page->pause = memory_require(evtimer_new(matching->matcher->loop, on_pause_over, page));
    list_append(&matching->pages, &page->link);
    matching->page_count++;
    fill_page(page);
    if (page->count > 0)
        send_page(page);
    else
        free_page(page);
}

static struct verdict conclude(struct matching *matching)
{
    struct verdict verdict =
        matching->failure.kind != VERDICT_UNSET ? matching->failure : matching->refusal;
    const bool is_unfinished = verdict.kind == VERDICT_UNFINISHED;
    if (verdict.kind == VERDICT_UNSET)
        return (struct verdict){VERDICT_STORED, TEXT(""),
                                matching->found == 0 ? DROP_MISSING : DROP_NONE,
                                .looked_up = matching->found == 0};
    if (is_unfinished)
        verdict.error = TEXT("it cannot finish within the consumer timeout");
    if (is_unfinished || verdict.kind == VERDICT_REFUSED)
        verdict.error = text_of(arena_format(
            &matching->arena, "%.*s; %zu of the %zu documents found are written",
            (int)verdict.error.size, verdict.error.data, matching->written, matching->found));
    return verdict;
}

static void free_matching(struct matching *matching)
{
    list_remove(&matching->link);
    for (struct list *link; (link = list_take(&matching->pages)) != NULL;)
        free_page(CONTAINER_OF(link, struct page, link));
    matches_free(&matching->matches);
    buffer_free(&matching->spared);
    arena_free(&matching->arena);
    free(matching);
}

static void advance(struct matching *matching)
{
    const struct batch_settings *limits = matching->matcher->limits;
    const size_t most = limits->adapts ? USUAL_IN_FLIGHT : (size_t)limits->in_flight;
    while (matching->page_count < most && matching->matches.count > 0 && goes_on(matching))
        start_page(matching);
    if (matching->page_count > 0)
        return;
    const struct verdict verdict = conclude(matching);
    matching->job.done(matching->job.context, matching->job.token, &verdict);
    free_matching(matching);
}

static int compare_texts(const void *left, const void *right)
{
    return text_compare(*(const struct text *)left, *(const struct text *)right);
}

static void on_match(void *context, const struct match *match)
{
    struct matching *matching = context;
    const struct buffer *spared = &matching->spared;
    struct error error;
    if (spared->size > 0 && bsearch(&match->id, spared->data, spared->size / sizeof(struct text),
                                    sizeof(struct text), compare_texts) != NULL)
        return;
    matching->found++;
    if (!matches_add(&matching->matches, match, &error))
        fail_to_spool(matching, &error);
}

static void on_searched(void *context, const struct verdict *verdict)
{
    struct matching *matching = context;
    if (verdict->kind != VERDICT_STORED)
        keep_first(matching, &matching->failure, *verdict);
    advance(matching);
}

static void spare(void *context, const struct json_step *path, size_t depth,
                  struct json_value value)
{
    struct matching *matching = context;
    struct buffer scratch = {0};
    (void)path;
    if (depth != 1)
        return;
    const struct text id = copy_text(&matching->arena, json_text(value, &scratch));
    buffer_append_item(&matching->spared, &id, sizeof(id));
    buffer_free(&scratch);
}

void matcher_start(struct matcher *matcher, const struct sink_job *job)
{
    if (job->count != 1 || job->operations[0]->query == NULL) {
        resolver_start(matcher->resolver, job);
        return;
    }
    struct matching *matching = memory_alloc(sizeof(*matching));
    *matching = (struct matching){.matcher = matcher, .job = *job};
    list_init(&matching->pages);
    list_append(&matcher->jobs, &matching->link);
    json_scan(job->operations[0]->query->spared, &(struct json_scan){spare, matching, .depth = 1},
              NULL);
    if (matching->spared.size > 0)
        qsort(matching->spared.data, matching->spared.size / sizeof(struct text),
              sizeof(struct text), compare_texts);
    sink_search(matcher->sink,
                &(struct search_job){job->operations[0], on_match, goes_on, on_searched, matching});
}

struct matcher *matcher_create(struct event_base *loop, struct sink *sink,
                               struct resolver *resolver, const struct batch_settings *limits)
{
    struct matcher *matcher = memory_alloc(sizeof(*matcher));
    *matcher = (struct matcher){loop, sink, resolver, .limits = limits};
    list_init(&matcher->jobs);
    return matcher;
}

void matcher_destroy(struct matcher *matcher)
{
    for (struct list *link; (link = list_take(&matcher->jobs)) != NULL;)
        free_matching(CONTAINER_OF(link, struct matching, link));
    free(matcher);
}
