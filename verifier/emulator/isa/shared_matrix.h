/* Matrices in shared memory, as the descriptors of wgmma and tcgen05 give them. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_SHARED_MATRIX_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_SHARED_MATRIX_H

#include "verifier/emulator/isa/tensor_core.h"
#include "verifier/emulator/machine/tensor_map.h"

typedef struct SharedMatrix {
    const Block *block;
    uint32_t start, leading, stride, base;
    int swizzle;
    int transposed_bytes; /* of an element, if the matrix is transposed; otherwise 0 */
    Stamp stamp;          /* of the work that reads it */
} SharedMatrix;

/* From the fields that both kinds of descriptor have, which are all but the swizzle. */
SharedMatrix shared_matrix_at(const Block *block, uint64_t descriptor, Stamp stamp);

/* Fills in 8 or 16 lines of a panel, 32 bytes deep. */
void load_shared_panel(Warp *warp, const Op *op, const SharedMatrix *matrix, uint32_t first,
                       uint32_t lines, Panel *panel);

/* Finds one chunk of 16 bytes in each of 8 rows, as offsets in the block's shared memory. */
void locate_core(Warp *warp, const Op *op, const SharedMatrix *matrix, uint32_t first_row,
                 uint32_t chunk, uint32_t offsets[8]);

#endif
