/* A random walk among a kernel's arguments. It steps from the last that were accepted, so it finds
 * its way past requirements, and stays near the edges where launches are refused or change plan. */
#ifndef PTXLOOM_TESTS_RUNTIME_WALK_H
#define PTXLOOM_TESTS_RUNTIME_WALK_H

#include "generator/testing/harness/random.h"

#include <ptxloom/table.h>

/* The shipped kernels and this folder's, then NULL. */
extern const ptxloom_kernel *const listed_kernels[];

enum { MOST_PARAMS = 48 };

typedef struct Arguments {
    ptxloom_argument values[MOST_PARAMS];
} Arguments;

/* Start one with its kernel. */
typedef struct Walk {
    const ptxloom_kernel *kernel;
    Random random;
    Arguments accepted, latest;
    int steps;
} Walk;

/* Makes new `latest` arguments. Returns the plan that the table gives them, or -1 if it refuses. */
int walk_on(Walk *walk, const ptxloom_device_info *device);

#endif
