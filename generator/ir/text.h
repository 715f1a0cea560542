/* The IR as text. It is complete, so a pass can be tested on IR in and IR out.
 *
 *     graph [m = 128, k = 32] {thread_bits = 7}
 *     %0: i64 = loop 0:i64, $K, 32 {name = "k"} {
 *       %1: f32[m] = carried 0:f32
 *       %2: i64[k] = iota
 *       ...
 *       yield %9
 *     }
 *     %10: f32[m] = final %1
 *
 * A line names a value, its type and its axes; then its op, operands and attributes. A pure value
 * is printed once, before its first user. `$K` is a param, and `k^3` is bit 3 of the position along
 * k. An attribute that ops share is written `#2 {...}` where it first appears, and `#2` from then
 * on. In a thread graph, `keep` lists a value that is made by then; a `lazy` load is listed only
 * so. A member that is 0 is left out, as is a range that follows from the operands. */
#ifndef PTXLOOM_GENERATOR_IR_TEXT_H
#define PTXLOOM_GENERATOR_IR_TEXT_H

#include "generator/ir/engine.h"

void print_graph(Text *text, Graph *graph, bool with_locations);

/* Fills the unit's empty graph. NULL, or what is wrong with the text. */
const char *parse_graph(Unit *unit, const Engines *engines, const char *text);

#endif
