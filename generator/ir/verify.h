/* Checks a tile graph: each op against its row of the table, and what the passes so far promise. */
#ifndef PTXLOOM_GENERATOR_IR_VERIFY_H
#define PTXLOOM_GENERATOR_IR_VERIFY_H

#include "generator/ir/ir.h"

typedef enum Property {
    REDUCTIONS_EXPANDED = 1 << 0, /* no REDUCE is left */
    LAYOUTS_ASSIGNED = 1 << 1,    /* every pinned tile has a layout, and every dot an engine */
    LAYOUTS_AGREE = 1 << 2,       /* every operand is to be had in the layout that its user takes */
    SPACES_AGREE = 1 << 3,        /* and in a memory space that its engine takes */
    COPIES_PLANNED = 1 << 4,      /* every staged operand has a copy engine */
    GRID_MAPPED = 1 << 5,         /* no GRID is left */
    DOTS_AWAITED = 1 << 6,        /* nothing reads an accumulator before its wait */
    BUFFERS_PLACED = 1 << 7,      /* every buffer has a swizzle, at an offset that suits it */
} Property;

/* NULL, or the first thing that is wrong. */
const char *verify_graph(Graph *graph, unsigned properties);

#endif
