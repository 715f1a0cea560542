/* The compiler: from a typed kernel to its plans. */
#ifndef PTXLOOM_GENERATOR_DRIVER_COMPILE_H
#define PTXLOOM_GENERATOR_DRIVER_COMPILE_H

#include "generator/codegen/module.h"
#include "generator/program/choose.h"

typedef struct Compiled {
    const Kernel *kernel;
    VEC(Plan) plans;
} Compiled;

typedef struct CompileOptions {
    /* With none, sm_80 and sm_90a, and any that the kernel's types or schedules need. A schedule is
     * compiled for a second target only where that changes its code. */
    VEC(const Target *) targets;
    const char *dump_after; /* the name of a pass, or "all": its IR is appended to `dump` */
    Text *dump;
    bool dependent_launch; /* a launch may start before the kernel ahead of it in its stream ends */
    bool verify;           /* check the IR after each pass, as debug builds always do */
} CompileOptions;

/* NULL after reporting an error, such as a schedule that does not fit in shared memory. */
const Compiled *compile_kernel(Arena *arena, const Kernel *kernel, const CompileOptions *options,
                               Diagnostics *diagnostics);

#endif
