#ifndef PTXLOOM_GENERATOR_DRIVER_ENTRY_H
#define PTXLOOM_GENERATOR_DRIVER_ENTRY_H

#include "generator/tile/unit.h"

/* Fills in the unit's entry and adds to its plan's guards; or returns false, and leaves the plan as
 * it was. */
bool compile_entry(Unit *unit, const CompileOptions *options);

#endif
