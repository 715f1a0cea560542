/* Take 4 lanes to a record of 144 bytes, each reading 16. Eight lanes are served together, and must
 * cover the banks once. The next record starts 16 bytes further round, and the one after it 32, so
 * both would collide with the first. The fourth starts 64 further round. So lane bit 2 stands for
 * bit 2 of the record's number, and bits 0 and 1 of that come later. */
#include "generator/analysis/banks.h"

#include "generator/analysis/vector.h"

/* A load's offset at the position that has only this bit set, or none. */
static Value *offset_at(Graph *graph, const Value *load, Bit bit) {
    ValueMap positions = {.arena = graph->arena};
    for (int axis = 0; axis < graph->axes.count; axis++) {
        int64_t position = bit_is_in(bit, only_axis(axis)) ? (int64_t)1 << bit_index(bit) : 0;
        Value *iota = iota_along(graph, TYPE_I64, only_axis(axis));
        value_map_set(&positions, iota, integer(graph, TYPE_I64, position));
    }
    return substitute(graph, load->operands[AT_OFFSET], &positions);
}

/* The bytes by which a bit moves a load; 0 if that is not known. */
static uint64_t step_of_bit(Graph *graph, const Value *load, Bit bit) {
    Value *step =
        binary(graph, OP_SUB, offset_at(graph, load, bit), offset_at(graph, load, NO_BIT));
    return is_constant(step) ? (uint64_t)step->constant.integer * (uint64_t)type_bytes(load->type)
                             : 0;
}

static bool share_a_bank(const uint64_t *addresses, int count, uint64_t start, uint64_t width) {
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            uint64_t apart = (start + addresses[i]) / width - (start + addresses[j]) / width;
            if (apart && apart * width % LINE_BYTES == 0)
                return true;
        }
    }
    return false;
}

/* Among the first lane bits, wherever in a word the first lane's element lies. */
static bool has_conflict(Unit *unit, const Value *load, const Layout *layout, int lanes) {
    Vector vector = widest_vector(unit, load, layout, MAX_TILE_BITS);
    int bytes = type_bytes(load->type) << (vector.unaligned ? 0 : vector.bits.count);
    int width = bytes < BANK_BYTES ? BANK_BYTES : bytes;
    uint64_t addresses[1 << LANE_BITS] = {0};
    int count = 1;
    for (int lane = 0; lane < lanes && count < LINE_BYTES / width; lane++, count *= 2) {
        uint64_t step = step_of_bit(unit->graph, load, layout->thread[lane]);
        for (int i = 0; i < count; i++)
            addresses[count + i] = addresses[i] + step;
    }
    for (int start = 0; start < width; start += bytes) {
        if (share_a_bank(addresses, count, (uint64_t)start, (uint64_t)width))
            return true;
    }
    return false;
}

/* The bits that gather the elements of the largest load into words. */
static Bits bits_of_words(Unit *unit, ValueList loads) {
    const AxisTable *table = &unit->graph->axes;
    const Value *largest = loads.items[0];
    FOR_EACH (Value *, load, loads) {
        if (count_axis_bits(table, (*load)->axes) > count_axis_bits(table, largest->axes))
            largest = *load;
    }
    int bits = log2_of((uint64_t)(BANK_BYTES / type_bytes(largest->type)));
    return widest_vector(unit, largest, &(Layout){{0}}, bits).bits;
}

Layout layout_for_banks(Unit *unit, ValueList loads, const Bits *wanted, const Bits *others) {
    Layout layout = {{0}};
    Bits words = bits_of_words(unit, loads), candidates = bits_without(wanted, &words);
    for (int lane = 0; lane < LANE_BITS; lane++) {
        for (int i = 0; i < candidates.count && layout.thread[lane] == NO_BIT; i++) {
            Layout trial = layout;
            trial.thread[lane] = candidates.items[i];
            bool suits = layout_find(&layout, candidates.items[i]) < 0;
            FOR_EACH (Value *, load, loads)
                suits = suits && !has_conflict(unit, *load, &trial, lane + 1);
            layout = suits ? trial : layout;
        }
    }
    bits_merge(&candidates, others);
    layout_fill(&layout, unit->graph->thread_bits, &candidates);
    return layout;
}
