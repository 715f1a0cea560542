/* What the scalars that steer a loop, or place a box, depend on. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_DEPENDENCE_H
#define PTXLOOM_GENERATOR_ANALYSIS_DEPENDENCE_H

#include "generator/ir/ir.h"

/* From the least to the most that a role must be able to do, to work them out. */
typedef enum Dependence {
    ON_LAUNCH,     /* the blocks of a cluster agree on them */
    ON_FIRST_AXIS, /* of the grid */
    ON_TILES       /* or on what the pass writes */
} Dependence;

/* The worst, for the roots and the loops and branches round them. */
Dependence find_dependence(Graph *graph, ValueList roots);

/* Whether what a value is in one iteration can be worked out in any other. */
bool is_predictable(Graph *graph, Value *value, const Control *loop);

/* Whether a dot's operand is made, within the dot's region, from the result of another dot. */
bool depends_on_dot(Graph *graph, const Value *dot);

#endif
