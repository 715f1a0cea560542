/* Which values may differ between the threads of a block, and by which bits of their index.
 *
 * A value varies as its inputs do. It also varies as the branches that chose it do: where their
 * sides meet, and after a loop that threads leave on different iterations. Three things take bits
 * away:
 *
 * - Arithmetic on the thread's index alone is worked out, so `tid >> 7` in 128 threads is uniform.
 * - A load from one address gives one value, and a vote or a broadcast one for the warp.
 * - A value that is sent through a butterfly shuffle is taken to be combined with what comes back,
 *   so neither it nor the combination varies along the exchanged bits. That covers argmax too.
 *
 * What comes back from a call or from local memory is taken to be uniform. So is a matrix
 * instruction's result, among the threads that share it: its rows may all be the same. */
#include "verifier/check/checker.h"

enum { MOST_ITERATIONS = 64 };

typedef struct Butterfly {
    const CfgBlock *block;
    Variation bits;
} Butterfly;

typedef struct Analysis {
    Checker *checker;
    Variation *variations;  /* by value */
    Butterfly *butterflies; /* by value */
    Values *gates;          /* by block: the conditions that decide by which edge it is entered */
    Values *exits;          /* by loop: the conditions that decide when it is left */
    bool *needed;           /* by value */
    bool *settled;          /* by value: its variation is exact */
    Values wanted;
} Analysis;

static Variation butterfly_bits(const Op *op) {
    if (op->opcode != IS_shfl || !ptx_has_modifier(op->instruction, "bfly"))
        return 0;
    const PtxOperand *distance = op_operand(op, 2);
    const Value *value = op_value(op, distance);
    if (value && (value = value_source(value))->kind == VALUE_RESULT && value->op->opcode == IS_mov)
        distance = op_operand(value->op, 1);
    return distance->kind == PTX_INTEGER ? (Variation)distance->integer & BY_LANE : BY_LANE;
}

/* A value is exchanged with whatever it was copied, unpacked, packed or widened from. */
static void mark_shuffled(Analysis *analysis, const Value *value, Butterfly butterfly, int depth) {
    Butterfly *known = &analysis->butterflies[value->index];
    known->bits |= butterfly.bits;
    known->block = known->block ? known->block : butterfly.block;
    if (value->kind != VALUE_RESULT || !depth)
        return;
    Opcode opcode = value->op->opcode;
    bool from_predicate = opcode == IS_selp && value->inputs.count == 1;
    bool high_half = opcode == IS_shr && op_operand(value->op, 2)->integer == 32;
    if (opcode == IS_mov || opcode == IS_cvt || from_predicate || high_half)
        FOR_EACH (Value *, input, value->inputs)
            mark_shuffled(analysis, *input, butterfly, depth - 1);
}

/* The bits along which a value has just come through a butterfly. */
static Variation received_bits(const Value *value) {
    value = value_source(value);
    if (value->kind != VALUE_RESULT)
        return 0;
    bool is_packed = value->op->opcode == IS_mov && value->inputs.count;
    value = is_packed ? value_source(value->inputs.items[0]) : value;
    return value->kind == VALUE_RESULT && !value->position ? butterfly_bits(value->op) : 0;
}

static void find_gates(Analysis *analysis, const CfgBlock *join, int *visited) {
    Arena *arena = analysis->checker->scratch;
    CfgBlocks region = {0};
    FOR_EACH (CfgBlock *, before, join->predecessors) {
        if (!cfg_goes_back(*before, join) && visited[(*before)->index] != join->index) {
            visited[(*before)->index] = join->index;
            VEC_PUSH(arena, &region, *before);
        }
    }
    if (region.count < 2)
        return;
    for (int i = 0; i < region.count; i++) {
        const CfgBlock *block = region.items[i];
        FOR_EACH (CfgBlock *, before, block->predecessors) {
            if (block != join->dominator && visited[(*before)->index] != join->index) {
                visited[(*before)->index] = join->index;
                VEC_PUSH(arena, &region, *before);
            }
        }
    }
    /* A branch whose sides have met again on the way decides nothing here. */
    FOR_EACH (CfgBlock *, block, region) {
        const Op *branch = flow_branch(analysis->checker->flow, *block);
        const CfgBlock *meeting = (*block)->post_dominator;
        if (branch && meeting &&
            (visited[meeting->index] != join->index || meeting == join->dominator))
            VEC_PUSH(arena, &analysis->gates[join->index], branch_condition(branch));
    }
}

static void find_exits(Analysis *analysis, const CfgBlock *block) {
    const Op *branch = flow_branch(analysis->checker->flow, block);
    if (!branch || !block->post_dominator)
        return;
    int ways_on = 0; /* a way to a trap is none */
    FOR_EACH (CfgBlock *, next, block->successors)
        ways_on += (*next)->post_dominator != NULL;
    for (const CfgLoop *loop = block->loop;
         ways_on > 1 && !cfg_loop_holds(loop, block->post_dominator); loop = loop->parent)
        VEC_PUSH(analysis->checker->scratch, &analysis->exits[loop->index],
                 branch_condition(branch));
}

/* A value's variation so far. Asking for it is what brings it into the analysis. */
static Variation need(Analysis *analysis, Value *value) {
    if (!analysis->needed[value->index]) {
        analysis->needed[value->index] = true;
        VEC_PUSH(analysis->checker->scratch, &analysis->wanted, value);
    }
    return analysis->variations[value->index];
}

static Variation need_all(Analysis *analysis, Values values) {
    Variation variation = 0;
    FOR_EACH (Value *, value, values)
        variation |= need(analysis, *value);
    return variation;
}

static Variation as_seen_from(Analysis *analysis, Value *value, const CfgBlock *user) {
    Variation variation = need(analysis, value);
    for (const CfgLoop *left = value->block->loop; !cfg_loop_holds(left, user); left = left->parent)
        variation |= need_all(analysis, analysis->exits[left->index]);
    const Butterfly *butterfly = &analysis->butterflies[value->index];
    if (butterfly->bits && cfg_dominates(butterfly->block, user))
        variation &= ~butterfly->bits;
    return variation;
}

static Variation operand_variation(Analysis *analysis, const Op *op, int n) {
    Value *value = op_value(op, op_operand(op, n));
    return value ? as_seen_from(analysis, value, op->block) : 0;
}

static Variation special_variation(const char *name) {
    if (!strncmp(name, "%lane", 5))
        return BY_LANE;
    if (!strncmp(name, "%tid", 4))
        return BY_THREAD;
    bool is_a_clock = !strncmp(name, "%clock", 6) || !strncmp(name, "%globaltimer", 12);
    return is_a_clock || !strcmp(name, "%warpid") ? BY_THREAD & ~BY_LANE : 0;
}

static Variation result_variation(Analysis *analysis, const Value *value) {
    const Op *op = value->op;
    Variation variation = 0;
    FOR_EACH (Value *, input, value->inputs)
        variation |= as_seen_from(analysis, *input, op->block);
    FOR_EACH (const PtxOperand, operand, op->instruction->operands)
        if (operand->kind == PTX_SPECIAL)
            variation |= special_variation(operand->name);
    switch (op->opcode) {
    case IS_atom: return BY_THREAD;
    case IS_bar:
    case IS_barrier:
    case IS_call:
    case IS_mbarrier: return 0;
    case IS_ldmatrix:
    case IS_mma:
    case IS_wmma:
    case IS_redux:
    case IS_vote: return variation & ~(Variation)BY_LANE;
    case IS_wgmma: return variation & ~(Variation)(4 * WARP_THREADS - 1);
    case IS_elect: return variation | BY_LANE;
    case IS_shfl:
        if (ptx_has_modifier(op->instruction, "idx"))
            return (variation & ~(Variation)BY_LANE) | operand_variation(analysis, op, 2);
        return variation;
    default: return variation;
    }
}

static bool same_value(const Value *a, const Value *b) {
    a = value_source(a);
    b = value_source(b);
    if (a == b)
        return true;
    if (a->kind != VALUE_RESULT || b->kind != VALUE_RESULT || a->op->opcode != IS_mov ||
        b->op->opcode != IS_mov)
        return false;
    const PtxOperand *left = op_operand(a->op, 1), *right = op_operand(b->op, 1);
    bool is_literal = left->kind == PTX_INTEGER || left->kind == PTX_FLOAT32;
    return is_literal && left->kind == right->kind && left->integer == right->integer;
}

/* Of a merge or a guarded value. An undefined option may as well equal the others. */
static Variation choice_variation(Analysis *analysis, const Value *value) {
    bool is_guarded = value->kind == VALUE_GUARDED, differ = false;
    Variation variation = 0;
    const Value *first = NULL;
    for (int i = 0; i < (is_guarded ? 2 : value->inputs.count); i++) {
        Value *option = value->inputs.items[i];
        if (value_source(option)->kind == VALUE_UNDEFINED)
            continue;
        variation |= as_seen_from(analysis, option, value->block);
        first = first ? first : option;
        differ |= !same_value(first, option);
    }
    if (!differ)
        return variation;
    return variation | (is_guarded ? as_seen_from(analysis, value->op->guard, value->block)
                                   : need_all(analysis, analysis->gates[value->block->index]));
}

static Variation sample_variation(const Threads *threads, Sample sample) {
    Variation variation = 0;
    for (int bit = 1; sample.stride && bit < threads->count; bit *= 2)
        for (int thread = bit; thread < threads->count && !(variation & (Variation)bit); thread++)
            if (thread & bit && sample_at(sample, thread) != sample_at(sample, thread ^ bit))
                variation |= (Variation)bit;
    return variation;
}

/* Works a value out if it depends on the thread's index alone; or if it is a predicate that also
 * depends on the iterations of one short loop, as in `for (i = tid; i < 1024; i += 256)`. */
static bool exact_variation(Checker *checker, const Value *value, Variation *variation) {
    Threads *threads = checker->threads;
    const CfgLoop *loop = value->block->loop;
    bool is_predicate = value->kind == VALUE_RESULT && value->op->opcode == IS_setp;
    Variation found = 0;
    for (Iteration iteration = {loop, 0}; iteration.number < MOST_ITERATIONS; iteration.number++) {
        if (iteration.number &&
            sample_is_never(threads, sample_block(threads, loop->header, iteration))) {
            *variation = found;
            return true;
        }
        Sample sample = sample_value(threads, value, value->block, iteration);
        if (sample.trust != TRUST_EXACT)
            return false;
        found |= sample_variation(threads, sample);
        if (!sample.varying_loops) {
            *variation = found;
            return true;
        }
        if (!is_predicate || !loop || sample.varying_loops != 1u << (loop->depth - 1))
            return false;
    }
    return false;
}

static bool update(Analysis *analysis, const Value *value) {
    Checker *checker = analysis->checker;
    Variation *known = &analysis->variations[value->index], found = 0;
    if (analysis->settled[value->index])
        return false;
    if (value->kind == VALUE_RESULT)
        found = result_variation(analysis, value);
    else if (value->kind == VALUE_UNDEFINED) /* a fragment leaves out where it came from */
        found = checker->module->version ? 0 : BY_THREAD;
    else if (value->kind != VALUE_ARGUMENT)
        found = choice_variation(analysis, value);
    Variation possible = 0;
    while ((int)possible < checker->threads->count - 1)
        possible = possible * 2 + 1;
    found &= possible;
    FOR_EACH (Value *, input, value->inputs)
        found &= ~received_bits(*input);
    if (!(found & ~*known))
        return false;
    if (!*known)
        analysis->settled[value->index] = exact_variation(checker, value, &found);
    *known |= found;
    return true;
}

static void solve(Analysis *analysis) {
    const Flow *flow = analysis->checker->flow;
    for (int i = 0; i < analysis->wanted.count; i++)
        update(analysis, analysis->wanted.items[i]);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH (Value *, value, flow->values)
            if (analysis->needed[(*value)->index])
                changed |= update(analysis, *value);
    }
}

static Value *condition_of(const Checker *checker, const Op *op) {
    if (op == flow_branch(checker->flow, op->block))
        return branch_condition(op);
    return checker->meetings[op - checker->flow->ops] >= MEETS_SOME ? op->guard : NULL;
}

void find_variations(Checker *checker) {
    Arena *arena = checker->scratch;
    const Flow *flow = checker->flow;
    const Cfg *cfg = flow->cfg;
    Analysis analysis = {
        .checker = checker,
        .variations = NEW_ARRAY(arena, Variation, flow->values.count),
        .butterflies = NEW_ARRAY(arena, Butterfly, flow->values.count),
        .gates = NEW_ARRAY(arena, Values, cfg->blocks.count),
        .exits = NEW_ARRAY(arena, Values, cfg->loops.count),
        .needed = NEW_ARRAY(arena, bool, flow->values.count),
        .settled = NEW_ARRAY(arena, bool, flow->values.count),
    };
    checker->conditions = NEW_ARRAY(arena, Variation, flow->function->instructions.count);
    int *visited = NEW_ARRAY(arena, int, cfg->blocks.count);
    FOR_EACH (CfgBlock *, block, cfg->blocks) {
        if (*block != cfg->exit)
            find_gates(&analysis, *block, visited);
        find_exits(&analysis, *block);
    }
    FOR_EACH_OP (op, flow) {
        Butterfly butterfly = {op->block, butterfly_bits(op)};
        const Value *sent = butterfly.bits ? op_value(op, op_operand(op, 1)) : NULL;
        if (sent)
            mark_shuffled(&analysis, sent, butterfly, 4);
        if (condition_of(checker, op))
            as_seen_from(&analysis, condition_of(checker, op), op->block);
    }
    solve(&analysis);
    FOR_EACH_OP (op, flow)
        if (condition_of(checker, op))
            checker->conditions[op - flow->ops] =
                as_seen_from(&analysis, condition_of(checker, op), op->block);
}
