/* A driver that runs nothing. It plays machines that the emulator does not, such as one with an old
 * GPU, and lets the benchmark time a launcher alone. Its one export beyond the Driver API is this
 * struct, under the name `idle_driver`.
 *
 * By its events each launch and each copy on the device takes a millisecond, so the code that only
 * a GPU reaches can be tested on it. It starts as sm_80, or as sm_90 if IDLE_DRIVER_HOPPER is set.
 * With IDLE_DRIVER_PRINT it prints the PTX that it is given. */
#ifndef PTXLOOM_TESTS_RUNTIME_IDLE_DRIVER_H
#define PTXLOOM_TESTS_RUNTIME_IDLE_DRIVER_H

typedef struct IdleDriver {
    int init_result, version, capability, shared_bytes;
    unsigned long long context_id; /* change it to stand for a new context */
    int cubin_result, ptx_result, pool_result;
    int largest_cluster; /* that it runs; 0 for any */

    char green_stream, green_context; /* their addresses are the handles of such things */

    int cubins_loaded, ptx_loaded, launches, unloaded, pools_trimmed;
    void *pushed;         /* the latest context that was */
    char last_entry[128]; /* the latest that was asked for by name */
} IdleDriver;

#endif
