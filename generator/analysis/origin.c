#include "generator/analysis/origin.h"

#include "generator/analysis/coalesce.h"

/* More elements weigh more; then what cannot be loaded again; then wider elements. */
static int weight(const Graph *graph, const Value *origin) {
    if (!origin)
        return -1;
    return count_axis_bits(&graph->axes, origin->axes) * 32 + (origin->kind != VALUE_LOAD) * 16 +
           (origin->kind == VALUE_LOAD && repeats_much(origin) ? 0 : type_bytes(origin->type));
}

Origin find_origin(Graph *graph, ValueMap *memo, const Value *value) {
    if (!value->axes)
        return (Origin){0};
    if (value->kind == VALUE_FINAL)
        return find_origin(graph, memo, value->operands[0]);
    if (value->kind == VALUE_LOAD) {
        Origin origin = {value, .with_load = true};
        origin.loaded[log2_of((uint64_t)type_bytes(value->type))] =
            repeats_much(value) ? 0 : value->axes;
        return origin;
    }
    if (value->pinned)
        return (Origin){.value = value->layout ? value : NULL};
    Origin *best = value_map_get(memo, value);
    if (best)
        return *best;
    best = NEW(graph->arena, Origin);
    for (int i = 0; i < value->count; i++) {
        Origin origin = find_origin(graph, memo, value->operands[i]);
        bool alike = origin.value && best->value && origin.value->axes == best->value->axes;
        bool with_load = alike && (origin.with_load || best->with_load);
        if (weight(graph, origin.value) > weight(graph, best->value))
            best->value = origin.value, best->with_load = origin.with_load;
        best->with_load |= with_load;
        for (int size = 0; size < COUNT_OF(origin.loaded); size++)
            best->loaded[size] |= origin.loaded[size];
    }
    value_map_set(memo, value, best);
    return *best;
}

/* The bytes of the widest element that is loaded along the origin's own vectors. */
static int widest_beside(Unit *unit, const Origin *origin) {
    Bit minor = bits_by_stride(unit, origin->value).items[0];
    int size = COUNT_OF(origin->loaded) - 1;
    while (size > 0 && !bit_is_in(minor, origin->loaded[size]))
        size--;
    return 1 << size;
}

Layout layout_from_origin(Unit *unit, Origin origin, AxisSet axes) {
    const Value *value = origin.value;
    Layout layout = {{0}};
    if (value)
        layout = value->layout ? layout_restrict(value->layout, value->axes)
                               : coalesced_beside(unit, value, widest_beside(unit, &origin));
    Bits others = axis_bits(&unit->graph->axes, axes & ~(value ? value->axes : 0));
    layout_fill(&layout, unit->graph->thread_bits, &others);
    return layout;
}
