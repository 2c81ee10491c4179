/* The listener for health, metrics and status, on the service's own loop. */
#ifndef ADMIN_ADMIN_H
#define ADMIN_ADMIN_H

#include "pipeline/service.h"

/* The service must outlive the listener. NULL if listening fails. */
struct admin *admin_create(const struct service *service, struct error *error);
/* Whether listening could work where `settings` say, once the present port is given up. */
bool admin_check(const struct service *service, const struct settings *settings,
                 struct error *error);
/* Stops listening, and uses the service no more. */
void admin_quit(struct admin *admin);
/* After quitting. False, with nothing freed, while the polling thread still waits for a server, and
 * so uses the settings. It may be called again. */
bool admin_destroy(struct admin *admin);

#endif
