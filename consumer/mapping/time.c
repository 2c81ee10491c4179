/* When a message says that its change happened. Nothing here parks a message. */
#include <stdlib.h>

#include "common/base/duration.h"
#include "common/base/instant.h"
#include "mapping/work.h"

/* Earlier ones are placeholders, such as 0, or no times at all. */
#define YEAR_2000 (946684800 * SECOND)
/* How far a publisher's clock may be ahead. */
#define SKEW (60 * SECOND)

void time_note(struct mapper *mapper)
{
    struct filling filling;
    struct instant instant;
    if (!template_evaluate(&mapper->mapping.time, &mapper->subject, &filling, NULL) ||
        !instant_parse(filling.text, &instant))
        return;
    const int64_t time = instant.seconds * SECOND + instant.nanoseconds / 1000;
    if (time >= YEAR_2000 && time <= mapper->subject.now + SKEW)
        mapper->time = SMALLER(mapper->time, time);
}

void time_begin(struct mapper *mapper, const struct message *message, int64_t now)
{
    mapper->subject.message = message;
    mapper->subject.body = message_body(message);
    mapper->subject.now = now;
    mapper->time = NEVER;
    if (!mapper->mapping.time.reads_json)
        time_note(mapper);
}

int64_t mapper_last_time(const struct mapper *mapper)
{
    return mapper->time;
}

int64_t mapper_find_time(struct mapper *mapper, const struct message *message, int64_t now)
{
    if (mapper->mapping.time.reads_json)
        free(mapper_map(mapper, message, now));
    else
        time_begin(mapper, message, now);
    return mapper->time;
}
