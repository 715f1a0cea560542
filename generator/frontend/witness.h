/* Looks for proof that two blocks can store to one element: sizes that the spec admits, and a
 * position in each block at which the store's conditions hold and its subscripts agree.
 *
 *     grid: {t: T}
 *     body: [y[t / 2] += x[t]]      has the witness T = 2, with t = 0 and t = 1
 *
 * It tries likely values, the same ones each time, so it may miss a witness but never invents one.
 * What only a launch can know, such as a loaded value, is assumed to allow the collision; the
 * caller judges how much that weakens the proof. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_WITNESS_H
#define PTXLOOM_GENERATOR_FRONTEND_WITNESS_H

#include "base/map.h"
#include "generator/frontend/tree.h"

/* A condition on the way to a statement, and the value that it must have. */
typedef struct PathCondition {
    const Expr *condition;
    bool holds;
} PathCondition;

typedef struct LocalUse {
    const Expr *first; /* the value that declares it */
    bool reassigned;
} LocalUse;

/* A point in a pass, with all that must be true there. */
typedef struct Path {
    Arena *arena;
    const Kernel *kernel;
    ExprList assumed; /* `require`, and the schedule's `when` */
    AxisList axes;    /* all in scope, starting with the grid's */
    int grid_rank;
    VEC(PathCondition) conditions;
    Map locals;     /* a LocalUse for each Local */
    int steps_left; /* for all searches, so that no spec makes them slow */
} Path;

static inline void *map_get_pointer(const Map *map, const void *key) {
    return map_get_bytes(map, (const void *)&key, sizeof key);
}

static inline void map_put_pointer(Map *map, const void *key, void *value) {
    map_put_bytes(map, (const void *)&key, sizeof key, value);
}

typedef struct Witness {
    const char *text; /* NULL if none was found */
    ExprList unknown; /* the conditions, subscripts and ends of ranges that had to be assumed */
} Witness;

/* The two blocks differ along the grid axis of that index, and otherwise only along the axes in
 * `free`, which has a bit for each. */
Witness find_witness(Path *path, const Access *access, int axis, uint64_t free);

#endif
