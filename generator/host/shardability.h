/* Which dims a sharded launch may split. */
#ifndef PTXLOOM_GENERATOR_HOST_SHARDABILITY_H
#define PTXLOOM_GENERATOR_HOST_SHARDABILITY_H

#include "generator/frontend/tree.h"

typedef struct Split {
    int64_t multiple;    /* shards must start at multiples of this; 0 if the dim cannot be split */
    const char *refusal; /* why not, as in "it is reduced over at matmul.yaml:16" */
} Split;

/* A dim can be split if launching the kernel on consecutive runs of it, each with its own part of
 * the tensors whose shapes mention it, gives the parts of what one launch would. */
Split analyse_split(Arena *arena, const Kernel *kernel, const Param *dim);

/* Whether two expressions of dims, scalars and constants have the same form. */
bool same_host_value(const Expr *a, const Expr *b);

/* Whatever the compiler has rewritten it to, a schedule computes what this does. */
static inline const Program *written_program(const Schedule *schedule) {
    return schedule->unsplit ? schedule->unsplit : &schedule->program;
}

#endif
