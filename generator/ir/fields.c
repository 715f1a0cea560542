#include "generator/ir/fields.h"

#include <ctype.h>

#define MEMBER(Struct, member, as, ...) \
    { #member, AS_##as, offsetof(Struct, member), sizeof(((Struct *)0)->member), __VA_ARGS__ }
#define PLAIN(Struct, member, as) MEMBER(Struct, member, as, .width = 0)
#define INTEGER(Struct, member) \
    MEMBER(Struct, member, INTEGERS, .width = sizeof(((Struct *)0)->member))
#define CLASS(name, Struct, ...) \
    const Class name = {sizeof(Struct), (const Member[]){__VA_ARGS__, {0}}}

const char *const space_names[] = {
    [SPACE_REGISTERS] = "registers", [SPACE_FRAGMENTS] = "fragments", [SPACE_SHARED] = "shared",
    [SPACE_CLUSTER] = "cluster",     [SPACE_TENSOR] = "tensor",       NULL};

/* clang-format off */
static CLASS(swizzle_class, Swizzle,
    INTEGER(Swizzle, element_bytes), PLAIN(Swizzle, bits, BITS),
    MEMBER(Swizzle, offsets, INTEGERS, .width = sizeof(uint32_t)),
    INTEGER(Swizzle, padded_row), INTEGER(Swizzle, padding));

static CLASS(buffer_class, Buffer,
    PLAIN(Buffer, space, SPACE), PLAIN(Buffer, type, TYPE), PLAIN(Buffer, axes, AXES),
    INTEGER(Buffer, stages), PLAIN(Buffer, copy, COPY_ENGINE),
    PLAIN(Buffer, writer, LAYOUT), PLAIN(Buffer, reader, LAYOUT),
    PLAIN(Buffer, vector, BITS), PLAIN(Buffer, fragment, BITS),
    PLAIN(Buffer, across_blocks, BITS),
    PLAIN(Buffer, arranged, BOOL), INTEGER(Buffer, swizzle_width), PLAIN(Buffer, async_proxy, BOOL),
    PLAIN(Buffer, is_loaded, BOOL), PLAIN(Buffer, whole_entry, BOOL),
    MEMBER(Buffer, swizzle, STRUCT, .class = &swizzle_class),
    INTEGER(Buffer, offset), INTEGER(Buffer, group_stride));

static CLASS(reader_class, Reader,
    PLAIN(Reader, layout, LAYOUT), PLAIN(Reader, fragment, BITS), PLAIN(Reader, renamed, BITS),
    PLAIN(Reader, names, BITS), PLAIN(Reader, picked, BITS));

static CLASS(pipeline_class, Pipeline,
    MEMBER(Pipeline, buffers, OBJECTS, .class = &buffer_class), INTEGER(Pipeline, stages),
    MEMBER(Pipeline, barriers, OBJECT, .class = &buffer_class));

static CLASS(box_class, Box,
    PLAIN(Box, tensor, PARAM), PLAIN(Box, extents, VALUES), PLAIN(Box, stride_bytes, VALUES),
    PLAIN(Box, inner, BITS), PLAIN(Box, outer, BITS), INTEGER(Box, bits),
    MEMBER(Box, pipeline, OBJECT, .class = &pipeline_class));

static CLASS(transfer_class, Transfer,
    PLAIN(Transfer, tensor, PARAM), PLAIN(Transfer, shape, VALUES), PLAIN(Transfer, strides, VALUES),
    PLAIN(Transfer, reshaped, BOOL), INTEGER(Transfer, sliced), INTEGER(Transfer, gathered),
    PLAIN(Transfer, vector, BITS), PLAIN(Transfer, operation, OPERATION),
    PLAIN(Transfer, unaligned, BOOL), PLAIN(Transfer, end, VALUE),
    PLAIN(Transfer, ragged, BOOL),
    PLAIN(Transfer, preferred, LAYOUT_POINTER),
    MEMBER(Transfer, owners, INTEGERS, .width = sizeof(int)),
    MEMBER(Transfer, subscripts, VALUES, .with_subscripts = true),
    MEMBER(Transfer, bounds, VALUE, .with_subscripts = true),
    MEMBER(Transfer, field, VALUE, .with_subscripts = true),
    MEMBER(Transfer, record_bounds, VALUE, .with_subscripts = true));

static CLASS(reducer_class, Reducer,
    MEMBER(Reducer, operation, OPERATION, .always = true),
    PLAIN(Reducer, axes, AXES), PLAIN(Reducer, layout, LAYOUT),
    PLAIN(Reducer, preferred, LAYOUT_POINTER), PLAIN(Reducer, engine, MMA_ENGINE));

static CLASS(reshape_class, Reshape,
    PLAIN(Reshape, from, BITS), PLAIN(Reshape, to, BITS), INTEGER(Reshape, ones),
    PLAIN(Reshape, source, LAYOUT));

static CLASS(dot_class, Dot,
    PLAIN(Dot, instruction, MATRIX_INSTRUCTION), PLAIN(Dot, summed, AXES), PLAIN(Dot, negated, BOOL),
    PLAIN(Dot, engine, MMA_ENGINE), PLAIN(Dot, m, BITS), PLAIN(Dot, n, BITS), PLAIN(Dot, k, BITS),
    PLAIN(Dot, a, LAYOUT), PLAIN(Dot, b, LAYOUT), PLAIN(Dot, asynchronous, BOOL),
    PLAIN(Dot, runs, AXES), PLAIN(Dot, a_scales, LAYOUT), PLAIN(Dot, b_scales, LAYOUT),
    INTEGER(Dot, instruction_n_bits), MEMBER(Dot, swizzle_widths, INTEGERS, .width = sizeof(int)),
    MEMBER(Dot, transposed, INTEGERS, .width = sizeof(bool)),
    MEMBER(Dot, scratch, OBJECT, .class = &buffer_class));

static CLASS(instruction_class, Instruction,
    PLAIN(Instruction, text, TEXT), INTEGER(Instruction, results),
    PLAIN(Instruction, result_type, TYPE), PLAIN(Instruction, guarded, BOOL),
    PLAIN(Instruction, effect, BOOL));

CLASS(control_class, Control,
    PLAIN(Control, name, TEXT), PLAIN(Control, over_grid, BOOL), PLAIN(Control, first_only, BOOL),
    PLAIN(Control, never_skipped, BOOL), PLAIN(Control, keep_rolled, BOOL),
    PLAIN(Control, divergent, BOOL), PLAIN(Control, rare, BOOL), INTEGER(Control, end_thread),
    INTEGER(Control, threads), INTEGER(Control, registers));

CLASS(value_class, Value,
    INTEGER(Value, constant), INTEGER(Value, role), PLAIN(Value, layout, LAYOUT_POINTER),
    MEMBER(Value, buffer, OBJECT, .class = &buffer_class));

CLASS(graph_class, Graph,
    INTEGER(Graph, thread_bits), INTEGER(Graph, cluster), PLAIN(Graph, specialized, BOOL), PLAIN(Graph, gathers, BOOL),
   
    PLAIN(Graph, alternating, BOOL), PLAIN(Graph, has_subscripts, BOOL),
    MEMBER(Graph, tensor_control, OBJECT, .class = &buffer_class), INTEGER(Graph, tensor_columns),
    INTEGER(Graph, issuer), PLAIN(Graph, sliced, AXES));
/* clang-format on */

const Member *attribute_member(ValueKind kind) {
    static const Member members[] = {
        [WITH_PARAM] = PLAIN(Value, param, PARAM),
        [WITH_ARGUMENT] = PLAIN(Value, argument, VALUE),
        [WITH_TEXT] = PLAIN(Value, text, TEXT),
        [WITH_INSTRUCTION] = MEMBER(Value, instruction, OBJECT, .class = &instruction_class),
        [WITH_TRANSFER] = MEMBER(Value, transfer, OBJECT, .class = &transfer_class),
        [WITH_REDUCER] = MEMBER(Value, reducer, OBJECT, .class = &reducer_class),
        [WITH_RESHAPE] = MEMBER(Value, reshape, OBJECT, .class = &reshape_class),
        [WITH_DOT] = MEMBER(Value, dot, OBJECT, .class = &dot_class),
        [WITH_PIPELINE] = MEMBER(Value, pipeline, OBJECT, .class = &pipeline_class),
        [WITH_BOX] = MEMBER(Value, box, OBJECT, .class = &box_class),
        [WITH_READER] = MEMBER(Value, reader, OBJECT, .class = &reader_class),
        [WITH_SOURCE] = PLAIN(Value, source, LAYOUT_POINTER)};
    return &members[op_table[kind].attribute];
}

const char *operation_name(Arena *arena, Operation operation) {
    char *name = string_copy(arena, operation_table[operation].name);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}
