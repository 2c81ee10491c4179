#include "common/os/thread.h"

bool thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *context), void *context,
                  struct error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    const int status = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return status == 0 || FAIL(error, "cannot start a thread; raise the limit on processes (ulimit "
                                      "-u) or on address space (ulimit -v)");
}
