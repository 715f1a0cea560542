/* YAML hands over a value with its lines folded and its quotes and escapes undone. All that leaves
 * the visible characters in their order, so a cursor that looks for each in turn in the file keeps
 * pace with the text, and gives every token its true line and column. */
#include "generator/frontend/lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

/* The first match wins. One with a hint is a habit from another language. */
static const struct {
    const char *spelling, *hint;
} symbols[] = {
    {"&&", "write `and`"},
    {"||", "write `or`"},
    {"**", "write pow(a, b), or x * x for a square"},
    {"//", "`/` on integers already rounds down, and on floats it is floor(a / b); a comment "
           "starts with `#`"},
    {"/*", "a comment starts with `#`"},
    {"++", "write `+= 1`"},
    {"<>", "write `!=`"},
    {"=<", "write `<=`"},
    {"=>", "write `>=`"},
    {":=", "write `=`"},
    {"->", NULL},
    {"%=", "write `x = x % y`"},
    {"<<=", "write `x = x << y`"},
    {">>=", "write `x = x >> y`"},
    {"/=", NULL},
    {"|=", NULL},
    {"&=", NULL},
    {"^=", NULL},
    {"==", NULL},
    {"!=", NULL},
    {"<=", NULL},
    {">=", NULL},
    {"<<", NULL},
    {">>", NULL},
    {"+=", NULL},
    {"-=", NULL},
    {"*=", NULL},
    {"..", NULL},
    {"!", "write `not`"},
    {"?", "for `c ? a : b`, write where(c, a, b)"},
    {":", "a range is LOW..HIGH; in place of a slice, subscript by a tile axis"},
    {";", "give each statement its own `- ` line, with no `;`"},
    {"@", "write a matrix product as sum[k in K by BK](a[m, k] * b[k, n])"},
    {"#", "a comment needs a space before its `#`, and cannot stand in quotes or a block of text"},
    {"\\", "to continue on the next line, just indent that line"},
    {"\xc3\x97", "write `*`"},
    {"\xe2\x88\x92", "write `-`"},
    {"\xe2\x80\x93", "write `-`"},
    {"\xe2\x89\xa4", "write `<=`"},
    {"\xe2\x89\xa5", "write `>=`"},
};

static const char *const reserved_words[] = {"in", "by", "if", "and", "or", "not", "atomic"};

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

size_t lexer_word_length(const char *text) {
    const char *at = text;
    while (is_digit(*at) || *at == '_' || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'))
        at++;
    return (size_t)(at - text);
}

bool lexer_fail(Lexer *lexer, Location location, const char *format, ...) {
    if (lexer->failed)
        return false;
    va_list arguments;
    va_start(arguments, format);
    report_error_list(lexer->job->diagnostics, location, format, arguments);
    va_end(arguments);
    lexer->job->failures++;
    lexer->failed = true;
    lexer->token.kind = TOKEN_END;
    lexer->token.length = 0;
    return true;
}

/* ---- Keeping pace in the file ---- */

static int escape_length(const char *backslash) {
    return backslash[1] == 'x' ? 4 : backslash[1] == 'u' ? 6 : backslash[1] == 'U' ? 10 : 2;
}

static void skip_characters(Cursor *cursor, int count) {
    while (count--)
        cursor_step(cursor);
}

static void skip_blanks(Lexer *lexer) {
    for (Cursor *cursor = &lexer->cursor; *cursor->at;) {
        if (strchr(BLANKS, *cursor->at))
            cursor_step(cursor);
        else if (lexer->node->quote == '"' && *cursor->at == '\\' &&
                 strchr(BLANKS "ntr", cursor->at[1]))
            skip_characters(cursor, 2);
        else
            return;
    }
}

/* Makes the next `length` bytes of the text the token. */
static void take(Lexer *lexer, TokenKind kind, size_t length) {
    Token *token = &lexer->token;
    token->kind = kind;
    token->length = (int)length;
    if (length)
        skip_blanks(lexer);
    token->location = lexer->node->location;
    token->location.line = lexer->cursor.line;
    token->location.column = lexer->cursor.column;
    token->location.length = 0;
    for (size_t i = 0; i < length; i++) {
        if ((token->start[i] & 0xc0) == 0x80)
            continue;
        bool escaped = lexer->node->quote == '"' && *lexer->cursor.at == '\\';
        int written = escaped ? escape_length(lexer->cursor.at) : 1;
        skip_characters(&lexer->cursor, written);
        token->location.length += written;
    }
}

/* ---- Tokens ---- */

static size_t decimal_length(const char *start, bool *is_float) {
    const char *at = start + strspn(start, DIGITS), *whole = at;
    if (*at == '.' && at[1] != '.')
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + (at[1] == '+' || at[1] == '-' ? 2 : 1);
        if (is_digit(*exponent))
            at = exponent + strspn(exponent, DIGITS);
    }
    *is_float = at != whole;
    return (size_t)(at - start);
}

/* False if it is too large for any type. */
static bool read_value(const char *start, Literal *literal) {
    if (!literal->is_float) {
        errno = 0;
        uint64_t value = strtoull(start, NULL, literal->pattern ? 16 : 10);
        literal->value.integer = (int64_t)value;
        literal->holder = value > INT64_MAX ? TYPE_U64 : TYPE_I64;
        if (errno == 0 || literal->pattern)
            return errno == 0;
    }
    literal->holder = TYPE_F64;
    literal->value.real = strtod(start, NULL);
    return !isinf(literal->value.real);
}

static void read_number(Lexer *lexer) {
    Token *token = &lexer->token;
    const char *start = token->start;
    size_t hexadecimal =
        *start == '0' && (start[1] | 0x20) == 'x' ? strspn(start + 2, DIGITS "abcdefABCDEF") : 0;
    token->literal.pattern = hexadecimal > 0;
    size_t length = hexadecimal ? hexadecimal + 2 : decimal_length(start, &token->literal.is_float);
    size_t suffix = lexer_word_length(start + length);
    take(lexer, TOKEN_NUMBER, length + suffix);
    if (suffix) {
        lexer_fail(lexer, token->location, "`%.*s` is not a number", token->length, start);
        report_hint(lexer->job->diagnostics,
                    "write numbers as 12, 0x0f, 0.5 or 1e-6, with no suffix or separator; a "
                    "product needs its `*`");
    } else if (*start == '0' && is_digit(start[1]) && !token->literal.is_float) {
        lexer_fail(lexer, token->location, "`%.*s` starts with 0, which C would read as octal",
                   token->length, start);
    } else if (!read_value(start, &token->literal)) {
        lexer_fail(lexer, token->location, "`%.*s` does not fit in any type", token->length, start);
    }
}

static void read_word(Lexer *lexer, size_t length) {
    Token *token = &lexer->token;
    take(lexer, TOKEN_NAME, length);
    for (int i = 0; i < COUNT_OF(reserved_words); i++) {
        if (token_is(token, reserved_words[i]))
            token->kind = TOKEN_SYMBOL;
    }
    if (token_is(token, "inf") || token_is(token, "nan")) {
        token->kind = TOKEN_NUMBER;
        token->literal = (Literal){
            .value.real = *token->start == 'i' ? INFINITY : NAN, TYPE_F64, .is_float = true};
    }
    if (length > LIMIT_NAME_LENGTH)
        lexer_fail(lexer, token->location, "this name is longer than the limit of %d characters",
                   LIMIT_NAME_LENGTH);
}

static void read_symbol(Lexer *lexer) {
    Token *token = &lexer->token;
    const char *start = token->start, *hint = NULL;
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(symbols) && !length; i++) {
        const char *spelling = symbols[i].spelling;
        if (*start == *spelling && strncmp(start, spelling, strlen(spelling)) == 0) {
            length = strlen(spelling);
            hint = symbols[i].hint;
        }
    }
    bool known = length ? !hint : strchr("+-*/%&|^~<>=()[],.", *start) != NULL;
    while (!length || (start[length] & 0xc0) == 0x80)
        length++;
    take(lexer, TOKEN_SYMBOL, length);
    if (known)
        return;
    lexer_fail(lexer, token->location, "`%.*s` is not part of the spec format", (int)length, start);
    if (hint || *start & 0x80)
        report_hint(lexer->job->diagnostics, "%s", hint ? hint : "expressions are in ASCII");
}

void lexer_advance(Lexer *lexer) {
    if (lexer->failed)
        return;
    lexer->previous = lexer->token;
    const char *at = lexer->token.start + lexer->token.length;
    at += strspn(at, BLANKS);
    lexer->token = (Token){.start = at};
    size_t word = lexer_word_length(at);
    if (!*at)
        take(lexer, TOKEN_END, 0);
    else if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        read_number(lexer);
    else if (word)
        read_word(lexer, word);
    else
        read_symbol(lexer);
}

Lexer lexer_start(Job *job, const Node *node, const char *what) {
    Lexer lexer = {job,
                   node,
                   {node->start, node->location.line, node->location.column},
                   .token = {.start = "", .location = node->location}};
    lexer.previous = lexer.token;
    lexer.failed = !node_expect(job, node, NODE_TEXT, what);
    if (lexer.failed)
        return lexer;
    lexer.token.start = node->text;
    while (node->quote == '|' && *lexer.cursor.at && *lexer.cursor.at != '\n')
        cursor_step(&lexer.cursor);
    if (node->quote)
        cursor_step(&lexer.cursor);
    lexer_advance(&lexer);
    return lexer;
}
