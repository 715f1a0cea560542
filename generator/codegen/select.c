#include "generator/codegen/select.h"

#include <assert.h>

typedef struct Forms {
    const char *integer, *f32, *f64;
} Forms;

#define FOR_ALL(text) \
    { text, text, text }
#define FOR_FLOATS(text) text, text

/* f64 has no min or max that keeps NaN, and on sm_75 nor has f32. `r` names a class of registers.
 */
#define KEEPING_NAN(name, r, nan)                             \
    "setp.nan.$T ~p0, $0, $1;\n" name ".$T " r "0, $0, $1;\n" \
    "selp.$T #0, " nan ", " r "0, ~p0;"
#define KEEPING_F32_NAN(name) KEEPING_NAN(name, "~r", "0f7FFFFFFF")
#define KEEPING_F64_NAN(name) KEEPING_NAN(name, "~d", "0d7FF8000000000000")

/* Takes multiples of $1 off $0 until less than $1 is left. Each iteration divides by $2 times the
 * power of two in what is left, or by $1 if that is more. `r` names a class of registers. */
#define REMAINDER(r, exponent_mask)           \
    "mov.$B #0, $0;\n"                        \
    "~L0:\n"                                  \
    "and.$B " r "0, #0, " exponent_mask ";\n" \
    "mul.rn.$T " r "0, " r "0, $2;\n"         \
    "max.$T " r "0, " r "0, $1;\n"            \
    "div.rn.$T " r "1, #0, " r "0;\n"         \
    "cvt.rni.$T.$T " r "1, " r "1;\n"         \
    "neg.$T " r "1, " r "1;\n"                \
    "fma.rn.$T #0, " r "1, " r "0, #0;\n"     \
    "abs.$T " r "1, #0;\n"                    \
    "setp.ge.$T ~p0, " r "1, $1;\n"           \
    "@~p0 bra ~L0;"

/* Every rounding is spelt out, so that ptxas fuses nothing and a GPU gives the emulator's bits. */
#define ENCODING_E2M1(high) \
    "{\n.reg .b8 b;\ncvt.rn.satfinite.e2m1x2.f32 b, " high ", $0;\ncvt.u32.u8 #0, b;\n}"

static const Forms forms[OP_COUNT] = {
    [OP_ADD] = {"add.$T #0, $0, $1;", FOR_FLOATS("add.rn.$T #0, $0, $1;")},
    [OP_SUB] = {"sub.$T #0, $0, $1;", FOR_FLOATS("sub.rn.$T #0, $0, $1;")},
    [OP_MUL] = {"mul.lo.$T #0, $0, $1;", FOR_FLOATS("mul.rn.$T #0, $0, $1;")},
    [OP_DIV] = {NULL, "div.full.ftz.f32 #0, $0, $1;", "div.rn.f64 #0, $0, $1;"},
    [OP_DIVIDE] = {NULL, FOR_FLOATS("div.rn.$T #0, $0, $1;")},
    [OP_NEG] = {"sub.$T #0, 0, $0;", FOR_FLOATS("neg.$T #0, $0;")},
    [OP_ABS] = FOR_ALL("abs.$T #0, $0;"),
    [OP_AND] = {.integer = "and.$B #0, $0, $1;"},
    [OP_OR] = {.integer = "or.$B #0, $0, $1;"},
    [OP_XOR] = {.integer = "xor.$B #0, $0, $1;"},
    [OP_NOT] = {.integer = "not.$B #0, $0;"},
    [OP_SHL] = {.integer = "shl.$B #0, $0, $1;"},
    [OP_SHR] = {.integer = "shr.$T #0, $0, $1;"},
    [OP_EQ] = FOR_ALL("setp.eq.$S #0, $0, $1;"),
    [OP_NE] = {"setp.ne.$S #0, $0, $1;", FOR_FLOATS("setp.neu.$S #0, $0, $1;")},
    [OP_LT] = FOR_ALL("setp.lt.$S #0, $0, $1;"),
    [OP_LE] = FOR_ALL("setp.le.$S #0, $0, $1;"),
    [OP_WHERE] = {.integer = "selp.$B #0, $1, $2, $0;"},
    [OP_MIN] = {"min.$T #0, $0, $1;", "min.NaN.f32 #0, $0, $1;", KEEPING_F64_NAN("min")},
    [OP_MAX] = {"max.$T #0, $0, $1;", "max.NaN.f32 #0, $0, $1;", KEEPING_F64_NAN("max")},
    [OP_SQRT] = {NULL, "sqrt.approx.f32 #0, $0;", "sqrt.rn.f64 #0, $0;"},
    [OP_RSQRT] = {.f32 = "rsqrt.approx.ftz.f32 #0, $0;"},
    [OP_FLOOR] = {NULL, FOR_FLOATS("cvt.rmi.$T.$T #0, $0;")},
    [OP_CEIL] = {NULL, FOR_FLOATS("cvt.rpi.$T.$T #0, $0;")},
    [OP_ROUND] = {NULL, FOR_FLOATS("cvt.rni.$T.$T #0, $0;")},
    [OP_TRUNC] = {NULL, FOR_FLOATS("cvt.rzi.$T.$T #0, $0;")},
    [OP_COPYSIGN] = {NULL, FOR_FLOATS("copysign.$T #0, $1, $0;")},
    [OP_ENCODE_E2M1] = {.f32 = ENCODING_E2M1("0f00000000")},
    [OP_FAST_TANH] = {.f32 = "tanh.approx.f32 #0, $0;"},
    [OP_MULHI] = {.integer = "mul.hi.$T #0, $0, $1;"},
    [OP_FMA] = {NULL, FOR_FLOATS("fma.rn.$T #0, $0, $1, $2;")},
    [OP_QUOTIENT] = {.integer = "div.$T #0, $0, $1;"},
    [OP_REMAINDER] = {NULL, REMAINDER("~r", "0x7f800000"), REMAINDER("~d", "0x7ff0000000000000")},
    [OP_MUL_WIDE] = {.integer = "mul.wide.$S #0, $0, $1;"},
    [OP_DOT4] = {.integer = "dp4a.$S.$U #0, $0, $1, 0;"},
    [OP_DOT4_ADD] = {.integer = "dp4a.$S.$U #0, $0, $1, $2;"},
    [OP_PERMUTE] = {.integer = "prmt.b32 #0, $0, $1, $2;"},
    [OP_PERMUTE16] =
        {.integer =
             "mov.b64 {~r0, ~r1}, $1;\nand.b32 ~r3, $0, 0x7777;\nprmt.b32 ~r0, ~r0, ~r1, ~r3;\n"
             "mov.b64 {~r1, ~r2}, $2;\nprmt.b32 ~r1, ~r1, ~r2, ~r3;\nshr.u32 ~r3, $0, 1;\n"
             "lop3.b32 ~r3, ~r3, 0x4444, 0x3210, 0xea;\nprmt.b32 #0, ~r0, ~r1, ~r3;"},
    /* A permute looks up the high byte of the f16. */
    [OP_DECODE_E2M1] =
        {.integer =
             "shl.b32 ~r0, $0, 4;\nand.b32 ~r0, ~r0, 0x70;\nprmt.b32 ~r0, 0x3e3c3800, 0x46444240, "
             "~r0;\n"
             "shl.b32 ~r1, $0, 12;\nlop3.b32 ~r0, ~r1, 0x8000, ~r0, 0xea;\ncvt.u16.u32 #0, ~r0;"},
    [OP_AND_XOR] = {.integer = "lop3.b32 #0, $0, $1, $2, 0x6a;"},
    [OP_FMA_F16X2] = {.integer = "fma.rn.f16x2 #0, $0, $1, $2;"},
    [OP_FMA_BF16X2] = {.integer = "fma.rn.bf16x2 #0, $0, $1, $2;"},
    [OP_EXP2_APPROX] = {.f32 = "ex2.approx.ftz.f32 #0, $0;"},
    [OP_RECIPROCAL_APPROX] = {.f32 = "rcp.approx.ftz.f32 #0, $0;"},
    [OP_CAST_TOWARD_ZERO] = FOR_ALL("cvt.rz.f32.$S #0, $0;"),
};

/* Keeps the low bits of a register, extended as a narrow type needs. */
static const char *extension(ScalarType type) {
    if (type_bytes(type) == 1)
        return type_is_signed(type) ? "cvt.s32.s8 #0, $0;" : "cvt.u32.u8 #0, $0;";
    return type_is_signed(type) ? "cvt.s32.s16 #0, $0;" : "cvt.u32.u16 #0, $0;";
}

static const char *integer_cast(ScalarType to, const Value *operand) {
    ScalarType from = operand->type;
    bool from_wide = type_bytes(from) == 8;
    Known range = known_of_type(to);
    if (type_bytes(to) == 8)
        return from_wide              ? NULL
               : type_is_signed(from) ? "cvt.s64.s32 #0, $0;"
                                      : "cvt.u64.u32 #0, $0;";
    if (type_bytes(to) == 4 || known_within(operand, range.low, range.high))
        return from_wide ? "cvt.u32.u64 #0, $0;" : NULL;
    return extension(to);
}

/* The two fp8 in the low bytes of $0, as f16 in ~r0, and then `finish`. An e5m2 is the top of an
 * f16. An e4m3 moves down a bit and is scaled; adding 1 to its magnitude carries only if it is NaN,
 * and that completes the exponent. */
#define WIDEN_FP8(type, finish) "cvt.u16.u32 ~h0, $0;\ncvt.rn.f16x2." type "x2 ~r0, ~h0;\n" finish
#define WIDEN_E5M2_BY_BITS(finish) "prmt.b32 ~r0, $0, 0, 0x1404;\n" finish
#define WIDEN_E4M3_BY_BITS(finish)                                                         \
    WIDEN_E5M2_BY_BITS("and.b32 ~r1, ~r0, 0x7f007f00;\nadd.u32 ~r2, ~r1, 0x01000100;\n"    \
                       "lop3.b32 ~r1, ~r2, 0x80008000, ~r1, 0xea;\nshr.u32 ~r1, ~r1, 1;\n" \
                       "lop3.b32 ~r0, ~r0, 0x80008000, ~r1, 0xea;\nmov.b32 ~r1, "          \
                       "0x5c005c00;\nmul.rn.f16x2 ~r0, ~r0, ~r1;\n" finish)
#define WIDENINGS(finish)                                           \
    {                                                               \
        {WIDEN_E4M3_BY_BITS(finish), WIDEN_E5M2_BY_BITS(finish)}, { \
            WIDEN_FP8("e4m3", finish), WIDEN_FP8("e5m2", finish)    \
        }                                                           \
    }

static const char *select_widening(Unit *unit, bool is_e5m2, bool both) {
    static const char *const texts[2][2][2] = {WIDENINGS("cvt.u16.u32 #0, ~r0;"),
                                               WIDENINGS("mov.b32 #0, ~r0;")};
    return texts[both][unit_has(unit, HAS_FP8)][is_e5m2];
}

static const char *select_cast(Unit *unit, ScalarType to, const Value *operand) {
    ScalarType from = operand->type;
    if (type_is_integer(to))
        return type_is_integer(from) ? integer_cast(to, operand) : "cvt.rzi.$T.$S #0, $0;";
    if (type_is_fp8(to))
        return "cvt.rn.satfinite.$Tx2.f32 ~h0, 0f00000000, $0;\ncvt.u32.u16 #0, ~h0;";
    if (type_is_fp8(from))
        return select_widening(unit, from == TYPE_E5M2, false);
    return type_is_float(from) && type_holds(to, from) ? "cvt.$T.$S #0, $0;"
                                                       : "cvt.rn.$T.$S #0, $0;";
}

static const char *select_bits(ScalarType to, ScalarType from) {
    if (is_half(to))
        return is_half(from) ? NULL : "cvt.u16.u32 #0, $0;";
    return type_bytes(to) < 4 && (is_half(from) || type_is_signed(to) != type_is_signed(from))
               ? extension(to)
               : NULL;
}

/* These give 32 bits, whatever they count in. */
static const char *select_count(Operation operation, ScalarType type) {
    bool wide = type_bytes(type) == 8;
    if (operation == OP_POPCOUNT)
        return wide ? "popc.b64 ~r0, $0;\ncvt.u64.u32 #0, ~r0;" : "popc.b32 #0, $0;";
    if (operation == OP_CLZ)
        return wide ? "clz.b64 ~r0, $0;\ncvt.u64.u32 #0, ~r0;" : "clz.b32 #0, $0;";
    return wide ? "brev.b64 ~d0, $0;\nclz.b64 ~r0, ~d0;\ncvt.u64.u32 #0, ~r0;"
                : "brev.b32 ~r0, $0;\nclz.b32 #0, ~r0;";
}

static const char *select_extract(const Value *value) {
    static const char *const bytes[2][4] = {{"bfe.u32 #0, $0, 0, 8;", "bfe.u32 #0, $0, 8, 8;",
                                             "bfe.u32 #0, $0, 16, 8;", "shr.u32 #0, $0, 24;"},
                                            {"bfe.s32 #0, $0, 0, 8;", "bfe.s32 #0, $0, 8, 8;",
                                             "bfe.s32 #0, $0, 16, 8;", "shr.s32 #0, $0, 24;"}};
    int64_t index = value->operands[1]->constant.integer;
    bool is_signed = type_is_signed(value->type);
    if (is_half(value->type))
        return index ? "mov.b32 {~h0, #0}, $0;" : "mov.b32 {#0, ~h0}, $0;";
    if (type_bytes(value->type) == 1)
        return bytes[is_signed][index];
    return !index      ? extension(value->type)
           : is_signed ? "shr.s32 #0, $0, 16;"
                       : "shr.u32 #0, $0, 16;";
}

/* Where all the parts are rounded from f32, the conversion packs them too. */
static const char *select_pack(Unit *unit, Selection *selection) {
    ScalarType type = selection->operands[0]->type;
    bool rounds = type_is_float(type);
    for (int i = 0; i < selection->count; i++) {
        const Value *part = selection->operands[i];
        rounds = rounds && is_operation(part, OP_CAST) && part->operands[0]->type == TYPE_F32;
    }
    rounds = rounds && unit_has(unit, HAS_PAIR_CVT);
    for (int i = 0; rounds && i < selection->count; i++)
        selection->operands[i] = selection->operands[i]->operands[0];
    switch (rounds ? type : TYPE_COUNT) {
    case TYPE_F16: return "cvt.rn.f16x2.f32 #0, $1, $0;";
    case TYPE_BF16: return "cvt.rn.bf16x2.f32 #0, $1, $0;";
    case TYPE_E4M3:
        return "cvt.rn.satfinite.e4m3x2.f32 ~h0, $1, $0;\ncvt.rn.satfinite.e4m3x2.f32 ~h1, $3, "
               "$2;\nmov.b32 #0, {~h0, ~h1};";
    case TYPE_E5M2:
        return "cvt.rn.satfinite.e5m2x2.f32 ~h0, $1, $0;\ncvt.rn.satfinite.e5m2x2.f32 ~h1, $3, "
               "$2;\nmov.b32 #0, {~h0, ~h1};";
    default: break;
    }
    if (selection->count == 2)
        return is_half(type) ? "mov.b32 #0, {$0, $1};" : "prmt.b32 #0, $0, $1, 0x5410;";
    return "prmt.b32 ~r0, $0, $1, 0x0040;\nprmt.b32 ~r1, $2, $3, 0x0040;\nprmt.b32 #0, ~r0, ~r1, "
           "0x5410;";
}

/* Some bits of a word, set into a float: (x & mask) | base. ptxas keeps those two apart. */
static bool select_inlay(const Value *value, Selection *selection) {
    const Value *sum = value->operands[0];
    if (!is_operation(value, OP_BITS) || value->type != TYPE_F32 || !is_operation(sum, OP_ADD))
        return false;
    Value *field = sum->operands[0], *base = sum->operands[1];
    if (!is_operation(field, OP_AND) || !is_constant(base) || field->known.ones & base->known.ones)
        return false;
    *selection = (Selection){
        "lop3.b32 #0, $0, $1, $2, 0xea;", {field->operands[0], field->operands[1], base}, 3, true};
    return true;
}

/* The f32 whose e2m1 code an i32 holds, or NULL. */
static Value *encoded_as_e2m1(const Value *code) {
    return code->type == TYPE_I32 && is_operation(code, OP_CAST) &&
                   is_operation(code->operands[0], OP_ENCODE_E2M1)
               ? code->operands[0]->operands[0]
               : NULL;
}

/* encode(a) + encode(b) * 16 */
static bool select_e2m1_pair(const Value *value, Selection *selection) {
    for (int side = 0; side < 2 && is_operation(value, OP_ADD); side++) {
        const Value *upper = value->operands[!side];
        bool is_moved = is_operation(upper, OP_MUL) && is_number(upper->operands[1], 16);
        Value *low = encoded_as_e2m1(value->operands[side]),
              *high = is_moved ? encoded_as_e2m1(upper->operands[0]) : NULL;
        if (low && high) {
            *selection = (Selection){ENCODING_E2M1("$1"), {low, high}, .count = 2};
            return true;
        }
    }
    return false;
}

Selection select_operation(Unit *unit, const Value *value) {
    Selection selection = {.count = value->operation == OP_EXTRACT ? 1 : value->count};
    if (select_inlay(value, &selection) || select_e2m1_pair(value, &selection))
        return selection;
    for (int i = 0; i < selection.count; i++)
        selection.operands[i] = value->operands[i];
    ScalarType from = value->operands[0]->type;
    const Forms *form = &forms[value->operation];
    switch (value->operation) {
    case OP_CAST: selection.text = select_cast(unit, value->type, value->operands[0]); break;
    case OP_BITS: selection.text = select_bits(value->type, from); break;
    case OP_EXTRACT: selection.text = select_extract(value); break;
    case OP_WIDEN_E4M3X2:
    case OP_WIDEN_E5M2X2:
        selection.text = select_widening(unit, value->operation == OP_WIDEN_E5M2X2, true);
        break;
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ: selection.text = select_count(value->operation, from); break;
    case OP_PACK2:
    case OP_PACK4: selection.text = select_pack(unit, &selection); break;
    default:
        selection.text = from == TYPE_F32   ? form->f32
                         : from == TYPE_F64 ? form->f64
                                            : form->integer;
        if (from == TYPE_F32 && (value->operation == OP_MIN || value->operation == OP_MAX) &&
            !unit_has(unit, HAS_MAX_NAN))
            selection.text =
                value->operation == OP_MIN ? KEEPING_F32_NAN("min") : KEEPING_F32_NAN("max");
        selection.takes_immediates = value->count > 1 && value->operation != OP_PERMUTE16 &&
                                     value->operation != OP_FMA_F16X2 &&
                                     value->operation != OP_FMA_BF16X2;
        assert(selection.text);
    }
    return selection;
}
