/* What the emulator keeps in the 128 opaque bytes of a CUtensorMap. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_TENSOR_MAP_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_TENSOR_MAP_H

#include "verifier/emulator/machine/model.h"
#include "verifier/ptx/ptx.h"

enum {
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
    TENSOR_MAP_MAGIC = 0x70616d74,
    MAX_RANK = 5
};

/* As the driver numbers them. Each of the first four changes that many bits of an address. */
enum { SWIZZLE_NONE, SWIZZLE_32, SWIZZLE_64, SWIZZLE_128, SWIZZLE_128_BY_32 };

typedef struct TensorMap {
    uint64_t address;
    uint64_t strides[MAX_RANK]; /* in bytes; the first is the size of an element */
    uint32_t last[MAX_RANK];    /* each extent, less 1 */
    uint32_t magic;
    uint16_t box[MAX_RANK], steps[MAX_RANK]; /* the first step is ignored */
    uint16_t rank;
    uint8_t type;     /* a PtxType */
    bool has_nibbles; /* its elements are bytes of two 4-bit values, which coordinates count */
    uint16_t swizzle;
    uint16_t fills_with_nan;
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "a TensorMap must fit in a CUtensorMap");

/* A value for a field of 16 bits. One that is too large stays so. */
static inline uint16_t small_field(uint64_t value) {
    return value < UINT16_MAX ? (uint16_t)value : UINT16_MAX;
}

static inline int rows_along(const TensorMap *map, int axis) {
    return (map->box[axis] + map->steps[axis] - 1) / map->steps[axis];
}

/* An element type, by the driver's number for it or the ISA's. PTX_NO_TYPE if there is none. */
PtxType tensor_map_type(int number, bool by_driver);

/* NULL, or the limit that a map breaks, in words that follow "a tensor map's". */
const char *tensor_map_flaw(const TensorMap *map, const Model *model);

/* The chunks of 16 bytes in a swizzle's row, as a power of two. */
static inline int swizzle_width(int swizzle) {
    return swizzle == SWIZZLE_128_BY_32 ? SWIZZLE_128 : swizzle;
}

/* Where a swizzle puts the byte whose place would otherwise be `address`. It exchanges chunks of 16
 * bytes, or of 32, within each row of 128, by the row's number. */
static inline uint32_t swizzled(uint32_t address, int swizzle) {
    if (swizzle == SWIZZLE_128_BY_32)
        return address ^ (address >> 7 & 3) << 5;
    return address ^ (address >> 7 & ((1U << swizzle) - 1)) << 4;
}

#endif
