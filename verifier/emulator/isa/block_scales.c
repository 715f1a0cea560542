/* Blackwell's factors of 4 and 6 bits, and its block scales, for mma.sync and tcgen05.mma alike.
 *
 * Under the kinds f8f6f4 and mxf8f6f4 each element has a byte, and is multiplied as fp8 is. A scale
 * there is a power of two for the whole instruction, so it only moves the exponents. The fp4 kinds
 * pack two elements to a byte. They sum each 16 products exactly, scale those sums, and add them to
 * the old sum with 35 bits below the largest exponent, as the MMA-Sim model has it. */
#include "verifier/emulator/isa/tensor_core.h"

enum { FP4_GROUP = 16, FP4_GROUPS = MAX_DEPTH / FP4_GROUP, MODERATE_SCALE = 30 };

int take_scale_count(Decoder *decoder, MmaKind kind, const char *sizes) {
    enum { UNSTATED = -1, ONE, TWO, FOUR, BLOCK_32, BLOCK_16 };
    if (kind < KIND_MXF8F6F4)
        return 0;
    need_one(decoder, "block_scale");
    int size = kind == KIND_MXF4NVF4 ? need_one(decoder, sizes) : take_one(decoder, sizes);
    int usual = kind == KIND_MXF8F6F4 ? 1 : 2;
    int count = size == UNSTATED || size == BLOCK_32 ? usual : size == BLOCK_16 ? 4 : 1 << size;
    if (count != usual && (kind != KIND_MXF4NVF4 || count != 4))
        decode_fail(decoder, "this kind cannot have %d scales for each row", count);
    if (size >= BLOCK_32 || kind == KIND_MXF4NVF4)
        need_target(decoder, 100, size >= BLOCK_32 ? 88 : 87);
    return count;
}

PtxType fp8_type(PtxType type) {
    return type == PTX_E5M2 ? PTX_E5M2 : PTX_E4M3;
}

/* An e2m1 lies in bits 2 to 5 of its byte, where it reads as the e2m3 of the same value. */
void panel_widen_to_fp8(Panel *panel, PtxType type, int lines) {
    if (type == fp8_type(type))
        return;
    uint8_t widened[64], *bytes = (uint8_t *)panel->words;
    for (unsigned bits = 0; bits < sizeof widened; bits++)
        widened[bits] = (uint8_t)real_encode(
            PTX_E4M3, real_decode(type == PTX_E3M2 ? PTX_E3M2 : PTX_E2M3, bits), 0);
    for (int word = 0; word < PANEL_WORDS; word++, bytes += sizeof *panel->words)
        for (int i = 0; i < 4 * lines; i++)
            bytes[i] = widened[bytes[i] % sizeof widened];
}

static void taint_line(Panel *panel, int line) {
    if (!panel->is_tainted)
        memset(panel->poison, 0, sizeof panel->poison);
    panel->is_tainted = true;
    for (int word = 0; word < PANEL_WORDS; word++)
        panel->poison[word][line] = UINT32_MAX;
}

void panel_scale(Panel *panel, const Product *product, int line, uint32_t bytes, uint32_t poison) {
    if (poison & low_bits(8 * product->scale_count))
        taint_line(panel, line);
    for (int i = 0; i < product->scale_count; i++)
        panel->scales[i][line] = real_decode(product->scale_type, bytes >> 8 * i & 0xff);
    if (product->a == PTX_E2M1)
        return;
    int exponent = (int)(bytes & 0xff) - 127;
    panel->is_moderate &= exponent >= -MODERATE_SCALE && exponent <= MODERATE_SCALE;
    for (int pair = 0; panel->is_moderate && pair < product->k / 2; pair++) {
        uint32_t *both = &panel->exponents[pair][line];
        *both = ((*both + (uint32_t)exponent) & 0xffff) | ((*both >> 16) + (uint32_t)exponent)
                                                              << 16;
        panel->values[2 * pair][line] *= (float)panel->scales[0][line];
        panel->values[2 * pair + 1][line] *= (float)panel->scales[0][line];
    }
}

VECTORISED(add_fp4_column,
           (uint32_t * sums, const Product *product, const Panel *a, const Panel *b, int column),
           (sums, product, a, b, column)) {
    double least_normal = product->scale_type == PTX_UE4M3 ? 0x1p-6 : 0;
    double terms[FP4_GROUPS][TILE], tops[TILE];
    for (int row = 0; row < TILE; row++)
        tops[row] = sums[row] << 1 ? magnitude_of(f32_from_bits(sums[row]), 0x1p-126) : 0x1p-600;
    for (int group = 0; group < FP4_GROUPS; group++) {
        float dots[TILE] = {0};
        for (int k = group * FP4_GROUP; k < (group + 1) * FP4_GROUP; k++)
            for (int row = 0; row < TILE; row++)
                dots[row] += a->values[k][row] * b->values[k][column];
        const double *of_rows = a->scales[group * product->scale_count / FP4_GROUPS];
        double of_column = b->scales[group * product->scale_count / FP4_GROUPS][column];
        for (int row = 0; row < TILE; row++) {
            double magnitude =
                magnitude_of(of_rows[row], least_normal) * magnitude_of(of_column, least_normal);
            terms[group][row] = dots[row] * of_rows[row] * of_column;
            tops[row] = magnitude > tops[row] && dots[row] != 0 ? magnitude : tops[row];
        }
    }
    for (int row = 0; row < TILE; row++) {
        double scale = tops[row] < INFINITY ? 0x1p35 / tops[row] : 1;
        double total = 0 + trunc(f32_from_bits(sums[row]) * scale);
        for (int group = 0; group < FP4_GROUPS; group++)
            total += trunc(terms[group][row] * scale);
        sums[row] = truncate_sum(total / scale, 23);
    }
}

void multiply_fp4(Tile *tile, const Product *product, const Panel *a, const Panel *b) {
    for (int column = 0; column < tile->columns; column++)
        add_fp4_column[host_level()](tile->sums[column], product, a, b, column);
}
