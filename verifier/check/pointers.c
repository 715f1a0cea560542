/* Shared memory has two kinds of address: an offset in its own window, which ld.shared takes, and a
 * generic one, which plain ld takes. cvta converts each into the other, and nothing in PTX's types
 * keeps them apart. So each is followed from where it is made, through the arithmetic that keeps a
 * pointer a pointer, to where it is used. */
#include "verifier/check/checker.h"

static const Pointer number = {POINTER_NONE, NULL}, mixed = {POINTER_MIXED, NULL};

static bool is_shared(PtxSpace space) {
    return space == PTX_SHARED || space == PTX_SHARED_CLUSTER;
}

Pointer pointer_of(const Checker *checker, const Op *op, const PtxOperand *operand) {
    if (operand->kind == PTX_ADDRESS)
        operand = operand->elements.items;
    if (operand->kind == PTX_VARIABLE && operand->variable->space == PTX_SHARED)
        return (Pointer){POINTER_WINDOW, operand->variable};
    const Value *value = op_value(op, operand);
    return value ? checker->pointers[value->index] : number;
}

static Pointer either_of(Pointer a, Pointer b) {
    if (a.kind == POINTER_UNSEEN || b.kind == POINTER_UNSEEN)
        return a.kind == POINTER_UNSEEN ? b : a;
    if (a.kind != b.kind)
        return mixed;
    return (Pointer){a.kind, a.variable == b.variable ? a.variable : NULL};
}

static Pointer sum_of(Pointer a, Pointer b) {
    if (a.kind == POINTER_UNSEEN || b.kind == POINTER_UNSEEN)
        return a.kind == POINTER_UNSEEN ? a : b;
    return a.kind == POINTER_NONE ? b : b.kind == POINTER_NONE ? a : mixed;
}

static Pointer result_pointer(const Checker *checker, const Op *op) {
    const PtxInstruction *instruction = op->instruction;
    Pointer a = pointer_of(checker, op, op_operand(op, 1));
    Pointer b = pointer_of(checker, op, op_operand(op, 2));
    switch (op->opcode) {
    case IS_mov: return op_operand(op, 0)->kind == PTX_REGISTER ? a : number;
    case IS_cvt: return a;
    case IS_cvta:
        if (!is_shared(ptx_instruction_space(instruction, 0)))
            return number;
        a.kind = ptx_has_modifier(instruction, "to") ? POINTER_WINDOW : POINTER_GENERIC;
        return a;
    case IS_add:
    case IS_or:
    case IS_xor: return sum_of(a, b);
    case IS_mad: return pointer_of(checker, op, op_operand(op, 3));
    case IS_selp: return either_of(a, b);
    case IS_sub:
        if (b.kind <= POINTER_NONE)
            return sum_of(a, b);
        return a.kind == b.kind && a.kind != POINTER_MIXED ? number : mixed;
    case IS_and: return op_operand(op, 2)->integer < 0 ? a : number; /* aligning it */
    case IS_neg:
    case IS_not: return a.kind <= POINTER_NONE ? a : mixed;
    default: return number;
    }
}

static Pointer value_pointer(const Checker *checker, const Value *value) {
    if (value->kind == VALUE_RESULT)
        return result_pointer(checker, value->op);
    if (!value->inputs.count)
        return number;
    Pointer pointer = {POINTER_UNSEEN, NULL};
    int choices = value->kind == VALUE_GUARDED ? 2 : value->inputs.count;
    for (int i = 0; i < choices; i++)
        if (value->inputs.items[i]->kind != VALUE_UNDEFINED)
            pointer = either_of(pointer, checker->pointers[value->inputs.items[i]->index]);
    return pointer;
}

void find_pointers(Checker *checker) {
    const Flow *flow = checker->flow;
    checker->pointers = NEW_ARRAY(checker->scratch, Pointer, flow->values.count);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH (Value *, value, flow->values) {
            Pointer *known = &checker->pointers[(*value)->index];
            Pointer found = either_of(*known, value_pointer(checker, *value));
            changed |= found.kind != known->kind || found.variable != known->variable;
            *known = found;
        }
    }
}

const PtxOperand *op_address(const Op *op, int n, PtxSpace *space) {
    int seen = 0;
    FOR_EACH (const PtxOperand, operand, op->instruction->operands) {
        if (operand->kind != PTX_ADDRESS || seen++ != n)
            continue;
        *space = ptx_instruction_space(op->instruction, n);
        /* A further address, such as a bulk copy's mbarrier, lies where the first does. */
        if (*space == PTX_GENERIC)
            *space = ptx_instruction_space(op->instruction, 0);
        return operand;
    }
    return NULL;
}

static void check_use(Checker *checker, const Op *op, const PtxOperand *operand, PtxSpace space) {
    const Value *value = op_value(op, operand);
    PointerKind kind = value ? checker->pointers[value->index].kind : POINTER_NONE;
    if (kind == POINTER_WINDOW && (space == PTX_GENERIC || space == PTX_GLOBAL))
        report(checker, FINDING_SHARED_AS_GENERIC, op,
               "%s is an offset in the shared window, but %s takes a %s address",
               register_name(checker, value), op->instruction->name,
               space == PTX_GLOBAL ? "global" : "generic");
    if (kind == POINTER_GENERIC && is_shared(space))
        report(checker, FINDING_GENERIC_AS_SHARED, op,
               "%s is a generic address, but %s takes an offset in the shared window",
               register_name(checker, value), op->instruction->name);
}

void check_address_spaces(Checker *checker) {
    FOR_EACH_OP (op, checker->flow) {
        PtxSpace space;
        const PtxOperand *address;
        /* The addresses of tcgen05 lie in tensor memory, whatever spaces it names. */
        if (op->block->dead || op->opcode == IS_tcgen05)
            continue;
        for (int n = 0; (address = op_address(op, n, &space)); n++)
            check_use(checker, op, address, space);
        if (op->opcode == IS_cvta && is_shared(ptx_instruction_space(op->instruction, 0)))
            check_use(checker, op, op_operand(op, 1),
                      ptx_has_modifier(op->instruction, "to") ? PTX_GENERIC : PTX_SHARED);
    }
}

static bool is_64_bits_wide(const Checker *checker, const Value *value) {
    const PtxRegister *reg = &checker->flow->function->registers.items[value->reg];
    if (reg->type)
        return ptx_type_bits(reg->type) == 64;
    /* A fragment has not declared it. Its writer may tell, and failing that there is only custom.
     */
    if (!value->op)
        return !strncmp(reg->name, "%rd", 3);
    const PtxInstruction *writer = value->op->instruction;
    return ptx_type_bits(ptx_instruction_type(writer, 0)) << ptx_has_modifier(writer, "wide") == 64;
}

void check_address_widths(Checker *checker) {
    const Op *first = NULL;
    const Value *first_value = NULL;
    int count = 0;
    FOR_EACH_OP (op, checker->flow) {
        PtxSpace space;
        const PtxOperand *address;
        for (int n = 0; (address = op_address(op, n, &space)); n++) {
            const Value *value = op_value(op, address);
            if (value && is_shared(space) && is_64_bits_wide(checker, value) && !count++) {
                first = op;
                first_value = value;
            }
        }
    }
    if (!first)
        return;
    const char *others =
        count > 1 ? string_format(checker->scratch, ", here and in %d more", count - 1) : "";
    report(checker, FINDING_SHARED_MEM_U64, first,
           "shared memory is addressed through the 64-bit register %s%s; 32 bits are enough",
           register_name(checker, first_value), others)
        ->is_warning = true;
}
