/* What the `records` and `halos` passes share. Each copies a tile of a tensor to shared memory as
 * it lies, and has plain loads read it there. The copy is an ordinary op, which the scheduler may
 * later start some iterations ahead. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_MEMORY_STAGING_H
#define PTXLOOM_GENERATOR_TRANSFORMS_MEMORY_STAGING_H

#include "generator/ir/unit.h"

typedef struct Staging {
    Unit *unit;
    ValueList waiting; /* the ADDRESS of each tile that is in no region yet */
    ValueMap replacements;
} Staging;

static inline Staging begin_staging(Unit *unit) {
    return (Staging){unit, .replacements.arena = unit->graph->arena};
}

/* Stages a load in the current region, and gives its address. Its rows run along `columns`, and lie
 * `pitch` bytes apart. What is beyond that in a row is dropped. */
Value *stage_tile(Staging *staging, Value *load, AxisSet columns, int64_t pitch, const char *topic);

/* Has a load read a staged tile instead, and gives the new load. */
Value *read_staged(Staging *staging, const Value *load, Value *address, Value *offset, Value *mask,
                   const Layout *layout);

/* Replaces the loads, and puts each copy just before the op that first needs it. */
void finish_staging(Staging *staging);

#endif
