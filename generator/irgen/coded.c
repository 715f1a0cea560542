/* The types that no instruction works on. The IR does not have them: it holds each value in a type
 * that has it exactly, and spells out the way to and from its code in memory.
 *
 *     u4 in u8     i4 in i8     e2m1 in f16     e8m0 in bf16 */
#include "generator/irgen/builder.h"

ScalarType held_type(ScalarType type) {
    switch (type) {
    case TYPE_U4: return TYPE_U8;
    case TYPE_I4: return TYPE_I8;
    case TYPE_E2M1: return TYPE_F16;
    case TYPE_E8M0: return TYPE_BF16;
    default: return type;
    }
}

Value *decode(Graph *graph, ScalarType type, Value *code) {
    if (type_is_float(type))
        return operate(graph, type == TYPE_E2M1 ? OP_DECODE_E2M1 : OP_DECODE_E8M0, held_type(type),
                       (Value *[4]){cast(graph, TYPE_U8, code)});
    if (type == TYPE_I4)
        code = with_integer(graph, OP_SUB,
                            with_integer(graph, OP_XOR, cast(graph, TYPE_I32, code), 8), 8);
    return cast(graph, held_type(type), code);
}

Value *encode(Graph *graph, ScalarType type, Value *value) {
    if (!type_is_float(type)) {
        Value *whole = cast(graph, TYPE_I32, value);
        if (type_is_float(value->type))
            whole = with_integer(graph, OP_MIN,
                                 with_integer(graph, OP_MAX, whole, type_lowest(type).integer),
                                 type_highest(type).integer);
        return with_integer(graph, OP_AND, whole, 15);
    }
    if (is_operation(value, type == TYPE_E2M1 ? OP_DECODE_E2M1 : OP_DECODE_E8M0))
        return cast(graph, TYPE_I32, value->operands[0]);
    if (is_constant(value))
        return integer(
            graph, TYPE_I32,
            (int64_t)constant_to_bits(type, constant_convert(type, value->type, value->constant)));
    if (type_bytes(value->type) < 4)
        value = cast(graph, TYPE_F32, value);
    return cast(graph, TYPE_I32,
                operate(graph, type == TYPE_E2M1 ? OP_ENCODE_E2M1 : OP_ENCODE_E8M0, TYPE_U8,
                        (Value *[4]){value}));
}

Value *build_coded_cast(Graph *graph, Operation operation, ScalarType to, ScalarType from,
                        Value *value) {
    if (operation == OP_CAST)
        return type_is_coded(to) ? decode(graph, to, encode(graph, to, value))
                                 : cast(graph, to, value);
    Value *code = type_is_coded(from) ? cast(graph, TYPE_U8, encode(graph, from, value))
                                      : reinterpret(graph, TYPE_U8, value);
    return type_is_coded(to) ? decode(graph, to, code) : reinterpret(graph, to, code);
}
