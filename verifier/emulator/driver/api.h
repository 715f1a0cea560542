/* The part of the CUDA Driver API that the emulator exports, with the layouts and numbers of
 * cuda.h. Enumerations are passed as int. The tests call the library through this header too. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_DRIVER_API_H
#define PTXLOOM_VERIFIER_EMULATOR_DRIVER_API_H

#include "verifier/emulator/result.h"

#include <stddef.h>
#include <stdint.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct Context *CUcontext;
typedef struct Stream *CUstream;
typedef struct Event *CUevent;
typedef struct Module *CUmodule;
typedef struct Function *CUfunction;
typedef struct Pool *CUmemoryPool;
typedef struct Graph *CUgraph, *CUgraphExec;
typedef void CUhostFn(void *data);
typedef size_t CUsharedBytesFn(int threads);

enum { DRIVER_VERSION = 13000, NEWEST_PTX_VERSION = 90 };
enum { CU_STREAM_LEGACY = 1, CU_STREAM_PER_THREAD = 2 }; /* as handles */
enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_DISABLE_TIMING = 2 };
enum { CU_CAPTURE_GLOBAL, CU_CAPTURE_THREAD_LOCAL, CU_CAPTURE_RELAXED };
enum {
    CU_FUNC_MAX_DYNAMIC_SHARED = 8,
    CU_FUNC_CLUSTER_WIDTH = 11,
    CU_FUNC_NON_PORTABLE_CLUSTER = 14
};
enum { CU_LAUNCH_COOPERATIVE = 2, CU_LAUNCH_CLUSTER_DIMENSION = 4 };

typedef struct CUlaunchAttribute {
    int id;
    _Alignas(8) unsigned value[16];
} CUlaunchAttribute;

typedef struct CUlaunchConfig {
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
    CUlaunchAttribute *attributes;
    unsigned attribute_count;
} CUlaunchConfig;

typedef struct CUmemPoolProps {
    int allocation_type, handle_types, location_type, location;
    void *security;
    size_t most_bytes;
    unsigned char reserved[56];
} CUmemPoolProps;

typedef struct CUmemcpy2DSide {
    size_t x_bytes, y;
    int memory_type; /* 1 for the host's, 2 for a device's, 4 for either */
    void *host;
    CUdeviceptr device;
    void *array;
    size_t pitch;
} CUmemcpy2DSide;

typedef struct CUmemcpy2D {
    CUmemcpy2DSide from, to;
    size_t width_bytes, height;
} CUmemcpy2D;

/* The symbol, the CUDA version from which cuGetProcAddress gives it for its name without the _v
 * suffix, its parameters, and their names. */
/* clang-format off */
#define DEVICE_API(X) \
    X(cuDeviceGet, 2000, (CUdevice *device, int ordinal), (device, ordinal)) \
    X(cuDeviceGetCount, 2000, (int *count), (count)) \
    X(cuDeviceGetName, 2000, (char *name, int bytes, CUdevice device), (name, bytes, device)) \
    X(cuDeviceGetUuid_v2, 11040, (char *uuid, CUdevice device), (uuid, device)) \
    X(cuDeviceTotalMem_v2, 3020, (size_t *bytes, CUdevice device), (bytes, device)) \
    X(cuDeviceGetAttribute, 2000, (int *value, int which, CUdevice device), (value, which, device)) \
    X(cuDeviceCanAccessPeer, 4000, (int *can, CUdevice device, CUdevice peer), (can, device, peer))

#define CONTEXT_API(X) \
    X(cuDevicePrimaryCtxRetain, 7000, (CUcontext *context, CUdevice device), (context, device)) \
    X(cuDevicePrimaryCtxRelease_v2, 11000, (CUdevice device), (device)) \
    X(cuDevicePrimaryCtxReset_v2, 11000, (CUdevice device), (device)) \
    X(cuDevicePrimaryCtxGetState, 7000, (CUdevice device, unsigned *flags, int *active), \
      (device, flags, active)) \
    X(cuCtxCreate_v2, 3020, (CUcontext *context, unsigned flags, CUdevice device), \
      (context, flags, device)) \
    X(cuCtxCreate_v3, 11040, \
      (CUcontext *context, void *affinities, int count, unsigned flags, CUdevice device), \
      (context, affinities, count, flags, device)) \
    X(cuCtxCreate_v4, 12050, (CUcontext *context, void *options, unsigned flags, CUdevice device), \
      (context, options, flags, device)) \
    X(cuCtxDestroy_v2, 4000, (CUcontext context), (context)) \
    X(cuCtxPushCurrent_v2, 4000, (CUcontext context), (context)) \
    X(cuCtxPopCurrent_v2, 4000, (CUcontext *context), (context)) \
    X(cuCtxSetCurrent, 4000, (CUcontext context), (context)) \
    X(cuCtxGetCurrent, 4000, (CUcontext *context), (context)) \
    X(cuCtxGetDevice, 2000, (CUdevice *device), (device)) \
    X(cuCtxGetDevice_v2, 13000, (CUdevice *device, CUcontext context), (device, context)) \
    X(cuCtxGetId, 12000, (CUcontext context, unsigned long long *id), (context, id)) \
    X(cuCtxGetStreamPriorityRange, 5050, (int *least, int *greatest), (least, greatest)) \
    X(cuCtxSynchronize, 2000, (void), ()) \
    X(cuCtxSynchronize_v2, 13000, (CUcontext context), (context)) \
    X(cuCtxEnablePeerAccess, 4000, (CUcontext peer, unsigned flags), (peer, flags))

#define MEMORY_API(X) \
    X(cuMemGetInfo_v2, 3020, (size_t *spare, size_t *total), (spare, total)) \
    X(cuMemAlloc_v2, 3020, (CUdeviceptr *address, size_t bytes), (address, bytes)) \
    X(cuMemAllocPitch_v2, 3020, \
      (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_bytes), \
      (address, pitch, width, height, element_bytes)) \
    X(cuMemAllocManaged, 6000, (CUdeviceptr *address, size_t bytes, unsigned flags), \
      (address, bytes, flags)) \
    X(cuMemFree_v2, 3020, (CUdeviceptr address), (address)) \
    X(cuMemAllocHost_v2, 3020, (void **host, size_t bytes), (host, bytes)) \
    X(cuMemHostAlloc, 2020, (void **host, size_t bytes, unsigned flags), (host, bytes, flags)) \
    X(cuMemHostGetDevicePointer_v2, 3020, (CUdeviceptr *address, void *host, unsigned flags), \
      (address, host, flags)) \
    X(cuMemFreeHost, 2000, (void *host), (host)) \
    X(cuMemGetAddressRange_v2, 3020, (CUdeviceptr *start, size_t *bytes, CUdeviceptr address), \
      (start, bytes, address)) \
    X(cuPointerGetAttribute, 4000, (void *value, int which, CUdeviceptr address), \
      (value, which, address)) \
    X(cuDeviceGetDefaultMemPool, 11020, (CUmemoryPool *pool, CUdevice device), (pool, device)) \
    X(cuMemPoolCreate, 11020, (CUmemoryPool *pool, const CUmemPoolProps *options), (pool, options)) \
    X(cuMemPoolDestroy, 11020, (CUmemoryPool pool), (pool)) \
    X(cuMemPoolSetAttribute, 11020, (CUmemoryPool pool, int which, void *value), \
      (pool, which, value)) \
    X(cuMemPoolTrimTo, 11020, (CUmemoryPool pool, size_t bytes), (pool, bytes)) \
    X(cuMemAllocAsync, 11020, (CUdeviceptr *address, size_t bytes, CUstream stream), \
      (address, bytes, stream)) \
    X(cuMemAllocFromPoolAsync, 11020, \
      (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream), \
      (address, bytes, pool, stream)) \
    X(cuMemFreeAsync, 11020, (CUdeviceptr address, CUstream stream), (address, stream))

#define COPY_CALLS(X, name, suffix, version, To, From) \
    X(name##suffix, version, (To to, From from, size_t bytes), (to, from, bytes)) \
    X(name##Async##suffix, version, (To to, From from, size_t bytes, CUstream stream), \
      (to, from, bytes, stream))
#define FILL_CALLS(X, name, Value) \
    X(name##_v2, 3020, (CUdeviceptr to, Value value, size_t count), (to, value, count)) \
    X(name##Async, 3020, (CUdeviceptr to, Value value, size_t count, CUstream stream), \
      (to, value, count, stream))

#define TRANSFER_API(X) \
    COPY_CALLS(X, cuMemcpy, , 4000, CUdeviceptr, CUdeviceptr) \
    COPY_CALLS(X, cuMemcpyHtoD, _v2, 3020, CUdeviceptr, const void *) \
    COPY_CALLS(X, cuMemcpyDtoH, _v2, 3020, void *, CUdeviceptr) \
    COPY_CALLS(X, cuMemcpyDtoD, _v2, 3020, CUdeviceptr, CUdeviceptr) \
    X(cuMemcpy2D_v2, 3020, (const CUmemcpy2D *copy), (copy)) \
    X(cuMemcpy2DAsync_v2, 3020, (const CUmemcpy2D *copy, CUstream stream), (copy, stream)) \
    X(cuMemcpyPeer, 4000, \
      (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, \
       size_t bytes), (to, to_context, from, from_context, bytes)) \
    X(cuMemcpyPeerAsync, 4000, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, \
                                CUcontext from_context, size_t bytes, CUstream stream), \
      (to, to_context, from, from_context, bytes, stream)) \
    FILL_CALLS(X, cuMemsetD8, unsigned char) \
    FILL_CALLS(X, cuMemsetD16, unsigned short) \
    FILL_CALLS(X, cuMemsetD32, unsigned)

#define STREAM_API(X) \
    X(cuStreamCreate, 2000, (CUstream *stream, unsigned flags), (stream, flags)) \
    X(cuStreamCreateWithPriority, 5050, (CUstream *stream, unsigned flags, int priority), \
      (stream, flags, priority)) \
    X(cuStreamDestroy_v2, 4000, (CUstream stream), (stream)) \
    X(cuStreamGetCtx, 9020, (CUstream stream, CUcontext *context), (stream, context)) \
    X(cuStreamGetId, 12000, (CUstream stream, unsigned long long *id), (stream, id)) \
    X(cuStreamGetFlags, 5050, (CUstream stream, unsigned *flags), (stream, flags)) \
    X(cuStreamQuery, 2000, (CUstream stream), (stream)) \
    X(cuStreamSynchronize, 2000, (CUstream stream), (stream)) \
    X(cuStreamWaitEvent, 3020, (CUstream stream, CUevent event, unsigned flags), \
      (stream, event, flags)) \
    X(cuLaunchHostFunc, 10000, (CUstream stream, CUhostFn *function, void *data), \
      (stream, function, data)) \
    X(cuEventCreate, 2000, (CUevent *event, unsigned flags), (event, flags)) \
    X(cuEventDestroy_v2, 4000, (CUevent event), (event)) \
    X(cuEventRecord, 2000, (CUevent event, CUstream stream), (event, stream)) \
    X(cuEventQuery, 2000, (CUevent event), (event)) \
    X(cuEventSynchronize, 2000, (CUevent event), (event)) \
    X(cuEventElapsedTime, 2000, (float *time, CUevent start, CUevent end), (time, start, end)) \
    X(cuEventElapsedTime_v2, 12080, (float *time, CUevent start, CUevent end), (time, start, end))

#define GRAPH_API(X) \
    X(cuStreamBeginCapture_v2, 10010, (CUstream stream, int mode), (stream, mode)) \
    X(cuStreamEndCapture, 10000, (CUstream stream, CUgraph *graph), (stream, graph)) \
    X(cuStreamIsCapturing, 10000, (CUstream stream, int *status), (stream, status)) \
    X(cuThreadExchangeStreamCaptureMode, 10010, (int *mode), (mode)) \
    X(cuGraphGetNodes, 10000, (CUgraph graph, void **nodes, size_t *count), (graph, nodes, count)) \
    X(cuGraphInstantiateWithFlags, 11040, \
      (CUgraphExec *runnable, CUgraph graph, unsigned long long flags), (runnable, graph, flags)) \
    X(cuGraphLaunch, 10000, (CUgraphExec runnable, CUstream stream), (runnable, stream)) \
    X(cuGraphExecDestroy, 10000, (CUgraphExec runnable), (runnable)) \
    X(cuGraphDestroy, 10000, (CUgraph graph), (graph))

#define MODULE_API(X) \
    X(cuModuleLoad, 2000, (CUmodule *module, const char *path), (module, path)) \
    X(cuModuleLoadData, 2000, (CUmodule *module, const void *image), (module, image)) \
    X(cuModuleLoadDataEx, 2010, \
      (CUmodule *module, const void *image, unsigned count, const int *options, void **values), \
      (module, image, count, options, values)) \
    X(cuModuleUnload, 2000, (CUmodule module), (module)) \
    X(cuModuleGetFunction, 2000, (CUfunction *function, CUmodule module, const char *name), \
      (function, module, name)) \
    X(cuModuleGetGlobal_v2, 3020, \
      (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name), \
      (address, bytes, module, name))

#define LAUNCH_API(X) \
    X(cuFuncGetAttribute, 2020, (int *value, int which, CUfunction function), \
      (value, which, function)) \
    X(cuFuncSetAttribute, 9000, (CUfunction function, int which, int value), \
      (function, which, value)) \
    X(cuFuncGetName, 12030, (const char **name, CUfunction function), (name, function)) \
    X(cuFuncGetParamInfo, 12040, (CUfunction function, size_t index, size_t *offset, size_t *bytes), \
      (function, index, offset, bytes)) \
    X(cuFuncSetCacheConfig, 3000, (CUfunction function, int preference), (function, preference)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, \
      (int *blocks, CUfunction function, int threads, size_t shared_bytes), \
      (blocks, function, threads, shared_bytes)) \
    X(cuOccupancyMaxPotentialBlockSize, 6050, \
      (int *blocks, int *threads, CUfunction function, CUsharedBytesFn *shared_for, \
       size_t shared_bytes, int limit), (blocks, threads, function, shared_for, shared_bytes, limit)) \
    X(cuOccupancyMaxActiveClusters, 11070, \
      (int *clusters, CUfunction function, const CUlaunchConfig *config), \
      (clusters, function, config)) \
    X(cuLaunchKernel, 4000, \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, \
       void **arguments, void **extra), \
      (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, \
       arguments, extra)) \
    X(cuLaunchKernelEx, 11060, \
      (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra), \
      (config, function, arguments, extra)) \
    X(cuTensorMapEncodeTiled, 12000, \
      (void *map, int type, uint32_t rank, void *address, const uint64_t *extents, \
       const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave, \
       int swizzle, int promotion, int fill), \
      (map, type, rank, address, extents, strides, box, steps, interleave, swizzle, promotion, fill)) \
    X(cuTensorMapReplaceAddress, 12000, (void *map, void *address), (map, address))

/* These may be called before cuInit. */
#define EARLY_API(X) \
    X(cuInit, 2000, (unsigned flags), (flags)) \
    X(cuDriverGetVersion, 2020, (int *version), (version)) \
    X(cuGetErrorName, 6000, (CUresult code, const char **name), (code, name)) \
    X(cuGetErrorString, 6000, (CUresult code, const char **words), (code, words)) \
    X(cuGetProcAddress, 11030, (const char *name, void **function, int version, uint64_t flags), \
      (name, function, version, flags)) \
    X(cuGetProcAddress_v2, 12000, \
      (const char *name, void **function, int version, uint64_t flags, int *status), \
      (name, function, version, flags, status))

#define MAIN_API(X) \
    DEVICE_API(X) CONTEXT_API(X) MEMORY_API(X) TRANSFER_API(X) STREAM_API(X) GRAPH_API(X) \
    MODULE_API(X) LAUNCH_API(X)
/* clang-format on */

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#define X(name, version, parameters, arguments) EXPORTED CUresult name parameters;
EARLY_API(X)
MAIN_API(X)
#undef X

#endif
