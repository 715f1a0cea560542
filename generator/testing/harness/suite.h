/* All the testing of one variant of a spec. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_SUITE_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_SUITE_H

#include "generator/testing/harness/trial.h"

/* What became of a case. It and its strings last only for the call that is given it. */
typedef struct CaseReport {
    int number; /* from 1 */
    Location location;
    const char *purpose;   /* NULL for a written case */
    const char *arguments; /* `M=17, N=33` */
    const char *code;      /* `schedule 2, fast code, BM=64, BN=64`, or "" */
    const Trial *trial;
} CaseReport;

typedef struct SuiteOptions {
    const ptxloom_device_info *device;
    CompileOptions compile;    /* for other tile sizes */
    const Compiled *unbatched; /* the single kernel that the spec's `parity` names, or NULL */
    uint64_t seed;
    int only_case; /* 0 for all */
    bool only_written;
    int share, shares; /* of the added cases, this variant takes one in `shares`; 0 for all */
    void (*report)(void *context, const CaseReport *report);
    void *context;
} SuiteOptions;

/* Runs the written cases, the added ones, and a few more under other tile sizes. Warnings go to
 * `diagnostics`. False after an error there; a failed case is only reported. */
bool run_suite(Arena *arena, Spec *spec, int variant, const Compiled *compiled,
               const SuiteOptions *options, Diagnostics *diagnostics);

#endif
