/* The block-scaled instructions take an e4m3 scale as unsigned. A negative one gives its sign to
 * its run of fp4 codes first, in shared memory. Quantisers make none, so all that is done in the
 * usual case is to look. */
#include "generator/codegen/lowerer.h"

enum { RUN_BYTE_BITS = 3, SIGN = 0x80 };

/* Where a byte lies, from the bits of the thread's number and of `number`, which stand for `bits`.
 */
static Value *byte_address(Lowerer *lowerer, const Value *contents, const Layout *layout,
                           const Bits *bits, Value *number) {
    Graph *graph = lowerer->graph;
    const Swizzle *swizzle = &contents->buffer->swizzle;
    uint32_t of_thread[MAX_THREAD_BITS], of_number[COUNT_OF(bits->items)];
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        of_thread[i] = swizzle_offset(swizzle, layout->thread[i]);
    for (int i = 0; i < bits->count; i++)
        of_number[i] = swizzle_offset(swizzle, bits->items[i]);
    Value *offset = map_thread_bits(lowerer, lowerer->thread, of_thread);
    offset = binary(graph, OP_XOR, offset, map_bits(graph, number, bits->count, of_number));
    return binary(graph, OP_ADD, contents_address(lowerer, contents), offset);
}

/* A bit of a scale's position, as one of its codes'. */
static Bit in_codes(Bit bit, AxisSet runs, int axis) {
    return bit_is_in(bit, runs) ? make_bit(axis, bit_index(bit) + RUN_BYTE_BITS) : bit;
}

/* From the scale at $0 to the 8 bytes at $1. */
static const char move_sign[] = "ld.shared.s8 ~r0, [$0];\n"
                                "ld.shared.v2.b32 {~r1, ~r2}, [$1];\n"
                                "and.b32 ~r3, ~r0, 0x7f;\n"
                                "st.shared.u8 [$0], ~r3;\n"
                                "shr.s32 ~r0, ~r0, 31;\n"
                                "lop3.b32 ~r1, ~r1, ~r0, 0x88888888, 0x78;\n"
                                "lop3.b32 ~r2, ~r2, ~r0, 0x88888888, 0x78;\n"
                                "st.shared.v2.b32 [$1], {~r1, ~r2};";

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
    Value *run = byte_address(lowerer, codes, &layout, &bits, number);
    emit_call(lowerer, (Call){effect(move_sign), {scale, run}, .count = 2}, PLACE_HERE, NULL);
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
    branch->control->divergent = branch->control->rare = true;
    move_own_signs(lowerer, op, &scales->registers);
    publish_buffer(lowerer, op->operands[1]->buffer);
    close_control(graph, branch);
}
