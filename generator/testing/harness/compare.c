/* Each scalar of an output must lie in an interval: the other side's own, with room for what the
 * body's rounding allows. */
#include "generator/testing/harness/compare.h"

/* Of an output's largest value. Ties may put fewer than one in FEW_RUINED of its scalars so far
 * off. */
#define RUINOUS_ERROR 0x1p-5
enum { FEW_RUINED = 8 };

/* An output that is all but 0, as a saturated sigmoid is, is measured against this. */
#define LEAST_SCALE 0x1p-7

/* One scalar of an output. */
typedef struct Spot {
    const Tensor *tensor;
    int64_t index, offset;
    const Leaf *leaf;
    const uint8_t *bytes; /* all of the tensor, as the kernel left it */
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

/* `wanted`, with room for one rounding. That of a narrow output is as coarse as its own type. */
static Number with_forgiveness(const Judge *judge, ScalarType type, Number wanted) {
    if (type_is_float(type))
        return real_widen(TYPE_F64, wanted,
                          fmax(judge->forgiven, real_epsilon(type) * fabs(wanted.value.real)));
    Number ends = number_anything(type, wanted.value);
    uint64_t low = (uint64_t)wanted.low.integer, below = low - (uint64_t)ends.low.integer;
    uint64_t high = (uint64_t)wanted.high.integer, above = (uint64_t)ends.high.integer - high;
    uint64_t room = (uint64_t)ceil(fmin(judge->forgiven, 0x1p63));
    wanted.low.integer = (int64_t)(low - (room < below ? room : below));
    wanted.high.integer = (int64_t)(high + (room < above ? room : above));
    return wanted;
}

/* `wanted`, with room for all that the kernel may rightly differ by. */
static Number with_allowance(const Judge *judge, const Spot *spot, const Number *actual,
                             Number wanted) {
    ScalarType type = spot->leaf->type;
    Number body;
    if (judge->first_opinion)
        return wanted;
    bool bounded = find_in_body(judge, spot, actual, &body);
    if (judge->forgiven > 0) {
        wanted = with_forgiveness(judge, type, wanted);
        bounded = bounded && !evaluation_narrowing(judge->body, spot->tensor->param).in_atomics;
    }
    if (bounded && !judge->expected && numbers_overlap(type, &body, &wanted))
        return number_either(type, &wanted, &body);
    if (!type_is_float(type) || !judge->expected || !isfinite(wanted.value.real))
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
    Number actual = number_exact(scalar_at(type, spot->bytes, spot->offset));
    Number room = with_allowance(judge, spot, &actual, wanted->number);
    Text text = {.arena = arena};
    text_printf(&text, "%s%s is %s, but %s %s %s",
                tensor_element_name(arena, spot->tensor, spot->index), spot->leaf->path,
                constant_text(arena, type, actual.value), judge->source,
                stored ? "gives" : "leaves it at", constant_text(arena, type, room.value));
    if (stored && judge->has_tolerance)
        text_printf(&text, " (the tolerance is %g)", judge->test->source->tolerance);
    else if (stored && !number_is_exact(type, &room))
        text_printf(&text, " (%s allows %s to %s)",
                    judge->forgiven > 0 ? "one rounding" : "rounding",
                    constant_text(arena, type, room.low), constant_text(arena, type, room.high));
    if (wanted->next)
        text_append(&text, ", or another of the values that are stored there");
    if (stored && same_scalar(type, spot->bytes, spot->tensor->bytes, spot->offset))
        text_append(&text, "; it is as it was before the launch");
    return text_string(&text);
}

/* A reference that scatters in a loop lets the last store win, where the body may let any. */
static bool is_among_rivals(const Judge *judge, const Spot *spot, const Number *wanted) {
    const Param *param = spot->tensor->param;
    Outcome first;
    if (judge->first_opinion || judge->expected || !judge->body ||
        !evaluation_overwrote(judge->other, param, spot->offset) ||
        !evaluation_outcome(judge->body, param, spot->offset, spot->leaf->type, &first))
        return false;
    for (const Outcome *rival = &first; first.next && rival; rival = rival->next)
        if (numbers_overlap(spot->leaf->type, &rival->number, wanted))
            return true;
    return false;
}

/* Extreme data may be too much for the reference, and an infinity has no scale to round at. */
static bool is_exempt(const Judge *judge, ScalarType type, const Number *actual,
                      const Number *wanted) {
    if (judge->first_opinion || !type_is_float(type))
        return false;
    bool finite = real_is_finite(wanted);
    if (judge->forgiven > 0)
        return !finite || !isfinite(actual->value.real);
    return !finite && judge->test->data != DATA_USUAL;
}

/* What the comparison of one tensor has found so far. */
typedef struct Tally {
    long long wrong;
    const char *first;     /* of those */
    double error, largest; /* the worst difference, and the largest finite magnitude */
} Tally;

/* A right value says nothing about accuracy where a tie or a pole lets it lie far from the
 * likeliest.
 */
static void measure(Tally *tally, ScalarType type, Constant actual, const Outcome *wanted,
                    bool right) {
    const Number *number = &wanted->number;
    double a = as_real(type, actual), b = as_real(type, number->value);
    if (right && (wanted->next || !type_is_float(type) || !isfinite(a - b) ||
                  !(number->high.real - number->low.real <= fabs(b))))
        return;
    double error = isfinite(a - b) ? fabs(a - b) : INFINITY, size = fabs(b != 0 ? b : a);
    tally->error = error > tally->error ? error : tally->error;
    tally->largest = size > tally->largest && size < INFINITY ? size : tally->largest;
}

static void compare_spot(const Judge *judge, const Spot *spot, Tally *tally) {
    ScalarType type = spot->leaf->type;
    Number actual = number_exact(scalar_at(type, spot->bytes, spot->offset));
    Outcome wanted;
    if (judge->expected)
        wanted =
            (Outcome){number_exact(scalar_at(type, judge->expected->bytes, spot->offset)), NULL};
    bool stored = judge->expected || evaluation_outcome(judge->other, spot->tensor->param,
                                                        spot->offset, type, &wanted);
    bool right = false;
    if (judge->first_opinion && !stored) {
        right = same_scalar(type, spot->bytes, spot->tensor->bytes, spot->offset);
    } else {
        for (const Outcome *outcome = &wanted; outcome && !right; outcome = outcome->next)
            right = accepts(judge, spot, &actual, outcome->number) ||
                    is_exempt(judge, type, &actual, &outcome->number);
        if (!right && stored && is_among_rivals(judge, spot, &wanted.number))
            return;
    }
    if (judge->first_opinion && stored) {
        Trial *trial = judge->trial;
        trial->compared++;
        trial->unchecked += number_is_anything(type, &wanted.number);
        trial->floats += type_is_float(type);
        trial->nans += type_is_float(type) && isnan(actual.value.real);
    }
    if (stored || !right)
        measure(tally, type, actual.value, &wanted, right);
    if (!right && !tally->wrong++)
        tally->first = describe(judge, spot, &wanted, stored);
}

const char *compare_tensor(const Judge *judge, const Operand *operand) {
    Arena *arena = judge->launch->arena;
    const Tensor *tensor = &operand->tensor;
    Leaves leaves = element_leaves(arena, tensor->param->type);
    Tally tally = {0};
    Trial before = *judge->trial;
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at)) {
        FOR_EACH (const Leaf, leaf, leaves) {
            int64_t offset = at.offset + leaf->offset;
            Spot spot = {tensor, at.index, offset, leaf, operand->owner->result};
            compare_spot(judge, &spot, &tally);
        }
    }
    int64_t nans = judge->trial->nans - before.nans;
    if (nans && nans == judge->trial->compared - before.compared)
        judge->trial->all_nan = tensor->param->name;
    double relative = tally.largest > 0 ? tally.error / tally.largest : tally.error;
    if (relative > judge->trial->worst.relative)
        judge->trial->worst =
            (WorstError){tally.error, relative, tensor->param->name, judge->source};
    return tally.wrong ? string_format(arena, "%s; %lld of %lld values in %s differ", tally.first,
                                       tally.wrong, (long long)tensor->count * leaves.count,
                                       tensor->param->name)
                       : NULL;
}

/* Whether the body has the other side's mathematics here, and the kernel is far from it. */
static bool is_ruined(const Judge *judge, const Spot *spot, const Outcome *wanted, double scale) {
    ScalarType type = spot->leaf->type;
    const Number *number = &wanted->number;
    Outcome body;
    if (!type_is_float(type) || wanted->next || !real_is_finite(number) ||
        !evaluation_outcome(judge->body, spot->tensor->param, spot->offset, type, &body))
        return false;
    Constant actual = scalar_at(type, spot->bytes, spot->offset);
    double width = number->high.real - number->low.real;
    double room = 4 * width + 2 * real_epsilon(type) * fabs(number->value.real);
    return !body.next && fabs(body.number.value.real - number->value.real) <= width &&
           !(fabs(actual.real - number->value.real) <=
             room + fmax(scale, LEAST_SCALE) * RUINOUS_ERROR) &&
           !(judge->has_tolerance && within_tolerance(judge, type, actual, number->value));
}

const char *find_cancellation(const Judge *judge, const Operand *operand) {
    Arena *arena = judge->launch->arena;
    const Tensor *tensor = &operand->tensor;
    Leaves leaves = element_leaves(arena, tensor->param->type);
    double scale = largest_stored(arena, judge->other, tensor);
    long long stored = 0, ruined = 0;
    const char *first = NULL;
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at)) {
        FOR_EACH (const Leaf, leaf, leaves) {
            Spot spot = {tensor, at.index, at.offset + leaf->offset, leaf, operand->owner->result};
            Outcome wanted;
            if (!evaluation_outcome(judge->other, tensor->param, spot.offset, leaf->type, &wanted))
                continue;
            stored++;
            if (is_ruined(judge, &spot, &wanted, scale) && !ruined++)
                first = string_format(arena, "%s%s is %s, but %s gives %s",
                                      tensor_element_name(arena, tensor, at.index), leaf->path,
                                      constant_text(arena, leaf->type,
                                                    scalar_at(leaf->type, spot.bytes, spot.offset)),
                                      judge->source,
                                      constant_text(arena, leaf->type, wanted.number.value));
        }
    }
    return ruined && ruined * FEW_RUINED >= stored
               ? string_format(arena, "%s; %lld of %lld values in %s are as far off", first, ruined,
                               stored, tensor->param->name)
               : NULL;
}

double largest_stored(Arena *arena, const Evaluation *evaluation, const Tensor *tensor) {
    Leaves leaves = element_leaves(arena, tensor->param->type);
    double largest = 0;
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at)) {
        FOR_EACH (const Leaf, leaf, leaves) {
            Outcome outcome;
            if (!evaluation_outcome(evaluation, tensor->param, at.offset + leaf->offset, leaf->type,
                                    &outcome))
                continue;
            double size = fabs(as_real(leaf->type, outcome.number.value));
            largest = size > largest && size < INFINITY ? size : largest;
        }
    }
    return largest;
}
