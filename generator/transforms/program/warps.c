/* Chooses the size of a block where the schedule does not. */
#include "generator/transforms/passes.h"

enum { MOST_WARP_BITS = MAX_THREAD_BITS - LANE_BITS };
enum { ROOMY_WARP_BITS = 3 }; /* up to eight warps may each have all the registers */

static int clamp(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

/* Four warps if each thread still has 8 elements, eight rather than more than 16, and beyond that
 * only to stay within 64. */
static int warps_for_tile(int bits) {
    int per_lane = bits - LANE_BITS;
    return larger(clamp(per_lane - 3, 0, 2),
                  larger(clamp(per_lane - 4, 0, 3), clamp(per_lane - 6, 0, MOST_WARP_BITS)));
}

/* Accumulators, counted in registers, get four warps or as many as keep them to 128 in a thread. */
static int warps_for_dots(int64_t registers) {
    int per_lane = log2_of((uint64_t)registers * 2 - 1) - LANE_BITS;
    return larger(clamp(per_lane - 3, 0, 2), clamp(per_lane - 7, 0, MOST_WARP_BITS));
}

static int default_warp_bits(Graph *graph) {
    int64_t accumulators = 0;
    int largest = 0, folded = 0;
    ValueList values = pinned_values(graph, graph->body);
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        bool folds = value->kind == VALUE_FOLD;
        int bits = count_axis_bits(&graph->axes, value->axes);
        /* On the ordinary cores the operands take as many registers again. */
        if (is_contraction(value)) {
            accumulators += (int64_t)(type_bytes(value->type) / (folds ? 2 : 4)) << bits;
            continue;
        }
        bits += folds ? count_axis_bits(&graph->axes, value->reducer->axes) : 0;
        largest = larger(largest, bits);
        folded = folds ? larger(folded, bits) : folded;
    }
    /* A softmax of a dot's result keeps that, and works beside it. */
    return accumulators ? larger(warps_for_dots(accumulators),
                                 clamp(warps_for_dots((int64_t)2 << folded), 0, 3))
                        : warps_for_tile(largest);
}

/* The general entry loads an element at a time from 64-bit addresses, which does not fit beside a
 * full share of a dot's accumulator. Nor do the narrow variant's many copies. */
static bool needs_more_warps(Graph *graph) {
    enum { FULL_SHARE_BITS = 7 };
    bool is_full = false;
    ValueList values = pinned_values(graph, graph->body);
    FOR_EACH (Value *, value, values) {
        if ((*value)->kind == VALUE_FOLD)
            return false; /* whose order should be the fast entries' */
        is_full |= (*value)->kind == VALUE_DOT && count_axis_bits(&graph->axes, (*value)->axes) >=
                                                      graph->thread_bits + FULL_SHARE_BITS;
    }
    return is_full && graph->thread_bits < LANE_BITS + ROOMY_WARP_BITS;
}

/* Turing's tensor cores take few types. A schedule that counted on them has too few warps for a
 * product that falls to the ordinary cores. If the compiler chose it, a smaller one will do. */
static bool misses_tensor_cores(Unit *unit) {
    const Schedule *schedule = unit->schedule;
    bool folds = false;
    ValueList values = pinned_values(unit->graph, unit->graph->body);
    FOR_EACH (Value *, value, values)
        folds |= (*value)->kind == VALUE_FOLD && is_contraction(*value);
    return folds && !schedule->target && schedule->engine != ENGINE_FMA &&
           schedule->engine != ENGINE_DIRECT && !unit_has(unit, HAS_LONG_MMA);
}

static int warp_bits(Unit *unit) {
    if (!unit->schedule->warps)
        return default_warp_bits(unit->graph);
    int written = log2_of((uint64_t)unit->schedule->warps);
    if (!misses_tensor_cores(unit))
        return written;
    int wanted = default_warp_bits(unit->graph);
    if (wanted > ROOMY_WARP_BITS && unit->schedule->preference)
        unit_fail(unit, NULL, NULL, "this tile is too large for the ordinary cores");
    return larger(written, clamp(wanted, 0, ROOMY_WARP_BITS));
}

void choose_warps(Unit *unit) {
    unit->graph->thread_bits = LANE_BITS + warp_bits(unit);
    bool is_narrow = unit->variant == VARIANT_NARROW && !unit->schedule->warps;
    unit->graph->thread_bits += (unit->plan->general || is_narrow) && needs_more_warps(unit->graph);
    unit->entry->threads = 1 << unit->graph->thread_bits;
}
