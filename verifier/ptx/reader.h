/* The reader's own state, shared by its three layers: tokens (lexer.c), names and operands
 * (operands.c), and statements (reader.c). The first mistake unwinds to ptx_read with longjmp,
 * which leaks nothing, since all is in the arena. */
#ifndef PTXLOOM_VERIFIER_PTX_READER_H
#define PTXLOOM_VERIFIER_PTX_READER_H

#include "base/map.h"
#include "base/text.h"
#include "verifier/ptx/ptx.h"

#include <setjmp.h>

enum { PTX_MAX_NESTING = 200 };

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DOTTED, /* a directive or a modifier; its text leaves out the dot */
    TOKEN_INTEGER,
    TOKEN_FLOAT32,
    TOKEN_FLOAT64,
    TOKEN_STRING, /* its text leaves out the quotes */
    TOKEN_PUNCTUATION
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *start;
    size_t length;
    uint64_t bits;
    int line, column;
} Token;

/* What a name stands for in one scope. */
typedef struct Symbol {
    PtxOperand operand; /* a register's index is -1 until its first use */
    PtxType type;
    int64_t range;     /* N, for the declaration name<N> */
    int vector_length; /* of each of those */
} Symbol;

typedef struct Scope {
    struct Scope *parent;
    Map names, ranges;
} Scope;

typedef struct Reader {
    Arena *arena;
    PtxModule *module;
    bool lenient;
    PtxError *error;
    jmp_buf on_error;

    const char *cursor, *line_start;
    int line, previous_line;
    Token token;

    Scope *scope, *module_scope;
    int nesting;
    PtxFunction *function;
    VEC(Scope *) instruction_scopes; /* for the function in hand, to find labels in at its end */
    Scope *function_scope;
    Map files;
    VEC(int) instruction_files; /* for the whole module: .file lines usually come last */
    VEC(PtxFunction *) defined;
    int source_file, source_line, source_column;
} Reader;

_Noreturn void reader_fail_at(Reader *reader, int line, int column, const char *format, ...)
    PRINTF_LIKE(4, 5);
#define reader_fail(reader, ...) \
    reader_fail_at(reader, (reader)->token.line, (reader)->token.column, __VA_ARGS__)
_Noreturn void reader_fail_expecting(Reader *reader, const char *wanted);

void reader_advance(Reader *reader);
bool reader_at(const Reader *reader, const char *punctuation);
bool reader_accept(Reader *reader, const char *punctuation);
void reader_expect(Reader *reader, const char *punctuation);
bool reader_at_dotted(const Reader *reader, const char *word);
bool reader_accept_dotted(Reader *reader, const char *word);
const char *reader_take(Reader *reader, TokenKind kind, const char *wanted);
int reader_take_count(Reader *reader);
void reader_nest(Reader *reader);

void reader_open_scope(Reader *reader);
void reader_close_scope(Reader *reader);
Symbol *reader_declare(Reader *reader, const char *name, PtxOperand operand);
void reader_declare_register(Reader *reader, const char *name, PtxType type, int vector_length);
void reader_declare_range(Reader *reader, const char *prefix, PtxType type, int vector_length,
                          int count);
PtxVariable *reader_new_variable(Reader *reader, const char *name);
PtxOperand reader_named_operand(Reader *reader, const char *name);
PtxOperand reader_operand(Reader *reader);
PtxOperand reader_call_operand(Reader *reader);
PtxOperand reader_video_operand(Reader *reader);
int reader_guard_register(Reader *reader);
int64_t reader_constant(Reader *reader);
void reader_resolve_labels(Reader *reader);

#endif
