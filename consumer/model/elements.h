/* An update by `where`, where a field passes through an array of objects. No I/O.
 *
 * With the query {"orgs.id":"a"}, the update {"orgs":{"name":"New"}} changes only those elements of
 * a stored array `orgs` whose id is a. An element matches if it has all the values that the query
 * asks of that array. */
#ifndef MODEL_ELEMENTS_H
#define MODEL_ELEMENTS_H

#include "common/json/value.h"
#include "model/operation.h"

/* What a document that the engine has matched means for an update. The largest counts for all. */
enum elements_found {
    ELEMENTS_NONE, /* The engine's own merge is right. */
    ELEMENTS_EXACT,
    ELEMENTS_ANY_CASE, /* They have the value only in another case, as a normalizer allows. */
    ELEMENTS_UNKNOWN,  /* The engine has matched by something that the document does not show. */
};

#define ELEMENTS_ARE_UNKNOWN                                                                       \
    "a document matches, but none of its elements has the value as it is written; send it as it "  \
    "is stored, or match a field without a normalizer"

/* In all of these, `update->element_query` is set, and `stored` is a valid object. */

/* Whether the update could change elements in any document. */
bool elements_are_named(const struct operation *update);
/* `stored` needs only the query's fields. */
enum elements_found elements_survey(const struct operation *update, struct text stored);
/* Whether the update needs this top-level member of the stored document. */
bool elements_need(const struct operation *update, struct text key, struct json_value value);
/* Appends the updated document. If the update has no other field, every byte outside the matching
 * elements stays. `deep` is as in struct json_layer. Returns whether it met an array. */
bool elements_apply(const struct operation *update, struct text stored, bool deep,
                    struct buffer *out);

#endif
