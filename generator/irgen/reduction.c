/* Builds reductions.
 *
 * `sum[k in K by BK](e)` is just the loop that a spec could write itself, with `total += sum[k](e)`
 * as its body. argmax is a max, then the least index at which it was reached. */
#include "generator/irgen/builder.h"

enum { RECENT_REDUCTIONS = 256 }; /* an older one is made again rather than looked for */

/* The loops of one reduction, open while its terms are built. */
typedef struct Nest {
    Builder *builder;
    Graph *graph;
    ValueList loops;
    VEC(Binding) bindings;
    AxisSet axes;
} Nest;

/* An inner reduction that does not depend on this one is built before its loops. */
static bool hoist_reduction(void *context, const Expr *expr) {
    Builder *builder = context;
    if ((expr->kind != EXPR_REDUCE && expr->kind != EXPR_SCAN) || !is_in_scope(builder, expr))
        return true;
    build_expr(builder, expr);
    return false;
}

static void add_binding(Nest *nest, Binding binding) {
    VEC_PUSH(nest->graph->arena, &nest->bindings, binding);
    nest->axes |= binding.tile;
}

static Value *add_loop(Nest *nest, const char *name, Value *low, Value *high, int64_t step) {
    Value *loop = open_loop(nest->graph, name, low, high, step);
    VEC_PUSH(nest->graph->arena, &nest->loops, loop);
    return loop->control->counter;
}

static void open_nested(Nest *nest, const Expr *expr) {
    Builder *builder = nest->builder;
    FOR_EACH (const Binder, binder, expr->binders) {
        const Axis *axis = binder->axis;
        if (!binder->fresh) {
            add_binding(nest, *find_binding(builder, axis));
            continue;
        }
        Range range = build_range(builder, axis);
        Value *origin = range.single
                            ? range.low
                            : add_loop(nest, axis->name, range.low, range.high, range.step);
        add_binding(nest, bind_axis(builder, axis, range, origin));
    }
}

/* The binders of a product become one loop, so that its pipeline fills only once. False where they
 * are not worth it, or their ranges are not launch-invariant. */
static bool open_flattened(Nest *nest, const Expr *expr) {
    Builder *builder = nest->builder;
    Graph *graph = nest->graph;
    int count = expr->binders.count, loops = 0;
    if (count < 2 || expr->varies.count < 2 || expr->operands[0]->kind != EXPR_OPERATION)
        return false;
    Range *ranges = NEW_ARRAY(graph->arena, Range, count);
    Value *zero = integer(graph, TYPE_I64, 0), *total = integer(graph, TYPE_I64, 1);
    for (int i = 0; i < count; i++) {
        const Binder *binder = &expr->binders.items[i];
        if (!binder->fresh)
            continue;
        if (!is_in_scope(builder, binder->axis->low) || !is_in_scope(builder, binder->axis->high))
            return false;
        ranges[i] = build_range(builder, binder->axis);
        if (!ranges[i].single)
            total = binary(graph, OP_MUL, total, count_steps(graph, ranges[i]));
        loops += !ranges[i].single;
    }
    if (loops < 2 || !total->launch_invariant ||
        !unit_guard_range(builder->unit, total, 0, INDEX_LIMIT))
        return false;
    Value *number = add_loop(nest, VEC_LAST(expr->binders).axis->name, zero, total, 1);
    Value **steps = NEW_ARRAY(graph->arena, Value *, count);
    for (int i = count - 1; i >= 0; i--) {
        steps[i] = zero;
        if (expr->binders.items[i].fresh && !ranges[i].single) {
            Value *length = count_steps(graph, ranges[i]);
            steps[i] = --loops ? binary(graph, OP_MOD, number, length) : number;
            number = binary(graph, OP_DIV, number, length);
        }
    }
    for (int i = 0; i < count; i++) {
        const Binder *binder = &expr->binders.items[i];
        add_binding(nest, binder->fresh ? bind_step(builder, binder->axis, ranges[i], steps[i])
                                        : *find_binding(builder, binder->axis));
    }
    return true;
}

/* Threads a value through the nest's loops, and gives what the innermost one sees. */
static Value *carry_in(Nest *nest, Value *first, AxisSet axes) {
    FOR_EACH (Value *, loop, nest->loops)
        first = add_carried(nest->graph, *loop, first, axes);
    return first;
}

static Value *carry_out(Nest *nest, Value *carried, Value *next) {
    for (int i = 0; i < nest->loops.count; i++) {
        next = carry(nest->graph, carried, next);
        carried = carried->operands[0];
    }
    return next;
}

static void close_loops(Nest *nest) {
    while (nest->loops.count)
        close_control(nest->graph, nest->loops.items[--nest->loops.count]);
}

static Value *reduce_tile(Nest *nest, Operation operation, Value *terms, Value *mask) {
    Graph *graph = nest->graph;
    ValueList *earlier = &nest->builder->reduced;
    for (int i = earlier->count - 1; i >= 0 && earlier->count - i <= RECENT_REDUCTIONS; i--) {
        Value *reduce = earlier->items[i];
        if (reduce->reducer->operation == operation && reduce->reducer->axes == nest->axes &&
            reduce->operands[1] == terms && reduce->operands[2] == mask &&
            region_contains(reduce->scope, graph->current))
            return reduce;
    }
    check_tile_size(nest->builder, terms->axes | mask->axes | nest->axes, graph->location);
    Value *reduce = new_reduce(graph, operation, nest->axes, terms, mask);
    VEC_PUSH(graph->arena, earlier, reduce);
    return reduce;
}

/* A count of the positions that meet a condition is often a subscript, whose range then matters. */
static Value *bounded_sum(Graph *graph, Value *sum) {
    if (sum->reducer->operation != OP_ADD || sum->axes || !type_is_integer(sum->type) ||
        !known_within(sum->operands[1], 0, 1))
        return sum;
    Value *zero = integer(graph, sum->type, 0);
    int64_t most = (int64_t)1 << count_axis_bits(&graph->axes, sum->reducer->axes);
    return position(graph, sum, zero, integer(graph, sum->type, most + 1));
}

/* Over the tile, and then over the loops, which it closes. */
static Value *fold(Nest *nest, Operation operation, Value *terms, Value *mask) {
    Graph *graph = nest->graph;
    Value *tile = reduce_tile(nest, operation, terms, mask);
    Value *total = carry_in(nest, identity_of(graph, operation, tile->type), tile->axes);
    total = nest->loops.count ? carry_out(nest, total, binary(graph, operation, total, tile))
                              : bounded_sum(graph, tile);
    close_loops(nest);
    return total;
}

static Value *all_present(const Nest *nest) {
    Value *present = boolean(nest->graph, true);
    FOR_EACH (Binding, binding, nest->bindings)
        present = conjoin(nest->graph, present, binding->present);
    return present;
}

static Value *is_nan(Graph *graph, Value *value) {
    return type_is_float(value->type) ? binary(graph, OP_NE, value, value) : boolean(graph, false);
}

/* A value, where it was found, and whether there is one. */
typedef struct Candidate {
    Value *value, *index, *valid;
} Candidate;

/* The best of the tile's candidates, with the least index that has it, or the type's highest. */
static Candidate best_of_tile(Nest *nest, Operation operation, Candidate all) {
    Graph *graph = nest->graph;
    Value *best = reduce_tile(nest, operation, all.value, all.valid);
    Value *reached =
        binary(graph, OP_OR, binary(graph, OP_EQ, all.value, best), is_nan(graph, all.value));
    Value *none = identity_of(graph, OP_MIN, all.index->type);
    Value *least = reduce_tile(nest, OP_MIN, where(graph, reached, all.index, none), all.valid);
    return (Candidate){best, least, binary(graph, OP_NE, least, none)};
}

/* Closes the loops, and leaves at each position along `axes` the first best that passed through. */
static Candidate keep_best(Nest *nest, Operation operation, Candidate next, AxisSet axes) {
    Graph *graph = nest->graph;
    Value *value = next.value, *none = identity_of(graph, OP_MIN, TYPE_I64);
    Value *best = carry_in(nest, identity_of(graph, operation, value->type), axes);
    Value *origin = carry_in(nest, none, axes);
    Value *better =
        operation == OP_MAX ? binary(graph, OP_LT, best, value) : binary(graph, OP_LT, value, best);
    Value *first_nan =
        binary(graph, OP_AND, is_nan(graph, value), unary(graph, OP_NOT, is_nan(graph, best)));
    better = binary(graph, OP_OR, binary(graph, OP_OR, better, first_nan),
                    binary(graph, OP_EQ, origin, none));
    better = binary(graph, OP_AND, better, next.valid);
    best = carry_out(nest, best, where(graph, better, value, best));
    origin = carry_out(nest, origin, where(graph, better, next.index, origin));
    close_loops(nest);
    return (Candidate){best, origin, binary(graph, OP_NE, origin, none)};
}

/* Over loops, each position of the tile keeps its own best, and threads meet only at the end. A
 * tile too large to carry so is reduced in each iteration. The index counts from `base`. */
static Candidate find_best(Nest *nest, Operation operation, Value *values, Value **base) {
    enum { LARGEST_CARRIED_BITS = 13 };
    Graph *graph = nest->graph;
    const Binding *binding = nest->bindings.items;
    Candidate tile = {values, cast(graph, TYPE_I32, binding->offset), binding->present};
    AxisSet axes = values->axes | nest->axes;
    *base = nest->loops.count ? integer(graph, TYPE_I64, 0) : binding->origin;
    if (!nest->loops.count)
        return best_of_tile(nest, operation, tile);
    if (axes != nest->axes && count_axis_bits(&graph->axes, axes) > LARGEST_CARRIED_BITS) {
        tile = best_of_tile(nest, operation, tile);
        tile.index = binary(graph, OP_ADD, binding->origin, cast(graph, TYPE_I64, tile.index));
        return keep_best(nest, operation, tile, tile.value->axes | tile.index->axes);
    }
    tile.index = binding->origin;
    tile = keep_best(nest, operation, tile, axes);
    tile.index = binary(graph, OP_ADD, tile.index, binding->offset);
    return best_of_tile(nest, operation, tile);
}

static Value *build_index_of_best(Nest *nest, Operation operation, Value *values) {
    Graph *graph = nest->graph;
    const Binding *binding = nest->bindings.items;
    Value *low =
        nest->loops.count ? nest->loops.items[0]->control->counter->operands[0] : binding->origin;
    Value *base, *least = find_best(nest, operation, values, &base).index;
    Value *none = identity_of(graph, OP_MIN, least->type);
    Value *found = binary(graph, OP_ADD, base, cast(graph, TYPE_I64, least));
    /* Some position reaches the extreme, but loads and stores that go unmasked at this index must
     * not rest on that. */
    if (known_less(low, binding->high) && known_within(base, INT32_MIN, INT32_MAX)) {
        found = binary(graph, OP_MIN, found, with_integer(graph, OP_SUB, binding->high, 1));
        return position(graph, found, low, binding->high);
    }
    return where(graph, binary(graph, OP_EQ, least, none), integer(graph, TYPE_I64, -1), found);
}

/* One of a constant is there to order memory. */
static Value *reduce_across_cluster(Builder *builder, const Expr *expr) {
    static const Operation operations[] = {
        [REDUCE_SUM] = OP_ADD, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
    Graph *graph = builder->graph;
    Value *own = build_expr(builder, expr->operands[0]);
    if (expr->operands[0]->kind == EXPR_CONSTANT) {
        pinned_value(graph, (Value){.kind = VALUE_CLUSTER_BARRIER});
        return own;
    }
    Reducer *reducer = NEW(graph->arena, Reducer);
    reducer->operation = operations[expr->reduction];
    Buffer *buffer =
        new_plain_buffer(graph, CLUSTER_SLOTS + graph->cluster * type_bytes(own->type));
    buffer->whole_entry = true;
    return pinned_value(graph, (Value){VALUE_CLUSTER_REDUCE, own->type, .reducer = reducer,
                                       .buffer = buffer, OPERANDS(own)});
}

Value *build_reduction(Builder *builder, const Expr *expr) {
    Graph *graph = builder->graph;
    if (expr->binders.items->axis == builder->unit->pass->cluster_axis)
        return reduce_across_cluster(builder, expr);
    bool declares = false;
    FOR_EACH (const Binder, binder, expr->binders)
        declares |= binder->fresh;
    if (declares)
        visit_expr(graph->arena, expr->operands[0], hoist_reduction, builder);
    int bindings = builder->bindings.count, built = builder->built.count;
    Nest nest = {.builder = builder, .graph = graph};
    if (!open_flattened(&nest, expr))
        open_nested(&nest, expr);
    Value *terms = build_expr(builder, expr->operands[0]);
    builder->bindings.count = bindings;
    if (declares)
        forget_exprs(builder, built);
    switch (expr->reduction) {
    case REDUCE_SUM: return fold(&nest, OP_ADD, terms, all_present(&nest));
    case REDUCE_MAX: return fold(&nest, OP_MAX, terms, all_present(&nest));
    case REDUCE_MIN: return fold(&nest, OP_MIN, terms, all_present(&nest));
    case REDUCE_ARGMAX: return build_index_of_best(&nest, OP_MAX, terms);
    case REDUCE_ARGMIN: return build_index_of_best(&nest, OP_MIN, terms);
    }
    return NULL;
}
