/* Builds loads and stores: an offset, and a mask that keeps it inside the tensor.
 *
 * The offset is multiplied out, and its terms are added from the outermost loop inward. So in
 * a[m, k] all but the loop's own `k` is one invariant sum, and an iteration of the loop costs one
 * addition for each row. The rearranging is exact, since integers wrap.
 *
 * Subscripts that are one for the whole block, such as a batch's, move the pointer instead, in 64
 * bits. Then only the slice that a block sees need be small enough for 32-bit offsets.
 *
 * A flat subscript is taken apart: a[m * K + k] of a tensor of M * K is a[m, k] of one of M by K.
 *
 * 4-bit elements are reached through their bytes: w[n, k] is bytes[n, k >> 1] >> (k & 1) * 4 & 15.
 * A store of them runs along an axis of half the length, which numbers the pairs.
 */
#include "generator/analysis/affine.h"
#include "generator/irgen/builder.h"

enum {
    RECENT_FIELDS = 8,
    RECENT_LOADS = 256 /* an older one is made again rather than looked for */
};

typedef struct Dimension {
    Value *subscript, *extent, *stride;
    Value *inside; /* NULL where that is just whether the subscript lies within the extent */
} Dimension;

typedef VEC(Dimension) Dimensions;

typedef struct Address {
    Builder *builder;
    Graph *graph;
    Affine terms;
    Value *offset, *mask, *start;
    Transfer transfer;
    ScalarType type; /* of what is moved */
    Value *halves;   /* the last subscript of 4-bit elements, which counts half bytes; else NULL */
    ValueMap *pairs; /* of a store of those: from the paired axis's position to each pair's first */
} Address;

/* ---- Flat subscripts ---- */

static bool is_at_most(Graph *graph, Value *value, Value *limit) {
    if (is_operation(value, OP_MIN) && value != limit)
        return is_at_most(graph, value->operands[0], limit) ||
               is_at_most(graph, value->operands[1], limit);
    return value == limit ||
           (known_non_negative(value) && known_non_negative(binary(graph, OP_SUB, limit, value)));
}

/* Whether an axis stays from 0 up to below a limit wherever it is present. What a load gives at an
 * absent position makes no difference. */
static bool stays_below(Graph *graph, const Binding *binding, Value *limit) {
    return known_non_negative(binding->origin) && known_non_negative(limit) &&
           is_at_most(graph, binding->high, limit);
}

/* Makes `outer` the rows of what it was, if it is rows times a pitch plus an axis that stays within
 * a row; and gives the columns. */
static bool split_dimension(Builder *builder, Dimension *outer, Dimension *inner) {
    Graph *graph = builder->graph;
    FOR_EACH (const Binding, binding, builder->bindings) {
        Affine rest = affine_of(graph, outer->subscript);
        if (is_constant(binding->index) || !affine_remove(graph, &rest, binding->index) ||
            !rest.count)
            continue;
        for (int i = -1; i < rest.count; i++) {
            Value *pitch = i < 0 ? binding->high : rest.items[i].coefficient;
            Value *rows = pitch->launch_invariant && stays_below(graph, binding, pitch)
                              ? exact_quotient(graph, outer->extent, pitch)
                              : NULL;
            if (!rows || !affine_divide(graph, &rest, pitch))
                continue;
            *inner = (Dimension){binding->index, pitch, outer->stride, NULL};
            *outer = (Dimension){affine_value(graph, rest), rows,
                                 binary(graph, OP_MUL, pitch, inner->stride), NULL};
            return true;
        }
    }
    return false;
}

/* Whether a row that lies outside the rows would also lie outside the flat tensor, and not wrap. */
static bool cannot_wrap(Builder *builder, const Dimension *rows, Value *pitch) {
    FOR_EACH (const Binding, binding, builder->bindings) {
        if (binding->index == rows->subscript && stays_below(builder->graph, binding, rows->extent))
            return true;
    }
    return known_non_negative(rows->extent) &&
           known_within(binary(builder->graph, OP_MUL, rows->subscript, pitch), INT64_MIN / 2,
                        INT64_MAX / 2);
}

static void add_dimensions(Builder *builder, Dimensions *all, Dimension flat) {
    Dimension rows = flat, columns[MOST_MAP_RANK];
    Value *pitch = integer(builder->graph, TYPE_I64, 1);
    int count = 0;
    while (rows.subscript->axes && count < COUNT_OF(columns) &&
           split_dimension(builder, &rows, &columns[count]))
        pitch = binary(builder->graph, OP_MUL, pitch, columns[count++].extent);
    bool splits = count && cannot_wrap(builder, &rows, pitch);
    VEC_PUSH(builder->graph->arena, all, splits ? rows : flat);
    while (splits && count--)
        VEC_PUSH(builder->graph->arena, all, columns[count]);
}

/* ---- Offsets and masks ---- */

/* `min(i, N - 1)`, made within an iteration of a range that ends at N and so shows that N is not 0.
 */
static bool is_clamped(const Builder *builder, const Value *subscript, Value *extent) {
    if (!is_operation(subscript, OP_MIN))
        return false;
    FOR_EACH (const Binding, binding, builder->bindings) {
        int side = subscript->operands[1] == binding->index;
        if (subscript->operands[side] == binding->index && known_non_negative(binding->index) &&
            known_less(binding->origin, extent))
            return subscript->operands[!side] == with_integer(builder->graph, OP_SUB, extent, 1);
    }
    return false;
}

Value *is_within(Graph *graph, Value *value, Value *extent) {
    if (known_non_negative(value))
        return binary(graph, OP_LT, value, extent);
    return binary(graph, OP_LT, cast(graph, TYPE_U64, value), cast(graph, TYPE_U64, extent));
}

static Value *in_bounds(const Address *address, Value *subscript, Value *extent) {
    Graph *graph = address->graph;
    FOR_EACH (const Binding, binding, address->builder->bindings) {
        if (binding->index == subscript && known_non_negative(binding->origin))
            return index_below(graph, binding, extent);
    }
    if (is_clamped(address->builder, subscript, extent))
        return boolean(graph, true);
    int64_t n;
    Value *digit = leading_digit(subscript, &n);
    if (digit && known_multiple(extent, n))
        return in_bounds(address, digit, with_integer(graph, OP_DIV, extent, n));
    if (subscript->kind == VALUE_FINAL && known_zero_or_below(subscript, extent)) {
        Value *has_any = binary(graph, OP_LT, integer(graph, TYPE_I64, 0), extent);
        return unit_guard(address->builder->unit, has_any) ? boolean(graph, true) : has_any;
    }
    return is_within(graph, subscript, extent);
}

/* Turns the last dimension of 4-bit elements into that of their bytes. */
static void count_in_bytes(Address *address, Dimension *last) {
    Graph *graph = address->graph;
    last->inside = in_bounds(address, last->subscript, last->extent);
    if (address->pairs) {
        last->subscript = substitute(graph, last->subscript, address->pairs);
        last->inside = substitute(graph, last->inside, address->pairs);
    }
    address->halves = last->subscript;
    last->subscript = with_integer(graph, OP_SHR, last->subscript, 1);
    last->extent = with_integer(graph, OP_CEIL_DIV, last->extent, 2);
}

static bool is_one_for_block(const Value *subscript) {
    for (const Region *region = subscript->scope; region; region = region->parent) {
        if (is_loop_body(region))
            return false;
    }
    return !subscript->axes && !subscript->launch_invariant;
}

/* The stride counts scalars. `bytes` is the size of one if the subscript may slice the tensor, else
 * 0. */
static void add_subscript(Address *address, Dimension dimension, int bytes) {
    Graph *graph = address->graph;
    Value *subscript = dimension.subscript, *stride = dimension.stride;
    ValueList *subscripts = &address->transfer.subscripts;
    if (bytes && subscripts->count < 32 && is_one_for_block(subscript)) {
        Value *moved = with_integer(graph, OP_MUL, binary(graph, OP_MUL, subscript, stride), bytes);
        address->start = binary(graph, OP_ADD, address->start, moved);
        address->transfer.sliced |= 1U << subscripts->count;
    } else {
        const Value *source = is_operation(subscript, OP_CAST) ? subscript->operands[0] : subscript;
        if (bytes && subscripts->count < 32 && source->kind == VALUE_LOAD &&
            !address->transfer.gathered)
            address->transfer.gathered = 1U << subscripts->count;
        affine_add(graph, &address->terms, subscript, stride);
    }
    VEC_PUSH(graph->arena, subscripts, subscript);
    address->mask = conjoin(graph, address->mask,
                            dimension.inside ? dimension.inside
                                             : in_bounds(address, subscript, dimension.extent));
    /* A load that ignores a subscript can leave the loop that shows the tensor not to be empty. */
    if (stride->known.high == 0 && known_non_negative(stride))
        address->mask =
            conjoin(graph, address->mask, binary(graph, OP_LT, stride, dimension.extent));
}

/* Only a tile with two axes gains by being seen as a box. */
static Dimensions build_dimensions(Builder *builder, const Access *access) {
    Dimensions written = {0}, split = {0};
    const Param *stored = access->tensor->packed ? access->tensor->packed : access->tensor;
    AxisSet axes = 0;
    for (int i = access->tensor->table != NULL; i < access->subscripts.count; i++) {
        Dimension dimension = {.subscript = build_expr(builder, access->subscripts.items[i])};
        dimension.extent = invariant_value(builder->unit, access->tensor->shape.items[i]);
        dimension.stride = invariant_value(builder->unit, stored->strides.items[i]);
        VEC_PUSH(builder->graph->arena, &written, dimension);
        axes |= dimension.subscript->axes;
    }
    if (count_ones(axes) < 2 || access->tensor->type.record || access->tensor->packed)
        return written;
    FOR_EACH (Dimension, dimension, written)
        add_dimensions(builder, &split, *dimension);
    return split;
}

Value *build_shared_tensor(Graph *graph, int64_t bytes) {
    Value *start = pinned_value(
        graph, (Value){VALUE_SHARED_TENSOR, TYPE_I32, .buffer = new_plain_buffer(graph, bytes)});
    refine_known(start, (Known){0, INT32_MAX, 0 - (uint64_t)VECTOR_BYTES});
    return start;
}

/* An entry outside its table is NULL. */
static Value *build_start(Builder *builder, const Param *tensor, const Expr *entry) {
    Access pointer = {tensor->table, {&entry, 1, 1}, .type = TYPE_U64};
    if (entry)
        return build_load(builder, &pointer);
    return param_value(builder->unit, tensor->table ? tensor->table : tensor);
}

Value *build_given(Builder *builder, const Param *tensor, const Expr *entry) {
    return with_integer(builder->graph, OP_NE, build_start(builder, tensor, entry), 0);
}

static Address build_address(Builder *builder, const Access *access, ValueMap *pairs) {
    Graph *graph = builder->graph;
    const Param *tensor = access->tensor;
    int bytes = type_bytes(access->type);
    Address address = {builder,
                       graph,
                       .mask = boolean(graph, true),
                       .transfer.tensor = tensor,
                       .type = type_is_coded(access->type) ? TYPE_U8 : access->type,
                       .pairs = pairs};
    Transfer *transfer = &address.transfer;
    const Expr *entry = tensor->table ? access->subscripts.items[0] : NULL;
    bool is_shared = tensor->kind == PARAM_SHARED;
    address.start = is_shared ? pointer_get(&builder->shared, tensor)
                              : cast(graph, TYPE_I64, build_start(builder, tensor, entry));
    if (entry || tensor->optional)
        address.mask = build_given(builder, tensor, entry);
    Dimensions dimensions = build_dimensions(builder, access);
    transfer->reshaped = dimensions.count + (entry != NULL) != tensor->shape.count;
    if (tensor->packed)
        count_in_bytes(&address, &VEC_LAST(dimensions));
    FOR_EACH (Dimension, dimension, dimensions) {
        VEC_PUSH(graph->arena, &transfer->shape, dimension->extent);
        VEC_PUSH(graph->arena, &transfer->strides, dimension->stride);
        dimension->stride =
            with_integer(graph, OP_MUL, dimension->stride, tensor->type.bytes / bytes);
        add_subscript(&address, *dimension,
                      is_shared || dimension == &VEC_LAST(dimensions) ? 0 : bytes);
    }
    if (tensor->type.record) {
        transfer->record_bounds = address.mask;
        transfer->field = integer(graph, TYPE_I64, access->field_offset / bytes);
    }
    FOR_EACH (const FieldIndex, index, access->field_indices) {
        Dimension field = {.subscript = build_expr(builder, index->index)};
        field.extent = integer(graph, TYPE_I64, index->extent);
        field.stride = integer(graph, TYPE_I64, index->stride_bytes / bytes);
        if (type_is_packed(access->type) && index == &VEC_LAST(access->field_indices))
            count_in_bytes(&address, &field);
        add_subscript(&address, field, 0);
        transfer->field = binary(graph, OP_ADD, transfer->field,
                                 binary(graph, OP_MUL, field.subscript, field.stride));
    }
    transfer->bounds = address.mask;
    address.offset = with_integer(graph, OP_ADD, affine_value(graph, address.terms),
                                  access->field_offset / bytes);
    return address;
}

static Transfer *new_transfer(const Address *address) {
    return arena_copy(address->graph->arena, &address->transfer, sizeof(Transfer));
}

/* ---- Loads and stores ---- */

static Value *pinned_load(Builder *builder, Value pattern) {
    Graph *graph = builder->graph;
    for (int i = builder->loaded.count - 1; i >= 0 && builder->loaded.count - i <= RECENT_LOADS;
         i--) {
        Value *load = builder->loaded.items[i];
        if (load->transfer->tensor == pattern.transfer->tensor && load->type == pattern.type &&
            load->operands[AT_OFFSET] == pattern.operands[AT_OFFSET] &&
            load->operands[AT_MASK] == pattern.operands[AT_MASK] &&
            load->operands[AT_START] == pattern.operands[AT_START] &&
            region_contains(load->scope, graph->current))
            return load;
    }
    Value *load = pinned_value(graph, pattern);
    VEC_PUSH(graph->arena, &builder->loaded, load);
    return load;
}

static Value *load_from(Address address, const Access *access) {
    Builder *builder = address.builder;
    Graph *graph = builder->graph;
    if (is_number(address.mask, 0))
        return integer(graph, address.type, 0);
    Value pattern = {VALUE_LOAD, address.type, .axes = address.offset->axes | address.mask->axes,
                     OPERANDS(address.offset, address.mask, boolean(graph, true), address.start)};
    if (pointer_get(&builder->written, alias_root(access->tensor))) {
        pattern.transfer = new_transfer(&address);
        return pinned_load(builder, pattern);
    }
    pattern.axes = 0;
    const void *key[] = {access->tensor, address.offset, address.mask, address.start};
    pattern.transfer = map_get_bytes(&builder->transfers, (const void *)key, sizeof key);
    if (!pattern.transfer) {
        pattern.transfer = new_transfer(&address);
        map_put_bytes(&builder->transfers, (const void *)key, sizeof key, pattern.transfer);
    }
    Value *load = pure_value(graph, pattern);
    if (address.transfer.field && address.mask != address.transfer.record_bounds &&
        known_within(address.transfer.field, 0,
                     access->tensor->type.bytes / type_bytes(access->type) - 1))
        VEC_PUSH(graph->arena, &builder->within_records, load);
    return load;
}

Value *build_load(Builder *builder, const Access *access) {
    Graph *graph = builder->graph;
    Address address = build_address(builder, access, NULL);
    Value *loaded = load_from(address, access);
    if (access->type == TYPE_E8M0) /* which has no code for the 0 outside */
        return where(graph, address.mask, decode(graph, TYPE_E8M0, loaded),
                     real(graph, TYPE_BF16, 0));
    if (!address.halves)
        return loaded;
    Value *shift = with_integer(graph, OP_MUL, with_integer(graph, OP_AND, address.halves, 1), 4);
    loaded = binary(graph, OP_SHR, cast(graph, TYPE_I32, loaded), shift);
    return decode(graph, access->type, with_integer(graph, OP_AND, loaded, 15));
}

Value *unmask_fields(Builder *builder, Value *value, Value *condition, bool truth) {
    Graph *graph = builder->graph;
    const ValueList *loads = &builder->within_records;
    ValueMap unmasked = {.arena = graph->arena};
    for (int i = loads->count - 1; i >= 0 && loads->count - i <= RECENT_FIELDS; i--) {
        Value *load = loads->items[i], *bounds = load->transfer->record_bounds, *mask = bounds;
        ValueList conjuncts = list_conjuncts(graph, load->operands[AT_MASK]);
        FOR_EACH (Value *, conjunct, conjuncts) {
            if (!follows_from(graph, *conjunct, condition, truth))
                mask = conjoin(graph, mask, *conjunct);
        }
        if (mask != bounds)
            continue;
        Value *operands[] = {load->operands[AT_OFFSET], bounds, load->operands[AT_WIDE],
                             load->operands[AT_START]};
        value_map_set(&unmasked, load, rebuild(graph, load, operands));
    }
    return unmasked.count ? substitute(graph, value, &unmasked) : value;
}

static void forget_loads(Builder *builder, const Param *tensor) {
    int kept = 0;
    for (int i = 0; i < builder->loaded.count; i++) {
        Value *load = builder->loaded.items[i];
        if (builder->loaded.count - i <= RECENT_LOADS &&
            alias_root(load->transfer->tensor) != alias_root(tensor))
            builder->loaded.items[kept++] = load;
    }
    builder->loaded.count = kept;
}

Value *build_mask(Builder *builder, const Statement *statement, AxisSet *axes) {
    Graph *graph = builder->graph;
    Value *mask =
        statement->condition ? build_expr(builder, statement->condition) : boolean(graph, true);
    FOR_EACH (const Axis *const, axis, statement->varies) {
        const Binding *binding = find_binding(builder, *axis);
        *axes |= binding->tile;
        mask = conjoin(graph, mask, binding->present);
    }
    return mask;
}

/* The bytes of a store of 4-bit codes, whose address and mask are those of the even positions.
 * Where the range ends at an odd one, the last byte keeps its upper half. */
static Value *pack_pairs(const Statement *statement, const Address *address, Value *codes,
                         Value *mask) {
    Graph *graph = address->graph;
    const Binding *binding = find_binding(address->builder, statement->paired);
    Value *even = value_map_get(address->pairs, binding->offset),
          *odd = with_integer(graph, OP_ADD, even, 1);
    Value *low = build_every_other(graph, codes, binding->tile, even);
    Value *high = build_every_other(graph, codes, binding->tile, odd);
    Value *length = binary(graph, OP_SUB, binding->high, binding->origin);
    if (!known_multiple(length, 2) && !is_number(binding->present, 1)) {
        ValueMap to_odd = {.arena = graph->arena};
        value_map_set(&to_odd, binding->offset, odd);
        Value *is_whole = substitute(graph, binding->present, &to_odd);
        Address cut = *address;
        cut.mask = conjoin(graph, mask, unary(graph, OP_NOT, is_whole));
        Value *kept = cast(graph, TYPE_I32, load_from(cut, statement->access));
        high = where(graph, is_whole, high, with_integer(graph, OP_SHR, kept, 4));
    }
    return binary(graph, OP_OR, low, with_integer(graph, OP_SHL, high, 4));
}

Value *build_store(Builder *builder, const Statement *statement) {
    Graph *graph = builder->graph;
    const Access *access = statement->access;
    Value *value = build_expr(builder, statement->value);
    const Binding *paired = statement->paired ? find_binding(builder, statement->paired) : NULL;
    AxisSet axes = 0, whole = paired ? paired->tile : 0,
            half = paired ? half_axis(builder, paired) : 0;
    ValueMap pairs = {.arena = graph->arena};
    if (paired)
        value_map_set(&pairs, paired->offset,
                      half ? with_integer(graph, OP_MUL, iota_along(graph, TYPE_I64, half), 2)
                           : integer(graph, TYPE_I64, 0));
    Address address = build_address(builder, access, whole ? &pairs : NULL);
    Value *mask = build_mask(builder, statement, &axes);
    mask = conjoin(graph, address.mask, whole ? substitute(graph, mask, &pairs) : mask);
    if (is_number(mask, 0))
        return integer(graph, address.type, 0);
    if (type_is_coded(access->type))
        value = encode(graph, access->type, value);
    value = cast(graph, address.type, whole ? pack_pairs(statement, &address, value, mask) : value);
    axes = (axes & ~whole) | half | value->axes | address.offset->axes | mask->axes;
    check_tile_size(builder, axes, &statement->location);
    address.transfer.operation = statement->operation;
    ValueKind kind = statement->kind == STATEMENT_STORE ? VALUE_STORE
                     : statement->local                 ? VALUE_ATOMIC_FETCH
                                                        : VALUE_ATOMIC;
    Value *op = pinned_value(
        graph, (Value){kind, address.type, .axes = axes, .transfer = new_transfer(&address),
                       OPERANDS(address.offset, mask, boolean(graph, true), address.start, value)});
    forget_loads(builder, access->tensor);
    return op;
}
