/* Subscripts and fields. `w[b].qs[i]` narrows an Element step by step, and stays one until it is
 * used as a number or stored to, so a record can be a define's argument. A local is not memory: it
 * is assigned along the axes that it was declared with, and any other subscripts gather from it. */
#include "generator/frontend/typer.h"

/* ---- Tensors and records ---- */

Element *typer_field(Typer *typer, const Element *record, const Field *field) {
    Element *part = NEW(typer->job.arena, Element);
    *part = (Element){record->access, field->type, field->shape.count ? field : NULL, NULL};
    part->access.field_offset += field->offset;
    part->access.type = field->type.scalar;
    return part;
}

Element *typer_subscript_array(Typer *typer, const Element *array, const Expr *const *indices) {
    Element *part = NEW(typer->job.arena, Element);
    *part = (Element){array->access, array->type, NULL, NULL};
    part->access.field_indices.capacity = part->access.field_indices.count; /* copy on push */
    const Field *field = array->array;
    int64_t stride = field->type.bytes;
    FOR_EACH (const int64_t, extent, field->shape)
        stride *= *extent;
    for (int i = 0; i < field->shape.count; i++) {
        stride /= field->shape.items[i];
        bool halved = type_is_packed(field->type.scalar) && i + 1 < field->shape.count;
        VEC_PUSH(typer->job.arena, &part->access.field_indices,
                 (FieldIndex){indices[i], field->shape.items[i], halved ? stride / 2 : stride});
    }
    return part;
}

void typer_absorb_access(Typer *typer, TypedExpr *whole, const Access *access) {
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        typer_absorb(typer, whole, *subscript);
    FOR_EACH (const FieldIndex, field, access->field_indices)
        typer_absorb(typer, whole, field->index);
}

const Expr *typer_load(Typer *typer, Element *element, Location location) {
    const Param *tensor = element->access.tensor;
    if (tensor->kind == PARAM_OUT) {
        typer_fail(typer, location, "`%s` is `out`, so it cannot be read", tensor->name);
        TYPER_HINT(typer, "declare it `inout`, or keep the value in a local");
        return NULL;
    }
    if (!element->load) {
        TypedExpr *whole = typer_open(typer, EXPR_LOAD, element->access.type, location);
        whole->expr.access = &element->access;
        whole->traits.loads = true;
        typer_absorb_access(typer, whole, &element->access);
        element->load = typer_close(typer, whole);
    }
    return element->load;
}

/* Empty after a mistake. */
static ExprList subscripts(Typer *typer, const Syntax *syntax, const char *name, int rank,
                           Location location) {
    ExprList list = {0};
    bool good = rank == syntax->items.count;
    if (!good) {
        typer_fail(typer, location, "`%s` has %d dimension%s, but is given %d subscript%s", name,
                   rank, plural(rank), syntax->items.count, plural(syntax->items.count));
        if (rank > syntax->items.count)
            TYPER_HINT(typer, "give them all in one pair of brackets, as in %s[i, j]", name);
    }
    FOR_EACH (const Syntax *const, item, syntax->items) {
        const Expr *subscript = typer_integer(typer, typer_value(typer, *item), "a subscript");
        good &= subscript != NULL;
        VEC_PUSH(typer->job.arena, &list, subscript);
    }
    return good ? list : (ExprList){0};
}

static Value index_tensor(Typer *typer, const Syntax *syntax, const Binding *binding,
                          Location location) {
    const Param *tensor = binding->param;
    bool is_entry = tensor->table && syntax->items.count == 1;
    ExprList list =
        subscripts(typer, syntax, tensor->name, is_entry ? 1 : tensor->shape.count, location);
    if (!list.count)
        return value_bad();
    if (tensor->table && list.items[0]->varies.count) {
        typer_fail(typer, typer_location(typer, syntax->items.items[0]->location),
                   "the first subscript of `%s` picks a pointer and must be a scalar, but this "
                   "varies along %s",
                   tensor->name, list.items[0]->varies.items[0]->name);
        TYPER_HINT(typer, "take one entry in each block, or in each iteration of a loop");
        return value_bad();
    }
    for (int i = 0; i < list.count; i++)
        typer_check_inside(typer, syntax->items.items[i], list.items[i], binding->shape->items[i],
                           tensor->shape.items[i], tensor->name);
    Element *element = NEW(typer->job.arena, Element);
    element->access = (Access){tensor, list, .type = tensor->type.scalar};
    element->type = tensor->type;
    return (Value){is_entry ? VALUE_ENTRY : VALUE_ELEMENT, .element = element};
}

static Value index_array(Typer *typer, const Syntax *syntax, const Element *array,
                         Location location) {
    ExprList list =
        subscripts(typer, syntax, array->array->name, array->array->shape.count, location);
    if (!list.count)
        return value_bad();
    const Field *field = array->array;
    for (int i = 0; i < list.count; i++)
        typer_check_inside(typer, syntax->items.items[i], list.items[i], field->written_shape[i],
                           typer_i64(typer, field->shape.items[i], location), field->name);
    return (Value){VALUE_ELEMENT, .element = typer_subscript_array(typer, array, list.items)};
}

Value typer_select(Typer *typer, const Syntax *syntax, Location location) {
    Value base = typer_value(typer, syntax->base);
    if (!base.kind)
        return base;
    if (base.kind != VALUE_ELEMENT || base.element->array || !base.element->type.record) {
        typer_fail(typer, location, "only a record has fields such as `%s`, and this is %s",
                   syntax->name, typer_describe(typer, base));
        if (!habit_hint(&typer->job, HABIT_CALL, syntax->name))
            TYPER_HINT(typer,
                       "there are no methods: write f16(x) to cast, and x[j, i] to transpose");
        return value_bad();
    }
    const Record *record = base.element->type.record;
    FOR_EACH (const Field, field, record->fields) {
        if (strcmp(field->name, syntax->name) == 0)
            return (Value){VALUE_ELEMENT, .element = typer_field(typer, base.element, field)};
    }
    typer_fail(typer, location, "`%s` has no field `%s`", record->name, syntax->name);
    const char **names = NEW_ARRAY(typer->job.arena, const char *, record->fields.count + 1);
    for (int i = 0; i < record->fields.count; i++)
        names[i] = record->fields.items[i].name;
    job_hint_choices(&typer->job, syntax->name, names);
    return value_bad();
}

/* ---- Locals ---- */

bool typer_bare_axes(Typer *typer, const Syntax *index, AxisList *axes) {
    FOR_EACH (const Syntax *const, item, index->items) {
        Value value = typer_value(typer, *item);
        if (!value.kind)
            return false;
        const Axis *axis = value_axis(value);
        if (!axis) {
            typer_fail(typer, value.location,
                       "the local `%s` is assigned along bare axes, and `%s` is not one",
                       syntax_text(typer->job.arena, index->base),
                       syntax_text(typer->job.arena, *item));
            TYPER_HINT(typer, "choose positions with `if`, or store to a tensor under `shared`");
            return false;
        }
        if (axes_contain(axes, axis)) {
            typer_fail(typer, value.location, "the local `%s` has the axis `%s` twice",
                       syntax_text(typer->job.arena, index->base), axis->name);
            return false;
        }
        VEC_PUSH(typer->job.arena, axes, axis);
    }
    return true;
}

bool typer_check_subscripts(Typer *typer, const Binding *local, const AxisList *axes,
                            Location location) {
    bool same = axes->count == local->subscripts.count;
    for (int i = 0; same && i < axes->count; i++)
        same = axes->items[i] == local->subscripts.items[i];
    if (!same) {
        typer_fail(typer, location,
                   "`%s` was declared as `%s`, and is assigned along those same axes",
                   local->name.text, syntax_text(typer->job.arena, local->declaration->target));
        TYPER_HINT(typer, "values broadcast by the names of their axes, so none needs reordering");
    }
    return same;
}

const Expr *typer_local(Typer *typer, const Local *local, Location location) {
    TypedExpr *whole = typer_open(typer, EXPR_LOCAL, local->type, location);
    whole->expr.local = local;
    whole->expr.varies = local->axes;
    return &whole->expr;
}

Value typer_read_local(Typer *typer, Binding *local, Location location) {
    local->declaration->read = true;
    return (Value){VALUE_EXPR, location, local->fraction,
                   .expr = typer_local(typer, local->local, location)};
}

/* Along a scalar axis, a local has only the position at which that axis stands. */
static const Expr *gather(Typer *typer, const Binding *local, const ExprList *list,
                          Location location) {
    TypedExpr *whole = typer_open(typer, EXPR_GATHER, local->local->type, location);
    whole->expr.local = local->local;
    const Expr *there = typer_constant(typer, TYPE_BOOL, (Constant){1}, location);
    for (int i = 0; i < list->count; i++) {
        const Axis *axis = local->subscripts.items[i];
        if (axis->tile) {
            VEC_PUSH(typer->job.arena, &whole->expr.subscripts, list->items[i]);
            typer_absorb(typer, whole, list->items[i]);
        } else if (value_axis(value_of(list->items[i])) != axis) {
            const Expr *position = ((Binding *)map_get(&typer->names, axis->name))->value.expr;
            there = typer_binary(typer, OP_AND, there,
                                 typer_binary(typer, OP_EQ, list->items[i], position));
        }
    }
    const Expr *value = local->local->axes.count ? typer_close(typer, whole)
                                                 : typer_local(typer, local->local, location);
    const Expr *zero = typer_constant(typer, local->local->type, (Constant){0}, location);
    return typer_operation(typer, OP_WHERE, local->local->type, location,
                           (const Expr *[]){there, value, zero});
}

/* A literal, which may have a sign. */
static bool is_number(const Syntax *written) {
    bool is_signed = written->kind == SYNTAX_OPERATOR && written->items.count == 1;
    return (is_signed ? written->items.items[0] : written)->kind == SYNTAX_LITERAL;
}

/* In Python, -1 is the last. */
static void check_not_from_end(Typer *typer, const Syntax *written, const Expr *subscript,
                               const Axis *axis) {
    if (typer->dead || written->kind != SYNTAX_OPERATOR || !is_number(written) ||
        !expr_is_constant(subscript) || !expr_is_constant(axis->low) ||
        subscript->constant.integer >= axis->low->constant.integer)
        return;
    report_warning(typer->job.diagnostics, typer_location(typer, written->location),
                   "%s never has this value, so the result is always 0", axis->name);
    TYPER_HINT(typer, "the last present position is last(%s)", axis->name);
}

static Value index_local(Typer *typer, const Syntax *syntax, Binding *local, Location location) {
    ExprList list = subscripts(typer, syntax, local->name.text, local->subscripts.count, location);
    bool bare = true;
    for (int i = 0; i < list.count; i++) {
        bare &= value_axis(value_of(list.items[i])) == local->subscripts.items[i];
        check_not_from_end(typer, syntax->items.items[i], list.items[i],
                           local->subscripts.items[i]);
    }
    Value whole = typer_read_local(typer, local, location);
    return !list.count ? value_bad()
           : bare      ? whole
                       : value_of(gather(typer, local, &list, location));
}

static Value index_table(Typer *typer, const Syntax *syntax, const Table *table,
                         Location location) {
    ExprList list = subscripts(typer, syntax, table_name(table), table_rank(table), location);
    for (int i = 0; i < list.count && !typer->dead; i++) {
        int64_t index = list.items[i]->constant.integer, extent = table_extent(table, i);
        if (!is_number(syntax->items.items[i]) || (index >= 0 && index < extent))
            continue;
        report_warning(typer->job.diagnostics,
                       typer_location(typer, syntax->items.items[i]->location),
                       "this is outside `%s`, so the result is always 0", table_name(table));
        TYPER_HINT(typer, "subscripts run from 0 to %lld, and none counts from the end",
                   (long long)extent - 1);
    }
    return list.count ? typer_table_entry(typer, table, &list, location) : value_bad();
}

Value typer_index(Typer *typer, const Syntax *syntax, Location location) {
    const char *name = syntax->base->kind == SYNTAX_NAME ? syntax->base->name : NULL;
    if (name && !typer_lookup(typer, name) &&
        (syntax_reduction(name) >= 0 || word_index(syntax_scans, name) >= 0))
        return typer_fail(typer, location, "`%s` needs a value to work on, as in %s[k](x[k])", name,
                          name);
    Value base = typer_value(typer, syntax->base);
    if (base.kind == VALUE_TENSOR)
        return index_tensor(typer, syntax, base.binding, location);
    if (base.kind == VALUE_TABLE)
        return index_table(typer, syntax, base.table, location);
    if (base.kind == VALUE_LOCAL)
        return index_local(typer, syntax, base.binding, location);
    if (base.kind == VALUE_ELEMENT && base.element->array)
        return index_array(typer, syntax, base.element, location);
    if (!base.kind)
        return base;
    typer_fail(typer, location, "`%s` takes no subscripts: it is %s",
               syntax_text(typer->job.arena, syntax->base), typer_describe(typer, base));
    if (base.kind >= VALUE_TYPE && base.kind <= VALUE_DEFINE)
        TYPER_HINT(typer, "call it with parentheses");
    else if (base.kind == VALUE_EXPR && base.expr->varies.count)
        TYPER_HINT(typer, "give it to a local, as in `t[%s] = ...`, and subscript that",
                   base.expr->varies.items[0]->name);
    return value_bad();
}
