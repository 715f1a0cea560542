/* A spec's bytes as clean text, and positions in that text. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_SOURCE_H
#define PTXLOOM_GENERATOR_FRONTEND_SOURCE_H

#include "generator/frontend/job.h"

/* Takes UTF-8 or UTF-16 with any line ends. The text is UTF-8 with no byte-order mark, `\n` alone
 * at the end of each line, no blanks before it, and plain spaces for no-break ones. NULL after
 * reporting why not. */
Source *source_decode(Job *job, const char *path, const char *bytes, size_t length,
                      const Location *included_at);

Source *source_read(Job *job, const char *path, const Location *included_at);

/* A position that walks forward through a source's text. */
typedef struct Cursor {
    const char *at;
    int line, column;
} Cursor;

/* Steps over one character, unless it is at the end. */
static inline void cursor_step(Cursor *cursor) {
    if (!*cursor->at)
        return;
    if (*cursor->at == '\n') {
        cursor->line++;
        cursor->column = 0;
    }
    cursor->column++;
    do
        cursor->at++;
    while ((*cursor->at & 0xc0) == 0x80);
}

/* From the start of one location to the end of another, or of its own line. */
static inline Location location_through(Location first, Location last) {
    first.length =
        last.line == first.line ? last.column + last.length - first.column : LIMIT_FILE_BYTES;
    return first;
}

#endif
