/* The host evaluator: what a kernel's passes must leave in memory, worked out from the typed tree
 * and the format's rules alone. It knows nothing of the compiler.
 *
 * It does not give one result but all the right ones: for each scalar that is stored, an interval
 * that allows for rounding (see number.h), or several where stores compete. */
#ifndef PTXLOOM_GENERATOR_TESTING_EVAL_EVAL_H
#define PTXLOOM_GENERATOR_TESTING_EVAL_EVAL_H

#include "generator/frontend/tree.h"
#include "generator/testing/eval/number.h"

/* One argument of a launch. A kernel has one for each param, and then one for `SMS`. */
typedef struct Argument {
    Constant value; /* of a dim or a scalar */
    /* A tensor before the launch, laid out by its strides. Tensors with one address are one, and
     * then have one size. The evaluator never writes here. */
    uint8_t *bytes;
    int64_t size;
    bool is_null;             /* an optional tensor that is not given */
    const bool *null_entries; /* of a table of pointers; or NULL if none is */
} Argument;

static inline int argument_count(const Kernel *kernel) {
    return kernel->params.count + 1;
}

/* An expression of dims, scalars and constants, such as an extent or a requirement. */
Constant evaluate_constant(const Expr *expr, const Argument *arguments);

typedef struct EvaluationOptions {
    /* Counts what casts to narrow floats round away as error, so that two statements of one result
     * can be compared though they round in different places. Overflow, saturation and underflow
     * stay part of the result. */
    bool forgiving;
    /* Takes an infinity that comes of finite numbers for anything, so that nothing finite is
     * derived from an overflow. */
    bool distrusts_overflow;
    bool counts_loads;  /* for Evaluation.reaches */
    bool fast_fp8;      /* as in the schedule */
    int64_t work_limit; /* in elements worked out; 0 for none */
} EvaluationOptions;

/* A statement that tried to store outside its tensor, and the first time that it did. */
typedef struct DroppedStore {
    const Statement *statement;
    const char *element; /* `y[3, 17]` */
} DroppedStore;

/* An access to an element that another block of the same pass stores, on which a store depends. */
typedef struct Race {
    Location location;
    const char *element; /* NULL if there is no race */
    bool is_load;        /* or else an atomic addition and a plain store meet */
} Race;

/* Several positions of one statement update an element, and all but one of the updates are lost. */
typedef struct LostUpdate {
    const Statement *statement; /* NULL if there is none */
    const char *element;
    bool alike; /* They add the same, so it may be meant that the element gets that once. */
} LostUpdate;

/* Where the loads from one tensor went. */
typedef struct Reach {
    const Param *tensor;
    int64_t loads, outside;
    int64_t elements, reached; /* those that it has, and those of them that were loaded */
    /* The load that had the most positions outside at once, and the first of those. */
    int64_t most_outside;
    Location location;
    const char *element;
} Reach;

/* The first `assert` that fails, or else the first that rounding may make fail. */
typedef struct Assertion {
    Location location;
    const char *text; /* what is false, and where; NULL if every one holds */
    bool certain;
} Assertion;

typedef enum EvaluationStatus {
    EVALUATION_DONE,
    EVALUATION_TOO_LARGE, /* past the work limit, or more than the host should hold */
    EVALUATION_UNDECIDED  /* a range depends on rounding, on a race or on unwritten scratch */
} EvaluationStatus;

typedef struct Evaluation {
    EvaluationStatus status;
    Location location; /* where it stopped, unless it is done */
    int64_t work;
    VEC(DroppedStore) dropped;
    Race race; /* the first */
    LostUpdate lost;
    Assertion assertion;
    VEC(const Reach *) reaches;
    /* At least 1: how many times smaller than usual a sum came out at all of its positions. */
    double cancellation;
    struct Memory *memories; /* one for each param */
} Evaluation;

const Evaluation *evaluate(Arena *arena, const Kernel *kernel, const Program *program,
                           const Argument *arguments, const EvaluationOptions *options);

/* What one scalar may hold afterwards: `number`, or any of those after it. */
typedef struct Outcome {
    Number number;
    const struct Outcome *next;
} Outcome;

/* The scalar of this type that lies `offset` bytes into a tensor. False, and its contents before
 * the launch, if nothing stores to it. */
bool evaluation_outcome(const Evaluation *evaluation, const Param *tensor, int64_t offset,
                        ScalarType type, Outcome *outcome);

/* Whether the scalar was stored more than once and never loaded, so that only the order of the
 * stores chose its value. */
bool evaluation_overwrote(const Evaluation *evaluation, const Param *tensor, int64_t offset);

/* Of all that was stored to a tensor. */
Narrowing evaluation_narrowing(const Evaluation *evaluation, const Param *tensor);

#endif
