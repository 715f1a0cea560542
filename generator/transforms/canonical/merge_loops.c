/* Merges loops that walk one range and only reduce, where they have a load in common.
 *
 *     loop k: x += dot(a, g)
 *     loop k: y += dot(a, u)      ->    loop k: x += dot(a, g);  y += dot(a, u)
 *
 * So a gate's two products, or a row's sum and its sum of squares, read their operand once, whether
 * the spec has one loop for them or a statement each. */
#include "generator/transforms/passes.h"

typedef struct Merger {
    Unit *unit;
    Graph *graph;
    ValueMap replacements;
} Merger;

static bool only_reduces(const Value *op) {
    if (op->kind != VALUE_LOOP || op->control->first_only)
        return false;
    FOR_EACH (Value *const, inner, op->control->body->ops) {
        ValueKind kind = (*inner)->kind;
        if (kind != VALUE_REDUCE && kind != VALUE_DOT && kind != VALUE_LOAD)
            return false;
    }
    return true;
}

static bool walk_alike(const Value *first, const Value *second) {
    const Value *a = first->control->counter, *b = second->control->counter;
    return a->operands[0] == b->operands[0] && a->operands[1] == b->operands[1] &&
           a->constant.integer == b->constant.integer;
}

static ValueList values_of_loop(Graph *graph, const Value *loop) {
    ValueList users = pinned_values(graph, loop->control->body);
    FOR_EACH (Value *, merge, loop->control->merges)
        VEC_PUSH(graph->arena, &users, *merge);
    return values_used_by(graph, users);
}

/* Whether a loop may move up into the op at `place`, past the ops that now follow that. */
static bool can_move(const Merger *merger, ValueList values, int place) {
    ValueList ops = merger->graph->current->ops;
    FOR_EACH (Value *, value, values) {
        if (!(*value)->pinned)
            continue;
        bool is_inside = (*value)->scope->depth > merger->graph->current->depth;
        if (is_inside ? (*value)->kind == VALUE_LOAD && place + 1 < ops.count
                      : list_find(ops, defining_op(*value)) >= place)
            return false;
    }
    return true;
}

/* The one of `values` that reads what a load would, once its operands are replaced; or NULL. */
static Value *find_same_load(Graph *graph, const Value *load, ValueList values, ValueMap *copies) {
    FOR_EACH (Value *, other, values) {
        bool same = (*other)->kind == VALUE_LOAD && (*other)->axes == load->axes &&
                    (*other)->scope->depth == load->scope->depth && (*other)->type == load->type &&
                    (*other)->transfer->tensor == load->transfer->tensor;
        for (int i = 0; same && i < load->count; i++)
            same = (*other)->operands[i] == substitute(graph, load->operands[i], copies);
        if (same)
            return *other;
    }
    return NULL;
}

/* Maps the second loop's counter and loads to the first's. False if they share no tile. */
static bool share_loads(Graph *graph, const Value *first, const Value *second, ValueList values,
                        ValueMap *copies) {
    ValueList earlier = values_of_loop(graph, first);
    ValueMap tried = {.arena = graph->arena}; /* which has seen nothing else replaced */
    bool shares = false;
    value_map_set(&tried, second->control->counter, first->control->counter);
    value_map_set(copies, second->control->counter, first->control->counter);
    FOR_EACH (Value *, value, values) {
        Value *same = (*value)->kind == VALUE_LOAD && (*value)->scope == second->control->body
                          ? find_same_load(graph, *value, earlier, &tried)
                          : NULL;
        if (same)
            value_map_set(copies, *value, same);
        shares |= same && same->axes;
    }
    return shares;
}

static void move_into(Merger *merger, Value *first, const Value *second, ValueMap *copies) {
    Graph *graph = merger->graph;
    const Control *old = second->control;
    FOR_EACH (Value *, merge, old->merges) {
        Value *carried = add_carried(graph, first, (*merge)->operands[0], (*merge)->axes);
        carried->constant = (*merge)->constant;
        copy_traits(carried, *merge, copies);
    }
    graph->current = first->control->body;
    FOR_EACH (Value *, op, old->body->ops) {
        if (!value_map_get(copies, *op))
            clone_op(graph, *op, copies, NULL);
    }
    FOR_EACH (Value *, final, old->finals) {
        Value *merge = (*final)->operands[0];
        Value *next = substitute(graph, merge->operands[1], copies);
        copy_traits(carry(graph, value_map_get(copies, merge), next), *final,
                    &merger->replacements);
    }
    graph->current = first->scope;
}

static bool contracts(const Value *loop) {
    FOR_EACH (Value *const, op, loop->control->body->ops) {
        if (is_contraction(*op))
            return true;
    }
    return false;
}

/* Merged products need all their stages and accumulators at once, which only the compiler's own
 * schedules allow for. Other work in their loop would keep them from a warp of their own. */
static bool suit_each_other(const Unit *unit, const Value *first, const Value *second) {
    enum { MOST_CARRIED = 8 };
    return contracts(first) == contracts(second) && (unit->schedule->chosen || !contracts(first)) &&
           first->control->merges.count + second->control->merges.count <= MOST_CARRIED;
}

static bool try_merging(Merger *merger, const Value *second) {
    enum { FURTHEST = 8 };
    Graph *graph = merger->graph;
    ValueList ops = graph->current->ops;
    for (int place = ops.count - 1; place >= 0 && ops.count - place <= FURTHEST; place--) {
        Value *first = ops.items[place];
        if (!only_reduces(first) || !walk_alike(first, second) ||
            !suit_each_other(merger->unit, first, second))
            continue;
        ValueList values = values_of_loop(graph, second);
        ValueMap copies = {.arena = graph->arena};
        if (can_move(merger, values, place) && share_loads(graph, first, second, values, &copies)) {
            move_into(merger, first, second, &copies);
            return true;
        }
    }
    return false;
}

static void merge_op(void *context, Value *op) {
    Merger *merger = context;
    if (!only_reduces(op) || !try_merging(merger, op))
        append_op(merger->graph, merger->graph->current, op);
}

void merge_loops(Unit *unit) {
    Graph *graph = unit->graph;
    Merger merger = {unit, graph, {.arena = graph->arena}};
    int loops = 0;
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, op, ops)
        loops += only_reduces(*op);
    if (loops > 1)
        map_graph(&(Mapper){graph, &merger.replacements, .op = merge_op, &merger});
}
