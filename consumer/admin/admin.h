/* The listener for health, metrics and status, on the service's own loop. */
#ifndef ADMIN_ADMIN_H
#define ADMIN_ADMIN_H

#include "pipeline/service.h"

/* The service must outlive it. NULL if it cannot listen. */
struct admin *admin_create(const struct service *service, struct error *error);
/* Whether it could listen where other settings say, once it has let go of its present port. */
bool admin_check(const struct service *service, const struct settings *settings,
                 struct error *error);
/* Stops listening, and uses the service no more. */
void admin_quit(struct admin *admin);
/* After quitting. False, with nothing freed, while its thread still waits for a server, and so uses
 * the settings. It may be called again. */
bool admin_destroy(struct admin *admin);

#endif
