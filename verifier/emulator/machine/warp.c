/* How an op takes lanes off the path that is running. */
#include "verifier/emulator/machine/machine.h"

void warp_park(Warp *warp, LaneMask lanes, int pc, LaneMask *set) {
    if (lanes == ALL_LANES)
        FOR_ALL_LANES (lane)
            warp->lane_pc[lane] = pc;
    else
        FOR_LANES (lane, lanes)
            warp->lane_pc[lane] = pc;
    *set |= lanes;
    warp->active &= ~lanes;
    warp->stop = 0;
}

void warp_yield(Warp *warp) {
    warp_park(warp, warp->active, warp->pc, &warp->yielded);
}

void warp_retry(Warp *warp, const Op *op) {
    warp->pc = (int)(op - warp->cluster->ops);
    if (warp->cluster->costs)
        warp->cluster->costs[warp->pc].executions--;
    warp_yield(warp);
}
