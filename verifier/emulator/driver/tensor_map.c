/* cuTensorMapEncodeTiled, with the limits of the real one. */
#include "verifier/emulator/machine/tensor_map.h"

#include "verifier/emulator/driver/driver.h"

enum { PACKED_NIBBLES = 13 }; /* CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B */

static void need_that(bool holds, const char *rule) {
    if (!holds)
        refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map's %s", rule);
}

static void check_place(const void *map, const void *address) {
    if (driver.model->capability < 90)
        refuse(CUDA_ERROR_NOT_SUPPORTED, "%s has no tensor maps", driver.model->name);
    current_context();
    need_that(map && (uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0,
              "own address must be a multiple of 64");
    need_that(address && (uintptr_t)address % 16 == 0, "tensor must start at a multiple of 16");
}

void api_cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *address,
                                const uint64_t *extents, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps, int interleave,
                                int swizzle, int promotion, int fill) {
    check_place(map, address);
    need_that(rank <= MAX_RANK, "rank must be from 1 to 5");
    need_that(extents && box && steps && (strides || rank == 1), "arrays cannot be null");
    need_that(promotion >= 0 && promotion <= 3, "L2 promotion must be from 0 to 3");
    if (interleave)
        refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no interleaved tensor maps");

    bool has_nibbles = type == PACKED_NIBBLES && driver.model->capability >= 100;
    TensorMap result = {.address = (uintptr_t)address,
                        .magic = TENSOR_MAP_MAGIC,
                        .rank = small_field(rank),
                        .type = (uint8_t)(has_nibbles ? PTX_U8 : tensor_map_type(type, true)),
                        .has_nibbles = has_nibbles,
                        .swizzle = small_field((unsigned)swizzle),
                        .fills_with_nan = small_field((unsigned)fill)};
    for (int axis = 0; axis < (int)rank; axis++) {
        need_that(extents[axis] >= 1 && extents[axis] <= (uint64_t)1 << 32,
                  "extents must be from 1 to 2^32");
        result.strides[axis] =
            axis ? strides[axis - 1] : (uint64_t)ptx_type_bits((PtxType)result.type) / 8;
        result.last[axis] = (uint32_t)(extents[axis] - 1);
        result.box[axis] = small_field(box[axis]);
        result.steps[axis] = small_field(steps[axis]);
    }
    if (has_nibbles) {
        need_that(result.last[0] % 2 && result.box[0] % 2 == 0 && result.box[0] <= 256,
                  "inner extent and box must be even, and the box at most 256, for 4-bit elements");
        result.last[0] /= 2;
        result.box[0] /= 2;
    }
    const char *flaw = tensor_map_flaw(&result, driver.model);
    need_that(!flaw, flaw);
    memset(map, 0, TENSOR_MAP_BYTES);
    memcpy(map, &result, sizeof result);
}

void api_cuTensorMapReplaceAddress(void *map, void *address) {
    check_place(map, address);
    ((TensorMap *)map)->address = (uintptr_t)address;
}
