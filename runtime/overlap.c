/* Two positions meet when some sum of strides, each taken from 0 to `most` times, lands in a range.
 * Take the left and right halves of a matrix of 4-byte elements, 100 rows of 8, at 0 and 16:
 *
 *     left:  32 i + 4 j + (0..3)       right, counted back from its last byte:
 *                                      3199 - 32 k - 4 l - (0..3)
 *
 * They meet if 32 (i + k) + 4 (j + l) is in 3193..3199, with i + k <= 198 and j + l <= 6. A stride
 * no longer than the range just widens it, so 32 (i + k) must be in 3169..3199, which holds no
 * multiple of 32. Most views end there. Two strides that are left are settled by Euclid's
 * algorithm, and any more by trying each multiple of the largest. */
#include "runtime/overlap.h"

#include <ptxloom/shortcut.h>

/* A tensor has at most 32 dimensions. */
enum { MOST_TERMS = 64, MOST_TRIES = 1 << 16 };

typedef struct Term {
    uint64_t stride, most;
} Term;

/* Its terms are in order of rising stride, and their greatest sum is below 2^64. */
typedef struct Sum {
    Term terms[MOST_TERMS];
    int count, tries;
} Sum;

static void add_term(Sum *sum, Term term) {
    if (!term.stride || !term.most || sum->count == MOST_TERMS)
        return;
    int at = sum->count++;
    for (; at > 0 && sum->terms[at - 1].stride > term.stride; at--)
        sum->terms[at] = sum->terms[at - 1];
    sum->terms[at] = term;
}

static void add_axes(Sum *sum, const View *view, uint64_t unit) {
    const ptxloom_param *tensor = view->tensor;
    for (unsigned axis = 0; tensor && axis < tensor->rank; axis++)
        add_term(sum, (Term){view->slots[tensor->shape[tensor->rank + axis]] * unit,
                             view->slots[tensor->shape[axis]] - 1});
}

/* Rows that follow one another without a gap are one longer row. */
static void merge_terms(Sum *sum) {
    int kept = 0;
    for (int i = 0; i < sum->count; i++) {
        Term term = sum->terms[i], *into = sum->terms;
        while (into < sum->terms + kept &&
               (term.stride % into->stride || term.stride / into->stride - 1 > into->most))
            into++;
        if (into < sum->terms + kept)
            into->most += term.most * (term.stride / into->stride);
        else
            sum->terms[kept++] = term;
    }
    sum->count = kept;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Whether (step * x + start) % modulus <= width for some x up to `most`. That can first happen just
 * after the sum wraps, and which wraps do it is the same question with `step` as the modulus. */
static bool wraps_into(uint64_t step, uint64_t start, uint64_t modulus, uint64_t width,
                       uint64_t most) {
    step %= modulus;
    start %= modulus;
    if (start <= width)
        return true;
    uint64_t to_wrap = modulus - start;
    return step * most >= to_wrap &&
           wraps_into(modulus, to_wrap + width, step, width, (step * most - to_wrap) / modulus);
}

/* Whether the first `count` terms can add up to something from `low` to `high`. */
static bool reaches(Sum *sum, const Term *terms, int count, uint64_t low, uint64_t high) {
    if (!low || !count)
        return !low;
    Term top = terms[count - 1];
    uint64_t rest = 0, divisor = 0;
    for (int i = 0; i < count - 1; i++) {
        rest += terms[i].stride * terms[i].most;
        divisor = common_divisor(divisor, terms[i].stride);
    }
    uint64_t first = low > rest ? (low - rest - 1) / top.stride + 1 : 0;
    uint64_t last = high / top.stride < top.most ? high / top.stride : top.most;
    if (first > last || count == 1)
        return first <= last;
    uint64_t least_left = high - last * top.stride;
    if (!wraps_into(top.stride, least_left, divisor, high - low, last - first))
        return false;
    if (count == 2)
        return true;
    for (uint64_t times = first; times <= last && sum->tries++ < MOST_TRIES; times++) {
        uint64_t taken = times * top.stride;
        if (reaches(sum, terms, count - 1, low > taken ? low - taken : 0, high - taken))
            return true;
    }
    return false;
}

static bool can_add_up_to(Sum *sum, uint64_t low, uint64_t high) {
    merge_terms(sum);
    int first = 0;
    for (; first < sum->count && sum->terms[first].stride - 1 <= high - low; first++) {
        uint64_t reach = sum->terms[first].stride * sum->terms[first].most;
        low = low > reach ? low - reach : 0;
    }
    return reaches(sum, sum->terms + first, sum->count - first, low, high);
}

static uint64_t element_bytes(const View *view) {
    return view->tensor ? (uint64_t)view->tensor->element_bytes : view->span;
}

bool ptxloom_views_overlap(const View *a, const View *b) {
    if (!ptxloom_overlap(a->address, a->span, b->address, b->span))
        return false;
    Sum sum = {0};
    add_axes(&sum, a, element_bytes(a));
    add_axes(&sum, b, element_bytes(b));
    uint64_t high = b->address + b->span - 1 - a->address;
    uint64_t width = element_bytes(a) + element_bytes(b) - 2;
    return can_add_up_to(&sum, high > width ? high - width : 0, high);
}

/* Two positions differ along some axis of greatest stride. One is at least a step further along it,
 * and the lesser axes, each of which may differ either way, must make up for that. */
bool ptxloom_view_overlaps_itself(const View *view) {
    Sum axes = {0};
    add_axes(&axes, view, 1);
    uint64_t lesser = 0;
    for (int i = 0; i < axes.count; i++) {
        Term axis = axes.terms[i];
        if (axis.stride <= lesser) {
            Sum sum = {0};
            add_term(&sum, (Term){axis.stride, axis.most - 1});
            for (int j = 0; j < i; j++)
                add_term(&sum, (Term){axes.terms[j].stride, 2 * axes.terms[j].most});
            if (can_add_up_to(&sum, lesser - axis.stride, lesser - axis.stride))
                return true;
        }
        lesser += axis.stride * axis.most;
    }
    return false;
}
