/* Builds expressions. */
#include "generator/irgen/builder.h"

#include <math.h>

void forget_exprs(Builder *builder, int keep) {
    while (builder->built.count > keep)
        pointer_put(&builder->exprs, builder->built.items[--builder->built.count], NULL);
}

void check_tile_size(Builder *builder, AxisSet axes, const Location *location) {
    int bits = count_axis_bits(&builder->graph->axes, axes);
    if (bits > MAX_TILE_BITS)
        unit_fail(builder->unit, location, "use smaller tiles",
                  "this value has 2^%d elements in each block; the most is 2^%d", bits,
                  MAX_TILE_BITS);
}

/* Whether multiplying by the reciprocal, which the host works out, is within 2 ulp. */
static bool has_safe_reciprocal(const Value *divisor) {
    if (is_constant(divisor))
        return fabs(divisor->constant.real) > 1e-30 && fabs(divisor->constant.real) < 1e30;
    return divisor->launch_invariant && is_operation(divisor, OP_CAST) &&
           type_is_integer(divisor->operands[0]->type);
}

static Value *build_operation(Builder *builder, const Expr *expr) {
    Graph *graph = builder->graph;
    Operation operation = expr->operation;
    Value *operands[4] = {0};
    for (int i = 0; i < operation_operands(operation); i++)
        operands[i] = build_expr(builder, expr->operands[i]);
    for (int side = 1; operation == OP_WHERE && side < 3; side++)
        operands[side] = unmask_fields(builder, operands[side], operands[0], side == 1);
    ScalarType from = expr->operands[0]->type;
    if ((operation == OP_CAST || operation == OP_BITS) &&
        (type_is_coded(expr->type) || type_is_coded(from)))
        return build_coded_cast(graph, operation, expr->type, from, operands[0]);
    if (operation == OP_BYTE_PERM) /* a nibble's top bit would make prmt spread a sign */
        return ternary(graph, OP_PERMUTE, operands[0], operands[1],
                       with_integer(graph, OP_AND, operands[2], 0x7777));
    if (operation == OP_SHR && known_within(operands[1], 0, 63) && is_constant(operands[1]))
        operands[1] = cast(graph, TYPE_I32, operands[1]); /* so k >> 5 and k / 32 are one value */
    if (operation == OP_RANDOM_BITS)
        return build_random_bits(graph, operands[0], operands[1], operands[2]);
    if (expr->type == TYPE_F32 && operation == OP_DIV && !operands[0]->launch_invariant &&
        has_safe_reciprocal(operands[1]))
        return binary(graph, OP_MUL, operands[0],
                      binary(graph, OP_DIVIDE, real(graph, TYPE_F32, 1), operands[1]));
    return at_present_positions(builder,
                                operate(graph, operation, held_type(expr->type), operands));
}

static Value *build_last(Graph *graph, const Binding *binding) {
    Value *end = with_integer(graph, OP_ADD, binding->origin, binding->axis->tile);
    if (binding->origin->known.high > INT64_MAX - binding->axis->tile) { /* that sum may wrap */
        Value *left = cast(graph, TYPE_U64, binary(graph, OP_SUB, binding->high, binding->origin));
        left = cast(graph, TYPE_I64, with_integer(graph, OP_MIN, left, binding->axis->tile));
        end = binary(graph, OP_MIN, binary(graph, OP_ADD, binding->origin, left), binding->high);
    } else if (!is_number(binding->present, 1)) {
        end = binary(graph, OP_MIN, end, binding->high);
    }
    Value *last = with_integer(graph, OP_SUB, end, 1);
    return known_less(binding->origin, binding->high)
               ? position(graph, last, binding->origin, binding->high)
               : last;
}

static Value *build_node(Builder *builder, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return constant_value(builder->graph, held_type(expr->type), expr->constant);
    case EXPR_PARAM:
    case EXPR_SMS:
    case EXPR_ADDRESS: return param_value(builder->unit, expr->param);
    case EXPR_GIVEN: return build_given(builder, expr->param, expr->operands[0]);
    case EXPR_GATHER: return build_gather(builder, expr);
    case EXPR_LOOKUP: return build_lookup(builder, expr);
    case EXPR_SCAN: return build_scan(builder, expr);
    case EXPR_AXIS: return find_binding(builder, expr->axis)->index;
    case EXPR_FIRST: return find_binding(builder, expr->axis)->origin;
    case EXPR_LAST: return build_last(builder->graph, find_binding(builder, expr->axis));
    case EXPR_LOCAL: return ((Variable *)pointer_get(&builder->locals, expr->local))->value;
    case EXPR_LOAD: return build_load(builder, expr->access);
    case EXPR_OPERATION: return build_operation(builder, expr);
    case EXPR_REDUCE: return build_reduction(builder, expr);
    }
    return NULL;
}

Value *build_expr(Builder *builder, const Expr *expr) {
    Value *value = pointer_get(&builder->exprs, expr);
    if (value)
        return value;
    const Location *outer = builder->graph->location;
    builder->graph->location = expr->location.source ? &expr->location : outer;
    value = build_node(builder, expr);
    check_tile_size(builder, value->axes, builder->graph->location);
    builder->graph->location = outer;
    pointer_put(&builder->exprs, expr, value);
    VEC_PUSH(builder->graph->arena, &builder->built, expr);
    return value;
}
