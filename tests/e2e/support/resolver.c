/* Stands in for DNS, through LD_PRELOAD. The name engine.test leads to 127.0.0.1, at the port that
 * the file $RESOLVER_FILE has. While that file is empty, a lookup hangs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(&getaddrinfo) real = dlsym(RTLD_NEXT, "getaddrinfo");
    char port[8] = "";
    if (name == NULL || strcmp(name, "engine.test") != 0)
        return real(name, service, hints, found);
    const int fd = open(getenv("RESOLVER_FILE"), O_RDONLY);
    while (pread(fd, port, sizeof(port) - 1, 0) <= 0)
        usleep(50000);
    close(fd);
    return real("127.0.0.1", port, hints, found);
}
