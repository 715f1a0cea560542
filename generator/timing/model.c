#include "generator/timing/model.h"

#include <math.h>
#include <string.h>

enum { SCHEDULERS = 4, SPECIAL_LANES = 16, SHARED_BYTES_A_CYCLE = 128, EXACT_WAVES = 4 };

/* These were not fitted, since the measured times cannot tell them from the machines' constants. */
static const double lone_issue_cycles = 2; /* between one warp's instructions */
static const double store_cost = 2;        /* of a stored byte, in loaded ones */
/* p for vector work beside asynchronous MMAs, where the schedule overlaps them and where only other
 * warps do. */
static const double planned_overlap = 2, unplanned_overlap = 1.25;
static const double throttle = 0.45; /* power goes as about the square of the clock */
static const double burst_seconds = 1e-3;
static const double block_overlap = 3; /* p for blocks that fill each other's waits */
static const double dependent_launch_share = 0.4;

const char *limit_name(Limit limit) {
    static const char *const names[LIMIT_COUNT] = {
        "tensor cores",  "ALU",          "special functions",
        "shared memory", "SM bandwidth", "L2",
        "latency",       "DRAM",         "launch"};
    return names[limit];
}

void demand_add(Demand *sum, const Demand *demand, double scale) {
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        sum->operations[pipe] += scale * demand->operations[pipe];
    sum->instructions += scale * demand->instructions;
    sum->special_instructions += scale * demand->special_instructions;
    sum->shared_bytes += scale * demand->shared_bytes;
    sum->loaded_bytes += scale * demand->loaded_bytes;
    sum->fetched_bytes += scale * demand->fetched_bytes;
    sum->stored_bytes += scale * demand->stored_bytes;
    sum->waits += scale * demand->waits;
    sum->prefetches += scale * demand->prefetches;
    sum->barriers += scale * demand->barriers;
}

static double norm(double p, double a, double b) {
    double high = a > b ? a : b, low = a > b ? b : a;
    return low > 0 ? high * powf(1 + powf((float)(low / high), (float)p), (float)(1 / p)) : high;
}

/* Clusters of more than two leave some SMs of each GPC unused. */
static int usable_multiprocessors(const Machine *machine, int cluster) {
    int count = cluster > 2 ? machine->multiprocessors * 31 / 33 : machine->multiprocessors;
    return cluster > 1 && count >= cluster
               ? (count + (cluster > 2) * cluster / 2) / cluster * cluster
               : machine->multiprocessors;
}

int64_t concurrent_blocks(const Machine *machine, const LaunchShape *launch) {
    return (int64_t)usable_multiprocessors(machine, launch->cluster) *
           occupancy(machine, launch->threads, launch->shared_bytes, launch->registers).blocks;
}

/* ---- One block ---- */

typedef struct Model {
    const Machine *machine;
    const Behaviour *behaviour;
    const LaunchShape *launch;
    int multiprocessors; /* that get a block */
    int resident;
    double fetch_cost; /* the mean, of a byte */
    PhaseCost *phases;
} Model;

/* The seconds that the whole machine takes over some pipes' operations, at their peaks. */
static double pipe_seconds(const Machine *machine, const Demand *demand, Pipe first, Pipe last) {
    double seconds = 0;
    for (Pipe pipe = first; pipe <= last; pipe++)
        seconds += demand->operations[pipe] / machine->peaks.operations[pipe];
    return seconds;
}

static void find_busy_cycles(const Model *model, const Demand *demand, double *busy) {
    const Machine *machine = model->machine;
    const Behaviour *behaviour = model->behaviour;
    double sm_cycles = machine->clock * machine->multiprocessors;
    double stored = store_cost * demand->stored_bytes;
    busy[LIMIT_TENSOR_CORES] =
        pipe_seconds(machine, demand, PIPE_8_BIT, PIPE_TF32) * sm_cycles /
        (model->launch->has_async_mma ? behaviour->async_mma_share : behaviour->warp_mma_share);
    busy[LIMIT_ALU] = fmax(demand->instructions / SCHEDULERS,
                           pipe_seconds(machine, demand, PIPE_F32, PIPE_F64) * sm_cycles);
    busy[LIMIT_SPECIAL_FUNCTIONS] = demand->special_instructions * 32 / SPECIAL_LANES;
    busy[LIMIT_SHARED_MEMORY] = demand->shared_bytes / SHARED_BYTES_A_CYCLE;
    busy[LIMIT_SM_BANDWIDTH] = fmax(demand->loaded_bytes, stored) / behaviour->sm_bytes;
    busy[LIMIT_L2] = (model->fetch_cost * demand->fetched_bytes + stored) * model->multiprocessors /
                     behaviour->l2_bytes;
}

static double overlap_of_units(const Model *model) {
    return model->launch->has_async_mma ? model->behaviour->async_overlap
                                        : model->behaviour->warp_overlap;
}

/* The time that all the units need together, where `p` is for vector work beside the MMAs. */
static double combine_units(const Model *model, const double *busy, double p) {
    double units = overlap_of_units(model);
    double vector = norm(units, busy[LIMIT_ALU], busy[LIMIT_SPECIAL_FUNCTIONS]);
    double arithmetic = norm(p, busy[LIMIT_TENSOR_CORES], vector);
    double traffic = fmax(busy[LIMIT_SM_BANDWIDTH], busy[LIMIT_L2]);
    return norm(units, norm(units, arithmetic, busy[LIMIT_SHARED_MEMORY]), traffic);
}

static double overlap_of_vector_work(const Model *model) {
    if (!model->launch->has_async_mma)
        return model->behaviour->warp_vector_overlap;
    return model->launch->overlaps_vector_work ? planned_overlap : unplanned_overlap;
}

static PhaseCost cost_phase(const Model *model, Phase phase) {
    const Behaviour *behaviour = model->behaviour;
    const Demand *demand = &model->launch->demands[phase];
    PhaseCost cost = {0};
    find_busy_cycles(model, demand, cost.busy);
    /* A warp has one scheduler's quarter of each unit, and cannot issue in every cycle. */
    double alone[UNIT_COUNT], warps = ceil(model->launch->threads / 32.0);
    memcpy(alone, cost.busy, sizeof alone);
    alone[LIMIT_TENSOR_CORES] *= fmax(1, SCHEDULERS / warps);
    alone[LIMIT_SPECIAL_FUNCTIONS] *= fmax(1, SCHEDULERS / warps);
    alone[LIMIT_ALU] = fmax(alone[LIMIT_ALU], demand->instructions / warps * lone_issue_cycles);
    cost.cycles = combine_units(model, alone, overlap_of_vector_work(model));
    if (phase == PHASE_PIPELINE && demand->loaded_bytes > 0) {
        int in_flight = model->launch->stages - 1;
        cost.cycles = in_flight > 0 ? norm(overlap_of_units(model), cost.cycles,
                                           behaviour->latency / in_flight)
                                    : cost.cycles + behaviour->latency;
    }
    cost.cycles +=
        demand->waits * behaviour->latency + demand->barriers * behaviour->barrier_cycles;
    cost.cycles = norm(overlap_of_units(model), cost.cycles,
                       phase == PHASE_TILE ? 0 : fmin(demand->prefetches, 1) * behaviour->latency);
    return cost;
}

typedef struct BlockCost {
    double busy[UNIT_COUNT];
    double alone;     /* its cycles with the SM to itself */
    double saturated; /* what it adds to an SM that has plenty of other blocks to run */
} BlockCost;

static BlockCost cost_block(const Model *model, const BlockWork *work) {
    BlockCost cost = {0};
    double cycles[PHASE_COUNT], tiles = work->units[PHASE_TILE];
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        cycles[phase] = work->units[phase] * model->phases[phase].cycles;
        for (int unit = 0; unit < UNIT_COUNT; unit++)
            cost.busy[unit] += work->units[phase] * model->phases[phase].busy[unit];
    }
    double loop = cycles[PHASE_PIPELINE], rest = cycles[PHASE_LOOP] + cycles[PHASE_TILE];
    rest += loop > 0 ? tiles * model->behaviour->tile_cycles : 0;
    /* Nothing is left to hide the last tile's epilogue, or the first tile's first load. */
    double hidden = model->launch->overlaps_epilogue && tiles > 1 ? rest * (1 - 1 / tiles) : 0;
    cost.alone = norm(block_overlap, loop, hidden) + rest - hidden +
                 (loop > 0 ? model->behaviour->latency : 0);
    cost.saturated =
        fmin(cost.alone, combine_units(model, cost.busy, overlap_of_vector_work(model)));
    return cost;
}

/* The cycles that `count` such blocks take side by side. */
static double wave_cycles(double alone, double saturated, double count) {
    double p = block_overlap;
    return count > 1 ? pow(pow(alone, p) + (pow(count, p) - 1) * pow(saturated, p), 1 / p)
                     : count * alone;
}

/* ---- Dealing blocks to SMs ---- */

typedef struct Load {
    double blocks, alone, saturated; /* sums over its blocks */
    double longest;
} Load;

static void add_load(Load *load, const BlockCost *cost, double count) {
    load->blocks += count;
    load->alone += count * cost->alone;
    load->saturated += count * cost->saturated;
    load->longest = fmax(load->longest, count >= 1 ? cost->alone : 0);
}

static double load_cycles(const Model *model, const Load *load) {
    if (load->blocks <= 0)
        return 0;
    double alone = load->alone / load->blocks, saturated = load->saturated / load->blocks;
    double waves = floor(load->blocks / model->resident + 1e-9);
    return fmax(load->longest,
                waves * wave_cycles(alone, saturated, model->resident) +
                    wave_cycles(alone, saturated, fmax(0, load->blocks - waves * model->resident)));
}

static void deal_equal_blocks(const Model *model, const BlockCost *cost, double *cycles) {
    int64_t fewest = model->launch->blocks / model->multiprocessors;
    int64_t extra = model->launch->blocks % model->multiprocessors;
    Load loads[2] = {{0}};
    add_load(&loads[0], cost, (double)fewest);
    add_load(&loads[1], cost, (double)fewest + 1);
    double less = load_cycles(model, &loads[0]), more = extra ? load_cycles(model, &loads[1]) : 0;
    for (int i = 0; i < model->multiprocessors; i++)
        cycles[i] = i < extra ? more : less;
}

/* In a heap whose first load is the least. */
static void sift_down(Load *loads, int count, int at) {
    Load load = loads[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && loads[child + 1].alone < loads[child].alone;
        if (load.alone <= loads[child].alone)
            break;
        loads[at] = loads[child];
    }
    loads[at] = load;
}

/* The first wave goes round the SMs, and each later block to the one with the least to do. Of a
 * long launch only the last waves decide the imbalance, so those before them are spread evenly. */
static void deal_blocks(const Model *model, const BlockCost *mean, double *cycles) {
    const LaunchShape *launch = model->launch;
    int count = model->multiprocessors;
    int64_t wave = (int64_t)count * model->resident;
    int64_t exact = launch->work_count + EXACT_WAVES * wave;
    int64_t first = launch->blocks > exact
                        ? (launch->blocks - exact) / launch->work_count * launch->work_count
                        : 0;
    Load loads[MOST_MULTIPROCESSORS] = {{0}};
    for (int i = 0; i < count; i++)
        add_load(&loads[i], mean, (double)first / count);
    const BlockWork *costed = NULL;
    BlockCost cost = {0};
    bool is_heap = false;
    for (int64_t block = first; block < launch->blocks; block++) {
        const BlockWork *work = &launch->work[block % launch->work_count];
        bool is_new = !costed;
        for (Phase phase = 0; costed && phase < PHASE_COUNT; phase++)
            is_new |= work->units[phase] != costed->units[phase];
        cost = is_new ? cost_block(model, work) : cost;
        costed = work;
        if (block < wave) {
            add_load(&loads[block % count], &cost, 1);
            continue;
        }
        for (int i = count / 2; !is_heap && i >= 0; i--)
            sift_down(loads, count, i);
        is_heap = true;
        add_load(&loads[0], &cost, 1);
        sift_down(loads, count, 0);
    }
    for (int i = 0; i < count; i++)
        cycles[i] = load_cycles(model, &loads[i]);
}

/* ---- The whole device ---- */

/* How much of a working set is gone from the L2 by the time that it is used again. */
static double miss_share(const Model *model, double bytes) {
    double fill = bytes / (model->behaviour->l2_share * model->machine->l2_mib * 0x1p20);
    return fmin(1, fmax(0, fill - 0.5));
}

/* The tiles that run together share their panels. The columns' are read again by each band, and a
 * band's rows' by each wave. Over many waves blocks drift out of step, and then by each column. */
static double bytes_read_again(const Model *model) {
    const Panels *panels = &model->launch->panels;
    if (panels->rows * panels->columns <= 0)
        return 0;
    double wave = fmin((double)model->launch->blocks, model->multiprocessors * model->resident);
    double band = fmin(fmin(panels->band, panels->rows), wave);
    double rows = fmin(panels->rows, fmax(band, wave / panels->columns));
    double waves = (double)model->launch->blocks / wave;
    double drift = fmin(1, fmax(0, (waves - 2) / 16));
    double columns = pow(fmin(panels->columns, wave / rows), 1 - drift);
    double row_bytes = rows * panels->row_bytes,
           all_columns = panels->columns * panels->column_bytes;
    return (panels->rows / rows - 1) * all_columns * miss_share(model, all_columns + row_bytes) +
           (panels->columns / columns - 1) * panels->rows * panels->row_bytes *
               miss_share(model, row_bytes + columns * panels->column_bytes);
}

/* Between a block's two visits, all the blocks that run with it pass through the L2. */
static double bytes_revisited(const Model *model) {
    const LaunchShape *launch = model->launch;
    double running = fmin(1, model->multiprocessors * model->resident / (double)launch->blocks);
    return launch->revisited_bytes * miss_share(model, launch->unique_bytes * running);
}

/* Neighbours in a band ask for the same column's panel, unless a multicast has seen to that. */
static double fetch_cost(const Behaviour *behaviour, const LaunchShape *launch) {
    const Panels *panels = &launch->panels;
    double both = panels->row_bytes + panels->column_bytes;
    if (launch->cluster > 1 || fmin(panels->band, panels->rows) < 2 || both <= 0)
        return 1;
    return (panels->row_bytes + behaviour->shared_fetch * panels->column_bytes) / both;
}

static Limit busiest_unit(const BlockCost *mean, double blocks, double cycles) {
    Limit limit = 0;
    for (Limit unit = 1; unit < UNIT_COUNT; unit++)
        limit = mean->busy[unit] > mean->busy[limit] ? unit : limit;
    return 2 * blocks * mean->busy[limit] < cycles ? LIMIT_LATENCY : limit;
}

static BlockWork mean_work(const LaunchShape *launch) {
    BlockWork mean = {{0}};
    int64_t count = launch->blocks < launch->work_count ? launch->blocks : launch->work_count;
    for (int i = 0; i < count; i++)
        for (Phase phase = 0; phase < PHASE_COUNT; phase++)
            mean.units[phase] += launch->work[i].units[phase] / (double)count;
    return mean;
}

/* The least time for its energy, were it all spent at the highest clock. */
static double power_seconds(const Model *model, const BlockWork *mean) {
    const Behaviour *behaviour = model->behaviour;
    Demand all = {0};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        demand_add(&all, &model->launch->demands[phase],
                   mean->units[phase] * (double)model->launch->blocks);
    const Machine *machine = model->machine;
    /* The cost of an instruction was fitted beside MMAs. Without them, few kernels reach the limit.
     */
    double tensor = pipe_seconds(machine, &all, PIPE_8_BIT, PIPE_TF32);
    double issue_power = tensor > 0 ? behaviour->issue_power : fmin(behaviour->issue_power, 1);
    double cycles = behaviour->traffic_power * all.fetched_bytes / behaviour->l2_bytes +
                    issue_power * all.instructions / SCHEDULERS / machine->multiprocessors;
    double sustained = tensor / behaviour->power_share + cycles / machine->clock;
    return sustained / (1 + behaviour->burst_power / (1 + sustained / burst_seconds));
}

Estimate estimate_launch(const Machine *machine, const LaunchShape *launch, double *loads) {
    const Behaviour *behaviour = &machine->behaviour;
    int usable = usable_multiprocessors(machine, launch->cluster);
    int held = occupancy(machine, launch->threads, launch->shared_bytes, launch->registers).blocks;
    Estimate estimate = {held || !launch->blocks ? 0 : INFINITY, LIMIT_LAUNCH, .balance = 1,
                         .slowdown = 1};
    double own_cycles[MOST_MULTIPROCESSORS], *cycles = loads ? loads : own_cycles;
    memset(cycles, 0, sizeof *cycles * (size_t)machine->multiprocessors);
    if (!held || !launch->blocks)
        return estimate;

    double blocks = (double)launch->blocks;
    Model model = {machine,
                   behaviour,
                   launch,
                   (int)fmin(usable, blocks),
                   (int)fmin(held, ceil(blocks / usable)),
                   fetch_cost(behaviour, launch),
                   estimate.phases};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        estimate.phases[phase] = cost_phase(&model, phase);
    BlockWork work = mean_work(launch);
    BlockCost mean = cost_block(&model, &work);
    (launch->work_count == 1 ? deal_equal_blocks : deal_blocks)(&model, &mean, cycles);
    double longest = 0, sum = 0;
    for (int i = 0; i < model.multiprocessors; i++) {
        longest = fmax(longest, cycles[i]);
        sum += cycles[i];
        cycles[i] /= machine->clock;
    }
    estimate.resident_blocks = model.resident;
    estimate.balance = longest > 0 ? sum / machine->multiprocessors / longest : 1;
    estimate.dram_bytes = launch->unique_bytes + bytes_read_again(&model) + bytes_revisited(&model);

    double on_chip = longest / machine->clock, power = power_seconds(&model, &work);
    double dram = estimate.dram_bytes / (machine->peaks.bandwidth * behaviour->dram_share) /
                  (launch->panels.rows > 0 ? behaviour->tiled_share : 1);
    double start =
        behaviour->launch_us * 1e-6 * (launch->is_dependent ? dependent_launch_share : 1);
    double unthrottled = norm(behaviour->device_overlap, on_chip, dram);
    double slowdown = power > unthrottled ? pow(power / unthrottled, throttle) : 1;
    double most = fmax(fmax(on_chip * slowdown, start), dram);
    estimate.seconds = start + norm(behaviour->device_overlap, on_chip * slowdown, dram);
    estimate.slowdown = slowdown;
    estimate.limit = most == dram    ? LIMIT_DRAM
                     : most == start ? LIMIT_LAUNCH
                                     : busiest_unit(&mean, blocks / model.multiprocessors,
                                                    sum / model.multiprocessors);
    return estimate;
}
