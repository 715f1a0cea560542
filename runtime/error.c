#include "runtime/error.h"

#include "runtime/platform.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static THREAD_LOCAL char message[MESSAGE_BYTES];

const char *ptxloom_last_error(void) {
    return message;
}

const char *ptxloom_status_name(ptxloom_status status) {
    static const char *const names[] = {
        "PTXLOOM_OK",
        "PTXLOOM_ERROR_ARGUMENT",
        "PTXLOOM_ERROR_NO_DRIVER",
        "PTXLOOM_ERROR_UNSUPPORTED_DEVICE",
        "PTXLOOM_ERROR_OUT_OF_MEMORY",
        "PTXLOOM_ERROR_DRIVER",
        "PTXLOOM_ERROR_VERSION",
        "PTXLOOM_ERROR_SPEC",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}

ptxloom_status ptxloom_fail(ptxloom_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

void ptxloom_error_append(const char *format, ...) {
    size_t length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + length, sizeof message - length, format, arguments);
    va_end(arguments);
}

void ptxloom_error_prepend(const char *format, ...) {
    char rest[MESSAGE_BYTES];
    memcpy(rest, message, sizeof rest);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ptxloom_error_append("%s", rest);
}
