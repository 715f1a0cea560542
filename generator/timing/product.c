#include "generator/timing/product.h"

#include <math.h>
#include <stddef.h>

/* Instructions for each warp, as counted in the loops of ptxloom, Triton and CUTLASS. */
enum { ASYNC_LOOP = 47, WARP_LOOP = 28, SET_UP = 150 };
enum { PARTIAL_BYTES = 4, MMA_OPERATIONS = 2 * 16 * 8 * 32, WARP_VECTOR_BYTES = 512 };

static double at_least_one(int count) {
    return count ? count : 1;
}

static Demand describe_iteration(const ProductProblem *problem, const ProductSchedule *schedule) {
    double m = schedule->m, n = schedule->n, depth = (double)schedule->k * problem->operand_bytes;
    double warps = schedule->warps_m * schedule->warps_n;
    /* Rows beyond the matrix are filled with zeros, and not fetched. */
    double rows = (double)problem->m / ceil((double)problem->m / m);
    Demand demand = {.loaded_bytes = (rows + n) * depth};
    demand.operations[problem->pipe] = 2 * m * n * schedule->k;
    demand.fetched_bytes =
        (rows / at_least_one(schedule->cluster_n) + n / at_least_one(schedule->cluster_m)) * depth;
    if (schedule->has_async_mma) {
        /* Each MMA of 64 rows reads all of its columns of B. */
        demand.shared_bytes = (m * schedule->warps_n + n * ceil(m / 64)) * depth;
        demand.instructions = ASYNC_LOOP * (warps + 1);
        return demand;
    }
    demand.shared_bytes = (m * (schedule->warps_n + 1) + n * (schedule->warps_m + 1)) * depth;
    demand.instructions = 2 * m * n * depth / MMA_OPERATIONS +
                          (demand.shared_bytes + (m + n) * depth) / WARP_VECTOR_BYTES +
                          WARP_LOOP * warps;
    demand.barriers = 1;
    return demand;
}

/* For one of the `parts` that share a tile, on average. */
static Demand describe_tile(const ProductProblem *problem, const ProductSchedule *schedule,
                            double parts) {
    double area = (double)schedule->m * schedule->n, warps = schedule->warps_m * schedule->warps_n;
    double live = (double)problem->m / ceil((double)problem->m / schedule->m) * schedule->n;
    bool is_by_pass = parts > 1 && schedule->join == JOIN_BY_PASS && !schedule->is_stream_k;
    double finished = is_by_pass ? 0 : 1 / parts, handed_on = 1 - finished;
    Demand demand = {
        .instructions =
            SET_UP * warps + area / 32 * (2 + finished * problem->epilogue_instructions),
        .special_instructions = area / 32 * finished * problem->epilogue_specials,
        .shared_bytes = finished * area * problem->result_bytes * (schedule->has_async_mma ? 1 : 2),
        .stored_bytes = schedule->has_async_mma ? 0 : finished * live * problem->result_bytes,
        .barriers = 2};
    double partial = handed_on * live * PARTIAL_BYTES;
    if (schedule->join == JOIN_IN_CLUSTER && !schedule->is_stream_k) {
        demand.loaded_bytes = partial;
        demand.shared_bytes += 2 * partial;
        demand.waits = parts > 1;
    } else {
        demand.stored_bytes += partial;
        demand.loaded_bytes = demand.fetched_bytes = is_by_pass ? 0 : partial;
        /* The flag, the part, and the fence before the next flag. */
        demand.waits = is_by_pass ? 0 : 3 * handed_on;
    }
    return demand;
}

double estimate_streaming(const Machine *machine, double loaded_bytes, double stored_bytes,
                          double dram_bytes, bool is_dependent) {
    enum { THREADS = 256, BLOCK_BYTES = THREADS * 64 };
    double blocks = ceil(fmax(loaded_bytes, stored_bytes) / BLOCK_BYTES);
    LaunchShape launch = {
        (int64_t)blocks,    &(BlockWork){.units[PHASE_TILE] = 1}, 1,
        .threads = THREADS, .is_dependent = is_dependent,         .unique_bytes = dram_bytes};
    launch.demands[PHASE_TILE] = (Demand){.instructions = 60 * THREADS / 32.0,
                                          .loaded_bytes = loaded_bytes / fmax(blocks, 1),
                                          .fetched_bytes = loaded_bytes / fmax(blocks, 1),
                                          .stored_bytes = stored_bytes / fmax(blocks, 1),
                                          .waits = 1};
    return estimate_launch(machine, &launch, NULL).seconds;
}

static LaunchShape describe_block(const ProductProblem *problem, const ProductSchedule *schedule) {
    int threads = 32 * schedule->warps_m * schedule->warps_n;
    int accumulators = schedule->m * schedule->n / threads;
    int cluster = (int)(at_least_one(schedule->cluster_m) * at_least_one(schedule->cluster_n) *
                        (schedule->join == JOIN_IN_CLUSTER ? at_least_one(schedule->splits) : 1));
    return (LaunchShape){
        .work_count = 1,
        .demands[PHASE_PIPELINE] = describe_iteration(problem, schedule),
        .threads = threads,
        .shared_bytes =
            (schedule->m + schedule->n) * schedule->k * problem->operand_bytes * schedule->stages,
        .registers =
            (int)fmin(255, schedule->has_async_mma ? accumulators + 40 : 1.5 * accumulators + 36),
        .cluster = cluster,
        .stages = schedule->stages,
        .has_async_mma = schedule->has_async_mma,
        .overlaps_vector_work = schedule->has_async_mma,
        .overlaps_epilogue = schedule->overlaps_epilogue};
}

static double whole_clusters(int64_t length, int tile, int cluster) {
    return ceil(ceil((double)length / tile) / at_least_one(cluster)) * at_least_one(cluster);
}

Estimate estimate_product(const Machine *machine, const ProductProblem *problem,
                          const ProductSchedule *schedule) {
    double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    double rows = whole_clusters(problem->m, schedule->m, schedule->cluster_m);
    double columns = whole_clusters(problem->n, schedule->n, schedule->cluster_n);
    if (rows * columns == 0)
        return (Estimate){.limit = LIMIT_LAUNCH, .balance = 1, .slowdown = 1};
    double steps = ceil(k / schedule->k), parts = fmax(1, fmin(schedule->splits, steps));
    LaunchShape launch = describe_block(problem, schedule);
    double slots = fmax(1, (double)concurrent_blocks(machine, &launch));
    double units = rows * columns * parts, blocks = units, each = 1,
           iterations = ceil(steps / parts);
    if (schedule->is_stream_k && fmod(units, slots) != 0) {
        /* Each block's share ends inside one tile, and so makes one more part. */
        blocks = fmin(slots, fmax(units, floor(units * steps / 8)));
        iterations = ceil(units * steps / blocks);
        parts = blocks > units || units > slots ? (units + blocks) / units : 1;
        each = parts > 1 ? ceil(units / blocks) + 1 : 1;
    } else if (schedule->is_persistent && units > slots) {
        /* The busiest blocks decide, and as many of them run as do all the work. */
        each = ceil(units / slots);
        blocks = ceil(units / each);
        iterations *= each;
    }
    launch.blocks = (int64_t)blocks;
    launch.work = &(BlockWork){{[PHASE_PIPELINE] = iterations, [PHASE_TILE] = each}};
    launch.demands[PHASE_TILE] = describe_tile(problem, schedule, parts);
    double result = m * n * problem->result_bytes, partials = parts * m * n * PARTIAL_BYTES;
    launch.unique_bytes = (m + n) * k * problem->operand_bytes + result;
    double depth = k * problem->operand_bytes;
    launch.panels = (Panels){rows, columns, schedule->band ? schedule->band : rows,
                             m / rows * depth, n / columns * depth};
    bool has_pass = parts > 1 && schedule->join == JOIN_BY_PASS && !schedule->is_stream_k;
    double spilled = has_pass ? fmax(0, partials - machine->l2_mib * 0x1p19) : 0;
    launch.unique_bytes += spilled;
    Estimate estimate = estimate_launch(machine, &launch, NULL);
    if (has_pass)
        estimate.seconds +=
            estimate_streaming(machine, partials, result, spilled, schedule->has_async_mma);
    /* In one wave the parts all end together, so each waits for the whole chain before it. */
    if (parts > 2 && schedule->join == JOIN_IN_ORDER && !schedule->is_stream_k)
        estimate.seconds += (parts - 2) * estimate.phases[PHASE_TILE].cycles / machine->clock;
    return estimate;
}
