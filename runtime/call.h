/* A Call is one set of arguments on its way to a launch. Nothing here touches the driver:
 *
 *     ptxloom_call_begin      fills the slots from the arguments
 *     ptxloom_call_check      refuses what no device could take
 *     ptxloom_call_choose     picks a plan for a device, from `*plan` on, with its grids
 *     ptxloom_call_end
 *
 * Their messages leave out the kernel's name, which `blame` adds. */
#ifndef PTXLOOM_RUNTIME_CALL_H
#define PTXLOOM_RUNTIME_CALL_H

#include "runtime/error.h"
#include "runtime/overlap.h"
#include "runtime/steps.h"

enum { CALL_WORDS = 1024 };

typedef struct Call {
    const ptxloom_kernel *kernel;
    bool partial;        /* some arguments are missing; see ptxloom_choose_plan */
    const bool *given;   /* which are not; NULL for just the dims */
    uint32_t shared_end; /* of the shared steps whose results are in the slots, or 0 */
    uint64_t *slots;
    uint64_t *spans; /* by param: ptxloom_call_span, or 0 for a tensor that is not given */
    uint64_t words[CALL_WORDS]; /* holds those two, unless the kernel is too large */
} Call;

/* Refuses NULL, and a table that is too new. */
ptxloom_status ptxloom_check_table(const ptxloom_kernel *kernel);

/* After a failure there is nothing to end. */
ptxloom_status ptxloom_call_begin(Call *call, const ptxloom_kernel *kernel,
                                  const ptxloom_argument *arguments, const bool *given);
ptxloom_status ptxloom_call_begin_with_dims(Call *call, const ptxloom_kernel *kernel,
                                            const int64_t *dims, size_t count);
ptxloom_status ptxloom_call_check(Call *call);
ptxloom_status ptxloom_call_choose(Call *call, const ptxloom_device_info *device, uint32_t *plan,
                                   const char **passed_over);
void ptxloom_call_end(Call *call);

/* The bytes from a tensor's start to its end, once the steps of the checks have run. */
ptxloom_status ptxloom_call_span(const Call *call, uint32_t tensor, uint64_t *bytes);

/* Refuses a count of arguments that is not the kernel's. */
ptxloom_status ptxloom_check_count(const ptxloom_kernel *kernel, const ptxloom_argument *arguments,
                                   size_t count);

/* Says why the device runs none of the plans. */
ptxloom_status ptxloom_fail_device(const ptxloom_kernel *kernel, const ptxloom_device_info *device);

static inline ptxloom_status blame(const ptxloom_kernel *kernel, ptxloom_status status) {
    if (status)
        ptxloom_error_prepend("%s: ", kernel->name);
    return status;
}

static inline bool is_tensor(const ptxloom_param *param) {
    return param->kind >= PTXLOOM_IN;
}

static inline bool is_optional(const ptxloom_param *param) {
    return ptxloom_find_extra(param->extras, PTXLOOM_EXTRA_OPTIONAL) != NULL;
}

/* Of a call that has been checked. A dim or a scalar gives an empty one. */
static inline View view_of(const Call *call, uint32_t index) {
    const ptxloom_param *param = &call->kernel->params[index];
    return (View){call->slots[index], is_tensor(param) ? call->spans[index] : 0, param,
                  call->slots};
}

static inline uint32_t scratch_slot(const ptxloom_kernel *kernel) {
    return kernel->param_count + kernel->constant_count;
}

/* Without scratch, its size is the constant 0. */
static inline bool plan_has_scratch(const ptxloom_kernel *kernel, const ptxloom_plan *plan) {
    uint32_t constant = plan->scratch_bytes - kernel->param_count;
    return constant >= kernel->constant_count || kernel->constants[constant] != 0;
}

static inline bool has_optional_scratch(const ptxloom_plan *plan) {
    return ptxloom_find_extra(plan->extras, PTXLOOM_EXTRA_OPTIONAL_SCRATCH) != NULL;
}

/* NULL if it has none. */
static inline const ptxloom_shortcut *launch_stub_of(const ptxloom_kernel *kernel) {
    bool has_one = kernel->extras && *kernel->extras == PTXLOOM_EXTRA_LAUNCH_STUB;
    return has_one ? (const ptxloom_shortcut *)(const void *)kernel->extras : NULL;
}

static inline bool grid_is_empty(const ptxloom_entry *entry, const uint64_t *slots) {
    return (int64_t)slots[entry->grid[0]] <= 0 || (int64_t)slots[entry->grid[1]] <= 0 ||
           (int64_t)slots[entry->grid[2]] <= 0;
}

#endif
