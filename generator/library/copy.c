#include "generator/library/copy.h"

#include "base/text.h"

#define COPY(items, count) \
    ((count) != 0 ? arena_copy(arena, items, (size_t)(count) * sizeof *(items)) : NULL)

const char *copy_optional(Arena *arena, const char *string) {
    return string ? string_copy(arena, string) : NULL;
}

static const uint32_t *copy_extras(Arena *arena, const uint32_t *extras) {
    const uint32_t *end = extras;
    while (end && *end)
        end = ptxloom_next_extra(end);
    return extras ? COPY(extras, end + 1 - extras) : NULL;
}

static const ptxloom_condition *copy_conditions(Arena *arena, const ptxloom_condition *conditions,
                                                uint32_t count) {
    ptxloom_condition *copies = COPY(conditions, count);
    for (uint32_t i = 0; i < count; i++)
        copies[i].text = copy_optional(arena, copies[i].text);
    return copies;
}

static void copy_param(Arena *arena, ptxloom_param *param) {
    param->name = string_copy(arena, param->name);
    param->declaration = copy_optional(arena, param->declaration);
    param->shape = COPY(param->shape, 2 * param->rank);
    param->split_refusal = copy_optional(arena, param->split_refusal);
    param->extras = copy_extras(arena, param->extras);
}

static void copy_entry(Arena *arena, ptxloom_entry *entry) {
    entry->name = string_copy(arena, entry->name);
    entry->arguments = COPY(entry->arguments, entry->argument_count);
    entry->extras = copy_extras(arena, entry->extras);
}

static void copy_image(Arena *arena, ptxloom_image *image) {
    ptxloom_chunk *chunks = COPY(image->chunks, image->chunk_count);
    for (uint32_t i = 0; i < image->chunk_count; i++)
        chunks[i].bytes = COPY(chunks[i].bytes, chunks[i].length);
    image->chunks = chunks;
}

static void copy_plan(Arena *arena, ptxloom_plan *plan) {
    ptxloom_entry *entries = COPY(plan->entries, plan->entry_count);
    for (uint32_t i = 0; i < plan->entry_count; i++)
        copy_entry(arena, &entries[i]);
    ptxloom_image *images = COPY(plan->images, plan->image_count);
    for (uint32_t i = 0; i < plan->image_count; i++)
        copy_image(arena, &images[i]);
    plan->entries = entries;
    plan->images = images;
    plan->when.text = copy_optional(arena, plan->when.text);
    plan->guards = copy_conditions(arena, plan->guards, plan->guard_count);
    plan->extras = copy_extras(arena, plan->extras);
}

const ptxloom_kernel *copy_table(Arena *arena, const ptxloom_kernel *table) {
    ptxloom_param *params = COPY(table->params, table->param_count);
    for (uint32_t i = 0; i < table->param_count; i++)
        copy_param(arena, &params[i]);
    ptxloom_plan *plans = COPY(table->plans, table->plan_count);
    for (uint32_t i = 0; i < table->plan_count; i++)
        copy_plan(arena, &plans[i]);
    ptxloom_kernel *copy = arena_copy(arena, table, sizeof *table);
    copy->name = string_copy(arena, table->name);
    copy->key = string_copy(arena, table->key);
    copy->state = NEW(arena, void *);
    copy->params = params;
    copy->plans = plans;
    copy->constants = COPY(table->constants, table->constant_count);
    copy->steps = COPY(table->steps, table->plans[table->plan_count - 1].end + 1);
    copy->requirements = copy_conditions(arena, table->requirements, table->requirement_count);
    return copy;
}
