#include "generator/perf/demand.h"

#include "generator/target/target.h"

#include <math.h>
#include <stdlib.h>

/* Shares of a load's latency. */
static const double hit_latency = 0.04, shuffle_latency = 0.025, cluster_latency = 0.25;

static bool is_one_of(const PtxInstruction *instruction, const char *const *opcodes) {
    while (*opcodes && !ptx_is(instruction, *opcodes))
        opcodes++;
    return *opcodes;
}

#define IS_ONE_OF(instruction, ...) is_one_of(instruction, (const char *const[]){__VA_ARGS__, NULL})

int bytes_per_thread(const PtxInstruction *instruction) {
    if (ptx_is(instruction, "cp"))
        return instruction->operands.count > 2 ? (int)instruction->operands.items[2].integer : 0;
    PtxType type = ptx_instruction_type(instruction, 0);
    return type ? ptx_vector_length(instruction) * ptx_type_bits(type) / 8 : 0;
}

const PtxOperand *moved_operand(const PtxFunction *function, const PtxOperand *operand) {
    for (int i = function->instructions.count - 1; i >= 0 && operand->kind == PTX_REGISTER; i--) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        const PtxOperand *result = instruction->operands.items;
        if (instruction->operands.count == 2 && result->kind == PTX_REGISTER &&
            result->index == operand->index)
            operand = result + 1;
    }
    return operand;
}

/* From a modifier such as m64n256k16. */
static bool read_shape(const PtxInstruction *instruction, double *sides) {
    FOR_EACH (const char *const, modifier, instruction->modifiers) {
        char *at = (char *)*modifier;
        int count = 0;
        while (count < 3 && *at == "mnk"[count] && at[1] >= '1' && at[1] <= '9')
            sides[count++] = strtod(at + 1, &at);
        if (count == 3)
            return true;
    }
    return false;
}

/* For one warp. A wmma that names only its sums' types has f16 operands. */
static void add_mma(const PtxInstruction *instruction, const double *sides, Demand *demand) {
    enum { DEEPEST_MMA = 32 };
    bool is_wide = ptx_is(instruction, "wgmma");
    PtxType type = ptx_instruction_type(instruction, 1);
    int bits = type == PTX_F32 ? 16 : ptx_type_bits(type);
    Pipe pipe = bits <= 8    ? PIPE_8_BIT
                : bits == 16 ? PIPE_16_BIT
                : bits == 32 ? PIPE_TF32
                             : PIPE_F64;
    double share = is_wide ? 0.25 : 1;
    /* 4-bit elements go twice as deep as bytes in the same time. */
    demand->operations[pipe] += share * 2 * sides[0] * sides[1] * fmin(sides[2], DEEPEST_MMA);
    if (is_wide) {
        bool is_a_shared = instruction->operands.items[1].kind != PTX_VECTOR;
        demand->shared_bytes += share * (is_a_shared * sides[0] + sides[1]) * sides[2] * bits / 8;
    }
}

/* A tcgen05.mma has its shape in a descriptor, which is a constant, and sums 32 bytes. The block
 * that issues it is charged for both of a pair, so that the mean block's share is right. */
static void add_tensor_mma(const PtxFunction *function, const PtxInstruction *instruction,
                           Demand *demand) {
    enum { DESCRIPTOR = 3, SUMMED_BYTES = 32 };
    int64_t word = moved_operand(function, &instruction->operands.items[DESCRIPTOR])->integer;
    double m = (double)(word >> 24 & 0x1f) * 16, n = (double)(word >> 17 & 0x3f) * 8;
    int bytes = ptx_has_modifier(instruction, "kind::tf32")  ? 4
                : ptx_has_modifier(instruction, "kind::f16") ? 2
                                                             : 1;
    bool is_a_shared = instruction->operands.items[1].kind != PTX_ADDRESS;
    /* Kinds of 4-bit elements sum twice as many in the same time. */
    demand->operations[bytes == 4   ? PIPE_TF32
                       : bytes == 2 ? PIPE_16_BIT
                                    : PIPE_8_BIT] += 2 * m * n * SUMMED_BYTES / bytes;
    demand->shared_bytes += (is_a_shared * m + n) * SUMMED_BYTES;
}

/* About how many machine instructions ptxas makes of it. Moves and packs seldom cost any. */
static double expansion(const PtxInstruction *instruction, PtxType type) {
    bool is_float = type && ptx_type_class(type) == 'f',
         is_wide = type && ptx_type_bits(type) == 64;
    if (IS_ONE_OF(instruction, "mov", "cvta") ||
        ptx_instruction_space(instruction, 0) == PTX_PARAM ||
        (ptx_is(instruction, "not") && type == PTX_PRED))
        return 0;
    if (is_wide && !is_float && ptx_is(instruction, "add"))
        return 0.5; /* most become part of an address or of a multiply-add */
    if (IS_ONE_OF(instruction, "div", "rem", "sqrt", "rcp") &&
        !ptx_has_modifier(instruction, "approx"))
        return ptx_has_modifier(instruction, "full") ? 3 : (is_float ? 8 : 18) * (is_wide ? 3 : 1);
    if (ptx_is(instruction, "wmma"))
        return 2;
    return is_wide && !is_float &&
                   IS_ONE_OF(instruction, "sub", "mul", "mad", "setp", "selp", "shl")
               ? 2
               : 1;
}

static bool is_special(const PtxInstruction *instruction, PtxType type) {
    if (!ptx_is(instruction, "cvt"))
        return IS_ONE_OF(instruction, "ex2", "lg2", "sin", "cos", "tanh", "rcp", "rsqrt", "sqrt",
                         "div", "rem");
    /* Conversions to integers, and those of f64, go through the same unit. */
    PtxType source = ptx_instruction_type(instruction, 1);
    return type == PTX_F64 || source == PTX_F64 ||
           (ptx_type_class(source) == 'f' && (type == source || ptx_type_class(type) != 'f'));
}

/* For one warp, and leaving out global memory. */
static Demand warp_demand(const PtxFunction *function, const PtxInstruction *instruction) {
    PtxType type = ptx_instruction_type(instruction, 0);
    PtxSpace space = ptx_instruction_space(instruction, 0);
    Demand demand = {.instructions = expansion(instruction, type),
                     .special_instructions = is_special(instruction, type)};
    double sides[3];
    if (is_tensor_mma(instruction)) {
        add_tensor_mma(function, instruction, &demand);
    } else if (IS_ONE_OF(instruction, "mma", "wgmma", "wmma") && read_shape(instruction, sides)) {
        if (ptx_has_modifier(instruction, "load") || ptx_has_modifier(instruction, "store"))
            demand.shared_bytes = sides[0] * sides[2] * ptx_type_bits(type) / 8;
        else
            add_mma(instruction, sides, &demand);
    } else if (IS_ONE_OF(instruction, "ldmatrix", "stmatrix")) {
        demand.shared_bytes = 128 * (ptx_has_modifier(instruction, "x4")   ? 4
                                     : ptx_has_modifier(instruction, "x2") ? 2
                                                                           : 1);
    } else if (IS_ONE_OF(instruction, "ld", "st", "atom", "red", "shfl") && space != PTX_PARAM &&
               space != PTX_GLOBAL) {
        demand.shared_bytes = 32 * fmax(4, bytes_per_thread(instruction));
    } else if ((type == PTX_F32 || type == PTX_F64) &&
               IS_ONE_OF(instruction, "fma", "mul", "add", "sub")) {
        demand.operations[type == PTX_F32 ? PIPE_F32 : PIPE_F64] = 2 * 32;
    }
    return demand;
}

static void add_traffic(const PtxInstruction *instruction, const Traffic *traffic, double warps,
                        Demand *demand) {
    bool is_bulk = ptx_has_modifier(instruction, "bulk");
    if (!is_bulk)
        demand->shared_bytes += fmax(traffic->bytes, 128 * warps);
    if (ptx_instruction_space(instruction, 0) != PTX_GLOBAL || ptx_is(instruction, "ld")) {
        demand->fetched_bytes += traffic->bytes * traffic->misses;
        demand->loaded_bytes += traffic->bytes * traffic->misses * traffic->receivers;
    } else if (is_bulk) {
        demand->shared_bytes += traffic->bytes;
        demand->fetched_bytes += traffic->bytes;
    } else {
        demand->stored_bytes += traffic->bytes;
    }
}

/* ---- Registers that an instruction names ---- */

typedef VEC(int) Registers;

static void list_registers(Arena *arena, const PtxOperand *operand, Registers *list) {
    if (operand->kind == PTX_REGISTER)
        VEC_PUSH(arena, list, operand->index);
    FOR_EACH (const PtxOperand, element, operand->elements)
        list_registers(arena, element, list);
}

/* Gives how many of them, from the first, are written. */
static int find_registers(Arena *arena, const PtxInstruction *instruction, Registers *list) {
    int written = list->count = 0;
    FOR_EACH (const PtxOperand, operand, instruction->operands) {
        list_registers(arena, operand, list);
        if (operand == instruction->operands.items && ptx_writes_first_operand(instruction))
            written = list->count;
    }
    if (instruction->guard >= 0)
        VEC_PUSH(arena, list, instruction->guard);
    return written;
}

/* ---- Waits ---- */

/* Times count loads' latencies. ptxas starts a load as soon as its address is there, but not before
 * its basic block or a barrier, nor before a store if it may read what that writes. */
typedef struct Clock {
    double *ready; /* by register */
    double earliest, stored,
        latest;   /* for any start; for such a load's; and of the starts so far */
    double moved; /* when the latest of what moves have passed on is there */
    Registers registers;
} Clock;

static void advance(Arena *arena, Clock *clock, const PtxInstruction *instruction,
                    const Traffic *traffic) {
    int written = find_registers(arena, instruction, &clock->registers);
    bool is_global = traffic->receivers > 0, is_load = is_global && written;
    double start = is_load && !ptx_has_modifier(instruction, "nc") ? clock->stored : 0;
    start = fmax(start, clock->earliest);
    for (int i = written; i < clock->registers.count; i++)
        start = fmax(start, clock->ready[clock->registers.items[i]]);
    double latency = is_load                       ? fmax(traffic->misses, hit_latency)
                     : ptx_is(instruction, "shfl") ? shuffle_latency
                                                   : 0;
    for (int i = 0; i < written; i++)
        clock->ready[clock->registers.items[i]] = start + latency;
    /* A move only names a register, so a load that is carried to the next iteration is not awaited.
     */
    if (ptx_is(instruction, "mov")) {
        clock->moved = fmax(clock->moved, start);
        return;
    }
    /* What follows a store to another block waits for the other blocks' stores in turn. */
    bool is_exchange = ptx_is(instruction, "st") && ptx_has_modifier(instruction, "async");
    clock->latest = fmax(clock->latest, start + (is_exchange ? cluster_latency : 0));
    clock->stored = is_global && !written ? fmax(clock->stored, start) : clock->stored;
    clock->earliest = IS_ONE_OF(instruction, "bar", "barrier") ? clock->latest : clock->earliest;
}

Demand *find_demands(Arena *arena, const Cfg *cfg, const double *warps, const Traffic *traffic) {
    Demand *demands = NEW_ARRAY(arena, Demand, cfg->blocks.count);
    Clock clock = {.ready = NEW_ARRAY(arena, double, cfg->function->registers.count)};
    FOR_EACH (CfgBlock *const, each, cfg->blocks) {
        const CfgBlock *block = *each;
        Demand *demand = &demands[block->index];
        if (cfg_is_header(block) && !is_spin_loop(cfg, block->loop) && clock.moved > clock.latest) {
            demands[block->index - 1].waits += clock.moved - clock.latest; /* for the first's */
            clock.latest = clock.moved;
        }
        double before = clock.earliest = clock.latest;
        for (int i = block->first; i < block->end && warps[block->index] > 0; i++) {
            const PtxInstruction *instruction = &cfg->function->instructions.items[i];
            Demand own = warp_demand(cfg->function, instruction);
            demand_add(demand, &own, warps[block->index]);
            if (traffic[i].receivers > 0)
                add_traffic(instruction, &traffic[i], warps[block->index], demand);
            demand->barriers += IS_ONE_OF(instruction, "bar", "barrier") &&
                                !ptx_has_modifier(instruction, "warp") &&
                                !ptx_has_modifier(instruction, "arrive");
            advance(arena, &clock, instruction, &traffic[i]);
        }
        demand->waits = clock.latest - before;
        demand->prefetches = fmax(0, clock.moved - clock.latest);
    }
    return demands;
}

/* ---- Registers ---- */

typedef struct Span {
    int first, last; /* instructions, from 1 */
} Span;

static Span loop_span(const Cfg *cfg, const CfgLoop *loop) {
    Span span = {loop->header->first + 1, loop->header->end};
    FOR_EACH (CfgBlock *const, block, cfg->blocks)
        if (cfg_loop_holds(loop, *block) && (*block)->end > span.last)
            span.last = (*block)->end;
    return span;
}

/* By instruction, the 32-bit registers that are live. Constants and parameters need none. */
static int *count_live(Arena *arena, const Cfg *cfg) {
    const PtxFunction *function = cfg->function;
    Span *spans = NEW_ARRAY(arena, Span, function->registers.count);
    int *writes = NEW_ARRAY(arena, int, function->registers.count);
    Registers registers = {0};
    for (int i = 1; i <= function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i - 1];
        int written = find_registers(arena, instruction, &registers);
        bool is_constant = registers.count == 1 && IS_ONE_OF(instruction, "mov", "ld");
        for (int n = 0; n < registers.count; n++) {
            Span *span = &spans[registers.items[n]];
            *span = (Span){span->first ? span->first : i, i};
            writes[registers.items[n]] += n < written ? 2 - is_constant : 0;
        }
    }
    FOR_EACH (CfgLoop *const, loop, cfg->loops) {
        Span around = loop_span(cfg, *loop);
        for (Span *span = spans; span < spans + function->registers.count; span++)
            if (span->first < around.first && span->last >= around.first &&
                span->last < around.last)
                span->last = around.last;
    }
    int *live = NEW_ARRAY(arena, int, function->instructions.count + 2);
    for (int i = 0; i < function->registers.count; i++) {
        PtxType type = function->registers.items[i].type;
        int width = type == PTX_PRED || writes[i] < 2 ? 0 : (ptx_type_bits(type) + 31) / 32;
        live[spans[i].first] += width;
        live[spans[i].last] -= width;
    }
    for (int i = 1; i <= function->instructions.count; i++)
        live[i] += live[i - 1];
    return live;
}

/* The registers that a loop both reads from its last iteration and writes. */
static int count_carried(Arena *arena, const Cfg *cfg, const CfgLoop *loop) {
    enum { UNSEEN, READ_FIRST, WRITTEN };
    char *states = NEW_ARRAY(arena, char, cfg->function->registers.count);
    Registers registers = {0};
    Span span = loop_span(cfg, loop);
    int carried = 0;
    for (int i = span.first - 1; i < span.last; i++) {
        const PtxInstruction *instruction = &cfg->function->instructions.items[i];
        int written = find_registers(arena, instruction, &registers);
        for (int n = registers.count - 1; n >= 0; n--) {
            char *state = &states[registers.items[n]];
            PtxType type = cfg->function->registers.items[registers.items[n]].type;
            carried += n < written && *state == READ_FIRST && type != PTX_PRED
                           ? (ptx_type_bits(type) + 31) / 32
                           : 0;
            *state = (char)(n < written ? WRITTEN : *state == UNSEEN ? READ_FIRST : *state);
        }
    }
    return carried;
}

RegisterUse guess_registers(Arena *arena, const Cfg *cfg, int threads) {
    enum { SPARE = 6, WORKING = 32 /* that a loop needs beside those that it carries */ };
    const PtxFunction *function = cfg->function;
    int given = function->max_registers ? function->max_registers : MOST_REGISTERS;
    given = (int)fmin(given, floor(BLOCK_REGISTERS / ceil(threads / 128.0) / 128 / 8) * 8);
    int *live = count_live(arena, cfg), most = 0, across = 0, limit = given;
    for (int i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        most = live[i + 1] > most ? live[i + 1] : most;
        if (ptx_is(instruction, "setmaxnreg"))
            limit = (int)fmax(limit, (double)instruction->operands.items[0].integer);
    }
    bool *is_outer = NEW_ARRAY(arena, bool, cfg->loops.count);
    FOR_EACH (CfgLoop *const, loop, cfg->loops)
        if ((*loop)->parent && !is_spin_loop(cfg, *loop))
            is_outer[(*loop)->parent->index] = true;
    FOR_EACH (CfgLoop *const, loop, cfg->loops)
        if (!is_outer[(*loop)->index])
            across = (int)fmax(across, count_carried(arena, cfg, *loop));
    return (RegisterUse){most + SPARE < given ? most + SPARE : given,
                         across + WORKING > limit && across > limit / 2 ? across + WORKING - limit
                                                                        : 0};
}
