/* The tensor cores' rule again, in floats and the host's vectors, for the numbers that nearly all
 * kernels have. It gives the bits that tensor_core.c gives, and a test holds it to that.
 *
 * A factor has at most 11 bits, so a product is exact in a float if the exponents are moderate.
 * Scaling it and converting it to an integer is then the hardware's truncation. That makes four
 * vector instructions for eight terms, and one more to find the largest exponent beforehand. */
#include "verifier/emulator/isa/tensor_core.h"

#include "base/narrow.h"
#include "verifier/emulator/isa/vectors.h"

enum {
    LINES = 8, /* in a vector */
    HALVES = TILE / LINES,
    PARTS = 2 * HALVES,
    FACTOR_RANGE = 48, /* a moderate factor's exponent is at most this far from 0, */
    SUM_RANGE = 100,   /* and a sum's this far */
    SAFE_TERMS = 16,   /* that 32 bits hold, once they are aligned */
    BIAS = 127,
    SIGN = INT32_MIN,
};

/* ---- Factors. A group's terms may be taken in any order, so those of one word need not keep
 * theirs. */

typedef struct Encoding {
    int bits, exponent_bits;
    int16_t first_odd; /* the top 16 bits of the least magnitude that is not a finite number */
} Encoding;

/* From the top 16 bits of each element. A zero gets an exponent that is never the largest. */
ALWAYS_INLINE Pairs exponents_of(Encoding encoding, Words tops, Pairs *immoderate) {
    int16_t bias = (int16_t)((1 << (encoding.exponent_bits - 1)) - 1);
    Pairs magnitudes = (Pairs)tops & 0x7fff, is_zero = magnitudes == 0;
    Pairs exponents =
        larger_pairs(magnitudes >> (15 - encoding.exponent_bits), (Pairs){0} + 1) - bias;
    if (bias > FACTOR_RANGE)
        *immoderate |= (exponents > FACTOR_RANGE) | ((exponents < -FACTOR_RANGE) & ~is_zero);
    else
        *immoderate |= magnitudes >= encoding.first_odd;
    return exponents + (is_zero & -1024);
}

/* From elements at the top of their words, with zeros below. */
ALWAYS_INLINE Floats values_of(Encoding encoding, Words elements) {
    int spare = 8 - encoding.exponent_bits;
    Integers aligned = (Integers)elements >> spare & (SIGN | INT32_MAX >> spare);
    uint32_t rebias = 2 * BIAS + 1 - (1U << (encoding.exponent_bits - 1));
    return (Floats)aligned * f32_from_bits(rebias << 23);
}

ALWAYS_INLINE void unpack_reals(Panel *panel, Encoding encoding, int lines, int depth) {
    uint32_t flip = panel->is_negated ? 0x80000000 : 0;
    Pairs immoderate = {0};
    for (int line = 0; line < lines; line += LINES) {
        for (int pair = 0; pair < depth / 2; pair++) {
            Words words = *(const Words *)&panel->words[pair * encoding.bits / 16][line];
            Words tops = words;
            if (encoding.bits == 8)
                tops = words << (pair % 2 * 8) & 0xff00ff00;
            Words first = tops << 16, second = tops & 0xffff0000;
            if (encoding.bits == 32) {
                first = words & 0xffffe000;
                second = *(const Words *)&panel->words[2 * pair + 1][line] & 0xffffe000;
                /* The carries keep the least subnormals from looking like zeros. */
                tops = (first | ((first & 0xffff) + 0xffff)) >> 16 |
                       ((second | ((second & 0xffff) + 0xffff)) & 0xffff0000);
            }
            *(Pairs *)&panel->exponents[pair][line] = exponents_of(encoding, tops, &immoderate);
            *(Floats *)&panel->values[2 * pair][line] = values_of(encoding, first ^ flip);
            *(Floats *)&panel->values[2 * pair + 1][line] = values_of(encoding, second ^ flip);
        }
    }
    panel->is_moderate = !any((Integers)immoderate);
}

ALWAYS_INLINE void unpack_integers(Panel *panel, bool is_signed, int lines, int depth) {
    for (int line = 0; line < lines; line += LINES) {
        for (int k = 0; k < depth; k++) {
            Words tops = *(const Words *)&panel->words[k / 4][line] << (24 - k % 4 * 8);
            *(Floats *)&panel->values[k][line] =
                __builtin_convertvector((Integers)tops >> 24 & (is_signed ? -1 : 0xff), Floats);
        }
    }
}

/* The constant is a table of twice the size of each e2m1. */
ALWAYS_INLINE void unpack_fp4(Panel *panel, int lines, int depth) {
    float half = panel->is_negated ? -0.5F : 0.5F;
    for (int line = 0; line < lines; line += LINES) {
        for (int k = 0; k < depth; k++) {
            Words bits = *(const Words *)&panel->words[k / 8][line] >> k % 8 * 4;
            Words twice = ((Words){0} + 0xc8643210) >> (bits & 7) * 4 & 15;
            Floats sizes = __builtin_convertvector((Integers)twice, Floats) * half;
            *(Words *)&panel->values[k][line] = (Words)sizes ^ (bits >> 3 << 31);
        }
    }
}

VECTORISED(unpack, (Panel * panel, PtxType type, int lines, int depth),
           (panel, type, lines, depth)) {
    switch (type) {
    case PTX_F16: unpack_reals(panel, (Encoding){16, 5, 0x7c00}, lines, depth); break;
    case PTX_BF16: unpack_reals(panel, (Encoding){16, 8, 0x7f80}, lines, depth); break;
    case PTX_TF32: unpack_reals(panel, (Encoding){32, 8, 0x7f80}, lines, depth); break;
    case PTX_E5M2: unpack_reals(panel, (Encoding){8, 5, 0x7c00}, lines, depth); break;
    case PTX_E4M3: unpack_reals(panel, (Encoding){8, 4, 0x7f00}, lines, depth); break;
    case PTX_E2M1: unpack_fp4(panel, lines, depth); break;
    default: unpack_integers(panel, type == PTX_S8, lines, depth); break;
    }
}

void panel_unpack(Panel *panel, PtxType type, int lines, int depth) {
    unpack[host_level()](panel, type, lines, depth);
}

/* ---- Sums */

/* The terms from `first` up to `end`, which are added at once. */
typedef struct Group {
    size_t first, end;
    SumRule rule;
} Group;

ALWAYS_INLINE bool are_moderate(const Tile *tile) {
    const Words *sums = (const Words *)tile->sums;
    Words largest = {0}, least_negated = {0};
    for (int i = 0; i < tile->columns * HALVES; i++) {
        largest = larger_words(largest, sums[i] << 1);
        least_negated = larger_words(least_negated, -(sums[i] << 1));
    }
    return !any((largest >= (BIAS + SUM_RANGE + 0U) << 24) |
                (least_negated > -((BIAS - SUM_RANGE + 0U) << 24)));
}

/* The sums are taken two columns at a time, which is four vectors. */
#define FOR_PARTS(part) _Pragma("GCC unroll 4") for (size_t part = 0; (part) < PARTS; (part)++)

/* For each sum, the power of two that makes the last bit that is kept of a term worth 1. */
ALWAYS_INLINE void find_scales(const Panel *a, const Panel *b, size_t column, Group group,
                               const Floats *sums, Floats *scales) {
    Pairs tops[PARTS];
    FOR_PARTS (part)
        tops[part] = (Pairs){0} - SUM_RANGE;
    for (size_t pair = group.first / 2; pair < group.end / 2; pair++) {
        FOR_PARTS (part) {
            Pairs of_b = (Pairs)((Words){0} + b->exponents[pair][column + part / HALVES]);
            tops[part] =
                larger_pairs(tops[part], ((const Pairs *)a->exponents[pair])[part % HALVES] + of_b);
        }
    }
    FOR_PARTS (part) {
        Words both = (Words)larger_pairs(tops[part], (Pairs)((Words)tops[part] >> 16));
        Integers top = larger_integers((Integers)((both << 23) + (BIAS << 23)),
                                       (Integers)sums[part] & 0x7f800000);
        scales[part] =
            (Floats)(((2U * BIAS + (uint32_t)group.rule.aligned_bits) << 23) - (Words)top);
    }
}

ALWAYS_INLINE Words truncated(Floats terms) {
    return (Words) __builtin_convertvector(terms, Integers);
}

/* Also keeps the largest magnitude among the totals. */
ALWAYS_INLINE Floats finish(Words totals, Floats scale, int kept_bits, Words *largest) {
    Words negative = (Words)((Integers)totals >> 31), magnitudes = (totals ^ negative) - negative;
    *largest = larger_words(*largest, magnitudes);
    /* Without the bit that is worth a half, rounding to the nearest float is truncation. */
    Floats sizes = __builtin_convertvector((Integers)(magnitudes & ~(magnitudes >> 24)), Floats);
    Floats unit = (Floats)((2U * BIAS << 23) - (Words)scale);
    return (Floats)(((Words)(sizes * unit) & UINT32_MAX << (23 - kept_bits)) |
                    (totals & 0x80000000));
}

ALWAYS_INLINE void add_terms(const Panel *a, const Panel *b, size_t column, Group group,
                             const Floats *scales, const Floats *before, Floats *after,
                             Words *largest) {
    Words totals[PARTS];
    FOR_PARTS (part)
        totals[part] = truncated(before[part] * scales[part]);
    for (size_t first = group.first; first < group.end; first += SAFE_TERMS) {
        Words earlier[PARTS];
        memcpy(earlier, totals, sizeof earlier);
        for (size_t k = first; k < group.end && k < first + SAFE_TERMS; k++)
            FOR_PARTS (part)
                totals[part] += truncated(((const Floats *)a->values[k])[part % HALVES] *
                                          b->values[k][column + part / HALVES] * scales[part]);
        /* Only fp8 has longer groups. Those terms' sum fits, so only adding it can overflow. */
        if (first > group.first)
            FOR_PARTS (part) {
                Words added = totals[part] - earlier[part];
                *largest |= (totals[part] ^ added) & (totals[part] ^ earlier[part]) & 0x80000000;
            }
    }
    FOR_PARTS (part)
        after[part] = finish(totals[part], scales[part], group.rule.kept_bits, largest);
}

VECTORISED(add_products,
           (Tile * tile, const Product *product, const Panel *a, const Panel *b, bool *done),
           (tile, product, a, b, done)) {
    if (!are_moderate(tile))
        return;
    SumRule rule = product->rule;
    size_t columns = (size_t)tile->columns,
           size = (size_t)(rule.group < product->k ? rule.group : product->k);
    Floats sums[TILE * HALVES], scales[TILE * HALVES];
    const Floats *before = (const Floats *)tile->sums;
    Words largest = {0};
    for (size_t first = 0; first < (size_t)product->k; first += size, before = sums) {
        Group group = {first, first + size, rule};
        for (size_t at = 0; at < columns * HALVES; at += PARTS)
            find_scales(a, b, at / HALVES, group, &before[at], &scales[at]);
        for (size_t at = 0; at < columns * HALVES; at += PARTS)
            add_terms(a, b, at / HALVES, group, &scales[at], &before[at], &sums[at], &largest);
    }
    /* A group's products fit in 32 bits, but with the old sum they may have gone just past. */
    *done = !any(largest >= 0x80000000U - (2U << rule.aligned_bits));
    if (*done)
        memcpy(tile->sums, sums, columns * sizeof *tile->sums);
}

bool add_products_quickly(Tile *tile, const Product *product, const Panel *a, const Panel *b) {
    bool done = false;
    if (product->d == PTX_F32 && a->is_moderate && b->is_moderate)
        add_products[host_level()](tile, product, a, b, &done);
    return done;
}
