/* Moves single values between threads, by shuffles or in shared memory, and lowers reshapes. */
#include "generator/codegen/lowerer.h"

Value *emit_shuffle(Lowerer *lowerer, Shuffle mode, Value *value, Value *lane) {
    static const char *const forms[][2] = {[SHUFFLE_INDEX] = {"idx", "31"},
                                           [SHUFFLE_UP] = {"up", "0"},
                                           [SHUFFLE_XOR] = {"bfly", "31"}};
    Graph *graph = lowerer->graph;
    if (is_constant(value))
        return value;
    ScalarType type = value->type, bits = type_bits(type) == 8 ? TYPE_U8 : TYPE_U16;
    if (type == TYPE_BOOL)
        value = where(graph, value, integer(graph, TYPE_U32, 1), integer(graph, TYPE_U32, 0));
    else if (type_bits(type) < 32)
        value = cast(graph, TYPE_U32, reinterpret(graph, bits, value));
    const char *name = forms[mode][0], *limit = forms[mode][1];
    const char *text =
        type_bits(type) < 64
            ? string_format(graph->arena, "shfl.sync.%s.b32 #0, $0, $1, %s, -1;", name, limit)
            : string_format(graph->arena,
                            "mov.b64 {~r0, ~r1}, $0;\n"
                            "shfl.sync.%s.b32 ~r2, ~r0, $1, %s, -1;\n"
                            "shfl.sync.%s.b32 ~r3, ~r1, $1, %s, -1;\n"
                            "mov.b64 #0, {~r2, ~r3};",
                            name, limit, name, limit);
    emit_call(lowerer, (Call){giving(text, 1, value->type), {value, lane}, .count = 2}, PLACE_HERE,
              &value);
    if (type == TYPE_BOOL)
        return with_integer(graph, OP_NE, value, 0);
    return type_bits(type) < 32 ? reinterpret(graph, type, cast(graph, bits, value)) : value;
}

void emit_shared_store(Lowerer *lowerer, Value *address, int64_t offset, Value *value,
                       Value *guard) {
    const char *text =
        type_bytes(value->type) == 8 ? "st.shared.b64 [$0$+], $1;" : "st.shared.b32 [$0$+], $1;";
    emit_call(lowerer, (Call){effect(text), {address, value}, 2, guard, offset}, PLACE_HERE, NULL);
}

void emit_shared_loads(Lowerer *lowerer, Value *address, int64_t offset, ScalarType type, int count,
                       Value **values) {
    Arena *arena = lowerer->graph->arena;
    int size = type_bytes(type), run = count < VECTOR_BYTES / size ? count : VECTOR_BYTES / size;
    const char *text = string_format(arena, "ld.shared.%s %s, [$0$+];", words_for(type, run).suffix,
                                     run > 1 ? register_list(arena, '#', 0, run) : "#0");
    for (int i = 0; i < count; i += run)
        emit_call(lowerer,
                  (Call){giving(text, run, type), {address}, 1, NULL, offset + (int64_t)i * size},
                  PLACE_HERE, values + i);
}

/* The bits that it makes constants number registers or lanes, and the others stay where they are.
 */
void lower_reshape(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    const Reshape *reshape = op->reshape;
    const Tile *from = lower_value(lowerer, op->operands[0], &reshape->source);
    Tile *to = new_tile(lowerer, op, op->layout, op->axes);
    Renumbering moved = {.count = to->registers.count};
    uint32_t chosen = 0, lanes = 0, chosen_lane = 0;
    for (int i = 0; i < reshape->from.count; i++) {
        int in_source = bits_find(&from->registers, reshape->from.items[i]);
        int in_result = bits_find(&to->registers, reshape->to.items[i]);
        int lane = layout_find(&reshape->source, reshape->from.items[i]);
        uint32_t one = reshape->ones >> i & 1;
        if (in_source >= 0 && in_result >= 0)
            moved.images[in_result] = 1U << in_source;
        else if (in_source >= 0)
            chosen |= one << in_source;
        if (lane >= 0 && reshape->to.items[i] == NO_BIT &&
            bit_is_in(reshape->from.items[i], op->operands[0]->axes)) {
            lanes |= 1U << lane;
            chosen_lane |= one << lane;
        }
    }
    unsigned kept = layout_thread_mask(&reshape->source, op->operands[0]->axes) & ~lanes & 31;
    Value *lane =
        with_integer(graph, OP_OR, with_integer(graph, OP_AND, lowerer->thread, kept), chosen_lane);
    Value **fetched = NEW_ARRAY(graph->arena, Value *, tile_size(from));
    for (uint32_t i = 0; i < tile_size(to); i++) {
        uint32_t at = chosen | renumber(&moved, i);
        if (!fetched[at])
            fetched[at] = lanes ? emit_shuffle(lowerer, SHUFFLE_INDEX, from->elements[at], lane)
                                : from->elements[at];
        to->elements[i] = fetched[at];
    }
    define_tile(lowerer, op, to);
}
