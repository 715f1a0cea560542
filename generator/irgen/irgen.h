#ifndef PTXLOOM_GENERATOR_IRGEN_IRGEN_H
#define PTXLOOM_GENERATOR_IRGEN_IRGEN_H

#include "generator/ir/unit.h"

/* Makes the tile graph of the unit's pass. */
void generate_ir(Unit *unit);

#endif
