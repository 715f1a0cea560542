/* Where a launch's scratch comes from: a buffer lent to its stream, or else the device's pool. */
#ifndef PTXLOOM_RUNTIME_SCRATCH_H
#define PTXLOOM_RUNTIME_SCRATCH_H

#include "runtime/context.h"

typedef struct Scratch {
    CUdeviceptr address; /* 0 if there is none */
    size_t lent_bytes;
    struct Loan *loan; /* locked, or NULL for memory from the pool */
} Scratch;

/* Enqueue the passes between these two. The second leaves no scratch, and returns `status` if that
 * is a failure. Where `optional` scratch cannot be had, the first succeeds and gives none. */
ptxloom_status ptxloom_take_scratch(const Scope *scope, size_t bytes, bool optional,
                                    Scratch *scratch);
ptxloom_status ptxloom_return_scratch(const Scope *scope, Scratch *scratch, ptxloom_status status);

/* Takes back every loan of memory in the allocation that starts there. */
void ptxloom_end_loans(const Scope *scope, CUdeviceptr allocation);

/* Creates the pool now, which a capture would forbid. A device without pools is no failure. */
ptxloom_status ptxloom_prepare_pool(const Scope *scope);

/* Gives the pool's idle memory back to the device; false if there is no pool. */
bool ptxloom_trim_pool(const Scope *scope);

#endif
