#include "generator/analysis/boxes.h"

#include "generator/analysis/affine.h"

enum { LONGEST_SIDE_BITS = 8 };

static const char *const NOT_ALIGNED = "its rows are not known to start on 16-byte boundaries";
static const char *const GATHERED =
    "it is gathered: each tile axis must walk one subscript, an element at a time";

static bool need(Graph *graph, BoxAccess *found, Value *condition) {
    VEC_PUSH(graph->arena, &found->needs, condition);
    return condition->launch_invariant && !is_number(condition, 0);
}

static bool need_positive(Graph *graph, BoxAccess *found, Value *value) {
    return need(graph, found, binary(graph, OP_LT, integer(graph, TYPE_I64, 0), value)) &&
           need(graph, found, with_integer(graph, OP_LE, value, INDEX_LIMIT));
}

/* Takes the next dimension of the map, which runs along some axes or else is one place. */
static const char *add_dimension(Graph *graph, BoxAccess *found, int dimension, AxisSet axes) {
    const Transfer *transfer = found->access->transfer;
    Value *corner = transfer->subscripts.items[dimension];
    if (axes && found->corner.count < COUNT_OF(found->sides))
        found->sides[found->corner.count] = index_bits(graph, corner, axes);
    corner = axes ? tile_origin(graph, corner, axes) : corner;
    if (!corner)
        return GATHERED;
    /* Coordinates have 32 bits. One that is far outside the tensor need only stay outside it. */
    corner =
        with_integer(graph, OP_MIN, with_integer(graph, OP_MAX, corner, -INDEX_LIMIT), INDEX_LIMIT);
    found->dimensions[found->corner.count] = dimension;
    corner = cast(graph, TYPE_I32, corner);
    VEC_PUSH(graph->arena, &found->corner, corner);
    Value *stride = transfer->strides.items[dimension];
    if (!need_positive(graph, found, transfer->shape.items[dimension]))
        return "the tensor is empty, or too long";
    if (found->corner.count == 1)
        return known_within(stride, 1, 1) ? NULL
                                          : "its stride along the tile is not the constant 1";
    Value *rest =
        with_integer(graph, OP_MOD, stride, VECTOR_BYTES / type_bytes(found->access->type));
    bool aligned = need_positive(graph, found, stride) &&
                   need(graph, found, with_integer(graph, OP_EQ, rest, 0));
    return aligned ? NULL : NOT_ALIGNED;
}

/* False unless it is made of ranges' ends, which fall inside few tiles. */
static bool find_rest_of_mask(Graph *graph, BoxAccess *found) {
    found->mask = found->whole = boolean(graph, true);
    ValueList conjuncts = list_conjuncts(graph, found->access->operands[AT_MASK]);
    FOR_EACH (Value *, item, conjuncts) {
        Value *conjunct = *item, *whole = conjunct;
        if (implies(graph, found->access->transfer->bounds, conjunct))
            continue;
        if (is_operation(conjunct, OP_LT) && conjunct->operands[0]->kind == VALUE_IOTA)
            whole =
                binary(graph, OP_LT, integer(graph, TYPE_I64, conjunct->operands[0]->known.high),
                       conjunct->operands[1]);
        if (whole->axes)
            return false;
        found->mask = conjoin(graph, found->mask, conjunct);
        found->whole = conjoin(graph, found->whole, whole);
    }
    return true;
}

const char *find_box_access(Graph *graph, const Value *access, BoxAccess *found) {
    const Transfer *transfer = access->transfer;
    int rank = transfer->subscripts.count;
    if (transfer->tensor->type.record || access->type == TYPE_BOOL)
        return "a tensor map takes only numbers";
    if (transfer->tensor->kind == PARAM_SHARED)
        return "it lies in shared memory";
    if (transfer->tensor->table || transfer->tensor->optional)
        return "a tensor map needs an address that the launcher knows, and that is not NULL";
    if (rank > MOST_MAP_RANK)
        return "a tensor map has at most 5 dimensions";
    if (count_ones(access->axes) < 2)
        return "its tile does not have two axes";
    if (type_bytes(access->type) << transfer->vector.count != VECTOR_BYTES)
        return "it cannot be moved 16 bytes at a time";
    *found = (BoxAccess){.access = access};
    AxisSet inner = 0;
    FOR_EACH (Value *const, subscript, transfer->subscripts) {
        if (bit_is_in(transfer->vector.items[0], (*subscript)->axes))
            inner |= (*subscript)->axes;
    }
    if (!inner || inner == access->axes)
        return GATHERED;
    AxisSet order[] = {inner, access->axes & ~inner, 0};
    for (int place = 0; place < COUNT_OF(order); place++) {
        for (int i = rank - 1; i >= 0; i--) {
            const char *reason = transfer->subscripts.items[i]->axes == order[place]
                                     ? add_dimension(graph, found, i, order[place])
                                     : NULL;
            if (reason)
                return reason;
        }
        if (order[place] && found->corner.count != place + 1)
            return GATHERED;
    }
    if (found->corner.count != rank)
        return GATHERED;
    if (!find_rest_of_mask(graph, found))
        return "it is masked by more than the ends of its ranges";
    return need(graph, found, access->operands[AT_WIDE]) ? NULL : NOT_ALIGNED;
}

Swizzle box_rows(const BoxAccess *found, int width) {
    const Bits *sides = found->sides;
    return in_rows(type_bytes(found->access->type), width, &sides[0], &sides[1], &sides[0]);
}

Swizzle box_swizzle(const BoxAccess *found, int *width) {
    int row = type_bytes(found->access->type) << found->sides[0].count;
    *width = row < WIDEST_SWIZZLE ? row : WIDEST_SWIZZLE;
    if (row < NARROWEST_SWIZZLE || found->sides[1].count < SWIZZLE_ROW_BITS)
        return (Swizzle){0};
    Swizzle swizzle = box_rows(found, *width);
    swizzle_like_hardware(&swizzle, *width);
    return swizzle;
}

int largest_box_bits(const BoxAccess *found, int width) {
    int outer = found->sides[1].count;
    return log2_of((uint64_t)(width / type_bytes(found->access->type))) +
           (outer < LONGEST_SIDE_BITS ? outer : LONGEST_SIDE_BITS);
}

Box *make_box(Unit *unit, const BoxAccess *found, const Buffer *buffer, int parts_bits) {
    Graph *graph = unit->graph;
    const Transfer *transfer = found->access->transfer;
    FOR_EACH (Value *, condition, found->needs)
        unit_guard(unit, *condition);
    Box *box = NEW(graph->arena, Box);
    *box = (Box){transfer->tensor, .inner = found->sides[0], .outer = found->sides[1],
                 .bits = largest_box_bits(found, buffer->swizzle_width)};
    if (buffer->across_blocks.count && bits_find(&box->outer, buffer->across_blocks.items[0]) >= 0)
        box->bits--;
    if (box->bits > buffer->swizzle.bits.count - parts_bits)
        box->bits = buffer->swizzle.bits.count - parts_bits;
    for (int i = 0; i < found->corner.count; i++) {
        Value *stride = with_integer(graph, OP_MUL, transfer->strides.items[found->dimensions[i]],
                                     type_bytes(buffer->type));
        VEC_PUSH(graph->arena, &box->extents, transfer->shape.items[found->dimensions[i]]);
        VEC_PUSH(graph->arena, &box->stride_bytes, stride);
    }
    return box;
}

Value *with_corner(Graph *graph, Value pattern, Value *first, ValueList corner) {
    Value *operands[1 + MOST_MAP_RANK] = {first};
    for (int i = 0; i < corner.count; i++)
        operands[1 + i] = corner.items[i];
    pattern.operands = operands;
    pattern.count = 1 + corner.count;
    return pinned_value(graph, pattern);
}
