/* A seeded stream of numbers (SplitMix64), the same on every host. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_RANDOM_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_RANDOM_H

#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* From 0 up to `count`, which is left out and must be positive. */
static inline int random_below(Random *random, int count) {
    return (int)(random_bits(random) % (uint64_t)count);
}

/* From 0 up to 1, which is left out. */
static inline double random_fraction(Random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

#endif
