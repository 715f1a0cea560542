/* The table of ops. Passes ask what an op does through its traits, never by the enum's order.
 *
 * A signature has a letter for each operand, and `*` lets the last repeat any number of times:
 *
 *     T  the op's own type     b  bool     n  any integer     w  i32     ?  anything
 *     m  the contents of a buffer, such as a `view`
 *
 * A store's type is that of what it stores. */
#ifndef PTXLOOM_GENERATOR_IR_OPS_H
#define PTXLOOM_GENERATOR_IR_OPS_H

#include <stdbool.h>

typedef enum OpTrait {
    PURE = 1 << 0,   /* it may be interned, and stand in no region */
    PINNED = 1 << 1, /* it may stand in order in a region */
    OWNED = 1 << 2,  /* a loop or a branch defines it */
    CONTROL_FLOW = 1 << 3,
    HAS_REGIONS = 1 << 4,
    NO_RESULT = 1 << 5,
    GIVES_CONTENTS = 1 << 6, /* its result lies in its buffer, not in registers */
    READS_GLOBAL = 1 << 7,
    WRITES_GLOBAL = 1 << 8,
    READS_SHARED = 1 << 9,
    WRITES_SHARED = 1 << 10,
    ASYNCHRONOUS = 1 << 11, /* its effect is complete only after a wait */
    SYNCHRONIZES = 1 << 12,
    HAS_LAYOUT = 1 << 13, /* a pinned tile of this kind is spread over threads */
} OpTrait;

/* Which member of a value's union of attributes an op uses. */
typedef enum Attribute {
    WITH_NOTHING,
    WITH_PARAM,
    WITH_ARGUMENT,
    WITH_TEXT,
    WITH_INSTRUCTION,
    WITH_CONTROL,
    WITH_TRANSFER,
    WITH_REDUCER,
    WITH_DOT,
    WITH_PIPELINE,
    WITH_BOX,
    WITH_READER,
    WITH_RESHAPE,
    WITH_SOURCE
} Attribute;

/* clang-format off */
/* X(kind, name, signature, attribute, traits) */
#define OPS(X) \
    X(CONSTANT, "constant", "", NOTHING, PURE) \
    /* A dim, a scalar, or a tensor's address. */ \
    X(PARAM, "param", "", PARAM, PURE) \
    /* An `operation` of a shape or a grid that only the launcher works out. */ \
    X(HOST, "host", "?*", NOTHING, PURE) \
    /* A launch-invariant value, as the entry is passed it. */ \
    X(ARGUMENT, "argument", "", ARGUMENT, PURE) \
    /* A PTX special register or symbol. */ \
    X(SPECIAL, "special", "", TEXT, PURE) \
    /* 0, 1, 2... along its one axis. */ \
    X(IOTA, "iota", "", NOTHING, PURE) \
    /* (value, low, high): the value, known to lie in that range. */ \
    X(POSITION, "position", "TTT", NOTHING, PURE) \
    /* Arithmetic: a row of support/operation.h. */ \
    X(OPERATION, "operation", "?*", NOTHING, PURE) \
    /* PTX text, and the one of its results that `constant` numbers. */ \
    X(INSTRUCTION, "instruction", "?*", INSTRUCTION, PURE | PINNED) \
    X(PART, "part", "T", NOTHING, PURE) \
    /* (index): an entry of the constant table whose bits its text lists. */ \
    X(LOOKUP, "lookup", "n", TEXT, PURE) \
    \
    /* (offset, mask, wide, start, value). A load is pinned if the pass writes its tensor. */ \
    X(LOAD, "load", "nbbn", TRANSFER, PURE | PINNED | HAS_LAYOUT | READS_GLOBAL) \
    X(STORE, "store", "nbbnT", TRANSFER, PINNED | NO_RESULT | HAS_LAYOUT | WRITES_GLOBAL) \
    X(ATOMIC, "atomic", "nbbnT", TRANSFER, \
      PINNED | NO_RESULT | HAS_LAYOUT | READS_GLOBAL | WRITES_GLOBAL) \
    /* The same, and it gives what was there. */ \
    X(ATOMIC_FETCH, "atomic_fetch", "nbbnT", TRANSFER, \
      PINNED | HAS_LAYOUT | READS_GLOBAL | WRITES_GLOBAL) \
    /* The `start` of a tensor that lies in its buffer. `constant` is 1 if the spec names it. */ \
    X(SHARED_TENSOR, "shared_tensor", "", NOTHING, PINNED) \
    /* (mask, value...): a printf of its text. An assertion then stops the launch. */ \
    X(PRINT, "print", "b?*", TEXT, PINNED | NO_RESULT | HAS_LAYOUT) \
    X(ASSERT, "assert", "b?*", TEXT, PINNED | NO_RESULT | HAS_LAYOUT) \
    \
    X(LOOP, "loop", "", CONTROL, PINNED | NO_RESULT | CONTROL_FLOW | HAS_REGIONS) \
    /* (low, high), in increments of `constant`. */ \
    X(COUNTER, "counter", "TT", NOTHING, OWNED | CONTROL_FLOW) \
    /* (first, next), and what it is after the loop. A bool with a `constant` of 1 tells whether \
     * later iterations would do anything, so the loop may end once that is false. */ \
    X(CARRIED, "carried", "TT", REDUCER, OWNED | CONTROL_FLOW | HAS_LAYOUT) \
    X(FINAL, "final", "T", REDUCER, OWNED | CONTROL_FLOW | HAS_LAYOUT) \
    /* First in a loop's body: where the condition is false, the iteration is skipped. */ \
    X(FILTER, "filter", "b", NOTHING, PINNED | NO_RESULT | CONTROL_FLOW) \
    X(BRANCH, "branch", "b", CONTROL, PINNED | NO_RESULT | CONTROL_FLOW | HAS_REGIONS) \
    /* (from the body, from otherwise). */ \
    X(JOIN, "join", "TT", CONTROL, OWNED | CONTROL_FLOW | HAS_LAYOUT) \
    /* The warps that its control names run the body, and the others run `otherwise`. */ \
    X(ROLE, "role", "", CONTROL, PINNED | NO_RESULT | CONTROL_FLOW | HAS_REGIONS) \
    /* The body runs once for each point of the grid, in no order. */ \
    X(GRID, "grid", "", CONTROL, PINNED | NO_RESULT | CONTROL_FLOW | HAS_REGIONS) \
    /* (count, index): the point's index along the grid's axis that `constant` numbers. */ \
    X(GRID_INDEX, "grid_index", "nT", NOTHING, PINNED | CONTROL_FLOW) \
    \
    /* (start, terms, mask). It becomes the next three: a partial result in each thread that adds \
     * up to a value, a fold within each thread, and a fold across threads. */ \
    X(REDUCE, "reduce", "TTb", REDUCER, PINNED) \
    X(START, "start", "T", REDUCER, PINNED | HAS_LAYOUT) \
    X(FOLD, "fold", "TTb", REDUCER, PINNED | HAS_LAYOUT) \
    X(FINISH, "finish", "T", REDUCER, PINNED | HAS_LAYOUT) \
    /* (value): a scalar, reduced over the cluster's blocks by way of its buffer. In no loop. */ \
    X(CLUSTER_REDUCE, "cluster_reduce", "T", REDUCER, PINNED) \
    X(CLUSTER_BARRIER, "cluster_barrier", "", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    /* (terms), along the reducer's axis; or with OP_FMA, (factors, terms). */ \
    X(SCAN, "scan", "TT*", REDUCER, PINNED | HAS_LAYOUT) \
    /* (keys), rising along the reducer's axis; or (keys, positions), which gives the positions. Only \
     * the first 2^`constant` are right. */ \
    X(SORT, "sort", "nw*", REDUCER, PINNED | HAS_LAYOUT) \
    /* A part of a tile, along the same or other axes. */ \
    X(RESHAPE, "reshape", "T", RESHAPE, PINNED | HAS_LAYOUT) \
    /* (accumulator, a, b), on the tensor cores; and then perhaps the scales of a and of b. */ \
    X(DOT, "dot", "T???*", DOT, PINNED | HAS_LAYOUT | READS_SHARED) \
    /* Waits until at most `constant` asynchronous dots are pending, and gives the accumulator. */ \
    X(DOT_WAIT, "dot_wait", "T", DOT, PINNED | HAS_LAYOUT | SYNCHRONIZES) \
    /* (value, stage) and (accumulator, stage): move an accumulator between registers and where \
     * the dot's engine keeps it. `constant` is a Laziness. */ \
    X(ACCUMULATOR_STORE, "accumulator_store", "Tw*", DOT, PINNED | HAS_LAYOUT) \
    X(ACCUMULATOR_LOAD, "accumulator_load", "Tw*", DOT, PINNED | HAS_LAYOUT) \
    /* (value, stage): a dot's first operand or its scales, to tensor memory. */ \
    X(OPERAND_STORE, "operand_store", "Tw*", DOT, PINNED | HAS_LAYOUT | GIVES_CONTENTS) \
    \
    /* The same tile in another layout, by way of its buffer if it has one. */ \
    X(CONVERT_LAYOUT, "convert_layout", "T", SOURCE, \
      PINNED | HAS_LAYOUT | READS_SHARED | WRITES_SHARED) \
    X(SHARED_STORE, "shared_store", "T", NOTHING, \
      PINNED | HAS_LAYOUT | WRITES_SHARED | GIVES_CONTENTS) \
    X(SHARED_LOAD, "shared_load", "m", READER, PINNED | HAS_LAYOUT | READS_SHARED) \
    /* (stage): what that stage of its buffer holds by now. */ \
    X(VIEW, "view", "w", NOTHING, PINNED | GIVES_CONTENTS) \
    /* Where the contents start, for plain loads. */ \
    X(ADDRESS, "address", "m", NOTHING, PINNED) \
    X(BARRIER, "barrier", "", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    \
    /* (offset, mask, wide, start, stage). A commit closes a group of copies, and a wait lasts \
     * until at most `constant` groups are pending, by when its buffers are written. */ \
    X(ASYNC_COPY, "async_copy", "nbbnw", TRANSFER, \
      PINNED | NO_RESULT | HAS_LAYOUT | READS_GLOBAL | WRITES_SHARED | ASYNCHRONOUS) \
    X(ASYNC_COMMIT, "async_commit", "", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    X(ASYNC_WAIT, "async_wait", "", PIPELINE, PINNED | NO_RESULT | SYNCHRONIZES) \
    \
    /* Wait for the pipeline's next stage to be empty, or full, and give its number. Any operands are \
     * worked out before the wait. */ \
    X(PRODUCER_ACQUIRE, "producer_acquire", "w*", PIPELINE, PINNED | SYNCHRONIZES) \
    X(CONSUMER_WAIT, "consumer_wait", "", PIPELINE, PINNED | SYNCHRONIZES) \
    /* (stage): it is full once the dots that have been issued are done, or each warp is here. */ \
    X(PRODUCER_COMMIT, "producer_commit", "w", PIPELINE, PINNED | NO_RESULT | SYNCHRONIZES) \
    /* (stage, condition). */ \
    X(CONSUMER_RELEASE, "consumer_release", "wb", PIPELINE, PINNED | NO_RESULT | SYNCHRONIZES) \
    /* (count): passes over stages that another consumer takes. */ \
    X(CONSUMER_SKIP, "consumer_skip", "w", PIPELINE, PINNED | NO_RESULT | SYNCHRONIZES) \
    /* Asks for the work of a cluster that has not started. (block): then gives its first block, or \
     * -1 if there is none, in each role that loops over the grid. */ \
    X(TILE_REQUEST, "tile_request", "", PIPELINE, PINNED | NO_RESULT | SYNCHRONIZES) \
    X(NEXT_TILE, "next_tile", "w", PIPELINE, PINNED | CONTROL_FLOW | SYNCHRONIZES) \
    /* (stage, coordinate...), for the page of its tile that `constant` numbers. */ \
    X(TMA_LOAD, "tma_load", "w*", BOX, PINNED | NO_RESULT | WRITES_SHARED | ASYNCHRONOUS) \
    /* (contents, mask): zeroes what TMA loaded where the mask is false. */ \
    X(ZERO_TAIL, "zero_tail", "mb", NOTHING, PINNED | NO_RESULT | HAS_LAYOUT | WRITES_SHARED) \
    /* (scales, codes): makes e4m3 scales positive, and negates the fp4 codes of those that were not. */ \
    X(MOVE_SIGNS, "move_signs", "mm", NOTHING, PINNED | NO_RESULT | HAS_LAYOUT | READS_SHARED | WRITES_SHARED) \
    /* (value, coordinate...), and the wait for all of those. */ \
    X(TMA_STORE, "tma_store", "Tw*", BOX, \
      PINNED | NO_RESULT | HAS_LAYOUT | WRITES_SHARED | WRITES_GLOBAL | ASYNCHRONOUS) \
    X(TMA_STORE_WAIT, "tma_store_wait", "", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    \
    /* (condition). Two warpgroups take the tensor cores alternately: each waits for the other's \
     * arrival. */ \
    X(ORDER_WAIT, "order_wait", "b", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    X(ORDER_ARRIVE, "order_arrive", "b", NOTHING, PINNED | NO_RESULT | SYNCHRONIZES) \
    /* Which warpgroup of its role this is. */ \
    X(WARPGROUP, "warpgroup", "", NOTHING, PINNED | CONTROL_FLOW) \
    /* (value): that is worked out before here, and ptxas moves nothing across. */ \
    X(SCHED_BARRIER, "sched_barrier", "T", NOTHING, PINNED | NO_RESULT | HAS_LAYOUT)
/* clang-format on */

typedef enum ValueKind {
#define X(kind, ...) VALUE_##kind,
    OPS(X)
#undef X
        VALUE_KIND_COUNT
} ValueKind;

typedef struct OpInfo {
    const char *name, *signature;
    Attribute attribute;
    unsigned traits;
} OpInfo;

extern const OpInfo op_table[VALUE_KIND_COUNT];

int least_operands(ValueKind kind);

/* The operands of loads, stores, atomics and copies. `start` is the address of the block's slice of
 * the tensor, and an offset counts scalars of the access's type from there. Where the mask is false
 * a load gives 0. `wide` is one for the block, and says whether the transfer's vector may be used.
 */
enum { AT_OFFSET, AT_MASK, AT_WIDE, AT_START, AT_VALUE, AT_STAGE = AT_VALUE };

/* The operand of a block-scaled dot that has the scales of its first factor. */
enum { AT_SCALES = 3 };

/* Where the blocks' values start in the buffer of a cluster's reduction, after its mbarrier. */
enum { CLUSTER_SLOTS = 8 };

/* A lazy store of zeros only tells the next dot to ignore what is there. A lazy load is made a part
 * at a time, as the store that follows it needs them. */
typedef enum Laziness { EAGER, LAZY } Laziness;

#endif
