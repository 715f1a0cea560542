/* Layouts that suit loads from shared memory whose places are fixed, and cannot be swizzled. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_BANKS_H
#define PTXLOOM_GENERATOR_ANALYSIS_BANKS_H

#include "generator/ir/unit.h"

/* One layout for all the loads. Each lane bit takes the first of `wanted` that makes no bank
 * conflict. What is then unused takes the rest of those, and then `others`. */
Layout layout_for_banks(Unit *unit, ValueList loads, const Bits *wanted, const Bits *others);

#endif
