/* Every tensor gets an allocation of its own, with a margin of POISON on each side. On a GPU a
 * stray load then tends to spoil the result, and a stray store shows in the margin. The emulator
 * does better: it fences off all but the elements, and names the instruction that crosses. */
#include "generator/testing/harness/launch.h"

#include "base/system.h"
#include "verifier/emulator/extensions.h"

#include <stdio.h>
#include <stdlib.h>

enum { MARGIN = 1024 };

bool device_open(const Target *target, bool testing, ptxloom_device_info *device) {
    if (target) {
        char arch[16];
        snprintf(arch, sizeof arch, "sm_%d", target->capability);
        system_set_environment("PTXLOOM_EMULATOR_ARCH", arch, true);
    }
    if (testing) {
        system_set_environment("PTXLOOM_EMULATOR_SANITIZE", "1", false);
        system_set_environment("PTXLOOM_EMULATOR_MULTIPROCESSORS", "2", false);
    }
    int index = 0;
    return ptxloom_get_device(&index) == PTXLOOM_OK &&
           ptxloom_describe_device(index, device) == PTXLOOM_OK;
}

bool device_set_multiprocessors(int count) {
    EmulatorSetMultiprocessors *set = (EmulatorSetMultiprocessors *)ptxloom_driver_function(
        "ptxloom_emulator_set_multiprocessors");
    return set && set(count) == 0;
}

Runnable runnable_for_testing(Arena *arena, const Compiled *compiled,
                              const ptxloom_device_info *device, Diagnostics *diagnostics) {
    return (Runnable){compiled,
                      compiled ? build_spaced_table(arena, compiled, MARGIN, diagnostics) : NULL,
                      device, MARGIN};
}

/* Any other launch leaves the wide gaps in its tensors untouched, since they may be vast. */
static bool is_for_testing(const Runnable *runnable) {
    return runnable->scratch_gap != 0;
}

static ptxloom_argument pack_scalar(const Param *param, Constant value) {
    ptxloom_argument packed = {.u64 = 0};
    scalar_write(param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar, value, &packed);
    return packed;
}

/* The device, with the multiprocessors that the arguments give it. */
static ptxloom_device_info device_for(const Runnable *runnable, const Argument *arguments) {
    ptxloom_device_info device = *runnable->device;
    int64_t count = arguments[runnable->compiled->kernel->params.count].value.integer;
    device.multiprocessors = count ? (int)count : device.multiprocessors;
    return device;
}

/* `shifted` is NULL, or the one tensor that is not aligned. */
static int choose_plan(Arena *arena, const Runnable *runnable, const Argument *arguments,
                       const Param *shifted) {
    const ParamList *params = &runnable->compiled->kernel->params;
    ptxloom_argument *packed = NEW_ARRAY(arena, ptxloom_argument, params->count);
    bool *given = NEW_ARRAY(arena, bool, params->count);
    for (int i = 0; i < params->count; i++) {
        given[i] = !param_is_tensor(params->items[i]);
        if (given[i])
            packed[i] = pack_scalar(params->items[i], arguments[i].value);
    }
    if (shifted) {
        given[shifted->index] = true;
        packed[shifted->index].u64 = MARGIN + (shifted->table ? 0 : (uint64_t)shifted->type.bytes);
    }
    ptxloom_choice choice;
    ptxloom_device_info device = device_for(runnable, arguments);
    ptxloom_status status =
        ptxloom_choose_plan(runnable->table, &device, packed, given, &choice, NULL);
    return status == PTXLOOM_OK ? (int)choice.plan : -1;
}

int runnable_plan(Arena *arena, const Runnable *runnable, const Argument *arguments) {
    return choose_plan(arena, runnable, arguments, NULL);
}

bool runnable_takes_shifted(Arena *arena, const Runnable *runnable, const Argument *arguments,
                            const Param *tensor) {
    return choose_plan(arena, runnable, arguments, tensor) ==
           choose_plan(arena, runnable, arguments, NULL);
}

const Runnable *runnable_from_plan(Arena *arena, const Runnable *runnable, int first) {
    Compiled *compiled = arena_copy(arena, runnable->compiled, sizeof *compiled);
    compiled->plans.items += first;
    compiled->plans.count -= first;
    ptxloom_kernel *table = arena_copy(arena, runnable->table, sizeof *table);
    table->plan_count -= (uint32_t)first;
    ptxloom_plan *plans =
        arena_copy(arena, table->plans + first, sizeof *plans * table->plan_count);
    plans->begin += compiled->plans.items->schedule->preference != NULL;
    table->plans = plans;
    table->state = NEW(arena, void *);
    return arena_copy(arena, &(Runnable){compiled, table, runnable->device, runnable->scratch_gap},
                      sizeof(Runnable));
}

static const char *last_error(const Launch *launch) {
    return string_copy(launch->arena, ptxloom_last_error());
}

void launch_begin(Launch *launch, Arena *arena, const Runnable *runnable,
                  const Argument *arguments) {
    const ParamList *params = &runnable->compiled->kernel->params;
    *launch =
        (Launch){arena,
                 runnable,
                 params->count,
                 arena_copy(arena, arguments,
                            sizeof *arguments * (size_t)argument_count(runnable->compiled->kernel)),
                 NEW_ARRAY(arena, Operand, params->count),
                 NEW_ARRAY(arena, ptxloom_argument, params->count),
                 .plan = NULL};
    launch->arguments[params->count].value.integer =
        device_for(runnable, arguments).multiprocessors;
    for (int i = 0; i < params->count; i++)
        if (!param_is_tensor(params->items[i]))
            launch->packed[i] = pack_scalar(params->items[i], arguments[i].value);
}

const char *launch_prepare(Launch *launch, Arena *arena, const Runnable *runnable,
                           const Argument *arguments, int64_t limit) {
    const ParamList *params = &runnable->compiled->kernel->params;
    launch_begin(launch, arena, runnable, arguments);
    if (runnable_plan(arena, runnable, arguments) < 0)
        return last_error(launch);
    for (int i = 0; i < params->count; i++) {
        const Param *param = params->items[i];
        Tensor *tensor = &launch->operands[i].tensor;
        if (!param_is_tensor(param))
            continue;
        if (!tensor_measure(arena, param, arguments, limit, tensor))
            return string_format(arena,
                                 "`%s: %s` has the shape %s, which is past the %lld MiB "
                                 "that there is room for",
                                 param->name, param->declaration,
                                 extents_text(arena, &tensor->shape), (long long)(limit >> 20));
        if (param->kind != PARAM_IN && tensor_overlaps(arena, tensor))
            return string_format(arena,
                                 "%s is written, but with the shape %s and the strides %s "
                                 "its elements overlap",
                                 param->name, extents_text(arena, &tensor->shape),
                                 extents_text(arena, &tensor->strides));
        tensor_allocate(arena, tensor);
        if (is_for_testing(runnable))
            tensor_poison_gaps(tensor);
        launch->operands[i].owner = &launch->operands[i];
        launch->arguments[i].bytes = tensor->bytes;
        launch->arguments[i].size = tensor->size;
    }
    return NULL;
}

bool launch_alias(Launch *launch, const Param *param) {
    Operand *operand = &launch->operands[param->index];
    Operand *owner = launch->operands[param->aliases->index].owner;
    ElementType theirs = owner->tensor.param->type;
    for (int i = 0; i < launch->count; i++) {
        const Operand *other = &launch->operands[i];
        if (other != operand && other->owner != other &&
            (other->owner == owner || other->owner == operand))
            return false; /* a third tensor has not said that it may share */
    }
    if (launch->arguments[param->index].is_null ||
        launch->arguments[param->aliases->index].is_null || theirs.bytes != param->type.bytes ||
        theirs.record != param->type.record ||
        !same_extents(&owner->tensor.strides, &operand->tensor.strides) ||
        !same_extents(&owner->tensor.shape, &operand->tensor.shape))
        return false;
    operand->owner = owner;
    operand->tensor.bytes = launch->arguments[param->index].bytes = owner->tensor.bytes;
    return true;
}

void launch_leave_out(Launch *launch, const Param *param, bool only_entries) {
    Argument *argument = &launch->arguments[param->index];
    const Tensor *tensor = &launch->operands[param->index].tensor;
    int64_t count = only_entries ? tensor->shape.items[0] : 0;
    bool *null_entries = NEW_ARRAY(launch->arena, bool, count);
    for (int64_t i = 1; i < count; i += 2)
        null_entries[i] = true;
    argument->is_null = !only_entries;
    argument->null_entries = only_entries ? null_entries : NULL;
}

/* ---- 4-bit elements ---- */

void launch_pack(Launch *launch) {
    for (Operand *operand = launch->operands; operand < launch->operands + launch->count;
         operand++) {
        const Tensor *tensor = &operand->tensor;
        Tensor *stored = &operand->stored;
        *stored = *tensor;
        if (tensor->param && launch->arguments[tensor->param->index].is_null)
            operand->owner = NULL;
        if (!tensor->param || !tensor->param->packed)
            continue;
        tensor_measure(launch->arena, tensor->param->packed, launch->arguments, INT64_MAX, stored);
        tensor_allocate(launch->arena, stored);
        tensor_poison_gaps(stored);
        for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at))
            scalar_put(TYPE_U4, scalar_read(TYPE_U4, tensor->bytes + at.offset), stored->bytes,
                       tensor_offset(stored, at.index / 2) + at.index % 2 * HIGH_HALF);
    }
}

void launch_unpack(Launch *launch, Operand *operand, uint8_t *bytes) {
    const Tensor *tensor = &operand->tensor;
    operand->result = bytes;
    if (!tensor->param->packed)
        return;
    operand->result = arena_alloc(launch->arena, (size_t)tensor->size + 1);
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at)) {
        int64_t offset = tensor_offset(&operand->stored, at.index / 2) + at.index % 2 * HIGH_HALF;
        operand->result[at.offset] = (uint8_t)scalar_at(TYPE_U4, bytes, offset).integer;
    }
}

/* ---- On the device ---- */

/* One that has no elements has no address either, unless a spec can tell the difference. */
static bool has_memory(const Operand *operand) {
    const Param *param = operand->tensor.param;
    return operand->owner == operand && (operand->stored.size || param->optional || param->table);
}

static size_t start_of(const Operand *operand) {
    return MARGIN + (operand->shifted ? (size_t)operand->stored.param->type.bytes : 0);
}

static size_t allocated_bytes(const Operand *operand) {
    return start_of(operand) + (size_t)operand->stored.size + MARGIN;
}

ptxloom_status launch_upload_table(const Launch *launch, Operand *operand, const uint8_t *start) {
    const Tensor *tensor = &operand->stored;
    const bool *null_entries = launch->arguments[tensor->param->index].null_entries;
    size_t count = (size_t)tensor->shape.items[0];
    uint64_t *pointers = NEW_ARRAY(launch->arena, uint64_t, count + 1);
    uint64_t pitch =
        tensor->count ? (uint64_t)(tensor->strides.items[0] * tensor->param->type.bytes) : 0;
    for (size_t i = 0; i < count; i++)
        pointers[i] = null_entries && null_entries[i] ? 0 : (uintptr_t)start + i * pitch;
    size_t bytes = sizeof *pointers * (count ? count : 1);
    void *table = NULL;
    ptxloom_status status = ptxloom_malloc(&table, bytes);
    operand->table = table;
    return status ? status : ptxloom_upload(NULL, table, pointers, bytes);
}

static ptxloom_status upload(const Launch *launch, const Operand *operand) {
    const Tensor *tensor = &operand->stored;
    uint8_t *start = operand->allocation + start_of(operand);
    ptxloom_status status = ptxloom_memset(NULL, operand->allocation, POISON, start_of(operand));
    status = status ? status : ptxloom_memset(NULL, start + tensor->size, POISON, MARGIN);
    if (is_for_testing(launch->runnable))
        return status ? status : ptxloom_upload(NULL, start, tensor->bytes, (size_t)tensor->size);
    Pieces pieces = tensor_pieces(launch->arena, tensor);
    for (int64_t i = 0; !status && i < pieces.starts.count; i++) {
        int64_t offset = tensor_offset(&pieces.starts, i);
        status = ptxloom_upload(NULL, start + offset, tensor->bytes + offset, (size_t)pieces.bytes);
    }
    return status;
}

const char *launch_upload(Launch *launch) {
    launch_pack(launch);
    for (Operand *operand = launch->operands; operand < launch->operands + launch->count;
         operand++) {
        if (!has_memory(operand))
            continue;
        void *allocation = NULL;
        if (ptxloom_malloc(&allocation, allocated_bytes(operand)) != PTXLOOM_OK)
            return last_error(launch);
        operand->allocation = allocation;
        if (upload(launch, operand) != PTXLOOM_OK ||
            (operand->tensor.param->table &&
             launch_upload_table(launch, operand, operand->allocation + start_of(operand)) !=
                 PTXLOOM_OK))
            return last_error(launch);
    }
    for (int i = 0; i < launch->count; i++) {
        const Operand *owner = launch->operands[i].owner;
        if (owner && owner->allocation)
            launch->packed[i].pointer =
                owner->table ? owner->table : owner->allocation + start_of(owner);
    }
    const Runnable *runnable = launch->runnable;
    ptxloom_choice choice;
    ptxloom_device_info device = device_for(runnable, launch->arguments);
    if (ptxloom_choose_plan(runnable->table, &device, launch->packed, NULL, &choice, NULL) !=
        PTXLOOM_OK)
        return last_error(launch);
    launch->plan = &runnable->compiled->plans.items[choice.plan];
    return NULL;
}

static void fence_all_but_elements(const Operand *operand, EmulatorFence *fence) {
    const Tensor *tensor = &operand->stored;
    uint64_t base = (uintptr_t)operand->allocation;
    int64_t run = tensor_run(tensor);
    fence(base, allocated_bytes(operand), 1);
    for (int64_t i = 0; i < tensor->count; i += run)
        fence(base + start_of(operand) + (uint64_t)tensor_offset(tensor, i),
              (size_t)(run * tensor->param->type.bytes), 0);
}

static size_t next_scratch(const Launch *launch, size_t end) {
    end += launch->runnable->scratch_gap;
    return end + (0 - end) % PTXLOOM_SCRATCH_ALIGNMENT;
}

/* The launcher puts each scratch tensor at the next aligned address past a gap. Only in a buffer of
 * our own can the gaps be fenced. */
static const char *lend_fenced_scratch(Launch *launch, EmulatorFence *fence) {
    VEC(size_t) ends = {0};
    FOR_EACH (const Param *const, param, launch->plan->schedule->program.scratch) {
        Tensor tensor;
        if (is_always_empty(*param))
            continue;
        if (!tensor_measure(launch->arena, param_as_passed(*param), launch->arguments, INT64_MAX,
                            &tensor))
            return NULL;
        size_t start = ends.count ? next_scratch(launch, VEC_LAST(ends)) : 0;
        VEC_PUSH(launch->arena, &ends, start + (size_t)tensor.size);
    }
    size_t bytes = ends.count ? next_scratch(launch, VEC_LAST(ends)) : 0;
    if (!bytes)
        return NULL;
    if (ptxloom_malloc(&launch->scratch, bytes) ||
        ptxloom_lend_scratch(NULL, launch->scratch, bytes))
        return last_error(launch);
    FOR_EACH (size_t, end, ends)
        fence((uintptr_t)launch->scratch + *end, next_scratch(launch, *end) - *end, 1);
    return NULL;
}

static bool is_written(const Launch *launch, const Operand *owner) {
    for (int i = 0; i < launch->count; i++)
        if (launch->operands[i].owner == owner &&
            launch->operands[i].tensor.param->kind != PARAM_IN)
            return true;
    return false;
}

/* Compares an allocation with what was uploaded, but for the elements that may be written. */
static const char *find_damage(const Launch *launch, const Operand *operand, const uint8_t *after) {
    const Tensor *tensor = &operand->stored;
    size_t start = start_of(operand), size = allocated_bytes(operand), at = 0;
    uint8_t *allowed = memset(arena_alloc(launch->arena, size), POISON, size);
    memcpy(allowed + start, tensor->bytes, (size_t)tensor->size);
    int64_t run = tensor_run(tensor), count = is_written(launch, operand) ? tensor->count : 0;
    for (int64_t i = 0; i < count; i += run) {
        size_t offset = start + (size_t)tensor_offset(tensor, i);
        memcpy(allowed + offset, after + offset, (size_t)(run * tensor->param->type.bytes));
    }
    if (memcmp(allowed, after, size) == 0)
        return NULL;
    while (allowed[at] == after[at])
        at++;
    return string_format(launch->arena,
                         "the kernel changed byte %lld from the start of `%s: %s`, "
                         "which it must leave alone",
                         (long long)at - (long long)start, tensor->param->name,
                         tensor->param->declaration);
}

static const char *download_elements(Launch *launch, Operand *operand) {
    Pieces pieces = tensor_pieces(launch->arena, &operand->stored);
    uint8_t *after = arena_alloc(launch->arena, (size_t)operand->stored.size);
    for (int64_t i = 0; i < pieces.starts.count; i++) {
        int64_t offset = tensor_offset(&pieces.starts, i);
        if (ptxloom_download(NULL, after + offset, operand->allocation + start_of(operand) + offset,
                             (size_t)pieces.bytes))
            return last_error(launch);
    }
    launch_unpack(launch, operand, after);
    return NULL;
}

static const char *download_and_check(Launch *launch, Operand *operand) {
    uint8_t *after = arena_alloc(launch->arena, allocated_bytes(operand));
    if (ptxloom_download(NULL, after, operand->allocation, allocated_bytes(operand)) != PTXLOOM_OK)
        return last_error(launch);
    launch_unpack(launch, operand, after + start_of(operand));
    return find_damage(launch, operand, after);
}

/* What the driver said, with the emulator's account of it. The next launch then starts afresh. */
static const char *describe_fault(const Launch *launch) {
    EmulatorLastReport *report =
        (EmulatorLastReport *)ptxloom_driver_function("ptxloom_emulator_last_report");
    EmulatorRecover *recover =
        (EmulatorRecover *)ptxloom_driver_function("ptxloom_emulator_recover");
    const char *error = last_error(launch);
    if (report && !strstr(error, report()))
        error = string_format(launch->arena, "%s: %s", error, report());
    if (recover)
        recover();
    return error;
}

const char *launch_run(Launch *launch, bool guarded) {
    Operand *end = launch->operands + launch->count;
    EmulatorFence *fence = (EmulatorFence *)ptxloom_driver_function("ptxloom_emulator_fence");
    for (Operand *operand = launch->operands; guarded && fence && operand < end; operand++)
        if (has_memory(operand))
            fence_all_but_elements(operand, fence);
    const char *error = guarded && fence ? lend_fenced_scratch(launch, fence) : NULL;
    if (error)
        return error;
    if (ptxloom_launch(launch->runnable->table, NULL, launch->packed, (size_t)launch->count) ||
        ptxloom_synchronize(NULL))
        return describe_fault(launch);
    for (Operand *operand = launch->operands; !error && operand < end; operand++)
        if (has_memory(operand) && (guarded || is_written(launch, operand)))
            error = (guarded ? download_and_check : download_elements)(launch, operand);
    return error;
}

void launch_release(Launch *launch) {
    if (launch->scratch) {
        ptxloom_lend_scratch(NULL, NULL, 0);
        ptxloom_free(launch->scratch);
        launch->scratch = NULL;
    }
    for (int i = 0; i < launch->count; i++) {
        if (launch->operands[i].allocation)
            ptxloom_free(launch->operands[i].allocation);
        if (launch->operands[i].table)
            ptxloom_free(launch->operands[i].table);
        launch->operands[i].allocation = launch->operands[i].table = NULL;
    }
}
