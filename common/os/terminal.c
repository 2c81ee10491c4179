#include "common/os/terminal.h"

void terminal_append_plain(struct buffer *out, struct text text)
{
    for (size_t good = 0; text.size > 0; text = text_after(text, 1), good--) {
        good = good > 0 ? good : text_utf8_prefix(text);
        const uint8_t byte = (uint8_t)text.data[0];
        const bool is_c1 = byte == 0xC2 && good > 1 && (uint8_t)text.data[1] < 0xA0;
        if (good == 0 || is_c1) {
            buffer_format(out, "\\x%02X", byte);
            good = 1;
        } else {
            buffer_append_byte(out, (char)(byte < ' ' || byte == 0x7F ? ' ' : byte));
        }
    }
}
