/* One case, from filling its tensors to judging the kernel's outputs. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_TRIAL_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_TRIAL_H

#include "generator/testing/harness/cases.h"

typedef enum Verdict {
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_SKIPPED /* the host could not work out what is right */
} Verdict;

/* The largest difference between an output and something that it was compared with. */
typedef struct WorstError {
    double absolute;
    double relative;              /* to the largest magnitude that the output should have */
    const char *tensor, *against; /* NULL if nothing differed */
} WorstError;

typedef struct Trial {
    Verdict verdict;
    const char *message;  /* why, unless it passed */
    const char *hint;     /* or NULL */
    const Plan *plan;     /* NULL if it got no further than that */
    int64_t compared;     /* scalars that the kernel had to store, or may have */
    int64_t unchecked;    /* those of them for which any value is right */
    int64_t floats, nans; /* those of them that are floats, and that came out as NaN */
    const char *all_nan;  /* an output of which that is true throughout, or NULL */
    bool depends_on_dim;  /* it fails `invariant` by its values, and not by their rounding */
    WorstError worst;
    const Evaluation *body; /* or NULL */
    Location cause;         /* the part of the spec that is at fault, if its `source` is set */
} Trial;

/* `written` is the kernel with the spec's own tile sizes, which the runnable's need not have. */
Trial run_trial(Arena *arena, const Runnable *runnable, const Kernel *written, const Case *test,
                uint64_t seed);

/* Fails a trial whose kernel may do just what the spec says, where the spec races or the case
 * shows nothing. */
void vet_trial(Arena *arena, const Kernel *kernel, const Case *test, Trial *trial);

/* ---- What trial.c, fill.c and judge.c share ---- */

/* Gives NULL, or what is wrong with a given tensor. */
const char *fill_tensors(Launch *launch, const Case *test, uint64_t seed);
const char *fill_from_value(Arena *arena, Tensor *tensor, const TestValue *value);

/* Judges a launch that has run. `body` is the evaluation of the program that it ran. */
void judge_launch(const Launch *launch, const Kernel *written, const Case *test,
                  const Evaluation *body, const EvaluationOptions *options, Trial *trial);

/* Why an evaluation is not done. */
const char *evaluation_obstacle(Arena *arena, const Evaluation *evaluation);

#endif
