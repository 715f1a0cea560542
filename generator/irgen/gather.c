/* Builds a read of a local at other subscripts than its own axes, in the cheapest of three ways.
 *
 *     t[3, i], t[i, j ^ 4]  a RESHAPE: each bit of the position is a constant or some axis's bit
 *     t[i, last(j)]         a sum of the bits of the one element that a scalar picks
 *     t[order[i], j - 1]    a store to shared memory, and a load from there */
#include "generator/irgen/builder.h"

/* One of the source's tile axes, and where along it the result is read from. */
typedef struct Pick {
    AxisSet axis;
    Value *offset;
    int64_t flipped; /* if the offset is the axis's own with one bit flipped, that bit; else 0 */
} Pick;

typedef VEC(Pick) Picks;

/* ---- Reshapes ---- */

/* False unless the offset is a constant, or that and a tile axis's position, with no bit in common.
 */
static bool add_to_reshape(Graph *graph, Pick pick, Reshape *reshape) {
    int64_t constant, step = 1;
    Value *rest = split_constant(
        graph, pick.flipped ? iota_along(graph, TYPE_I64, pick.axis) : pick.offset, &constant);
    if (is_operation(rest, OP_MUL) && is_constant(rest->operands[1])) {
        step = rest->operands[1]->constant.integer;
        rest = rest->operands[0];
    }
    if ((rest->kind != VALUE_IOTA && !is_constant(rest)) || !is_power_of_two(step) || constant < 0)
        return false;
    Bits from = axis_bits(&graph->axes, pick.axis), to = axis_bits(&graph->axes, rest->axes);
    int shift = log2_of((uint64_t)step);
    for (int i = 0; i < from.count; i++) {
        Bit bit = i >= shift && i - shift < to.count ? to.items[i - shift] : NO_BIT;
        if (bit != NO_BIT && (constant >> i & 1 || bits_find(&reshape->to, bit) >= 0))
            return false;
        reshape->ones |= (uint32_t)((constant | pick.flipped) >> i & 1) << reshape->from.count;
        bits_push(&reshape->from, from.items[i]);
        bits_push(&reshape->to, bit);
    }
    return true;
}

static Value *apply_reshape(Graph *graph, Value *source, const Reshape *reshape) {
    AxisSet axes = 0;
    bool moves = reshape->ones;
    for (int i = 0; i < reshape->from.count; i++) {
        Bit bit = reshape->to.items[i];
        axes |= bit == NO_BIT ? 0 : only_axis(bit_axis(bit));
        moves |= bit != reshape->from.items[i];
    }
    if (!moves)
        return source;
    return pinned_value(graph,
                        (Value){VALUE_RESHAPE, source->type, .axes = axes, OPERANDS(source),
                                .reshape = arena_copy(graph->arena, reshape, sizeof *reshape)});
}

Value *build_every_other(Graph *graph, Value *source, AxisSet axis, Value *offset) {
    Reshape reshape = {0};
    for (int i = 0; i < graph->axes.count; i++) {
        AxisSet own = source->axes & only_axis(i);
        if (own)
            add_to_reshape(graph,
                           (Pick){own, own == axis ? offset : iota_along(graph, TYPE_I64, own), 0},
                           &reshape);
    }
    return apply_reshape(graph, source, &reshape);
}

/* ---- Scalars ---- */

/* A sum of integers keeps every bit, and needs no more than a reduction's own code. */
static Value *sum_of_one(Graph *graph, Value *source, AxisSet axes, Value *mask) {
    static const ScalarType words[] = {
        [1] = TYPE_U8, [2] = TYPE_U16, [4] = TYPE_U32, [8] = TYPE_U64};
    ScalarType word = words[type_bytes(source->type)];
    Value *bits = cast(graph, word == TYPE_U64 ? word : TYPE_U32, reinterpret(graph, word, source));
    return reinterpret(graph, source->type,
                       cast(graph, word, new_reduce(graph, OP_ADD, axes, bits, mask)));
}

/* ---- Through shared memory ---- */

static const Param *staging_tensor(Builder *builder, const Local *local, const Value *source) {
    Arena *arena = builder->unit->arena;
    int bytes = type_bytes(source->type);
    Param tensor = {local->name, local->location, PARAM_SHARED,
                    .type = {source->type, NULL, bytes, bytes}, .dense = true};
    return arena_copy(arena, &tensor, sizeof tensor);
}

/* An access to a tensor that has one dimension for each of the picks' axes. */
static Value staged_access(Graph *graph, ValueKind kind, const Value *like, const Picks *picks,
                           Value *mask, Value **operands) {
    Transfer *transfer = NEW(graph->arena, Transfer);
    *transfer = (Transfer){like->transfer->tensor, .bounds = mask};
    Value *offset = integer(graph, TYPE_I64, 0);
    int bits = count_axis_bits(&graph->axes, like->axes);
    FOR_EACH (const Pick, pick, *picks) {
        int own = count_axis_bits(&graph->axes, pick->axis);
        Value *extent = integer(graph, TYPE_I64, (int64_t)1 << own);
        Value *stride = integer(graph, TYPE_I64, (int64_t)1 << (bits -= own));
        VEC_PUSH(graph->arena, &transfer->shape, extent);
        VEC_PUSH(graph->arena, &transfer->strides, stride);
        VEC_PUSH(graph->arena, &transfer->subscripts, pick->offset);
        offset = binary(graph, OP_ADD, offset, binary(graph, OP_MUL, pick->offset, stride));
    }
    operands[AT_OFFSET] = offset;
    operands[AT_MASK] = mask;
    operands[AT_WIDE] = boolean(graph, true);
    operands[AT_START] = like->operands[AT_START];
    return (Value){kind,
                   like->type,
                   .transfer = transfer,
                   .axes = offset->axes | mask->axes,
                   .operands = operands,
                   .count = least_operands(kind)};
}

/* Only the positions that the picks can reach are stored, which a sort may then stop at. */
static const Value *stage(Builder *builder, const Local *local, Value *source, const Picks *picks) {
    Graph *graph = builder->graph;
    Picks own = {0};
    Value *reached = boolean(graph, true), *operands[AT_VALUE + 1];
    FOR_EACH (const Pick, pick, *picks) {
        Value *iota = iota_along(graph, TYPE_I64, pick->axis);
        VEC_PUSH(graph->arena, &own, (Pick){pick->axis, iota, 0});
        reached =
            conjoin(graph, reached, with_integer(graph, OP_LE, iota, pick->offset->known.high));
    }
    FOR_EACH (Value *, item, builder->staged) {
        const Value *store = *item;
        bool same = store->operands[AT_VALUE] == source &&
                    implies(graph, reached, store->operands[AT_MASK]) &&
                    region_contains(store->scope, graph->current);
        for (int i = 0; same && i < own.count; i++)
            same = store->transfer->subscripts.items[i] == own.items[i].offset;
        if (same)
            return store;
    }
    operands[AT_START] = build_shared_tensor(
        graph, (int64_t)type_bytes(source->type) << count_axis_bits(&graph->axes, source->axes));
    operands[AT_VALUE] = source;
    Value like = {VALUE_STORE, source->type, .axes = source->axes, .operands = operands,
                  .transfer = &(Transfer){.tensor = staging_tensor(builder, local, source)}};
    Value *store =
        pinned_value(graph, staged_access(graph, VALUE_STORE, &like, &own, reached, operands));
    VEC_PUSH(graph->arena, &builder->staged, store);
    return store;
}

static Value *gather_through_shared(Builder *builder, const Local *local, Value *source,
                                    const Picks *picks, Value *mask) {
    Value *operands[AT_VALUE + 1];
    const Value *store = stage(builder, local, source, picks);
    Value *load = pinned_value(
        builder->graph, staged_access(builder->graph, VALUE_LOAD, store, picks, mask, operands));
    refine_known(load,
                 (Known){source->known.low < 0 ? source->known.low : 0,
                         source->known.high > 0 ? source->known.high : 0, source->known.ones});
    return load;
}

/* ---- Any gather ---- */

/* NULL unless each pick is a scalar, or suits a reshape. */
static Value *gather_in_registers(Graph *graph, Value *source, const Picks *picks) {
    Reshape reshape = {0};
    AxisSet summed = 0;
    Value *chosen = boolean(graph, true);
    FOR_EACH (const Pick, pick, *picks) {
        if (pick->offset->axes || is_constant(pick->offset)) {
            if (!add_to_reshape(graph, *pick, &reshape))
                return NULL;
            continue;
        }
        summed |= pick->axis;
        chosen =
            conjoin(graph, chosen,
                    binary(graph, OP_EQ, iota_along(graph, TYPE_I64, pick->axis), pick->offset));
    }
    return apply_reshape(graph, summed ? sum_of_one(graph, source, summed, chosen) : source,
                         &reshape);
}

/* As in a butterfly's i ^ 4. */
static int64_t flipped_bit(const Binding *binding, const Value *index) {
    if (!is_operation(index, OP_XOR) || index->operands[0] != binding->index ||
        !is_constant(index->operands[1]) || !known_multiple(binding->origin, binding->axis->tile))
        return 0;
    int64_t bit = index->operands[1]->constant.integer;
    return is_power_of_two(bit) && bit < binding->axis->tile ? bit : 0;
}

Value *build_gather(Builder *builder, const Expr *expr) {
    Graph *graph = builder->graph;
    const Local *local = expr->local;
    Value *source = ((Variable *)pointer_get(&builder->locals, local))->value;
    Value *mask = boolean(graph, true), *zero = integer(graph, source->type, 0);
    Picks picks = {0};
    for (int i = 0; i < local->axes.count; i++) {
        Value *index = build_expr(builder, expr->subscripts.items[i]);
        const Binding *binding = find_binding(builder, local->axes.items[i]);
        Value *offset = binding->offset;
        if (index != binding->index) { /* which is present wherever the result is */
            offset = binary(graph, OP_SUB, index, binding->origin);
            Value *length = integer(graph, TYPE_I64, binding->axis->tile);
            mask = conjoin(graph, mask, is_within(graph, offset, length));
            if (!is_number(binding->present, 1))
                mask = conjoin(graph, mask, binary(graph, OP_LT, index, binding->high));
            if (binding->origin->known.high >
                INT64_MAX - binding->axis->tile) /* `offset` may wrap */
                mask = conjoin(graph, mask, binary(graph, OP_LE, binding->origin, index));
        }
        if (source->axes & binding->tile)
            VEC_PUSH(graph->arena, &picks,
                     (Pick){binding->tile, offset, flipped_bit(binding, index)});
    }
    if (is_number(mask, 0))
        return zero;
    Value *found = gather_in_registers(graph, source, &picks);
    return found ? where(graph, mask, found, zero)
                 : gather_through_shared(builder, local, source, &picks, mask);
}
