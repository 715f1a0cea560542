/* Lowers what tcgen05 needs round its dots: tensor memory, the moves to and from it, and the waits.
 *
 * The entry's control buffer in shared memory has the address of its tensor memory, and then a ring
 * of mbarriers for each issuer among the threads that hold tiles. That issuer's dot number i
 * arrives at barrier i % RING when it is done, so "at most n are pending" is a wait for one phase
 * of one of them. A new barrier counts as having completed the phase before its first. */
#include "generator/codegen/lowerer.h"

enum { RING = 1 << DOT_RING_BITS, WORD_BYTES = 8, LANE_SHIFT = 16 };
enum { LONGEST_LOAD_BITS = 5, LONGEST_STORE_BITS = 4 };

#define BEFORE_SYNC "tcgen05.fence::before_thread_sync;"
#define AFTER_SYNC "tcgen05.fence::after_thread_sync;"

/* ---- Accumulators, as the first two elements of a tile, so that loops carry them ---- */

Accumulator lowered_accumulator(Lowerer *lowerer, Value *value) {
    Value *const *elements = lower_value(lowerer, value, value->layout)->elements;
    return (Accumulator){elements[0], with_integer(lowerer->graph, OP_NE, elements[1], 0)};
}

void define_accumulator(Lowerer *lowerer, const Value *value, Accumulator accumulator) {
    Graph *graph = lowerer->graph;
    Tile *tile = new_tile(lowerer, value, value->layout, value->axes);
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = accumulator.stage;
    tile->elements[1] = where(graph, accumulator.has_sums, integer(graph, TYPE_I32, 1),
                              integer(graph, TYPE_I32, 0));
    define_tile(lowerer, value, tile);
}

/* ---- Allocation ---- */

static bool is_by_warpgroup(const Lowerer *lowerer) {
    return lowerer->unit->graph->issuer == ISSUER_OF_WARPGROUP;
}

static Value *is_first_warp(Lowerer *lowerer) {
    return with_integer(lowerer->graph, OP_EQ, lowerer->first_of_warp, 0);
}

void allocate_tensor_memory(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    const Graph *tiles = lowerer->unit->graph;
    const Buffer *control = tiles->tensor_control;
    for (int64_t at = WORD_BYTES; at < buffer_bytes(control); at += WORD_BYTES)
        emit_effect_on(lowerer, "mbarrier.init.shared::cta.b64 [$0$+], 1;", shared_base(lowerer),
                       control->offset + at, with_integer(graph, OP_EQ, lowerer->thread, 0));
    int blocks = issuing_blocks(lowerer);
    emit_effect_on(
        lowerer,
        string_format(graph->arena,
                      "tcgen05.alloc.cta_group::%d.sync.aligned.shared::cta.b32 [$0$+], %d;\n"
                      "tcgen05.relinquish_alloc_permit.cta_group::%d.sync.aligned;",
                      blocks, tiles->tensor_columns, blocks),
        shared_base(lowerer), control->offset, is_first_warp(lowerer));
    emit_effect(lowerer, BEFORE_SYNC);
}

/* Warpgroups that issue for themselves have equal shares. */
void find_tensor_memory(Lowerer *lowerer) {
    Graph *graph = lowerer->graph;
    const Graph *tiles = lowerer->unit->graph;
    Value *base;
    Call call = {giving("ld.shared.b32 #0, [$0$+];", 1, TYPE_I32),
                 {shared_base(lowerer)},
                 1,
                 .offset = tiles->tensor_control->offset};
    emit_effect(lowerer, AFTER_SYNC);
    emit_call(lowerer, call, PLACE_HERE, &base);
    if (is_by_warpgroup(lowerer))
        base = binary(graph, OP_ADD, base,
                      with_integer(graph, OP_MUL, warpgroup_number(lowerer),
                                   tiles->tensor_columns >> (tiles->thread_bits - WARPGROUP_BITS)));
    /* The shuffle tells ptxas that it is uniform, and keeps it from working it out again. */
    bool has_warps = !lowerer->role || lowerer->role->threads > 1;
    lowerer->tensor_base = has_warps ? emit_unary(lowerer, FIRST_OF_WARP, TYPE_I32, base) : base;
    if (has_warps) {
        Value *lanes = with_integer(graph, OP_AND, lowerer->first_of_warp,
                                    (1 << TENSOR_LANE_BITS) - (1 << LANE_BITS));
        base = binary(graph, OP_ADD, base, with_integer(graph, OP_SHL, lanes, LANE_SHIFT));
        lowerer->warp_tensor_base = emit_unary(lowerer, FIRST_OF_WARP, TYPE_I32, base);
    }
    lowerer->dots_issued = emit_copy(lowerer, integer(graph, TYPE_I32, 0));
}

/* In a cluster, the blocks have just passed a cluster barrier, so no other barrier is needed. */
void free_tensor_memory(Lowerer *lowerer) {
    const Graph *tiles = lowerer->unit->graph;
    if (!tiles->cluster)
        emit_effect(lowerer, "barrier.sync 0;");
    Value *branch = open_branch(lowerer->graph, is_first_warp(lowerer));
    find_tensor_memory(lowerer);
    emit_effect_on(lowerer,
                   string_format(lowerer->graph->arena,
                                 "tcgen05.dealloc.cta_group::%d.sync.aligned.b32 $0, %d;",
                                 issuing_blocks(lowerer), tiles->tensor_columns),
                   lowerer->tensor_base, 0, NULL);
    close_control(lowerer->graph, branch);
}

Value *tensor_address(Graph *graph, Value *address, const Buffer *buffer, Value *stage) {
    if (buffer->stages > 1)
        address = binary(
            graph, OP_ADD, address,
            with_integer(graph, OP_MUL, stage, swizzle_bytes(&buffer->swizzle) / COLUMN_BYTES));
    return with_integer(graph, OP_ADD, address, buffer->offset / COLUMN_BYTES);
}

/* ---- Issuing and waiting ---- */

void arrive_after_dots(Lowerer *lowerer, Value *barrier, int64_t offset, int blocks) {
    Arena *arena = lowerer->graph->arena;
    const char *text = string_format(
        arena,
        "%stcgen05.commit.cta_group::%d.mbarrier::arrive::one.shared::cluster%s.b64 [$0$+]%s;",
        blocks > 1 ? string_format(arena, "mov.b16 ~h0, %d;\n", (1 << blocks) - 1) : "",
        issuing_blocks(lowerer), blocks > 1 ? ".multicast::cluster" : "",
        blocks > 1 ? ", ~h0" : "");
    emit_effect_on(lowerer, text, barrier, offset, NULL);
}

static Value *barrier_of_dot(Lowerer *lowerer, Value *number, int64_t *offset) {
    Graph *graph = lowerer->graph;
    Value *index = with_integer(graph, OP_AND, number, RING - 1);
    if (is_by_warpgroup(lowerer))
        index = binary(graph, OP_ADD, index,
                       with_integer(graph, OP_MUL, warpgroup_number(lowerer), RING));
    *offset = lowerer->unit->graph->tensor_control->offset + WORD_BYTES;
    return binary(graph, OP_ADD, shared_base(lowerer),
                  with_integer(graph, OP_MUL, index, WORD_BYTES));
}

static void wait_until(Lowerer *lowerer, int pending) {
    Graph *graph = lowerer->graph;
    int64_t offset;
    Value *number =
        with_integer(graph, OP_SUB, emit_copy(lowerer, lowerer->dots_issued), pending + 1);
    Value *barrier = barrier_of_dot(lowerer, number, &offset);
    wait_for_phase(
        lowerer, barrier, offset,
        with_integer(graph, OP_AND, with_integer(graph, OP_SHR, number, DOT_RING_BITS), 1), NULL);
}

/* Among the threads that one issuer works for. Each move has its own fence before this. */
static void meet(Lowerer *lowerer) {
    (is_by_warpgroup(lowerer) ? emit_warpgroup_barrier : emit_barrier)(lowerer);
    emit_effect(lowerer, AFTER_SYNC);
}

/* Since they meet before each dot, no thread can miss a phase of the ring. */
Value *begin_issue(Lowerer *lowerer, const Value *dot) {
    Graph *graph = lowerer->graph;
    if (dot->role == ROLE_MMA) {
        emit_effect(lowerer, AFTER_SYNC);
        return NULL;
    }
    meet(lowerer);
    Value *warp = is_by_warpgroup(lowerer) ? with_integer(graph, OP_AND, lowerer->first_of_warp,
                                                          (1 << WARPGROUP_BITS) - 1)
                                           : lowerer->first_of_warp;
    return open_election(lowerer, with_integer(graph, OP_EQ, warp, 0));
}

static bool is_awaited_at_once(const Value *dot) {
    const ValueList *ops = &dot->scope->ops;
    int next = list_find(*ops, dot) + 1;
    return next < ops->count && ops->items[next]->kind == VALUE_DOT_WAIT &&
           ops->items[next]->constant.integer < RING;
}

/* If every dot is awaited at once, those waits see every phase of the dots' mbarriers. */
static bool are_all_awaited_at_once(Graph *graph) {
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_DOT && space_of(*op) == SPACE_TENSOR && !is_awaited_at_once(*op))
            return false;
    }
    return true;
}

/* Commits the dot. All threads then make sure that the next dot's mbarrier is free. */
void end_issue(Lowerer *lowerer, Value *branch) {
    if (!branch)
        return;
    int64_t offset;
    Value *barrier = barrier_of_dot(lowerer, emit_copy(lowerer, lowerer->dots_issued), &offset);
    arrive_after_dots(lowerer, barrier, offset, 1);
    close_election(lowerer, branch);
    emit_assignment(
        lowerer, lowerer->dots_issued,
        with_integer(lowerer->graph, OP_ADD, emit_copy(lowerer, lowerer->dots_issued), 1));
    if (!are_all_awaited_at_once(lowerer->unit->graph))
        wait_until(lowerer, RING - 1);
}

void lower_tensor_wait(Lowerer *lowerer, Value *wait) {
    if (wait->constant.integer < RING)
        wait_until(lowerer, (int)wait->constant.integer);
    define_accumulator(lowerer, wait, lowered_accumulator(lowerer, wait->operands[0]));
}

/* ---- Moves ---- */

/* A thread's share of a buffer, as runs of neighbouring columns. */
typedef struct Move {
    Runs runs;
    Words word;
    int words;           /* in a run */
    Value *start;        /* of the warp's first run */
    Renumbering columns; /* from there, by a run's number */
} Move;

static bool holds_scales(const Value *op) {
    return op->kind == VALUE_OPERAND_STORE && op->axes & op->dot->runs;
}

Value *tensor_stage(Lowerer *lowerer, const Value *op) {
    if (op->kind == VALUE_VIEW || op->count > 1)
        return lower_scalar(lowerer, op->operands[op->count - 1]);
    return holds_scales(op)
               ? with_integer(lowerer->graph, OP_AND, emit_copy(lowerer, lowerer->dots_issued), 1)
               : integer(lowerer->graph, TYPE_I32, 0);
}

static Move plan_move(Lowerer *lowerer, const Value *op, const Tile *tile, int longest_bits) {
    const Swizzle *swizzle = &op->buffer->swizzle;
    int per_word = COLUMN_BYTES / swizzle->element_bytes;
    Bits run = {0};
    while (run.count < swizzle->bits.count && 1 << run.count < per_word << longest_bits &&
           bits_find(&tile->registers, swizzle->bits.items[run.count]) >= 0)
        bits_push(&run, swizzle->bits.items[run.count]);
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = WARPGROUP_BITS; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(swizzle, op->layout->thread[i]) / COLUMN_BYTES;
    Move move = {runs_along(&tile->registers, &run), words_for(op->type, per_word),
                 (1 << run.count) / per_word,
                 .start = tensor_address(lowerer->graph, lowerer->warp_tensor_base, op->buffer,
                                         tensor_stage(lowerer, op))};
    move.start = binary(lowerer->graph, OP_ADD, move.start,
                        map_thread_bits(lowerer, lowerer->first_of_warp, images));
    move.columns = swizzle_offsets(swizzle, &move.runs.others, COLUMN_BYTES);
    return move;
}

static uint32_t first_of_word(const Move *move, uint32_t run, int word) {
    return renumber(&move->runs.starts, run) |
           renumber(&move->runs.within, (uint32_t)(word * move->word.elements));
}

void lower_tensor_load(Lowerer *lowerer, Value *load) {
    Graph *graph = lowerer->graph;
    Tile *tile = new_tile(lowerer, load, load->layout, load->axes);
    Move move = plan_move(lowerer, load, tile, LONGEST_LOAD_BITS);
    bool lazy = load->constant.integer == LAZY;
    const char *wait = "tcgen05.wait::ld.sync.aligned;";
    const char *text = string_format(
        graph->arena, "tcgen05.ld.sync.aligned.32x32b.x%d.b32 %s, [$0$+];%s%s", move.words,
        register_list(graph->arena, '#', 0, move.words), lazy ? "\n" : "", lazy ? wait : "");
    emit_effect(lowerer, AFTER_SYNC);
    for (uint32_t run = 0; run < move.runs.count; run++) {
        Value *results[1 << LONGEST_LOAD_BITS];
        emit_call(lowerer,
                  (Call){giving(text, move.words, load->type),
                         {move.start},
                         1,
                         .offset = renumber(&move.columns, run)},
                  lazy ? PLACE_BEFORE_BARRIER : PLACE_HERE, results);
        for (int word = 0; word < move.words; word++)
            tile->elements[first_of_word(&move, run, word)] = results[word];
    }
    if (!lazy) {
        emit_effect(lowerer, wait);
        emit_effect(lowerer, BEFORE_SYNC);
    }
    define_tile(lowerer, load, tile);
}

/* A pipeline's stage has been acquired. Otherwise only the latest dot may be pending as scales are
 * stored, and it has their other stage; and another warpgroup may still be loading what any other
 * columns held. */
static void wait_for_columns(Lowerer *lowerer, const Value *store) {
    bool is_acquired = store->count > 1;
    if (!is_acquired && holds_scales(store) && bit_is_in(store->dot->m.items[0], store->axes))
        wait_until(lowerer, 1);
    if (!is_acquired && !holds_scales(store) && !is_by_warpgroup(lowerer) &&
        lowerer->unit->graph->thread_bits > WARPGROUP_BITS)
        meet(lowerer);
    else
        emit_effect(lowerer, AFTER_SYNC);
}

static void store_tile(Lowerer *lowerer, const Value *store) {
    Graph *graph = lowerer->graph;
    const Tile *tile = lower_copy_of(lowerer, store, store->operands[0], store->layout);
    Move move = plan_move(lowerer, store, tile, LONGEST_STORE_BITS);
    const char *text =
        string_format(graph->arena, "tcgen05.st.sync.aligned.32x32b.x%d.b32 [$0$+], %s;",
                      move.words, register_list(graph->arena, '$', 1, move.words));
    unsigned copies = ((1U << lowerer->unit->graph->thread_bits) - 1) &
                      ~layout_thread_mask(store->layout, store->axes);
    Value *guard = holds_scales(store)
                       ? thread_bits_clear(lowerer, copies >> WARPGROUP_BITS << WARPGROUP_BITS)
                       : NULL;
    wait_for_columns(lowerer, store);
    for (uint32_t run = 0; run < move.runs.count; run++) {
        Call call = {effect(text), {move.start}, 1, guard, renumber(&move.columns, run)};
        for (int word = 0; word < move.words; word++)
            pack_words(graph, move.word, tile->elements, first_of_word(&move, run, word),
                       &move.runs.within, &call);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
    emit_effect(lowerer, "tcgen05.wait::st.sync.aligned;");
    emit_effect(lowerer, BEFORE_SYNC);
}

void lower_tensor_store(Lowerer *lowerer, Value *store) {
    bool stores = store->constant.integer == EAGER;
    if (stores)
        store_tile(lowerer, store);
    if (store->kind == VALUE_ACCUMULATOR_STORE) {
        Value *stage = tensor_stage(lowerer, store);
        define_accumulator(lowerer, store, (Accumulator){stage, boolean(lowerer->graph, stores)});
    }
}
