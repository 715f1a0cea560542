/* The larger launch has the smaller one's tensors in the corners of its own, and zeros round them.
 *
 * A dim may also be a length that a result rightly depends on, as where indices reach past it. So
 * bits are compared only in the rows for which the evaluator finds the same values at both sizes.
 */
#include "generator/testing/harness/invariance.h"

#include "generator/testing/harness/survey.h"

#define LARGEST_TENSOR ((int64_t)1 << 22)
#define MOST_WORK ((int64_t)1 << 25)

/* ---- The cases ---- */

static void add_growths(Arena *arena, const Runnable *runnable, Case from, const Param *dim,
                        Cases *cases) {
    static const int64_t growths[][2] = {{1, 1}, {2, 0}, {4, 0}, {16, 0}, {128, 0}};
    size_t bytes = sizeof(Argument) * (size_t)argument_count(runnable->compiled->kernel);
    int64_t size = from.arguments[dim->index].value.integer;
    for (int i = 0; i < COUNT_OF(growths) && size > 0 && size < LARGEST_TENSOR; i++) {
        Argument *grown = arena_copy(arena, from.arguments, bytes);
        grown[dim->index].value.integer = size * growths[i][0] + growths[i][1];
        const char *purpose = string_format(arena, "invariance to %s=%lld", dim->name,
                                            (long long)grown[dim->index].value.integer);
        if (runnable_plan(arena, runnable, grown) >= 0)
            VEC_PUSH(arena, cases, (Case){from.source, purpose, from.arguments, .grown = grown});
    }
}

/* From each written case, the first added one, and the first in which the dim is 1. */
void add_invariance_cases(Arena *arena, const Runnable *runnable, Cases *cases) {
    int count = cases->count;
    FOR_EACH (const Param *const, dim, runnable->compiled->kernel->invariant) {
        bool has_added = false, has_one = false;
        for (int i = 0; i < count; i++) {
            Case from = cases->items[i];
            bool is_one = from.arguments[(*dim)->index].value.integer == 1;
            if (from.forced || (from.purpose && has_added && (has_one || !is_one)))
                continue;
            has_added |= from.purpose != NULL;
            has_one |= is_one;
            add_growths(arena, runnable, from, *dim, cases);
        }
    }
}

/* ---- The two launches ---- */

typedef struct Side {
    Launch launch;
    const Evaluation *body;
} Side;

/* Where an element of the smaller tensor is in the larger, in row-major order. */
static int64_t index_within(const Tensor *small, const Tensor *large, int64_t index) {
    int64_t within = 0, step = 1;
    for (int i = small->shape.count - 1; i >= 0; i--) {
        within += index % small->shape.items[i] * step;
        index /= small->shape.items[i];
        step *= large->shape.items[i];
    }
    return within;
}

/* False if some tensor does not grow. */
static bool embed(const Launch *small, Launch *large) {
    for (int i = 0; i < small->count; i++) {
        const Tensor *part = &small->operands[i].tensor, *whole = &large->operands[i].tensor;
        for (int axis = 0; axis < part->shape.count; axis++) {
            if (whole->shape.items[axis] < part->shape.items[axis])
                return false;
        }
        large->arguments[i].is_null = small->arguments[i].is_null;
        for (int64_t at = 0; at < part->count; at++)
            memcpy(whole->bytes + tensor_offset(whole, index_within(part, whole, at)),
                   part->bytes + tensor_offset(part, at), (size_t)part->param->type.bytes);
    }
    return true;
}

/* Leaves `body` NULL where the host cannot say what is right. */
static const char *run_side(Side *side) {
    Launch *launch = &side->launch;
    const char *error = launch_upload(launch);
    if (!error) {
        const Evaluation *body = evaluate(launch->arena, launch->runnable->compiled->kernel,
                                          &launch->plan->schedule->program, launch->arguments,
                                          &(EvaluationOptions){.work_limit = MOST_WORK});
        side->body = body->status == EVALUATION_DONE && !body->assertion.text ? body : NULL;
    }
    error = error || !side->body ? error : launch_run(launch, false);
    launch_release(launch);
    return error;
}

/* ---- Comparing them ---- */

typedef struct Tally {
    int64_t compared;
    const char *unequal; /* the first element whose value itself depends on the dim */
} Tally;

static bool have_same_value(ScalarType type, const Outcome *a, const Outcome *b) {
    const Number *x = &a->number, *y = &b->number;
    if (a->next || b->next || number_is_anything(type, x) || !type_is_float(type))
        return !a->next && !b->next && x->value.integer == y->value.integer &&
               !number_is_anything(type, x);
    return x->value.integer == y->value.integer ||
           (!signbit(x->value.real) == !signbit(y->value.real) &&
            fabs(x->value.real - y->value.real) <=
                (type == TYPE_F64 ? 1 : 0x1p-16) * (x->high.real - x->low.real));
}

/* Compares the row of elements that starts at `first`. */
static const char *compare_row(const Side sides[2], int param, int64_t first, const Leaves *leaves,
                               Tally *tally) {
    Arena *arena = sides[0].launch.arena;
    const Operand *operands[] = {&sides[0].launch.operands[param],
                                 &sides[1].launch.operands[param]};
    const Tensor *small = &operands[0]->tensor, *large = &operands[1]->tensor;
    const char *error = NULL;
    int64_t count = 0;
    for (int64_t i = 0; i < VEC_LAST(small->shape) * leaves->count; i++) {
        const Leaf *leaf = &leaves->items[i % leaves->count];
        int64_t index = first + i / leaves->count;
        int64_t offsets[] = {tensor_offset(small, index) + leaf->offset,
                             tensor_offset(large, index_within(small, large, index)) +
                                 leaf->offset};
        Outcome outcomes[2];
        Constant values[2];
        bool stored = true;
        for (int side = 0; side < 2; side++) {
            stored &= evaluation_outcome(sides[side].body, small->param, offsets[side], leaf->type,
                                         &outcomes[side]);
            values[side] = scalar_at(leaf->type, operands[side]->result, offsets[side]);
        }
        if (!stored)
            continue;
        bool same = have_same_value(leaf->type, &outcomes[0], &outcomes[1]);
        if (!error && values[0].integer != values[1].integer &&
            !(type_is_float(leaf->type) && isnan(values[0].real) && isnan(values[1].real)))
            error = string_format(arena, "%s%s is %s, but %s at the larger size",
                                  tensor_element_name(arena, small, index), leaf->path,
                                  constant_text(arena, leaf->type, values[0]),
                                  constant_text(arena, leaf->type, values[1]));
        if (!same) {
            tally->unequal = tally->unequal ? tally->unequal : error;
            return NULL;
        }
        count++;
    }
    tally->compared += count;
    return error;
}

/* Whether a launch's tensors simply have more rows or columns than another's, and hold no indices
 * that could reach those. */
static bool only_extends(const Side sides[2]) {
    const Launch *small = &sides[0].launch, *large = &sides[1].launch;
    const Kernel *kernel = small->runnable->compiled->kernel;
    Survey survey = survey_program(small->arena, kernel, &small->plan->schedule->program);
    for (int i = 0; i < small->count; i++) {
        const Tensor *tensor = &small->operands[i].tensor;
        for (int axis = 0; axis < tensor->shape.count; axis++) {
            if (survey.steers[i] ||
                (tensor->shape.items[axis] != large->operands[i].tensor.shape.items[axis] &&
                 tensor->param->shape.items[axis]->kind != EXPR_PARAM))
                return false;
        }
    }
    return true;
}

static const char *compare_sides(const Side sides[2], Trial *trial) {
    const Launch *small = &sides[0].launch;
    Tally tally = {0};
    for (int i = 0; i < small->count; i++) {
        const Tensor *tensor = &small->operands[i].tensor;
        if (!small->operands[i].owner || tensor->param->kind == PARAM_IN)
            continue;
        Leaves leaves = element_leaves(small->arena, tensor->param->type);
        for (int64_t first = 0; first < tensor->count; first += VEC_LAST(tensor->shape)) {
            const char *error = compare_row(sides, i, first, &leaves, &tally);
            if (error)
                return error;
        }
    }
    trial->compared = tally.compared;
    trial->depends_on_dim = tally.unequal && only_extends(sides);
    if (trial->depends_on_dim)
        return tally.unequal;
    trial->verdict = tally.compared ? VERDICT_PASSED : VERDICT_SKIPPED;
    return NULL;
}

Trial run_grown(Arena *arena, const Runnable *runnable, const Case *test, uint64_t seed) {
    Trial trial = {VERDICT_SKIPPED,
                   .message = "the two sizes have no results that can be compared"};
    Side sides[2] = {{.body = NULL}, {.body = NULL}};
    if (launch_prepare(&sides[0].launch, arena, runnable, test->arguments, LARGEST_TENSOR) ||
        launch_prepare(&sides[1].launch, arena, runnable, test->grown, LARGEST_TENSOR) ||
        fill_tensors(&sides[0].launch, test, seed) || !embed(&sides[0].launch, &sides[1].launch))
        return trial;
    const char *error = run_side(&sides[0]);
    error = error || !sides[0].body ? error : run_side(&sides[1]);
    trial.plan = sides[0].launch.plan;
    if (!error && sides[1].body) {
        error = compare_sides(sides, &trial);
        trial.hint = trial.depends_on_dim ? "`invariant` says that the bits stay the same, but "
                                            "here the value itself depends on the dim"
                                          : "`invariant` says that the bits stay the same, so the "
                                            "order of a sum may not depend on the dim";
    }
    if (error) {
        trial.verdict = VERDICT_FAILED;
        trial.message = error;
    }
    return trial;
}
