/* From a kernel's PTX to a Program. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_DECODE_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_DECODE_H

#include "verifier/emulator/machine/model.h"
#include "verifier/emulator/machine/program.h"
#include "verifier/emulator/result.h"

/* A module, with its variables placed in memory. */
typedef struct Image {
    const PtxModule *ptx;
    const Model *model;
    int target;          /* 90 for sm_90 and sm_90a */
    char suffix;         /* the 'a' of sm_90a or the 'f' of sm_100f, or 0 */
    uint64_t *addresses; /* by id: a .global variable's address, or a .const one's offset */
    uint64_t constant_bank;
} Image;

/* Returns NULL, with a report that names the instruction and its line, if the kernel or a function
 * that it calls holds anything that the emulator does not know. */
const Program *decode_kernel(Arena *arena, const Image *image, const PtxFunction *entry,
                             Report *report);

/* A literal's bits as a value of some type. False if it cannot be one. */
bool literal_bits(const PtxOperand *literal, PtxType type, uint64_t *bits);

/* What a pointer to a function holds. */
static inline uint64_t function_address(const PtxFunction *function) {
    return 16 * ((uint64_t)function->index + 1);
}

#endif
