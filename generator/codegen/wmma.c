/* Lowers a product to wmma, which does not say what its fragments hold.
 *
 * So its operands are read from shared memory, and its sums enter and leave through a small buffer
 * of each warp's own. A loop that only accumulates keeps them as fragments from its first turn to
 * its last.
 *
 * wmma knows no swizzle, so rows are padded to keep clear of bank conflicts. An operand's pitch is
 * then an odd multiple of 16 bytes. For f16 the ISA asks for a multiple of 32, but CUDA C++
 * promises that 16 will do, and hands its pitch to this same instruction. */
#include "generator/codegen/lowerer.h"
#include "generator/tile/products.h"
#include "generator/tile/stages.h"

enum { SIDE = 16, SUMS = 8, SUM_BYTES = 4, MOST_FRAGMENT = 8 };

/* The tile's registers in the blocks of 16 x 16 that fragments stand for. */
static Runs find_blocks(const Product *product, const Tile *tile) {
    Bits fragment = fragment_bits(product, "n0 m3 n3");
    return runs_along(&tile->registers, &fragment);
}

static Value **element_of(const Runs *blocks, const Tile *tile, uint32_t block, uint32_t element) {
    return &tile->elements[renumber(&blocks->starts, block) | renumber(&blocks->within, element)];
}

/* The warp's buffer, or with `own` the thread's first element in it. */
static Value *sums_address(Lowerer *lowerer, const Value *value, bool own) {
    Graph *graph = lowerer->graph;
    Value *row =
        with_integer(graph, OP_MUL, with_integer(graph, OP_SHR, lowerer->thread, LANE_BITS), SIDE);
    Value *lane = own ? with_integer(graph, OP_AND, lowerer->thread, (1 << LANE_BITS) - 1)
                      : integer(graph, TYPE_I32, 0);
    row = binary(graph, OP_ADD, row, with_integer(graph, OP_SHR, lane, 2));
    Value *element = binary(graph, OP_ADD, with_integer(graph, OP_MUL, row, WMMA_SUMS_PITCH),
                            with_integer(graph, OP_MUL, with_integer(graph, OP_AND, lane, 3), 2));
    Value *offset = with_integer(graph, OP_ADD, with_integer(graph, OP_MUL, element, SUM_BYTES),
                                 value->buffer->offset);
    return binary(graph, OP_ADD, shared_base(lowerer), offset);
}

static int64_t offset_of_element(uint32_t element) {
    return (int64_t)SUM_BYTES *
           ((element & 1) + (element >> 1 & 1) * 8 * WMMA_SUMS_PITCH + (element >> 2) * 8);
}

static void sync_warp(Lowerer *lowerer) {
    emit_effect(lowerer, "bar.warp.sync -1;");
}

void into_fragments(Lowerer *lowerer, const Value *value, const Value *source, Tile *tile) {
    const char *load = string_format(
        lowerer->graph->arena, "wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 %s, [$0], %d;",
        register_list(lowerer->graph->arena, '#', 0, SUMS), WMMA_SUMS_PITCH);
    Runs blocks = find_blocks(value->product, tile);
    for (uint32_t block = 0; source->axes && block < blocks.count; block++) {
        Value *own = sums_address(lowerer, value, true), *results[SUMS];
        for (uint32_t i = 0; i < SUMS; i++)
            emit_call(lowerer,
                      (Call){effect("st.shared.b32 [$0$+], $1;"),
                             {own, *element_of(&blocks, tile, block, i)},
                             2,
                             .offset = offset_of_element(i)},
                      PLACE_HERE, NULL);
        sync_warp(lowerer);
        emit_call(
            lowerer,
            (Call){giving(load, SUMS, TYPE_F32), {sums_address(lowerer, value, false)}, .count = 1},
            PLACE_HERE, results);
        sync_warp(lowerer);
        for (uint32_t i = 0; i < SUMS; i++)
            *element_of(&blocks, tile, block, i) = results[i];
    }
}

void out_of_fragments(Lowerer *lowerer, const Value *value, Tile *tile) {
    const char *store = string_format(
        lowerer->graph->arena, "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [$0], %s, %d;",
        register_list(lowerer->graph->arena, '$', 1, SUMS), WMMA_SUMS_PITCH);
    Runs blocks = find_blocks(value->product, tile);
    for (uint32_t block = 0; block < blocks.count; block++) {
        Call call = {effect(store), {sums_address(lowerer, value, false)}, .count = 1};
        for (uint32_t i = 0; i < SUMS; i++)
            add_operand(&call, *element_of(&blocks, tile, block, i));
        emit_call(lowerer, call, PLACE_HERE, NULL);
        sync_warp(lowerer);
        for (uint32_t i = 0; i < SUMS; i += 2) {
            Value *pair[2];
            emit_call(lowerer,
                      (Call){giving("ld.shared.v2.b32 {#0, #1}, [$0$+];", 2, TYPE_F32),
                             {sums_address(lowerer, value, true)},
                             1,
                             .offset = offset_of_element(i)},
                      PLACE_HERE, pair);
            *element_of(&blocks, tile, block, i) = pair[0];
            *element_of(&blocks, tile, block, i + 1) = pair[1];
        }
        sync_warp(lowerer);
    }
}

const Value *product_kept_in_fragments(Lowerer *lowerer, const Control *loop) {
    FOR_EACH (Value *, step, loop->body->steps) {
        if ((*step)->kind == VALUE_PRODUCT && (*step)->product->engine == ENGINE_WMMA &&
            only_accumulates(lowerer->unit->graph, *step))
            return *step;
    }
    return NULL;
}

/* One operand's fragments for a step, each loaded when it is first needed. */
typedef struct Fragments {
    const Buffer *buffer;
    const char *text;
    int words;
    Value *start;
    Map loaded; /* by offset */
} Fragments;

static Fragments find_fragments(Lowerer *lowerer, const Value *value, int side) {
    Graph *graph = lowerer->graph;
    const Value *fetch = value->operands[1 + side];
    Fragments fragments = {fetch->buffer, .words = fetch->type == TYPE_F16 ? 8 : 4,
                           .loaded.arena = graph->arena};
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = LANE_BITS; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&fetch->buffer->swizzle, value->layout->thread[i]);
    Value *slot = with_integer(graph, OP_MUL, lower_scalar(lowerer, fetch->operands[0]),
                               swizzle_bytes(&fetch->buffer->swizzle));
    Value *own = add_padding(graph, &fetch->buffer->swizzle,
                             map_thread_bits(lowerer, lowerer->thread, images));
    fragments.start = binary(graph, OP_ADD, binary(graph, OP_ADD, shared_base(lowerer), own), slot);
    fragments.text = string_format(
        graph->arena, "wmma.load.%c.sync.aligned.%s.m16n16k16.shared.%s %s, [$0$+], %d;",
        "ab"[side], value -> product -> transposed[side] == side ? "row" : "col",
        type_name(fetch->type), register_list(graph->arena, '#', 0, fragments.words),
        (fetch->buffer->span + ROW_PADDING) / type_bytes(fetch->type));
    return fragments;
}

static int64_t offset_of(const Buffer *buffer, const Bits *bits, uint32_t number) {
    int64_t offset = 0;
    for (int i = 0; i < bits->count; i++)
        offset += number >> i & 1 ? swizzle_offset(&buffer->swizzle, bits->items[i]) : 0;
    return with_padding(&buffer->swizzle, offset);
}

static void add_fragment(Lowerer *lowerer, Fragments *fragments, int64_t offset, Call *call) {
    Value **words = map_get_bytes(&fragments->loaded, &offset, sizeof offset);
    if (!words) {
        words = NEW_ARRAY(lowerer->graph->arena, Value *, MOST_FRAGMENT);
        emit_call(lowerer,
                  (Call){giving(fragments->text, fragments->words, TYPE_U32),
                         {fragments->start},
                         1,
                         .offset = fragments->buffer->offset + offset},
                  PLACE_HERE, words);
        map_put_bytes(&fragments->loaded, &offset, sizeof offset, (void *)words);
    }
    for (int i = 0; i < fragments->words; i++)
        add_operand(call, words[i]);
}

void lower_wmma_product(Lowerer *lowerer, Value *value) {
    Arena *arena = lowerer->graph->arena;
    const Product *product = value->product;
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    bool kept = is_loop_body(value->home) &&
                product_kept_in_fragments(lowerer, value->home->owner->control) == value;
    if (!kept)
        into_fragments(lowerer, value, value->operands[0], tile);
    Runs blocks = find_blocks(product, tile);
    Bits steps = product_steps(product);
    Fragments sides[] = {find_fragments(lowerer, value, 0), find_fragments(lowerer, value, 1)};
    int words = sides[0].words;
    const char *text = string_format(
        arena, "wmma.mma.sync.aligned.%s.%s.m16n16k16.f32%s.f32 %s, %s, %s, %s;",
        product->transposed[0] ? "col" : "row", product->transposed[1] ? "row" : "col",
        product->instruction->a == TYPE_F16 ? "" : ".bf16.bf16", register_list(arena, '#', 0, SUMS),
        register_list(arena, '$', 0, words), register_list(arena, '$', words, words),
        register_list(arena, '$', 2 * words, SUMS));
    lowerer->graph->place = value->place;
    for (uint32_t step = 0; step < 1U << steps.count; step++) {
        for (uint32_t block = 0; block < blocks.count; block++) {
            Call call = {.instruction = giving(text, SUMS, TYPE_F32)};
            Value *results[SUMS];
            for (int side = 0; side < 2; side++)
                add_fragment(lowerer, &sides[side],
                             offset_of(sides[side].buffer, &steps, step) +
                                 offset_of(sides[side].buffer, &blocks.others, block),
                             &call);
            for (uint32_t i = 0; i < SUMS; i++)
                add_operand(&call, *element_of(&blocks, tile, block, i));
            emit_call(lowerer, call, PLACE_HERE, results);
            for (uint32_t i = 0; i < SUMS; i++)
                *element_of(&blocks, tile, block, i) = results[i];
        }
    }
    if (!kept)
        out_of_fragments(lowerer, value, tile);
    define_tile(lowerer, value, tile);
}
