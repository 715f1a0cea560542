/* Makes expressions, by the rules under "Types" in the format.
 *
 * A literal stays a Literal for as long as it meets only other literals, and becomes a constant of
 * some type when it meets anything else. Constants are folded. Nothing else is simplified, so the
 * compiler sees operands and casts as they were written; a constant condition chooses its side only
 * where the other adds no axis to vary along. */
#include "generator/frontend/typer.h"

#include <inttypes.h>
#include <math.h>

/* ---- Nodes ---- */

TypedExpr *typer_open(Typer *typer, ExprKind kind, ScalarType type, Location location) {
    TypedExpr *whole = NEW(typer->job.arena, TypedExpr);
    whole->expr.kind = kind;
    whole->expr.type = type;
    whole->expr.location = location;
    whole->traits.depth = 1;
    return whole;
}

void typer_absorb(Typer *typer, TypedExpr *whole, const Expr *part) {
    Traits traits = expr_traits(part);
    whole->traits.loads |= traits.loads;
    if (whole->traits.depth <= traits.depth)
        whole->traits.depth = traits.depth + 1;
    /* The first list is shared, and left full so that adding to it makes a copy. */
    AxisList *varies = &whole->expr.varies;
    if (!varies->count) {
        *varies = (AxisList){part->varies.items, part->varies.count, part->varies.count};
        return;
    }
    FOR_EACH (const Axis *const, axis, part->varies) {
        if (!axes_contain(varies, *axis))
            VEC_PUSH(typer->job.arena, varies, *axis);
    }
}

bool typer_check_positions(Typer *typer, const AxisList *axes, int limit, Location location) {
    double positions = 1;
    FOR_EACH (const Axis *const, axis, *axes)
        positions *= (double)(*axis)->tile;
    if (axes->count > LIMIT_ITEMS) {
        typer_fail(typer, location, "this varies along more than the limit of %d axes",
                   LIMIT_ITEMS);
        return false;
    }
    if (positions <= limit)
        return true;
    typer_fail(typer, location, "this covers %.0f positions at once, which is past the limit of %d",
               positions, limit);
    TYPER_HINT(typer, "use smaller tiles");
    return false;
}

const Expr *typer_close(Typer *typer, TypedExpr *whole) {
    const Expr *expr = &whole->expr;
    if (whole->traits.depth > LIMIT_EXPRESSION_DEPTH) {
        typer_fail(typer, expr->location,
                   "with its defines expanded, this is deeper than the limit of %d",
                   LIMIT_EXPRESSION_DEPTH);
        TYPER_HINT(typer, "keep parts of it in locals");
        return NULL;
    }
    bool fits = typer_check_positions(typer, &expr->varies, LIMIT_VALUE_POSITIONS, expr->location);
    return fits ? expr : NULL;
}

const Expr *typer_constant(Typer *typer, ScalarType type, Constant constant, Location location) {
    TypedExpr *whole = typer_open(typer, EXPR_CONSTANT, type, location);
    whole->expr.constant = constant;
    return &whole->expr;
}

const Expr *typer_i64(Typer *typer, int64_t integer, Location location) {
    return typer_constant(typer, TYPE_I64, (Constant){integer}, location);
}

static bool varies_within(const Expr *inner, const Expr *outer) {
    FOR_EACH (const Axis *const, axis, inner->varies) {
        if (!axes_contain(&outer->varies, *axis))
            return false;
    }
    return true;
}

/* The operand that a constant condition picks, or NULL. */
static const Expr *picked_operand(const Expr *expr) {
    const Expr *const *operands = expr->operands;
    const Expr *picked = NULL;
    if (expr->operation == OP_WHERE && expr_is_constant(operands[0])) {
        picked = operands[operands[0]->constant.integer ? 1 : 2];
    } else if (expr->type == TYPE_BOOL && (expr->operation == OP_AND || expr->operation == OP_OR)) {
        for (int i = 0; i < 2; i++) {
            if (expr_is_constant(operands[i]))
                picked =
                    operands[i ^ (operands[i]->constant.integer != (expr->operation == OP_OR))];
        }
    }
    return picked && varies_within(expr, picked) ? picked : NULL;
}

/* The launcher has no libm, so it also leaves out some that the compiler folds. */
static bool is_left_to_device(Operation operation, ScalarType type) {
    return operation_has(operation, DEVICE_ONLY) || type_is_coded(type) || operation == OP_SQRT ||
           operation == OP_RSQRT || operation == OP_DOT4 || operation == OP_TF32 ||
           (operation == OP_MOD && type_is_float(type));
}

const Expr *typer_operation(Typer *typer, Operation operation, ScalarType type, Location location,
                            const Expr *const *operands) {
    TypedExpr *whole = typer_open(typer, EXPR_OPERATION, type, location);
    whole->expr.operation = operation;
    ScalarType types[3] = {0};
    Constant constants[3] = {{0}}, result;
    bool constant = true;
    for (int i = 0; i < operation_operands(operation); i++) {
        if (!operands[i])
            return NULL;
        whole->expr.operands[i] = operands[i];
        typer_absorb(typer, whole, operands[i]);
        constant &= expr_is_constant(operands[i]);
        types[i] = operands[i]->type;
        constants[i] = operands[i]->constant;
    }
    bool foldable = operation_fold(operation, type, types, constants, &result);
    if (foldable && constant) {
        *whole =
            (TypedExpr){{EXPR_CONSTANT, type, location, .constant = result}, .traits.depth = 1};
        return &whole->expr;
    }
    bool on_device = is_left_to_device(operation, type);
    if (on_device && typer->context != &context_body) {
        typer_fail(typer, location, "%s cannot use `%s`, which the launcher does not work out",
                   typer->context->what,
                   type_is_coded(type) ? type_name(type) : operation_spelling(operation));
        TYPER_HINT(typer, "work it out in the calling program, and pass it as a param");
        return NULL;
    }
    if (!foldable && typer->context != &context_body) {
        typer_fail(typer, location, "%s cannot use `%s`, whose result differs from host to host",
                   typer->context->what, operation_spelling(operation));
        return NULL;
    }
    const Expr *picked = picked_operand(&whole->expr);
    return picked ? picked : typer_close(typer, whole);
}

const Expr *typer_binary(Typer *typer, Operation operation, const Expr *a, const Expr *b) {
    return a ? typer_operation(typer, operation,
                               operation_is_comparison(operation) ? TYPE_BOOL : a->type,
                               a->location, (const Expr *[]){a, b})
             : NULL;
}

/* ---- Numbers and their types ---- */

Value typer_number(Typer *typer, Value value) {
    if (value.kind <= VALUE_EXPR)
        return value;
    if (value.kind == VALUE_ELEMENT && !value.element->array && !value.element->type.record) {
        Value loaded = value_of(typer_load(typer, value.element, value.location));
        loaded.location = value.location;
        return loaded;
    }
    typer_fail(typer, value.location, "expected a number, but this is %s",
               typer_describe(typer, value));
    if (value.kind == VALUE_ELEMENT && !value.element->array)
        TYPER_HINT(typer, "name one of its fields, as in `.%s`",
                   value.element->type.record->fields.items[0].name);
    else if (value.kind >= VALUE_TABLE)
        TYPER_HINT(typer, "it needs its subscripts");
    return value_bad();
}

ScalarType value_type(Value number) {
    if (number.kind == VALUE_LITERAL)
        return number.literal.is_float ? TYPE_F32 : TYPE_I64;
    return number.expr->type;
}

bool literal_fits(Literal literal, ScalarType type) {
    if (type_is_float(type)) {
        double real = constant_convert(TYPE_F64, literal.holder, literal.value).real;
        return literal.computed || isinf(real) ||
               !isinf(constant_convert(type, literal.holder, literal.value).real);
    }
    if (literal.holder != TYPE_I64)
        return literal.holder == TYPE_U64 &&
               (type == TYPE_U64 || (type == TYPE_I64 && literal.pattern));
    int64_t integer = literal.value.integer;
    if (literal.pattern && type != TYPE_BOOL) {
        int bits = type_bits(type);
        return bits == 64 ||
               (integer >= -((int64_t)1 << (bits - 1)) && integer < (int64_t)1 << bits);
    }
    return integer >= type_lowest(type).integer &&
           (type == TYPE_U64 || integer <= type_highest(type).integer);
}

const char *literal_text(Arena *arena, Literal literal) {
    if (literal.holder == TYPE_F64)
        return string_format(arena, literal.is_float ? "%g" : "%.0f", literal.value.real);
    if (literal.pattern && !literal.computed)
        return string_format(arena, "0x%" PRIx64, (uint64_t)literal.value.integer);
    if (literal.holder == TYPE_U64)
        return string_format(arena, "%" PRIu64, (uint64_t)literal.value.integer);
    return string_format(arena, "%" PRId64, literal.value.integer);
}

static const Expr *cast_expr(Typer *typer, const Expr *expr, ScalarType type, Location location) {
    return !expr || expr->type == type ? expr
                                       : typer_operation(typer, OP_CAST, type, location, &expr);
}

void typer_check_fraction(Typer *typer, Value number, ScalarType type) {
    if (!number.fraction || !type_is_float(type) || typer->dead)
        return;
    const char *message = "this integer division rounds down before it meets a float";
    if (number.fraction->of_axis)
        report_warning(typer->job.diagnostics, number.fraction->location, "%s", message);
    else
        typer_fail(typer, number.fraction->location, "%s", message);
    TYPER_HINT(typer, "for a fraction, make one side a float, as in 1.0 / 2; to round down on "
                      "purpose, cast the quotient, as in i64(7 / 2)");
}

const Expr *typer_convert(Typer *typer, Value number, ScalarType type) {
    typer_check_fraction(typer, number, type);
    if (value_table(number))
        return typer_convert_entry(typer, number, type);
    if (number.kind != VALUE_LITERAL)
        return number.kind ? cast_expr(typer, number.expr, type, number.location) : NULL;
    Literal literal = number.literal;
    if (!literal.computed && !literal_fits(literal, type)) {
        typer_fail(typer, number.location, "%s does not fit in %s",
                   literal_text(typer->job.arena, literal), type_name(type));
        TYPER_HINT(typer,
                   "a literal takes the type of what it meets; to choose one, cast it, as in "
                   "%s(...)",
                   literal.holder == TYPE_I64 && type == TYPE_U64 ? "u64"
                                                                  : type_name(literal.holder));
        return NULL;
    }
    Constant constant = constant_convert(type, literal.holder, literal.value);
    if (literal.is_float && literal.value.real != 0 && constant.real == 0)
        report_warning(typer->job.diagnostics, number.location, "%g is 0 in %s", literal.value.real,
                       type_name(type));
    return typer_constant(typer, type, constant, number.location);
}

const Expr *typer_alone(Typer *typer, Value value) {
    value = typer_number(typer, value);
    return value.kind ? typer_convert(typer, value, value_type(value)) : NULL;
}

/* A literal goes straight to a type that can hold more of it than its own, so f64(0.1) is as near
 * as an f64 can be. */
const Expr *typer_cast(Typer *typer, Value value, ScalarType type, Location location) {
    value = typer_number(typer, value);
    typer_check_fraction(typer, value, type);
    const Table *table = value_table(value);
    if (table && (type == TYPE_F64 || table_misfit(table, value_type(value))))
        return cast_expr(typer,
                         typer_convert(typer, value, type_is_float(type) ? TYPE_F64 : TYPE_U64),
                         type, location);
    if (value.kind == VALUE_LITERAL) {
        Literal literal = value.literal;
        if (type == TYPE_F64 ||
            (!literal.is_float && type_is_float(type) && literal.holder == TYPE_F64))
            return cast_expr(typer, typer_convert(typer, value, TYPE_F64), type, location);
        if (literal.holder == TYPE_U64)
            return cast_expr(typer, typer_convert(typer, value, TYPE_U64), type, location);
    }
    return cast_expr(typer, typer_alone(typer, value), type, location);
}

const Expr *typer_condition(Typer *typer, Value value) {
    const Expr *expr = typer_alone(typer, value);
    if (!expr || expr->type == TYPE_BOOL)
        return expr;
    typer_fail(typer, value.location, "a condition must be bool, but this is %s",
               type_name(expr->type));
    bool bitwise =
        expr->kind == EXPR_OPERATION &&
        (expr->operation == OP_AND || expr->operation == OP_OR || expr->operation == OP_NOT);
    TYPER_HINT(typer, "compare it, as in `x != 0`%s",
               bitwise ? "; conditions are joined by `and`, `or` and `not`" : "");
    return NULL;
}

const Expr *typer_integer(Typer *typer, Value value, const char *what) {
    const Expr *expr = typer_alone(typer, value);
    if (!expr || type_is_integer(expr->type))
        return cast_expr(typer, expr, TYPE_I64, value.location);
    typer_fail(typer, value.location, "%s must be an integer, but this is %s", what,
               type_name(expr->type));
    TYPER_HINT(typer, "to convert it, write i64(...)");
    return NULL;
}

bool typer_constant_integer(Typer *typer, Value value, const char *what, int64_t *integer) {
    const Expr *expr = typer_integer(typer, value, what);
    if (expr && !expr_is_constant(expr))
        typer_fail(typer, value.location, "%s must be a constant, but `%s` is not one", what,
                   expr_text(typer->job.arena, expr));
    *integer = expr_is_constant(expr) ? expr->constant.integer : 0;
    return expr_is_constant(expr);
}
