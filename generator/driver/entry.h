/* The list of passes that makes one entry. */
#ifndef PTXLOOM_GENERATOR_DRIVER_ENTRY_H
#define PTXLOOM_GENERATOR_DRIVER_ENTRY_H

#include "generator/driver/compile.h"
#include "generator/ir/unit.h"

typedef struct CompilerPass {
    const char *name;
    void (*run)(Unit *unit);
    unsigned ensures; /* the Properties that hold from its end on */
} CompilerPass;

extern const CompilerPass compiler_passes[];
extern const int compiler_pass_count;

/* What holds once this many passes have run. */
unsigned properties_after(int passes);

/* Fills in the unit's entry. False, with the unit's refusal set, if it cannot be had. */
bool compile_entry(Unit *unit, const CompileOptions *options);

#endif
