/* Evaluates syntax to values: the walk itself, calls, ranges and reductions. */
#include "generator/frontend/typer.h"

const char *typer_describe(Typer *typer, Value value) {
    Arena *arena = typer->job.arena;
    switch (value.kind) {
    case VALUE_TYPE:
        return string_format(arena, "the type %s",
                             value.type.record ? value.type.record->name
                                               : type_name(value.type.scalar));
    case VALUE_FUNCTION: return string_format(arena, "the function `%s`", value.function->name);
    case VALUE_DEFINE: return string_format(arena, "the function `%s`", value.binding->name.text);
    case VALUE_TABLE: return string_format(arena, "the table `%s`", table_name(value.table));
    case VALUE_TENSOR: return string_format(arena, "the tensor `%s`", value.binding->name.text);
    case VALUE_LOCAL:
        return string_format(arena, "the local `%s`",
                             syntax_text(arena, value.binding->declaration->target));
    case VALUE_ENTRY:
        return string_format(arena, "one of the tensors of `%s`",
                             value.element->access.tensor->name);
    case VALUE_ELEMENT:
        if (value.element->array)
            return string_format(arena, "the array `%s`", value.element->array->name);
        if (value.element->type.record)
            return string_format(arena, "a `%s` record", value.element->type.record->name);
        return string_format(arena, "one %s", type_name(value.element->type.scalar));
    case VALUE_EXPR: return string_format(arena, "one %s", type_name(value.expr->type));
    default: return "a number";
    }
}

/* ---- The format's functions ---- */

static Value call_operation(Typer *typer, const Function *function, Location location,
                            const Value *arguments) {
    return typer_apply(typer, function->operation, location, arguments);
}

static Value call_bits(Typer *typer, const Function *function, Location location,
                       const Value *arguments) {
    Value number = typer_number(typer, arguments[1]);
    if (!arguments[0].kind || !number.kind)
        return value_bad();
    if (arguments[0].kind != VALUE_TYPE || arguments[0].type.record)
        return typer_fail(typer, arguments[0].location,
                          "`bits` takes a scalar type first, but this is %s",
                          typer_describe(typer, arguments[0]));
    ScalarType to = arguments[0].type.scalar, from = value_type(number);
    if (!value_has_type(number) && !type_is_float(from)) {
        /* Any integer that has few enough bits will do. */
        from = TYPE_U4;
        while (type_bits(from) != type_bits(to))
            from += 2;
        if (number.kind == VALUE_LITERAL)
            number.literal.pattern = true;
    } else if (!value_has_type(number) && type_bytes(to) == 8) {
        from = TYPE_F64;
    }
    if (type_bits(from) != type_bits(to))
        return typer_fail(typer, location,
                          "`bits` keeps the size, but %s has %d bits and %s has %d",
                          type_name(from), type_bits(from), type_name(to), type_bits(to));
    const Expr *expr = typer_convert(typer, number, from);
    return value_of(from == to ? expr
                               : typer_operation(typer, function->operation, to, location, &expr));
}

static const Expr *as_axis(Typer *typer, Value value, const char *user) {
    if (value_axis(value))
        return value.expr;
    if (value.kind)
        typer_fail(typer, value.location, "`%s` takes an axis, but this is %s", user,
                   typer_describe(typer, value));
    return NULL;
}

static Value call_end(Typer *typer, const Function *function, Location location,
                      const Value *arguments) {
    const Expr *axis = as_axis(typer, arguments[0], function->name);
    if (!axis || !axis->axis->tile)
        return value_of(axis);
    ExprKind kind = strcmp(function->name, "first") == 0 ? EXPR_FIRST : EXPR_LAST;
    TypedExpr *whole = typer_open(typer, kind, TYPE_I64, location);
    whole->expr.axis = axis->axis;
    return value_of(&whole->expr);
}

static Value call_given(Typer *typer, const Function *function, Location location,
                        const Value *arguments) {
    Value tensor = arguments[0];
    if (!tensor.kind)
        return tensor;
    const Access *entry = tensor.kind == VALUE_ENTRY ? &tensor.element->access : NULL;
    const Param *param = entry                         ? entry->tensor
                         : tensor.kind == VALUE_TENSOR ? tensor.binding->param
                                                       : NULL;
    if (!param)
        return typer_fail(typer, tensor.location,
                          "`%s` takes a tensor, or an entry of a table of pointers, but this is %s",
                          function->name, typer_describe(typer, tensor));
    if (!entry && !param->optional)
        return value_of(typer_constant(typer, TYPE_BOOL, (Constant){1}, location));
    TypedExpr *whole = typer_open(typer, EXPR_GIVEN, TYPE_BOOL, location);
    whole->expr.param = param;
    if (entry) {
        whole->expr.operands[0] = entry->subscripts.items[0];
        typer_absorb_access(typer, whole, entry);
    }
    return value_of(typer_close(typer, whole));
}

#define OPERATION(name, operation, arguments) \
    { name, arguments, OP_##operation, call_operation }

static const Function functions[] = {
    OPERATION("where", WHERE, 3),
    OPERATION("min", MIN, 2),
    OPERATION("max", MAX, 2),
    OPERATION("abs", ABS, 1),
    OPERATION("ceil_div", CEIL_DIV, 2),
    OPERATION("dot4", DOT4, 2),
    OPERATION("tf32", TF32, 1),
    OPERATION("divide", DIVIDE, 2),
    OPERATION("exp", EXP, 1),
    OPERATION("exp2", EXP2, 1),
    OPERATION("log", LOG, 1),
    OPERATION("log2", LOG2, 1),
    OPERATION("pow", POW, 2),
    OPERATION("sqrt", SQRT, 1),
    OPERATION("rsqrt", RSQRT, 1),
    OPERATION("sin", SIN, 1),
    OPERATION("cos", COS, 1),
    OPERATION("tanh", TANH, 1),
    OPERATION("erf", ERF, 1),
    OPERATION("floor", FLOOR, 1),
    OPERATION("ceil", CEIL, 1),
    OPERATION("round", ROUND, 1),
    OPERATION("log1p", LOG1P, 1),
    OPERATION("expm1", EXPM1, 1),
    OPERATION("tan", TAN, 1),
    OPERATION("asin", ASIN, 1),
    OPERATION("acos", ACOS, 1),
    OPERATION("atan", ATAN, 1),
    OPERATION("atan2", ATAN2, 2),
    OPERATION("sinh", SINH, 1),
    OPERATION("cosh", COSH, 1),
    OPERATION("erfc", ERFC, 1),
    OPERATION("trunc", TRUNC, 1),
    OPERATION("sign", SIGN, 1),
    OPERATION("copysign", COPYSIGN, 2),
    OPERATION("fma", FMA, 3),
    OPERATION("fast_tanh", FAST_TANH, 1),
    OPERATION("popcount", POPCOUNT, 1),
    OPERATION("clz", CLZ, 1),
    OPERATION("ctz", CTZ, 1),
    OPERATION("mulhi", MULHI, 2),
    OPERATION("byte_perm", BYTE_PERM, 3),
    OPERATION("random_bits", RANDOM_BITS, 3),
    {"bits", 2, OP_BITS, call_bits},
    {"first", 1, OP_COUNT, call_end},
    {"last", 1, OP_COUNT, call_end},
    {"given", 1, OP_COUNT, call_given},
};

const Function *typer_find_function(const char *name) {
    for (int i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    }
    return NULL;
}

void typer_offer_functions(Suggestion *suggestion) {
    for (int i = 0; i < COUNT_OF(functions); i++)
        suggestion_offer_function(suggestion, functions[i].name);
}

/* ---- Calls and operators ---- */

/* How many arguments a value takes, or -1 if it cannot be called. */
static int arity(Value callee) {
    switch (callee.kind) {
    case VALUE_TYPE: return callee.type.record ? -1 : 1;
    case VALUE_FUNCTION: return callee.function->arguments;
    case VALUE_DEFINE: return callee.binding->definition->arguments.count;
    default: return -1;
    }
}

static Value refuse_call(Typer *typer, const Syntax *syntax, Value callee, Location location) {
    const char *name = syntax_text(typer->job.arena, syntax->base);
    if (arity(callee) < 0) {
        typer_fail(typer, location, "`%s` cannot be called: it is %s", name,
                   typer_describe(typer, callee));
        if (callee.kind >= VALUE_TABLE)
            TYPER_HINT(typer, "subscripts go in square brackets");
        return value_bad();
    }
    typer_fail(typer, location, "`%s` takes %d argument%s, but is given %d", name, arity(callee),
               plural(arity(callee)), syntax->items.count);
    if (callee.kind == VALUE_FUNCTION && syntax_reduction(name) >= 0 && syntax->items.count == 1)
        TYPER_HINT(typer, "to reduce over an axis, write %s[k](...)", name);
    return value_bad();
}

static const Expr *expr_of(Value value) {
    return value.kind == VALUE_EXPR ? value.expr : NULL;
}

static Value call(Typer *typer, const Syntax *syntax, Location location) {
    const Syntax *base = syntax->base;
    Value callee = base->kind == SYNTAX_NAME
                       ? typer_name(typer, base->name, typer_location(typer, base->location), true)
                       : typer_value(typer, base);
    if (!callee.kind)
        return callee;
    if (arity(callee) != syntax->items.count)
        return refuse_call(typer, syntax, callee, location);
    Value *arguments = NEW_ARRAY(typer->job.arena, Value, syntax->items.count);
    bool chooses = callee.kind == VALUE_FUNCTION && callee.function->operation == OP_WHERE;
    for (int i = 0; i < syntax->items.count; i++)
        arguments[i] = typer_value_if(typer, syntax->items.items[i],
                                      chooses && i ? expr_of(arguments[0]) : NULL, i == 1);
    if (callee.kind == VALUE_TYPE)
        return value_of(typer_cast(typer, arguments[0], callee.type.scalar, location));
    if (callee.kind == VALUE_DEFINE)
        return typer_expand(typer, callee.binding, location, arguments);
    return callee.function->call(typer, callee.function, location, arguments);
}

static Value operate(Typer *typer, const Syntax *syntax, Location location) {
    const Operator *sign = syntax->sign;
    Value operands[2] = {value_bad(), value_bad()};
    for (int i = 0; i < syntax->items.count; i++)
        operands[sign->swapped ? 1 - i : i] = typer_value_if(
            typer, syntax->items.items[i], operator_is_logical(sign) ? expr_of(operands[0]) : NULL,
            sign->operation == OP_AND);
    return operator_is_logical(sign) ? typer_logic(typer, sign->operation, location, operands)
                                     : typer_apply(typer, sign->operation, location, operands);
}

/* ---- Ranges ---- */

static const Expr *range_end(Typer *typer, const Syntax *syntax) {
    Value value = typer_value(typer, syntax);
    const Expr *end = typer_integer(typer, value, "the end of a range");
    if (!end || !end->varies.count)
        return end;
    const char *axis = end->varies.items[0]->name;
    typer_fail(typer, value.location,
               "the end of a range must be a scalar, but this varies along %s", axis);
    TYPER_HINT(typer, "use first(%s) or last(%s), and leave out the rest with `where` or `if`",
               axis, axis);
    return NULL;
}

/* A dim, or one less. */
static bool is_size(const Expr *expr) {
    if (expr_is(expr, OP_SUB) && expr_is_constant(expr->operands[1]) &&
        expr->operands[1]->constant.integer == 1)
        expr = expr->operands[0];
    return expr->kind == EXPR_PARAM && expr->param->kind == PARAM_DIM;
}

static void check_direction(Typer *typer, const AxisSyntax *syntax, const Axis *axis) {
    if (!syntax->low || !syntax_is_number(syntax->high))
        return;
    int64_t high = axis->high->constant.integer;
    if (syntax_is_number(syntax->low) ? axis->low->constant.integer <= high
                                      : high > 0 || !is_size(axis->low))
        return;
    report_warning(typer->job.diagnostics, axis->location, "the range of `%s` ends below its start",
                   axis->name);
    TYPER_HINT(typer, "a range only counts up: to go down, use N - 1 - i for `i in N`");
}

Axis *typer_range(Typer *typer, const AxisSyntax *syntax) {
    Axis *axis = NEW(typer->job.arena, Axis);
    axis->name = syntax->name.text;
    axis->location = typer_location(typer, syntax->name.location);
    axis->low = syntax->low ? range_end(typer, syntax->low) : typer_i64(typer, 0, axis->location);
    axis->high = range_end(typer, syntax->high);
    if (syntax->tile)
        axis->tile =
            typer_tile_size(typer, typer_value(typer, syntax->tile),
                            string_format(typer->job.arena, "the tile of `%s`", syntax->name.text));
    if (!axis->low || (syntax->tile && !axis->tile))
        axis->high = NULL;
    if (axis->high)
        check_direction(typer, syntax, axis);
    return axis;
}

const Expr *typer_axis(Typer *typer, const Axis *axis) {
    if (!axis->high)
        return NULL;
    TypedExpr *whole = typer_open(typer, EXPR_AXIS, TYPE_I64, axis->location);
    whole->expr.axis = axis;
    if (axis->tile)
        VEC_PUSH(typer->job.arena, &whole->expr.varies, axis);
    return &whole->expr;
}

void typer_declare_axis(Typer *typer, const Axis *axis, Name name) {
    typer_declare(typer, BINDING_AXIS, name)->value = value_of(typer_axis(typer, axis));
}

/* ---- Reductions ---- */

static const Axis *axis_in_scope(Typer *typer, Name name, const char *reduction) {
    Location location = typer_location(typer, name.location);
    if (!typer_lookup(typer, name.text)) {
        typer_fail(typer, location, "there is no axis `%s` in scope", name.text);
        TYPER_HINT(typer, "to declare it, give its range, as in %s[%s in N by TILE](...)",
                   reduction, name.text);
        typer_declare(typer, BINDING_AXIS, name);
        return NULL;
    }
    Value value = typer_name(typer, name.text, location, false);
    value.location = location;
    const Expr *axis = as_axis(typer, value, reduction);
    if (axis && !axis->axis->tile) {
        typer_fail(typer, location,
                   "`%s` is a scalar axis, and `%s` takes a tile axis or a new one", name.text,
                   reduction);
        TYPER_HINT(typer, "give its range `by TILE`, or gather the result in a local");
        return NULL;
    }
    return axis ? axis->axis : NULL;
}

/* False after a mistake. */
static bool bind(Typer *typer, const AxisSyntax *syntax, TypedExpr *whole) {
    const char *reduction = syntax_reductions[whole->expr.reduction];
    Binder binder = {.fresh = syntax->high != NULL};
    if (!binder.fresh) {
        binder.axis = axis_in_scope(typer, syntax->name, reduction);
    } else if (++typer->reduction_axes > LIMIT_REDUCTION_AXES) {
        typer_fail(typer, whole->expr.location, "nested reductions are past the limit of %d axes",
                   LIMIT_REDUCTION_AXES);
        typer->stopped = true;
    } else {
        binder.axis = typer_range(typer, syntax);
        typer_declare_axis(typer, binder.axis, syntax->name);
    }
    if (!binder.axis || !binder.axis->high)
        return false;
    FOR_EACH (const Binder, earlier, whole->expr.binders) {
        if (earlier->axis == binder.axis) {
            typer_fail(typer, typer_location(typer, syntax->name.location), "`%s` lists `%s` twice",
                       reduction, syntax->name.text);
            return false;
        }
    }
    if (binder.fresh) {
        typer_absorb(typer, whole, binder.axis->low);
        typer_absorb(typer, whole, binder.axis->high);
    }
    VEC_PUSH(typer->job.arena, &whole->expr.binders, binder);
    return true;
}

static const Expr *close_reduction(Typer *typer, TypedExpr *whole, const Expr *operand) {
    Expr *expr = &whole->expr;
    expr->operands[0] = operand;
    expr->type = expr->reduction >= REDUCE_ARGMAX ? TYPE_I64 : operand->type;
    typer_absorb(typer, whole, operand);
    AxisList reduced = {0};
    FOR_EACH (const Binder, binder, expr->binders)
        VEC_PUSH(typer->job.arena, &reduced, binder->axis);
    expr->varies = (AxisList){0};
    FOR_EACH (const Axis *const, axis, operand->varies) {
        if (!axes_contain(&reduced, *axis))
            VEC_PUSH(typer->job.arena, &expr->varies, *axis);
    }
    return typer_close(typer, whole);
}

/* The kind of reduction that is written, or -1 after a mistake. */
static int check_reduction(Typer *typer, const Syntax *syntax, Location location) {
    const char *name = syntax_text(typer->job.arena, syntax->base);
    int kind = syntax_reduction(name);
    if (kind < 0) {
        typer_fail(typer, typer_location(typer, syntax->base->location), "`%s` is not a reduction",
                   name);
        Suggestion suggestion = {.written = name};
        for (int i = 0; syntax_scans[i]; i++)
            suggestion_offer_function(&suggestion, syntax_scans[i]);
        for (int i = 0; syntax_reductions[i]; i++)
            suggestion_offer_function(&suggestion, syntax_reductions[i]);
        if (!habit_hint(&typer->job, HABIT_CALL, name) &&
            !suggestion_hint(&typer->job, &suggestion))
            TYPER_HINT(typer, "the choices are sum, max, min, argmax, argmin, and along a tile "
                              "cumsum, cummax, cummin, scan, sort, argsort");
    } else if (typer->context != &context_body) {
        typer_fail(typer, location, "%s cannot hold a reduction such as `%s`", typer->context->what,
                   name);
    } else if (syntax->items.count != 1) {
        typer_fail(typer, location, "`%s` reduces one value, but is given %d", name,
                   syntax->items.count);
    } else if (kind >= REDUCE_ARGMAX && syntax->binders.count != 1) {
        typer_fail(typer, location, "`%s` takes one axis, but is given %d", name,
                   syntax->binders.count);
    } else {
        return kind;
    }
    return -1;
}

static Value reduce(Typer *typer, const Syntax *syntax, Location location) {
    int kind = check_reduction(typer, syntax, location);
    if (kind < 0)
        return value_bad();
    TypedExpr *whole = typer_open(typer, EXPR_REDUCE, TYPE_I64, location);
    whole->expr.reduction = (Reduction)kind;
    int mark = typer->scope.count, reduction_axes = typer->reduction_axes;
    Binding *privates = typer->privates;
    bool good = true;
    FOR_EACH (const AxisSyntax, binder, syntax->binders)
        good &= bind(typer, binder, whole);
    const Expr *operand = typer_alone(typer, typer_value(typer, syntax->items.items[0]));
    typer_end_scope(typer, mark);
    typer->privates = privates;
    typer->reduction_axes = reduction_axes;
    if (!good || !operand)
        return value_bad();
    operand = typer_convert(typer, value_of(operand), type_promoted(operand->type));
    return operand ? value_of(close_reduction(typer, whole, operand)) : value_bad();
}

/* ---- Scans and sorts ---- */

/* The tile axis that a scan works along, or NULL after a mistake. */
static const Axis *scanned_axis(Typer *typer, const Syntax *syntax, Scan scan, Location location) {
    const char *name = syntax_scans[scan];
    int arguments = scan == SCAN_LINEAR ? 2 : 1;
    const AxisSyntax *binder = syntax->binders.items;
    Binding *binding = typer_lookup(typer, binder->name.text);
    const Axis *axis =
        binding ? value_axis(typer_name(typer, binder->name.text, location, false)) : NULL;
    if (typer->context != &context_body) {
        typer_fail(typer, location, "%s cannot hold `%s`", typer->context->what, name);
    } else if (syntax->items.count != arguments) {
        typer_fail(typer, location, "`%s` takes %d value%s, but is given %d", name, arguments,
                   plural(arguments), syntax->items.count);
        if (scan == SCAN_LINEAR)
            TYPER_HINT(typer, "scan[i](a, b) gives h[i] = a[i] * h[i - 1] + b[i]");
        else if (scan == SCAN_SORT || scan == SCAN_ARGSORT)
            TYPER_HINT(typer, "for a falling order, negate the value; to carry others along, read "
                              "them at argsort's results");
    } else if (syntax->binders.count != 1) {
        typer_fail(typer, location, "`%s` takes one axis, but is given %d", name,
                   syntax->binders.count);
    } else if (binder->high && axis && axis->tile) {
        typer_fail(typer, binder->high->location,
                   "`%s` covers the tile at hand, and takes no range", name);
        TYPER_HINT(typer, "write %s[%s](...)", name, axis->name);
    } else if (binder->high || !axis || !axis->tile) {
        typer_fail(typer, typer_location(typer, binder->name.location),
                   "`%s` works along a tile axis in scope, and `%s` is not one", name,
                   binder->name.text);
        TYPER_HINT(typer,
                   "declare it under `axes`, or as `%s in N by TILE` in `grid` or a `for`; "
                   "the result keeps it, and covers one tile at a time",
                   binder->name.text);
    } else {
        return axis;
    }
    return NULL;
}

static Value scan_along(Typer *typer, const Syntax *syntax, Scan scan, Location location) {
    const Axis *axis = scanned_axis(typer, syntax, scan, location);
    if (!axis)
        return value_bad();
    Value numbers[2];
    for (int i = 0; i < syntax->items.count; i++) {
        numbers[i] = typer_number(typer, typer_value(typer, syntax->items.items[i]));
        if (!numbers[i].kind)
            return value_bad();
    }
    ScalarType type = typer_common_type(numbers, syntax->items.count);
    TypedExpr *whole =
        typer_open(typer, EXPR_SCAN, scan == SCAN_ARGSORT ? TYPE_I64 : type, location);
    whole->expr.scan = scan;
    VEC_PUSH(typer->job.arena, &whole->expr.binders, (Binder){axis, false});
    for (int i = 0; i < syntax->items.count; i++) {
        whole->expr.operands[i] = typer_convert(typer, numbers[i], type);
        if (!whole->expr.operands[i])
            return value_bad();
        typer_absorb(typer, whole, whole->expr.operands[i]);
    }
    typer_absorb(typer, whole, typer_axis(typer, axis));
    bool fits = typer_check_positions(typer, &whole->expr.varies, LIMIT_TILE, location);
    return value_of(fits ? typer_close(typer, whole) : NULL);
}

/* ---- The walk ---- */

static Value evaluate(Typer *typer, const Syntax *syntax, Location location) {
    switch (syntax->kind) {
    case SYNTAX_LITERAL: return (Value){VALUE_LITERAL, .literal = syntax->literal};
    case SYNTAX_NAME: return typer_name(typer, syntax->name, location, false);
    case SYNTAX_OPERATOR: return operate(typer, syntax, location);
    case SYNTAX_CALL: return call(typer, syntax, location);
    case SYNTAX_INDEX: return typer_index(typer, syntax, location);
    case SYNTAX_FIELD: return typer_select(typer, syntax, location);
    case SYNTAX_LIST: return typer_table(typer, syntax);
    case SYNTAX_REDUCE: {
        int scan = word_index(syntax_scans, syntax_text(typer->job.arena, syntax->base));
        return scan < 0 ? reduce(typer, syntax, location)
                        : scan_along(typer, syntax, (Scan)scan, location);
    }
    default: return value_bad();
    }
}

Value typer_value(Typer *typer, const Syntax *syntax) {
    Location location = typer_location(typer, syntax->location);
    if (!typer_spend(typer, location))
        return value_bad();
    if (typer->depth >= 2 * LIMIT_EXPRESSION_DEPTH) {
        typer->stopped = true;
        return typer_fail(typer, location,
                          "with its defines expanded, this is deeper than the limit of %d",
                          LIMIT_EXPRESSION_DEPTH);
    }
    typer->depth++;
    Value value = evaluate(typer, syntax, location);
    typer->depth--;
    value.location = location;
    return value;
}

Value typer_value_if(Typer *typer, const Syntax *syntax, const Expr *condition, bool holds) {
    bool dead = typer->dead;
    typer->dead |= expr_is_never(condition, holds);
    Value value = typer_value(typer, syntax);
    typer->dead = dead;
    return value;
}

Value typer_value_in(Typer *typer, const Context *context, const Syntax *syntax) {
    const Context *outer = typer->context;
    typer->context = context;
    Value value = typer_value(typer, syntax);
    typer->context = outer;
    return value;
}
