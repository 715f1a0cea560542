/* The error of a sum of n terms has two parts.
 *
 * Roundings to nearest mostly cancel, so they are allowed sqrt(n) times what one can cost. The
 * textbook bound, with n in place of that, would hide a dropped term once n is a few thousand.
 *
 * Some errors do not cancel: the tensor cores truncate, and adding one value again and again rounds
 * the same way each time. Those are allowed in full, but against the largest running sum, which for
 * terms of mixed sign is far smaller than the sum of their magnitudes. The tensor cores align a
 * subnormal factor as if it were the least normal number, so they may truncate against more. */
#include "generator/testing/eval/total.h"

/* The tensor cores keep 13 bits of an fp8 sum, and hand it on after this many terms. */
#define FP8_EPSILON 0x1p-13
#define FP8_TERMS 128.0

void total_add(Total *total, const Number *term) {
    double size = -term->low.real > term->high.real ? -term->low.real : term->high.real;
    total->value += term->value.real;
    total->low += term->low.real;
    total->high += term->high.real;
    total->size += isfinite(size) ? size : 0;
    total->rounds = total->rounds || !real_is_exact(term) || size != floor(size);
}

/* In f64 the host's own sum errs as much as the kernel's. */
static double unit(const Summation *summation) {
    return real_epsilon(summation->type) * (summation->type == TYPE_F64 ? 2 : 1);
}

static bool is_fp8(const Summation *summation) {
    return summation->type == TYPE_F32 && summation->origin.fp8_factors >= 2;
}

static double cancelling_error(const Summation *summation) {
    double roundings = fmin(summation->terms, 2 * sqrt(summation->terms));
    if (summation->origin.narrow_factors >= 2)
        roundings += 2; /* aligning terms to the largest loses bits of each */
    return roundings * unit(summation) + (is_fp8(summation) ? 4 * FP8_EPSILON : 0);
}

static double lasting_error(const Summation *summation, double fp8_terms) {
    bool truncates = summation->origin.narrow_factors >= 2;
    double error = (truncates ? summation->terms / 2 : summation->steps / 4) * unit(summation);
    if (is_fp8(summation))
        error += FP8_EPSILON * fmin(summation->terms, summation->fast_fp8 ? INFINITY : fp8_terms);
    return error;
}

double summation_drift(const Summation *summation) {
    return cancelling_error(summation) + lasting_error(summation, FP8_TERMS / 8);
}

double total_error(const Total *total, const Summation *summation) {
    double aligned = total->size > 0 ? summation->aligned : 0;
    return cancelling_error(summation) * total->size +
           lasting_error(summation, FP8_TERMS) * fmax(total->peak, aligned) +
           (total->size > 0 ? summation->terms * real_tiniest(summation->type) : 0);
}

Number total_finish(const Total *total, const Summation *summation) {
    ScalarType type = summation->type;
    Number sum = real_between(total->value, total->low, total->high);
    if (summation->scaled_by_infinity && isnan(total->value))
        return number_anything(type, sum.value);
    if (summation->overflows &&
        (isnan(total->value) || (isinf(total->value) && real_is_vast(type, total->size))))
        return number_anything(type, sum.value);
    if (isnan(total->low) && isnan(total->high) && isnan(total->value))
        return sum;
    if (isnan(total->low) || isnan(total->high) || real_round(type, total->size) == INFINITY)
        return number_anything(type, sum.value);
    if (!total->rounds && total->size * (is_fp8(summation) ? FP8_EPSILON : unit(summation)) < 1)
        return sum;
    return real_widen(type, sum, total_error(total, summation));
}
