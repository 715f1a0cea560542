/* Feeds any bytes to the spec reader. They must be refused with a message, or give a tree that
 * keeps the promises of tree.h, on which the compiler and evaluator rely without looking. */
#include "base/map.h"
#include "generator/frontend/spec.h"
#include "tests/fuzz/fuzzer.h"

#include <sys/stat.h>

#define FOLDER SOURCE_ROOT "/tests/frontend/include/"

static bool loading;

#ifdef CONFINE_INCLUDES
int __real_stat(const char *path, struct stat *status);
int __wrap_stat(const char *path, struct stat *status);

/* A made-up `include` finds only the tests' own files. libFuzzer calls this too. */
int __wrap_stat(const char *path, struct stat *status) {
    bool inside =
        strncmp(path, FOLDER, strlen(FOLDER)) == 0 && !strstr(path + strlen(FOLDER), "..");
    return inside || !loading ? __real_stat(path, status) : -1;
}
#endif

static bool has_axis(const AxisList *axes, const Axis *axis) {
    FOR_EACH (const Axis *const, each, *axes) {
        if (*each == axis)
            return true;
    }
    return false;
}

static void check_within(const AxisList *inner, const AxisList *outer) {
    FOR_EACH (const Axis *const, axis, *inner)
        REQUIRE((*axis)->tile > 0 && has_axis(outer, *axis));
}

static void check_expr(Map *seen, const Expr *expr);

static void check_typed(Map *seen, const Expr *expr, ScalarType type, const AxisList *varies) {
    check_expr(seen, expr);
    REQUIRE(expr->type == type);
    check_within(&expr->varies, varies);
}

static void check_axis(Map *seen, const Axis *axis) {
    check_typed(seen, axis->low, TYPE_I64, &(AxisList){0});
    check_typed(seen, axis->high, TYPE_I64, &(AxisList){0});
    REQUIRE(axis->tile >= 0 && (axis->tile & (axis->tile - 1)) == 0);
}

static void check_access(Map *seen, const Access *access, const AxisList *varies) {
    REQUIRE(access->subscripts.count == access->tensor->shape.count);
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        check_typed(seen, *subscript, TYPE_I64, varies);
    int64_t end = access->field_offset + type_bytes(access->type);
    int per_byte = type_is_packed(access->type) ? 2 : 1;
    FOR_EACH (const FieldIndex, field, access->field_indices) {
        check_typed(seen, field->index, TYPE_I64, varies);
        end += (field->extent - 1) / (field == &VEC_LAST(access->field_indices) ? per_byte : 1) *
               field->stride_bytes;
    }
    REQUIRE(end <= access->tensor->type.bytes);
}

static void check_operation(Map *seen, const Expr *expr) {
    Operation operation = expr->operation;
    bool any_type = operation == OP_CAST || operation == OP_BITS || operation == OP_WHERE;
    bool logical = expr->type == TYPE_BOOL && operation >= OP_AND && operation <= OP_NOT;
    for (int i = 0; i < operation_operands(operation); i++) {
        const Expr *operand = expr->operands[i];
        ScalarType type = expr->type;
        if (operation == OP_WHERE && i == 0)
            type = TYPE_BOOL;
        else if (operation_is_comparison(operation))
            type = expr->operands[0]->type;
        else if (operation == OP_CAST || operation == OP_BITS || operation == OP_DOT4 ||
                 operation == OP_RANDOM_BITS ||
                 ((operation == OP_SHL || operation == OP_SHR) && i == 1))
            type = operand->type;
        check_typed(seen, operand, type, &expr->varies);
        REQUIRE(any_type || logical || type_bytes(type) >= 4);
        REQUIRE(!operation_has(operation, FLOATS_ONLY) || type_is_float(type));
        REQUIRE(!operation_has(operation, BITWISE | INTEGERS_ONLY) || !type_is_float(type));
    }
}

static void check_expr(Map *seen, const Expr *expr) {
    REQUIRE(expr);
    if (map_get_bytes(seen, (const void *)&expr, sizeof(const Expr *)))
        return;
    map_put_bytes(seen, (const void *)&expr, sizeof(const Expr *), seen);
    if (expr->kind == EXPR_OPERATION) {
        check_operation(seen, expr);
    } else if (expr->kind == EXPR_LOAD) {
        REQUIRE(expr->access->tensor->kind != PARAM_OUT && expr->access->type == expr->type);
        check_access(seen, expr->access, &expr->varies);
    } else if (expr->kind == EXPR_REDUCE) {
        check_expr(seen, expr->operands[0]);
        REQUIRE(type_bytes(expr->operands[0]->type) >= 4);
        FOR_EACH (const Binder, binder, expr->binders) {
            check_axis(seen, binder->axis);
            REQUIRE(!has_axis(&expr->varies, binder->axis) &&
                    (binder->fresh || binder->axis->tile));
        }
    } else if (expr->kind == EXPR_SCAN) {
        REQUIRE(expr->binders.count == 1 && has_axis(&expr->varies, expr->binders.items[0].axis));
        for (int i = 0; i < 1 + (expr->scan == SCAN_LINEAR); i++)
            check_typed(seen, expr->operands[i], type_promoted(expr->operands[0]->type),
                        &expr->varies);
    } else if (expr->kind == EXPR_GATHER) {
        REQUIRE(expr->subscripts.count == expr->local->axes.count);
        FOR_EACH (const Expr *const, subscript, expr->subscripts)
            check_typed(seen, *subscript, TYPE_I64, &expr->varies);
    } else if (expr->kind == EXPR_LOOKUP) {
        REQUIRE(expr->table->entries.count > 0);
        check_typed(seen, expr->operands[0], TYPE_I64, &expr->varies);
    }
}

static void check_statements(Map *seen, const StatementList *statements) {
    FOR_EACH (const Statement *const, each, *statements) {
        const Statement *statement = *each;
        if (statement->condition)
            check_typed(seen, statement->condition, TYPE_BOOL, &statement->varies);
        if (statement->kind == STATEMENT_FOR) {
            check_axis(seen, statement->axis);
        } else if (statement->kind == STATEMENT_ASSIGN) {
            check_typed(seen, statement->value, statement->local->type, &statement->local->axes);
        } else if (statement->kind == STATEMENT_ASSERT || statement->kind == STATEMENT_PRINT) {
            FOR_EACH (const Labelled, value, statement->values)
                check_typed(seen, value->expr, value->expr->type, &statement->varies);
        } else if (statement->kind != STATEMENT_IF) {
            REQUIRE(type_is_packed(statement->access->type) == (statement->paired != NULL));
            REQUIRE(statement->access->tensor->kind != PARAM_IN);
            check_access(seen, statement->access, &statement->varies);
            check_typed(seen, statement->value, statement->access->type, &statement->varies);
        }
        if (statement->value)
            REQUIRE(*expr_text(seen->arena, statement->value));
        check_statements(seen, &statement->body);
        check_statements(seen, &statement->otherwise);
    }
}

static void check_program(Map *seen, const Program *program) {
    REQUIRE(program->passes.count > 0);
    FOR_EACH (const Pass *const, pass, program->passes) {
        FOR_EACH (const Axis *const, axis, (*pass)->grid)
            check_axis(seen, *axis);
        FOR_EACH (const Axis *const, axis, (*pass)->axes)
            check_axis(seen, *axis);
        check_statements(seen, &(*pass)->body);
    }
}

static void check_kernel(Arena *arena, const Kernel *kernel) {
    Map seen = {.arena = arena};
    Constant *zeros = NEW_ARRAY(arena, Constant, kernel->params.count + 1), value;
    FOR_EACH (const Param *const, param, kernel->params) {
        REQUIRE((*param)->declaration && (*param)->shape.count == (*param)->strides.count);
        for (int i = 0; i < (*param)->shape.count; i++)
            REQUIRE(expr_evaluate(arena, (*param)->shape.items[i], zeros, &value) &&
                    expr_evaluate(arena, (*param)->strides.items[i], zeros, &value));
    }
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        REQUIRE(expr_evaluate(arena, requirement->condition, zeros, &value));
    REQUIRE(kernel->schedules.count > 0 && !VEC_LAST(kernel->schedules).when &&
            !VEC_LAST(kernel->schedules).target);
    FOR_EACH (const Schedule, schedule, kernel->schedules) {
        REQUIRE(!schedule->when || expr_evaluate(arena, schedule->when, zeros, &value));
        check_program(&seen, &schedule->program);
    }
    if (kernel->reference)
        check_program(&seen, kernel->reference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Diagnostics diagnostics = {.text.arena = &arena};
    loading = true;
    Spec *spec = spec_load_text(&arena, FOLDER "fuzzed.yaml", (const char *)data, size,
                                &(SpecOptions){.debug = true}, &diagnostics);
    loading = false;
    bool accepted = spec != NULL;
    for (int i = 0; accepted && i < spec->variants.count && i < 4; i++) {
        const Kernel *kernel = spec_kernel(&arena, spec, i, NULL, &diagnostics);
        TestCases cases;
        if (kernel)
            check_kernel(&arena, kernel);
        accepted = kernel && spec_tests(&arena, spec, i, &cases, &diagnostics);
    }
    REQUIRE(accepted == (diagnostics.errors == 0));
    arena_release(&arena);
    return 0;
}
