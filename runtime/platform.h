/* All that the runtime asks of the operating system: locks, atomics, the environment, and
 * libraries. */
#ifndef PTXLOOM_RUNTIME_PLATFORM_H
#define PTXLOOM_RUNTIME_PLATFORM_H

#include <ptxloom/ptxloom.h>

#ifdef _WIN32
typedef struct Lock {
    void *word; /* an SRWLOCK */
} Lock;
#define LOCK_INITIALIZER \
    { NULL }
#define CUDA_LIBRARY "nvcuda.dll"
#define EMULATOR_LIBRARY "libptxloom-emulator.dll"
#define LIBRARY_PATH "PATH"
#else
#include <pthread.h>
typedef pthread_mutex_t Lock;
#define LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define CUDA_LIBRARY "libcuda.so.1"
#define EMULATOR_LIBRARY "libptxloom-emulator.so"
#define LIBRARY_PATH "LD_LIBRARY_PATH"
#endif

void ptxloom_lock(Lock *lock);
void ptxloom_unlock(Lock *lock);

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

/* Loads acquire, and stores release. MSVC has no <stdatomic.h>. */
#ifdef _WIN32
typedef void *volatile AtomicPointer;
typedef volatile long long AtomicNumber;
void *ptxloom_load_pointer(const AtomicPointer *place);
void ptxloom_store_pointer(AtomicPointer *place, void *pointer);
uint64_t ptxloom_load_number(const AtomicNumber *place);
void ptxloom_store_number(AtomicNumber *place, uint64_t number);
#else
#include <stdatomic.h>
typedef _Atomic(void *) AtomicPointer;
typedef _Atomic(uint64_t) AtomicNumber;
#define ptxloom_load_pointer(place) atomic_load_explicit(place, memory_order_acquire)
#define ptxloom_store_pointer(place, pointer) \
    atomic_store_explicit(place, pointer, memory_order_release)
#define ptxloom_load_number ptxloom_load_pointer
#define ptxloom_store_number ptxloom_store_pointer
#endif

/* NULL if it is not set, or if the program is set-user-ID and so must not load what it names. */
const char *ptxloom_environment(const char *name);

/* NULL on failure, which ptxloom_library_error then explains. */
void *ptxloom_library_open(const char *name);
const char *ptxloom_library_error(void);
void ptxloom_library_close(void *library);
ptxloom_function ptxloom_library_function(void *library, const char *name);

/* Looks near the program, on its library path, and near the ptxloom program. NULL if in vain. */
void *ptxloom_emulator_open(void);

#endif
