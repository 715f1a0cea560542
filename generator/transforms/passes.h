/* The passes over the tile graph, in order. driver/entry.c says what holds after each. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_PASSES_H
#define PTXLOOM_GENERATOR_TRANSFORMS_PASSES_H

#include "generator/ir/unit.h"

/* canonical/ */
void shorten_sorts(Unit *unit);
void find_contractions(Unit *unit);
void strip_mine_reductions(Unit *unit);
void find_filters(Unit *unit);
void hoist_factors(Unit *unit);
void fold_accumulators(Unit *unit);
void merge_loops(Unit *unit);
void fuse_multiply_adds(Unit *unit);
void fuse_softmaxes(Unit *unit);
void expand_reductions(Unit *unit);

/* program/ */
void choose_warps(Unit *unit);
void map_grid(Unit *unit);
void note_tiling(Unit *unit);

/* layout/ */
void assign_layouts(Unit *unit);
void insert_conversions(Unit *unit);

/* schedule/ */
void plan_copies(Unit *unit);
void pipeline_loops(Unit *unit);
void prefetch_loads(Unit *unit);
void specialize_warps(Unit *unit);
void split_loops(Unit *unit);

/* scalar/ */
void narrow_integers(Unit *unit);
void legalize_operations(Unit *unit);

/* memory/ */
void stage_records(Unit *unit);
void stage_halos(Unit *unit);
void place_accumulators(Unit *unit);
void assign_issuers(Unit *unit);
void use_tma_stores(Unit *unit);
void allocate_columns(Unit *unit);
void allocate_shared(Unit *unit);
void insert_barriers(Unit *unit);

#endif
