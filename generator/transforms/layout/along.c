/* Each of these ops starts from the layout that its operand would have anyway, and changes it only
 * as far as its lowering needs: a reshape fixes no bit of a warp's, and a scan crosses warps last.
 */
#include "generator/transforms/layout/along.h"

enum { LARGEST_EXCHANGE = 32 * 1024 };

/* ---- Reshapes ---- */

/* For trading an op's operands between warps, as many at a time as fit. */
static Buffer *trading_buffer(Graph *graph, const Value *op) {
    int64_t bytes =
        (int64_t)op->count * (type_bytes(op->operands[0]->type) < 8 ? 4 : 8)
        << (graph->thread_bits + register_bits(&graph->axes, op->layout, op->axes).count);
    return new_plain_buffer(graph, bytes < LARGEST_EXCHANGE ? bytes : LARGEST_EXCHANGE);
}

static void lay_out_reshape(Unit *unit, Value *op, Layout source) {
    Graph *graph = unit->graph;
    Reshape *reshape = op->reshape;
    Layout result = {{0}};
    bool crosses_warps = false;
    for (int i = 0; i < graph->thread_bits; i++) {
        int at = bits_find(&reshape->from, source.thread[i]);
        result.thread[i] = at < 0 ? NO_BIT : reshape->to.items[at];
        if (i >= LANE_BITS && result.thread[i] == NO_BIT)
            source.thread[i] = NO_BIT;
        else if (i >= LANE_BITS)
            crosses_warps |= reshape->ones >> at & 1;
    }
    /* Along the bits that it does not take from the source, any thread has the elements. */
    Bits all = axis_bits(&graph->axes, op->axes), repeated = bits_without(&all, &reshape->to);
    layout_fill(&result, graph->thread_bits, &repeated);
    reshape->source = source;
    op->layout = keep_layout(graph, result);
    op->buffer = crosses_warps ? trading_buffer(graph, op) : NULL;
}

AxisSet find_sliced_axis(const Graph *graph, ValueList ops) {
    enum { FEWEST_SLICES = 4, LONGEST_BITS = 5 };
    int slices[MAX_AXES] = {0}, best = 0;
    FOR_EACH (Value *const, op, ops) {
        AxisSet sliced = (*op)->kind == VALUE_RESHAPE ? (*op)->operands[0]->axes : 0;
        for (int i = 0; sliced && i < (*op)->reshape->from.count; i++) {
            if ((*op)->reshape->to.items[i] != NO_BIT)
                sliced &= ~only_axis(bit_axis((*op)->reshape->from.items[i]));
        }
        for (int axis = 0; sliced && axis < graph->axes.count; axis++) {
            slices[axis] += sliced & only_axis(axis) && graph->axes.bits[axis] <= LONGEST_BITS;
            best = slices[axis] >= slices[best] ? axis : best;
        }
    }
    return slices[best] >= FEWEST_SLICES ? only_axis(best) : 0;
}

/* ---- Scans and sorts ---- */

static unsigned warps_along(const Layout *layout, AxisSet axis) {
    return layout_thread_mask(layout, axis) >> LANE_BITS << LANE_BITS;
}

/* Warps take the other axes' registers where there are any. */
static void keep_within_warps(const Graph *graph, Layout *layout, const Value *op) {
    Bits spare = register_bits(&graph->axes, layout, op->axes & ~op->reducer->axes);
    for (int i = LANE_BITS; i < graph->thread_bits && spare.count; i++) {
        if (bit_is_in(layout->thread[i], op->reducer->axes))
            layout->thread[i] = spare.items[--spare.count];
    }
}

/* The warps get the axis's top bits, and the rest keep their order. */
static void lay_out_scan(Graph *graph, Value *op, Layout layout) {
    AxisSet axis = op->reducer->axes;
    Bits bits = axis_bits(&graph->axes, axis);
    unsigned warps = warps_along(&layout, axis);
    Layout result = layout;
    int next = 0;
    for (int i = 0; i < bits.count; i++) {
        int at = layout_find(&layout, bits.items[i]);
        if (at >= 0 && at < LANE_BITS)
            result.thread[at] = bits.items[next];
        next += at < LANE_BITS;
    }
    for (int i = LANE_BITS; i < graph->thread_bits; i++)
        result.thread[i] = warps >> i & 1 ? bits.items[next++] : result.thread[i];
    op->reducer->layout = result;
    op->layout = &op->reducer->layout;
    int totals = count_axis_bits(&graph->axes, op->axes & ~axis) + count_ones(warps);
    op->buffer =
        warps ? new_plain_buffer(graph, (int64_t)type_bytes(op->type) * op->count << totals) : NULL;
}

/* The order in which a sort finds its keys makes no difference, so its result's layout is free to
 * give the low bits, which it compares most often, to registers. A top-k gives them to lanes
 * instead: each merge that discards half of the registers then halves the work of the next. */
static void lay_out_sort(Graph *graph, Value *op, Layout layout) {
    AxisSet axis = op->reducer->axes;
    Bits bits = axis_bits(&graph->axes, axis);
    unsigned threads = layout_thread_mask(&layout, axis);
    int kept = (int)op->constant.integer, next = 0;
    Layout result = layout;
    for (int i = 0; i < LANE_BITS && kept < bits.count && next < kept; i++) {
        if (threads >> i & 1)
            result.thread[i] = bits.items[next++];
        threads &= ~(1U << i);
    }
    next = bits.count - count_ones(threads);
    for (int i = 0; i < graph->thread_bits; i++)
        result.thread[i] = threads >> i & 1 ? bits.items[next++] : result.thread[i];
    op->reducer->layout = layout;
    op->layout = keep_layout(graph, result);
    op->buffer = warps_along(&layout, axis) ? trading_buffer(graph, op) : NULL;
}

void lay_out_along(Unit *unit, Value *op, Origin origin) {
    AxisSet axes = op->kind == VALUE_RESHAPE ? op->operands[0]->axes : op->axes;
    Layout given = layout_from_origin(unit, origin, axes), layout = layout_restrict(&given, axes);
    if (op->kind == VALUE_RESHAPE) {
        lay_out_reshape(unit, op, layout);
        return;
    }
    keep_within_warps(unit->graph, &layout, op);
    (op->kind == VALUE_SCAN ? lay_out_scan : lay_out_sort)(unit->graph, op, layout);
}
