#include "generator/transforms/canonical/absent.h"

#include "generator/analysis/affine.h"

#include <math.h>

enum { DEEPEST = 10 };

static Value *zero_within(Graph *graph, Value *value, Value *condition, bool remask, int depth) {
    if (is_number(value, 0) ||
        (value->kind == VALUE_LOAD && implies(graph, value->operands[AT_MASK], condition)))
        return value;
    if (value->pinned || depth == DEEPEST || (condition->axes & ~value->axes))
        return NULL;
    Value *operands[4] = {0};
    for (int i = 0; i < value->count; i++)
        operands[i] = value->operands[i];
    if (value->kind == VALUE_LOAD && remask) {
        operands[AT_MASK] = conjoin(graph, operands[AT_MASK], condition);
        return rebuild(graph, value, operands);
    }
    Operation operation = value->kind == VALUE_OPERATION ? value->operation : OP_COUNT;
    if (operation == OP_DECODE_E8M0) { /* which is never 0, but is then no NaN either */
        Value *code = zero_within(graph, operands[0], condition, remask, depth + 1);
        return code ? where(graph, condition, rebuild(graph, value, &code),
                            integer(graph, value->type, 0))
                    : NULL;
    }
    if (operation == OP_WHERE && is_number(operands[2], 0) &&
        is_operation(operands[1], OP_DECODE_E8M0)) {
        Value *inner = zero_within(graph, operands[1], condition, remask, depth + 1);
        return inner && is_operation(inner, OP_WHERE)
                   ? where(graph, conjoin(graph, operands[0], condition), inner->operands[1],
                           operands[2])
                   : NULL;
    }
    if (operation == OP_DECODE_E2M1 || operation == OP_AND || operation == OP_SHR) {
        operands[0] = zero_within(graph, operands[0], condition, remask, depth + 1);
        return operands[0] ? rebuild(graph, value, operands) : NULL;
    }
    bool keeps_zero = operation == OP_CAST || operation == OP_TF32 || operation == OP_NEG ||
                      operation == OP_ABS || operation == OP_ADD || operation == OP_SUB ||
                      operation == OP_MUL || operation == OP_FMA || operation == OP_DOT4;
    for (int i = 0; keeps_zero && i < value->count; i++) {
        /* 0 times any integer or finite constant is 0. */
        bool harmless = i == 1 && (operation == OP_MUL || operation == OP_DOT4) &&
                        (type_is_integer(value->type) ||
                         (is_constant(operands[i]) && isfinite(operands[i]->constant.real)));
        Value *zeroed = zero_within(graph, operands[i], condition, remask, depth + 1);
        keeps_zero = zeroed || harmless;
        operands[i] = zeroed ? zeroed : operands[i];
    }
    return keeps_zero ? rebuild(graph, value, operands) : NULL;
}

Value *zero_by_masks(Graph *graph, Value *value, Value *condition, bool remask) {
    return is_number(condition, 1) ? value : zero_within(graph, value, condition, remask, 0);
}

Value *zero_unless(Graph *graph, Value *value, Value *condition) {
    Value *zeroed = zero_by_masks(graph, value, condition, true);
    if (zeroed)
        return zeroed;
    /* Select before narrowing, so that pairs can still be rounded and packed in one instruction. */
    if (is_operation(value, OP_CAST) &&
        type_bytes(value->operands[0]->type) > type_bytes(value->type))
        return cast(graph, value->type, zero_unless(graph, value->operands[0], condition));
    return where(graph, condition, value, integer(graph, value->type, 0));
}

/* Whether `iota < length` says that a subscript is below its extent. */
static bool repeats_bound(Graph *graph, const Transfer *transfer, const Value *condition) {
    for (int i = 0; i < transfer->subscripts.count; i++) {
        Value *subscript = transfer->subscripts.items[i];
        Value *origin = subscript->axes == condition->axes
                            ? tile_origin(graph, subscript, subscript->axes)
                            : NULL;
        if (origin && known_non_negative(origin) &&
            binary(graph, OP_SUB, transfer->shape.items[i], origin) == condition->operands[1])
            return true;
    }
    return false;
}

Value *as_masked_load(Graph *graph, Value *value) {
    Value *select = is_operation(value, OP_CAST) ? value->operands[0] : value;
    if (!is_operation(select, OP_WHERE) || !is_number(select->operands[2], 0))
        return value;
    Value *masked = select->operands[1];
    const Value *load = is_operation(masked, OP_CAST) ? masked->operands[0] : masked;
    if (load->kind != VALUE_LOAD || select->axes != load->axes)
        return value;
    ValueList rest =
        list_conjuncts(graph, mask_without(graph, select->operands[0], load->operands[AT_MASK]));
    FOR_EACH (Value *, item, rest) {
        Value *end = *item;
        if (!is_operation(end, OP_LT) || end->operands[0]->kind != VALUE_IOTA ||
            end->operands[1]->axes)
            return value;
        if (masked && !repeats_bound(graph, load->transfer, end))
            masked = zero_by_masks(graph, masked, end, true);
    }
    return masked ? cast(graph, value->type, masked) : value;
}
