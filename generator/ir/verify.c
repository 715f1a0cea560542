#include "generator/ir/verify.h"

#include "generator/ir/engine.h"

typedef struct Verifier {
    Graph *graph;
    unsigned properties;
    ValueMap defined;  /* the ops so far, and the pure values found to be made of those */
    ValueMap laid_out; /* for a pure tile, the last layout in which it was found to be had */
    const char *fault;
} Verifier;

static bool require(Verifier *verifier, bool holds, const Value *value, const char *what) {
    if (!holds && !verifier->fault)
        verifier->fault =
            string_format(verifier->graph->arena, "`%s` of line %d %s",
                          value->kind == VALUE_OPERATION ? operation_spelling(value->operation)
                                                         : op_table[value->kind].name,
                          value->location ? value->location->line : 0, what);
    return holds;
}

/* ---- Arity and types ---- */

static bool has_type(const Value *value, const Value *operand, char letter) {
    if (op_has(operand, NO_RESULT) && operand->kind != VALUE_INSTRUCTION)
        return false;
    switch (letter) {
    case 'T': return operand->type == value->type && !op_has(operand, GIVES_CONTENTS);
    case 'b': return operand->type == TYPE_BOOL;
    case 'n': return type_is_integer(operand->type);
    case 'w': return operand->type == TYPE_I32;
    case 'm': return op_has(operand, GIVES_CONTENTS);
    default: return true;
    }
}

static bool has_operation_types(const Value *value) {
    const Value *a = value->operands[0], *b = value->operands[value->count - 1];
    if (operation_is_comparison(value->operation))
        return value->type == TYPE_BOOL && a->type == b->type;
    switch (value->operation) {
    case OP_WHERE:
        return a->type == TYPE_BOOL && value->operands[1]->type == value->type &&
               b->type == value->type;
    case OP_SHL:
    case OP_SHR: return a->type == value->type && type_is_integer(b->type);
    case OP_BITS: return type_bits(a->type) == type_bits(value->type);
    case OP_MUL_WIDE: return type_bits(a->type) == 32 && type_bits(value->type) == 64;
    case OP_CAST:
    case OP_CAST_TOWARD_ZERO:
    case OP_ENCODE_E2M1:
    case OP_ENCODE_E8M0:
    case OP_DECODE_E2M1:
    case OP_DECODE_E8M0:
    case OP_DOT4:
    case OP_DOT4_ADD:
    case OP_EXTRACT:
    case OP_PERMUTE16:
    case OP_PACK2:
    case OP_PACK4: return true;
    default: return a->type == value->type && b->type == value->type;
    }
}

static void check_signature(Verifier *verifier, const Value *value) {
    const char *signature = op_table[value->kind].signature;
    bool is_operation = value->kind == VALUE_OPERATION;
    int least = is_operation ? operation_operands(value->operation) : least_operands(value->kind);
    bool repeats = !is_operation && strchr(signature, '*');
    if (!require(verifier, value->count == least || (repeats && value->count > least), value,
                 "has the wrong number of operands"))
        return;
    for (int i = 0; i < value->count; i++) {
        signature += i && signature[1] != '*';
        require(verifier, has_type(value, value->operands[i], *signature), value,
                "has an operand of the wrong type");
    }
    require(verifier, !is_operation || has_operation_types(value), value,
            "has an operand of the wrong type");
    Attribute attribute = op_table[value->kind].attribute;
    require(verifier, attribute == WITH_NOTHING || value->attribute || op_has(value, OWNED), value,
            "lacks its attribute");
    require(verifier, value->buffer || !op_has(value, GIVES_CONTENTS), value, "lacks its buffer");
    require(verifier, op_has(value, value->pinned ? PINNED | OWNED : PURE), value,
            "is pinned when it should not be, or the other way round");
}

/* ---- Operands ---- */

static bool is_available(Verifier *verifier, Value *value) {
    if (!region_contains(value->scope, verifier->graph->current))
        return false;
    if (op_has(value, OWNED))
        return value->kind == VALUE_COUNTER || value->kind == VALUE_CARRIED ||
               value_map_get(&verifier->defined, defining_op(value));
    if (value->pinned || value_map_get(&verifier->defined, value))
        return value_map_get(&verifier->defined, value);
    check_signature(verifier, value);
    for (int i = 0; i < value->count; i++) {
        if (!is_available(verifier, value->operands[i]))
            return false;
        require(verifier, !(verifier->properties & DOTS_AWAITED) || !is_pending(value->operands[i]),
                value, "reads an accumulator before its wait");
    }
    value_map_set(&verifier->defined, value, value);
    return true;
}

static bool is_in_layout(Verifier *verifier, Value *value, const Layout *layout) {
    if (!value->axes || op_has(value, GIVES_CONTENTS))
        return true;
    if (value->pinned)
        return value->layout && layouts_agree(value->layout, layout, value->axes);
    const Layout *known = value_map_get(&verifier->laid_out, value);
    for (int i = 0; i < value->count && !(known && layouts_agree(known, layout, value->axes));
         i++) {
        if (!is_in_layout(verifier, value->operands[i], layout))
            return false;
    }
    value_map_set(&verifier->laid_out, value, (void *)layout);
    return true;
}

static void check_dot_operand(Verifier *verifier, const Value *dot, int index) {
    const MmaEngine *engine = dot->dot->engine;
    const Value *operand = dot->operands[index];
    unsigned spaces[] = {1U << engine->accumulator, engine->a, engine->b, engine->scales,
                         engine->scales};
    require(verifier, spaces[index] & 1U << space_of(operand), dot,
            "has an operand in a space that its engine does not take");
}

static Value *check_operand(void *context, Value *user, int index) {
    Verifier *verifier = context;
    Value *operand = user->operands[index];
    if (op_has(user, OWNED) && !index)
        check_signature(verifier, user);
    if (verifier->fault || !require(verifier, is_available(verifier, operand), user,
                                    "uses what is not yet defined, or out of scope"))
        return operand;
    const Layout *layout = operand_layout(user, index);
    if (verifier->properties & LAYOUTS_AGREE)
        require(verifier,
                !operand->axes || op_has(operand, GIVES_CONTENTS) ||
                    (layout && is_in_layout(verifier, operand, layout)),
                user, "has an operand in another layout");
    if (verifier->properties & SPACES_AGREE && user->kind == VALUE_DOT && user->dot->engine)
        check_dot_operand(verifier, user, index);
    bool takes_pending = !index ? user->kind == VALUE_DOT || user->kind == VALUE_DOT_WAIT
                                : user->kind == VALUE_CARRIED;
    require(verifier,
            !(verifier->properties & DOTS_AWAITED) || takes_pending || !is_pending(operand), user,
            "reads an accumulator before its wait");
    return operand;
}

/* ---- Ops ---- */

static void check_axes(Verifier *verifier, const Value *op) {
    AxisSet covered = op->axes;
    if (op_table[op->kind].attribute == WITH_REDUCER)
        covered |= op->reducer->axes;
    if (op->kind == VALUE_DOT)
        covered |= op->dot->summed | op->dot->runs;
    if (op->kind == VALUE_ADDRESS || op->kind == VALUE_SHARED_LOAD ||
        op->kind == VALUE_MOVE_SIGNS || op->kind == VALUE_RESHAPE)
        return;
    for (int i = 0; i < op->count; i++)
        require(verifier, !(op->operands[i]->axes & ~covered), op,
                "has an operand that varies along another axis");
}

static void check_properties(Verifier *verifier, const Value *op) {
    unsigned holds = verifier->properties;
    const Buffer *buffer = op->buffer;
    require(verifier,
            !(holds & REDUCTIONS_EXPANDED && op->kind == VALUE_REDUCE) &&
                !(holds & GRID_MAPPED && op->kind == VALUE_GRID),
            op, "should be gone by now");
    if (holds & LAYOUTS_ASSIGNED) {
        require(verifier, op->layout || !op->axes || !op_has(op, HAS_LAYOUT), op, "has no layout");
        require(verifier, op->kind != VALUE_DOT || op->dot->engine, op, "has no engine");
    }
    if (holds & COPIES_PLANNED && op->kind == VALUE_SHARED_STORE &&
        require(verifier, buffer->copy, op, "has no engine"))
        require(verifier, !(holds & DOTS_AWAITED && buffer->copy->asynchronous), op,
                "should be gone by now");
    if (holds & BUFFERS_PLACED && buffer) {
        int alignment = buffer->swizzle_width ? buffer->swizzle_width << SWIZZLE_ROW_BITS : 1;
        require(verifier, buffer->swizzle.element_bytes && buffer->offset % alignment == 0, op,
                "has a buffer that is not placed");
    }
}

static void check_op(void *context, Value *op) {
    Verifier *verifier = context;
    Region *region = verifier->graph->current;
    require(verifier, op->scope == region, op, "stands outside its scope");
    require(verifier, !value_map_get(&verifier->defined, op), op, "stands in two places");
    require(verifier,
            op->kind != VALUE_FILTER ||
                (!region->ops.count && region->owner && region->owner->kind == VALUE_LOOP),
            op, "is not the first in a loop");
    check_signature(verifier, op);
    if (!verifier->fault) {
        check_axes(verifier, op);
        check_properties(verifier, op);
    }
    value_map_set(&verifier->defined, op, op);
    append_op(verifier->graph, region, op);
}

const char *verify_graph(Graph *graph, unsigned properties) {
    Verifier verifier = {
        graph, properties, {.arena = graph->arena}, .laid_out.arena = graph->arena};
    const Location *location = graph->location; /* which the next pass may give to its values */
    rewrite_graph(graph, &(Rewriter){check_operand, check_op, &verifier});
    graph->location = location;
    return verifier.fault;
}
