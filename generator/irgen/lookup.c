/* Builds a read of a constant table. Up to 16 entries that each fit a byte lie in the operands of
 * byte permutes. Any other table lies in global memory, in the narrowest type that holds it. */
#include "generator/irgen/builder.h"

#include <inttypes.h>

enum { PERMUTED_ENTRIES = 8 };

static bool holds_entries(ScalarType narrow, ScalarType type, const ConstantTable *table) {
    FOR_EACH (const Constant, entry, table->entries) {
        Constant back = constant_convert(type, narrow, constant_convert(narrow, type, *entry));
        if (back.integer != entry->integer)
            return false;
    }
    return true;
}

/* Floats that are whole numbers stay floats, unless that saves the load. */
static ScalarType stored_type(ScalarType type, const ConstantTable *table) {
    static const ScalarType narrower[] = {TYPE_I8, TYPE_U8, TYPE_I16, TYPE_U16, TYPE_I32, TYPE_U32};
    int count = !type_is_float(type)                           ? COUNT_OF(narrower)
                : table->entries.count <= 2 * PERMUTED_ENTRIES ? 2
                                                               : 0;
    for (int i = 0; i < count; i++) {
        if (holds_entries(narrower[i], type, table))
            return narrower[i];
    }
    return type;
}

static uint64_t entry_bits(const ConstantTable *table, ScalarType stored, ScalarType type, int at) {
    return at < table->entries.count
               ? constant_to_bits(stored, constant_convert(stored, type, table->entries.items[at]))
               : 0;
}

static Value *permuted_entry(Graph *graph, const ConstantTable *table, ScalarType stored,
                             ScalarType type, Value *index) {
    Value *operands[4] = {index};
    for (int half = 0; half < 2; half++) {
        uint64_t bytes = 0;
        for (int i = 0; i < PERMUTED_ENTRIES; i++)
            bytes |= entry_bits(table, stored, type, half * PERMUTED_ENTRIES + i) << 8 * i;
        operands[1 + half] = integer(graph, TYPE_U64, (int64_t)bytes);
    }
    return cast(graph, stored, operate(graph, OP_PERMUTE16, TYPE_U32, operands));
}

/* Equal tables get one text, so that equal lookups are one value. Its last entry is the 0. */
static const char *table_text(Builder *builder, const ConstantTable *table, ScalarType stored,
                              ScalarType type) {
    Text text = {.arena = builder->graph->arena};
    for (int i = 0; i <= table->entries.count; i++)
        text_printf(&text, "%s0x%" PRIx64, i ? ", " : "", entry_bits(table, stored, type, i));
    if (!map_get(&builder->tables, text.data))
        map_put(&builder->tables, text.data, text.data);
    return map_get(&builder->tables, text.data);
}

Value *build_lookup(Builder *builder, const Expr *expr) {
    Graph *graph = builder->graph;
    const ConstantTable *table = expr->table;
    int count = table->entries.count;
    Value *index = build_expr(builder, expr->operands[0]);
    if (is_constant(index))
        return constant_value(graph, held_type(expr->type),
                              known_within(index, 0, count - 1)
                                  ? table->entries.items[index->constant.integer]
                                  : (Constant){0});
    ScalarType type = held_type(expr->type), stored = stored_type(type, table);
    Value *inside = is_within(graph, index, integer(graph, TYPE_I64, count));
    index = cast(graph, TYPE_U32, index);
    if (type_bytes(stored) == 1 && count <= 2 * PERMUTED_ENTRIES)
        return cast(graph, type,
                    where(graph, inside, permuted_entry(graph, table, stored, type, index),
                          integer(graph, stored, 0)));
    index = where(graph, inside, index, integer(graph, TYPE_U32, count));
    return cast(graph, type,
                pure_value(graph, (Value){VALUE_LOOKUP, stored, OPERANDS(index),
                                          .text = table_text(builder, table, stored, type)}));
}
