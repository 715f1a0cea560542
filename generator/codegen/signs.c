/* The block-scaled instructions take an e4m3 scale as unsigned. A negative one gives its sign to
 * its run of fp4 codes first, in shared memory. Quantisers make none, so all that is done in the
 * usual case is to look. */
#include "generator/codegen/lowerer.h"

enum { RUN_BYTE_BITS = 3, SIGN = 0x80, CODE_SIGNS = 0x88 };

/* Where a byte lies, from the bits of the thread's number and of `number`, which stand for `bits`.
 */
static Value *byte_address(Lowerer *lowerer, const Value *contents, const Layout *layout,
                           const Bits *bits, Value *number) {
    Graph *graph = lowerer->graph;
    const Swizzle *swizzle = &contents->buffer->swizzle;
    uint32_t images[MAX_THREAD_BITS];
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(swizzle, layout->thread[i]);
    Value *offset = map_thread_bits(lowerer, lowerer->thread, images);
    for (int i = 0; i < bits->count; i++) {
        Value *bit = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, number, i), 1);
        offset = binary(graph, OP_XOR, offset,
                        with_integer(graph, OP_MUL, bit, swizzle_offset(swizzle, bits->items[i])));
    }
    return binary(graph, OP_ADD, contents_address(lowerer, contents), offset);
}

static void flip_byte(Lowerer *lowerer, Value *address, int signs) {
    const char *text = string_format(
        lowerer->graph->arena,
        "ld.shared.u8 ~r0, [$0];\nxor.b32 ~r0, ~r0, %d;\nst.shared.u8 [$0], ~r0;", signs);
    emit_effect_on(lowerer, text, address, 0, NULL);
}

/* A bit of a scale's position, as one of its codes'. */
static Bit in_codes(Bit bit, AxisSet runs, int axis) {
    return bit_is_in(bit, runs) ? make_bit(axis, bit_index(bit) + RUN_BYTE_BITS) : bit;
}

static void move_own_signs(Lowerer *lowerer, const Value *op, const Bits *registers) {
    Graph *graph = lowerer->graph;
    const Value *scales = op->operands[0], *codes = op->operands[1];
    AxisSet runs = scales->axes & ~codes->axes;
    int axis = log2_of(codes->axes & ~scales->axes);
    Layout layout = *op->layout;
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        layout.thread[i] = in_codes(layout.thread[i], runs, axis);
    Bits bits = {0};
    FOR_EACH (const Bit, bit, *registers)
        bits_push(&bits, in_codes(*bit, runs, axis));
    Value *zero = integer(graph, TYPE_I32, 0);
    Value *loop = open_loop(graph, "scale", zero, integer(graph, TYPE_I32, 1 << bits.count), 1);
    Value *number = loop->control->counter;
    loop->control->keep_rolled = true;
    Value *scale = byte_address(lowerer, scales, op->layout, registers, number);
    Value *is_negative = with_integer(
        graph, OP_LT, emit_unary(lowerer, "ld.shared.s8 #0, [$0];", TYPE_I32, scale), 0);
    Value *branch = open_branch(graph, is_negative);
    branch->control->divergent = true;
    flip_byte(lowerer, scale, SIGN);
    Value *first = byte_address(lowerer, codes, &layout, &bits, number),
          *start = contents_address(lowerer, codes);
    Bits within = axis_bits(lowerer->axes, only_axis(axis));
    Renumbering bytes = swizzle_offsets(&codes->buffer->swizzle, &within, 1);
    for (uint32_t i = 0; i < 1U << RUN_BYTE_BITS; i++) {
        Value *offset =
            with_integer(graph, OP_XOR, binary(graph, OP_SUB, first, start), renumber(&bytes, i));
        flip_byte(lowerer, binary(graph, OP_ADD, start, offset), CODE_SIGNS);
    }
    close_control(graph, branch);
    close_control(graph, loop);
}

void lower_move_signs(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    Tile *scales = new_tile(lowerer, op, op->layout, op->axes);
    Value *any = integer(graph, TYPE_U32, 0);
    ValueList words = read_own_words(lowerer, op, op->operands[0], scales);
    FOR_EACH (Value *, word, words)
        any = binary(graph, OP_OR, any, *word);
    any = with_integer(graph, OP_NE, with_integer(graph, OP_AND, any, SIGN * 0x01010101LL), 0);
    Value *branch = open_branch(
        graph, binary(graph, OP_AND, any, is_first_copy(lowerer, op->layout, op->axes)));
    branch->control->divergent = true;
    move_own_signs(lowerer, op, &scales->registers);
    publish_buffer(lowerer, op->operands[1]->buffer);
    close_control(graph, branch);
}
