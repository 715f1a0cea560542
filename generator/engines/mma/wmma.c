/* wmma, which does not say what its fragments hold.
 *
 * So its operands are read from shared memory, and its accumulator enters and leaves through a
 * small buffer of each warp's own.
 *
 * wmma knows no swizzle, so rows are padded to keep clear of bank conflicts. An operand's pitch is
 * then an odd multiple of 16 bytes. For f16 the ISA asks for a multiple of 32, but CUDA C++
 * promises that 16 will do, and hands its pitch to this same instruction. */
#include "generator/codegen/lowerer.h"
#include "generator/engines/mma/mma.h"

enum { SIDE_BITS = 4, SIDE = 1 << SIDE_BITS, SUMS = 8, SUM_BYTES = 4, MOST_FRAGMENT = 8 };
enum { WMMA_SUMS_PITCH = 24 }; /* of a row of 16 sums on their way through shared memory */

/* ---- Planning ---- */

static const char *plan(Unit *unit, Value *value, DotContext *context, Layout *layout) {
    Dot *dot = value->dot;
    find_sides(unit, value, context, should_swap(&unit->graph->axes, value, context));
    if (type_bits(dot->instruction->a) != 16 || VEC_LAST(dot->m) == NO_BIT ||
        dot->n.count < SIDE_BITS)
        return "wmma takes f16 and bf16, in tiles of at least 16 x 16 x 16";
    if (dot->instruction->shape->k_bits != SIDE_BITS)
        return "this target's mma.sync has other fragments";
    Layout warps = spread_batches(unit, value, LANE_BITS);
    spread_warps(unit, &warps, (const Bits *[]){&dot->m, &dot->n}, (int[]){SIDE_BITS, SIDE_BITS},
                 false);
    for (int side = 0; side < 2; side++)
        place_operand(unit, value, side, side ? dot->n.count : dot->m.count, true);
    dot->scratch = NEW(unit->graph->arena, Buffer);
    *dot->scratch = (Buffer){SPACE_SHARED,
                             TYPE_F32,
                             .stages = 1 << (unit->graph->thread_bits - LANE_BITS),
                             .arranged = true,
                             .whole_entry = true,
                             .swizzle.element_bytes = SUM_BYTES * WMMA_SUMS_PITCH * SIDE};
    *layout = add_lanes(dot, warps);
    return NULL;
}

static const char *describe(Unit *unit, const Value *value) {
    return string_format(unit->graph->arena, "m16n16k16, %s",
                         type_name(value->dot->instruction->a));
}

/* ---- Lowering ---- */

/* The tile's registers in the blocks of 16 x 16 that fragments stand for. */
static Runs find_blocks(const Dot *dot, const Tile *tile) {
    Bits fragment = fragment_bits(dot, "n0 m3 n3");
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
    return binary(graph, OP_ADD, buffer_address(lowerer, value->buffer),
                  with_integer(graph, OP_MUL, element, SUM_BYTES));
}

static int64_t offset_of_element(uint32_t element) {
    return (int64_t)SUM_BYTES *
           ((element & 1) + (element >> 1 & 1) * 8 * WMMA_SUMS_PITCH + (element >> 2) * 8);
}

static void sync_warp(Lowerer *lowerer) {
    emit_effect(lowerer, "bar.warp.sync -1;");
}

/* Moves the accumulator into wmma's fragments. A scalar is the same in any order, and stays put. */
static void into_fragments(Lowerer *lowerer, const Value *value, Tile *tile) {
    const char *load = string_format(
        lowerer->graph->arena, "wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 %s, [$0], %d;",
        register_list(lowerer->graph->arena, '#', 0, SUMS), WMMA_SUMS_PITCH);
    Runs blocks = find_blocks(value->dot, tile);
    for (uint32_t block = 0; value->operands[0]->axes && block < blocks.count; block++) {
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

static void out_of_fragments(Lowerer *lowerer, const Value *value, Tile *tile) {
    const char *store = string_format(
        lowerer->graph->arena, "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [$0], %s, %d;",
        register_list(lowerer->graph->arena, '$', 1, SUMS), WMMA_SUMS_PITCH);
    Runs blocks = find_blocks(value->dot, tile);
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

/* One operand's fragments for a slice, each loaded when it is first needed. */
typedef struct Fragments {
    const Buffer *buffer;
    const char *text;
    int words;
    Value *start;
    Map loaded; /* by offset */
} Fragments;

static Fragments find_fragments(Lowerer *lowerer, const Value *value, int side) {
    Graph *graph = lowerer->graph;
    const Value *contents = value->operands[1 + side];
    Fragments fragments = {contents->buffer, .words = contents->type == TYPE_F16 ? 8 : 4,
                           .loaded.arena = graph->arena};
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = LANE_BITS; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&contents->buffer->swizzle, value->layout->thread[i]);
    Value *own = add_padding(graph, &contents->buffer->swizzle,
                             map_thread_bits(lowerer, lowerer->thread, images));
    fragments.start = binary(graph, OP_ADD, contents_address(lowerer, contents), own);
    fragments.text = string_format(
        graph->arena, "wmma.load.%c.sync.aligned.%s.m16n16k16.shared.%s %s, [$0$+], %d;",
        "ab"[side], value -> dot -> transposed[side] == side ? "row" : "col",
        type_name(contents->type), register_list(graph->arena, '#', 0, fragments.words),
        (int)with_padding(&contents->buffer->swizzle, contents->buffer->swizzle_width) /
            type_bytes(contents->type));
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
                         .offset = offset},
                  PLACE_HERE, words);
        map_put_bytes(&fragments->loaded, &offset, sizeof offset, (void *)words);
    }
    for (int i = 0; i < fragments->words; i++)
        add_operand(call, words[i]);
}

static void multiply(Lowerer *lowerer, const Value *value, Tile *tile) {
    Arena *arena = lowerer->graph->arena;
    const Dot *dot = value->dot;
    Runs blocks = find_blocks(dot, tile);
    Bits slices = dot_slices(dot);
    Fragments sides[] = {find_fragments(lowerer, value, 0), find_fragments(lowerer, value, 1)};
    int words = sides[0].words;
    const char *text = string_format(
        arena, "wmma.mma.sync.aligned.%s.%s.m16n16k16.f32%s.f32 %s, %s, %s, %s;",
        dot->transposed[0] ? "col" : "row", dot->transposed[1] ? "row" : "col",
        dot->instruction->a == TYPE_F16 ? "" : ".bf16.bf16", register_list(arena, '#', 0, SUMS),
        register_list(arena, '$', 0, words), register_list(arena, '$', words, words),
        register_list(arena, '$', 2 * words, SUMS));
    lowerer->graph->location = value->location;
    for (uint32_t slice = 0; slice < 1U << slices.count; slice++) {
        for (uint32_t block = 0; block < blocks.count; block++) {
            Call call = {.instruction = giving(text, SUMS, TYPE_F32)};
            Value *results[SUMS];
            for (int side = 0; side < 2; side++)
                add_fragment(lowerer, &sides[side],
                             offset_of(sides[side].buffer, &slices, slice) +
                                 offset_of(sides[side].buffer, &blocks.others, block),
                             &call);
            for (int i = 0; i < words; i++)
                call.operands[i] = with_sign(lowerer->graph, dot, call.operands[i]);
            for (uint32_t i = 0; i < SUMS; i++)
                add_operand(&call, *element_of(&blocks, tile, block, i));
            emit_call(lowerer, call, PLACE_HERE, results);
            for (uint32_t i = 0; i < SUMS; i++)
                *element_of(&blocks, tile, block, i) = results[i];
        }
    }
}

static void lower(Lowerer *lowerer, Value *value) {
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    if (value->kind == VALUE_ACCUMULATOR_STORE)
        into_fragments(lowerer, value, tile);
    else if (value->kind == VALUE_ACCUMULATOR_LOAD)
        out_of_fragments(lowerer, value, tile);
    else
        multiply(lowerer, value, tile);
    define_tile(lowerer, value, tile);
}

const MmaEngine wmma_engine = {"wmma",
                               ENGINE_WMMA,
                               VALUE_DOT,
                               .only_if_asked = true,
                               .a = IN(SHARED),
                               .b = IN(SHARED),
                               .accumulator = SPACE_FRAGMENTS,
                               .fewest_registers = 32,
                               .plan = plan,
                               .describe = describe,
                               .lower = lower};
