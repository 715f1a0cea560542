/* The cases that a test runs: those that the spec gives, and those added to them. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_CASES_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_CASES_H

#include "generator/frontend/spec.h"
#include "generator/testing/harness/launch.h"

/* Which tensors start one element past an aligned address. */
typedef enum Shift {
    SHIFT_NONE,
    SHIFT_ALL,
    SHIFT_WRITTEN,
    SHIFT_FIRST,
    SHIFT_UNGUARDED /* those that leave the launch with its plan */
} Shift;

/* What the tensors hold that a case does not give. */
typedef enum Data {
    DATA_USUAL,
    DATA_LARGE,    /* floats whose exponential overflows f32, and whose square overflows f16 */
    DATA_TINY,     /* floats whose square underflows f16 */
    DATA_CONSTANT, /* one value in each float tensor */
    DATA_OFFSET,   /* negative floats whose spread is small beside their mean */
    DATA_ZERO,
    DATA_COLLIDING /* one value in each tensor of indices */
} Data;

typedef struct Case {
    const TestCase *source;    /* its given tensors and tolerance; NULL if the spec has no cases */
    const char *purpose;       /* why it was added; NULL for the written case itself */
    const Argument *arguments; /* the dims and scalars */
    Shift shift;
    bool aliased; /* tensors that may share memory do */
    bool by_rows; /* it is compared with the unbatched kernel, row by row */
    bool forced;  /* the launch takes `first_plan` if it can, though it would prefer another */
    int first_plan;
    bool typical; /* it is written, or stands in for a written one, and so must show something */
    Data data;
    const Param
        *left_out; /* an optional tensor that is NULL; or a table, some of whose entries are */
    bool leaves_out_entries;
    const Argument *grown; /* it is compared with a launch that has these, for `invariant` */
    const Param *only;     /* the one tensor that has such data, or NULL for all that can */
} Case;

typedef VEC(Case) Cases;

/* Adds the cases at the edges, on unaligned pointers and for each plan, made from `written`. With
 * `brief`, as for other tile sizes, it keeps to the plans that a ragged case and the first fast one
 * reach. */
void add_cases(Arena *arena, const Runnable *runnable, const TestCases *written, bool brief,
               Cases *cases);

/* Whether the data make any difference to a tensor. `steers` is as in Survey. */
bool data_apply(Data data, const TestCase *source, const Param *tensor, bool steers);

Case written_case(Arena *arena, const Runnable *runnable, const TestCase *source);

/* `M=17, N=33, eps=1e-06` */
const char *case_arguments_text(Arena *arena, const Kernel *kernel, const Case *test);

/* With just enough digits to tell it from its neighbours in the type. */
const char *constant_text(Arena *arena, ScalarType type, Constant value);

#endif
