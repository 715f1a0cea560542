/* Source locations in a spec, and the errors and warnings that point at them. */
#ifndef PTXLOOM_GENERATOR_SUPPORT_DIAGNOSTIC_H
#define PTXLOOM_GENERATOR_SUPPORT_DIAGNOSTIC_H

#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>

typedef struct Source {
    const char *path; /* as it was found, for diagnostics and depfiles */
    const char *name; /* without its folder, and safe in a comment or string: for generated files */
    const char *text; /* UTF-8 */
    size_t length;
    int number; /* from 1, among the files of its spec */
} Source;

typedef struct Location {
    const Source *source;           /* NULL for what the compiler made up */
    int line, column, length;       /* from 1, in characters */
    const struct Location *used_at; /* inside a define or include: where that was used */
} Location;

typedef struct Message {
    bool is_error;
    Location location;
    const char *text, *hint; /* the first hint, or NULL */
} Message;

/* Collects messages, formatted for a terminal; the caller prints `text`. A message that repeats an
 * earlier one, as for each variant of a kernel, is dropped. Start one as
 * `Diagnostics diagnostics = {.text.arena = arena}`. */
typedef struct Diagnostics {
    Text text;
    int errors, warnings;
    VEC(Message) messages; /* the same as data; their locations last as long as their sources */
    struct DiagnosticState *state;
} Diagnostics;

void report_error(Diagnostics *diagnostics, Location location, const char *format, ...)
    PRINTF_LIKE(3, 4);
void report_error_list(Diagnostics *diagnostics, Location location, const char *format,
                       va_list arguments) PRINTF_LIKE(3, 0);
void report_warning(Diagnostics *diagnostics, Location location, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Says what to do about the message just reported. */
void report_hint(Diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
