/* Whether a reply quotes the secrets of its request, as a gateway that refuses them may. */
#ifndef COMMON_NET_SECRETS_H
#define COMMON_NET_SECRETS_H

#include "common/base/text.h"

/* `secrets` has one on each line. A quotation may be escaped or cut short, so a long piece counts
 * too: `FwoGZXIvYXdz\/...` gives away the token `FwoGZXIvYXdz/EJr=`. */
bool secrets_are_quoted(struct text secrets, struct text body);

#endif
