/* The pipeline of passes that makes one entry. */
#include "generator/driver/entry.h"

#include "generator/codegen/lower.h"
#include "generator/tile/passes.h"

typedef struct Stage {
    const char *name;
    void (*run)(Unit *unit);
} Stage;

static const Stage stages[] = {
    {"build", build_tiles},    /* every access has a mask, and every integer its facts */
    {"prune", prune_tiles},    /* every step matters to some store */
    {"scores", fuse_scores},   /* a softmax over a product costs one multiply-add for each weight */
    {"warps", choose_warps},   /* the block has a size */
    {"windows", open_windows}, /* records that are read piecemeal lie in shared memory */
    {"layouts", assign_layouts}, /* every pinned tile has a layout */
    {"exchanges",
     insert_exchanges},            /* operands are in their users' layouts; accesses have widths */
    {"tma", feed_by_tma},          /* a producer feeds wgmma, where the style has one */
    {"sends", send_by_tma},        /* results leave by TMA, where the style lets them */
    {"overlap", overlap_products}, /* a product that only the next turn needs runs a turn late */
    {"pipeline", pipeline_copies}, /* products' operands are copied ahead */
    {"split", split_loops},        /* a product's main loop has no needless selects */
    {"narrow", narrow_integers},   /* indices have 32 bits where the launcher can check it */
    {"legalize", legalize_operations}, /* every operation is a PTX instruction */
    {"shared", place_shared},          /* every buffer has an offset and a swizzle */
    {"barriers", insert_barriers},     /* no access races with another */
    {"sink", sink_copies},             /* a turn starts its product before its copies */
    {"lower", lower_tiles},            /* there is a graph of what one thread does */
    {"print", print_entry},
};

static void run_stages(Unit *unit, const CompileOptions *options) {
    for (int i = 0; i < COUNT_OF(stages); i++) {
        stages[i].run(unit);
#ifdef PTXLOOM_VERIFY
        if (!unit->threads)
            verify_graph(unit->graph);
#endif
        const char *wanted = options->dump_after;
        if (wanted && !unit->entry->ptx &&
            (strcmp(wanted, "all") == 0 || strcmp(wanted, stages[i].name) == 0)) {
            text_printf(options->dump, "%s, after %s:\n", unit->entry->name, stages[i].name);
            dump_graph(options->dump, unit->threads ? unit->threads : unit->graph);
        }
    }
}

static bool try_stages(Unit *unit, const CompileOptions *options) {
    if (setjmp(unit->failure))
        return false;
    run_stages(unit, options);
    return true;
}

bool compile_entry(Unit *unit, const CompileOptions *options) {
    Arena graphs = {0};
    int guards = unit->plan->guards.count;
    unit->graph = new_graph(&graphs);
    unit->host_exprs.arena = &graphs;
    bool compiled = try_stages(unit, options);
    arena_release(&graphs);
    unit->graph = unit->threads = NULL;
    unit->host_exprs = (ValueMap){0};
    if (!compiled)
        unit->plan->guards.count = guards;
    return compiled;
}
