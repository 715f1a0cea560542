/* IR generation: from the typed tree to the tile graph. It says what the spec says, with offsets
 * and masks, and leaves to later passes how that is to be done. Its files share this state. */
#ifndef PTXLOOM_GENERATOR_IRGEN_BUILDER_H
#define PTXLOOM_GENERATOR_IRGEN_BUILDER_H

#include "generator/ir/unit.h"

/* An axis in scope, at the iteration that is being built. */
typedef struct Binding {
    const Axis *axis;
    AxisSet tile; /* its tile axis; empty for a scalar, or a tile of 1 */
    Value *origin, *high;
    Value *offset;  /* within the tile */
    Value *index;   /* origin + offset */
    Value *present; /* index < high */
} Binding;

/* The ends of an axis, and whether one iteration is known to cover them. */
typedef struct Range {
    Value *low, *high;
    int64_t step;
    bool single;
} Range;

typedef struct Builder {
    Unit *unit;
    Graph *graph;
    VEC(Binding) bindings;
    Map locals;                  /* Local -> Variable */
    Map exprs;                   /* Expr -> Value, within one statement */
    ExprList built;              /* the keys of `exprs`, to forget the latest first */
    Map transfers;               /* one for equal pure loads, so that they are one value */
    Map written;                 /* the alias roots that the pass writes */
    ValueList loaded;            /* pinned loads that no store has overtaken */
    ValueList within_records;    /* loads that a bad index into a field leaves in their record */
    ValueList reduced;           /* REDUCE values that may be asked for again */
    ValueList sorted, staged;    /* SORT values, and the stores of locals that are gathered from */
    Map ranked;                  /* the axes along which the pass has an `argsort` */
    bool sums_matrices;          /* whether it has an `is_matrix_sum` */
    Map tables;                  /* the text of each constant table */
    Map shared;                  /* Param -> its SHARED_TENSOR */
    AxisSet halves[MAX_AXES];    /* for a tile axis, one that numbers its pairs; or 0 */
    Range tile_ranges[MAX_AXES]; /* the range that each tile axis was first made for */
} Builder;

typedef struct Variable {
    Value *value;
    AxisSet axes;
} Variable;

static inline void *pointer_get(const Map *map, const void *key) {
    return map_get_bytes(map, (const void *)&key, sizeof key);
}

static inline void pointer_put(Map *map, const void *key, void *value) {
    map_put_bytes(map, (const void *)&key, sizeof key, value);
}

/* axis.c */
Range build_range(Builder *builder, const Axis *axis);
Range build_grid_range(Builder *builder, const Axis *axis);
Value *count_steps(Graph *graph, Range range);
Binding bind_axis(Builder *builder, const Axis *axis, Range range, Value *origin);
Binding bind_step(Builder *builder, const Axis *axis, Range range, Value *step);
const Binding *find_binding(const Builder *builder, const Axis *axis); /* NULL if not in scope */

/* A tile axis of half the length, or none if that would be 1. */
AxisSet half_axis(Builder *builder, const Binding *binding);
Value *index_below(Graph *graph, const Binding *binding, Value *limit);

/* expression.c */
Value *build_expr(Builder *builder, const Expr *expr);
void forget_exprs(Builder *builder, int keep);
void check_tile_size(Builder *builder, AxisSet axes, const Location *location);

/* search.c: calls `visit` on each node once, and looks inside those for which it says true. */
typedef bool ExprVisitor(void *context, const Expr *expr);
void visit_expr(Arena *arena, const Expr *expr, ExprVisitor *visit, void *context);
void visit_statements(const StatementList *list, void (*visit)(void *, const Statement *),
                      void *context);
bool is_in_scope(const Builder *builder,
                 const Expr *expr); /* every axis that it mentions is bound */

/* access.c */
Value *build_load(Builder *builder, const Access *access);

/* Whether a tensor's address is not NULL; with an `entry`, that of one of a table's tensors. */
Value *build_given(Builder *builder, const Param *tensor, const Expr *entry);

/* `value` for one side of a select, without the masks on fields that only the other side needs. */
Value *unmask_fields(Builder *builder, Value *value, Value *condition, bool truth);

/* Of a store or an atomic. Gives what an atomic with a local found. */
Value *build_store(Builder *builder, const Statement *statement);

/* Where a statement takes effect. Adds the axes that it covers. */
Value *build_mask(Builder *builder, const Statement *statement, AxisSet *axes);

/* 0 <= value < extent, for an extent that is not negative. */
Value *is_within(Graph *graph, Value *value, Value *extent);
Value *build_shared_tensor(Graph *graph, int64_t bytes);

/* coded.c: a code is an i32 or a u8. */
ScalarType held_type(ScalarType type);
Value *decode(Graph *graph, ScalarType type, Value *code);
Value *encode(Graph *graph, ScalarType type, Value *value);
Value *build_coded_cast(Graph *graph, Operation operation, ScalarType to, ScalarType from,
                        Value *value);

/* gather.c */
Value *build_gather(Builder *builder, const Expr *expr);

/* The elements of a tile at an offset along one axis: 0 or 1, plus twice the position along
 * another.
 */
Value *build_every_other(Graph *graph, Value *source, AxisSet axis, Value *offset);

/* check.c, lookup.c, random.c and scan.c */
void build_check(Builder *builder, const Statement *statement);
Value *build_lookup(Builder *builder, const Expr *expr);
Value *build_random_bits(Graph *graph, Value *seed, Value *offset, Value *index);
Value *build_scan(Builder *builder, const Expr *expr);

/* presence.c: something simpler that is the same wherever it can be seen. */
bool is_matrix_sum(const Expr *expr); /* one whose result could fill the tensor cores' tile */
Value *at_present_positions(Builder *builder, Value *value);

/* reduction.c */
Value *build_reduction(Builder *builder, const Expr *expr);

#endif
