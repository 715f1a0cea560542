/* Expressions, declarations and statements as they were written, with no name resolved. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_SYNTAX_H
#define PTXLOOM_GENERATOR_FRONTEND_SYNTAX_H

#include "generator/frontend/habits.h"
#include "generator/frontend/node.h"
#include "generator/frontend/tree.h"

/* A number that has yet to take a type from what it meets. */
typedef struct Literal {
    Constant value;
    ScalarType holder; /* of the value: the first of i64, u64 and f64 that can hold it */
    bool is_float;
    bool pattern;  /* hexadecimal, or made by `~`: it need only have few enough bits */
    bool computed; /* made from other literals: it is i64 where it does not fit, not an error */
} Literal;

/* From loosest to tightest. */
typedef enum Precedence {
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_BIT_OR,
    PRECEDENCE_BIT_XOR,
    PRECEDENCE_BIT_AND,
    PRECEDENCE_SHIFT,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_UNARY,
    PRECEDENCE_ATOM
} Precedence;

typedef struct Operator {
    const char *spelling;
    Precedence precedence;
    Operation operation;
    bool swapped; /* `a > b` is `b < a` */
} Operator;

extern const Operator syntax_operators[];
extern const int syntax_operator_count;

static inline bool operator_is_logical(const Operator *sign) {
    return sign->precedence <= PRECEDENCE_NOT;
}

/* By Reduction and by Scan, then NULL. */
extern const char *const syntax_reductions[];
extern const char *const syntax_scans[];

/* The Reduction of that name, or -1. */
static inline int syntax_reduction(const char *name) {
    return word_index(syntax_reductions, name);
}

typedef struct Syntax Syntax;
typedef VEC(const Syntax *) SyntaxList;

typedef struct Name {
    const char *text;
    Location location;
} Name;

typedef VEC(Name) NameList;

/* `i in LOW..HIGH by TILE`. Without `high`, it only names an axis that is in scope. */
typedef struct AxisSyntax {
    Name name;
    const Syntax *low, *high, *tile;
} AxisSyntax;

typedef VEC(AxisSyntax) AxisSyntaxList;

typedef enum SyntaxKind {
    SYNTAX_BAD,
    SYNTAX_LITERAL,  /* literal */
    SYNTAX_NAME,     /* name */
    SYNTAX_OPERATOR, /* sign, on items */
    SYNTAX_CALL,     /* base(items) */
    SYNTAX_INDEX,    /* base[items] */
    SYNTAX_FIELD,    /* base.name */
    SYNTAX_REDUCE,   /* base[binders](items) */
    SYNTAX_LIST      /* [items], of the table that `name` names */
} SyntaxKind;

struct Syntax {
    SyntaxKind kind;
    int depth;
    Location location;
    const char *start, *end; /* in its node's text */
    const Syntax *base;
    SyntaxList items;
    union {
        Literal literal;
        const char *name;
        const Operator *sign;
        AxisSyntaxList binders;
    };
};

/* Whether it is a literal, with or without a sign. */
static inline bool syntax_is_number(const Syntax *syntax) {
    bool negated = syntax->kind == SYNTAX_OPERATOR && syntax->sign->operation == OP_NEG;
    return (negated ? syntax->items.items[0] : syntax)->kind == SYNTAX_LITERAL;
}

/* What follows the names of a param, a scratch tensor or a field. */
typedef struct Declaration {
    bool bad;
    ParamKind kind;     /* PARAM_SCRATCH for an array with no direction */
    const Syntax *type; /* NULL for a dim */
    Location location;
    SyntaxList shape, strides;
    Name aliases;
    bool optional;
    bool is_table; /* of pointers: the shape's first extent counts them, and has no stride */
} Declaration;

typedef struct StatementSyntax StatementSyntax;
typedef VEC(StatementSyntax *) Block;

struct StatementSyntax {
    StatementKind kind; /* STATEMENT_ASSIGN stands for a store too */
    Location location;
    const Syntax *target, *value, *condition;
    const Operator *compound; /* the `+` of `+=` */
    StatementSyntax *result;  /* the `old[i] =` before an `atomic`, or NULL */
    SyntaxList values;        /* of `assert` and `print` */
    const Syntax *unroll;     /* or NULL; a loop's `while` is its condition */
    AxisSyntax axis;
    Block body, otherwise;
    bool read; /* it declares a local, which some variant has been seen to read */
};

/* Each of these parses the whole of a node, and gives something bad after a mistake. */
const Syntax *syntax_parse_expression(Job *job, const Node *node);
AxisSyntax syntax_parse_range(Job *job, const Node *node); /* `RANGE by TILE` */
AxisSyntax syntax_parse_loop(Job *job, const Node *node);  /* `i in RANGE by TILE` */
StatementSyntax *syntax_parse_assignment(Job *job, const Node *node);
StatementSyntax *syntax_parse_check(Job *job, const Node *node, StatementKind kind);
const Syntax *syntax_parse_define(Job *job, const Node *node,
                                  const char *name); /* may be a table */
Declaration syntax_parse_declaration(Job *job, const Node *node);

/* The keys that declare names: `M, N, K`, `name` and `name(a, b)`. The first name is the define's,
 * and the rest are its arguments. The list is empty after a mistake. */
typedef enum KeyForm { FORM_ONE_NAME, FORM_NAMES, FORM_DEFINE } KeyForm;
NameList syntax_parse_key(Job *job, const Node *key, KeyForm form, bool *is_function);

/* As written, on one line. */
const char *syntax_text(Arena *arena, const Syntax *syntax);

/* Whether a spec may declare this name. Reports it if not. */
bool syntax_check_name(Job *job, Name name);

#endif
