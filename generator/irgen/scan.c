/* Builds scans and sorts.
 *
 * A tile's absent positions come after its present ones, so a scan needs no mask. A sort orders
 * integer keys, and gives absent positions the highest. `argsort` puts the position under the key,
 * which makes it stable and leaves no two keys equal. */
#include "generator/irgen/builder.h"

static Value *along(Graph *graph, ValueKind kind, Operation operation, AxisSet axis, Value *first,
                    Value *second) {
    Reducer *reducer = NEW(graph->arena, Reducer);
    *reducer = (Reducer){.operation = operation, .axes = axis};
    Value *last = second ? second : first;
    return pinned_value(graph,
                        (Value){kind, last->type, .reducer = reducer,
                                .axes = first->axes | last->axes | axis,
                                .operands = (Value *[]){first, last}, .count = second ? 2 : 1});
}

/* ---- Sorts ---- */

/* Between a float's bits and its place among the integers, either way. The zeros share a place. */
static Value *reflected(Graph *graph, Value *bits) {
    Value *lowest = constant_value(graph, bits->type, type_lowest(bits->type));
    return where(graph, with_integer(graph, OP_LT, bits, 0), binary(graph, OP_SUB, lowest, bits),
                 bits);
}

/* The highest key is a NaN's, and turns back into one. */
static Value *key_of(Graph *graph, Value *value, Value *present) {
    if (type_is_float(value->type)) {
        present = binary(graph, OP_AND, present, binary(graph, OP_EQ, value, value));
        value = reflected(graph,
                          reinterpret(graph, value->type == TYPE_F32 ? TYPE_I32 : TYPE_I64, value));
    }
    return where(graph, present, value, identity_of(graph, OP_MIN, value->type));
}

static Value *sorted(Builder *builder, AxisSet axis, Value *key, Value *positions) {
    Graph *graph = builder->graph;
    FOR_EACH (Value *, item, builder->sorted) {
        Value *sort = *item;
        if (sort->operands[0] == key && sort->count == (positions ? 2 : 1) &&
            sort->reducer->axes == axis && region_contains(sort->scope, graph->current))
            return sort;
    }
    Value *sort = along(graph, VALUE_SORT, OP_MIN, axis, key, positions);
    sort->constant.integer = count_axis_bits(&graph->axes, axis);
    VEC_PUSH(graph->arena, &builder->sorted, sort);
    return sort;
}

/* A key of 32 bits and its position make one of 64. */
static Value *sorted_with_positions(Builder *builder, const Binding *binding, Value *key) {
    Graph *graph = builder->graph;
    ScalarType wide = type_is_signed(key->type) ? TYPE_I64 : TYPE_U64;
    Value *both = binary(graph, OP_OR, with_integer(graph, OP_SHL, cast(graph, wide, key), 32),
                         cast(graph, wide, binding->offset));
    return sorted(builder, binding->tile, both, NULL);
}

static Value *build_argsort(Builder *builder, const Binding *binding, Value *value) {
    Graph *graph = builder->graph;
    Value *key = key_of(graph, value, binding->present);
    Value *positions =
        type_bytes(key->type) == 4
            ? cast(graph, TYPE_I32, sorted_with_positions(builder, binding, key))
            : sorted(builder, binding->tile, key, cast(graph, TYPE_I32, binding->offset));
    positions = with_integer(graph, OP_AND, positions, binding->axis->tile - 1);
    return binary(graph, OP_ADD, binding->origin, cast(graph, TYPE_I64, positions));
}

/* Where the pass also wants an order along the axis, that is most likely this one's. */
static Value *build_sort(Builder *builder, const Binding *binding, Value *value) {
    Graph *graph = builder->graph;
    Value *key = key_of(graph, value, binding->present);
    if (type_bytes(key->type) == 4 && pointer_get(&builder->ranked, binding->axis))
        key = cast(graph, key->type,
                   with_integer(graph, OP_SHR, sorted_with_positions(builder, binding, key), 32));
    else
        key = sorted(builder, binding->tile, key, NULL);
    return type_is_float(value->type) ? reinterpret(graph, value->type, reflected(graph, key))
                                      : key;
}

/* ---- Any of them ---- */

Value *build_scan(Builder *builder, const Expr *expr) {
    static const Operation operations[] = {
        [SCAN_SUM] = OP_ADD, [SCAN_MAX] = OP_MAX, [SCAN_MIN] = OP_MIN, [SCAN_LINEAR] = OP_FMA};
    Value *first = build_expr(builder, expr->operands[0]);
    Value *second = expr->operands[1] ? build_expr(builder, expr->operands[1]) : NULL;
    const Binding *binding = find_binding(builder, expr->binders.items[0].axis);
    if (!binding->tile)
        return expr->scan == SCAN_ARGSORT ? binding->origin : second ? second : first;
    switch (expr->scan) {
    case SCAN_SORT: return build_sort(builder, binding, first);
    case SCAN_ARGSORT: return build_argsort(builder, binding, first);
    default:
        return along(builder->graph, VALUE_SCAN, operations[expr->scan], binding->tile, first,
                     second);
    }
}
