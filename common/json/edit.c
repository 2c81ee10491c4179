#include "common/json/edit.h"

#include "common/json/scan.h"
#include "common/json/write.h"

struct copy {
    struct buffer *out;
    json_keep_fn *keep;
    const void *context;
};

static void copy_member(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    const struct copy *copy = context;
    if (depth != 1 || !copy->keep(copy->context, path[0].key, value))
        return;
    json_write_raw_key(copy->out, path[0].key);
    buffer_append(copy->out, value.raw);
}

void json_copy_members(struct buffer *out, struct text object, json_keep_fn *keep,
                       const void *context)
{
    struct copy copy = {.out = out, .keep = keep, .context = context};
    json_scan(object, &(struct json_scan){.visit = copy_member, .context = &copy, .depth = 1},
              NULL);
}
