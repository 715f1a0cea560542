/* The library's symbols: a wrapper for each call, which takes the lock and catches a refusal. */
#include "verifier/emulator/driver/driver.h"

#include <stdio.h>
#include <stdlib.h>

Driver driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jmp_buf on_refusal; /* the lock's holder's */
static _Thread_local Report last_report;

void refuse(CUresult code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_report.words, sizeof last_report.words, format, arguments);
    va_end(arguments);
    last_report.code = code;
    longjmp(on_refusal, 1);
}

static void need_initialised(void) {
    if (!driver.is_ready)
        refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

static void run_out_of_memory(void *context) {
    (void)context;
    refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
}

static CUresult leave(CUresult result) {
    arena_set_handler((ArenaHandler){0});
    pthread_mutex_unlock(&lock);
    return result;
}

#define LOCKED(call)                                            \
    pthread_mutex_lock(&lock);                                  \
    arena_set_handler((ArenaHandler){run_out_of_memory, NULL}); \
    if (setjmp(on_refusal))                                     \
        return leave(last_report.code);                         \
    call;                                                       \
    return leave(CUDA_SUCCESS)

#define X(name, version, parameters, arguments) \
    CUresult name parameters {                  \
        LOCKED(api_##name arguments);           \
    }
EARLY_API(X)
#undef X

#define X(name, version, parameters, arguments)             \
    CUresult name parameters {                              \
        LOCKED((need_initialised(), api_##name arguments)); \
    }
MAIN_API(X)
#undef X

/* ---- Extensions */

EXPORTED EmulatorLastReport ptxloom_emulator_last_report;
EXPORTED EmulatorRecover ptxloom_emulator_recover;
EXPORTED EmulatorFence ptxloom_emulator_fence;
EXPORTED EmulatorSampleBlocks ptxloom_emulator_sample_blocks;
EXPORTED EmulatorSetMultiprocessors ptxloom_emulator_set_multiprocessors;
EXPORTED EmulatorProfileBegin ptxloom_emulator_profile_begin;
EXPORTED EmulatorProfileEnd ptxloom_emulator_profile_end;

const char *ptxloom_emulator_last_report(void) {
    return last_report.words;
}

int ptxloom_emulator_recover(void) {
    LOCKED(recover_context());
}

int ptxloom_emulator_fence(uint64_t address, size_t bytes, int fenced) {
    LOCKED(fence_memory(address, bytes, fenced));
}

void ptxloom_emulator_sample_blocks(uint64_t step) {
    pthread_mutex_lock(&lock);
    driver.sample_step = step;
    pthread_mutex_unlock(&lock);
}

int ptxloom_emulator_set_multiprocessors(int count) {
    pthread_mutex_lock(&lock);
    bool valid = driver.model && count >= 1 && count <= MOST_MULTIPROCESSORS;
    if (valid)
        driver.model->multiprocessors = count;
    pthread_mutex_unlock(&lock);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void ptxloom_emulator_profile_begin(void) {
    pthread_mutex_lock(&lock);
    profile_begin();
    pthread_mutex_unlock(&lock);
}

size_t ptxloom_emulator_profile_end(const EmulatorProfileLine **lines) {
    pthread_mutex_lock(&lock);
    size_t count = profile_end(lines);
    pthread_mutex_unlock(&lock);
    return count;
}

/* ---- Looking things up by name */

typedef void Symbol(void);

void api_cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             int *status) {
    static const struct {
        const char *name;
        int version;
        Symbol *symbol;
    } symbols[] = {
#define X(name, version, parameters, arguments) {#name, version, (Symbol *)(name)},
        EARLY_API(X) MAIN_API(X)
#undef X
    };
    enum { FOUND, NO_SUCH_SYMBOL, VERSION_TOO_OLD };
    NEED(name);
    NEED(function);
    if (flags > 2)
        refuse(CUDA_ERROR_INVALID_VALUE, "cuGetProcAddress has no flag %llu",
               (unsigned long long)flags);
    int outcome = NO_SUCH_SYMBOL;
    *function = NULL;
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        size_t length = strcspn(symbols[i].name, "_");
        if (strncmp(symbols[i].name, name, length) != 0 || name[length])
            continue;
        if (symbols[i].version <= version)
            memcpy((void *)function, (const void *)&symbols[i].symbol, sizeof *function);
        outcome = *function ? FOUND : VERSION_TOO_OLD;
    }
    if (status)
        *status = outcome;
}

void api_cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    api_cuGetProcAddress_v2(name, function, version, flags, NULL);
    if (!*function)
        refuse(CUDA_ERROR_NOT_FOUND, "the emulator does not have %s", name);
}

static void describe_result(CUresult code, const char **text, bool wants_name) {
    NEED(text);
    switch (code) {
#define X(name, number, words) \
    case name: *text = wants_name ? #name : (words); return;
        CUDA_RESULTS(X)
#undef X
    }
    *text = NULL;
    refuse(CUDA_ERROR_INVALID_VALUE, "%d is not a result that the emulator knows", (int)code);
}

void api_cuGetErrorName(CUresult code, const char **name) {
    describe_result(code, name, true);
}

void api_cuGetErrorString(CUresult code, const char **words) {
    describe_result(code, words, false);
}
