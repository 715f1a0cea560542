/* A host program may have set a locale in which 0.5 is written 0,5, or a rounding mode, or may
 * flush denormals. None of that may reach a kernel, so a compilation runs between these two, which
 * touch the calling thread alone. */
#ifndef PTXLOOM_GENERATOR_LIBRARY_ENVIRONMENT_H
#define PTXLOOM_GENERATOR_LIBRARY_ENVIRONMENT_H

#include <fenv.h>
#include <locale.h>
#include <stdbool.h>

typedef struct Environment {
    fenv_t floats;
#ifdef _WIN32
    int locale_scope;
    char *locale;
#else
    locale_t locale;
#endif
} Environment;

/* False if there is no memory, and then there is nothing to restore. */
bool use_default_environment(Environment *saved);
void restore_environment(Environment *saved);

#endif
