/* What the menus share. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_CHOOSER_H
#define PTXLOOM_GENERATOR_PROGRAM_CHOOSER_H

#include "generator/program/choose.h"
#include "generator/program/rewrites.h"

typedef struct Chooser {
    Maker maker;
    Spec *spec;
    int variant;
    Kernel *kernel;       /* its schedules are those before the last, and then the chosen ones */
    const Schedule *last; /* the spec's own */
    int pass;             /* the one that the choice is for */
    const Expr *sms;
    VEC(TileSizes) tilings; /* that the menu needs */
    const Schedule **typed; /* for each of those, or NULL if the spec cannot take it */
} Chooser;

static inline const Pass *chosen_pass(const Chooser *chooser, const Schedule *schedule) {
    return schedule->program.passes.items[chooser->pass];
}

/* The tile axes of a pass: the grid's, and then those of loops and reductions. Under any tile sizes
 * the list has the same order. */
AxisList tiled_axes(Arena *arena, const Pass *pass);

/* For each of the pass's tiled axes, the index of the tile size that it is in step with, or -1. */
const int *find_tile_names(Chooser *chooser);

/* Asks for a tiling that gives these axes these sizes, and returns its number. */
int want_tiling(Chooser *chooser, const int *names, const int *axes, const int64_t *sizes,
                int count);

/* Types the kernel anew with the tilings that are wanted. Expressions from before are then stale.
 */
bool type_tilings(Chooser *chooser);

/* A host expression that a choice may rest on: an invariant dim counts as a typical constant. */
const Expr *steady(const Chooser *chooser, const Expr *expr);

/* Whether a sum's order may not turn on how many blocks there are. */
static inline bool keeps_order(const Chooser *chooser) {
    return chooser->kernel->invariant.count || chooser->kernel->batch;
}

/* The blocks of a pass's grid. */
const Expr *count_blocks(const Chooser *chooser, const Pass *pass);

/* A chosen schedule with the tiles of `typed`, and no keys yet. */
Schedule start_schedule(const Chooser *chooser, const Schedule *typed);

/* Adds it, unless it would never be taken. False if it takes every launch. */
bool add_schedule(Chooser *chooser, Schedule schedule);

/* Each is false if the kernel is not of its kind. */
bool choose_for_product(Chooser *chooser);
bool choose_for_rows(Chooser *chooser);

/* Splits the reductions of `typed` where its grid would leave the SMs short of work. */
void offer_split(Chooser *chooser, Schedule schedule);

#endif
