/* Gives plain products in tensor memory to a warp of their own, and to pairs of blocks.
 *
 * Where loops only add up products of what TMA loads, the threads that hold tiles have nothing to
 * do in them. The loops go to the MMA role, and their accumulators become a pipeline from it:
 *
 *     MMA role:    producer_acquire;  the loop;           producer_commit
 *     consumers:   consumer_wait;     accumulator_load;   consumer_release;   the epilogue
 *
 * With two stages, one tile's epilogue runs beside the next one's dots. In a cluster of two that
 * shares the second operand, one instruction serves both blocks, and each holds half of it.
 *
 * A dot's scales, or a first operand that is worked out, still pass through the consumers'
 * registers. They *feed* it by a pipeline the other way, and so run some iterations ahead of it:
 *
 *     consumers:   producer_acquire;  operand_store;      producer_commit
 *     MMA role:    consumer_wait;     dot;                consumer_release
 *
 * The MMA role releases TMA's stages for both, since it has waited for the consumers by then. */
#include "generator/analysis/boxes.h"
#include "generator/analysis/budget.h"
#include "generator/analysis/dependence.h"
#include "generator/engines/engines.h"
#include "generator/transforms/passes.h"

enum { PAIR = 2, MOST_PAIR_STAGES = 8, MOST_FED_STAGES = 4 };

typedef struct Assigner {
    Unit *unit;
    Graph *graph;
    ValueList loops;
    ValueMap replacements;
    int stages;     /* of the accumulators */
    int fed_stages; /* of what the consumers feed to the dots; 0 if nothing */
} Assigner;

static bool is_tensor_dot(const Value *op) {
    return op->kind == VALUE_DOT && space_of(op) == SPACE_TENSOR;
}

static Value *runs(Graph *graph, const Control *loop) {
    return binary(graph, OP_LT, loop->counter->operands[0], loop->counter->operands[1]);
}

/* ---- Which loops ---- */

static bool is_produced(const Value *op) {
    return op->kind == VALUE_SHARED_STORE && op->buffer->copy->has_mbarriers;
}

static const char *why_not_dot(Unit *unit, const Value *dot) {
    for (int i = 1; i < dot->count; i++) {
        Value *operand = dot->operands[i];
        if (operand->scope != dot->scope)
            return "an operand does not change with the loop";
        if (operand->kind != VALUE_OPERAND_STORE && !is_produced(operand))
            return string_format(unit->graph->arena, "no producer loads %s",
                                 describe_tile(unit, operand));
    }
    return depends_on_dot(unit->graph, dot) ? "one product needs another's result" : NULL;
}

static const char *why_not_op(Unit *unit, const Value *op) {
    BoxAccess found;
    if (is_tensor_dot(op))
        return why_not_dot(unit, op);
    if (is_produced(op) && op->buffer->copy == &tma_engine) {
        find_box_access(unit->graph, op->operands[0], &found);
        return is_number(found.whole, 1) ? NULL : "the loop's range may end before the tensors do";
    }
    switch (op->kind) {
    case VALUE_SHARED_STORE:
    case VALUE_SHARED_LOAD:
    case VALUE_ADDRESS:
    case VALUE_MOVE_SIGNS:
    case VALUE_BARRIER:
    case VALUE_OPERAND_STORE: return NULL;
    default: return "the loop does more than add up products";
    }
}

static const char *why_not_loop(Unit *unit, const Region *body) {
    if (!is_loop_body(body))
        return "a product stands in no loop";
    FOR_EACH (Value *const, op, body->ops) {
        const char *reason = why_not_op(unit, *op);
        if (reason)
            return reason;
    }
    FOR_EACH (Value *const, merge, body->owner->control->merges) {
        const Value *start = (*merge)->operands[0];
        if (start->kind != VALUE_ACCUMULATOR_STORE || !is_number(start->operands[0], 0))
            return "the loop carries more than sums that start from 0";
    }
    return NULL;
}

/* All of an entry's dots have one issuer, and all that TMA loads is for them. */
static bool find_loops(Assigner *assigner, ValueList ops) {
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if ((!is_tensor_dot(op) && !is_produced(op)) ||
            list_find(assigner->loops, op->scope->owner) >= 0)
            continue;
        const char *reason = why_not_loop(assigner->unit, op->scope);
        if (reason) {
            unit_remark(assigner->unit, op->location, "engine", "no MMA warp: %s", reason);
            return false;
        }
        VEC_PUSH(assigner->graph->arena, &assigner->loops, op->scope->owner);
    }
    return true;
}

/* ---- Pairs ---- */

/* A commit that follows no dot is not known to reach the other block, so the loops must run. */
static bool can_pair(const Assigner *assigner, ValueList ops) {
    Graph *graph = assigner->graph;
    bool can = graph->cluster == PAIR && !assigner->fed_stages && !graph->gathers;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (!can || !is_tensor_dot(op))
            continue;
        const Dot *dot = op->dot;
        const Buffer *second = op->operands[2]->buffer;
        const Value *ran = runs(graph, op->scope->owner->control);
        int half_bytes = type_bytes(second->type) << (dot->n.count - 1);
        can = space_of(op->operands[1]) == SPACE_SHARED && second->space == SPACE_CLUSTER &&
              dot->n.count == dot->instruction_n_bits && 1 << dot->n.count >= 32 &&
              (!dot->transposed[1] || half_bytes >= second->swizzle_width) &&
              ran->launch_invariant && !is_number(ran, 0);
    }
    return can;
}

static void halve(Buffer *buffer, Bit bit) {
    if (buffer->across_blocks.count)
        return;
    bits_push(&buffer->across_blocks, bit);
    Bits kept = bits_without(&buffer->swizzle.bits, &buffer->across_blocks);
    buffer->swizzle =
        in_rows(buffer->swizzle.element_bytes, buffer->swizzle_width, &kept, &kept, &kept);
    swizzle_like_hardware(&buffer->swizzle, buffer->swizzle_width);
    buffer->space = SPACE_SHARED;
}

static int64_t bytes_of_stage(const Graph *graph, ValueList ops) {
    int64_t bytes = 0;
    FOR_EACH (Value *, op, ops)
        bytes += (*op)->kind == VALUE_SHARED_STORE ? stage_bytes(graph, (*op)->buffer) : 0;
    return bytes;
}

/* What the halves save goes to more stages, unless the schedule gave their number. */
static void pair_loop(Unit *unit, const Value *loop) {
    Graph *graph = unit->graph;
    ValueList ops = loop->control->body->ops;
    int64_t room = bytes_of_stage(graph, ops) * ops.items[0]->buffer->stages;
    unit_guard(unit, runs(graph, loop->control));
    FOR_EACH (Value *, op, ops) {
        if (is_tensor_dot(*op))
            halve((*op)->operands[2]->buffer, VEC_LAST((*op)->dot->n));
    }
    int stages = (int)(room / bytes_of_stage(graph, ops));
    stages = unit->schedule->stages      ? unit->schedule->stages
             : stages < MOST_PAIR_STAGES ? stages
                                         : MOST_PAIR_STAGES;
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_SHARED_STORE)
            (*op)->buffer->stages = stages;
    }
    unit_remark(
        unit, loop->location, "engine",
        "a pair of blocks shares each MMA, with half of the second operand in each, in %d stages",
        stages);
}

/* ---- The operands' pipelines ---- */

/* Takes the dot's stores to tensor memory out of the body, and makes them again just before it. */
static void feed_dot(Assigner *assigner, Value *dot) {
    Graph *graph = assigner->graph;
    Pipeline *pipeline = NEW(graph->arena, Pipeline);
    pipeline->stages = assigner->fed_stages;
    add_mbarriers(graph, pipeline);
    Value *empty = next_stage(graph, VALUE_PRODUCER_ACQUIRE, pipeline);
    for (int i = 1; i < dot->count; i++) {
        Value store = *dot->operands[i];
        if (store.kind != VALUE_OPERAND_STORE)
            continue;
        store.buffer->stages = pipeline->stages;
        store.buffer->whole_entry = true;
        VEC_PUSH(graph->arena, &pipeline->buffers, store.buffer);
        store.operands = (Value *[]){store.operands[0], empty};
        store.count = 2;
        pinned_value(graph, store);
    }
    pinned_value(graph, (Value){VALUE_PRODUCER_COMMIT, .pipeline = pipeline, OPERANDS(empty)});
    Value *full = next_stage(graph, VALUE_CONSUMER_WAIT, pipeline);
    full->role = ROLE_MMA;
    for (int i = 1; i < dot->count; i++) {
        const Value *store = dot->operands[i];
        if (store->kind == VALUE_OPERAND_STORE)
            dot->operands[i] = pinned_value(
                graph, (Value){VALUE_VIEW, store->type, .axes = store->axes, .role = ROLE_MMA,
                               .buffer = store->buffer, OPERANDS(full)});
    }
    append_op(graph, graph->current, dot);
    pinned_value(graph, (Value){VALUE_CONSUMER_RELEASE, .role = ROLE_MMA, .pipeline = pipeline,
                                OPERANDS(full, boolean(graph, true))});
}

static bool is_fed(const Value *op) {
    bool fed = false;
    for (int i = 1; is_tensor_dot(op) && i < op->count; i++)
        fed |= op->operands[i]->kind == VALUE_OPERAND_STORE;
    return fed;
}

static void assign_body(Assigner *assigner, Region *body) {
    Graph *graph = assigner->graph;
    ValueList ops = body->ops;
    body->ops = (ValueList){0};
    graph->current = body;
    FOR_EACH (Value *, item, ops) {
        Value *op = *item;
        op->role = is_tensor_dot(op) || is_produced(op) ? ROLE_MMA : ROLE_CONSUMER;
        if (is_tensor_dot(op))
            op->dot->asynchronous = false; /* nothing in its role waits for it */
        if (is_fed(op))
            feed_dot(assigner, op);
        else if (op->kind != VALUE_OPERAND_STORE)
            append_op(graph, body, op);
    }
    graph->current = body->parent;
}

/* ---- The accumulators' pipeline ---- */

static Pipeline *new_pipeline(const Assigner *assigner, const Control *loop) {
    Pipeline *pipeline = NEW(assigner->graph->arena, Pipeline);
    pipeline->stages = assigner->stages;
    FOR_EACH (Value *const, merge, loop->merges) {
        Buffer *buffer = (*merge)->operands[0]->buffer;
        buffer->stages = assigner->stages;
        buffer->whole_entry = buffer->is_loaded = true;
        VEC_PUSH(assigner->graph->arena, &pipeline->buffers, buffer);
    }
    add_mbarriers(assigner->graph, pipeline);
    return pipeline;
}

static Value *move_in_stage(Graph *graph, ValueKind kind, const Value *store, Value *stage) {
    Value *zero = store->operands[0];
    return pinned_value(graph,
                        (Value){kind, store->type, .axes = store->axes, .dot = store->dot,
                                .buffer = store->buffer,
                                .constant.integer = kind == VALUE_ACCUMULATOR_STORE ? LAZY : EAGER,
                                .layout = store->layout, OPERANDS(zero, stage)});
}

static void assign_loop(Assigner *assigner, Value *op) {
    Graph *graph = assigner->graph;
    const Control *loop = op->control;
    Pipeline *pipeline = new_pipeline(assigner, loop);
    Value *stage = next_stage(graph, VALUE_PRODUCER_ACQUIRE, pipeline);
    stage->role = ROLE_MMA;
    FOR_EACH (Value *const, merge, loop->merges) {
        list_remove(&graph->current->ops, (*merge)->operands[0]);
        (*merge)->operands[0] =
            move_in_stage(graph, VALUE_ACCUMULATOR_STORE, (*merge)->operands[0], stage);
        (*merge)->operands[0]->role = ROLE_MMA;
    }
    assign_body(assigner, loop->body);
    append_op(graph, graph->current, op);
    pinned_value(graph, (Value){VALUE_PRODUCER_COMMIT, .role = ROLE_MMA, .pipeline = pipeline,
                                OPERANDS(stage)});
    stage = next_stage(graph, VALUE_CONSUMER_WAIT, pipeline);
    Value *ran = runs(graph, loop);
    if (ran->launch_invariant && unit_guard(assigner->unit, ran))
        ran = boolean(graph, true);
    FOR_EACH (Value *const, merge, loop->merges) {
        const Value *store = (*merge)->operands[0];
        Value *sums = move_in_stage(graph, VALUE_ACCUMULATOR_LOAD, store, stage);
        value_map_set(&assigner->replacements, final_of(*merge),
                      where(graph, ran, sums, store->operands[0]));
    }
    pinned_value(graph, (Value){VALUE_CONSUMER_RELEASE, .pipeline = pipeline,
                                OPERANDS(stage, boolean(graph, true))});
    unit_remark(
        assigner->unit, op->location, "overlap",
        assigner->fed_stages ? "an MMA warp multiplies while the others make its next operands"
        : assigner->stages > 1
            ? "an MMA warp fills two accumulators alternately, so the epilogue runs beside the "
              "next tile's MMA"
            : "an MMA warp starts the next tile once this one's accumulator is in registers");
}

static void assign_op(void *context, Value *op) {
    Assigner *assigner = context;
    if (list_find(assigner->loops, op) >= 0)
        assign_loop(assigner, op);
    else if (op->kind == VALUE_ACCUMULATOR_LOAD && op->buffer->space == SPACE_TENSOR)
        value_map_set(&assigner->replacements, op, op->operands[0]);
    else
        append_op(assigner->graph, assigner->graph->current, op);
}

/* Shares out tensor memory. Consumers that feed the dots cannot also run an epilogue beside them,
 * so a second accumulator would gain nothing. False if what they feed has no room for two stages.
 */
static bool choose_stages(Assigner *assigner, ValueList ops) {
    int64_t sums = 0, fed = 0, room = (int64_t)TENSOR_COLUMNS * COLUMN_BYTES;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        sums += op->kind == VALUE_ACCUMULATOR_STORE ? buffer_bytes(op->buffer) : 0;
        fed += op->kind == VALUE_OPERAND_STORE ? swizzle_bytes(&op->buffer->swizzle) : 0;
    }
    assigner->stages = !fed && 2 * sums <= room ? 2 : 1;
    assigner->fed_stages = !fed ? 0 : sums + MOST_FED_STAGES * fed <= room ? MOST_FED_STAGES : 2;
    if (sums + assigner->fed_stages * fed <= room || !fed)
        return true;
    unit_remark(assigner->unit, assigner->loops.items[0]->location, "engine",
                "no MMA warp: tensor memory has no room for two stages of its operands");
    return false;
}

void assign_issuers(Unit *unit) {
    Graph *graph = unit->graph;
    if (!graph->tensor_control || !graph->specialized)
        return;
    Assigner assigner = {unit, graph, .replacements.arena = graph->arena};
    ValueList ops = pinned_values(graph, graph->body);
    if (!find_loops(&assigner, ops) || !choose_stages(&assigner, ops))
        return;
    graph->issuer = can_pair(&assigner, ops) ? ISSUER_OF_PAIR : ISSUER_IN_ROLE;
    graph->tensor_control->stages = 1; /* it needs no mbarriers for its dots */
    for (int i = 0; graph->issuer == ISSUER_OF_PAIR && i < assigner.loops.count; i++)
        pair_loop(unit, assigner.loops.items[i]);
    map_graph(&(Mapper){graph, &assigner.replacements, .op = assign_op, &assigner});
}
