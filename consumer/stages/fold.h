/* One document's operations, applied in order to what a lookup found, to give the one write that
 * has their effect. No I/O. Over version 4, the updates 6, 5, 7 make one write of 6 and 7.
 *
 * Call fold_begin, fill in the tombstones that fold_wants_tombstones names, and call fold_apply. */
#ifndef STAGES_FOLD_H
#define STAGES_FOLD_H

#include "common/base/buffer.h"
#include "model/operation.h"

#define NO_VERSION (-1)
/* The slot after those of the version fields: for the version that the engine keeps. */
#define ENGINE_SLOT MAX_VERSION_FIELDS

/* Fill in the first five members, and zero the rest. */
struct fold {
    const struct operation *const *operations;
    struct verdict *verdicts; /* They are true once the tombstones and the write are stored. */
    size_t count;
    bool merges_objects; /* As the engine's updates do. */
    bool repeats;        /* The operation is stored already, and has to be written again. */

    int64_t tombstones[ENGINE_SLOT + 1]; /* By slot: the version of the latest delete. */
    unsigned raised;                     /* A bit for each slot whose tombstone must be stored. */
    const char *version_fields[ENGINE_SLOT + 1]; /* By slot; or NULL. */
    int64_t versions[MAX_VERSION_FIELDS];        /* In those fields of the document. */
    bool existed, exists;
    bool changed;
    bool replaced; /* Nothing of the stored document is left. */
    struct buffer document;
    struct text pipeline; /* Of the last operation that took effect. */
    size_t first;         /* The first operation on which the outcome depends. */
    size_t applied;       /* How many operations took effect. */
};

/* Whether an update has a key with dots. */
bool fold_has_paths(const struct fold *fold);
/* Appends an object with the version fields of `stored`, the fields that a key with dots in an
 * update leads to, and those whose elements it changes. */
void fold_copy_needed(const struct fold *fold, struct text stored, struct buffer *out);
/* If the outcome is to be written as an update, `document` needs only those fields. */
void fold_begin(struct fold *fold, bool exists, struct text document);
/* A bit for each slot whose tombstone could change the outcome. */
unsigned fold_wants_tombstones(const struct fold *fold);
void fold_apply(struct fold *fold);
/* False if the tombstone is that high already. */
bool fold_raise_tombstone(struct fold *fold, unsigned slot, int64_t version);
/* Whether a delete has overtaken `document`, by `tombstones`. */
bool fold_is_outdated(const struct fold *fold);
/* After fold_apply: the last operation that took effect; or NULL. */
const struct operation *fold_last_applied(const struct fold *fold);
/* For a write that was not needed, since the document was like that already. */
void fold_note_unchanged(struct fold *fold);
/* Shares out the verdict on a step that did not end as stored. */
void fold_fail(struct fold *fold, struct verdict failure);
/* Such a delete leaves a tombstone of each version that it finds in the document. */
bool fold_has_unversioned_delete(const struct fold *fold);
/* Gives a slot to a field that the operations may lack. Call it after a first fold_begin. */
void fold_add_field(struct fold *fold, const char *field);
/* A bit for each slot that has a field. */
unsigned fold_slots(const struct fold *fold);
void fold_free(struct fold *fold);

#endif
