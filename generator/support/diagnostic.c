/* A message is a heading, the spec's line and a caret, then a note for each place where the define
 * or include that holds it was used:
 *
 *     matmul.yaml:11:15: error: this value varies along k, but c[m, n] does not
 *        11 |   - c[m, n] = a[m, k] * b[n, k]
 *           |               ^~~~~~~~~~~~~~~~~
 *       hint: reduce it, as in sum[k](...)
 *
 * Control characters are never passed on to the terminal. */
#include "generator/support/diagnostic.h"

#include "base/map.h"

#include <string.h>

enum { MOST_MESSAGES = 50, MOST_NOTES = 8, WIDEST_EXCERPT = 160, LONGEST_MESSAGE = 600 };

typedef struct DiagnosticState {
    Map seen;
    bool dropped; /* the last message was, so its hint is too */
} DiagnosticState;

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void append_printable(Text *text, const char *start, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool control = (unsigned char)start[i] < 0x20 || start[i] == 0x7f;
        text_append_bytes(text, control ? " " : start + i, 1);
    }
}

static void append_line(Text *text, const char *message) {
    size_t length = strlen(message), shown = length < LONGEST_MESSAGE ? length : LONGEST_MESSAGE;
    while (shown > 0 && is_continuation(message[shown]))
        shown--;
    append_printable(text, message, shown);
    text_append(text, shown < length ? "...\n" : "\n");
}

/* Columns on a terminal: none for a combining mark, and two for East Asian text and emoji. */
static int display_width(const char *character, const char *end) {
    const unsigned char *bytes = (const unsigned char *)character;
    if (bytes[0] >= 0xf0)
        return 2;
    if (bytes[0] < 0xcc || end - character < 2)
        return 1;
    if (bytes[0] < 0xe0)
        return bytes[0] == 0xcc || (bytes[0] == 0xcd && bytes[1] < 0xb0) ? 0 : 1;
    int page = (bytes[0] & 15) << 6 | (bytes[1] & 63); /* the code point over 64 */
    return (page >= 0x2e80 / 64 && page < 0xd7c0 / 64) || page == 0xff00 / 64 ? 2 : 1;
}

static const char *line_start(const Source *source, int line) {
    const char *at = source->text, *end = at + source->length;
    for (; line > 1 && at < end; line--) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        at = newline ? newline + 1 : end;
    }
    return at;
}

static void append_excerpt(Text *text, Location location) {
    const char *at = line_start(location.source, location.line);
    const char *end = location.source->text + location.source->length;
    int first = location.column > WIDEST_EXCERPT - 40 ? location.column - 60 : 1;
    Text marks = {.arena = text->arena};
    text_printf(text, "%5d | ", location.line);
    int column = 1;
    for (; at < end && *at != '\n' && column < first + WIDEST_EXCERPT; column++) {
        const char *next = at + 1;
        while (next < end && is_continuation(*next))
            next++;
        if (column >= first) {
            append_printable(text, at, (size_t)(next - at));
            int width = display_width(at, end), past = column - location.column;
            if (past == 0)
                text_append(&marks, width == 2 ? "^~" : "^");
            else if (past < 0 || past < location.length)
                text_append_bytes(&marks, past < 0 ? "  " : "~~", (size_t)width);
        }
        at = next;
    }
    text_printf(text, "\n      | %s%s\n", text_string(&marks),
                column <= location.column ? "^" : "");
}

static void append_heading(Text *text, Location location, const char *kind, const char *message) {
    const char *path = location.source ? location.source->path : "ptxloom";
    append_printable(text, path, strlen(path));
    if (location.source && location.line)
        text_printf(text, ":%d:%d", location.line, location.column);
    text_printf(text, ": %s: ", kind);
    append_line(text, message);
}

static void append_message(Text *text, Location location, const char *kind, const char *message) {
    append_heading(text, location, kind, message);
    if (location.source && location.source->text && location.line)
        append_excerpt(text, location);
}

/* False if the message is dropped. */
static bool report(Diagnostics *diagnostics, Location location, const char *kind,
                   const char *format, va_list arguments) PRINTF_LIKE(4, 0);

static bool report(Diagnostics *diagnostics, Location location, const char *kind,
                   const char *format, va_list arguments) {
    Arena *arena = diagnostics->text.arena;
    if (!diagnostics->state) {
        diagnostics->state = NEW(arena, DiagnosticState);
        diagnostics->state->seen.arena = arena;
    }
    DiagnosticState *state = diagnostics->state;
    state->dropped = true;
    if ((*kind == 'e' ? diagnostics->errors : diagnostics->warnings) >= MOST_MESSAGES)
        return false;
    Text message = {.arena = arena}, key = {.arena = arena};
    text_vprintf(&message, format, arguments);
    append_heading(&key, location, kind, text_string(&message));
    if (map_get(&state->seen, key.data))
        return false;
    map_put(&state->seen, key.data, state);
    state->dropped = false;
    VEC_PUSH(arena, &diagnostics->messages,
             (Message){*kind == 'e', location, text_string(&message), NULL});

    append_message(&diagnostics->text, location, kind, text_string(&message));
    int notes = 0;
    for (const Location *use = location.used_at; use; use = use->used_at) {
        if (++notes < MOST_NOTES || !use->used_at)
            append_message(&diagnostics->text, *use, "note", "used here");
    }
    return true;
}

void report_error_list(Diagnostics *diagnostics, Location location, const char *format,
                       va_list arguments) {
    diagnostics->errors += report(diagnostics, location, "error", format, arguments);
}

void report_error(Diagnostics *diagnostics, Location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_list(diagnostics, location, format, arguments);
    va_end(arguments);
}

void report_warning(Diagnostics *diagnostics, Location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnostics->warnings += report(diagnostics, location, "warning", format, arguments);
    va_end(arguments);
}

void report_hint(Diagnostics *diagnostics, const char *format, ...) {
    if (!diagnostics->state || diagnostics->state->dropped)
        return;
    Text hint = {.arena = diagnostics->text.arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&hint, format, arguments);
    va_end(arguments);
    if (!VEC_LAST(diagnostics->messages).hint)
        VEC_LAST(diagnostics->messages).hint = text_string(&hint);
    text_append(&diagnostics->text, "  hint: ");
    append_line(&diagnostics->text, text_string(&hint));
}
