/* A spec's `parity` key, at build time.
 *
 * An entry's parameters include whatever the compiler had the launcher work out, so signatures are
 * compared in the specs. The code is compared in the PTX: the single kernel's against the plan that
 * the batched one takes for one row. That plan may know that there is but one row, so the dispatch
 * is looked for in the plan for any number. */
#include "generator/cli/findings.h"

#include "generator/testing/harness/rows.h"

static bool mentions(const Expr *expr, const Param *param) {
    if (!expr || expr->kind != EXPR_OPERATION)
        return expr && expr->param == param;
    return mentions(expr->operands[0], param) || mentions(expr->operands[1], param) ||
           mentions(expr->operands[2], param);
}

/* Whether a dim is there to say how far apart the rows are. */
static bool is_row_pitch(const Kernel *kernel, const Param *batch, const Param *dim) {
    FOR_EACH (const Param *const, param, kernel->params) {
        int axis = batch_axis(*param, batch);
        if (axis >= 0 && mentions((*param)->strides.items[axis], dim))
            return true;
    }
    return false;
}

static bool params_match(const Param *one, const Param *many, const Param *batch) {
    const Record *a = one->type.record, *b = many->type.record;
    bool same_type =
        one->type.bytes == many->type.bytes &&
        (a && b ? !strcmp(a->name, b->name) : !a && !b && one->type.scalar == many->type.scalar);
    int rank = many->shape.count - (batch_axis(many, batch) >= 0);
    /* A tensor has at least one dimension, so one number for each row is `[1]` beside `[ROWS]`. */
    return one->kind == many->kind && same_type &&
           (one->shape.count == rank || (!rank && one->shape.count == 1));
}

static bool compare_params(Invocation *invocation, const Spec *spec, const Kernel *single,
                           const Kernel *batched) {
    Diagnostics *diagnostics = &invocation->diagnostics;
    const Param *batch = param_named(batched, spec->parity.batch);
    bool match = true;
    FOR_EACH (const Param *const, one, single->params) {
        const Param *many = param_named(batched, (*one)->name);
        if (many && many != batch && params_match(*one, many, batch))
            continue;
        match = false;
        if (!many || many == batch)
            report_error(diagnostics, spec->parity.location, "PARAM_COUNT: %s has `%s: %s`, %s",
                         single->name, (*one)->name, (*one)->declaration,
                         many ? "so that cannot be the batch count" : "and this kernel does not");
        else
            report_error(diagnostics, many->location,
                         "%s: this is not %s's `%s: %s`, batched along %s",
                         many->type.scalar != (*one)->type.scalar ? "REG_TYPE" : "PARAM_COUNT",
                         single->name, (*one)->name, (*one)->declaration, batch->name);
    }
    FOR_EACH (const Param *const, many, batched->params) {
        if (*many == batch || param_named(single, (*many)->name) ||
            is_row_pitch(batched, batch, *many))
            continue;
        match = false;
        report_error(diagnostics, (*many)->location, "PARAM_COUNT: %s has no `%s`", single->name,
                     (*many)->name);
        report_hint(diagnostics, "a batched kernel may add only %s, and the pitches of its rows",
                    batch->name);
    }
    return match;
}

Spec *load_unbatched(Invocation *invocation, Arena *arena, const Spec *spec) {
    /* --set is for both, unless the unbatched spec does not know the names. */
    Diagnostics ignored = {.text.arena = arena};
    SpecOptions options = invocation->spec_options;
    Spec *unbatched = spec_load(arena, spec->parity.single, &options, &ignored);
    options.settings.count = 0;
    return unbatched ? unbatched
                     : spec_load(arena, spec->parity.single, &options, &invocation->diagnostics);
}

const Compiled *compile_unbatched(Invocation *invocation, Arena *arena, const Spec *spec,
                                  Spec *unbatched, const Compiled *batched) {
    Diagnostics *diagnostics = &invocation->diagnostics;
    const char *name = batched->kernel->variant;
    if (!unbatched)
        return NULL;
    int variant = !unbatched->variants.items[0] ? 0
                  : name                        ? spec_find_variant(unbatched, name)
                                                : -1;
    if (variant < 0) {
        report_error(diagnostics, spec->parity.location, "%s has no variant to match %s",
                     spec->parity.single, batched->kernel->name);
        return NULL;
    }
    const Kernel *kernel = schedule_kernel(arena, unbatched, variant, diagnostics);
    if (!kernel || !compare_params(invocation, spec, kernel, batched->kernel))
        return NULL;
    CompileOptions compile = {0};
    if (invocation->target)
        VEC_PUSH(arena, &compile.targets, invocation->target);
    else if (VEC_LAST(batched->plans).target != target_baseline())
        VEC_PUSH(arena, &compile.targets, VEC_LAST(batched->plans).target);
    return compile_kernel(arena, kernel, &compile, diagnostics);
}

typedef struct Side {
    const Plan *plan;
    ReadModule read;
} Side;

typedef struct Comparison {
    Invocation *invocation;
    Arena *arena;
    const Spec *spec;
    const Param *batch;
    const Target *target;
} Comparison;

/* Reads the plan for aligned tensors and dims that meet no `when`; `batch`, unless NULL, is 1. */
static bool read_side(const Comparison *comparison, const Spec *spec, const Compiled *compiled,
                      const Param *batch, Side *side) {
    Arena *arena = comparison->arena;
    Invocation *invocation = comparison->invocation;
    const ptxloom_kernel *table = build_launch_table(arena, compiled, &invocation->diagnostics);
    if (!table)
        return false;
    ptxloom_argument *arguments = NEW_ARRAY(arena, ptxloom_argument, table->param_count);
    bool *given = NEW_ARRAY(arena, bool, table->param_count);
    if (batch) {
        arguments[batch->index].i64 = 1;
        given[batch->index] = true;
    }
    ptxloom_device_info device = device_for_target(comparison->target);
    ptxloom_choice choice;
    if (ptxloom_choose_plan(table, &device, arguments, given, &choice, NULL) != PTXLOOM_OK) {
        report_error(&invocation->diagnostics, comparison->spec->parity.location,
                     "%s cannot run one row: %s", compiled->kernel->name, ptxloom_last_error());
        return false;
    }
    side->plan = &compiled->plans.items[choice.plan];
    return read_plan(invocation, arena, spec, side->plan, &side->read);
}

static const char *tensor_within(const Expr *expr) {
    if (!expr || expr->kind != EXPR_OPERATION)
        return expr && expr->kind == EXPR_ADDRESS ? expr->param->name : NULL;
    const char *first = tensor_within(expr->operands[0]);
    return first ? first : tensor_within(expr->operands[1]);
}

static ParityKernel kernel_of(Arena *arena, const Side *side, int pass) {
    const Entry *entry = &side->plan->entries.items[pass];
    int maps = entry->tensor_maps.count;
    const char **tensors = NEW_ARRAY(arena, const char *, maps + entry->arguments.count);
    for (int i = 0; i < entry->arguments.count; i++)
        tensors[maps + i] = tensor_within(entry->arguments.items[i]);
    return (ParityKernel){side->read.module, ptx_find_function(side->read.module, entry->name),
                          entry->dynamic_shared_bytes, tensors};
}

/* Reports the findings about the dispatch, or else all the others. */
static bool compare_pass(const Comparison *comparison, const Side *single, const Side *batched,
                         int pass, ParityReport *dispatch) {
    Arena *arena = comparison->arena;
    Diagnostics *diagnostics = &comparison->invocation->diagnostics;
    Text axes = {.arena = arena};
    for (int axis = 0; axis < 3; axis++)
        if (mentions(batched->plan->entries.items[pass].grid[axis], comparison->batch))
            text_append_bytes(&axes, &"xyz"[axis], 1);
    ParityKernel one = kernel_of(arena, single, pass), many = kernel_of(arena, batched, pass);
    ParityOptions options = {comparison->batch->name, text_string(&axes)};
    ParityReport report = check_parity(arena, &one, &many, &options);
    bool match = true;
    FOR_EACH (const Finding, finding, report.findings) {
        if ((finding->code == FINDING_MISSING_CTAID_Y) != (dispatch != NULL))
            continue;
        match = false;
        report_error(diagnostics, comparison->spec->parity.location, "%s in %s against %s: %s",
                     finding_code_name(finding->code), many.function->name, one.function->name,
                     finding->message);
        if (!dispatch)
            report_hint(diagnostics,
                        "for %s = 1 this kernel should have the unbatched kernel's body, tiles "
                        "and warps; a schedule with `when: %s == 1` can set them",
                        options.batch_param, options.batch_param);
    }
    if (dispatch)
        *dispatch = (ParityReport){.dispatch = report.dispatch, .axis = report.axis};
    return match;
}

static bool compare_plans(const Comparison *comparison, const Compiled *batched,
                          ParityReport *dispatch) {
    const Spec *spec = comparison->spec;
    Spec *single_spec = load_unbatched(comparison->invocation, comparison->arena, spec);
    const Compiled *unbatched =
        compile_unbatched(comparison->invocation, comparison->arena, spec, single_spec, batched);
    Side single, one_row, any_rows;
    if (!unbatched || !read_side(comparison, single_spec, unbatched, NULL, &single) ||
        !read_side(comparison, spec, batched, comparison->batch, &one_row) ||
        !read_side(comparison, spec, batched, NULL, &any_rows))
        return false;
    int passes = single.plan->entries.count;
    if (one_row.plan->entries.count != passes || any_rows.plan->entries.count != passes) {
        report_error(&comparison->invocation->diagnostics, spec->parity.location,
                     "LOOP_STRUCTURE: this kernel has %d passes, but %s has %d",
                     one_row.plan->entries.count, unbatched->kernel->name, passes);
        return false;
    }
    bool match = true;
    for (int pass = 0; pass < passes; pass++) {
        match &= compare_pass(comparison, &single, &one_row, pass, NULL);
        match &= compare_pass(comparison, &single, &any_rows, pass, dispatch);
    }
    return match;
}

ExitStatus verify_unbatched(Invocation *invocation, const Spec *spec, const Compiled *batched,
                            ParityReport *dispatch) {
    Arena arena = {0};
    ParityReport unwanted;
    Comparison comparison = {
        invocation, &arena, spec, param_named(batched->kernel, spec->parity.batch),
        invocation->target ? invocation->target : VEC_LAST(batched->plans).target};
    bool match = compare_plans(&comparison, batched, dispatch ? dispatch : &unwanted);
    arena_release(&arena);
    return match ? STATUS_SUCCESS : STATUS_FAILURE;
}

const char *dispatch_text(Arena *arena, const ParityReport *report) {
    if (report->dispatch == DISPATCH_GRID)
        return string_format(arena, "one block for each row along grid %c", report->axis);
    return report->dispatch == DISPATCH_REGISTERS ? "rows unrolled in registers" : "none";
}
