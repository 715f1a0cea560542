/* The one launch path: check the arguments, enter the stream's context, choose a plan, find its
 * module, take scratch, and enqueue each pass. Whatever can be refused is, before the first pass.
 * A kernel's compiled launch stub stands in for the checks and the choice, and the rest is the
 * same. */
#include "runtime/launch.h"

#include <inttypes.h>

enum { MOST_MAP_RANK = 5 };

/* Graphs have held programmatic dependencies since CUDA 12.3, and the stream may be captured. */
enum { OLDEST_WITH_DEPENDENTS = 12030 };

static CUresult encode_map(const Driver *driver, const uint32_t *extra, const uint64_t *slots,
                           EncodedMap *map) {
    static const int types[] = {[1] = MAP_U8, [2] = MAP_U16, [4] = MAP_U32, [8] = MAP_U64};
    static const int swizzles[] = {MAP_SWIZZLE_NONE, MAP_SWIZZLE_32,
                                   MAP_SWIZZLE_64, [4] = MAP_SWIZZLE_128};
    static const uint32_t every_element[MOST_MAP_RANK] = {1, 1, 1, 1, 1};
    const uint32_t *words = extra + 2, rank = extra[1] / 3 - 1;
    uint64_t extents[MOST_MAP_RANK], strides[MOST_MAP_RANK];
    uint32_t box[MOST_MAP_RANK];
    for (uint32_t i = 0; i < rank; i++) {
        extents[i] = slots[words[3 + 3 * i]];
        strides[i] = slots[words[4 + 3 * i]];
        box[i] = words[5 + 3 * i];
    }
    return driver->encode_map((CUtensorMap *)map, types[words[1]], rank,
                              (void *)(uintptr_t)slots[words[0]], extents, strides + 1, box,
                              every_element, MAP_NOT_INTERLEAVED, swizzles[words[2] / 32],
                              MAP_PROMOTE_128, MAP_FILL_ZERO);
}

/* A convolution has some 70 arguments, so this is written for a compiler to vectorise. */
static void point_at_slots(void **restrict arguments, const size_t *restrict offsets, size_t count,
                           uint64_t *slots) {
    for (size_t i = 0; i < count; i += OFFSET_GROUP) {
#ifdef __GNUC__
#pragma GCC unroll 8
#endif
        for (size_t j = 0; j < OFFSET_GROUP; j++)
            arguments[i + j] = (char *)slots + offsets[i + j];
    }
}

static ptxloom_status enqueue_pass(const Scope *scope, const ptxloom_entry *entry,
                                   const Function *function, uint64_t *slots) {
    const Driver *driver = scope->driver;
    EncodedMap maps[PTXLOOM_MOST_TENSOR_MAPS];
    void *arguments[PTXLOOM_MOST_TENSOR_MAPS + PTXLOOM_MOST_ARGUMENTS];
    unsigned map_count = 0;
    bool dependent = false;
    for (const uint32_t *extra = entry->extras; extra && *extra;
         extra = ptxloom_next_extra(extra)) {
        dependent |= *extra == PTXLOOM_EXTRA_DEPENDENT && driver->version >= OLDEST_WITH_DEPENDENTS;
        if (*extra != PTXLOOM_EXTRA_TENSOR_MAP)
            continue;
        arguments[map_count] = &maps[map_count];
        CUresult result = encode_map(driver, extra, slots, &maps[map_count++]);
        if (result)
            return ptxloom_driver_fail(result, "encoding a tensor map for %s", entry->name);
    }
    point_at_slots(arguments + map_count, function->offsets, entry->argument_count, slots);

    unsigned x = (unsigned)slots[entry->grid[0]], y = (unsigned)slots[entry->grid[1]];
    unsigned z = (unsigned)slots[entry->grid[2]];
    x = x < function->most_blocks ? x : function->most_blocks;
    CUresult result;
    if (dependent) {
        LaunchAttribute early = {LAUNCH_DEPENDENT, {1}};
        LaunchConfiguration configuration = {
            {x, y, z}, {entry->threads, 1, 1}, entry->dynamic_shared_bytes, scope->stream, &early,
            1};
        result = driver->launch_with((const CUlaunchConfig *)&configuration, function->handle,
                                     arguments, NULL);
    } else {
        result = driver->launch(function->handle, x, y, z, entry->threads, 1, 1,
                                entry->dynamic_shared_bytes, scope->stream, arguments, NULL);
    }
    return result ? ptxloom_driver_fail(result, "launching %s", entry->name) : PTXLOOM_OK;
}

static ptxloom_status enqueue_passes(const Scope *scope, const ptxloom_plan *plan,
                                     const Module *module, uint64_t *slots) {
    for (uint32_t i = 0; i < plan->entry_count; i++) {
        if (!grid_is_empty(&plan->entries[i], slots))
            TRY(enqueue_pass(scope, &plan->entries[i], &module->functions[i], slots));
    }
    return PTXLOOM_OK;
}

static bool has_work(const ptxloom_plan *plan, const uint64_t *slots) {
    bool found = false;
    for (uint32_t i = 0; i < plan->entry_count && !found; i++)
        found = !grid_is_empty(&plan->entries[i], slots);
    return found;
}

/* ---- By the table ---- */

/* The first tensor that lies in the lent buffer, or the count of params. */
static uint32_t tensor_in_loan(const Launch *launch) {
    uint32_t index = 0;
    for (; index < launch->call.kernel->param_count; index++) {
        View view = view_of(&launch->call, index);
        if (ptxloom_views_overlap(&view, &launch->lent))
            break;
    }
    return index;
}

static size_t scratch_needed(const Launch *launch) {
    const Call *call = &launch->call;
    return launch->module ? call->slots[call->kernel->plans[launch->plan].scratch_bytes] : 0;
}

/* It may succeed without the scratch, if that is optional. */
static ptxloom_status take_scratch(Launch *launch, const Scope *scope) {
    const ptxloom_kernel *kernel = launch->call.kernel;
    bool optional = has_optional_scratch(&kernel->plans[launch->plan]);
    Scratch *scratch = &launch->scratch;
    if (!scratch_needed(launch))
        return PTXLOOM_OK;
    TRY(ptxloom_take_scratch(scope, scratch_needed(launch), optional, scratch));
    launch->lent = (View){scratch->address, .span = scratch->lent_bytes & INT64_MAX};
    uint32_t index = tensor_in_loan(launch);
    if (index == kernel->param_count)
        return PTXLOOM_OK;
    if (!optional)
        REFUSE("%s = 0x%" PRIx64 " overlaps the buffer that its stream was lent for scratch, at "
               "0x%" PRIx64 " (%" PRIu64 " bytes)",
               kernel->params[index].name, launch->call.slots[index], launch->lent.address,
               launch->lent.span);
    return ptxloom_return_scratch(scope, scratch, optional ? PTXLOOM_OK : PTXLOOM_ERROR_ARGUMENT);
}

/* Takes the first plan that can run, with its module and scratch. Only once a plan is loaded can
 * the driver say whether the device runs its clusters. */
static ptxloom_status choose_plan(Launch *launch, const Scope *scope, bool sharded) {
    const ptxloom_kernel *kernel = launch->call.kernel;
    Resident *resident;
    launch->scratch = (Scratch){0};
    TRY(ptxloom_find_resident(kernel, scope, &resident));
    for (launch->plan = 0;; launch->plan++) {
        launch->module = NULL;
        launch->lent = (View){0};
        TRY(ptxloom_call_choose(&launch->call, &resident->device, &launch->plan, NULL));
        const ptxloom_plan *plan = &kernel->plans[launch->plan];
        if (sharded && has_optional_scratch(plan))
            continue;
        if (has_work(plan, launch->call.slots))
            TRY(find_module(kernel, scope, resident, launch->plan, &launch->module));
        if (launch->module && !launch->module->runs)
            continue;
        TRY(take_scratch(launch, scope));
        if (launch->scratch.address || !scratch_needed(launch))
            return PTXLOOM_OK;
    }
}

static ptxloom_status enqueue_launch(Launch *launch, const Scope *scope) {
    const ptxloom_kernel *kernel = launch->call.kernel;
    const ptxloom_plan *plan = &kernel->plans[launch->plan];
    if (!launch->scratch.address)
        TRY(take_scratch(launch, scope));
    launch->call.slots[scratch_slot(kernel)] = launch->scratch.address;
    ptxloom_run_steps(kernel->steps, plan->grids_end, plan->end, launch->call.slots);
    return ptxloom_return_scratch(scope, &launch->scratch,
                                  enqueue_passes(scope, plan, launch->module, launch->call.slots));
}

/* A loan is let go again, since holding several locks could deadlock. */
ptxloom_status ptxloom_prepare_launch(Launch *launch, ptxloom_stream stream) {
    TRY(ptxloom_call_check(&launch->call));
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    ptxloom_status status = choose_plan(launch, &scope, true);
    if (launch->scratch.loan)
        status = ptxloom_return_scratch(&scope, &launch->scratch, status);
    return leave(&scope, status);
}

ptxloom_status ptxloom_finish_launch(Launch *launch, ptxloom_stream stream, ptxloom_status status) {
    if (status && !launch->scratch.address)
        return status;
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    return leave(&scope, status ? ptxloom_return_scratch(&scope, &launch->scratch, status)
                                : enqueue_launch(launch, &scope));
}

static ptxloom_status check_and_enqueue(Launch *launch, ptxloom_stream stream) {
    TRY(ptxloom_call_check(&launch->call));
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    ptxloom_status status = choose_plan(launch, &scope, false);
    return leave(&scope, status ? status : enqueue_launch(launch, &scope));
}

static ptxloom_status interpret(const ptxloom_kernel *kernel, ptxloom_stream stream,
                                const ptxloom_argument *arguments) {
    Launch launch;
    TRY(ptxloom_call_begin(&launch.call, kernel, arguments, NULL));
    ptxloom_status status = check_and_enqueue(&launch, stream);
    ptxloom_call_end(&launch.call);
    return status;
}

/* ---- By the compiled launch stub ---- */

/* False if it has done nothing. It leaves to the table a plan that is not loaded, does not run or
 * lacks its scratch, and a lent buffer, which must be held against the tensors' shapes. */
static bool enqueue_by_stub(const ptxloom_kernel *kernel, const Scope *scope,
                            const ptxloom_argument *arguments, ptxloom_status *status) {
    uint64_t slots[PTXLOOM_SHORTCUT_SLOTS];
    const ptxloom_shortcut *stub = launch_stub_of(kernel);
    Resident *resident = resident_in(kernel, scope->id);
    int index = resident ? stub->prepare(arguments, &resident->device, 0, slots) : -1;
    const Module *module = index < 0 ? NULL : ptxloom_load_pointer(&resident->modules[index]);
    if (!module || !module->runs)
        return false;
    const ptxloom_plan *plan = &kernel->plans[index];
    size_t bytes = slots[plan->scratch_bytes];
    if (!bytes || !has_work(plan, slots)) {
        *status = enqueue_passes(scope, plan, module, slots);
        return true;
    }
    Scratch scratch;
    *status = ptxloom_take_scratch(scope, bytes, has_optional_scratch(plan), &scratch);
    bool pooled = scratch.address && !scratch.loan;
    if (pooled) {
        stub->prepare(arguments, &resident->device, scratch.address, slots);
        *status = enqueue_passes(scope, plan, module, slots);
    }
    *status = ptxloom_return_scratch(scope, &scratch, *status);
    return pooled || *status;
}

/* A stub waits for the kernel to be known in some context, so that a first launch checks its
 * arguments before it opens the driver. */
ptxloom_status ptxloom_launch(const ptxloom_kernel *kernel, ptxloom_stream stream,
                              const ptxloom_argument *arguments, size_t count) {
    TRY(ptxloom_check_count(kernel, arguments, count));
    ptxloom_status status = PTXLOOM_OK;
    bool done = false;
    Scope scope;
    if (launch_stub_of(kernel) && first_resident(kernel) && !ptxloom_enter(&scope, stream)) {
        done = enqueue_by_stub(kernel, &scope, arguments, &status);
        leave(&scope, status);
    }
    return blame(kernel, done ? status : interpret(kernel, stream, arguments));
}

const char *ptxloom_kernel_name(const ptxloom_kernel *kernel) {
    return kernel ? kernel->name : "";
}

const char *ptxloom_kernel_key(const ptxloom_kernel *kernel) {
    return kernel ? kernel->key : "";
}
