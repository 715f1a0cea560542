#include "generator/layout/swizzle.h"

#include <stddef.h>

uint32_t swizzle_offset(const Swizzle *swizzle, Bit bit) {
    int position = bits_find(&swizzle->bits, bit);
    return position < 0 ? 0 : swizzle->offsets[position];
}

Renumbering swizzle_offsets(const Swizzle *swizzle, const Bits *bits, unsigned unit) {
    Renumbering offsets = {.count = bits->count};
    for (int i = 0; i < bits->count; i++)
        offsets.images[i] = swizzle_offset(swizzle, bits->items[i]) / unit;
    return offsets;
}

Swizzle in_rows(int element_bytes, int width, const Bits *inner, const Bits *outer,
                const Bits *all) {
    Swizzle swizzle = {.element_bytes = element_bytes, .bits = *inner};
    swizzle.bits.count = log2_of((uint64_t)(width / element_bytes));
    bits_merge(&swizzle.bits, outer);
    bits_merge(&swizzle.bits, inner);
    bits_merge(&swizzle.bits, all);
    for (int i = 0; i < swizzle.bits.count; i++)
        swizzle.offsets[i] = (uint32_t)element_bytes << i;
    return swizzle;
}

void swizzle_like_hardware(Swizzle *swizzle, int width) {
    for (int i = 0; i < swizzle->bits.count; i++) {
        if (swizzle->offsets[i] >= LINE_BYTES && swizzle->offsets[i] < (uint32_t)width * 8)
            swizzle->offsets[i] |= swizzle->offsets[i] / 8;
    }
}

/* ---- Spans of address bits ---- */

typedef struct Span {
    uint32_t by_top_bit[32];
} Span;

/* False if the vector was in the span already. */
static bool span_add(Span *span, uint32_t vector) {
    while (vector) {
        uint32_t *basis = &span->by_top_bit[log2_of(vector)];
        if (!*basis) {
            *basis = vector;
            return true;
        }
        vector ^= *basis;
    }
    return false;
}

/* ---- Planning an access ---- */

/* The bit that alone gives this offset, and that no other bit disturbs. */
static Bit bit_at(const Swizzle *swizzle, uint32_t offset) {
    Bit found = NO_BIT;
    for (int i = 0; i < swizzle->bits.count; i++) {
        if (swizzle->offsets[i] == offset)
            found = swizzle->bits.items[i];
        else if (swizzle->offsets[i] & offset)
            return NO_BIT;
    }
    return found;
}

/* The register bits that fill the lowest address bits, up to a width. */
static Bits leading_registers(const Swizzle *swizzle, const Layout *layout, int bytes) {
    Bits vector = {0};
    for (int offset = swizzle->element_bytes; offset < bytes; offset *= 2) {
        Bit bit = bit_at(swizzle, (uint32_t)offset);
        if (bit == NO_BIT || layout_find(layout, bit) >= 0)
            break;
        bits_push(&vector, bit);
    }
    return vector;
}

static bool lanes_are_at(const Swizzle *swizzle, const Bit *lanes, int count, uint32_t offset) {
    for (int i = 0; i < count; i++) {
        if (lanes[i] == NO_BIT || bit_at(swizzle, offset << i) != lanes[i])
            return false;
    }
    return true;
}

/* ldmatrix reads 8 rows of 16 bytes, whose addresses come from 8 lanes, up to four times over. Lane
 * bits 0 and 1 choose a word of a row and the rest the row; or, transposed, the other way round. */
static bool plan_matrix(const Swizzle *swizzle, const Layout *layout, Bits wanted,
                        SharedAccess *access) {
    const Bit *lanes = layout->thread;
    *access = (SharedAccess){.addresses = *layout};
    Bit *rows = access->addresses.thread;
    Bits word = leading_registers(swizzle, layout, BANK_BYTES);
    Bit pair = lanes[0] != NO_BIT && bit_index(lanes[0]) > 0 ? (Bit)(lanes[0] - 1) : NO_BIT;
    if (swizzle->element_bytes << word.count == BANK_BYTES && lanes_are_at(swizzle, lanes, 2, 4)) {
        access->form = SHARED_MATRIX;
        access->moved = word;
        rows[0] = lanes[2], rows[1] = lanes[3], rows[2] = lanes[4];
    } else if (swizzle->element_bytes == 2 && lanes_are_at(swizzle, lanes + 2, 3, 2) &&
               bits_find(&swizzle->bits, pair) >= 0 && layout_find(layout, pair) < 0) {
        access->form = SHARED_MATRIX_TRANSPOSED;
        bits_push(&access->moved, pair);
        rows[0] = pair, rows[1] = lanes[0], rows[2] = lanes[1];
    } else {
        return false;
    }
    bits_merge(&wanted, &swizzle->bits);
    rows[3] = rows[4] = NO_BIT;
    for (int i = 0, lane = 3; i < wanted.count && lane < LANE_BITS; i++) {
        Bit bit = wanted.items[i];
        if (bits_find(&swizzle->bits, bit) >= 0 && layout_find(layout, bit) < 0 &&
            bits_find(&access->moved, bit) < 0) {
            bits_push(&access->moved, bit);
            rows[lane++] = bit;
        }
    }
    return true;
}

/* The bytes that each address of an access covers, counting at least a bank. */
static int access_width(const Swizzle *swizzle, const SharedAccess *access) {
    int bytes = swizzle->element_bytes << access->moved.count;
    return access->form != SHARED_VECTOR ? VECTOR_BYTES : bytes < BANK_BYTES ? BANK_BYTES : bytes;
}

/* Lanes are served together as long as their accesses would fill a line. */
static int lanes_served_together(int width) {
    return log2_of((uint64_t)(LINE_BYTES / width));
}

static int count_conflicts(const Swizzle *swizzle, const SharedAccess *access) {
    uint32_t width = (uint32_t)access_width(swizzle, access);
    Span words = {0}, banks = {0};
    int conflicts = 1;
    for (int lane = 0; lane < lanes_served_together((int)width); lane++) {
        uint32_t offset = swizzle_offset(swizzle, access->addresses.thread[lane]) & ~(width - 1);
        if (span_add(&words, offset) && !span_add(&banks, offset % LINE_BYTES))
            conflicts *= 2;
    }
    return conflicts;
}

SharedAccess plan_shared_write(const Swizzle *swizzle, const Layout *layout) {
    SharedAccess access = {.moved = leading_registers(swizzle, layout, VECTOR_BYTES),
                           .addresses = *layout};
    access.conflicts = count_conflicts(swizzle, &access);
    return access;
}

SharedAccess plan_shared_read(const Swizzle *swizzle, const Layout *layout, const Bits *together) {
    SharedAccess access;
    if (!plan_matrix(swizzle, layout, *together, &access))
        return plan_shared_write(swizzle, layout);
    access.conflicts = count_conflicts(swizzle, &access);
    return access;
}

static SharedAccess plan_shared_access(const Swizzle *swizzle, const Layout *layout, bool reads) {
    return reads ? plan_shared_read(swizzle, layout, &(Bits){0})
                 : plan_shared_write(swizzle, layout);
}

/* ---- Choosing a swizzle ---- */

/* Dense for one side: its vector, then its lanes, then the rest. */
static Swizzle dense_for(const Bits *bits, int element_bytes, const Layout *side,
                         const Bits *vector) {
    Swizzle swizzle = {.element_bytes = element_bytes, .bits = *vector};
    for (int lane = 0; lane < LANE_BITS; lane++) {
        if (bits_find(bits, side->thread[lane]) >= 0)
            bits_push(&swizzle.bits, side->thread[lane]);
    }
    bits_merge(&swizzle.bits, bits);
    for (int i = 0; i < swizzle.bits.count; i++)
        swizzle.offsets[i] = (uint32_t)element_bytes << i;
    return swizzle;
}

/* Lets each lane bit that chooses no bank flip a bank bit that the others leave free. Bits below
 * `keep_bytes` stay as they are, so that the other side's vectors stay whole. */
static void spread_over_banks(Swizzle *swizzle, const SharedAccess *access, int keep_bytes) {
    int width = access_width(swizzle, access), lanes = lanes_served_together(width);
    Span banks = {0};
    for (int lane = 0; lane < lanes; lane++)
        span_add(&banks, swizzle_offset(swizzle, access->addresses.thread[lane]) % LINE_BYTES);
    uint32_t bank = (uint32_t)(width > keep_bytes ? width : keep_bytes);
    for (int lane = 0; lane < lanes; lane++) {
        int position = bits_find(&swizzle->bits, access->addresses.thread[lane]);
        if (position < 0 || swizzle->offsets[position] < LINE_BYTES)
            continue;
        while (bank < LINE_BYTES && !span_add(&banks, bank))
            bank *= 2;
        swizzle->offsets[position] ^= bank % LINE_BYTES;
    }
}

/* Instructions and passes over the banks, for one warp to move all that it holds. */
static int64_t transfer_cost(const Swizzle *swizzle, const Layout *layout, bool reads) {
    SharedAccess access = plan_shared_access(swizzle, layout, reads);
    int registers = 0;
    for (int i = 0; i < swizzle->bits.count; i++)
        registers += layout_find(layout, swizzle->bits.items[i]) < 0;
    int words = (swizzle->element_bytes << access.moved.count) / BANK_BYTES;
    int64_t passes = (int64_t)(words ? words : 1) * access.conflicts;
    /* Narrow elements come and go in words of neighbours. Any other word is put together anew. */
    int64_t repacking = 0;
    for (int i = 0; i < access.moved.count && swizzle->element_bytes == 1 && 1 << i < BANK_BYTES;
         i++)
        repacking = bit_index(access.moved.items[i]) == i ? repacking : (int64_t)1 << registers;
    return ((1 + passes) << (registers - access.moved.count)) + repacking;
}

static Swizzle swizzle_for(const Bits *bits, int element_bytes, const Layout *dense_side,
                           const Bits *vector, const Layout *other_side, bool other_reads) {
    Swizzle swizzle = dense_for(bits, element_bytes, dense_side, vector);
    SharedAccess access = plan_shared_access(&swizzle, other_side, other_reads);
    spread_over_banks(&swizzle, &access, element_bytes << vector->count);
    return swizzle;
}

/* The first `count` register bits of a side: those that the other side has in registers too, or
 * else in the order that they come. */
static Bits vector_for(const Bits *bits, const Layout *side, const Layout *shared_with, int count) {
    Bits vector = {0};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < bits->count && vector.count < count; i++) {
            Bit bit = bits->items[i];
            bool common = !shared_with || layout_find(shared_with, bit) < 0;
            if (layout_find(side, bit) < 0 && common == (round == 0))
                bits_push(&vector, bit);
        }
    }
    return vector;
}

/* The bits in an order that starts with the axis along which a side's lanes run. */
static Bits along_lanes(const Bits *bits, const Layout *side) {
    Bits ordered = {0};
    for (int i = 0; side->thread[0] != NO_BIT && i < bits->count; i++) {
        if (bit_axis(bits->items[i]) == bit_axis(side->thread[0]))
            bits_push(&ordered, bits->items[i]);
    }
    bits_merge(&ordered, bits);
    return ordered;
}

Swizzle choose_swizzle(const Bits *bits, int element_bytes, const Layout *writer,
                       const Layout *reader, const Bits *vector) {
    if (vector)
        return swizzle_for(bits, element_bytes, writer, vector, reader, true);
    Swizzle best = {0};
    int64_t least = INT64_MAX;
    for (int choice = 0; choice < 4; choice++) {
        bool for_reader = choice & 1, common_first = choice & 2;
        const Layout *side = for_reader ? reader : writer, *other = for_reader ? writer : reader;
        Bits ordered = along_lanes(bits, side);
        for (int count = log2_of((uint64_t)(VECTOR_BYTES / element_bytes)); count >= 0; count--) {
            Bits leading = vector_for(&ordered, side, common_first ? other : NULL, count);
            Swizzle swizzle = swizzle_for(bits, element_bytes, side, &leading, other, !for_reader);
            int64_t cost =
                transfer_cost(&swizzle, writer, false) + transfer_cost(&swizzle, reader, true);
            if (cost < least)
                least = cost, best = swizzle;
        }
    }
    return best;
}
