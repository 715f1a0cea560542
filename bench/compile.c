/* How long ptxloom_compile takes to give a kernel that can be launched, afresh and from its cache.
 * The driver's own compilation of the PTX, at the first launch, is not counted. */
#include "base/file.h"

#include <ptxloom/compiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FRESH_RUNS = 41, CACHED_RUNS = 1001, GOAL_MILLISECONDS = 10 };

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The thread's processor time, which other work on the machine disturbs less. */
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double median_seconds(const ptxloom_request *request, bool cached) {
    double seconds[CACHED_RUNS];
    int runs = cached ? CACHED_RUNS : FRESH_RUNS;
    ptxloom_compiler *compiler = NULL;
    ptxloom_compiler_create(&(ptxloom_compiler_options){.cache_limit = cached ? 0 : 1}, &compiler);
    for (int i = 0; i < runs; i++) {
        const ptxloom_compilation *compilation;
        double start = now();
        if (ptxloom_compile(compiler, request, &compilation) != PTXLOOM_OK) {
            fprintf(stderr, "%s\n", ptxloom_last_error());
            exit(EXIT_FAILURE);
        }
        seconds[i] = now() - start;
        ptxloom_release(compilation);
    }
    ptxloom_compiler_destroy(compiler);
    qsort(seconds, (size_t)runs, sizeof *seconds, compare);
    return seconds[runs / 2];
}

static void report(const char *name, ptxloom_request request) {
    static const char *const targets[] = {"sm_80", "sm_90a"};
    for (int i = 0; i < COUNT_OF(targets); i++) {
        request.targets = &targets[i];
        request.target_count = 1;
        double fresh = median_seconds(&request, false) * 1e3;
        printf("%-28s %-7s %6.2f ms %7.1f us   %s the goal of %d ms\n", name, targets[i], fresh,
               median_seconds(&request, true) * 1e6, fresh < GOAL_MILLISECONDS ? "within" : "over",
               GOAL_MILLISECONDS);
    }
}

int main(void) {
    Arena arena = {0};
    size_t length;
    const char *text = file_read(&arena, MATMUL, SIZE_MAX, &length);
    printf("%-36s %9s %10s\n", "ptxloom_compile", "afresh", "cached");
    report("matmul f16, from text", (ptxloom_request){.text = text, .variant = "f16"});
    report("matmul f16, from its file", (ptxloom_request){.path = MATMUL, .variant = "f16"});
    report("the shipped gemm f16_rcr",
           (ptxloom_request){.text = "kernel: gemm\ninclude: [gemm.yaml]\n", .variant = "f16_rcr"});
    arena_release(&arena);
    return 0;
}
