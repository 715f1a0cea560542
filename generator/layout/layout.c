#include "generator/layout/layout.h"

#include "base/arena.h"

#include <assert.h>
#include <string.h>

void bits_push(Bits *bits, Bit bit) {
    assert(bits->count < COUNT_OF(bits->items));
    bits->items[bits->count++] = bit;
}

int bits_find(const Bits *bits, Bit bit) {
    for (int i = 0; bit != NO_BIT && i < bits->count; i++) {
        if (bits->items[i] == bit)
            return i;
    }
    return -1;
}

bool bits_start_with(const Bits *bits, const Bits *start) {
    return start->count <= bits->count &&
           memcmp(bits->items, start->items, sizeof(Bit) * (size_t)start->count) == 0;
}

void bits_merge(Bits *bits, const Bits *more) {
    for (int i = 0; i < more->count; i++) {
        if (more->items[i] != NO_BIT && bits_find(bits, more->items[i]) < 0)
            bits_push(bits, more->items[i]);
    }
}

Bits bits_without(const Bits *bits, const Bits *others) {
    Bits rest = {0};
    for (int i = 0; i < bits->count; i++) {
        if (bits_find(others, bits->items[i]) < 0)
            bits_push(&rest, bits->items[i]);
    }
    return rest;
}

Bits axis_bits(const AxisTable *table, AxisSet axes) {
    Bits bits = {0};
    for (int axis = table->count - 1; axis >= 0; axis--) {
        for (int i = 0; (axes & only_axis(axis)) && i < table->bits[axis]; i++)
            bits_push(&bits, make_bit(axis, i));
    }
    return bits;
}

int count_axis_bits(const AxisTable *table, AxisSet axes) {
    int count = 0;
    for (int axis = 0; axis < table->count; axis++)
        count += axes & only_axis(axis) ? table->bits[axis] : 0;
    return count;
}

bool is_always_absent(const AxisTable *table, const Bits *bits, uint32_t number) {
    int64_t least[MAX_AXES] = {0};
    for (int i = 0; i < bits->count; i++) {
        int axis = bit_axis(bits->items[i]);
        least[axis] |= (int64_t)(number >> i & 1) << bit_index(bits->items[i]);
        if (table->lengths[axis] && least[axis] >= table->lengths[axis])
            return true;
    }
    return false;
}

int layout_find(const Layout *layout, Bit bit) {
    for (int i = 0; bit != NO_BIT && i < MAX_THREAD_BITS; i++) {
        if (layout->thread[i] == bit)
            return i;
    }
    return -1;
}

Layout layout_restrict(const Layout *layout, AxisSet axes) {
    Layout restricted = {0};
    for (int i = 0; i < MAX_THREAD_BITS; i++) {
        if (bit_is_in(layout->thread[i], axes))
            restricted.thread[i] = layout->thread[i];
    }
    return restricted;
}

bool layouts_agree(const Layout *a, const Layout *b, AxisSet axes) {
    Layout first = layout_restrict(a, axes), second = layout_restrict(b, axes);
    return memcmp(&first, &second, sizeof first) == 0;
}

unsigned layout_thread_mask(const Layout *layout, AxisSet axes) {
    unsigned mask = 0;
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        mask |= bit_is_in(layout->thread[i], axes) ? 1U << i : 0;
    return mask;
}

void layout_fill(Layout *layout, int thread_bits, const Bits *candidates) {
    int next = 0;
    for (int i = 0; i < thread_bits; i++) {
        while (next < candidates->count && layout_find(layout, candidates->items[next]) >= 0)
            next++;
        if (layout->thread[i] == NO_BIT && next < candidates->count)
            layout->thread[i] = candidates->items[next++];
    }
}

Bits register_bits(const AxisTable *table, const Layout *layout, AxisSet axes) {
    Bits all = axis_bits(table, axes), registers = {0};
    for (int i = 0; i < all.count; i++) {
        if (layout_find(layout, all.items[i]) < 0)
            bits_push(&registers, all.items[i]);
    }
    return registers;
}

Renumbering renumbering(const Bits *from, const Bits *to) {
    Renumbering map = {.count = from->count};
    for (int i = 0; i < from->count; i++) {
        int position = bits_find(to, from->items[i]);
        map.images[i] = position < 0 ? 0 : 1U << position;
    }
    return map;
}
