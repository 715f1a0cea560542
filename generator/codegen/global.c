/* Lowers loads, stores and atomics. An access whose width is chosen at run time is made twice, on
 * either side of a branch that the whole block takes alike. So is one whose range may end within a
 * vector, and then only the thread that has that vector takes the narrow side. */
#include "generator/codegen/lowerer.h"

enum { LARGEST_IMMEDIATE = 1 << 22 };

/* Adds index * factor to two sums: of the terms that the region at hand does not change, and of the
 * others. Many rows then share the second. */
static void add_apart(Graph *graph, Value *sums[2], Value *index, int64_t factor) {
    bool varies = index->scope == graph->current;
    if (varies && is_operation(index, OP_ADD)) {
        add_apart(graph, sums, index->operands[0], factor);
        add_apart(graph, sums, index->operands[1], factor);
    } else if (varies && is_operation(index, OP_MUL) && is_constant(index->operands[1])) {
        add_apart(graph, sums, index->operands[0],
                  (int32_t)(factor * index->operands[1]->constant.integer));
    } else {
        sums[varies] =
            binary(graph, OP_ADD, sums[varies], with_integer(graph, OP_MUL, index, factor));
    }
}

static Value *shared_address(Graph *graph, Value *start, Value *offset, int64_t size) {
    Value *sums[] = {start, integer(graph, TYPE_I32, 0)};
    if (start->scope == graph->current)
        return binary(graph, OP_ADD, start, with_integer(graph, OP_MUL, offset, size));
    add_apart(graph, sums, offset, size);
    return binary(graph, OP_ADD, sums[0], sums[1]);
}

Value *global_address(Lowerer *lowerer, const Value *access, Value *start, Value *offset,
                      int64_t *immediate) {
    Graph *graph = lowerer->graph;
    int64_t size = type_bytes(access->type), constant;
    Value *variable = split_constant(graph, offset, &constant);
    if (constant < -LARGEST_IMMEDIATE / size || constant > LARGEST_IMMEDIATE / size)
        variable = offset, constant = 0;
    *immediate = constant * size;
    if (space_of(access->operands[AT_START]) == SPACE_SHARED)
        return shared_address(graph, start, cast(graph, TYPE_I32, variable), size);
    Value *bytes = offset->type == TYPE_I32 && !is_constant(variable)
                       ? operate(graph, OP_MUL_WIDE, TYPE_I64,
                                 (Value *[4]){variable, integer(graph, TYPE_I32, size)})
                       : with_integer(graph, OP_MUL, cast(graph, TYPE_I64, variable), size);
    return binary(graph, OP_ADD, start, bytes);
}

/* The offsets and masks of an access, at the start of each run of its registers. */
typedef struct Sweep {
    Runs runs;
    Words words;
    Value **starts, **offsets, **masks;
} Sweep;

static Sweep begin_sweep(Lowerer *lowerer, const Value *access, const Layout *layout,
                         const Tile *tile, const Bits *vector) {
    Sweep sweep = {runs_along(&tile->registers, vector),
                   .words = words_for(access->type, 1 << vector->count)};
    sweep.starts = lower_over(lowerer, access->operands[AT_START], layout, &sweep.runs.others);
    sweep.offsets = lower_over(lowerer, access->operands[AT_OFFSET], layout, &sweep.runs.others);
    sweep.masks = lower_over(lowerer, access->operands[AT_MASK], layout, &sweep.runs.others);
    return sweep;
}

static bool has_alias(const Kernel *kernel, const Param *tensor) {
    FOR_EACH (const Param *const, other, kernel->params) {
        if (*other != tensor && alias_root(*other) == alias_root(tensor))
            return true;
    }
    return false;
}

/* An entry that starts early must not read as constant what the kernel before it may write. */
static bool is_written_meanwhile(const Unit *unit, const Param *tensor) {
    return unit->entry->dependent &&
           (unit->dependent_launch || tensor->kind != PARAM_IN || has_alias(unit->kernel, tensor));
}

/* A tile being loaded, in runs of one width. */
typedef struct Loading {
    const Value *load;
    Tile *tile;
    Sweep sweep;
    const char *text;
} Loading;

static Loading begin_loading(Lowerer *lowerer, const Value *load, const Layout *layout,
                             const Bits *vector) {
    Arena *arena = lowerer->graph->arena;
    Tile *tile = new_tile(lowerer, load, layout, load->axes);
    Sweep sweep = begin_sweep(lowerer, load, layout, tile, vector);
    const Param *tensor = load->transfer->tensor;
    bool is_input = tensor->kind == PARAM_IN && !has_alias(lowerer->unit->kernel, tensor);
    bool constant = (is_input || !load->pinned) && !is_written_meanwhile(lowerer->unit, tensor);
    const char *space = space_of(load->operands[AT_START]) == SPACE_SHARED ? "shared"
                        : constant                                         ? "global.nc"
                                                                           : "global";
    const char *text = string_format(
        arena, "ld.%s.%s %s, [$0$+];", space, sweep.words.suffix,
        sweep.words.count > 1 ? register_list(arena, '#', 0, sweep.words.count) : "#0");
    return (Loading){load, tile, sweep, text};
}

/* Shifts each word of a run out of the two aligned ones that it overlaps. */
static void load_unaligned(Lowerer *lowerer, const Loading *loading, uint32_t run,
                           Value **results) {
    Graph *graph = lowerer->graph;
    const Sweep *sweep = &loading->sweep;
    Value *offset = cast(graph, TYPE_I32, sweep->offsets[run]), *words[MOST_WORDS + 1];
    int64_t constant;
    offset = split_constant(
        graph, with_integer(graph, OP_MUL, offset, type_bytes(loading->load->type)), &constant);
    offset = with_integer(graph, OP_ADD, offset, constant & 3);
    Value *address = binary(graph, OP_ADD, lower_scalar(lowerer, loading->load->operands[AT_START]),
                            with_integer(graph, OP_AND, offset, -4));
    Value *shift = with_integer(graph, OP_MUL, offset, 8);
    for (int64_t i = 0; i <= sweep->words.count; i++) {
        Call call = {giving("ld.shared.b32 #0, [$0$+];", 1, TYPE_U32),
                     {address},
                     1,
                     sweep->masks[run],
                     (constant & -4) + 4 * i};
        emit_call(lowerer, call, PLACE_ANYWHERE, &words[i]);
    }
    for (int i = 0; i < sweep->words.count; i++) {
        Call call = {giving("shf.r.wrap.b32 #0, $0, $1, $2;", 1, TYPE_U32),
                     {words[i], words[i + 1], shift},
                     .count = 3};
        emit_call(lowerer, call, PLACE_ANYWHERE, &results[i]);
    }
}

/* A load that changes from iteration to iteration may not seem to in a part of its loop that has
 * one iteration at most. But its mask counts on that iteration being taken, so it must not be
 * lifted out. */
static bool must_stay(const Graph *graph, const Value *load, const Value *address) {
    return is_in_innermost_loop(load->scope) &&
           hoisted_region(graph->current, address->scope) != graph->current;
}

static void load_run(Lowerer *lowerer, const Loading *loading, uint32_t run, Placement placement) {
    const Sweep *sweep = &loading->sweep;
    Value *results[MOST_WORDS];
    lowerer->graph->location = loading->load->location;
    if (loading->load->transfer->unaligned) {
        load_unaligned(lowerer, loading, run, results);
    } else {
        Call call = {giving(loading->text, sweep->words.count, sweep->words.type),
                     .guard = sweep->masks[run]};
        add_operand(&call, global_address(lowerer, loading->load, sweep->starts[run],
                                          sweep->offsets[run], &call.offset));
        if (is_pure(placement) && must_stay(lowerer->graph, loading->load, call.operands[0]))
            placement = PLACE_HERE;
        emit_call(lowerer, call, placement, results);
    }
    unpack_words(lowerer->graph, sweep->words, results, loading->tile->elements,
                 renumber(&sweep->runs.starts, run), &sweep->runs.within);
}

/* Opens the wide side for some runs of an access. `masks` has one for each element. */
static Value *open_wide_side(Graph *graph, const Value *access, Value *condition, Value **masks,
                             const Runs *runs, uint32_t first, uint32_t count) {
    for (uint32_t run = first; access->transfer->ragged && run < first + count; run++) {
        uint32_t start = renumber(&runs->starts, run),
                 last = start | renumber(&runs->within, (1U << runs->within.count) - 1);
        Value *is_uncut = binary(graph, OP_OR, masks[last], unary(graph, OP_NOT, masks[start]));
        condition = binary(graph, OP_AND, condition, is_uncut);
    }
    Value *branch = open_branch(graph, condition);
    branch->control->divergent = access->transfer->ragged;
    return branch;
}

/* Loads a few runs on either side of a branch. The sides join as whole words, so that narrow
 * elements do not keep a register each. */
static void load_either_way(Lowerer *lowerer, Value *condition, const Loading *wide,
                            const Loading *narrow, uint32_t first, uint32_t count) {
    Graph *graph = lowerer->graph;
    const Runs *runs = &wide->sweep.runs;
    Words words = wide->sweep.words;
    Call *sides = NEW_ARRAY(graph->arena, Call, 2 * count), *others = sides + count;
    Value *branch =
        open_wide_side(graph, wide->load, condition, narrow->sweep.masks, runs, first, count);
    for (uint32_t i = 0; i < count; i++) {
        load_run(lowerer, wide, first + i, PLACE_HERE);
        pack_words(graph, words, wide->tile->elements, renumber(&runs->starts, first + i),
                   &runs->within, &sides[i]);
    }
    open_otherwise(graph, branch);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t start = renumber(&runs->starts, first + i);
        for (int element = 0; element < words.elements; element++)
            load_run(lowerer, narrow, start | renumber(&runs->within, (uint32_t)element),
                     PLACE_HERE);
        pack_words(graph, words, narrow->tile->elements, start, &runs->within, &others[i]);
    }
    close_control(graph, branch);
    for (uint32_t i = 0; i < count; i++) {
        Value **joined = sides[i].operands;
        for (int word = 0; word < words.count; word++)
            joined[word] = add_join(graph, branch, joined[word], others[i].operands[word]);
        unpack_words(graph, words, joined, wide->tile->elements, renumber(&runs->starts, first + i),
                     &runs->within);
    }
}

/* All that branches load is live at once after them, and all of one narrow side is in flight at
 * once. So a large tile takes several branches, and a very large one none: ptxas can then put each
 * load beside its user. That is narrow, unless a branch round both has settled its width. */
const Tile *lower_load(Lowerer *lowerer, Value *load, const Layout *layout) {
    enum { MOST_IN_A_BRANCH = 32 };
    Value *condition = load->operands[AT_WIDE] == lowerer->known_wide
                           ? boolean(lowerer->graph, true)
                           : lower_scalar(lowerer, load->operands[AT_WIDE]);
    const Bits *vector = &load->transfer->vector, none = {0};
    bool is_wide = is_number(condition, 1) && !load->transfer->ragged;
    Loading plain = begin_loading(lowerer, load, layout, is_wide ? vector : &none);
    bool large = is_too_large_to_join(lowerer->axes, load, layout);
    if (is_wide || is_number(condition, 0) || large) {
        Placement placement = !load->pinned ? (large ? PLACE_AT_USE : PLACE_ANYWHERE)
                              : large       ? PLACE_BEFORE_BARRIER
                                            : PLACE_HERE;
        lowerer->reads_late |= placement == PLACE_BEFORE_BARRIER;
        for (uint32_t run = 0; run < plain.sweep.runs.count; run++)
            load_run(lowerer, &plain, run, placement);
        return plain.tile;
    }
    finish_loads(lowerer);
    Loading wide = begin_loading(lowerer, load, layout, vector);
    uint32_t count = wide.sweep.runs.count, step = (uint32_t)MOST_IN_A_BRANCH >> vector->count;
    for (uint32_t first = 0; first < count; first += step)
        load_either_way(lowerer, condition, &wide, &plain, first, step < count ? step : count);
    return wide.tile;
}

/* Threads may store to one element of a shared tensor at once. Plain stores would then race. */
static const char *store_space(const Lowerer *lowerer, const Value *store) {
    if (space_of(store->operands[AT_START]) != SPACE_SHARED)
        return "global";
    for (int i = 0; i < lowerer->unit->graph->thread_bits; i++) {
        if (store->transfer->owners[i].kind == OWNER_UNKNOWN)
            return "volatile.shared";
    }
    return "shared";
}

static void store_runs(Lowerer *lowerer, const Value *store, const Tile *tile, const Bits *vector) {
    Graph *graph = lowerer->graph;
    Sweep sweep = begin_sweep(lowerer, store, store->layout, tile, vector);
    Value *owns = is_first_copy(lowerer, store->layout, store->axes);
    const char *text =
        store->kind == VALUE_ATOMIC
            ? (vector->count ? vector_atomic_text(graph->arena, sweep.words)
                             : atomic_text(lowerer, store))
            : string_format(graph->arena, "st.%s.%s [$0$+], %s;", store_space(lowerer, store),
                            sweep.words.suffix,
                            sweep.words.count > 1
                                ? register_list(graph->arena, '$', 1, sweep.words.count)
                                : "$1");
    graph->location = store->location;
    for (uint32_t run = 0; run < sweep.runs.count; run++) {
        Call call = {effect(text), .guard = binary(graph, OP_AND, owns, sweep.masks[run])};
        add_operand(&call, global_address(lowerer, store, sweep.starts[run], sweep.offsets[run],
                                          &call.offset));
        pack_words(graph, sweep.words, tile->elements, renumber(&sweep.runs.starts, run),
                   &sweep.runs.within, &call);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

/* Makes the values once, before a branch, in the words that its wide side stores. A move hides what
 * a word was packed from, or the narrow side would make its parts all over again. */
static const Tile *make_words(Lowerer *lowerer, const Value *store, const Tile *tile) {
    Graph *graph = lowerer->graph;
    const Bits *vector = &store->transfer->vector;
    Sweep sweep = {runs_along(&tile->registers, vector),
                   .words = words_for(store->type, 1 << vector->count)};
    Tile *packed = new_tile(lowerer, store, store->layout, store->axes);
    for (uint32_t run = 0; run < sweep.runs.count; run++) {
        Call words = {.count = 0};
        uint32_t start = renumber(&sweep.runs.starts, run);
        pack_words(graph, sweep.words, tile->elements, start, &sweep.runs.within, &words);
        for (int i = 0; i < words.count; i++) {

            if (is_operation(words.operands[i], OP_PACK2) ||
                is_operation(words.operands[i], OP_PACK4))
                words.operands[i] = emit_copy(lowerer, words.operands[i]);
            else if (!words.operands[i]->pinned)
                append_op(graph, graph->current, words.operands[i]);
        }
        unpack_words(graph, sweep.words, words.operands, packed->elements, start,
                     &sweep.runs.within);
    }
    return packed;
}

void lower_store(Lowerer *lowerer, Value *store) {
    Graph *graph = lowerer->graph;
    const Tile *tile = lower_copy_of(lowerer, store, store->operands[AT_VALUE], store->layout);
    if (lowerer->reads_late) {
        make_now(lowerer, tile);
        finish_loads(lowerer);
    }
    Value *wide = lower_scalar(lowerer, store->operands[AT_WIDE]);
    const Bits *vector = &store->transfer->vector, none = {0};
    if (is_number(wide, 0) || (is_constant(wide) && !store->transfer->ragged)) {
        store_runs(lowerer, store, tile, is_number(wide, 1) ? vector : &none);
        return;
    }
    const Tile *packed = make_words(lowerer, store, tile);
    finish_loads(lowerer);
    Runs runs = runs_along(&tile->registers, vector);
    Value **masks = store->transfer->ragged ? lower_over(lowerer, store->operands[AT_MASK],
                                                         store->layout, &tile->registers)
                                            : NULL;
    Value *branch = open_wide_side(graph, store, wide, masks, &runs, 0, runs.count);
    store_runs(lowerer, store, packed, vector);
    open_otherwise(graph, branch);
    store_runs(lowerer, store, packed, &none);
    close_control(graph, branch);
}
