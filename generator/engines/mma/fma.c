/* Contractions on the ordinary cores, with any terms at all. The fma engine takes their operands
 * from shared memory, and the direct one loads them in each thread. */
#include "generator/analysis/vector.h"
#include "generator/codegen/lowerer.h"
#include "generator/engines/mma/mma.h"

/* With no shared memory, an operand that runs along a summed axis fills its sectors only if lanes
 * share out that axis: from the widest element's vector to the narrowest one's sector. */
static Bits summed_lanes(Unit *unit, const Value *fold) {
    Graph *graph = unit->graph;
    Bits lanes = {0};
    int axis = -1, widest = 1, narrowest = VECTOR_BYTES;
    ValueList values = reachable_values(graph, &fold->operands[1], 1);
    FOR_EACH (Value *, item, values) {
        const Value *load = *item;
        if (load->kind != VALUE_LOAD || load->pinned || !(load->axes & fold->axes))
            continue;
        Bits vector = widest_vector(unit, load, &(Layout){{0}}, 1).bits;
        if (!vector.count || !bit_is_in(vector.items[0], fold->reducer->axes))
            continue;
        int bytes = type_bytes(load->type);
        axis = bit_axis(vector.items[0]);
        widest = bytes > widest ? bytes : widest;
        narrowest = bytes < narrowest ? bytes : narrowest;
    }
    for (int i = log2_of((uint64_t)(VECTOR_BYTES / widest));
         axis >= 0 && i < graph->axes.bits[axis] && narrowest << i < SECTOR_BYTES; i++)
        bits_push(&lanes, make_bit(axis, i));
    return lanes;
}

/* Each thread has a block of the result, and all of the summed axes that its lanes do not share. */
static const char *plan(Unit *unit, Value *fold, DotContext *context, Layout *result) {
    const AxisTable *table = &unit->graph->axes;
    Bits all = side_bits(table, fold->axes, context->minor, 0);
    AxisSet across = only_axis(bit_axis(all.items[0]));
    Bits n = axis_bits(table, across), m = axis_bits(table, fold->axes & ~across);
    Bits summed = fold->reducer->engine == &direct_engine ? summed_lanes(unit, fold) : (Bits){0};
    /* A thread keeps a vector of the result's row if it has the registers, and a warp is 4 x 8. */
    int vector = log2_of((uint64_t)(VECTOR_BYTES / type_bytes(fold->type)));
    while (vector > 0 &&
           (vector * 2 > all.count + summed.count - unit->graph->thread_bits || vector > n.count))
        vector--;
    int floor[2] = {0, vector};
    Layout layout = {{0}};
    layout_fill(&layout, LANE_BITS, &summed);
    for (int lane = summed.count; lane < LANE_BITS; lane++) {
        if (floor[1] < n.count && (lane < summed.count + 3 || floor[0] == m.count))
            layout.thread[lane] = n.items[floor[1]++];
        else if (floor[0] < m.count)
            layout.thread[lane] = m.items[floor[0]++];
    }
    spread_warps(unit, &layout, (const Bits *[]){&m, &n}, floor, false);
    *result = layout;
    return NULL;
}

static const char *describe(Unit *unit, const Value *fold) {
    return string_format(unit->graph->arena, "%d results in each thread",
                         1 << register_bits(&unit->graph->axes, fold->layout, fold->axes).count);
}

#define ON_ORDINARY_CORES                                        \
    .takes = VALUE_FOLD, .a = IN(REGISTERS), .b = IN(REGISTERS), \
    .fewest_registers = FEWEST_REGISTERS, .plan = plan, .describe = describe, .lower = lower_fold

const MmaEngine fma_engine = {"fma", ENGINE_FMA, ON_ORDINARY_CORES};
const MmaEngine direct_engine = {"direct", ENGINE_DIRECT, ON_ORDINARY_CORES};
