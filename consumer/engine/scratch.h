/* A scratch index: made from a declaration as the real one would be, tried, and deleted. Its name
 * is the same in every process, so the index is its own lock, and the next process finds one that
 * was left behind. The calls block. */
#ifndef ENGINE_SCRATCH_H
#define ENGINE_SCRATCH_H

#include "engine/catalog.h"

/* Set `catalog`, and zero the rest. */
struct scratch {
    struct catalog *catalog;
    const char *name; /* Lives as long as the catalog's client. */
    bool may_exist;
};

/* Waits while another process has the index, and so never gives SCRATCH_TAKEN. Makes nothing that
 * the credentials could not delete. scratch_close is due whatever the result. */
enum scratch_result scratch_open(struct scratch *scratch,
                                 const struct index_declaration *declaration, struct error *error);
bool scratch_close(struct scratch *scratch, struct error *error);

#endif
