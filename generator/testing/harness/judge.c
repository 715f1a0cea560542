/* A kernel's outputs are held against up to three statements of what they should be.
 *
 *  1. The body that it was compiled from. Each scalar must lie in the evaluator's interval. Only a
 *     fault in ptxloom can fail this.
 *  2. A second opinion: `reference`, or else the body under the spec's own tile sizes. It may round
 *     in other places than the kernel does, so both are evaluated forgivingly and their errors add.
 *  3. `expect`, to within the body's error.
 *
 * A case's `tolerance` takes the place of all those errors. */
#include "generator/testing/harness/trial.h"

/* The smaller added cases show well enough whether a spec agrees with itself. */
enum { RETILED_WORK = 1 << 21, REFERENCE_WORK = 1 << 24 };

typedef struct Judge {
    const Launch *launch;
    const Case *test;
    const Evaluation *body;  /* or NULL if it could not be evaluated */
    const Evaluation *other; /* what the outputs are compared with, unless that is `expected` */
    const Tensor *expected;
    const char *source; /* that, in words */
    bool first_opinion;
    bool has_tolerance;
    Trial *trial;
} Judge;

/* One scalar of an output. */
typedef struct Spot {
    const Tensor *tensor;
    int64_t index, offset;
    const Leaf *leaf;
    const uint8_t *bytes; /* the kernel's */
} Spot;

static double as_real(ScalarType type, Constant value) {
    if (type_is_float(type))
        return value.real;
    return type == TYPE_U64 ? (double)(uint64_t)value.integer : (double)value.integer;
}

/* The body's outcome that the kernel gave, if it bounds anything. */
static bool find_in_body(const Judge *judge, const Spot *spot, const Number *actual,
                         Number *found) {
    ScalarType type = spot->leaf->type;
    Outcome first;
    if (!judge->body ||
        !evaluation_outcome(judge->body, spot->tensor->param, spot->offset, type, &first))
        return false;
    for (const Outcome *outcome = &first; outcome; outcome = outcome->next) {
        *found = outcome->number;
        if (numbers_overlap(type, found, actual) &&
            (type == TYPE_BOOL || !number_is_anything(type, found)))
            return true;
    }
    return false;
}

/* `wanted`, with room for all that the kernel may rightly differ by. */
static Number with_allowance(const Judge *judge, const Spot *spot, const Number *actual,
                             Number wanted) {
    ScalarType type = spot->leaf->type;
    Number body;
    if (judge->first_opinion)
        return wanted;
    bool bounded = find_in_body(judge, spot, actual, &body);
    if (!type_is_float(type))
        return bounded && !judge->expected && numbers_overlap(type, &body, &wanted)
                   ? number_either(type, &wanted, &body)
                   : wanted;
    if (bounded && !judge->expected && numbers_overlap(type, &body, &wanted))
        return number_either(type, &wanted, &body);
    if (!judge->expected || !isfinite(wanted.value.real))
        return wanted;
    /* Someone wrote it down in decimal, or worked it out with roundings of their own. */
    double error = (type >= TYPE_F32 ? 8 : 1) * real_epsilon(type) * fabs(wanted.value.real);
    if (bounded && isfinite(body.high.real - body.low.real))
        error += body.high.real - body.low.real;
    return real_between(wanted.value.real, wanted.low.real - error, wanted.high.real + error);
}

static bool within_tolerance(const Judge *judge, ScalarType type, Constant actual,
                             Constant wanted) {
    double a = as_real(type, actual), b = as_real(type, wanted),
           tolerance = judge->test->source->tolerance;
    if (!type_is_float(type))
        return actual.integer == wanted.integer || (tolerance >= 1 && fabs(a - b) <= tolerance);
    return a == b || (isnan(a) && isnan(b)) ||
           (isfinite(b) && fabs(a - b) <= tolerance * fmax(1, fabs(b)));
}

static bool accepts(const Judge *judge, const Spot *spot, const Number *actual, Number wanted) {
    ScalarType type = spot->leaf->type;
    if (judge->has_tolerance) {
        if (within_tolerance(judge, type, actual->value, wanted.value))
            return true;
        /* An added case has longer sums than the tolerance was chosen for. */
        if (!judge->test->purpose && !number_is_anything(type, &wanted))
            return false;
    }
    if (numbers_overlap(type, &wanted, actual))
        return true;
    wanted = with_allowance(judge, spot, actual, wanted);
    return numbers_overlap(type, &wanted, actual);
}

static const char *describe(const Judge *judge, const Spot *spot, const Outcome *wanted,
                            bool stored) {
    Arena *arena = judge->launch->arena;
    ScalarType type = spot->leaf->type;
    Number actual = number_exact(scalar_read(type, spot->bytes));
    Number room = with_allowance(judge, spot, &actual, wanted->number);
    Text text = {.arena = arena};
    text_printf(&text, "%s%s is %s, but %s %s %s",
                tensor_element_name(arena, spot->tensor, spot->index), spot->leaf->path,
                constant_text(arena, type, actual.value), judge->source,
                stored ? "gives" : "leaves it at", constant_text(arena, type, room.value));
    if (stored && judge->has_tolerance)
        text_printf(&text, " (the tolerance is %g)", judge->test->source->tolerance);
    else if (stored && !number_is_exact(type, &room))
        text_printf(&text, " (rounding allows %s to %s)", constant_text(arena, type, room.low),
                    constant_text(arena, type, room.high));
    if (wanted->next)
        text_append(&text, ", or another of the values that are stored there");
    if (stored &&
        memcmp(spot->bytes, spot->tensor->bytes + spot->offset, (size_t)type_bytes(type)) == 0)
        text_append(&text, "; it is as it was before the launch");
    return text_string(&text);
}

static bool spot_is_right(const Judge *judge, const Spot *spot, Outcome *wanted, bool *stored) {
    ScalarType type = spot->leaf->type;
    Number actual = number_exact(scalar_read(type, spot->bytes));
    if (judge->expected)
        *wanted =
            (Outcome){number_exact(scalar_read(type, judge->expected->bytes + spot->offset)), NULL};
    *stored = judge->expected ||
              evaluation_outcome(judge->other, spot->tensor->param, spot->offset, type, wanted);
    if (judge->first_opinion && !*stored)
        return memcmp(spot->bytes, spot->tensor->bytes + spot->offset, (size_t)type_bytes(type)) ==
               0;
    if (judge->first_opinion) {
        judge->trial->compared++;
        judge->trial->unchecked += number_is_anything(type, &wanted->number);
    }
    for (const Outcome *outcome = wanted; outcome; outcome = outcome->next)
        if (accepts(judge, spot, &actual, outcome->number))
            return true;
    return false;
}

/* Gives NULL, or describes the first scalar that is wrong. */
static const char *compare_tensor(const Judge *judge, const Operand *operand) {
    Arena *arena = judge->launch->arena;
    const Tensor *tensor = &operand->tensor;
    Leaves leaves = element_leaves(arena, tensor->param->type);
    const char *first = NULL;
    long long wrong = 0;
    for (int64_t index = 0; index < tensor->count; index++) {
        int64_t start = tensor_offset(tensor, index);
        FOR_EACH (const Leaf, leaf, leaves) {
            Spot spot = {tensor, index, start + leaf->offset, leaf,
                         operand->owner->result + start + leaf->offset};
            Outcome wanted;
            bool stored;
            if (!spot_is_right(judge, &spot, &wanted, &stored) && !wrong++)
                first = describe(judge, &spot, &wanted, stored);
        }
    }
    return first ? string_format(arena, "%s; %lld of %lld values in %s differ", first, wrong,
                                 (long long)tensor->count * leaves.count, tensor->param->name)
                 : NULL;
}

static bool is_output(const Operand *operand) {
    return operand->tensor.param && operand->tensor.param->kind != PARAM_IN;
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

static bool same_tiles(const Row *a, const Row *b) {
    for (int i = 0; i < a->tiles.count; i++)
        if (a->tiles.items[i].size != b->tiles.items[i].size)
            return false;
    return true;
}

static const char *compare_with_second_opinion(Judge judge, const Kernel *written,
                                               EvaluationOptions options) {
    const Launch *launch = judge.launch;
    const Row *row = launch->plan->row, *plain = &VEC_LAST(written->rows);
    bool checked = judge.test->purpose && judge.body; /* an added case may do without this */
    bool costly =
        checked && judge.body->work > (written->reference ? REFERENCE_WORK : RETILED_WORK);
    if (judge.test->aliased || (checked && judge.test->shift) || costly ||
        (!written->reference && same_tiles(row, plain)))
        return NULL;
    options.forgiving = true;
    options.work_limit *= 2;
    judge.source = written->reference ? "`reference`" : "`body` with the last row's tiles";
    judge.other =
        evaluate(launch->arena, written, written->reference ? written->reference : &plain->program,
                 launch->arguments, &options);
    if (judge.other->status != EVALUATION_DONE) {
        judge.trial->verdict =
            written->reference && !checked ? VERDICT_SKIPPED : judge.trial->verdict;
        judge.trial->message = evaluation_obstacle(launch->arena, judge.other);
        return NULL;
    }
    judge.trial->verdict = VERDICT_PASSED;
    const char *error = compare_outputs(&judge);
    if (!error || !judge.body)
        return error;
    const Evaluation *forgiven = evaluate(launch->arena, launch->runnable->compiled->kernel,
                                          &row->program, launch->arguments, &options);
    judge.body = forgiven->status == EVALUATION_DONE ? forgiven : judge.body;
    error = compare_outputs(&judge);
    if (error)
        judge.trial->hint =
            written->reference
                ? "the kernel does what its body says, so `reference` says something else"
                : "a tile size may change a result only by rounding";
    return error;
}

void judge_launch(const Launch *launch, const Kernel *written, const Case *test,
                  const Evaluation *body, const EvaluationOptions *options, Trial *trial) {
    bool evaluated = body->status == EVALUATION_DONE;
    Judge judge = {launch,
                   test,
                   evaluated ? body : NULL,
                   body,
                   NULL,
                   "`body`",
                   true,
                   test->source && test->source->has_tolerance,
                   trial};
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
