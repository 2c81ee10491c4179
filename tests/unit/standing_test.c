/* What a queue learns of the name "a", through the real stages and a model of one engine. */
#include "common/base/duration.h"
#include "stages/stages.h"
#include "unit.h"

struct scene {
    struct outside outside;
    struct stages *stages;
    struct sink_settings sink;
    struct index_declaration declaration;

    /* The engine. */
    struct index_sight sight;
    bool is_away;          /* For looks. */
    struct verdict answer; /* To the next write. */
    int64_t wall;

    /* What is waiting for an answer. */
    struct sink_job sent;
    struct index_job *look;

    /* What has happened. */
    int looks, errors;
    bool required_alias;
    struct verdict verdict;
    struct error words;
};

static struct scene *scene_of(struct outside *outside)
{
    return CONTAINER_OF(outside, struct scene, outside);
}

static void send_job(struct outside *outside, const struct sink_job *job)
{
    scene_of(outside)->sent = *job;
    scene_of(outside)->required_alias = strings_have(&job->aliases, TEXT("a"));
}

static void ensure_index(struct outside *outside, struct index_job *job)
{
    scene_of(outside)->look = job;
    scene_of(outside)->looks++;
}

static void set_timer(struct outside *outside, struct timer *timer, int64_t delay)
{
    (void)outside, (void)timer, (void)delay;
}

static int64_t wall(struct outside *outside)
{
    return scene_of(outside)->wall;
}

static void warn(struct outside *outside, bool is_error, const char *message, const char *index,
                 struct text error)
{
    (void)message, (void)index, (void)error;
    scene_of(outside)->errors += is_error;
}

static void close_outside(struct outside *outside)
{
    (void)outside;
}

/* Unless it `is_fixed`, messages choose the name. */
static void open_scene(struct scene *scene, bool is_fixed, struct index_sight sight)
{
    *scene = (struct scene){
        .outside = {.send = send_job,
                    .ensure_index = ensure_index,
                    .set_timer = set_timer,
                    .wall = wall,
                    .warn = warn,
                    .close = close_outside},
        .sink = {.engine = engine_registry[0],
                 .declared = {.items = &scene->declaration, .count = is_fixed}},
        .declaration = {.name = "a", .is_fixed = true},
        .sight = sight,
        .wall = 1,
    };
    const struct stages_options options = {.sink = &scene->sink, .creates = true};
    scene->stages = stages_create(&options, &scene->outside, 1);
}

static void on_done(void *context, const struct verdict *verdicts)
{
    struct scene *scene = context;
    scene->verdict = verdicts[0];
    error_set(&scene->words, "%.*s", TEXT_ARGS(verdicts[0].error));
}

static void answer_next(struct scene *scene)
{
    const struct index_job *look = scene->look;
    const struct sink_job sent = scene->sent;
    scene->look = NULL;
    scene->sent.done = NULL;
    if (look != NULL)
        look->done(look->context,
                   (struct verdict){.kind = scene->is_away ? VERDICT_RETRY : VERDICT_STORED},
                   scene->sight);
    else if (sent.done != NULL)
        sent.done(sent.context, &scene->answer);
    else
        fail_msg("the job waits for nothing");
}

/* `answer` is VERDICT_STORED unless it says otherwise. */
static enum verdict_kind play(struct scene *scene, struct operation operation,
                              struct verdict answer)
{
    operation.index = TEXT("a");
    scene->answer = answer;
    scene->answer.kind = answer.kind != VERDICT_UNSET ? answer.kind : VERDICT_STORED;
    scene->verdict.kind = VERDICT_UNSET;
    const struct operation *const operations[] = {&operation};
    stages_start(scene->stages,
                 &(struct sink_job){operations, .count = 1, .done = on_done, .context = scene});
    while (scene->verdict.kind == VERDICT_UNSET)
        answer_next(scene);
    return scene->verdict.kind;
}

#define WRITE(...)                                                                                 \
    play(&scene, (struct operation){.kind = OPERATION_INDEX}, (struct verdict){__VA_ARGS__})
#define MISS(...)                                                                                  \
    play(&scene, (struct operation){.kind = OPERATION_DELETE},                                     \
         (struct verdict){.drop = DROP_MISSING, __VA_ARGS__})
#define PLAINLY .elsewhere = false
#define ALIAS ((struct index_sight){.is_alias = true})
#define MISSING ((struct index_sight){.was_missing = true})
#define INDEX(number) ((struct index_sight){.birth = (number)})

TEST(a_name_that_gives_no_signs_is_looked_at_once_at_most)
{
    for (int is_fixed = 0; is_fixed <= 1; is_fixed++) {
        struct scene scene;
        open_scene(&scene, is_fixed, INDEX(1));
        for (int i = 0; i < 3; i++) {
            assert_int_equal(WRITE(PLAINLY), VERDICT_STORED);
            assert_int_equal(MISS(PLAINLY), VERDICT_STORED);
        }
        assert_int_equal(scene.looks, is_fixed);
        assert_false(scene.required_alias);
        stages_destroy(scene.stages);
    }
}

TEST(an_alias_that_is_gone_fails_writes_and_deletes_until_it_is_back)
{
    for (int is_fixed = 0; is_fixed <= 1; is_fixed++) {
        struct scene scene;
        open_scene(&scene, is_fixed, ALIAS);
        WRITE(.elsewhere = true);
        WRITE(.elsewhere = true);
        assert_int_equal(scene.looks, 1);
        assert_int_equal(MISS(.elsewhere = true), VERDICT_STORED);
        assert_true(scene.required_alias);

        scene.sight = MISSING;
        assert_int_equal(MISS(PLAINLY), VERDICT_INDEX_DOWN);
        assert_int_equal(WRITE(PLAINLY), VERDICT_INDEX_DOWN);
        assert_contains(scene.words.text, "the alias a is gone");
        scene.sight = ALIAS;
        assert_int_equal(WRITE(.elsewhere = true), VERDICT_STORED);
        assert_int_equal(MISS(PLAINLY), VERDICT_STORED);
        assert_int_equal(scene.errors, 0);
        stages_destroy(scene.stages);
    }
}

TEST(a_versioned_delete_never_makes_an_index_in_the_place_of_an_alias)
{
    struct scene scene;
    open_scene(&scene, true, ALIAS);
    WRITE(.elsewhere = true);
    scene.sight = MISSING;
    assert_int_equal(play(&scene, (struct operation){.kind = OPERATION_DELETE, .versioned = true},
                          (struct verdict){.kind = VERDICT_DROPPED}),
                     VERDICT_INDEX_DOWN);
    stages_destroy(scene.stages);
}

TEST(a_miss_is_not_believed_while_its_alias_cannot_be_looked_at)
{
    struct scene scene;
    open_scene(&scene, true, ALIAS);
    WRITE(.elsewhere = true);
    scene.is_away = true;
    assert_int_equal(MISS(PLAINLY), VERDICT_RETRY);
    stages_destroy(scene.stages);
}

TEST(only_an_index_that_takes_the_place_of_another_is_an_error)
{
    static const struct {
        struct index_sight before, after;
        int errors;
    } cases[] = {
        {{.birth = 1}, {.birth = 2}, 1},
        {{.birth = 1}, {.birth = 1}, 0},
        {{.was_missing = true}, {.birth = 1}, 0},
        {{.birth = 1}, {.is_alias = true}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene;
        open_scene(&scene, true, cases[i].before);
        MISS(PLAINLY);
        scene.sight = cases[i].after;
        WRITE(.is_first = true, .elsewhere = scene.sight.is_alias);
        WRITE(.is_first = true, .elsewhere = scene.sight.is_alias);
        assert_int_equal(scene.errors, cases[i].errors);
        assert_int_equal(MISS(.elsewhere = scene.sight.is_alias), VERDICT_STORED);
        stages_destroy(scene.stages);
    }
}

TEST(an_index_in_the_place_of_an_alias_ends_the_outage)
{
    struct scene scene;
    open_scene(&scene, true, ALIAS);
    WRITE(.kind = VERDICT_INDEX_DOWN);
    scene.sight = INDEX(1);
    assert_int_equal(WRITE(PLAINLY), VERDICT_STORED);
    assert_false(scene.required_alias);
    assert_int_equal(scene.errors, 1);
    stages_destroy(scene.stages);
}

TEST(a_change_of_nothing_is_refused_once_a_pipeline_has_moved_a_document)
{
    static const struct {
        struct index_sight sight;
        struct verdict sign;
        const char *advice;
    } cases[] = {
        {{.birth = 1}, {.elsewhere = true}, "pattern"},
        {{.was_missing = true}, {.elsewhere = true}, "pattern"},
        {{.is_hidden = true}, {.elsewhere = true}, "pattern"},
        {{.is_alias = true}, {.kind = VERDICT_INDEX_DOWN, .rerouted = true}, "pattern"},
        {{.birth = 1}, {.renamed = true}, "where"},
        {{.birth = 1}, {.elsewhere = true, .renamed = true}, "where"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene;
        open_scene(&scene, true, cases[i].sight);
        assert_int_equal(MISS(.elsewhere = scene.sight.is_alias), VERDICT_STORED);
        play(&scene, (struct operation){.kind = OPERATION_INDEX}, cases[i].sign);
        assert_int_equal(MISS(.elsewhere = scene.sight.is_alias), VERDICT_REFUSED);
        assert_contains(scene.words.text, cases[i].advice);
        assert_false(scene.required_alias);
        assert_int_equal(
            play(&scene, (struct operation){.kind = OPERATION_UPDATE, .pipeline = TEXT("_none")},
                 (struct verdict){.drop = DROP_MISSING}),
            VERDICT_REFUSED);
        assert_int_equal(
            play(&scene, (struct operation){.kind = OPERATION_DELETE}, (struct verdict){0}),
            VERDICT_STORED);
        stages_destroy(scene.stages);
    }
}

TEST(a_miss_is_refused_only_while_its_alias_has_several_indexes)
{
    struct scene scene;
    open_scene(&scene, true, ALIAS);
    assert_int_equal(MISS(.elsewhere = true), VERDICT_STORED);
    scene.sight.spans_indexes = true;
    assert_int_equal(MISS(.elsewhere = true), VERDICT_REFUSED);
    assert_int_equal(WRITE(.elsewhere = true), VERDICT_STORED);
    scene.sight = ALIAS;
    assert_int_equal(MISS(.elsewhere = true), VERDICT_STORED);
    stages_destroy(scene.stages);
}

TEST(a_look_that_was_refused_is_tried_again_only_after_a_while)
{
    struct scene scene;
    open_scene(&scene, true, (struct index_sight){.is_hidden = true});
    assert_int_equal(WRITE(.elsewhere = true), VERDICT_STORED);
    assert_int_equal(MISS(.elsewhere = true), VERDICT_STORED);
    assert_int_equal(scene.looks, 1);
    scene.sight = ALIAS;
    scene.wall += 3600 * SECOND;
    WRITE(.elsewhere = true);
    assert_true(scene.required_alias);
    assert_int_equal(MISS(.elsewhere = true), VERDICT_STORED);
    stages_destroy(scene.stages);
}
