/* Lowers reductions: through a thread's registers, then across a warp's lanes. */
#include "generator/codegen/lowerer.h"

void lower_start(Lowerer *lowerer, Value *start) {
    Graph *graph = lowerer->graph;
    const Reducer *reducer = start->reducer;
    Tile *tile = lower_copy_of(lowerer, start, start->operands[0], start->layout);
    Value *first = thread_bits_clear(lowerer, layout_thread_mask(&reducer->layout, reducer->axes));
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = where(graph, first, tile->elements[i],
                                  identity_of(graph, reducer->operation, start->type));
    define_tile(lowerer, start, tile);
}

/* An operand of a fold, to be read by the numbers of a result and of a term. */
typedef struct Input {
    Value **elements;
    Renumbering by_result, by_term;
} Input;

static Input fold_input(Lowerer *lowerer, const Value *fold, Value *operand, const Bits *results,
                        const Bits *terms) {
    const Tile *tile = lower_value(lowerer, operand, fold->layout);
    return (Input){tile->elements, renumbering(results, &tile->registers),
                   renumbering(terms, &tile->registers)};
}

static Value *input_at(const Input *input, uint32_t result, uint32_t term) {
    return input->elements[renumber(&input->by_result, result) | renumber(&input->by_term, term)];
}

/* A long row, as two chains: of the even terms and of the odd ones. */
static Value *fold_in_pairs(Lowerer *lowerer, Operation operation, const Input *input,
                            const Input *mask, uint32_t result, uint32_t count) {
    Graph *graph = lowerer->graph;
    Value *nothing = identity_of(graph, operation, TYPE_F32), *chains[] = {nothing, nothing};
    for (uint32_t term = 0; term < count; term += 2) {
        for (uint32_t i = 0; i < 2; i++)
            chains[i] = binary(graph, operation, chains[i],
                               where(graph, input_at(mask, result, term + i),
                                     input_at(input, result, term + i), nothing));
        pair_up(lowerer, &chains[0], &chains[1]);
        make_here(lowerer, chains[0]);
        make_here(lowerer, chains[1]);
    }
    return binary(graph, operation, chains[0], chains[1]);
}

/* ---- Sums of bytes, four at a time ---- */

/* i8 or u8, if that holds it; else TYPE_COUNT. */
static ScalarType byte_type(const Value *value) {
    return known_within(value, INT8_MIN, INT8_MAX) ? TYPE_I8
           : known_within(value, 0, UINT8_MAX)     ? TYPE_U8
                                                   : TYPE_COUNT;
}

/* Lists two factors for each addend. False unless all are bytes. */
static bool find_byte_factors(Graph *tiles, Value *terms, ValueList *factors, int depth) {
    enum { DEEPEST = 4 };
    if (is_operation(terms, OP_ADD) && byte_type(terms) == TYPE_COUNT)
        return depth < DEEPEST &&
               find_byte_factors(tiles, terms->operands[0], factors, depth + 1) &&
               find_byte_factors(tiles, terms->operands[1], factors, depth + 1);
    bool is_product = is_operation(terms, OP_MUL) && byte_type(terms->operands[0]) != TYPE_COUNT &&
                      byte_type(terms->operands[1]) != TYPE_COUNT;
    VEC_PUSH(tiles->arena, factors, is_product ? terms->operands[0] : terms);
    VEC_PUSH(tiles->arena, factors, is_product ? terms->operands[1] : integer(tiles, TYPE_I32, 1));
    return is_product || byte_type(terms) != TYPE_COUNT;
}

static Value *word_at(Graph *graph, const Input *input, ScalarType type, uint32_t result,
                      uint32_t term) {
    Value *bytes[4];
    for (uint32_t i = 0; i < COUNT_OF(bytes); i++)
        bytes[i] = cast(graph, type, input_at(input, result, term + i));
    return operate(graph, OP_PACK4, TYPE_U32, bytes);
}

/* By dp4a. False, having changed nothing, where packing the bytes would cost more than that saves.
 */
static bool fold_bytes(Lowerer *lowerer, const Value *fold, Tile *tile, const Bits *terms,
                       const Input *mask) {
    Graph *graph = lowerer->graph;
    ValueList factors = {0};
    if (fold->type != TYPE_I32 || fold->reducer->operation != OP_ADD || terms->count < 2 ||
        !find_byte_factors(lowerer->unit->graph, fold->operands[1], &factors, 0))
        return false;
    Input *inputs = NEW_ARRAY(graph->arena, Input, factors.count);
    int packed = 0;
    for (int i = 0; i < factors.count; i++) {
        inputs[i] = fold_input(lowerer, fold, factors.items[i], &tile->registers, terms);
        const Value *word = word_at(graph, &inputs[i], byte_type(factors.items[i]), 0, 0);
        packed += !is_operation(word, OP_PACK4) && !is_constant(word);
    }
    for (uint32_t i = 0; i < tile_size(tile) << terms->count; i++)
        packed *= input_at(mask, i >> terms->count, i % (1U << terms->count)) ==
                  input_at(mask, i >> terms->count, i % (1U << terms->count) & ~3U);
    for (uint32_t term = 0; packed && term < 1U << terms->count; term += 4) {
        for (uint32_t i = 0; i < tile_size(tile); i++) {
            Value *sum = tile->elements[i], *operands[4] = {0};
            for (int at = 0; at < factors.count; at++) {
                ScalarType type = byte_type(factors.items[at]);
                operands[at % 2] = cast(graph, type == TYPE_I8 ? TYPE_I32 : TYPE_U32,
                                        word_at(graph, &inputs[at], type, i, term));
                operands[2] = sum;
                sum = at % 2 ? operate(graph, OP_DOT4_ADD, TYPE_I32, operands) : sum;
            }
            tile->elements[i] = where(graph, input_at(mask, i, term), sum, tile->elements[i]);
            make_here(lowerer, tile->elements[i]);
        }
    }
    return packed;
}

/* ---- Any fold ---- */

/* Terms go outermost, so that a product's operands are read from shared memory a few at a time. A
 * run of terms that share a mask, as a vector's do, costs one select. */
void lower_fold(Lowerer *lowerer, Value *fold) {
    Graph *graph = lowerer->graph;
    Operation operation = fold->reducer->operation;
    Tile *tile = lower_copy_of(lowerer, fold, fold->operands[0], fold->layout);
    Bits terms = bits_without(
        &new_tile(lowerer, fold, fold->layout, fold->axes | fold->reducer->axes)->registers,
        &tile->registers);
    Value *source = fold->operands[1];
    bool fused = operation == OP_ADD && is_operation(source, OP_MUL) && type_is_float(fold->type) &&
                 !source->launch_invariant;
    Input a =
        fold_input(lowerer, fold, fused ? source->operands[0] : source, &tile->registers, &terms);
    Input b = fused ? fold_input(lowerer, fold, source->operands[1], &tile->registers, &terms) : a;
    Input mask = fold_input(lowerer, fold, fold->operands[2], &tile->registers, &terms);
    if (fold_bytes(lowerer, fold, tile, &terms, &mask)) {
        define_tile(lowerer, fold, tile);
        return;
    }
    Value **before = lower_copy_of(lowerer, fold, fold->operands[0], fold->layout)->elements;
    bool in_pairs = fold->type == TYPE_F32 && !fused && works_in_pairs(lowerer, terms.count);
    for (uint32_t i = 0; in_pairs && i < tile_size(tile); i++)
        tile->elements[i] =
            binary(graph, operation, tile->elements[i],
                   fold_in_pairs(lowerer, operation, &a, &mask, i, 1U << terms.count));
    for (uint32_t term = 0, count = 1U << terms.count; !in_pairs && term < count; term++) {
        for (uint32_t i = 0; i < tile_size(tile); i++) {
            Value *next = fused
                              ? ternary(graph, OP_FMA, input_at(&a, i, term), input_at(&b, i, term),
                                        tile->elements[i])
                              : binary(graph, operation, tile->elements[i], input_at(&a, i, term));
            Value *present = input_at(&mask, i, term);
            if (term + 1 == count || input_at(&mask, i, term + 1) != present)
                before[i] = next = where(graph, present, next, before[i]);
            make_here(lowerer, next);
            tile->elements[i] = next;
        }
    }
    define_tile(lowerer, fold, tile);
}

static const char *butterfly_text(Arena *arena, ScalarType type, int distance) {
    if (type_bytes(type) == 4)
        return string_format(arena, "shfl.sync.bfly.b32 #0, $0, %d, 31, -1;", distance);
    return string_format(arena,
                         "mov.b64 {~r0, ~r1}, $0;\n"
                         "shfl.sync.bfly.b32 ~r2, ~r0, %d, 31, -1;\n"
                         "shfl.sync.bfly.b32 ~r3, ~r1, %d, 31, -1;\n"
                         "mov.b64 #0, {~r2, ~r3};",
                         distance, distance);
}

/* A butterfly leaves the very same bits in every lane, since each step is commutative. */
void lower_finish(Lowerer *lowerer, Value *finish) {
    Graph *graph = lowerer->graph;
    const Reducer *reducer = finish->reducer;
    Tile *tile = lower_copy_of(lowerer, finish, finish->operands[0], finish->layout);
    unsigned all_lanes = (1U << LANE_BITS) - 1,
             lanes = layout_thread_mask(&reducer->layout, reducer->axes) & all_lanes;
    if (lanes == all_lanes && (finish->type == TYPE_I32 || finish->type == TYPE_U32) &&
        unit_has(lowerer->unit, HAS_REDUX)) {
        const char *name =
            reducer->operation == OP_ADD ? "add" : operation_spelling(reducer->operation);
        const char *text = string_format(graph->arena, "redux.sync.%s.$T #0, $0, -1;", name);
        for (uint32_t i = 0; i < tile_size(tile); i++)
            tile->elements[i] = emit_unary(lowerer, text, finish->type, tile->elements[i]);
        lanes = 0;
    }
    for (int lane = 0; lane < LANE_BITS; lane++) {
        const char *text =
            lanes >> lane & 1 ? butterfly_text(graph->arena, finish->type, 1 << lane) : NULL;
        for (uint32_t i = 0; text && i < tile_size(tile); i++)
            tile->elements[i] = binary(graph, reducer->operation, tile->elements[i],
                                       emit_unary(lowerer, text, finish->type, tile->elements[i]));
    }
    define_tile(lowerer, finish, tile);
}
