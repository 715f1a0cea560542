/* Lowers rings, and TMA's loads and stores.
 *
 * Each slot of a ring has two mbarriers. *Full* completes when the producer has announced the
 * slot's bytes and they have all arrived. *Empty* completes when every warp that reads the slot has
 * released it, in each block of the cluster that the producer writes to. Each role keeps its own
 * slot and phase. */
#include "generator/codegen/lower.h"
#include "generator/codegen/lowerer.h"

enum { BARRIER_BYTES = 8 };

static int64_t full_barriers(const Ring *ring) {
    return ring->barriers.offset;
}

static int64_t empty_barriers(const Ring *ring) {
    return ring->barriers.offset + (int64_t)ring->slots * BARRIER_BYTES;
}

static Value *in_slot(Graph *graph, Value *base, Value *slot, int64_t bytes) {
    return binary(graph, OP_ADD, base, with_integer(graph, OP_MUL, slot, bytes));
}

void start_rings(Lowerer *lowerer) {
    Unit *unit = lowerer->unit;
    Value *first = with_integer(lowerer->graph, OP_EQ, lowerer->thread, 0);
    FOR_EACH (Ring *, item, unit->rings) {
        const Ring *ring = *item;
        int readers = ring->blocks << (unit->thread_bits - LANE_BITS);
        const char *empty = string_format(lowerer->graph->arena,
                                          "mbarrier.init.shared::cta.b64 [$0$+], %d;", readers);
        for (int64_t at = 0; at < (int64_t)ring->slots * BARRIER_BYTES; at += BARRIER_BYTES) {
            emit_effect_on(lowerer, "mbarrier.init.shared::cta.b64 [$0$+], 1;",
                           shared_base(lowerer), full_barriers(ring) + at, first);
            emit_effect_on(lowerer, empty, shared_base(lowerer), empty_barriers(ring) + at, first);
        }
    }
    emit_effect(lowerer, "fence.mbarrier_init.release.cluster;");
}

/* A new barrier counts as having completed phase 1, so the producer finds every slot empty. */
void start_cursors(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    lowerer->cursors = NEW_ARRAY(graph->arena, Cursor, lowerer->unit->rings.count);
    for (int i = 0; i < lowerer->unit->rings.count; i++) {
        lowerer->cursors[i].slot = emit_copy(lowerer, integer(graph, TYPE_I32, 0));
        lowerer->cursors[i].phase =
            emit_copy(lowerer, integer(graph, TYPE_I32, lowerer->producer != NULL));
    }
}

void lower_acquire(Lowerer *lowerer, Value *acquire) {
    Graph *graph = lowerer->graph;
    const Ring *ring = acquire->ring;
    Cursor cursor = lowerer->cursors[ring->number];
    Value *slot = emit_copy(lowerer, cursor.slot), *phase = emit_copy(lowerer, cursor.phase);
    Value *barrier = in_slot(graph, shared_base(lowerer), slot, BARRIER_BYTES);
    const char *wait =
        "~L0:\nmbarrier.try_wait.parity.shared::cta.b64 ~p0, [$0$+], $1;\n@!~p0 bra ~L0;";
    emit_call(lowerer,
              (Call){effect(wait),
                     {barrier, phase},
                     2,
                     .offset = lowerer->producer ? empty_barriers(ring) : full_barriers(ring)},
              PLACE_HERE, NULL);
    if (lowerer->producer)
        emit_effect_on(lowerer,
                       string_format(graph->arena,
                                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0$+], %d;",
                                     (int)ring->bytes),
                       barrier, full_barriers(ring), NULL);
    Value *next = with_integer(graph, OP_ADD, slot, 1),
          *wraps = with_integer(graph, OP_EQ, next, ring->slots);
    emit_assignment(lowerer, cursor.slot, where(graph, wraps, integer(graph, TYPE_I32, 0), next));
    emit_assignment(lowerer, cursor.phase,
                    where(graph, wraps, with_integer(graph, OP_XOR, phase, 1), phase));
    define_scalar(lowerer, acquire, slot);
}

/* In each warp, lane n tells block n. */
void lower_release(Lowerer *lowerer, Value *release) {
    Graph *graph = lowerer->graph;
    const Ring *ring = release->ring;
    Value *lane = with_integer(graph, OP_AND, lowerer->thread, (1 << LANE_BITS) - 1),
          *base = shared_base(lowerer);
    Value *guard = binary(graph, OP_AND, with_integer(graph, OP_LT, lane, ring->blocks),
                          lower_scalar(lowerer, release->operands[1]));
    if (ring->blocks > 1) {
        Value *block = with_integer(graph, OP_AND, lane, ring->blocks - 1);
        emit_call(lowerer,
                  (Call){giving("mapa.shared::cluster.u32 #0, $0, $1;", 1, TYPE_I32),
                         {base, block},
                         .count = 2},
                  PLACE_ANYWHERE, &base);
    }
    emit_effect_on(lowerer,
                   ring->blocks > 1 ? "mbarrier.arrive.shared::cluster.b64 _, [$0$+];"
                                    : "mbarrier.arrive.shared::cta.b64 _, [$0$+];",
                   in_slot(graph, base, lower_scalar(lowerer, release->operands[0]), BARRIER_BYTES),
                   empty_barriers(ring), guard);
}

/* ---- Boxes ---- */

/* Where a box is: its address in shared memory, and its coordinates in the tensor. */
typedef struct Corner {
    Value *address, *coordinates[MOST_MAP_RANK];
} Corner;

static Corner first_corner(Lowerer *lowerer, const Value *step, Value *slot) {
    Graph *graph = lowerer->graph;
    Value *base = with_integer(graph, OP_ADD, shared_base(lowerer), step->buffer->offset);
    Corner corner = {in_slot(graph, base, slot, swizzle_bytes(&step->buffer->swizzle)), {0}};
    for (int i = 1; i < step->count; i++)
        corner.coordinates[i - 1] = lower_scalar(lowerer, step->operands[i]);
    return corner;
}

/* Moves on by the bits of `number`, which stand for those of the buffer from the `first` to the
 * `end`. */
static Corner move_corner(Graph *graph, const Value *step, Corner corner, Value *number, int first,
                          int end, bool in_buffer) {
    const Swizzle *swizzle = &step->buffer->swizzle;
    for (int i = first; i < end; i++) {
        Value *set = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, number, i - first), 1);
        Value **coordinate =
            &corner.coordinates[!bit_is_in(swizzle->bits.items[i], step->box->inner)];
        *coordinate =
            in_slot(graph, *coordinate, set, (int64_t)1 << bit_index(swizzle->bits.items[i]));
        corner.address = in_slot(graph, corner.address, set, in_buffer ? swizzle->offsets[i] : 0);
    }
    return corner;
}

/* One instruction for each box up to the buffer's bit `end`. Its operands are the address, the
 * tensor map, the coordinates, and then `extra` if there is one. */
static void move_boxes(Lowerer *lowerer, const Value *step, Corner corner, int end, Call call,
                       Value *extra) {
    Graph *graph = lowerer->graph;
    const TensorMap *map = &lowerer->unit->entry->tensor_maps.items[step->box->map];
    const char *text =
        string_format(graph->arena, "mov.b64 ~d0, " TENSOR_MAP_FORMAT ";\ncvta.param.u64 #0, ~d0;",
                      step->box->map, map->tensor->name);
    Value *descriptor = NULL;
    emit_call(lowerer, (Call){.instruction = giving(text, 1, TYPE_U64)}, PLACE_ANYWHERE,
              &descriptor);
    for (int64_t box = 0; box < (int64_t)1 << (end - step->box->bits); box++) {
        Corner moved = move_corner(graph, step, corner, integer(graph, TYPE_I32, box),
                                   step->box->bits, end, true);
        call.count = 0;
        add_operand(&call, moved.address);
        add_operand(&call, descriptor);
        for (int i = 0; i < map->rank; i++)
            add_operand(&call, moved.coordinates[i]);
        if (extra)
            add_operand(&call, extra);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

void lower_fill(Lowerer *lowerer, Value *fill) {
    Graph *graph = lowerer->graph;
    const Ring *ring = fill->box->ring;
    Value *slot = lower_scalar(lowerer, fill->operands[0]);
    Corner corner = first_corner(lowerer, fill, slot);
    int rank = fill->count - 1, all = fill->buffer->swizzle.bits.count, end = all;
    const char *mask = "";
    if (fill->box->multicast) {
        end -= log2_of((uint64_t)ring->blocks);
        corner = move_corner(graph, fill, corner, lower_scalar(lowerer, lowerer->unit->rank), end,
                             all, true);
        mask = string_format(graph->arena, ", %d", (1 << ring->blocks) - 1);
    }
    const char *text = string_format(graph->arena,
                                     "cp.async.bulk.tensor.%dd.shared::cluster.global.mbarrier::"
                                     "complete_tx::bytes%s [$0], [$1, %s], [$%d$+]%s;",
                                     rank, *mask ? ".multicast::cluster" : "",
                                     register_list(graph->arena, '$', 2, rank), 2 + rank, mask);
    move_boxes(lowerer, fill, corner, end, (Call){effect(text), .offset = full_barriers(ring)},
               in_slot(graph, shared_base(lowerer), slot, BARRIER_BYTES));
}

/* The first thread issues the stores, and so it is the one that can tell when the buffer is free.
 */
void lower_send(Lowerer *lowerer, Value *send) {
    Graph *graph = lowerer->graph;
    const Tile *tile = tile_to_write(lowerer, send);
    Bits all = send->buffer->swizzle.bits, rounds = {0};
    int held = all.count, rank = send->count - 1;
    all.count = count_axis_bits(lowerer->axes, send->axes);
    for (int i = held; i < all.count; i++)
        bits_push(&rounds, all.items[i]);
    Renumbering registers = renumbering(&rounds, &tile->registers);
    Value *first = with_integer(graph, OP_EQ, lowerer->thread, 0);
    const char *text = string_format(
        graph->arena, "cp.async.bulk.tensor.%dd.global.shared::cta.bulk_group [$1, %s], [$0];",
        rank, register_list(graph->arena, '$', 2, rank));
    Corner corner = first_corner(lowerer, send, integer(graph, TYPE_I32, 0));
    for (uint32_t round = 0; round < 1U << rounds.count; round++) {
        emit_effect_on(lowerer, "cp.async.bulk.wait_group.read 0;", NULL, 0, first);
        emit_barrier(lowerer);
        write_tile(lowerer, send, tile, renumber(&registers, round));
        publish_buffer(lowerer, send->buffer);
        emit_barrier(lowerer);
        move_boxes(lowerer, send,
                   move_corner(graph, send, corner, integer(graph, TYPE_I32, round), held,
                               all.count, false),
                   held, (Call){effect(text), .guard = first}, NULL);
        emit_effect_on(lowerer, "cp.async.bulk.commit_group;", NULL, 0, first);
    }
}
