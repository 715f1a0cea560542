/* What the compiler makes: PTX, and what a launcher must work out to launch it.
 *
 * Everything that depends on a launch's arguments is a *host expression*: an Expr made only of
 * EXPR_CONSTANT, EXPR_PARAM, EXPR_ADDRESS and EXPR_OPERATION. Equal ones are often one node, but
 * not always. */
#ifndef PTXLOOM_GENERATOR_IR_PLAN_H
#define PTXLOOM_GENERATOR_IR_PLAN_H

#include "base/map.h"
#include "generator/frontend/tree.h"
#include "generator/target/target.h"

/* A decision of the compiler's, in words, for `ptxloom explain`. */
typedef struct Remark {
    Location location;
    const char *topic; /* such as "engine", "load", "store", "copy", "stages" or "overlap" */
    const char *text;
} Remark;

enum { MOST_MAP_RANK = 5, MOST_TENSOR_MAPS = 32, MOST_ARGUMENTS = 480 };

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
    bool overlapped;     /* a softmax or an epilogue runs beside an MMA */
    bool unpacks_beside; /* so does the work on its first operand */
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
    bool steals;            /* but its grid is launched whole, and running blocks cancel the rest */
    bool has_unequal_tiles; /* to steal */
    int cluster;            /* blocks along x, which the PTX itself asks for; 0 for none */
    bool dependent; /* it may start before the pass before it ends, and waits for that itself */
    bool prints;    /* it calls vprintf, and perhaps __assertfail */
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
 * (target, PTX version, shared memory), and for which the schedule's `when` and all the guards
 * hold. */
typedef struct Plan {
    const Schedule *schedule; /* its `when`, and the scratch of its program */
    bool general;             /* it has no guards, and its schedule no `when` */
    const Target *target;
    int ptx_version;
    VEC(Guard) guards;
    Map guard_numbers;           /* by text: where in `guards` to look for an equal one */
    VEC(Entry) entries;          /* launched in order */
    VEC(const Source *) sources; /* those that its PTX points into */
} Plan;

#endif
