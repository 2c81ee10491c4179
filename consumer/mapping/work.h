/* What the files of the mapper share. Calls go one way: fetched.c, mapper.c, formats.c,
 * operations.c, then rules.c, document.c and advice.c, and last body.c. A function here that
 * returns false has set `reason` and `error` to why the message is to be parked. */
#ifndef MAPPING_WORK_H
#define MAPPING_WORK_H

#include "mapping/draft.h"
#include "mapping/mapper.h"
#include "mapping/shape.h"

/* What the texts of one message's operations can grow to. */
#define MAX_DRAFT_BYTES (4 * MESSAGE_MAX_BYTES)

struct mapper {
    struct mapping mapping;
    struct sandbox *sandbox; /* Of the jq program; or NULL. */

    /* Of the message being mapped. */
    struct subject subject;
    struct buffer unpacked;
    bool body_is_borrowed; /* The body lies in the message, so a plan may point into it. */
    bool is_json, has_fetched;
    struct buffer filled, values; /* What document_fill_fields made: the JSON of all the fields, and
                                     a struct text for each. */
    struct json_fault fault;
    size_t first_line; /* Of the subject's body, in the message. */
    struct draft draft;
    const struct rule *rule; /* The rule that matched, or NULL. */
    enum reason reason;
    struct error error;
    struct span failed_index, failed_id; /* Empty if unknown. */
    int64_t time;                        /* Of the message's oldest change; or NEVER. */
};

/* What a _bulk action line says. A value that is present wins over the mapping. */
struct action_line {
    enum operation_kind kind;
    bool skips_missing;
    struct json_value index, id, version, routing, pipeline;
};

#define PARK(mapper, why, ...) ((mapper)->reason = (why), FAIL(&(mapper)->error, __VA_ARGS__))
#define PARK_IN(mapper, why, ...) ((mapper)->reason = (why), FAIL_IN(&(mapper)->error, __VA_ARGS__))

/* mapper.c: forgets the last message. */
void mapper_begin(struct mapper *mapper);

/* body.c: from a message's bytes to JSON. */
bool body_unpack(struct mapper *mapper, const struct message *message, struct text *body);
/* Makes `json` the subject's body, and looks up every pointer in it. */
void body_scan(struct mapper *mapper, struct text json);
/* A part of the body, as a span that stays good for the plan: borrowed, or else copied. */
struct span body_keep(struct mapper *mapper, struct text part);
/* Parks the message for `fault`. */
bool body_refuse(struct mapper *mapper);
/* Parks the message for a hole without a value, which `error` names. */
bool body_refuse_hole(struct mapper *mapper, const struct text_template *form, const char *what,
                      enum reason reason);
/* Parks a message whose work has outgrown its size, as when each of many elements takes one large
 * value. */
bool body_check_reading(struct mapper *mapper);
/* Reads mapping.time from the subject, and keeps the oldest usable time. It parks nothing. */
void body_note_time(struct mapper *mapper);

/* rules.c: sets `rule` to the first that matches. */
bool rules_choose(struct mapper *mapper);
/* The same among the rules on what is fetched, but false if none matches. */
bool rules_choose_by_reply(struct mapper *mapper);
/* Sets `error` to why the message has that op. */
void rules_explain(struct mapper *mapper, const char *op);

/* advice.c: adds to `error` where the body has an id, after the shape's own has found none. */
void advice_find_id(struct mapper *mapper, const struct shape *shape);

/* operations.c: adds what the scanned body stands for to the draft. `action` may be NULL. */
bool operations_add(struct mapper *mapper, const struct action_line *action);
/* Sets `failed_index` and `failed_id`, if the scanned body has them. */
void operations_name_document(struct mapper *mapper, const struct action_line *action);

/* document.c */
/* Which of the shape's `documents` is the first with a value in the scanned body; or else 0. */
size_t document_choose(const struct shape *shape);
/* Fills the fields from the subject, into `values`. `version` may be NULL. */
bool document_fill_fields(struct mapper *mapper, const struct fields *fields,
                          const int64_t *version);
/* The next two use those values, and leave their result in the draft. The first makes an object of
 * the values, or no text if there are no fields. */
struct span document_list_fields(struct mapper *mapper, const struct fields *fields);
bool document_build(struct mapper *mapper, const struct shape *shape, struct span *document);

/* formats.c: takes the body apart as mapping.format says, and adds the operations of each part. */
bool formats_add(struct mapper *mapper, struct text body);

#endif
