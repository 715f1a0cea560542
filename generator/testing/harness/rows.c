/* Each row's tensors are cut out of the batched launch's, outputs included, so that what neither
 * kernel stores compares equal. The two usually agree to the bit. Where a schedule has changed the
 * order of a sum, the evaluator says how far apart they may be. */
#include "generator/testing/harness/rows.h"

#define LARGEST_TENSOR ((int64_t)1 << 28)

const Param *param_named(const Kernel *kernel, const char *name) {
    FOR_EACH (const Param *const, param, kernel->params)
        if (!strcmp((*param)->name, name))
            return *param;
    return NULL;
}

int batch_axis(const Param *tensor, const Param *batch) {
    for (int axis = 0; axis < tensor->shape.count; axis++)
        if (tensor->shape.items[axis]->kind == EXPR_PARAM &&
            tensor->shape.items[axis]->param == batch)
            return axis;
    return -1;
}

typedef struct Pair {
    const Launch *batched;
    const Param *batch;
    int64_t row;
    Launch single;
    const Evaluation *allowed; /* made when it is first needed */
} Pair;

static const Operand *batched_operand(const Pair *pair, const Param *param) {
    const Kernel *kernel = pair->batched->runnable->compiled->kernel;
    return &pair->batched->operands[param_named(kernel, param->name)->index];
}

/* The place in a batched tensor of an element of the row. */
static int64_t index_in_batch(const Pair *pair, const Tensor *whole, int64_t index) {
    int axis = batch_axis(whole->param, pair->batch);
    if (axis < 0)
        return index;
    int64_t inner = 1;
    for (int later = axis + 1; later < whole->shape.count; later++)
        inner *= whole->shape.items[later];
    return (index / inner * whole->shape.items[axis] + pair->row) * inner + index % inner;
}

static const char *cut_row(Pair *pair, Tensor *part) {
    const Tensor *whole = &batched_operand(pair, part->param)->tensor;
    int axis = batch_axis(whole->param, pair->batch);
    if (whole->count != part->count * (axis < 0 ? 1 : whole->shape.items[axis]))
        return string_format(pair->single.arena,
                             "a row of %s is not the size of the single kernel's",
                             part->param->name);
    for (int64_t i = 0; i < part->count; i++)
        memcpy(part->bytes + tensor_offset(part, i),
               whole->bytes + tensor_offset(whole, index_in_batch(pair, whole, i)),
               (size_t)part->param->type.bytes);
    return NULL;
}

static bool rounding_allows(Pair *pair, const Param *param, int64_t offset, ScalarType type,
                            Constant value) {
    const Launch *launch = &pair->single;
    const Schedule *schedule = launch->plan->schedule;
    EvaluationOptions options = {.forgiving = true, .fast_fp8 = schedule->fast_fp8};
    if (!pair->allowed)
        pair->allowed = evaluate(launch->arena, launch->runnable->compiled->kernel,
                                 &schedule->program, launch->arguments, &options);
    Number actual = number_exact(value);
    Outcome first;
    if (pair->allowed->status != EVALUATION_DONE ||
        !evaluation_outcome(pair->allowed, param, offset, type, &first))
        return false;
    for (const Outcome *outcome = &first; outcome; outcome = outcome->next)
        if (numbers_overlap(type, &outcome->number, &actual))
            return true;
    return false;
}

static const char *compare_row(Pair *pair, const Operand *part, Trial *trial) {
    Arena *arena = pair->single.arena;
    const Param *param = part->tensor.param;
    const Operand *whole = batched_operand(pair, param);
    Leaves leaves = element_leaves(arena, param->type);
    for (int64_t i = 0; i < part->tensor.count; i++) {
        int64_t index = index_in_batch(pair, &whole->tensor, i);
        FOR_EACH (const Leaf, leaf, leaves) {
            int64_t offset = tensor_offset(&part->tensor, i) + leaf->offset;
            Constant many = scalar_at(leaf->type, whole->result,
                                      tensor_offset(&whole->tensor, index) + leaf->offset);
            Constant one = scalar_at(leaf->type, part->result, offset);
            trial->compared++;
            if (many.integer == one.integer ||
                rounding_allows(pair, param, offset, leaf->type, many))
                continue;
            return string_format(arena, "%s%s is %s, but %s gives %s for that row",
                                 tensor_element_name(arena, &whole->tensor, index), leaf->path,
                                 constant_text(arena, leaf->type, many),
                                 pair->single.runnable->compiled->kernel->name,
                                 constant_text(arena, leaf->type, one));
        }
    }
    return NULL;
}

static const char *run_row(Arena *arena, Pair *pair, const Runnable *single, Trial *trial) {
    const Kernel *whole = pair->batched->runnable->compiled->kernel;
    const ParamList *params = &single->compiled->kernel->params;
    Argument *arguments = NEW_ARRAY(arena, Argument, argument_count(single->compiled->kernel));
    for (int i = 0; i < params->count; i++)
        arguments[i].value =
            pair->batched->arguments[param_named(whole, params->items[i]->name)->index].value;
    Launch *launch = &pair->single;
    const char *error = launch_prepare(launch, arena, single, arguments, LARGEST_TENSOR);
    for (int i = 0; !error && i < params->count; i++)
        if (param_is_tensor(params->items[i]))
            error = cut_row(pair, &launch->operands[i].tensor);
    for (int i = 0; !error && i < params->count; i++)
        if (pair->batched->arguments[param_named(whole, params->items[i]->name)->index].is_null)
            launch_leave_out(launch, params->items[i], false);
    error = error ? error : launch_upload(launch);
    error = error ? error : launch_run(launch, false);
    for (int i = 0; !error && i < params->count; i++)
        if (params->items[i]->kind > PARAM_IN && launch->operands[i].owner)
            error = compare_row(pair, &launch->operands[i], trial);
    launch_release(launch);
    return error;
}

Trial run_rows(Arena *arena, const Runnable *batched, const Runnable *single, const Param *batch,
               const Case *test, uint64_t seed) {
    Trial trial = {0};
    Launch launch;
    const char *error = launch_prepare(&launch, arena, batched, test->arguments, LARGEST_TENSOR);
    error = error ? error : fill_tensors(&launch, test, seed);
    error = error ? error : launch_upload(&launch);
    error = error ? error : launch_run(&launch, false);
    launch_release(&launch);
    for (int64_t row = 0; !error && row < test->arguments[batch->index].value.integer; row++) {
        Arena row_arena = {0};
        Pair pair = {&launch, batch, .row = row};
        error = run_row(&row_arena, &pair, single, &trial);
        error = error ? string_copy(arena, error) : NULL;
        arena_release(&row_arena);
    }
    trial.plan = launch.plan;
    trial.verdict = error ? VERDICT_FAILED : VERDICT_PASSED;
    trial.message = error;
    trial.hint = error ? "`parity` says that each row is the single kernel's result" : NULL;
    return trial;
}
