/* Lays out a launch table in the order that <ptxloom/table.h> asks for. */
#include "generator/host/table.h"

#include "generator/host/coverage.h"
#include "generator/host/key.h"
#include "generator/host/shard.h"
#include "generator/host/steps.h"

#include <limits.h>

/* The table's numbers are fixed for ever. While the generator's agree, they need no translating. */
#define X(type, name, bits, family, digits, promoted, number) \
    _Static_assert(PTXLOOM_TYPE_##type == (number), "launch tables number " name " otherwise");
SCALAR_TYPES(X)
#undef X

/* C99 promises strings of 4,095 characters. */
enum { CHUNK_BYTES = 3968 };

static uint32_t step_count(const Steps *steps) {
    return (uint32_t)steps->list.count;
}

static ptxloom_condition add_condition(Steps *steps, const Expr *condition, const char *text) {
    if (condition)
        steps_test(steps, condition);
    return (ptxloom_condition){condition ? text : NULL, step_count(steps)};
}

static ptxloom_param add_param(Steps *steps, const Param *param) {
    int rank = param->shape.count;
    Slot *shape = NEW_ARRAY(steps->arena, Slot, 2 * rank);
    for (int i = 0; i < rank; i++) {
        shape[i] = steps_value(steps, param->shape.items[i]);
        shape[rank + i] = steps_value(steps, param->strides.items[i]);
    }
    ScalarType scalar = param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar;
    return (ptxloom_param){
        .name = param->name,
        .declaration = param->declaration,
        .kind = (uint8_t)param->kind,
        .type = param->type.record ? PTXLOOM_TYPE_RECORD : type_table[scalar].table_number,
        .dense = rank && param->dense,
        .rank = (uint16_t)rank,
        .aliases = param->aliases ? param->aliases->index : -1,
        .end = step_count(steps),
        .alignment = (uint32_t)param->type.alignment,
        .element_bytes = param->type.bytes,
        .shape = rank ? shape : NULL,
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
        Slot bytes = steps_constant(steps, (uint64_t)scratch->items[i]->type.bytes);
        FOR_EACH (const Expr *, extent, scratch->items[i]->shape) {
            Slot value = steps_value(steps, *extent);
            steps_apply(steps, PTXLOOM_OP_TEST_LE, zero, value);
            bytes = steps_apply(steps, PTXLOOM_OP_MUL_EXACT, bytes, value);
        }
        end = end != zero ? steps_apply(steps, PTXLOOM_OP_ADD_EXACT, end, bytes) : bytes;
    }
    return end;
}

typedef VEC(uint32_t) Words;

static void add_words(Arena *arena, Words *words, const uint32_t *more, int count) {
    for (int i = 0; i < count; i++)
        VEC_PUSH(arena, words, more[i]);
}

static void add_tensor_map(Steps *steps, const TensorMap *map, Words *words) {
    const uint32_t head[] = {PTXLOOM_EXTRA_TENSOR_MAP, 3 + 3 * (uint32_t)map->rank,
                             steps_address(steps, map->tensor), (uint32_t)map->element_bytes,
                             (uint32_t)map->swizzle_bytes};
    add_words(steps->arena, words, head, COUNT_OF(head));
    for (int i = 0; i < map->rank; i++) {
        Slot extent = steps_value(steps, map->extents[i]);
        Slot stride = i ? steps_value(steps, map->stride_bytes[i]) : extent;
        add_words(steps->arena, words, (uint32_t[]){extent, stride, (uint32_t)map->box[i]}, 3);
    }
}

static const uint32_t *add_extras(Steps *steps, const Entry *entry) {
    Words words = {0};
    FOR_EACH (const TensorMap, map, entry->tensor_maps)
        add_tensor_map(steps, map, &words);
    steps->too_many |= entry->tensor_maps.count > PTXLOOM_MOST_TENSOR_MAPS;
    uint32_t cluster = entry->cluster ? (uint32_t)entry->cluster : 1;
    if (entry->persistent)
        add_words(steps->arena, &words, (uint32_t[]){PTXLOOM_EXTRA_PERSISTENT, 1, cluster}, 3);
    if (cluster > 1)
        add_words(steps->arena, &words, (uint32_t[]){PTXLOOM_EXTRA_CLUSTER, 1, cluster}, 3);
    if (entry->dependent)
        add_words(steps->arena, &words, (uint32_t[]){PTXLOOM_EXTRA_DEPENDENT, 0}, 2);
    if (words.count)
        VEC_PUSH(steps->arena, &words, 0);
    return words.items;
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

static ptxloom_plan add_plan(Steps *steps, const Plan *plan) {
    steps_begin_plan(steps);
    ptxloom_condition *guards = NEW_ARRAY(steps->arena, ptxloom_condition, plan->guards.count);
    ptxloom_plan laid_out = {
        .target = plan->target->name,
        .capability = (uint16_t)plan->target->capability,
        .last_capability = plan->target->exact ? (uint16_t)plan->target->capability : 0,
        .ptx_version = (uint16_t)plan->ptx_version,
        .begin = step_count(steps),
        .guard_count = (uint32_t)plan->guards.count,
        .guards = guards,
    };
    laid_out.when = add_condition(steps, plan->general ? NULL : plan->schedule->when,
                                  plan->schedule->when_text);
    laid_out.scratch_bytes = add_scratch(steps, &plan->schedule->program.scratch);
    laid_out.scratch_end = step_count(steps);
    FOR_EACH (const Guard, guard, plan->guards)
        *guards++ = add_condition(steps, guard->condition, guard->text);
    laid_out.guards_end = step_count(steps);
    add_entries(steps, plan, &laid_out);
    return laid_out;
}

/* Text is cut after a line where it can be. */
static ptxloom_image make_image(Arena *arena, int capability, const char *bytes, size_t length) {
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
        .version = 1,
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
    FOR_EACH (const Plan, plan, compiled->plans)
        *plans++ = add_plan(steps, plan);
    VEC_PUSH(arena, &steps->list, (ptxloom_step){0}); /* never run: C has no empty arrays */
    table.constant_count = (uint32_t)steps->constants.count;
    table.constants = steps->constants.items;
    table.slot_count = (uint32_t)steps->slot_count;
    table.steps = steps->list.items;
    return arena_copy(arena, &table, sizeof table);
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
        static const uint32_t partly_stored[] = {PTXLOOM_EXTRA_PARTLY_STORED, 0, 0};
        const Param *param = kernel->params.items[i];
        ptxloom_param *laid_out = (ptxloom_param *)&table->params[i];
        if (param->kind == PARAM_OUT && !stores_every_element(kernel, param))
            laid_out->extras = partly_stored;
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
    table->key = table_key(arena, table);
    return table;
}

ptxloom_device_info device_for_target(const Target *target) {
    ptxloom_device_info device = {
        .capability = target->capability,
        .shared_bytes = target->shared_kib * 1024,
        .ptx_version = INT_MAX,
    };
    strncpy(device.name, target->name, sizeof device.name - 1);
    return device;
}
