/* The back end: from the tile graph to one thread's code, and from that to PTX. */
#ifndef PTXLOOM_GENERATOR_CODEGEN_LOWER_H
#define PTXLOOM_GENERATOR_CODEGEN_LOWER_H

#include "generator/ir/unit.h"

/* Makes unit->threads. */
void lower_tiles(Unit *unit);

/* Fills in the entry's PTX and arguments. */
void print_entry(Unit *unit);

/* The line, if any, that says how many registers the entry's threads are to have (steering.c). */
const char *register_directive(Unit *unit);

/* The block's shared memory: a symbol in each entry, or one for the module where it is dynamic. */
#define STATIC_SHARED_NAME "tiles"
#define DYNAMIC_SHARED_NAME "dynamic_tiles"

/* A line of the banks; or, for the hardware's swizzle, eight. */
static inline int shared_alignment(const Target *target) {
    return target->features & HAS_TMA ? 1024 : 128;
}

/* A tensor map's parameter, by its number and its tensor's name. */
#define TENSOR_MAP_FORMAT "map%d_%s"

#endif
