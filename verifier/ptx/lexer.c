/* PTX text to tokens, one at a time. A dot always starts a new token, so `ld.global.f32`,
 * `.reg.b32` and `%tid.x` are a name or a directive followed by dotted words. */
#include "base/narrow.h"
#include "base/system.h"
#include "verifier/ptx/reader.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

void reader_fail_at(Reader *reader, int line, int column, const char *format, ...) {
    Text text = {.arena = reader->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    *reader->error = (PtxError){line, column, text_string(&text)};
    longjmp(reader->on_error, 1);
}

void reader_fail_expecting(Reader *reader, const char *wanted) {
    const Token *token = &reader->token;
    if (token->kind == TOKEN_END)
        reader_fail(reader, "expected %s, but the text ends", wanted);
    reader_fail(reader, "expected %s, but found '%s%.*s'", wanted,
                token->kind == TOKEN_DOTTED ? "." : "",
                token->length < 60 ? (int)token->length : 60, token->start);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_name_part(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static void step(Reader *reader) {
    if (*reader->cursor++ == '\n') {
        reader->line++;
        reader->line_start = reader->cursor;
    }
}

static void skip_blanks_and_comments(Reader *reader) {
    for (;;) {
        const char *at = reader->cursor;
        if (*at && strchr(" \t\r\n\f\v", *at)) {
            step(reader);
        } else if (at[0] == '/' && at[1] == '/') {
            reader->cursor += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                reader_fail_at(reader, reader->line, (int)(at - reader->line_start) + 1,
                               "this comment never ends");
            while (reader->cursor < end + 2)
                step(reader);
        } else {
            return;
        }
    }
}

/* strtod in the C locale, whatever the host program's is. */
static double decimal_float(const char *start, char **end) {
    SavedLocale *locale = system_use_c_locale();
    double value = strtod(start, end);
    system_restore_locale(locale);
    return value;
}

static const char *scan_number(Reader *reader, const char *at) {
    Token *token = &reader->token;
    int prefix = at[0] == '0' ? at[1] | 0x20 : 0;
    size_t digits = strspn(at, "0123456789");
    char *end;
    errno = 0;
    if (prefix == 'f' || prefix == 'd') {
        token->kind = prefix == 'f' ? TOKEN_FLOAT32 : TOKEN_FLOAT64;
        token->bits = strtoull(at + 2, &end, 16);
        if (end - at - 2 != (prefix == 'f' ? 8 : 16))
            reader_fail(reader, "a 0%c literal needs %d hex digits", prefix,
                        prefix == 'f' ? 8 : 16);
    } else if (at[digits] == '.' || (at[digits] | 0x20) == 'e') {
        token->kind = TOKEN_FLOAT64;
        token->bits = f64_to_bits(decimal_float(at, &end));
    } else {
        token->kind = TOKEN_INTEGER;
        token->bits = prefix == 'b' ? strtoull(at + 2, &end, 2) : strtoull(at, &end, 0);
        if (errno)
            reader_fail(reader, "this number does not fit in 64 bits");
        end += *end == 'U';
    }
    if (is_name_part(*end))
        reader_fail(reader, "this is not a number");
    return end;
}

static const char *scan_string(Reader *reader, const char *at) {
    for (; *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
        if (!*at || *at == '\n')
            reader_fail(reader, "this string never ends");
    }
    return at;
}

void reader_advance(Reader *reader) {
    reader->previous_line = reader->token.line;
    skip_blanks_and_comments(reader);
    const char *at = reader->cursor, *end = at + 1;
    Token *token = &reader->token;
    *token = (Token){TOKEN_PUNCTUATION, at, 0, 0, reader->line, (int)(at - reader->line_start) + 1};
    if (!*at) {
        token->kind = TOKEN_END;
        return;
    }
    if (is_digit(*at)) {
        end = scan_number(reader, at);
    } else if (is_name_part(*at) || (*at == '%' && is_name_part(at[1]))) {
        token->kind = TOKEN_NAME;
        while (is_name_part(*end))
            end++;
    } else if (*at == '.' && is_name_part(at[1])) {
        token->kind = TOKEN_DOTTED;
        token->start++;
        while (is_name_part(*end) || (end[0] == ':' && end[1] == ':'))
            end += *end == ':' ? 2 : 1;
    } else if (*at == '"') {
        token->kind = TOKEN_STRING;
        end = scan_string(reader, ++token->start);
    } else if (*at < ' ' || *at > '~') {
        reader_fail(reader, "the byte 0x%02x is not PTX text", (unsigned char)*at);
    } else if ((*at == '<' || *at == '>') && at[1] == *at) {
        end++;
    }
    token->length = (size_t)(end - token->start);
    reader->cursor = end + (token->kind == TOKEN_STRING);
}

static bool token_is(const Token *token, TokenKind kind, const char *text) {
    return token->kind == kind && !strncmp(token->start, text, token->length) &&
           !text[token->length];
}

bool reader_at(const Reader *reader, const char *punctuation) {
    return token_is(&reader->token, TOKEN_PUNCTUATION, punctuation);
}

bool reader_accept(Reader *reader, const char *punctuation) {
    if (!reader_at(reader, punctuation))
        return false;
    reader_advance(reader);
    return true;
}

void reader_expect(Reader *reader, const char *punctuation) {
    if (!reader_accept(reader, punctuation))
        reader_fail_expecting(reader, string_format(reader->arena, "'%s'", punctuation));
}

bool reader_at_dotted(const Reader *reader, const char *word) {
    return token_is(&reader->token, TOKEN_DOTTED, word);
}

bool reader_accept_dotted(Reader *reader, const char *word) {
    if (!reader_at_dotted(reader, word))
        return false;
    reader_advance(reader);
    return true;
}

const char *reader_take(Reader *reader, TokenKind kind, const char *wanted) {
    if (reader->token.kind != kind)
        reader_fail_expecting(reader, wanted);
    const char *text = string_slice(reader->arena, reader->token.start, reader->token.length);
    reader_advance(reader);
    return text;
}

int reader_take_count(Reader *reader) {
    if (reader->token.kind != TOKEN_INTEGER || reader->token.bits > INT_MAX)
        reader_fail_expecting(reader, "a number below 2^31");
    int count = (int)reader->token.bits;
    reader_advance(reader);
    return count;
}

/* Goes one level deeper. The caller comes back with `reader->nesting--`. */
void reader_nest(Reader *reader) {
    if (++reader->nesting > PTX_MAX_NESTING)
        reader_fail(reader, "this is nested more than %d deep", PTX_MAX_NESTING);
}
