/* A kernel's code in each context. Every plan is a module of its own, loaded when it is first
 * needed. A warm launch finds its functions without taking a lock. */
#ifndef PTXLOOM_RUNTIME_MODULE_H
#define PTXLOOM_RUNTIME_MODULE_H

#include "runtime/context.h"
#include "runtime/platform.h"

#include <ptxloom/table.h>

enum { OFFSET_GROUP = 8 };
_Static_assert(PTXLOOM_MOST_ARGUMENTS % OFFSET_GROUP == 0, "whole groups fit a launch's arguments");

typedef struct Function {
    CUfunction handle;
    uint32_t most_blocks;  /* along x: for a persistent entry, as many as run at once */
    const size_t *offsets; /* of its arguments' slots, in bytes, padded to whole groups */
} Function;

typedef struct Module {
    CUmodule handle;
    bool runs;            /* false if the device cannot hold one of its clusters */
    Function functions[]; /* by entry; their offsets follow */
} Module;

/* One kernel in one context. They form a list from the kernel's `state`. */
typedef struct Resident {
    struct Resident *next;
    AtomicNumber id;
    CUcontext context;
    CUdevice ordinal;
    uint32_t plan_count;
    ptxloom_device_info device;
    AtomicPointer modules[]; /* a Module by plan; NULL until it is loaded */
} Resident;

static inline AtomicPointer *residents_of(const ptxloom_kernel *kernel) {
    return (AtomicPointer *)kernel->state;
}

static inline Resident *first_resident(const ptxloom_kernel *kernel) {
    return ptxloom_load_pointer(residents_of(kernel));
}

/* NULL if the kernel is new to the context with that id. */
static inline Resident *resident_in(const ptxloom_kernel *kernel, unsigned long long id) {
    Resident *resident = first_resident(kernel);
    while (resident && ptxloom_load_number(&resident->id) != id)
        resident = resident->next;
    return resident;
}

/* The same, but it adds one if need be. */
ptxloom_status ptxloom_find_resident(const ptxloom_kernel *kernel, const Scope *scope,
                                     Resident **resident);

ptxloom_status ptxloom_load_module(const ptxloom_kernel *kernel, const Scope *scope,
                                   Resident *resident, uint32_t plan, const Module **module);

static inline ptxloom_status find_module(const ptxloom_kernel *kernel, const Scope *scope,
                                         Resident *resident, uint32_t plan, const Module **module) {
    *module = ptxloom_load_pointer(&resident->modules[plan]);
    return *module ? PTXLOOM_OK : ptxloom_load_module(kernel, scope, resident, plan, module);
}

#endif
