/* Rolls up a reduction that would otherwise be spelt out as too much code.
 *
 * Every element of a tile gets instructions of its own. With pow under a sum over 128 x 128 x 32,
 * that is hundreds of thousands. So the summed axis is cut into strips, and a loop walks those:
 *
 *     reduce[k](e)  ->  for j in 32 by 2: total += reduce[k'](e, with j + k' for k) */
#include "generator/transforms/passes.h"

enum { MOST_INSTRUCTIONS = 1 << 15, AIMED_INSTRUCTIONS = 1 << 13, USUAL_THREAD_BITS = 8 };

/* About how many instructions a thread needs for some pure values. */
static int64_t count_instructions(const Unit *unit, ValueList values) {
    int warps = unit->schedule->warps;
    int thread_bits = warps ? LANE_BITS + log2_of((uint64_t)warps) : USUAL_THREAD_BITS;
    int64_t total = 0;
    FOR_EACH (Value *const, value, values) {
        if ((*value)->kind == VALUE_OPERATION)
            total += (int64_t)operation_table[(*value)->operation].cost
                     << count_axis_bits(&unit->graph->axes, (*value)->axes);
    }
    return total >> thread_bits;
}

/* The longest of the reduced axes along which nothing is held in registers; or -1. */
static int choose_axis(const AxisTable *table, AxisSet reduced, ValueList values) {
    FOR_EACH (Value *const, value, values)
        reduced &= (*value)->pinned ? ~(*value)->axes : reduced;
    int longest = -1;
    for (int axis = 0; axis < table->count; axis++) {
        if (reduced & only_axis(axis) && (longest < 0 || table->bits[axis] > table->bits[longest]))
            longest = axis;
    }
    return longest;
}

static Value *reduce_in_strips(Graph *graph, const Value *reduce, int axis, int strip_bits) {
    AxisTable *table = &graph->axes;
    Operation operation = reduce->reducer->operation;
    AxisSet strip = only_axis(add_axis(table, table->names[axis], strip_bits));
    Value *zero = integer(graph, TYPE_I64, 0);
    Value *loop = open_loop(graph, table->names[axis], zero,
                            integer(graph, TYPE_I64, (int64_t)1 << table->bits[axis]),
                            (int64_t)1 << strip_bits);
    ValueMap strips = {.arena = graph->arena};
    Value *position =
        binary(graph, OP_ADD, loop->control->counter, iota_along(graph, TYPE_I64, strip));
    value_map_set(&strips, iota_along(graph, TYPE_I64, only_axis(axis)), position);
    Value *terms = substitute(graph, reduce->operands[1], &strips);
    Value *mask = substitute(graph, reduce->operands[2], &strips);
    Value *part = new_reduce(graph, operation, (reduce->reducer->axes & ~only_axis(axis)) | strip,
                             terms, mask);
    part->reducer->engine = reduce->reducer->engine;
    Value *total = add_carried(graph, loop, reduce->operands[0], reduce->axes);
    total = carry(graph, total, binary(graph, operation, total, part));
    close_control(graph, loop);
    return total;
}

typedef struct Miner {
    Unit *unit;
    ValueMap replacements;
} Miner;

static void strip_mine(void *context, Value *op) {
    Miner *miner = context;
    Graph *graph = miner->unit->graph;
    bool is_large = op->kind == VALUE_REDUCE && graph->axes.count < MOST_TILE_AXES &&
                    count_axis_bits(&graph->axes, op->operands[1]->axes) > USUAL_THREAD_BITS;
    ValueList values = is_large ? reachable_values(graph, op->operands + 1, 2) : (ValueList){0};
    int64_t size = count_instructions(miner->unit, values);
    int axis = size > MOST_INSTRUCTIONS ? choose_axis(&graph->axes, op->reducer->axes, values) : -1;
    if (axis < 0 || !op->axes) {
        append_op(graph, graph->current, op);
        return;
    }
    int bits = graph->axes.bits[axis];
    for (; bits > 1 && size > AIMED_INSTRUCTIONS; size /= 2)
        bits--;
    unit_remark(miner->unit, op->location, "engine",
                "a loop takes %s %d at a time, to keep the code short", graph->axes.names[axis],
                1 << bits);
    value_map_set(&miner->replacements, op, reduce_in_strips(graph, op, axis, bits));
}

void strip_mine_reductions(Unit *unit) {
    Miner miner = {unit, {.arena = unit->graph->arena}};
    map_graph(&(Mapper){unit->graph, &miner.replacements, .op = strip_mine, &miner});
}
