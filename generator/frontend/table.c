/* Constant tables: defines that are lists of numbers.
 *
 * An entry is a literal, and so has no type until it meets something. A lookup is therefore made as
 * an i64 or an f32, and made again in whatever type it is converted to. */
#include "generator/frontend/typer.h"

#include <inttypes.h>

struct Table {
    const char *name;
    VEC(int64_t) shape;
    VEC(Literal) entries;
    bool is_float;
};

/* ---- Reading the list ---- */

static bool add_entry(Typer *typer, Table *table, const Syntax *syntax) {
    Value number = typer_number(typer, typer_value_in(typer, &context_constant, syntax));
    if (!number.kind)
        return false;
    if (number.kind == VALUE_EXPR && !expr_is_constant(number.expr)) {
        typer_fail(typer, number.location, "an entry of a table must be a constant");
        return false;
    }
    Literal literal = number.kind == VALUE_LITERAL ? number.literal : (Literal){0};
    if (number.kind == VALUE_EXPR) {
        ScalarType type = number.expr->type;
        literal.is_float = type_is_float(type);
        literal.holder = literal.is_float ? TYPE_F64 : type == TYPE_U64 ? type : TYPE_I64;
        literal.value = number.expr->constant;
    }
    table->is_float |= literal.is_float;
    VEC_PUSH(typer->job.arena, &table->entries, literal);
    return true;
}

static bool add_entries(Typer *typer, Table *table, const Syntax *syntax, int depth) {
    bool is_list = syntax->kind == SYNTAX_LIST;
    if (depth == table->shape.count && !is_list)
        return add_entry(typer, table, syntax);
    if (depth == table->shape.count || !is_list ||
        syntax->items.count != table->shape.items[depth]) {
        const char *wanted =
            depth == table->shape.count
                ? "a number"
                : string_format(typer->job.arena, "a list of %" PRId64, table->shape.items[depth]);
        if (syntax->kind != SYNTAX_BAD)
            typer_fail(typer, typer_location(typer, syntax->location),
                       "a table's rows are all alike, so this must be %s, as the first is", wanted);
        return false;
    }
    FOR_EACH (const Syntax *const, item, syntax->items) {
        if (!add_entries(typer, table, *item, depth + 1))
            return false;
    }
    return true;
}

Value typer_table(Typer *typer, const Syntax *syntax) {
    Table *table = NEW(typer->job.arena, Table);
    table->name = syntax->name;
    for (const Syntax *row = syntax; row->kind == SYNTAX_LIST; row = row->items.items[0])
        VEC_PUSH(typer->job.arena, &table->shape, row->items.count);
    return add_entries(typer, table, syntax, 0) ? (Value){VALUE_TABLE, .table = table}
                                                : value_bad();
}

const char *table_name(const Table *table) {
    return table->name;
}

int table_rank(const Table *table) {
    return table->shape.count;
}

int64_t table_extent(const Table *table, int dimension) {
    return table->shape.items[dimension];
}

/* ---- Lookups ---- */

static TypedExpr *open_lookup(Typer *typer, const Table *table, ScalarType type, const Expr *index,
                              Location location) {
    ConstantTable *typed = NEW(typer->job.arena, ConstantTable);
    typed->name = table->name;
    FOR_EACH (const Literal, entry, table->entries)
        VEC_PUSH(typer->job.arena, &typed->entries,
                 constant_convert(type, entry->holder, entry->value));
    TypedExpr *whole = typer_open(typer, EXPR_LOOKUP, type, location);
    whole->expr.table = typed;
    whole->expr.operands[0] = index;
    typer_absorb(typer, whole, index);
    return whole;
}

/* The entry's number in row-major order, or -1 where any subscript is outside. */
static const Expr *flat_index(Typer *typer, const Table *table, const ExprList *subscripts,
                              Location location) {
    if (subscripts->count == 1)
        return subscripts->items[0];
    const Expr *flat = typer_i64(typer, 0, location);
    const Expr *inside = typer_constant(typer, TYPE_BOOL, (Constant){1}, location);
    for (int i = 0; i < subscripts->count; i++) {
        const Expr *subscript = subscripts->items[i];
        const Expr *extent = typer_i64(typer, table->shape.items[i], location);
        flat = typer_binary(typer, OP_ADD, typer_binary(typer, OP_MUL, flat, extent), subscript);
        const Expr *from = typer_binary(typer, OP_LE, typer_i64(typer, 0, location), subscript);
        const Expr *below = typer_binary(typer, OP_LT, subscript, extent);
        inside = typer_binary(typer, OP_AND, inside, typer_binary(typer, OP_AND, from, below));
    }
    return typer_operation(typer, OP_WHERE, TYPE_I64, location,
                           (const Expr *[]){inside, flat, typer_i64(typer, -1, location)});
}

static Value constant_entry(const Table *table, int64_t index) {
    Literal literal = {.holder = TYPE_I64};
    if (index >= 0 && index < table->entries.count)
        literal = table->entries.items[index];
    if (table->is_float && !literal.is_float)
        literal = (Literal){constant_convert(TYPE_F64, literal.holder, literal.value), TYPE_F64,
                            .is_float = true};
    return (Value){VALUE_LITERAL, .literal = literal};
}

Value typer_table_entry(Typer *typer, const Table *table, const ExprList *subscripts,
                        Location location) {
    const Expr *index = flat_index(typer, table, subscripts, location);
    if (!index)
        return value_bad();
    if (expr_is_constant(index))
        return constant_entry(table, index->constant.integer);
    if (typer->context != &context_body) {
        typer_fail(typer, location, "%s can read the table `%s` only at constant subscripts",
                   typer->context->what, table->name);
        TYPER_HINT(typer, "choose among a few values with where(c, a, b)");
        return value_bad();
    }
    TypedExpr *whole =
        open_lookup(typer, table, table->is_float ? TYPE_F32 : TYPE_I64, index, location);
    whole->untyped = table;
    return value_of(typer_close(typer, whole));
}

const Literal *table_misfit(const Table *table, ScalarType type) {
    FOR_EACH (const Literal, entry, table->entries) {
        if (!literal_fits(*entry, type))
            return entry;
    }
    return NULL;
}

const Expr *typer_convert_entry(Typer *typer, Value entry, ScalarType type) {
    const Table *table = value_table(entry);
    const Literal *misfit = table_misfit(table, type);
    if (misfit) {
        typer_fail(typer, entry.location, "`%s` holds %s, which does not fit in %s", table->name,
                   literal_text(typer->job.arena, *misfit), type_name(type));
        TYPER_HINT(typer, "an entry takes the type of what it meets; to choose one, cast it");
        return NULL;
    }
    return typer_close(typer,
                       open_lookup(typer, table, type, entry.expr->operands[0], entry.location));
}
