/* The header and the C file that `ptxloom build` writes for a spec. They are C99 and C++11, and
 * hold nothing that depends on where, when or by which build of ptxloom they were made. */
#ifndef PTXLOOM_GENERATOR_HOST_C_FILES_H
#define PTXLOOM_GENERATOR_HOST_C_FILES_H

#include "generator/frontend/tree.h"

#include <ptxloom/table.h>

typedef struct Launcher {
    const Kernel *kernel;
    const ptxloom_kernel *table;
} Launcher;

/* One spec, with a launcher for each of its variants. */
typedef struct CUnit {
    Arena *arena;
    const char *prefix; /* a C identifier, or NULL */
    const char *stem;
    const Source *spec;
    VEC(Launcher) launchers;
} CUnit;

const char *header_text(const CUnit *unit);
const char *source_text(const CUnit *unit);

/* Reports launchers that would have one C name, and different records that would. */
bool check_c_names(const CUnit *units, int count, Diagnostics *diagnostics);

bool is_c_identifier(const char *name);

#endif
