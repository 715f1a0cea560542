/* Decides which plans a kernel gets.
 *
 * Each schedule is compiled for the oldest target, and again for any that has a feature which a
 * pass asked for and missed. Where TMA feeds it, it may also get a cluster variant, with multicast
 * loads and TMA stores, for the sizes that allow those; and, if no older target stands behind it, a
 * cp.async variant. The last schedule that a launch can reach gets the general plan too, and before
 * that perhaps a ragged or a narrow variant.
 *
 * The compiler's own schedules come newest target first. Once one takes all of a target's launches,
 * those after it are not compiled for that target. */
#include "generator/driver/compile.h"

#include "generator/driver/entry.h"

typedef struct Compiler {
    Arena *arena;
    const Kernel *kernel;
    const CompileOptions *options;
    Diagnostics *diagnostics;
    Compiled *compiled;
    Variant *stand_in; /* that any entry has asked for */
} Compiler;

typedef VEC(Plan) Plans;

/* A plan in the making. */
typedef struct Attempt {
    Plan plan;
    Variant variant;
    Outlook outlook; /* of all its entries */
    Refusal refusal;
} Attempt;

static int shared_limit(const Kernel *kernel, const Plan *plan) {
    const Schedule *schedule = plan->schedule;
    const Target *target = plan->target;
    if (target->shared_kib < PORTABLE_SHARED_KIB || schedule->chosen)
        return target->shared_kib * 1024;
    if (plan->general)
        return PORTABLE_SHARED_KIB * 1024;
    if (target->last_capability || schedule->target)
        return (target->last_capability ? target : target_find(schedule->target))->shared_kib *
               1024;
    int kib = PORTABLE_SHARED_KIB;
    for (int i = 0; schedule != &VEC_LAST(kernel->schedules) && i < target_count; i++)
        kib = targets[i].shared_kib > kib ? targets[i].shared_kib : kib;
    return kib * 1024;
}

static const char *entry_name(const Compiler *compiler, const Attempt *attempt, const Pass *pass) {
    static const char *const suffixes[] = {[VARIANT_USUAL] = "",
                                           [VARIANT_CLUSTER] = "_even",
                                           [VARIANT_CP_ASYNC] = "_copied",
                                           [VARIANT_RAGGED] = "_ragged",
                                           [VARIANT_NARROW] = "_narrow"};
    Text name = {.arena = compiler->arena};
    text_append(&name, compiler->kernel->name);
    if (pass->name)
        text_printf(&name, "_%s", pass->name);
    if (attempt->plan.general)
        text_append(&name, "_general");
    else
        text_printf(&name, "_row%d%s",
                    (int)(attempt->plan.schedule - compiler->kernel->schedules.items) + 1,
                    attempt->plan.schedule->preference ? "" : suffixes[attempt->variant]);
    return text_string(&name);
}

static bool compile_pass(const Compiler *compiler, Attempt *attempt, const Pass *pass) {
    Plan *plan = &attempt->plan;
    Entry entry = {entry_name(compiler, attempt, pass), .pass = pass};
    Unit unit = {compiler->arena,
                 compiler->diagnostics,
                 .kernel = compiler->kernel,
                 .schedule = schedule_of_pass(plan->schedule, pass),
                 .pass = pass->spread ? pass->spread : pass,
                 .plan = plan,
                 .entry = &entry,
                 .variant = attempt->variant,
                 .shared_limit = shared_limit(compiler->kernel, plan)};
    if (!compile_entry(&unit, compiler->options)) {
        attempt->refusal = unit.refusal;
        return false;
    }
    attempt->outlook.features_wanted |= unit.outlook.features_wanted;
    attempt->outlook.keys_used |= unit.outlook.keys_used;
    attempt->outlook.uses_tma |= unit.outlook.uses_tma;
    attempt->outlook.suits_cluster_variant |= unit.outlook.suits_cluster_variant;
    if (unit.outlook.stand_in > *compiler->stand_in)
        *compiler->stand_in = unit.outlook.stand_in;
    VEC_PUSH(compiler->arena, &plan->entries, entry);
    return true;
}

static bool compile_plan(const Compiler *compiler, Attempt *attempt) {
    Plan *plan = &attempt->plan;
    FOR_EACH (const Pass *const, pass, plan->schedule->program.passes) {
        if (!compile_pass(compiler, attempt, *pass))
            return false;
    }
    plan->ptx_version =
        target_ptx_version(plan->target, attempt->outlook.features_wanted & plan->target->features);
    return true;
}

static bool is_listed(const Compiler *compiler, const Schedule *schedule, const Target *target) {
    bool listed =
        !compiler->options->targets.count &&
        (target->is_default || (schedule->target && target == target_find(schedule->target)));
    FOR_EACH (const Target *const, asked, compiler->options->targets)
        listed |= *asked == target;
    return listed && (!schedule->target || target_implies(target, target_find(schedule->target)));
}

/* Whether an earlier schedule takes all of this target's launches that suit its own instructions.
 */
static bool has_own_schedule(const Kernel *kernel, const Schedule *schedule, const Target *target) {
    for (const Schedule *earlier = kernel->schedules.items; earlier < schedule; earlier++) {
        const Target *own = earlier->target ? target_find(earlier->target) : NULL;
        if (!earlier->when && !earlier->chosen && own && own->capability == target->capability &&
            target_implies(target, own))
            return true;
    }
    return false;
}

/* The plan that a chosen schedule has for all of a target's launches that pass its guards. */
static const Plan *find_standby(const Compiler *compiler, const Target *target) {
    const Plan *found = NULL;
    FOR_EACH (const Plan, plan, compiler->compiled->plans) {
        const Schedule *schedule = plan->schedule;
        if (schedule->chosen && !schedule->when && !schedule->preference && !schedule->splits &&
            target_implies(target, plan->target))
            found = plan;
    }
    return found;
}

static bool needs_tma(const Plan *plan) {
    bool needs = false;
    FOR_EACH (const Entry, entry, plan->entries)
        needs |= entry->tensor_maps.count > 0;
    return needs;
}

/* Adds a target's plans, from the least particular. */
static bool compile_variants(const Compiler *compiler, Attempt *usual, bool served, Plans *plans) {
    Attempt clustered = {.plan = usual->plan, .variant = VARIANT_CLUSTER};
    Attempt copied = {.plan = usual->plan, .variant = VARIANT_CP_ASYNC};
    const Schedule *schedule = usual->plan.schedule;
    if (!compile_plan(compiler, usual))
        return false;
    if (usual->outlook.uses_tma && !served && !schedule->target && !schedule->chosen &&
        compile_plan(compiler, &copied))
        VEC_PUSH(compiler->arena, plans, copied.plan);
    VEC_PUSH(compiler->arena, plans, usual->plan);
    if (usual->variant == VARIANT_USUAL && usual->outlook.suits_cluster_variant &&
        compile_plan(compiler, &clustered))
        VEC_PUSH(compiler->arena, plans, clustered.plan);
    return true;
}

/* A chosen schedule that draws a complaint is not worth having, and no fault of the spec's. One
 * with a preference gets only its most particular variant, since a later one will take the rest. */
static void compile_chosen(Compiler compiler, Attempt *attempt, Plans *plans) {
    Diagnostics unheard = {.text.arena = compiler.arena};
    int count = plans->count;
    compiler.diagnostics = &unheard;
    attempt->variant = attempt->plan.schedule->preference ? VARIANT_CLUSTER : VARIANT_USUAL;
    compile_variants(&compiler, attempt, true, plans);
    plans->count = unheard.warnings ? count : plans->count;
}

/* The plans go into the list from the most particular. Adds to the keys that had an effect. */
static bool compile_schedule(const Compiler *compiler, const Schedule *schedule, bool general,
                             unsigned *keys_used) {
    Plans plans = {0};
    unsigned wanted = 0;
    for (const Target *target = targets; target < targets + target_count; target++) {
        bool served = false, covered = !is_listed(compiler, schedule, target);
        FOR_EACH (const Plan, plan, plans) {
            served |= target_implies(target, plan->target);
            covered |= target_implies(target, plan->target) &&
                       !(wanted & target->features & ~plan->target->features);
        }
        if (covered || (served && has_own_schedule(compiler->kernel, schedule, target)))
            continue;
        /* Behind the chosen schedules, all that is left is the launches that TMA's limits rule out,
         * unless a narrow variant will take those. */
        const Plan *standby = general ? NULL : find_standby(compiler, target);
        Attempt attempt = {{schedule, general, .target = target},
                           .variant = standby ? VARIANT_CP_ASYNC : VARIANT_USUAL};
        if (standby && (schedule->chosen || served || !needs_tma(standby) ||
                        *compiler->stand_in == VARIANT_NARROW))
            continue;
        if (schedule->chosen) {
            compile_chosen(*compiler, &attempt, &plans);
        } else if (!compile_variants(compiler, &attempt, served, &plans) && !served) {
            report_error(compiler->diagnostics, attempt.refusal.location, "%s",
                         attempt.refusal.message);
            if (attempt.refusal.hint)
                report_hint(compiler->diagnostics, "%s", attempt.refusal.hint);
            return false;
        }
        wanted |= attempt.outlook.features_wanted;
        *keys_used |= attempt.outlook.keys_used;
    }
    for (int i = plans.count - 1; i >= 0; i--)
        VEC_PUSH(compiler->arena, &compiler->compiled->plans, plans.items[i]);
    return true;
}

/* What a schedule asks of a newer device is a wish on older ones. But no key is dropped in silence
 * on every target that could have honoured it. */
static void warn_of_idle_keys(const Compiler *compiler, const Schedule *schedule, unsigned used) {
    const struct {
        ScheduleKey key;
        bool given;
        unsigned features;
        const char *message, *hint;
    } keys[] = {
        {KEY_STAGES, schedule->stages > 1, 0,
         "`stages` has no effect, as no loop has a load to fetch ahead",
         "it applies to the operands of a product, and to tiles of records"},
        {KEY_ENGINE, schedule->engine != ENGINE_AUTO && schedule->engine != ENGINE_DIRECT, 0,
         "`engine` has no effect, as there is no matrix product", NULL},
        {KEY_BAND, schedule->band > 1, 0,
         "`band` has no effect, as the grid has no two axes of several steps", NULL},
        {KEY_FAST_FP8, schedule->fast_fp8, HAS_FP8,
         "`fast_fp8` has no effect, as no fp8 product uses the tensor cores", NULL},
        {KEY_REGISTERS, schedule->registers, 0,
         "`registers` has no effect, as wgmma takes what it needs", NULL},
        {KEY_CLUSTER, schedule->cluster > 1, HAS_MULTICAST,
         "`cluster` has no effect, as these blocks share no load that TMA makes",
         "a cluster takes neighbouring steps of the grid's first axis"},
        {KEY_PINGPONG, schedule->pingpong > 0, HAS_MULTICAST,
         "`pingpong` has no effect, as no two warpgroups can alternate",
         "it needs wgmma fed by TMA: with `warps: 4` in a product, and `warps: 8` in attention"},
    };
    for (int i = 0; i < COUNT_OF(keys); i++) {
        bool possible = false;
        for (const Target *target = targets; target < targets + target_count; target++)
            possible |= (target->features & keys[i].features) == keys[i].features &&
                        is_listed(compiler, schedule, target);
        if (!keys[i].given || used & keys[i].key || !possible)
            continue;
        report_warning(compiler->diagnostics, schedule->location, "%s", keys[i].message);
        if (keys[i].hint)
            report_hint(compiler->diagnostics, "%s", keys[i].hint);
    }
}

/* A `when` on types can hold for a whole variant, and then the schedules after it are never
 * reached. */
static bool serves_every_launch(const Compiled *compiled, const Schedule *schedule) {
    bool serves = !schedule->when && !schedule->target;
    FOR_EACH (const Plan, plan, compiled->plans) {
        FOR_EACH (const Entry, entry, plan->entries)
            serves &= plan->schedule != schedule || plan->target->last_capability ||
                      entry->shared_bytes <= PORTABLE_SHARED_KIB * 1024;
    }
    return serves;
}

/* Puts a plan with weaker guards before each general one. A ragged plan has no weaker guards where
 * the ragged dim is a pitch as well. */
static void add_stand_ins(Compiler compiler, const Schedule *schedule) {
    Plans all = {0};
    int fewest_guards = INT32_MAX;
    Variant variant = *compiler.stand_in;
    compiler.diagnostics = &(Diagnostics){.text.arena = compiler.arena};
    FOR_EACH (const Plan, plan, compiler.compiled->plans) {
        Attempt attempt = {{schedule, .target = plan->target}, .variant = variant};
        if (plan->general && variant != VARIANT_USUAL && compile_plan(&compiler, &attempt) &&
            (variant != VARIANT_RAGGED || attempt.plan.guards.count < fewest_guards))
            VEC_PUSH(compiler.arena, &all, attempt.plan);
        if ((plan->schedule == schedule || plan->schedule->chosen) && !plan->general)
            fewest_guards = plan->guards.count;
        VEC_PUSH(compiler.arena, &all, *plan);
    }
    compiler.compiled->plans.count = 0;
    FOR_EACH (const Plan, plan, all)
        VEC_PUSH(compiler.arena, &compiler.compiled->plans, *plan);
}

const Compiled *compile_kernel(Arena *arena, const Kernel *kernel, const CompileOptions *options,
                               Diagnostics *diagnostics) {
    kernel = apply_splits(arena, kernel, diagnostics);
    Compiler compiler = {
        arena, kernel, options, diagnostics, NEW(arena, Compiled), &(Variant){VARIANT_USUAL}};
    compiler.compiled->kernel = kernel;
    unsigned keys_used = 0; /* by a written schedule, or by the chosen ones that stand before it */
    FOR_EACH (const Schedule, schedule, kernel->schedules) {
        if (!compile_schedule(&compiler, schedule, false, &keys_used))
            return NULL;
        if (schedule->chosen)
            continue;
        warn_of_idle_keys(&compiler, schedule, keys_used);
        keys_used = 0;
        bool last = schedule == &VEC_LAST(kernel->schedules);
        if (!last && !serves_every_launch(compiler.compiled, schedule))
            continue;
        if (!last && !schedule->conditional) {
            report_warning(diagnostics, schedule[1].location,
                           "no launch reaches this schedule, since the one above takes them all");
            report_hint(diagnostics, "put the schedules with a `when` or a `target` first");
        }
        if (!compile_schedule(&compiler, schedule, true, &keys_used))
            return NULL;
        add_stand_ins(compiler, schedule);
        return compiler.compiled;
    }
    return NULL;
}
