/* In y[r, i] += x, lane bit 0 might stand for i2. Then it is bit 2 of the second subscript, for the
 * load and the store alike, and in every iteration of a loop over i. If that holds for every thread
 * bit, each element has one owner, and the two need no barrier between them. */
#include "generator/analysis/ownership.h"

#include "generator/analysis/affine.h"

enum { DEEPEST = 8 };

/* Which bit of `value` is a copy of `bit`, or -1. */
static int find_bit(const Value *value, Bit bit, int depth) {
    if (!bit_is_in(bit, value->axes) || depth == DEEPEST)
        return -1;
    if (value->kind == VALUE_IOTA)
        return bit_index(bit);
    if (!is_operation(value, OP_ADD) && !is_operation(value, OP_MUL))
        return -1;
    const Value *a = value->operands[0], *b = value->operands[1];
    int found = find_bit(a, bit, depth + 1);
    if (value->operation == OP_MUL) {
        bool shifts = found >= 0 && is_constant(b) && is_power_of_two(b->constant.integer);
        found = shifts ? found + log2_of((uint64_t)b->constant.integer) : -1;
        return found < 63 ? found : -1;
    }
    return a->known.ones & b->known.ones ? -1 : found >= 0 ? found : find_bit(b, bit, depth + 1);
}

static bool is_inside_loop(const Region *region) {
    return region && (is_loop_body(region) || is_inside_loop(region->parent));
}

static Owner find_owner(Graph *graph, const ValueList *subscripts, Bit bit) {
    for (int i = 0; i < subscripts->count; i++) {
        int found = find_bit(subscripts->items[i], bit, 0);
        if (found >= 0)
            return (Owner){OWNER_SUBSCRIPT, i, found, 0};
        const Value *base = tile_origin(graph, subscripts->items[i], only_axis(bit_axis(bit)));
        if (base && !is_inside_loop(base->scope))
            return (Owner){OWNER_SUBSCRIPT, i, bit_index(bit), base->id + 1};
    }
    return (Owner){.kind = OWNER_UNKNOWN};
}

void find_owners(Unit *unit, Value *access) {
    Transfer *transfer = access->transfer;
    for (int i = 0; i < unit->graph->thread_bits; i++) {
        Bit bit = access->layout->thread[i];
        if (bit_is_in(bit, access->axes))
            transfer->owners[i] = find_owner(unit->graph, &transfer->subscripts, bit);
        else /* every copy is loaded, but only the first is stored */
            transfer->owners[i] =
                (Owner){.kind = access->kind == VALUE_LOAD ? OWNER_UNKNOWN : OWNER_ZERO};
    }
}

/* Whether the same subscripts name the same element in both. */
static bool same_view(const Transfer *a, const Transfer *b) {
    bool same =
        a->shape.count == b->shape.count && a->tensor->type.record == b->tensor->type.record;
    for (int i = 0; same && (a->reshaped || b->reshaped) && i < a->strides.count; i++)
        same = a->strides.items[i] == b->strides.items[i];
    return same;
}

bool same_owners(const Unit *unit, const Value *a, const Value *b) {
    if (!same_view(a->transfer, b->transfer))
        return false;
    for (int i = 0; i < unit->graph->thread_bits; i++) {
        const Owner *x = &a->transfer->owners[i], *y = &b->transfer->owners[i];
        if (x->kind == OWNER_UNKNOWN || x->kind != y->kind || x->subscript != y->subscript ||
            x->bit != y->bit || x->base != y->base)
            return false;
    }
    return true;
}
