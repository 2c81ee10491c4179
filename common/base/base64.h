/* Base64, with padding. */
#ifndef COMMON_BASE_BASE64_H
#define COMMON_BASE_BASE64_H

#include "common/base/buffer.h"

void base64_encode(struct text bytes, struct buffer *out);
bool base64_decode(struct text encoded, struct buffer *out);

#endif
