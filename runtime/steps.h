/* The interpreter for a launch table's steps. */
#ifndef PTXLOOM_RUNTIME_STEPS_H
#define PTXLOOM_RUNTIME_STEPS_H

#include <ptxloom/shortcut.h>

/* Returns the index of the step that stopped, or `end`. Running may resume after that step. */
uint32_t ptxloom_run_steps(const ptxloom_step *steps, uint32_t begin, uint32_t end,
                           uint64_t *slots);

/* Whether the slot, as it stands before step `end`, was worked out from the param. */
bool ptxloom_slot_uses(const ptxloom_kernel *kernel, uint32_t end, uint16_t slot, uint32_t param);

typedef bool ptxloom_param_test(const void *context, uint32_t param);

/* Whether any operand of a step was worked out from any param that passes the test. */
bool ptxloom_step_uses(const ptxloom_kernel *kernel, uint32_t step, ptxloom_param_test *is_wanted,
                       const void *context);

#endif
