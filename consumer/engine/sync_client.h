/* Requests to the engine as blocking calls, for code that is a sequence of steps. The loop turns
 * meanwhile, so none may be made from one of its callbacks. */
#ifndef ENGINE_SYNC_CLIENT_H
#define ENGINE_SYNC_CLIENT_H

#include "engine/client.h"

/* Fill in the first three members, and zero the rest. */
struct dialogue {
    struct event_base *loop;
    struct client *client;
    int64_t patience; /* How long dialogue_insist waits for an engine that is away or busy. */

    struct http_reply reply; /* The last one, good until the next request. */
    struct buffer body, fault;
    bool awaited;
};

/* One try. `json` may be empty. Returns the status, or 0 if no reply came. */
int dialogue_ask(struct dialogue *dialogue, const char *method, const char *path, struct text json);

/* For a request that is safe to repeat: tries every node, and then for as long as `patience`. */
int dialogue_insist(struct dialogue *dialogue, const char *method, const char *path,
                    struct text json);

/* Whether the last reply was a success. If not, `error` has the engine's words. */
bool dialogue_succeeded(const struct dialogue *dialogue, struct error *error);

/* The client stays the caller's. */
void dialogue_free(struct dialogue *dialogue);

#endif
