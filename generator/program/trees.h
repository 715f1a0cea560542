/* Making, searching and copying typed trees, for the rewrites that work on whole programs. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_TREES_H
#define PTXLOOM_GENERATOR_PROGRAM_TREES_H

#include "base/map.h"
#include "generator/frontend/tree.h"

static inline void *node_get(const Map *map, const void *node) {
    return map_get_bytes(map, (const void *)&node, sizeof node);
}

static inline void node_put(Map *map, const void *node, const void *value) {
    map_put_bytes(map, (const void *)&node, sizeof node, (void *)value);
}

bool has_axis(AxisList axes, const Axis *axis);

/* ---- Making ---- */

/* Nodes have no identity beyond their pointers, so the order in which they are made never shows. */
typedef struct Maker {
    Arena *arena;
    Location location;
} Maker;

const Expr *make_constant(const Maker *maker, ScalarType type, int64_t value);
const Expr *make_integer(const Maker *maker, int64_t value); /* an i64 */
const Expr *make_axis(const Maker *maker, const Axis *axis);
const Expr *make_local(const Maker *maker, const Local *local);
const Expr *make_cast(const Maker *maker, ScalarType type, const Expr *value);
const Expr *make_not(const Maker *maker, const Expr *condition);
const Expr *make_where(const Maker *maker, const Expr *condition, const Expr *yes, const Expr *no);
const Expr *make_load(const Maker *maker, const Access *access);
const Expr *make_reduce(const Maker *maker, Reduction reduction, Binder binder, const Expr *terms);

/* Both operands have one type. Constants are folded, and adding 0 or multiplying by 1 is left out.
 */
const Expr *make_binary(const Maker *maker, Operation operation, const Expr *a, const Expr *b);
const Expr *make_with(const Maker *maker, Operation operation, const Expr *a, int64_t b);

/* Either may be NULL, for true. */
const Expr *make_both(const Maker *maker, const Expr *a, const Expr *b);

/* The positions in an axis's range, and the tiles or steps that cover them. */
const Expr *make_length(const Maker *maker, const Axis *axis);
const Expr *make_steps(const Maker *maker, const Axis *axis);

Axis *new_axis(const Maker *maker, const char *name, const Expr *high, int64_t tile);
Statement *new_statement(const Maker *maker, Statement statement);

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

static inline bool expr_is_integer(const Expr *expr, int64_t value) {
    return expr->kind == EXPR_CONSTANT && !type_is_float(expr->type) &&
           expr->constant.integer == value;
}

/* ---- Searching ---- */

/* Every node under the roots that were added, each once and before its operands. */
typedef struct Nodes {
    Map seen;
    ExprList exprs;
    StatementList statements;
} Nodes;

void add_expr_nodes(Nodes *nodes, const Expr *expr);
void add_statement_nodes(Nodes *nodes, const Statement *statement);
Nodes nodes_of_expr(Arena *arena, const Expr *expr);
Nodes nodes_of_statements(Arena *arena, const Statement *const *statements, int count);

/* Whether the launcher can work it out. */
bool is_host_expr(Arena *arena, const Expr *expr);

/* Whether two expressions are spelt alike. Very deep ones count as different. */
bool exprs_match(const Expr *a, const Expr *b);

static inline bool statement_writes(const Statement *statement) {
    return statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_ATOMIC;
}

/* Whether a pass does nothing but assign, store, add atomically, loop over ranges and branch. */
bool is_plain_pass(Arena *arena, const Pass *pass);

/* ---- Copying ---- */

/* A copy takes what has been put here in place of a node, and works out anew the axes along which
 * each value varies. An axis that stands for an expression has that in `positions`. */
typedef struct Copier {
    Maker maker;
    Map exprs, axes, positions, locals;
    const Axis *added; /* a tile axis that every local gains, or NULL */
} Copier;

Copier new_copier(const Maker *maker);
const Expr *copy_expr(Copier *copier, const Expr *expr);
const Local *copy_local(Copier *copier, const Local *local);
Statement *copy_statement(Copier *copier, const Statement *statement);
AxisList copy_axes(Copier *copier, AxisList axes);

/* Declares a copy of an axis, unless it already has one. */
const Axis *declare_axis(Copier *copier, const Axis *axis);

#endif
