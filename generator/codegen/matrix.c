/* Lowers a product to mma instructions: one for each setting of the register bits that the
 * instruction's own fragments leave over. */
#include "generator/codegen/lowerer.h"
#include "generator/tile/products.h"

typedef struct Operand {
    const Tile *tile;
    Words words;
    Renumbering within, by_block, by_step;
} Operand;

typedef struct Multiplier {
    Lowerer *lowerer;
    Instruction instruction;
    Operand a, b;
    Words sums;
    Runs blocks; /* of the result */
} Multiplier;

static Operand find_operand(Multiplier *multiplier, const Value *value, int side,
                            const Bits *steps) {
    const Product *product = value->product;
    const MatrixShape *shape = product->instruction->shape;
    Bits fragment = fragment_bits(product, (side ? &shape->b : &shape->a)->elements);
    const Tile *tile = lower_value(multiplier->lowerer, value->operands[1 + side],
                                   side ? &product->b : &product->a);
    return (Operand){tile, words_for(value->operands[1 + side]->type, 1 << fragment.count),
                     renumbering(&fragment, &tile->registers),
                     renumbering(&multiplier->blocks.others, &tile->registers),
                     renumbering(steps, &tile->registers)};
}

static void add_fragment(Graph *graph, const Operand *operand, uint32_t block, uint32_t step,
                         Call *call) {
    uint32_t base = renumber(&operand->by_block, block) | renumber(&operand->by_step, step);
    pack_words(graph, operand->words, operand->tile->elements, base, &operand->within, call);
}

/* Adds one step's products to one block of `sums`. */
static void multiply(const Multiplier *multiplier, uint32_t block, uint32_t step, Value **sums) {
    Graph *graph = multiplier->lowerer->graph;
    uint32_t start = renumber(&multiplier->blocks.starts, block);
    Call call = {.instruction = multiplier->instruction};
    Value *results[MOST_WORDS];
    add_fragment(graph, &multiplier->a, block, step, &call);
    add_fragment(graph, &multiplier->b, block, step, &call);
    pack_words(graph, multiplier->sums, sums, start, &multiplier->blocks.within, &call);
    emit_call(multiplier->lowerer, call, PLACE_HERE, results);
    unpack_words(graph, multiplier->sums, results, sums, start, &multiplier->blocks.within);
}

/* Sums a run of steps from zero, and only then adds that to the block in full precision. */
static void multiply_apart(const Multiplier *multiplier, uint32_t block, uint32_t first,
                           uint32_t count, Value **sums, Value **apart) {
    Graph *graph = multiplier->lowerer->graph;
    uint32_t start = renumber(&multiplier->blocks.starts, block);
    for (uint32_t i = 0; i < (uint32_t)multiplier->sums.elements; i++)
        apart[start | renumber(&multiplier->blocks.within, i)] =
            integer(graph, multiplier->sums.type, 0);
    for (uint32_t step = first; step < first + count; step++)
        multiply(multiplier, block, step, apart);
    for (uint32_t i = 0; i < (uint32_t)multiplier->sums.elements; i++) {
        uint32_t at = start | renumber(&multiplier->blocks.within, i);
        if (!apart[at]) /* a padded side names an element twice */
            continue;
        sums[at] = binary(graph, OP_ADD, sums[at], apart[at]);
        append_step(graph, graph->current, sums[at]);
        apart[at] = NULL;
    }
}

void lower_product(Lowerer *lowerer, Value *value) {
    Arena *arena = lowerer->graph->arena;
    const Product *product = value->product;
    const MatrixInstruction *instruction = product->instruction;
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    Bits fragment = fragment_bits(product, instruction->shape->c.elements),
         steps = product_steps(product);
    Multiplier multiplier = {lowerer, .sums = words_for(value->type, 1 << fragment.count),
                             .blocks = runs_along(&tile->registers, &fragment)};
    multiplier.a = find_operand(&multiplier, value, 0, &steps);
    multiplier.b = find_operand(&multiplier, value, 1, &steps);
    int a = multiplier.a.words.count, b = multiplier.b.words.count, c = multiplier.sums.count;
    multiplier.instruction =
        giving(string_format(arena, "%s %s, %s, %s, %s;", instruction->mnemonic,
                             register_list(arena, '#', 0, c), register_list(arena, '$', 0, a),
                             register_list(arena, '$', a, b), register_list(arena, '$', a + b, c)),
               c, value->type);

    lowerer->graph->place = value->place;

    uint32_t count = 1U << steps.count;
    uint32_t run = steps_summed_apart(lowerer->unit, product);
    Value **apart = run ? NEW_ARRAY(arena, Value *, tile_size(tile)) : NULL;
    for (uint32_t step = 0; step < count; step += run ? run : 1) {
        for (uint32_t block = 0; block < multiplier.blocks.count; block++) {
            if (is_always_absent(lowerer->axes, &steps, step) ||
                is_always_absent(lowerer->axes, &multiplier.blocks.others, block))
                continue;
            if (run)
                multiply_apart(&multiplier, block, step, run < count ? run : count, tile->elements,
                               apart);
            else
                multiply(&multiplier, block, step, tile->elements);
        }
    }
    define_tile(lowerer, value, tile);
}
