/* A launch: host threads take clusters in order from a counter, and run each to its end. When
 * several fail, the report is that of the first in the grid, however many threads there are.
 *
 * A kernel with cluster launch control may cancel clusters that have not started. So only as many
 * as the device has multiprocessors for come from the counter, and each other one waits behind one
 * of those. Which clusters are cancelled then does not depend on the host. */
#include "verifier/emulator/execution/execution.h"
#include "verifier/emulator/sanitizer/tensor_races.h"

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* Rounds of polling in which nothing else happens, before it counts as a deadlock. */
enum { IDLE_ROUNDS = 1000, MAX_HOST_THREADS = 256 };

typedef struct Grid {
    const Launch *launch;
    uint64_t last_cluster;
    uint64_t cluster_count; /* of those that are to run, which `next` counts */
    bool has_queues;        /* of the others, behind those */
    _Atomic uint64_t next;
    pthread_mutex_t lock; /* for the rest, and for the launch's costs */
    uint64_t failed_cluster;
    Report *report;
} Grid;

/* Cuts a cluster's storage out of one allocation. With no base it only measures. */
typedef struct Carver {
    uint8_t *base;
    size_t used;
} Carver;

static void *carve(Carver *carver, size_t count, size_t item_bytes) {
    void *part = carver->base && count ? carver->base + carver->used : NULL;
    carver->used += (count * item_bytes + 63) / 64 * 64;
    return part;
}

static Warp carve_warp(Carver *carver, const Launch *launch) {
    const Program *program = launch->program;
    size_t slots = (size_t)program->slot_count, watched = launch->sanitize ? slots : 0;
    Warp warp = {.registers = carve(carver, slots, sizeof(Lanes))};
    warp.local = carve(carver, (size_t)program->stack_bytes, 2 * (size_t)WARP_SIZE);
    warp.poison = carve(carver, watched, sizeof(Lanes));
    warp.tainted = carve(carver, watched, sizeof(LaneMask));
    warp.origin = carve(carver, watched, sizeof(int));
    warp.wgmma_uses = carve(carver, program->uses_wgmma ? watched : 0, sizeof(WgmmaUse));
    return warp;
}

static void carve_cluster(Carver *carver, Cluster *cluster) {
    const Launch *launch = cluster->launch;
    size_t watched = launch->sanitize ? cluster->shared_shadow : 0;
    cluster->costs =
        carve(carver, launch->costs ? (size_t)launch->program->ops.count : 0, sizeof(Cost));
    cluster->blocks = carve(carver, (size_t)cluster->block_count, sizeof(Block));
    for (int rank = 0; rank < cluster->block_count; rank++) {
        Block block = {.warps = carve(carver, (size_t)cluster->warps_per_block, sizeof(Warp))};
        block.shared = carve(carver, cluster->shared_shadow, 2);
        block.grains = carve(carver, GRAINS, sizeof(Grain));
        for (int grain = 0; grain < GRAINS; grain++) {
            Cell *cells = carve(carver, watched >> grain_shift(grain), sizeof(Cell));
            bool *is_split = carve(carver, watched >> grain_shift(grain), sizeof(bool));
            if (carver->base)
                block.grains[grain] = (Grain){cells, is_split};
        }
        bool has_tensor_memory = launch->program->uses_tensor_memory;
        block.tensor_memory = carve(carver, has_tensor_memory, sizeof(TensorMemory));
        TensorCell *cells = carve(carver, has_tensor_memory && launch->sanitize ? TENSOR_CELLS : 0,
                                  sizeof(TensorCell));
        if (block.tensor_memory)
            block.tensor_memory->cells = cells;
        for (int index = 0; index < cluster->warps_per_block; index++) {
            Warp warp = carve_warp(carver, launch);
            if (carver->base)
                block.warps[index] = warp;
        }
        if (carver->base)
            cluster->blocks[rank] = block;
    }
}

/* What stays the same from one cluster to the next. */
static void prepare_warp(const Cluster *cluster, Warp *warp, int rank) {
    const Program *program = cluster->launch->program;
    memset(warp->registers, 0, FIXED_SLOTS * sizeof(Lanes));
    FOR_EACH (Constant, constant, program->constants)
        FOR_ALL_LANES (lane)
            warp->registers[constant->slot].at[lane] =
                constant->value + (constant->is_shared_address ? (uint32_t)rank << RANK_SHIFT : 0);
    if (warp->tainted)
        memset(warp->tainted, 0, (size_t)program->slot_count * sizeof(LaneMask));
}

/* Returns the storage, to be freed, or NULL if there is none to be had. */
static void *prepare_cluster(Cluster *cluster, const Launch *launch) {
    *cluster = (Cluster){.launch = launch, .ops = launch->program->ops.items};
    cluster->block_count = (int)(launch->cluster[0] * launch->cluster[1] * launch->cluster[2]);
    cluster->warps_per_block =
        (int)(launch->block[0] * launch->block[1] * launch->block[2] + WARP_SIZE - 1) / WARP_SIZE;
    cluster->shared_start = (uint32_t)launch->program->shared_start;
    cluster->shared_end = cluster->shared_start + (uint32_t)launch->program->static_shared_bytes +
                          launch->dynamic_shared_bytes;
    cluster->shared_shadow = (cluster->shared_end | 63) + 1;
    if (launch->program->uses_reserved_shared) {
        cluster->reserved_start = cluster->shared_shadow + RESERVED_SHARED_BYTES;
        cluster->shared_shadow = cluster->reserved_start + RESERVED_SHARED_BYTES;
    }
    Carver carver = {0};
    carve_cluster(&carver, cluster);
    char *storage = malloc(carver.used + 64);
    if (!storage)
        return NULL;
    carver = (Carver){.base = (void *)(storage + (0 - (uintptr_t)storage) % 64)};
    carve_cluster(&carver, cluster);
    if (cluster->costs)
        memset(cluster->costs, 0, (size_t)launch->program->ops.count * sizeof(Cost));
    for (int rank = 0; rank < cluster->block_count; rank++)
        for (int index = 0; index < cluster->warps_per_block; index++)
            prepare_warp(cluster, &cluster->blocks[rank].warps[index], rank);
    return storage;
}

static void start_warp(Cluster *cluster, Block *block, int index) {
    const Launch *launch = cluster->launch;
    const Program *program = launch->program;
    int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
    Warp *warp = &block->warps[index];
    *warp = (Warp){.registers = warp->registers,
                   .local = warp->local,
                   .poison = warp->poison,
                   .tainted = warp->tainted,
                   .origin = warp->origin,
                   .wgmma_uses = warp->wgmma_uses,
                   .block = block,
                   .cluster = cluster,
                   .index = index,
                   .barrier = -1,
                   .register_limit = program->registers};
    warp->alive = warp->ready = (LaneMask)low_bits(threads - index * WARP_SIZE);
    memset(&warp->registers[SLOT_FRAME], 0, sizeof(Lanes));
    memset(&warp->registers[SLOT_TAKEN], 0, sizeof(Lanes));
    FOR_EACH (Slot, slot, program->unwritten)
        memset(&warp->registers[*slot], 0xff, sizeof(Lanes));
    FOR_EACH (SpecialRegister, special, program->specials)
        special_register_fill(warp, special);
    if (warp->tainted)
        sanitizer_start_warp(warp);
}

static void split_index(uint64_t index, const uint32_t extents[3], uint32_t position[3]) {
    for (int axis = 0; axis < 3; index /= extents[axis++])
        position[axis] = (uint32_t)(index % extents[axis]);
}

static void start_block(Cluster *cluster, int rank) {
    const Launch *launch = cluster->launch;
    Block *block = &cluster->blocks[rank];
    *block = (Block){.warps = block->warps,
                     .shared = block->shared,
                     .grains = block->grains,
                     .tensor_memory = block->tensor_memory,
                     .rank = rank,
                     .living_warps = cluster->warps_per_block};
    split_index((uint64_t)rank, launch->cluster, block->id);
    for (int axis = 0; axis < 3; axis++)
        block->id[axis] += cluster->id[axis] * launch->cluster[axis];
    if (block->tensor_memory)
        block->tensor_memory->allocations = (TensorAllocations){0};
    /* All ones is NaN in every float type. */
    memset(block->shared + cluster->shared_start, 0xff,
           cluster->shared_shadow - cluster->shared_start);
    if (launch->sanitize)
        sanitizer_start_block(cluster, block);
    for (int index = 0; index < cluster->warps_per_block; index++)
        start_warp(cluster, block, index);
}

static void start_cluster(Cluster *cluster, uint64_t index) {
    cluster_position(cluster->launch, index, cluster->id);
    arena_release(&cluster->arena);
    cluster->arrived = 0;
    cluster->phase = 0;
    cluster->arrivals = cluster->last_phase = cluster->fences = (Clock){0};
    cluster->number = index;
    cluster->agent_count = GRID_AGENT + 1;
    for (int rank = 0; rank < cluster->block_count; rank++)
        start_block(cluster, rank);
}

/* Odd clusters run their warps from the last, so that a kernel meets both orders. */
static void run_cluster(Cluster *cluster, uint64_t index) {
    start_cluster(cluster, index);
    int warps = cluster->block_count * cluster->warps_per_block;
    for (int idle = 0; idle < IDLE_ROUNDS; idle = cluster->moved ? 0 : idle + 1) {
        LaneMask alive = 0;
        cluster->moved = false;
        for (int turn = 0; turn < warps; turn++) {
            int which = index & 1 ? warps - 1 - turn : turn;
            Block *block = &cluster->blocks[which / cluster->warps_per_block];
            Warp *warp = &block->warps[which % cluster->warps_per_block];
            warp_run(warp);
            alive |= warp->alive;
        }
        if (!alive)
            return;
    }
    fault_deadlock(cluster);
}

static void run_queue(const Grid *grid, Cluster *cluster, uint64_t first) {
    cluster->stride = grid->cluster_count;
    cluster->waiting = (grid->last_cluster - first) / cluster->stride;
    run_cluster(cluster, first);
    while (cluster->waiting) {
        cluster->waiting--;
        run_cluster(cluster, cluster->number + cluster->stride);
    }
}

static void run_out_of_memory(void *context) {
    Cluster *cluster = context;
    cluster->report =
        (Report){.code = CUDA_ERROR_OUT_OF_MEMORY, .words = "the host is out of memory"};
    longjmp(cluster->on_fault, 1);
}

static bool try_cluster(const Grid *grid, Cluster *cluster, uint64_t number) {
    if (setjmp(cluster->on_fault))
        return false;
    if (grid->has_queues)
        run_queue(grid, cluster, number);
    else
        run_cluster(cluster, number + 1 < grid->cluster_count ? number * grid->launch->sample_step
                                                              : grid->last_cluster);
    return true;
}

static void add_costs(const Cluster *cluster) {
    for (int i = 0; cluster->costs && i < cluster->launch->program->ops.count; i++) {
        Cost *total = &cluster->launch->costs[i], part = cluster->costs[i];
        total->executions += part.executions;
        total->sectors += part.sectors;
        total->least_sectors += part.least_sectors;
        total->wavefronts += part.wavefronts;
        total->bank_conflicts += part.bank_conflicts;
    }
}

static void *work(void *argument) {
    Grid *grid = argument;
    Cluster cluster;
    void *storage = prepare_cluster(&cluster, grid->launch);
    if (!storage)
        return NULL; /* The other threads may yet manage. */
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    ArenaHandler before = arena_set_handler((ArenaHandler){run_out_of_memory, &cluster});
    uint64_t index = atomic_fetch_add(&grid->next, 1);
    while (index < grid->cluster_count && try_cluster(grid, &cluster, index))
        index = atomic_fetch_add(&grid->next, 1);
    atomic_store(&grid->next, grid->cluster_count);
    arena_set_handler(before);
    fesetenv(&environment);

    pthread_mutex_lock(&grid->lock);
    if (index < grid->failed_cluster) {
        grid->failed_cluster = index;
        *grid->report = cluster.report;
    }
    add_costs(&cluster);
    pthread_mutex_unlock(&grid->lock);
    arena_release(&cluster.arena);
    free(storage);
    return NULL;
}

CUresult run_clusters(const Launch *launch, Report *report) {
    Grid grid = {.launch = launch, .cluster_count = 1, .report = report};
    pthread_mutex_init(&grid.lock, NULL);
    for (int axis = 0; axis < 3; axis++)
        grid.cluster_count *= launch->grid[axis] / launch->cluster[axis];
    grid.last_cluster = grid.cluster_count - 1;
    grid.cluster_count = grid.last_cluster / launch->sample_step +
                         (grid.last_cluster % launch->sample_step != 0) + 1;
    uint64_t resident = (uint64_t)launch->model->multiprocessors /
                        ((uint64_t)launch->cluster[0] * launch->cluster[1] * launch->cluster[2]);
    grid.has_queues = launch->program->cancels_clusters && launch->sample_step == 1 &&
                      resident < grid.cluster_count;
    if (grid.has_queues)
        grid.cluster_count = resident ? resident : 1;
    grid.failed_cluster = grid.cluster_count;
    report->code = CUDA_SUCCESS;

    pthread_t workers[MAX_HOST_THREADS];
    int count = 0;
    while (count + 1 < launch->host_threads && count < MAX_HOST_THREADS &&
           (uint64_t)count + 1 < grid.cluster_count &&
           !pthread_create(&workers[count], NULL, work, &grid))
        count++;
    work(&grid);
    while (count)
        pthread_join(workers[--count], NULL);
    pthread_mutex_destroy(&grid.lock);

    if (!atomic_load(&grid.next)) {
        report->code = CUDA_ERROR_OUT_OF_MEMORY;
        snprintf(report->words, sizeof report->words,
                 "the host has no memory for a block of kernel %s", launch->program->entry->name);
    }
    return report->code;
}
