/* The arithmetic of tensor cores, which mma, wmma and wgmma share: a tile of up to 16 by 16 sums
 * takes the products of two panels, each 256 bits deep at most. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_TENSOR_CORE_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_TENSOR_CORE_H

#include "verifier/emulator/isa/memory.h"

enum { TILE = 16, PANEL_WORDS = 8, MAX_DEPTH = 32 };

typedef struct Product {
    int m, n, k;
    PtxType a, b, c, d;
    SumRule rule;
    bool saturates;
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
