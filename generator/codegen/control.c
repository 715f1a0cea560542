/* Gives the thread graph the tile graph's loops and branches, carrying one value for each register.
 */
#include "generator/codegen/lowerer.h"

/* Lowers operand `side` of each carried value or join, in that merge's layout. */
static Tile **lower_merges(Lowerer *lowerer, const Control *control, int side) {
    Tile **tiles = NEW_ARRAY(lowerer->graph->arena, Tile *, control->merges.count);
    for (int i = 0; i < control->merges.count; i++) {
        Value *merge = control->merges.items[i];
        tiles[i] = lower_copy_of(lowerer, merge, merge->operands[side], merge->layout);
        if (lowerer->reads_late)
            make_now(lowerer, tiles[i]);
    }
    finish_loads(lowerer);
    return tiles;
}

/* How a carried tile's elements share registers. Narrow floats and loads go in whole words, of the
 * elements nearest each other, as a dot's operand has them. */
typedef struct Packing {
    Runs runs;
    Words words;
} Packing;

static Packing find_packing(const Value *merge, const Tile *tile) {
    bool packs = type_is_float(merge->type) || merge->operands[1]->kind == VALUE_LOAD;
    int per_word = packs && merge->type != TYPE_BOOL ? 4 / type_bytes(merge->type) : 1;
    Bits run =
        merge->operands[1]->kind == VALUE_LOAD ? merge->operands[1]->transfer->vector : (Bits){0};
    while (1 << run.count > per_word && run.count)
        run.count--;
    for (int index = run.count; 2 << index <= per_word; index++) {
        for (int i = 0; i < tile->registers.count && run.count == index; i++) {
            if (bit_index(tile->registers.items[i]) == index &&
                bits_find(&run, tile->registers.items[i]) < 0)
                bits_push(&run, tile->registers.items[i]);
        }
    }
    run.count = 1 << run.count == per_word ? run.count : 0;
    return (Packing){runs_along(&tile->registers, &run), words_for(merge->type, 1 << run.count)};
}

static Value *word_of(Graph *graph, const Packing *packing, const Tile *tile, uint32_t run) {
    if (packing->words.elements == 1)
        return tile->elements[run];
    Call word = {.count = 0};
    pack_words(graph, packing->words, tile->elements, renumber(&packing->runs.starts, run),
               &packing->runs.within, &word);
    return word.operands[0];
}

static void set_word(Graph *graph, const Packing *packing, Tile *tile, uint32_t run, Value *word) {
    if (packing->words.elements == 1)
        tile->elements[run] = word;
    else
        unpack_words(graph, packing->words, &word, tile->elements,
                     renumber(&packing->runs.starts, run), &packing->runs.within);
}

void lower_loop(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    const Control *control = op->control;
    Value *low = lower_scalar(lowerer, control->counter->operands[0]);
    Value *high = lower_scalar(lowerer, control->counter->operands[1]);
    Tile **tiles = lower_merges(lowerer, control, 0);
    Value *loop = open_loop(graph, control->name, low, high, control->counter->constant.integer);
    int size = graph->value_count;
    loop->control->never_skipped = is_never_skipped(control);
    loop->control->first_only = control->first_only;
    refine_known(loop->control->counter, control->counter->known);
    define_scalar(lowerer, control->counter, loop->control->counter);
    for (int i = 0; i < control->merges.count; i++) {
        const Value *merge = control->merges.items[i];
        Packing packing = find_packing(merge, tiles[i]);
        for (uint32_t run = 0; run < packing.runs.count; run++) {
            Value *word = add_carried(graph, loop, word_of(graph, &packing, tiles[i], run), 0);
            word->constant = merge->constant;
            if (word->type == merge->type)
                refine_known(word, merge->known);
            set_word(graph, &packing, tiles[i], run, word);
        }
        define_tile(lowerer, merge, tiles[i]);
    }
    lower_region(lowerer, control->body);
    Tile **nexts = lower_merges(lowerer, control, 1);
    Value **carried = loop->control->merges.items;
    for (int i = 0; i < control->merges.count; i++) {
        Packing packing = find_packing(control->merges.items[i], tiles[i]);
        tiles[i] = nexts[i];
        for (uint32_t run = 0; run < packing.runs.count; run++)
            set_word(graph, &packing, tiles[i], run,
                     carry(graph, *carried++, word_of(graph, &packing, tiles[i], run)));
    }
    loop->control->keep_rolled =
        control->keep_rolled || should_keep_rolled(graph->value_count - size);
    close_control(graph, loop);
    for (int i = 0; i < control->merges.count; i++) {
        const Value *final = final_of(control->merges.items[i]);
        if (final)
            define_tile(lowerer, final, tiles[i]);
    }
}

void lower_filter(Lowerer *lowerer, Value *filter) {
    Value *condition = lower_scalar(lowerer, filter->operands[0]);
    pinned_value(lowerer->graph, (Value){VALUE_FILTER, OPERANDS(condition)});
}

/* Closes the branch, and replaces each element of `tiles` by its join with that of `others`. */
static void join_sides(Graph *graph, Value *branch, int count, Tile **tiles, Tile **others) {
    close_control(graph, branch);
    for (int i = 0; i < count; i++) {
        for (uint32_t j = 0; j < tile_size(tiles[i]); j++)
            tiles[i]->elements[j] =
                add_join(graph, branch, tiles[i]->elements[j], others[i]->elements[j]);
    }
}

static Tile **lower_side(Lowerer *lowerer, const Control *control, int side) {
    lower_region(lowerer, side ? control->otherwise : control->body);
    return lower_merges(lowerer, control, side);
}

/* A side that is one very large load and its users, as where a GEMM takes in what its output
 * held, is made once for each of the load's widths. */
static Tile **lower_side_by_width(Lowerer *lowerer, const Control *control, int side) {
    Graph *graph = lowerer->graph;
    ValueList ops = (side ? control->otherwise : control->body)->ops;
    const Value *load = ops.count == 1 ? ops.items[0] : NULL;
    if (!load || load->kind != VALUE_LOAD || is_constant(load->operands[AT_WIDE]) ||
        !is_too_large_to_join(lowerer->axes, load, load->layout))
        return lower_side(lowerer, control, side);
    Value *branch = open_branch(graph, lower_scalar(lowerer, load->operands[AT_WIDE]));
    lowerer->known_wide = load->operands[AT_WIDE];
    Tile **tiles = lower_side(lowerer, control, side);
    lowerer->known_wide = NULL;
    open_otherwise(graph, branch);
    join_sides(graph, branch, control->merges.count, tiles, lower_side(lowerer, control, side));
    return tiles;
}

void lower_branch(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    const Control *control = op->control;
    Value *condition = lower_scalar(lowerer, op->operands[0]);
    if (is_constant(condition) && !control->merges.count) {
        lower_region(lowerer, is_number(condition, 1) ? control->body : control->otherwise);
        return;
    }
    finish_loads(lowerer);
    Value *branch = open_branch(graph, condition);
    Tile **tiles = lower_side_by_width(lowerer, control, 0);
    open_otherwise(graph, branch);
    join_sides(graph, branch, control->merges.count, tiles,
               lower_side_by_width(lowerer, control, 1));
    for (int i = 0; i < control->merges.count; i++)
        define_tile(lowerer, control->merges.items[i], tiles[i]);
}
