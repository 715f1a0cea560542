/* Binds the spec's axes to values. */
#include "generator/irgen/builder.h"

/* Whether high - low is known to be at most `length`. */
static bool spans_at_most(Graph *graph, Value *low, Value *high, int64_t length) {
    if (is_operation(high, OP_MIN))
        return spans_at_most(graph, low, high->operands[0], length) ||
               spans_at_most(graph, low, high->operands[1], length);
    /* The difference itself says nothing where it might wrap below. */
    int64_t most;
    return binary(graph, OP_SUB, high, low)->known.high <= length ||
           (!__builtin_sub_overflow(high->known.high, low->known.low, &most) && most <= length);
}

/* An end that might wrap costs in every mask. A fast entry can often rule that out, with guards on
 * the launch-invariant parts. */
static void bound_end(Unit *unit, Value *end, int depth) {
    enum { DEEPEST = 6 };
    if (end->launch_invariant) {
        unit_guard_range(unit, end, -INDEX_LIMIT, INDEX_LIMIT);
    } else if (end->kind == VALUE_OPERATION && end->operands[0]->type == TYPE_I64 &&
               depth < DEEPEST && !known_within(end, INT64_MIN / 2, INT64_MAX / 2)) {
        for (int i = 0; i < end->count; i++)
            bound_end(unit, end->operands[i], depth + 1);
        refine_known(end, infer_known(unit->graph, end));
    }
}

static Range range_between(Builder *builder, const Axis *axis, Value *low, Value *high) {
    Range range = {low, high, .step = axis->tile ? axis->tile : 1};
    range.step *= axis->run ? builder->graph->cluster : 1;
    bound_end(builder->unit, low, 0);
    bound_end(builder->unit, high, 0);
    range.single = spans_at_most(builder->graph, range.low, range.high, range.step);
    return range;
}

Range build_range(Builder *builder, const Axis *axis) {
    Value *low = build_expr(builder, axis->low);
    return range_between(builder, axis, low, build_expr(builder, axis->high));
}

/* The launcher works out the ends of the grid's axes, whatever they are made with. */
Range build_grid_range(Builder *builder, const Axis *axis) {
    Value *low = invariant_value(builder->unit, axis->low);
    return range_between(builder, axis, low, invariant_value(builder->unit, axis->high));
}

Value *count_steps(Graph *graph, Range range) {
    /* The launcher refuses arithmetic that overflows. So far from 0, it gets only that of the
     * spec's own ends, and of their difference. */
    bool is_near = is_constant(range.low) || known_within(range.low, INT64_MIN / 2, INT64_MAX / 2);
    Value *length =
        is_near ? binary(graph, OP_SUB, binary(graph, OP_MAX, range.high, range.low), range.low)
                : where(graph, binary(graph, OP_LT, range.low, range.high),
                        binary(graph, OP_SUB, range.high, range.low), integer(graph, TYPE_I64, 0));
    if (length->launch_invariant)
        refine_known(length, (Known){0, INT64_MAX, UINT64_MAX});
    return with_integer(graph, OP_CEIL_DIV, length, range.step);
}

const Binding *find_binding(const Builder *builder, const Axis *axis) {
    for (int i = builder->bindings.count - 1; i >= 0; i--) {
        if (builder->bindings.items[i].axis == axis)
            return &builder->bindings.items[i];
    }
    return NULL;
}

/* Axes that walk one range, one after the other, share a tile axis. Then what they load is the same
 * value, and what they reduce to has the same layout. */
static int choose_tile_axis(Builder *builder, const Axis *axis, Range range) {
    AxisTable *table = &builder->graph->axes;
    AxisSet in_scope = 0;
    int bits = log2_of((uint64_t)axis->tile);
    FOR_EACH (Binding, binding, builder->bindings)
        in_scope |= binding->tile;
    for (int i = 0; i < table->count; i++) {
        const Range *first = &builder->tile_ranges[i];
        bool alike = first->low == range.low && first->high == range.high;
        if (!(in_scope & only_axis(i)) && first->step == range.step && table->bits[i] == bits &&
            (alike || table->count == MOST_TILE_AXES)) {
            table->lengths[i] = alike ? table->lengths[i] : 0;
            return i;
        }
    }
    if (table->count == MOST_TILE_AXES)
        unit_fail(builder->unit, &axis->location, NULL, "a pass may have at most %d tile axes",
                  MOST_TILE_AXES);
    builder->tile_ranges[table->count] = range;
    if (!axis->run && is_number(range.low, 0) && is_constant(range.high) &&
        known_within(range.high, 1, range.step))
        table->lengths[table->count] = range.high->constant.integer;
    return add_axis(table, axis->name, bits);
}

AxisSet half_axis(Builder *builder, const Binding *binding) {
    AxisTable *table = &builder->graph->axes;
    int whole = log2_of(binding->tile);
    if (builder->halves[whole] || table->bits[whole] == 1)
        return builder->halves[whole];
    if (table->count == MOST_TILE_AXES)
        unit_fail(builder->unit, &binding->axis->location, NULL,
                  "a pass may have at most %d tile axes", MOST_TILE_AXES);
    const char *name = string_format(builder->graph->arena, "%s_pair", table->names[whole]);
    return builder->halves[whole] = only_axis(add_axis(table, name, table->bits[whole] - 1));
}

/* high - low. Where that might wrap, it is cut to lie from 0 to `most`. */
static Value *distance(Graph *graph, Value *low, Value *high, int64_t most) {
    int64_t unused;
    Value *difference = binary(graph, OP_SUB, high, low);
    if ((known_less(low, high) ||
         !__builtin_sub_overflow(high->known.low, low->known.high, &unused)) &&
        !__builtin_sub_overflow(high->known.high, low->known.low, &unused))
        return difference;
    Value *cut = with_integer(graph, OP_MIN, cast(graph, TYPE_U64, difference), most);
    refine_known(cut, (Known){0, most, UINT64_MAX});
    return where(graph, binary(graph, OP_LT, low, high), cast(graph, TYPE_I64, cut),
                 integer(graph, TYPE_I64, 0));
}

Value *index_below(Graph *graph, const Binding *binding, Value *limit) {
    int64_t tile = binding->offset->known.high + 1;
    if (!binding->tile)
        return binary(graph, OP_LT, binding->origin, limit);
    for (int side = 0; side < 2 && is_operation(limit, OP_MIN); side++) {
        /* A range that is cut to one tile, as in start..min(start + 64, end). */
        Value *length = binary(graph, OP_SUB, limit->operands[side], binding->origin);
        if (is_constant(length) && length->constant.integer >= tile &&
            known_within(binding->origin, INT64_MIN / 2, INT64_MAX / 2) &&
            known_within(length, 0, INT32_MAX))
            return index_below(graph, binding, limit->operands[!side]);
    }
    if (known_less(binding->origin, limit) && known_multiple(binding->origin, tile) &&
        known_multiple(limit, tile))
        return boolean(graph, true);
    return binary(graph, OP_LT, binding->offset, distance(graph, binding->origin, limit, tile));
}

/* Where a position of this block's tile lies in the cluster's. */
static Value *offset_in_cluster(const Builder *builder, const Axis *axis, Value *offset) {
    Graph *graph = builder->graph;
    Value *rank = find_binding(builder, builder->unit->pass->cluster_axis)->index;
    Value *rounds = with_integer(graph, OP_DIV, offset, axis->run);
    Value *start = with_integer(graph, OP_MUL, rounds, axis->run * graph->cluster);
    start = binary(graph, OP_ADD, start, with_integer(graph, OP_MOD, offset, axis->run));
    return binary(graph, OP_ADD, start, with_integer(graph, OP_MUL, rank, axis->run));
}

Binding bind_axis(Builder *builder, const Axis *axis, Range range, Value *origin) {
    Graph *graph = builder->graph;
    Binding binding = {axis, .origin = origin, .high = range.high,
                       .offset = integer(graph, TYPE_I64, 0)};
    if (range.step > 1) {
        binding.tile = only_axis(choose_tile_axis(builder, axis, range));
        check_tile_size(builder, binding.tile, &axis->location);
        binding.offset = iota_along(graph, TYPE_I64, binding.tile);
    }
    if (axis->run)
        binding.offset = offset_in_cluster(builder, axis, binding.offset);
    binding.index = binary(graph, OP_ADD, origin, binding.offset);
    binding.present = index_below(graph, &binding, range.high);
    VEC_PUSH(graph->arena, &builder->bindings, binding);
    return binding;
}

Binding bind_step(Builder *builder, const Axis *axis, Range range, Value *step) {
    Graph *graph = builder->graph;
    Value *origin = binary(graph, OP_ADD, range.low, with_integer(graph, OP_MUL, step, range.step));
    return bind_axis(builder, axis, range,
                     range.single ? range.low : position(graph, origin, range.low, range.high));
}
