/* Drives the window as pipeline.c does, against the models. */
#include "world.h"

#define MAX_OPERATIONS (MAX_LETTERS * MAX_CHANGES)
#define MAX_ACTIONS 1000 /* After one event. */

/* Nothing more of the channel reaches the window. */
static void forget_channel(struct world *world)
{
    struct event event;
    broker_close(world);
    world->process.subscribed = false;
    world->process.backlog_count = 0;
    world_cancel(world, EVENT_SUBSCRIBED, &event);
    world_cancel(world, EVENT_LOST, &event);
}

static void admit_backlog(struct world *world)
{
    struct process *process = &world->process;
    size_t taken = 0;
    for (; taken < process->backlog_count && window_has_room(process->window); taken++) {
        const struct delivery *delivery = &process->backlog[taken];
        struct message *message = letter_message(world, delivery);
        process->admitted_tag = delivery->tag;
        window_admit(process->window, message, letter_plan(world, delivery->letter), world->now);
    }
    process->backlog_count -= taken;
    memmove(process->backlog, process->backlog + taken,
            process->backlog_count * sizeof(*process->backlog));
    if (process->backlog_count > 0)
        window_flush(process->window);
}

static void send_request(struct world *world, struct request *request)
{
    struct process *process = &world->process;
    check_request(world, request);
    if (process->in_flight < MAX_IN_FLIGHT)
        process->requests[process->in_flight++] = request;
    for (size_t i = 0; request->kind == REQUEST_WRITE && i < request->count; i++)
        world_trace(world, "    change %d", change_of(world, request->operations[i])->number);
    world_schedule(world, world_delay(world), EVENT_REPLY, request);
}

static void perform(struct world *world, const struct action *action)
{
    static const char *const names[] = {
        [ACTION_SUBSCRIBE] = "subscribe", [ACTION_SEND] = "send",     [ACTION_PARK] = "park",
        [ACTION_ACK_ONE] = "ack one",     [ACTION_ACK] = "ack",       [ACTION_NACK] = "nack",
        [ACTION_CLOSE] = "close",         [ACTION_REPORT] = "report",
    };
    world_trace(world, action->tag > 0 ? "  %s, tag %d" : "  %s", names[action->kind],
                (int)action->tag);
    switch (action->kind) {
    case ACTION_SUBSCRIBE:
        world_schedule(world, world_delay(world),
                       world_fault(world) ? EVENT_LOST : EVENT_SUBSCRIBED, NULL);
        break;
    case ACTION_SEND:
        send_request(world, action->request);
        break;
    case ACTION_PARK:
        check_parking(world, action->parking);
        world_schedule(world, world_delay(world), EVENT_PARKED, action->parking);
        break;
    case ACTION_ACK_ONE:
    case ACTION_ACK:
        broker_settle(world, action);
        break;
    case ACTION_NACK:
        check_requeue(world, action);
        broker_settle(world, action);
        break;
    case ACTION_CLOSE:
        check_requeue(world, action);
        forget_channel(world);
        break;
    case ACTION_ASK:
    case ACTION_DISORDER:
    case ACTION_REPORT:
        break;
    }
}

static void restart(struct world *world)
{
    process_end(world);
    world_schedule(world, world_delay(world), EVENT_START, NULL);
}

/* The window is woken only when it asks to be, so a deadline that it forgets stalls the run. */
static void advance(struct world *world)
{
    struct window *window = world->process.window;
    struct action action;
    int count = 0;
    for (admit_backlog(world);
         world->failure[0] == '\0' && window_next(window, world->now, &action);
         admit_backlog(world)) {
        perform(world, &action);
        world_require(world, ++count < MAX_ACTIONS, "the window never runs out of actions");
    }
    struct event event;
    const int64_t deadline = window_deadline(window, world->now);
    world_cancel(world, EVENT_TIMER, &event);
    if (deadline != NEVER)
        world_schedule(world, deadline - world->now, EVENT_TIMER, NULL);
    if (window_is_stopped(window))
        restart(world);
}

static void on_deliver(struct world *world)
{
    struct process *process = &world->process;
    struct letter *letter;
    for (int run = 1 + world_roll(world, 12); run > 0 && (letter = broker_deliver(world)); run--) {
        world_trace(world, "  message %d, tag %d, returned %u times", letter_number(world, letter),
                    (int)letter->tag, letter->returns);
        if (!process->stopping)
            process->backlog[process->backlog_count++] =
                (struct delivery){letter, letter->tag, letter->returns};
    }
}

static void on_reply(struct world *world, struct request *request)
{
    struct process *process = &world->process;
    struct verdict verdicts[MAX_OPERATIONS];
    for (size_t i = 0; i < process->in_flight; i++)
        if (process->requests[i] == request)
            process->requests[i] = process->requests[--process->in_flight];
    engine_answer(world, request, verdicts);
    window_on_reply(process->window, request, verdicts, world->now);
}

/* The delivery limit can cut short a message that already has another reason. And where the cause
 * gets mended, a parked message that is redelivered may yet be written. */
static bool leaves_doubt(const struct scenario *scenario, const struct letter *letter,
                         enum reason reason)
{
    return reason == REASON_DELIVERY_LIMIT || (scenario->delivery_limit > 0 && letter->count > 1) ||
           scenario->mended_at != NEVER;
}

static void on_parked(struct world *world, struct parking *parking)
{
    struct letter *letter = letter_of(world, parking->message);
    const bool confirmed = !world_fault(world);
    world_trace(world, "  message %d, %s: %s", letter_number(world, letter),
                reason_name(parking->reason), confirmed ? "confirmed" : "failed");
    letter->parked |= confirmed;
    letter->doubtful |= confirmed && leaves_doubt(&world->scenario, letter, parking->reason);
    window_on_parked(world->process.window, parking, confirmed, world->now);
}

static void tell_window(struct world *world, struct event event)
{
    struct process *process = &world->process;
    switch (event.kind) {
    case EVENT_STOP:
        process->stopping = true;
        window_stop(process->window, world->now + 3 * world_delay(world));
        break;
    case EVENT_LOST:
        forget_channel(world);
        window_on_lost(process->window, world->now);
        break;
    case EVENT_SUBSCRIBED:
        broker_open(world);
        process->subscribed = true;
        window_on_subscribed(process->window, world->scenario.delivery_limit, world->now);
        break;
    case EVENT_DELIVER:
        on_deliver(world);
        break;
    case EVENT_REPLY:
        on_reply(world, event.subject);
        break;
    case EVENT_PARKED:
        on_parked(world, event.subject);
        break;
    default:
        break;
    }
}

void process_handle(struct world *world, struct event event)
{
    if (event.kind == EVENT_START)
        world->process.window = window_create(&world->scenario.options);
    if (world->process.window == NULL)
        return;
    if (event.kind == EVENT_CRASH) {
        restart(world);
        return;
    }
    tell_window(world, event);
    advance(world);
}

/* The engine may still apply what was in flight, but not after the next start: that is where the
 * promises end. */
void process_end(struct world *world)
{
    struct event event;
    struct verdict verdicts[MAX_OPERATIONS];
    forget_channel(world);
    while (world_cancel(world, EVENT_REPLY, &event))
        if (world_chance(world, 50))
            engine_answer(world, event.subject, verdicts);
    while (world_cancel(world, EVENT_PARKED, &event) || world_cancel(world, EVENT_TIMER, &event))
        continue;
    if (world->process.window != NULL)
        window_destroy(world->process.window);
    world->process = (struct process){0};
}
