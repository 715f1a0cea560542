/* Products of more than two factors, such as codes times their scales. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_CANONICAL_SCALES_H
#define PTXLOOM_GENERATOR_TRANSFORMS_CANONICAL_SCALES_H

#include "generator/ir/unit.h"

/* Multiplies the f32 factors of each side of a product together, in a tensor-core type that rounds
 * neither side. That leaves two; or if there is no such type, all of them. */
ValueList group_factors(Unit *unit, ValueList factors, AxisSet summed);

#endif
