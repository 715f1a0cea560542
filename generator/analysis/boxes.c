#include "generator/analysis/boxes.h"

#include "generator/analysis/affine.h"

enum { LONGEST_SIDE_BITS = 8, MOST_PAGE_BITS = 4 /* that number the pages of a tile */ };

static const char *const NOT_ALIGNED = "its rows are not known to start on 16-byte boundaries";
static const char *const GATHERED =
    "it is gathered: each tile axis must walk one subscript, an element at a time";

static bool need(Graph *graph, BoxAccess *found, Value *condition) {
    VEC_PUSH(graph->arena, &found->needs, condition);
    return condition->launch_invariant && !is_number(condition, 0);
}

static bool need_positive(Graph *graph, BoxAccess *found, Value *value) {
    return need(graph, found, binary(graph, OP_LT, integer(graph, TYPE_I64, 0), value)) &&
           need(graph, found, with_integer(graph, OP_LE, value, INDEX_LIMIT));
}

/* ---- Pages ---- */

/* The tile's positions along its outer axis, as the page that each is on and its row there. */
typedef struct Pages {
    Value *page, *row;
    int bits; /* of a row */
} Pages;

/* `row` is NULL unless a subscript takes a remainder of the axis, by whole swizzle atoms. */
static Pages find_pages(Graph *graph, const Transfer *transfer, AxisSet outer) {
    int all = count_axis_bits(&graph->axes, outer);
    ValueList parts = count_ones(outer) == 1 ? reachable_values(graph, transfer->subscripts.items,
                                                                transfer->subscripts.count)
                                             : (ValueList){0};
    FOR_EACH (Value *, item, parts) {
        Value *row = *item;
        if (!is_operation(row, OP_AND) || row->axes != outer ||
            row->operands[0]->kind != VALUE_IOTA || !is_constant(row->operands[1]) ||
            !is_power_of_two(row->operands[1]->constant.integer + 1))
            continue;
        int bits = log2_of((uint64_t)row->operands[1]->constant.integer + 1);
        if (bits >= SWIZZLE_ROW_BITS && bits < all && all - bits <= MOST_PAGE_BITS)
            return (Pages){with_integer(graph, OP_SHR, row->operands[0], bits), row, bits};
    }
    return (Pages){0};
}

/* What a subscript is on one page: with no row if it walks the rows, which `walks` then tells. */
static Value *on_page(Graph *graph, const Pages *pages, Value *subscript, int page, bool *walks) {
    Affine sum = affine_of(graph, subscript);
    *walks = affine_remove(graph, &sum, pages->row);
    ValueMap chosen = {.arena = graph->arena};
    value_map_set(&chosen, pages->page, integer(graph, TYPE_I64, page));
    return substitute(graph, *walks ? affine_value(graph, sum) : subscript, &chosen);
}

/* ---- Dimensions ---- */

/* Coordinates have 32 bits. One that is far outside the tensor need only stay outside it. */
static Value *as_coordinate(Graph *graph, Value *index) {
    index =
        with_integer(graph, OP_MIN, with_integer(graph, OP_MAX, index, -INDEX_LIMIT), INDEX_LIMIT);
    return cast(graph, TYPE_I32, index);
}

/* Takes the next dimension of the map. */
static const char *add_dimension(Graph *graph, BoxAccess *found, int dimension) {
    const Transfer *transfer = found->access->transfer;
    found->dimensions[found->rank++] = dimension;
    Value *stride = transfer->strides.items[dimension];
    if (!need_positive(graph, found, transfer->shape.items[dimension]))
        return "the tensor is empty, or too long";
    if (found->rank == 1)
        return known_within(stride, 1, 1) ? NULL
                                          : "its stride along the tile is not the constant 1";
    Value *rest =
        with_integer(graph, OP_MOD, stride, VECTOR_BYTES / type_bytes(found->access->type));
    bool aligned = need_positive(graph, found, stride) &&
                   need(graph, found, with_integer(graph, OP_EQ, rest, 0));
    return aligned ? NULL : NOT_ALIGNED;
}

/* The first of a tile's positions in one dimension, on a page if it has those; or NULL. `side` gets
 * 0 or 1 if the tile's inner or outer side walks that dimension, and otherwise 2. */
static Value *find_start(Graph *graph, const AxisSet *sides, const Pages *pages, Value *subscript,
                         int page, int *side) {
    *side = subscript->axes == sides[0] ? 0 : subscript->axes == sides[1] ? 1 : 2;
    if (*side == 1 && pages->row) {
        bool walks;
        subscript = on_page(graph, pages, subscript, page, &walks);
        *side = walks ? 1 : 2;
    } else if (*side < 2) {
        return tile_origin(graph, subscript, sides[*side]);
    }
    return subscript->axes ? NULL : subscript;
}

/* Orders the dimensions: that of each side, and then those in which a box has one place. */
static const char *find_corners(Graph *graph, BoxAccess *found, const AxisSet *sides) {
    const ValueList *subscripts = &found->access->transfer->subscripts;
    Pages pages = find_pages(graph, found->access->transfer, sides[1]);
    int walked[MOST_MAP_RANK];
    for (int i = 0; i < subscripts->count; i++) {
        if (!find_start(graph, sides, &pages, subscripts->items[i], 0, &walked[i]))
            return GATHERED;
    }
    for (int side = 0; side <= 2; side++) {
        for (int i = subscripts->count - 1; i >= 0; i--) {
            const char *reason = walked[i] == side ? add_dimension(graph, found, i) : NULL;
            if (reason)
                return reason;
        }
        if (side < 2 && found->rank != side + 1)
            return GATHERED;
        if (side < 2)
            found->sides[side] =
                index_bits(graph, subscripts->items[found->dimensions[side]], sides[side]);
    }
    found->page_bits = pages.row ? found->sides[1].count - pages.bits : 0;
    for (int page = 0; page < 1 << found->page_bits; page++) {
        for (int i = 0, side; i < found->rank; i++) {
            Value *start = find_start(graph, sides, &pages, subscripts->items[found->dimensions[i]],
                                      page, &side);
            if (!start)
                return GATHERED;
            start = as_coordinate(graph, start);
            VEC_PUSH(graph->arena, &found->corners, start);
        }
    }
    return NULL;
}

/* ---- Masks ---- */

/* A load that was made again for a layout has a transfer of its own, and another place among the
 * operands of a sum. */
static bool are_alike(const Value *a, const Value *b) {
    if (a == b || a->kind != b->kind || a->type != b->type || a->operation != b->operation ||
        a->axes != b->axes || !a->axes || !a->count || a->pinned || b->pinned ||
        a->kind == VALUE_LOOKUP)
        return a == b;
    if (is_operation(a, OP_ADD) && are_alike(a->operands[0], b->operands[1]))
        return are_alike(a->operands[1], b->operands[0]);
    bool alike = true;
    for (int i = 0; alike && i < a->count; i++)
        alike =
            (a->kind == VALUE_LOAD && i == AT_WIDE) || are_alike(a->operands[i], b->operands[i]);
    return alike;
}

static bool is_bound(Graph *graph, const Transfer *transfer, const Value *conjunct) {
    ValueList bounds = list_conjuncts(graph, transfer->bounds);
    FOR_EACH (Value *, bound, bounds) {
        if (are_alike(*bound, conjunct))
            return true;
    }
    return false;
}

/* False unless it is made of ranges' ends, which fall inside few tiles. */
static bool find_rest_of_mask(Graph *graph, BoxAccess *found) {
    found->mask = found->whole = boolean(graph, true);
    ValueList conjuncts = list_conjuncts(graph, found->access->operands[AT_MASK]);
    FOR_EACH (Value *, item, conjuncts) {
        Value *conjunct = *item, *whole = conjunct;
        if (is_bound(graph, found->access->transfer, conjunct))
            continue;
        if (is_operation(conjunct, OP_LT) && conjunct->operands[0]->kind == VALUE_IOTA)
            whole =
                binary(graph, OP_LT, integer(graph, TYPE_I64, conjunct->operands[0]->known.high),
                       conjunct->operands[1]);
        if (whole->axes)
            return false;
        found->mask = conjoin(graph, found->mask, conjunct);
        found->whole = conjoin(graph, found->whole, whole);
    }
    return true;
}

/* ---- Boxes ---- */

const char *find_box_access(Graph *graph, const Value *access, BoxAccess *found) {
    const Transfer *transfer = access->transfer;
    int rank = transfer->subscripts.count;
    if (transfer->tensor->type.record || access->type == TYPE_BOOL)
        return "a tensor map takes only numbers";
    if (transfer->tensor->kind == PARAM_SHARED)
        return "it lies in shared memory";
    if (transfer->tensor->table || transfer->tensor->optional)
        return "a tensor map needs an address that the launcher knows, and that is not NULL";
    if (rank > MOST_MAP_RANK)
        return "a tensor map has at most 5 dimensions";
    if (count_ones(access->axes) < 2)
        return "its tile does not have two axes";
    if (type_bytes(access->type) << transfer->vector.count != VECTOR_BYTES)
        return "it cannot be moved 16 bytes at a time";
    *found = (BoxAccess){.access = access};
    AxisSet inner = 0;
    FOR_EACH (Value *const, subscript, transfer->subscripts) {
        if (bit_is_in(transfer->vector.items[0], (*subscript)->axes))
            inner |= (*subscript)->axes;
    }
    if (!inner || inner == access->axes)
        return GATHERED;
    const char *reason = find_corners(graph, found, (AxisSet[]){inner, access->axes & ~inner});
    if (reason)
        return reason;
    if (!find_rest_of_mask(graph, found))
        return "it is masked by more than the ends of its ranges";
    return need(graph, found, access->operands[AT_WIDE]) ? NULL : NOT_ALIGNED;
}

Swizzle box_rows(const BoxAccess *found, int width) {
    const Bits *sides = found->sides;
    return in_rows(type_bytes(found->access->type), width, &sides[0], &sides[1], &sides[0]);
}

Swizzle box_swizzle(const BoxAccess *found, int *width) {
    int row = type_bytes(found->access->type) << found->sides[0].count;
    *width = row < WIDEST_SWIZZLE ? row : WIDEST_SWIZZLE;
    if (row < NARROWEST_SWIZZLE || found->sides[1].count < SWIZZLE_ROW_BITS)
        return (Swizzle){0};
    Swizzle swizzle = box_rows(found, *width);
    swizzle_like_hardware(&swizzle, *width);
    return swizzle;
}

int largest_box_bits(const BoxAccess *found, int width) {
    int outer = found->sides[1].count - found->page_bits;
    return log2_of((uint64_t)(width / type_bytes(found->access->type))) +
           (outer < LONGEST_SIDE_BITS ? outer : LONGEST_SIDE_BITS);
}

Box *make_box(Unit *unit, const BoxAccess *found, const Buffer *buffer, int parts_bits) {
    Graph *graph = unit->graph;
    const Transfer *transfer = found->access->transfer;
    FOR_EACH (Value *, condition, found->needs)
        unit_guard(unit, *condition);
    Box *box = NEW(graph->arena, Box);
    *box = (Box){transfer->tensor, .inner = found->sides[0], .outer = found->sides[1],
                 .bits = largest_box_bits(found, buffer->swizzle_width)};
    box->outer.count -= found->page_bits;
    if (buffer->across_blocks.count && bits_find(&box->outer, buffer->across_blocks.items[0]) >= 0)
        box->bits--;
    if (box->bits > buffer->swizzle.bits.count - parts_bits)
        box->bits = buffer->swizzle.bits.count - parts_bits;
    for (int i = 0; i < found->rank; i++) {
        Value *stride = with_integer(graph, OP_MUL, transfer->strides.items[found->dimensions[i]],
                                     type_bytes(buffer->type));
        VEC_PUSH(graph->arena, &box->extents, transfer->shape.items[found->dimensions[i]]);
        VEC_PUSH(graph->arena, &box->stride_bytes, stride);
    }
    return box;
}

Value *with_corner(Graph *graph, Value pattern, Value *first, ValueList corner) {
    Value *operands[1 + MOST_MAP_RANK] = {first};
    for (int i = 0; i < corner.count; i++)
        operands[1 + i] = corner.items[i];
    pattern.operands = operands;
    pattern.count = 1 + corner.count;
    return pinned_value(graph, pattern);
}
