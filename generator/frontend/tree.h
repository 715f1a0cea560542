/* The typed tree: one variant of a spec, with includes, defines and tile sizes put in.
 *
 * It has been checked, so those who read it need not look for mistakes. Names are resolved, every
 * promotion is an explicit OP_CAST, `+=` is spelt out, and operations on constants are folded. So
 *
 *     c[m, n] = sum[k in K by BK](a[m, k] * b[n, k])
 *
 * on f16 tensors is a STORE of CAST f16 (REDUCE sum (MUL (CAST f32 (LOAD a)) (CAST f32 (LOAD b)))).
 *
 * Expressions form a DAG: a define's argument is one node, however often the define mentions it.
 * Walk them with a memo. Nothing changes a tree once it is made. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_TREE_H
#define PTXLOOM_GENERATOR_FRONTEND_TREE_H

#include "base/vec.h"
#include "generator/support/diagnostic.h"
#include "generator/support/operation.h"

typedef struct Expr Expr;
typedef struct Axis Axis;
typedef struct Record Record;
typedef struct Statement Statement;
typedef VEC(const Expr *) ExprList;
typedef VEC(const Axis *) AxisList;
typedef VEC(const Statement *) StatementList;

/* ---- Data ---- */

typedef struct ElementType {
    ScalarType scalar; /* unless it is a record */
    const Record *record;
    int64_t bytes;
    int alignment;
} ElementType;

typedef struct Field {
    const char *name;
    ElementType type;
    VEC(int64_t) shape; /* empty unless the field is an array */
    int64_t offset;
    const struct Syntax *const *written_shape; /* the front end's own */
} Field;

struct Record {
    const char *name;
    VEC(Field) fields;
    int64_t bytes;
    int alignment;
    bool has_halves; /* it has 4-bit elements, at any depth */
};

typedef enum ParamKind {
    PARAM_DIM,
    PARAM_SCALAR,
    PARAM_IN,
    PARAM_OUT,
    PARAM_INOUT,
    PARAM_SCRATCH,
    PARAM_SHARED
} ParamKind;

typedef struct Param {
    const char *name;
    Location location;
    ParamKind kind;
    int index; /* in Kernel.params, Program.scratch or Pass.shared */
    ElementType type;
    ExprList shape, strides; /* i64, in elements; strides are filled in for dense tensors too */
    bool dense;              /* no `strides` were written */
    const struct Param *aliases;
    const char *declaration; /* for comments and messages, such as `in f16[M, K]` */
    bool optional;           /* its address may be NULL */

    /* The members above describe a tensor as a spec subscripts it. These two, which have its name
     * and index, describe what lies in memory where that is something else. For `a: in f16[A] ->
     * [R, K]`, which is subscripted as f16[A, R, K], `table` is the pointers: `in u64[A]`. For `in
     * u4[N, K]`, `packed` is the bytes: `in u8[N, K / 2]`. */
    const struct Param *table, *packed;
} Param;

typedef VEC(const Param *) ParamList;

static inline bool param_is_tensor(const Param *param) {
    return param->kind >= PARAM_IN;
}

/* The memory that a launcher's argument points at. */
static inline const Param *param_as_passed(const Param *param) {
    return param->table ? param->table : param->packed ? param->packed : param;
}

struct Axis {
    const char *name;
    Location location;
    const Expr *low, *high; /* i64 scalars, never NULL */
    int64_t tile;           /* 0 for a scalar axis; under `axes`, the length rounded up */
    /* If not 0, each step is a tile for every block of the cluster. They take runs of so many
     * positions in turn. */
    int64_t run;
};

typedef struct Local {
    const char *name;
    Location location;
    ScalarType type;
    AxisList axes;     /* the tile axes among its subscripts */
    const Expr *first; /* the value that the spec declares it with, or NULL */
} Local;

/* A subscript of an array inside a record. The last of an array of 4-bit elements moves by its
 * stride at every other step. */
typedef struct FieldIndex {
    const Expr *index; /* i64 */
    int64_t extent, stride_bytes;
} FieldIndex;

/* One scalar in a tensor. `w[b].qs[i]` has the subscript b, the offset of qs, and one field index.
 */
typedef struct Access {
    const Param *tensor;
    ExprList subscripts; /* i64, one for each dimension */
    int64_t field_offset;
    VEC(FieldIndex) field_indices;
    ScalarType type;
} Access;

/* ---- Expressions ---- */

typedef enum ExprKind {
    EXPR_CONSTANT,  /* constant */
    EXPR_PARAM,     /* param: a dim or a scalar */
    EXPR_ADDRESS,   /* param: where a tensor starts, as u64. Only the compiler writes this. */
    EXPR_SMS,       /* param: Kernel.sms */
    EXPR_GIVEN,     /* param: a tensor; operands[0], unless NULL: which entry of its table */
    EXPR_AXIS,      /* axis */
    EXPR_FIRST,     /* axis: a tile axis */
    EXPR_LAST,      /* axis: a tile axis */
    EXPR_LOCAL,     /* local */
    EXPR_LOAD,      /* access */
    EXPR_GATHER,    /* local, subscripts: an i64 for each of the local's axes */
    EXPR_LOOKUP,    /* table, operands[0]: an i64 that counts its entries in row-major order */
    EXPR_OPERATION, /* operation, operands */
    EXPR_REDUCE,    /* reduction, binders, operands[0] */
    EXPR_SCAN       /* scan, binders: one tile axis in scope; operands */
} ExprKind;

/* What works along a tile axis, and keeps it. */
typedef enum Scan { SCAN_SUM, SCAN_MAX, SCAN_MIN, SCAN_LINEAR, SCAN_SORT, SCAN_ARGSORT } Scan;

/* A define that is a list of numbers. Outside it lies 0. */
typedef struct ConstantTable {
    const char *name;
    VEC(Constant) entries; /* of the lookup's type */
} ConstantTable;

typedef enum Reduction {
    REDUCE_SUM,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN
} Reduction;

typedef struct Binder {
    const Axis *axis;
    bool fresh; /* the reduction declares the axis and walks its range; else a tile axis in scope */
} Binder;

struct Expr {
    ExprKind kind;
    ScalarType type;
    Location location;
    AxisList varies; /* the tile axes along which it varies */
    Constant constant;
    const Param *param;
    const Axis *axis;
    const Local *local;
    const Access *access;
    Operation operation;
    const Expr *operands[3]; /* a reduction's is already promoted */
    Reduction reduction;
    Scan scan;
    ExprList subscripts;
    const ConstantTable *table;
    VEC(Binder) binders; /* outermost first; a later range may mention an earlier axis */
};

static inline bool expr_is(const Expr *expr, Operation operation) {
    return expr->kind == EXPR_OPERATION && expr->operation == operation;
}

/* Of a tensor of constant shape. */
static inline int64_t shared_tensor_bytes(const Param *tensor) {
    const Param *stored = param_as_passed(tensor);
    uint64_t bytes = (uint64_t)stored->type.bytes;
    FOR_EACH (const Expr *const, extent, stored->shape)
        bytes *= (uint64_t)(*extent)->constant.integer;
    return (int64_t)bytes;
}

/* ---- Statements ---- */

typedef enum StatementKind {
    STATEMENT_ASSIGN, /* local, declares, value, condition */
    STATEMENT_STORE,  /* access, value, condition */
    STATEMENT_ATOMIC, /* access, operation, value, condition; local, unless NULL, gets what was
                         there */
    STATEMENT_FOR,    /* axis, body; condition, unless NULL, is its `while` */
    STATEMENT_IF,     /* condition, body, otherwise */
    STATEMENT_ASSERT, /* values: one, a bool; position, condition */
    STATEMENT_PRINT   /* values, position, condition */
} StatementKind;

/* A value to print, with how it was written. */
typedef struct Labelled {
    const char *label;
    const Expr *expr;
} Labelled;

struct Statement {
    StatementKind kind;
    Location location;
    const Local *local;
    bool declares;
    const Access *access;
    const Expr *value;     /* of the target's type */
    const Expr *condition; /* bool; NULL where an assignment has no `if` */
    AxisList varies;       /* every tile axis that it varies along */
    Operation operation;   /* OP_ADD, OP_MAX, OP_MIN, OP_AND, OP_OR or OP_XOR */
    const Axis *paired; /* of a store of 4-bit elements: the axis whose neighbours share a byte */
    VEC(Labelled) values, position;
    const Axis *axis;
    StatementList body, otherwise;
};

typedef struct Pass {
    const char *name; /* NULL for a kernel's only pass */
    Location location;
    AxisList grid, axes;
    ParamList shared;
    StatementList body;
    /* NULL, or what is compiled in its place: the same, with a cluster for each of its blocks. The
     * first axis of that one's grid numbers a cluster's blocks, and reductions may bind it. */
    const struct Pass *spread;
    const Axis *cluster_axis;
    bool is_transposed; /* the compiler has swapped the grid's two tile axes */
} Pass;

/* ---- Kernels ---- */

/* The passes under one choice of tile sizes, on which the shapes of scratch may also depend. */
typedef struct Program {
    ParamList scratch;
    VEC(const Pass *) passes;
} Program;

typedef enum Engine {
    ENGINE_AUTO,
    ENGINE_DIRECT,
    ENGINE_FMA,
    ENGINE_WMMA,
    ENGINE_MMA,
    ENGINE_WGMMA,
    ENGINE_TCGEN05
} Engine;

typedef struct TileSize {
    const char *name;
    int64_t size;
} TileSize;

/* A schedule. A number that it leaves to the compiler is 0. */
typedef struct Schedule {
    Location location;
    const char *target; /* a name in the table of targets, or NULL */
    const Expr *when;   /* or NULL. If it is false for the variant, the schedule is left out. */
    const char *when_text;
    bool conditional; /* it was written with a `target` or a `when`, even one that always holds */
    VEC(TileSize) tiles; /* all of them, as they stand in this schedule */
    int warps, stages, band, cluster, registers;
    int persistent, pingpong; /* 1 for true, -1 for false */
    bool fast_fp8;            /* fp8 sums may stay in the tensor cores for their whole length */
    Engine engine;
    const Expr *splits; /* i64, or NULL: the blocks that share each long reduction */
    const char *splits_text;
    bool automatic; /* the compiler may put schedules of its own choice before this one, the last */
    bool chosen;    /* it is one of those */
    /* Of a chosen one, or NULL: when it is worth taking. Unlike `when`, its code assumes nothing.
     */
    const Expr *preference;
    const char *preference_text;
    const Expr *whole_tiles; /* or NULL; `splits` leaves so many of the grid's first tiles whole */
    bool optional_scratch;   /* the compiler added its scratch, so a launch may do without it */
    Program program;
    const Program
        *unsplit; /* if the compiler has rewritten `program`: the one that the spec wrote */
    /* Copies of it with the keys that it gives to one pass alone, which `pass` names. */
    VEC(const struct Schedule *) of_passes;
    const char *pass;
} Schedule;

/* The keys that hold for a pass. */
static inline const Schedule *schedule_of_pass(const Schedule *schedule, const Pass *pass) {
    FOR_EACH (const Schedule *const, own, schedule->of_passes) {
        if (pass->name && strcmp((*own)->pass, pass->name) == 0)
            return *own;
    }
    return schedule;
}

typedef struct Requirement {
    const Expr *condition;
    const char *text;
} Requirement;

typedef struct Kernel {
    const char *name;    /* `matmul_f16`: the kernel's, then the variant's */
    const char *variant; /* `f16`, or NULL */
    const char *doc;     /* or NULL */
    Location location;
    ParamList params;
    /* The device's multiprocessors: a dim that is no param, or NULL if nothing mentions `SMS`. Its
     * index is params.count, so values that are listed by Param.index have it last. */
    const Param *sms;
    const Param *batch;          /* the dim that `parity` names, or NULL */
    ParamList invariant;         /* the dims that may change no result's bits */
    VEC(const Record *) records; /* those that params use, each after those inside it */
    VEC(Requirement) requirements;
    VEC(Schedule) schedules;  /* at least one; the last has neither target nor when */
    const Program *reference; /* with the last schedule's tiles and the same params; or NULL */
} Kernel;

static inline bool param_is_invariant(const Kernel *kernel, const Param *param) {
    FOR_EACH (const Param *const, dim, kernel->invariant) {
        if (*dim == param)
            return true;
    }
    return false;
}

#endif
