#include "generator/driver/entry.h"

#include "generator/codegen/lower.h"
#include "generator/ir/text.h"
#include "generator/ir/verify.h"
#include "generator/irgen/irgen.h"
#include "generator/transforms/passes.h"

static void prune(Unit *unit) {
    prune_graph(unit->graph);
}

const CompilerPass compiler_passes[] = {
    {"build", generate_ir, 0},
    {"prune", prune, 0},

    /* The canonical form: one IR for every spelling. */
    {"top_k", shorten_sorts, 0},
    {"contractions", find_contractions, 0},
    {"strips", strip_mine_reductions, 0},
    {"filters", find_filters, 0},
    {"factors", hoist_factors, 0},
    {"accumulators", fold_accumulators, 0},
    {"merge", merge_loops, 0},
    {"fuse", fuse_multiply_adds, 0},
    {"scores", fuse_softmaxes, 0},
    {"reductions", expand_reductions, REDUCTIONS_EXPANDED},

    /* Where each tile lies. */
    {"warps", choose_warps, 0},
    {"records", stage_records, 0},
    {"halos", stage_halos, 0},
    {"layouts", assign_layouts, LAYOUTS_ASSIGNED},
    {"conversions", insert_conversions, LAYOUTS_AGREE},
    {"fragments", place_accumulators, SPACES_AGREE},

    /* When, and by whom, each thing is done. */
    {"copies", plan_copies, COPIES_PLANNED},
    {"issuers", assign_issuers, 0},
    {"columns", allocate_columns, 0},
    {"stores", use_tma_stores, 0},
    {"grid", map_grid, GRID_MAPPED},
    {"pipeline", pipeline_loops, DOTS_AWAITED},
    {"prefetch", prefetch_loads, 0},
    {"tiling", note_tiling, 0},
    {"roles", specialize_warps, 0},
    {"split", split_loops, 0},

    /* Down to one thread's instructions. */
    {"narrow", narrow_integers, 0},
    {"legalize", legalize_operations, 0},
    {"shared", allocate_shared, BUFFERS_PLACED},
    {"barriers", insert_barriers, 0},
    {"lower", lower_tiles, 0},
    {"print", print_entry, 0},
};

const int compiler_pass_count = COUNT_OF(compiler_passes);

unsigned properties_after(int passes) {
    unsigned properties = 0;
    for (int i = 0; i < passes; i++)
        properties |= compiler_passes[i].ensures;
    return properties;
}

static void verify(Unit *unit, int passes) {
    const char *fault = unit->threads ? NULL : verify_graph(unit->graph, properties_after(passes));
    if (fault)
        unit_fail(unit, NULL, "this is a fault in ptxloom", "the IR is wrong after `%s`: %s",
                  compiler_passes[passes - 1].name, fault);
}

static void run_passes(Unit *unit, const CompileOptions *options) {
    for (int i = 0; i < compiler_pass_count; i++) {
        const char *name = compiler_passes[i].name, *wanted = options->dump_after;
        compiler_passes[i].run(unit);
        if (wanted && !unit->entry->ptx && (!strcmp(wanted, "all") || !strcmp(wanted, name))) {
            text_printf(options->dump, "; %s, after %s\n", unit->entry->name, name);
            print_graph(options->dump, unit->threads ? unit->threads : unit->graph, true);
        }
        if (options->verify || PTXLOOM_VERIFY)
            verify(unit, i + 1);
    }
}

static bool try_passes(Unit *unit, const CompileOptions *options) {
    if (setjmp(unit->failure))
        return false;
    run_passes(unit, options);
    return true;
}

bool compile_entry(Unit *unit, const CompileOptions *options) {
    Arena graphs = {0};
    unit->graph = new_graph(&graphs);
    unit->host_exprs.arena = &graphs;
    unit->dependent_launch = options->dependent_launch;
    bool compiled = try_passes(unit, options);
    arena_release(&graphs);
    unit->graph = unit->threads = NULL;
    unit->host_exprs = (ValueMap){0};
    return compiled;
}
