/* Lowers sorts, as bitonic networks in which every run rises.
 *
 * To merge two sorted runs of 2^b, each element meets its mirror image in the other run, and the
 * lesser goes to the lower one. Then each half is finished by comparing across bits b - 1 down to
 * 0. A top-k sorts runs of k, and from there on keeps only the lower half of each merge.
 *
 * An element's partner is in another register, another lane or another warp, as the result's layout
 * places the bits in which their positions differ. */
#include "generator/codegen/lowerer.h"

/* Equal keys are told apart by `position`, unless that is NULL. */
typedef struct Item {
    Value *key, *position;
} Item;

typedef struct Sorter {
    Lowerer *lowerer;
    Graph *graph;
    const Value *op;
    Bits bits, registers; /* of the axis, and of the whole tile */
    Item *items;
    uint32_t count;
    uint32_t discarded; /* the register bits whose upper halves a top-k has dropped */
    bool has_read;      /* from the buffer, since the last barrier */
} Sorter;

/* Some bits of a position, as bits of a register's number and of a thread's. */
typedef struct Place {
    uint32_t registers, threads;
} Place;

static Place place_of(const Sorter *sorter, uint32_t position) {
    Place place = {0};
    for (int i = 0; i < sorter->bits.count; i++) {
        int at = layout_find(sorter->op->layout, sorter->bits.items[i]);
        if (position >> i & 1 && at >= 0)
            place.threads |= 1U << at;
        else if (position >> i & 1)
            place.registers |= 1U << bits_find(&sorter->registers, sorter->bits.items[i]);
    }
    return place;
}

/* ---- Reaching the partners ---- */

static void trade_items(Sorter *sorter, uint32_t threads, Item *items, int count) {
    int parts = sorter->op->count;
    Value **values = NEW_ARRAY(sorter->graph->arena, Value *, count * parts);
    for (int i = 0; i < count * parts; i++)
        values[i] = i % parts ? items[i / parts].position : items[i / parts].key;
    if (sorter->has_read)
        emit_barrier(sorter->lowerer);
    trade_between_warps(sorter->lowerer, sorter->op->buffer, threads, values, count * parts);
    sorter->has_read = true;
    for (int i = 0; i < count * parts; i++)
        *(i % parts ? &items[i / parts].position : &items[i / parts].key) = values[i];
}

/* The partner of each item that is not discarded, in order. */
static Item *find_partners(Sorter *sorter, Place apart) {
    Item *partners = NEW_ARRAY(sorter->graph->arena, Item, sorter->count);
    int count = 0;
    for (uint32_t i = 0; i < sorter->count; i++) {
        if (!(i & sorter->discarded))
            partners[count++] = sorter->items[i ^ apart.registers];
    }
    if (apart.threads >> LANE_BITS) {
        trade_items(sorter, apart.threads, partners, count);
        return partners;
    }
    Value *lanes = integer(sorter->graph, TYPE_I32, apart.threads);
    for (Item *item = partners; apart.threads && item < partners + count; item++) {
        item->key = emit_shuffle(sorter->lowerer, SHUFFLE_XOR, item->key, lanes);
        if (item->position)
            item->position = emit_shuffle(sorter->lowerer, SHUFFLE_XOR, item->position, lanes);
    }
    return partners;
}

/* ---- The network ---- */

static Value *is_less(Graph *graph, Item a, Item b) {
    Value *less = binary(graph, OP_LT, a.key, b.key);
    if (!a.position)
        return less;
    return binary(graph, OP_OR, less,
                  binary(graph, OP_AND, binary(graph, OP_EQ, a.key, b.key),
                         binary(graph, OP_LT, a.position, b.position)));
}

/* The greater of two items where `upper` holds, and the lesser elsewhere. Two registers that are
 * each other's partners share one comparison. */
static Item keep_one(Graph *graph, Item own, Item other, Value *upper) {
    if (is_constant(upper) && type_bytes(own.key->type) == 4)
        return (Item){binary(graph, is_number(upper, 1) ? OP_MAX : OP_MIN, own.key, other.key),
                      NULL};
    Value *swaps = is_number(upper, 1) ? is_less(graph, own, other)
                                       : binary(graph, OP_XOR, is_less(graph, other, own), upper);
    Value *key = where(graph, swaps, other.key, own.key);
    return (Item){key, own.position ? where(graph, swaps, other.position, own.position) : NULL};
}

/* Compares the positions that differ in some bits. The one that has `top` set takes the greater; if
 * that is 0, both take the lesser. */
static void compare(Sorter *sorter, uint32_t apart, uint32_t top) {
    Graph *graph = sorter->graph;
    const Item *partner = find_partners(sorter, place_of(sorter, apart));
    Place high = place_of(sorter, top);
    Value *in_upper_thread = unary(graph, OP_NOT, thread_bits_clear(sorter->lowerer, high.threads));
    for (uint32_t i = 0; i < sorter->count; i++) {
        if (i & sorter->discarded)
            continue;
        Item *item = &sorter->items[i];
        *item = keep_one(graph, *item, *partner++,
                         i & high.registers ? boolean(graph, true) : in_upper_thread);
        make_here(sorter->lowerer, item->key);
        if (item->position)
            make_here(sorter->lowerer, item->position);
    }
}

static void run_network(Sorter *sorter) {
    int kept = (int)sorter->op->constant.integer;
    for (int bit = 0; bit < sorter->bits.count; bit++) {
        int run = bit < kept ? bit : kept;
        if (bit >= kept)
            sorter->discarded |= place_of(sorter, 1U << bit).registers;
        compare(sorter, 1U << bit | ((1U << run) - 1), bit < kept ? 1U << bit : 0);
        while (run--)
            compare(sorter, 1U << run, 1U << run);
    }
}

/* The operands lie in another layout, which has as many of the axis's bits in registers. */
void lower_sort(Lowerer *lowerer, Value *op) {
    const Layout *source = &op->reducer->layout;
    Tile *tile = new_tile(lowerer, op, op->layout, op->axes);
    Sorter sorter = {lowerer,
                     lowerer->graph,
                     op,
                     axis_bits(lowerer->axes, op->reducer->axes),
                     tile->registers,
                     NEW_ARRAY(lowerer->graph->arena, Item, tile_size(tile)),
                     .count = tile_size(tile)};
    Value **keys = lower_copy_of(lowerer, op, op->operands[0], source)->elements;
    Value **positions =
        op->count == 2 ? lower_copy_of(lowerer, op, op->operands[1], source)->elements : NULL;
    for (uint32_t i = 0; i < sorter.count; i++)
        sorter.items[i] = (Item){keys[i], positions ? positions[i] : NULL};
    run_network(&sorter);
    for (uint32_t i = 0; i < sorter.count; i++) {
        const Item *item = &sorter.items[i & ~sorter.discarded];
        tile->elements[i] = positions ? item->position : item->key;
    }
    define_tile(lowerer, op, tile);
}
