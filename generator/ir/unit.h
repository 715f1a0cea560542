/* One entry being compiled: a pass of a schedule, for a target, either fast or general.
 *
 * A fast entry may assume what it likes of a launch's arguments, as long as it says so with
 * unit_guard; the launcher checks that before choosing it. The general entry is refused every
 * guard, and is otherwise made by the very same passes. */
#ifndef PTXLOOM_GENERATOR_IR_UNIT_H
#define PTXLOOM_GENERATOR_IR_UNIT_H

#include "generator/ir/ir.h"
#include "generator/ir/plan.h"

#include <setjmp.h>

/* A fast entry's indices and offsets are at most this. The rest of 32 bits is room for tile sizes
 * and immediate offsets. */
#define INDEX_LIMIT ((int64_t)INT32_MAX + 1 - (1 << 24))

/* Which launches a fast entry is for. Each variant asks for other guards. */
typedef enum Variant {
    VARIANT_USUAL,
    VARIANT_CLUSTER,  /* whole clusters, and outputs that TMA can store */
    VARIANT_CP_ASYNC, /* those that TMA's limits rule out */
    VARIANT_RAGGED,   /* ranges that end within a vector */
    VARIANT_NARROW    /* a dot's operands whose rows lie on 8-byte boundaries only */
} Variant;

/* The keys of a schedule that may turn out to have no effect. */
typedef enum ScheduleKey {
    KEY_STAGES = 1 << 0,
    KEY_ENGINE = 1 << 1,
    KEY_CLUSTER = 1 << 2,
    KEY_BAND = 1 << 3,
    KEY_REGISTERS = 1 << 4,
    KEY_FAST_FP8 = 1 << 5,
    KEY_PINGPONG = 1 << 6,
} ScheduleKey;

/* What compiling an entry shows about the other plans that its kernel needs. */
typedef struct Outlook {
    unsigned features_wanted; /* that a pass asked about, whether the target has them or not */
    unsigned keys_used;
    bool uses_tma, suits_cluster_variant;
    Variant stand_in; /* for launches that a vector's guard turns away; VARIANT_USUAL if none */
} Outlook;

/* Why an entry failed. It is reported only if nothing else will serve. */
typedef struct Refusal {
    Location location;
    const char *message, *hint;
} Refusal;

typedef struct Unit {
    Arena *arena; /* for what outlives the unit; the graphs have their own */
    Diagnostics *diagnostics;
    jmp_buf failure;
    const Kernel *kernel;
    const Schedule *schedule;
    const Pass *pass;
    Plan *plan;
    Entry *entry;
    Variant variant;
    int shared_limit;
    bool dependent_launch; /* as in CompileOptions */
    Refusal refusal;
    Outlook outlook;
    Graph *graph;
    Graph *threads;      /* once lowered */
    Text data;           /* the declarations of the arrays that the entry reads */
    ValueMap host_exprs; /* the Expr made for each launch-invariant value */
} Unit;

/* Abandons the entry, for a cause in the spec. */
_Noreturn void unit_fail(Unit *unit, const Location *location, const char *hint, const char *format,
                         ...) PRINTF_LIKE(4, 5);

void unit_remark(Unit *unit, const Location *location, const char *topic, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* A tile in the spec's terms, such as "`a`", or "the tile made from `k` and `scale`". */
const char *describe_tile(Unit *unit, Value *tile);

static inline bool avoids_shared(const Unit *unit) {
    return unit->schedule->engine == ENGINE_DIRECT;
}

/* Whether the target has all of these. Asking gets the kernel a plan for a target that does. */
bool unit_has(Unit *unit, unsigned features);

/* Makes sure of a launch-invariant condition, if this entry may; false if not. */
bool unit_guard(Unit *unit, Value *condition);

/* The same for low <= value <= high. */
bool unit_guard_range(Unit *unit, Value *value, int64_t low, int64_t high);

/* Whether a launch-invariant value mentions a dim under `invariant`. A layout that rested on it
 * would add in one order at some sizes, and in another at others. */
bool varies_with_invariant_dim(Unit *unit, Value *value);

/* A launch-invariant value, as the launcher will work it out. */
const Expr *host_expr(Unit *unit, Value *value);

/* A dim, a scalar, or a tensor's address. */
static inline ScalarType param_type(const Param *param) {
    return param_is_tensor(param)     ? TYPE_U64
           : param->kind == PARAM_DIM ? TYPE_I64
                                      : param->type.scalar;
}

Value *param_value(Unit *unit, const Param *param);

/* The value of a host expression, such as an extent. */
Value *invariant_value(Unit *unit, const Expr *expr);

/* The tensor that stands for all those that may share memory with this one. */
const Param *alias_root(const Param *tensor);

#endif
