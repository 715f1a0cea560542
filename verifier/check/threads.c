/* Samples are worked out by recursion over the data flow, and remembered. A merge takes, in each
 * thread, the input of the edge that the thread came by, so blocks are sampled too. */
#include "verifier/check/threads.h"

enum { DEEPEST_RECURSION = 400, DEEPEST_LOOP = 32 };

static const uint64_t truths[] = {0, 1, EITHER};
static const Sample never = {.numbers = &truths[0]}, always = {.numbers = &truths[1]};
static const Sample unknown = {TRUST_NONE, .numbers = &truths[EITHER]};
static const Iteration first_iteration = {NULL, 0};

Threads *threads_new(Arena *arena, const Flow *flow, const int shape[3], bool shape_is_known) {
    Threads *threads = NEW(arena, Threads);
    *threads = (Threads){.arena = arena,
                         .flow = flow,
                         .shape = {shape[0], shape[1], shape[2]},
                         .count = shape[0] * shape[1] * shape[2],
                         .shape_is_known = shape_is_known,
                         .samples.arena = arena};
    return threads;
}

uint64_t variable_address(const PtxVariable *variable) {
    return (uint64_t)(variable->bytes ? variable->id + 2 : 1) << 20;
}

static Sample constant(Threads *threads, Trust trust, uint64_t number) {
    return (Sample){trust, .numbers = arena_copy(threads->arena, &number, sizeof number)};
}

/* Makes `result` depend on `input`. */
static void depend(Sample *result, Sample input) {
    result->trust = input.trust > result->trust ? input.trust : result->trust;
    result->varying_loops |= input.varying_loops;
    result->stride |= input.stride;
}

/* Gives a sample room for its numbers, and says how many. */
static uint64_t *make_room(Threads *threads, Sample *sample, int *count) {
    *count = sample->stride ? threads->count : 1;
    uint64_t *numbers = NEW_ARRAY(threads->arena, uint64_t, *count);
    sample->numbers = numbers;
    return numbers;
}

static Sample apply(Threads *threads, const Arithmetic *arithmetic, const Sample *inputs) {
    Sample result = {0};
    for (int i = 0; i < arithmetic->inputs; i++)
        depend(&result, inputs[i]);
    /* A condition on the launch as a whole, or on data, may go either way. */
    bool undecided = arithmetic->opcode == IS_setp && result.trust != TRUST_EXACT &&
                     (result.trust != TRUST_LAUNCH || !result.stride);
    if (undecided || (result.trust == TRUST_NONE && arithmetic->bits != 1))
        return unknown;
    int count;
    uint64_t *numbers = make_room(threads, &result, &count), operands[4] = {0};
    for (int thread = 0; thread < count; thread++) {
        for (int i = 0; i < arithmetic->inputs; i++)
            operands[i] = sample_at(inputs[i], thread);
        numbers[thread] = arithmetic_apply(arithmetic, operands);
    }
    return result;
}

static Sample logic(Threads *threads, Opcode opcode, Sample a, Sample b) {
    const uint64_t *identity = opcode == IS_and ? always.numbers : never.numbers;
    if (opcode != IS_not && (a.numbers == identity || b.numbers == identity))
        return a.numbers == identity ? b : a;
    Arithmetic arithmetic = {opcode, .inputs = 2, .bits = 1};
    return apply(threads, &arithmetic, (Sample[]){a, b});
}

static Sample negate_if(Threads *threads, bool negated, Sample predicate) {
    return negated ? logic(threads, IS_not, predicate, never) : predicate;
}

bool sample_is_never(const Threads *threads, Sample predicate) {
    for (int thread = 0; thread < (predicate.stride ? threads->count : 1); thread++)
        if (sample_at(predicate, thread))
            return false;
    return true;
}

/* In each thread, the option whose condition may hold there; unknown if two may, and differ. */
static Sample choose(Threads *threads, int options, const Sample *conditions,
                     const Sample *values) {
    Sample result = {0};
    for (int i = 0; i < options; i++) {
        depend(&result, conditions[i]);
        if (!sample_is_never(threads, conditions[i]))
            depend(&result, values[i]);
    }
    Trust trust = TRUST_EXACT;
    int count;
    uint64_t *numbers = make_room(threads, &result, &count);
    for (int thread = 0; thread < count; thread++) {
        bool chosen = false;
        for (int i = 0; i < options; i++) {
            if (!sample_at(conditions[i], thread))
                continue;
            if (values[i].trust == TRUST_NONE ||
                (chosen && numbers[thread] != sample_at(values[i], thread)))
                return unknown;
            numbers[thread] = sample_at(values[i], thread);
            trust = values[i].trust > trust ? values[i].trust : trust;
            chosen = true;
        }
    }
    /* Conditions that were left open made no difference, but those of the launch may have. */
    result.trust = trust == TRUST_EXACT && result.trust != TRUST_EXACT ? TRUST_LAUNCH : trust;
    return result;
}

static Sample select_by(Threads *threads, Sample condition, Sample if_true, Sample if_false) {
    return choose(threads, 2, (Sample[]){condition, negate_if(threads, true, condition)},
                  (Sample[]){if_true, if_false});
}

/* thread / divisor % modulus */
static Sample thread_digit(Threads *threads, int divisor, int modulus) {
    bool is_a_row = threads->shape[0] == threads->count;
    Sample result = {threads->shape_is_known || is_a_row ? TRUST_EXACT : TRUST_LAUNCH, .stride = 1};
    int count;
    uint64_t *numbers = make_room(threads, &result, &count);
    for (int thread = 0; thread < count; thread++)
        numbers[thread] = (uint64_t)(thread / divisor % modulus);
    return result;
}

static Sample special_register(Threads *threads, const char *name) {
    const int *shape = threads->shape;
    int axis = name[strlen(name) - 1] - 'x';
    bool has_axis = axis >= 0 && axis < 3;
    if (has_axis && !strncmp(name, "%tid.", 5))
        return thread_digit(threads, axis == 0 ? 1 : shape[0] * (axis == 2 ? shape[1] : 1),
                            shape[axis]);
    if (has_axis && !strncmp(name, "%ntid.", 6))
        return constant(threads, threads->shape_is_known ? TRUST_EXACT : TRUST_LAUNCH,
                        (uint64_t)shape[axis]);
    if (!strcmp(name, "%laneid"))
        return thread_digit(threads, 1, WARP_THREADS);
    if (!strcmp(name, "%warpid"))
        return thread_digit(threads, WARP_THREADS, MOST_THREADS);
    if (!strncmp(name, "%ctaid.", 7) || !strncmp(name, "%nctaid.", 8))
        return constant(threads, TRUST_LAUNCH, name[1] == 'n');
    return unknown;
}

Sample sample_operand(Threads *threads, const Op *op, const PtxOperand *operand,
                      Iteration iteration) {
    static const Arithmetic sum = {IS_add, .inputs = 2, .bits = 32, .result_bits = 32};
    uint64_t number = (uint64_t)operand->integer;
    switch (operand->kind) {
    case PTX_REGISTER:
        return negate_if(threads, operand->negated,
                         sample_value(threads, op_value(op, operand), op->block, iteration));
    case PTX_SPECIAL: return special_register(threads, operand->name);
    case PTX_INTEGER: return constant(threads, TRUST_EXACT, number);
    case PTX_VARIABLE:
        return constant(threads, TRUST_EXACT, variable_address(operand->variable) + number);
    case PTX_ADDRESS: {
        Sample base = sample_operand(threads, op, operand->elements.items, iteration);
        return apply(threads, &sum, (Sample[]){base, {.numbers = &number}});
    }
    default: return unknown;
    }
}

static Sample input(Threads *threads, const Op *op, int n, Iteration iteration) {
    return sample_operand(threads, op, op_operand(op, n), iteration);
}

/* A whole warp's shfl.idx or shfl.bfly. */
static Sample shuffle(Threads *threads, const Op *op, Iteration iteration) {
    bool butterfly = ptx_has_modifier(op->instruction, "bfly");
    if ((!butterfly && !ptx_has_modifier(op->instruction, "idx")) ||
        op_operand(op, 3)->integer != WARP_THREADS - 1)
        return unknown;
    Sample source = input(threads, op, 1, iteration), lane = input(threads, op, 2, iteration);
    Sample result = source;
    depend(&result, lane);
    if (result.trust == TRUST_NONE)
        return unknown;
    int count;
    uint64_t *numbers = make_room(threads, &result, &count);
    for (int thread = 0; thread < count; thread++) {
        int from = (butterfly ? thread : thread & -WARP_THREADS) ^
                   (int)(sample_at(lane, thread) % WARP_THREADS);
        numbers[thread] = sample_at(source, from < count ? from : thread);
    }
    return result;
}

static Sample load(Threads *threads, const Op *op) {
    PtxSpace space = ptx_instruction_space(op->instruction, 0);
    if (space == PTX_PARAM && threads->flow->function->is_entry) {
        const PtxOperand *address = op_operand(op, 1);
        FOR_EACH (PtxVariable *, param, threads->flow->function->params)
            if (address->elements.count && address->elements.items->variable == *param)
                return constant(threads, TRUST_LAUNCH, (uint64_t)threads->count);
    }
    /* Local memory and call frames hold what the thread itself worked out, addresses included. */
    bool is_data = space == PTX_GLOBAL || space == PTX_CONST || space == PTX_SHARED;
    return is_data ? constant(threads, TRUST_DATA, 0) : unknown;
}

static Sample result_of(Threads *threads, const Value *value, Iteration iteration) {
    static const Arithmetic is_zero = {IS_setp, .inputs = 2, .bits = 32, .result_bits = 1,
                                       .outcomes = 2};
    const Op *op = value->op;
    Arithmetic arithmetic;
    if (arithmetic_decode(op, &arithmetic)) {
        Sample inputs[4];
        for (int i = 0; i < arithmetic.inputs; i++)
            inputs[i] = input(threads, op, i + 1, iteration);
        return apply(threads, &arithmetic, inputs);
    }
    switch (op->opcode) {
    case IS_selp:
        return select_by(threads, input(threads, op, 3, iteration),
                         input(threads, op, 1, iteration), input(threads, op, 2, iteration));
    case IS_shfl: return value->position ? unknown : shuffle(threads, op, iteration);
    case IS_ld: return load(threads, op);
    case IS_elect:
        if (threads->flow->function->registers.items[value->reg].type != PTX_PRED)
            return unknown;
        return apply(threads, &is_zero, (Sample[]){thread_digit(threads, 1, WARP_THREADS), never});
    default: return unknown;
    }
}

static Sample guard_of(Threads *threads, const Op *op, Iteration iteration) {
    if (!op->guard)
        return always;
    return negate_if(threads, op->instruction->guard_negated,
                     sample_value(threads, op->guard, op->block, iteration));
}

/* Whether this edge enters a block on this iteration. `*before` gets the iteration at its start. */
static bool enters_by(const CfgBlock *from, const CfgBlock *to, Iteration iteration,
                      Iteration *before) {
    bool comes_round = cfg_is_header(to) && to->loop == iteration.loop;
    *before = comes_round ? (Iteration){iteration.loop, iteration.number - 1} : iteration;
    return comes_round == cfg_goes_back(from, to);
}

static Sample arrivals(Threads *threads, const CfgBlock *from, const CfgBlock *to,
                       Iteration iteration) {
    /* Whoever enters a loop may leave it on some iteration, by any way out. */
    if (from->loop && !cfg_loop_holds(from->loop, to))
        return logic(threads, IS_and, sample_block(threads, from->loop->header, iteration),
                     unknown);
    return logic(threads, IS_and, sample_block(threads, from, iteration),
                 sample_edge(threads, from, to, iteration));
}

static Sample merge_of(Threads *threads, const Value *value, Iteration iteration) {
    const CfgBlock *block = value->block;
    Sample *conditions = NEW_ARRAY(threads->arena, Sample, 2 * value->inputs.count);
    Sample *values = conditions + value->inputs.count;
    int options = 0;
    for (int edge = 0; edge < value->inputs.count; edge++) {
        const CfgBlock *from = block->predecessors.items[edge];
        Iteration before;
        if (!enters_by(from, block, iteration, &before))
            continue;
        values[options] = sample_value(threads, value->inputs.items[edge], block, before);
        conditions[options++] = arrivals(threads, from, block, before);
    }
    Sample result = options == 1 ? values[0] : choose(threads, options, conditions, values);
    if (!cfg_is_header(block))
        return result;
    if (block->loop->depth > DEEPEST_LOOP)
        return unknown;
    result.varying_loops |= 1u << (block->loop->depth - 1);
    return result;
}

static Sample work_out_value(Threads *threads, const void *subject, Iteration iteration) {
    const Value *value = subject;
    switch (value->kind) {
    case VALUE_RESULT: return result_of(threads, value, iteration);
    case VALUE_MERGE: return merge_of(threads, value, iteration);
    case VALUE_GUARDED:
        return select_by(threads, guard_of(threads, value->op, iteration),
                         sample_value(threads, value->inputs.items[0], value->block, iteration),
                         sample_value(threads, value->inputs.items[1], value->block, iteration));
    default: return unknown;
    }
}

static Sample work_out_block(Threads *threads, const void *subject, Iteration iteration) {
    const CfgBlock *block = subject;
    if (!block->dominator || block->dead)
        return block->dead ? never : always;
    /* Where the two sides of a branch meet again, all who came to the branch are back. */
    if (!cfg_is_header(block) && block->dominator->post_dominator == block &&
        block->dominator->loop == block->loop)
        return sample_block(threads, block->dominator, iteration);
    Sample result = never;
    FOR_EACH (CfgBlock *, from, block->predecessors) {
        Iteration before;
        if (enters_by(*from, block, iteration, &before))
            result = logic(threads, IS_or, result, arrivals(threads, *from, block, before));
    }
    return result;
}

static Sample remembered(Threads *threads, const void *subject, const CfgBlock *block,
                         Iteration iteration,
                         Sample (*work_out)(Threads *, const void *, Iteration)) {
    if (!iteration.number || !cfg_loop_holds(iteration.loop, block))
        iteration = first_iteration;
    const uintptr_t key[] = {(uintptr_t)subject, (uintptr_t)iteration.loop,
                             (uintptr_t)iteration.number};
    const Sample *known = map_get_bytes(&threads->samples, key, sizeof key);
    if (known)
        return *known;
    if (threads->depth == DEEPEST_RECURSION)
        return unknown;
    threads->depth++;
    Sample result = work_out(threads, subject, iteration);
    threads->depth--;
    map_put_bytes(&threads->samples, key, sizeof key,
                  arena_copy(threads->arena, &result, sizeof result));
    return result;
}

Sample sample_value(Threads *threads, const Value *value, const CfgBlock *user,
                    Iteration iteration) {
    Sample result = remembered(threads, value, value->block, iteration, work_out_value);
    /* After a loop, a value is that of the last iteration, whichever that was. */
    for (const CfgLoop *left = value->block->loop; !cfg_loop_holds(left, user); left = left->parent)
        if (left->depth > DEEPEST_LOOP || result.varying_loops >> (left->depth - 1))
            return unknown;
    return result;
}

Sample sample_edge(Threads *threads, const CfgBlock *from, const CfgBlock *to,
                   Iteration iteration) {
    const Op *branch = flow_branch(threads->flow, from);
    if (!branch || from->successors.items[0] == VEC_LAST(from->successors))
        return always;
    if (branch->opcode == IS_brx)
        return unknown;
    return negate_if(threads, !edge_is_taken_when_true(branch, to),
                     sample_value(threads, branch->guard, from, iteration));
}

Sample sample_block(Threads *threads, const CfgBlock *block, Iteration iteration) {
    return remembered(threads, block, block, iteration, work_out_block);
}

Sample sample_op(Threads *threads, const Op *op, Iteration iteration) {
    return logic(threads, IS_and, sample_block(threads, op->block, iteration),
                 guard_of(threads, op, iteration));
}
