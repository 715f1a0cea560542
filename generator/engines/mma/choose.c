/* Walks the table of MMA engines. */
#include "generator/engines/mma/mma.h"

/* mma.sync takes any dot, so it stands behind whatever a schedule asks for. */
static bool is_allowed(const MmaEngine *engine, const Value *op, Engine asked) {
    if (op->kind == VALUE_FOLD)
        return engine == op->reducer->engine;
    return engine->takes == VALUE_DOT && (engine == &mma_sync_engine || engine->key == asked ||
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

Layout choose_mma_engine(Unit *unit, Value *op, DotContext *context, bool explains) {
    Value *a = op->operands[1], *b = op->operands[2];
    const MmaEngine *const *engine = engines.mma;
    Layout layout;
    for (;; engine++) {
        if (!is_allowed(*engine, op, unit->schedule->engine))
            continue;
        op->operands[1] = a, op->operands[2] = b;
        if (op->kind == VALUE_DOT)
            *op->dot =
                (Dot){op->dot->instruction, op->dot->summed, op->dot->negated, .engine = *engine};
        const char *reason = (*engine)->plan(unit, op, context, &layout);
        if (!reason && unit_has(unit, (*engine)->features))
            break;
        if (reason && explains)
            explain_refusal(unit, op, *engine, reason);
    }
    if (op->kind == VALUE_DOT) {
        charge_in_place(&context->budget, unit->graph, op, true);
        unit->outlook.keys_used |= op->dot->instruction->exact_terms ? KEY_FAST_FP8 : 0;
    }
    unit->outlook.keys_used |= KEY_ENGINE;
    op->layout = arena_copy(unit->graph->arena, &layout, sizeof layout);
    if (explains)
        unit_remark(unit, op->location, "engine", "%s: %s", (*engine)->name,
                    (*engine)->describe(unit, op));
    return layout;
}
