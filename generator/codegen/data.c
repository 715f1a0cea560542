/* Lowers what needs data beside the code: constant tables, and the texts of `print` and `assert`.
 * Each is an array in global memory, declared before its entry. */
#include "generator/codegen/lowerer.h"

/* Gives the array's name. `items` has commas between them. */
static const char *declare_array(Lowerer *lowerer, int bytes, const char *items) {
    Unit *unit = lowerer->unit;
    Arena *arena = lowerer->graph->arena;
    const char *key = string_format(arena, "%d %s", bytes, items);
    char *name = map_get(&lowerer->arrays, key);
    if (name)
        return name;
    name = string_format(arena, "%s_data_%zu", unit->entry->name, lowerer->arrays.count);
    map_put(&lowerer->arrays, key, name);
    int count = 1;
    for (const char *at = items; *at; at++)
        count += *at == ',';
    unit->data.arena = arena;
    text_printf(&unit->data, ".global .align %d .b%d %s[%d] = {%s};\n", bytes, 8 * bytes, name,
                count, items);
    return name;
}

void lower_lookup(Lowerer *lowerer, const Value *lookup, const Layout *layout, Tile *tile) {
    Graph *graph = lowerer->graph;
    int bytes = type_bytes(lookup->type);
    const char *name = declare_array(lowerer, bytes, lookup->text);
    const char *text =
        string_format(graph->arena, "ld.global.nc.%s #0, [$0];", words_for(lookup->type, 1).suffix);
    Value **indices = lower_over(lowerer, lookup->operands[0], layout, &tile->registers), *start;
    emit_call(lowerer,
              (Call){.instruction =
                         giving(string_format(graph->arena, "mov.u64 #0, %s;", name), 1, TYPE_U64)},
              PLACE_ANYWHERE, &start);
    for (uint32_t i = 0; i < tile_size(tile); i++) {
        Value *offset = operate(graph, OP_MUL_WIDE, TYPE_U64,
                                (Value *[4]){indices[i], integer(graph, TYPE_U32, bytes)});
        Call call = {
            giving(text, 1, lookup->type), {binary(graph, OP_ADD, start, offset)}, .count = 1};
        emit_call(lowerer, call, PLACE_ANYWHERE, &tile->elements[i]);
    }
}

/* ---- Calls ---- */

/* Passes a string's generic address as the param of that name. */
static void pass_string(Lowerer *lowerer, Text *call, const char *param, const char *string) {
    Text bytes = {.arena = call->arena};
    for (const char *at = string; *at; at++)
        text_printf(&bytes, "%d, ", (unsigned char)*at);
    text_append(&bytes, "0");
    text_printf(call, ".param .b64 %s;\nmov.u64 ~d0, %s;\ncvta.global.u64 ~d0, ~d0;\n", param,
                declare_array(lowerer, 1, bytes.data));
    text_printf(call, "st.param.b64 [%s], ~d0;\n", param);
}

static void append_printf(Lowerer *lowerer, Text *call, const Value *op) {
    text_printf(call, "{\n.local .align 8 .b8 values[%d];\n", 8 * op->count);
    for (int i = 0; i + 1 < op->count; i++)
        text_printf(call, "st.local.b64 [values+%d], $%d;\n", 8 * i, i);
    pass_string(lowerer, call, "format", string_format(call->arena, "%s\n", op->text));
    text_append(call, ".param .b64 arguments;\nmov.u64 ~d0, values;\ncvta.local.u64 ~d0, ~d0;\n"
                      "st.param.b64 [arguments], ~d0;\n.param .b32 status;\n"
                      "call (status), vprintf, (format, arguments);\n}");
}

static void append_failure(Lowerer *lowerer, Text *call, const Value *op) {
    const char *written = strchr(op->text, '`') + 1;
    text_append(call, "\n{\n");
    pass_string(lowerer, call, "message",
                string_slice(call->arena, written, (size_t)(strrchr(written, '`') - written)));
    pass_string(lowerer, call, "file", op->location->source->name);
    text_printf(call, ".param .b32 line;\nst.param.b32 [line], %d;\n", op->location->line);
    pass_string(lowerer, call, "function", lowerer->unit->kernel->name);
    text_append(call, ".param .b64 size;\nst.param.b64 [size], 1;\n"
                      "call __assertfail, (message, file, line, function, size);\n}");
}

void lower_print(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    Text text = {.arena = graph->arena};
    append_printf(lowerer, &text, op);
    if (op->kind == VALUE_ASSERT)
        append_failure(lowerer, &text, op);
    lowerer->unit->entry->prints = true;
    const Tile *tile = new_tile(lowerer, op, op->layout, op->axes);
    Value **inputs[MOST_OPERANDS], *owns = is_first_copy(lowerer, op->layout, op->axes);
    for (int i = 0; i < op->count; i++)
        inputs[i] = lower_over(lowerer, op->operands[i], op->layout, &tile->registers);
    for (uint32_t element = 0; element < tile_size(tile); element++) {
        Call call = {effect(text.data), .guard = binary(graph, OP_AND, owns, inputs[0][element])};
        for (int i = 1; i < op->count; i++)
            add_operand(&call, inputs[i][element]);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}
