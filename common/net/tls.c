#include "common/net/tls.h"

#include <unistd.h>

static bool check_file(const char *path, const char *group, const char *name, struct error *error)
{
    return path == NULL || access(path, R_OK) == 0 ||
           FAIL_SYSTEM(error, "%s.%s: cannot read %s", group, name, path);
}

bool tls_check_files(const struct tls_files *files, const char *group, struct error *error)
{
    if (files->key_file != NULL && files->cert_file == NULL)
        return FAIL(error, "%s.key_file needs %s.cert_file", group, group);
    return check_file(files->ca_file, group, "ca_file", error) &&
           check_file(files->cert_file, group, "cert_file", error) &&
           check_file(files->key_file, group, "key_file", error);
}
