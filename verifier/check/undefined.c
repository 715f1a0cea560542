/* Registers that are read before they are written.
 *
 * Compilers do this on purpose all the time. They copy registers that nothing has written, load
 * under a guard and compute with what the other threads did not load, and mask the result later.
 * So there are two rules, and neither minds a copy, a select or a shuffle:
 *
 * - Nothing else may read a value that is undefined however the code got there, or on the first
 *   iteration of a loop.
 * - A value that is undefined on some path may not, itself or through arithmetic, reach an address,
 *   a branch or a store to global memory that every thread on that path goes on to. */
#include "verifier/check/checker.h"

typedef enum Doubt { DEFINED, ON_SOME_PATH, ON_FIRST_ITERATION, ON_EVERY_PATH } Doubt;

typedef struct State {
    Doubt doubt;
    const Value *origin; /* the undefined value, or the choice that may be it */
} State;

static bool passes_doubt_on(Opcode opcode) {
    switch (opcode) {
    case IS_abs:
    case IS_add:
    case IS_cvt:
    case IS_cvta:
    case IS_div:
    case IS_fma:
    case IS_max:
    case IS_min:
    case IS_neg:
    case IS_not:
    case IS_setp:
    case IS_sub:
    case IS_xor:
    case IS_mad:
    case IS_mul:
    case IS_shl: return true;
    default: return false;
    }
}

static bool tolerates_undefined(const Op *op) {
    switch (op->opcode) {
    case IS_mov:
    case IS_selp:
    case IS_slct:
    case IS_shfl:
    case IS_bfi:
    case IS_prmt:
    case IS_call: return true;
    case IS_st: return ptx_instruction_space(op->instruction, 0) == PTX_PARAM;
    default: return false;
    }
}

static State choice_state(const State *states, const Value *value) {
    const CfgBlock *block = value->block;
    int options = 0, undefined = 0;
    for (int i = 0; i < (value->kind == VALUE_GUARDED ? 2 : value->inputs.count); i++) {
        if (value->kind == VALUE_MERGE && cfg_goes_back(block->predecessors.items[i], block))
            continue;
        options++;
        undefined += states[value->inputs.items[i]->index].doubt == ON_EVERY_PATH;
    }
    if (undefined < options)
        return (State){undefined ? ON_SOME_PATH : DEFINED, value};
    return (State){options < value->inputs.count ? ON_FIRST_ITERATION : ON_EVERY_PATH, value};
}

static State value_state(const State *states, const Value *value) {
    if (value->kind == VALUE_UNDEFINED || value->kind == VALUE_ARGUMENT)
        return (State){value->kind == VALUE_UNDEFINED ? ON_EVERY_PATH : DEFINED, value};
    if (value->kind != VALUE_RESULT)
        return choice_state(states, value);
    if (value_source(value) != value)
        return states[value->inputs.items[0]->index];
    if (passes_doubt_on(value->op->opcode))
        FOR_EACH (Value *, input, value->inputs)
            if (states[(*input)->index].doubt == ON_SOME_PATH)
                return states[(*input)->index];
    return (State){DEFINED, value};
}

/* Whether a value that may be undefined does harm here. */
static bool is_observed(const Checker *checker, const Op *op, const Value *value) {
    PtxSpace space = PTX_PARAM;
    const PtxOperand *address = op_address(op, 0, &space);
    if (value == op->guard)
        return op == flow_branch(checker->flow, op->block) || address;
    if (op->guard || !address || op->opcode == IS_cp)
        return false;
    bool stores = op->opcode == IS_st || op->opcode == IS_atom || op->opcode == IS_red;
    return op_value(op, address) == value ||
           (stores && (space == PTX_GLOBAL || space == PTX_GENERIC));
}

/* Words for the mistake of reading this value here, or NULL if it is none. */
static const char *mistake(const Checker *checker, const Op *op, const Value *value, State state) {
    bool matters = value == op->guard || !tolerates_undefined(op);
    bool follows = cfg_post_dominates(op->block, state.origin->block);
    switch (state.doubt) {
    case ON_EVERY_PATH: return matters ? "is read before it is written" : NULL;
    case ON_FIRST_ITERATION: {
        /* In a loop that tests at its head, the body is as good as sure to run. */
        const CfgBlock *header = state.origin->block;
        bool each_iteration = op->block->loop && cfg_loop_holds(header->loop, op->block);
        FOR_EACH (CfgBlock *, foot, header->predecessors)
            each_iteration &= !cfg_goes_back(*foot, header) || cfg_dominates(op->block, *foot);
        bool unguarded = !op->guard || value == op->guard;
        return matters && each_iteration && unguarded
                   ? "is read on the loop's first iteration, before it is written"
                   : NULL;
    }
    case ON_SOME_PATH:
        return follows && is_observed(checker, op, value)
                   ? "is not written on every path to this use of it"
                   : NULL;
    default: return NULL;
    }
}

static void check_read(Checker *checker, const State *states, bool *reported, const Op *op,
                       const Value *value) {
    State state = states[value->index];
    if (!state.doubt || reported[state.origin->reg])
        return;
    /* What a fragment does not declare, it may well have left out the writing of. */
    if (!checker->module->version && state.origin->kind == VALUE_UNDEFINED)
        return;
    const char *words = mistake(checker, op, value, state);
    if (!words)
        return;
    reported[state.origin->reg] = true;
    report(checker, FINDING_READ_BEFORE_WRITE, op, "%s %s", register_name(checker, state.origin),
           words);
}

void check_undefined(Checker *checker) {
    const Flow *flow = checker->flow;
    State *states = NEW_ARRAY(checker->scratch, State, flow->values.count);
    /* Only edges that lead forward count, and the values come in their order. */
    FOR_EACH (Value *, value, flow->values)
        states[(*value)->index] = value_state(states, *value);
    bool *reported = NEW_ARRAY(checker->scratch, bool, flow->function->registers.count);
    FOR_EACH_OP (op, flow) {
        if (op->block->dead)
            continue;
        if (op->guard)
            check_read(checker, states, reported, op, op->guard);
        FOR_EACH (Value *, value, op->reads)
            check_read(checker, states, reported, op, *value);
    }
}
