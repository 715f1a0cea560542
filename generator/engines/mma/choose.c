/* Walks the table of MMA engines. */
#include "generator/engines/mma/mma.h"

#include <string.h>

/* mma.sync takes any dot, so it stands behind whatever a schedule asks for. */
static bool is_allowed(const MmaEngine *engine, const Value *op, Engine asked) {
    if (op->kind == VALUE_FOLD)
        return engine == op->reducer->engine;
    return engine->takes == VALUE_DOT && (engine->scales || !op->dot->runs) &&
           (engine == &mma_sync_engine || engine->key == asked ||
            (asked == ENGINE_AUTO && !engine->only_if_asked));
}

static void explain_refusal(Unit *unit, const Value *op, const MmaEngine *engine,
                            const char *reason) {
    bool asked = engine->key == unit->schedule->engine;
    bool possible = asked ? unit_has(unit, engine->features)
                          : (unit->plan->target->features & engine->features) == engine->features;
    if (!possible || (unit->plan->general && engine->features))
        return;
    unit_remark(unit, op->location, "engine", "no %s: %s", engine->name, reason);
    if (asked) {
        report_warning(unit->diagnostics, *op->location,
                       "this product does not suit %s, so it uses mma", engine->name);
        report_hint(unit->diagnostics, "%s", reason);
    }
}

/* NULL only for a block-scaled dot. */
static const MmaEngine *find_engine(Unit *unit, Value *op, DotContext *context, bool explains,
                                    Layout *layout) {
    size_t size = sizeof(Value *) * (size_t)op->count;
    const void *operands = arena_copy(unit->graph->arena, (const void *)op->operands, size);
    for (const MmaEngine *const *engine = engines.mma; *engine; engine++) {
        if (!is_allowed(*engine, op, unit->schedule->engine))
            continue;
        memcpy((void *)op->operands, operands, size);
        if (op->kind == VALUE_DOT)
            *op->dot = (Dot){op->dot->instruction, op->dot->summed, op->dot->runs, op->dot->negated,
                             .engine = *engine};
        const char *reason = (*engine)->plan(unit, op, context, layout);
        if (!reason && unit_has(unit, (*engine)->features))
            return *engine;
        if (reason && explains)
            explain_refusal(unit, op, *engine, reason);
    }
    return NULL;
}

static void restore(Value *dot, const Value *widened) {
    *dot->dot = *widened->dot;
    dot->operands = widened->operands;
    dot->count = widened->count;
}

/* NULL, having changed nothing, unless an engine takes the dot's scales as they are. */
static const MmaEngine *find_scaling_engine(Unit *unit, Value *dot, DotContext *context,
                                            bool explains, Layout *layout) {
    Arena *arena = unit->graph->arena;
    if (dot->dot->runs)
        restore(dot, value_map_get(&context->widened, dot));
    Value *widened = arena_copy(arena, dot, sizeof *dot);
    widened->dot = arena_copy(arena, dot->dot, sizeof(Dot));
    value_map_set(&context->widened, dot, widened);
    bool has_scales;
    const char *reason = use_block_scales(unit, dot, &has_scales);
    const MmaEngine *engine = reason ? NULL : find_engine(unit, dot, context, explains, layout);
    if (!engine)
        restore(dot, widened);
    if (!engine && has_scales && explains)
        unit_remark(unit, dot->location, "engine",
                    "no block-scaled instruction, so the codes are widened: %s",
                    reason ? reason : "no engine takes this tile");
    return engine;
}

Layout choose_mma_engine(Unit *unit, Value *op, DotContext *context, bool explains) {
    Layout layout;
    const MmaEngine *engine =
        op->kind == VALUE_DOT ? find_scaling_engine(unit, op, context, explains, &layout) : NULL;
    engine = engine ? engine : find_engine(unit, op, context, explains, &layout);
    if (op->kind == VALUE_DOT) {
        charge_in_place(&context->budget, unit->graph, op, true);
        unit->outlook.keys_used |= op->dot->instruction->exact_terms ? KEY_FAST_FP8 : 0;
    }
    unit->outlook.keys_used |= KEY_ENGINE;
    op->layout = arena_copy(unit->graph->arena, &layout, sizeof layout);
    if (explains)
        unit_remark(unit, op->location, "engine", "%s: %s", engine->name,
                    engine->describe(unit, op));
    return layout;
}
