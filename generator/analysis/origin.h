/* Which layout a pure tile would have if nothing moved: that of its weightiest ingredient. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_ORIGIN_H
#define PTXLOOM_GENERATOR_ANALYSIS_ORIGIN_H

#include "generator/ir/unit.h"

typedef struct Origin {
    const Value *value; /* a load, or a pinned value with a layout; NULL if made of indices alone */
    bool with_load;     /* a load as large as the origin takes part */
    AxisSet loaded[4];  /* the axes of all the loads that take part, of 1, 2, 4 and 8 bytes */
} Origin;

/* `memo` holds until another pinned value gets a layout. */
Origin find_origin(Graph *graph, ValueMap *memo, const Value *value);

/* Whether the tile is held in registers already, whole, in the origin's layout. */
static inline bool is_held(Origin origin, AxisSet axes) {
    return origin.value && origin.value->layout && origin.value->axes == axes;
}

/* The origin's layout, with its unused threads spread over the rest of `axes`. */
Layout layout_from_origin(Unit *unit, Origin origin, AxisSet axes);

static inline const Layout *keep_layout(Graph *graph, Layout layout) {
    return arena_copy(graph->arena, &layout, sizeof layout);
}

#endif
