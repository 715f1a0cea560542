/* Reads arrays of records through shared memory.
 *
 * Take w[n, s].qs[i] and w[n, s].d, where n and s are tile axes. Each load takes a few bytes from
 * records that lie far apart, so no layout coalesces it. Yet together the loads use every byte of a
 * few consecutive records in each row. So that *staged record tile* is copied to shared memory as
 * it lies, 16 bytes at a time, and the loads read it there instead.
 *
 * Where s is the counter of a loop of dots, the loop is strip-mined, and each strip is a tile.
 *
 * A row may start anywhere in its first 16 bytes. It is copied from the boundary below, and keeps
 * that shift in shared memory. Nothing outside the tensor is touched: the launcher checks that it
 * starts on a boundary, and either that it ends on one, or else the last copy is cut short. */
#include "generator/analysis/affine.h"
#include "generator/analysis/banks.h"
#include "generator/analysis/budget.h"
#include "generator/analysis/coalesce.h"
#include "generator/transforms/memory/staging.h"
#include "generator/transforms/passes.h"

enum { SHORTEST_ROW = 128, SMALLEST_TILE = 512, LARGEST_TILE = 32 * 1024, MOST_TILES = 8 };

/* The loads of one tile of records. */
typedef struct Group {
    const Transfer *transfer; /* of any of them */
    AxisSet along, rows;      /* the axis of the last subscript, and those of the others */
    Value *first;             /* the last subscript, where that axis starts */
    Value *loop;              /* whose counter the last subscript is instead, or NULL */
    int length_bits;          /* of a row, in records */
    ValueList loads, users;
} Group;

typedef struct Stager {
    Unit *unit;
    Graph *graph;
    ValueList ops;
    VEC(Group) groups;
    Staging staging;
    ValueMap strips; /* for each loop over one strip, a group that has its length */
} Stager;

/* ---- Finding them ---- */

static bool same_records(const Transfer *a, const Transfer *b) {
    bool same = a->tensor == b->tensor && a->record_bounds == b->record_bounds;
    for (int i = 0; same && i < a->tensor->shape.count; i++)
        same = a->subscripts.items[i] == b->subscripts.items[i];
    return same;
}

/* The loop of dots that walks a load's rows a record at a time, or NULL. */
static Value *loop_along(Graph *graph, const Transfer *transfer, const Value *subscript) {
    if (subscript->kind != VALUE_COUNTER || subscript->constant.integer != 1)
        return NULL;
    const Region *body = subscript->scope;
    bool has_dots = false, walks = !filter_op(body->owner->control) &&
                                   !region_contains(body, transfer->record_bounds->scope);
    for (int i = 0; i < transfer->tensor->shape.count - 1; i++)
        walks &= !region_contains(body, transfer->subscripts.items[i]->scope);
    ValueList ops = pinned_values(graph, body);
    FOR_EACH (Value *, op, ops)
        has_dots |= (*op)->kind == VALUE_DOT;
    return walks && has_dots ? body->owner : NULL;
}

/* NULL unless the load's last subscript walks a tile axis of its own, or such a loop. */
static Group *group_of(Stager *stager, const Value *load) {
    Graph *graph = stager->graph;
    const Transfer *transfer = load->transfer;
    FOR_EACH (Group, group, stager->groups) {
        if (same_records(group->transfer, transfer))
            return group;
    }
    if (!transfer->tensor->dense || transfer->tensor->table || transfer->tensor->optional)
        return NULL;
    int last = transfer->tensor->shape.count - 1;
    Value *subscript = transfer->subscripts.items[last];
    Group group = {transfer, .along = subscript->axes,
                   .loop = loop_along(graph, transfer, subscript),
                   .length_bits = count_axis_bits(&graph->axes, subscript->axes)};
    for (int i = 0; i < last; i++)
        group.rows |= transfer->subscripts.items[i]->axes;
    if ((count_ones(group.along) != 1 && !group.loop) || (group.along & group.rows) ||
        stager->groups.count == MOST_TILES)
        return NULL;
    group.first = group.loop ? subscript->operands[0] : tile_origin(graph, subscript, group.along);
    if (!group.first || !known_non_negative(group.first))
        return NULL;
    const Group *strip = group.loop ? value_map_get(&stager->strips, group.loop) : NULL;
    group.length_bits = strip ? strip->length_bits : group.length_bits;
    while (group.loop && !strip && transfer->tensor->type.bytes << group.length_bits < SHORTEST_ROW)
        group.length_bits++;
    VEC_PUSH(graph->arena, &stager->groups, group);
    return &VEC_LAST(stager->groups);
}

static void find_groups(Stager *stager) {
    Graph *graph = stager->graph;
    ValueMap seen = {.arena = graph->arena};
    stager->ops = pinned_values(graph, graph->body);
    stager->groups.count = 0;
    FOR_EACH (Value *, op, stager->ops) {
        ValueList values = reachable_values(graph, (*op)->operands, (*op)->count);
        FOR_EACH (Value *, item, values) {
            Value *load = *item;
            bool of_record = load->kind == VALUE_LOAD && !load->pinned && load->transfer->field;
            Group *group = of_record ? group_of(stager, load) : NULL;
            if (!group)
                continue;
            if (!value_map_get(&seen, load))
                VEC_PUSH(graph->arena, &group->loads, load);
            value_map_set(&seen, load, load);
            VEC_PUSH(graph->arena, &group->users, *op);
        }
    }
}

/* ---- Whether it pays ---- */

static int64_t row_bytes(const Group *group) {
    return group->transfer->tensor->type.bytes << group->length_bits;
}

/* Whether an op is a reduction within each record or over them, other than a matrix product, which
 * stages its own operands. */
static bool folds_records(const Group *group, const Value *op) {
    return op->kind == VALUE_FOLD &&
           ((op->axes | (op->reducer->engine ? 0 : op->reducer->axes)) & group->along);
}

static bool has_plain_users(const Group *group) {
    FOR_EACH (Value *const, item, group->users) {
        bool is_in_dots = group->loop && op_has(*item, HAS_LAYOUT);
        if (!folds_records(group, *item) && !is_in_dots && (*item)->kind != VALUE_STORE &&
            (*item)->kind != VALUE_ATOMIC)
            return false;
    }
    return true;
}

/* Several loads must share out most of a record, and the tile must keep a warp's copy busy. */
static bool is_worth_staging(const Graph *graph, const Group *group) {
    int64_t record = group->transfer->tensor->type.bytes, used = 0;
    if (record > LARGEST_TILE || group->loads.count < 2)
        return false;
    FOR_EACH (Value *const, load, group->loads)
        used += (int64_t)type_bytes((*load)->type)
                << count_axis_bits(&graph->axes, (*load)->transfer->field->axes);
    int64_t row = row_bytes(group), all = row << count_axis_bits(&graph->axes, group->rows);
    return used * 4 >= record * 3 && row >= SHORTEST_ROW && all >= SMALLEST_TILE &&
           all <= LARGEST_TILE && graph->axes.count < MOST_TILE_AXES && has_plain_users(group);
}

/* ---- Masks ---- */

/* The conjuncts of a mask that vary along an axis, or those that do not. */
static Value *part_of_mask(Graph *graph, Value *mask, AxisSet axis, bool varying) {
    ValueList conjuncts = list_conjuncts(graph, mask);
    Value *part = boolean(graph, true);
    FOR_EACH (Value *, conjunct, conjuncts) {
        if (((*conjunct)->axes & axis ? true : false) == varying)
            part = conjoin(graph, part, *conjunct);
    }
    return part;
}

static bool depends_on(Graph *graph, Value *value, const ValueMap *sources) {
    ValueList values = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, part, values) {
        if (value_map_get(sources, *part))
            return true;
    }
    return false;
}

static bool is_masked_by(Graph *graph, const Value *user, int operand, Value *condition) {
    if (user->kind == VALUE_FOLD)
        return operand == 1 && implies(graph, user->operands[2], condition);
    return (user->kind == VALUE_STORE || user->kind == VALUE_ATOMIC) && operand == AT_VALUE &&
           implies(graph, user->operands[AT_MASK], condition);
}

/* Whether what the loads give makes no difference where a condition on the group's axis is false.
 * A second sweep sees what a loop carries back to its head. */
static bool is_ignored_unless(const Stager *stager, const Group *group, Value *condition) {
    Graph *graph = stager->graph;
    ValueMap affected = {.arena = graph->arena};
    FOR_EACH (Value *const, load, group->loads)
        value_map_set(&affected, *load, *load);
    for (int i = 0; i < 2 * stager->ops.count; i++) {
        Value *op = stager->ops.items[i % stager->ops.count];
        for (int operand = 0; operand < op->count; operand++) {
            if (is_masked_by(graph, op, operand, condition) ||
                !depends_on(graph, op->operands[operand], &affected))
                continue;
            if ((op->kind != VALUE_FOLD && op->kind != VALUE_FINISH) || !(op->axes & group->along))
                return false;
            value_map_set(&affected, op, op);
        }
    }
    return true;
}

/* ---- The copy ---- */

/* Where a tile's rows lie. Lengths count units, of the record's alignment. */
typedef struct Rows {
    ScalarType unit;
    int64_t record, chunk, pitch;
    Value *step;   /* whole chunks that all the rows have moved on by; the rest leave those out */
    Value *start;  /* in the tensor: the boundary at or below a row's first record */
    Value *shift;  /* from there to that record */
    Value *length; /* and to the boundary at or above the end of the tensor's row */
} Rows;

static Rows measure_rows(Unit *unit, const Group *group) {
    static const ScalarType units[] = {TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64};
    Graph *graph = unit->graph;
    const Param *tensor = group->transfer->tensor;
    int size = tensor->type.alignment, last = tensor->shape.count - 1;
    Rows rows = {units[log2_of((uint64_t)size)], .record = tensor->type.bytes / size,
                 .chunk = VECTOR_BYTES / size};
    Value *row = integer(graph, TYPE_I64, 0);
    for (int i = 0; i < last; i++) {
        Value *stride = invariant_value(unit, tensor->strides.items[i]);
        stride = with_integer(graph, OP_MUL, stride, rows.record);
        row = binary(graph, OP_ADD, row,
                     binary(graph, OP_MUL, group->transfer->subscripts.items[i], stride));
    }
    Value *length =
        with_integer(graph, OP_MUL, invariant_value(unit, VEC_LAST(tensor->shape)), rows.record);
    rows.step = with_integer(graph, OP_MUL, group->first, rows.record);
    if (!known_multiple(rows.step, rows.chunk)) {
        row = binary(graph, OP_ADD, row, rows.step);
        length = binary(graph, OP_SUB, length, rows.step);
        rows.step = integer(graph, TYPE_I64, 0);
    }
    rows.start = with_integer(graph, OP_AND, row, -rows.chunk);
    rows.shift = with_integer(graph, OP_AND, row, rows.chunk - 1);
    length = with_integer(graph, OP_ADD, binary(graph, OP_ADD, length, rows.shift), rows.chunk - 1);
    rows.length = with_integer(graph, OP_AND, length, -rows.chunk);
    /* An unaligned vector reads the word that follows its last byte. */
    int64_t most = rows.shift->known.high + row_bytes(group) / size + (size < BANK_BYTES);
    rows.pitch = (most + rows.chunk - 1) & -rows.chunk;
    rows.pitch |=
        group->loop ? rows.chunk : 0; /* a fragment's eight rows then miss each other's banks */
    return rows;
}

/* Each row's number in the tile, times a pitch. */
static Value *row_offset(Graph *graph, AxisSet rows, int64_t pitch) {
    Value *offset = integer(graph, TYPE_I64, 0);
    for (int axis = graph->axes.count - 1; axis >= 0; axis--) {
        if (!(rows & only_axis(axis)))
            continue;
        offset = binary(
            graph, OP_ADD, offset,
            with_integer(graph, OP_MUL, iota_along(graph, TYPE_I64, only_axis(axis)), pitch));
        pitch <<= graph->axes.bits[axis];
    }
    return offset;
}

static Value *is_on_boundary(Graph *graph, Value *bytes) {
    return with_integer(graph, OP_EQ, with_integer(graph, OP_AND, bytes, VECTOR_BYTES - 1), 0);
}

static Value *tensor_bytes(Unit *unit, const Param *tensor) {
    Value *bytes = integer(unit->graph, TYPE_I64, tensor->type.bytes);
    FOR_EACH (const Expr *const, extent, tensor->shape)
        bytes = binary(unit->graph, OP_MUL, bytes, invariant_value(unit, *extent));
    return bytes;
}

/* Not where the tensor's size would then choose the order of an `invariant` result's sums. */
static bool guard_whole_vectors(Unit *unit, const Param *tensor) {
    Value *even = is_on_boundary(unit->graph, tensor_bytes(unit, tensor));
    return !varies_with_invariant_dim(unit, even) && unit_guard(unit, even);
}

/* The tensor's length in units, if copies must be cut short there; else NULL. That costs several
 * instructions for each, so a schedule that has another behind it leaves such tensors to that one.
 * Only cp.async can do it. */
static Value *ragged_end(Unit *unit, const Param *tensor, const Rows *rows) {
    Value *bytes = tensor_bytes(unit, tensor), *even = is_on_boundary(unit->graph, bytes);
    bool may_guard = is_constant(even) ||
                     unit->plan->schedule != &VEC_LAST(unit->kernel->schedules) ||
                     !unit_has(unit, HAS_CP_ASYNC);
    return may_guard && guard_whole_vectors(unit, tensor)
               ? NULL
               : with_integer(unit->graph, OP_DIV, bytes, type_bytes(rows->unit));
}

/* All of the tile, over its rows and a new axis. A row outside the tensor is zeros. */
static Value *load_tile(Unit *unit, const Group *group, const Rows *rows, AxisSet axis) {
    Graph *graph = unit->graph;
    const Param *tensor = group->transfer->tensor;
    Value *mask = part_of_mask(graph, group->transfer->record_bounds, group->along, false);
    mask =
        conjoin(graph, mask,
                binary(graph, OP_LT, group->first, invariant_value(unit, VEC_LAST(tensor->shape))));
    Value *column = binary(graph, OP_ADD, rows->step, iota_along(graph, TYPE_I64, axis));
    mask = conjoin(graph, mask, binary(graph, OP_LT, column, rows->length));
    Transfer *transfer = NEW(graph->arena, Transfer);
    *transfer = (Transfer){tensor, group->transfer->shape, group->transfer->strides,
                           .end = ragged_end(unit, tensor, rows), .bounds = mask};
    return pure_value(graph, (Value){VALUE_LOAD, rows->unit, .transfer = transfer,
                                     .location = group->loads.items[0]->location,
                                     OPERANDS(binary(graph, OP_ADD, rows->start, column), mask,
                                              boolean(graph, true),
                                              cast(graph, TYPE_I64, param_value(unit, tensor)))});
}

/* ---- The loads ---- */

static Value *offset_in_tile(Graph *graph, const Group *group, const Rows *rows,
                             const Value *load) {
    int scale = type_bytes(rows->unit) / type_bytes(load->type);
    Value *row = binary(graph, OP_ADD, row_offset(graph, group->rows, rows->pitch), rows->shift);
    Value *record =
        group->loop
            ? position(graph, binary(graph, OP_SUB, group->loop->control->counter, group->first),
                       integer(graph, TYPE_I64, 0),
                       integer(graph, TYPE_I64, 1 << group->length_bits))
            : iota_along(graph, TYPE_I64, group->along);
    record = with_integer(graph, OP_MUL, record, rows->record);
    Value *offset = with_integer(graph, OP_MUL, binary(graph, OP_ADD, row, record), scale);
    return binary(graph, OP_ADD, offset, load->transfer->field);
}

/* Threads go to the fields first, then to records and rows. They stay off the axes that are summed
 * within a record, which then need no shuffles, and off the bytes of a word. */
static Layout lay_out_tile(const Stager *stager, const Group *group, ValueList loads) {
    const AxisTable *table = &stager->graph->axes;
    AxisSet all = 0, inner = 0;
    FOR_EACH (Value *, load, loads)
        all |= (*load)->axes;
    FOR_EACH (Value *const, op, stager->ops) {
        if ((*op)->kind == VALUE_FOLD && ((*op)->axes & group->along))
            inner |= (*op)->reducer->axes & ~group->rows;
    }
    Bits near = axis_bits(table, all & ~inner & ~group->along & ~group->rows),
         records = axis_bits(table, group->along), rest = axis_bits(table, group->rows),
         any = axis_bits(table, all);
    bits_merge(&near, &records);
    bits_merge(&rest, &any);
    return layout_for_banks(stager->unit, loads, &near, &rest);
}

/* In the innermost region that holds its users, but outside loops in which it does not change. */
static Region *place_tile(const Group *group) {
    Region *region = group->users.items[0]->scope;
    while (!region_contains(region, VEC_LAST(group->users)->scope))
        region = region->parent;
    bool invariant = true;
    while (invariant && is_loop_body(region)) {
        for (int i = 0; i < group->transfer->tensor->shape.count; i++)
            invariant &= group->transfer->subscripts.items[i]->scope != region;
        invariant &= group->transfer->record_bounds->scope != region;
        region = invariant ? region->parent : region;
    }
    return region;
}

static void stage_group(Stager *stager, Group *group) {
    Graph *graph = stager->graph;
    Region *region = graph->current = group->loop ? group->loop->scope : place_tile(group);
    Rows rows = measure_rows(stager->unit, group);
    AxisSet columns =
        only_axis(add_axis(&graph->axes, "column", log2_of((uint64_t)rows.pitch * 2 - 1)));
    Value *address = stage_tile(&stager->staging, load_tile(stager->unit, group, &rows, columns),
                                columns, rows.pitch * type_bytes(rows.unit), "records");
    /* Just past a row's end lie the next row's bytes, so loads keep that bound if it matters. */
    Value *known = group->transfer->record_bounds;
    if (!group->loop &&
        !is_ignored_unless(stager, group, part_of_mask(graph, known, group->along, true)))
        known = part_of_mask(graph, known, group->along, false);
    Layout *layout = NEW(graph->arena, Layout);
    ValueList loads = {0};
    FOR_EACH (Value *, load, group->loads) {
        Value *offset = offset_in_tile(graph, group, &rows, *load);
        Value *mask = mask_without(graph, (*load)->operands[AT_MASK], known);
        VEC_PUSH(graph->arena, &loads,
                 read_staged(&stager->staging, *load, address, offset, mask, layout));
    }
    *layout = lay_out_tile(stager, group, loads);
    FOR_EACH (Value *, op, stager->ops) {
        if (folds_records(group, *op) && region_contains(region, (*op)->scope)) {
            (*op)->reducer->engine = NULL;
            (*op)->reducer->preferred = layout;
        }
    }
}

/* ---- The pass ---- */

static void strip_mine(void *context, Value *op) {
    Stager *stager = context;
    Graph *graph = stager->graph;
    Group *group = value_map_get(&stager->strips, op);
    if (!group) {
        append_op(graph, graph->current, op);
        return;
    }
    const Control *loop = op->control;
    Value *high = loop->counter->operands[1];
    Value *outer =
        open_loop(graph, loop->name, loop->counter->operands[0], high, 1 << group->length_bits);
    FOR_EACH (Value *const, merge, loop->merges) {
        (*merge)->operands[0] = add_carried(graph, outer, (*merge)->operands[0], (*merge)->axes);
        (*merge)->operands[0]->reducer = (*merge)->reducer;
    }
    Value *low = outer->control->counter,
          *left = with_integer(graph, OP_MIN, binary(graph, OP_SUB, high, low),
                               1 << group->length_bits);
    ValueMap copies = {.arena = graph->arena};
    Value *inner = clone_loop(graph, op, low, binary(graph, OP_ADD, low, left), &copies, NULL);
    inner->control->never_skipped = true;
    value_map_set(&stager->strips, inner, group);
    FOR_EACH (Value *const, final, loop->finals)
        value_map_set(
            &stager->staging.replacements, *final,
            carry(graph, (*final)->operands[0]->operands[0], value_map_get(&copies, *final)));
    close_control(graph, outer);
}

/* Takes its room from what is spare. */
static bool can_stage(const Stager *stager, const Group *group, int64_t *spare) {
    Unit *unit = stager->unit;
    int64_t stages = unit->schedule->stages ? unit->schedule->stages : group->loop ? 2 : 1;
    int64_t bytes = stages * (row_bytes(group) + 3 * VECTOR_BYTES)
                    << count_axis_bits(&unit->graph->axes, group->rows);
    bool can =
        is_worth_staging(unit->graph, group) && bytes <= *spare &&
        (unit_has(unit, HAS_CP_ASYNC) || guard_whole_vectors(unit, group->transfer->tensor)) &&
        unit_guard(unit, is_on_boundary(unit->graph, param_value(unit, group->transfer->tensor)));
    *spare -= can ? bytes : 0;
    return can;
}

/* A loop's strips are as long as its shortest records need. */
static void strip_mine_loops(Stager *stager) {
    Graph *graph = stager->graph;
    int64_t spare = spare_shared(stager->unit);
    FOR_EACH (Group, group, stager->groups) {
        const Group *other = group->loop ? value_map_get(&stager->strips, group->loop) : NULL;
        if (group->loop && can_stage(stager, group, &spare) &&
            (!other || other->length_bits < group->length_bits))
            value_map_set(&stager->strips, group->loop,
                          arena_copy(graph->arena, group, sizeof *group));
    }
    if (!stager->strips.count)
        return;
    map_graph(&(Mapper){graph, &stager->staging.replacements, .op = strip_mine, stager});
    stager->staging = begin_staging(stager->unit);
    find_groups(stager);
}

void stage_records(Unit *unit) {
    Graph *graph = unit->graph;
    if (!unit->kernel->records.count || unit->plan->general || avoids_shared(unit))
        return;
    Stager stager = {unit, graph, .staging = begin_staging(unit), .strips.arena = graph->arena};
    find_groups(&stager);
    strip_mine_loops(&stager);
    int64_t spare = spare_shared(unit);
    FOR_EACH (Group, group, stager.groups) {
        if ((!group->loop || value_map_get(&stager.strips, group->loop)) &&
            can_stage(&stager, group, &spare))
            stage_group(&stager, group);
    }
    finish_staging(&stager.staging);
}
