/* The part of the CUDA Driver API that the runtime uses, declared here so that building needs no
 * toolkit. A test includes cuda.h before this file, and so holds every line to NVIDIA's. */
#ifndef PTXLOOM_RUNTIME_DRIVER_H
#define PTXLOOM_RUNTIME_DRIVER_H

#include "runtime/error.h"

#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute, CUjit_option;
typedef int CUmemPool_attribute, CUtensorMapDataType, CUtensorMapInterleave, CUtensorMapSwizzle;
typedef int CUtensorMapL2promotion, CUtensorMapFloatOOBfill;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUgreenCtx_st *CUgreenCtx;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUmemPoolProps_st CUmemPoolProps;
typedef struct CUlaunchConfig_st CUlaunchConfig;
typedef struct CUtensorMap_st CUtensorMap;
#endif

/* The layout of CUmemPoolProps. */
typedef struct PoolProperties {
    int allocation_type, handle_types, location_type, location_id;
    void *security_attributes;
    unsigned char reserved[64];
} PoolProperties;

/* The layouts of CUlaunchAttribute, CUlaunchConfig and CUtensorMap. */
typedef struct LaunchAttribute {
    int id;
    _Alignas(8) unsigned value[16];
} LaunchAttribute;

typedef struct LaunchConfiguration {
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
    LaunchAttribute *attributes;
    unsigned attribute_count;
} LaunchConfiguration;

typedef struct EncodedMap {
    _Alignas(128) unsigned char bytes[128];
} EncodedMap;

/* X(our name, cuda.h's name, value) */
#define DRIVER_CONSTANTS(X)                                                              \
    X(RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                 \
    X(RESULT_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY, 34)                                  \
    X(RESULT_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                       \
    X(RESULT_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT, 201)                           \
    X(RESULT_CONTEXT_IS_DESTROYED, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                 \
    X(RESULT_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED, 801)                               \
    X(RESULT_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)            \
    X(RESULT_INVALID_CLUSTER_SIZE, CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                 \
    X(DEVICE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
    X(DEVICE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                    \
    X(DEVICE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                    \
    X(DEVICE_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)    \
    X(FUNCTION_DYNAMIC_SHARED_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
    X(FUNCTION_LARGE_CLUSTERS, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)  \
    X(JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BUFFER, 5)                                         \
    X(JIT_ERROR_LOG_BYTES, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                        \
    X(POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                      \
    X(LAUNCH_CLUSTER, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                          \
    X(LAUNCH_DEPENDENT, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)        \
    X(MAP_U8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                          \
    X(MAP_U16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                        \
    X(MAP_U32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                        \
    X(MAP_U64, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                        \
    X(MAP_NOT_INTERLEAVED, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                             \
    X(MAP_SWIZZLE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, 0)                                   \
    X(MAP_SWIZZLE_32, CU_TENSOR_MAP_SWIZZLE_32B, 1)                                      \
    X(MAP_SWIZZLE_64, CU_TENSOR_MAP_SWIZZLE_64B, 2)                                      \
    X(MAP_SWIZZLE_128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                                    \
    X(MAP_PROMOTE_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                            \
    X(MAP_FILL_ZERO, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                               \
    X(ALLOCATION_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                               \
    X(LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)

enum {
#define X(name, theirs, value) name = (value),
    DRIVER_CONSTANTS(X)
#undef X
};

/* The handles of the two default streams, as numbers. */
enum { STREAM_LEGACY = 1, STREAM_PER_THREAD = 2 };

/* X(member, exported symbol, parameters). Each symbol is the one that CUDA 12.0 gives that name. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(init, cuInit, (unsigned))                                                                    \
    X(get_version, cuDriverGetVersion, (int *))                                                    \
    X(error_name, cuGetErrorName, (CUresult, const char **))                                       \
    X(error_string, cuGetErrorString, (CUresult, const char **))                                   \
    X(device_count, cuDeviceGetCount, (int *))                                                     \
    X(device_name, cuDeviceGetName, (char *, int, CUdevice))                                       \
    X(device_attribute, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice))               \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, CUdevice))                                    \
    X(retain_primary, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                           \
    X(release_primary, cuDevicePrimaryCtxRelease_v2, (CUdevice))                                   \
    X(primary_state, cuDevicePrimaryCtxGetState, (CUdevice, unsigned *, int *))                    \
    X(get_current, cuCtxGetCurrent, (CUcontext *))                                                 \
    X(set_current, cuCtxSetCurrent, (CUcontext))                                                   \
    X(push_current, cuCtxPushCurrent_v2, (CUcontext))                                              \
    X(pop_current, cuCtxPopCurrent_v2, (CUcontext *))                                              \
    X(context_id, cuCtxGetId, (CUcontext, unsigned long long *))                                   \
    X(context_device, cuCtxGetDevice, (CUdevice *))                                                \
    X(stream_context, cuStreamGetCtx, (CUstream, CUcontext *))                                     \
    X(stream_create, cuStreamCreate, (CUstream *, unsigned))                                       \
    X(stream_destroy, cuStreamDestroy_v2, (CUstream))                                              \
    X(stream_synchronize, cuStreamSynchronize, (CUstream))                                         \
    X(stream_wait, cuStreamWaitEvent, (CUstream, CUevent, unsigned))                               \
    X(event_create, cuEventCreate, (CUevent *, unsigned))                                          \
    X(event_destroy, cuEventDestroy_v2, (CUevent))                                                 \
    X(event_record, cuEventRecord, (CUevent, CUstream))                                            \
    X(event_synchronize, cuEventSynchronize, (CUevent))                                            \
    X(event_elapsed, cuEventElapsedTime, (float *, CUevent, CUevent))                              \
    X(module_load, cuModuleLoadDataEx,                                                             \
      (CUmodule *, const void *, unsigned, CUjit_option *, void **))                               \
    X(module_unload, cuModuleUnload, (CUmodule))                                                   \
    X(module_function, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                \
    X(function_set, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int))                   \
    X(launch, cuLaunchKernel,                                                                      \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **))                                                                          \
    X(launch_with, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **))       \
    X(resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                \
      (int *, CUfunction, int, size_t))                                                            \
    X(resident_clusters, cuOccupancyMaxActiveClusters,                                             \
      (int *, CUfunction, const CUlaunchConfig *))                                                 \
    X(encode_map, cuTensorMapEncodeTiled,                                                          \
      (CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *, const uint64_t *,   \
       const uint32_t *, const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,              \
       CUtensorMapL2promotion, CUtensorMapFloatOOBfill))                                           \
    X(allocate, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                            \
    X(release, cuMemFree_v2, (CUdeviceptr))                                                        \
    X(address_range, cuMemGetAddressRange_v2, (CUdeviceptr *, size_t *, CUdeviceptr))              \
    X(pool_create, cuMemPoolCreate, (CUmemoryPool *, const CUmemPoolProps *))                      \
    X(pool_set, cuMemPoolSetAttribute, (CUmemoryPool, CUmemPool_attribute, void *))                \
    X(pool_trim, cuMemPoolTrimTo, (CUmemoryPool, size_t))                                          \
    X(pool_allocate, cuMemAllocFromPoolAsync, (CUdeviceptr *, size_t, CUmemoryPool, CUstream))     \
    X(pool_release, cuMemFreeAsync, (CUdeviceptr, CUstream))                                       \
    X(upload, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream))                 \
    X(download, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))                     \
    X(copy, cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                    \
    X(fill, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream))

/* Those of green contexts, which a driver before CUDA 12.5 lacks. */
#define LATER_DRIVER_FUNCTIONS(X)                                                \
    X(stream_contexts, cuStreamGetCtx_v2, (CUstream, CUcontext *, CUgreenCtx *)) \
    X(green_context, cuCtxFromGreenCtx, (CUcontext *, CUgreenCtx))

typedef struct Driver {
#define X(member, symbol, parameters) CUresult(*member) parameters;
    DRIVER_FUNCTIONS(X)
    LATER_DRIVER_FUNCTIONS(X)
#undef X
    const char *(*last_report)(void); /* the emulator's alone */
    void *library;
    int version; /* 12040 for CUDA 12.4 */
} Driver;

/* The process's one driver, opened by the first call. After a failure the next call tries again. */
ptxloom_status ptxloom_driver_open(const Driver **driver);

/* Records that the driver answered `result`, which is not success, while the runtime was `doing`
 * something such as "allocating 16 bytes". */
FORMATS_FAILURE(2) ptxloom_status ptxloom_driver_fail(CUresult result, const char *doing, ...);

static inline ptxloom_status driver_status(CUresult result, const char *doing) {
    return result ? ptxloom_driver_fail(result, "%s", doing) : PTXLOOM_OK;
}

static inline CUdeviceptr device_address(const void *pointer) {
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif
