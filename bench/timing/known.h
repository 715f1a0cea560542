/* Times that others have measured, and the kernels that made them, in the timing model's terms. */
#ifndef PTXLOOM_BENCH_TIMING_KNOWN_H
#define PTXLOOM_BENCH_TIMING_KNOWN_H

#include "base/vec.h"
#include "generator/timing/product.h"

typedef enum Source { GEMM, PREFILL, DECODE, MMA_TILES, WGMMA_SPLITS, SOURCE_COUNT } Source;

enum { MOST_COLUMNS = 9, SHORT_LIST = 4 };

/* A line of a source's file. */
typedef struct Sample {
    Source source;
    int capability;
    const char *cells[MOST_COLUMNS];
    double numbers[MOST_COLUMNS];
    double microseconds;
    /* A library runs the best of its kernels. These are the likeliest, so that a fit is quick. */
    int short_list[SHORT_LIST], listed;
} Sample;

typedef VEC(Sample) Samples;

const char *source_file(Source source);

/* Adds a source's lines. False if its file cannot be read, or is not as expected. */
bool read_samples(Arena *arena, const char *folder, Source source, Samples *samples);

/* Whether a fit may see the sample. It never sees the others, which test it. Half of the library
 * shapes are held out, and of the known configurations, half of those at every size. */
bool is_for_fitting(const Sample *sample);

/* The estimated microseconds, by the fastest of the kernels that the library might have run. With
 * `afresh` it tries them all, and renews the short list. */
double estimate_sample(const Machine *machine, Sample *sample, bool afresh);

#endif
