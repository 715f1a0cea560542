/* Each thread's last failure. A failing path ends with `return ptxloom_fail(status, ...)`. */
#ifndef PTXLOOM_RUNTIME_ERROR_H
#define PTXLOOM_RUNTIME_ERROR_H

#include <ptxloom/ptxloom.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define FORMATS_FAILURE(at) __attribute__((cold, format(printf, at, at + 1)))
#else
#define FORMATS_FAILURE(at)
#endif

enum { MESSAGE_BYTES = 2048 };

/* Starts a new message, and returns `status`. */
FORMATS_FAILURE(2) ptxloom_status ptxloom_fail(ptxloom_status status, const char *format, ...);

/* Adds to the end of the message, or to its start. */
FORMATS_FAILURE(1) void ptxloom_error_append(const char *format, ...);
FORMATS_FAILURE(1) void ptxloom_error_prepend(const char *format, ...);

static inline ptxloom_status ptxloom_fail_host_memory(void) {
    ptxloom_fail(PTXLOOM_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    return PTXLOOM_ERROR_OUT_OF_MEMORY;
}

#define REFUSE(...) ptxloom_fail(PTXLOOM_ERROR_ARGUMENT, __VA_ARGS__)

/* Returns from the caller if a call fails. */
#define TRY(call)                           \
    do {                                    \
        ptxloom_status tried_status = call; \
        if (tried_status != PTXLOOM_OK)     \
            return tried_status;            \
    } while (0)

/* Refuses a NULL argument of the calling function. */
#define NOT_NULL(argument)                                                               \
    do {                                                                                 \
        if (!(argument)) {                                                               \
            ptxloom_fail(PTXLOOM_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #argument); \
            return PTXLOOM_ERROR_ARGUMENT;                                               \
        }                                                                                \
    } while (0)

#endif
