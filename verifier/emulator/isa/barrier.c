/* Barriers of a warp, a block and a cluster; fences; and setmaxnreg.
 *
 * A block's barrier counts warps. Lanes wait in `at_barrier` until all of their warp's are there,
 * and then the warp arrives. Hardware lets a barrier of the whole block go on without threads that
 * have exited, and so does the emulator, but the sanitizer reports it. */
#include "verifier/emulator/isa/memory.h"

enum { BARRIER_NUMBER, THREAD_COUNT, VOTE };
enum { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_POPC, BARRIER_AND, BARRIER_OR };

/* ---- bar.warp.sync, which may pair with another at a different op */

static const Op *op_before(const Warp *warp, unsigned lane) {
    return &warp->cluster->ops[warp->lane_pc[lane] - 1];
}

static void release_synced_lanes(Warp *warp) {
    LaneMask done = 0;
    FOR_LANES (lane, warp->syncing)
        if (!(input(warp, op_before(warp, lane), 0, lane) & warp->alive & ~warp->syncing))
            done |= 1U << lane;
    warp->syncing &= ~done;
    warp->ready |= done;
    if (done && sanitizing(warp))
        order_sync_lanes(warp);
}

static void run_warp_sync(Warp *warp, const Op *op, LaneMask mask) {
    (void)op;
    if (mask != warp->alive) {
        warp_park(warp, mask, warp->pc, &warp->syncing);
        release_synced_lanes(warp);
    } else if (sanitizing(warp)) {
        order_sync_lanes(warp);
    }
}

/* ---- A block's barriers */

static void leave_barrier(Warp *warp, const Barrier *barrier) {
    FOR_LANES (lane, barrier->voters ? warp->at_barrier : 0) {
        const Op *op = op_before(warp, lane);
        if (op->out_count)
            output(warp, op, 0, lane,
                   op->mode == BARRIER_POPC  ? (uint64_t)barrier->votes
                   : op->mode == BARRIER_AND ? barrier->votes == barrier->voters
                                             : barrier->votes != 0);
    }
    if (sanitizing(warp))
        order_acquire(warp, &barrier->clock);
    warp->ready |= warp->at_barrier;
    warp->at_barrier = 0;
    warp->barrier = -1;
}

static void open_if_full(Warp *warp, int number) {
    Block *block = warp->block;
    Barrier *barrier = &block->barriers[number];
    if (!barrier->arrived ||
        barrier->arrived < (barrier->expected ? barrier->expected : block->living_warps))
        return;
    for (Warp *each = block->warps; each < block->warps + warp->cluster->warps_per_block; each++) {
        if (each->barrier != number)
            continue;
        if (sanitizing(warp) && !barrier->expected && block->lost_threads)
            fault(each, barrier->first, first_lane(each->alive), CUDA_ERROR_LAUNCH_FAILED,
                  "divergent barrier: it is for the whole block, but some threads have exited");
        leave_barrier(each, barrier);
    }
    barrier->clock.count = 0;
    *barrier = (Barrier){.clock = barrier->clock};
}

static void check_arrival(Warp *warp, const Op *op, unsigned lane, const Barrier *barrier,
                          uint64_t threads) {
    if (threads % WARP_SIZE || threads > (uint64_t)warp->cluster->warps_per_block * WARP_SIZE)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "a barrier cannot wait for %llu threads in this block", (unsigned long long)threads);
    if (!barrier->arrived || !sanitizing(warp))
        return;
    if (barrier->warps >> (warp - warp->block->warps) & 1)
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "divergent barrier: the warp arrives twice before the barrier opens, first at %s",
              describe_op(warp->cluster, barrier->first));
    int all = warp->cluster->warps_per_block, expected = (int)threads / WARP_SIZE;
    if ((expected ? expected : all) != (barrier->expected ? barrier->expected : all))
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "divergent barrier: another warp gave it a different count of threads, at %s",
              describe_op(warp->cluster, barrier->first));
    if (!threads && op != barrier->first && op->flags & barrier->first->flags & FLAG_ALIGNED)
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "divergent barrier: it is .aligned, but another warp waits in a different one, at %s",
              describe_op(warp->cluster, barrier->first));
}

/* All the warp's living lanes have come to a barrier, the given one by way of `op`. */
static void arrive(Warp *warp, const Op *op, unsigned lane) {
    uint64_t number = input(warp, op, BARRIER_NUMBER, lane);
    uint64_t threads = input(warp, op, THREAD_COUNT, lane);
    if (number >= BARRIERS_PER_BLOCK)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier number %llu",
              (unsigned long long)number);
    Barrier *barrier = &warp->block->barriers[number];
    check_arrival(warp, op, lane, barrier, threads);
    if (!barrier->arrived++)
        barrier->first = op;
    barrier->expected = (int)threads / WARP_SIZE;
    barrier->warps |= 1U << (warp - warp->block->warps);
    FOR_LANES (voter, op->out_count ? warp->at_barrier : 0) {
        barrier->votes += (int)input(warp, op_before(warp, voter), VOTE, voter);
        barrier->voters++;
    }
    if (sanitizing(warp))
        order_release(warp, &barrier->clock);
    warp->barrier = op->mode == BARRIER_ARRIVE ? -1 : (int)number;
    warp->cluster->moved = true;
    open_if_full(warp, (int)number);
}

static void arrive_if_all_here(Warp *warp) {
    if (warp->alive && warp->at_barrier == warp->alive && warp->barrier < 0)
        arrive(warp, op_before(warp, first_lane(warp->alive)), first_lane(warp->alive));
}

static void run_barrier(Warp *warp, const Op *op, LaneMask mask) {
    if (op->mode == BARRIER_ARRIVE) {
        arrive(warp, op, first_lane(mask));
        return;
    }
    warp_park(warp, mask, warp->pc, &warp->at_barrier);
    arrive_if_all_here(warp);
}

/* ---- The cluster's barrier */

static void open_cluster_if_full(Cluster *cluster) {
    for (int rank = 0; rank < cluster->block_count; rank++)
        for (int index = 0; index < cluster->warps_per_block; index++)
            if (cluster->blocks[rank].warps[index].alive &&
                cluster->blocks[rank].warps[index].cluster_phase == cluster->phase)
                return;
    cluster->arrived = 0;
    cluster->phase++;
    clock_join(cluster, &cluster->last_phase, &cluster->arrivals);
}

static void run_cluster_arrive(Warp *warp, const Op *op, LaneMask mask) {
    Cluster *cluster = warp->cluster;
    if (warp->cluster_phase++ != cluster->phase)
        fault(warp, op, first_lane(mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "divergent barrier: the warp arrives at the cluster's barrier twice in one phase");
    if (sanitizing(warp))
        order_release(warp, &cluster->arrivals);
    cluster->arrived++;
    cluster->moved = true;
    open_cluster_if_full(cluster);
}

static void run_cluster_wait(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    if (!warp->cluster_phase || warp->cluster_phase != warp->cluster->phase)
        warp_retry(warp, op);
    else if (sanitizing(warp))
        order_acquire(warp, &warp->cluster->last_phase);
}

void barriers_after_exit(Warp *warp) {
    release_synced_lanes(warp);
    arrive_if_all_here(warp);
    for (int number = 0; !warp->alive && number < BARRIERS_PER_BLOCK; number++)
        open_if_full(warp, number);
    if (warp->cluster->arrived)
        open_cluster_if_full(warp->cluster);
}

static void decode_cluster_barrier(Decoder *decoder) {
    need_target(decoder, 90, 78);
    bool waits = need_one(decoder, "arrive|wait");
    take(decoder, waits ? "acquire" : "release|relaxed");
    take(decoder, "aligned");
    decoder->op.gathering = GATHER_LIVING;
    emit(decoder, waits ? run_cluster_wait : run_cluster_arrive);
}

static void decode_block_barrier(Decoder *decoder) {
    Op *op = &decoder->op;
    take(decoder, "cta");
    op->mode = need_one(decoder, "sync|arrive|red");
    int reduces = op->mode == BARRIER_POPC;
    op->mode += reduces ? need_one(decoder, "popc|and|or") : 0;
    if (take(decoder, "aligned") || ptx_is(decoder->instruction, "bar"))
        op->flags |= FLAG_ALIGNED;
    if (op->flags & FLAG_ALIGNED || op->mode == BARRIER_ARRIVE)
        op->gathering = GATHER_LIVING;

    int least = 1 + 2 * reduces;
    need_operands(decoder, least + (op->mode == BARRIER_ARRIVE), least + 1);
    add_input(decoder, operand(decoder, reduces), PTX_U32, STEERS);
    if (operand_count(decoder) > least)
        add_input(decoder, operand(decoder, reduces + 1), PTX_U32, STEERS);
    else
        push_input(decoder, (Operand){.bits = 32});
    if (reduces) {
        add_input(decoder, operand(decoder, operand_count(decoder) - 1), PTX_PRED, STEERS);
        add_output(decoder, operand(decoder, 0),
                   need_type(decoder, op->mode == BARRIER_POPC ? "u32" : "pred"), PLAIN);
    }
    emit(decoder, run_barrier);
}

void decode_barrier(Decoder *decoder) {
    if (take(decoder, "cluster")) {
        decode_cluster_barrier(decoder);
    } else if (take(decoder, "warp")) {
        need_one(decoder, "sync");
        need_operands(decoder, 1, 1);
        add_input(decoder, operand(decoder, 0), PTX_U32, STEERS);
        emit(decoder, run_warp_sync);
    } else {
        decode_block_barrier(decoder);
    }
}

/* ---- Fences */

enum { FENCE_NOTHING, FENCE_MEMORY, FENCE_ASYNC_PROXY };

static void run_fence(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    if (op->mode == FENCE_ASYNC_PROXY && sanitizing(warp))
        order_fence_proxy(warp);
    if (op->mode != FENCE_MEMORY)
        return;
    __sync_fetch_and_add(&(int){0}, 0); /* a full fence, for blocks on other host threads */
    if (sanitizing(warp)) {
        order_acquire(warp, &warp->cluster->fences);
        order_release_in_scope(warp, op);
    }
}

void decode_fence(Decoder *decoder) {
    decoder->op.mode = FENCE_MEMORY;
    if (take(decoder, "proxy")) {
        bool is_async = need_one(decoder, "async|async::generic|alias|tensormap::generic") < 2;
        bool covers_shared =
            take_space(decoder, "global|shared::cta|shared::cluster") != PTX_GLOBAL;
        decoder->op.mode = is_async && covers_shared ? FENCE_ASYNC_PROXY : FENCE_NOTHING;
        if (is_async)
            need_target(decoder, 90, 80);
    } else if (take(decoder, "mbarrier_init")) {
        decoder->op.mode = FENCE_NOTHING;
    }
    take(decoder, "sc|acq_rel|acquire|release");
    take(decoder, "sync_restrict::shared::cta|sync_restrict::shared::cluster");
    take(decoder, "cta|cluster|gpu|gl|sys");
    emit(decoder, run_fence);
}

/* A grid starts only when the one before it has ended, so there is nothing to wait for. */
void decode_griddepcontrol(Decoder *decoder) {
    need_target(decoder, 90, 78);
    need_one(decoder, "wait|launch_dependents");
    decoder->op.mode = FENCE_NOTHING;
    emit(decoder, run_fence);
}

/* ---- setmaxnreg: a warp that asks for more than the pool holds waits, maybe for ever */

static void run_setmaxnreg(Warp *warp, const Op *op, LaneMask mask) {
    int more = op->target - warp->register_limit;
    if (!warp->register_limit)
        return; /* ptxas drops it too, when it does not know how many there are to start with */
    if (op->mode ? more < 0 : more > 0)
        fault(warp, op, first_lane(mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the warp has %d registers, so it cannot %s them to %d", warp->register_limit,
              op->mode ? "raise" : "lower", op->target);
    if (more > warp->block->spare_registers) {
        warp_retry(warp, op);
        return;
    }
    warp->block->spare_registers -= more;
    warp->register_limit = op->target;
    warp->cluster->moved = true;
}

void decode_setmaxnreg(Decoder *decoder) {
    if (!decoder->image->suffix)
        decode_fail(decoder, "this needs a target such as sm_90a");
    decoder->op.mode = need_one(decoder, "dec|inc");
    need_one(decoder, "sync");
    need_one(decoder, "aligned");
    need_type(decoder, "u32");
    int64_t count = need_integer(decoder, operand(decoder, 0));
    if (count < 24 || count > 256 || count % 8)
        decode_fail(decoder, "the count must be a multiple of 8 from 24 to 256");
    decoder->op.target = (int)count;
    decoder->op.gathering = GATHER_ALL;
    emit(decoder, run_setmaxnreg);
}
