#include "generator/perf/trace.h"

#include "generator/perf/slice.h"

#include <math.h>

enum { LONGEST_SPIN_LOOP = 6, MOST_STEPS = 20000000 };

/* What the last iterations of one loop did, for skipping the rest. */
typedef struct History {
    bool is_spin;
    VEC(int) written, blocks;   /* the slots and the blocks that are its own or an inner loop's */
    VEC(int) comparisons;       /* instructions */
    int iterations;             /* since it was entered or last skipped */
    uint64_t path;              /* a hash of the last iteration's blocks */
    uint64_t *values, *changes; /* these two follow `written`, and the next `blocks` */
    double *counts;
} History;

struct Tracer {
    Arena *arena;
    const TracedLaunch *launch;
    bool is_survey;
    Slice slice;
    Slot *slots;
    History *histories;     /* by CfgLoop.index */
    double *gaps, *slopes;  /* by instruction: between a comparison's sides, and its last change */
    uint64_t path;          /* since a loop's header was last reached */
    const CfgLoop *current; /* that loop */
    Trace trace;
};

const PtxOperand *global_operand(const PtxInstruction *instruction) {
    bool is_copy = ptx_is(instruction, "cp");
    if (!is_copy && !ptx_is(instruction, "ld") && !ptx_is(instruction, "st") &&
        !ptx_is(instruction, "atom") && !ptx_is(instruction, "red"))
        return NULL;
    int n = 0;
    FOR_EACH (const PtxOperand, operand, instruction->operands)
        if (operand->kind == PTX_ADDRESS && ptx_instruction_space(instruction, n++) == PTX_GLOBAL)
            return operand;
    return NULL;
}

bool is_spin_loop(const Cfg *cfg, const CfgLoop *loop) {
    int length = 0;
    bool waits = false;
    FOR_EACH (CfgBlock *const, block, cfg->blocks)
        for (int i = (*block)->first; i < (*block)->end && cfg_loop_holds(loop, *block); i++) {
            const PtxInstruction *instruction = &cfg->function->instructions.items[i];
            length++;
            waits |= ptx_is(instruction, "mbarrier") || ptx_is(instruction, "nanosleep") ||
                     ptx_has_modifier(instruction, "acquire") ||
                     ptx_has_modifier(instruction, "relaxed") ||
                     ptx_has_modifier(instruction, "volatile");
        }
    return waits && length <= LONGEST_SPIN_LOOP;
}

static History make_history(Tracer *tracer, const CfgLoop *loop) {
    Arena *arena = tracer->arena;
    History history = {.is_spin = is_spin_loop(tracer->launch->cfg, loop)};
    bool *is_written = NEW_ARRAY(arena, bool, tracer->slice.slots.count);
    FOR_EACH (CfgBlock *const, block, tracer->launch->cfg->blocks) {
        if (!cfg_loop_holds(loop, *block))
            continue;
        VEC_PUSH(arena, &history.blocks, (*block)->index);
        FOR_EACH (const SliceStep, step, tracer->slice.blocks[(*block)->index].steps) {
            if (!is_written[step->result])
                VEC_PUSH(arena, &history.written, step->result);
            is_written[step->result] = true;
            if (step->op >= SLICE_MIN && step->op <= SLICE_COMPARE)
                VEC_PUSH(arena, &history.comparisons, step->instruction);
        }
    }
    history.values = NEW_ARRAY(arena, uint64_t, history.written.count);
    history.changes = NEW_ARRAY(arena, uint64_t, history.written.count);
    history.counts = NEW_ARRAY(arena, double, history.blocks.count);
    return history;
}

Tracer *make_tracer(Arena *arena, const TracedLaunch *launch, bool is_survey) {
    const Cfg *cfg = launch->cfg;
    Tracer *tracer = NEW(arena, Tracer);
    *tracer = (Tracer){arena,
                       launch,
                       is_survey,
                       slice_ptx(arena, launch, is_survey),
                       .histories = NEW_ARRAY(arena, History, cfg->loops.count),
                       .gaps = NEW_ARRAY(arena, double, cfg->function->instructions.count),
                       .slopes = NEW_ARRAY(arena, double, cfg->function->instructions.count),
                       .trace.counts = NEW_ARRAY(arena, double, cfg->blocks.count)};
    tracer->slots = NEW_ARRAY(arena, Slot, tracer->slice.slots.count);
    FOR_EACH (CfgLoop *const, loop, cfg->loops)
        tracer->histories[(*loop)->index] = make_history(tracer, *loop);
    return tracer;
}

/* ---- One step ---- */

static uint64_t extend(const SliceStep *step, uint64_t bits) {
    uint64_t sign = (uint64_t)1 << (step->bits - 1) % 64, low = bits & (sign * 2 - 1);
    return step->kind == 's' ? (low ^ sign) - sign : low;
}

static double as_real(const SliceStep *step, uint64_t bits) {
    if (step->kind != 'f')
        return step->kind == 's' ? (double)(int64_t)bits : (double)bits;
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return step->bits == 64 ? wide : narrow;
}

static int compare(Tracer *tracer, const SliceStep *step, uint64_t a, uint64_t b) {
    double gap = as_real(step, a) - as_real(step, b);
    tracer->slopes[step->instruction] = gap - tracer->gaps[step->instruction];
    tracer->gaps[step->instruction] = gap;
    if (step->kind == 'f')
        return gap < 0                ? IF_LESS
               : gap > 0              ? IF_GREATER
               : isnan(gap) && a != b ? IF_UNORDERED
                                      : IF_EQUAL;
    return a == b                                                  ? IF_EQUAL
           : (step->kind == 's' ? (int64_t)a < (int64_t)b : a < b) ? IF_LESS
                                                                   : IF_GREATER;
}

static Slot load(Tracer *tracer, const SliceStep *step, uint64_t address) {
    uint64_t number = address >> TENSOR_SHIFT, offset = address - (number << TENSOR_SHIFT),
             bits = 0;
    const TracedTensor *tensor = tracer->launch->tensors.items;
    tensor += number < (uint64_t)tracer->launch->tensors.count ? number : 0;
    int bytes = step->bits / 8;
    if (!tensor->bytes || bytes > 8 || (double)offset + bytes > tensor->size)
        return (Slot){0};
    memcpy(&bits, tensor->bytes + offset, (size_t)bytes);
    tracer->path += address; /* so that no loop over data is skipped */
    return (Slot){extend(step, bits), true};
}

static Slot divide(const SliceStep *step, uint64_t a, uint64_t b) {
    if (!b || (step->kind == 's' && b == UINT64_MAX))
        return (Slot){0};
    uint64_t quotient = step->kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    return (Slot){step->op == SLICE_DIV ? quotient : a - quotient * b, true};
}

static Slot compute(Tracer *tracer, const SliceStep *step) {
    const Slot *x = &tracer->slots[step->sources[0]], *y = &tracer->slots[step->sources[1]];
    const Slot *z = &tracer->slots[step->sources[2]];
    uint64_t a = extend(step, x->bits), b = extend(step, y->bits), bits = 0;
    uint64_t shift = (uint32_t)y->bits, fill = step->kind == 's' && a >> 63 ? UINT64_MAX : 0;
    if (step->op == SLICE_SELECT)
        return !z->is_known ? (Slot){0} : z->bits & 1 ? *x : *y;
    if (!x->is_known || !y->is_known || !z->is_known) {
        uint64_t decides = step->op == SLICE_OR;
        return (Slot){decides,
                      step->kind == 'p' && (step->op == SLICE_AND || decides) &&
                          ((x->is_known && a == decides) || (y->is_known && b == decides))};
    }
    switch (step->op) {
    case SLICE_MOV: bits = a; break;
    case SLICE_ADD: bits = a + b; break;
    case SLICE_SUB: bits = a - b; break;
    case SLICE_MAD: bits = a * b + z->bits; break;
    case SLICE_MAD_HIGH: return (Slot){(a * b >> step->bits % 64) + z->bits, step->bits < 64};
    case SLICE_DIV:
    case SLICE_REM: return divide(step, a, b);
    case SLICE_AND: bits = a & b; break;
    case SLICE_OR: bits = a | b; break;
    case SLICE_XOR: bits = a ^ b; break;
    case SLICE_SHL: bits = shift < 64 ? a << shift : 0; break;
    case SLICE_SHR: bits = (shift < 64 ? (a ^ fill) >> shift : 0) ^ fill; break;
    case SLICE_MIN: bits = compare(tracer, step, a, b) == IF_LESS ? a : b; break;
    case SLICE_MAX: bits = compare(tracer, step, a, b) == IF_LESS ? b : a; break;
    case SLICE_COMPARE: bits = (compare(tracer, step, a, b) & step->outcomes) != 0; break;
    case SLICE_LOAD: return load(tracer, step, x->bits + y->bits);
    default: return (Slot){0};
    }
    return (Slot){bits, true};
}

static void run_step(Tracer *tracer, const SliceStep *step) {
    const Slot *guard = &tracer->slots[step->guard], *base = &tracer->slots[step->sources[0]];
    if (guard->is_known && (guard->bits & 1) == step->is_guard_negated)
        return;
    if (step->op == SLICE_ACCESS)
        VEC_PUSH(tracer->arena, &tracer->trace.accesses,
                 (TracedAccess){step->instruction, base->is_known,
                                base->bits + tracer->slots[step->sources[1]].bits});
    else
        tracer->slots[step->result] = guard->is_known ? compute(tracer, step) : (Slot){0};
}

/* ---- Loops and branches ---- */

/* How many more iterations are sure to leave every comparison as it was in the last. */
static double steady_iterations(const Tracer *tracer, const History *history) {
    double steady = INFINITY;
    FOR_EACH (const int, instruction, history->comparisons) {
        double gap = tracer->gaps[*instruction], slope = tracer->slopes[*instruction];
        if (slope != 0 && gap * slope <= 0)
            steady = fmin(steady, floor(fmax(0, fabs(gap) - 1) / fabs(slope)));
    }
    return steady < 0x1p62 ? steady : 0;
}

/* At a loop's header. If the last two iterations did just the same, so will those that follow. */
static void skip_iterations(Tracer *tracer, const CfgLoop *loop, bool is_entered) {
    History *history = &tracer->histories[loop->index];
    if (history->is_spin)
        return;
    history->iterations = is_entered || tracer->current != loop ? 0 : history->iterations + 1;
    bool is_steady = history->iterations >= 2 && history->path == tracer->path;
    for (int i = 0; i < history->written.count; i++) {
        uint64_t change = tracer->slots[history->written.items[i]].bits - history->values[i];
        is_steady &= change == history->changes[i];
        history->changes[i] = change;
    }
    double skipped = is_steady ? steady_iterations(tracer, history) : 0;
    for (int i = 0; i < history->written.count; i++)
        history->values[i] = tracer->slots[history->written.items[i]].bits +=
            (uint64_t)skipped * history->changes[i];
    for (int i = 0; i < history->blocks.count; i++) {
        double *count = &tracer->trace.counts[history->blocks.items[i]];
        history->counts[i] = *count += skipped * (*count - history->counts[i]);
    }
    FOR_EACH (const int, instruction, history->comparisons)
        tracer->slopes[*instruction] = 0;
    history->iterations = skipped > 0 ? 0 : history->iterations;
    history->path = tracer->path;
    tracer->path = 0;
    tracer->current = loop;
    tracer->trace.steps += history->written.count;
}

/* Where it cannot tell, it runs the code that a branch would skip, and a loop once. */
static const CfgBlock *follow_branch(Tracer *tracer, const CfgBlock *block) {
    const SliceBlock *code = &tracer->slice.blocks[block->index];
    const CfgBlock *taken = block->successors.items[0], *other = VEC_LAST(block->successors);
    const Slot *condition = &tracer->slots[code->condition];
    const CfgBlock *chosen = (condition->bits & 1) != code->is_negated ? taken : other;
    bool stays_if_taken = cfg_loop_holds(block->loop, taken);
    if (stays_if_taken == cfg_loop_holds(block->loop, other))
        return condition->is_known ? chosen : other;
    const CfgBlock *inside = stays_if_taken ? taken : other;
    bool repeats = cfg_goes_back(block, inside) || tracer->trace.counts[block->index] > 1;
    if (condition->is_known && !(tracer->is_survey && repeats))
        return chosen;
    tracer->trace.is_uncertain |= !tracer->histories[block->loop->index].is_spin;
    return !repeats ? inside : stays_if_taken ? other : taken;
}

const Trace *trace_thread(Tracer *tracer, int64_t block_number, int thread) {
    const TracedLaunch *launch = tracer->launch;
    const int64_t *grid = launch->grid, x = block_number % grid[0];
    Trace *trace = &tracer->trace;
    memcpy(tracer->slots, tracer->slice.slots.items,
           sizeof(Slot) * (size_t)tracer->slice.slots.count);
    memset(trace->counts, 0, sizeof *trace->counts * (size_t)launch->cfg->blocks.count);
    const int64_t position[FIXED_SLOTS] = {[SLOT_THREAD] = thread,
                                           [SLOT_LANE] = thread % 32,
                                           [SLOT_IS_FIRST_LANE] = thread % 32 == 0,
                                           [SLOT_CLUSTER] = x / launch->cluster,
                                           [SLOT_RANK] = x % launch->cluster,
                                           [SLOT_BLOCK] = x,
                                           block_number / grid[0] % grid[1],
                                           block_number / grid[0] / grid[1]};
    for (int slot = SLOT_THREAD; slot < FIXED_SLOTS; slot++)
        tracer->slots[slot].bits = (uint64_t)position[slot];
    trace->steps = FIXED_SLOTS;
    trace->accesses.count = 0;
    trace->is_uncertain = false;
    const CfgBlock *block = launch->cfg->blocks.items[0];
    while (block->successors.count) {
        const SliceBlock *code = &tracer->slice.blocks[block->index];
        trace->counts[block->index]++;
        trace->steps += code->steps.count + 1;
        tracer->path = tracer->path * 31 + (uint64_t)block->index;
        FOR_EACH (const SliceStep, step, code->steps)
            run_step(tracer, step);
        const CfgBlock *next = block->index && block->successors.count > 1
                                   ? follow_branch(tracer, block)
                                   : block->successors.items[0];
        if (cfg_is_header(next) && !tracer->is_survey)
            skip_iterations(tracer, next->loop, !cfg_goes_back(block, next));
        block = next;
        if (trace->steps > MOST_STEPS) {
            trace->is_uncertain = true;
            break;
        }
    }
    return trace;
}
