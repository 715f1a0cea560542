/* What making test cases needs to know of a program: which sizes its tiles cut, and which tensors
 * hold indices. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_SURVEY_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_SURVEY_H

#include "generator/frontend/tree.h"

/* An expression of dims that is walked in tiles: the end of a range, or an extent. */
typedef struct Cut {
    const Expr *length;
    int64_t tile;
    bool serial; /* by one block, step after step */
    int vector;  /* of a tensor's last extent, the elements in its widest access; else 0 */
} Cut;

typedef struct Survey {
    VEC(Cut) cuts;
    bool *steers;  /* by Param.index: its values reach a subscript or a range */
    bool *rises;   /* and both ends of ranges, as the offsets of segments do */
    bool has_e4m3; /* some value is of the float type with the least range */
} Survey;

Survey survey_program(Arena *arena, const Kernel *kernel, const Program *program);

/* The leaves of a host expression. */
typedef struct Mentions {
    ParamList params;
    VEC(int64_t) constants; /* the integers */
    bool on_device;         /* it is not a host expression after all */
} Mentions;

/* Adds those of `expr`, which may be NULL. */
void find_mentions(Arena *arena, const Expr *expr, Mentions *mentions);

#endif
