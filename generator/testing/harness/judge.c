/* A kernel's outputs are held against up to three statements of what they should be.
 *
 *  1. The body that it was compiled from. Each scalar must lie in the evaluator's interval. Only a
 *     fault in ptxloom can fail this.
 *  2. A second opinion: `reference`, or else the body under the spec's own tile sizes. The errors
 *     of the two add. Where that is not enough, they may round to narrow types in different places.
 *     That is forgiven if two tests pass: the intervals meet once they hold each value both before
 *     and after its cast, and the results lie within one rounding at the scale of the output.
 *     A body that cancels, as E[x^2] - E[x]^2 does, has intervals that meet anything. So on data
 *     that are far from 0, the results themselves must be near a `reference` that does not cancel.
 *  3. `expect`, to within the body's error.
 *
 * A case's `tolerance` takes the place of all those errors. */
#include "generator/testing/harness/compare.h"

/* The smaller added cases show well enough whether a spec agrees with itself. */
enum { RETILED_WORK = 1 << 21, REFERENCE_WORK = 1 << 24 };

/* An output of a few sums may be small by chance. Its scale is then raised, by at most this. */
#define MOST_CANCELLATION 64.0

static bool is_output(const Operand *operand) {
    return operand->owner && operand->tensor.param->kind != PARAM_IN;
}

static const char *compare_outputs(const Judge *judge) {
    const char *error = NULL;
    for (int i = 0; !error && i < judge->launch->count; i++)
        if (is_output(&judge->launch->operands[i]))
            error = compare_tensor(judge, &judge->launch->operands[i]);
    return error;
}

static const char *compare_with_expect(Judge judge) {
    const Launch *launch = judge.launch;
    const char *error = NULL;
    judge.source = "`expect`";
    for (int i = 0; !error && !judge.test->purpose && i < launch->count; i++) {
        const TestValue *value = &judge.test->source->expected[i];
        Tensor expected = launch->operands[i].tensor;
        if (value->kind == TEST_VALUE_ABSENT)
            continue;
        tensor_allocate(launch->arena, &expected);
        judge.expected = &expected;
        judge.trial->verdict = VERDICT_PASSED;
        error = fill_from_value(launch->arena, &expected, value);
        error = error ? error : compare_tensor(&judge, &launch->operands[i]);
    }
    return error;
}

static bool same_tiles(const Schedule *a, const Schedule *b) {
    for (int i = 0; i < a->tiles.count; i++)
        if (a->tiles.items[i].size != b->tiles.items[i].size)
            return false;
    return true;
}

/* ---- Forgiving the roundings to narrow types ---- */

/* The two programs that a second opinion compares. */
typedef struct Sides {
    const Kernel *written;
    const Program *other;
    EvaluationOptions options;
} Sides;

/* Gives NULL if the casts can account for every difference. The body's usually do that alone. */
static const char *compare_forgivingly(Judge judge, Sides sides) {
    const Launch *launch = judge.launch;
    sides.options.forgiving = true;
    if (judge.body) {
        EvaluationOptions options = sides.options;
        options.distrusts_overflow = false;
        const Evaluation *body =
            evaluate(launch->arena, launch->runnable->compiled->kernel,
                     &launch->plan->schedule->program, launch->arguments, &options);
        judge.body = body->status == EVALUATION_DONE ? body : judge.body;
        if (!compare_outputs(&judge))
            return NULL;
    }
    const Evaluation *other =
        evaluate(launch->arena, sides.written, sides.other, launch->arguments, &sides.options);
    judge.other = other->status == EVALUATION_DONE ? other : judge.other;
    return compare_outputs(&judge);
}

/* How far the casts may move an output, or 0 where the intervals alone decide. They do for an index
 * and in an added case, whose sizes or data may be ill-conditioned, unless the error builds up. */
static double one_rounding(const Judge *judge, const Tensor *tensor) {
    const Evaluation *body = judge->body ? judge->body : judge->other;
    Narrowing narrowing = narrowing_either(evaluation_narrowing(body, tensor->param),
                                           evaluation_narrowing(judge->other, tensor->param));
    ElementType type = tensor->param->type;
    bool builds_up = narrowing.depth > FEW_NARROWINGS;
    if (!builds_up && (judge->test->purpose || type.record || !type_is_float(type.scalar)))
        return 0;
    double scale = largest_stored(judge->launch->arena, judge->other, tensor) *
                   fmin(fmax(body->cancellation, judge->other->cancellation), MOST_CANCELLATION);
    double rounding = narrowing.epsilon * scale / (builds_up ? 2 : 1);
    if (judge->has_tolerance)
        return fmax(rounding, judge->test->source->tolerance * fmax(scale, 1));
    return narrowing.epsilon > 0 ? fmax(rounding, real_tiniest(TYPE_F64)) : 0;
}

/* Atomic additions round as part of `body`'s own interval, so they are held to this in any case. */
static const char *compare_within_one_rounding(Judge judge, bool forgave) {
    const char *error = NULL;
    for (int i = 0; !error && i < judge.launch->count; i++) {
        const Operand *operand = &judge.launch->operands[i];
        if (!is_output(operand) ||
            !(forgave ||
              (judge.body && evaluation_narrowing(judge.body, operand->tensor.param).in_atomics)))
            continue;
        judge.forgiven = one_rounding(&judge, &operand->tensor);
        error = judge.forgiven > 0 ? compare_tensor(&judge, operand) : NULL;
    }
    return error;
}

static const char *compare_without_cancellation(const Judge *judge) {
    const char *error = NULL;
    for (int i = 0; !error && judge->body && i < judge->launch->count; i++)
        if (is_output(&judge->launch->operands[i]))
            error = find_cancellation(judge, &judge->launch->operands[i]);
    if (error)
        judge->trial->hint =
            "the body subtracts large values that are nearly equal, and rounding leaves little of "
            "their difference; subtract first, as a two-pass variance does, or if the data are "
            "never "
            "like these, give them a range, such as `x: \"random(-1, 1)\"`";
    return error;
}

static const char *compare_sides(const Judge *judge, Sides sides) {
    bool has_reference = sides.written->reference;
    const char *error = compare_outputs(judge);
    bool forgives = error && !(judge->has_tolerance && !judge->test->purpose);
    error = forgives ? compare_forgivingly(*judge, sides) : error;
    if (error) {
        if (judge->body)
            judge->trial->hint =
                has_reference ? "the kernel does what its body says, so `reference` says something "
                                "else, or a narrow type overflows or underflows in one of the two"
                              : "a tile size may change a result only by rounding";
        return error;
    }
    error = compare_within_one_rounding(*judge, forgives);
    if (error)
        judge->trial->hint =
            "the spec's narrow types lose more than one rounding of the result; keep "
            "sums in f32, or give the case a `tolerance` if that much is meant";
    else if (judge->test->data == DATA_OFFSET)
        error = compare_without_cancellation(judge);
    return error;
}

static const char *compare_with_second_opinion(Judge judge, const Kernel *written,
                                               EvaluationOptions options) {
    const Launch *launch = judge.launch;
    const Schedule *schedule = launch->plan->schedule, *last = &VEC_LAST(written->schedules);
    bool checked = judge.test->purpose && judge.body; /* an added case may do without this */
    bool costly =
        checked && judge.body->work > (written->reference ? REFERENCE_WORK : RETILED_WORK);
    if (judge.test->aliased || (checked && judge.test->shift) || costly ||
        (!written->reference &&
         (judge.test->data != DATA_USUAL ||
          (same_tiles(schedule, last) && !schedule->unsplit && !schedule->of_passes.count))))
        return NULL;
    options.counts_loads = false;
    options.distrusts_overflow = judge.test->data != DATA_USUAL;
    options.work_limit *= 2;
    Sides sides = {written,
                   written->reference ? written->reference
                   : last->unsplit    ? last->unsplit
                                      : &last->program,
                   options};
    judge.source = written->reference ? "`reference`" : "`body` with the last schedule's tiles";
    judge.other = evaluate(launch->arena, written, sides.other, launch->arguments, &options);
    if (judge.other->status != EVALUATION_DONE) {
        judge.trial->verdict =
            written->reference && !checked ? VERDICT_SKIPPED : judge.trial->verdict;
        judge.trial->message = evaluation_obstacle(launch->arena, judge.other);
        return NULL;
    }
    judge.trial->verdict = VERDICT_PASSED;
    return compare_sides(&judge, sides);
}

void judge_launch(const Launch *launch, const Kernel *written, const Case *test,
                  const Evaluation *body, const EvaluationOptions *options, Trial *trial) {
    bool evaluated = body->status == EVALUATION_DONE;
    Judge judge = {launch,
                   test,
                   evaluated ? body : NULL,
                   body,
                   .source = "`body`",
                   .first_opinion = true,
                   .has_tolerance = test->source && test->source->has_tolerance,
                   .trial = trial};
    trial->verdict = evaluated ? VERDICT_PASSED : VERDICT_SKIPPED;
    trial->message = evaluated ? NULL : evaluation_obstacle(launch->arena, body);
    const char *error = evaluated ? compare_outputs(&judge) : NULL;
    if (error && !judge.has_tolerance)
        trial->hint = "the kernel does not do what its spec says, which is a fault in ptxloom";
    judge.first_opinion = false;
    error = error ? error : compare_with_second_opinion(judge, written, *options);
    error = error ? error : compare_with_expect(judge);
    if (error) {
        trial->verdict = VERDICT_FAILED;
        trial->message = error;
    }
}
