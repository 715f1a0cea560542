/* The type that each operator and element-wise function works in. */
#include "generator/frontend/typer.h"

#include <math.h>

static ScalarType later(ScalarType a, ScalarType b) {
    return a > b ? a : b;
}

/* Whether a number that has no type yet can take this one. */
static bool fits(Value number, ScalarType type) {
    if (number.kind == VALUE_LITERAL)
        return literal_fits(number.literal, type);
    return !value_table(number) || !table_misfit(value_table(number), type);
}

ScalarType typer_common_type(const Value *numbers, int count) {
    ScalarType type = TYPE_BOOL;
    for (int i = 0; i < count; i++) {
        if (value_has_type(numbers[i]) || type_is_float(value_type(numbers[i])))
            type = later(type, type_promoted(value_type(numbers[i])));
    }
    for (int i = 0; i < count; i++) {
        bool may_widen = numbers[i].kind != VALUE_LITERAL || numbers[i].literal.computed;
        if (type == TYPE_BOOL || (may_widen && !fits(numbers[i], type)))
            type = later(type, TYPE_I64);
    }
    return type;
}

/* ---- Literals that meet only literals ---- */

static Literal negate_literal(Literal literal) {
    if (literal.holder == TYPE_U64 && !literal.pattern && literal.value.integer != INT64_MIN) {
        literal.value = constant_convert(TYPE_F64, TYPE_U64, literal.value);
        literal.holder = TYPE_F64;
    }
    if (literal.holder == TYPE_F64) {
        literal.value.real = -literal.value.real;
    } else {
        literal.value.integer = (int64_t)(0 - (uint64_t)literal.value.integer);
        literal.holder = TYPE_I64;
    }
    return literal;
}

/* False if the result is not a literal. Floats are kept in f64, until their type is known. */
static bool fold_literals(Typer *typer, Operation operation, const Value *numbers, Value *result) {
    if (operation == OP_NEG) {
        result->literal = negate_literal(numbers[0].literal);
        return true;
    }
    int count = operation_operands(operation);
    bool is_float =
        operation_has(operation, FLOATS_ONLY) || type_is_float(typer_common_type(numbers, count));
    ScalarType type = is_float ? TYPE_F64 : TYPE_I64;
    Literal literal = {.holder = type, is_float, operation == OP_NOT, .computed = true};
    Constant constants[3] = {{0}};
    for (int i = 0; i < count; i++) {
        if (!literal_fits(numbers[i].literal, type))
            return false;
        constants[i] = constant_convert(type, numbers[i].literal.holder, numbers[i].literal.value);
        literal.pattern |= numbers[i].literal.pattern && !is_float;
        typer_check_fraction(typer, numbers[i], type);
    }
    if (operation_is_comparison(operation) || operation == OP_TF32 ||
        !operation_fold(operation, type, (ScalarType[]){type, type, type}, constants,
                        &literal.value))
        return false;
    result->literal = literal;
    return true;
}

/* Whether an integer division looks meant as a fraction: 1 / 2, or 1 / N. */
static bool looks_like_fraction(const Value *numbers) {
    if (numbers[0].kind != VALUE_LITERAL || type_is_float(typer_common_type(numbers, 2)))
        return false;
    int64_t dividend = numbers[0].literal.value.integer;
    if (numbers[1].kind != VALUE_LITERAL)
        return dividend == 1 || dividend == -1;
    int64_t divisor = numbers[1].literal.value.integer;
    return divisor != 0 && divisor != -1 && dividend % divisor != 0;
}

/* No less than a value's magnitude: `factor` times the dim, or the factor alone. */
typedef struct Bound {
    double factor; /* NaN if none is known */
    const Param *dim;
    bool of_axis;
} Bound;

static Bound bound_of(const Expr *expr) {
    const Expr *const *operands = expr->operands;
    if (expr_is_constant(expr) && type_is_integer(expr->type))
        return (Bound){.factor = fabs((double)expr->constant.integer)};
    if (expr->kind == EXPR_PARAM && expr->param->kind == PARAM_DIM)
        return (Bound){1, .dim = expr->param};
    if (expr->kind == EXPR_AXIS && expr_is_constant(expr->axis->low) &&
        !expr->axis->low->constant.integer) {
        Bound bound = bound_of(expr->axis->high);
        bound.of_axis = true;
        return bound;
    }
    if (expr_is(expr, OP_NEG))
        return bound_of(operands[0]);
    bool scaled = expr_is(expr, OP_MUL) && expr_is_constant(operands[0]);
    if (!scaled &&
        !((expr_is(expr, OP_MUL) || expr_is(expr, OP_DIV)) && expr_is_constant(operands[1])))
        return (Bound){.factor = NAN};
    Bound bound = bound_of(operands[scaled]);
    double by = bound_of(operands[!scaled]).factor;
    bound.factor *= expr_is(expr, OP_MUL) ? by : 1 / by;
    return bound;
}

/* Such as i / N, or the 2 * i / D of a rotary embedding. */
static bool divides_axis_by_length(const Value *numbers) {
    if (!value_has_type(numbers[0]) || type_is_float(typer_common_type(numbers, 2)))
        return false;
    Bound dividend = bound_of(numbers[0].expr);
    Bound divisor = numbers[1].kind == VALUE_LITERAL
                        ? (Bound){.factor = (double)numbers[1].literal.value.integer}
                        : bound_of(numbers[1].expr);
    return dividend.of_axis && !divisor.of_axis && dividend.dim == divisor.dim &&
           dividend.factor == divisor.factor;
}

static const Fraction *fraction_of(Typer *typer, Operation operation, Location location,
                                   const Value *numbers) {
    if (operation == OP_DIV && looks_like_fraction(numbers)) {
        int64_t dividend = numbers[0].literal.value.integer;
        return arena_copy(typer->job.arena,
                          &(Fraction){location, .reciprocal = dividend == 1 || dividend == -1},
                          sizeof(Fraction));
    }
    if (operation == OP_DIV && divides_axis_by_length(numbers))
        return arena_copy(typer->job.arena, &(Fraction){location, .of_axis = true},
                          sizeof(Fraction));
    if (type_is_float(typer_common_type(numbers, 2)))
        return NULL;
    if ((operation == OP_NEG || operation == OP_MUL) && numbers[0].fraction)
        return numbers[0].fraction;
    for (int i = 0; i < 2 && (operation == OP_ADD || operation == OP_SUB || operation == OP_MUL);
         i++) {
        if (numbers[i].fraction && numbers[i].fraction->reciprocal)
            return numbers[i].fraction;
    }
    return NULL;
}

/* ---- Operations with rules of their own ---- */

static Value apply_where(Typer *typer, Location location, const Value *operands) {
    const Expr *condition = typer_condition(typer, operands[0]);
    if (expr_is_constant(condition)) {
        /* So a define can choose a type, a function, a tensor or a literal. */
        Value picked = operands[condition->constant.integer ? 1 : 2];
        Value other = operands[condition->constant.integer ? 2 : 1];
        if (picked.kind >= VALUE_TYPE && picked.kind <= VALUE_TENSOR && other.kind != VALUE_BAD)
            return picked;
        if (picked.kind == VALUE_LITERAL && other.kind == VALUE_LITERAL) {
            typer_check_fraction(typer, picked, value_type(other));
            if (other.literal.is_float && !picked.literal.is_float)
                picked.literal = (Literal){
                    constant_convert(TYPE_F64, picked.literal.holder, picked.literal.value),
                    TYPE_F64, .is_float = true};
            return picked;
        }
    }
    Value sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = typer_number(typer, operands[i + 1]);
        if (expr_is_never(condition, i == 0))
            sides[i].fraction = NULL;
    }
    if (!sides[0].kind || !sides[1].kind)
        return value_bad();
    bool shared = value_has_type(sides[0]) && value_has_type(sides[1]) &&
                  sides[0].expr->type == sides[1].expr->type;
    ScalarType type = shared ? sides[0].expr->type : typer_common_type(sides, 2);
    const Expr *exprs[3] = {condition};
    for (int i = 0; i < 2; i++)
        exprs[i + 1] = typer_convert(typer, sides[i], type);
    return value_of(typer_operation(typer, OP_WHERE, type, location, exprs));
}

static bool is_type_or_function(Value value) {
    return value.kind >= VALUE_TYPE && value.kind <= VALUE_DEFINE;
}

/* `T == f32`. Functions compare too, since tf32 is one. */
static Value compare_types(Typer *typer, Operation operation, Location location, Value a, Value b) {
    bool same = a.kind == b.kind;
    if (same && a.kind == VALUE_TYPE)
        same = a.type.scalar == b.type.scalar && a.type.record == b.type.record;
    else if (same)
        same = a.kind == VALUE_DEFINE ? a.binding == b.binding : a.function == b.function;
    return value_of(
        typer_constant(typer, TYPE_BOOL, (Constant){same == (operation == OP_EQ)}, location));
}

static bool check_integers(Typer *typer, Operation operation, const Value *numbers) {
    for (int i = 0; i < operation_operands(operation); i++) {
        ScalarType type = value_type(numbers[i]);
        if (!type_is_float(type))
            continue;
        typer_fail(typer, numbers[i].location, "`%s` takes integers, but this is %s",
                   operation_spelling(operation), type_name(type));
        TYPER_HINT(typer, "%s",
                   operation == OP_XOR        ? "for a power, write pow(a, b)"
                   : operation == OP_CEIL_DIV ? "for floats, write ceil(a / b)"
                                              : "bits(T, x) gives a float's bits");
        return false;
    }
    return true;
}

/* The type that one operand of an operation is brought to. */
static ScalarType operand_type(Operation operation, const Value *numbers, int index) {
    Value number = numbers[index];
    bool shift = operation == OP_SHL || operation == OP_SHR;
    if (operation == OP_BYTE_PERM)
        return TYPE_U32;
    if (operation == OP_RANDOM_BITS)
        return index < 2 || value_type(number) == TYPE_U64 ? TYPE_U64 : TYPE_I64;
    if (value_has_type(number) && operation == OP_DOT4)
        return number.expr->type;
    if (value_has_type(number) && shift)
        return type_promoted(number.expr->type);
    ScalarType type = typer_common_type(numbers, operation_operands(operation));
    if (shift && index == 1 && !fits(number, type))
        return TYPE_I64;
    if (operation == OP_DOT4 && value_has_type(numbers[1 - index]))
        return numbers[1 - index].expr->type;
    return operation == OP_TF32                    ? TYPE_F32
           : operation_has(operation, FLOATS_ONLY) ? later(type, TYPE_F32)
                                                   : type;
}

static Value apply_to_exprs(Typer *typer, Operation operation, Location location,
                            const Value *numbers) {
    const Expr *exprs[3] = {0};
    for (int i = 0; i < operation_operands(operation); i++) {
        ScalarType type = operand_type(operation, numbers, i);
        if (operation == OP_DOT4 && type != TYPE_I32 && type != TYPE_U32)
            return typer_fail(typer, numbers[i].location,
                              "`dot4` takes four bytes in an i32 or a u32, but this is %s",
                              type_name(type));
        exprs[i] = typer_convert(typer, numbers[i], type);
    }
    if (!exprs[0])
        return value_bad();
    ScalarType type = operation_is_comparison(operation) ? TYPE_BOOL
                      : operation == OP_DOT4             ? TYPE_I32
                      : operation == OP_RANDOM_BITS      ? TYPE_U32
                                                         : exprs[0]->type;
    return value_of(typer_operation(typer, operation, type, location, exprs));
}

Value typer_apply(Typer *typer, Operation operation, Location location, const Value *operands) {
    if (operation == OP_WHERE)
        return apply_where(typer, location, operands);
    int count = operation_operands(operation);
    if (!operands[0].kind || !operands[count / 2].kind || !operands[count - 1].kind)
        return value_bad();
    if ((operation == OP_EQ || operation == OP_NE) && is_type_or_function(operands[0]) &&
        is_type_or_function(operands[1]))
        return compare_types(typer, operation, location, operands[0], operands[1]);
    Value numbers[3] = {0};
    bool good = true, literals = true;
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = i < count ? typer_number(typer, operands[i]) : numbers[0];
        good &= numbers[i].kind != VALUE_BAD;
        literals &= numbers[i].kind == VALUE_LITERAL;
    }
    if (!good || (operation_has(operation, BITWISE | INTEGERS_ONLY) &&
                  !check_integers(typer, operation, numbers)))
        return value_bad();
    Value result = {VALUE_LITERAL, .location = location};
    if (!literals || operation == OP_DOT4 || !fold_literals(typer, operation, numbers, &result))
        result = apply_to_exprs(typer, operation, location, numbers);
    result.fraction = fraction_of(typer, operation, location, numbers);
    return result;
}

Value typer_logic(Typer *typer, Operation operation, Location location, const Value *operands) {
    const Expr *conditions[2] = {0};
    for (int i = 0; i < operation_operands(operation); i++)
        conditions[i] = typer_condition(typer, operands[i]);
    return value_of(typer_operation(typer, operation, TYPE_BOOL, location, conditions));
}
