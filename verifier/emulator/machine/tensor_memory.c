/* Allocations of tensor memory, and the bounds that they set. */
#include "verifier/emulator/machine/tensor_memory.h"

static uint32_t units_of(int column, int columns) {
    int first = column / COLUMN_UNIT, last = (column + columns - 1) / COLUMN_UNIT;
    return (uint32_t)low_bits(last - first + 1) << first;
}

void locate_region(const Warp *warp, const Op *op, unsigned lane, TensorRegion region) {
    if (region.lane + region.lanes > TENSOR_LANES ||
        region.column + region.columns > TENSOR_COLUMNS ||
        units_of(region.column, region.columns) & ~region.block->tensor_memory->allocations.used)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "out of bounds: lanes %d to %d of columns %d to %d of tensor memory are not all "
              "allocated%s",
              region.lane, region.lane + region.lanes - 1, region.column,
              region.column + region.columns - 1,
              region.block == warp->block ? "" : " in the peer");
}

int tensor_memory_find_room(const TensorMemory *memory, int columns) {
    int column = TENSOR_COLUMNS - columns;
    while (column >= 0 && units_of(column, columns) & memory->allocations.used)
        column -= columns;
    return column < 0 ? -1 : column;
}

void tensor_memory_allocate(TensorMemory *memory, int column, int columns) {
    memory->allocations.used |= units_of(column, columns);
    memory->allocations.sizes[column / COLUMN_UNIT] = columns;
    memset(memory->words[column], 0xff, (size_t)columns * sizeof *memory->words);
}

void tensor_memory_free(TensorMemory *memory, int column) {
    int *size = &memory->allocations.sizes[column / COLUMN_UNIT];
    memory->allocations.used &= ~units_of(column, *size);
    *size = 0;
}

Block *peer_block(const Warp *warp, const Op *op, unsigned lane) {
    int rank = warp->block->rank ^ 1;
    if (warp->cluster->block_count % 2 || !warp->cluster->blocks[rank].living_warps)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "this needs a pair of blocks, but %s",
              warp->cluster->block_count % 2 ? "the cluster's size is odd" : "the peer has exited");
    return &warp->cluster->blocks[rank];
}
