/* Chooses the copy engine that fills each staged operand, and how many stages each loop has.
 *
 * TMA is for loops with a large dot. It must be able to do all the copies that the dot waits for,
 * or the loop would pay for two kinds of synchronisation. Where registers can change hands, its
 * loads may go to a producer warp, whose block is persistent. Otherwise the first thread issues
 * them between its other work. A producer can also take an operand that is no box, by cp.async;
 * it is then a whole warpgroup. */
#include "generator/analysis/boxes.h"
#include "generator/analysis/budget.h"
#include "generator/analysis/dependence.h"
#include "generator/engines/engines.h"
#include "generator/transforms/passes.h"
#include "generator/transforms/program/grid.h"
#include "generator/transforms/schedule/schedule.h"

enum {
    MOST_DEFAULT_STAGES = 4,
    DEFAULT_CLUSTER = 2,
    SLIGHT_SHARE =
        8, /* a copy of so little of a stage, as of scales, may go by cp.async beside TMA */
    SMALLEST_TMA_RESULT_BITS = 12, /* a smaller dot does not repay a tensor map at each launch */
    SMALLEST_MULTICAST = 8192,     /* bytes of a stage */
    GATHERING_MARGIN = 16,         /* registers, for what registers_needed leaves out */
    KEPT_FOR_RESULTS = 32 * 1024,
    KEPT_FOR_CONVERSIONS = 3 * 1024,
    MOST_CONSUMER_BITS = 9 /* a producer needs a warpgroup's room in the block */
};

typedef struct Planner {
    Unit *unit;
    Graph *graph;
    ValueList stores; /* all of the graph's */
    bool may_specialize, may_gather;
    int tensor_maps;
    int64_t working; /* see working_bytes */
} Planner;

static int64_t staged_bytes(const Planner *planner, ValueList stores) {
    int64_t bytes = 0;
    FOR_EACH (Value *, store, stores)
        bytes += stage_bytes(planner->graph, (*store)->buffer) * (*store)->buffer->stages;
    return bytes;
}

/* With this many stages of some stores that have one so far. */
static int64_t bytes_needed(const Planner *planner, ValueList stores, int stages) {
    return KEPT_FOR_CONVERSIONS + planner->working + staged_bytes(planner, planner->stores) +
           (stages - 1) * staged_bytes(planner, stores);
}

/* As many as fit in `roomy` bytes, but two if they fit at all. The schedule's own number gives way
 * only to the operands that stay for the whole loop: it would cost more to load those again. */
static int choose_stages(const Planner *planner, ValueList stores, int64_t roomy) {
    const Unit *unit = planner->unit;
    int asked = unit->schedule->stages, stages = asked ? asked : MOST_DEFAULT_STAGES;
    if (asked && asked * staged_bytes(planner, stores) > unit->shared_limit)
        return asked;
    while (asked && stages > 1 &&
           bytes_needed(planner, stores, stages) - KEPT_FOR_CONVERSIONS > unit->shared_limit)
        stages--;
    while (!asked && stages > 1 &&
           bytes_needed(planner, stores, stages) >
               (stages > 2 && roomy < unit->shared_limit ? roomy : unit->shared_limit))
        stages--;
    return stages;
}

/* ---- TMA ---- */

static Dependence box_dependence(Graph *graph, Value *store) {
    BoxAccess found;
    find_box_access(graph, store->operands[0], &found);
    VEC_PUSH(graph->arena, &found.corners, store->scope->owner);
    return find_dependence(graph, found.corners);
}

static const char *why_no_tma(const Planner *planner, Value *store) {
    const char *reason = tma_engine.why_not(planner->unit, store);
    if (!reason && planner->may_specialize && box_dependence(planner->graph, store) == ON_TILES)
        return "where it lies depends on a reduction, or on a tensor that this pass writes";
    return reason;
}

static bool has_large_dot(const Graph *graph, const Region *body, bool *reads_in_place) {
    bool found = false;
    FOR_EACH (Value *const, item, body->ops) {
        const Value *op = *item;
        if (op->kind != VALUE_DOT || op->dot->engine->only_if_asked)
            continue;
        *reads_in_place |= op->dot->engine->reads_async_proxy;
        found |= graph->thread_bits >= WARPGROUP_BITS &&
                 count_axis_bits(&graph->axes, op->axes) >= SMALLEST_TMA_RESULT_BITS;
    }
    return found || *reads_in_place;
}

/* Whether a producer's threads can copy it, for an engine that reads it in place. */
static bool can_gather(const Planner *planner, Value *store) {
    return planner->may_gather && store->buffer->async_proxy &&
           !gather_engine.why_not(planner->unit, store);
}

/* Those of a loop's stores that mbarriers are to keep in order; perhaps none. */
typedef struct Handover {
    ValueList by_tma, gathered;
} Handover;

static Handover choose_handover(Planner *planner, const Value *loop, ValueList stores) {
    Unit *unit = planner->unit;
    bool reads_in_place = false, explains = unit->plan->target->features & HAS_TMA;
    Handover taken = {0};
    if (unit->plan->general || unit->variant == VARIANT_CP_ASYNC ||
        loop->control->body->has_loops ||
        !has_large_dot(planner->graph, loop->control->body, &reads_in_place))
        return taken;
    FOR_EACH (Value *, store, stores) {
        const char *reason = why_no_tma(planner, *store);
        if (reason && explains)
            unit_remark(unit, (*store)->location, "copy", "no TMA for %s: %s",
                        describe_tile(unit, *store), reason);
        bool is_slight = stage_bytes(planner->graph, (*store)->buffer) * SLIGHT_SHARE <=
                         staged_bytes(planner, stores);
        if (!reason)
            VEC_PUSH(planner->graph->arena, &taken.by_tma, *store);
        else if (can_gather(planner, *store))
            VEC_PUSH(planner->graph->arena, &taken.gathered, *store);
        else if ((!reads_in_place && !is_slight) || (*store)->buffer->async_proxy)
            return (Handover){0};
    }
    int stages = choose_stages(planner, stores, unit->shared_limit - KEPT_FOR_RESULTS);
    const char *reason = planner->tensor_maps + taken.by_tma.count > MOST_TENSOR_MAPS
                             ? "a launch has at most 32 tensor maps"
                         : stages == 1 ? "the loop has one stage"
                         : bytes_needed(planner, stores, stages) > unit->shared_limit
                             ? "its stages would leave no shared memory for the results"
                             : NULL;
    if (taken.by_tma.count && reason && explains)
        unit_remark(unit, loop->location, "copy", "no TMA: %s", reason);
    bool takes = (taken.by_tma.count || taken.gathered.count) && !reason;
    return takes && unit_has(unit, tma_engine.features) ? taken : (Handover){0};
}

static bool can_multicast(const Planner *planner, Value *store, int cluster) {
    Graph *graph = planner->graph;
    const Buffer *buffer = store->buffer;
    int64_t bytes = stage_bytes(graph, buffer);
    BoxAccess found;
    find_box_access(graph, store->operands[0], &found);
    return graph->specialized && cluster > 1 && !found.page_bits && bytes >= SMALLEST_MULTICAST &&
           bytes / cluster >= buffer->swizzle_width << SWIZZLE_ROW_BITS &&
           box_dependence(graph, store) == ON_LAUNCH && can_number_points(graph, cluster) &&
           unit_has(planner->unit, HAS_CLUSTERS | HAS_MULTICAST);
}

static void use_tma(Planner *planner, Value *store, bool in_pipeline) {
    Unit *unit = planner->unit;
    int cluster = unit->schedule->cluster ? unit->schedule->cluster : DEFAULT_CLUSTER;
    tma_engine.adopt(unit, store);
    planner->tensor_maps++;
    planner->graph->specialized = planner->may_specialize;
    unit->outlook.uses_tma = true;
    if (in_pipeline && can_multicast(planner, store, cluster)) {
        unit->outlook.suits_cluster_variant = true;
        unit->outlook.keys_used |= KEY_CLUSTER;
        if (unit->variant == VARIANT_CLUSTER) {
            store->buffer->space = SPACE_CLUSTER;
            planner->graph->cluster = cluster;
        }
    }
    unit_remark(unit, store->operands[0]->location, "copy", "%s by TMA%s",
                store->operands[0]->transfer->tensor->name,
                store->buffer->space == SPACE_CLUSTER ? ", shared across the cluster" : "");
}

/* ---- Loops ---- */

/* The stores of a loop's own that could be started some iterations ahead. */
static ValueList find_early_stores(const Planner *planner, const Value *loop) {
    Unit *unit = planner->unit;
    ValueList early = {0};
    FOR_EACH (Value *, item, loop->control->body->ops) {
        Value *store = *item;
        if (store->kind != VALUE_SHARED_STORE)
            continue;
        const char *reason = cp_async_engine.why_not(unit, store);
        if (!reason && !is_predictable(planner->graph, store->operands[0], loop->control))
            reason = "where it lies depends on what the loop works out";
        if (reason)
            unit_remark(unit, store->location, "stages", "%s is not fetched ahead: %s",
                        describe_tile(unit, store), reason);
        else
            VEC_PUSH(planner->graph->arena, &early, store);
    }
    return early;
}

static bool has_inner_pipeline(Graph *graph, const Control *loop) {
    ValueList inside = loop->body->has_loops ? pinned_values(graph, loop->body) : (ValueList){0};
    FOR_EACH (Value *, op, inside) {
        if ((*op)->kind == VALUE_SHARED_STORE && (*op)->buffer->stages > 1)
            return true;
    }
    return false;
}

static void plan_loop(Planner *planner, const Value *loop) {
    Unit *unit = planner->unit;
    ValueList stores = find_early_stores(planner, loop);
    if (!stores.count)
        return;
    if (!unit_has(unit, cp_async_engine.features)) {
        unit->outlook.keys_used |= KEY_STAGES; /* the `prefetch` pass stages them in registers */
        return;
    }
    if (has_inner_pipeline(planner->graph, loop->control)) {
        unit_remark(unit, loop->location, "stages", "one stage: an inner loop has the pipeline");
        return;
    }
    Handover taken = choose_handover(planner, loop, stores);
    ValueList by_tma = taken.by_tma;
    int others = stores.count - by_tma.count - taken.gathered.count;
    int stages = choose_stages(planner, stores,
                               others < stores.count ? unit->shared_limit - KEPT_FOR_RESULTS
                                                     : PORTABLE_SHARED_KIB * 1024);
    unit->outlook.keys_used |= KEY_STAGES;
    FOR_EACH (Value *, store, stores)
        (*store)->buffer->stages = stages;
    FOR_EACH (Value *, store, by_tma)
        use_tma(planner, *store, true);
    FOR_EACH (Value *, store, taken.gathered) {
        gather_engine.adopt(unit, *store);
        planner->graph->specialized = planner->graph->gathers = true;
        unit_remark(unit, loop->location, "stages",
                    "%d stages of cp.async for %s, filled by a producer warpgroup", stages,
                    describe_tile(unit, *store));
    }
    if (by_tma.count)
        unit_remark(unit, loop->location, "stages", "%d stages of TMA, filled by %s", stages,
                    planner->may_specialize ? "a producer thread" : "the first thread");
    if (stages > 1 && others)
        unit_remark(unit, loop->location, "stages", "%d stages of cp.async for %d operand%s",
                    stages, others, others > 1 ? "s" : "");
    if (stages < (unit->schedule->stages ? unit->schedule->stages : 2))
        unit_remark(unit, loop->location, "stages", "%s: %d do not fit in shared memory",
                    stages == 1 ? "one stage" : "no more stages", stages + 1);
}

/* From the innermost. */
static void plan_loops(Planner *planner, const Region *region) {
    for (int i = 0; region && i < region->ops.count; i++) {
        const Value *op = region->ops.items[i];
        if (!op_has(op, HAS_REGIONS))
            continue;
        plan_loops(planner, op->control->body);
        plan_loops(planner, op->control->otherwise);
        if (op->kind == VALUE_LOOP)
            plan_loop(planner, op);
    }
}

/* ---- The rest ---- */

/* A producer also loads the operands that a loop does not change, as attention's queries are. Then
 * the next tile's arrive during this one's epilogue. */
static void plan_single_store(Planner *planner, Value *store) {
    if (planner->graph->specialized && store->scope->has_loops && store->buffer->async_proxy &&
        store->buffer->stages == 1 && planner->tensor_maps < MOST_TENSOR_MAPS &&
        !why_no_tma(planner, store)) {
        use_tma(planner, store, false);
        return;
    }
    const CopyEngine *const *engine = engines.copy;
    while ((*engine)->has_mbarriers || (*engine)->why_not(planner->unit, store) ||
           !unit_has(planner->unit, (*engine)->features))
        engine++;
    (*engine)->adopt(planner->unit, store);
}

/* Two warpgroups take alternate tiles if each can hold one. That is worth doing by default where a
 * second block would not fit beside this one, to do the same. Their main loops then exclude each
 * other, which suits only a loop that does nothing but multiply. */
static bool should_alternate(const Planner *planner, ValueList ops) {
    const Unit *unit = planner->unit;
    Graph *graph = planner->graph;
    int64_t all = staged_bytes(planner, planner->stores) + KEPT_FOR_CONVERSIONS + planner->working;
    int64_t own = planner->working;
    if (!graph->specialized || graph->thread_bits != WARPGROUP_BITS || graph->tensor_control ||
        unit->schedule->pingpong < 0 || unit->schedule->persistent < 0 ||
        !can_number_points(graph, 1))
        return false;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (op->kind == VALUE_SHARED_STORE && !op->buffer->copy->has_mbarriers)
            own += stage_bytes(graph, op->buffer) * op->buffer->stages;
        if (op->kind == VALUE_DOT && is_loop_body(op->scope) &&
            (depends_on_dot(graph, op) ||
             registers_needed(unit, op->scope->owner->control) >
                 share_registers(WARPGROUP_BITS + 1, graph->gathers, false).consumer))
            return false;
    }
    return all + own + KEPT_FOR_CONVERSIONS <= unit->shared_limit &&
           (unit->schedule->pingpong > 0 || 2 * all > unit->shared_limit);
}

/* A synchronous dot's block gets a producer only if it has the SM to itself anyway, and can spare
 * the registers. */
static bool suits_producer(const Unit *unit, const Value *dot) {
    int bits = unit->graph->thread_bits;
    if (dot->dot->engine->reads_async_proxy)
        return bits <= MOST_CONSUMER_BITS;
    if (bits != WARPGROUP_BITS + 1 || !is_loop_body(dot->scope) || unit->schedule->registers ||
        !(unit->plan->target->features & HAS_SETMAXNREG))
        return false;
    int needed = registers_needed(unit, dot->scope->owner->control);
    return 2 * needed << bits > BLOCK_REGISTERS &&
           needed <= share_registers(bits, false, false).consumer;
}

/* Whether the consumers of each loop of dots can spare the registers that gathering takes. */
static bool has_room_to_gather(const Unit *unit, ValueList ops) {
    const Graph *graph = unit->graph;
    int available =
        share_registers(graph->thread_bits, true, graph->tensor_control != NULL).consumer;
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_DOT && is_loop_body((*op)->scope) &&
            registers_needed(unit, (*op)->scope->owner->control) + GATHERING_MARGIN > available)
            return false;
    }
    return graph->thread_bits <= WARPGROUP_BITS + 1;
}

void plan_copies(Unit *unit) {
    Graph *graph = unit->graph;
    Planner planner = {.unit = unit, .graph = graph, .working = working_bytes(graph)};
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_SHARED_STORE)
            VEC_PUSH(graph->arena, &planner.stores, *op);
        planner.may_specialize |=
            (*op)->kind == VALUE_DOT && suits_producer(unit, *op) && unit_has(unit, HAS_SETMAXNREG);
    }
    if (!planner.stores.count)
        return;
    planner.may_gather = planner.may_specialize && has_room_to_gather(unit, ops);
    plan_loops(&planner, graph->body);
    FOR_EACH (Value *, store, planner.stores) {
        if (!(*store)->buffer->copy)
            plan_single_store(&planner, *store);
    }
    graph->alternating = should_alternate(&planner, ops);
    if (graph->alternating) {
        unit->outlook.keys_used |= KEY_PINGPONG;
        unit_remark(
            unit, NULL, "overlap",
            "two warpgroups take alternate tiles, so one's epilogue runs beside the other's MMA");
    }
}
