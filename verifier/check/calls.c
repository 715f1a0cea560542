/* Functions are checked one at a time. All that a caller learns of those that it calls is whether
 * they hold a barrier, and what shared memory they use. */
#include "verifier/check/checker.h"

typedef VEC(const PtxFunction *) Functions;

static const PtxFunction *callee_of(const PtxInstruction *instruction) {
    if (!ptx_is(instruction, "call"))
        return NULL;
    FOR_EACH (const PtxOperand, operand, instruction->operands)
        if (operand->kind == PTX_FUNCTION)
            return operand->function;
    return NULL;
}

/* A function, and all that it may call by name. */
static Functions call_tree(const Checker *checker, const PtxFunction *root) {
    bool *seen = NEW_ARRAY(checker->scratch, bool, checker->module->functions.count + 1);
    Functions functions = {0};
    VEC_PUSH(checker->scratch, &functions, root);
    seen[root->index] = true;
    for (int i = 0; i < functions.count; i++) {
        const PtxFunction *caller = functions.items[i];
        FOR_EACH (const PtxInstruction, instruction, caller->instructions) {
            const PtxFunction *callee = callee_of(instruction);
            if (callee && !seen[callee->index]) {
                seen[callee->index] = true;
                VEC_PUSH(checker->scratch, &functions, callee);
            }
        }
    }
    return functions;
}

static Meeting own_meeting(const PtxInstruction *instruction, Opcode opcode) {
    if (opcode == IS_mbarrier)
        return ptx_has_modifier(instruction, "init") ? MEETS_NOBODY : MEETS_SOME;
    if (opcode != IS_bar && opcode != IS_barrier)
        return MEETS_NOBODY;
    if (ptx_has_modifier(instruction, "warp"))
        return MEETS_WARP;
    bool has_count = instruction->operands.count > (ptx_has_modifier(instruction, "red") ? 3 : 1);
    return has_count || ptx_has_modifier(instruction, "cluster") ? MEETS_SOME : MEETS_BLOCK;
}

static Meeting widest_meeting(const Checker *checker, const PtxFunction *callee) {
    Meeting widest = MEETS_NOBODY;
    Functions functions = call_tree(checker, callee);
    FOR_EACH (const PtxFunction *, function, functions) {
        FOR_EACH (const PtxInstruction, instruction, (*function)->instructions) {
            Meeting meeting = own_meeting(instruction, opcode_of(instruction));
            widest = meeting > widest ? meeting : widest;
        }
        /* Nothing is known of a function that is defined elsewhere. */
        if (!(*function)->has_body && widest < MEETS_SOME)
            widest = MEETS_SOME;
    }
    return widest;
}

void find_meetings(Checker *checker) {
    const Flow *flow = checker->flow;
    Meeting *meetings = NEW_ARRAY(checker->scratch, Meeting, flow->function->instructions.count);
    const Meeting **of_callee =
        NEW_ARRAY(checker->scratch, const Meeting *, checker->module->functions.count);
    FOR_EACH_OP (op, flow) {
        Meeting *meeting = &meetings[op - flow->ops];
        const PtxFunction *callee = op->opcode == IS_call ? callee_of(op->instruction) : NULL;
        if (callee) {
            const Meeting *known = of_callee[callee->index];
            *meeting = known ? *known : widest_meeting(checker, callee);
            of_callee[callee->index] = meeting;
        } else {
            *meeting =
                op->opcode == IS_call ? MEETS_SOME : own_meeting(op->instruction, op->opcode);
        }
    }
    checker->meetings = meetings;
}

static void mark_variables(const PtxOperand *operand, bool *used) {
    if (operand->kind == PTX_VARIABLE)
        used[operand->variable->id] = true;
    FOR_EACH (const PtxOperand, element, operand->elements)
        mark_variables(element, used);
}

static void add_variable(const PtxVariable *variable, int64_t *bytes, bool *has_dynamic) {
    if (variable->space != PTX_SHARED)
        return;
    *has_dynamic |= !variable->bytes;
    if (variable->bytes)
        *bytes += (-*bytes & (variable->alignment - 1)) + variable->bytes;
}

int64_t static_shared_bytes(const Checker *checker, bool *has_dynamic) {
    const PtxModule *module = checker->module;
    bool *used = NEW_ARRAY(checker->scratch, bool, module->variable_count);
    int64_t bytes = 0;
    *has_dynamic = false;
    Functions functions = call_tree(checker, checker->flow->function);
    FOR_EACH (const PtxFunction *, function, functions) {
        FOR_EACH (PtxVariable *, variable, (*function)->variables)
            add_variable(*variable, &bytes, has_dynamic);
        FOR_EACH (const PtxInstruction, instruction, (*function)->instructions)
            FOR_EACH (const PtxOperand, operand, instruction->operands)
                mark_variables(operand, used);
    }
    /* What stands outside a fragment, or beside a module's only function, is meant for it. */
    FOR_EACH (PtxVariable *, variable, module->variables)
        if (used[(*variable)->id] || ((*variable)->bytes && module->functions.count <= 1))
            add_variable(*variable, &bytes, has_dynamic);
    return bytes;
}
