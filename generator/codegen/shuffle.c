/* Moves single values between threads, by shuffles or in shared memory, and lowers reshapes. */
#include "generator/codegen/lowerer.h"

/* Widens a value to 32 bits if it is narrower, since values move between threads as whole words. */
static Value *as_word(Graph *graph, Value *value) {
    if (value->type == TYPE_BOOL)
        return where(graph, value, integer(graph, TYPE_U32, 1), integer(graph, TYPE_U32, 0));
    ScalarType bits = type_bits(value->type) == 8 ? TYPE_U8 : TYPE_U16;
    return type_bits(value->type) < 32 ? cast(graph, TYPE_U32, reinterpret(graph, bits, value))
                                       : value;
}

static Value *from_word(Graph *graph, ScalarType type, Value *word) {
    if (type == TYPE_BOOL)
        return with_integer(graph, OP_NE, word, 0);
    ScalarType bits = type_bits(type) == 8 ? TYPE_U8 : TYPE_U16;
    return type_bits(type) < 32 ? reinterpret(graph, type, cast(graph, bits, word)) : word;
}

Value *emit_shuffle(Lowerer *lowerer, Shuffle mode, Value *value, Value *lane) {
    static const char *const forms[][2] = {[SHUFFLE_INDEX] = {"idx", "31"},
                                           [SHUFFLE_UP] = {"up", "0"},
                                           [SHUFFLE_XOR] = {"bfly", "31"}};
    Graph *graph = lowerer->graph;
    if (is_constant(value))
        return value;
    ScalarType type = value->type;
    value = as_word(graph, value);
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
    return from_word(graph, type, value);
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

void trade_between_warps(Lowerer *lowerer, const Buffer *buffer, uint32_t threads, Value **values,
                         int count) {
    Graph *graph = lowerer->graph;
    int size = type_bytes(values[0]->type) < 8 ? 4 : 8;
    int64_t pitch = (int64_t)size << lowerer->unit->graph->thread_bits;
    int batch = (int)(buffer_bytes(buffer) / pitch);
    Value *start = buffer_address(lowerer, buffer);
    Value *own = binary(graph, OP_ADD, start, with_integer(graph, OP_MUL, lowerer->thread, size));
    Value *partner = with_integer(graph, OP_XOR, lowerer->thread, threads);
    Value *other = binary(graph, OP_ADD, start, with_integer(graph, OP_MUL, partner, size));
    for (int first = 0; first < count; first += batch) {
        Value **some = values + first;
        int length = count - first < batch ? count - first : batch;
        if (first)
            emit_barrier(lowerer);
        for (int i = 0; i < length; i++)
            emit_shared_store(lowerer, own, i * pitch, as_word(graph, some[i]), NULL);
        emit_barrier(lowerer);
        for (int i = 0; i < length; i++) {
            ScalarType type = some[i]->type;
            emit_shared_loads(lowerer, other, i * pitch, type_bytes(type) < 4 ? TYPE_U32 : type, 1,
                              &some[i]);
            some[i] = from_word(graph, type, some[i]);
        }
    }
}

/* A reshape fixes only register and lane bits. It may flip warp bits too. */
void lower_reshape(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    const Reshape *reshape = op->reshape;
    const Tile *from = lower_value(lowerer, op->operands[0], &reshape->source);
    Tile *to = new_tile(lowerer, op, op->layout, op->axes);
    Renumbering moved = {.count = to->registers.count};
    uint32_t flipped = 0, fixed_lanes = 0, flipped_threads = 0;
    for (int i = 0; i < reshape->from.count; i++) {
        int in_source = bits_find(&from->registers, reshape->from.items[i]);
        int in_result = bits_find(&to->registers, reshape->to.items[i]);
        int lane = layout_find(&reshape->source, reshape->from.items[i]);
        uint32_t one = reshape->ones >> i & 1;
        if (in_source >= 0 && in_result >= 0)
            moved.images[in_result] = 1U << in_source;
        flipped |= in_source >= 0 ? one << in_source : 0;
        if (lane >= 0 && bit_is_in(reshape->from.items[i], op->operands[0]->axes)) {
            fixed_lanes |= (uint32_t)(reshape->to.items[i] == NO_BIT) << lane;
            flipped_threads |= one << lane;
        }
    }
    uint32_t flipped_lanes = flipped_threads % (1U << LANE_BITS);
    bool shuffles = fixed_lanes || flipped_lanes;
    unsigned kept = layout_thread_mask(&reshape->source, op->operands[0]->axes) & ~fixed_lanes & 31;
    Value *lane = with_integer(graph, OP_XOR, with_integer(graph, OP_AND, lowerer->thread, kept),
                               flipped_lanes);
    Value **fetched = NEW_ARRAY(graph->arena, Value *, tile_size(from));
    for (uint32_t i = 0; i < tile_size(to); i++) {
        uint32_t at = flipped ^ renumber(&moved, i);
        if (!fetched[at])
            fetched[at] = shuffles ? emit_shuffle(lowerer, SHUFFLE_INDEX, from->elements[at], lane)
                                   : from->elements[at];
        to->elements[i] = fetched[at];
    }
    if (op->buffer)
        trade_between_warps(lowerer, op->buffer, flipped_threads - flipped_lanes, to->elements,
                            (int)tile_size(to));
    define_tile(lowerer, op, to);
}
