/* Both ways of summing products give what the rule in model.h gives when it is read literally. The
 * recorded results hold only ordinary numbers; these go to the ends of every format. */
#include "tests/unit.h"
#include "verifier/emulator/isa/reals.h"
#include "verifier/emulator/isa/tensor_core.h"

#include <math.h>

typedef struct Format {
    PtxType type;
    int least_exponent, most_exponent;
} Format;

static const Format sum_format = {PTX_F32, -126, 127};
static const Format formats[] = {{PTX_F16, -14, 15},
                                 {PTX_BF16, -126, 127},
                                 {PTX_TF32, -126, 127},
                                 {PTX_E5M2, -14, 15},
                                 {PTX_E4M3, -6, 8}};

static int below(int limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (uint64_t)limit);
}

/* How the numbers of one matrix are drawn. */
typedef struct Mix {
    int exponent, spread, zeros_in_8;
    bool is_crowded; /* all just under the same power of two, so that totals are as large as can be
                      */
} Mix;

static Mix random_mix(Format format, bool is_crowded) {
    static const int spreads[] = {1, 3, 12, 40}, zeros[] = {0, 0, 0, 4, 7, 8};
    int range = format.most_exponent - format.least_exponent + 14;
    int exponent = below(3) ? below(range < 100 ? range : 100) - (range < 100 ? range : 100) / 2
                            : format.least_exponent - 12 + below(range);
    return (Mix){is_crowded ? 0 : exponent, spreads[below(4)], zeros[below(6)], is_crowded};
}

static uint32_t random_bits(Format format, Mix mix) {
    double value = ldexp(1 + below(1 << 23) * 0x1p-23, mix.exponent - below(mix.spread));
    value = below(8) < mix.zeros_in_8 ? 0 : below(20000) ? value : NAN;
    value = mix.is_crowded ? 2 - below(100) * 0x1p-11 : below(2) ? value : -value;
    uint32_t ignored = format.type == PTX_TF32 ? (uint32_t)below(1 << 13) : 0;
    return (uint32_t)real_encode(format.type, value, mix.is_crowded ? FLAG_RZ : 0) | ignored;
}

static void fill(Panel *panel, Format format, int depth, bool is_crowded,
                 double values[][MAX_DEPTH]) {
    Mix mix = random_mix(format, is_crowded);
    int bits = ptx_type_bits(format.type);
    *panel = (Panel){.is_negated = below(2)};
    for (int line = 0; line < TILE; line++) {
        for (int k = 0; k < depth; k++) {
            uint32_t element = random_bits(format, mix);
            panel->words[k * bits / 32][line] |= element << k * bits % 32;
            values[line][k] = real_decode(format.type, element) * (panel->is_negated ? -1 : 1);
        }
    }
    panel_unpack(panel, format.type, TILE, depth);
}

static int exponent_of(double value, Format format) {
    if (value == 0 || !isfinite(value))
        return -500;
    return ilogb(value) > format.least_exponent ? ilogb(value) : format.least_exponent;
}

static double truncated(double value, int last_bit) {
    return ldexp(trunc(ldexp(value, -last_bit)), last_bit);
}

static uint32_t by_the_rule(const Product *product, Format format, const double *a, const double *b,
                            double sum) {
    SumRule rule = product->rule;
    for (int first = 0; first < product->k; first += rule.group) {
        int end = first + rule.group < product->k ? first + rule.group : product->k;
        int top = exponent_of(sum, sum_format);
        for (int k = first; k < end; k++) {
            int exponent = exponent_of(a[k], format) + exponent_of(b[k], format);
            top = exponent > top ? exponent : top;
        }
        sum = 0 + truncated(sum, top - rule.aligned_bits);
        for (int k = first; k < end; k++)
            sum += truncated(a[k] * b[k], top - rule.aligned_bits);
        if (isfinite(sum) && sum != 0)
            sum = truncated(sum, ilogb(sum) - rule.kept_bits);
        sum = real_decode(PTX_F32, real_encode(PTX_F32, sum, fabs(sum) < 1 ? FLAG_RZ : 0));
    }
    return (uint32_t)real_encode(PTX_F32, sum, 0);
}

/* Returns whether the quick way took it. */
static bool check_tile(const Product *product, Format format) {
    double rows[TILE][MAX_DEPTH], columns[TILE][MAX_DEPTH];
    bool is_crowded = !below(10);
    Panel a, b;
    fill(&a, format, product->k, is_crowded, rows);
    fill(&b, format, product->k, is_crowded, columns);
    Tile before = {.columns = 8 + 8 * below(2)};
    Mix mix = random_mix(sum_format, is_crowded);
    for (int i = 0; i < TILE * before.columns; i++)
        before.sums[i / TILE][i % TILE] = random_bits(sum_format, mix);

    Tile quick = before, slow = before;
    bool is_quick = add_products_quickly(&quick, product, &a, &b);
    a.is_moderate = false;
    tile_multiply(&slow, product, &a, &b);
    for (int i = 0; i < TILE * before.columns; i++) {
        int column = i / TILE, row = i % TILE;
        uint32_t old = before.sums[column][row];
        uint32_t wanted =
            by_the_rule(product, format, rows[row], columns[column], f32_from_bits(old));
        assert_int_equal(slow.sums[column][row], wanted);
        assert_int_equal(quick.sums[column][row], is_quick ? wanted : old);
    }
    return is_quick;
}

TEST(sums_follow_the_rule) {
    enum { ROUNDS = 300 };
    static const char *const archs[] = {"sm_89", "sm_90", "sm_120"};
    for (int i = 0; i < COUNT_OF(archs) * COUNT_OF(formats); i++) {
        const Model *model = model_named(archs[i % COUNT_OF(archs)]);
        Format format = formats[i / COUNT_OF(archs)];
        int bits = ptx_type_bits(format.type), quick = 0;
        Product product = {.a = format.type, .b = format.type, .c = PTX_F32, .d = PTX_F32};
        product.rule = bits == 8    ? model->sum_fp8
                       : bits == 16 ? model->sum_16_bit
                                    : model->sum_tf32;
        for (int round = 0; round < ROUNDS; round++) {
            product.k = (below(4) ? 256 : 128) / bits;
            quick += check_tile(&product, format);
        }
        assert_in_range(quick, ROUNDS / 5, ROUNDS - ROUNDS / 10);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums_follow_the_rule)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
