/* What ops carry beside their operands. Copies of an op share these, so a pass that changes one
 * changes it for all. fields.c lists their members for the printer and the parser. */
#ifndef PTXLOOM_GENERATOR_IR_ATTRIBUTES_H
#define PTXLOOM_GENERATOR_IR_ATTRIBUTES_H

#include "generator/frontend/tree.h"
#include "generator/layout/swizzle.h"
#include "generator/target/matrix.h"

typedef struct Value Value;
typedef struct Buffer Buffer;
typedef struct MmaEngine MmaEngine;
typedef struct CopyEngine CopyEngine;
typedef VEC(Value *) ValueList;

/* ---- Control flow ---- */

typedef struct Region {
    struct Region *parent;
    Value *owner; /* NULL for the entry's body */
    int depth;
    bool has_loops;
    ValueList ops; /* in a thread graph a pure value may be listed too: "by now, if at all" */
} Region;

typedef struct Control {
    const char *name;
    Region *body, *otherwise;
    Value *counter;
    ValueList merges; /* a loop's CARRIED values, or a branch's JOINs */
    ValueList finals; /* a loop's FINAL for each of those */
    bool over_grid;   /* the loop of a persistent block, whose iterations need keep no order */
    bool first_only;  /* a loop that ends after the first iteration to pass its filter */
    bool never_skipped, keep_rolled;
    bool divergent; /* a branch that a warp's lanes may take differently */
    bool rare;      /* one that hardly ever runs: nothing leaves it, and its loops do not count */
    /* A role has the threads below `end_thread` that no role round it has. They run its body in
     * groups of `threads`, each with its own barriers and buffers; but if that is 1, only the first
     * thread does. `registers` is what each is to have, or 0 for what it starts with. */
    int end_thread, threads, registers;
} Control;

/* ---- Tensors ---- */

/* What one bit of the number of the thread that touches an element is, in terms of the element. */
typedef struct Owner {
    int kind;
    int subscript, bit; /* that bit of that subscript... */
    int base;           /* ...less the value that has this id + 1, unless it is 0 */
} Owner;

enum { OWNER_UNKNOWN, OWNER_ZERO, OWNER_SUBSCRIPT };

/* How a tile moves to or from a tensor. */
typedef struct Transfer {
    const Param *tensor;
    ValueList shape, strides; /* the tensor's, or those of the view that a flat subscript spells */
    Operation operation;      /* of an atomic */
    bool reshaped;
    uint32_t sliced;   /* the dimensions whose subscripts went into `start` */
    uint32_t gathered; /* the first other one, but for the last, whose subscript is a load */
    Bits vector;       /* register bits that count consecutive, aligned elements */
    bool unaligned;    /* its vector, in shared memory, is cut from the words that it overlaps */
    bool ragged;       /* its mask may end within a vector, which then goes an element at a time */
    Value *end;        /* the offset at which the tensor ends, if that may be within a vector */
    const Layout *preferred;       /* or NULL for whichever coalesces it */
    Owner owners[MAX_THREAD_BITS]; /* of a pinned access */

    /* The rest is kept up for as long as the graph `has_subscripts`. */
    ValueList subscripts;
    Value *bounds; /* the part of the mask that keeps it inside the tensor */
    /* In a record: the part of the offset that lies within it, and that of `bounds` which does not.
     */
    Value *field, *record_bounds;
} Transfer;

/* ---- Reductions and dots ---- */

/* A partial result varies along the kept axes, and also between the threads that `layout` spreads
 * along the reduced ones. */
typedef struct Reducer {
    Operation operation; /* OP_ADD, OP_MIN or OP_MAX; for a scan, OP_FMA too */
    AxisSet axes;
    Layout layout;
    const Layout *preferred; /* by the loads that it works on, or NULL */
    const MmaEngine *engine; /* of a contraction on the ordinary cores; else NULL */
} Reducer;

/* Bit from.items[i] of a position in the operand is bit to.items[i] of the position in the result,
 * or 0 where that is NO_BIT, flipped if bit i of `ones` is set. */
typedef struct Reshape {
    Bits from, to;
    uint32_t ones;
    Layout source; /* of the operand */
} Reshape;

typedef struct Dot {
    const MatrixInstruction *instruction;
    AxisSet summed;
    AxisSet runs; /* of a block-scaled one: the axis along which its scales lie */
    bool negated; /* it subtracts from its accumulator */

    /* The rest is its engine's plan. */
    const MmaEngine *engine;
    Bits m, n, k; /* the bits of each side, lowest first; NO_BIT pads a side that is too short */
    Layout a, b;  /* of the operands */
    Layout a_scales, b_scales;
    bool asynchronous;
    int instruction_n_bits; /* those of n that one wgmma or tcgen05.mma covers */
    /* For an operand that is to be read straight from shared memory: the bytes of a row there, and
     * whether that runs along m or n. */
    int swizzle_widths[2];
    bool transposed[2];
    Buffer *scratch; /* that its accumulator is stored to and loaded from, or NULL */
} Dot;

/* ---- Buffers ---- */

typedef enum MemorySpace {
    SPACE_REGISTERS,
    SPACE_FRAGMENTS, /* registers, in an order that only an MMA engine knows */
    SPACE_SHARED,
    SPACE_CLUSTER, /* shared memory that the other blocks of the cluster write to */
    SPACE_TENSOR   /* tensor memory; a buffer's swizzle and offset count the bytes of one lane */
} MemorySpace;

struct Buffer {
    MemorySpace space;
    ScalarType type;
    AxisSet axes;
    int stages;             /* more than 1 for a multi-buffer */
    const CopyEngine *copy; /* what fills it, if it holds an operand */
    Layout writer, reader;
    Bits vector;        /* what its asynchronous copies need to be consecutive */
    Bits fragment;      /* of its first reader, like `reader` */
    Bits across_blocks; /* the bits that number a pair's blocks, each of which holds its own part */
    bool arranged;      /* its swizzle is not the allocator's to choose */
    int swizzle_width;  /* the bytes of a row, where an instruction dictates the swizzle; else 0 */
    bool async_proxy;   /* wgmma or TMA touches it */
    bool is_loaded;     /* threads load it into registers; no engine reads it in place */
    bool whole_entry;   /* it is in use from the entry's start to its end */
    Swizzle swizzle;    /* a conversion takes a round for each setting of the bits not in it */
    int64_t offset;
    int64_t group_stride; /* to the copy that the next group of a role has; 0 if they share it */
};

static inline int64_t buffer_bytes(const Buffer *buffer) {
    return swizzle_bytes(&buffer->swizzle) * buffer->stages;
}

typedef VEC(Buffer *) BufferList;

/* How a shared load reads its buffer. That may hold a compact form of the tile, as that of the
 * words in which a tile's elements are packed: then some bits of the tile go by other names there,
 * and those that have none only repeat an element. */
typedef struct Reader {
    Layout layout; /* in the buffer's terms, as `fragment` is */
    Bits fragment; /* the register bits that it wants side by side */
    Bits renamed, names;
    Bits picked; /* the two bits of a byte's place in its word, where lanes each read that word */
} Reader;

/* Buffers that are filled together, a stage at a time. Where TMA or the MMA role fills them, each
 * stage has two mbarriers. */
typedef struct Pipeline {
    BufferList buffers;
    int stages;
    Buffer *barriers;
} Pipeline;

/* How TMA moves a buffer: the first `bits` of its swizzle in each instruction. The tensor map's
 * first dimension is the tile's inner side, and its second the other. */
typedef struct Box {
    const Param *tensor;
    ValueList extents, stride_bytes;
    Bits inner, outer; /* any other bits of the buffer number its pages */
    int bits;
    Pipeline *pipeline; /* of a load */
} Box;

/* ---- The thread graph ---- */

/* PTX text, in the notation of codegen/notation.h. With one result the instruction is that value;
 * with more, its PARTs are. */
typedef struct Instruction {
    const char *text;
    int results;
    ScalarType result_type;
    bool guarded; /* the last operand is a predicate; where it is false the results are 0 */
    bool effect;  /* it runs even if no result is used */
} Instruction;

#endif
