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
};

typedef enum ParamKind {
    PARAM_DIM,
    PARAM_SCALAR,
    PARAM_IN,
    PARAM_OUT,
    PARAM_INOUT,
    PARAM_SCRATCH
} ParamKind;

typedef struct Param {
    const char *name;
    Location location;
    ParamKind kind;
    int index; /* in Kernel.params; for scratch, in Program.scratch */
    ElementType type;
    ExprList shape, strides; /* i64, in elements; strides are filled in for dense tensors too */
    bool dense;              /* no `strides` were written */
    const struct Param *aliases;
    const char *declaration; /* for comments and messages, such as `in f16[M, K]` */
} Param;

typedef VEC(const Param *) ParamList;

static inline bool param_is_tensor(const Param *param) {
    return param->kind >= PARAM_IN;
}

struct Axis {
    const char *name;
    Location location;
    const Expr *low, *high; /* i64 scalars, never NULL */
    int64_t tile;           /* 0 for a scalar axis; under `axes`, the length rounded up */
};

typedef struct Local {
    const char *name;
    Location location;
    ScalarType type;
    AxisList axes; /* the tile axes among its subscripts */
} Local;

/* A subscript of an array inside a record. */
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
    EXPR_AXIS,      /* axis */
    EXPR_FIRST,     /* axis: a tile axis */
    EXPR_LAST,      /* axis: a tile axis */
    EXPR_LOCAL,     /* local */
    EXPR_LOAD,      /* access */
    EXPR_OPERATION, /* operation, operands */
    EXPR_REDUCE     /* reduction, binders, operands[0] */
} ExprKind;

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
    VEC(Binder) binders; /* outermost first; a later range may mention an earlier axis */
};

static inline bool expr_is(const Expr *expr, Operation operation) {
    return expr->kind == EXPR_OPERATION && expr->operation == operation;
}

/* ---- Statements ---- */

typedef enum StatementKind {
    STATEMENT_ASSIGN, /* local, declares, value, condition */
    STATEMENT_STORE,  /* access, value, condition */
    STATEMENT_ATOMIC, /* access, value, condition */
    STATEMENT_FOR,    /* axis, body */
    STATEMENT_IF      /* condition, body, otherwise */
} StatementKind;

struct Statement {
    StatementKind kind;
    Location location;
    const Local *local;
    bool declares;
    const Access *access;
    const Expr *value;     /* of the target's type */
    const Expr *condition; /* bool; NULL where an assignment has no `if` */
    AxisList varies;       /* for a store or atomic: every tile axis that it varies along */
    const Axis *axis;
    StatementList body, otherwise;
};

typedef struct Pass {
    const char *name; /* NULL for a kernel's only pass */
    Location location;
    AxisList grid, axes;
    StatementList body;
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
    ENGINE_WGMMA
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
    Program program;
} Schedule;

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
    VEC(const Record *) records; /* those that params use, each after those inside it */
    VEC(Requirement) requirements;
    VEC(Schedule) schedules;  /* at least one; the last has neither target nor when */
    const Program *reference; /* with the last schedule's tiles and the same params; or NULL */
} Kernel;

#endif
