/* Whether a common factor in a softmax's weights cancels before anything is stored.
 *
 * Suppose that every exp(x - peak) is too large by one factor, which may differ from row to row.
 * Each value then has a *degree*, the power of that factor by which it is off: 1 for a weight and
 * for a sum of weights, and 0 for their quotient. The factor cancels if all that is stored has
 * degree 0. So does it in log(total) + peak, but for a rounding of the peak. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_DEGREE_H
#define PTXLOOM_GENERATOR_ANALYSIS_DEGREE_H

#include "generator/ir/ir.h"

/* Whether a value is the peak, or the last that a loop's running peak came to. */
bool is_peak(const Value *value, const Value *peak);

bool factor_cancels(Graph *graph, ValueList weights, const Value *peak);

#endif
