/* The tensor cores' instructions, as table rows. */
#ifndef PTXLOOM_GENERATOR_TARGET_MATRIX_H
#define PTXLOOM_GENERATOR_TARGET_MATRIX_H

#include "generator/support/types.h"

/* A fragment lists what each bit of a lane's number, and of an element's number in that lane,
 * stands for: "k1" is bit 1 of the position along k. Elements fill the registers in order. */
typedef struct Fragment {
    const char *lanes, *elements;
} Fragment;

/* d[m, n] = c[m, n] + sum[k](a[m, k] * b[n, k]) */
typedef struct MatrixShape {
    int m_bits, n_bits, k_bits;
    Fragment a, b, c;
} MatrixShape;

typedef struct MatrixInstruction {
    ScalarType a, b, sum; /* TYPE_F32 operands are read as tf32 */
    const MatrixShape *shape;
    const char *mnemonic;
    /* wgmma has the same fragments and k, with m across four warps and n up to 256. These are its
     * types; NULL where it has no such form. */
    const char *warpgroup_types;
    /* tcgen05 has the same k. This is its kind, or NULL; and the codes of the operands' types. */
    const char *tensor_kind;
    unsigned tensor_codes[2];
    unsigned features;
    int exact_terms; /* how many terms may be summed before moving to f32; 0 for any number */
    /* A block-scaled one takes so many scales for each row, of this type. TYPE_U8 operands are then
     * pairs of e2m1, and its k counts those. */
    int scales;
    ScalarType scale;
} MatrixInstruction;

/* For any operands, the fastest comes first. */
extern const MatrixInstruction matrix_instructions[];
extern const int matrix_instruction_count;

/* The one like it that takes the operands the other way round. */
const MatrixInstruction *mirrored_instruction(const MatrixInstruction *instruction);

#endif
