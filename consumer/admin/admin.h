/* The listener for health, metrics and status, on the service's own loop. */
#ifndef ADMIN_ADMIN_H
#define ADMIN_ADMIN_H

#include "pipeline/service.h"

/* The service must outlive it. NULL if it cannot listen. */
struct admin *admin_create(const struct service *service, struct error *error);
/* False if its thread is still waiting for a server; then the process should exit. */
bool admin_destroy(struct admin *admin);

#endif
