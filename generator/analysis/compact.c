#include "generator/analysis/compact.h"

#include "generator/analysis/affine.h"

static ValueList parts_of(Graph *graph, const Value *load) {
    ValueList roots = {0};
    for (int i = 0; i < load->count; i++)
        VEC_PUSH(graph->arena, &roots, load->operands[i]);
    FOR_EACH (Value *const, subscript, load->transfer->subscripts)
        VEC_PUSH(graph->arena, &roots, *subscript);
    VEC_PUSH(graph->arena, &roots, load->transfer->bounds);
    return reachable_values(graph, roots.items, roots.count);
}

/* The origin of the index that a value is a quotient of, or NULL. */
static Value *origin_of_quotient(Graph *graph, const Value *value, AxisSet axis) {
    bool divides = is_operation(value, OP_SHR) && value->axes == axis && value->type == TYPE_I64 &&
                   is_constant(value->operands[1]) &&
                   known_within(value->operands[1], 1, MAX_TILE_BITS);
    return divides ? tile_origin(graph, value->operands[0], axis) : NULL;
}

/* The low bits of an axis that every quotient of it drops. */
static int dropped_bits(Graph *graph, ValueList parts, int axis) {
    int dropped = 0;
    FOR_EACH (Value *, part, parts) {
        const Value *origin = origin_of_quotient(graph, *part, only_axis(axis));
        int count = origin ? (int)(*part)->operands[1]->constant.integer : 0;
        while (count && !known_multiple(origin, (int64_t)1 << count))
            count--;
        dropped = origin && (!dropped || count < dropped) ? count : dropped;
    }
    return dropped < graph->axes.bits[axis] ? dropped : 0;
}

/* Loads of one shape share their compact axis. */
static int compact_axis(Graph *graph, int axis, int dropped) {
    AxisTable *table = &graph->axes;
    const char *name =
        string_format(graph->arena, "%s%d_by_%d", table->names[axis], axis, 1 << dropped);
    for (int i = 0; i < table->count; i++) {
        if (strcmp(table->names[i], name) == 0)
            return i;
    }
    return table->count < MOST_TILE_AXES ? add_axis(table, name, table->bits[axis] - dropped) : -1;
}

/* The same value, from the positions along the compact axis; or NULL. */
static Value *in_compact_terms(Graph *graph, const Value *value, AxisSet axis, Value *index,
                               int dropped) {
    Value *origin = origin_of_quotient(graph, value, axis);
    if (origin && known_multiple(origin, (int64_t)1 << dropped) &&
        value->operands[1]->constant.integer >= dropped)
        return with_integer(
            graph, OP_SHR,
            binary(graph, OP_ADD, with_integer(graph, OP_SHR, origin, dropped), index),
            value->operands[1]->constant.integer - dropped);
    bool is_end =
        is_operation(value, OP_LT) && value->operands[0] == iota_along(graph, TYPE_I64, axis) &&
        !value->operands[1]->axes && known_multiple(value->operands[1], (int64_t)1 << dropped);
    return is_end ? binary(graph, OP_LT, index,
                           with_integer(graph, OP_SHR, value->operands[1], dropped))
                  : NULL;
}

static void drop_bits(Graph *graph, Compact *compact, int axis) {
    ValueList parts = parts_of(graph, compact->load);
    int dropped = dropped_bits(graph, parts, axis),
        other = dropped ? compact_axis(graph, axis, dropped) : -1;
    if (other < 0)
        return;
    ValueMap replacements = {.arena = graph->arena};
    Value *index = iota_along(graph, TYPE_I64, only_axis(other));
    FOR_EACH (Value *, part, parts) {
        Value *replacement = in_compact_terms(graph, *part, only_axis(axis), index, dropped);
        if (replacement)
            value_map_set(&replacements, *part, replacement);
    }
    Value *load = substitute(graph, compact->load, &replacements);
    if (load->kind != VALUE_LOAD ||
        load->axes != ((compact->load->axes & ~only_axis(axis)) | only_axis(other)))
        return;
    compact->load = load;
    for (int i = dropped; i < graph->axes.bits[axis]; i++) {
        bits_push(&compact->renamed, make_bit(axis, i));
        bits_push(&compact->names, make_bit(other, i - dropped));
    }
}

Compact compact_along(Graph *graph, Value *load, int axis) {
    Compact compact = {.load = load};
    drop_bits(graph, &compact, axis);
    return compact;
}

Compact compact_load(Graph *graph, Value *load) {
    Compact compact = {.load = load};
    for (int axis = 0, count = graph->axes.count; axis < count; axis++) {
        if (load->axes & only_axis(axis))
            drop_bits(graph, &compact, axis);
    }
    return compact;
}

static Bit compact_bit(const Compact *compact, Bit bit) {
    int at = bits_find(&compact->renamed, bit);
    return at >= 0 ? compact->names.items[at] : bit_is_in(bit, compact->load->axes) ? bit : NO_BIT;
}

Reader compact_reader(const Compact *compact, const Layout *layout, const Bits *fragment) {
    Reader reader = {.renamed = compact->renamed, .names = compact->names};
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        reader.layout.thread[i] = compact_bit(compact, layout->thread[i]);
    FOR_EACH (const Bit, bit, *fragment) {
        if (compact_bit(compact, *bit) != NO_BIT)
            bits_push(&reader.fragment, compact_bit(compact, *bit));
    }
    return reader;
}
