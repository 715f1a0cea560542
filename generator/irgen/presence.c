/* Drops the guards that authors bring from CUDA and Triton. Only an axis's present positions are
 * ever seen, and at those it is below its end. So for m in M:
 *
 *     m < M  ->  true        m >= M  ->  false        min(m, M - 1), m % M, i64(i32(m))  ->  m
 *
 * A `min` spares a plain load its mask, so it goes only where it would hide a product's tiles from
 * the copy engines. */
#include "generator/irgen/builder.h"

static const Binding *binding_of(const Builder *builder, const Value *index) {
    FOR_EACH (const Binding, binding, builder->bindings) {
        if (binding->tile && binding->index == index)
            return binding;
    }
    return NULL;
}

/* Whether end <= limit + slack. */
static bool ends_by(Graph *graph, Value *end, Value *limit, int slack) {
    if (is_operation(end, OP_MIN) && end != limit)
        return ends_by(graph, end->operands[0], limit, slack) ||
               ends_by(graph, end->operands[1], limit, slack);
    if (!known_within(end, INT64_MIN / 4, INT64_MAX / 4) ||
        !known_within(limit, INT64_MIN / 4, INT64_MAX / 4))
        return end == limit;
    return binary(graph, OP_SUB, end, limit)->known.high <= slack;
}

bool is_matrix_sum(const Expr *expr) {
    enum { SHORTEST_SIDE = 8 };
    if (expr->kind != EXPR_REDUCE || expr->reduction != REDUCE_SUM)
        return false;
    int sides = 0;
    FOR_EACH (const Axis *const, axis, expr->varies)
        sides += (*axis)->tile >= SHORTEST_SIDE;
    return sides >= 2;
}

Value *at_present_positions(Builder *builder, Value *value) {
    Graph *graph = builder->graph;
    Value *narrow = is_operation(value, OP_CAST) ? value->operands[0] : value;
    if (value->type == TYPE_I64 && narrow->type == TYPE_I32 && is_operation(narrow, OP_CAST) &&
        binding_of(builder, narrow->operands[0]) &&
        known_within(narrow->operands[0], INT32_MIN, INT32_MAX))
        return narrow->operands[0];
    for (int side = 0; side < 2 && value->kind == VALUE_OPERATION && value->count == 2; side++) {
        const Binding *binding = binding_of(builder, value->operands[side]);
        Value *limit = value->operands[!side];
        Operation operation = value->operation;
        if (!binding || limit->axes || limit->type != TYPE_I64)
            continue;
        if ((operation == OP_LT || operation == OP_LE) &&
            ends_by(graph, binding->high, limit, (operation == OP_LE) != side))
            return boolean(graph, !side);
        if (operation == OP_MIN
                ? builder->sums_matrices && ends_by(graph, binding->high, limit, 1)
                : operation == OP_MOD && !side && known_non_negative(binding->origin) &&
                      ends_by(graph, binding->high, limit, 0))
            return binding->index;
    }
    return value;
}
