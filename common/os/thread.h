/* Starting a thread. */
#ifndef COMMON_OS_THREAD_H
#define COMMON_OS_THREAD_H

#include <pthread.h>

#include "common/base/error.h"

/* The caller joins the thread. */
bool thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *context), void *context,
                  struct error *error);

#endif
