/* The compiler: from a typed kernel to PTX, and to what a launcher must work out to launch it.
 *
 * Everything that depends on a launch's arguments is a *host expression*: an Expr made only of
 * EXPR_CONSTANT, EXPR_PARAM, EXPR_ADDRESS and EXPR_OPERATION. Equal ones are often one node, but
 * not always. Those that the compiler writes have the types bool, i32, u32, i64, u64, f32 and f64,
 * and use the operations from OP_ADD to OP_CAST (OP_MOD on integers only), OP_DIVIDE and
 * OP_BIT_LENGTH. */
#ifndef PTXLOOM_GENERATOR_COMPILE_H
#define PTXLOOM_GENERATOR_COMPILE_H

#include "base/map.h"
#include "generator/frontend/tree.h"
#include "generator/target/target.h"

/* A decision of the compiler's, in words, for `ptxloom explain`. */
typedef struct Remark {
    Place place;
    const char *topic; /* "engine", "load", "store", "copy", "stages", "exchange", "order" */
    const char *text;
} Remark;

enum { MOST_MAP_RANK = 5 };

/* What cuTensorMapEncodeTiled needs. The plan's guards see to its limits. Dimensions are listed
 * from the innermost, whose stride is one element. Nothing is interleaved, and what lies outside
 * reads as zero. */
typedef struct TensorMap {
    const Param *tensor;
    int element_bytes; /* 1, 2, 4 or 8: the elements are moved as unsigned integers */
    int rank;
    const Expr *extents[MOST_MAP_RANK], *stride_bytes[MOST_MAP_RANK]; /* i64 */
    int box[MOST_MAP_RANK];
    int swizzle_bytes; /* 32, 64 or 128 */
} TensorMap;

/* The largest matrix product of an entry, in elements for each block and iteration. All is 0 in an
 * entry that has none. */
typedef struct Tiling {
    int m, n, k, stages;
    bool overlapped; /* a softmax or an epilogue runs beside an MMA */
} Tiling;

/* One PTX `.entry`: a pass of a plan. */
typedef struct Entry {
    const char *name;
    const char *ptx; /* without the module's header; see module_text */
    const Pass *pass;
    int threads;
    int shared_bytes;         /* static and dynamic together */
    int dynamic_shared_bytes; /* what the launch must ask for */
    /* i64. The pass is skipped if any is 0. The launch is refused if one is beyond the driver's
     * limit, or its arithmetic overflows. */
    const Expr *grid[3];
    /* Its blocks loop over the work, so the launch cuts grid[0] to as many as the device runs at
     * once, in whole clusters and at least one. */
    bool persistent;
    int cluster;    /* blocks along x, which the PTX itself asks for; 0 for none */
    bool dependent; /* it may start before the pass before it ends, and waits for that itself */
    VEC(TensorMap) tensor_maps; /* the entry's first parameters: 128 bytes each, aligned to 64 */
    ExprList arguments;         /* the rest in order, never bool; arithmetic wraps */
    VEC(Remark) remarks;
    Tiling tiling;
} Entry;

typedef struct Guard {
    const Expr *condition; /* fails too if its i64 arithmetic overflows */
    const char *text;      /* such as `K % 8 == 0` */
} Guard;

/* One way to run a kernel. A launch takes the first plan that its device and driver can run
 * (target, PTX version, shared memory), and for which the row's `when` and all the guards hold. */
typedef struct Plan {
    const Row *row; /* its `when`, and the scratch of its program */
    bool general;   /* it has no guards, and its row no `when` */
    const Target *target;
    int ptx_version;
    VEC(Guard) guards;
    Map guard_numbers;           /* by text: where in `guards` to look for an equal one */
    VEC(Entry) entries;          /* launched in order */
    VEC(const Source *) sources; /* those that its PTX points into */
} Plan;

typedef struct Compiled {
    const Kernel *kernel;
    VEC(Plan) plans;
} Compiled;

typedef struct CompileOptions {
    /* With none, sm_80 and sm_90a, and any that the kernel's types or rows need. A row is compiled
     * for a second target only where that changes its code. */
    VEC(const Target *) targets;
    const char *dump_after; /* the name of a pass, or "all": its IR is appended to `dump` */
    Text *dump;
} CompileOptions;

/* NULL after reporting an error, such as a row that does not fit in shared memory. */
const Compiled *compile_kernel(Arena *arena, const Kernel *kernel, const CompileOptions *options,
                               Diagnostics *diagnostics);

/* One PTX module that holds the plans' entries. They share a target, and come from one spec. */
const char *module_text(Arena *arena, const Plan *const *plans, int count);

#endif
