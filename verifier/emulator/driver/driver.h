/* The emulated driver's state.
 *
 * One lock covers all of it, and work runs to its end inside the call that enqueues it, on all the
 * host's cores. That is an order that any real driver may choose, so streams and events have little
 * to do but to be checked, and to take part in captures.
 *
 * The exported function cuThing takes the lock and calls api_cuThing, which returns nothing. It
 * fails by calling `refuse`, which unwinds to the exported function, so it checks all that it must
 * before it changes or allocates anything. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_DRIVER_DRIVER_H
#define PTXLOOM_VERIFIER_EMULATOR_DRIVER_DRIVER_H

#include "verifier/emulator/driver/api.h"
#include "verifier/emulator/extensions.h"
#include "verifier/emulator/machine/machine.h"

#include <pthread.h>

#define X(name, version, parameters, arguments) void api_##name parameters;
EARLY_API(X)
MAIN_API(X)
#undef X

enum { MAX_DEVICES = 64, DEFAULT_SHARED_BYTES = 48 * 1024, MAX_BLOCK_THREADS = 1024 };

typedef enum Kind {
    KIND_CONTEXT,
    KIND_STREAM,
    KIND_EVENT,
    KIND_MODULE,
    KIND_FUNCTION,
    KIND_POOL,
    KIND_GRAPH,
    KIND_RUNNABLE
} Kind;

/* The start of all that a handle points to. Handles are looked up before they are followed. */
typedef struct Object {
    Kind kind;
    uint64_t id;             /* never used twice */
    struct Context *context; /* with which it is destroyed, or NULL */
    void (*release)(struct Object *object);
} Object;

typedef struct Context {
    Object object;
    int device;
    bool is_primary;
    bool is_active; /* a primary context keeps its handle when it is reset */
    int retains;
    uint64_t peer_devices;
    Report fault;       /* of a kernel; no work runs after one */
    bool fault_is_seen; /* by a synchronising call, so that every call now fails */
} Context;

enum { MAX_BRANCHES = 32 };

/* A point in a capture: how many nodes of each stream that takes part come before it. */
typedef struct Position {
    uint64_t capture; /* the graph's id, or 0 outside a capture */
    int nodes[MAX_BRANCHES];
} Position;

typedef struct Stream {
    Object object;
    unsigned flags;
    bool is_legacy, is_per_thread;
    pthread_t thread;
    struct Graph *capture;
    int branch; /* its number in the capture */
    Position position;
} Stream;

typedef struct Function {
    Object object;
    const struct Module *module;
    const Program *program;
    int target;
    int most_dynamic_shared;
    uint32_t cluster[3]; /* all 0 unless it requires one */
    bool allows_large_clusters;
} Function;

typedef struct Device {
    Context *primary;
    struct Pool *default_pool;
    size_t used_bytes;
} Device;

enum { MOST_MULTIPROCESSORS = 1024 };

typedef struct Driver {
    bool is_ready;
    Model *model;
    int device_count, host_threads;
    size_t memory_bytes;
    bool sanitize;
    unsigned waivers;
    uint64_t sample_step;
    Device devices[MAX_DEVICES];
    Heap heap;
    Object **objects;
    size_t object_count, object_capacity;
    uint64_t last_id;
} Driver;

extern Driver driver;

/* ---- exports.c */

_Noreturn void refuse(CUresult code, const char *format, ...) PRINTF_LIKE(2, 3);

/* Refuses a null pointer as an invalid value. */
#define NEED(pointer) \
    ((pointer) ? (void)0 : refuse(CUDA_ERROR_INVALID_VALUE, "the argument '%s' is null", #pointer))

/* ---- objects.c */

void *new_object(Kind kind, size_t bytes, Context *context, void (*release)(Object *object));
void destroy_object(Object *object);

/* `find_object` gives NULL where `need_object` refuses. */
void *find_object(const void *handle, Kind kind);
void *need_object(const void *handle, Kind kind);
Object *object_with_id(uint64_t id);

/* Walks the live objects of a kind, from `*position` = 0. */
void *next_object(Kind kind, size_t *position);

/* ---- device.c and context.c */

Device *need_device(CUdevice device);

/* A context that is live and whose kernels are not known to have failed; the thread's if NULL. */
Context *need_context(const Context *handle);
Context *current_context(void);

/* Refuses with a kernel's fault if there has been one. */
void synchronize(Context *context);
void recover_context(void);

/* ---- Work, which runs at once or goes into a graph */

typedef enum Side { SIDE_HOST = 1, SIDE_DEVICE = 2, SIDE_EITHER = 4 } Side;

typedef struct Work {
    void (*run)(const struct Work *work, Context *context);
    uint64_t context; /* its id */
    /* For copies and fills; an allocation or a free has only `to` and `bytes`. */
    uint64_t to, from;
    size_t bytes, rows, to_pitch, from_pitch;
    Side to_side, from_side;
    uint32_t pattern;
    /* For kernels, whose parameters are `bytes` long. */
    uint64_t function; /* its id */
    Launch launch;
    /* For the host's functions. */
    CUhostFn *callback;
    void *data;
} Work;

/* ---- stream.c */

/* A stream, or one of the current context's default streams. */
Stream *need_stream(CUstream handle);

/* The same, for work to be enqueued in. */
Stream *need_working_stream(CUstream handle);
void submit(Stream *stream, Work work);

/* ---- graph.c */

void capture_work(Stream *stream, const Work *work);

/* These refuse, and spoil the capture, if a capture forbids what is asked for. */
void need_uncaptured(Stream *stream);
void need_no_blocking_capture(const Context *context);
void need_no_capture_in(const Context *context);
void need_capture_safety(const char *what);

/* An event carries a position from one stream to another, and so forks or joins a capture. */
void capture_wait(Stream *stream, const Position *position);
void abandon_capture(Stream *stream);

/* ---- memory.c */

/* An `address` of 0 asks for new addresses. NULL if there is no room. */
Allocation *try_allocation(int device, uint64_t context, uint64_t address, size_t bytes);
void free_allocation(Allocation *allocation);
void free_memory_of(const Context *context);
void fence_memory(uint64_t address, size_t bytes, bool fenced);

/* The allocation that holds all of some bytes. */
Allocation *need_allocation(uint64_t address, size_t bytes);
void run_allocation(const Work *work, Context *context);

/* ---- profile.c */

void profile_begin(void);
size_t profile_end(const EmulatorProfileLine **lines);

/* Where a launch adds its costs, or NULL if there is no profile. */
Cost *profile_costs(const Function *function, const Launch *launch);

#endif
