/* Tensors as the evaluator sees them: their bytes before the launch, under a cell for each scalar
 * that has been stored since. */
#ifndef PTXLOOM_GENERATOR_TESTING_EVAL_MEMORY_H
#define PTXLOOM_GENERATOR_TESTING_EVAL_MEMORY_H

#include "base/map.h"
#include "generator/testing/eval/eval.h"

/* When an access happens. Blocks and statements are counted from 1 through the whole launch. */
typedef struct Moment {
    int64_t pass_start; /* the number of the pass's first block */
    int64_t block, statement;
} Moment;

/* Loads of what another block of the same pass stores may give anything. The first evaluation of a
 * launch only finds such loads. If there are any, it is evaluated again with that knowledge, and a
 * race has an effect where a statement then stores something else than it did. */
typedef struct Races {
    Map writers;           /* of the elements that were stored after another block loaded them */
    bool found, repeating; /* in the first evaluation; that one is over */
    VEC(uint64_t) digests; /* of what each statement stored in the first evaluation */
    int64_t loads, stores; /* how many have raced; a store does so with an atomic addition */
    /* The elements that several atomics reach in no order, so that what each finds is anything.
     * NULL if no atomic looks at that. An evaluation that adds to them must be made again. */
    Map *contended;
} Races;

typedef struct Memory {
    Arena *arena;
    Races *races;
    int id;
    const uint8_t *bytes; /* NULL for scratch */
    int granule;          /* bytes for each cell */
    int64_t high_halves;  /* where the cells of those start */
    bool per_block;       /* each block has its own */
    struct Cell *cells;   /* NULL if the kernel cannot write it */
    Narrowing narrowing;  /* of all that has been stored */
    int64_t reloads;      /* how many loads have read something that was stored */
} Memory;

void memory_make_writable(Memory *memory, int64_t size, ElementType type);

Number memory_load(Memory *memory, const Moment *now, int64_t offset, ScalarType type);

/* One that is not `certain` may or may not happen. */
void memory_store(Memory *memory, const Moment *now, int64_t offset, ScalarType type,
                  const Number *value, bool certain);

/* What another position of the statement at hand has stored there, or NULL. */
const Number *memory_just_stored(const Memory *memory, const Moment *now, int64_t offset);

/* Gives what the atomic finds. */
Number memory_update(Memory *memory, const Moment *now, int64_t offset, const Statement *atomic,
                     const Number *value, bool certain);

#endif
