/* Two small walks over typed expressions: one writes them as a spec would, and one works out those
 * that depend only on a launch's arguments. */
#include "base/map.h"
#include "generator/frontend/spec.h"
#include "generator/frontend/syntax.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A DAG can stand for more text than there is memory. */
enum { LONGEST_TEXT = 400 };

static void print(Text *text, const Expr *expr, Precedence least);

/* With the fewest digits that read back as the same value. */
static void print_real(Text *text, ScalarType type, double real) {
    if (isnan(real) || isinf(real)) {
        text_append(text, isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
        return;
    }
    char digits[32];
    for (int count = 6; count <= 17; count++) {
        (void)snprintf(digits, sizeof digits, "%.*g", count, real);
        if (constant_convert(type, TYPE_F64, (Constant){.real = strtod(digits, NULL)}).real == real)
            break;
    }
    text_printf(text, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

static void print_constant(Text *text, ScalarType type, Constant constant) {
    if (type_is_float(type))
        print_real(text, type, constant.real);
    else if (type == TYPE_BOOL)
        text_append(text, constant.integer ? "true" : "false");
    else if (type == TYPE_U64)
        text_printf(text, "%" PRIu64, (uint64_t)constant.integer);
    else
        text_printf(text, "%" PRId64, constant.integer);
}

static void print_list(Text *text, const Expr *const *items, int count, const char *closing) {
    for (int i = 0; i < count; i++) {
        text_append(text, i ? ", " : "");
        print(text, items[i], PRECEDENCE_OR);
    }
    text_append(text, closing);
}

static void print_access(Text *text, const Access *access) {
    text_printf(text, "%s[", access->tensor->name);
    print_list(text, access->subscripts.items, access->subscripts.count, "]");
    int64_t offset = access->field_offset;
    const FieldIndex *index = access->field_indices.items;
    for (const Record *record = access->tensor->type.record; record;) {
        const Field *field = &VEC_LAST(record->fields);
        while (field->offset > offset)
            field--;
        text_printf(text, ".%s", field->name);
        for (int i = 0; i < field->shape.count; i++) {
            text_append(text, i ? ", " : "[");
            print_list(text, &index++->index, 1, i + 1 == field->shape.count ? "]" : "");
        }
        offset -= field->offset;
        record = field->type.record;
    }
}

static void print_reduction(Text *text, const Expr *expr) {
    text_append(text, syntax_reductions[expr->reduction]);
    FOR_EACH (const Binder, binder, expr->binders) {
        const Axis *axis = binder->axis;
        text_printf(text, "%s%s", binder == expr->binders.items ? "[" : ", ", axis->name);
        if (!binder->fresh)
            continue;
        text_append(text, " in ");
        if (axis->low->kind != EXPR_CONSTANT || axis->low->constant.integer)
            print_list(text, &axis->low, 1, "..");
        print(text, axis->high, PRECEDENCE_OR);
        if (axis->tile)
            text_printf(text, " by %" PRId64, axis->tile);
    }
    text_append(text, "](");
    print_list(text, expr->operands, 1, ")");
}

/* A comparison is turned so that a constant is on its right. */
static const Operator *find_operator(const Expr *expr) {
    Operation operation = expr->operation;
    bool logical = expr->type == TYPE_BOOL && operation_has(operation, BITWISE);
    bool swapped =
        (operation == OP_LT || operation == OP_LE) && expr->operands[0]->kind == EXPR_CONSTANT;
    if (logical && operation == OP_XOR) {
        operation = OP_NE;
        logical = false;
    }
    for (int i = 0; i < syntax_operator_count; i++) {
        const Operator *sign = &syntax_operators[i];
        if (sign->operation == operation && operator_is_logical(sign) == logical &&
            sign->swapped == swapped)
            return sign;
    }
    return NULL;
}

static void print_operator(Text *text, const Expr *expr, const Operator *sign, Precedence least) {
    Precedence own = sign->precedence;
    text_append(text, own < least ? "(" : "");
    if (operation_operands(sign->operation) == 1) {
        text_printf(text, "%s%s", sign->spelling, operator_is_logical(sign) ? " " : "");
        print(text, expr->operands[0], own);
    } else {
        print(text, expr->operands[sign->swapped], own + (own == PRECEDENCE_COMPARISON));
        text_printf(text, " %s ", sign->spelling);
        print(text, expr->operands[!sign->swapped], own + 1);
    }
    text_append(text, own < least ? ")" : "");
}

static bool is_promotion(const Expr *expr) {
    ScalarType from = expr->operands[0]->type, to = expr->type;
    return expr->operation == OP_CAST && type_is_float(from) == type_is_float(to) &&
           type_bytes(to) >= 4 && type_bytes(to) > type_bytes(from);
}

static void print_operation(Text *text, const Expr *expr, Precedence least) {
    const Operator *sign = find_operator(expr);
    if (sign) {
        print_operator(text, expr, sign, least);
    } else if (is_promotion(expr)) {
        print(text, expr->operands[0], least);
    } else {
        bool cast = expr->operation == OP_CAST;
        text_printf(text, "%s(",
                    cast ? type_name(expr->type) : operation_spelling(expr->operation));
        if (expr->operation == OP_BITS)
            text_printf(text, "%s, ", type_name(expr->type));
        print_list(text, expr->operands, operation_operands(expr->operation), ")");
    }
}

static void print_local(Text *text, const Local *local) {
    text_append(text, local->name);
    for (int i = 0; i < local->axes.count; i++)
        text_printf(text, "%s%s", i ? ", " : "[", local->axes.items[i]->name);
    text_append(text, local->axes.count ? "]" : "");
}

static void print(Text *text, const Expr *expr, Precedence least) {
    if (text->length > LONGEST_TEXT)
        return;
    switch (expr->kind) {
    case EXPR_CONSTANT: print_constant(text, expr->type, expr->constant); break;
    case EXPR_PARAM:
    case EXPR_SMS:
    case EXPR_ADDRESS: text_append(text, expr->param->name); break;
    case EXPR_GIVEN:
        text_printf(text, "given(%s%s", expr->param->name, expr->operands[0] ? "[" : "");
        print_list(text, expr->operands, expr->operands[0] != NULL, expr->operands[0] ? "])" : ")");
        break;
    case EXPR_GATHER:
        text_printf(text, "%s[", expr->local->name);
        print_list(text, expr->subscripts.items, expr->subscripts.count, "]");
        break;
    case EXPR_LOOKUP:
        text_printf(text, "%s[", expr->table->name);
        print_list(text, expr->operands, 1, "]");
        break;
    case EXPR_SCAN:
        text_printf(text, "%s[%s](", syntax_scans[expr->scan], expr->binders.items[0].axis->name);
        print_list(text, expr->operands, expr->scan == SCAN_LINEAR ? 2 : 1, ")");
        break;
    case EXPR_AXIS: text_append(text, expr->axis->name); break;
    case EXPR_FIRST: text_printf(text, "first(%s)", expr->axis->name); break;
    case EXPR_LAST: text_printf(text, "last(%s)", expr->axis->name); break;
    case EXPR_LOCAL: print_local(text, expr->local); break;
    case EXPR_LOAD: print_access(text, expr->access); break;
    case EXPR_OPERATION: print_operation(text, expr, least); break;
    case EXPR_REDUCE: print_reduction(text, expr); break;
    }
}

const char *expr_text(Arena *arena, const Expr *expr) {
    Text text = {.arena = arena};
    print(&text, expr, PRECEDENCE_OR);
    if (text.length > LONGEST_TEXT) {
        text.length = LONGEST_TEXT;
        text_append(&text, "...");
    }
    return text_string(&text);
}

/* NULL if it cannot be worked out. */
static const Constant *evaluate(Map *known, const Expr *expr, const Constant *params) {
    if (expr->kind != EXPR_OPERATION)
        return expr->kind == EXPR_CONSTANT ? &expr->constant
               : expr->kind == EXPR_PARAM  ? &params[expr->param->index]
                                           : NULL;
    Constant *result = map_get_bytes(known, (const void *)&expr, sizeof(const Expr *));
    if (result)
        return result;
    ScalarType types[3] = {0};
    Constant operands[3] = {{0}};
    for (int i = 0; i < operation_operands(expr->operation); i++) {
        const Constant *operand = evaluate(known, expr->operands[i], params);
        if (!operand)
            return NULL;
        types[i] = expr->operands[i]->type;
        operands[i] = *operand;
    }
    result = NEW(known->arena, Constant);
    map_put_bytes(known, (const void *)&expr, sizeof(const Expr *), result);
    return operation_fold(expr->operation, expr->type, types, operands, result) ? result : NULL;
}

bool expr_evaluate(Arena *arena, const Expr *expr, const Constant *params, Constant *result) {
    Map known = {.arena = arena};
    const Constant *value = evaluate(&known, expr, params);
    if (value)
        *result = *value;
    return value != NULL;
}
