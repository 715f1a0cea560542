/* Stages the box of a tensor that overlapping loads share, as a stencil's do.
 *
 * Each subscript is a base, which is one for the whole box, plus a small shift that is made of
 * positions, constants and the counters of short loops. With x over 64 positions from x0,
 *
 *     image[y, x + s - 4]  for s in 9     ->     box = image[y, x0 - 4 .. x0 + 68]
 *                                                box[y, x - x0 + s]
 *
 * The box is copied once, with zeros outside the tensor, so its loads need no masks. Lanes run
 * along its rows, which keeps any shift free of bank conflicts. A thread has neighbouring rows, so
 * once the short loops are unrolled most of its loads are the same values. */
#include "generator/analysis/affine.h"
#include "generator/analysis/budget.h"
#include "generator/analysis/coalesce.h"
#include "generator/transforms/memory/staging.h"
#include "generator/transforms/passes.h"

enum {
    LARGEST_BOX = 32 * 1024,
    LONGEST_SHIFT = 1 << 16,
    MOST_TRIPS = 128,
    MOST_GROUPS = 16,
    FEWEST_COEFFICIENTS = 8,
    MOST_UNROLLED = 4096, /* operations in a thread */
    DEEPEST_UNROLLED = 1024
};

static const double LEAST_REUSE = 2.5;

typedef struct Member {
    Value *load, *shifts[MOST_MAP_RANK];
} Member;

/* One dimension of a box. */
typedef struct Side {
    Value *base;
    int64_t low, high;
    uint64_t moves; /* the bits in which its shifts, less their positions, may differ */
    AxisSet axes;
} Side;

typedef struct Group {
    VEC(Member) members;
    Side sides[MOST_MAP_RANK];
    int rank;
    double reads; /* elements, for each box */
    ValueList loops;
    Region *region;
} Group;

typedef struct Stager {
    Staging staging;
    Unit *unit;
    Graph *graph;
    VEC(Group) groups;
    ValueMap layouts; /* for each loop to unroll */
} Stager;

/* ---- Finding them ---- */

/* 0 unless it is a short loop of fixed length. */
static int64_t count_trips(const Value *counter) {
    Value *const *ends = counter->operands;
    if (counter->kind != VALUE_COUNTER || !is_constant(ends[0]) || !is_constant(ends[1]) ||
        !known_within(ends[0], -LONGEST_SHIFT, LONGEST_SHIFT) ||
        !known_within(ends[1], ends[0]->known.low + 1, LONGEST_SHIFT))
        return 0;
    int64_t trips = (ends[1]->known.low - ends[0]->known.low - 1) / counter->constant.integer + 1;
    return trips <= MOST_TRIPS ? trips : 0;
}

static bool is_shift(Graph *graph, AffineTerm term) {
    if (!is_constant(term.coefficient) ||
        !known_within(binary(graph, OP_MUL, term.atom, term.coefficient), -LONGEST_SHIFT,
                      LONGEST_SHIFT))
        return false;
    ValueList parts = reachable_values(graph, &term.atom, 1);
    FOR_EACH (Value *, item, parts) {
        const Value *part = *item;
        bool is_plain = is_constant(part) || part->kind == VALUE_OPERATION ||
                        part->kind == VALUE_IOTA || (part->kind == VALUE_POSITION && !part->axes);
        if (!is_plain && !count_trips(part))
            return false;
    }
    return true;
}

/* False unless every subscript is a scalar plus a shift. */
static bool split_subscripts(Graph *graph, Member *member, Value **bases) {
    const Transfer *transfer = member->load->transfer;
    for (int i = 0; i < transfer->subscripts.count; i++) {
        Affine all = affine_of(graph, transfer->subscripts.items[i]), parts[2] = {{0}};
        FOR_EACH (AffineTerm, term, all) {
            Affine *part = &parts[!(transfer->sliced >> i & 1) && is_shift(graph, *term)];
            VEC_PUSH(graph->arena, part, *term);
        }
        bases[i] = affine_value(graph, parts[0]);
        member->shifts[i] = affine_value(graph, parts[1]);
        if (bases[i]->axes)
            return false;
    }
    return true;
}

static Group *group_of(Stager *stager, const Value *load, Value *const *bases) {
    int rank = load->transfer->subscripts.count;
    FOR_EACH (Group, group, stager->groups) {
        const Transfer *other = group->members.items[0].load->transfer;
        bool same = other->tensor == load->transfer->tensor && group->rank == rank;
        for (int i = 0; same && i < rank; i++)
            same = group->sides[i].base == bases[i] &&
                   other->shape.items[i] == load->transfer->shape.items[i];
        if (same && other->sliced == load->transfer->sliced)
            return group;
    }
    if (stager->groups.count == MOST_GROUPS)
        return NULL;
    Group group = {.rank = rank, .region = stager->graph->body->ops.items[0]->control->body};
    for (int i = 0; i < rank; i++) {
        group.sides[i] = (Side){bases[i], .low = INT64_MAX, .high = INT64_MIN};
        if (bases[i]->scope->depth > group.region->depth)
            group.region = bases[i]->scope;
    }
    VEC_PUSH(stager->graph->arena, &stager->groups, group);
    return &VEC_LAST(stager->groups);
}

static Value *without_positions(Graph *graph, Value *shift) {
    Affine all = affine_of(graph, shift), scalars = {0};
    FOR_EACH (AffineTerm, term, all) {
        if (!term->atom->axes)
            VEC_PUSH(graph->arena, &scalars, *term);
    }
    return affine_value(graph, scalars);
}

static void add_member(Graph *graph, Group *group, Member member) {
    VEC_PUSH(graph->arena, &group->members, member);
    for (int i = 0; i < group->rank; i++) {
        Side *side = &group->sides[i];
        Value *shift = member.shifts[i], *scalar = without_positions(graph, shift);
        Value *first = without_positions(graph, group->members.items[0].shifts[i]);
        side->low = shift->known.low < side->low ? shift->known.low : side->low;
        side->high = shift->known.high > side->high ? shift->known.high : side->high;
        side->moves |= with_integer(graph, OP_SUB, scalar, first->known.low)->known.ones;
        side->moves |= count_ones(shift->axes) > 1;
        side->axes |= shift->axes;
    }
    double reads = (double)((int64_t)1 << count_axis_bits(&graph->axes, member.load->axes));
    ValueList parts = reachable_values(graph, member.shifts, group->rank);
    FOR_EACH (Value *, part, parts) {
        if ((*part)->kind != VALUE_COUNTER)
            continue;
        reads *= (double)count_trips(*part);
        VEC_PUSH(graph->arena, &group->loops, (*part)->scope->owner);
    }
    group->reads += reads;
}

static bool is_plain_load(const Value *value) {
    const Param *tensor =
        value->kind == VALUE_LOAD && !value->pinned ? value->transfer->tensor : NULL;
    return tensor && !tensor->type.record && !tensor->table && !tensor->optional &&
           value->type != TYPE_BOOL && type_bits(tensor->type.scalar) == type_bits(value->type) &&
           value->transfer->subscripts.count && value->transfer->subscripts.count <= MOST_MAP_RANK;
}

static void find_groups(Stager *stager, ValueList ops) {
    Graph *graph = stager->graph;
    ValueList values = values_used_by(graph, ops);
    FOR_EACH (Value *, value, values) {
        Member member = {.load = *value};
        Value *bases[MOST_MAP_RANK];
        Group *group = is_plain_load(*value) && split_subscripts(graph, &member, bases)
                           ? group_of(stager, *value, bases)
                           : NULL;
        if (group)
            add_member(graph, group, member);
    }
}

/* ---- Whether it pays ---- */

static const Value *any_load(const Group *group) {
    return group->members.items[0].load;
}

static int64_t length_of(const Side *side) {
    return side->high - side->low + 1;
}

static double count_elements(const Group *group) {
    double elements = 1;
    for (int i = 0; i < group->rank; i++)
        elements *= (double)length_of(&group->sides[i]);
    return elements;
}

/* Whether it moves by less than its tile. */
static bool slides(const Graph *graph, const Side *side) {
    return side->axes &&
           side->moves & (((uint64_t)1 << count_axis_bits(&graph->axes, side->axes)) - 1);
}

static bool is_halo(const Graph *graph, const Group *group) {
    bool any_slides = false;
    for (int i = 0; i < group->rank; i++)
        any_slides |= slides(graph, &group->sides[i]);
    return any_slides && group->reads >= LEAST_REUSE * count_elements(group);
}

/* Every warp would load each of a filter's taps for itself. */
static bool is_coefficients(const Group *group) {
    bool is_scalar = type_is_float(any_load(group)->type);
    for (int i = 0; i < group->rank; i++)
        is_scalar &= !group->sides[i].axes;
    return is_scalar && group->reads >= FEWEST_COEFFICIENTS &&
           group->reads * 2 >= count_elements(group);
}

/* ---- The copy ---- */

/* The box's elements in order along one new axis. */
static Value *load_box(Graph *graph, const Group *group, AxisSet axis, int64_t elements) {
    const Value *like = any_load(group);
    Value *rest = iota_along(graph, TYPE_I64, axis),
          *mask = with_integer(graph, OP_LT, rest, elements);
    Affine offset = {0};
    for (int i = group->rank - 1; i >= 0; i--) {
        const Side *side = &group->sides[i];
        int64_t length = length_of(side);
        elements /= length;
        Value *index = length == 1     ? integer(graph, TYPE_I64, 0)
                       : elements == 1 ? rest
                                       : with_integer(graph, OP_MOD, rest, length);
        rest = with_integer(graph, OP_DIV, rest, length);
        index = binary(graph, OP_ADD, with_integer(graph, OP_ADD, side->base, side->low), index);
        Value *inside = binary(graph, OP_LT, cast(graph, TYPE_U64, index),
                               cast(graph, TYPE_U64, like->transfer->shape.items[i]));
        mask = conjoin(graph, mask, inside);
        if (!(like->transfer->sliced >> i & 1))
            affine_add(graph, &offset, index, like->transfer->strides.items[i]);
    }
    Transfer *transfer = NEW(graph->arena, Transfer);
    *transfer = (Transfer){like->transfer->tensor, like->transfer->shape, like->transfer->strides,
                           .sliced = like->transfer->sliced, .bounds = mask};
    return pure_value(graph, (Value){VALUE_LOAD, like->type, .transfer = transfer, .axes = axis,
                                     .location = like->location,
                                     OPERANDS(affine_value(graph, offset), mask,
                                              boolean(graph, true), like->operands[AT_START])});
}

/* ---- The loads ---- */

/* A thread keeps a vector only along rows that no load shifts. Other threads take the highest bits
 * that are left, so that its own rows are neighbours. */
static Layout lay_out_box(const Graph *graph, const Group *group) {
    const Side *last = &group->sides[group->rank - 1];
    Bits row = axis_bits(&graph->axes, last->axes), lanes = {0}, others = {0};
    int vector = slides(graph, last)
                     ? 0
                     : log2_of((uint64_t)(VECTOR_BYTES / type_bytes(any_load(group)->type)));
    while (vector && row.count - vector < LANE_BITS - 2)
        vector--;
    for (int i = vector; i < row.count; i++)
        bits_push(&lanes, row.items[i]);
    Layout layout = {{0}};
    layout_fill(&layout, graph->thread_bits, &lanes);
    for (int slider = 0; slider < 2; slider++) {
        for (int i = 0; i < group->rank; i++) {
            Bits bits = axis_bits(&graph->axes, group->sides[i].axes);
            for (int at = bits.count - 1; at >= 0 && slides(graph, &group->sides[i]) == slider;
                 at--)
                bits_merge(&others, &(Bits){1, {bits.items[at]}});
        }
    }
    layout_fill(&layout, graph->thread_bits, &others);
    return layout;
}

static Value *offset_in_box(Graph *graph, const Group *group, const Member *member) {
    Affine offset = {0};
    int64_t pitch = 1;
    for (int i = group->rank - 1; i >= 0; pitch *= length_of(&group->sides[i--]))
        affine_add(graph, &offset,
                   with_integer(graph, OP_SUB, member->shifts[i], group->sides[i].low),
                   integer(graph, TYPE_I64, pitch));
    return affine_value(graph, offset);
}

/* False if it does not fit. */
static bool stage_group(Stager *stager, Group *group, int64_t *spare) {
    Graph *graph = stager->graph;
    Side *last = &group->sides[group->rank - 1];
    int size = type_bytes(any_load(group)->type), stages = stager->unit->schedule->stages;
    if (last->axes) {
        last->low &= -(VECTOR_BYTES / size);
        last->high |= VECTOR_BYTES / size - 1;
    }
    double bytes = count_elements(group) * size;
    if (bytes > LARGEST_BOX || bytes * (stages ? stages : 1) > (double)*spare ||
        graph->axes.count == MOST_TILE_AXES)
        return false;
    *spare -= (int64_t)bytes * (stages ? stages : 1);
    int64_t elements = (int64_t)count_elements(group);
    AxisSet axis = only_axis(add_axis(&graph->axes, "box", log2_of((uint64_t)elements * 2 - 1)));
    graph->current = group->region;
    Value *load = load_box(graph, group, axis, elements);
    Value *address =
        stage_tile(&stager->staging, load, axis,
                   ((int64_t)bytes + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES, "halo");
    Layout *layout = NEW(graph->arena, Layout);
    *layout = lay_out_box(graph, group);
    FOR_EACH (Member, member, group->members) {
        const Value *old = member->load;
        Value *mask = mask_without(graph, old->operands[AT_MASK], old->transfer->bounds);
        read_staged(&stager->staging, old, address, offset_in_box(graph, group, member), mask,
                    layout);
    }
    FOR_EACH (Value *, loop, group->loops) {
        if (!value_map_get(&stager->layouts, *loop))
            value_map_set(&stager->layouts, *loop, layout);
    }
    return true;
}

/* ---- Unrolling ---- */

static bool can_unroll(Graph *graph, const Control *loop) {
    int64_t trips = count_trips(loop->counter), operations = 0, depth = 0;
    ValueList users = pinned_values(graph, loop->body);
    FOR_EACH (Value *, op, users) {
        if ((*op)->kind != VALUE_FOLD && (*op)->kind != VALUE_START && (*op)->kind != VALUE_FINISH)
            return false;
    }
    FOR_EACH (Value *const, merge, loop->merges) {
        VEC_PUSH(graph->arena, &users, *merge);
        depth += (*merge)->operands[0]->depth + (*merge)->operands[1]->depth * trips;
    }
    ValueList values = values_used_by(graph, users);
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        if (value->kind == VALUE_LOAD && value->axes && value->scope == loop->body &&
            !value->transfer->preferred)
            return false;
        if (value->kind == VALUE_OPERATION && value->scope == loop->body &&
            type_bits(value->type) < 64)
            operations += (int64_t)operation_table[value->operation].cost
                          << count_axis_bits(&graph->axes, value->axes);
    }
    return trips * operations >> graph->thread_bits <= MOST_UNROLLED && depth <= DEEPEST_UNROLLED;
}

/* The copies of a reduction share one layout. */
static void unroll(void *context, Value *op) {
    Stager *stager = context;
    Graph *graph = stager->graph;
    const Layout *layout = value_map_get(&stager->layouts, op);
    if (!layout || !can_unroll(graph, op->control)) {
        append_op(graph, graph->current, op);
        return;
    }
    const Control *loop = op->control;
    Value **carried = NEW_ARRAY(graph->arena, Value *, loop->merges.count);
    for (int i = 0; i < loop->merges.count; i++)
        carried[i] = loop->merges.items[i]->operands[0];
    FOR_EACH (Value *const, inner, loop->body->ops)
        (*inner)->reducer->preferred = layout;
    for (int64_t trip = 0; trip < count_trips(loop->counter); trip++) {
        ValueMap copies = {.arena = graph->arena};
        value_map_set(&copies, loop->counter,
                      with_integer(graph, OP_ADD, loop->counter->operands[0],
                                   trip * loop->counter->constant.integer));
        for (int i = 0; i < loop->merges.count; i++)
            value_map_set(&copies, loop->merges.items[i], carried[i]);
        clone_ops(graph, loop->body->ops, &copies, NULL);
        for (int i = 0; i < loop->merges.count; i++)
            carried[i] = substitute(graph, loop->merges.items[i]->operands[1], &copies);
    }
    for (int i = 0; i < loop->merges.count; i++) {
        if (final_of(loop->merges.items[i]))
            value_map_set(&stager->staging.replacements, final_of(loop->merges.items[i]),
                          carried[i]);
    }
}

/* ---- The pass ---- */

void stage_halos(Unit *unit) {
    Graph *graph = unit->graph;
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        if (is_contraction(*op) || avoids_shared(unit))
            return;
    }
    Stager stager = {begin_staging(unit), unit, graph, .layouts.arena = graph->arena};
    find_groups(&stager, ops);
    int64_t spare = spare_shared(unit);
    bool any = false;
    FOR_EACH (Group, group, stager.groups)
        any |= is_halo(graph, group) && stage_group(&stager, group, &spare);
    if (!any)
        return;
    FOR_EACH (Group, group, stager.groups) {
        if (is_coefficients(group))
            stage_group(&stager, group, &spare);
    }
    finish_staging(&stager.staging);
    stager.staging = begin_staging(unit);
    map_graph(&(Mapper){graph, &stager.staging.replacements, .op = unroll, &stager});
}
