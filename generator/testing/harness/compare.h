/* Holds a launch's outputs against one statement of what they should be. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_COMPARE_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_COMPARE_H

#include "generator/testing/harness/trial.h"

typedef struct Judge {
    const Launch *launch;
    const Case *test;
    const Evaluation *body;  /* or NULL if it could not be evaluated */
    const Evaluation *other; /* what the outputs are compared with, unless that is `expected` */
    const Tensor *expected;
    const char *source; /* that, in words */
    bool first_opinion; /* `other` is the body itself */
    bool has_tolerance;
    double forgiven; /* how far narrow types may move this tensor's values from `other`'s, or 0 */
    Trial *trial;
} Judge;

/* Gives NULL, or describes the first scalar that is wrong. Notes the worst error in the trial. */
const char *compare_tensor(const Judge *judge, const Operand *operand);

/* Gives NULL, unless rounding has ruined many scalars that `other` works out well. Their own
 * intervals are then so wide that compare_tensor takes them. */
const char *find_cancellation(const Judge *judge, const Operand *operand);

/* The largest finite magnitude that an evaluation stores to a tensor. */
double largest_stored(Arena *arena, const Evaluation *evaluation, const Tensor *tensor);

#endif
