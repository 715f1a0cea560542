/* Types assignments, stores and atomics.
 *
 * The tree stores one scalar at a time, so a copy of a whole record or array is spelt out here: a
 * store for each field, inside a loop for each dimension of an array. */
#include "generator/frontend/typer.h"

/* ---- What all assignments share ---- */

/* An assignment with its right side typed. */
typedef struct Assignment {
    StatementSyntax *syntax;
    Value value;
    const Expr *condition;
    StatementList *list;
} Assignment;

static const char *target_text(Typer *typer, const Assignment *assignment) {
    return syntax_text(typer->job.arena, assignment->syntax->target);
}

static bool check_varies(Typer *typer, const Assignment *assignment, const Expr *expr,
                         const AxisList *target) {
    for (int i = 0; expr && i < expr->varies.count; i++) {
        const Axis *axis = expr->varies.items[i];
        if (axes_contain(target, axis))
            continue;
        bool is_condition = expr == assignment->condition;
        const StatementSyntax *syntax = assignment->syntax;
        typer_fail(typer, (is_condition ? syntax->condition : syntax->value)->location,
                   "this %s varies along %s, but %s does not", is_condition ? "condition" : "value",
                   axis->name, target_text(typer, assignment));
        TYPER_HINT(typer, "reduce it, as in %s[%s](...), or add %s to the left",
                   is_condition ? "max" : "sum", axis->name, axis->name);
        return false;
    }
    return true;
}

static bool is_exactly(Literal literal, ScalarType type) {
    if (!type_is_float(type))
        return literal_fits(literal, type);
    double real = constant_convert(TYPE_F64, literal.holder, literal.value).real;
    double rounded = constant_convert(type, literal.holder, literal.value).real;
    return real == rounded || real != real;
}

/* Finds the 256 of `where(c, 256, 0)`. Whether it was written as a bit pattern is no longer known,
 * so it need only have few enough bits. */
static bool find_wrapping_choice(const Expr *expr, ScalarType type, Value *found) {
    for (int i = 1; i <= 2 && expr_is(expr, OP_WHERE); i++) {
        const Expr *side = expr->operands[i];
        Literal literal = {side->constant, TYPE_I64, .pattern = true, .computed = true};
        if (expr_is_constant(side) && !side->axis && !expr_is_constant(expr->operands[0]) &&
            !literal_fits(literal, type)) {
            *found = (Value){VALUE_LITERAL, side->location, .literal = literal};
            return true;
        }
    }
    return false;
}

/* The value as the target's type, where that needs no cast. `local` is the target, if it is one. */
static const Expr *convert_for_target(Typer *typer, const Assignment *assignment, ScalarType type,
                                      const Local *local) {
    Value number = typer_number(typer, assignment->value);
    if (!number.kind)
        return NULL;
    ScalarType from = value_type(number);
    bool literal = number.kind == VALUE_LITERAL;
    bool truncates = type_is_float(from) && type_is_integer(type);
    bool narrows = local && type_bytes(type) < 4 && type_bits(from) > type_bits(type) &&
                   !(literal && !(number.literal.is_float && type == TYPE_BOOL) &&
                     is_exactly(number.literal, type));
    if (truncates || narrows) {
        typer_fail(typer, number.location,
                   "this value is %s, and needs a cast to go into %s, which is %s", type_name(from),
                   target_text(typer, assignment), type_name(type));
        if (local)
            TYPER_HINT(typer,
                       "`%s` took its type from line %d: start it as %s there, or write %s(...)",
                       local->name, local->location.line,
                       truncates ? "a float, such as 0.0," : type_name(from), type_name(type));
        else
            TYPER_HINT(typer, "write %s(...), which truncates, or %s(round(...))", type_name(type),
                       type_name(type));
        return NULL;
    }
    if (value_table(number) && type_is_integer(type) && !typer->dead)
        return typer_convert(typer, number, type);
    if (!literal && type_is_integer(type) && !typer->dead)
        literal = find_wrapping_choice(number.expr, type, &number);
    if (literal && type_is_integer(type) && !literal_fits(number.literal, type) && !typer->dead) {
        const char *text = literal_text(typer->job.arena, number.literal);
        typer_fail(typer, number.location, "%s does not fit in %s, and would wrap", text,
                   type_name(type));
        TYPER_HINT(typer, "use a wider type; to wrap on purpose, write %s(%s)", type_name(type),
                   text);
        return NULL;
    }
    return typer_cast(typer, number, type, number.location);
}

/* Turns `x += e` into `x = x + e`. */
static void spell_out(Typer *typer, Assignment *assignment, Value old) {
    Location location = assignment->syntax->value->location;
    old.location = assignment->syntax->target->location;
    Value operands[] = {old, assignment->value};
    Operation operation = assignment->syntax->compound->operation;
    bool logical = operation_has(operation, BITWISE);
    for (int i = 0; logical && i < COUNT_OF(operands); i++) {
        operands[i] = typer_number(typer, operands[i]);
        logical = operands[i].kind && value_type(operands[i]) == TYPE_BOOL;
    }
    assignment->value = (logical ? typer_logic : typer_apply)(typer, operation, location, operands);
    assignment->value.location = location;
}

/* ---- Locals ---- */

static void assign(Typer *typer, const Assignment *assignment, Binding *binding, const Expr *value,
                   bool declares) {
    const Local *local = binding->local;
    if (!value || !check_varies(typer, assignment, value, &local->axes) ||
        !check_varies(typer, assignment, assignment->condition, &local->axes))
        return;
    const Fraction *fraction = assignment->value.fraction;
    binding->fraction = declares && fraction && fraction->reciprocal ? fraction : NULL;
    Statement *statement = typer_add_statement(typer, assignment->list, STATEMENT_ASSIGN,
                                               assignment->syntax->location);
    statement->local = local;
    statement->declares = declares;
    statement->value = value;
    statement->condition = assignment->condition;
    statement->varies = local->axes;
}

const Local *typer_temporary(Typer *typer, const char *name, const Expr *value,
                             StatementList *list) {
    Local *local = NEW(typer->job.arena, Local);
    *local = (Local){name, value->location, value->type, value->varies, value};
    Statement *statement = typer_add_statement(typer, list, STATEMENT_ASSIGN, value->location);
    statement->local = local;
    statement->declares = true;
    statement->value = value;
    statement->varies = value->varies;
    return local;
}

static bool local_subscripts(Typer *typer, const Syntax *target, AxisList *axes) {
    return target->kind == SYNTAX_NAME || typer_bare_axes(typer, target, axes);
}

static void update_local(Typer *typer, Assignment *assignment, Binding *binding) {
    const Syntax *target = assignment->syntax->target;
    AxisList axes = {0};
    if (!binding->local || !local_subscripts(typer, target, &axes) ||
        !typer_check_subscripts(typer, binding, &axes, target->location))
        return;
    if (assignment->syntax->compound)
        spell_out(typer, assignment, typer_read_local(typer, binding, target->location));
    const Local *local = binding->local;
    assign(typer, assignment, binding, convert_for_target(typer, assignment, local->type, local),
           false);
}

/* Whether a statement whose target has no meaning yet can declare it. Reports it if not. */
static bool can_declare(Typer *typer, const StatementSyntax *syntax, Name name) {
    bool has_axes = true;
    FOR_EACH (const Syntax *const, item, syntax->target->items)
        has_axes &= (*item)->kind == SYNTAX_NAME;
    if (has_axes && !syntax->compound && !syntax->condition)
        return true;
    Suggestion suggestion = typer_suggest(typer, name.text);
    if (syntax->compound || (suggestion.best && !has_axes)) {
        int failures = typer->job.failures;
        typer_name(typer, name.text, name.location, false);
        if (failures == typer->job.failures)
            typer_fail(typer, name.location, "`%s` has no value yet to change", name.text);
        if (!suggestion.best)
            TYPER_HINT(typer, "a local is declared by a plain `=`");
        return false;
    }
    if (syntax->condition) {
        typer_fail(typer, name.location, "an assignment with `if` cannot declare the local `%s`",
                   name.text);
        if (!suggestion_hint(&typer->job, &suggestion))
            TYPER_HINT(typer, "give it a value first, or use where(c, a, b)");
    }
    return !syntax->condition;
}

static void declare_local(Typer *typer, const Assignment *assignment, Name name) {
    StatementSyntax *syntax = assignment->syntax;
    AxisList subscripts = {0};
    bool good =
        can_declare(typer, syntax, name) && local_subscripts(typer, syntax->target, &subscripts);
    const Expr *value = good ? typer_alone(typer, assignment->value) : NULL;
    Binding *binding = typer_declare(typer, BINDING_LOCAL, name);
    if (!value)
        return;
    Local *local = NEW(typer->job.arena, Local);
    *local = (Local){name.text, name.location, .type = value->type, .first = value};
    FOR_EACH (const Axis *, axis, subscripts) {
        if ((*axis)->tile)
            VEC_PUSH(typer->job.arena, &local->axes, *axis);
    }
    if (!typer_check_positions(typer, &local->axes, LIMIT_TILE, syntax->target->location))
        return;
    binding->local = local;
    binding->subscripts = subscripts;
    binding->declaration = syntax;
    VEC_PUSH(typer->job.arena, &typer->locals, binding);
    assign(typer, assignment, binding, value, true);
}

/* ---- Stores ---- */

/* An atomic also takes place along the axes of the local that gets what it found. */
static Statement *store(Typer *typer, const Assignment *assignment, const Element *target,
                        const Expr *value, const AxisList *result) {
    if (!value)
        return NULL;
    const StatementSyntax *syntax = assignment->syntax;
    TypedExpr positions = {.expr.location = syntax->target->location};
    typer_absorb_access(typer, &positions, &target->access);
    const AxisList *varies = &positions.expr.varies;
    if (syntax->kind == STATEMENT_ATOMIC) {
        typer_absorb(typer, &positions, value);
        if (assignment->condition)
            typer_absorb(typer, &positions, assignment->condition);
        for (int i = 0; result && i < result->count; i++)
            typer_absorb(typer, &positions, typer_axis(typer, result->items[i]));
    } else if (check_varies(typer, assignment, value, varies)) {
        check_varies(typer, assignment, assignment->condition, varies);
    }
    typer_check_positions(typer, varies, LIMIT_TILE, syntax->target->location);
    bool packed = type_is_packed(target->access.type);
    const Axis *paired = packed ? typer_paired_axis(typer, &target->access, assignment->condition,
                                                    syntax->target->location)
                                : NULL;
    if (packed && !paired)
        return NULL;
    Statement *statement = typer_add_statement(
        typer, assignment->list,
        syntax->kind == STATEMENT_ATOMIC ? STATEMENT_ATOMIC : STATEMENT_STORE, syntax->location);
    statement->access = &target->access;
    statement->value = value;
    statement->condition = assignment->condition;
    statement->varies = *varies;
    statement->paired = paired;
    return statement;
}

/* ---- Atomics ---- */

static bool check_atomic(Typer *typer, const StatementSyntax *syntax, Value target) {
    const Element *element = target.element;
    ScalarType type = element->access.type;
    Operation operation = syntax->compound ? syntax->compound->operation : OP_COUNT;
    const char *text = syntax_text(typer->job.arena, syntax->target);
    if (operation == OP_COUNT || operation == OP_MUL || !operation_has(operation, COMMUTES)) {
        typer_fail(typer, syntax->location,
                   "`atomic` takes `+=`, `max=`, `min=`, `&=`, `|=` or `^=`");
        if (operation == OP_SUB)
            TYPER_HINT(typer, "to subtract, add the negated value");
        else if (!syntax->compound)
            TYPER_HINT(typer, "give only the other operand, as in `atomic %s max= value`", text);
    } else if (element->access.tensor->kind == PARAM_OUT) {
        typer_fail(typer, target.location,
                   "`atomic` changes what `%s` holds, so it must be `inout`",
                   element->access.tensor->name);
    } else if (element->array || element->type.record ||
               (type_bytes(type) < 4 && type != TYPE_F16 && type != TYPE_BF16)) {
        typer_fail(typer, target.location,
                   "`atomic` takes a 32- or 64-bit type, f16 or bf16, but `%s` is %s", text,
                   typer_describe(typer, target));
    } else if (operation_has(operation, BITWISE) && type_is_float(type)) {
        typer_fail(typer, target.location, "`%s=` takes integers, but `%s` is %s",
                   operation_spelling(operation), text, type_name(type));
    } else {
        return true;
    }
    return false;
}

/* Gives what the elements held before, if the statement names a local for that. */
static Value atomic(Typer *typer, const Assignment *assignment, Value target) {
    const StatementSyntax *syntax = assignment->syntax;
    AxisList result = {0};
    if (!check_atomic(typer, syntax, target) ||
        (syntax->result && !local_subscripts(typer, syntax->result->target, &result)))
        return value_bad();
    ScalarType type = target.element->access.type;
    Statement *statement = store(typer, assignment, target.element,
                                 convert_for_target(typer, assignment, type, NULL), &result);
    if (!statement)
        return value_bad();
    statement->operation = syntax->compound->operation;
    if (statement->operation == OP_ADD && type_is_float(type) && typer->document->invariant.count &&
        !typer->dead) {
        report_warning(typer->job.diagnostics, syntax->location,
                       "atomics add floats in no order, so where several meet, the bits that "
                       "`invariant` promises may change");
        TYPER_HINT(typer,
                   "store the parts to scratch and sum them in a second pass, or add integers");
    }
    if (!syntax->result)
        return value_bad();
    Local old = {"old", syntax->location, type, statement->varies, NULL};
    statement->local = arena_copy(typer->job.arena, &old, sizeof old);
    statement->declares = true;
    return value_of(typer_local(typer, statement->local, syntax->target->location));
}

/* ---- Copies of records and arrays ---- */

/* Keeps a value in a local, if the copy's own stores could otherwise change it halfway. */
static const Expr *settle(Typer *typer, const Assignment *assignment, const Expr *expr) {
    if (!expr || !expr_traits(expr).loads)
        return expr;
    return typer_local(typer, typer_temporary(typer, "index", expr, assignment->list),
                       expr->location);
}

static Element *settle_element(Typer *typer, const Assignment *assignment, const Element *element) {
    Element *copy = NEW(typer->job.arena, Element);
    const Access *access = &element->access;
    *copy = (Element){{access->tensor, .field_offset = access->field_offset, .type = access->type},
                      element->type,
                      element->array,
                      NULL};
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        VEC_PUSH(typer->job.arena, &copy->access.subscripts, settle(typer, assignment, *subscript));
    FOR_EACH (const FieldIndex, field, access->field_indices)
        VEC_PUSH(typer->job.arena, &copy->access.field_indices,
                 (FieldIndex){settle(typer, assignment, field->index), field->extent,
                              field->stride_bytes});
    return copy;
}

static void copy_parts(Typer *typer, Assignment assignment, const Element *to, Element *from) {
    Location location = assignment.syntax->location;
    if (!typer_spend(typer, location))
        return;
    if (to->array) {
        const Expr *indices[LIMIT_ITEMS];
        for (int i = 0; i < to->array->shape.count; i++) {
            Axis *axis = NEW(typer->job.arena, Axis);
            *axis = (Axis){to->array->name, location, typer_i64(typer, 0, location),
                           typer_i64(typer, to->array->shape.items[i], location), .tile = 0};
            if (type_is_packed(to->type.scalar) && i + 1 == to->array->shape.count)
                axis->tile = 2;
            indices[i] = typer_axis(typer, axis);
            Statement *loop = typer_add_statement(typer, assignment.list, STATEMENT_FOR, location);
            loop->axis = axis;
            assignment.list = &loop->body;
            typer_spend(typer, location);
        }
        copy_parts(typer, assignment, typer_subscript_array(typer, to, indices),
                   typer_subscript_array(typer, from, indices));
    } else if (to->type.record) {
        FOR_EACH (const Field, field, to->type.record->fields)
            copy_parts(typer, assignment, typer_field(typer, to, field),
                       typer_field(typer, from, field));
    } else {
        store(typer, &assignment, to, typer_load(typer, from, assignment.value.location), NULL);
    }
}

static bool is_alike(const Element *a, const Element *b) {
    if (a->type.scalar != b->type.scalar || a->type.record != b->type.record)
        return false;
    if (!a->array || !b->array)
        return a->array == b->array;
    return a->array->shape.count == b->array->shape.count &&
           memcmp(a->array->shape.items, b->array->shape.items,
                  sizeof(int64_t) * (size_t)a->array->shape.count) == 0;
}

static void copy_whole(Typer *typer, Assignment *assignment, Value target) {
    Value from = assignment->value;
    if (!from.kind)
        return;
    if (assignment->syntax->compound || from.kind != VALUE_ELEMENT ||
        !is_alike(target.element, from.element)) {
        typer_fail(typer, target.location,
                   "%s is %s, and can only be set by `=` to another of its type",
                   target_text(typer, assignment), typer_describe(typer, target));
        TYPER_HINT(typer, "store its parts one at a time");
        return;
    }
    const Element *to = settle_element(typer, assignment, target.element);
    assignment->condition = settle(typer, assignment, assignment->condition);
    copy_parts(typer, *assignment, to, settle_element(typer, assignment, from.element));
}

/* ---- Statements ---- */

static void refuse_target(Typer *typer, const Assignment *assignment, Value target,
                          const Binding *binding) {
    const char *text = target_text(typer, assignment);
    if (target.kind == VALUE_TENSOR) {
        target.binding->stored = true;
        typer_fail(typer, target.location, "a store to the tensor `%s` needs its subscripts", text);
    } else if (binding && binding->kind == BINDING_LOCAL) {
        typer_fail(typer, target.location, "`atomic` changes a tensor, but `%s` is a local", text);
    } else if (target.kind) {
        typer_fail(typer, target.location, "`%s` cannot be assigned: it is %s", text,
                   binding ? binding_noun(binding) : typer_describe(typer, target));
        TYPER_HINT(typer, "to declare a local, use a name of its own");
    }
}

/* Gives what an atomic found, if that is wanted. */
static Value assign_element(Typer *typer, Assignment *assignment, Value target) {
    const StatementSyntax *syntax = assignment->syntax;
    Element *element = target.element;
    const Param *tensor = element->access.tensor;
    ((Binding *)map_get(&typer->names, tensor->name))->stored = true;
    if (tensor->kind == PARAM_IN) {
        typer_fail(typer, target.location, "`%s` is `in`, so it cannot be stored to", tensor->name);
        TYPER_HINT(typer, "declare it `out` or `inout`");
    } else if (syntax->kind == STATEMENT_ATOMIC) {
        return atomic(typer, assignment, target);
    } else if (element->array || element->type.record) {
        copy_whole(typer, assignment, target);
    } else {
        if (syntax->compound)
            spell_out(typer, assignment, target);
        store(typer, assignment, element,
              convert_for_target(typer, assignment, element->access.type, NULL), NULL);
    }
    return value_bad();
}

static const Syntax *head_of(const Syntax *target) {
    return target->kind == SYNTAX_INDEX ? target->base : target;
}

/* False, having done nothing, if the target is something other than a local. */
static bool assign_local(Typer *typer, Assignment *assignment) {
    const Syntax *head = head_of(assignment->syntax->target);
    Binding *binding = head->kind == SYNTAX_NAME ? typer_lookup(typer, head->name) : NULL;
    if (head->kind != SYNTAX_NAME || (binding && binding->kind != BINDING_LOCAL))
        return false;
    if (binding)
        update_local(typer, assignment, binding);
    else
        declare_local(typer, assignment, (Name){head->name, head->location});
    return true;
}

void typer_assignment(Typer *typer, StatementSyntax *syntax, StatementList *list) {
    Assignment assignment = {syntax, .list = list};
    if (syntax->condition)
        assignment.condition = typer_condition(typer, typer_value(typer, syntax->condition));
    typer->dead |= expr_is_never(assignment.condition, true);
    assignment.value = typer_value(typer, syntax->value);
    if (syntax->kind != STATEMENT_ATOMIC && assign_local(typer, &assignment))
        return;
    const Syntax *head = head_of(syntax->target);
    Value target = typer_value(typer, syntax->target), found = value_bad();
    if (target.kind == VALUE_ELEMENT)
        found = assign_element(typer, &assignment, target);
    else if (target.kind)
        refuse_target(typer, &assignment, target,
                      head->kind == SYNTAX_NAME ? typer_lookup(typer, head->name) : NULL);
    if (syntax->result && !assign_local(typer, &(Assignment){syntax->result, found, NULL, list})) {
        typer_fail(typer, syntax->result->target->location,
                   "only a local can take what `atomic` found, and `%s` is not one",
                   syntax_text(typer->job.arena, syntax->result->target));
        TYPER_HINT(typer, "give it to a local, and store that in the next statement");
    }
}
