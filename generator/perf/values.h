/* What can be known of the typed tree's integers while some axes stand at one position, and the
 * rest for their whole ranges. */
#ifndef PTXLOOM_GENERATOR_PERF_VALUES_H
#define PTXLOOM_GENERATOR_PERF_VALUES_H

#include "generator/testing/eval/eval.h"

typedef enum Knowledge {
    KNOWN_EXACTLY, /* it is `low` */
    KNOWN_RANGE,   /* an integer from `low` through `high` */
    KNOWN_TO_VARY, /* with the axes alone, in some way that is not followed */
    NOT_KNOWN      /* it depends on data */
} Knowledge;

typedef struct Known {
    Knowledge knowledge;
    Constant low, high;
} Known;

/* What an axis or a local now holds. */
typedef struct Binding {
    const void *name;
    Known value;
} Binding;

typedef struct Values {
    Arena *arena;
    const Argument *arguments;
    VEC(Binding) bindings;
    int64_t steps; /* the expressions worked out so far */
} Values;

static inline Known known_range(int64_t low, int64_t high) {
    return (Known){low == high ? KNOWN_EXACTLY : KNOWN_RANGE, {.integer = low}, {.integer = high}};
}

void bind_known(Values *values, const void *axis_or_local, Known value);

Known known_value(Values *values, const Expr *expr);

/* Whether the access is to a tensor whose contents were given. */
bool has_given_contents(const Values *values, const Access *access);

#endif
