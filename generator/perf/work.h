/* The work that a spec asks for, whatever code does it: what speeds and bounds are made from.
 *
 * A tensor whose Argument has `bytes` is read where it gives a subscript, a range or a condition,
 * so that only what those data reach is counted. */
#ifndef PTXLOOM_GENERATOR_PERF_WORK_H
#define PTXLOOM_GENERATOR_PERF_WORK_H

#include "generator/testing/eval/eval.h"
#include "generator/timing/machine.h"

const char *pipe_name(Pipe pipe);

typedef struct Work {
    double operations[PIPE_COUNT]; /* two for each term of a sum of products; nothing else counts */
    double fp4_operations;         /* of the 8-bit ones */
    double bytes;                  /* each element that is read, and each that is written, once */
    bool depends_on_data;          /* some is left out, since data that are not known decide it */
} Work;

Work count_work(Arena *arena, const Kernel *kernel, const Program *program,
                const Argument *arguments);

double work_operations(const Work *work);

/* The least time that some work can take. */
typedef struct Roofline {
    double arithmetic_seconds, memory_seconds, seconds;
} Roofline;

Roofline roofline(const Peaks *peaks, const Work *work);

/* For an estimate and not a bound: what unknown data may reach is taken to be reached. */
typedef struct PassWork {
    double loaded_bytes, stored_bytes, scratch_bytes;
    double grid[2], tiles; /* along its first two axes, and in all */
    double splits;         /* the parts that its grid cuts a sum into, as a written split-K does */
} PassWork;

PassWork count_pass_work(Arena *arena, const Kernel *kernel, const Program *program,
                         const Pass *pass, const Argument *arguments);

/* 0 for a dim or a scalar. Positions along a stride of 0 are one element. */
double tensor_bytes(const Param *param, const Argument *arguments);

#endif
