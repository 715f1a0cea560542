/* Decides which plans a kernel gets.
 *
 * Each row is compiled for the oldest target, and again for any that has a feature which a pass
 * asked for and missed. Where TMA feeds it, it also gets an *even* plan, with clusters and TMA
 * stores, for the sizes that allow those; and, if no older target stands behind it, one without
 * TMA. The last row that a launch can reach gets the general plan too. */
#include "generator/compile.h"

#include "generator/driver/entry.h"

enum { DEFAULT_CLUSTER = 2 };

typedef struct Compiler {
    Arena *arena;
    const Kernel *kernel;
    const CompileOptions *options;
    Diagnostics *diagnostics;
    Compiled *compiled;
} Compiler;

/* A plan in the making. */
typedef struct Attempt {
    Plan plan;
    bool even, without_tma, optional;
    unsigned wanted; /* the features that would change its code */
    bool uses_tma, uses_even;
    Refusal refusal; /* of the last style that was tried */
} Attempt;

static int shared_limit(const Kernel *kernel, const Plan *plan) {
    const Row *row = plan->row;
    if (plan->general)
        return PORTABLE_SHARED_KIB * 1024;
    if (plan->target->exact || row->target)
        return (plan->target->exact ? plan->target : target_find(row->target))->shared_kib * 1024;
    int kib = PORTABLE_SHARED_KIB;
    for (int i = 0; row != &VEC_LAST(kernel->rows) && i < target_count; i++)
        kib = targets[i].shared_kib > kib ? targets[i].shared_kib : kib;
    return kib * 1024;
}

static const char *entry_name(const Compiler *compiler, const Attempt *attempt, const Pass *pass) {
    Text name = {.arena = compiler->arena};
    text_append(&name, compiler->kernel->name);
    if (pass->name)
        text_printf(&name, "_%s", pass->name);
    if (attempt->plan.general)
        text_append(&name, "_general");
    else
        text_printf(&name, "_row%d%s", (int)(attempt->plan.row - compiler->kernel->rows.items) + 1,
                    attempt->even          ? "_even"
                    : attempt->without_tma ? "_copied"
                                           : "");
    return text_string(&name);
}

static bool try_style(const Compiler *compiler, Attempt *attempt, const Pass *pass, Style style) {
    Plan *plan = &attempt->plan;
    Entry entry = {entry_name(compiler, attempt, pass), .pass = pass};
    Unit unit = {compiler->arena,
                 compiler->diagnostics,
                 .kernel = compiler->kernel,
                 .row = plan->row,
                 .pass = pass,
                 .plan = plan,
                 .entry = &entry,
                 .style = style,
                 .shared_limit = shared_limit(compiler->kernel, plan)};
    if (!compile_entry(&unit, compiler->options)) {
        attempt->refusal = unit.refusal;
        return false;
    }
    attempt->wanted |= unit.features_wanted;
    attempt->uses_tma |= style.producer;
    attempt->uses_even |= unit.multicasts || unit.sends;
    VEC_PUSH(compiler->arena, &plan->entries, entry);
    return true;
}

/* Makes a style slower in the next way that saves what the attempt ran out of; false if none is
 * left. */
static bool economize(const Attempt *attempt, Style *style) {
    bool *saving = NULL;
    if (attempt->refusal.shortage == SHORT_OF_ARGUMENTS)
        saving = &style->on_device;
    else if (attempt->refusal.shortage == SHORT_OF_SHARED)
        saving = !style->frugal                         ? &style->frugal
                 : !style->cramped || attempt->optional ? &style->cramped
                                                        : &style->unstaged;
    if (!saving || *saving)
        return false;
    *saving = true;
    return true;
}

static bool try_economies(const Compiler *compiler, Attempt *attempt, const Pass *pass,
                          Style style) {
    while (!try_style(compiler, attempt, pass, style)) {
        if (!economize(attempt, &style))
            return false;
    }
    if (style.unstaged) {
        const Row *row = attempt->plan.row;
        report_warning(compiler->diagnostics, row->place,
                       "the operands of a product do not fit in shared memory, so each warp loads "
                       "its own, which is slow");
        report_hint(compiler->diagnostics, "use smaller tiles");
    }
    return true;
}

/* In the first style that applies, from the most ambitious. */
static bool compile_pass(const Compiler *compiler, Attempt *attempt, const Pass *pass) {
    const Row *row = attempt->plan.row;
    int cluster = row->cluster ? row->cluster : DEFAULT_CLUSTER;
    bool fast = !attempt->plan.general,
         tma = fast && !attempt->without_tma && attempt->plan.target->features & HAS_WARPGROUPS;
    Style fed = {.producer = true, .persistent = row->persistent >= 0};
    Style sending = {true, fed.persistent, .sends = true};
    Style clustered = {true, fed.persistent, cluster, .sends = true};
    Style plain = {.persistent = fast && row->persistent > 0};
    return (attempt->even && cluster > 1 && try_style(compiler, attempt, pass, clustered)) ||
           (attempt->even && try_style(compiler, attempt, pass, sending)) ||
           (tma && try_style(compiler, attempt, pass, fed)) ||
           try_economies(compiler, attempt, pass, plain);
}

static bool compile_plan(const Compiler *compiler, Attempt *attempt) {
    Plan *plan = &attempt->plan;
    FOR_EACH (const Pass *const, pass, plan->row->program.passes) {
        if (!compile_pass(compiler, attempt, *pass))
            return false;
    }
    plan->ptx_version = target_ptx_version(plan->target, attempt->wanted & plan->target->features);
    return true;
}

static bool is_listed(const Compiler *compiler, const Row *row, const Target *target) {
    static const char *const defaults[] = {"sm_80", "sm_89", "sm_90a"};
    bool listed = false;
    FOR_EACH (const Target *const, asked, compiler->options->targets)
        listed |= *asked == target;
    for (int i = 0; !compiler->options->targets.count && i < COUNT_OF(defaults); i++)
        listed |= target == target_find(defaults[i]) ||
                  (row->target && target == target_find(row->target));
    return listed && (!row->target || target_implies(target, target_find(row->target)));
}

/* Whether an earlier row takes all of this target's launches that suit its own instructions. */
static bool has_own_row(const Kernel *kernel, const Row *row, const Target *target) {
    for (const Row *earlier = kernel->rows.items; earlier < row; earlier++) {
        if (!earlier->when && earlier->target && target_find(earlier->target) == target)
            return true;
    }
    return false;
}

/* The plans go into the list from the most particular. */
static bool compile_row(const Compiler *compiler, const Row *row, bool general) {
    VEC(Plan) plans = {0};
    unsigned wanted = 0;
    for (const Target *target = targets; target < targets + target_count; target++) {
        bool served = false, covered = !is_listed(compiler, row, target);
        FOR_EACH (const Plan, plan, plans) {
            served |= target_implies(target, plan->target);
            covered |= target_implies(target, plan->target) &&
                       !(wanted & target->features & ~plan->target->features);
        }
        Attempt attempt = {{row, general, .target = target}, .optional = served};
        Attempt even = {attempt.plan, .even = true, .optional = true};
        Attempt copied = {attempt.plan, .without_tma = true, .optional = true};
        if (covered || (served && has_own_row(compiler->kernel, row, target)))
            continue;
        bool compiled = compile_plan(compiler, &attempt);
        if (!compiled && !served) {
            report_error(compiler->diagnostics, attempt.refusal.place, "%s",
                         attempt.refusal.message);
            if (attempt.refusal.hint)
                report_hint(compiler->diagnostics, "%s", attempt.refusal.hint);
            return false;
        }
        if (attempt.uses_tma && !served && !row->target && compile_plan(compiler, &copied))
            VEC_PUSH(compiler->arena, &plans, copied.plan);
        if (compiled)
            VEC_PUSH(compiler->arena, &plans, attempt.plan);
        wanted |= attempt.wanted;
        if (attempt.uses_tma && compile_plan(compiler, &even) && even.uses_even)
            VEC_PUSH(compiler->arena, &plans, even.plan);
    }
    for (int i = plans.count - 1; i >= 0; i--)
        VEC_PUSH(compiler->arena, &compiler->compiled->plans, plans.items[i]);
    return true;
}

/* What a row asks of Hopper is a wish on other devices; but on Hopper it is not dropped in silence.
 */
static void warn_of_unmet_wishes(const Compiler *compiler, const Row *row) {
    bool hopper = false, clustered = false;
    FOR_EACH (const Plan, plan, compiler->compiled->plans) {
        FOR_EACH (const Entry, entry, plan->entries)
            clustered |= plan->row == row && entry->cluster;
    }
    for (int i = 0; i < target_count; i++)
        hopper |= targets[i].features & HAS_WARPGROUPS && is_listed(compiler, row, &targets[i]);
    if (hopper && row->cluster > 1 && !clustered) {
        report_warning(compiler->diagnostics, row->place,
                       "`cluster` has no effect, as these blocks share no load that TMA makes");
        report_hint(compiler->diagnostics,
                    "a cluster takes neighbouring steps of the grid's first axis");
    }
}

/* A `when` on types can hold for a whole variant, and then the rows after it are never reached. */
static bool serves_every_launch(const Compiled *compiled, const Row *row) {
    bool serves = !row->when && !row->target;
    FOR_EACH (const Plan, plan, compiled->plans) {
        FOR_EACH (const Entry, entry, plan->entries)
            serves &= plan->row != row || plan->target->exact ||
                      entry->shared_bytes <= PORTABLE_SHARED_KIB * 1024;
    }
    return serves;
}

const Compiled *compile_kernel(Arena *arena, const Kernel *kernel, const CompileOptions *options,
                               Diagnostics *diagnostics) {
    Compiler compiler = {arena, kernel, options, diagnostics, NEW(arena, Compiled)};
    compiler.compiled->kernel = kernel;
    FOR_EACH (const Row, row, kernel->rows) {
        if (!compile_row(&compiler, row, false))
            return NULL;
        warn_of_unmet_wishes(&compiler, row);
        bool last = row == &VEC_LAST(kernel->rows);
        if (!last && !serves_every_launch(compiler.compiled, row))
            continue;
        if (!last && !row->conditional) {
            report_warning(diagnostics, row[1].place,
                           "no launch reaches this row, since the one above takes them all");
            report_hint(diagnostics, "put the rows with a `when` or a `target` first");
        }
        return compile_row(&compiler, row, true) ? compiler.compiled : NULL;
    }
    return NULL;
}
