/* From host expressions to the steps of a launch table. */
#ifndef PTXLOOM_GENERATOR_HOST_STEPS_H
#define PTXLOOM_GENERATOR_HOST_STEPS_H

#include "base/map.h"
#include "generator/frontend/tree.h"

#include <ptxloom/table.h>

typedef uint16_t Slot;

/* Start one with its arena, diagnostics and param_count. */
typedef struct Steps {
    Arena *arena;
    Diagnostics *diagnostics;
    int param_count;
    uint64_t scratch_gap; /* the bytes to leave before each scratch tensor but the first */
    VEC(uint64_t) constants;
    VEC(ptxloom_step) list;
    int slot_count;
    bool failed;   /* an expression was reported */
    bool too_many; /* the slots ran out */
    bool needs_version_2;

    /* Whether i64 arithmetic stops the steps when it overflows. That is so until scratch has been
     * allocated, and till then a scratch tensor's address is its offset. */
    bool exact;
    const Slot *scratch_offsets; /* by Param.index */

    Slot scratch_base;
    int next_slot, first_plan_slot;
    Map checks, plan; /* what has been worked out already */
    Map *current;
} Steps;

/* Starts the kernel's checks, and drops any earlier steps. Constants have the slots before the
 * results, so a table is made twice: once to find them, and again with `constants_known`. */
void steps_begin(Steps *steps, bool constants_known);

/* Starts a plan, which sees the results of the checks but not those of other plans. It leaves
 * so many slots after the checks' as they are. */
void steps_begin_plan(Steps *steps, int kept_slots);

Slot steps_constant(Steps *steps, uint64_t bits);

/* One step with two operands, unless its result is known. */
Slot steps_apply(Steps *steps, int operation, Slot a, Slot b);

Slot steps_address(Steps *steps, const Param *tensor);
Slot steps_value(Steps *steps, const Expr *expr);

/* The same, but only the bytes of the expression's own type need be right. */
Slot steps_argument(Steps *steps, const Expr *expr);

/* Adds steps that stop unless the condition holds. */
void steps_test(Steps *steps, const Expr *condition);

#endif
