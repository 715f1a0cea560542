/* What happens before what, by vector clocks.
 *
 * Each warp is an agent with a time of its own, which moves on whenever it releases. A warp's clock
 * says how far it has seen each agent go, itself included: its own entry is the time at which its
 * lanes last met. Barriers and mbarriers carry clocks from those that arrive to those that wait.
 *
 * Asynchronous units are agents as well. The time of a warpgroup's wgmma, or of a warp's bulk
 * stores, is the number of its commit group, and the time of a TMA load is its mbarrier's phase. A
 * wait is how a warp comes to see that time, and it can then pass that on like anything else. So
 * "the unit owns these bytes from issue to wait" needs no rule of its own: it is a race. */
#include "verifier/emulator/sanitizer/sanitizer.h"

int order_agent(const Warp *warp, const Op *op, int *agent) {
    if (!*agent && warp->cluster->agent_count == 1 << AGENT_BITS)
        fault(warp, op, 0, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
              "the sanitizer cannot follow so many mbarriers");
    if (!*agent)
        *agent = warp->cluster->agent_count++;
    return *agent;
}

static void widen(Cluster *cluster, Clock *clock, int count) {
    while (clock->count < count)
        VEC_PUSH(&cluster->arena, clock, (Tick){0, 0});
}

static uint32_t later(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

void clock_join(Cluster *cluster, Clock *into, const Clock *from) {
    widen(cluster, into, from->count);
    for (int agent = 0; agent < from->count; agent++) {
        into->items[agent].seen = later(into->items[agent].seen, from->items[agent].seen);
        into->items[agent].fenced = later(into->items[agent].fenced, from->items[agent].fenced);
    }
}

void clock_advance(Cluster *cluster, Clock *clock, Stamp stamp) {
    widen(cluster, clock, stamp.agent + 1);
    clock->items[stamp.agent].seen = later(clock->items[stamp.agent].seen, stamp.time);
}

/* Time stands still at its limit, after which races are missed and none is invented. */
static void tick(Warp *warp) {
    warp->now += warp->now < IN_FLIGHT - 1;
}

void order_release(Warp *warp, Clock *into) {
    clock_join(warp->cluster, into, &warp->clock);
    clock_advance(warp->cluster, into, stamp_of(warp));
    tick(warp);
}

void order_acquire(Warp *warp, const Clock *from) {
    clock_join(warp->cluster, &warp->clock, from);
}

void order_release_in_scope(Warp *warp, const Op *op) {
    order_release(warp, &warp->cluster->fences);
    if (!(op->flags & (FLAG_CTA | FLAG_CLUSTER)))
        order_publish(warp->cluster);
}

void order_observe_grid(Warp *warp) {
    widen(warp->cluster, &warp->clock, warp->agent + 1);
    warp->clock.items[GRID_AGENT].seen = 1;
}

void order_sync_lanes(Warp *warp) {
    clock_advance(warp->cluster, &warp->clock, stamp_of(warp));
    tick(warp);
}

void order_fence_proxy(Warp *warp) {
    widen(warp->cluster, &warp->clock, warp->agent + 1);
    FOR_EACH (Tick, each, warp->clock)
        each->fenced = later(each->fenced, each->seen);
    warp->clock.items[warp->agent].fenced = warp->now;
    tick(warp);
}

void order_fence_as(Warp *warp, int agent) {
    clock_advance(warp->cluster, &warp->clock, (Stamp){agent, warp->now});
    tick(warp);
}

void order_oblige(Cluster *cluster, Block *block, Stamp stamp, const Op *op) {
    FOR_EACH (Obligation, obligation, block->obligations) {
        if (obligation->stamp.agent == stamp.agent) {
            *obligation = (Obligation){stamp, op};
            return;
        }
    }
    VEC_PUSH(&cluster->arena, &block->obligations, (Obligation){stamp, op});
}

void order_exit(Warp *warp, const Op *op) {
    Block *block = warp->block;
    Stamp counted = warp->counted_copy.stamp;
    int lane = warp->copies.count ? warp->copies.items[0].lane : warp->counted_copy.lane;
    if (warp->copies.count || clock_at(&warp->clock, counted.agent).seen < counted.time)
        fault(warp, op, (unsigned)lane, CUDA_ERROR_LAUNCH_FAILED,
              "the thread exits before it has waited for its cp.async, which may then write to "
              "another block's shared memory");
    order_release(warp, &block->departed);
    if (block->living_warps)
        return;
    FOR_EACH (Obligation, obligation, block->obligations)
        if (clock_at(&block->departed, obligation->stamp.agent).seen < obligation->stamp.time)
            fault(warp, op, 0, CUDA_ERROR_LAUNCH_FAILED,
                  "the block exits while its shared memory may still be in use\n"
                  "  by %s, which nothing has waited for",
                  describe_op(warp->cluster, obligation->op));
}
