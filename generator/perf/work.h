/* The work that a spec asks for, whatever code does it: what speeds and bounds are made from. */
#ifndef PTXLOOM_GENERATOR_PERF_WORK_H
#define PTXLOOM_GENERATOR_PERF_WORK_H

#include "generator/testing/eval/eval.h"

/* The fastest hardware that may sum a product of such operands. */
typedef enum Pipe { PIPE_8_BIT, PIPE_16_BIT, PIPE_TF32, PIPE_F32, PIPE_F64, PIPE_COUNT } Pipe;

const char *pipe_name(Pipe pipe);

typedef struct Work {
    double operations[PIPE_COUNT]; /* two for each term of a sum of products; nothing else counts */
    double bytes;                  /* each element that is read, and each that is written, once */
    bool depends_on_data;          /* some sums are left out, since a tensor gives their length */
} Work;

Work count_work(Arena *arena, const Kernel *kernel, const Program *program,
                const Argument *arguments);

double work_operations(const Work *work);

#endif
