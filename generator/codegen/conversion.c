/* Lowers a layout conversion, by the route that it was given. */
#include "generator/layout/conversion.h"

#include "generator/codegen/lowerer.h"

/* Whether this thread's position has these values, the bits of `number`, in those of `bits` that
 * number threads in a layout. */
static Value *has_bits(Lowerer *lowerer, const Layout *layout, const Bits *bits, uint32_t number) {
    Graph *graph = lowerer->graph;
    int64_t mask = 0, wanted = 0;
    for (int i = 0; i < bits->count; i++) {
        int at = layout_find(layout, bits->items[i]);
        mask |= at < 0 ? 0 : 1 << at;
        wanted |= at < 0 ? 0 : (int64_t)(number >> i & 1) << at;
    }
    return with_integer(graph, OP_EQ, with_integer(graph, OP_AND, lowerer->thread, mask), wanted);
}

/* PTX has no select of predicates. */
static Value *select_element(Graph *graph, Value *condition, Value *a, Value *b) {
    if (a->type != TYPE_BOOL)
        return where(graph, condition, a, b);
    return binary(graph, OP_OR, binary(graph, OP_AND, condition, a),
                  binary(graph, OP_AND, unary(graph, OP_NOT, condition), b));
}

/* ---- Within a warp ---- */

/* The lane that holds what this thread wants in a register. */
static Value *source_lane(Lowerer *lowerer, const Value *conversion, const Tile *to,
                          uint32_t index) {
    uint32_t images[MAX_THREAD_BITS] = {0}, constant = 0;
    for (int lane = 0; lane < LANE_BITS; lane++) {
        Bit bit = conversion->source->thread[lane];
        int thread_bit = bit == NO_BIT ? lane : layout_find(conversion->layout, bit);
        if (thread_bit >= 0)
            images[thread_bit] |= 1U << lane;
        else
            constant |= (index >> bits_find(&to->registers, bit) & 1) << lane;
    }
    return with_integer(lowerer->graph, OP_XOR, map_thread_bits(lowerer, lowerer->thread, images),
                        constant);
}

static void convert_in_warp(Lowerer *lowerer, const Value *conversion, const Tile *from, Tile *to) {
    const Layout *source = conversion->source, *layout = conversion->layout;
    bool shuffles = shortest_route(source, layout, conversion->axes) == BY_SHUFFLES;
    Bits spread = bits_to_spread(source, layout, conversion->axes);
    Renumbering kept = renumbering(&to->registers, &from->registers),
                chosen = renumbering(&spread, &from->registers);
    for (uint32_t i = 0; i < tile_size(to); i++) {
        for (uint32_t choice = 0; choice < 1U << spread.count; choice++) {
            Value *value = from->elements[renumber(&kept, i) | renumber(&chosen, choice)];
            if (shuffles)
                value = emit_shuffle(lowerer, SHUFFLE_INDEX, value,
                                     source_lane(lowerer, conversion, to, i));
            to->elements[i] =
                choice ? select_element(lowerer->graph, has_bits(lowerer, layout, &spread, choice),
                                        value, to->elements[i])
                       : value;
        }
    }
}

/* ---- Through shared memory ---- */

/* Every thread reads in every round, and keeps what it read if the round was its own. */
static void convert_in_rounds(Lowerer *lowerer, const Value *conversion, const Tile *from,
                              Tile *to) {
    Graph *graph = lowerer->graph;
    const Buffer *buffer = conversion->buffer;
    Bits all = axis_bits(lowerer->axes, conversion->axes),
         rounds = bits_without(&all, &buffer->swizzle.bits);
    Renumbering written = renumbering(&rounds, &from->registers),
                read = renumbering(&rounds, &to->registers);
    for (uint32_t round = 0; round < 1U << rounds.count; round++) {
        if (round)
            emit_barrier(lowerer);
        write_tile(
            lowerer, conversion, from,
            (Round){renumber(&written, round), has_bits(lowerer, &buffer->writer, &rounds, round)});
        emit_barrier(lowerer);
        Value *mine = has_bits(lowerer, &buffer->reader, &rounds, round);
        Tile *part = is_constant(mine)
                         ? to
                         : new_tile(lowerer, conversion, conversion->layout, conversion->axes);
        read_tile(lowerer, conversion, buffer, part, renumber(&read, round),
                  integer(graph, TYPE_I32, 0));
        for (uint32_t i = 0; part != to && i < tile_size(to); i++) {
            if (!part->elements[i])
                continue;
            to->elements[i] = to->elements[i]
                                  ? select_element(graph, mine, part->elements[i], to->elements[i])
                                  : part->elements[i];
            make_here(lowerer, to->elements[i]);
        }
    }
}

void lower_conversion(Lowerer *lowerer, Value *conversion) {
    const Tile *from =
        lower_copy_of(lowerer, conversion, conversion->operands[0], conversion->source);
    Tile *to = new_tile(lowerer, conversion, conversion->layout, conversion->axes);
    (conversion->buffer ? convert_in_rounds : convert_in_warp)(lowerer, conversion, from, to);
    define_tile(lowerer, conversion, to);
}
