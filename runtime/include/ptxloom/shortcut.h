/* A compiled launch stub is a launch table's checks and steps as straight-line C, which is several
 * times as fast as interpreting them. It declines a launch that must be refused, and one whose
 * strided tensors are not plainly apart; the runtime then interprets the table, which alone decides
 * those and reports errors. A table means the same without a stub.
 *
 * Below it is the arithmetic that stubs share with the interpreter. Generated files call it, so no
 * function here will change its meaning. Programs need not include this header. */
#ifndef PTXLOOM_SHORTCUT_H
#define PTXLOOM_SHORTCUT_H

#include <ptxloom/table.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kernel with more slots has no stub. */
enum { PTXLOOM_SHORTCUT_SLOTS = 1024 };

/* A kernel's `extras` may point at the start of one. */
typedef struct ptxloom_shortcut {
    uint32_t extras[3]; /* PTXLOOM_EXTRA_LAUNCH_STUB, 0, 0 */
    /* Returns the plan, having filled the slots that it and its entries name; or -1 to decline. */
    int (*prepare)(const ptxloom_argument *arguments, const ptxloom_device_info *device,
                   uint64_t scratch, volatile uint64_t *slots);
} ptxloom_shortcut;

/* An operation on floats, a conversion, or a division. These are not inline, so the flags that a
 * generated file is compiled with cannot change how floats round. */
PTXLOOM_API uint64_t ptxloom_operate(unsigned operation, uint64_t a, uint64_t b);

#ifdef __GNUC__
#define PTXLOOM_INLINE static inline __attribute__((always_inline, unused))
#define PTXLOOM_RARELY(condition) __builtin_expect(!!(condition), 0)
typedef uint64_t ptxloom_slot __attribute__((unused));
#else
#define PTXLOOM_INLINE static inline
#define PTXLOOM_RARELY(condition) (condition)
typedef uint64_t ptxloom_slot;
#endif

PTXLOOM_INLINE bool ptxloom_capability_fits(const ptxloom_device_info *device,
                                            const ptxloom_plan *plan) {
    return device->capability >= plan->capability &&
           (!plan->last_capability || device->capability <= plan->last_capability);
}

PTXLOOM_INLINE bool ptxloom_device_runs(const ptxloom_device_info *device,
                                        const ptxloom_plan *plan) {
    return ptxloom_capability_fits(device, plan) && device->ptx_version >= plan->ptx_version &&
           (uint32_t)device->shared_bytes >= plan->shared_bytes;
}

/* An empty grid is never launched, so it may be of any size. */
PTXLOOM_INLINE bool ptxloom_grid_too_large(uint64_t x, uint64_t y, uint64_t z) {
    return (x >> 31 || (y | z) >> 16) && (int64_t)x > 0 && (int64_t)y > 0 && (int64_t)z > 0;
}

PTXLOOM_INLINE bool ptxloom_misplaced(uint64_t address, uint64_t alignment) {
    return !address || address & (alignment - 1);
}

PTXLOOM_INLINE bool ptxloom_overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
    return (a - b < b_bytes || b - a < a_bytes) && a_bytes && b_bytes;
}

/* ---- Signed operations on slots ---- */

PTXLOOM_INLINE bool ptxloom_equal(uint64_t a, uint64_t b) {
    return a == b;
}

PTXLOOM_INLINE bool ptxloom_less(uint64_t a, uint64_t b) {
    return (int64_t)a < (int64_t)b;
}

PTXLOOM_INLINE uint64_t ptxloom_shift_left(uint64_t a, uint64_t count) {
    return count < 64 ? a << count : 0;
}

PTXLOOM_INLINE uint64_t ptxloom_shift_right(uint64_t a, uint64_t count) {
    int64_t value = (int64_t)a;
    count = count < 64 ? count : 63;
    return (uint64_t)(value < 0 ? ~(~value >> count) : value >> count);
}

PTXLOOM_INLINE uint64_t ptxloom_ceil_shift(uint64_t a, uint64_t count) {
    return ptxloom_shift_right(a, count) + ((a & (ptxloom_shift_left(1, count) - 1)) != 0);
}

PTXLOOM_INLINE uint64_t ptxloom_extend(uint64_t a, uint64_t bits) {
    return ptxloom_shift_right(ptxloom_shift_left(a, 64 - bits), 64 - bits);
}

PTXLOOM_INLINE uint64_t ptxloom_bit_length(uint64_t a) {
#ifdef __GNUC__
    return a ? 64 - (uint64_t)__builtin_clzll(a) : 0;
#else
    return a ? 1 + ptxloom_bit_length(a >> 1) : 0;
#endif
}

/* DIV, MOD or CEIL_DIV. Most that a launch makes are trivial, and a divider is slow. */
PTXLOOM_INLINE uint64_t ptxloom_divide(unsigned operation, uint64_t a, uint64_t b) {
    if (PTXLOOM_RARELY((int64_t)a < 0 || (int64_t)b <= 0))
        return ptxloom_operate(operation, a, b);
    a += operation == PTXLOOM_OP_CEIL_DIV ? b - 1 : 0;
    uint64_t quotient = a < b ? 0 : b == 1 ? a : a >> 32 ? a / b : (uint32_t)a / (uint32_t)b;
    return operation == PTXLOOM_OP_MOD ? a - quotient * b : quotient;
}

/* These return true if the result overflows, having stored it wrapped. */

PTXLOOM_INLINE bool ptxloom_add_overflows(uint64_t a, uint64_t b, uint64_t *sum) {
#ifdef __GNUC__
    return __builtin_add_overflow((int64_t)a, (int64_t)b, (int64_t *)sum);
#else
    *sum = a + b;
    return ((a ^ *sum) & (b ^ *sum)) >> 63;
#endif
}

PTXLOOM_INLINE bool ptxloom_subtract_overflows(uint64_t a, uint64_t b, uint64_t *difference) {
#ifdef __GNUC__
    return __builtin_sub_overflow((int64_t)a, (int64_t)b, (int64_t *)difference);
#else
    *difference = a - b;
    return ((a ^ b) & (a ^ *difference)) >> 63;
#endif
}

PTXLOOM_INLINE bool ptxloom_multiply_overflows(uint64_t a, uint64_t b, uint64_t *product) {
#ifdef __GNUC__
    return __builtin_mul_overflow((int64_t)a, (int64_t)b, (int64_t *)product);
#else
    *product = a * b;
    if ((int64_t)a == -1)
        return (int64_t)b == INT64_MIN;
    return a && (int64_t)*product / (int64_t)a != (int64_t)b;
#endif
}

PTXLOOM_INLINE bool ptxloom_shift_overflows(uint64_t a, uint64_t count, uint64_t *shifted) {
    *shifted = ptxloom_shift_left(a, count);
    return ptxloom_shift_right(*shifted, count) != a;
}

/* Adds to a count of elements how far one axis of a tensor reaches. */
PTXLOOM_INLINE bool ptxloom_reach_overflows(uint64_t extent, uint64_t stride, uint64_t *elements) {
    uint64_t reach;
    return ptxloom_multiply_overflows(extent - 1, stride, &reach) ||
           ptxloom_add_overflows(*elements, reach, elements);
}

#ifdef __cplusplus
}
#endif

#endif
