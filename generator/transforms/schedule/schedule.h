/* The schedule of a region: its work as a list of tasks, each with a stage and a warp role.
 *
 * One pass through the list is a *kernel iteration*. In kernel iteration t, a task of stage s does
 * its work for iteration t - s of the loop. So copies that run ahead have a negative stage, most
 * tasks have 0, and those that are skewed by one stage have 1. With 4 stages of cp.async:
 *
 *      0  await the copies          0  dot
 *      0  shared loads             -3  start the copies
 *
 * and with a producer warp, a GEMM and an attention:
 *
 *      0  start A, B (producer)     0  start K (producer)       0  await the dot of Q K
 *      0  await A, B                0  await K                  0  release K
 *      0  dot                       1  start V (producer)       0  the softmax
 *      1  await the dot             1  await V                  1  await the dot of P V
 *      1  release A, B              0  dot of Q K               1  release V
 *                                   1  dot of P V
 *
 * schedule.c makes these lists from the dependences in a loop's body. expand.c makes the prologue,
 * the steady state and the epilogue from any such list, with every wait's count. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_SCHEDULE_H
#define PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_SCHEDULE_H

#include "generator/ir/engine.h"

typedef enum Action {
    RUN,           /* op */
    AWAIT_DOT,     /* op */
    START_BATCH,   /* batch */
    AWAIT_BATCH,   /* batch */
    RELEASE_BATCH, /* batch */
    /* The rest belong to the steady state alone. */
    FINISH_OPERAND, /* op: what the next iteration's dot needs is worked out by here */
    WAIT_FOR_ORDER,
    PASS_ORDER
} Action;

typedef struct Task {
    Action action;
    Value *op; /* of a batch's task, the op that it goes with */
    Batch *batch;
    int stage, role;
} Task;

typedef VEC(Task) Tasks;

typedef struct RegionSchedule {
    Tasks tasks;
    int stages; /* of its multi-buffers; 1 if it has none, and then every task has stage 0 */
    int ahead;  /* kernel iterations from a batch's start to its wait, outside a producer */
} RegionSchedule;

/* Whether some of a region's own buffers have more than one stage. */
bool is_pipelined(const Region *region);

RegionSchedule schedule_region(Unit *unit, const Region *region);

/* What a thread holds of a tile. */
int registers_of(const Unit *unit, const Value *tile, const Layout *layout);

/* What a thread needs if all that a loop carries, and all its dots' results and operands, are live
 * at once. */
int registers_needed(const Unit *unit, const Control *loop);

#endif
