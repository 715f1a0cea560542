/* The part of an entry's PTX that a trace must work out, in a form that is quick to run. */
#ifndef PTXLOOM_GENERATOR_PERF_SLICE_H
#define PTXLOOM_GENERATOR_PERF_SLICE_H

#include "generator/perf/trace.h"

typedef enum SliceOp {
    SLICE_UNKNOWN,
    SLICE_MOV,
    SLICE_ADD,
    SLICE_SUB,
    SLICE_MAD,
    SLICE_MAD_HIGH,
    SLICE_DIV,
    SLICE_REM,
    SLICE_AND,
    SLICE_OR,
    SLICE_XOR,
    SLICE_SHL,
    SLICE_SHR,
    SLICE_SELECT,
    SLICE_MIN,
    SLICE_MAX,
    SLICE_COMPARE,
    SLICE_LOAD,  /* from the first source plus the second */
    SLICE_ACCESS /* notes the same address */
} SliceOp;

/* The outcomes for which a comparison holds. */
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 };

/* Every operand is a slot. These come first, and then constants and the registers that matter. */
enum {
    SLOT_UNKNOWN,
    SLOT_ZERO,
    SLOT_TRUE,
    SLOT_THREAD,
    SLOT_LANE,
    SLOT_IS_FIRST_LANE,
    SLOT_CLUSTER,
    SLOT_RANK,
    SLOT_BLOCK, /* x, y and z */
    FIXED_SLOTS = SLOT_BLOCK + 3
};

typedef struct Slot {
    uint64_t bits;
    bool is_known;
} Slot;

typedef struct SliceStep {
    SliceOp op;
    int result, sources[3], guard;
    int bits;  /* of the sources */
    char kind; /* as ptx_type_class gives it */
    bool is_guard_negated;
    int outcomes, instruction;
} SliceStep;

typedef struct SliceBlock {
    VEC(SliceStep) steps;
    int condition; /* the slot that decides its branch, which is taken if it is not `is_negated` */
    bool is_negated;
} SliceBlock;

typedef struct Slice {
    SliceBlock *blocks; /* by CfgBlock.index */
    VEC(Slot) slots;    /* as they start */
} Slice;

/* What decides the branches, and with `with_accesses` the guards and addresses of global accesses.
 */
Slice slice_ptx(Arena *arena, const TracedLaunch *launch, bool with_accesses);

#endif
