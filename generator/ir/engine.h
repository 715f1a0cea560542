/* The two interfaces behind which the hardware's ways to multiply and to copy stand. engines/ has
 * the rows. A function that can refuse gives NULL, or else the reason, for `explain`. */
#ifndef PTXLOOM_GENERATOR_IR_ENGINE_H
#define PTXLOOM_GENERATOR_IR_ENGINE_H

#include "generator/ir/unit.h"

struct Lowerer;
struct DotContext;

#define IN(space) (1U << SPACE_##space)

struct MmaEngine {
    const char *name;
    Engine key;        /* what a schedule calls it */
    ValueKind takes;   /* VALUE_DOT, or VALUE_FOLD for any terms at all */
    unsigned features; /* that the target must have */
    bool only_if_asked;
    bool reads_async_proxy;  /* it reads shared memory as TMA writes it, swizzled */
    unsigned a, b;           /* the spaces from which it takes each operand */
    unsigned scales;         /* and their scales; 0 if it takes none */
    MemorySpace accumulator; /* where it keeps that */
    int fewest_registers;    /* that ptxas needs for it in a thread; 0 if none can be spilled */
    /* Fills in the op's plan, perhaps swapping a dot's operands, and gives its result's layout. */
    const char *(*plan)(Unit *unit, Value *op, struct DotContext *context, Layout *layout);
    const char *(*describe)(Unit *unit, const Value *op);
    /* Takes every op that has the dot as its attribute. */
    void (*lower)(struct Lowerer *lowerer, Value *op);
};

/* Shared stores that are made together. */
typedef struct Batch {
    const CopyEngine *engine;
    ValueList stores;
    Pipeline *pipeline;
    void *plan; /* the engine's own */
} Batch;

/* One iteration of a loop, as the ops that are made for it see it. */
typedef struct Iteration {
    ValueMap values; /* what stands here for each value of the loop's body */
    Value *exists;   /* false past the loop's end */
} Iteration;

struct CopyEngine {
    const char *name;
    unsigned features;
    bool asynchronous;
    /* Its pipelines count their own stages, so its copies may run in a role of their own. Otherwise
     * they complete in groups, in order, and barriers keep writers from readers. */
    bool has_mbarriers;
    bool copies_by_threads; /* so that those count threads, and not bytes */
    const char *(*why_not)(Unit *unit, const Value *store);
    /* Asks for the guards that it needs, and arranges the buffer. */
    void (*adopt)(Unit *unit, Value *store);

    /* These three make the ops that stand for a batch; the plain engine's stores stay as they are.
     * `stage` is NULL if the pipeline has mbarriers. `await` maps each store to its contents, while
     * at most `pending` later groups are in flight, and gives the stage that `release` takes. */
    void (*start)(Unit *unit, Batch *batch, Iteration *iteration, Value *stage);
    Value *(*await)(Unit *unit, Batch *batch, Iteration *iteration, Value *stage, int pending);
    void (*release)(Unit *unit, Batch *batch, Value *stage);
};

/* Each list ends with NULL, and starts with the fastest. */
typedef struct Engines {
    const MmaEngine *const *mma;
    const CopyEngine *const *copy;
} Engines;

#endif
