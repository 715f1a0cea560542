#include "generator/engines/mma/descriptors.h"

#include "generator/engines/mma/mma.h"

enum { DESCRIPTOR_UNIT = 16 };

/* A descriptor's low word has the address, and the distance between swizzle rows along a transposed
 * side. */
SharedOperand find_shared_operand(Lowerer *lowerer, const Value *value, int side,
                                  const Layout *layout, const Bits *blocks) {
    Graph *graph = lowerer->graph;
    const Dot *dot = value->dot;
    const Value *contents = value->operands[1 + side];
    const Buffer *buffer = contents->buffer;
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = WARPGROUP_BITS; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&buffer->swizzle, layout->thread[i]) / DESCRIPTOR_UNIT;
    int64_t leading =
        dot->transposed[side] ? (int64_t)buffer->swizzle_width << dot->k.count : DESCRIPTOR_UNIT;
    Value *base =
        with_integer(graph, OP_SHR, with_integer(graph, OP_AND, shared_base(lowerer), 0x3ffff), 4);
    Value *start =
        binary(graph, OP_ADD, base, map_thread_bits(lowerer, lowerer->first_of_warp, images));
    start = binary(graph, OP_ADD, start, contents_offset(lowerer, contents, DESCRIPTOR_UNIT));
    start = with_integer(graph, OP_ADD, start, leading / DESCRIPTOR_UNIT << 16);
    Bits slices = dot_slices(dot);
    return (SharedOperand){buffer, start,
                           swizzle_offsets(&buffer->swizzle, blocks, DESCRIPTOR_UNIT),
                           swizzle_offsets(&buffer->swizzle, &slices, DESCRIPTOR_UNIT)};
}

/* Its high word has the distance between groups of 8 rows, and at the top the swizzle: 1, 2, 3 for
 * 128, 64, 32. */
Value *descriptor(Lowerer *lowerer, const SharedOperand *operand, uint32_t block, uint32_t slice,
                  unsigned flags) {
    int width = operand->buffer->swizzle_width;
    unsigned swizzle = (unsigned)(8 - log2_of((uint64_t)width));
    unsigned high = (unsigned)width * 8 / DESCRIPTOR_UNIT | swizzle << 30 | flags;
    Value *low =
        with_integer(lowerer->graph, OP_ADD, operand->start,
                     renumber(&operand->by_block, block) + renumber(&operand->by_slice, slice));
    return emit_unary(lowerer,
                      string_format(lowerer->graph->arena, "mov.b64 #0, {$0, 0x%x};", high),
                      TYPE_U64, low);
}
