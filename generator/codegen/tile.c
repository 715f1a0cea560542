/* Spells a pure tile out as one value for each register.
 *
 * An index is the thread's share of its bits plus a constant for each register, and the simplifier
 * keeps that constant outermost. So 32 addresses or masks cost little more than one. */
#include "generator/codegen/lowerer.h"

#include <assert.h>

enum { MOST_REGISTER_BITS = 16, MANY_COMPARISONS = 12 };

/* A tile, made in a region of the thread graph for one layout. */
typedef struct Lowered {
    struct Lowered *next;
    Layout layout;
    const Region *region;
    const Tile *tile;
    const Value *renewed; /* the lowerer's, at the time */
} Lowered;

Tile *new_tile(Lowerer *lowerer, const Value *value, const Layout *layout, AxisSet axes) {
    Tile *tile = NEW(lowerer->graph->arena, Tile);
    if (axes)
        tile->registers = register_bits(lowerer->axes, layout, axes);
    if (tile->registers.count > MOST_REGISTER_BITS)
        unit_fail(lowerer->unit, value->location, "use smaller tiles or more warps",
                  "each thread would hold 2^%d elements of this value; the most is 2^%d",
                  tile->registers.count, MOST_REGISTER_BITS);
    tile->elements = NEW_ARRAY(lowerer->graph->arena, Value *, tile_size(tile));
    return tile;
}

Value *map_bits(Graph *graph, Value *number, int count, const uint32_t *images) {
    Value *result = integer(graph, TYPE_I32, 0);
    for (int shift = 1 - count; shift < 31; shift++) {
        int64_t mask = 0; /* the bits that move by this much */
        for (int i = shift < 0 ? -shift : 0; i < count && i + shift < 31; i++)
            mask |= (int64_t)(images[i] >> (i + shift) & 1) << i;
        if (!mask)
            continue;
        Value *moved =
            shift < 0
                ? with_integer(graph, OP_AND, with_integer(graph, OP_SHR, number, -shift),
                               mask >> -shift)
                : with_integer(graph, OP_SHL, with_integer(graph, OP_AND, number, mask), shift);
        result = binary(graph, OP_XOR, result, moved);
    }
    return result;
}

Value *map_thread_bits(Lowerer *lowerer, Value *thread, const uint32_t images[MAX_THREAD_BITS]) {
    return map_bits(lowerer->graph, thread, lowerer->unit->graph->thread_bits, images);
}

Value *thread_bits_clear(Lowerer *lowerer, unsigned mask) {
    return with_integer(lowerer->graph, OP_EQ,
                        with_integer(lowerer->graph, OP_AND, lowerer->thread, mask), 0);
}

Value *is_first_copy(Lowerer *lowerer, const Layout *layout, AxisSet axes) {
    return thread_bits_clear(lowerer, ((1U << lowerer->unit->graph->thread_bits) - 1) &
                                          ~layout_thread_mask(layout, axes));
}

static void lower_iota(Lowerer *lowerer, const Value *iota, const Layout *layout, Tile *tile) {
    uint32_t images[MAX_THREAD_BITS] = {0};
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        images[i] =
            bit_is_in(layout->thread[i], iota->axes) ? 1U << bit_index(layout->thread[i]) : 0;
    Value *own = cast(lowerer->graph, iota->type,
                      map_thread_bits(lowerer, thread_for_indices(lowerer), images));
    Bits all = axis_bits(lowerer->axes, iota->axes);
    Renumbering positions = renumbering(&tile->registers, &all);
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = with_integer(lowerer->graph, OP_ADD, own, renumber(&positions, i));
}

static Value *lower_invariant(Lowerer *lowerer, Value *value) {
    Graph *graph = lowerer->graph;
    if (is_constant(value))
        return constant_value(graph, value->type, value->constant);
    if (value->type == TYPE_BOOL)
        return with_integer(
            graph, OP_NE, lower_invariant(lowerer, cast(lowerer->unit->graph, TYPE_U32, value)), 0);
    Value *argument = pure_value(graph, (Value){VALUE_ARGUMENT, value->type, .argument = value});
    refine_known(argument, value->known);
    return argument;
}

/* Widens x + c as x, then c, so that the registers of a 64-bit index still share all but a
 * constant. */
static Value *widen_index(Graph *graph, Value *index) {
    int64_t constant;
    Value *shared = split_constant(graph, index, &constant);
    if (!known_within(shared, INT32_MIN - constant, INT32_MAX - constant))
        return cast(graph, TYPE_I64, index);
    return with_integer(graph, OP_ADD, cast(graph, TYPE_I64, shared), constant);
}

static int count_changes(const Tile *tile) {
    int count = 0;
    for (uint32_t i = 1; i < tile_size(tile); i++)
        count += tile->elements[i] != tile->elements[i - 1];
    return count;
}

/* Turns each x + c < y, whose sum is not negative, into c < y - x, if there are many. They then
 * share one difference, rather than each keeping its own sum in a register. */
static void compare_with_constants(Graph *graph, Tile *mask) {
    int count = count_changes(mask);
    for (uint32_t i = 0; count >= MANY_COMPARISONS && i < tile_size(mask); i++) {
        if (!is_operation(mask->elements[i], OP_LT))
            continue;
        int64_t constant;
        Value *x = split_constant(graph, mask->elements[i]->operands[0], &constant),
              *y = mask->elements[i]->operands[1];
        if (constant > 0 && !is_constant(x) && !is_constant(y) && known_non_negative(x))
            mask->elements[i] = binary(graph, OP_LT, integer(graph, TYPE_I32, constant),
                                       binary(graph, OP_SUB, with_integer(graph, OP_MAX, y, 0), x));
    }
}

static void lower_operation(Lowerer *lowerer, const Value *value, const Layout *layout,
                            Tile *tile) {
    Value **inputs[4], *operands[4] = {0};
    bool widens = is_operation(value, OP_CAST) && value->type == TYPE_I64 &&
                  value->operands[0]->type == TYPE_I32;
    bool is_index_test = is_operation(value, OP_LT) && type_is_signed(value->operands[0]->type);
    for (int i = 0; i < value->count; i++)
        inputs[i] = lower_over(lowerer, value->operands[i], layout, &tile->registers);
    for (uint32_t element = 0; element < tile_size(tile); element++) {
        for (int i = 0; i < value->count; i++)
            operands[i] = inputs[i][element];
        /* The tile graph knows more of a limit: that a tile's first position is within it. */
        if (is_index_test && known_less(operands[0], value->operands[1]))
            tile->elements[element] = boolean(lowerer->graph, true);
        else if (widens)
            tile->elements[element] = widen_index(lowerer->graph, operands[0]);
        else
            tile->elements[element] =
                operate(lowerer->graph, value->operation, value->type, operands);
    }
    for (uint32_t i = 0; i < tile_size(tile) && value->type == TYPE_F32 &&
                         works_in_pairs(lowerer, tile->registers.count);
         i += 2)
        pair_up(lowerer, &tile->elements[i], &tile->elements[i + 1]);
    if (is_operation(value, OP_LT) && value->operands[0]->type == TYPE_I32 &&
        known_non_negative(value->operands[0]))
        compare_with_constants(lowerer->graph, tile);
}

/* The conditions that all of a thread's registers share go first, so that they are combined once.
 */
static void lower_mask(Lowerer *lowerer, Value *mask, const Layout *layout, Tile *tile) {
    ValueList conjuncts = list_conjuncts(lowerer->unit->graph, mask);
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = boolean(lowerer->graph, true);
    for (int shared = 1; shared >= 0; shared--) {
        FOR_EACH (Value *, conjunct, conjuncts) {
            if ((count_changes(lower_value(lowerer, *conjunct, layout)) == 0) != shared)
                continue;
            Value **own = lower_over(lowerer, *conjunct, layout, &tile->registers);
            for (uint32_t i = 0; i < tile_size(tile); i++)
                tile->elements[i] = binary(lowerer->graph, OP_AND, tile->elements[i], own[i]);
        }
    }
}

static const Tile *lower_pure(Lowerer *lowerer, Value *value, const Layout *layout) {
    if (value->kind == VALUE_LOAD)
        return lower_load(lowerer, value, layout);
    if (value->kind == VALUE_POSITION)
        return lower_value(lowerer, value->operands[0], layout);
    Tile *tile = new_tile(lowerer, value, layout, value->axes);
    if (value->launch_invariant || value->kind == VALUE_ARGUMENT) {
        tile->elements[0] =
            lower_invariant(lowerer, value->launch_invariant ? value : value->argument);
    } else if (value->kind == VALUE_SPECIAL) {
        tile->elements[0] = special(lowerer->graph, value->text, value->known.high);
        refine_known(tile->elements[0], value->known);
    } else if (value->kind == VALUE_LOOKUP) {
        lower_lookup(lowerer, value, layout, tile);
    } else if (value->kind == VALUE_IOTA) {
        lower_iota(lowerer, value, layout, tile);
    } else if (is_operation(value, OP_AND) && value->type == TYPE_BOOL && value->axes) {
        lower_mask(lowerer, value, layout, tile);
    } else {
        assert(value->kind == VALUE_OPERATION);
        lower_operation(lowerer, value, layout, tile);
    }
    return tile;
}

static void record(Lowerer *lowerer, const Value *value, const Layout *layout, const Tile *tile) {
    Lowered *lowered = NEW(lowerer->graph->arena, Lowered);
    Lowered *older = value_map_get(&lowerer->lowered, value);
    while (older && !region_contains(older->region, lowerer->graph->current))
        older = older->next;
    *lowered = (Lowered){older, *layout, lowerer->graph->current, tile, lowerer->renewed};
    value_map_set(&lowerer->lowered, value, lowered);
}

static const Layout everywhere = {{0}};

void define_tile(Lowerer *lowerer, const Value *value, const Tile *tile) {
    record(lowerer, value, value->layout ? value->layout : &everywhere, tile);
}

void define_scalar(Lowerer *lowerer, const Value *value, Value *scalar) {
    Tile *tile = new_tile(lowerer, value, NULL, 0);
    tile->elements[0] = scalar;
    define_tile(lowerer, value, tile);
}

const Tile *lower_value(Lowerer *lowerer, Value *value, const Layout *layout) {
    const Lowered *lowered = value_map_get(&lowerer->lowered, value);
    if (!value->axes)
        layout = &everywhere;
    if (value->pinned) {
        assert(lowered && layouts_agree(&lowered->layout, layout, value->axes));
        return lowered->tile;
    }
    bool is_index = value->axes && !type_is_float(value->type) && value->kind != VALUE_LOAD;
    for (; lowered; lowered = lowered->next) {
        if (layouts_agree(&lowered->layout, layout, value->axes) &&
            (!is_index || lowered->renewed == lowerer->renewed) &&
            region_contains(lowered->region, lowerer->graph->current))
            return lowered->tile;
    }
    const Tile *tile = lower_pure(lowerer, value, layout);
    record(lowerer, value, layout, tile);
    return tile;
}

Value *lower_scalar(Lowerer *lowerer, Value *value) {
    return lower_value(lowerer, value, &everywhere)->elements[0];
}

Value **lower_over(Lowerer *lowerer, Value *value, const Layout *layout, const Bits *registers) {
    const Tile *tile = lower_value(lowerer, value, layout);
    if (tile->registers.count == registers->count && bits_start_with(&tile->registers, registers))
        return tile->elements;
    Renumbering map = renumbering(registers, &tile->registers);
    Value **elements = NEW_ARRAY(lowerer->graph->arena, Value *, 1U << registers->count);
    for (uint32_t i = 0; i < 1U << registers->count; i++)
        elements[i] = tile->elements[renumber(&map, i)];
    return elements;
}

Tile *lower_copy_of(Lowerer *lowerer, const Value *shape, Value *value, const Layout *layout) {
    Tile *tile = new_tile(lowerer, shape, layout, shape->axes);
    memcpy((void *)tile->elements,
           (const void *)lower_over(lowerer, value, layout, &tile->registers),
           sizeof(Value *) * tile_size(tile));
    return tile;
}
