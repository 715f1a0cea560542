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

/* Loads of what another block of the same pass stores may give anything. A store that comes after
 * such a load is noted here, and the launch is evaluated again with that knowledge. */
typedef struct Races {
    Map writers;
    bool found;
} Races;

typedef struct Memory {
    Arena *arena;
    Races *races;
    int id;
    const uint8_t *bytes; /* NULL for scratch */
    int granule;          /* bytes for each cell */
    struct Cell *cells;   /* NULL if the kernel cannot write it */
} Memory;

void memory_make_writable(Memory *memory, int64_t size, ElementType type);

Number memory_load(Memory *memory, const Moment *now, int64_t offset, ScalarType type);

/* One that is not `certain` may or may not happen. */
void memory_store(Memory *memory, const Moment *now, int64_t offset, ScalarType type,
                  const Number *value, bool certain);
void memory_add(Memory *memory, const Moment *now, int64_t offset, ScalarType type,
                const Number *value, bool certain);

#endif
