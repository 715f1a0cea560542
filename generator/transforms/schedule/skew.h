/* Which of a loop's dots can run past the end of their iteration. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_SKEW_H
#define PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_SKEW_H

#include "generator/analysis/uses.h"
#include "generator/ir/unit.h"

typedef struct Skew {
    /* Every dot only accumulates, so each is waited for after the next iteration's are issued. */
    bool in_flight;
    /* Or else `late`, whose result only the next iteration needs, is issued there, just after
     * `early`. It then runs beside the work that makes its next operand from that one's result. */
    Value *early, *late;
    ValueList feeders; /* the ops that bring its second operand, and go with it */
} Skew;

/* `spare_stage` says whether the loop's multi-buffers can spare a stage to a dot in flight. */
Skew find_skew(Unit *unit, const Control *loop, const Uses *uses, bool spare_stage);

#endif
