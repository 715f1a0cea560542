#include "generator/layout/conversion.h"

/* In instructions of a warp. A trip through shared memory takes two barriers. */
enum { SHUFFLE_COST = 2, BARRIERS_COST = 24 };

Route shortest_route(const Layout *from, const Layout *to, AxisSet axes) {
    Route route = BY_REGISTERS;
    for (int i = 0; i < MAX_THREAD_BITS; i++) {
        if (bit_is_in(from->thread[i], axes) && from->thread[i] != to->thread[i])
            route = i < LANE_BITS ? BY_SHUFFLES : BY_SHARED;
    }
    return route;
}

Bits bits_to_spread(const Layout *from, const Layout *to, AxisSet axes) {
    Bits bits = {0};
    for (int i = 0; i < MAX_THREAD_BITS; i++) {
        if (bit_is_in(to->thread[i], axes) && layout_find(from, to->thread[i]) < 0)
            bits_push(&bits, to->thread[i]);
    }
    return bits;
}

Route cheapest_route(const AxisTable *table, const Layout *from, const Layout *to, AxisSet axes,
                     int element_bytes) {
    Route route = shortest_route(from, to, axes);
    if (layouts_agree(from, to, axes))
        return BY_REGISTERS;
    int64_t before = (int64_t)1 << register_bits(table, from, axes).count;
    int64_t after = (int64_t)1 << register_bits(table, to, axes).count;
    int64_t candidates = after << bits_to_spread(from, to, axes).count;
    int64_t words = element_bytes > 4 ? 2 : 1;
    int64_t cost =
        (candidates - after + (route == BY_SHUFFLES ? SHUFFLE_COST * candidates : 0)) * words;
    int64_t shared_cost = BARRIERS_COST + (before + after) * element_bytes / 4;
    return cost <= shared_cost ? route : BY_SHARED;
}
