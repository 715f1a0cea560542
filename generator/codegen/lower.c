/* Walks the tile graph's ops, and makes the graph of what one thread does. */
#include "generator/codegen/lower.h"

#include "generator/codegen/lowerer.h"

#include <assert.h>

enum { MANY_VALUES = 200000 }; /* for one op: ptxas takes minutes over as many instructions */

static void lower_pinned_load(Lowerer *lowerer, Value *load) {
    define_tile(lowerer, load, lower_load(lowerer, load, load->layout));
}

static void lower_grid_index(Lowerer *lowerer, Value *index) {
    define_scalar(lowerer, index, lower_scalar(lowerer, index->operands[1]));
}

static void lower_shared_tensor(Lowerer *lowerer, Value *tensor) {
    define_scalar(lowerer, tensor, buffer_address(lowerer, tensor->buffer));
}

static void lower_by_engine(Lowerer *lowerer, Value *op) {
    const MmaEngine *engine = op->kind == VALUE_FOLD ? op->reducer->engine : op->dot->engine;
    (engine ? engine->lower : lower_fold)(lowerer, op);
}

static void lower_barrier(Lowerer *lowerer, Value *barrier) {
    (void)barrier;
    emit_barrier(lowerer);
}

/* A view needs no code: its users compute its address. */
static void lower_view(Lowerer *lowerer, Value *view) {
    (void)lowerer, (void)view;
}

static void (*const lowerings[VALUE_KIND_COUNT])(Lowerer *, Value *) = {
    [VALUE_LOAD] = lower_pinned_load,
    [VALUE_STORE] = lower_store,
    [VALUE_ATOMIC] = lower_store,
    [VALUE_ATOMIC_FETCH] = lower_atomic_fetch,
    [VALUE_SHARED_TENSOR] = lower_shared_tensor,
    [VALUE_PRINT] = lower_print,
    [VALUE_ASSERT] = lower_print,
    [VALUE_SCAN] = lower_scan,
    [VALUE_SORT] = lower_sort,
    [VALUE_RESHAPE] = lower_reshape,
    [VALUE_LOOP] = lower_loop,
    [VALUE_FILTER] = lower_filter,
    [VALUE_BRANCH] = lower_branch,
    [VALUE_ROLE] = lower_role,
    [VALUE_GRID_INDEX] = lower_grid_index,
    [VALUE_START] = lower_start,
    [VALUE_FOLD] = lower_by_engine,
    [VALUE_FINISH] = lower_finish,
    [VALUE_CLUSTER_REDUCE] = lower_cluster_reduce,
    [VALUE_CLUSTER_BARRIER] = lower_cluster_barrier,
    [VALUE_DOT] = lower_by_engine,
    [VALUE_DOT_WAIT] = lower_by_engine,
    [VALUE_ACCUMULATOR_STORE] = lower_by_engine,
    [VALUE_ACCUMULATOR_LOAD] = lower_by_engine,
    [VALUE_OPERAND_STORE] = lower_by_engine,
    [VALUE_CONVERT_LAYOUT] = lower_conversion,
    [VALUE_SHARED_STORE] = lower_shared_store,
    [VALUE_SHARED_LOAD] = lower_shared_load,
    [VALUE_VIEW] = lower_view,
    [VALUE_ADDRESS] = lower_address,
    [VALUE_BARRIER] = lower_barrier,
    [VALUE_ASYNC_COPY] = lower_async_copy,
    [VALUE_ASYNC_COMMIT] = lower_async_commit,
    [VALUE_ASYNC_WAIT] = lower_async_wait,
    [VALUE_PRODUCER_ACQUIRE] = lower_stage_wait,
    [VALUE_PRODUCER_COMMIT] = lower_commit,
    [VALUE_CONSUMER_WAIT] = lower_stage_wait,
    [VALUE_CONSUMER_RELEASE] = lower_release,
    [VALUE_CONSUMER_SKIP] = lower_skip,
    [VALUE_TILE_REQUEST] = lower_tile_request,
    [VALUE_NEXT_TILE] = lower_next_tile,
    [VALUE_TMA_LOAD] = lower_tma_load,
    [VALUE_MOVE_SIGNS] = lower_move_signs,
    [VALUE_ZERO_TAIL] = lower_zero_tail,
    [VALUE_TMA_STORE] = lower_tma_store,
    [VALUE_TMA_STORE_WAIT] = lower_tma_store_wait,
    [VALUE_ORDER_WAIT] = lower_order,
    [VALUE_ORDER_ARRIVE] = lower_order,
    [VALUE_WARPGROUP] = lower_warpgroup,
    [VALUE_SCHED_BARRIER] = lower_sched_barrier,
};

void lower_region(Lowerer *lowerer, const Region *region) {
    Value *renewed = lowerer->renewed;
    FOR_EACH (Value *const, item, region->ops) {
        Value *op = *item;
        int before = lowerer->graph->value_count;
        assert(lowerings[op->kind]);
        lowerer->graph->location = op->location;
        lowerings[op->kind](lowerer, op);
        if (lowerer->graph->value_count - before > MANY_VALUES && !op_has(op, HAS_REGIONS) &&
            op->location) {
            report_warning(
                lowerer->unit->diagnostics, *op->location,
                "this takes over %d instructions in each thread, which a driver is slow to compile",
                MANY_VALUES / 2);
            report_hint(lowerer->unit->diagnostics, "use smaller tiles or more warps");
        }
        renew_indices(lowerer, op);
    }
    lowerer->renewed = renewed;
}

/* Each pass lets the next start early, and that one waits for it before it touches memory. Under
 * `dependent_launch` the same holds between one launch and the next. */
static void overlap_passes(Lowerer *lowerer) {
    Unit *unit = lowerer->unit;
    const Program *program = &unit->schedule->program;
    if ((program->passes.count < 2 && !unit->dependent_launch) || unit->plan->general ||
        !unit_has(unit, HAS_DEPENDENT_LAUNCH))
        return;
    unit->entry->dependent = unit->dependent_launch || unit->plan->entries.count > 0;
    if (unit->entry->dependent)
        emit_effect(lowerer, "griddepcontrol.wait;");
    if (unit->dependent_launch || unit->plan->entries.count + 1 < program->passes.count)
        emit_effect(lowerer, "griddepcontrol.launch_dependents;");
}

void lower_tiles(Unit *unit) {
    const Graph *tiles = unit->graph;
    Arena *arena = tiles->arena;
    Graph *graph = unit->threads = new_graph(arena);
    Lowerer lowerer = {unit,
                       &tiles->axes,
                       graph,
                       .lowered.arena = arena,
                       .instructions.arena = arena,
                       .arrays.arena = arena,
                       .thread = special(graph, "%tid.x", (1 << tiles->thread_bits) - 1),
                       .group = integer(graph, TYPE_I32, 0)};
    overlap_passes(&lowerer);
    /* With roles, the special register is not known to be below the number of threads with tiles.
     */
    if (tiles->specialized)
        lowerer.thread = emit_unary(&lowerer, "mov.u32 #0, %tid.x;", TYPE_I32, NULL);
    lowerer.first_of_warp = emit_unary(&lowerer, FIRST_OF_WARP, TYPE_I32, lowerer.thread);
    bool has_pipelines = start_pipelines(&lowerer);
    bool is_spread = start_cluster_reductions(&lowerer);
    if (tiles->tensor_control)
        allocate_tensor_memory(&lowerer);
    if (has_pipelines || is_spread || tiles->tensor_control) {
        emit_effect(&lowerer, "fence.mbarrier_init.release.cluster;");
        emit_effect(&lowerer, tiles->cluster
                                  ? "barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;"
                                  : "bar.sync 0;");
    }
    start_role(&lowerer);
    lower_region(&lowerer, tiles->body);
    finish_loads(&lowerer);
    /* No block may leave while another can still write to its shared memory. */
    if (tiles->cluster && !is_spread)
        emit_effect(&lowerer, "barrier.cluster.arrive;\nbarrier.cluster.wait;");
    if (tiles->tensor_control)
        free_tensor_memory(&lowerer);
    prune_graph(graph);
}
