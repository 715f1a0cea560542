/* The functions of the idle driver that have something to say. The rest are in idle_rest.c. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC visibility push(default)

#include "tests/runtime/idle_driver.h"

#include "runtime/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

IdleDriver idle_driver = {.version = 13000, .capability = 80, .shared_bytes = 163 * 1024};

int cuInit(void) {
    if (getenv("IDLE_DRIVER_HOPPER")) {
        idle_driver.capability = 90;
        idle_driver.shared_bytes = 227 * 1024;
    }
    return idle_driver.init_result;
}

int cuDriverGetVersion(int *version) {
    *version = idle_driver.version;
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceGetName(char *name, int length) {
    snprintf(name, (size_t)length, "an idle device");
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { L2_BYTES = 38 };
    switch (attribute) {
    case DEVICE_SHARED_BYTES: *value = idle_driver.shared_bytes; break;
    case DEVICE_MAJOR: *value = idle_driver.capability / 10; break;
    case DEVICE_MINOR: *value = idle_driver.capability % 10; break;
    case L2_BYTES: *value = 50 << 20; break;
    default: *value = 100;
    }
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = (size_t)1 << 31;
    return 0;
}

int cuCtxGetCurrent(void **context) {
    *context = &idle_driver;
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return 0;
}

int cuCtxGetId(void *context __attribute__((unused)), unsigned long long *id) {
    *id = idle_driver.context_id;
    return 0;
}

int cuStreamCreate(void **stream) {
    *stream = &idle_driver;
    return 0;
}

/* As on CUDA 12.6. */
int cuStreamGetCtx(void *stream, void **context) {
    *context = stream;
    return stream == &idle_driver.green_stream ? RESULT_NOT_SUPPORTED : 0;
}

int cuStreamGetCtx_v2(void *stream, void **context, void **green) {
    *green = stream == &idle_driver.green_stream ? stream : NULL;
    *context = *green ? &idle_driver : stream;
    return 0;
}

int cuCtxFromGreenCtx(void **context) {
    *context = &idle_driver.green_context;
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    idle_driver.pushed = context;
    return 0;
}

int cuOccupancyMaxActiveClusters(int *count, void *function __attribute__((unused)),
                                 const LaunchConfiguration *launch) {
    *count = !idle_driver.largest_cluster || (int)launch->grid[0] <= idle_driver.largest_cluster;
    return 0;
}

int cuModuleUnload(void) {
    idle_driver.unloaded++;
    return 0;
}

int cuMemPoolTrimTo(void) {
    idle_driver.pools_trimmed++;
    return 0;
}

int cuModuleLoadDataEx(void **module, const char *image) {
    *module = &idle_driver;
    bool is_cubin = strncmp(image, "\177ELF", 4) == 0;
    if (!is_cubin && getenv("IDLE_DRIVER_PRINT"))
        fputs(image, stderr);
    int result = is_cubin ? idle_driver.cubin_result : idle_driver.ptx_result;
    *(is_cubin ? &idle_driver.cubins_loaded : &idle_driver.ptx_loaded) += result == 0;
    return result;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    snprintf(idle_driver.last_entry, sizeof idle_driver.last_entry, "%s", name);
    return 0;
}

int cuMemPoolCreate(void **pool) {
    *pool = &idle_driver;
    return idle_driver.pool_result;
}

int cuLaunchKernel(void) {
    idle_driver.launches++;
    return 0;
}

int cuLaunchKernelEx(void) {
    return cuLaunchKernel();
}

/* ---- Addresses that nothing backs, and a clock ---- */

static int copies;

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
    static uint64_t next = 1 << 20;
    *address = next;
    next += (bytes + 511) / 512 * 512;
    return 0;
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes) {
    return cuMemAlloc_v2(address, bytes);
}

int cuMemcpyDtoDAsync_v2(void) {
    copies++;
    return 0;
}

int cuEventCreate(int **event) {
    *event = calloc(1, sizeof **event);
    return *event ? 0 : RESULT_OUT_OF_MEMORY;
}

int cuEventDestroy_v2(int *event) {
    free(event);
    return 0;
}

int cuEventRecord(int *event) {
    *event = idle_driver.launches + copies;
    return 0;
}

int cuEventElapsedTime(float *milliseconds, const int *start, const int *end) {
    *milliseconds = (float)(*end - *start);
    return 0;
}
