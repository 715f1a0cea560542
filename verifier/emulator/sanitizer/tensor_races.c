/* Each cell of tensor memory remembers its last write and its last few reads. */
#include "verifier/emulator/sanitizer/tensor_races.h"

TensorAccess issue_tensor_access(Warp *warp, const Op *op, unsigned lane, TensorUnit unit) {
    AsyncQueue *queue = &warp->tensor_units[unit];
    queue->issuers |= 1U << lane;
    Stamp done = {order_agent(warp, op, &queue->agent), queue->committed + 1};
    return (TensorAccess){op, warp, done, warp->now, .unit = unit, .lane = lane};
}

Stamp close_tensor_group(Warp *warp, LaneMask lanes, TensorUnit unit) {
    AsyncQueue *queue = &warp->tensor_units[unit];
    return lanes & queue->issuers ? (Stamp){queue->agent, ++queue->committed} : (Stamp){0, 0};
}

void fence_before_thread_sync(Warp *warp, const Op *op) {
    order_fence_as(warp, order_agent(warp, op, &warp->tensor_fence_agent));
}

void fence_after_thread_sync(Warp *warp) {
    clock_join(warp->cluster, &warp->tensor_clock, &warp->clock);
}

static TensorCell *cell_at(const TensorMemory *memory, int lane, int column) {
    return &memory->cells[lane / CELL_LANES * TENSOR_COLUMNS + column];
}

void sanitizer_allocate_columns(TensorMemory *memory, int column, int columns) {
    memset(memory->poison[column], 0xff, (size_t)columns * sizeof *memory->poison);
    for (int lane = 0; lane < TENSOR_LANES; lane += CELL_LANES)
        memset(cell_at(memory, lane, column), 0, (size_t)columns * sizeof(TensorCell));
}

static bool has_seen(const Clock *clock, Stamp stamp) {
    return stamp.time <= clock_at(clock, stamp.agent).seen;
}

static bool is_pipeline(const TensorAccess *earlier, const TensorAccess *later) {
    if (earlier->unit != UNIT_CORE || later->unit != UNIT_CORE)
        return false;
    return later->warp->cluster->launch->waivers & WAIVE_TCGEN05_PIPELINE ||
           (later->accumulator &&
            (!earlier->accumulator || earlier->accumulator == later->accumulator));
}

static const char *missing_completion(const TensorAccess *earlier) {
    static const char *const words[] = {
        [UNIT_CORE] = "tensor-memory race: nothing has waited for a tcgen05.commit of",
        [UNIT_LOAD] = "tensor-memory race: no tcgen05.wait::ld is known to have ended",
        [UNIT_STORE] = "tensor-memory race: no tcgen05.wait::st is known to have ended"};
    return words[earlier->unit];
}

/* NULL, or what an access lacks, in words that the earlier access follows. */
static const char *missing_order(const TensorAccess *earlier, const TensorAccess *later) {
    const Warp *warp = later->warp;
    bool is_own = earlier->warp == warp, is_done = has_seen(&warp->clock, earlier->done);
    if (is_own && earlier->lane == later->lane && is_pipeline(earlier, later))
        return NULL;
    if (!is_done && !(is_pipeline(earlier, later) &&
                      has_seen(&warp->clock, (Stamp){earlier->warp->agent, earlier->issued})))
        return missing_completion(earlier);
    if (warp->cluster->launch->waivers & WAIVE_TCGEN05_FENCES ||
        (is_own && earlier->unit != UNIT_CORE))
        return NULL;
    Stamp fenced = earlier->done;
    if (!is_done || earlier->unit != UNIT_CORE) {
        fenced = (Stamp){earlier->warp->tensor_fence_agent, earlier->issued};
        if (!fenced.agent || !has_seen(&warp->clock, fenced))
            return "missing tcgen05.fence::before_thread_sync: none has come after";
    }
    return has_seen(&warp->tensor_clock, fenced) ? NULL
                                                 : "missing tcgen05.fence::after_thread_sync: none "
                                                   "has come since this thread learnt of";
}

static _Noreturn void report(const TensorAccess *later, const char *lack,
                             const TensorAccess *earlier, int lane, int column) {
    fault(later->warp, later->op, later->lane, CUDA_ERROR_LAUNCH_FAILED,
          "%s\n  the access to lane %d, column %d by warp %d of the block of rank %d at %s", lack,
          lane, column, earlier->warp->index, earlier->warp->block->rank,
          describe_op(later->warp->cluster, earlier->op));
}

static void check_pair(const TensorAccess *earlier, const TensorAccess *later, int lane,
                       int column) {
    const char *lack = earlier->op ? missing_order(earlier, later) : NULL;
    if (lack)
        report(later, lack, earlier, lane, column);
}

/* With no place to spare a read displaces another, so that a race may be missed. */
static void remember_read(TensorCell *cell, const TensorAccess *read) {
    int place = READERS - 1;
    for (int i = READERS - 1; i >= 0; i--)
        if (!cell->reads[i].op || cell->reads[i].done.agent == read->done.agent)
            place = i;
    cell->reads[place] = *read;
}

void touch_tensor_memory(const TensorAccess *access, TensorRegion region, bool writes) {
    for (int lane = region.lane; lane < region.lane + region.lanes; lane += CELL_LANES) {
        for (int column = region.column; column < region.column + region.columns; column++) {
            TensorCell *cell = cell_at(region.block->tensor_memory, lane, column);
            check_pair(&cell->write, access, lane, column);
            for (int i = 0; writes && i < READERS; i++) {
                check_pair(&cell->reads[i], access, lane, column);
                cell->reads[i].op = NULL;
            }
            if (writes)
                cell->write = *access;
            else
                remember_read(cell, access);
        }
    }
}

void check_tensor_free(Warp *warp, const Op *op, TensorRegion region) {
    bool may_skip_wait = warp->cluster->launch->waivers & WAIVE_LAST_WAITS;
    for (int lane = 0; lane < TENSOR_LANES; lane += CELL_LANES) {
        for (int column = region.column; column < region.column + region.columns; column++) {
            const TensorCell *cell = cell_at(region.block->tensor_memory, lane, column);
            for (int i = -1; i < READERS; i++) {
                const TensorAccess *earlier = i < 0 ? &cell->write : &cell->reads[i];
                if (earlier->op && !has_seen(&warp->clock, earlier->done) &&
                    !(earlier->unit == UNIT_LOAD && may_skip_wait &&
                      has_seen(&warp->clock, (Stamp){earlier->warp->agent, earlier->issued})))
                    report(&(TensorAccess){.op = op, .warp = warp}, missing_completion(earlier),
                           earlier, lane, column);
            }
        }
    }
}
