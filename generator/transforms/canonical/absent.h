/* Zeroes the absent terms of a sum.
 *
 * A dot cannot skip a term, so both factors must be 0 there, since 0 times NaN is NaN. That is free
 * where a factor comes from a masked load, and costs a select otherwise. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_CANONICAL_ABSENT_H
#define PTXLOOM_GENERATOR_TRANSFORMS_CANONICAL_ABSENT_H

#include "generator/ir/ir.h"

/* `value`, made 0 where `condition` is false without a select; or NULL. Loads gain the condition as
 * a mask only if `remask`. */
Value *zero_by_masks(Graph *graph, Value *value, Value *condition, bool remask);

/* The same, but it falls back on a select, and so never gives NULL. */
Value *zero_unless(Graph *graph, Value *value, Value *condition);

/* where(c, load, 0) as a load, if c only repeats its mask or ends a range; else the value. */
Value *as_masked_load(Graph *graph, Value *value);

#endif
