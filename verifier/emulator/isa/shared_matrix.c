/* The layouts that a matrix descriptor stands for, and reads through them by the async proxy. */
#include "verifier/emulator/isa/shared_matrix.h"

#include "verifier/emulator/isa/vectors.h"

enum { CHUNK_BYTES = 16, CORE_LINES = 8, PANEL_CORES = 4 };

SharedMatrix shared_matrix_at(const Block *block, uint64_t descriptor, Stamp stamp) {
    return (SharedMatrix){.block = block,
                          .start = (uint32_t)(descriptor & 0x3fff) << 4,
                          .leading = (uint32_t)(descriptor >> 16 & 0x3fff) << 4,
                          .stride = (uint32_t)(descriptor >> 32 & 0x3fff) << 4,
                          .base = (uint32_t)(descriptor >> 49 & 7) << 7,
                          .stamp = stamp};
}

/* Memory is read in chunks of 16 bytes. Eight rows of chunks, each as long as the swizzle's span,
 * make an atom, or four do if it swizzles 32 bytes at a time. Normally a row is a line, and its
 * chunks go along k. In a transposed matrix a row is one k, and a chunk holds several lines. */
ALWAYS_INLINE uint32_t chunk_address(const SharedMatrix *matrix, uint32_t row, uint32_t chunk) {
    int width = swizzle_width(matrix->swizzle),
        height = matrix->swizzle == SWIZZLE_128_BY_32 ? 2 : 3;
    bool swaps_offsets = matrix->transposed_bytes && !matrix->swizzle;
    uint32_t next_rows = swaps_offsets ? matrix->leading : matrix->stride;
    uint32_t next_chunks = swaps_offsets ? matrix->stride : matrix->leading;
    uint32_t plain =
        matrix->start + (row >> height) * next_rows + (chunk >> width) * next_chunks +
        (((row & ((1U << height) - 1)) << width) + (chunk & ((1U << width) - 1))) * CHUNK_BYTES;
    return swizzled(plain - matrix->base, matrix->swizzle) + matrix->base;
}

/* A core is one chunk of each of eight rows: what ldmatrix would put in one register. */
typedef struct Core {
    uint32_t addresses[CORE_LINES];
} Core;

ALWAYS_INLINE void claim_core(Warp *warp, const Op *op, const SharedMatrix *matrix,
                              uint32_t first_row, uint32_t chunk, Core *core) {
    const Cluster *cluster = warp->cluster;
    uint32_t block = (uint32_t)matrix->block->rank << RANK_SHIFT, outside = 0;
#pragma GCC unroll 1
    for (uint32_t row = 0; row < CORE_LINES; row++) {
        uint32_t offset = chunk_address(matrix, first_row + row, chunk);
        core->addresses[row] = block | offset;
        outside |= (offset < cluster->shared_start) | (offset + CHUNK_BYTES > cluster->shared_end);
    }
    for (int row = 0; outside && row < CORE_LINES; row++)
        locate(warp, op, 0, (Access){PTX_SHARED_CLUSTER, CHUNK_BYTES, CHUNK_BYTES, false},
               core->addresses[row]);
    if (sanitizing(warp))
        touch_shared_rows(warp, op, (Touch){TOUCH_READ, matrix->stamp, WHOLE_WARP, true},
                          core->addresses, CORE_LINES);
}

/* Cores go along k, and then down the lines. `memory` is shared memory or its shadow. */
ALWAYS_INLINE void gather_cores(uint32_t words[][TILE], const uint8_t *memory, const Core *cores,
                                uint32_t count, bool is_transposed) {
    Lanes gathered[PANEL_CORES];
    for (size_t i = 0; i < count; i++)
        for (size_t row = 0; row < CORE_LINES; row++)
            memcpy(&gathered[i].at[4 * row],
                   memory + (cores[i].addresses[row] & SHARED_OFFSET_MASK), CHUNK_BYTES);
    for (size_t i = 0; i < count; i++) {
        if (is_transposed)
            transpose(&gathered[i]);
        deal_out(&gathered[i], &words[i % 2 * 4][i / 2 * CORE_LINES], TILE);
    }
}

VECTORISED(load_panel,
           (Warp * warp, const Op *op, const SharedMatrix *matrix, uint32_t first, uint32_t lines,
            Panel *panel),
           (warp, op, matrix, first, lines, panel)) {
    bool is_transposed = matrix->transposed_bytes;
    uint32_t count = lines / CORE_LINES * 2, poison = 0;
    Core cores[PANEL_CORES];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t across = first / CORE_LINES + i / 2, along = i % 2;
        claim_core(warp, op, matrix, (is_transposed ? along : across) * CORE_LINES,
                   is_transposed ? across : along, &cores[i]);
    }
    gather_cores(panel->words, matrix->block->shared, cores, count, is_transposed);
    if (sanitizing(warp)) {
        memset(panel->poison, 0xff, sizeof panel->poison);
        gather_cores(panel->poison, matrix->block->shared + warp->cluster->shared_shadow, cores,
                     count, is_transposed);
        for (int word = 0; word < PANEL_WORDS; word++)
            for (int line = 0; line < TILE; line++)
                poison |= panel->poison[word][line] ^= UINT32_MAX;
    }
    panel->is_tainted = poison;
}

void locate_core(Warp *warp, const Op *op, const SharedMatrix *matrix, uint32_t first_row,
                 uint32_t chunk, uint32_t offsets[8]) {
    Core core;
    claim_core(warp, op, matrix, first_row, chunk, &core);
    for (int row = 0; row < CORE_LINES; row++)
        offsets[row] = core.addresses[row] & SHARED_OFFSET_MASK;
}

/* Only tcgen05 transposes elements of 8 or 32 bits, which are moved here a byte at a time. */
static void load_transposed_panel(Warp *warp, const Op *op, const SharedMatrix *matrix,
                                  uint32_t first, uint32_t lines, Panel *panel) {
    uint32_t bytes = (uint32_t)matrix->transposed_bytes, offsets[CORE_LINES];
    memset(panel->poison, 0, sizeof panel->poison);
    panel->is_tainted = false;
    for (uint32_t k = 0; k < 4 * PANEL_WORDS / bytes; k += CORE_LINES) {
        for (uint32_t at = 0; at < lines * bytes; at++) {
            uint32_t across = first * bytes + at;
            if (!at || across % CHUNK_BYTES == 0)
                locate_core(warp, op, matrix, k, across / CHUNK_BYTES, offsets);
            for (uint32_t row = 0; row < CORE_LINES; row++) {
                const uint8_t *from = matrix->block->shared + offsets[row] + across % CHUNK_BYTES;
                uint32_t along = (k + row) * bytes + at % bytes;
                uint8_t poison =
                    sanitizing(warp) ? (uint8_t)~from[warp->cluster->shared_shadow] : 0;
                ((uint8_t *)&panel->words[along / 4][at / bytes])[along % 4] = *from;
                ((uint8_t *)&panel->poison[along / 4][at / bytes])[along % 4] = poison;
                panel->is_tainted |= poison;
            }
        }
    }
}

void load_shared_panel(Warp *warp, const Op *op, const SharedMatrix *matrix, uint32_t first,
                       uint32_t lines, Panel *panel) {
    if (matrix->transposed_bytes == 1 || matrix->transposed_bytes == 4)
        load_transposed_panel(warp, op, matrix, first, lines, panel);
    else
        load_panel[host_level()](warp, op, matrix, first, lines, panel);
}
