/* For each target, a well-known GPU that runs it, by its published peak figures. */
#ifndef PTXLOOM_GENERATOR_PERF_MACHINE_H
#define PTXLOOM_GENERATOR_PERF_MACHINE_H

#include "generator/perf/work.h"
#include "generator/target/target.h"

/* What limits a kernel: bytes a second, and operations a second without sparsity. */
typedef struct Peaks {
    double bandwidth;
    double operations[PIPE_COUNT];
} Peaks;

typedef struct Machine {
    const char *name;
    int capability;
    int multiprocessors;
    int threads, blocks; /* that one multiprocessor holds */
    double clock;        /* in hertz */
    Peaks peaks;
} Machine;

const Machine *machine_for(const Target *target);

/* The least time that some work can take. */
typedef struct Roofline {
    double arithmetic_seconds, memory_seconds, seconds;
} Roofline;

Roofline roofline(const Peaks *peaks, const Work *work);

typedef struct Occupancy {
    int blocks;        /* on one multiprocessor */
    double fraction;   /* of its threads */
    const char *limit; /* "registers", "shared memory", "threads" or "blocks" */
} Occupancy;

/* `registers` is 0 if it is not known. */
Occupancy occupancy(const Target *target, int threads, int shared_bytes, int registers);

#endif
