/* The math functions, compiled and run, against libm in long double.
 *
 * Every function is given every batch of inputs: special values in all pairs, floats of every
 * exponent, and the stretches where one function or another is hardest. The largest errors are
 * printed for docs/math.md. The program's argument, if any, is the number of rounds. */
#include "tests/unit.h"

#include <probe/functions.h>

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 8192, FUNCTIONS = 23 };

typedef long double Real;

typedef enum Measure {
    ULP,
    ULP_AND_ARGUMENT, /* in f32, 1.5 |x| ulp more are allowed */
    ANGLE,            /* up to 2^24; in f32 the unit is 2^-24 */
    TANGENT           /* ulp, up to 2^24 */
} Measure;

typedef struct Function {
    const char *name;
    Real (*of_one)(Real);
    Real (*of_two)(Real, Real);
    Measure measure;
    double single_limit, double_limit;
} Function;

static Real reciprocal_root(Real x) {
    return 1 / sqrtl(x);
}

static Real modulo(Real x, Real y) {
    Real rest = fmodl(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static const Function functions[FUNCTIONS] = {
    {"exp", expl, NULL, ULP_AND_ARGUMENT, 3, 4},
    {"exp2", exp2l, NULL, ULP, 3, 4},
    {"log", logl, NULL, ULP, 3, 4},
    {"log2", log2l, NULL, ULP, 3, 4},
    {"pow", NULL, powl, ULP, 8, 4},
    {"sqrt", sqrtl, NULL, ULP, 2, 0.501},
    {"rsqrt", reciprocal_root, NULL, ULP, 3, 4},
    {"sin", sinl, NULL, ANGLE, 4, 4},
    {"cos", cosl, NULL, ANGLE, 4, 4},
    {"tanh", tanhl, NULL, ULP, 3, 4},
    {"erf", erfl, NULL, ULP, 3, 4},
    {"%", NULL, modulo, ULP, 0.501, 0.501},
    {"log1p", log1pl, NULL, ULP, 4, 4},
    {"expm1", expm1l, NULL, ULP, 3, 4},
    {"tan", tanl, NULL, TANGENT, 6, 4},
    {"asin", asinl, NULL, ULP, 3, 4},
    {"acos", acosl, NULL, ULP, 3, 4},
    {"atan", atanl, NULL, ULP, 3, 4},
    {"atan2", NULL, atan2l, ULP, 5, 4},
    {"sinh", sinhl, NULL, ULP, 4, 4},
    {"cosh", coshl, NULL, ULP, 3, 4},
    {"erfc", erfcl, NULL, ULP, 10, 8},
    {"fast_tanh", tanhl, NULL, ULP, 8192, 4},
};

typedef struct Sweep {
    bool single;
    uint64_t seed;
    double x[BATCH], y[BATCH], results[FUNCTIONS][BATCH];
    double worst[FUNCTIONS];
} Sweep;

static int rounds = 2;

/* ---- Judging ---- */

static double error_of(const Function *function, bool single, double x, double y, double actual) {
    double least = single ? FLT_MIN : DBL_MIN;
    int digits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    Real exact = function->of_one ? function->of_one(x) : function->of_two(x, y);
    double rounded = single ? (double)(float)exact : (double)exact;
    if (isnan(exact) || isnan(actual))
        return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (function->measure == ANGLE && fabs(x) > 0x1p24)
        return fabs(actual) <= 1 ? 0 : INFINITY;
    if (function->measure == TANGENT && fabs(x) > 0x1p24)
        return 0;
    if (function->measure == ANGLE && single)
        return (double)fabsl(actual - exact) * 0x1p24;
    if (single && actual == 0 && fabsl(exact) < least)
        return 0;
    if (isinf(rounded) || isinf(actual))
        return rounded == actual ? 0 : INFINITY;
    Real unit = ldexpl(1, ilogbl(fmaxl(fabsl(exact), least)) + 1 - digits);
    double error = (double)(fabsl(actual - exact) / unit);
    return function->measure == ULP_AND_ARGUMENT && single ? error - 1.5 * fabs(x) : error;
}

static void judge(Sweep *sweep, int index, int at) {
    const Function *function = &functions[index];
    double x = sweep->x[at], y = sweep->y[at], actual = sweep->results[index][at];
    double limit = sweep->single ? function->single_limit : function->double_limit;
    double error = error_of(function, sweep->single, x, y, actual);
    for (int flushed = 1; flushed < 4 && error > limit && sweep->single; flushed++)
        error = error_of(function, true, flushed & 1 && fabs(x) < FLT_MIN ? copysign(0, x) : x,
                         flushed & 2 && fabs(y) < FLT_MIN ? copysign(0, y) : y, actual);
    if (error > limit)
        fail_msg("%s(%a, %a) gave %a, an error of %g", function->name, x, y, actual, error);
    sweep->worst[index] = fmax(sweep->worst[index], error);
}

/* ---- Running ---- */

static void succeed(ptxloom_status status) {
    if (status != PTXLOOM_OK)
        fail_msg("%s", ptxloom_last_error());
}

static void *upload(double *values, bool single) {
    float narrow[BATCH];
    for (int i = 0; single && i < BATCH; i++)
        values[i] = narrow[i] = (float)values[i];
    size_t bytes = single ? sizeof narrow : BATCH * sizeof *values;
    void *device = NULL;
    succeed(ptxloom_malloc(&device, bytes));
    succeed(ptxloom_upload(NULL, device, single ? (void *)narrow : values, bytes));
    return device;
}

static void run_batch(Sweep *sweep) {
    static float narrow[FUNCTIONS][BATCH];
    void *x = upload(sweep->x, sweep->single), *y = upload(sweep->y, sweep->single), *out = NULL;
    succeed(ptxloom_malloc(&out, sizeof sweep->results));
    if (sweep->single) {
        succeed(probe_functions_f32(NULL, x, y, out, BATCH));
        succeed(ptxloom_download(NULL, narrow, out, sizeof narrow));
    } else {
        succeed(probe_functions_f64(NULL, x, y, out, BATCH));
        succeed(ptxloom_download(NULL, sweep->results, out, sizeof sweep->results));
    }
    for (int index = 0; index < FUNCTIONS; index++) {
        for (int at = 0; at < BATCH; at++) {
            if (sweep->single)
                sweep->results[index][at] = narrow[index][at];
            judge(sweep, index, at);
        }
    }
    succeed(ptxloom_free(x));
    succeed(ptxloom_free(y));
    succeed(ptxloom_free(out));
}

/* ---- Inputs ---- */

/* From -1 to 1. */
static double uniform(Sweep *sweep) {
    sweep->seed = sweep->seed * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(int64_t)sweep->seed, -63);
}

static int exponent_range(const Sweep *sweep) {
    return sweep->single ? FLT_MAX_EXP : DBL_MAX_EXP;
}

static double any_float(Sweep *sweep) {
    double fraction = uniform(sweep);
    return ldexp(fraction, (int)(uniform(sweep) * (exponent_range(sweep) + 20)) - 20);
}

enum { STRETCHES = 9 };

static double first_operand(Sweep *sweep, int stretch) {
    double u = uniform(sweep);
    switch (stretch) {
    case 0: return any_float(sweep);
    case 1: return u;
    case 2: return 1 + u / 2;
    case 3: return 6.5 * u;
    case 4: return 1.1 * exponent_range(sweep) * u;
    case 5: return 0x1p24 * u;
    case 6: return ldexp(u, (int)(24 * uniform(sweep)));
    case 7: return 1 + ldexp(u, -(int)fabs(50 * uniform(sweep)));
    default: return (double)(roundl(ldexp(u, (int)fabs(24 * uniform(sweep)))) * acosl(0));
    }
}

/* Mostly one that spreads pow(x, y) over the type's whole range. */
static double second_operand(Sweep *sweep, double x, int index) {
    double y = 1.05 * exponent_range(sweep) * uniform(sweep) / log2(fabs(x));
    return index % 8 == 0 ? any_float(sweep) : x < 0 ? round(y) : y;
}

static void fill_with_specials(Sweep *sweep) {
    double least = sweep->single ? FLT_MIN : DBL_MIN, most = sweep->single ? FLT_MAX : DBL_MAX;
    const double sizes[] = {0, 0.5, 1, 2, 3, 2.5, 0x1p24 - 1, 1e30, least, most, INFINITY, NAN};
    int count = 2 * (int)(sizeof sizes / sizeof *sizes);
    for (int i = 0; i < BATCH; i++) {
        int a = i % count, b = i / count % count;
        sweep->x[i] = a % 2 ? -sizes[a / 2] : sizes[a / 2];
        sweep->y[i] = b % 2 ? -sizes[b / 2] : sizes[b / 2];
    }
}

static void check_type(bool single) {
    if (!single && LDBL_MANT_DIG < DBL_MANT_DIG + 8)
        skip();
    static Sweep sweep;
    memset(&sweep, 0, sizeof sweep);
    sweep.single = single;
    fill_with_specials(&sweep);
    run_batch(&sweep);
    for (int batch = 0; batch < rounds * STRETCHES; batch++) {
        for (int i = 0; i < BATCH; i++) {
            sweep.x[i] = first_operand(&sweep, batch % STRETCHES);
            sweep.y[i] = second_operand(&sweep, sweep.x[i], i);
        }
        run_batch(&sweep);
    }
    for (int index = 0; index < FUNCTIONS; index++)
        print_message("%-9s %.2f\n", functions[index].name, sweep.worst[index]);
}

TEST(f32_functions_are_within_their_limits) {
    check_type(true);
}

TEST(f64_functions_are_within_their_limits) {
    check_type(false);
}

int main(int argc, char **argv) {
    if (argc > 1)
        rounds = (int)strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_functions_are_within_their_limits),
        cmocka_unit_test(f64_functions_are_within_their_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
