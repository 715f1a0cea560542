/* Times on a device. On the emulator all of this runs, briefly, and the times mean nothing. */
#ifndef PTXLOOM_GENERATOR_PERF_TIMING_H
#define PTXLOOM_GENERATOR_PERF_TIMING_H

#include "generator/perf/work.h"
#include "generator/testing/harness/launch.h"

/* Of one launch, in seconds. */
typedef struct Timing {
    double median, fastest, slowest; /* among the batches */
    int batches, batch_size;
    int buffers; /* sets of tensors that the launches rotated through */
    bool cached; /* there were too few to be sure that each had left the L2 */
} Timing;

/* Enqueues the n-th piece of work on the default stream; false with ptxloom_last_error set. */
typedef bool Enqueue(void *context, int n);

/* The functions below give NULL, or else what went wrong. */

/* Warms up, then times batches of the work between events. */
const char *time_work(Arena *arena, const ptxloom_device_info *device, Enqueue *enqueue,
                      void *context, Timing *timing);

/* Times an uploaded launch, on enough copies of its tensors that none is still in the L2. */
const char *time_launch(const Launch *launch, const Work *work, Timing *timing);

/* ---- ceiling.c ---- */

/* Measures the bandwidth of a large copy, and the rate of each pipe that `work` uses, if that has
 * not been done: `peaks` starts as zeros. */
const char *measure_peaks(Arena *arena, const ptxloom_device_info *device, const Work *work,
                          Peaks *peaks);

/* The instruction that a pipe's rate is measured with. */
const char *pipe_instruction(const ptxloom_device_info *device, Pipe pipe);

#endif
