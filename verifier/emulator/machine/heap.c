/* The allocations are a sorted array, searched by halving. */
#include "verifier/emulator/machine/heap.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t first_address = (uint64_t)1 << 48; /* above all of the host's */
static const uint64_t gap = (uint64_t)1 << 24;

uint64_t heap_reserve(Heap *heap, size_t bytes) {
    /* An odd multiple of 256, which is all the alignment that the driver promises. */
    uint64_t address = first_address + heap->reserved + gap + 256;
    heap->reserved += (bytes / gap + 2) * gap;
    return address;
}

/* How many allocations start at or below an address. */
static size_t count_up_to(const Heap *heap, uint64_t address) {
    size_t low = 0, high = heap->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (heap->items[middle]->address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(Heap *heap) {
    if (heap->count < heap->capacity)
        return true;
    void *larger = realloc((void *)heap->items, (heap->count * 2 + 8) * sizeof(Allocation *));
    if (!larger)
        return false;
    heap->items = (Allocation **)larger;
    heap->capacity = heap->count * 2 + 8;
    return true;
}

Allocation *heap_map(Heap *heap, uint64_t address, size_t bytes, bool with_shadow) {
    if (bytes > SIZE_MAX / 4 || !make_room(heap))
        return NULL;
    size_t padded = (bytes | 255) + 1, mapped = with_shadow ? 2 * padded : padded;
    Allocation *allocation = malloc(sizeof *allocation);
    uint8_t *data = allocation ? system_map(mapped) : NULL;
    if (!data) {
        free(allocation);
        return NULL;
    }
    *allocation = (Allocation){.address = address ? address : (uintptr_t)data,
                               .bytes = bytes,
                               .mapped_bytes = mapped,
                               .data = data,
                               .shadow = with_shadow ? (ptrdiff_t)padded : 0,
                               .device = ON_HOST};
    size_t at = count_up_to(heap, allocation->address);
    memmove(heap->items + at + 1, heap->items + at, (heap->count++ - at) * sizeof(Allocation *));
    heap->items[at] = allocation;
    return allocation;
}

void heap_unmap(Heap *heap, Allocation *allocation) {
    size_t after = count_up_to(heap, allocation->address);
    memmove(heap->items + after - 1, heap->items + after,
            (heap->count-- - after) * sizeof(Allocation *));
    system_unmap(allocation->data, allocation->mapped_bytes);
    fences_free(&allocation->fences);
    free(allocation);
    if (!heap->count) {
        free((void *)heap->items);
        *heap = (Heap){.reserved = heap->reserved};
    }
}

Allocation *heap_find(const Heap *heap, uint64_t address) {
    size_t after = count_up_to(heap, address);
    Allocation *allocation = after ? heap->items[after - 1] : NULL;
    return allocation && address - allocation->address < allocation->bytes ? allocation : NULL;
}

const Allocation *heap_nearest(const Heap *heap, uint64_t address) {
    size_t after = count_up_to(heap, address + gap / 2);
    const Allocation *allocation = after ? heap->items[after - 1] : NULL;
    return allocation && address < allocation->address + allocation->bytes + gap / 2 ? allocation
                                                                                     : NULL;
}

void allocation_mark_written(Allocation *allocation, size_t offset, size_t bytes) {
    if (bytes == allocation->bytes)
        allocation->shadow = 0;
    if (allocation->shadow)
        memset(allocation->data + allocation->shadow + offset, 0xff, bytes);
}

/* The pattern repeats every four bytes, and lies as it would from offset 0. */
void allocation_fill(Allocation *allocation, size_t offset, size_t bytes, uint32_t pattern) {
    allocation_mark_written(allocation, offset, bytes);
    if (!pattern) {
        system_clear(allocation->data + offset, bytes);
    } else if (pattern == (pattern & 0xff) * 0x01010101U) {
        memset(allocation->data + offset, (int)(pattern & 0xff), bytes);
    } else {
        for (size_t at = offset; at < offset + bytes; at++)
            allocation->data[at] = (uint8_t)(pattern >> at % 4 * 8);
    }
}
