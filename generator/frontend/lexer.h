/* Splits the text of a node into tokens, each with its source location. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_LEXER_H
#define PTXLOOM_GENERATOR_FRONTEND_LEXER_H

#include "generator/frontend/syntax.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_SYMBOL /* punctuation, or a reserved word such as `and` */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *start;
    int length;
    Location location;
    Literal literal;
} Token;

/* After its first mistake a lexer gives only TOKEN_END, so each node has at most one message. */
typedef struct Lexer {
    Job *job;
    const Node *node;
    Cursor cursor; /* in the file, just after `token` */
    Token token, previous;
    const char *usage; /* a hint at how the whole is written, or NULL */
    bool failed;
} Lexer;

/* Reads the first token. A node that is not text has failed from the start. */
Lexer lexer_start(Job *job, const Node *node, const char *what);
void lexer_advance(Lexer *lexer);

/* False if the lexer had failed already, so that nothing was reported and no hint is due. */
bool lexer_fail(Lexer *lexer, Location location, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool token_is(const Token *token, const char *spelling) {
    return token->length && *token->start == *spelling &&
           strncmp(token->start, spelling, (size_t)token->length) == 0 && !spelling[token->length];
}

/* How many letters, digits and underscores a text starts with. */
size_t lexer_word_length(const char *text);

#endif
