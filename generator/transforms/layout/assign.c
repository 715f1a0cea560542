/* Gives every pinned tile a layout.
 *
 * Dots fix theirs, stores want to be coalesced, and the rest follow the weightiest thing that
 * they are made of. Pure values get none: they are worked out in the layout of each user. Every
 * choice is legal, since the next pass puts a layout conversion wherever two of them disagree. */
#include "generator/analysis/coalesce.h"
#include "generator/analysis/origin.h"
#include "generator/engines/mma/mma.h"
#include "generator/transforms/layout/along.h"
#include "generator/transforms/passes.h"

typedef struct Chooser {
    Unit *unit;
    Graph *graph;
    ValueMap origins;
    ValueMap searched; /* the pure values whose loads all have layouts */
    DotContext context;
    bool is_last_sweep;
} Chooser;

static Origin origin_of(Chooser *chooser, const Value *value) {
    return find_origin(chooser->graph, &chooser->origins, value);
}

/* The origin of an op's operands, taken together. */
static Origin heaviest_origin(Chooser *chooser, const Value *op) {
    Value *together = arena_copy(chooser->graph->arena, op, sizeof *op);
    together->pinned = false;
    together->axes |= op->operands[0]->axes;
    return origin_of(chooser, together);
}

/* A pinned load cannot be repeated for each user, so it takes the layout of its first. */
static void lay_out_loads(Chooser *chooser, Value *const *operands, int count,
                          const Layout *wanted) {
    for (int i = 0; i < count; i++) {
        Value *value = operands[i];
        if (!value->pinned && !value_map_get(&chooser->searched, value)) {
            value_map_set(&chooser->searched, value, value);
            lay_out_loads(chooser, value->operands, value->count, wanted);
        } else if (value->pinned && value->kind == VALUE_LOAD && !value->layout) {
            bool suits = wanted && !wastes_sectors(chooser->unit, value, wanted);
            value->layout = keep_layout(
                chooser->graph, suits ? *wanted : coalesced_layout(chooser->unit, value, false));
        }
    }
}

static void set_layout(Chooser *chooser, Value *value, Layout layout) {
    value->layout = keep_layout(chooser->graph, layout);
    lay_out_loads(chooser, value->operands, value->count, value->layout);
}

static Layout layout_for_store(Chooser *chooser, const Value *store) {
    Unit *unit = chooser->unit;
    Layout own = coalesced_layout(unit, store, false);
    Origin origin = origin_of(chooser, store->operands[AT_VALUE]);
    Origin scatter = origin_of(chooser, store->operands[AT_OFFSET]);
    /* A histogram's addresses follow no pattern, so it is its loads that must be wide. */
    if (is_atomic(store) && scatter.value && scatter.value->axes == store->axes)
        return layout_from_origin(unit, heaviest_origin(chooser, store), store->axes);
    if (!origin.value || origin.value->axes != store->axes)
        return own;
    Layout given = layout_from_origin(unit, origin, store->axes);
    if (wastes_sectors(unit, store, &given))
        return own;
    if (origin.value->kind == VALUE_LOAD && origin.value->transfer->preferred &&
        !origin.value->transfer->tensor->type.record)
        return given;
    /* The wider type decides, so that each of its accesses fills its sectors. */
    if (!is_held(origin, store->axes))
        return type_bytes(origin.value->type) > type_bytes(store->type) ? given : own;
    /* A trip through shared memory pays only if it turns narrow stores into wide ones, or
     * scattered ones into whole lines. */
    int width = vector_bytes(unit, store, &given);
    bool large = count_axis_bits(&chooser->graph->axes, store->axes) > unit->graph->thread_bits + 2;
    bool narrow = width < VECTOR_BYTES / 2 && width * 2 < vector_bytes(unit, store, &own);
    bool scattered = scatters_lanes(store, &given) && !scatters_lanes(store, &own);
    return large && (narrow || scattered) && !avoids_shared(unit) ? own : given;
}

static void lay_out_dot(Chooser *chooser, Value *value) {
    for (int i = 0; i < 2; i++) {
        Origin origin = origin_of(chooser, value->operands[1 + i]);
        chooser->context.held[i] =
            is_held(origin, value->operands[1 + i]->axes) && origin.value->kind != VALUE_LOAD;
    }
    lay_out_loads(chooser, value->operands + 1, 2, NULL);
    set_layout(chooser, value,
               choose_mma_engine(chooser->unit, value, &chooser->context, chooser->is_last_sweep));
}

static void lay_out_fold(Chooser *chooser, Value *fold) {
    Reducer *reducer = fold->reducer;
    if (reducer->preferred) {
        Bits bits = axis_bits(&chooser->graph->axes, fold->axes | reducer->axes);
        reducer->layout = *reducer->preferred;
        layout_fill(&reducer->layout, chooser->unit->graph->thread_bits, &bits);
    } else if (reducer->engine && fold->axes) {
        reducer->layout =
            choose_mma_engine(chooser->unit, fold, &chooser->context, chooser->is_last_sweep);
        lay_out_loads(chooser, fold->operands, fold->count, NULL);
    } else {
        reducer->layout = layout_from_origin(chooser->unit, origin_of(chooser, fold->operands[1]),
                                             fold->axes | reducer->axes);
    }
    set_layout(chooser, fold, reducer->layout);
}

static void lay_out_merges(Chooser *chooser, const Control *control) {
    FOR_EACH (Value *, item, control->merges) {
        Value *merge = *item;
        if (merge->kind == VALUE_CARRIED && merge->reducer)
            continue;
        Origin first = origin_of(chooser, merge->operands[0]),
               origin = origin_of(chooser, merge->operands[1]);
        if (!origin.value || (origin.value->axes != merge->axes && is_held(first, merge->axes)))
            origin = first;
        set_layout(chooser, merge, layout_from_origin(chooser->unit, origin, merge->axes));
    }
    chooser->origins = (ValueMap){.arena = chooser->graph->arena};
}

static void lay_out_op(void *context, Value *op) {
    Chooser *chooser = context;
    switch (op->kind) {
    case VALUE_DOT: lay_out_dot(chooser, op); break;
    case VALUE_FOLD: lay_out_fold(chooser, op); break;
    case VALUE_FINISH:
        op->layout = keep_layout(chooser->graph, layout_restrict(&op->reducer->layout, op->axes));
        break;
    case VALUE_SCAN:
    case VALUE_SORT:
    case VALUE_RESHAPE:
        lay_out_along(chooser->unit, op, heaviest_origin(chooser, op));
        lay_out_loads(chooser, op->operands, op->count, operand_layout(op, 0));
        break;
    case VALUE_PRINT:
    case VALUE_ASSERT:
        set_layout(chooser, op,
                   layout_from_origin(chooser->unit, heaviest_origin(chooser, op), op->axes));
        break;
    case VALUE_ATOMIC_FETCH:
    case VALUE_STORE:
    case VALUE_ATOMIC: set_layout(chooser, op, layout_for_store(chooser, op)); break;
    case VALUE_LOOP:
    case VALUE_BRANCH: lay_out_merges(chooser, op->control); break;
    default: break;
    }
    append_op(chooser->graph, chooser->graph->current, op);
}

/* Those that stores run along. But a matrix that is never stored, and only reduced, had better have
 * the reduced axis within its threads. */
static AxisSet find_minor_axes(Unit *unit, ValueList ops) {
    AxisSet stored = 0, reduced = 0;
    bool stores_matrix = false;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (op->kind == VALUE_STORE && op->axes)
            stored |= only_axis(bit_axis(bits_by_stride(unit, op).items[0]));
        stores_matrix |= op->kind == VALUE_STORE && count_ones(op->axes) > 1;
        if (op->kind == VALUE_FOLD && op->axes && !is_contraction(op))
            reduced |= op->reducer->axes;
    }
    return stores_matrix || !reduced ? stored : reduced;
}

void assign_layouts(Unit *unit) {
    Graph *graph = unit->graph;
    Chooser chooser = {unit, graph, .origins.arena = graph->arena, .searched.arena = graph->arena};
    chooser.context.widened.arena = graph->arena;
    ValueList values = pinned_values(graph, graph->body);
    bool carries = false;
    chooser.context.minor = find_minor_axes(unit, values);
    graph->sliced = find_sliced_axis(graph, values);
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        if (value->kind == VALUE_DOT)
            chooser.context.summed |= value->dot->summed;
        carries |= value->kind == VALUE_CARRIED && value->axes && !value->reducer;
    }
    /* A carried tile gets its layout at the end of its loop, and a second sweep tells the body. */
    for (int sweep = 0; sweep <= carries; sweep++) {
        chooser.is_last_sweep = sweep == carries;
        chooser.context.budget = new_budget(unit);
        chooser.context.lasting_columns = chooser.context.passing_columns = 0;
        rewrite_graph(graph, &(Rewriter){.op = lay_out_op, .context = &chooser});
    }
    lay_out_loads(&chooser, values.items, values.count, NULL);
    FOR_EACH (Value *, item, values) {
        Value *value = *item;
        if (value->kind == VALUE_START || (value->kind == VALUE_CARRIED && value->reducer))
            value->layout = &value->reducer->layout;
        for (int i = 0; value->kind == VALUE_LOOP && i < value->control->finals.count; i++) {
            Value *final = value->control->finals.items[i];
            final->layout = final->reducer ? &final->reducer->layout : final->operands[0]->layout;
        }
    }
}
