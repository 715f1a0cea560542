/* Walks the tile graph's steps, and gives the thread graph the same loops and branches, carrying
 * one value for each register. */
#include "generator/codegen/lower.h"

#include "generator/codegen/lowerer.h"

#include <assert.h>

enum { LARGE_LOOP = 100 }; /* in values */

static bool is_needed(const Lowerer *lowerer, const Value *value) {
    return lowerer->producer ? value_map_get(lowerer->producer, value) != NULL
                             : value->kind != VALUE_FILL;
}

/* A loop or branch as this role sees it. */
static Control for_role(const Lowerer *lowerer, const Control *control) {
    Control seen = *control;
    seen.merges = (ValueList){0};
    FOR_EACH (Value *, merge, control->merges) {
        if (is_needed(lowerer, *merge))
            VEC_PUSH(lowerer->graph->arena, &seen.merges, *merge);
    }
    if (lowerer->producer)
        seen.in_flight = seen.in_main = NULL;
    return seen;
}

/* One side of each carried value or join, in its own layout. */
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

/* How a carried tile's elements share registers. Narrow floats go in whole words, of the elements
 * nearest each other, as a product's operand has them. */
typedef struct Packing {
    Runs runs;
    Words words;
} Packing;

static Packing find_packing(const Value *merge, const Tile *tile) {
    int per_word = type_is_float(merge->type) ? 4 / type_bytes(merge->type) : 1;
    Bits run = {0};
    for (int index = 0; 2 << index <= per_word; index++) {
        for (int i = 0; i < tile->registers.count && run.count == index; i++) {
            if (bit_index(tile->registers.items[i]) == index)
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

/* Runs the body from `low` to `high`, and replaces the carried tiles with what they are afterwards.
 */
static void lower_turns(Lowerer *lowerer, const Control *control, Value *low, Value *high,
                        Tile **tiles) {
    Graph *graph = lowerer->graph;
    Value *loop = open_loop(graph, control->name, low, high, control->counter->constant.integer);
    int size = graph->value_count;
    refine_facts(loop->control->counter, control->counter->facts);
    define_scalar(lowerer, control->counter, loop->control->counter);
    for (int i = 0; i < control->merges.count; i++) {
        const Value *merge = control->merges.items[i];
        Packing packing = find_packing(merge, tiles[i]);
        for (uint32_t run = 0; run < packing.runs.count; run++) {
            Value *word = add_carried(graph, loop, word_of(graph, &packing, tiles[i], run), 0);
            if (word->type == merge->type)
                refine_facts(word, merge->facts);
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
    /* ptxas would unroll it four times over, for more registers and little else. */
    loop->control->keep_rolled = graph->value_count - size > LARGE_LOOP;
    close_control(graph, loop);
}

static Tile *carried_tile(const Control *control, Tile **tiles, const Value *carried) {
    int i = 0;
    while (control->merges.items[i] != carried)
        i++;
    return tiles[i];
}

static void join_tiles(Graph *graph, Value *branch, Tile *tile, const Tile *other) {
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = add_join(graph, branch, tile->elements[i], other->elements[i]);
}

/* ptxas runs wgmma one at a time if a path that skips the loop joins before the last wait. */
static void lower_turns_in_flight(Lowerer *lowerer, const Control *control, Value *low, Value *high,
                                  Tile **tiles) {
    Graph *graph = lowerer->graph;
    Tile **firsts = lower_merges(lowerer, control, 0);
    Value *branch =
        known_less(low, high) ? NULL : open_branch(graph, binary(graph, OP_LT, low, high));
    lower_turns(lowerer, control, low, high, tiles);
    VEC_LAST(graph->current->steps)->control->never_skipped = true;
    finish_warpgroup_products(lowerer,
                              carried_tile(control, tiles, control->in_flight->operands[0]));
    if (!branch)
        return;
    close_control(graph, branch);
    for (int i = 0; i < control->merges.count; i++)
        join_tiles(graph, branch, tiles[i], firsts[i]);
}

static void lower_loop(Lowerer *lowerer, const Value *loop) {
    const Control seen = for_role(lowerer, loop->control), *control = &seen;
    Graph *graph = lowerer->graph;
    Value *const *ends = control->counter->operands;
    Value *low = lower_scalar(lowerer, ends[0]), *high = lower_scalar(lowerer, ends[1]);
    Value *middle = lower_scalar(lowerer, ends[2]);
    Tile **tiles = lower_merges(lowerer, control, 0);
    const Value *kept = lowerer->producer ? NULL : product_kept_in_fragments(lowerer, control);
    if (kept)
        into_fragments(lowerer, kept, kept->operands[0]->operands[0],
                       carried_tile(control, tiles, kept->operands[0]));
    if (control->in_main) {
        int64_t step = control->counter->constant.integer;
        define_scalar(lowerer, control->in_main, boolean(graph, true));
        lower_turns(lowerer, control, low, middle, tiles);
        define_scalar(lowerer, control->in_main, boolean(graph, false));
        Value *length = binary(graph, OP_SUB, binary(graph, OP_MAX, middle, low), low);
        low = binary(
            graph, OP_ADD, low,
            with_integer(graph, OP_AND, with_integer(graph, OP_ADD, length, step - 1), -step));
    }
    if (control->in_flight)
        lower_turns_in_flight(lowerer, control, low, high, tiles);
    else
        lower_turns(lowerer, control, low, high, tiles);
    if (kept)
        out_of_fragments(lowerer, kept, carried_tile(control, tiles, kept->operands[0]));
    FOR_EACH (Value *, final, control->finals) {
        if (is_needed(lowerer, (*final)->operands[0]))
            define_tile(lowerer, *final, carried_tile(control, tiles, (*final)->operands[0]));
    }
}

/* Leaves the joined tiles in the first side's. */
static void join_sides(Graph *graph, Value *branch, int count, Tile **tiles, Tile **others) {
    close_control(graph, branch);
    for (int i = 0; i < count; i++)
        join_tiles(graph, branch, tiles[i], others[i]);
}

static Tile **lower_side(Lowerer *lowerer, const Control *control, int side) {
    lower_region(lowerer, side ? control->otherwise : control->body);
    return lower_merges(lowerer, control, side);
}

/* A side that is one very large load and its users, as where a product takes in what its output
 * held, is made once for each of the load's widths. */
static Tile **lower_side_by_width(Lowerer *lowerer, const Control *control, int side) {
    Graph *graph = lowerer->graph;
    ValueList steps = (side ? control->otherwise : control->body)->steps;
    const Value *load = steps.count == 1 ? steps.items[0] : NULL;
    if (!load || load->kind != VALUE_LOAD || is_constant(load->operands[AT_WIDE]) ||
        !is_too_large_to_join(lowerer, load, load->layout))
        return lower_side(lowerer, control, side);
    Value *branch = open_branch(graph, lower_scalar(lowerer, load->operands[AT_WIDE]));
    lowerer->known_wide = load->operands[AT_WIDE];
    Tile **tiles = lower_side(lowerer, control, side);
    lowerer->known_wide = NULL;
    open_otherwise(graph, branch);
    join_sides(graph, branch, control->merges.count, tiles, lower_side(lowerer, control, side));
    return tiles;
}

static void lower_branch(Lowerer *lowerer, const Value *step) {
    Graph *graph = lowerer->graph;
    const Control seen = for_role(lowerer, step->control), *control = &seen;
    Value *condition = lower_scalar(lowerer, step->operands[0]);
    finish_loads(lowerer);
    Value *branch = open_branch(graph, condition);
    Tile **tiles = lower_side_by_width(lowerer, control, 0);
    open_otherwise(graph, branch);
    join_sides(graph, branch, control->merges.count, tiles,
               lower_side_by_width(lowerer, control, 1));
    for (int i = 0; i < control->merges.count; i++)
        define_tile(lowerer, control->merges.items[i], tiles[i]);
}

static void lower_wait(Lowerer *lowerer, const Value *wait) {
    emit_effect(lowerer, string_format(lowerer->graph->arena, "cp.async.wait_group %d;",
                                       (int)wait->constant.integer));
    for (int i = 0; i < wait->count; i++) {
        if (wait->operands[i]->buffer->by_hardware) {
            publish_buffer(lowerer, wait->operands[i]->buffer);
            return;
        }
    }
}

/* Each pass lets the next start early, and that one waits for it before it touches memory. */
static void overlap_passes(Lowerer *lowerer) {
    Unit *unit = lowerer->unit;
    const Program *program = &unit->row->program;
    if (program->passes.count < 2 || unit->plan->general || !unit_has(unit, HAS_DEPENDENT_LAUNCH))
        return;
    unit->entry->dependent = unit->plan->entries.count > 0;
    if (unit->entry->dependent)
        emit_effect(lowerer, "griddepcontrol.wait;");
    if (unit->plan->entries.count + 1 < program->passes.count)
        emit_effect(lowerer, "griddepcontrol.launch_dependents;");
}

static void lower_step(Lowerer *lowerer, Value *step) {
    static void (*const engines[])(Lowerer *, Value *) = {[ENGINE_WMMA] = lower_wmma_product,
                                                          [ENGINE_MMA] = lower_product,
                                                          [ENGINE_WGMMA] = lower_warpgroup_product};
    lowerer->graph->place = step->place;
    switch (step->kind) {
    case VALUE_LOOP: lower_loop(lowerer, step); break;
    case VALUE_BRANCH: lower_branch(lowerer, step); break;
    case VALUE_LOAD: define_tile(lowerer, step, lower_load(lowerer, step, step->layout)); break;
    case VALUE_STORE:
    case VALUE_ATOMIC: lower_store(lowerer, step); break;
    case VALUE_START: lower_start(lowerer, step); break;
    case VALUE_FOLD: lower_fold(lowerer, step); break;
    case VALUE_FINISH: lower_finish(lowerer, step); break;
    case VALUE_PRODUCT: engines[step->product->engine](lowerer, step); break;
    case VALUE_AWAIT: lower_await(lowerer, step); break;
    case VALUE_EXCHANGE: lower_exchange(lowerer, step); break;
    case VALUE_PUT: lower_put(lowerer, step); break;
    case VALUE_COPY: lower_copy(lowerer, step); break;
    case VALUE_FETCH: lower_fetch(lowerer, step); break;
    case VALUE_COMMIT: emit_effect(lowerer, "cp.async.commit_group;"); break;
    case VALUE_WAIT: lower_wait(lowerer, step); break;
    case VALUE_ACQUIRE: lower_acquire(lowerer, step); break;
    case VALUE_FILL: lower_fill(lowerer, step); break;
    case VALUE_TRIM: lower_trim(lowerer, step); break;
    case VALUE_RELEASE: lower_release(lowerer, step); break;
    case VALUE_SEND: lower_send(lowerer, step); break;
    case VALUE_BARRIER: emit_barrier(lowerer); break;
    default: assert(!"not a step");
    }
}

void lower_region(Lowerer *lowerer, const Region *region) {
    FOR_EACH (Value *, step, region->steps) {
        if (is_needed(lowerer, *step))
            lower_step(lowerer, *step);
    }
}

void lower_tiles(Unit *unit) {
    Arena *arena = unit->graph->arena;
    Graph *graph = unit->threads = new_graph(arena);
    Lowerer lowerer = {unit,
                       &unit->graph->axes,
                       graph,
                       .lowered.arena = arena,
                       .instructions.arena = arena,
                       .thread = special(graph, "%tid.x", unit->entry->threads - 1)};
    overlap_passes(&lowerer);
    if (unit->rings.count) {
        lower_roles(&lowerer);
    } else {
        lowerer.first_of_warp = emit_unary(&lowerer, FIRST_OF_WARP, TYPE_I32, lowerer.thread);
        lower_region(&lowerer, unit->graph->body);
    }
    finish_loads(&lowerer);
    prune_graph(graph);
}
