/* From the addresses that a kernel computes to the host's bytes. Every access of every instruction
 * comes through here, and is checked for its bounds and alignment with or without the sanitizer. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_ACCESS_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_ACCESS_H

#include "verifier/emulator/machine/machine.h"

/* Where each space lies among generic addresses. A window's low half is not zero, so that a generic
 * address that is cut down to 32 bits, rather than converted, is caught. */
#define SHARED_WINDOW 0x00f1000080000000U
#define LOCAL_WINDOW 0x00f2000080000000U
#define PARAM_WINDOW 0x00f3000080000000U
#define WINDOW_BYTES 0x40000000U

typedef struct Access {
    PtxSpace space;
    int bytes, alignment;
    bool writes;
} Access;

typedef struct Place {
    uint8_t *data;
    ptrdiff_t shadow; /* from a byte to its shadow, or 0 if it has none */
    uint64_t address; /* in `space` */
    PtxSpace space;   /* never generic; PTX_SHARED covers the whole cluster's */
} Place;

/* A Place for each lane, laid out for vector code. */
typedef struct Places {
    uint64_t address[WARP_SIZE];
    uint8_t *data[WARP_SIZE];
    ptrdiff_t shadow[WARP_SIZE];
    LaneMask shared, global;
} Places;

ALWAYS_INLINE Place place_in(const Places *places, unsigned lane, PtxSpace space) {
    return (Place){places->data[lane], places->shadow[lane], places->address[lane], space};
}

ALWAYS_INLINE Place place_after(Place place, int64_t bytes) {
    place.data += bytes;
    place.address += (uint64_t)bytes;
    return place;
}

/* An op's n-th address, in one lane. */
ALWAYS_INLINE uint64_t address_of(const Warp *warp, const Op *op, int n, unsigned lane) {
    return input(warp, op, n, lane) + (uint64_t)op->offsets[n];
}

/* The same place in another block of the cluster. The window leaves the rank's six bits clear, so
 * this serves generic addresses too. */
enum { RANK_MASK = 63 };

ALWAYS_INLINE uint64_t address_in_rank(uint64_t address, uint64_t rank) {
    return (address & ~((uint64_t)RANK_MASK << RANK_SHIFT)) | (rank & RANK_MASK) << RANK_SHIFT;
}

/* Both fault if the access is not allowed. */
Place locate(Warp *warp, const Op *op, unsigned lane, Access access, uint64_t address);
void locate_lanes(Warp *warp, const Op *op, LaneMask mask, Access access, int n, Places *places);

/* The generic address of a space's address 0. */
uint64_t window_start(const Program *program, PtxSpace space);
PtxSpace space_of_generic(uint64_t address);

#endif
