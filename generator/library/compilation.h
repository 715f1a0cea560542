/* One request, compiled. This knows nothing of the cache. */
#ifndef PTXLOOM_GENERATOR_LIBRARY_COMPILATION_H
#define PTXLOOM_GENERATOR_LIBRARY_COMPILATION_H

#include "generator/library/files.h"

#include <ptxloom/compiler.h>

typedef struct Compilation {
    ptxloom_compilation visible;
    const char *request_error; /* what was wrong with the request rather than the spec, or NULL */
    Files files;
} Compilation;

/* Call it in arena_run. Fills in a zeroed compilation, whose parts lie in `arena`. */
void compile_request(Arena *arena, const ptxloom_compiler_options *options,
                     const ptxloom_request *request, Compilation *compilation);

#endif
