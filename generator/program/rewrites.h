/* Rewrites of a typed program that change which block does what. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_REWRITES_H
#define PTXLOOM_GENERATOR_PROGRAM_REWRITES_H

#include "generator/program/trees.h"

/* ---- cuts.c and split.c ---- */

/* What splitting a pass would do. */
typedef struct SplitOutlook {
    const Axis *axis;  /* the first that would be shared out; NULL if the pass cannot be split */
    int added_passes;  /* one for each set of reductions that needs the one before */
    bool leaves_loops; /* some long loop would still be one block's work */
} SplitOutlook;

SplitOutlook look_for_splits(Arena *arena, const Pass *pass);

/* Rewrites the passes for which the schedule gives `splits`. False if none could be. */
bool split_reductions(Arena *arena, Schedule *schedule);

/* ---- tail.c ---- */

/* Whether a schedule may give this pass `whole_tiles`. */
bool can_split_tail(Arena *arena, const Pass *pass);

/* ---- pack.c ---- */

/* Gives each block `rows` steps of the scalar axis that its only pass's grid starts with. False,
 * with nothing changed, if those cannot be worked on together. */
bool pack_rows(Arena *arena, Schedule *schedule, int rows);

#endif
