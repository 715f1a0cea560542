/* The ptxloom runtime: what generated launchers call, and enough of a device API that a program
 * needs no CUDA header. It is C99 and C++, and links only libc.
 *
 * There is no handle and no set-up call. The first call opens the driver that PTXLOOM_DRIVER names.
 * A call uses its stream's context, and leaves the thread's current one as it was. With no stream,
 * or NULL, cudaStreamLegacy or cudaStreamPerThread, it uses the current context, and makes device
 * 0's primary context current if there is none.
 *
 * Every function is thread-safe, and none prints or exits. */
#ifndef PTXLOOM_PTXLOOM_H
#define PTXLOOM_PTXLOOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define PTXLOOM_API __attribute__((visibility("default")))
#else
#define PTXLOOM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The types of CUstream and cudaStream_t, and of CUevent and cudaEvent_t. */
typedef struct CUstream_st *ptxloom_stream;
typedef struct CUevent_st *ptxloom_event;

/* A generated header declares one for each launcher. <ptxloom/table.h> shows what is inside. */
typedef struct ptxloom_kernel ptxloom_kernel;

/* ---- Errors ---- */

typedef enum {
    PTXLOOM_OK,
    PTXLOOM_ERROR_ARGUMENT,           /* nothing was enqueued */
    PTXLOOM_ERROR_NO_DRIVER,          /* none is installed, or it is a stub, or too old */
    PTXLOOM_ERROR_UNSUPPORTED_DEVICE, /* the kernel has no code that this device and driver run */
    PTXLOOM_ERROR_OUT_OF_MEMORY,
    PTXLOOM_ERROR_DRIVER,  /* any other failure of the driver, such as a kernel's fault */
    PTXLOOM_ERROR_VERSION, /* the kernel was generated for a later runtime than this */
    PTXLOOM_ERROR_SPEC     /* ptxloom_compile found a mistake in the spec */
} ptxloom_status;

/* This thread's last failure, in words, or "". Valid until its next failure. */
PTXLOOM_API const char *ptxloom_last_error(void);

/* Such as "PTXLOOM_ERROR_ARGUMENT". */
PTXLOOM_API const char *ptxloom_status_name(ptxloom_status status);

/* ---- Kernels ---- */

/* Loads all of the kernel's code into the current context now, rather than piece by piece as
 * launches need it. Call it before capturing a stream. Repeating it is cheap. */
PTXLOOM_API ptxloom_status ptxloom_preload(const ptxloom_kernel *kernel);

/* Takes the kernel's code off every device, and frees all that the runtime holds for it. Call it
 * before closing a shared library that holds the kernel. No launch of the kernel may be in
 * progress, on the host or a device. It loads again if it is launched again.
 *
 * A context that is neither current nor primary may have been destroyed, so code there goes when
 * any kernel is next loaded or unloaded in it, or with the context. */
PTXLOOM_API ptxloom_status ptxloom_unload(const ptxloom_kernel *kernel);

/* The name without its prefix, such as "matmul_f16". */
PTXLOOM_API const char *ptxloom_kernel_name(const ptxloom_kernel *kernel);

/* A hash of the kernel's code in hexadecimal, which changes exactly when that code does. */
PTXLOOM_API const char *ptxloom_kernel_key(const ptxloom_kernel *kernel);

/* One argument of a launch. Set the member that suits the param; a dim is an `i64`. */
typedef union ptxloom_argument {
    const void *pointer; /* a tensor; in a sharded launch, an array with a pointer for each shard */
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
} ptxloom_argument;

/* What a typed launcher calls, with an argument for each param in order. */
PTXLOOM_API ptxloom_status ptxloom_launch(const ptxloom_kernel *kernel, ptxloom_stream stream,
                                          const ptxloom_argument *arguments, size_t count);

/* The most scratch that a launch can use on any device of up to 256 multiprocessors, given all its
 * dims in order. */
PTXLOOM_API ptxloom_status ptxloom_scratch_bytes(const ptxloom_kernel *kernel, const int64_t *dims,
                                                 size_t count, size_t *bytes);

/* Makes launches on the stream take their scratch from this buffer, from its first multiple of 256
 * on, and not from the runtime's pool. The buffer must outlive any graph that captured it, and
 * serve no other work meanwhile. NULL takes it back, as do ptxloom_free and ptxloom_stream_destroy:
 * take it back before the buffer or the stream goes in any other way. */
PTXLOOM_API ptxloom_status ptxloom_lend_scratch(ptxloom_stream stream, void *device, size_t bytes);

/* Gives the idle memory in the runtime's scratch pools back to every device. It does not wait, so
 * the scratch of launches that have not been waited for may stay. */
PTXLOOM_API ptxloom_status ptxloom_trim_scratch(void);

/* ---- Memory ---- */

/* In the current context. Asking for no bytes gives NULL, and freeing NULL does nothing. */
PTXLOOM_API ptxloom_status ptxloom_malloc(void **device, size_t bytes);
PTXLOOM_API ptxloom_status ptxloom_free(void *device);

/* In stream order. An upload returns once `host` may be reused, a download once it is filled. */
PTXLOOM_API ptxloom_status ptxloom_upload(ptxloom_stream stream, void *device, const void *host,
                                          size_t bytes);
PTXLOOM_API ptxloom_status ptxloom_download(ptxloom_stream stream, void *host, const void *device,
                                            size_t bytes);

/* These only enqueue their work. */
PTXLOOM_API ptxloom_status ptxloom_copy(ptxloom_stream stream, void *to, const void *from,
                                        size_t bytes);
PTXLOOM_API ptxloom_status ptxloom_memset(ptxloom_stream stream, void *device, int byte,
                                          size_t bytes);

/* ---- Devices ---- */

typedef struct ptxloom_device_info {
    char name[128];
    int capability; /* 86 for compute capability 8.6 */
    int multiprocessors;
    int shared_bytes; /* the most that one block can have */
    int ptx_version;  /* the newest that the driver takes: 84 for 8.4 */
    size_t memory_bytes;
    bool emulated;
} ptxloom_device_info;

PTXLOOM_API ptxloom_status ptxloom_device_count(int *count);
PTXLOOM_API ptxloom_status ptxloom_describe_device(int device, ptxloom_device_info *info);

/* Makes the device's primary context current in this thread, as cudaSetDevice does. */
PTXLOOM_API ptxloom_status ptxloom_set_device(int device);
PTXLOOM_API ptxloom_status ptxloom_get_device(int *device);

/* A function of the driver in use, by its exported name, or NULL if it has none or cannot open. */
typedef void (*ptxloom_function)(void);
PTXLOOM_API ptxloom_function ptxloom_driver_function(const char *name);

/* ---- Streams and events ---- */

/* In the current context. The stream is ordered with the legacy stream, as cudaStreamCreate's. */
PTXLOOM_API ptxloom_status ptxloom_stream_create(ptxloom_stream *stream);
PTXLOOM_API ptxloom_status ptxloom_stream_destroy(ptxloom_stream stream);

/* Waits for the stream's work. A kernel's fault shows here. */
PTXLOOM_API ptxloom_status ptxloom_synchronize(ptxloom_stream stream);

PTXLOOM_API ptxloom_status ptxloom_event_create(ptxloom_event *event);
PTXLOOM_API ptxloom_status ptxloom_event_destroy(ptxloom_event event);
PTXLOOM_API ptxloom_status ptxloom_event_record(ptxloom_stream stream, ptxloom_event event);
PTXLOOM_API ptxloom_status ptxloom_event_synchronize(ptxloom_event event);
PTXLOOM_API ptxloom_status ptxloom_event_elapsed(ptxloom_event start, ptxloom_event end,
                                                 float *milliseconds);

/* Makes the stream's later work wait for the event. */
PTXLOOM_API ptxloom_status ptxloom_stream_wait(ptxloom_stream stream, ptxloom_event event);

/* ---- Many devices ---- */

/* A dim by name, and how many parts to cut it into. */
typedef struct ptxloom_split {
    const char *dim;
    int parts;
} ptxloom_split;

/* How to run one kernel over a group of devices. Tensors whose shapes have a split dim are sharded,
 * and the rest replicated. Each shard's launch gets its own extent for a split dim, and every other
 * argument as it is. Its tensors have the shapes and strides that follow from those.
 *
 * With two splits, shard `i * split[1].parts + j` has part i of the first and part j of the second.
 * Shard s runs on streams[s]; a group may have more streams than the splits use. */
typedef struct ptxloom_sharding {
    ptxloom_split split[2]; /* the second's dim is NULL unless this is a mesh */
    const ptxloom_stream *streams;
    int stream_count;
} ptxloom_sharding;

typedef struct ptxloom_range {
    int64_t start, count;
} ptxloom_range;

/* Part `rank` of an extent cut into `parts`, which start at multiples of `multiple`. They are as
 * even as can be, the larger first, and may be empty. Sharded launches cut their dims just so. */
PTXLOOM_API ptxloom_status ptxloom_shard_range(int64_t extent, int parts, int rank,
                                               int64_t multiple, ptxloom_range *range);

/* The multiple at which a dim's shards start. Fails with the reason if it cannot be split. */
PTXLOOM_API ptxloom_status ptxloom_split_multiple(const ptxloom_kernel *kernel, const char *dim,
                                                  int64_t *multiple);

/* What a typed sharded launcher calls, with the whole problem's dims. It checks every shard and
 * finds its scratch before it enqueues any, and skips the empty ones. */
PTXLOOM_API ptxloom_status ptxloom_launch_sharded(const ptxloom_kernel *kernel,
                                                  const ptxloom_sharding *sharding,
                                                  const ptxloom_argument *arguments, size_t count);

/* One of a kernel's tensors across a group of devices. */
typedef struct ptxloom_sharded_tensor {
    const ptxloom_kernel *kernel;
    const ptxloom_sharding *sharding;
    const char *name;
    const int64_t *dims; /* all of the whole problem's, in order */
    size_t dim_count;
} ptxloom_sharded_tensor;

/* `shards` is an array with a device pointer for each shard, such as a `float *[4]`. Allocating
 * puts each on its stream's device, or gives NULL for an empty one; a failure leaves none. */
PTXLOOM_API ptxloom_status ptxloom_shards_malloc(const ptxloom_sharded_tensor *tensor,
                                                 void *shards);
PTXLOOM_API ptxloom_status ptxloom_shards_free(const ptxloom_sharded_tensor *tensor, void *shards);

/* The bytes that one shard takes. */
PTXLOOM_API ptxloom_status ptxloom_shard_bytes(const ptxloom_sharded_tensor *tensor, int shard,
                                               size_t *bytes);

/* These copy between the shards and the whole tensor, which lies on the host by its declared
 * strides, and return when they are done. Gathering a replicated tensor reads one of its copies.
 *
 * Elements that no kernel stored keep their contents on the host. Of a tensor of integers, fp8 or
 * records that was not scattered first, a gather that may have met such an element is refused. */
PTXLOOM_API ptxloom_status ptxloom_scatter(const ptxloom_sharded_tensor *tensor, const void *shards,
                                           const void *host);
PTXLOOM_API ptxloom_status ptxloom_gather(const ptxloom_sharded_tensor *tensor, void *host,
                                          const void *shards);

/* ---- Narrow floats ---- */

typedef struct ptxloom_f16 {
    uint16_t bits;
} ptxloom_f16;

typedef struct ptxloom_bf16 {
    uint16_t bits;
} ptxloom_bf16;

typedef struct ptxloom_e4m3 {
    uint8_t bits;
} ptxloom_e4m3;

typedef struct ptxloom_e5m2 {
    uint8_t bits;
} ptxloom_e5m2;

/* These round to nearest even, and the fp8 types saturate, as a spec's casts do. */
PTXLOOM_API ptxloom_f16 ptxloom_f16_from_float(float value);
PTXLOOM_API ptxloom_bf16 ptxloom_bf16_from_float(float value);
PTXLOOM_API ptxloom_e4m3 ptxloom_e4m3_from_float(float value);
PTXLOOM_API ptxloom_e5m2 ptxloom_e5m2_from_float(float value);

PTXLOOM_API float ptxloom_f16_to_float(ptxloom_f16 value);
PTXLOOM_API float ptxloom_bf16_to_float(ptxloom_bf16 value);
PTXLOOM_API float ptxloom_e4m3_to_float(ptxloom_e4m3 value);
PTXLOOM_API float ptxloom_e5m2_to_float(ptxloom_e5m2 value);

/* Tensors of e2m1 and e8m0 are plain bytes. These take and give an e2m1 in the low four bits. */
PTXLOOM_API uint8_t ptxloom_e2m1_from_float(float value);
PTXLOOM_API uint8_t ptxloom_e8m0_from_float(float value);
PTXLOOM_API float ptxloom_e2m1_to_float(uint8_t bits);
PTXLOOM_API float ptxloom_e8m0_to_float(uint8_t bits);

#ifdef __cplusplus
}
#endif

/* In C++, a launcher also takes pointers to CUDA's own narrow floats, which have the same bits. A
 * generated header gives it an overload that exists only where some argument needs the cast. */
#if defined(__cplusplus) && (__cplusplus >= 201103L || defined(_MSVC_LANG))
extern "C++" {
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

/* clang-format off */
template <class T> struct ptxloom_own { typedef T type; };
template <class T> struct ptxloom_own<T *> { typedef typename ptxloom_own<T>::type *type; };
template <class T> struct ptxloom_own<const T> { typedef const typename ptxloom_own<T>::type type; };
template <> struct ptxloom_own<__half> { typedef ptxloom_f16 type; };
template <> struct ptxloom_own<__nv_bfloat16> { typedef ptxloom_bf16 type; };
template <> struct ptxloom_own<__nv_fp8_e4m3> { typedef ptxloom_e4m3 type; };
template <> struct ptxloom_own<__nv_fp8_e5m2> { typedef ptxloom_e5m2 type; };
template <class A, class B> struct ptxloom_if_different { typedef ptxloom_status type; };
template <class A> struct ptxloom_if_different<A, A> {};
}

#define PTXLOOM_CUDA_OVERLOAD(launcher, First)                                                     \
    extern "C++" template <class... ptxloom_T>                                                     \
    inline typename ptxloom_if_different<void(ptxloom_T...),                                       \
                                         void(typename ptxloom_own<ptxloom_T>::type...)>::type     \
    launcher(First ptxloom_first, ptxloom_T... ptxloom_rest) {                                     \
        return launcher(ptxloom_first, (typename ptxloom_own<ptxloom_T>::type)ptxloom_rest...);    \
    }
#define PTXLOOM_CUDA_OVERLOADS(launcher)                                                           \
    PTXLOOM_CUDA_OVERLOAD(launcher, ptxloom_stream)                                                \
    PTXLOOM_CUDA_OVERLOAD(launcher##_sharded, const ptxloom_sharding *)
/* clang-format on */
#endif

#endif
