/* Sums of floats whose order is the kernel's choice: `sum`, and atomic additions to one element. */
#ifndef PTXLOOM_GENERATOR_TESTING_EVAL_TOTAL_H
#define PTXLOOM_GENERATOR_TESTING_EVAL_TOTAL_H

#include "generator/testing/eval/number.h"

/* A zeroed one is empty. */
typedef struct Total {
    double value, low, high; /* the sums of the terms' members */
    double size;             /* the sum of their finite magnitudes */
    double peak;             /* the largest magnitude that the running sum was seen to have */
    bool rounds;             /* some term is not an exact whole number */
} Total;

/* How the terms of a sum are added up. */
typedef struct Summation {
    ScalarType type;
    double terms, steps;     /* a step adds a tile of terms to the running sum */
    Origin origin;           /* of the terms */
    bool overflows;          /* as in Origin, in any step */
    bool scaled_by_infinity; /* that factor may move out, and then makes no NaN of the terms */
    bool fast_fp8;
    double aligned; /* the most that the tensor cores take a term with a subnormal factor to be */
} Summation;

void total_add(Total *total, const Number *term);

/* Call it after each step. */
static inline void total_note_peak(Total *total) {
    if (fabs(total->value) > total->peak && isfinite(total->value))
        total->peak = fabs(total->value);
}

Number total_finish(const Total *total, const Summation *summation);

/* What the sum's roundings may cost, if it has any. */
double total_error(const Total *total, const Summation *summation);

/* The Origin.drift of the result. */
double summation_drift(const Summation *summation);

#endif
