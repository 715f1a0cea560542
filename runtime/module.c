/* Loading code. Lists and modules are made under one lock, and published by an atomic store.
 *
 * The driver does not say when a context dies, and takes its modules with it. But when another
 * turns up at the same address, as after a reset, the old one is surely dead, and its Resident is
 * used again. No thread can be reading its modules, since none can be in a dead context.
 *
 * Nor may the driver be asked about a context that could be dead. So ptxloom_unload leaves the
 * Resident of any but the current and primary ones as an orphan, until that address is seen again.
 */
#include "runtime/module.h"

#include "runtime/call.h"
#include "runtime/image.h"
#include "runtime/scratch.h"

#include <stdlib.h>
#include <string.h>

enum { PORTABLE_CLUSTER = 8 };

static Lock loading = LOCK_INITIALIZER;
static Resident *orphans;

/* `driver` is NULL if the context is dead, and otherwise that context is current. */
static void drop_modules(const Driver *driver, Resident *resident) {
    for (uint32_t i = 0; i < resident->plan_count; i++) {
        Module *module = ptxloom_load_pointer(&resident->modules[i]);
        ptxloom_store_pointer(&resident->modules[i], NULL);
        if (module && driver)
            driver->module_unload(module->handle);
        free(module);
    }
}

/* The context is current. */
static void drop_orphans(const Driver *driver, CUcontext context, unsigned long long id) {
    for (Resident **link = &orphans, *orphan; (orphan = *link);) {
        if (orphan->context != context) {
            link = &orphan->next;
            continue;
        }
        *link = orphan->next;
        drop_modules(ptxloom_load_number(&orphan->id) == id ? driver : NULL, orphan);
        free(orphan);
    }
}

static ptxloom_status add_resident(const ptxloom_kernel *kernel, const Scope *scope,
                                   Resident **added) {
    CUdevice ordinal = 0;
    ptxloom_device_info device;
    TRY(driver_status(scope->driver->context_device(&ordinal), "finding the context's device"));
    TRY(ptxloom_describe_device(ordinal, &device));
    drop_orphans(scope->driver, scope->context, scope->id);

    Resident *first = ptxloom_load_pointer(residents_of(kernel)), *resident = first;
    while (resident && resident->context != scope->context)
        resident = resident->next;
    if (!resident) {
        resident = calloc(1, sizeof *resident + kernel->plan_count * sizeof *resident->modules);
        if (!resident)
            return ptxloom_fail_host_memory();
        resident->next = first;
        resident->context = scope->context;
        resident->plan_count = kernel->plan_count;
        first = resident;
    }
    drop_modules(NULL, resident);
    resident->ordinal = ordinal;
    resident->device = device;
    ptxloom_store_number(&resident->id, scope->id);
    ptxloom_store_pointer(residents_of(kernel), first);
    *added = resident;
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_find_resident(const ptxloom_kernel *kernel, const Scope *scope,
                                     Resident **resident) {
    *resident = resident_in(kernel, scope->id);
    if (*resident)
        return PTXLOOM_OK;
    ptxloom_lock(&loading);
    *resident = resident_in(kernel, scope->id);
    ptxloom_status status = *resident ? PTXLOOM_OK : add_resident(kernel, scope, resident);
    ptxloom_unlock(&loading);
    return status;
}

enum { LOG_BYTES = 1024 };

static CUresult load_image(const Driver *driver, const ptxloom_plan *plan, uint32_t index,
                           CUmodule *handle, char *log) {
    char *image = ptxloom_read_image(plan, index);
    if (!image)
        return RESULT_OUT_OF_MEMORY;
    CUjit_option options[] = {JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(uintptr_t)(LOG_BYTES - 1)};
    memset(log, 0, LOG_BYTES);
    CUresult result = driver->module_load(handle, image, 2, options, values);
    free(image);
    return result;
}

/* A cubin runs on later minor versions of its own capability. A driver may still refuse it, as one
 * older than the ptxas that made it does, and then the PTX serves. */
static ptxloom_status load_plan(const Driver *driver, const ptxloom_plan *plan, uint32_t capability,
                                CUmodule *handle) {
    char log[LOG_BYTES] = "";
    for (uint32_t i = plan->image_count - 1; i > 0; i--) {
        const ptxloom_image *cubin = &plan->images[i];
        if (cubin->capability / 10 == capability / 10 && cubin->capability <= capability &&
            load_image(driver, plan, i, handle, log) == 0)
            return PTXLOOM_OK;
    }
    CUresult result = load_image(driver, plan, 0, handle, log);
    if (!result)
        return PTXLOOM_OK;
    ptxloom_status status = ptxloom_driver_fail(result, "loading its PTX for %s", plan->target);
    if (*log && !strstr(ptxloom_last_error(), log))
        ptxloom_error_append("\n%s", log);
    return status;
}

/* How many blocks run at once: none if the device, or this context's part of it, holds no cluster.
 */
static CUresult count_resident(const Driver *driver, const ptxloom_device_info *device,
                               const ptxloom_entry *entry, CUfunction handle, uint32_t cluster,
                               uint32_t *blocks) {
    int count = 1;
    if (cluster == 1) {
        CUresult result = driver->resident_blocks(&count, handle, (int)entry->threads,
                                                  entry->dynamic_shared_bytes);
        *blocks = count ? (uint32_t)(count * device->multiprocessors) : 1;
        return result;
    }
    LaunchAttribute size = {LAUNCH_CLUSTER, {cluster, 1, 1}};
    LaunchConfiguration one = {
        {cluster, 1, 1}, {entry->threads, 1, 1}, entry->dynamic_shared_bytes, NULL, &size, 1};
    CUresult result =
        cluster > PORTABLE_CLUSTER ? driver->function_set(handle, FUNCTION_LARGE_CLUSTERS, 1) : 0;
    if (!result)
        result = driver->resident_clusters(&count, handle, (const CUlaunchConfig *)&one);
    *blocks = result ? 0 : (uint32_t)count * cluster;
    return result == RESULT_INVALID_CLUSTER_SIZE || result == RESULT_NOT_SUPPORTED ? 0 : result;
}

static ptxloom_status find_function(const Driver *driver, const ptxloom_device_info *device,
                                    const ptxloom_entry *entry, CUmodule module,
                                    Function *function) {
    CUresult result = driver->module_function(&function->handle, module, entry->name);
    if (!result && entry->dynamic_shared_bytes)
        result = driver->function_set(function->handle, FUNCTION_DYNAMIC_SHARED_BYTES,
                                      (int)entry->dynamic_shared_bytes);
    const uint32_t *persistent = ptxloom_find_extra(entry->extras, PTXLOOM_EXTRA_PERSISTENT);
    const uint32_t *cluster =
        persistent ? persistent : ptxloom_find_extra(entry->extras, PTXLOOM_EXTRA_CLUSTER);
    uint32_t blocks = INT32_MAX;
    if (!result && cluster)
        result = count_resident(driver, device, entry, function->handle, cluster[2], &blocks);
    function->most_blocks = persistent || !blocks ? blocks : INT32_MAX;
    return result ? ptxloom_driver_fail(result, "preparing %s", entry->name) : PTXLOOM_OK;
}

static size_t padded_count(const ptxloom_entry *entry) {
    return ((size_t)entry->argument_count + OFFSET_GROUP - 1) / OFFSET_GROUP * OFFSET_GROUP;
}

static Module *allocate_module(const ptxloom_plan *plan) {
    size_t bytes = sizeof(Module);
    for (uint32_t i = 0; i < plan->entry_count; i++)
        bytes += sizeof(Function) + padded_count(&plan->entries[i]) * sizeof(size_t);
    Module *module = calloc(1, bytes);
    if (!module)
        return NULL;
    size_t *offsets = (size_t *)&module->functions[plan->entry_count];
    for (uint32_t i = 0; i < plan->entry_count; offsets += padded_count(&plan->entries[i++])) {
        module->functions[i].offsets = offsets;
        for (unsigned j = 0; j < plan->entries[i].argument_count; j++)
            offsets[j] = plan->entries[i].arguments[j] * sizeof(uint64_t);
    }
    return module;
}

static ptxloom_status add_module(const Driver *driver, const ptxloom_device_info *device,
                                 const ptxloom_plan *plan, AtomicPointer *place) {
    CUmodule handle;
    TRY(load_plan(driver, plan, (uint32_t)device->capability, &handle));
    Module *module = allocate_module(plan);
    ptxloom_status status = module ? PTXLOOM_OK : ptxloom_fail_host_memory();
    for (uint32_t i = 0; !status && i < plan->entry_count; i++)
        status = find_function(driver, device, &plan->entries[i], handle, &module->functions[i]);
    if (status) {
        driver->module_unload(handle);
        free(module);
        return status;
    }
    module->handle = handle;
    module->runs = true;
    for (uint32_t i = 0; i < plan->entry_count; i++)
        module->runs &= module->functions[i].most_blocks > 0;
    ptxloom_store_pointer(place, module);
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_load_module(const ptxloom_kernel *kernel, const Scope *scope,
                                   Resident *resident, uint32_t plan, const Module **module) {
    AtomicPointer *place = &resident->modules[plan];
    ptxloom_status status = PTXLOOM_OK;
    ptxloom_lock(&loading);
    if (!ptxloom_load_pointer(place))
        status = add_module(scope->driver, &resident->device, &kernel->plans[plan], place);
    ptxloom_unlock(&loading);
    *module = ptxloom_load_pointer(place);
    return status;
}

static ptxloom_status preload(const ptxloom_kernel *kernel, const Scope *scope) {
    Resident *resident;
    TRY(ptxloom_find_resident(kernel, scope, &resident));
    const Module *module = NULL;
    for (uint32_t i = 0; i < kernel->plan_count; i++) {
        const ptxloom_plan *plan = &kernel->plans[i];
        if (!ptxloom_device_runs(&resident->device, plan))
            continue;
        TRY(find_module(kernel, scope, resident, i, &module));
        if (plan_has_scratch(kernel, plan))
            TRY(ptxloom_prepare_pool(scope));
        if (module->runs && plan->when.end == plan->begin &&
            plan->guards_end == plan->scratch_end && !has_optional_scratch(plan))
            break; /* no launch gets past a plan without conditions */
    }
    return module ? PTXLOOM_OK : ptxloom_fail_device(kernel, &resident->device);
}

ptxloom_status ptxloom_preload(const ptxloom_kernel *kernel) {
    TRY(ptxloom_check_table(kernel));
    Scope scope;
    TRY(ptxloom_enter(&scope, NULL));
    return blame(kernel, preload(kernel, &scope));
}

static void drop_orphans_of(const Driver *driver, CUcontext context) {
    unsigned long long id;
    CUcontext popped;
    if (driver->context_id(context, &id) != 0 || driver->push_current(context) != 0)
        return;
    drop_orphans(driver, context, id);
    driver->pop_current(&popped);
}

/* Retaining a primary context that is not active would start it. */
static void drop_orphans_on_device(const Driver *driver, CUdevice device) {
    unsigned flags;
    int active = 0;
    CUcontext primary = NULL;
    if (driver->primary_state(device, &flags, &active) != 0 || !active ||
        driver->retain_primary(&primary, device) != 0)
        return;
    drop_orphans_of(driver, primary);
    driver->release_primary(device);
}

static ptxloom_status unload(const ptxloom_kernel *kernel) {
    Resident *resident = first_resident(kernel);
    ptxloom_store_pointer(residents_of(kernel), NULL);
    if (!resident && !orphans)
        return PTXLOOM_OK;
    const Driver *driver;
    TRY(ptxloom_driver_open(&driver));
    for (Resident *next; resident; resident = next) {
        next = resident->next;
        resident->next = orphans;
        orphans = resident;
        drop_orphans_on_device(driver, resident->ordinal);
    }
    CUcontext current = NULL;
    if (orphans && driver->get_current(&current) == 0 && current)
        drop_orphans_of(driver, current);
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_unload(const ptxloom_kernel *kernel) {
    TRY(ptxloom_check_table(kernel));
    ptxloom_lock(&loading);
    ptxloom_status status = unload(kernel);
    ptxloom_unlock(&loading);
    return status;
}
