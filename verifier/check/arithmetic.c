/* The integer and predicate instructions that indices are made of, on one thread's numbers. */
#include "verifier/check/threads.h"

static const int input_counts[] = {
    [IS_abs] = 1,  [IS_add] = 2, [IS_and] = 2,  [IS_bfe] = 3, [IS_bfi] = 4, [IS_cvt] = 1,
    [IS_cvta] = 1, [IS_div] = 2, [IS_lop3] = 4, [IS_mad] = 3, [IS_max] = 2, [IS_min] = 2,
    [IS_mov] = 1,  [IS_mul] = 2, [IS_neg] = 1,  [IS_not] = 1, [IS_or] = 2,  [IS_rem] = 2,
    [IS_setp] = 2, [IS_shf] = 3, [IS_shl] = 2,  [IS_shr] = 2, [IS_sub] = 2, [IS_xor] = 2,
};

static int comparison_outcomes(const PtxInstruction *instruction) {
    static const char *const names[][2] = {{"lt", "lo"}, {"eq", "eq"}, {"le", "ls"},
                                           {"gt", "hi"}, {"ne", "ne"}, {"ge", "hs"}};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (ptx_has_modifier(instruction, names[i][0]) ||
            ptx_has_modifier(instruction, names[i][1]))
            return i + 1;
    return 0;
}

static bool is_modelled(PtxType type) {
    return type && ptx_type_class(type) != 'f' && type != PTX_B128 && type != PTX_U16X2 &&
           type != PTX_S16X2;
}

bool arithmetic_decode(const Op *op, Arithmetic *arithmetic) {
    const PtxInstruction *instruction = op->instruction;
    Opcode opcode = op->opcode;
    int inputs = (int)opcode < COUNT_OF(input_counts) ? input_counts[opcode] : 0;
    if (!inputs || instruction->operands.count != inputs + 1 ||
        op_operand(op, 0)->kind != PTX_REGISTER)
        return false;
    PtxType result = ptx_instruction_type(instruction, 0);
    PtxType source = opcode == IS_cvt ? ptx_instruction_type(instruction, 1) : result;
    if (!is_modelled(result) || !is_modelled(source) || ptx_has_modifier(instruction, "sat") ||
        ptx_has_modifier(instruction, "clamp") || ptx_has_modifier(instruction, "relu"))
        return false;
    bool multiplies = opcode == IS_mul || opcode == IS_mad;
    *arithmetic = (Arithmetic){
        .opcode = opcode,
        .inputs = inputs,
        .bits = ptx_type_bits(source),
        .result_bits = opcode == IS_setp ? 1 : ptx_type_bits(result),
        .is_signed = ptx_type_class(source) == 's',
        .is_wide = multiplies && ptx_has_modifier(instruction, "wide"),
        .is_high = multiplies && ptx_has_modifier(instruction, "hi"),
        .is_left = opcode == IS_shf && ptx_has_modifier(instruction, "l"),
        .outcomes = opcode == IS_setp ? comparison_outcomes(instruction) : 0,
    };
    arithmetic->result_bits <<= arithmetic->is_wide;
    return !arithmetic->is_high || arithmetic->bits < 64;
}

static uint64_t low_bits(uint64_t number, uint64_t bits) {
    return bits >= 64 ? number : number & (((uint64_t)1 << bits) - 1);
}

static uint64_t extend(uint64_t number, uint64_t bits, bool is_signed) {
    uint64_t sign = is_signed && bits && bits < 64 ? (uint64_t)1 << (bits - 1) : 0;
    return (low_bits(number, bits) ^ sign) - sign;
}

static uint64_t shift_right(uint64_t number, uint64_t count, bool is_signed) {
    uint64_t fill = is_signed && number >> 63 ? UINT64_MAX : 0;
    return count >= 64 ? fill : ((number ^ fill) >> count) ^ fill;
}

static uint64_t shift_left(uint64_t number, uint64_t count) {
    return count >= 64 ? 0 : number << count;
}

static uint64_t quotient(uint64_t a, uint64_t b, bool is_signed) {
    if (!b)
        return 0;
    if (!is_signed)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint64_t three_valued(Opcode opcode, uint64_t a, uint64_t b) {
    bool unsure = a == EITHER || b == EITHER;
    switch (opcode) {
    case IS_and: return !a || !b ? 0 : unsure ? EITHER : 1;
    case IS_or: return a == 1 || b == 1 ? 1 : unsure ? EITHER : 0;
    case IS_xor: return unsure ? EITHER : a ^ b;
    case IS_not: return a == EITHER ? EITHER : !a;
    default: return a == EITHER ? EITHER : a != 0;
    }
}

static uint64_t untrimmed(const Arithmetic *how, const uint64_t inputs[4]) {
    bool is_signed = how->is_signed;
    uint64_t bits = (uint64_t)how->bits, c = inputs[2], d = inputs[3];
    uint64_t a = extend(inputs[0], bits, is_signed), b = extend(inputs[1], bits, is_signed);
    uint64_t count = low_bits(inputs[1], 32);
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (how->opcode) {
    case IS_abs: return a >> 63 ? -a : a;
    case IS_add: return a + b;
    case IS_and: return a & b;
    case IS_bfe: return extend(shift_right(a, count & 255, is_signed), c & 255, is_signed);
    case IS_bfi: {
        uint64_t field = shift_left(low_bits(UINT64_MAX, d & 255), c & 255);
        return (b & ~field) | (shift_left(a, c & 255) & field);
    }
    case IS_div: return quotient(a, b, is_signed);
    case IS_lop3: return look_up_bits(a, b, c, d);
    case IS_mad:
    case IS_mul: return shift_right(a * b, how->is_high ? bits : 0, is_signed) + c;
    case IS_max: return less ? b : a;
    case IS_min: return less ? a : b;
    case IS_neg: return -a;
    case IS_not: return ~a;
    case IS_or: return a | b;
    case IS_rem: return a - quotient(a, b, is_signed) * b;
    case IS_setp: return (how->outcomes & (less ? 1 : a == b ? 2 : 4)) != 0;
    case IS_shf: return (b << 32 | a) >> (how->is_left ? 32 - (c & 31) : c & 31);
    case IS_shl: return shift_left(a, count);
    case IS_shr: return shift_right(a, count, is_signed);
    case IS_sub: return a - b;
    case IS_xor: return a ^ b;
    default: return a;
    }
}

uint64_t arithmetic_apply(const Arithmetic *arithmetic, const uint64_t inputs[4]) {
    if (arithmetic->bits == 1)
        return three_valued(arithmetic->opcode, inputs[0], inputs[1]);
    return low_bits(untrimmed(arithmetic, inputs), (uint64_t)arithmetic->result_bits);
}
