/* A survey takes every thread of one block once through the code. That shows which warps reach each
 * basic block, and which sectors each access touches. Then one thread of each role is traced in as
 * many blocks as a budget allows, which gives each block's iterations and tiles. */
#include "generator/perf/shape.h"

#include "generator/perf/demand.h"

#include <assert.h>
#include <math.h>

enum { SECTOR_BYTES = 32, WARPGROUP = 128, L1_BYTES = 128 * 1024 };
enum { STEP_BUDGET = 1000000, FEWEST_SAMPLES = 3, MOST_LISTED_BLOCKS = 1 << 17 };

/* Warps that take the same way through the code. */
typedef struct Role {
    int thread, warps;
    const double *counts; /* in the survey */
} Role;

typedef struct Describer {
    Arena *arena;
    const Entry *entry;
    const Kernel *kernel;
    const Argument *arguments;
    TracedLaunch launch;
    const Cfg *cfg;
    VEC(Role) roles;
    /* By basic block: */
    Phase *phases;
    bool *starts_unit; /* of its phase: it heads an innermost loop, or a persistent block's loop */
    double *warps, *executions; /* the second in the mean block */
    Traffic *traffic;           /* by instruction */
} Describer;

/* ---- Arguments ---- */

static int tensor_number(const Describer *describer, const Param *tensor) {
    return 1 + tensor->index +
           (tensor->kind == PARAM_SCRATCH ? describer->kernel->params.count : 0);
}

static Constant evaluate_host(const Describer *describer, Map *known, const Expr *expr) {
    if (expr->kind == EXPR_ADDRESS)
        return (Constant){.integer = (int64_t)tensor_number(describer, expr->param)
                                     << TENSOR_SHIFT};
    if (expr->kind != EXPR_OPERATION)
        return evaluate_constant(expr, describer->arguments);
    Constant *value = map_get_bytes(known, &expr, sizeof expr), operands[3] = {{0}};
    if (value)
        return *value;
    ScalarType types[3] = {0};
    for (int i = 0; i < operation_operands(expr->operation); i++) {
        types[i] = expr->operands[i]->type;
        operands[i] = evaluate_host(describer, known, expr->operands[i]);
    }
    value = NEW(describer->arena, Constant);
    operation_fold(expr->operation, expr->type, types, operands, value);
    map_put_bytes(known, &expr, sizeof expr, value);
    return *value;
}

static int64_t host_integer(const Describer *describer, const Expr *expr) {
    return evaluate_host(describer, &(Map){.arena = describer->arena}, expr).integer;
}

static void bind_arguments(Describer *describer, const Program *program) {
    Arena *arena = describer->arena;
    const Entry *entry = describer->entry;
    uint64_t *params =
        NEW_ARRAY(arena, uint64_t, entry->tensor_maps.count + entry->arguments.count);
    Map known = {.arena = arena};
    for (int i = 0; i < entry->arguments.count; i++) {
        const Expr *argument = entry->arguments.items[i];
        scalar_write(argument->type, evaluate_host(describer, &known, argument),
                     &params[entry->tensor_maps.count + i]);
    }
    describer->launch.params = params;
    VEC_PUSH(arena, &describer->launch.tensors, (TracedTensor){NULL, INFINITY});
    FOR_EACH (const Param *const, param, describer->kernel->params) {
        const Argument *argument = &describer->arguments[(*param)->index];
        double size =
            argument->bytes ? (double)argument->size : tensor_bytes(*param, describer->arguments);
        VEC_PUSH(arena, &describer->launch.tensors, (TracedTensor){argument->bytes, size});
    }
    FOR_EACH (const Param *const, param, program->scratch)
        VEC_PUSH(arena, &describer->launch.tensors,
                 (TracedTensor){NULL, tensor_bytes(*param, describer->arguments)});
}

/* ---- Phases ---- */

static void find_phases(Describer *describer) {
    const Cfg *cfg = describer->cfg;
    bool *is_spin = NEW_ARRAY(describer->arena, bool, cfg->loops.count);
    Phase *phases = NEW_ARRAY(describer->arena, Phase, cfg->loops.count);
    const CfgLoop **loops = NEW_ARRAY(describer->arena, const CfgLoop *, cfg->blocks.count);
    FOR_EACH (CfgLoop *const, loop, cfg->loops) {
        is_spin[(*loop)->index] = is_spin_loop(cfg, *loop);
        phases[(*loop)->index] = PHASE_LOOP;
        if ((*loop)->parent && !is_spin[(*loop)->index])
            phases[(*loop)->parent->index] = PHASE_TILE;
    }
    FOR_EACH (CfgBlock *const, block, cfg->blocks) {
        const CfgLoop *loop = (*block)->loop;
        loop = loops[(*block)->index] = loop && is_spin[loop->index] ? loop->parent : loop;
        for (int i = (*block)->first; loop && i < (*block)->end; i++) {
            const PtxInstruction *instruction = &cfg->function->instructions.items[i];
            if (phases[loop->index] == PHASE_LOOP &&
                (ptx_is(instruction, "cp") || ptx_is(instruction, "mbarrier")))
                phases[loop->index] = PHASE_PIPELINE;
        }
    }
    FOR_EACH (CfgBlock *const, block, cfg->blocks) {
        const CfgLoop *loop = loops[(*block)->index];
        Phase phase = describer->phases[(*block)->index] = loop ? phases[loop->index] : PHASE_TILE;
        describer->starts_unit[(*block)->index] =
            loop && loop->header == *block &&
            (phase != PHASE_TILE || (describer->entry->persistent && !loop->parent));
    }
}

/* ---- The survey ---- */

/* The box of the tensor map that a register points to, less what lies outside the tensor. */
static double box_bytes(const Describer *describer, const PtxOperand *operand) {
    const PtxFunction *function = describer->cfg->function;
    operand = moved_operand(function, operand);
    for (int i = 0; i < describer->entry->tensor_maps.count; i++) {
        const TensorMap *map = &describer->entry->tensor_maps.items[i];
        double bytes = map->element_bytes;
        if (function->params.items[i] != operand->variable)
            continue;
        for (int axis = 0; axis < map->rank; axis++)
            bytes *= fmin(map->box[axis], (double)host_integer(describer, map->extents[axis]));
        return bytes;
    }
    return 0;
}

/* As if the survey had not got there: every lane moves bytes of its own, but one thread a box. */
static Traffic plain_traffic(const Describer *describer, const PtxInstruction *instruction,
                             double threads) {
    const PtxOperand *address = global_operand(instruction);
    if (!address)
        return (Traffic){0};
    bool is_multicast = ptx_has_modifier(instruction, "multicast::cluster");
    double receivers = is_multicast ? describer->launch.cluster : 1;
    if (is_multicast && VEC_LAST(instruction->operands).kind == PTX_INTEGER)
        for (int64_t mask = (receivers = 0, VEC_LAST(instruction->operands).integer); mask > 0;
             mask >>= 1)
            receivers += (double)(mask & 1);
    return (Traffic){ptx_has_modifier(instruction, "tensor")
                         ? box_bytes(describer, address->elements.items)
                         : bytes_per_thread(instruction) *
                               (ptx_has_modifier(instruction, "bulk") ? 1 : threads),
                     receivers, .misses = 1};
}

/* A sector counts once in each loop, where the L1 serves its later uses. */
static void note_accesses(Describer *describer, const Trace *trace, const CfgLoop **loops,
                          Map *seen) {
    FOR_EACH (const TracedAccess, access, trace->accesses) {
        const PtxInstruction *instruction =
            &describer->cfg->function->instructions.items[access->instruction];
        Traffic *traffic = &describer->traffic[access->instruction];
        uint64_t number = access->address >> TENSOR_SHIFT;
        const uint64_t key[] = {access->address / SECTOR_BYTES,
                                (uintptr_t)loops[access->instruction],
                                (uint64_t)ptx_is(instruction, "st")};
        if (!access->is_known || ptx_has_modifier(instruction, "bulk")) {
            traffic->bytes += plain_traffic(describer, instruction, 1).bytes;
        } else if (!map_get_bytes(seen, key, sizeof key)) {
            map_put_bytes(seen, key, sizeof key, seen);
            traffic->bytes += SECTOR_BYTES;
        }
        if (access->is_known && number < (uint64_t)describer->launch.tensors.count)
            traffic->tensor = (int)number;
    }
}

static void add_role(Describer *describer, Role role) {
    FOR_EACH (Role, known, describer->roles) {
        int same = 0;
        while (same < describer->cfg->blocks.count && known->counts[same] == role.counts[same])
            same++;
        if (same == describer->cfg->blocks.count) {
            known->warps += role.warps;
            return;
        }
    }
    VEC_PUSH(describer->arena, &describer->roles, role);
}

/* Of a few blocks, the one that reaches the most code. The first may have a short tile, or none. */
static int64_t find_fullest_block(const Describer *describer) {
    enum { CANDIDATES = 3 };
    const int64_t *grid = describer->launch.grid, cluster = describer->launch.cluster;
    Tracer *tracer = make_tracer(describer->arena, &describer->launch, false);
    int64_t fullest = 0, most = 0;
    for (int candidate = 0; candidate < CANDIDATES; candidate++) {
        int64_t block = grid[0] * grid[1] * grid[2] / cluster / CANDIDATES * candidate * cluster;
        const Trace *trace = trace_thread(tracer, block, 0);
        int64_t reached = 0;
        for (int i = 0; i < describer->cfg->blocks.count; i++)
            reached += trace->counts[i] > 0;
        fullest = reached > most ? block : fullest;
        most = reached > most ? reached : most;
    }
    return fullest;
}

/* Each warpgroup is stood for by the thread that does the most. Under tcgen05 each warp is, since
 * the loads and the MMAs have one each. */
static void survey_block(Describer *describer) {
    Arena *arena = describer->arena;
    const Cfg *cfg = describer->cfg;
    int threads = describer->entry->threads;
    const CfgLoop **loops = NEW_ARRAY(arena, const CfgLoop *, cfg->function->instructions.count);
    FOR_EACH (CfgBlock *const, block, cfg->blocks)
        for (int i = (*block)->first; i < (*block)->end; i++)
            loops[i] = (*block)->loop;
    Tracer *tracer = make_tracer(arena, &describer->launch, true);
    Map seen = {.arena = arena};
    int *last_warps = NEW_ARRAY(arena, int, cfg->blocks.count);
    int64_t surveyed = find_fullest_block(describer);
    int group = WARPGROUP;
    FOR_EACH (const PtxInstruction, instruction, cfg->function->instructions)
        group = is_tensor_mma(instruction) ? 32 : group;
    for (int first = 0; first < threads; first += group) {
        int end = first + group < threads ? first + group : threads;
        Role role = {.warps = (end - first + 31) / 32};
        int64_t longest = 0;
        for (int thread = first; thread < end; thread++) {
            const Trace *trace = trace_thread(tracer, surveyed, thread);
            note_accesses(describer, trace, loops, &seen);
            for (int i = 0; i < cfg->blocks.count; i++)
                if (trace->counts[i] > 0 && last_warps[i] <= thread / 32) {
                    last_warps[i] = thread / 32 + 1;
                    describer->warps[i]++;
                }
            if (trace->steps > longest) {
                longest = trace->steps;
                role.thread = thread;
                role.counts =
                    arena_copy(arena, trace->counts, sizeof(double) * (size_t)cfg->blocks.count);
            }
        }
        add_role(describer, role);
    }
}

/* ---- The blocks ---- */

typedef struct Sample {
    BlockWork work;
    double tile_instructions; /* of PTX, outside the innermost loops */
} Sample;

typedef struct Sampler {
    Tracer *tracer;
    double *counts, *reaching; /* by basic block: in one block; the warps of roles that get there */
    int64_t steps;
    bool is_uncertain;
    VEC(Sample) samples;
} Sampler;

static void sample_block(Describer *describer, Sampler *sampler, int64_t number) {
    const CfgBlocks *blocks = &describer->cfg->blocks;
    Sample sample = {.work.units[PHASE_TILE] = 1};
    memset(sampler->counts, 0, sizeof(double) * (size_t)blocks->count);
    FOR_EACH (const Role, role, describer->roles) {
        const Trace *trace = trace_thread(sampler->tracer, number, role->thread);
        BlockWork work = {{0}};
        for (int i = 0; i < blocks->count; i++) {
            if (trace->counts[i] <= 0)
                continue;
            sampler->counts[i] += trace->counts[i];
            sampler->reaching[i] = fmax(sampler->reaching[i], role->warps);
            work.units[describer->phases[i]] += describer->starts_unit[i] ? trace->counts[i] : 0;
        }
        for (Phase phase = 0; phase < PHASE_COUNT; phase++)
            sample.work.units[phase] = fmax(sample.work.units[phase], work.units[phase]);
        sampler->steps += trace->steps + blocks->count / 2;
        sampler->is_uncertain |= trace->is_uncertain;
    }
    for (int i = 0; i < blocks->count; i++) {
        /* The survey's warps and bytes are those of the roles that it saw here. Others get here
         * later, as the second of two warpgroups that alternate does. */
        int seen = 0;
        FOR_EACH (const Role, role, describer->roles)
            seen += role->counts[i] > 0;
        sampler->counts[i] /= seen ? seen : 1;
        describer->executions[i] += sampler->counts[i];
        if (describer->phases[i] == PHASE_TILE)
            sample.tile_instructions +=
                sampler->counts[i] * (blocks->items[i]->end - blocks->items[i]->first);
    }
    VEC_PUSH(describer->arena, &sampler->samples, sample);
}

/* One that shares no factor with a grid's side, so that a sample does not keep to a few columns. */
static int64_t prime_from(int64_t number, const int64_t *grid) {
    for (;; number++) {
        int64_t factor = 2;
        while (factor * factor <= number && number % factor)
            factor++;
        if (factor * factor > number && grid[0] % number && grid[1] % number)
            return number;
    }
}

/* A tile that does less than most, such as one with nothing to do, counts as part of one. */
static void list_work(Arena *arena, const Sampler *sampler, int64_t stride, EntryShape *shape) {
    double tiles = 0, instructions = 0;
    bool is_uniform = true;
    const Sample *first = sampler->samples.items;
    FOR_EACH (const Sample, sample, sampler->samples) {
        tiles += sample->work.units[PHASE_TILE];
        instructions += sample->tile_instructions;
        is_uniform &= sample->tile_instructions == first->tile_instructions &&
                      sample->work.units[PHASE_PIPELINE] == first->work.units[PHASE_PIPELINE] &&
                      sample->work.units[PHASE_LOOP] == first->work.units[PHASE_LOOP];
    }
    LaunchShape *launch = &shape->launch;
    bool lists_blocks = !is_uniform && launch->blocks <= MOST_LISTED_BLOCKS;
    launch->work_count = is_uniform     ? 1
                         : lists_blocks ? (int)launch->blocks
                                        : sampler->samples.count;
    BlockWork *work = NEW_ARRAY(arena, BlockWork, launch->work_count);
    for (int i = 0; i < launch->work_count; i++) {
        const Sample *sample = &first[lists_blocks ? i / stride : i];
        work[i] = sample->work;
        work[i].units[PHASE_TILE] = sample->tile_instructions * tiles / fmax(instructions, 1);
    }
    launch->work = work;
    shape->tiles = tiles / sampler->samples.count * (double)launch->blocks;
}

/* Gives the mean block's work. */
static BlockWork sample_blocks(Describer *describer, EntryShape *shape) {
    Arena *arena = describer->arena;
    const Cfg *cfg = describer->cfg;
    Sampler sampler = {.tracer = make_tracer(arena, &describer->launch, false),
                       NEW_ARRAY(arena, double, cfg->blocks.count),
                       NEW_ARRAY(arena, double, cfg->blocks.count)};
    sample_block(describer, &sampler, 0);
    int64_t blocks = shape->launch.blocks,
            affordable = FEWEST_SAMPLES + STEP_BUDGET / sampler.steps;
    int64_t stride =
        blocks > affordable ? prime_from(blocks / affordable + 1, describer->launch.grid) : 1;
    for (int64_t number = stride; number < blocks; number += stride)
        sample_block(describer, &sampler, number);
    list_work(arena, &sampler, stride, shape);
    shape->is_uncertain = sampler.is_uncertain;
    FOR_EACH (CfgBlock *const, block, cfg->blocks) {
        double *warps = &describer->warps[(*block)->index];
        bool is_surveyed = *warps > 0;
        *warps = is_surveyed ? *warps : sampler.reaching[(*block)->index];
        describer->executions[(*block)->index] /= sampler.samples.count;
        for (int i = (*block)->first; i < (*block)->end; i++) {
            Traffic *traffic = &describer->traffic[i];
            Traffic plain =
                plain_traffic(describer, &cfg->function->instructions.items[i], 32 * *warps);
            *traffic = (Traffic){is_surveyed ? traffic->bytes : plain.bytes, plain.receivers, 1,
                                 traffic->tensor};
        }
    }
    BlockWork mean = {{0}};
    FOR_EACH (const Sample, sample, sampler.samples)
        for (Phase phase = 0; phase < PHASE_COUNT; phase++)
            mean.units[phase] += sample->work.units[phase] / sampler.samples.count;
    return mean;
}

/* ---- The demands ---- */

/* Plain loads bring a small tensor into each SM's L1 only once. */
static void find_misses(Describer *describer, const Machine *machine, double blocks) {
    const Cfg *cfg = describer->cfg;
    double *loaded = NEW_ARRAY(describer->arena, double, describer->launch.tensors.count);
    for (int pass = 0; pass < 2; pass++)
        FOR_EACH (CfgBlock *const, block, cfg->blocks)
            for (int i = (*block)->first; i < (*block)->end; i++) {
                Traffic *traffic = &describer->traffic[i];
                double size = describer->launch.tensors.items[traffic->tensor].size;
                if (size > L1_BYTES || !ptx_is(&cfg->function->instructions.items[i], "ld"))
                    continue;
                double once = fmax(size, SECTOR_BYTES) * fmin(blocks, machine->multiprocessors);
                if (!pass)
                    loaded[traffic->tensor] +=
                        traffic->bytes * describer->executions[(*block)->index] * blocks;
                else if (loaded[traffic->tensor] > once)
                    traffic->misses = once / loaded[traffic->tensor];
            }
}

/* What the outermost loops load of each tensor beyond the most that one of them does, as far as the
 * tensor has no other bytes for them. */
static double count_revisits(const Describer *describer, double blocks) {
    const Cfg *cfg = describer->cfg;
    int tensors = describer->launch.tensors.count;
    double *loaded = NEW_ARRAY(describer->arena, double, tensors * cfg->loops.count), revisits = 0;
    FOR_EACH (CfgBlock *const, block, cfg->blocks) {
        const CfgLoop *loop = (*block)->loop;
        for (int i = (*block)->first; loop && !loop->parent && i < (*block)->end; i++) {
            const Traffic *traffic = &describer->traffic[i];
            if (ptx_is(&cfg->function->instructions.items[i], "ld"))
                loaded[traffic->tensor * cfg->loops.count + loop->index] +=
                    traffic->bytes * describer->executions[(*block)->index] * blocks;
        }
    }
    for (int tensor = 1; tensor < tensors; tensor++) {
        double all = 0, once = describer->launch.tensors.items[tensor].size;
        for (int i = 0; i < cfg->loops.count; i++) {
            all += loaded[tensor * cfg->loops.count + i];
            once = fmax(once, loaded[tensor * cfg->loops.count + i]);
        }
        revisits +=
            once <= 2 * describer->launch.tensors.items[tensor].size ? fmax(0, all - once) : 0;
    }
    return revisits;
}

static void add_demands(Describer *describer, const BlockWork *mean, int spilled,
                        EntryShape *shape) {
    LaunchShape *launch = &shape->launch;
    const Demand *demands =
        find_demands(describer->arena, describer->cfg, describer->warps, describer->traffic);
    for (int i = 0; i < describer->cfg->blocks.count; i++) {
        Phase phase = describer->phases[i];
        if (mean->units[phase] > 0)
            demand_add(&launch->demands[phase], &demands[i],
                       describer->executions[i] / mean->units[phase]);
        shape->moved_bytes += (demands[i].fetched_bytes + demands[i].stored_bytes) *
                              describer->executions[i] * (double)launch->blocks;
    }
    /* A spilled register is stored and loaded in each iteration. */
    Demand spill = {.instructions = launch->threads / 16.0,
                    .shared_bytes = 8.0 * launch->threads,
                    .stored_bytes = 4.0 * launch->threads};
    demand_add(&launch->demands[PHASE_PIPELINE], &spill, spilled);
    demand_add(&launch->demands[PHASE_LOOP], &spill, spilled);
    Demand *tile = &launch->demands[PHASE_TILE];
    if (mean->units[PHASE_PIPELINE] <= 0 && tile->loaded_bytes > 0)
        tile->waits = fmax(tile->waits, 1);
}

static void describe_schedule(const Describer *describer, const Plan *plan, EntryShape *shape) {
    const Tiling *tiling = &describer->entry->tiling;
    LaunchShape *launch = &shape->launch;
    FOR_EACH (const PtxInstruction, instruction, describer->cfg->function->instructions) {
        launch->has_async_mma |= ptx_is(instruction, "wgmma") || is_tensor_mma(instruction);
        shape->has_producer |=
            describer->roles.count > 1 && ptx_has_modifier(instruction, "expect_tx");
    }
    launch->stages = tiling->stages           ? tiling->stages
                     : plan->schedule->stages ? plan->schedule->stages
                                              : 2;
    /* A loop with no arithmetic of its own only counts and signals, while its MMAs run. */
    launch->overlaps_vector_work = tiling->overlapped || tiling->unpacks_beside ||
                                   launch->demands[PHASE_PIPELINE].operations[PIPE_F32] <= 0;
    launch->overlaps_epilogue =
        tiling->overlapped && launch->demands[PHASE_PIPELINE].special_instructions <= 0;
}

/* So far each block has one tile. Each goes instead to the first of `blocks` to be free. */
static void steal_tiles(Arena *arena, LaunchShape *launch, int blocks) {
    BlockWork *work = NEW_ARRAY(arena, BlockWork, blocks);
    double *loads = NEW_ARRAY(arena, double, blocks);
    int64_t dealt = launch->blocks < MOST_LISTED_BLOCKS ? launch->blocks : MOST_LISTED_BLOCKS;
    for (int64_t tile = launch->blocks - dealt; tile < launch->blocks; tile++) {
        int idlest = 0;
        for (int i = 1; i < blocks; i++)
            idlest = loads[i] < loads[idlest] ? i : idlest;
        for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
            double units = launch->work[tile % launch->work_count].units[phase];
            work[idlest].units[phase] += units * (double)launch->blocks / (double)dealt;
            loads[idlest] += units;
        }
    }
    launch->work = work;
    launch->blocks = launch->work_count = blocks;
}

EntryShape describe_entry_shape(Arena *arena, const Machine *machine, const Kernel *kernel,
                                const Plan *plan, const Entry *entry, const Argument *arguments) {
    Describer describer = {
        arena, entry, kernel, arguments,
        .launch = {.threads = entry->threads, .cluster = entry->cluster ? entry->cluster : 1}};
    EntryShape shape = {.launch = {.threads = entry->threads,
                                   .shared_bytes = entry->shared_bytes,
                                   .cluster = entry->cluster,
                                   .is_dependent = entry->dependent}};
    int64_t *grid = describer.launch.grid;
    for (int axis = 0; axis < 3; axis++)
        if ((grid[axis] = host_integer(&describer, entry->grid[axis])) <= 0)
            return shape;
    PtxError error;
    const PtxModule *module = ptx_read(arena, entry->ptx, PTX_LENIENT, &error);
    const PtxFunction *function = module ? ptx_find_function(module, entry->name) : NULL;
    assert(function);
    const Cfg *cfg = describer.cfg = describer.launch.cfg = cfg_build(arena, function);
    RegisterUse use = guess_registers(arena, cfg, entry->threads);
    shape.launch.registers = use.registers;
    int64_t cluster = describer.launch.cluster, fit = concurrent_blocks(machine, &shape.launch);
    if (entry->persistent && !entry->has_unequal_tiles) {
        grid[0] = fit >= grid[0] ? grid[0] : fit > cluster ? fit / cluster * cluster : cluster;
    }
    shape.launch.blocks = grid[0] * grid[1] * grid[2];

    describer.phases = NEW_ARRAY(arena, Phase, cfg->blocks.count);
    describer.starts_unit = NEW_ARRAY(arena, bool, cfg->blocks.count);
    describer.warps = NEW_ARRAY(arena, double, cfg->blocks.count);
    describer.executions = NEW_ARRAY(arena, double, cfg->blocks.count);
    describer.traffic = NEW_ARRAY(arena, Traffic, function->instructions.count);
    bind_arguments(&describer, &plan->schedule->program);
    find_phases(&describer);
    survey_block(&describer);
    BlockWork mean = sample_blocks(&describer, &shape);
    find_misses(&describer, machine, (double)shape.launch.blocks);
    shape.launch.revisited_bytes = count_revisits(&describer, (double)shape.launch.blocks);
    add_demands(&describer, &mean, use.spilled, &shape);
    describe_schedule(&describer, plan, &shape);
    if (entry->has_unequal_tiles && fit && shape.launch.blocks > fit)
        steal_tiles(arena, &shape.launch, (int)fit);
    return shape;
}
