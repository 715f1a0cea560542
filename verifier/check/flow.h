/* A function's data flow, in SSA form.
 *
 * PTX may write a register many times, so the checks speak of values: each write makes one, and so
 * does each place where two writes meet. A guarded write makes two values, its result and the
 * choice between that and what the register held:
 *
 *     mov.u32 %r1, 0;             v1 = result
 *     @%p ld.u32 %r1, [%rd1];     v2 = result of (%rd1);  v3 = guarded (v2, v1, %p)
 *
 * Every value lists its inputs, whatever its kind, so most analyses are one loop over the values.
 */
#ifndef PTXLOOM_VERIFIER_CHECK_FLOW_H
#define PTXLOOM_VERIFIER_CHECK_FLOW_H

#include "verifier/ptx/cfg.h"

/* The opcodes that some check knows the meaning of, in alphabetical order. */
/* clang-format off */
#define OPCODES(X)                                                                              \
    X(abs) X(activemask) X(add) X(and) X(atom) X(bar) X(barrier) X(bfe) X(bfi) X(bra) X(brx)    \
    X(call) X(cp) X(cvt) X(cvta) X(div) X(dp2a) X(dp4a) X(elect) X(exit) X(fma) X(ld)           \
    X(ldmatrix) X(ldu) X(lop3) X(mad) X(match) X(max) X(mbarrier) X(min) X(mma) X(mov) X(mul)   \
    X(neg) X(not) X(or) X(prmt) X(red) X(redux) X(rem) X(ret) X(selp) X(setp) X(shf) X(shfl)    \
    X(shl) X(shr) X(slct) X(st) X(stmatrix) X(sub) X(tcgen05) X(vote) X(wgmma) X(wmma) X(xor)
/* clang-format on */

typedef enum Opcode {
    IS_other,
#define X(name) IS_##name,
    OPCODES(X)
#undef X
} Opcode;

typedef enum ValueKind {
    VALUE_UNDEFINED, /* what a register holds before any write */
    VALUE_ARGUMENT,  /* a device function's .reg parameter */
    VALUE_RESULT,    /* inputs: all that the instruction reads, its guard apart */
    VALUE_GUARDED,   /* inputs: the result, what the register held, and the guard */
    VALUE_MERGE      /* inputs: one for each of the block's predecessors */
} ValueKind;

typedef VEC(struct Value *) Values;

typedef struct Value {
    ValueKind kind;
    int index;
    int reg;
    int position; /* of a result, among the registers that its instruction writes */
    const CfgBlock *block;
    const struct Op *op; /* for a result and a guarded value */
    Values inputs;
} Value;

/* An instruction, with what flows in and out of it. */
typedef struct Op {
    const PtxInstruction *instruction;
    Opcode opcode;
    const CfgBlock *block;
    Value *guard; /* or NULL */
    Values reads;
} Op;

typedef struct Flow {
    const PtxFunction *function;
    const Cfg *cfg;
    Op *ops;       /* by instruction */
    Values values; /* each after its inputs, but for those of a merge */
} Flow;

Opcode opcode_of(const PtxInstruction *instruction);
Flow *flow_build(Arena *arena, const PtxFunction *function);

#define FOR_EACH_OP(op, flow) \
    for (const Op *op = (flow)->ops; op < (flow)->ops + (flow)->function->instructions.count; op++)

/* The n-th operand; one that is missing reads as a sink. */
const PtxOperand *op_operand(const Op *op, int n);

/* What a register operand, or the register at the base of an address, holds; otherwise NULL. */
Value *op_value(const Op *op, const PtxOperand *operand);

/* The op that ends a block with a choice of successors, and the value that decides; or NULL. */
const Op *flow_branch(const Flow *flow, const CfgBlock *block);
Value *branch_condition(const Op *branch);

/* Whether a two-way branch takes this edge when its guard's register is true. */
bool edge_is_taken_when_true(const Op *branch, const CfgBlock *to);

/* The value that this one is a plain copy of, however many times over; or itself. */
const Value *value_source(const Value *value);

/* By value, whether any of the roots is made from it. */
bool *flow_slice(Arena *arena, const Flow *flow, Values roots);

#endif
