/* Builds a pass's statements. A local is just the latest value assigned to it; loops carry, and
 * branches join, those that they assign. */
#include "generator/irgen/builder.h"
#include "generator/irgen/irgen.h"

enum { LONGEST_CHAIN = 512, SHORT_CHAIN = LONGEST_CHAIN / 8 };

typedef VEC(Variable *) Variables;

static void build_statements(Builder *builder, const StatementList *list);

/* The locals that a statement's lists assign and that outlive it, each with a value from elsewhere.
 */
typedef struct Assigned {
    Builder *builder;
    Map seen;
    Variables variables;
    Value **saved;
} Assigned;

static void note_assignment(void *context, const Statement *statement) {
    Assigned *assigned = context;
    if (!statement->local || pointer_get(&assigned->seen, statement->local))
        return;
    pointer_put(&assigned->seen, statement->local, assigned);
    if (!statement->declares)
        VEC_PUSH(assigned->seen.arena, &assigned->variables,
                 pointer_get(&assigned->builder->locals, statement->local));
}

static Assigned find_assigned(Builder *builder, const Statement *statement) {
    Arena *arena = builder->graph->arena;
    Assigned assigned = {.builder = builder, .seen.arena = arena};
    visit_statements(&statement->body, note_assignment, &assigned);
    visit_statements(&statement->otherwise, note_assignment, &assigned);
    assigned.saved = NEW_ARRAY(arena, Value *, assigned.variables.count);
    for (int i = 0; i < assigned.variables.count; i++)
        assigned.saved[i] = assigned.variables.items[i]->value;
    return assigned;
}

/* Gives the branch, or NULL if the condition is a constant. */
static Value *build_branch(Builder *builder, const Statement *statement, Value *condition) {
    Graph *graph = builder->graph;
    if (is_constant(condition)) {
        build_statements(builder,
                         is_number(condition, 1) ? &statement->body : &statement->otherwise);
        return NULL;
    }
    Assigned assigned = find_assigned(builder, statement);
    Value *branch = open_branch(graph, condition);
    build_statements(builder, &statement->body);
    for (int i = 0; i < assigned.variables.count; i++) {
        Value *from_body = assigned.variables.items[i]->value;
        assigned.variables.items[i]->value = assigned.saved[i];
        assigned.saved[i] = from_body;
    }
    open_otherwise(graph, branch);
    build_statements(builder, &statement->otherwise);
    close_control(graph, branch);
    for (int i = 0; i < assigned.variables.count; i++) {
        Variable *variable = assigned.variables.items[i];
        variable->value = add_join(graph, branch, assigned.saved[i], variable->value);
    }
    return branch;
}

/* `while` is a branch round the body that is not taken again once it has not been. So passes need
 * know nothing of it, and leaving the loop there is only an optimisation. */
static void build_while(Builder *builder, const Statement *statement, Value *loop) {
    Graph *graph = builder->graph;
    Value *yes = boolean(graph, true), *no = boolean(graph, false);
    Value *going = add_carried(graph, loop, yes, 0);
    going->constant.integer = 1;
    forget_exprs(builder, 0);
    Value *goes = binary(graph, OP_AND, going, build_expr(builder, statement->condition));
    Value *branch = build_branch(builder, statement, goes);
    carry(graph, going, branch ? add_join(graph, branch, yes, no) : goes);
}

static void build_loop(Builder *builder, const Statement *statement, Range range) {
    Graph *graph = builder->graph;
    Assigned assigned = find_assigned(builder, statement);
    Value *loop = open_loop(graph, statement->axis->name, range.low, range.high, range.step);
    bind_axis(builder, statement->axis, range, loop->control->counter);
    for (int i = 0; i < assigned.variables.count; i++) {
        Variable *variable = assigned.variables.items[i];
        assigned.saved[i] = variable->value =
            add_carried(graph, loop, variable->value, variable->axes);
    }
    builder->loaded.count = 0; /* an earlier iteration may have stored */
    if (statement->condition)
        build_while(builder, statement, loop);
    else
        build_statements(builder, &statement->body);
    for (int i = 0; i < assigned.variables.count; i++) {
        Variable *variable = assigned.variables.items[i];
        variable->value = carry(graph, assigned.saved[i], variable->value);
    }
    close_control(graph, loop);
}

/* What is known within an iteration, such as that its first position is present, does not hold of a
 * range that is empty. So the `while` is worked out only once that has been ruled out. */
static void build_only_step(Builder *builder, const Statement *statement, Value *runs) {
    Statement tested = {STATEMENT_IF, statement->location, .condition = statement->condition,
                        .body = statement->body};
    const Statement *list[] = {arena_copy(builder->unit->arena, &tested, sizeof tested)};
    build_branch(builder, statement->condition ? &(Statement){.body = {list, 1, 1}} : statement,
                 runs);
}

static void build_for(Builder *builder, const Statement *statement) {
    Range range = build_range(builder, statement->axis);
    Value *runs = binary(builder->graph, OP_LT, range.low, range.high);
    if (range.single || is_number(runs, 0)) {
        bind_axis(builder, statement->axis, range, range.low);
        build_only_step(builder, statement, runs);
    } else {
        build_loop(builder, statement, range);
    }
    builder->bindings.count--;
}

static void declare_local(Builder *builder, const Statement *statement, Value *value) {
    Variable *declared = NEW(builder->graph->arena, Variable);
    declared->value = value;
    FOR_EACH (const Axis *const, axis, statement->local->axes)
        declared->axes |= find_binding(builder, *axis)->tile;
    check_tile_size(builder, declared->axes, &statement->location);
    pointer_put(&builder->locals, statement->local, declared);
}

static void build_update(Builder *builder, const Statement *statement) {
    Value *found = build_store(builder, statement);
    if (statement->local)
        declare_local(builder, statement, found);
}

static Variable *build_assignment(Builder *builder, const Statement *statement) {
    Value *value = build_expr(builder, statement->value);
    if (statement->declares)
        declare_local(builder, statement, value);
    Variable *variable = pointer_get(&builder->locals, statement->local);
    if (statement->condition)
        value = where(builder->graph, build_expr(builder, statement->condition), value,
                      variable->value);
    variable->value = value;
    return variable;
}

/* Passes recurse along pure values, so no chain of those may grow with the spec. This ends the
 * long ones at the joins of a branch that is always taken, all at once as they may share much. */
static void cut_chains(Graph *graph, Variables *assigned) {
    Value *branch = open_branch(graph, boolean(graph, true));
    close_control(graph, branch);
    FOR_EACH (Variable *, variable, *assigned) {
        Value *value = (*variable)->value;
        if (value->depth > SHORT_CHAIN)
            (*variable)->value = add_join(graph, branch, value, integer(graph, value->type, 0));
    }
    assigned->count = 0;
}

static void assign_local(Builder *builder, const Statement *statement, Variables *assigned) {
    Variable *variable = build_assignment(builder, statement);
    VEC_PUSH(builder->graph->arena, assigned, variable);
    if (variable->value->depth > LONGEST_CHAIN)
        cut_chains(builder->graph, assigned);
}

static void build_statements(Builder *builder, const StatementList *list) {
    Variables assigned = {0};
    FOR_EACH (const Statement *const, item, *list) {
        const Statement *statement = *item;
        forget_exprs(builder, 0);
        builder->graph->location = &statement->location;
        switch (statement->kind) {
        case STATEMENT_ASSIGN: assign_local(builder, statement, &assigned); break;
        case STATEMENT_STORE:
        case STATEMENT_ATOMIC: build_update(builder, statement); break;
        case STATEMENT_ASSERT:
        case STATEMENT_PRINT: build_check(builder, statement); break;
        case STATEMENT_FOR: build_for(builder, statement); break;
        case STATEMENT_IF:
            build_branch(builder, statement, build_expr(builder, statement->condition));
            break;
        }
    }
}

static bool note_expr(void *context, const Expr *expr) {
    Builder *builder = context;
    if (expr->kind == EXPR_SCAN && expr->scan == SCAN_ARGSORT)
        pointer_put(&builder->ranked, expr->binders.items[0].axis, builder);
    builder->sums_matrices |= is_matrix_sum(expr);
    return true;
}

static void note_statement(void *context, const Statement *statement) {
    Builder *builder = context;
    if (statement->access)
        pointer_put(&builder->written, alias_root(statement->access->tensor), builder);
    visit_expr(builder->graph->arena, statement->value, note_expr, builder);
}

static void assume_non_negative(Unit *unit, const ExprList *list) {
    FOR_EACH (const Expr *const, expr, *list) {
        Value *value = invariant_value(unit, *expr);
        if (!is_constant(value))
            refine_known(value, (Known){0, INT64_MAX, UINT64_MAX});
    }
}

/* What the launcher has checked before it comes to this entry, and the bound on a fast entry's
 * dims. */
static void assume_launch(Unit *unit) {
    if (unit->schedule->when)
        assume(invariant_value(unit, unit->schedule->when));
    FOR_EACH (const Requirement, requirement, unit->kernel->requirements)
        assume(invariant_value(unit, requirement->condition));
    FOR_EACH (const Param *const, param, unit->kernel->params) {
        if ((*param)->kind == PARAM_DIM)
            unit_guard_range(unit, param_value(unit, *param), 0, INDEX_LIMIT);
    }
    FOR_EACH (const Requirement, requirement, unit->kernel->requirements)
        assume_differences(unit->graph, invariant_value(unit, requirement->condition));
    const ParamList *lists[] = {&unit->kernel->params, &unit->schedule->program.scratch};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH (const Param *const, param, *lists[i]) {
            assume_non_negative(unit, &(*param)->shape);
            assume_non_negative(unit, &(*param)->strides);
        }
    }
}

static void bind_grid_axis(Builder *builder, const Axis *axis, int number) {
    Graph *graph = builder->graph;
    Range range = build_grid_range(builder, axis);
    Value *count = count_steps(graph, range);
    ScalarType type = known_within(count, 0, INT32_MAX) ? TYPE_I32 : TYPE_I64;
    Value *index = pinned_value(graph, (Value){VALUE_GRID_INDEX, type, .constant.integer = number,
                                               OPERANDS(count, integer(graph, type, 0))});
    bind_step(builder, axis, range, cast(graph, TYPE_I64, index));
}

void generate_ir(Unit *unit) {
    Graph *graph = unit->graph;
    Map empty = {.arena = graph->arena};
    Builder builder = {unit,
                       graph,
                       .locals = empty,
                       .exprs = empty,
                       .transfers = empty,
                       .written = empty,
                       .ranked = empty,
                       .tables = empty,
                       .shared = empty};
    graph->location = &unit->pass->location;
    graph->has_subscripts = true;
    if (unit->pass->cluster_axis)
        graph->cluster = (int)unit->pass->cluster_axis->high->constant.integer;
    assume_launch(unit);
    visit_statements(&unit->pass->body, note_statement, &builder);
    Value *grid = open_control(graph, VALUE_GRID, "tiles");
    for (int i = 0; i < unit->pass->grid.count; i++)
        bind_grid_axis(&builder, unit->pass->grid.items[i], i);
    FOR_EACH (const Axis *const, axis, unit->pass->axes) {
        Range range = build_range(&builder, *axis);
        bind_axis(&builder, *axis, range, range.low);
    }
    FOR_EACH (const Param *const, tensor, unit->pass->shared) {
        Value *start = build_shared_tensor(graph, shared_tensor_bytes(*tensor));
        start->constant.integer = 1;
        start->location = &(*tensor)->location;
        pointer_put(&builder.shared, *tensor, start);
        pointer_put(&builder.written, *tensor, &builder);
    }
    build_statements(&builder, &unit->pass->body);
    close_control(graph, grid);
}
