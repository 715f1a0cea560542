/* How many elements a set of boxes covers, each counted once. */
#ifndef PTXLOOM_GENERATOR_PERF_COVER_H
#define PTXLOOM_GENERATOR_PERF_COVER_H

#include "base/map.h"
#include "base/vec.h"

/* From `first` up to `end`, which is greater. A box is one for each dimension. */
typedef struct Side {
    int64_t first, end;
} Side;

/* Start one as `(Cover){rank, .seen.arena = arena}`. */
typedef struct Cover {
    int rank;
    Map seen;
    VEC(Side *) list;
} Cover;

void cover_add(Cover *cover, const Side *sides);

double cover_elements(Cover *cover);

#endif
