/* Builds `print` and `assert`, as the format and the values of a printf. An assertion prints where
 * it fails, and then stops the launch. */
#include "generator/irgen/builder.h"

/* What printf is passed is 64 bits wide. */
static const char *conversion(ScalarType type) {
    return type == TYPE_F64      ? "%.17g"
           : type_is_float(type) ? "%.9g"
           : type == TYPE_U64    ? "%llu"
                                 : "%lld";
}

static void append_plain(Text *format, const char *plain) {
    for (; *plain; plain++)
        text_printf(format, *plain == '%' ? "%c%%" : "%c", *plain);
}

static void add_item(Builder *builder, Text *format, ValueList *operands, const Labelled *item) {
    ScalarType type = item->expr->type;
    Value *value = build_expr(builder, item->expr);
    value = cast(builder->graph, type_is_float(type) ? TYPE_F64 : TYPE_I64, value);
    VEC_PUSH(builder->graph->arena, operands, value);
    append_plain(format, item->label);
    text_printf(format, " = %s", conversion(type));
}

void build_check(Builder *builder, const Statement *statement) {
    Graph *graph = builder->graph;
    bool asserts = statement->kind == STATEMENT_ASSERT;
    AxisSet axes = 0;
    Value *mask = build_mask(builder, statement, &axes);
    if (asserts)
        mask = conjoin(graph, mask,
                       unary(graph, OP_NOT, build_expr(builder, statement->values.items[0].expr)));
    if (is_number(mask, 0))
        return;
    ValueList operands = {0};
    VEC_PUSH(graph->arena, &operands, mask);
    Text format = {.arena = graph->arena};
    append_plain(&format, statement->location.source->name);
    text_printf(&format, ":%d:", statement->location.line);
    FOR_EACH (const Labelled, item, statement->position) {
        text_append(&format, item == statement->position.items ? " at " : ", ");
        add_item(builder, &format, &operands, item);
    }
    text_append(&format, statement->position.count ? ": " : " ");
    FOR_EACH (const Labelled, item, statement->values) {
        text_append(&format, item == statement->values.items ? "" : ", ");
        if (asserts)
            append_plain(&format, string_format(graph->arena, "`%s` is false", item->label));
        else
            add_item(builder, &format, &operands, item);
    }
    pinned_value(graph, (Value){asserts ? VALUE_ASSERT : VALUE_PRINT, .axes = axes,
                                .text = text_string(&format), .operands = operands.items,
                                .count = operands.count});
}
