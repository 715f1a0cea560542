/* A kernel's key: a hash of what it runs, and of nothing that only people read. */
#ifndef PTXLOOM_GENERATOR_HOST_KEY_H
#define PTXLOOM_GENERATOR_HOST_KEY_H

#include "base/arena.h"

#include <ptxloom/table.h>

/* These give 32 hexadecimal digits. */
const char *table_key(Arena *arena, const ptxloom_kernel *table);
const char *text_key(Arena *arena, const char *text);

#endif
