/* The dispatch loop, and divergence.
 *
 * Lanes that are at the same op run together. Of the paths that can run, the one furthest behind
 * goes first, and stops where the next one is, so that the two sides of a branch join again after
 * it. Nothing depends on that for being right: an op that needs other lanes waits for them. */
#include "verifier/emulator/execution/execution.h"
#include "verifier/emulator/sanitizer/sanitizer.h"

#include <limits.h>

enum { ITERATIONS_PER_SLICE = 4096 };

ALWAYS_INLINE void choose_path(Warp *warp) {
    int pc = INT_MAX, stop = INT_MAX;
    LaneMask ready = warp->ready, waiting = ready | warp->gathering, active = 0;
    FOR_ALL_LANES (lane) {
        int at = warp->lane_pc[lane] | (ready & lane_bit[lane] ? 0 : INT_MAX);
        pc = at < pc ? at : pc;
    }
    FOR_ALL_LANES (lane) {
        int at = warp->lane_pc[lane] | (waiting & lane_bit[lane] ? 0 : INT_MAX);
        active |= -(LaneMask)(at == pc) & lane_bit[lane];
        at |= at > pc ? 0 : INT_MAX;
        stop = at < stop ? at : stop;
    }
    warp->pc = pc;
    warp->stop = stop;
    warp->active = active;
    warp->ready &= ~active;
    warp->gathering &= ~active;
}

/* Whether all the lanes that an op needs are here. If not, those that are wait for the rest. */
static bool gather(Warp *warp, const Op *op, LaneMask mask) {
    if (mask == ALL_LANES)
        return true;
    LaneMask needed = warp->alive;
    if (op->gathering == GATHER_MEMBERS) {
        LaneMask members = 0;
        FOR_LANES (lane, mask)
            members |= (LaneMask)input(warp, op, op->in_count - 1, lane);
        needed &= members;
    }
    if (needed & ~warp->active) {
        warp_park(warp, warp->active, warp->pc - 1, &warp->gathering);
        return false;
    }
    if (op->gathering == GATHER_ALL || (op->gathering == GATHER_LIVING && mask != needed))
        fault(warp, op, first_lane(mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "divergent %s: the whole warp must run it together, but only the lanes 0x%08x do",
              op->instruction->opcode, mask);
    return true;
}

ALWAYS_INLINE void run_ops(Warp *warp, bool watched) {
    const Op *ops = warp->cluster->ops;
    while (warp->pc < warp->stop) {
        const Op *op = &ops[warp->pc++];
        LaneMask mask = warp->active;
        if (op->guard)
            mask &= true_lanes(&warp->registers[op->guard]) ^ op->guard_flip;
        if (op->gathering && mask && !gather(warp, op, mask))
            return;
        if (watched && warp->cluster->costs)
            warp->cluster->costs[op - ops].executions += mask != 0;
        if (watched && warp->tainted)
            run_sanitized(warp, op, mask);
        else if (mask)
            op->run(warp, op, mask);
    }
}

VECTORISED(run_path, (Warp * warp), (warp)) {
    choose_path(warp);
    if (warp->tainted || warp->cluster->costs)
        run_ops(warp, true);
    else
        run_ops(warp, false);
}

void warp_run(Warp *warp) {
    warp->ready |= warp->yielded;
    warp->yielded = 0;
    warp->iterations_left = ITERATIONS_PER_SLICE;
    while (warp->ready) {
        run_path[host_level()](warp);
        warp_park(warp, warp->active, warp->pc, &warp->ready);
    }
}
