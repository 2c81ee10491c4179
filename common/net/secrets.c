#include "common/net/secrets.h"

#include <ctype.h>

/* The length of a run of letters and digits that gives a secret away. No escaping changes those. */
#define TELLING_PIECE 12

static bool is_quoted(struct text secret, struct text body)
{
    size_t run = 0;
    for (size_t i = 0; i < secret.size; i++) {
        run = isalnum((unsigned char)secret.data[i]) ? run + 1 : 0;
        if (run == TELLING_PIECE &&
            text_contains(body, text_after(text_first(secret, i + 1), i + 1 - run)))
            return true;
    }
    return secret.size > 0 && text_contains(body, secret);
}

bool secrets_are_quoted(struct text secrets, struct text body)
{
    while (secrets.size > 0)
        if (is_quoted(text_cut(&secrets, '\n'), body))
            return true;
    return false;
}
