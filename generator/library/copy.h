/* Takes a launch table out of the arena of its compilation, which is many times its size. */
#ifndef PTXLOOM_GENERATOR_LIBRARY_COPY_H
#define PTXLOOM_GENERATOR_LIBRARY_COPY_H

#include "base/arena.h"

#include <ptxloom/table.h>

/* The table has no launch stub, and has not been launched. */
const ptxloom_kernel *copy_table(Arena *arena, const ptxloom_kernel *table);

/* NULL gives NULL. */
const char *copy_optional(Arena *arena, const char *string);

#endif
