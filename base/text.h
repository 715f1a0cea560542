/* Strings in an arena, and a buffer to build them in. */
#ifndef PTXLOOM_BASE_TEXT_H
#define PTXLOOM_BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define PRINTF_LIKE(format_at, first_at)
#endif

/* Start one as `Text text = {.arena = arena}`. */
typedef struct Text {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_append_bytes(Text *text, const char *bytes, size_t count);
void text_append(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(Text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* For writing in place: where up to `bytes` more may go, and then where that writing ended. */
char *text_room(Text *text, size_t bytes);
void text_end_at(Text *text, char *end);

/* Appends `string` as a JSON string, quotes included. */
void text_append_json(Text *text, const char *string);

/* The contents so far, never NULL. Valid until the next append. */
const char *text_string(const Text *text);

char *string_copy(Arena *arena, const char *string);
char *string_slice(Arena *arena, const char *start, size_t length);
char *string_join(Arena *arena, const char *const *parts, int count);
char *string_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
