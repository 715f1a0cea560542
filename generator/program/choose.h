/* The schedules that the compiler chooses for a spec that leaves them to it.
 *
 * They are schedules like any other, put before the spec's own last one, which still serves the
 * general code and whatever they pass over. A pass is recognised by its shape: a matrix product
 * over two axes of the grid (choose_products.c), a walk along a row (choose_rows.c), or else
 * anything with a long reduction. Each kind has a short menu, and the launcher picks from it by the
 * dims and `SMS`. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_CHOOSE_H
#define PTXLOOM_GENERATOR_PROGRAM_CHOOSE_H

#include "generator/frontend/spec.h"

/* As spec_kernel, with the chosen schedules added. They are the same for any build, so that a
 * schedule's number does not depend on its targets. */
const Kernel *schedule_kernel(Arena *arena, Spec *spec, int variant, Diagnostics *diagnostics);

/* The same kernel, with its programs rewritten as the schedules' `splits` ask. */
const Kernel *apply_splits(Arena *arena, const Kernel *kernel, Diagnostics *diagnostics);

#endif
