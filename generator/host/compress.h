/* Keeps a kernel with much PTX from swelling the programs that link it. */
#ifndef PTXLOOM_GENERATOR_HOST_COMPRESS_H
#define PTXLOOM_GENERATOR_HOST_COMPRESS_H

#include "base/arena.h"

#include <ptxloom/table.h>

/* The same kernel, with the same key. If its PTX comes to more than `most_bytes`, that is
 * compressed as PTXLOOM_EXTRA_COMPRESSED describes. */
const ptxloom_kernel *compress_table(Arena *arena, const ptxloom_kernel *table, size_t most_bytes);

#endif
