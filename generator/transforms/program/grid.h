#ifndef PTXLOOM_GENERATOR_TRANSFORMS_PROGRAM_GRID_H
#define PTXLOOM_GENERATOR_TRANSFORMS_PROGRAM_GRID_H

#include "generator/ir/unit.h"

/* Whether some launches could number all the grid's points with one index, as persistent blocks do,
 * in whole clusters of this size. */
bool can_number_points(Graph *graph, int cluster);

#endif
