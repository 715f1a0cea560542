/* These are heuristics, on estimated strides: any layout gives the right result. */
#include "generator/analysis/coalesce.h"

#include "generator/analysis/compact.h"
#include "generator/analysis/vector.h"

#include <math.h>

enum { ANY_WIDTH = 4, FUEL = 500 };
static const double TYPICAL_DIM = 1000, SCATTERED = 1e9;

static double typical_size(const Value *value, int *fuel) {
    if (is_constant(value))
        return fabs((double)value->constant.integer);
    if (is_operation(value, OP_MUL) && --*fuel > 0)
        return typical_size(value->operands[0], fuel) * typical_size(value->operands[1], fuel);
    return TYPICAL_DIM;
}

/* Whether a remainder of `dividend` goes into an integer. */
static bool has_remainder_of(const Value *value, const Value *dividend, int *fuel) {
    if (value->kind != VALUE_OPERATION || !type_is_integer(value->type) || !value->axes ||
        --*fuel < 0)
        return false;
    bool found = value->operation == OP_MOD && value->operands[0] == dividend;
    for (int i = 0; i < value->count && !found; i++)
        found = has_remainder_of(value->operands[i], dividend, fuel);
    return found;
}

/* About how much a part of an offset changes with one step along an axis. */
static double stride_along(const Value *access, const Value *value, AxisSet axis, int *fuel) {
    if (!(value->axes & axis) || value->kind == VALUE_IOTA)
        return value->axes & axis ? 1 : 0;
    if (value->kind != VALUE_OPERATION || !type_is_integer(value->type) || --*fuel < 0)
        return SCATTERED;
    const Value *a = value->operands[value->operation == OP_WHERE],
                *b = value->operands[value->count - 1];
    double first = stride_along(access, a, axis, fuel),
           second = value->count > 1 ? stride_along(access, b, axis, fuel) : 0;
    switch (value->operation) {
    case OP_ADD:
    case OP_SUB: return first + second;
    case OP_MUL:
        if (a == likely_unit_stride(access) || b == likely_unit_stride(access))
            return first + second;
        return first * typical_size(b, fuel) + second * typical_size(a, fuel);
    case OP_DIV: /* of a flat index that is taken apart, only the last remainder moves */
        if (is_constant(b))
            return first / fmax(typical_size(b, fuel), 1);
        return has_remainder_of(access->operands[AT_OFFSET], a, &(int){FUEL}) ? 0 : first;
    case OP_SHR: return ldexp(first, is_constant(b) ? -(int)(b->constant.integer & 63) : 0);
    default: return fmax(first, second);
    }
}

/* In elements. An axis that only the mask mentions comes last. */
static double stride_of_bit(const Value *access, Bit bit) {
    const Value *offset = access->operands[AT_OFFSET];
    double stride = stride_along(access, offset, only_axis(bit_axis(bit)), &(int){FUEL});
    return stride > 0 ? ldexp(stride, bit_index(bit)) : INFINITY;
}

bool repeats_much(const Value *load) {
    for (AxisSet axes = load->axes; axes; axes &= axes - 1) {
        if (stride_of_bit(load, make_bit(log2_of(axes & (0 - axes)), ANY_WIDTH)) <= 1)
            return true;
    }
    return false;
}

Bits bits_by_stride(Unit *unit, const Value *access) {
    Bits bits = axis_bits(&unit->graph->axes, access->axes);
    double strides[COUNT_OF(bits.items)];
    for (int i = 0; i < bits.count; i++) {
        Bit bit = bits.items[i];
        double stride = stride_of_bit(access, bit);
        int at = i;
        for (; at > 0 && strides[at - 1] > stride; at--)
            strides[at] = strides[at - 1], bits.items[at] = bits.items[at - 1];
        strides[at] = stride, bits.items[at] = bit;
    }
    return bits;
}

/* No layout counts on a vector along the pixels of an image, whose width is seldom a multiple of
 * one. It would save little, as a thread's elements along another axis share the division. */
static Vector vector_in(Unit *unit, const Value *access, const Layout *layout, int most_bits) {
    Vector vector = widest_vector(unit, access, layout, most_bits);
    return vector.of_divisor && count_ones(access->axes) > 1 ? (Vector){0} : vector;
}

/* The bits that a subscript loaded from a table drops, as in pages[table[n / 16], n % 16]. A thread
 * that has all of those needs only one entry. */
static Bits bits_within_pages(Graph *graph, const Value *access) {
    Bits bits = {0};
    ValueList parts = reachable_values(graph, access->operands, 1);
    FOR_EACH (Value *, part, parts) {
        if ((*part)->kind != VALUE_LOAD || (*part)->pinned || count_ones((*part)->axes) != 1)
            continue;
        Compact compact = compact_load(graph, *part);
        Bits all = axis_bits(&graph->axes, (*part)->axes);
        if (compact.renamed.count)
            bits = bits_without(&all, &compact.renamed);
    }
    return bits;
}

/* Each row of a thread's takes two registers for a 64-bit address, so it gets few rows. */
static Layout with_few_rows(const Graph *graph, const Bits *bits) {
    enum { MOST_ROW_BITS = 3, FEWEST_LANE_BITS = 3 };
    Bits columns = axis_bits(&graph->axes, only_axis(bit_axis(bits->items[0])));
    Bits rows = bits_without(bits, &columns);
    int along = graph->thread_bits - (rows.count - MOST_ROW_BITS);
    along = along < FEWEST_LANE_BITS ? FEWEST_LANE_BITS : along;
    Layout layout = {{0}};
    layout_fill(&layout, along < LANE_BITS ? along : LANE_BITS, &columns);
    layout_fill(&layout, graph->thread_bits, &rows);
    layout_fill(&layout, graph->thread_bits, &columns);
    return layout;
}

static Layout lay_out(Unit *unit, const Value *access, bool keep_wide, int most_bits) {
    if (access->transfer->preferred)
        return *access->transfer->preferred;
    Layout layout = {{0}};
    Bits bits = bits_by_stride(unit, access);
    int spare = bits.count - unit->graph->thread_bits,
        word = log2_of((uint64_t)(4 / type_bytes(access->type)));
    int busy = spare > word ? spare : word; /* the widest that leaves no thread idle, or a word */
    Vector vector = keep_wide
                        ? widest_vector(unit, access, &layout, ANY_WIDTH)
                        : vector_in(unit, access, &layout, busy < most_bits ? busy : most_bits);
    if (keep_wide && unit->plan->general && !vector.bits.count && count_ones(access->axes) > 1)
        return with_few_rows(unit->graph, &bits);
    bits_merge(&vector.bits, &vector.repeats);
    Bits all = bits_without(&bits, &vector.bits), outer = {0};
    Bits sliced = axis_bits(&unit->graph->axes, unit->graph->sliced),
         rest = bits_without(&all, &sliced);
    Bits paged = count_ones(access->axes) > 1 ? bits_within_pages(unit->graph, access) : (Bits){0};
    if (paged.count && bit_axis(paged.items[0]) != bit_axis(bits.items[0])) {
        Bits others = bits_without(&rest, &paged);
        layout_fill(&layout, unit->graph->thread_bits, &others);
    }
    layout_fill(&layout, LANE_BITS, &rest);
    /* Warps go to other rows before they go along one, so that a row's reduction stays in a warp.
     */
    for (int i = 0; i < rest.count; i++) {
        if (bit_axis(rest.items[i]) != bit_axis(bits.items[0]))
            bits_push(&outer, rest.items[i]);
    }
    bits_merge(&outer, &rest);
    bits_merge(&outer, &all);
    layout_fill(&layout, unit->graph->thread_bits, &outer);
    return layout;
}

Layout coalesced_layout(Unit *unit, const Value *access, bool keep_wide) {
    return lay_out(unit, access, keep_wide, ANY_WIDTH);
}

Layout coalesced_beside(Unit *unit, const Value *load, int widest) {
    return lay_out(unit, load, false, log2_of((uint64_t)(VECTOR_BYTES / widest)));
}

int vector_bytes(Unit *unit, const Value *access, const Layout *layout) {
    return type_bytes(access->type) << vector_in(unit, access, layout, ANY_WIDTH).bits.count;
}

/* How much of a sector a warp's access uses. Two widest vectors in one thread count as one, since
 * the L1 serves the second. */
static int sector_use(Unit *unit, const Value *access, const Layout *layout) {
    Bits bits = bits_by_stride(unit, access);
    int vector = vector_bytes(unit, access, layout), used = type_bytes(access->type);
    for (int i = 0; i < bits.count; i++) {
        double bytes = stride_of_bit(access, bits.items[i]) * type_bytes(access->type);
        int thread_bit = layout_find(layout, bits.items[i]);
        bool together =
            thread_bit >= 0 ? thread_bit < LANE_BITS : bytes < vector || vector == VECTOR_BYTES;
        used *= bytes < SECTOR_BYTES && together ? 2 : 1;
    }
    return used < SECTOR_BYTES ? used : SECTOR_BYTES;
}

bool scatters_lanes(const Value *access, const Layout *layout) {
    for (int i = 0; i < LANE_BITS; i++) {
        if (!bit_is_in(layout->thread[i], access->axes) ||
            stride_of_bit(access, layout->thread[i]) * type_bytes(access->type) < LINE_BYTES)
            return false;
    }
    return true;
}

bool wastes_sectors(Unit *unit, const Value *access, const Layout *layout) {
    bool large = count_axis_bits(&unit->graph->axes, access->axes) > unit->graph->thread_bits;
    if (!large || avoids_shared(unit) || access->transfer->preferred)
        return false;
    Layout best = coalesced_layout(unit, access, false);
    return sector_use(unit, access, layout) < sector_use(unit, access, &best);
}
