/* How a tile gets from one layout to another.
 *
 * A thread can pick its new elements from its own registers if each of its bits either stands for
 * the same position bit in both layouts, or stood for none. If that holds just for the warp's bits,
 * shuffles will do. Either way, each position bit that moves from registers to threads doubles the
 * candidates for a register, so that beyond a few of them shared memory is cheaper. */
#ifndef PTXLOOM_GENERATOR_LAYOUT_CONVERSION_H
#define PTXLOOM_GENERATOR_LAYOUT_CONVERSION_H

#include "generator/layout/layout.h"

typedef enum Route { BY_REGISTERS, BY_SHUFFLES, BY_SHARED } Route;

/* The shortest that is possible, whatever it costs. */
Route shortest_route(const Layout *from, const Layout *to, AxisSet axes);

Route cheapest_route(const AxisTable *table, const Layout *from, const Layout *to, AxisSet axes,
                     int element_bytes);

/* The bits that number registers in `from`, and threads in `to`. */
Bits bits_to_spread(const Layout *from, const Layout *to, AxisSet axes);

#endif
