#include "model/marker.h"

#include <ctype.h>
#include <inttypes.h>

const char *marker_make_token(struct arena *arena, uint64_t random)
{
    return arena_format(arena, MARKER_TOKEN_PREFIX "%0*" PRIx64, MARKER_TOKEN_DIGITS,
                        random >> (64 - 4 * MARKER_TOKEN_DIGITS));
}

struct text marker_token(const struct message *message)
{
    const struct text token = message_header(message, MARKER_HEADER);
    bool good = token.size == MARKER_TOKEN_SIZE && text_starts_with(token, MARKER_TOKEN_PREFIX);
    for (size_t i = strlen(MARKER_TOKEN_PREFIX); good && i < token.size; i++)
        good = isxdigit((unsigned char)token.data[i]);
    return good ? token : TEXT("");
}
