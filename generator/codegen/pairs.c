/* Arithmetic on two f32 in one instruction, which takes half of the issue slots. Its operands are
 * neighbouring registers, so it pays where tiles come whole rows at a time from tensor memory. */
#include "generator/codegen/lowerer.h"

enum { FEWEST_REGISTER_BITS = 4 };

#define ON_PAIRS(name, more, last)                                                               \
    ("mov.b64 ~d0, {$0, $1};\nmov.b64 ~d1, {$2, $3};\n" more name ".rn.f32x2 ~d3, ~d0, ~d1" last \
     ";\nmov.b64 {#0, #1}, ~d3;")

static const char *const forms[OP_COUNT] = {
    [OP_ADD] = ON_PAIRS("add", "", ""),
    [OP_SUB] = ON_PAIRS("sub", "", ""),
    [OP_MUL] = ON_PAIRS("mul", "", ""),
    [OP_FMA] = ON_PAIRS("fma", "mov.b64 ~d2, {$4, $5};\n", ", ~d2")};

bool works_in_pairs(const Lowerer *lowerer, int register_bits) {
    Unit *unit = lowerer->unit;
    return unit->graph->tensor_control && register_bits >= FEWEST_REGISTER_BITS &&
           unit_has(unit, HAS_F32X2);
}

void pair_up(Lowerer *lowerer, Value **first, Value **second) {
    const Value *a = *first, *b = *second;
    if (a == b || a->kind != VALUE_OPERATION || !is_operation(b, a->operation) ||
        a->type != TYPE_F32 || !forms[a->operation])
        return;
    bool crosses = operation_has(a->operation, COMMUTES) &&
                   (a->operands[0] == b->operands[1] || a->operands[1] == b->operands[0]);
    Value *operands[6];
    for (int i = 0; i < a->count; i++) {
        operands[2 * i] = a->operands[i];
        operands[2 * i + 1] = b->operands[crosses ? 1 - i : i];
    }
    Value *both =
        pure_instruction(lowerer, giving(forms[a->operation], 2, TYPE_F32), operands, 2 * a->count);
    *first = result_of(lowerer->graph, both, 0);
    *second = result_of(lowerer->graph, both, 1);
}
