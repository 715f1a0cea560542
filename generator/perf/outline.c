#include "generator/perf/outline.h"

#include "base/map.h"
#include "generator/frontend/spec.h"

typedef struct Outliner {
    const Values *values;
    Arena *arena;
    Map seen;    /* expressions */
    Map reasons; /* for an axis, a local or an expression: why its value is needed, as a Reason */
    bool has_changed;
} Outliner;

/* For a subscript, a range of positions will do. The others need exact ones. */
typedef enum Reason { FOR_SUBSCRIPT = 1, FOR_VALUE = 2, FOR_RANGE = 4 } Reason;

static Site *add_site(Outliner *outliner, Sites *sites, Site site) {
    VEC_PUSH(outliner->arena, sites, arena_copy(outliner->arena, &site, sizeof site));
    return VEC_LAST(*sites);
}

static Sites *add_loop(Outliner *outliner, Sites *sites, const Axis *axis) {
    return &add_site(outliner, sites, (Site){SITE_LOOP, .axis = axis})->body;
}

static void outline_expr(Outliner *outliner, const Expr *expr, Sites *sites);

static void outline_access(Outliner *outliner, SiteKind kind, const Access *access, AxisList varies,
                           Sites *sites) {
    if (access->tensor->kind != PARAM_SHARED)
        add_site(outliner, sites, (Site){kind, .access = access, .varies = varies});
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        outline_expr(outliner, *subscript, sites);
}

static bool has_products(const Expr *term, int depth) {
    bool has = is_product(term);
    for (int i = 0; i < count_addends(term, depth); i++)
        has |= has_products(term->operands[i], depth + 1);
    return has;
}

static void outline_expr(Outliner *outliner, const Expr *expr, Sites *sites) {
    if (!expr || map_get_bytes(&outliner->seen, &expr, sizeof expr))
        return;
    map_put_bytes(&outliner->seen, &expr, sizeof expr, outliner);
    if (expr->kind == EXPR_LOAD)
        outline_access(outliner, SITE_LOAD, expr->access, expr->varies, sites);
    FOR_EACH (const Expr *const, subscript, expr->subscripts)
        outline_expr(outliner, *subscript, sites);
    FOR_EACH (const Binder, binder, expr->binders)
        sites = binder->fresh ? add_loop(outliner, sites, binder->axis) : sites;
    if (expr->kind == EXPR_REDUCE && expr->reduction == REDUCE_SUM &&
        has_products(expr->operands[0], 0))
        add_site(outliner, sites, (Site){SITE_TERMS, .expr = expr});
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        outline_expr(outliner, expr->operands[i], sites);
}

static bool makes_access(Arena *arena, const Sites *sites, const Site *wanted) {
    FOR_EACH (Site *const, each, *sites) {
        const Site *site = *each;
        bool is_same = site->kind == wanted->kind && site->access->tensor == wanted->access->tensor;
        for (int i = 0; is_same && i < site->access->subscripts.count; i++)
            is_same = !strcmp(expr_text(arena, site->access->subscripts.items[i]),
                              expr_text(arena, wanted->access->subscripts.items[i]));
        if (is_same || (site->kind == SITE_LOOP && makes_access(arena, &site->body, wanted)))
            return true;
    }
    return false;
}

static void mark_shared_accesses(Arena *arena, const Sites *sites, const Sites *other) {
    FOR_EACH (Site *const, site, *sites) {
        (*site)->is_in_both = (*site)->access && makes_access(arena, other, *site);
        if ((*site)->kind == SITE_LOOP)
            mark_shared_accesses(arena, &(*site)->body, other);
    }
}

static void outline_statements(Outliner *outliner, StatementList statements, Sites *sites) {
    FOR_EACH (const Statement *const, each, statements) {
        const Statement *statement = *each;
        const Expr *condition = statement->condition;
        /* A `while` counts as a branch round the loop's body. */
        Sites *inner = statement->axis ? add_loop(outliner, sites, statement->axis) : sites;
        outline_expr(outliner, condition, inner);
        Site *branch =
            condition ? add_site(outliner, inner, (Site){SITE_IF, .expr = condition}) : NULL;
        inner = branch ? &branch->body : inner;
        outline_expr(outliner, statement->value, inner);
        outline_statements(outliner, statement->body, inner);
        if (statement->kind == STATEMENT_IF && branch) {
            outline_statements(outliner, statement->otherwise, &branch->otherwise);
            mark_shared_accesses(outliner->arena, inner, &branch->otherwise);
        } else if (statement->kind == STATEMENT_ASSIGN) {
            add_site(outliner, inner, (Site){SITE_ASSIGN, .statement = statement});
        } else if (statement->access) {
            outline_access(outliner, SITE_STORE, statement->access, statement->varies, inner);
        }
    }
}

/* ---- What must be known ---- */

static unsigned reasons_for(const Outliner *outliner, const void *thing) {
    const unsigned *reasons = map_get_bytes(&outliner->reasons, &thing, sizeof thing);
    return reasons ? *reasons : 0;
}

static bool add_reasons(Outliner *outliner, const void *thing, unsigned reasons) {
    unsigned before = reasons_for(outliner, thing), after = before | reasons;
    if (after != before)
        map_put_bytes(&outliner->reasons, &thing, sizeof thing,
                      arena_copy(outliner->arena, &after, sizeof after));
    outliner->has_changed |= after != before;
    return after != before;
}

static void need(Outliner *outliner, const Expr *expr, unsigned reasons) {
    if (!expr || !add_reasons(outliner, expr, reasons))
        return;
    if (expr->local || expr->axis)
        add_reasons(outliner, expr->local ? (const void *)expr->local : expr->axis, reasons);
    if (expr->kind == EXPR_LOAD && has_given_contents(outliner->values, expr->access)) {
        FOR_EACH (const Expr *const, subscript, expr->access->subscripts)
            need(outliner, *subscript, FOR_VALUE);
        FOR_EACH (const FieldIndex, field, expr->access->field_indices)
            need(outliner, field->index, FOR_VALUE);
    }
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        need(outliner, expr->operands[i], reasons | (expr->kind == EXPR_REDUCE ? FOR_VALUE : 0));
}

static void find_needs(Outliner *outliner, const Sites *sites) {
    FOR_EACH (Site *const, each, *sites) {
        const Site *site = *each;
        find_needs(outliner, &site->body);
        find_needs(outliner, &site->otherwise);
        if (site->kind == SITE_LOOP) {
            need(outliner, site->axis->low, FOR_RANGE);
            need(outliner, site->axis->high, FOR_RANGE);
        } else if (site->kind == SITE_IF) {
            need(outliner, site->expr, FOR_VALUE);
        } else if (site->kind == SITE_ASSIGN) {
            need(outliner, site->statement->value, reasons_for(outliner, site->statement->local));
        } else if (site->access) {
            FOR_EACH (const Expr *const, subscript, site->access->subscripts)
                need(outliner, *subscript, FOR_SUBSCRIPT);
        }
    }
}

static bool declares(const Sites *sites, const Local *local) {
    FOR_EACH (Site *const, site, *sites)
        if (((*site)->statement && (*site)->statement->declares &&
             (*site)->statement->local == local) ||
            declares(&(*site)->body, local) || declares(&(*site)->otherwise, local))
            return true;
    return false;
}

/* Whether `sites`, inside a loop's `body`, assign to a local from outside that loop. */
static bool carries(const Sites *body, const Sites *sites) {
    FOR_EACH (Site *const, site, *sites)
        if (((*site)->statement && !declares(body, (*site)->statement->local)) ||
            carries(body, &(*site)->body) || carries(body, &(*site)->otherwise))
            return true;
    return false;
}

/* Drops the assignments that nothing needs, and with what is left, settles which loops carry one.
 */
static void prune(Outliner *outliner, Sites *sites) {
    int kept = 0;
    FOR_EACH (Site *const, each, *sites) {
        Site *site = *each;
        prune(outliner, &site->body);
        prune(outliner, &site->otherwise);
        if (site->kind == SITE_LOOP) {
            unsigned reasons = reasons_for(outliner, site->axis);
            site->ends_a_range = reasons & FOR_RANGE;
            site->walk = carries(&site->body, &site->body) ? WALK_ALWAYS
                         : reasons > FOR_SUBSCRIPT         ? WALK_SOME
                                                           : WALK_NEVER;
        }
        if (!site->statement || reasons_for(outliner, site->statement->local))
            sites->items[kept++] = site;
    }
    sites->count = kept;
}

Sites outline_pass(const Values *values, const Pass *pass) {
    Outliner outliner = {values, values->arena, .seen.arena = values->arena,
                         .reasons.arena = values->arena, .has_changed = true};
    Sites outline = {0}, *sites = &outline;
    FOR_EACH (const Axis *const, axis, pass->grid)
        sites = add_loop(&outliner, sites, *axis);
    FOR_EACH (const Axis *const, axis, pass->axes)
        sites = add_loop(&outliner, sites, *axis);
    outline_statements(&outliner, pass->body, sites);
    while (outliner.has_changed) {
        outliner.has_changed = false;
        find_needs(&outliner, &outline);
    }
    prune(&outliner, &outline);
    return outline;
}
