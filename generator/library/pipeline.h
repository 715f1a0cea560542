/* The steps from a loaded spec to its code that ptxloom_compile and the ptxloom program share. */
#ifndef PTXLOOM_GENERATOR_LIBRARY_PIPELINE_H
#define PTXLOOM_GENERATOR_LIBRARY_PIPELINE_H

#include "generator/driver/compile.h"
#include "generator/frontend/spec.h"

/* These two give NULL, or else what is wrong with the request. */

/* Keeps the targets in the table's order, so that the order of a request changes nothing. */
const char *add_target(Arena *arena, CompileOptions *options, const char *name);

/* The variant of that name, or with NULL all of them. */
typedef VEC(int) VariantList;
const char *select_variants(Arena *arena, const Spec *spec, const char *name,
                            VariantList *variants);

/* Such as `f16, bf16`. */
const char *variant_names(Arena *arena, const Spec *spec);

/* Types a variant and compiles it. NULL after a diagnostic. */
const Compiled *compile_spec(Arena *arena, Spec *spec, int variant, const CompileOptions *options,
                             Diagnostics *diagnostics);

#endif
