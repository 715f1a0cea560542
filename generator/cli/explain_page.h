/* `ptxloom explain --html`: one page with no script and nothing to fetch. */
#ifndef PTXLOOM_GENERATOR_CLI_EXPLAIN_PAGE_H
#define PTXLOOM_GENERATOR_CLI_EXPLAIN_PAGE_H

#include "generator/cli/workload.h"

/* Appends a kernel's roofline, and each entry's load on the SMs and timeline. `report` is what
 * `explain` says of it in words. */
void draw_workload(Text *sections, Arena *arena, const Workload *workload, const Forecast *forecast,
                   const char *report);

const char *whole_page(Arena *arena, const char *title, const char *sections);

/* For OutputFile. */
bool is_generated_page(const char *start, size_t length);

#endif
