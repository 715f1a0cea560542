/* Whether an operand can still be staged in shared memory.
 *
 * One that is hoisted out of its loop is in use beside all the others. The rest are in use only for
 * their own op. Each is counted once here: how many stages a loop gets is decided later, from what
 * is left; and a layout conversion can always make do with less, in more rounds. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_BUDGET_H
#define PTXLOOM_GENERATOR_ANALYSIS_BUDGET_H

#include "generator/ir/unit.h"

typedef struct Budget {
    int64_t room;
    int64_t hoisted;
    int64_t current, largest; /* of the op at hand, and of any */
} Budget;

/* What the spec's shared tensors take, and the largest buffer of a gather, a scan or a sort. */
int64_t working_bytes(Graph *graph);

Budget new_budget(const Unit *unit);

static inline bool is_within_budget(const Budget *budget) {
    return budget->hoisted + budget->largest <= budget->room;
}

int64_t tile_bytes(const Graph *graph, const Value *tile);

/* For one stage, whether or not it has its swizzle yet. */
int64_t stage_bytes(const Graph *graph, const Buffer *buffer);

/* Whether an operand would be staged before the loop that is being visited. */
bool is_hoisted(const Graph *graph, const Value *operand);

void charge(Budget *budget, int64_t bytes, bool hoisted);

/* Starts on a dot, with the operands that its engine reads in place. */
void charge_in_place(Budget *budget, const Graph *graph, const Value *dot, bool with_hoisted);

/* What would be left if every operand were staged, with the stages that the schedule asks for. Only
 * that may go to staging which is merely faster. */
int64_t spare_shared(const Unit *unit);

#endif
