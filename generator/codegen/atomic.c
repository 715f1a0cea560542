/* The instructions of atomics. Where there is none for an operation and type, a loop swaps in the
 * result until no other thread has come between; a maximum that changes nothing only loads. */
#include "generator/codegen/lowerer.h"

static const char *operation_word(Operation operation) {
    switch (operation) {
    case OP_ADD: return "add";
    case OP_AND: return "and";
    case OP_OR: return "or";
    case OP_XOR: return "xor";
    default: return operation_spelling(operation);
    }
}

/* The PTX that combines the old element, in temporary 0 of its register class, with the operand $1,
 * into temporary 1. If either is NaN, so is the result. */
static const char *combination(Unit *unit, Operation operation, ScalarType type, char letter) {
    Arena *arena = unit->graph->arena;
    if (operation == OP_ADD && unit_has(unit, HAS_BF16))
        return "mov.b16 ~h1, 0x3f80;\nfma.rn.bf16 ~h1, ~h0, ~h1, $1;\n";
    const char *widened =
        type == TYPE_F16    ? "cvt.f32.f16 ~r0, ~h0;\ncvt.f32.f16 ~r1, $1;\n"
        : type == TYPE_BF16 ? "mov.b16 ~h1, 0;\nmov.b32 ~r0, {~h1, ~h0};\nmov.b32 ~r1, {~h1, $1};\n"
                            : "";
    if (operation == OP_ADD) /* in f32, and then to the nearest even bf16 */
        return string_format(
            arena,
            "%sadd.rn.f32 ~r0, ~r0, ~r1;\nsetp.nan.f32 ~p1, ~r0, ~r0;\n"
            "bfe.u32 ~r2, ~r0, 16, 1;\nadd.u32 ~r0, ~r0, ~r2;\nadd.u32 ~r0, ~r0, 0x7fff;\n"
            "selp.b32 ~r0, 0x7fff0000, ~r0, ~p1;\nshr.u32 ~r0, ~r0, 16;\ncvt.u16.u32 ~h1, ~r0;\n",
            widened);
    const char *compared = type == TYPE_F64 ? "f64" : "f32";
    const char *found = type == TYPE_F64 ? "~d0" : "~r0", *offered = *widened ? "~r1" : "$1";
    return string_format(arena,
                         "%ssetp.%s.%s ~p0, %s, %s;\n"
                         "setp.eq.and.%s ~p0, %s, %s, ~p0;\n"
                         "@!~p0 bra ~L1;\n"
                         "mov.b%d ~%c1, $1;\n",
                         widened, operation == OP_MAX ? "gtu" : "ltu", compared, offered, found,
                         compared, found, found, type_bits(type), letter);
}

static const char *swapping_loop(Unit *unit, const Value *op, const char *space) {
    int bits = type_bits(op->type);
    char letter = (char)(bits == 16 ? 'h' : bits == 32 ? 'r' : 'd');
    Text text = {.arena = unit->graph->arena};
    text_printf(&text, "ld.relaxed.gpu.%s.b%d ~%c0, [$0$+];\n~L0:\n", space, bits, letter);
    text_append(&text, combination(unit, op->transfer->operation, op->type, letter));
    text_printf(&text, "mov.b%d ~%c2, ~%c0;\n", bits, letter, letter);
    text_printf(&text, "atom.%s.cas.b%d ~%c0, [$0$+], ~%c2, ~%c1;\n", space, bits, letter, letter,
                letter);
    text_printf(&text, "setp.ne.b%d ~p0, ~%c0, ~%c2;\n@~p0 bra ~L0;\n~L1:", bits, letter, letter);
    if (op->kind == VALUE_ATOMIC_FETCH)
        text_printf(&text, "\nmov.b%d #0, ~%c0;", bits, letter);
    return text_string(&text);
}

const char *atomic_text(Lowerer *lowerer, const Value *op) {
    Arena *arena = lowerer->graph->arena;
    ScalarType type = op->type;
    Operation operation = op->transfer->operation;
    const char *space = space_of(op->operands[AT_START]) == SPACE_SHARED ? "shared" : "global";
    if (type_is_float(type) &&
        (operation != OP_ADD || (type == TYPE_BF16 && !unit_has(lowerer->unit, HAS_BF16_ATOMICS))))
        return swapping_loop(lowerer->unit, op, space);
    const char *family = operation_has(operation, BITWISE)             ? "b"
                         : type_is_signed(type) && operation != OP_ADD ? "s"
                                                                       : "u";
    const char *suffix =
        type_is_float(type)
            ? string_format(arena, "%s%s", type_bits(type) == 16 ? "noftz." : "", type_name(type))
            : string_format(arena, "%s%d", family, type_bits(type));
    return string_format(arena,
                         op->kind == VALUE_ATOMIC_FETCH ? "atom.%s.%s.%s #0, [$0$+], $1;"
                                                        : "red.%s.%s.%s [$0$+], $1;",
                         space, operation_word(operation), suffix);
}

const char *vector_atomic_text(Arena *arena, Words words) {
    bool is_half = type_bits(words.element) == 16;
    return string_format(arena, "red.global.add%s%s.%s%s [$0$+], %s;", is_half ? ".noftz" : "",
                         words.count == 1   ? ""
                         : words.count == 2 ? ".v2"
                                            : ".v4",
                         type_name(words.element), is_half ? "x2" : "",
                         words.count > 1 ? register_list(arena, '$', 1, words.count) : "$1");
}

/* Where threads hold copies of an element, only the first does the atomic. A layout conversion
 * then hands the result to the others. */
void lower_atomic_fetch(Lowerer *lowerer, Value *op) {
    Tile *tile = lower_copy_of(lowerer, op, op->operands[AT_VALUE], op->layout);
    Value **starts = lower_over(lowerer, op->operands[AT_START], op->layout, &tile->registers);
    Value **offsets = lower_over(lowerer, op->operands[AT_OFFSET], op->layout, &tile->registers);
    Value **masks = lower_over(lowerer, op->operands[AT_MASK], op->layout, &tile->registers);
    Value *owns = is_first_copy(lowerer, op->layout, op->axes);
    Instruction instruction = giving(atomic_text(lowerer, op), 1, op->type);
    instruction.effect = true;
    if (lowerer->reads_late)
        finish_loads(lowerer);
    lowerer->graph->location = op->location;
    for (uint32_t i = 0; i < tile_size(tile); i++) {
        Call call = {instruction, .guard = binary(lowerer->graph, OP_AND, owns, masks[i])};
        add_operand(&call, global_address(lowerer, op, starts[i], offsets[i], &call.offset));
        add_operand(&call, tile->elements[i]);
        emit_call(lowerer, call, PLACE_HERE, &tile->elements[i]);
    }
    define_tile(lowerer, op, tile);
}
