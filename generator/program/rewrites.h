/* Rewrites of a typed program that change which block does what. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_REWRITES_H
#define PTXLOOM_GENERATOR_PROGRAM_REWRITES_H

#include "generator/program/trees.h"

/* ---- cuts.c and split.c ---- */

/* A block of a join loads so many values at once: 32 parts of each result where all tiles are
 * split, and 8 in a tail, which has more results and fewer parts. */
enum { LOADED_AT_ONCE = 4096, MOST_PARTS_AT_ONCE = 32, TAIL_PARTS_AT_ONCE = 8 };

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

/* ---- spread.c ---- */

/* Gives each block of its only pass a cluster of so many. The schedule's `when` must hold the
 * row to a tile for each block. False if it cannot be done. */
bool spread_row(Arena *arena, Schedule *schedule, const Axis *row, int blocks);

#endif
