/* One walk over a program, repeated until it has followed every index back through the locals and
 * scratch that carry it. */
#include "generator/testing/harness/survey.h"

#include "base/map.h"

/* What a value goes into: a subscript, or one end of a range. */
typedef enum Use { SUBSCRIPT = 1, LOW_END = 2, HIGH_END = 4 } Use;

typedef struct Surveyor {
    Arena *arena;
    const Pass *pass;
    Survey survey;
    Map seen;     /* expressions in this walk, with their uses */
    Map steering; /* locals and tensors, with each of theirs */
} Surveyor;

static bool is_marked(const Map *map, const void *thing, unsigned uses) {
    uintptr_t key[2] = {(uintptr_t)thing, uses};
    return map_get_bytes(map, key, sizeof key) != NULL;
}

/* False if it already was. */
static bool mark(Map *map, const void *thing, unsigned uses) {
    uintptr_t key[2] = {(uintptr_t)thing, uses};
    bool fresh = !is_marked(map, thing, uses);
    map_put_bytes(map, key, sizeof key, map);
    return fresh;
}

static unsigned uses_of(const Surveyor *surveyor, const void *thing) {
    unsigned uses = 0;
    for (unsigned use = SUBSCRIPT; use <= HIGH_END; use *= 2)
        uses |= is_marked(&surveyor->steering, thing, use) ? use : 0;
    return uses;
}

static void gather_mentions(Map *seen, const Expr *expr, Mentions *mentions) {
    if (!expr || !mark(seen, expr->kind == EXPR_PARAM ? (const void *)expr->param : expr, 0))
        return;
    if (expr->kind == EXPR_PARAM)
        VEC_PUSH(seen->arena, &mentions->params, expr->param);
    else if (expr->kind == EXPR_CONSTANT && type_is_integer(expr->type))
        VEC_PUSH(seen->arena, &mentions->constants, expr->constant.integer);
    else if (expr->kind != EXPR_CONSTANT && expr->kind != EXPR_OPERATION && expr->kind != EXPR_SMS)
        mentions->on_device = true;
    for (int i = 0; expr->kind == EXPR_OPERATION && i < operation_operands(expr->operation); i++)
        gather_mentions(seen, expr->operands[i], mentions);
}

void find_mentions(Arena *arena, const Expr *expr, Mentions *mentions) {
    Map seen = {.arena = arena};
    gather_mentions(&seen, expr, mentions);
}

static void add_cut(Surveyor *surveyor, const Expr *length, const Axis *axis, int vector) {
    Mentions mentions = {0};
    find_mentions(surveyor->arena, length, &mentions);
    bool serial = true;
    FOR_EACH (const Axis *const, other, surveyor->pass->grid)
        serial = serial && *other != axis;
    if (axis->tile && mentions.params.count && !mentions.on_device)
        VEC_PUSH(surveyor->arena, &surveyor->survey.cuts,
                 (Cut){length, axis->tile, serial, vector});
}

static void visit(Surveyor *surveyor, const Expr *expr, unsigned uses);

static void visit_axis(Surveyor *surveyor, const Axis *axis) {
    add_cut(surveyor, axis->high, axis, 0);
    visit(surveyor, axis->low, LOW_END);
    visit(surveyor, axis->high, HIGH_END);
}

static void visit_access(Surveyor *surveyor, const Access *access) {
    enum { WIDEST_ACCESS = 16 };
    int vector = (int)(WIDEST_ACCESS / access->tensor->type.bytes);
    for (int i = 0; i < access->subscripts.count; i++) {
        const Expr *subscript = access->subscripts.items[i];
        if (subscript->kind == EXPR_AXIS)
            add_cut(surveyor, access->tensor->shape.items[i], subscript->axis,
                    i + 1 == access->subscripts.count ? vector : 0);
        visit(surveyor, subscript, SUBSCRIPT);
    }
    FOR_EACH (const FieldIndex, field, access->field_indices)
        visit(surveyor, field->index, SUBSCRIPT);
}

static void visit(Surveyor *surveyor, const Expr *expr, unsigned uses) {
    if (!expr || !mark(&surveyor->seen, expr, uses))
        return;
    FOR_EACH (const Expr *const, subscript, expr->subscripts)
        visit(surveyor, *subscript, SUBSCRIPT);
    for (unsigned use = SUBSCRIPT; use <= HIGH_END; use *= 2) {
        if (uses & use && (expr->local || expr->kind == EXPR_LOAD))
            mark(&surveyor->steering,
                 expr->local ? (const void *)expr->local : expr->access->tensor, use);
    }
    surveyor->survey.has_e4m3 |= expr->type == TYPE_E4M3;
    if (expr->kind == EXPR_LOAD)
        visit_access(surveyor, expr->access);
    FOR_EACH (const Binder, binder, expr->binders)
        if (binder->fresh)
            visit_axis(surveyor, binder->axis);
    /* What is masked, compared or ranked first may be any number. */
    bool tamed = expr->type == TYPE_BOOL ||
                 (expr->kind == EXPR_OPERATION &&
                  (expr->operation == OP_AND || expr->operation == OP_MOD)) ||
                 (expr->kind == EXPR_REDUCE && expr->reduction >= REDUCE_ARGMAX) ||
                 (expr->kind == EXPR_SCAN && expr->scan == SCAN_ARGSORT);
    uses = expr->kind == EXPR_LOOKUP || expr->kind == EXPR_GIVEN ? SUBSCRIPT : tamed ? 0 : uses;
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        visit(surveyor, expr->operands[i], uses);
}

static void visit_statements(Surveyor *surveyor, const StatementList *statements) {
    FOR_EACH (const Statement *const, item, *statements) {
        const Statement *statement = *item;
        const void *target =
            statement->access ? (const void *)statement->access->tensor : statement->local;
        if (statement->axis)
            visit_axis(surveyor, statement->axis);
        if (statement->access)
            visit_access(surveyor, statement->access);
        visit(surveyor, statement->value, uses_of(surveyor, target));
        visit(surveyor, statement->condition, 0);
        visit_statements(surveyor, &statement->body);
        visit_statements(surveyor, &statement->otherwise);
    }
}

Survey survey_program(Arena *arena, const Kernel *kernel, const Program *program) {
    Surveyor surveyor = {arena, .steering.arena = arena};
    size_t known;
    do {
        known = surveyor.steering.count;
        surveyor.seen = (Map){.arena = arena};
        surveyor.survey.cuts.count = 0;
        FOR_EACH (const Pass *const, pass, program->passes) {
            surveyor.pass = *pass;
            FOR_EACH (const Axis *const, axis, (*pass)->grid)
                visit_axis(&surveyor, *axis);
            visit_statements(&surveyor, &(*pass)->body);
        }
    } while (known != surveyor.steering.count);
    surveyor.survey.steers = NEW_ARRAY(arena, bool, kernel->params.count);
    surveyor.survey.rises = NEW_ARRAY(arena, bool, kernel->params.count);
    for (int i = 0; i < kernel->params.count; i++) {
        unsigned uses = uses_of(&surveyor, kernel->params.items[i]);
        surveyor.survey.steers[i] = uses;
        surveyor.survey.rises[i] = uses & LOW_END && uses & HIGH_END;
    }
    return surveyor.survey;
}
