/* What the checks of one function share. check.c lists them, in the order in which they run. */
#ifndef PTXLOOM_VERIFIER_CHECK_CHECKER_H
#define PTXLOOM_VERIFIER_CHECK_CHECKER_H

#include "base/text.h"
#include "verifier/check/check.h"
#include "verifier/check/threads.h"

/* The bits of a thread's index in its block on which a value may depend. 0 is uniform. */
typedef unsigned Variation;
enum { BY_LANE = WARP_THREADS - 1, BY_THREAD = MOST_THREADS - 1 };

typedef enum PointerKind {
    POINTER_UNSEEN,
    POINTER_NONE,    /* a number, or a pointer to who knows where */
    POINTER_WINDOW,  /* an offset in the shared window, as ld.shared takes */
    POINTER_GENERIC, /* the generic address of shared memory */
    POINTER_MIXED    /* made from several, in a way that is not followed */
} PointerKind;

typedef struct Pointer {
    PointerKind kind;
    const PtxVariable *variable; /* what it points into, if that is known */
} Pointer;

typedef enum Meeting {
    MEETS_NOBODY,
    MEETS_WARP,
    MEETS_SOME, /* a barrier with a count of threads, an mbarrier, or a cluster's barrier */
    MEETS_BLOCK
} Meeting;

typedef struct Checker {
    Arena *arena;   /* for findings */
    Arena *scratch; /* for all else */
    const PtxModule *module;
    const Flow *flow;
    Findings *findings;
    int shape[3]; /* of the block: the true one, or else the largest that is likely */
    bool shape_is_known, related_params;
    Threads *threads;      /* of that shape */
    Meeting *meetings;     /* by instruction */
    Pointer *pointers;     /* by value */
    Variation *conditions; /* by instruction: of what decides a branch, or guards a barrier */
} Checker;

/* ---- check.c ---- */

Checker *checker_new(Arena *arena, Arena *scratch, const PtxModule *module,
                     const PtxFunction *function, Findings *findings);

/* `op` is NULL for a finding about the whole function. */
Finding *report(Checker *checker, FindingCode code, const Op *op, const char *format, ...)
    PRINTF_LIKE(4, 5);

const char *register_name(const Checker *checker, const Value *value);

/* ---- calls.c: what a function does with the help of those that it calls ---- */

void find_meetings(Checker *checker);
int64_t static_shared_bytes(const Checker *checker, bool *has_dynamic);

/* ---- pointers.c ---- */

void find_pointers(Checker *checker);
Pointer pointer_of(const Checker *checker, const Op *op, const PtxOperand *operand);

/* The op's n-th address, or NULL; and the space that the instruction says it lies in. */
const PtxOperand *op_address(const Op *op, int n, PtxSpace *space);

void check_address_spaces(Checker *checker);
void check_address_widths(Checker *checker);

/* ---- variation.c, barriers.c, races.c and undefined.c ---- */

void find_variations(Checker *checker);
void check_barriers(Checker *checker);
void check_races(Checker *checker);
void check_undefined(Checker *checker);

/* ---- data_types.c ---- */

/* Reports REG_TYPE in `batched`. The roles say, by parameter, which of them match. */
void compare_data_types(Checker *single, const char *const *single_roles, Checker *batched,
                        const char *const *batched_roles);

#endif
