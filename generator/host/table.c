/* Lays out a launch table in the order that <ptxloom/table.h> asks for. */
#include "generator/host/table.h"

#include "generator/host/coverage.h"
#include "generator/host/key.h"
#include "generator/host/shardability.h"
#include "generator/host/steps.h"
#include "generator/timing/machine.h"

#include <limits.h>

/* The table's numbers are fixed for ever. While the generator's agree, they need no translating. */
#define X(type, name, bits, family, digits, promoted, number) \
    _Static_assert(PTXLOOM_TYPE_##type == (number), "launch tables number " name " otherwise");
SCALAR_TYPES(X)
#undef X

/* C99 promises strings of 4,095 characters. */
enum { CHUNK_BYTES = 3968 };

void add_extra(Arena *arena, const uint32_t **extras, uint32_t tag, const uint32_t *words,
               int count) {
    size_t length = 0;
    while (*extras && (*extras)[length])
        length += 2 + (*extras)[length + 1];
    uint32_t *more = NEW_ARRAY(arena, uint32_t, length + 3 + (size_t)count);
    if (length)
        memcpy(more, *extras, length * sizeof *more);
    more[length] = tag;
    more[length + 1] = (uint32_t)count;
    if (count)
        memcpy(more + length + 2, words, (size_t)count * sizeof *more);
    *extras = more;
}

static uint32_t step_count(const Steps *steps) {
    return (uint32_t)steps->list.count;
}

static ptxloom_condition add_condition(Steps *steps, const Expr *condition, const char *text) {
    if (condition)
        steps_test(steps, condition);
    return (ptxloom_condition){condition ? text : NULL, step_count(steps)};
}

/* The slots of its extents, and then of its strides. */
static Slot *add_shape(Steps *steps, const Param *param) {
    int rank = param->shape.count;
    Slot *shape = NEW_ARRAY(steps->arena, Slot, 2 * rank);
    for (int i = 0; i < rank; i++) {
        shape[i] = steps_value(steps, param->shape.items[i]);
        shape[rank + i] = steps_value(steps, param->strides.items[i]);
    }
    return rank ? shape : NULL;
}

static const uint32_t *add_param_extras(Steps *steps, const Param *param) {
    const uint32_t *extras = NULL;
    if (param->optional)
        add_extra(steps->arena, &extras, PTXLOOM_EXTRA_OPTIONAL, NULL, 0);
    if (param->table)
        add_extra(steps->arena, &extras, PTXLOOM_EXTRA_POINTERS,
                  (uint32_t[]){param->kind, (uint32_t)param->type.bytes}, 2);
    if (param_as_passed(param) == param)
        return extras;
    const Slot *shape = add_shape(steps, param);
    uint32_t *words = NEW_ARRAY(steps->arena, uint32_t, 2 * param->shape.count);
    for (int i = 0; i < 2 * param->shape.count; i++) {
        words[i] = shape[i];
        steps_apply(steps, PTXLOOM_OP_TEST_LE, steps_constant(steps, 0), shape[i]);
    }
    add_extra(steps->arena, &extras, PTXLOOM_EXTRA_DECLARED_SHAPE, words, 2 * param->shape.count);
    return extras;
}

static ptxloom_param add_param(Steps *steps, const Param *param) {
    const Param *memory = param_as_passed(param);
    const Slot *shape = add_shape(steps, memory);
    const uint32_t *extras = add_param_extras(steps, param);
    ScalarType scalar = param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar;
    return (ptxloom_param){
        .name = param->name,
        .declaration = param->declaration,
        .kind = (uint8_t)(param->table ? PARAM_IN : param->kind),
        .type = param->type.record ? PTXLOOM_TYPE_RECORD : type_table[scalar].table_number,
        .dense = shape && memory->dense,
        .rank = (uint16_t)memory->shape.count,
        .aliases = param->aliases ? param->aliases->index : -1,
        .end = step_count(steps),
        .alignment = (uint32_t)memory->type.alignment,
        .element_bytes = memory->type.bytes,
        .shape = shape,
        .extras = extras,
    };
}

bool is_always_empty(const Param *tensor) {
    FOR_EACH (const Expr *const, extent, tensor->shape) {
        if ((*extent)->kind == EXPR_CONSTANT && !(*extent)->constant.integer)
            return true;
    }
    return false;
}

/* Places the tensors one after another, and returns where the last one ends. */
static Slot add_scratch(Steps *steps, const ParamList *scratch) {
    Slot *offsets = NEW_ARRAY(steps->arena, Slot, scratch->count);
    Slot zero = steps_constant(steps, 0), end = zero;
    steps->scratch_offsets = offsets;
    for (int i = 0; i < scratch->count; i++) {
        const uint64_t below = PTXLOOM_SCRATCH_ALIGNMENT - 1;
        offsets[i] = zero;
        if (is_always_empty(scratch->items[i]))
            continue;
        if (end != zero) {
            end = steps_apply(steps, PTXLOOM_OP_ADD_EXACT, end,
                              steps_constant(steps, steps->scratch_gap + below));
            end = steps_apply(steps, PTXLOOM_OP_AND, end, steps_constant(steps, ~below));
        }
        offsets[i] = end;
        const Param *memory = param_as_passed(scratch->items[i]);
        Slot bytes = steps_constant(steps, (uint64_t)memory->type.bytes);
        FOR_EACH (const Expr *, extent, memory->shape) {
            Slot value = steps_value(steps, *extent);
            steps_apply(steps, PTXLOOM_OP_TEST_LE, zero, value);
            bytes = steps_apply(steps, PTXLOOM_OP_MUL_EXACT, bytes, value);
        }
        end = end != zero ? steps_apply(steps, PTXLOOM_OP_ADD_EXACT, end, bytes) : bytes;
    }
    return end;
}

static void add_tensor_map(Steps *steps, const TensorMap *map, const uint32_t **extras) {
    uint32_t words[3 + 3 * MOST_MAP_RANK] = {steps_address(steps, map->tensor),
                                             (uint32_t)map->element_bytes,
                                             (uint32_t)map->swizzle_bytes};
    for (int i = 0; i < map->rank; i++) {
        uint32_t *side = words + 3 + 3 * i;
        side[0] = steps_value(steps, map->extents[i]);
        side[1] = i ? steps_value(steps, map->stride_bytes[i]) : side[0];
        side[2] = (uint32_t)map->box[i];
    }
    add_extra(steps->arena, extras, PTXLOOM_EXTRA_TENSOR_MAP, words, 3 + 3 * map->rank);
}

static const uint32_t *add_extras(Steps *steps, const Entry *entry) {
    const uint32_t *extras = NULL;
    FOR_EACH (const TensorMap, map, entry->tensor_maps)
        add_tensor_map(steps, map, &extras);
    steps->too_many |= entry->tensor_maps.count > PTXLOOM_MOST_TENSOR_MAPS;
    uint32_t cluster = entry->cluster ? (uint32_t)entry->cluster : 1;
    if (entry->persistent && !entry->steals)
        add_extra(steps->arena, &extras, PTXLOOM_EXTRA_PERSISTENT, &cluster, 1);
    if (cluster > 1)
        add_extra(steps->arena, &extras, PTXLOOM_EXTRA_CLUSTER, &cluster, 1);
    if (entry->dependent)
        add_extra(steps->arena, &extras, PTXLOOM_EXTRA_DEPENDENT, NULL, 0);
    return extras;
}

static void add_entries(Steps *steps, const Plan *plan, ptxloom_plan *laid_out) {
    ptxloom_entry *entries = NEW_ARRAY(steps->arena, ptxloom_entry, plan->entries.count);
    for (int i = 0; i < plan->entries.count; i++) {
        const Entry *entry = &plan->entries.items[i];
        entries[i].name = entry->name;
        entries[i].threads = (uint32_t)entry->threads;
        entries[i].dynamic_shared_bytes = (uint32_t)entry->dynamic_shared_bytes;
        for (int axis = 0; axis < 3; axis++)
            entries[i].grid[axis] = steps_value(steps, entry->grid[axis]);
        if ((uint32_t)entry->shared_bytes > laid_out->shared_bytes)
            laid_out->shared_bytes = (uint32_t)entry->shared_bytes;
    }
    laid_out->grids_end = step_count(steps);
    steps->exact = false;
    for (int i = 0; i < plan->entries.count; i++) {
        const ExprList *arguments = &plan->entries.items[i].arguments;
        Slot *slots = NEW_ARRAY(steps->arena, Slot, arguments->count);
        for (int j = 0; j < arguments->count; j++)
            slots[j] = steps_argument(steps, arguments->items[j]);
        steps->too_many |= arguments->count > PTXLOOM_MOST_ARGUMENTS;
        entries[i].argument_count = (uint16_t)arguments->count;
        entries[i].arguments = slots;
        entries[i].extras = add_extras(steps, &plan->entries.items[i]);
    }
    laid_out->end = step_count(steps);
    laid_out->entry_count = (uint32_t)plan->entries.count;
    laid_out->entries = entries;
}

/* The preferences of the schedules that the compiler chose for a target compare the same estimates.
 * So a run of their plans works all of them out once, in steps that come before its first. */
typedef struct SharedSteps {
    const Plan *first, *end;
    uint32_t range[2];
    Slot *preferences; /* by plan, from the first */
    int slot_count;
} SharedSteps;

static bool shares_steps(const Plan *first, const Plan *plan) {
    const char *ours = first->schedule->target, *theirs = plan->schedule->target;
    return plan->schedule->preference &&
           (ours && theirs ? strcmp(ours, theirs) == 0 : ours == theirs);
}

static SharedSteps add_shared_steps(Steps *steps, const Plan *first, const Plan *limit) {
    SharedSteps shared = {first, first, .range = {step_count(steps)}};
    while (shared.end < limit && shares_steps(first, shared.end))
        shared.end++;
    steps_begin_plan(steps, 0);
    steps->exact = false;
    shared.preferences = NEW_ARRAY(steps->arena, Slot, shared.end - first);
    for (const Plan *plan = first; plan < shared.end; plan++)
        shared.preferences[plan - first] = steps_value(steps, plan->schedule->preference);
    shared.range[1] = step_count(steps);
    shared.slot_count = steps->next_slot - steps->first_plan_slot;
    return shared;
}

static ptxloom_plan add_plan(Steps *steps, const Plan *plan, const SharedSteps *shared) {
    steps_begin_plan(steps, shared->slot_count);
    ptxloom_condition *guards = NEW_ARRAY(steps->arena, ptxloom_condition, plan->guards.count);
    ptxloom_plan laid_out = {
        .target = plan->target->name,
        .capability = (uint16_t)plan->target->capability,
        .last_capability = (uint16_t)plan->target->last_capability,
        .ptx_version = (uint16_t)plan->ptx_version,
        .begin = step_count(steps),
        .guard_count = (uint32_t)plan->guards.count,
        .guards = guards,
    };
    /* The plan's first step tests the preference, and the test harness may pass over it. */
    if (plan < shared->end) {
        Slot preference = shared->preferences[plan - shared->first];
        steps_apply(steps, PTXLOOM_OP_TEST, preference, preference);
        add_extra(steps->arena, &laid_out.extras, PTXLOOM_EXTRA_SHARED_STEPS, shared->range, 2);
    }
    laid_out.when = add_condition(steps, plan->general ? NULL : plan->schedule->when,
                                  plan->schedule->when_text);
    if (plan < shared->end)
        laid_out.when.text = plan->schedule->preference_text;
    if (plan->schedule->optional_scratch)
        add_extra(steps->arena, &laid_out.extras, PTXLOOM_EXTRA_OPTIONAL_SCRATCH, NULL, 0);
    laid_out.scratch_bytes = add_scratch(steps, &plan->schedule->program.scratch);
    laid_out.scratch_end = step_count(steps);
    FOR_EACH (const Guard, guard, plan->guards)
        *guards++ = add_condition(steps, guard->condition, guard->text);
    laid_out.guards_end = step_count(steps);
    add_entries(steps, plan, &laid_out);
    return laid_out;
}

/* Text is cut after a line where it can be. */
ptxloom_image make_image(Arena *arena, int capability, const char *bytes, size_t length) {
    VEC(ptxloom_chunk) chunks = {0};
    while (length) {
        size_t most = length < CHUNK_BYTES ? length : CHUNK_BYTES, taken = most;
        while (!capability && taken && bytes[taken - 1] != '\n')
            taken--;
        taken = taken ? taken : most;
        VEC_PUSH(arena, &chunks, (ptxloom_chunk){bytes, (uint32_t)taken});
        bytes += taken;
        length -= taken;
    }
    return (ptxloom_image){(uint32_t)capability, (uint32_t)chunks.count, chunks.items};
}

void add_image(Arena *arena, ptxloom_kernel *table, int plan, int capability, const char *bytes,
               size_t length) {
    ptxloom_plan *laid_out = (ptxloom_plan *)&table->plans[plan];
    ptxloom_image *images = NEW_ARRAY(arena, ptxloom_image, laid_out->image_count + 1);
    if (laid_out->image_count)
        memcpy(images, laid_out->images, laid_out->image_count * sizeof *images);
    images[laid_out->image_count++] = make_image(arena, capability, bytes, length);
    laid_out->images = images;
}

static ptxloom_kernel *lay_out(Steps *steps, const Compiled *compiled) {
    Arena *arena = steps->arena;
    const Kernel *kernel = compiled->kernel;
    ptxloom_condition *requirements =
        NEW_ARRAY(arena, ptxloom_condition, kernel->requirements.count);
    ptxloom_param *params = NEW_ARRAY(arena, ptxloom_param, kernel->params.count);
    ptxloom_plan *plans = NEW_ARRAY(arena, ptxloom_plan, compiled->plans.count);
    ptxloom_kernel table = {
        .name = kernel->name,
        .state = NEW(arena, void *),
        .param_count = (uint32_t)kernel->params.count,
        .requirement_count = (uint32_t)kernel->requirements.count,
        .plan_count = (uint32_t)compiled->plans.count,
        .params = params,
        .requirements = requirements,
        .plans = plans,
    };
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        *requirements++ = add_condition(steps, requirement->condition, requirement->text);
    for (int i = 0; i < kernel->params.count; i++)
        params[i] = add_param(steps, kernel->params.items[i]);
    table.checks_end = step_count(steps);
    SharedSteps shared = {.end = compiled->plans.items};
    FOR_EACH (const Plan, plan, compiled->plans) {
        if (plan >= shared.end)
            shared = add_shared_steps(steps, plan, compiled->plans.items + compiled->plans.count);
        *plans++ = add_plan(steps, plan, &shared);
    }
    VEC_PUSH(arena, &steps->list, (ptxloom_step){0}); /* never run: C has no empty arrays */
    table.constant_count = (uint32_t)steps->constants.count;
    table.constants = steps->constants.items;
    table.slot_count = (uint32_t)steps->slot_count;
    table.steps = steps->list.items;
    table.version = steps->needs_version_2 ? 2 : 1;
    return arena_copy(arena, &table, sizeof table);
}

uint32_t oldest_version(const ptxloom_kernel *table) {
    bool later = false;
    for (uint32_t i = 0; i < table->param_count; i++) {
        const uint32_t *at = table->params[i].extras;
        for (; at && *at; at = ptxloom_next_extra(at))
            later |= *at > PTXLOOM_EXTRA_PARTLY_STORED;
    }
    for (uint32_t i = 0; i < table->plan_count; i++)
        later |= table->plans[i].extras != NULL;
    return later || table->version > 1 ? 2 : 1;
}

ptxloom_kernel *build_launch_table(Arena *arena, const Compiled *compiled,
                                   Diagnostics *diagnostics) {
    return build_spaced_table(arena, compiled, 0, diagnostics);
}

ptxloom_kernel *build_spaced_table(Arena *arena, const Compiled *compiled, size_t scratch_gap,
                                   Diagnostics *diagnostics) {
    const Kernel *kernel = compiled->kernel;
    Steps steps = {.arena = arena,
                   .diagnostics = diagnostics,
                   .param_count = kernel->params.count,
                   .scratch_gap = scratch_gap};
    steps_begin(&steps, false);
    lay_out(&steps, compiled);
    if (steps.too_many || kernel->params.count > UINT16_MAX / 4)
        report_error(diagnostics, kernel->location,
                     "%s has more to work out than a launcher can hold", kernel->name);
    if (steps.failed || steps.too_many || kernel->params.count > UINT16_MAX / 4)
        return NULL;
    steps_begin(&steps, true);
    ptxloom_kernel *table = lay_out(&steps, compiled);

    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = kernel->params.items[i];
        ptxloom_param *laid_out = (ptxloom_param *)&table->params[i];
        if (laid_out->kind == PTXLOOM_OUT && !stores_every_element(kernel, param))
            add_extra(arena, &laid_out->extras, PTXLOOM_EXTRA_PARTLY_STORED, NULL, 0);
        if (param->kind == PARAM_DIM) {
            Split split = analyse_split(arena, kernel, param);
            laid_out->split_multiple = split.multiple;
            laid_out->split_refusal = split.refusal;
        }
    }
    for (int i = 0; i < compiled->plans.count; i++) {
        const Plan *plan = &compiled->plans.items[i];
        const char *ptx = module_text(arena, &plan, 1);
        add_image(arena, table, i, 0, ptx, strlen(ptx));
    }
    table->version = oldest_version(table);
    table->key = table_key(arena, table);
    return table;
}

ptxloom_device_info device_for_target(const Target *target) {
    ptxloom_device_info device = {
        .capability = target->capability,
        .multiprocessors = machine_for(target->capability)->multiprocessors,
        .shared_bytes = target->shared_kib * 1024,
        .ptx_version = INT_MAX,
    };
    strncpy(device.name, target->name, sizeof device.name - 1);
    return device;
}
