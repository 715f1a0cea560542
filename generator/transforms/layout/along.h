/* The layouts of the ops that work along a tile: scans, sorts and reshapes. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_LAYOUT_ALONG_H
#define PTXLOOM_GENERATOR_TRANSFORMS_LAYOUT_ALONG_H

#include "generator/analysis/origin.h"

/* Gives such an op its own layout and its operands', and a buffer if it crosses warps. `origin` is
 * that of its operands. */
void lay_out_along(Unit *unit, Value *op, Origin origin);

/* The short axis, if any, from which many reshapes take one position each, as an unrolled loop
 * over a matrix's columns does. Those cost nothing if the axis lies in registers. */
AxisSet find_sliced_axis(const Graph *graph, ValueList ops);

#endif
