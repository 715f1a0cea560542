#include "generator/perf/values.h"

/* For one question, since a DAG may be huge as a tree. A reduction's terms each have their own. */
enum { MOST_NODES = 1000, LONGEST_REDUCTION = 1 << 16 };

static const Known unknown = {.knowledge = NOT_KNOWN}, varying = {.knowledge = KNOWN_TO_VARY};

static Binding *find_binding(const Values *values, const void *name) {
    for (int i = values->bindings.count - 1; i >= 0; i--)
        if (values->bindings.items[i].name == name)
            return &values->bindings.items[i];
    return NULL;
}

void bind_known(Values *values, const void *axis_or_local, Known value) {
    Binding *binding = find_binding(values, axis_or_local);
    if (binding)
        binding->value = value;
    else
        VEC_PUSH(values->arena, &values->bindings, (Binding){axis_or_local, value});
}

bool has_given_contents(const Values *values, const Access *access) {
    return access->tensor->kind == PARAM_IN && values->arguments[access->tensor->index].bytes;
}

static Known exactly(Constant value) {
    return (Known){KNOWN_EXACTLY, value, value};
}

static Known evaluate_node(Values *values, const Expr *expr, int *budget);

/* Outside its tensor, a load gives 0. */
static Known load(Values *values, const Access *access, int *budget) {
    if (!has_given_contents(values, access) ||
        (type_is_packed(access->type) && access->field_indices.count))
        return unknown;
    const Param *tensor = access->tensor;
    int64_t offset = access->field_offset;
    for (int i = 0; i < access->subscripts.count + access->field_indices.count; i++) {
        bool is_field = i >= access->subscripts.count;
        const FieldIndex *field =
            is_field ? &access->field_indices.items[i - access->subscripts.count] : NULL;
        Known index =
            evaluate_node(values, field ? field->index : access->subscripts.items[i], budget);
        Known extent = field ? known_range(field->extent, field->extent)
                             : evaluate_node(values, tensor->shape.items[i], budget);
        Known stride = field ? known_range(field->stride_bytes, field->stride_bytes)
                             : evaluate_node(values, tensor->strides.items[i], budget);
        if (index.knowledge || extent.knowledge || stride.knowledge)
            return unknown;
        if (index.low.integer < 0 || index.low.integer >= extent.low.integer)
            return exactly((Constant){0});
        offset += index.low.integer * stride.low.integer * (field ? 1 : tensor->type.bytes);
    }
    return exactly(scalar_read(access->type, values->arguments[tensor->index].bytes + offset));
}

/* Of integers along one axis of its own, as in a search through a tensor of offsets. */
static Known reduce(Values *values, const Expr *expr, int *budget) {
    const Axis *axis = expr->binders.items[0].axis;
    const Expr *term = expr->operands[0];
    if (expr->binders.count > 1 || !expr->binders.items[0].fresh || type_is_float(term->type))
        return unknown;
    Known low = evaluate_node(values, axis->low, budget),
          high = evaluate_node(values, axis->high, budget);
    double length = (double)high.low.integer - (double)low.low.integer;
    if (low.knowledge || high.knowledge || length > LONGEST_REDUCTION ||
        (length <= 0 && expr->reduction != REDUCE_SUM))
        return unknown;
    bool wants_least = expr->reduction == REDUCE_MIN || expr->reduction == REDUCE_ARGMIN;
    int64_t best = 0, place = 0;
    uint64_t sum = 0;
    for (int64_t at = low.low.integer; at < high.low.integer; at++) {
        bind_known(values, axis, known_range(at, at));
        Known each = known_value(values, term);
        if (each.knowledge)
            return unknown;
        sum += (uint64_t)each.low.integer;
        if (at == low.low.integer ||
            (wants_least ? each.low.integer < best : each.low.integer > best)) {
            best = each.low.integer;
            place = at;
        }
    }
    int64_t result = expr->reduction == REDUCE_SUM      ? (int64_t)sum
                     : expr->reduction >= REDUCE_ARGMAX ? place
                                                        : best;
    return exactly(constant_convert(expr->type, TYPE_I64, (Constant){.integer = result}));
}

/* These are monotonic in each operand, so their extremes lie at the corners. */
static Known operate_on_ranges(const Expr *expr, const ScalarType *types, const Known *operands) {
    Operation operation = expr->operation;
    bool has_divisor = operands[1].knowledge == KNOWN_EXACTLY && operands[1].low.integer > 0;
    if (!type_is_integer(expr->type) || !type_is_integer(types[0]))
        return varying;
    if (operation == OP_MOD && has_divisor)
        return known_range(0, operands[1].low.integer - 1);
    if (operation != OP_ADD && operation != OP_SUB && operation != OP_MUL && operation != OP_NEG &&
        operation != OP_MIN && operation != OP_MAX && operation != OP_CAST &&
        !(has_divisor && (operation == OP_DIV || operation == OP_CEIL_DIV || operation == OP_SHR)))
        return varying;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int corner = 0; corner < 4; corner++) {
        Constant result = {0}, sides[3] = {corner & 1 ? operands[0].high : operands[0].low,
                                           corner & 2 ? operands[1].high : operands[1].low};
        operation_fold(operation, expr->type, types, sides, &result);
        low = result.integer < low ? result.integer : low;
        high = result.integer > high ? result.integer : high;
    }
    return known_range(low, high);
}

static Known operate(Values *values, const Expr *expr, int *budget) {
    Known operands[3] = {{0}};
    Constant constants[3] = {{0}}, result;
    ScalarType types[3] = {0};
    Knowledge least = KNOWN_EXACTLY;
    for (int i = 0; i < operation_operands(expr->operation); i++) {
        operands[i] = evaluate_node(values, expr->operands[i], budget);
        if (expr->operation == OP_WHERE && !operands[0].knowledge)
            return evaluate_node(values, expr->operands[operands[0].low.integer ? 1 : 2], budget);
        types[i] = expr->operands[i]->type;
        constants[i] = operands[i].low;
        least = operands[i].knowledge > least ? operands[i].knowledge : least;
    }
    if (least == KNOWN_RANGE)
        return operate_on_ranges(expr, types, operands);
    return least ? (Known){.knowledge = least}
           : operation_fold(expr->operation, expr->type, types, constants, &result)
               ? exactly(result)
               : unknown;
}

static Known evaluate_node(Values *values, const Expr *expr, int *budget) {
    values->steps++;
    if (--*budget < 0)
        return unknown;
    switch (expr->kind) {
    case EXPR_CONSTANT:
    case EXPR_SMS:
    case EXPR_PARAM: return exactly(evaluate_constant(expr, values->arguments));
    case EXPR_GIVEN: return known_range(1, 1); /* a workload has all its tensors */
    case EXPR_LOAD: return load(values, expr->access, budget);
    case EXPR_OPERATION: return operate(values, expr, budget);
    case EXPR_REDUCE: return reduce(values, expr, budget);
    default: break;
    }
    /* Whatever its tiles, an axis's first and last are taken to be its own position. */
    const Binding *binding =
        find_binding(values, expr->kind == EXPR_LOCAL ? (const void *)expr->local : expr->axis);
    return binding ? binding->value : unknown;
}

Known known_value(Values *values, const Expr *expr) {
    int budget = MOST_NODES;
    return evaluate_node(values, expr, &budget);
}
