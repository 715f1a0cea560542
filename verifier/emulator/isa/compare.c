/* setp and set. Two values stand in one of four relations, and a comparison is the set of those in
 * which it holds, which is the op's mode. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ANY_RELATION = 15 };

#define COMPARED_TYPES "b16|b32|b64|u16|u32|u64|s16|s32|s64|f16|f16x2|bf16|bf16x2|f32|f64"

static int relation(const Op *op, uint64_t a, uint64_t b) {
    PtxType type = element_type(op->source_type);
    if (ptx_type_class(type) != 'f') {
        bool is_less = op->in[0].is_signed ? (int64_t)a < (int64_t)b : a < b;
        return a == b ? EQUAL : is_less ? LESS : GREATER;
    }
    double x = real_decode(type, op->flags & FLAG_FTZ ? real_flush(type, a) : a);
    double y = real_decode(type, op->flags & FLAG_FTZ ? real_flush(type, b) : b);
    return x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
}

/* `target` is where the element lies in a packed pair. */
static uint64_t compare(const Op *op, const uint64_t *x) {
    return (op->mode & relation(op, x[0] >> op->target, x[1] >> op->target)) != 0;
}

static int need_comparison(Decoder *decoder, PtxType type) {
    /* Each name's position is its set of relations. The unsigned ones are second names. */
    static const char names[] = "-|lt|eq|le|gt|ne|ge|num|nan|ltu|equ|leu|gtu|neu|geu";
    char class = ptx_type_class(type);
    int relations = class == 'u' ? take_one(decoder, "-|lo|-|ls|hi|-|hs") : -1;
    if (relations < 0)
        relations = need_one(decoder, names);
    if ((class != 'f' && relations > (EQUAL | GREATER)) ||
        (class == 'b' && relations != EQUAL && relations != (LESS | GREATER)))
        decode_fail(decoder, "this comparison is not defined for .%s", ptx_type_name(type));
    if (type == PTX_F32 || element_type(type) == PTX_F16)
        take(decoder, "ftz");
    if (element_type(type) == PTX_BF16)
        need_target(decoder, 90, 78);
    return relations;
}

typedef struct Comparison {
    PtxType type;
    int relations;
    int combine; /* and, or or xor with a third input; or -1 */
} Comparison;

static Comparison need_compared(Decoder *decoder) {
    Comparison comparison = {.type = need_type(decoder, COMPARED_TYPES)};
    comparison.relations = need_comparison(decoder, comparison.type);
    comparison.combine = take_one(decoder, "and|or|xor");
    need_operands(decoder, 3 + (comparison.combine >= 0), 3 + (comparison.combine >= 0));
    return comparison;
}

/* The second answer is that for the upper halves of pairs, and otherwise the opposite one. */
static void emit_comparison(Decoder *decoder, Comparison comparison, bool second, Operand result) {
    bool is_packed = element_type(comparison.type) != comparison.type;
    Operand truth = comparison.combine < 0 ? result : scratch_operand(decoder, PTX_PRED);
    decoder->op.type = decoder->op.source_type = comparison.type;
    decoder->op.mode = comparison.relations ^ (second && !is_packed ? ANY_RELATION : 0);
    decoder->op.target = second && is_packed ? 16 : 0;
    add_input(decoder, operand(decoder, 1), comparison.type, PLAIN);
    add_input(decoder, operand(decoder, 2), comparison.type, PLAIN);
    push_output(decoder, truth);
    emit_lanewise(decoder, "setp", compare, SPREAD_ALL);
    if (comparison.combine >= 0)
        emit_micro_op(decoder, (const char *[]){"and", "or", "xor"}[comparison.combine], result,
                      truth, input_operand(decoder, operand(decoder, 3), PTX_PRED, PLAIN));
}

void decode_setp(Decoder *decoder) {
    Comparison comparison = need_compared(decoder);
    const PtxOperand *results = operand(decoder, 0);
    if (results->kind != PTX_PAIR) {
        emit_comparison(decoder, comparison, false,
                        output_operand(decoder, results, PTX_PRED, PLAIN));
        return;
    }
    /* Either result may be the third input, so the first is held back until the second is known. */
    const PtxOperand *pair = results->elements.items;
    Operand first = scratch_operand(decoder, PTX_PRED);
    emit_comparison(decoder, comparison, false, first);
    emit_comparison(decoder, comparison, true, output_operand(decoder, &pair[1], PTX_PRED, PLAIN));
    emit_micro_op(decoder, "mov", output_operand(decoder, &pair[0], PTX_PRED, PLAIN), first, first);
}

static uint64_t spell_answers(const Op *op, const uint64_t *x) {
    PtxType type = element_type(op->type);
    int bits = op->out[0].bits / op->in_count;
    uint64_t yes = ptx_type_class(type) == 'f' ? real_encode(type, 1, 0) : low_bits(bits);
    return x[0] * yes | x[1] * yes << bits;
}

void decode_set(Decoder *decoder) {
    PtxType type = need_type(decoder, "u16|s16|u32|s32|f16|f16x2|bf16|bf16x2|f32");
    Comparison comparison = need_compared(decoder);
    int count = element_type(comparison.type) != comparison.type ? 2 : 1;
    Operand answers[2];
    for (int i = 0; i < count; i++)
        emit_comparison(decoder, comparison, i, answers[i] = scratch_operand(decoder, PTX_PRED));
    for (int i = 0; i < count; i++)
        push_input(decoder, answers[i]);
    decoder->op.type = type;
    add_output(decoder, operand(decoder, 0), type, PLAIN);
    emit_lanewise(decoder, "set", spell_answers, SPREAD_ALL);
}
