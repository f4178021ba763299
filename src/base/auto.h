/* Ownership by scope. A variable declared with one of these macros is released when it leaves its scope,
 * unless TAKE has handed it on. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Lets AUTO(name) declare a `struct name *` that `release` disposes of. */
#define DEFINE_AUTO(name, release) \
    static inline void name##_auto(struct name **pointer) \
    { \
        int saved = errno; \
        if (*pointer) \
            release(*pointer); \
        errno = saved; \
    }

#define AUTO(name) __attribute__((cleanup(name##_auto))) struct name *
#define AUTO_FREE __attribute__((cleanup(auto_free)))
#define AUTO_FD __attribute__((cleanup(fd_close))) int

/* Holds a mutex to the end of the scope. */
#define LOCKED(mutex) __attribute__((cleanup(auto_unlock), unused)) pthread_mutex_t *held = auto_lock(mutex)

#define TAKE(pointer) \
    ({ \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL; \
        taken; \
    })

#define TAKE_FD(fd) \
    ({ \
        int taken = (fd); \
        (fd) = -1; \
        taken; \
    })

static inline void auto_free(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes `*fd` if it is open and sets it to -1. Keeps errno. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline pthread_mutex_t *auto_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void auto_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}
