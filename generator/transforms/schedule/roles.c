/* Gives each warp role its own copy of the graph.
 *
 * A role's copy has its own ops, and just the scalars and control flow that those need. So a
 * producer runs ahead through whatever loops the spec has, into the next tile while this one is
 * being stored, and nothing here knows what a GEMM is.
 *
 * Where two warpgroups take alternate tiles, each passes over the stages that the other consumes.
 * An mbarrier's phase tells only odd from even, so neither may start to wait for its own stages
 * until the other has had all of its. That order is also what makes one's epilogue overlap the
 * other's MMA.
 */
#include "generator/transforms/passes.h"
#include "generator/transforms/schedule/schedule.h"

/* The ops of a kind, or of a role, and all that they need. */
static ValueMap slice(Graph *graph, ValueList ops, bool (*is_root)(const Value *op)) {
    ValueList roots = {0};
    ValueMap kept = {.arena = graph->arena};
    FOR_EACH (Value *, op, ops) {
        if (is_root(*op))
            VEC_PUSH(graph->arena, &roots, *op);
    }
    ValueList needed = find_needed_values(graph, roots);
    FOR_EACH (Value *, value, needed) {
        if ((*value)->pinned)
            value_map_set(&kept, *value, *value);
    }
    return kept;
}

static bool is_producer(const Value *op) {
    return op->role == ROLE_PRODUCER;
}

static bool is_issuer(const Value *op) {
    return op->role == ROLE_MMA;
}

static bool is_consumer(const Value *op) {
    return op->role == ROLE_CONSUMER && !op_has(op, CONTROL_FLOW);
}

static bool is_consumer_wait(const Value *op) {
    return op->kind == VALUE_CONSUMER_WAIT;
}

/* ---- Alternate tiles ---- */

static void add_order(Graph *graph, ValueKind kind, Value *condition) {
    pinned_value(graph, (Value){kind, OPERANDS(condition)});
}

static void add_skip(Graph *graph, Pipeline *pipeline, Value *count) {
    pinned_value(graph, (Value){VALUE_CONSUMER_SKIP, .pipeline = pipeline, OPERANDS(count)});
}

static bool only_skips(const Control *loop) {
    bool only = !loop->merges.count &&
                known_within(loop->counter->operands[0], -INDEX_LIMIT / 2, INDEX_LIMIT) &&
                known_within(loop->counter->operands[1], -INDEX_LIMIT, INDEX_LIMIT);
    FOR_EACH (Value *const, op, loop->body->ops)
        only &= (*op)->kind == VALUE_CONSUMER_SKIP && is_number((*op)->operands[0], 1);
    return only;
}

/* Makes each wait of a region a skip, and a loop of nothing but those one skip for each. */
static void skip_stages(Graph *graph, Region *region) {
    ValueList ops = region->ops;
    region->ops = (ValueList){0};
    FOR_EACH (Value *, item, ops) {
        Value *op = *item;
        const Control *control = op_has(op, HAS_REGIONS) ? op->control : NULL;
        if (control)
            skip_stages(graph, control->body);
        if (control && control->otherwise)
            skip_stages(graph, control->otherwise);
        graph->current = region;
        if (is_consumer_wait(op)) {
            add_skip(graph, op->pipeline, integer(graph, TYPE_I32, 1));
        } else if (op->kind == VALUE_LOOP && only_skips(control)) {
            Value *const *ends = control->counter->operands;
            Value *length = binary(graph, OP_SUB, binary(graph, OP_MAX, ends[1], ends[0]), ends[0]);
            Value *count =
                with_integer(graph, OP_CEIL_DIV, length, control->counter->constant.integer);
            FOR_EACH (Value *, skip, control->body->ops)
                add_skip(graph, (*skip)->pipeline, cast(graph, TYPE_I32, count));
        } else {
            append_op(graph, region, op);
        }
    }
}

static bool waits_for_stage(Graph *graph, Value *op) {
    if (!op_has(op, HAS_REGIONS))
        return is_consumer_wait(op);
    for (int side = 0; side < 2; side++) {
        const Region *region = side ? op->control->otherwise : op->control->body;
        for (int i = 0; region && i < region->ops.count; i++) {
            if (waits_for_stage(graph, region->ops.items[i]))
                return true;
        }
    }
    return false;
}

/* On every path through a region, as soon as it has waited for its last stage. */
static void pass_order(Graph *graph, Region *region) {
    ValueList ops = region->ops;
    int last = ops.count - 1;
    while (last >= 0 && !waits_for_stage(graph, ops.items[last]))
        last--;
    if (last >= 0 && ops.items[last]->kind == VALUE_BRANCH) {
        pass_order(graph, ops.items[last]->control->body);
        pass_order(graph, ops.items[last]->control->otherwise);
        return;
    }
    region->ops = (ValueList){0};
    graph->current = region;
    for (int i = -1; i < ops.count; i++) {
        if (i >= 0)
            append_op(graph, region, ops.items[i]);
        if (i == last)
            add_order(graph, VALUE_ORDER_ARRIVE, boolean(graph, true));
    }
}

static void alternate_tiles(Graph *graph, const Value *tiles, Value *warpgroup, const ValueMap *own,
                            const ValueMap *waits) {
    const Control *old = tiles->control;
    Value *const *ends = old->counter->operands;
    Value *loop = open_loop(graph, old->name, ends[0], ends[1], 1),
          *counter = loop->control->counter;
    loop->control->over_grid = true;
    Value *taker = with_integer(graph, OP_AND, cast(graph, TYPE_I32, counter), 1);
    Value *branch = open_branch(graph, binary(graph, OP_EQ, taker, warpgroup));
    add_order(graph, VALUE_ORDER_WAIT, boolean(graph, true));
    for (int side = 0; side < 2; side++) {
        ValueMap copies = {.arena = graph->arena};
        value_map_set(&copies, old->counter, counter);
        clone_ops(graph, old->body->ops, &copies, side ? waits : own);
        open_otherwise(graph, branch);
    }
    pass_order(graph, branch->control->body);
    skip_stages(graph, branch->control->otherwise);
    close_control(graph, branch);
    close_control(graph, loop);
}

/* ---- Roles ---- */

/* The second warpgroup lets the first start. */
static void add_consumers(Graph *graph, ValueList body, ValueList all) {
    ValueMap own = slice(graph, all, is_consumer), copies = {.arena = graph->arena};
    bool ordered = graph->alternating;
    FOR_EACH (Value *, op, all)
        ordered |= (*op)->kind == VALUE_ORDER_WAIT;
    Value *warpgroup = NULL;
    if (ordered) {
        warpgroup = pinned_value(graph, (Value){.kind = VALUE_WARPGROUP, .type = TYPE_I32});
        refine_known(warpgroup, (Known){0, 1, 1});
        add_order(graph, VALUE_ORDER_ARRIVE, with_integer(graph, OP_EQ, warpgroup, 1));
    }
    FOR_EACH (Value *, op, body) {
        if (graph->alternating && (*op)->kind == VALUE_LOOP) {
            ValueMap waits = slice(graph, all, is_consumer_wait);
            alternate_tiles(graph, *op, warpgroup, &own, &waits);
        } else {
            clone_op(graph, *op, &copies, &own);
        }
    }
}

static Value *open_role(Graph *graph, const char *name, int end_thread, int threads,
                        int registers) {
    Value *role = open_control(graph, VALUE_ROLE, name);
    role->control->end_thread = end_thread;
    role->control->threads = threads;
    role->control->registers = registers;
    return role;
}

static void add_slice(Graph *graph, ValueList body, ValueList all,
                      bool (*is_root)(const Value *op)) {
    ValueMap own = slice(graph, all, is_root);
    clone_ops(graph, body, &(ValueMap){.arena = graph->arena}, &own);
}

static void add_issuer(Graph *graph, ValueList body, ValueList all, const RegisterShares *shares) {
    Value *role = open_role(graph, "mma", shares->threads, 1, shares->issuer), *branch = NULL;
    if (graph->issuer == ISSUER_OF_PAIR)
        branch = open_branch(graph, with_integer(graph, OP_EQ, cluster_rank(graph, 2), 0));
    add_slice(graph, body, all, is_issuer);
    if (branch)
        close_control(graph, branch);
    close_control(graph, role);
}

static bool has_light_producer(const Graph *graph, ValueList all) {
    bool is_light = !graph->gathers;
    FOR_EACH (Value *, op, all)
        is_light &= (*op)->kind != VALUE_PRODUCER_ACQUIRE || !(*op)->count; /* it loads no pages */
    return is_light;
}

void specialize_warps(Unit *unit) {
    Graph *graph = unit->graph;
    if (!graph->specialized)
        return;
    ValueList body = graph->body->ops, all = pinned_values(graph, graph->body);
    int consumer_bits = graph->thread_bits + graph->alternating;
    RegisterShares shares = register_shares(graph);
    if (graph->issuer == ISSUER_OF_WARPGROUP && has_light_producer(graph, all) &&
        shares.producer > FEWEST_REGISTERS) {
        /* A thread has a whole row of a tile, and needs all that can be spared. */
        shares.consumer += (shares.producer - FEWEST_REGISTERS) >> (consumer_bits - WARPGROUP_BITS);
        shares.producer = FEWEST_REGISTERS;
    }
    unit->entry->threads = shares.threads;
    graph->body->ops = (ValueList){0};
    graph->current = graph->body;
    graph->location = &unit->pass->location;
    Value *consumers = open_role(graph, "consumer", 1 << consumer_bits, 1 << graph->thread_bits,
                                 shares.initial ? shares.consumer : 0);
    add_consumers(graph, body, all);
    open_otherwise(graph, consumers);
    int threads = graph->gathers ? 1 << WARPGROUP_BITS : 1;
    int end_thread = has_mma_role(graph)
                         ? (1 << consumer_bits) + (graph->gathers ? threads : 1 << LANE_BITS)
                         : shares.threads;
    Value *producer = open_role(graph, "producer", end_thread, threads, shares.producer);
    add_slice(graph, body, all, is_producer);
    if (graph->gathers) { /* no thread may exit with its copies pending */
        pinned_value(graph, (Value){.kind = VALUE_ASYNC_COMMIT});
        pinned_value(graph, (Value){VALUE_ASYNC_WAIT, .pipeline = NEW(graph->arena, Pipeline)});
    }
    open_otherwise(graph, producer);
    if (has_mma_role(graph))
        add_issuer(graph, body, all, &shares);
    close_control(graph, producer);
    close_control(graph, consumers);
}
