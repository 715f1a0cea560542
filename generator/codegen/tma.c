/* Lowers TMA's loads and stores. */
#include "generator/codegen/lower.h"
#include "generator/codegen/lowerer.h"

static Value *add_multiple(Graph *graph, Value *base, Value *count, int64_t size) {
    return binary(graph, OP_ADD, base, with_integer(graph, OP_MUL, count, size));
}

/* Gives the entry a tensor map for the box, the first time. */
static int tensor_map_number(Lowerer *lowerer, const Box *box, const Buffer *buffer) {
    Unit *unit = lowerer->unit;
    for (int i = 0; i < lowerer->boxes.count; i++) {
        if (lowerer->boxes.items[i] == box)
            return i;
    }
    TensorMap map = {box->tensor, type_bytes(buffer->type), box->extents.count,
                     .swizzle_bytes = buffer->swizzle_width};
    for (int i = 0; i < map.rank; i++) {
        map.extents[i] = host_expr(unit, box->extents.items[i]);
        map.stride_bytes[i] = host_expr(unit, box->stride_bytes.items[i]);
        map.box[i] = 1;
    }
    map.box[0] = buffer->swizzle_width / map.element_bytes;
    map.box[1] = (1 << box->bits) / map.box[0];
    VEC_PUSH(unit->arena, &unit->entry->tensor_maps, map);
    VEC_PUSH(lowerer->graph->arena, &lowerer->boxes, box);
    return lowerer->boxes.count - 1;
}

/* Where a box is: its address in shared memory, and its coordinates in the tensor. */
typedef struct Corner {
    Value *address, *coordinates[MOST_MAP_RANK];
} Corner;

static Corner first_corner(Lowerer *lowerer, const Value *op, Value *stage) {
    Graph *graph = lowerer->graph;
    Value *base = buffer_address(lowerer, op->buffer);
    Corner corner = {add_multiple(graph, base, stage, swizzle_bytes(&op->buffer->swizzle)), {0}};
    for (int i = 1; i < op->count; i++)
        corner.coordinates[i - 1] = lower_scalar(lowerer, op->operands[i]);
    return corner;
}

static void move_along(Graph *graph, const Value *op, Corner *corner, Bit bit, Value *is_set) {
    int inner = bits_find(&op->box->inner, bit), outer = bits_find(&op->box->outer, bit);
    Value **coordinate = &corner->coordinates[inner < 0];
    *coordinate =
        add_multiple(graph, *coordinate, is_set, (int64_t)1 << (inner < 0 ? outer : inner));
}

/* Moves on by the bits of `number`, which stand for those of the buffer from the `first` to the
 * `end`. */
static Corner move_corner(Graph *graph, const Value *op, Corner corner, Value *number, int first,
                          int end, bool in_buffer) {
    const Swizzle *swizzle = &op->buffer->swizzle;
    for (int i = first; i < end; i++) {
        Value *set = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, number, i - first), 1);
        if (is_number(set, 0))
            continue;
        move_along(graph, op, &corner, swizzle->bits.items[i], set);
        corner.address =
            add_multiple(graph, corner.address, set, in_buffer ? swizzle->offsets[i] : 0);
    }
    return corner;
}

static bool numbers_pages(const Box *box, Bit bit) {
    return bits_find(&box->inner, bit) < 0 && bits_find(&box->outer, bit) < 0;
}

/* Where the buffer's bits from the box's up to `end` put a load's page, and which of them do. */
static uint32_t place_page(Graph *graph, const Value *op, Corner *corner, int end) {
    const Swizzle *swizzle = &op->buffer->swizzle;
    uint32_t page_bits = 0;
    for (int i = op->box->bits; i < end; i++) {
        Bit bit = swizzle->bits.items[i];
        if (!numbers_pages(op->box, bit))
            continue;
        page_bits |= 1U << (i - op->box->bits);
        if (op->constant.integer >> (bit_index(bit) - op->box->outer.count) & 1)
            corner->address = with_integer(graph, OP_ADD, corner->address, swizzle->offsets[i]);
    }
    return page_bits;
}

/* One instruction for each box up to the buffer's bit `end`. Its operands are the address, the
 * tensor map, the coordinates, and then `extra` if there is one. */
static void move_boxes(Lowerer *lowerer, const Value *op, Corner corner, int end, Call call,
                       Value *extra) {
    Graph *graph = lowerer->graph;
    int map = tensor_map_number(lowerer, op->box, op->buffer);
    const char *text =
        string_format(graph->arena, "mov.b64 ~d0, " TENSOR_MAP_FORMAT ";\ncvta.param.u64 #0, ~d0;",
                      map, op->box->tensor->name);
    Value *descriptor = NULL;
    emit_call(lowerer, (Call){.instruction = giving(text, 1, TYPE_U64)}, PLACE_ANYWHERE,
              &descriptor);
    uint32_t page_bits = place_page(graph, op, &corner, end);
    for (int64_t box = 0; box < (int64_t)1 << (end - op->box->bits); box++) {
        if (box & page_bits)
            continue;
        Corner moved =
            move_corner(graph, op, corner, integer(graph, TYPE_I32, box), op->box->bits, end, true);
        call.count = 0;
        add_operand(&call, moved.address);
        add_operand(&call, descriptor);
        for (int i = 0; i < op->box->extents.count; i++)
            add_operand(&call, moved.coordinates[i]);
        if (extra)
            add_operand(&call, extra);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

void lower_tma_load(Lowerer *lowerer, Value *load) {
    Graph *graph = lowerer->graph;
    int blocks = lowerer->unit->graph->cluster;
    Value *stage = lower_scalar(lowerer, load->operands[0]);
    Corner corner = first_corner(lowerer, load, stage);
    int rank = load->count - 1, all = load->buffer->swizzle.bits.count, end = all;
    const char *space = "cluster", *modifier = "", *mask = "";
    Call call = {.guard = is_issuer(lowerer)};
    Value *barrier = full_barrier(lowerer, load->box->pipeline, stage, &call.offset);
    if (load->buffer->space == SPACE_CLUSTER) {
        end -= log2_of((uint64_t)blocks);
        corner = move_corner(graph, load, corner, cluster_rank(graph, blocks), end, all, true);
        modifier = ".multicast::cluster";
        mask = string_format(graph->arena, ", %d", (1 << blocks) - 1);
    } else if (issuing_blocks(lowerer) > 1) {
        if (load->buffer->across_blocks.count)
            move_along(graph, load, &corner, load->buffer->across_blocks.items[0],
                       cluster_rank(graph, blocks));
        barrier = address_in_block(lowerer, barrier, integer(graph, TYPE_I32, 0));
        modifier = ".cta_group::2";
    } else if (unit_has(lowerer->unit, HAS_LOCAL_TMA)) {
        space = "cta";
    }
    call.instruction = effect(string_format(
        graph->arena,
        "cp.async.bulk.tensor.%dd.shared::%s.global.mbarrier::complete_tx::bytes%s [$0], [$1, %s], "
        "[$%d$+]%s;",
        rank, space, modifier, register_list(graph->arena, '$', 2, rank), 2 + rank, mask));
    move_boxes(lowerer, load, corner, end, call, barrier);
}

/* The first thread issues the stores, and so it is the one that can tell when the buffer is free.
 */
void lower_tma_store(Lowerer *lowerer, Value *store) {
    Graph *graph = lowerer->graph;
    const Tile *tile = lower_copy_of(lowerer, store, store->operands[0], store->layout);
    Bits all = store->buffer->swizzle.bits, rounds = {0};
    int held = all.count, rank = store->count - 1;
    all.count = count_axis_bits(lowerer->axes, store->axes);
    for (int i = held; i < all.count; i++)
        bits_push(&rounds, all.items[i]);
    Renumbering registers = renumbering(&rounds, &tile->registers);
    Value *first = with_integer(graph, OP_EQ, lowerer->thread, 0);
    const char *text = string_format(
        graph->arena, "cp.async.bulk.tensor.%dd.global.shared::cta.bulk_group [$1, %s], [$0];",
        rank, register_list(graph->arena, '$', 2, rank));
    Corner corner = first_corner(lowerer, store, integer(graph, TYPE_I32, 0));
    for (uint32_t round = 0; round < 1U << rounds.count; round++) {
        emit_effect_on(lowerer, "cp.async.bulk.wait_group.read 0;", NULL, 0, first);
        emit_barrier(lowerer);
        write_tile(lowerer, store, tile,
                   (Round){renumber(&registers, round), boolean(graph, true)});
        publish_buffer(lowerer, store->buffer);
        emit_barrier(lowerer);
        move_boxes(lowerer, store,
                   move_corner(graph, store, corner, integer(graph, TYPE_I32, round), held,
                               all.count, false),
                   held, (Call){effect(text), .guard = first}, NULL);
        emit_effect_on(lowerer, "cp.async.bulk.commit_group;", NULL, 0, first);
    }
}

void lower_tma_store_wait(Lowerer *lowerer, Value *wait) {
    (void)wait;
    emit_effect_on(lowerer, "cp.async.bulk.wait_group 0;", NULL, 0,
                   with_integer(lowerer->graph, OP_EQ, lowerer->thread, 0));
}
