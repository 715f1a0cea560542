/* Static checks of PTX from any compiler, and of a batched kernel against its unbatched reference.
 *
 * They work on control flow and data flow alone. Where that cannot settle a question they stay
 * silent, because a finding stops a build; the emulator's sanitizer covers what is left. */
#ifndef PTXLOOM_VERIFIER_CHECK_CHECK_H
#define PTXLOOM_VERIFIER_CHECK_CHECK_H

#include "verifier/ptx/ptx.h"

#define FINDING_CODES(X)   \
    X(EXIT_BEFORE_BARRIER) \
    X(DIVERGENT_BARRIER)   \
    X(MISSING_BARRIER)     \
    X(SHARED_MEM_U64)      \
    X(SHARED_AS_GENERIC)   \
    X(GENERIC_AS_SHARED)   \
    X(READ_BEFORE_WRITE)   \
    X(PARAM_COUNT)         \
    X(SHARED_MEM_SIZE)     \
    X(MISSING_CTAID_Y)     \
    X(LOOP_STRUCTURE)      \
    X(REG_TYPE)

typedef enum FindingCode {
#define X(name) FINDING_##name,
    FINDING_CODES(X)
#undef X
} FindingCode;

const char *finding_code_name(FindingCode code);

typedef struct Finding {
    FindingCode code;
    bool is_warning;
    const PtxFunction *function;
    const PtxInstruction *instruction; /* NULL if it concerns the whole function */
    const char *message;
} Finding;

typedef VEC(Finding) Findings;

typedef struct FunctionReport {
    const PtxFunction *function;
    int barriers;            /* barrier instructions in its own text */
    int64_t shared_bytes;    /* static, its callees' included */
    bool has_dynamic_shared; /* it uses an array that the launch sizes */
    Findings findings;       /* in the order of the text */
} FunctionReport;

typedef VEC(FunctionReport) CheckReport;

typedef struct CheckOptions {
    int threads[3];      /* the block of an entry with no .reqntid; all 0 if it is not known */
    bool related_params; /* some are worked out from others, so no value may be guessed for them */
} CheckOptions;

/* Checks every function that has a body. */
CheckReport check_module(Arena *arena, const PtxModule *module, const CheckOptions *options);

/* ---- Parity ---- */

typedef struct ParityKernel {
    const PtxModule *module;
    const PtxFunction *function;
    int64_t dynamic_shared_bytes;
    /* By parameter, the tensor that it points at, or NULL. A caller that gives these for both
     * kernels compares the signatures itself. Without them, parameters match by position. */
    const char *const *tensors;
} ParityKernel;

typedef struct ParityOptions {
    const char *batch_param; /* the batch count's name, or the end of it after a `_` */
    const char *axes;        /* the grid axes that may carry the batch, such as "y" or "xyz" */
} ParityOptions;

typedef enum Dispatch { DISPATCH_NONE, DISPATCH_GRID, DISPATCH_REGISTERS } Dispatch;

typedef struct ParityReport {
    Dispatch dispatch;
    char axis; /* for DISPATCH_GRID */
    Findings findings;
} ParityReport;

ParityReport check_parity(Arena *arena, const ParityKernel *single, const ParityKernel *batched,
                          const ParityOptions *options);

#endif
