/* Tensor cores do not round as IEEE arithmetic does; model.h gives the rule that they follow. Here
 * it is worked out in doubles, in which every product and every total is exact, and infinities and
 * NaNs look after themselves. quick_sums.c takes the common cases first. */
#include "verifier/emulator/isa/tensor_core.h"

#define FOR_LINES(line) for (int line = 0; (line) < TILE; (line)++)

static uint32_t element_of(const uint32_t words[][TILE], PtxType type, int k, int line) {
    int bits = ptx_type_bits(type);
    return (uint32_t)(words[k * bits / 32][line] >> k * bits % 32 & low_bits(bits));
}

/* ---- Floats */

/* A number's magnitude is the power of two that its exponent stands for, or 0 for a zero. That of a
 * subnormal is the least normal number. */
typedef struct Factors {
    double values[MAX_DEPTH][TILE], magnitudes[MAX_DEPTH][TILE];
} Factors;

static void decode_factors(Factors *factors, const Panel *panel, PtxType type, int lines,
                           const Product *product) {
    double least_normal = type == PTX_E4M3                      ? 0x1p-6
                          : type == PTX_F16 || type == PTX_E5M2 ? 0x1p-14
                                                                : 0x1p-126;
    for (int k = 0; k < product->k; k++) {
        for (int line = 0; line < lines; line++) {
            double value = real_decode(type, element_of(panel->words, type, k, line));
            double scale = product->scale_count ? panel->scales[0][line] : 1;
            factors->values[k][line] = (panel->is_negated ? -value : value) * scale;
            factors->magnitudes[k][line] = magnitude_of(value, least_normal) * scale;
        }
    }
}

/* The exact sum of a group's truncated terms, for each row of one column. */
ALWAYS_INLINE void sum_group(const Factors *a, const Factors *b, int column, int first, int end,
                             int aligned_bits, const uint32_t *sums, double *restrict totals) {
    double tops[TILE], scales[TILE];
    FOR_LINES (row)
        tops[row] = sums[row] << 1 ? magnitude_of(f32_from_bits(sums[row]), 0x1p-126) : 0x1p-600;
    for (int k = first; k < end; k++) {
        FOR_LINES (row) {
            double magnitude = a->magnitudes[k][row] * b->magnitudes[k][column];
            tops[row] = magnitude > tops[row] ? magnitude : tops[row];
        }
    }
    FOR_LINES (row) {
        scales[row] = tops[row] < INFINITY ? (1 << aligned_bits) / tops[row] : 1;
        totals[row] = 0 + trunc(f32_from_bits(sums[row]) * scales[row]);
    }
    for (int k = first; k < end; k++)
        FOR_LINES (row)
            totals[row] += trunc(a->values[k][row] * b->values[k][column] * scales[row]);
    FOR_LINES (row)
        totals[row] /= scales[row];
}

static uint32_t round_sum_to_half(double total) {
    return f32_to_bits((float)real_decode(PTX_F16, real_encode(PTX_F16, total, 0)));
}

VECTORISED(multiply_reals,
           (Tile * tile, const Product *product, const Panel *rows, const Panel *columns),
           (tile, product, rows, columns)) {
    SumRule rule = product->rule;
    Factors a, b;
    decode_factors(&a, rows, product->a, TILE, product);
    decode_factors(&b, columns, product->b, tile->columns, product);
    for (int first = 0; first < product->k; first += rule.group) {
        int end = first + rule.group < product->k ? first + rule.group : product->k;
        for (int column = 0; column < tile->columns; column++) {
            uint32_t *sums = tile->sums[column];
            double totals[TILE];
            sum_group(&a, &b, column, first, end, rule.aligned_bits, sums, totals);
            FOR_LINES (row)
                sums[row] = product->d == PTX_F16 ? round_sum_to_half(totals[row])
                                                  : truncate_sum(totals[row], rule.kept_bits);
        }
    }
}

/* ---- Integers. The dot products of one instruction are exact in floats. */

VECTORISED(multiply_integers, (Tile * tile, const Product *product, const Panel *a, const Panel *b),
           (tile, product, a, b)) {
    for (int column = 0; column < tile->columns; column++) {
        float dots[TILE] = {0};
        for (int k = 0; k < product->k; k++)
            FOR_LINES (row)
                dots[row] += a->values[k][row] * b->values[k][column];
        FOR_LINES (row) {
            int64_t sum = (int64_t)(int32_t)tile->sums[column][row] + (int32_t)dots[row];
            int64_t clamped = sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
            tile->sums[column][row] = (uint32_t)(product->saturates ? clamped : sum);
        }
    }
}

/* ---- Poison: it spoils a whole line of results, unless it meets the integer 0. The float 0 is no
 * help, since junk may be NaN. */

static void spread_poison(Tile *tile, const Product *product, const Panel *a, const Panel *b) {
    bool is_real = product->d != PTX_S32;
    for (int k = 0; k < product->k; k++) {
        uint32_t bad_rows = 0, live_rows = 0;
        FOR_LINES (row) {
            bool is_bad = a->is_tainted && element_of(a->poison, product->a, k, row);
            bad_rows |= (uint32_t)is_bad << row;
            live_rows |= (uint32_t)(is_real || is_bad || a->values[k][row] != 0) << row;
        }
        for (int column = 0; column < tile->columns; column++) {
            if (b->is_tainted && element_of(b->poison, product->b, k, column))
                tile->tainted_rows[column] |= live_rows;
            else if (is_real || b->values[k][column] != 0)
                tile->tainted_rows[column] |= bad_rows;
        }
    }
}

void tile_multiply(Tile *tile, const Product *product, const Panel *a, const Panel *b) {
    if (product->d == PTX_S32)
        multiply_integers[host_level()](tile, product, a, b);
    else if (product->a == PTX_E2M1)
        multiply_fp4(tile, product, a, b);
    else if (!add_products_quickly(tile, product, a, b))
        multiply_reals[host_level()](tile, product, a, b);
    if (a->is_tainted || b->is_tainted)
        spread_poison(tile, product, a, b);
}

void check_product(Decoder *decoder, Product *product) {
    const Model *model = decoder->image->model;
    int bits = ptx_type_bits(product->a);
    bool is_real = ptx_type_class(product->a) == 'f';
    const char *sums = !is_real                             ? "s32"
                       : product->a == PTX_F64              ? "f64"
                       : product->a == PTX_F16 || bits == 8 ? "f32|f16"
                                                            : "f32";
    bool factors_agree =
        product->a == product->b || (bits == 8 && ptx_type_bits(product->b) == 8 &&
                                     is_real == (ptx_type_class(product->b) == 'f'));
    if (!factors_agree || position_in(sums, ptx_type_name(product->c)) < 0 ||
        position_in(sums, ptx_type_name(product->d)) < 0)
        decode_fail(decoder, "these types do not go together");
    if (product->a == PTX_BF16 || product->a == PTX_TF32 || product->a == PTX_F64)
        need_target(decoder, 80, 70);
    product->rule = bits == 8 ? model->sum_fp8 : bits == 16 ? model->sum_16_bit : model->sum_tf32;
    product->saturates = !is_real && take(decoder, "satfinite");
    decoder->op.detail = product;
    decoder->op.spread = SPREAD_BY_HANDLER;
    decoder->op.gathering = GATHER_ALL;
}
