/* When the positions of an axis may go to different blocks. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_POSITIONS_H
#define PTXLOOM_GENERATOR_PROGRAM_POSITIONS_H

#include "generator/program/trees.h"

/* Whether nothing looks along a tile axis or at its ends, so that the tile's size cannot show. */
bool is_pointwise(const Nodes *nodes, const Axis *axis);

/* Whether each position writes elements of its own, and reads none that another one writes. */
bool positions_are_apart(const Nodes *nodes, const Axis *axis);

/* Whether they are to one tensor, or to two that may alias. */
bool share_memory(const Access *a, const Access *b);

/* Whether a load among the first is from memory that a store among the second writes. */
bool reads_stores(const Nodes *readers, const Nodes *writers);

/* Whether no other access is to the same memory. */
bool stands_alone(const Nodes *nodes, const Access *access);

/* The axis along which the pass's first store is contiguous, or NULL. */
const Axis *contiguous_axis(Arena *arena, const Pass *pass);

#endif
