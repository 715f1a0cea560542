/* What libptxloom-emulator.so offers beyond the CUDA Driver API.
 *
 * Nothing links against the emulator. Look these functions up with dlsym in the driver that is
 * loaded, by the types given here; a real driver has none of them.
 *
 * cuInit reads these variables, once:
 *
 *     PTXLOOM_EMULATOR_ARCH       sm_75, sm_80, sm_86, sm_89, sm_90 (the default), sm_100, sm_103,
 *                                 sm_120 or sm_121
 *     PTXLOOM_EMULATOR_DEVICES    how many devices there are; 1 by default
 *     PTXLOOM_EMULATOR_SANITIZE   1 switches the sanitizer on
 *     PTXLOOM_EMULATOR_WAIVE      rules that it leaves out, with commas between: tcgen05-fences,
 *                                 tcgen05-pipeline and last-waits
 *     PTXLOOM_EMULATOR_MEMORY     each device's memory in bytes, or with a suffix K, M or G
 *     PTXLOOM_EMULATOR_THREADS    host threads that run blocks; one for each core by default
 *     PTXLOOM_EMULATOR_MULTIPROCESSORS  how many a device reports; few make persistent blocks loop
 *
 * A fault or a sanitizer's finding fails the next synchronising call. As on hardware, the context
 * then fails every call until it is reset or destroyed, or ptxloom_emulator_recover is called. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_EXTENSIONS_H
#define PTXLOOM_VERIFIER_EMULATOR_EXTENSIONS_H

#include <stddef.h>
#include <stdint.h>

/* ptxloom_emulator_last_report: why this thread's latest failed call failed, in words, or "". Never
 * NULL, and valid until this thread's next failure. */
typedef const char *EmulatorLastReport(void);

/* ptxloom_emulator_recover: forgets the current context's fault, and keeps its memory and modules,
 * so that a test runner can go on to its next case. Returns a CUresult. */
typedef int EmulatorRecover(void);

/* ptxloom_emulator_fence: puts `bytes` bytes of one allocation out of bounds for kernels, or back
 * in bounds when `fenced` is 0. Copies and memsets ignore fences. A range may be huge, and costs
 * little: fence a whole allocation, then open the rows of the tensor in it. Returns a CUresult. */
typedef int EmulatorFence(uint64_t address, size_t bytes, int fenced);

/* ptxloom_emulator_sample_blocks: the launches that follow, from every thread, run only the blocks
 * whose linear index is a multiple of `step`, and the last; 0 or 1 runs them all again. In a launch
 * with clusters it counts whole clusters. */
typedef void EmulatorSampleBlocks(uint64_t step);

/* ptxloom_emulator_set_multiprocessors: the devices have so many, from 1 to 1024, from now on. Call
 * it after cuInit, and while nothing runs. Returns a CUresult. */
typedef int EmulatorSetMultiprocessors(int count);

/* What one PTX instruction cost, summed over the profiled launches. */
typedef struct EmulatorProfileLine {
    const char *kernel;      /* the entry or device function that holds it */
    const char *instruction; /* with its modifiers, as "ld.global.v4.f32" */
    const char *source_file; /* from .file and .loc, or "" */
    int ptx_line, source_line;
    uint64_t blocks;         /* in the kernel's latest grid, whether or not they were sampled */
    uint64_t executions;     /* by a warp, with at least one lane's guard true */
    uint64_t sectors;        /* 32-byte sectors of global memory that it touched */
    uint64_t least_sectors;  /* what the same distinct bytes would take, packed and aligned */
    uint64_t wavefronts;     /* passes through the shared-memory banks */
    uint64_t bank_conflicts; /* the passes among them that a better layout would save */
} EmulatorProfileLine;

/* ptxloom_emulator_profile_begin: drops any earlier profile, and profiles the launches that follow,
 * from every thread. */
typedef void EmulatorProfileBegin(void);

/* ptxloom_emulator_profile_end: stops profiling, and gives the instructions that ran, by kernel in
 * order of first launch and then by line. They are valid until the next profile begins. */
typedef size_t EmulatorProfileEnd(const EmulatorProfileLine **lines);

#endif
