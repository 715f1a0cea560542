/* The order of accesses to tensor memory.
 *
 * tcgen05.mma, cp, ld and st are asynchronous, even to the thread that issues them. Each is the
 * work of one of its warp's units, whose time is the count of commits or waits so far. Of two
 * accesses to one place, where either writes, the later's warp must have seen the earlier's unit
 * reach that time. The exception is a pipeline, in which the tensor core keeps the order of issue:
 * from a cp to an mma, and between mmas of one shape and accumulator.
 *
 * Across threads the ISA also wants a fence on each side of the synchronisation. A commit stands
 * for the one before it. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_SANITIZER_TENSOR_RACES_H
#define PTXLOOM_VERIFIER_EMULATOR_SANITIZER_TENSOR_RACES_H

#include "verifier/emulator/machine/tensor_memory.h"
#include "verifier/emulator/sanitizer/sanitizer.h"

/* Nothing reaches fewer lanes than a cell has. */
enum { CELL_LANES = 16, TENSOR_CELLS = TENSOR_LANES / CELL_LANES * TENSOR_COLUMNS };

typedef struct TensorAccess {
    const Op *op; /* NULL for none */
    Warp *warp;
    Stamp done;
    uint32_t issued;      /* by the warp's own time */
    uint32_t accumulator; /* an mma's address and shape; otherwise 0 */
    TensorUnit unit;
    unsigned lane;
} TensorAccess;

typedef struct TensorCell {
    TensorAccess write, reads[READERS];
} TensorCell;

/* An instruction that the warp issues now. */
TensorAccess issue_tensor_access(Warp *warp, const Op *op, unsigned lane, TensorUnit unit);
void touch_tensor_memory(const TensorAccess *access, TensorRegion region, bool writes);

/* Ends a unit's group, and gives the stamp of its completion, which is zero if the lanes have
 * issued nothing. */
Stamp close_tensor_group(Warp *warp, LaneMask lanes, TensorUnit unit);

void fence_before_thread_sync(Warp *warp, const Op *op);
void fence_after_thread_sync(Warp *warp);

void sanitizer_allocate_columns(TensorMemory *memory, int column, int columns);

/* Faults unless the warp knows that every access to a region is complete. */
void check_tensor_free(Warp *warp, const Op *op, TensorRegion region);

#endif
