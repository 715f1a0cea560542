/* Lowers a product to wgmma.
 *
 * wgmma adds into its registers in place, and goes on doing so after it is issued. So its sums are
 * copied into registers of their own, or are a loop's carried ones, and are read again only by
 * copies made after the wait. ptxas removes all of those copies. */
#include "generator/codegen/lowerer.h"
#include "generator/tile/products.h"
#include "generator/tile/stages.h"

enum { DESCRIPTOR_UNIT = 16, M_BITS = 6 };

/* An operand in shared memory. */
typedef struct Side {
    const Buffer *buffer;
    Value *start; /* the low word of the descriptor of its first block and step */
    Renumbering by_block, by_step;
} Side;

typedef struct Multiplier {
    Lowerer *lowerer;
    const Product *product;
    Runs blocks; /* of the sums */
    int sums;    /* in a block */
    Bits steps;
    Side sides[2];
    Value **words; /* of a first operand in registers, by block and step */
    const Instruction *instruction;
} Multiplier;

static Renumbering descriptor_offsets(const Buffer *buffer, const Bits *bits) {
    Renumbering offsets = {.count = bits->count};
    for (int i = 0; i < bits->count; i++)
        offsets.images[i] = swizzle_offset(&buffer->swizzle, bits->items[i]) / DESCRIPTOR_UNIT;
    return offsets;
}

/* A descriptor's low word has the address, and the distance between spans along a transposed side.
 */
static Side side_in_shared(Multiplier *multiplier, const Value *value, int index) {
    Lowerer *lowerer = multiplier->lowerer;
    Graph *graph = lowerer->graph;
    const Product *product = multiplier->product;
    const Value *fetch = value->operands[1 + index];
    const Buffer *buffer = fetch->buffer;
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = WARPGROUP_BITS; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&buffer->swizzle, value->layout->thread[i]) / DESCRIPTOR_UNIT;
    int64_t leading =
        product->transposed[index] ? (int64_t)buffer->span << product->k.count : DESCRIPTOR_UNIT;
    Value *base =
        with_integer(graph, OP_SHR, with_integer(graph, OP_AND, shared_base(lowerer), 0x3ffff), 4);
    Value *start =
        binary(graph, OP_ADD, base, map_thread_bits(lowerer, lowerer->first_of_warp, images));
    Value *slot = with_integer(graph, OP_MUL, lower_scalar(lowerer, fetch->operands[0]),
                               swizzle_bytes(&buffer->swizzle) / DESCRIPTOR_UNIT);
    start = with_integer(graph, OP_ADD, binary(graph, OP_ADD, start, slot),
                         buffer->offset / DESCRIPTOR_UNIT + (leading / DESCRIPTOR_UNIT << 16));
    return (Side){buffer, start, .by_block = descriptor_offsets(buffer, &multiplier->blocks.others),
                  .by_step = descriptor_offsets(buffer, &multiplier->steps)};
}

/* Its high word has the distance between groups of 8 rows, and the swizzle: 1, 2, 3 for 128,
 * 64, 32. */
static Value *descriptor(Lowerer *lowerer, const Side *side, uint32_t block, uint32_t step) {
    int span = side->buffer->span;
    unsigned high = (unsigned)span * 8 / DESCRIPTOR_UNIT | (unsigned)(8 - log2_of((uint64_t)span))
                                                               << 30;
    Value *low = with_integer(lowerer->graph, OP_ADD, side->start,
                              renumber(&side->by_block, block) + renumber(&side->by_step, step));
    return emit_unary(lowerer,
                      string_format(lowerer->graph->arena, "mov.b64 #0, {$0, 0x%x};", high),
                      TYPE_U64, low);
}

/* Packs every fragment of a first operand that is in registers, as that must precede the fence. */
static void pack_fragments(Multiplier *multiplier, const Value *value) {
    Lowerer *lowerer = multiplier->lowerer;
    const Product *product = multiplier->product;
    Bits fragment = fragment_bits(product, product->instruction->shape->a.elements);
    const Tile *tile = lower_value(lowerer, value->operands[1], &product->a);
    Renumbering within = renumbering(&fragment, &tile->registers),
                by_step = renumbering(&multiplier->steps, &tile->registers);
    Renumbering by_block = renumbering(&multiplier->blocks.others, &tile->registers);
    uint32_t count = multiplier->blocks.count << multiplier->steps.count;
    multiplier->words = NEW_ARRAY(lowerer->graph->arena, Value *, count * MOST_WORDS);
    for (uint32_t i = 0; i < count; i++) {
        Call call = {.count = 0};
        uint32_t base = renumber(&by_block, i % multiplier->blocks.count) |
                        renumber(&by_step, i / multiplier->blocks.count);
        pack_words(lowerer->graph, words_for(product->instruction->a, 1 << fragment.count),
                   tile->elements, base, &within, &call);
        for (int word = 0; word < MOST_WORDS; word++)
            multiplier->words[i * MOST_WORDS + (uint32_t)word] =
                emit_copy(lowerer, call.operands[word]);
    }
}

static const Instruction *choose_instruction(const Multiplier *multiplier) {
    Arena *arena = multiplier->lowerer->graph->arena;
    const Product *product = multiplier->product;
    const MatrixInstruction *row = product->instruction;
    int next = multiplier->sums + (multiplier->words ? MOST_WORDS : 1);
    Text text = {.arena = arena};
    text_printf(&text, "wgmma.mma_async.sync.aligned.m%dn%dk%d.%s %s, ", 1 << M_BITS,
                1 << product->warpgroup_n_bits, 1 << row->shape->k_bits, row->warpgroup_types,
                register_list(arena, '$', 0, multiplier->sums));
    text_append(&text, multiplier->words ? register_list(arena, '$', multiplier->sums, MOST_WORDS)
                                         : string_format(arena, "$%d", multiplier->sums));
    text_printf(&text, ", $%d, $%d%s", next, next + 1, row->warpgroup_scales);
    for (int side = multiplier->words != NULL; side < 2 && type_bytes(row->a) == 2; side++)
        text_printf(&text, ", %d", product->transposed[side]);
    text_append(&text, ";");
    Instruction *instruction = NEW(arena, Instruction);
    *instruction = effect(text_string(&text));
    return instruction;
}

static Value **block_of(const Multiplier *multiplier, Value **sums, uint32_t block, int element) {
    return &sums[renumber(&multiplier->blocks.starts, block) |
                 renumber(&multiplier->blocks.within, (uint32_t)element)];
}

/* With `fresh` it sets the block's sums rather than adding to them. */
static void multiply(const Multiplier *multiplier, Value **sums, uint32_t block, uint32_t step,
                     bool fresh) {
    Lowerer *lowerer = multiplier->lowerer;
    Value **operands = NEW_ARRAY(lowerer->graph->arena, Value *, multiplier->sums + MOST_WORDS + 2);
    int count = 0;
    for (; count < multiplier->sums; count++)
        operands[count] = *block_of(multiplier, sums, block, count);
    for (uint32_t word = 0; multiplier->words && word < MOST_WORDS; word++)
        operands[count++] =
            multiplier->words[(step * multiplier->blocks.count + block) * MOST_WORDS + word];
    for (int side = multiplier->words != NULL; side < 2; side++)
        operands[count++] = descriptor(lowerer, &multiplier->sides[side], block, step);
    operands[count++] = boolean(lowerer->graph, !fresh);
    pinned_value(lowerer->graph, (Value){VALUE_INSTRUCTION, .instruction = multiplier->instruction,
                                         .operands = operands, .count = count});
}

static void commit(Lowerer *lowerer) {
    emit_effect(lowerer, "wgmma.commit_group.sync.aligned;");
}

static void wait_until(Lowerer *lowerer, bool one_running) {
    emit_effect(lowerer, one_running ? "wgmma.wait_group.sync.aligned 1;"
                                     : "wgmma.wait_group.sync.aligned 0;");
}

static void copy_all(Lowerer *lowerer, Tile *tile) {
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = emit_copy(lowerer, tile->elements[i]);
}

/* Sums a few steps of one block at a time from zero, and adds each such sum in full precision. */
static void multiply_apart(const Multiplier *multiplier, Tile *tile, uint32_t run) {
    Lowerer *lowerer = multiplier->lowerer;
    Value **apart = NEW_ARRAY(lowerer->graph->arena, Value *, tile_size(tile));
    for (uint32_t first = 0, count = 1U << multiplier->steps.count; first < count; first += run) {
        for (uint32_t block = 0; block < multiplier->blocks.count; block++) {
            for (int i = 0; i < multiplier->sums; i++)
                *block_of(multiplier, apart, block, i) = emit_unary(lowerer, "", TYPE_F32, NULL);
            emit_effect(lowerer, "wgmma.fence.sync.aligned;");
            for (uint32_t step = first; step < first + run && step < count; step++)
                multiply(multiplier, apart, block, step, step == first);
            commit(lowerer);
            wait_until(lowerer, false);
            for (int i = 0; i < multiplier->sums; i++) {
                Value **sum = block_of(multiplier, tile->elements, block, i);
                *sum = binary(lowerer->graph, OP_ADD, *sum,
                              emit_copy(lowerer, *block_of(multiplier, apart, block, i)));
                append_step(lowerer->graph, lowerer->graph->current, *sum);
            }
        }
    }
}

static void multiply_all(const Multiplier *multiplier, const Value *value, Tile *tile) {
    Lowerer *lowerer = multiplier->lowerer;
    bool fresh = is_number(value->operands[0], 0);
    bool in_flight = is_loop_body(value->home) && value->home->owner->control->in_flight == value;
    Value *carried = carried_by_product(lowerer->unit->graph, value);
    const Tile *own = carried ? lower_value(lowerer, carried, value->layout) : NULL;
    for (uint32_t i = 0; i < tile_size(tile); i++) {
        Value **sum = &tile->elements[i];
        if (own && *sum != own->elements[i] && !fresh)
            emit_assignment(lowerer, own->elements[i], *sum);
        *sum = own     ? own->elements[i]
               : fresh ? emit_unary(lowerer, "", value->type, NULL)
                       : emit_copy(lowerer, *sum);
    }
    emit_effect(lowerer, "wgmma.fence.sync.aligned;");
    for (uint32_t step = 0; step < 1U << multiplier->steps.count; step++) {
        bool absent = is_always_absent(lowerer->axes, &multiplier->steps, step);
        for (uint32_t block = 0; !absent && block < multiplier->blocks.count; block++)
            multiply(multiplier, tile->elements, block, step, fresh && !step);
    }
    commit(lowerer);
    if (value->left_running)
        return;
    wait_until(lowerer, in_flight);
    if (!own)
        copy_all(lowerer, tile);
}

void lower_warpgroup_product(Lowerer *lowerer, Value *value) {
    const Product *product = value->product;
    const MatrixShape *shape = product->instruction->shape;
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    Bits fragment = fragment_bits(product, shape->c.elements);
    for (int i = shape->n_bits; i < product->warpgroup_n_bits; i++)
        bits_push(&fragment, product->n.items[i]);
    Multiplier multiplier = {lowerer, product, runs_along(&tile->registers, &fragment),
                             1 << fragment.count, .steps = product_steps(product)};
    for (int side = 0; side < 2; side++) {
        if (product->spans[side])
            multiplier.sides[side] = side_in_shared(&multiplier, value, side);
        else
            pack_fragments(&multiplier, value);
    }
    multiplier.instruction = choose_instruction(&multiplier);
    lowerer->graph->place = value->place;
    uint32_t run = steps_summed_apart(lowerer->unit, product);
    if (run)
        multiply_apart(&multiplier, tile, run);
    else
        multiply_all(&multiplier, value, tile);
    define_tile(lowerer, value, tile);
}

void lower_await(Lowerer *lowerer, Value *await) {
    const Tile *work = lower_value(lowerer, await->operands[1], &await->product->a);
    for (uint32_t i = 0; i < tile_size(work); i++)
        make_here(lowerer, work->elements[i]);
    if (!await->constant.integer) /* or ptxas lifts the wait above the work */
        end_basic_block(lowerer, NULL, 0);
    Tile *sums = lower_copy_of(lowerer, await, await->operands[0], await->layout);
    wait_until(lowerer, await->constant.integer);
    copy_all(lowerer, sums);
    define_tile(lowerer, await, sums);
}

void finish_warpgroup_products(Lowerer *lowerer, Tile *sums) {
    wait_until(lowerer, false);
    copy_all(lowerer, sums);
}
