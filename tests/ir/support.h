/* Runs the compiler's passes one at a time, on IR that comes from text. */
#ifndef PTXLOOM_TESTS_IR_SUPPORT_H
#define PTXLOOM_TESTS_IR_SUPPORT_H

#include "generator/driver/entry.h"
#include "generator/engines/engines.h"
#include "generator/ir/text.h"
#include "generator/ir/verify.h"
#include "tests/frontend/support.h"

/* With an empty graph, for the first pass of one of the kernel's schedules. */
static inline Unit *new_unit(const Kernel *kernel, const Schedule *schedule, const char *target) {
    Unit *unit = NEW(&arena, Unit);
    *unit = (Unit){.arena = &arena,
                   .diagnostics = NEW(&arena, Diagnostics),
                   .kernel = kernel,
                   .schedule = schedule,
                   .pass = schedule->program.passes.items[0],
                   .plan = NEW(&arena, Plan),
                   .entry = NEW(&arena, Entry),
                   .shared_limit = target_find(target)->shared_kib * 1024,
                   .graph = new_graph(&arena),
                   .host_exprs.arena = &arena};
    unit->diagnostics->text.arena = &arena;
    *unit->plan = (Plan){schedule, .target = target_find(target)};
    return unit;
}

static inline const char *graph_text(Graph *graph, bool with_locations) {
    Text text = {.arena = &arena};
    print_graph(&text, graph, with_locations);
    return text_string(&text);
}

static inline int pass_number(const char *name) {
    for (int i = 0; i < compiler_pass_count; i++) {
        if (strcmp(compiler_passes[i].name, name) == 0)
            return i;
    }
    fail_msg("there is no pass called %s", name);
    return 0;
}

#endif
