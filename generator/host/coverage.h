/* Whether a kernel fills an output, which ptxloom_gather needs to know. */
#ifndef PTXLOOM_GENERATOR_HOST_COVERAGE_H
#define PTXLOOM_GENERATOR_HOST_COVERAGE_H

#include "generator/frontend/tree.h"

/* False where that is not proved. */
bool stores_every_element(const Kernel *kernel, const Param *tensor);

#endif
