/* Finds vectors by asking two questions of an offset and a mask, about a group of positions that
 * differ only in some low bits: by how much does the value change with each of those bits, and is
 * its value at the group's start a multiple of n?
 *
 * Where the answer turns on a dim or a pointer, it is "yes, provided that...". For a[m, k] the
 * offset m * K + k steps by 1, 2 and 4 with k0, k1 and k2, and starts at a multiple of 8 provided
 * that K is one. So the guards of a fast entry are exactly what its accesses need. */
#include "generator/analysis/vector.h"

#include "generator/analysis/compact.h"

enum { MOST_BITS = 4, FUEL = 2000 };

typedef struct Group {
    Unit *unit;
    Graph *graph;
    Bits bits;
    AxisSet axes;
    bool may_need, of_divisor, of_end, may_be_ragged, ragged;
    Value *last_stride; /* of the tensor, if that is not known and may well be 1 */
    ValueList needs;
    int fuel; /* values form a DAG, and these walks keep no memo */
} Group;

typedef struct Steps {
    int64_t by_bit[MOST_BITS];
} Steps;

/* ---- Is it a multiple? ---- */

static bool need(Group *group, Value *condition) {
    FOR_EACH (Value *, known, group->needs) {
        if (*known == condition)
            return true;
    }
    if (is_constant(condition) || !condition->launch_invariant || !group->may_need ||
        varies_with_invariant_dim(group->unit, condition))
        return is_number(condition, 1);
    VEC_PUSH(group->graph->arena, &group->needs, condition);
    return true;
}

static bool starts_at_multiple(Group *group, Value *value, int64_t n);

static bool already_multiple(Group *group, Value *value, int64_t n) {
    bool may_need = group->may_need;
    group->may_need = false;
    bool multiple = starts_at_multiple(group, value, n);
    group->may_need = may_need;
    return multiple;
}

/* A schedule under `when: C % 8 != 0` is there for every such C, and not just for the even ones. */
static bool is_said_to_be_uneven(const Group *group, Value *value) {
    enum { WIDEST = 1 << MOST_BITS };
    bool uneven = false;
    for (int n = 2; group->unit->schedule->when && n <= WIDEST; n *= 2)
        uneven |= with_integer(group->graph, OP_AND, value, n - 1)->known.low == 1;
    return uneven;
}

static bool need_multiple(Group *group, Value *value, int64_t n) {
    if (is_said_to_be_uneven(group, value))
        return false;
    Value *rest = with_integer(group->graph, OP_AND, value, n - 1);
    return need(group, with_integer(group->graph, OP_EQ, rest, 0));
}

/* The launcher cannot see into a table of pointers, so the block checks this one itself. */
static bool need_aligned_entry(Group *group, Value *load, int64_t n) {
    Graph *graph = group->graph;
    FOR_EACH (const Param *const, param, group->unit->kernel->params) {
        if ((*param)->table != load->transfer->tensor || !group->may_need)
            continue;
        Value *rest = with_integer(graph, OP_AND, cast(graph, TYPE_U32, load), n - 1);
        VEC_PUSH(graph->arena, &group->needs, with_integer(graph, OP_EQ, rest, 0));
        return true;
    }
    return false;
}

static bool product_is_multiple(Group *group, Value *product, int64_t n) {
    Value *a = product->operands[0], *b = product->operands[1];
    if (is_constant(b))
        return starts_at_multiple(group, a, n / (b->constant.integer & -b->constant.integer));
    if (already_multiple(group, a, n) || already_multiple(group, b, n))
        return true;
    if (product->launch_invariant)
        return need_multiple(group, product, n);
    return (a->launch_invariant || b->launch_invariant) &&
           starts_at_multiple(group, a->launch_invariant ? a : b, n);
}

static bool operation_is_multiple(Group *group, Value *value, int64_t n) {
    Value *a = value->operands[0], *b = value->operands[value->count - 1];
    switch (value->operation) {
    case OP_MUL: return product_is_multiple(group, value, n);
    case OP_CAST: return type_is_integer(a->type) && starts_at_multiple(group, a, n);
    case OP_NEG: return starts_at_multiple(group, a, n);
    case OP_WHERE:
        return starts_at_multiple(group, value->operands[1], n) && starts_at_multiple(group, b, n);
    case OP_ADD:
    case OP_SUB:
    case OP_MOD:
    case OP_MIN:
    case OP_MAX:
        /* N - 1 is refused rather than needed, as another access is likely to need N. */
        if (value->launch_invariant && !(value->operation == OP_ADD && is_constant(b)))
            break;
        return starts_at_multiple(group, b, n) && starts_at_multiple(group, a, n);
    case OP_AND:
        if (!value->launch_invariant)
            return starts_at_multiple(group, a, n);
        break;
    case OP_SHR:
        if (!value->launch_invariant)
            return is_constant(b) && known_within(b, 0, 16) &&
                   starts_at_multiple(group, a, n << b->constant.integer);
        break;
    default: break;
    }
    return value->launch_invariant && need_multiple(group, value, n);
}

static bool starts_at_multiple(Group *group, Value *value, int64_t n) {
    if (n <= 1 || known_multiple(value, n))
        return true;
    if (--group->fuel < 0 || n > 1 << 20)
        return false;
    switch (value->kind) {
    case VALUE_IOTA: {
        int in_group = 0;
        for (int i = 0; i < group->bits.count; i++)
            in_group += bit_is_in(group->bits.items[i], value->axes);
        return n <= 1 << in_group || in_group == count_axis_bits(&group->graph->axes, value->axes);
    }
    case VALUE_COUNTER:
        return value->constant.integer % n == 0 && starts_at_multiple(group, value->operands[0], n);
    case VALUE_POSITION: return starts_at_multiple(group, value->operands[0], n);
    case VALUE_OPERATION: return operation_is_multiple(group, value, n);
    case VALUE_LOAD: return need_aligned_entry(group, value, n);
    case VALUE_HOST:
    case VALUE_PARAM: return need_multiple(group, value, n);
    default: return false;
    }
}

/* ---- How does it step? ---- */

static bool is_level(const Steps *steps) {
    for (int i = 0; i < MOST_BITS; i++) {
        if (steps->by_bit[i])
            return false;
    }
    return true;
}

/* If the group only sets distinct low bits of the value, the power of two above those; else 0. */
static int64_t aligned_span(Group *group, Value *value, const Steps *steps) {
    int64_t all = 0;
    for (int i = 0; i < MOST_BITS; i++) {
        int64_t step = steps->by_bit[i];
        if (step && (!is_power_of_two(step) || step > 64 || (all & step)))
            return 0;
        all |= step;
    }
    int64_t span = (int64_t)2 << log2_of((uint64_t)all);
    return starts_at_multiple(group, value, span) ? span : 0;
}

/* Operations that are simple only on an aligned group: one operand steps, and the other is level.
 */
static bool aligned_steps(Group *group, Value *value, const Steps *operand, Steps *steps) {
    Graph *graph = group->graph;
    int side = is_level(&operand[0]);
    Value *other = value->operands[value->count > 1 ? !side : 0];
    if (!type_is_integer(other->type) || value->count > 2 || (!side && !is_level(&operand[1])))
        return false;
    Operation operation = value->operation;
    int64_t span = aligned_span(group, value->operands[side], &operand[side]);
    int64_t constant = other->constant.integer;
    if (span && (operation == OP_LT || operation == OP_LE)) {
        bool inclusive = (operation == OP_LE) != side;
        return starts_at_multiple(group, with_integer(graph, OP_ADD, other, inclusive), span);
    }
    if (!span || side)
        return false;
    if (operation == OP_DIV || operation == OP_MOD)
        group->of_divisor |= !already_multiple(group, other, span);
    if (operation == OP_DIV) /* a negative divisor steps just after a multiple, not at it */
        return starts_at_multiple(group, other, span) &&
               need(group, binary(graph, OP_LE, integer(graph, other->type, 0), other));
    for (int i = 0; i < MOST_BITS; i++) {
        int64_t step = operand[0].by_bit[i];
        steps->by_bit[i] = operation == OP_AND   ? step & constant
                           : operation == OP_SHR ? step >> (constant & 63)
                                                 : step;
    }
    if (operation == OP_MOD)
        return starts_at_multiple(group, other, span) &&
               need(group, binary(graph, OP_LT, integer(graph, other->type, 0), other));
    if (operation == OP_CAST)
        return type_is_integer(value->type);
    return is_constant(other) &&
           (operation == OP_AND || (operation == OP_SHR && known_within(other, 0, 31)));
}

static bool find_steps(Group *group, Value *value, Steps *steps) {
    *steps = (Steps){{0}};
    if (!(value->axes & group->axes))
        return true;
    if (value->pinned || --group->fuel < 0)
        return false;
    for (int i = 0; value->kind == VALUE_IOTA && i < group->bits.count; i++) {
        Bit bit = group->bits.items[i];
        steps->by_bit[i] = bit_is_in(bit, value->axes) ? 1 << bit_index(bit) : 0;
    }
    Steps operand[4] = {{{0}}};
    bool level = true;
    for (int i = 0; i < value->count; i++) {
        if (!find_steps(group, value->operands[i], &operand[i]))
            return false;
        level &= is_level(&operand[i]);
    }
    if (level || value->kind != VALUE_OPERATION)
        return level;
    const Value *last = value->operands[value->count - 1];
    int64_t first_factor = 1, second_factor = value->operation == OP_SUB ? -1 : 1;
    for (int side = 0; side < 2 && value->operation == OP_MUL; side++) {
        if (value->operands[side] != group->last_stride)
            continue;
        *steps = operand[!side];
        return need(group, with_integer(group->graph, OP_EQ, group->last_stride, 1));
    }
    if (value->operation == OP_MUL && is_constant(last) && known_within(last, -64, 64))
        first_factor = last->constant.integer;
    else if (value->operation != OP_ADD && value->operation != OP_SUB)
        return aligned_steps(group, value, operand, steps);
    for (int i = 0; i < MOST_BITS; i++) {
        steps->by_bit[i] =
            operand[0].by_bit[i] * first_factor + operand[1].by_bit[i] * second_factor;
        if (steps->by_bit[i] < -(1 << 20) || steps->by_bit[i] > 1 << 20)
            return false;
    }
    return true;
}

/* ---- Vectors ---- */

Value *likely_unit_stride(const Value *access) {
    const ValueList *strides = &access->transfer->strides;
    FOR_EACH (Value *const, stride, *strides) {
        if (is_number(*stride, 1))
            return NULL;
    }
    return strides->count && !is_constant(VEC_LAST(*strides)) ? VEC_LAST(*strides) : NULL;
}

static bool is_mask_level(Group *group, Value *mask) {
    ValueList conjuncts = list_conjuncts(group->graph, mask);
    FOR_EACH (Value *, item, conjuncts) {
        Value *conjunct = *item;
        bool is_end = is_operation(conjunct, OP_LT) && conjunct->operands[0]->kind == VALUE_IOTA &&
                      !conjunct->operands[1]->axes;
        int needs = group->needs.count;
        Steps steps;
        if (!find_steps(group, conjunct, &steps) || !is_level(&steps))
            return false;
        if (!is_end || needs == group->needs.count)
            continue;
        *(group->may_be_ragged ? &group->ragged : &group->of_end) = true;
        group->needs.count = group->may_be_ragged ? needs : group->needs.count;
    }
    return true;
}

static bool is_vector(Group *group, const Value *access, bool unaligned) {
    Steps steps;
    if (!find_steps(group, access->operands[AT_OFFSET], &steps))
        return false;
    for (int i = 0; i < group->bits.count; i++) {
        if (steps.by_bit[i] != 1 << i)
            return false;
    }
    int64_t length = 1 << group->bits.count;
    bool aligned = unaligned || (starts_at_multiple(group, access->operands[AT_OFFSET], length) &&
                                 starts_at_multiple(group, access->operands[AT_START],
                                                    length * type_bytes(access->type)));
    return aligned && is_mask_level(group, access->operands[AT_MASK]);
}

/* Tries the next bit of each axis as the vector's next. */
static bool grow_vector(Unit *unit, const Value *access, const Layout *layout, Vector *vector) {
    Bits candidates = axis_bits(&unit->graph->axes, access->operands[AT_OFFSET]->axes);
    for (int i = 0; i < candidates.count; i++) {
        Bit bit = candidates.items[i];
        bool next = bit_index(bit) == 0 || bits_find(&vector->bits, (Bit)(bit - 1)) >= 0;
        if (!next || bits_find(&vector->bits, bit) >= 0 || layout_find(layout, bit) >= 0)
            continue;
        Group group = {unit,
                       unit->graph,
                       vector->bits,
                       .may_need = !unit->plan->general,
                       .may_be_ragged =
                           unit->variant == VARIANT_RAGGED && access->transfer->subscripts.count,
                       .last_stride = likely_unit_stride(access),
                       .fuel = FUEL};
        bits_push(&group.bits, bit);
        for (int j = 0; j < group.bits.count; j++)
            group.axes |= only_axis(bit_axis(group.bits.items[j]));
        if (is_vector(&group, access, vector->unaligned)) {
            *vector = (Vector){group.bits,
                               group.needs,
                               group.of_divisor,
                               .of_end = group.of_end,
                               .unaligned = vector->unaligned,
                               .ragged = group.ragged};
            return true;
        }
    }
    return false;
}

static Vector grown_vector(Unit *unit, const Value *access, const Layout *layout, int most_bits,
                           bool unaligned) {
    Vector vector = {.unaligned = unaligned};
    int widest = unit->variant == VARIANT_NARROW && access->transfer->subscripts.count
                     ? VECTOR_BYTES / 2
                     : VECTOR_BYTES;
    while (vector.bits.count < most_bits &&
           type_bytes(access->type) << vector.bits.count < widest &&
           grow_vector(unit, access, layout, &vector))
        continue;
    return vector;
}

/* Only additions of floats come in vectors, and before sm_90 only pairs of f16. */
static int atomic_bits(Unit *unit, const Value *atomic) {
    if (atomic->kind != VALUE_ATOMIC || atomic->transfer->operation != OP_ADD || !atomic->axes ||
        !type_is_float(atomic->type) || atomic->type == TYPE_F64 || unit->plan->general ||
        space_of(atomic->operands[AT_START]) == SPACE_SHARED)
        return 0;
    return unit_has(unit, HAS_VECTOR_ATOMICS) ? MOST_BITS : atomic->type == TYPE_F16;
}

/* That of the load's compact form, where a few neighbours share each element as packed codes do. */
static Vector compact_vector(Unit *unit, const Value *load, const Layout *layout, int most_bits) {
    Graph *graph = unit->graph;
    Compact compact = compact_load(graph, (Value *)load);
    int dropped = compact.renamed.count
                      ? bit_index(VEC_LAST(compact.renamed)) - bit_index(VEC_LAST(compact.names))
                      : MOST_BITS;
    if (dropped >= MOST_BITS)
        return (Vector){0};
    Reader reader = compact_reader(&compact, layout, &(Bits){0});
    Vector vector = grown_vector(unit, compact.load, &reader.layout, most_bits - dropped, false);
    FOR_EACH (Bit, bit, vector.bits) {
        int at = bits_find(&compact.names, *bit);
        *bit = at < 0 ? *bit : compact.renamed.items[at];
    }
    for (int i = 0; vector.bits.count && i < dropped; i++)
        bits_push(&vector.repeats, make_bit(bit_axis(VEC_LAST(compact.renamed)), i));
    return vector;
}

/* Two words, cut from three, take fewer instructions than their elements. */
Vector widest_vector(Unit *unit, const Value *access, const Layout *layout, int most_bits) {
    int possible = is_atomic(access) ? atomic_bits(unit, access) : most_bits;
    most_bits = possible < most_bits ? possible : most_bits;
    Vector vector = grown_vector(unit, access, layout, most_bits, false);
    if (!vector.bits.count && !access->pinned && access->axes && !unit->plan->general)
        vector = compact_vector(unit, access, layout, most_bits);
    if (space_of(access->operands[AT_START]) != SPACE_SHARED || access->pinned ||
        type_bytes(access->type) << vector.bits.count >= BANK_BYTES)
        return vector;
    Vector cut = grown_vector(unit, access, layout, most_bits, true);
    return type_bytes(access->type) << cut.bits.count > BANK_BYTES ? cut : vector;
}
