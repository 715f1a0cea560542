/* Layouts that suit an access to a tensor: a load, store or atomic. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_COALESCE_H
#define PTXLOOM_GENERATOR_ANALYSIS_COALESCE_H

#include "generator/ir/unit.h"

/* Its bits, from the one that moves least in memory. */
Bits bits_by_stride(Unit *unit, const Value *access);

/* Whether runs of 16 positions or more share an element, as they do a scale. */
bool repeats_much(const Value *load);
/* A vector in each thread, and neighbouring lanes on neighbouring vectors. Where the tile is small,
 * the vectors are narrowed to keep all threads busy, unless `keep_wide`. */
Layout coalesced_layout(Unit *unit, const Value *access, bool keep_wide);

/* The same for a load that is combined with one of `widest` bytes an element: a thread takes only
 * as many elements as make one vector of that. */
Layout coalesced_beside(Unit *unit, const Value *load, int widest);

/* The bytes that each thread moves at once in a layout. */
int vector_bytes(Unit *unit, const Value *access, const Layout *layout);

/* Whether a layout is too wasteful of memory traffic for the access, when a better one is to be
 * had. */
bool wastes_sectors(Unit *unit, const Value *access, const Layout *layout);

/* Whether each lane of a warp touches another line of the cache. */
bool scatters_lanes(const Value *access, const Layout *layout);

#endif
