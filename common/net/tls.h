/* The files that a TLS client is given. */
#ifndef COMMON_NET_TLS_H
#define COMMON_NET_TLS_H

#include "common/base/error.h"

struct tls_files {
    const char *ca_file; /* NULL: the system's CAs. */
    const char *cert_file;
    const char *key_file;
};

/* Whether the files that are set can be read. `group`, such as "sink.tls", is for the error. */
bool tls_check_files(const struct tls_files *files, const char *group, struct error *error);

#endif
