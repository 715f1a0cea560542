/* Runs small kernels on the emulator, through its Driver API. */
#ifndef PTXLOOM_TESTS_EMULATOR_SUPPORT_H
#define PTXLOOM_TESTS_EMULATOR_SUPPORT_H

#include "base/text.h"
#include "tests/unit.h"
#include "verifier/emulator/driver/api.h"
#include "verifier/emulator/extensions.h"

#include <string.h>

EmulatorLastReport ptxloom_emulator_last_report;
EmulatorRecover ptxloom_emulator_recover;
EmulatorFence ptxloom_emulator_fence;
EmulatorSampleBlocks ptxloom_emulator_sample_blocks;
EmulatorProfileBegin ptxloom_emulator_profile_begin;
EmulatorProfileEnd ptxloom_emulator_profile_end;

/* For the tests' strings. */
extern Arena scratch;
#define FORMAT(...) string_format(&scratch, __VA_ARGS__)

/* Fails unless a call gives this result, and its report holds these words. */
#define GIVES(call, code, words) check_result(call, code, words, #call, __FILE__, __LINE__)
#define OK(call) GIVES(call, CUDA_SUCCESS, "")
void check_result(int result, CUresult code, const char *words, const char *what, const char *file,
                  int line);

/* Initialises the emulator, under the sanitizer, and makes device 0's primary context current.
 * Modules then have the target with a suffix, where the device has one. */
void start_emulator(const char *arch);

/* A module with the kernel `test`, which has the given body and one parameter, a pointer. The body
 * starts with %data holding that, %t the thread's index, %mine the address of the thread's word
 * there, and %own that of its word in `buffer`, which is 16 KiB of shared memory. It may use
 * %p<8>, %h<8>, %r<32> and %d<8>. */
const char *module_with(const char *body);
CUfunction load_kernel(const char *ptx);

/* Memory for a test, which holds `data`, or has never been written if that is NULL. */
CUdeviceptr device_copy(const void *data, size_t bytes);
CUdeviceptr zeros(size_t bytes);

typedef struct Shape {
    unsigned blocks, threads, cluster;
} Shape;

/* Launches and waits, and then recovers from any fault. */
CUresult run_kernel(CUfunction kernel, Shape shape, CUdeviceptr data);

/* A copy of some text with the first `old` in it replaced. It fails if there is none. */
const char *replaced(const char *text, const char *old, const char *replacement);

/* A mistake, and what must be said of it. */
typedef struct Mutant {
    const char *old, *replacement;
    CUresult code;
    const char *words;
} Mutant;

/* Checks that a body passes, and that each of its mutants does not. The list ends in a zero row. */
void check_mutants(const char *body, Shape shape, CUdeviceptr data, const Mutant *mutants);

#endif
