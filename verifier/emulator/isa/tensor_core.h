/* The arithmetic of tensor cores, which mma, wmma, wgmma and tcgen05.mma share: a tile of up to 16
 * by 16 sums takes the products of two panels, each 256 bits deep at most. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_TENSOR_CORE_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_TENSOR_CORE_H

#include "verifier/emulator/isa/memory.h"
#include "verifier/emulator/isa/reals.h"

#include <math.h>

enum { TILE = 16, PANEL_WORDS = 8, MAX_DEPTH = 64, MAX_SCALES = 4 };

typedef struct Product {
    int m, n, k;
    PtxType a, b, c, d;
    SumRule rule;
    bool saturates;
    int scale_count; /* for each line, along k; 0 without block scaling */
    PtxType scale_type;
    bool is_widened; /* fp8 that is multiplied as f16 */
} Product;

/* Rows of A, or columns of B, which are both called lines here. */
typedef struct Panel {
    /* What the instruction fills in: elements packed along k, as they are in registers. */
    _Alignas(64) uint32_t words[PANEL_WORDS][TILE];
    uint32_t poison[PANEL_WORDS][TILE]; /* if it is tainted */
    /* What panel_unpack makes of them. Floats that are not moderate give junk. */
    float values[MAX_DEPTH][TILE];
    uint32_t exponents[MAX_DEPTH / 2][TILE]; /* two to a word */
    double scales[MAX_SCALES][TILE];         /* which panel_scale fills in */
    bool is_moderate;                        /* every element is 0, or neither huge nor tiny */
    bool is_tainted, is_negated;
} Panel;

typedef struct Tile {
    _Alignas(64) uint32_t sums[TILE][TILE]; /* by column and then row; f16 is held as f32 */
    uint32_t tainted_rows[TILE];            /* by column */
    int columns;
    int origin; /* of any poison */
} Tile;

/* Takes .sync.aligned. */
void need_aligned(Decoder *decoder);

/* Checks a product's types against each other and its depth, and fills in its rule. */
void check_product(Decoder *decoder, Product *product);

void tile_multiply(Tile *tile, const Product *product, const Panel *a, const Panel *b);

/* The power of two that a number's exponent stands for, or 0 for a zero. */
ALWAYS_INLINE double magnitude_of(double value, double least_normal) {
    double power = f64_from_bits(f64_to_bits(value) & 0x7ff0000000000000U);
    return value == 0 || power > least_normal ? power : least_normal;
}

/* Truncates to f32, or to fewer bits. */
ALWAYS_INLINE uint32_t truncate_sum(double total, int kept_bits) {
    double exact = f64_from_bits(f64_to_bits(total) & ~low_bits(52 - kept_bits));
    float rounded = (float)exact;
    /* Only a subnormal can have been rounded up; an overflow is infinite. */
    uint32_t went_up = (fabs((double)rounded) > fabs(exact)) & (fabsf(rounded) < 1);
    return isnan(rounded) ? 0x7fffffff : f32_to_bits(rounded) - went_up;
}

/* ---- block_scales.c: Blackwell's narrow factors, and their scales */

/* In the order of the modifiers, which KINDS lists. */
typedef enum MmaKind {
    KIND_NONE = -1,
    KIND_F16,
    KIND_TF32,
    KIND_I8,
    KIND_F8F6F4,
    KIND_MXF8F6F4,
    KIND_MXF4,
    KIND_MXF4NVF4
} MmaKind;
#define KINDS "kind::f16|kind::tf32|kind::i8|kind::f8f6f4|kind::mxf8f6f4|kind::mxf4|kind::mxf4nvf4"

/* Takes .block_scale and its size, and gives the count of scales for each line, which may be 0. */
int take_scale_count(Decoder *decoder, MmaKind kind, const char *sizes);

/* The type that a factor of kind f8f6f4 is multiplied as: e4m3, if that is wider. */
PtxType fp8_type(PtxType type);

/* Makes that of a panel whose elements each lie in a byte, before it is unpacked. */
void panel_widen_to_fp8(Panel *panel, PtxType type, int lines);

/* Gives a line of an unpacked panel its scales, from the low bytes of a word. */
void panel_scale(Panel *panel, const Product *product, int line, uint32_t bytes, uint32_t poison);

void multiply_fp4(Tile *tile, const Product *product, const Panel *a, const Panel *b);

/* ---- scaled_mma.c: decodes the rest of an mma whose shape, layouts and kind have been taken */

void decode_narrow_mma(Decoder *decoder, const Product *shape, MmaKind kind);

/* ---- quick_sums.c */

/* Makes a panel that has been filled in ready for tile_multiply. `lines` is 8 or 16. */
void panel_unpack(Panel *panel, PtxType type, int lines, int depth);

/* False, with the tile as it was, if the numbers are too large or too small for it. */
bool add_products_quickly(Tile *tile, const Product *product, const Panel *a, const Panel *b);

/* ---- fragments.c: the layouts in registers of mma, which wgmma has too */

/* Both are for an A of `rows` rows, or a B if that is 0. */
void panel_read(Panel *panel, const Warp *warp, const Operand *fragment, int count, int rows);
int fragment_registers(PtxType type, int elements);
PtxType fragment_type(PtxType type);

/* The tile says how many columns it has. */
void tile_read(Tile *tile, const Warp *warp, const Operand *fragment, PtxType type, int rows);
void tile_write(const Tile *tile, Warp *warp, const Operand *fragment, PtxType type, int rows);

#endif
