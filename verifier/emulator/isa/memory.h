/* What the instructions that move data have in common. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_MEMORY_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_MEMORY_H

#include "verifier/emulator/isa/decoder.h"
#include "verifier/emulator/sanitizer/sanitizer.h"

/* The host is little-endian, as the device is. */
ALWAYS_INLINE uint64_t peek(const uint8_t *data, int bytes) {
    uint64_t value = 0;
    switch (bytes) {
    case 1: return *data;
    case 2: memcpy(&value, data, 2); return value;
    case 4: memcpy(&value, data, 4); return value;
    default: memcpy(&value, data, 8); return value;
    }
}

ALWAYS_INLINE void poke(uint8_t *data, int bytes, uint64_t value) {
    switch (bytes) {
    case 1: *data = (uint8_t)value; break;
    case 2: memcpy(data, &value, 2); break;
    case 4: memcpy(data, &value, 4); break;
    default: memcpy(data, &value, 8); break;
    }
}

/* The bits of up to 8 bytes that have never been written. */
ALWAYS_INLINE uint64_t peek_poison(const uint8_t *data, ptrdiff_t shadow, int bytes) {
    return shadow ? ~peek(data + shadow, bytes) & low_bits(8 * bytes) : 0;
}

/* The count of bytes is a power of two. */
ALWAYS_INLINE bool is_all_written(const uint8_t *data, ptrdiff_t shadow, int bytes) {
    uint64_t poison = 0;
    for (int at = 0; shadow && at < bytes; at += 8)
        poison |= peek_poison(data + at, shadow, bytes < 8 ? bytes : 8);
    return !poison;
}

ALWAYS_INLINE int op_index(const Warp *warp, const Op *op) {
    return (int)(op - warp->cluster->ops);
}

ALWAYS_INLINE Touch plain_touch(const Warp *warp, TouchKind kind, unsigned lane) {
    return (Touch){kind, stamp_of(warp), lane, false};
}

/* Copies bytes and their shadows, or zeros if `from` is NULL. */
ALWAYS_INLINE void copy_bytes(Place to, const Place *from, int bytes) {
    if (from)
        memmove(to.data, from->data, (size_t)bytes);
    else
        memset(to.data, 0, (size_t)bytes);
    if (to.shadow && from && from->shadow)
        memmove(to.data + to.shadow, from->data + from->shadow, (size_t)bytes);
    else if (to.shadow)
        memset(to.data + to.shadow, 0xff, (size_t)bytes);
}

/* ---- memory.c */

/* Gives the sanitizer the ordering of an .acquire or .release access. */
void order_atomic(Warp *warp, const Op *op);

/* ---- atomic.c */

typedef enum Update {
    UPDATE_ADD,
    UPDATE_MIN,
    UPDATE_MAX,
    UPDATE_AND,
    UPDATE_OR,
    UPDATE_XOR,
    UPDATE_INC,
    UPDATE_DEC,
    UPDATE_EXCH,
    UPDATE_CAS
} Update;
#define REDUCTION_NAMES "add|min|max|and|or|xor|inc|dec"

/* Atomically combines `value` into an element, and returns what was there. Only cas takes
 * `replacement`. */
uint64_t update_element(Place place, PtxType type, Update update, uint64_t value,
                        uint64_t replacement);

/* The bits of an element that are uninitialised after an update, from those of it and the value. */
uint64_t poison_after_update(Update update, uint64_t old, uint64_t old_poison, uint64_t value,
                             uint64_t poison);

/* ---- copy.c */

/* For the sanitizer: the lane's cp.async so far are complete at this stamp, an mbarrier's. */
void hand_over_copies(Warp *warp, unsigned lane, Stamp stamp);

/* ---- mbarrier.c */

Mbarrier *find_mbarrier(Warp *warp, const Op *op, unsigned lane, PtxSpace space, uint64_t address);

/* The stamp of a copy that will complete the mbarrier's current phase. */
Stamp mbarrier_stamp(Warp *warp, const Op *op, Mbarrier *mbarrier);
void mbarrier_complete_bytes(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier,
                             int64_t bytes);

/* One arrival, which tells whoever waits for it that the work of `stamp` is done too. */
void mbarrier_arrive_after(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier,
                           Stamp stamp);

/* ---- barrier.c */

/* Lets go whatever was waiting for lanes that have now exited. */
void barriers_after_exit(Warp *warp);

#endif
