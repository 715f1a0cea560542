/* Moves accumulators and operands to and from where their engine keeps them, if that is not plain
 * registers.
 *
 * A loop that only accumulates leaves its accumulator there from its first iteration to its last.
 * In tensor memory, so does one that changes it element by element before each dot, as attention
 * does; it then passes through registers a part at a time:
 *
 *     carried c:  dot(f(c), a, b)   ->   dot(accumulator_store(f(accumulator_load(c))), a, b) */
#include "generator/analysis/dependence.h"
#include "generator/analysis/uses.h"
#include "generator/engines/mma/mma.h"
#include "generator/ir/engine.h"
#include "generator/transforms/passes.h"

typedef struct Placer {
    Graph *graph;
    ValueMap carried; /* for each dot of such a loop, the value that it carries */
    ValueMap kept;    /* and for that, its first dot */
    ValueMap replacements;
} Placer;

static bool needs_moving(const Value *op) {
    return op->kind == VALUE_DOT && op->dot->engine->accumulator != SPACE_REGISTERS;
}

static bool is_in_tensor_memory(const Value *op) {
    return op->kind == VALUE_DOT && op->dot->engine->accumulator == SPACE_TENSOR;
}

/* ---- Tensor memory ---- */

/* Its columns are the bits of `first`, and then all others that no lane or issuer stands for. */
static Buffer *new_tensor_buffer(Graph *graph, const Value *tile, const Layout *layout,
                                 const Bits *first) {
    Bits all = axis_bits(&graph->axes, tile->axes), bits = *first, outside = {0};
    for (int i = 0;
         i < (graph->issuer == ISSUER_OF_WARPGROUP ? graph->thread_bits : TENSOR_LANE_BITS); i++)
        bits_push(&outside, layout->thread[i]);
    bits_merge(&bits, &all);
    bits = bits_without(&bits, &outside);
    Buffer *buffer = NEW(graph->arena, Buffer);
    int bytes = type_bytes(tile->type);
    *buffer = (Buffer){SPACE_TENSOR,     tile->type,
                       tile->axes,       .stages = 1,
                       .arranged = true, .swizzle = in_rows(bytes, bytes, &bits, &bits, &bits)};
    return buffer;
}

/* Warpgroups that have rows of their own need not wait for each other, which matters where they
 * work between the dots. */
static Issuer choose_issuer(Graph *graph, ValueList ops) {
    bool has_own_rows = graph->thread_bits > WARPGROUP_BITS, works = false;
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (!is_in_tensor_memory(op))
            continue;
        has_own_rows &=
            !op->dot->runs && layouts_agree(op->layout, &op->dot->a, op->axes | op->dot->summed);
        works |= space_of(op->operands[1]) == SPACE_REGISTERS && depends_on_dot(graph, op);
    }
    return has_own_rows && works ? ISSUER_OF_WARPGROUP : ISSUER_OF_BLOCK;
}

static void take_tensor_memory(Graph *graph, ValueList ops) {
    enum { WORD_BYTES = 8 };
    graph->issuer = choose_issuer(graph, ops);
    int issuers =
        graph->issuer == ISSUER_OF_WARPGROUP ? 1 << (graph->thread_bits - WARPGROUP_BITS) : 1;
    graph->tensor_control = NEW(graph->arena, Buffer);
    *graph->tensor_control = (Buffer){SPACE_SHARED,
                                      TYPE_U64,
                                      .stages = 1 + (issuers << DOT_RING_BITS),
                                      .arranged = true,
                                      .whole_entry = true,
                                      .swizzle.element_bytes = WORD_BYTES};
    FOR_EACH (Value *, op, ops) {
        if (is_in_tensor_memory(*op))
            (*op)->dot->scratch = new_tensor_buffer(graph, *op, (*op)->layout, &(*op)->dot->n);
    }
}

/* ---- Loops ---- */

/* The loop's one dot on a carried value, if all else that it does with that leads up to the dot. */
static Value *dot_after_update(Graph *graph, const Uses *uses, const Value *carried) {
    Value *dot = carried->operands[1];
    bool is_one = is_in_tensor_memory(dot) && dot->scope == carried->scope &&
                  dot->axes == carried->axes && has_one_use(uses, dot) &&
                  goes_only_into(uses, carried, dot, (ValueList){0}) &&
                  !is_made_from(graph, dot->operands[1], carried) &&
                  !is_made_from(graph, dot->operands[2], carried);
    return is_one ? dot : NULL;
}

static bool keep_alike(const Value *a, const Value *b) {
    return is_in_tensor_memory(a) && is_in_tensor_memory(b) && a->dot->n.count == b->dot->n.count &&
           bits_start_with(&a->dot->n, &b->dot->n);
}

static void find_kept(Placer *placer, const Uses *uses, Value *carried) {
    ValueList dots = accumulating_dots(placer->graph, uses, carried);
    Value *updated = dots.count ? NULL : dot_after_update(placer->graph, uses, carried);
    if (updated)
        VEC_PUSH(placer->graph->arena, &dots, updated);
    bool keeps = dots.count && needs_moving(dots.items[0]);
    for (int i = 1; i < dots.count; i++)
        keeps &= keep_alike(dots.items[0], dots.items[i]);
    for (int i = 0; keeps && i < dots.count; i++) {
        dots.items[i]->dot->scratch = dots.items[0]->dot->scratch;
        value_map_set(&placer->carried, dots.items[i], carried);
        value_map_set(&placer->kept, carried, dots.items[0]);
    }
}

/* ---- Moves ---- */

static Value *move(Graph *graph, ValueKind kind, const Value *dot, Value *accumulator,
                   Laziness laziness) {
    return pinned_value(graph, (Value){kind, dot->type, .axes = dot->axes, .dot = dot->dot,
                                       .constant.integer = laziness, .buffer = dot->dot->scratch,
                                       .layout = dot->layout, OPERANDS(accumulator)});
}

/* A dot in flight still reads its scales, so they have two stages. */
static void place_scales(Graph *graph, Value *op) {
    for (int i = AT_SCALES; i < op->count; i++) {
        Value *scales = op->operands[i];
        Bits bits = scale_bits(&graph->axes, op->dot, i - AT_SCALES);
        Buffer *buffer = new_tensor_buffer(graph, scales, operand_layout(op, i), &bits);
        buffer->stages = 2;
        buffer->whole_entry = true;
        op->operands[i] = pinned_value(
            graph, (Value){VALUE_OPERAND_STORE, scales->type, .axes = scales->axes, .dot = op->dot,
                           .buffer = buffer, .layout = operand_layout(op, i), OPERANDS(scales)});
    }
}

static void place_dot(Placer *placer, Value *op) {
    Graph *graph = placer->graph;
    Dot *dot = op->dot;
    Value *first = op->operands[1], *start = op->operands[0];
    Value *carried = value_map_get(&placer->carried, op), *second = op->operands[2];
    /* The second operand is not needed until the moves are done, so it is waited for after them. */
    ValueList *ops = &graph->current->ops;
    bool defers = is_in_tensor_memory(op) && space_of(first) == SPACE_REGISTERS && ops->count &&
                  VEC_LAST(*ops) == second;
    ops->count -= defers;
    if (space_of(first) == SPACE_REGISTERS && dot->engine->a & IN(TENSOR))
        op->operands[1] = pinned_value(
            graph, (Value){VALUE_OPERAND_STORE, first->type, .axes = first->axes, .dot = dot,
                           .buffer = new_tensor_buffer(graph, first, &dot->a, &dot->k),
                           .layout = &dot->a, OPERANDS(first)});
    if (!carried) {
        op->operands[0] = move(graph, VALUE_ACCUMULATOR_STORE, op, start,
                               is_in_tensor_memory(op) && is_number(start, 0) ? LAZY : EAGER);
    } else if (start != carried && value_map_get(&placer->kept, carried) == op) {
        ValueMap loaded = {.arena = graph->arena};
        value_map_set(&loaded, carried, move(graph, VALUE_ACCUMULATOR_LOAD, op, carried, LAZY));
        op->operands[0] =
            move(graph, VALUE_ACCUMULATOR_STORE, op, substitute(graph, start, &loaded), EAGER);
    }
    if (defers)
        append_op(graph, graph->current, second);
    place_scales(graph, op);
    append_op(graph, graph->current, op);
    if (!carried)
        value_map_set(&placer->replacements, op,
                      move(graph, VALUE_ACCUMULATOR_LOAD, op, op, EAGER));
}

static void place(void *context, Value *op) {
    Placer *placer = context;
    Graph *graph = placer->graph;
    if (needs_moving(op)) {
        place_dot(placer, op);
        return;
    }
    ValueList merges = op->kind == VALUE_LOOP ? op->control->merges : (ValueList){0};
    FOR_EACH (Value *, merge, merges) {
        const Value *dot = value_map_get(&placer->kept, *merge);
        if (dot)
            (*merge)->operands[0] =
                move(graph, VALUE_ACCUMULATOR_STORE, dot, (*merge)->operands[0], EAGER);
    }
    append_op(graph, graph->current, op);
    FOR_EACH (Value *, merge, merges) {
        const Value *dot = value_map_get(&placer->kept, *merge);
        if (dot)
            value_map_set(&placer->replacements, final_of(*merge),
                          move(graph, VALUE_ACCUMULATOR_LOAD, dot, final_of(*merge), EAGER));
    }
}

void place_accumulators(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap empty = {.arena = graph->arena};
    Placer placer = {graph, empty, empty, empty};
    ValueList ops = pinned_values(graph, graph->body);
    bool any = false, takes_tensor_memory = false;
    FOR_EACH (Value *, op, ops) {
        any |= needs_moving(*op);
        takes_tensor_memory |= is_in_tensor_memory(*op);
    }
    if (!any)
        return;
    if (takes_tensor_memory)
        take_tensor_memory(graph, ops);
    Uses uses = find_uses(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_CARRIED)
            find_kept(&placer, &uses, *op);
    }
    map_graph(&(Mapper){graph, &placer.replacements, .op = place, &placer});
}
