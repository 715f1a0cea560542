#include "generator/transforms/schedule/skew.h"

#include "generator/analysis/dependence.h"
#include "generator/engines/mma/mma.h"
#include "generator/transforms/schedule/schedule.h"

static bool is_asynchronous(const Value *op) {
    return op->kind == VALUE_DOT && op->dot->asynchronous;
}

/* ptxas runs wgmma one at a time if control flow joins while one is pending, and an access may
 * choose its width by a branch. */
static const char *why_not_straight(const Control *loop) {
    FOR_EACH (Value *const, op, loop->body->ops) {
        if (op_has(*op, HAS_REGIONS))
            return "the loop's body has a branch or a loop";
        if (is_access(*op))
            return "the loop's body touches a tensor that the pass writes";
    }
    return NULL;
}

/* ---- In flight ---- */

static const char *why_not_in_flight(Unit *unit, const Control *loop, const Uses *uses) {
    Graph *graph = unit->graph;
    ValueList accumulating = {0};
    FOR_EACH (Value *const, merge, loop->merges) {
        ValueList dots = accumulating_dots(graph, uses, *merge);
        FOR_EACH (Value *, dot, dots)
            VEC_PUSH(graph->arena, &accumulating, *dot);
    }
    FOR_EACH (Value *const, item, loop->body->ops) {
        const Value *op = *item;
        if (op->kind != VALUE_DOT || !op->dot->engine->reads_async_proxy)
            continue;
        if (!is_asynchronous(op) || list_find(accumulating, op) < 0)
            return "the loop does more with a product than to add it up";
        for (int i = 1; i < op->count; i++) {
            Value *operand = op->operands[i];
            if (space_of(operand) == SPACE_REGISTERS ||
                (operand->scope == loop->body && operand->buffer->stages == 1))
                return string_format(graph->arena, "%s passes through registers",
                                     describe_tile(unit, operand));
        }
    }
    return NULL;
}

/* ---- A stage late ---- */

int registers_of(const Unit *unit, const Value *tile, const Layout *layout) {
    int bits = tile->axes ? register_bits(&unit->graph->axes, layout, tile->axes).count : 0;
    return ((type_bytes(tile->type) << bits) + 3) / 4;
}

static Value *carried_as(const Control *loop, const Value *next) {
    FOR_EACH (Value *const, merge, loop->merges) {
        if ((*merge)->operands[1] == next && (*merge)->axes == next->axes)
            return *merge;
    }
    return NULL;
}

int registers_needed(const Unit *unit, const Control *loop) {
    int needed = SPARE_REGISTERS;
    FOR_EACH (Value *const, item, loop->body->ops) {
        const Value *op = *item;
        if (op->kind == VALUE_DOT && space_of(op->operands[1]) == SPACE_REGISTERS)
            needed += registers_of(unit, op->operands[1], &op->dot->a);
        if (op->kind == VALUE_DOT && !carried_as(loop, op) &&
            op->operands[0]->kind != VALUE_CARRIED && op->operands[0]->kind != VALUE_DOT)
            needed += registers_of(unit, op, op->layout);
    }
    FOR_EACH (Value *const, merge, loop->merges)
        needed += registers_of(unit, *merge, (*merge)->layout);
    return needed;
}

/* False unless the value is made from nothing of the loop's but its counter and staged loads. */
static bool find_feeders(Graph *graph, const Control *loop, Value *value, ValueList *feeders) {
    ValueList parts = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, item, parts) {
        Value *part = *item;
        if (!part->pinned || part->scope != loop->body || part == loop->counter ||
            list_find(*feeders, part) >= 0)
            continue;
        bool stores = part->kind == VALUE_SHARED_STORE;
        if ((!stores && part->kind != VALUE_SHARED_LOAD) ||
            (stores && part->buffer->copy->asynchronous && part->buffer->stages == 1) ||
            !find_feeders(graph, loop, part->operands[0], feeders))
            return false;
        VEC_PUSH(graph->arena, feeders, part);
    }
    return true;
}

static const char *why_not_late(Unit *unit, const Control *loop, const Uses *uses, Skew *skew) {
    Graph *graph = unit->graph;
    Value *late = skew->late, *carried = carried_as(loop, late);
    if (space_of(late) == SPACE_TENSOR)
        return "tcgen05 needs two warpgroups with 128 rows each, to take the softmax alternately";
    if (!is_asynchronous(late) || !skew->early || !is_asynchronous(skew->early))
        return "its products are not all asynchronous";
    if (!carried || !has_one_use(uses, late) ||
        !goes_only_into(uses, carried, late, (ValueList){0}) ||
        is_made_from(graph, late->operands[1], carried))
        return "the same iteration needs the second product's result";
    bool apart = space_of(late->operands[1]) == SPACE_REGISTERS &&
                 find_feeders(graph, loop, late->operands[2], &skew->feeders);
    FOR_EACH (Value *, feeder, skew->feeders)
        apart = apart && goes_only_into(uses, *feeder, late, skew->feeders) &&
                !is_made_from(graph, late->operands[0], *feeder) &&
                !is_made_from(graph, late->operands[1], *feeder);
    if (!apart)
        return string_format(graph->arena, "more than the second product uses %s",
                             describe_tile(unit, late->operands[2]));
    int available = graph->specialized ? register_shares(graph).consumer
                                       : BLOCK_REGISTERS >> graph->thread_bits;
    int needed = registers_needed(unit, loop);
    return needed <= available && needed <= MOST_REGISTERS
               ? NULL
               : string_format(graph->arena, "a thread would need about %d registers", needed);
}

Skew find_skew(Unit *unit, const Control *loop, const Uses *uses, bool spare_stage) {
    Skew skew = {0};
    const Value *any = NULL;
    Value *previous = NULL;
    FOR_EACH (Value *const, op, loop->body->ops) {
        if ((*op)->kind != VALUE_DOT)
            continue;
        if (depends_on_dot(unit->graph, *op))
            skew.early = previous, skew.late = *op;
        any = (*op)->dot->engine->reads_async_proxy ? *op : any;
        previous = *op;
    }
    if (!any || any->role == ROLE_MMA || (skew.late && unit->graph->issuer == ISSUER_OF_WARPGROUP))
        return (Skew){0};
    const char *reason = unit->variant == VARIANT_CP_ASYNC
                             ? "this code only stands in for TMA's, so it is kept short"
                             : why_not_straight(loop);
    if (!reason && skew.late)
        reason = why_not_late(unit, loop, uses, &skew);
    else if (!reason && !is_asynchronous(any))
        reason = "fp8 sums move to f32 in each iteration, unless `fast_fp8` is set";
    else if (!reason)
        reason = spare_stage ? why_not_in_flight(unit, loop, uses) : "it needs 3 stages";
    skew.in_flight = !skew.late;
    if (reason)
        unit_remark(unit, any->location, "overlap", "none: %s", reason);
    else if (skew.late)
        unit_remark(unit, skew.late->location, "overlap",
                    "this product is skewed by one stage, and runs beside the work on the next "
                    "iteration's operand");
    else
        unit_remark(unit, any->location, "overlap", "a %s group stays in flight across iterations",
                    any->dot->engine->name);
    return reason ? (Skew){0} : skew;
}
