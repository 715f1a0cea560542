/* A list of launches on one command line, as `--for M=1,N=4096 --for M=16`. A name that is given
 * again starts the next shape, which keeps whatever it does not change. */
#ifndef PTXLOOM_GENERATOR_CLI_SHAPES_H
#define PTXLOOM_GENERATOR_CLI_SHAPES_H

#include "generator/cli/cli.h"

typedef struct Shape {
    StringList items;   /* NAME=VALUE */
    const char *bounds; /* `M <= 16`, for each dim in which another shape is larger; or NULL */
    double size;
} Shape;

typedef VEC(Shape) Shapes;

/* At least one. They come from the smallest up, so each is the first that its own bounds admit. */
Shapes list_shapes(const Invocation *invocation);

/* Makes the command line's --for give this shape alone. */
void choose_shape(Invocation *invocation, const Shape *shape);

#endif
