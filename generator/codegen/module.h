#ifndef PTXLOOM_GENERATOR_CODEGEN_MODULE_H
#define PTXLOOM_GENERATOR_CODEGEN_MODULE_H

#include "generator/ir/plan.h"

/* One PTX module that holds the plans' entries. They share a target, and come from one spec. */
const char *module_text(Arena *arena, const Plan *const *plans, int count);

#endif
