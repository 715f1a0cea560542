/* A block's tensor memory: 128 lanes by 512 columns of 32 bits. An address is lane << 16 | column.
 * Each block has all of it to itself, and is given the highest columns that are free, so that a
 * kernel which takes its first address to be 0 fails here. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_TENSOR_MEMORY_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_TENSOR_MEMORY_H

#include "verifier/emulator/machine/machine.h"

enum { TENSOR_LANES = 128, TENSOR_COLUMNS = 512, COLUMN_UNIT = 32 };

typedef struct TensorAllocations {
    uint32_t used;                           /* a bit for each unit of columns */
    int sizes[TENSOR_COLUMNS / COLUMN_UNIT]; /* in columns, at each one's first unit */
    int last_size;
    bool is_relinquished;

    /* A pair's alloc or dealloc, while this block's warp waits for its peer's. */
    Warp *waiter;
    const Op *waiter_op;
    uint32_t waiter_address;
    int waiter_size;
    uint32_t granted;
} TensorAllocations;

typedef struct TensorMemory {
    _Alignas(64) uint32_t words[TENSOR_COLUMNS][TENSOR_LANES];
    uint32_t poison[TENSOR_COLUMNS][TENSOR_LANES]; /* the sanitizer's, as are the cells */
    struct TensorCell *cells;
    TensorAllocations allocations;
} TensorMemory;

/* A rectangle of one block's tensor memory. */
typedef struct TensorRegion {
    Block *block;
    int lane, lanes, column, columns;
} TensorRegion;

/* Faults unless all of it is allocated. */
void locate_region(const Warp *warp, const Op *op, unsigned lane, TensorRegion region);

/* The first column of a new allocation, or -1 if there is no room. */
int tensor_memory_find_room(const TensorMemory *memory, int columns);
void tensor_memory_allocate(TensorMemory *memory, int column, int columns);
void tensor_memory_free(TensorMemory *memory, int column);

/* The other block of the pair. It faults if there is none, or it has exited. */
Block *peer_block(const Warp *warp, const Op *op, unsigned lane);

#endif
