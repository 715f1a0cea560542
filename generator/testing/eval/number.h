/* The evaluator's values. A Number is what the spec gives in f64, and round it the interval of all
 * that a right kernel may give instead. That interval is a test's tolerance.
 *
 * Loading the f32 0.1 gives an exact number: all three members are equal. Multiplying it by 3
 * widens it by a rounding error. Casting that to f16 rounds both ends, which nearly always makes it
 * exact again; where it does not, the kernel may have rounded either way. Integers are exact until
 * they come from such a float, as a comparison of two overlapping intervals does: it is [0, 1].
 *
 * A float that is surely NaN has NaN in all three members. The interval [-inf, inf] stands for
 * anything at all, NaN included. */
#ifndef PTXLOOM_GENERATOR_TESTING_EVAL_NUMBER_H
#define PTXLOOM_GENERATOR_TESTING_EVAL_NUMBER_H

#include "generator/support/operation.h"

#include <math.h>

typedef struct Number {
    Constant value, low, high;
} Number;

static inline Number number_exact(Constant value) {
    return (Number){value, value, value};
}

static inline Number integer_exact(int64_t value) {
    return number_exact((Constant){.integer = value});
}

static inline Number real_exact(double value) {
    return number_exact((Constant){.real = value});
}

static inline Number real_between(double value, double low, double high) {
    return (Number){{.real = value}, {.real = low}, {.real = high}};
}

static inline bool integer_is_exact(const Number *number) {
    return number->low.integer == number->high.integer;
}

static inline bool real_is_exact(const Number *number) {
    return !(number->low.real < number->high.real);
}

static inline bool real_is_anything(const Number *number) {
    return number->low.real == -INFINITY && number->high.real == INFINITY;
}

static inline bool real_is_finite(const Number *number) {
    return isfinite(number->low.real) && isfinite(number->high.real);
}

static inline bool number_is_exact(ScalarType type, const Number *number) {
    return type_is_float(type) ? real_is_exact(number) : integer_is_exact(number);
}

static inline bool integer_less(ScalarType type, int64_t a, int64_t b) {
    return type == TYPE_U64 ? (uint64_t)a < (uint64_t)b : a < b;
}

/* The low bits of `bits`, extended by the type's sign. */
static inline int64_t integer_wrap(ScalarType type, uint64_t bits) {
    uint64_t sign = (uint64_t)1 << (type_bits(type) - 1), kept = bits & (2 * sign - 1);
    return (int64_t)(type_is_signed(type) ? (kept ^ sign) - sign : kept);
}

/* Any value of the type; `value` is the one to go on with. */
Number number_anything(ScalarType type, Constant value);
bool number_is_anything(ScalarType type, const Number *number);

/* Either of two numbers, going on with the first. */
Number number_either(ScalarType type, const Number *first, const Number *second);

/* Whether some value lies in both. */
bool numbers_overlap(ScalarType type, const Number *a, const Number *b);

/* A scalar in little-endian memory, and back. Writing rounds a float and wraps an integer. */
Constant scalar_read(ScalarType type, const void *bytes);
void scalar_write(ScalarType type, Constant value, void *bytes);

/* The same at an offset. A 4-bit scalar is the low half of its byte, which it has to itself but in
 * a record; there, an offset with this bit stands for the high half. */
#define HIGH_HALF ((int64_t)1 << 60)
Constant scalar_at(ScalarType type, const uint8_t *bytes, int64_t offset);
void scalar_put(ScalarType type, Constant value, uint8_t *bytes, int64_t offset);

/* Whether two tensors have the same bits in a scalar. */
bool same_scalar(ScalarType type, const uint8_t *a, const uint8_t *b, int64_t offset);

/* The roundings to a narrower float type that some values have been through. */
typedef struct Narrowing {
    double epsilon;  /* of the coarsest such type, or 0 */
    int depth;       /* how many there were, one after another */
    bool in_atomics; /* some are those of atomic additions, whose intervals allow for them all */
} Narrowing;

/* More in a row than this are taken to be a loop's, whose errors build up. */
enum { FEW_NARROWINGS = 8 };

static inline Narrowing narrowing_either(Narrowing a, Narrowing b) {
    return (Narrowing){a.epsilon > b.epsilon ? a.epsilon : b.epsilon,
                       a.depth > b.depth ? a.depth : b.depth, a.in_atomics || b.in_atomics};
}

/* What is known of how a whole tile of values came about, where that bears on their errors. */
typedef struct Origin {
    bool computed;      /* not simply loaded, so that the sign of a zero is unspecified */
    int narrow_factors; /* a product of two narrow floats may be summed by the tensor cores */
    int fp8_factors;
    bool overflows; /* a product that may be too large for its type, unless it is fused */
    double drift;   /* of a sum: the relative error in a value that it is started from */
    double waived; /* of a sum that is exact since its terms are whole: its error if they weren't */
    Narrowing narrowing;
} Origin;

/* One operation, as it is applied to each element of a tile. */
typedef struct Arithmetic {
    Operation operation;
    ScalarType type, operand_types[3];
    Origin origins[3];
    bool forgiving; /* a cast to a narrow float is an error to allow for, not part of the result */
    /* The largest finite magnitude of each factor of a product, or that a forgiving cast has met.
     */
    double largest[2];
} Arithmetic;

Origin arithmetic_origin(const Arithmetic *arithmetic);

/* Operands that the operation lacks are ignored. */
typedef Number Operator(const Arithmetic *arithmetic, const Number *a, const Number *b,
                        const Number *c);
Operator *arithmetic_operator(const Arithmetic *arithmetic);

/* The operators that it chooses among. */
Operator integer_operate, real_add, real_multiply, real_compare, real_function, number_cast,
    number_bits, real_fused, integer_byte_perm, integer_random;

/* The distance from 1 to the next value of a float type, and the least value above 0. */
double real_epsilon(ScalarType type);
double real_tiniest(ScalarType type);

/* Whether adding something of this size could bring back into range a product that overflows. */
static inline bool real_is_vast(ScalarType type, double size) {
    return size >= (type == TYPE_F64 ? 0x1p969 : 0x1p102);
}

/* Whether a cast from one type to the other is between floats, and keeps every value. */
static inline bool real_promotes(ScalarType from, ScalarType to) {
    return type_is_float(from) && to >= TYPE_F32 && to >= from;
}

/* The nearest value of a float type. */
double real_round(ScalarType type, double value);

/* `number` with its ends moved out by `error`, and overflowing where the type does. */
Number real_widen(ScalarType type, Number number, double error);

#endif
