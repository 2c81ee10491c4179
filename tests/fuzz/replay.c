/* replay FILE...: gives each file to the fuzzer's target that it is linked with, without libFuzzer.
 * So the tests keep the targets and their seeds working, and need no build by clang. */
#include <stdio.h>

#include "common/base/buffer.h"
#include "fuzz.h"

static bool read_file(const char *path, struct buffer *out)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        return false;
    for (int byte; (byte = getc(file)) != EOF;)
        buffer_append_byte(out, (char)byte);
    const bool good = !ferror(file);
    return fclose(file) == 0 && good;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct buffer input = {0};
        if (!read_file(argv[i], &input)) {
            perror(argv[i]);
            return 1;
        }
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        buffer_free(&input);
    }
    printf("%d passed, 0 failed\n", argc - 1);
    return argc < 2;
}
