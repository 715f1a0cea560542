/* Where the elements of a tile lie among a block's threads.
 *
 * Take a 16 x 32 tile over the axes m and k, in a block of one warp. An element's position is nine
 * bits, m0..m3 and k0..k4. To load it 8 elements at a time, say that the five bits of a thread's
 * lane number are
 *
 *     lane bit    0   1   2   3   4
 *     stands for  k3  k4  m0  m1  m2
 *
 * That list is the whole layout. The bits that it leaves out, k0 k1 k2 m3, number the 16 registers
 * of each thread; their order does not matter, since registers are only names.
 *
 * So a layout is a linear map over GF(2) from thread bits to position bits, in which each basis
 * vector is one bit or zero. A zero means that threads which differ in that bit hold copies. One
 * layout serves every tile: for a tile over m alone, k3 and k4 are zeros, which is just the
 * broadcast that `t[m] * a[m, k]` needs. A reduction over k adds up registers, then shuffles across
 * lane bits 0 and 1. Shared memory takes general linear maps; see swizzle.h. */
#ifndef PTXLOOM_GENERATOR_LAYOUT_LAYOUT_H
#define PTXLOOM_GENERATOR_LAYOUT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_AXES = 64,
    LANE_BITS = 5,
    MAX_THREAD_BITS = 10,
    /* The other axes are for reductions across warps. */
    MOST_TILE_AXES = MAX_AXES - (MAX_THREAD_BITS - LANE_BITS),
    MAX_TILE_BITS = 26, /* no tile has more than 2^26 elements */
    VECTOR_BYTES = 16,  /* the widest access */
    SECTOR_BYTES = 32,  /* the least that moves from global memory */
};

/* The tile axes of one entry. Each has a length that is a power of two. */
typedef struct AxisTable {
    int count;
    const char *names[MAX_AXES];
    int bits[MAX_AXES];
    int64_t lengths[MAX_AXES]; /* positions from here on are always absent; 0 if none is */
} AxisTable;

static inline int add_axis(AxisTable *table, const char *name, int bits) {
    table->names[table->count] = name;
    table->bits[table->count] = bits;
    return table->count++;
}

typedef uint64_t AxisSet;

static inline AxisSet only_axis(int axis) {
    return (AxisSet)1 << axis;
}

/* One bit of the position along one axis. A zeroed Bit is NO_BIT. */
typedef uint16_t Bit;
enum { NO_BIT = 0 };

static inline Bit make_bit(int axis, int index) {
    return (Bit)((axis + 1) * 32 + index);
}

static inline int bit_axis(Bit bit) {
    return bit / 32 - 1;
}

static inline int bit_index(Bit bit) {
    return bit % 32;
}

static inline bool bit_is_in(Bit bit, AxisSet axes) {
    return bit != NO_BIT && (axes & only_axis(bit_axis(bit)));
}

typedef struct Bits {
    int count;
    Bit items[MAX_TILE_BITS + MAX_THREAD_BITS];
} Bits;

void bits_push(Bits *bits, Bit bit);

/* The position of a bit in the list, or -1. */
int bits_find(const Bits *bits, Bit bit);

bool bits_start_with(const Bits *bits, const Bits *start);

/* Appends those of `more` that are not there yet. */
void bits_merge(Bits *bits, const Bits *more);

/* Those of `bits` that are not in `others`, in order. */
Bits bits_without(const Bits *bits, const Bits *others);

/* All the bits of some axes: the later axis first, and its lowest bit first. */
Bits axis_bits(const AxisTable *table, AxisSet axes);
int count_axis_bits(const AxisTable *table, AxisSet axes);

/* Whether every position is absent that has these bits set: those of `bits` that are set in
 * `number`. */
bool is_always_absent(const AxisTable *table, const Bits *bits, uint32_t number);

/* A zeroed Layout gives every thread a copy of everything. */
typedef struct Layout {
    Bit thread[MAX_THREAD_BITS]; /* the lane's bits, then the warp's */
} Layout;

/* The thread bit that stands for a bit, or -1 if it numbers registers. */
int layout_find(const Layout *layout, Bit bit);

/* The layout as a tile over `axes` sees it. */
Layout layout_restrict(const Layout *layout, AxisSet axes);

/* Whether two layouts place a tile over `axes` alike. */
bool layouts_agree(const Layout *a, const Layout *b, AxisSet axes);

/* The mask of the thread bits that stand for bits of these axes. */
unsigned layout_thread_mask(const Layout *layout, AxisSet axes);

/* Gives the unused thread bits below `thread_bits`, in order, the candidates that have none. */
void layout_fill(Layout *layout, int thread_bits, const Bits *candidates);

/* The bits that number a thread's registers, in the order of axis_bits. */
Bits register_bits(const AxisTable *table, const Layout *layout, AxisSet axes);

/* Renumbers a position: bit i of `index` stands for from->items[i], and the result is numbered by
 * `to`. Bits that `to` lacks are dropped. */
typedef struct Renumbering {
    int count;
    uint32_t images[MAX_TILE_BITS + MAX_THREAD_BITS];
} Renumbering;

Renumbering renumbering(const Bits *from, const Bits *to);

static inline uint32_t renumber(const Renumbering *map, uint32_t index) {
    uint32_t image = 0;
    for (int i = 0; index; i++, index >>= 1)
        image ^= index & 1 ? map->images[i] : 0;
    return image;
}

/* Of a power of two, or rounded down; 0 for 0. */
static inline int log2_of(uint64_t value) {
    int bits = 0;
    while (value >>= 1)
        bits++;
    return bits;
}

static inline int count_ones(uint64_t value) {
    int count = 0;
    for (; value; value &= value - 1)
        count++;
    return count;
}

static inline bool is_power_of_two(int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

#endif
