/* platform.h for Windows, and for everything else. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* dlinfo, secure_getenv */
#endif
#include "runtime/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *ptxloom_environment(const char *name) {
#ifdef __GLIBC__
    return secure_getenv(name);
#else
    return getenv(name);
#endif
}

#ifdef _WIN32
#include <windows.h>

void ptxloom_lock(Lock *lock) {
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void ptxloom_unlock(Lock *lock) {
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

void *ptxloom_load_pointer(const AtomicPointer *place) {
    return InterlockedCompareExchangePointer((AtomicPointer *)place, NULL, NULL);
}

void ptxloom_store_pointer(AtomicPointer *place, void *pointer) {
    (void)InterlockedExchangePointer(place, pointer);
}

uint64_t ptxloom_load_number(const AtomicNumber *place) {
    return (uint64_t)InterlockedCompareExchange64((AtomicNumber *)place, 0, 0);
}

void ptxloom_store_number(AtomicNumber *place, uint64_t number) {
    InterlockedExchange64(place, (long long)number);
}

void *ptxloom_library_open(const char *name) {
    bool is_driver = strcmp(name, CUDA_LIBRARY) == 0;
    return LoadLibraryExA(name, NULL, is_driver ? LOAD_LIBRARY_SEARCH_SYSTEM32 : 0);
}

const char *ptxloom_library_error(void) {
    return GetLastError() == ERROR_MOD_NOT_FOUND ? "it was not found" : "it could not be loaded";
}

void ptxloom_library_close(void *library) {
    FreeLibrary(library);
}

ptxloom_function ptxloom_library_function(void *library, const char *name) {
    return (ptxloom_function)GetProcAddress(library, name);
}

/* Windows looks beside the program and on PATH, and an install has the DLL beside ptxloom.exe. */
void *ptxloom_emulator_open(void) {
    return ptxloom_library_open(EMULATOR_LIBRARY);
}

#else
#include <dlfcn.h>
#include <limits.h>

#ifndef PTXLOOM_LIBRARIES_FROM_PROGRAM
#define PTXLOOM_LIBRARIES_FROM_PROGRAM "../lib"
#endif

void ptxloom_lock(Lock *lock) {
    pthread_mutex_lock(lock);
}

void ptxloom_unlock(Lock *lock) {
    pthread_mutex_unlock(lock);
}

void *ptxloom_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

const char *ptxloom_library_error(void) {
    const char *error = dlerror();
    return error ? error : "it could not be loaded";
}

void ptxloom_library_close(void *library) {
    dlclose(library);
}

ptxloom_function ptxloom_library_function(void *library, const char *name) {
    void *address = dlsym(library, name);
    ptxloom_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

static void *open_in(const char *folder, const char *below) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s/" EMULATOR_LIBRARY, folder, below);
    return length < (int)sizeof path ? ptxloom_library_open(path) : NULL;
}

/* In the file's folder, or in the library folder of the install or build tree that holds it. */
static void *open_near(const char *file) {
    char folder[PATH_MAX];
    if (!realpath(file, folder))
        return NULL;
    *strrchr(folder, '/') = '\0';
    const char *const ways[] = {".", PTXLOOM_LIBRARIES_FROM_PROGRAM, "../lib"};
    void *library = NULL;
    for (size_t i = 0; i < sizeof ways / sizeof *ways && !library; i++)
        library = open_in(folder, ways[i]);
    return library;
}

/* dlopen follows its caller's run path, and under a sanitizer its caller is the sanitizer. */
static void *open_on_run_path(void) {
    void *library = ptxloom_library_open(EMULATOR_LIBRARY);
#ifdef __GLIBC__
    void *program = dlopen(NULL, RTLD_NOW);
    Dl_serinfo size;
    Dl_serinfo *search = NULL;
    if (!library && dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0)
        search = malloc(size.dls_size);
    if (search) {
        search->dls_size = size.dls_size;
        search->dls_cnt = size.dls_cnt;
        unsigned count = dlinfo(program, RTLD_DI_SERINFO, search) == 0 ? size.dls_cnt : 0;
        const Dl_serpath *folders = search->dls_serpath;
        for (unsigned i = 0; i < count && !library; i++)
            library = open_in(folders[i].dls_name, ".");
    }
    free(search);
    dlclose(program);
#endif
    return library;
}

static void *open_near_ptxloom(void) {
    void *library = NULL;
    for (const char *at = getenv("PATH"); at && !library;) {
        char program[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(program, sizeof program, "%.*s/ptxloom", length, at);
        library = *at == '/' ? open_near(program) : NULL;
        at = at[length] ? at + length + 1 : NULL;
    }
    return library;
}

void *ptxloom_emulator_open(void) {
    void *library = open_near("/proc/self/exe");
    library = library ? library : open_on_run_path();
    return library ? library : open_near_ptxloom();
}
#endif
