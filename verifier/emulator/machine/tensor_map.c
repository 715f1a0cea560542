/* The limits of a tensor map, which hold whether the driver or a kernel has filled it in. */
#include "verifier/emulator/machine/tensor_map.h"

PtxType tensor_map_type(int number, bool by_driver) {
    static const PtxType types[] = {PTX_U8,  PTX_U16, PTX_U32,  PTX_S32, PTX_U64,  PTX_S64, PTX_F16,
                                    PTX_F32, PTX_F64, PTX_BF16, PTX_F32, PTX_TF32, PTX_TF32};
    /* They differ in where they put the f32 that flushes subnormals. */
    if (!by_driver && number >= 8 && number <= 10)
        number = number == 8 ? 10 : number - 1;
    return number >= 0 && number < COUNT_OF(types) ? types[number] : PTX_NO_TYPE;
}

static const char *axis_flaw(const TensorMap *map, int axis) {
    if (map->box[axis] < 1 || map->box[axis] > 256)
        return "box must have sides from 1 to 256";
    if (map->steps[axis] < 1 || map->steps[axis] > 8)
        return "element strides must be from 1 to 8";
    if (axis && (map->strides[axis] % 16 || map->strides[axis] >> 40))
        return "strides must be multiples of 16, below 2^40";
    return NULL;
}

const char *tensor_map_flaw(const TensorMap *map, const Model *model) {
    if (map->type >= PTX_TYPE_COUNT || !map->type ||
        map->strides[0] * 8 != (uint64_t)ptx_type_bits((PtxType)map->type))
        return "type must be one of whole bytes";
    if (map->rank < 1 || map->rank > MAX_RANK)
        return "rank must be from 1 to 5";
    if (!map->address || map->address % 16)
        return "tensor must start at a multiple of 16";
    if (map->swizzle > (model->capability / 10 == 10 ? SWIZZLE_128_BY_32 : SWIZZLE_128))
        return "swizzle must be none, of 32, 64 or 128 bytes, or on sm_100 of 128 in atoms of 32";
    if (map->fills_with_nan > (ptx_type_class((PtxType)map->type) == 'f'))
        return "fill must be zeros, or NaN for floats";
    uint64_t row_bytes = map->box[0] * map->strides[0], box_bytes = row_bytes;
    for (int axis = 0; axis < map->rank; axis++) {
        if (axis_flaw(map, axis))
            return axis_flaw(map, axis);
        box_bytes *= axis ? (uint64_t)rows_along(map, axis) : 1;
    }
    if (row_bytes % 16)
        return "inner box must be a multiple of 16 bytes";
    if (map->swizzle && row_bytes > 16U << swizzle_width(map->swizzle))
        return "inner box must fit in the swizzle's span";
    return box_bytes > (uint64_t)(model->shared_kib + 1) * 1024 ? "box must fit in shared memory"
                                                                : NULL;
}
