/* From a compiled kernel to its launch table. `ptxloom build` prints the table as C, and the other
 * commands hand it straight to ptxloom_launch or ptxloom_choose_plan, so there is one launch path.
 */
#ifndef PTXLOOM_GENERATOR_HOST_TABLE_H
#define PTXLOOM_GENERATOR_HOST_TABLE_H

#include "generator/driver/compile.h"

#include <ptxloom/table.h>

/* Params, plans and entries keep their order. NULL after reporting what a launcher cannot work out.
 * Once the table has been launched, call ptxloom_unload before releasing the arena. */
ptxloom_kernel *build_launch_table(Arena *arena, const Compiled *compiled,
                                   Diagnostics *diagnostics);

/* The same, with at least so many unused bytes between one scratch tensor and the next. */
ptxloom_kernel *build_spaced_table(Arena *arena, const Compiled *compiled, size_t scratch_gap,
                                   Diagnostics *diagnostics);

/* Gives a plan one more image of its code. Its PTX is there; add cubins by rising capability. */
void add_image(Arena *arena, ptxloom_kernel *table, int plan, int capability, const char *bytes,
               size_t length);

/* The bytes must last as long as the image. */
ptxloom_image make_image(Arena *arena, int capability, const char *bytes, size_t length);

/* Replaces a list of extras with a copy that has one more. */
void add_extra(Arena *arena, const uint32_t **extras, uint32_t tag, const uint32_t *words,
               int count);

/* The first version of the format that has all that the table uses. */
uint32_t oldest_version(const ptxloom_kernel *table);

/* The device that a target stands for, under a driver that takes any PTX. */
ptxloom_device_info device_for_target(const Target *target);

/* Such a scratch tensor takes no place among the others, and no gap. */
bool is_always_empty(const Param *tensor);

#endif
