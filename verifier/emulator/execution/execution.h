/* Runs a launch. This folder drives the machine, with the sanitizer watching it. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_EXECUTION_EXECUTION_H
#define PTXLOOM_VERIFIER_EMULATOR_EXECUTION_EXECUTION_H

#include "verifier/emulator/machine/machine.h"

/* replay.c: runs a grid to its end, or to its first failure, which it describes. Under the
 * sanitizer it may take several runs to judge the grid's accesses to global memory. */
CUresult run_grid(const Launch *launch, Report *report);

/* grid.c: one of those runs. */
CUresult run_clusters(const Launch *launch, Report *report);

/* dispatch.c: runs a warp until all its lanes have exited or must wait. */
void warp_run(Warp *warp);

#endif
