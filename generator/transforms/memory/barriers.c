/* Puts a barrier wherever an op could race with one since the last barrier.
 *
 * Two ops race if they touch the same memory, one writes, and different threads may be involved.
 * That covers shared buffers, and tensors that the pass both writes and reads or writes again. An
 * asynchronous copy must not start while its bytes are in use, and counts as written at its wait.
 * A copy into a multi-buffer takes another stage than has been read since the last such wait.
 *
 * The touches since the last barrier are kept as a summary of bounded size, and a loop is walked
 * again only if the summary at its head has grown. So the time is linear in the ops. */
#include "generator/analysis/ownership.h"
#include "generator/analysis/uses.h"
#include "generator/transforms/passes.h"

enum { MOST_RANGES = 32 };

/* A touch of the tensor that `access` names, or else of some bytes of shared memory. */
typedef struct Touch {
    const Value *access;
    int64_t start, end;
    bool writes;
    const Buffer *current; /* the multi-buffer of which it is the stage in use, or NULL */
} Touch;

typedef VEC(Touch) Touches;

/* What may be pending as an iteration of a loop starts, and as it ends. */
typedef struct LoopTouches {
    Touches head, tail;
} LoopTouches;

typedef struct Fencer {
    Unit *unit;
    Graph *graph;
    ValueMap fenced; /* the ops that get a barrier before them */
    ValueMap loops;  /* for each loop, its LoopTouches */
    bool through_loads;
} Fencer;

/* The lowering orders the moves to and from tensor memory itself. */
static Touch buffer_touch(const Buffer *buffer, bool writes) {
    if (buffer->space == SPACE_TENSOR)
        return (Touch){0};
    return (Touch){NULL, buffer->offset, buffer->offset + buffer_bytes(buffer), writes,
                   buffer->stages > 1 ? buffer : NULL};
}

static bool same_tensor(const Value *a, const Value *b) {
    return alias_root(a->transfer->tensor) == alias_root(b->transfer->tensor);
}

static bool are_alike(const Value *a, const Value *b) {
    return a->kind == b->kind && a->transfer->operation == b->transfer->operation;
}

/* Atomics of one sort may come in any order, unless one of them looks at what it found. */
static bool commute(const Value *a, const Value *b) {
    return a->kind == VALUE_ATOMIC && are_alike(a, b);
}

static bool race(const Unit *unit, Touch a, Touch b) {
    if ((!a.writes && !b.writes) || !a.access != !b.access)
        return false;
    if (!a.access)
        return a.start < b.end && b.start < a.end &&
               !(b.writes && !a.writes && a.current && a.current == b.current);
    return same_tensor(a.access, b.access) && !commute(a.access, b.access) &&
           !same_owners(unit, a.access, b.access);
}

/* Two accesses with different owners stand for all of their kind: no other has the owners of both.
 */
static bool add_access(Fencer *fencer, Touches *pending, Touch touch) {
    int alike = 0;
    FOR_EACH (Touch, known, *pending) {
        const Value *access = known->access;
        if (access && are_alike(access, touch.access) && same_tensor(access, touch.access) &&
            (access == touch.access || same_owners(fencer->unit, access, touch.access) ||
             ++alike == 2))
            return false;
    }
    VEC_PUSH(fencer->graph->arena, pending, touch);
    return true;
}

/* Once there are too many ranges, the last stands for all of shared memory. */
static bool add_range(Fencer *fencer, Touches *pending, Touch touch) {
    int alike = 0;
    FOR_EACH (Touch, known, *pending) {
        if (known->access || known->writes != touch.writes)
            continue;
        if (known->start <= touch.start && touch.end <= known->end &&
            (!known->current || known->current == touch.current))
            return false;
        alike++;
    }
    if (alike == MOST_RANGES)
        touch = (Touch){.end = INT64_MAX, .writes = touch.writes};
    VEC_PUSH(fencer->graph->arena, pending, touch);
    return true;
}

/* Returns whether `pending` grew. */
static bool add_touch(Fencer *fencer, Touches *pending, Touch touch) {
    return touch.access ? add_access(fencer, pending, touch) : add_range(fencer, pending, touch);
}

static bool add_touches(Fencer *fencer, Touches *pending, Touches more) {
    bool grew = false;
    FOR_EACH (Touch, touch, more)
        grew |= add_touch(fencer, pending, *touch);
    return grew;
}

static void fence_if_racing(Fencer *fencer, Touches *pending, Value *op, Touch touch) {
    FOR_EACH (Touch, earlier, *pending) {
        if (race(fencer->unit, *earlier, touch))
            value_map_set(&fencer->fenced, op, op);
    }
    if (value_map_get(&fencer->fenced, op))
        pending->count = 0;
}

static Touches walk_region(Fencer *fencer, const Region *region, Touches before);

/* A wait for a dot starts no new read. */
static void fence_reads(Fencer *fencer, Touches *pending, Value *op, Value *fenced) {
    BufferList buffers = buffers_read_by(fencer->graph, op, fencer->through_loads);
    for (int i = 0; i < buffers.count && op->kind != VALUE_DOT_WAIT; i++)
        fence_if_racing(fencer, pending, fenced, buffer_touch(buffers.items[i], false));
}

static void note_reads(Fencer *fencer, Touches *pending, Value *op) {
    BufferList buffers = buffers_read_by(fencer->graph, op, fencer->through_loads);
    FOR_EACH (Buffer *, buffer, buffers)
        add_touch(fencer, pending, buffer_touch(*buffer, false));
}

/* What a loop reads of earlier writes needs one barrier before it, rather than one in each
 * iteration; unless an iteration starts with a barrier anyway. */
static void fence_before_loop(Fencer *fencer, Touches *pending, Value *loop) {
    FOR_EACH (Value *, item, loop->control->body->ops) {
        Value *op = *item;
        if (op->kind == VALUE_ASYNC_WAIT || op->kind == VALUE_SHARED_STORE ||
            (op->kind == VALUE_CONVERT_LAYOUT && op->buffer))
            return;
        fence_reads(fencer, pending, op, loop);
    }
}

static void walk_loop(Fencer *fencer, Touches *pending, Value *loop) {
    fence_before_loop(fencer, pending, loop);
    LoopTouches *touches = value_map_get(&fencer->loops, loop);
    bool grew = !touches;
    if (!touches) {
        touches = NEW(fencer->graph->arena, LoopTouches);
        value_map_set(&fencer->loops, loop, touches);
    }
    grew |= add_touches(fencer, &touches->head, *pending);
    while (grew) {
        touches->tail = walk_region(fencer, loop->control->body, touches->head);
        grew = add_touches(fencer, &touches->head, touches->tail);
    }
    if (is_never_skipped(loop->control) && !filter_of(loop->control))
        pending->count = 0;
    add_touches(fencer, pending, touches->tail);
}

static void walk_op(Fencer *fencer, Touches *pending, Value *op) {
    Touch touch = op->buffer ? buffer_touch(op->buffer, true)
                             : (Touch){op, .writes = op_has(op, WRITES_GLOBAL)};
    if (op->kind == VALUE_DOT && space_of(op) == SPACE_TENSOR &&
        fencer->graph->issuer == ISSUER_OF_BLOCK)
        pending->count = 0; /* it starts with a barrier */
    fence_reads(fencer, pending, op, op);
    switch (op->kind) {
    case VALUE_LOOP: walk_loop(fencer, pending, op); break;
    case VALUE_ROLE:
    case VALUE_BRANCH: {
        Touches otherwise = walk_region(fencer, op->control->otherwise, *pending);
        *pending = walk_region(fencer, op->control->body, *pending);
        if (!op->count || !is_number(op->operands[0], 1))
            add_touches(fencer, pending, otherwise);
        break;
    }
    case VALUE_ASYNC_WAIT:
        FOR_EACH (Touch, earlier, *pending)
            earlier->current = NULL;
        FOR_EACH (Buffer *, buffer, op->pipeline->buffers)
            add_touch(fencer, pending, buffer_touch(*buffer, true));
        break;
    case VALUE_SHARED_TENSOR: /* whose accesses all count as reads of its bytes, too */
    case VALUE_ASYNC_COPY: fence_if_racing(fencer, pending, op, touch); break;
    case VALUE_SCAN:
    case VALUE_SORT:
    case VALUE_RESHAPE:
    case VALUE_CONVERT_LAYOUT: /* it writes, has a barrier of its own, and reads */
        if (!op->buffer)
            break;
        fence_if_racing(fencer, pending, op, touch);
        pending->count = 0;
        add_touch(fencer, pending, buffer_touch(op->buffer, false));
        break;
    case VALUE_ORDER_WAIT: /* all of a warpgroup's threads wait there */
        pending->count = fencer->graph->alternating ? 0 : pending->count;
        break;
    case VALUE_BARRIER:
    case VALUE_CLUSTER_BARRIER:
    case VALUE_TMA_STORE: pending->count = 0; break; /* that has barriers and a buffer of its own */
    case VALUE_SHARED_STORE:
    case VALUE_LOAD:
    case VALUE_STORE:
    case VALUE_ATOMIC:
    case VALUE_ATOMIC_FETCH:
        fence_if_racing(fencer, pending, op, touch);
        add_touch(fencer, pending, touch);
        break;
    default: break;
    }
    note_reads(fencer, pending, op);
}

static Touches walk_region(Fencer *fencer, const Region *region, Touches before) {
    Touches pending = {0};
    add_touches(fencer, &pending, before);
    FOR_EACH (Value *, op, region->ops)
        walk_op(fencer, &pending, *op);
    if (region->owner) /* what it carries or joins is worked out last */
        note_reads(fencer, &pending, region->owner);
    return pending;
}

static void fence_op(void *context, Value *op) {
    Fencer *fencer = context;
    if (value_map_get(&fencer->fenced, op))
        pinned_value(fencer->graph, (Value){.kind = VALUE_BARRIER});
    append_op(fencer->graph, fencer->graph->current, op);
}

void insert_barriers(Unit *unit) {
    Fencer fencer = {
        unit, unit->graph, .fenced.arena = unit->graph->arena, .loops.arena = unit->graph->arena,
        .through_loads = has_shared_loads(pinned_values(unit->graph, unit->graph->body))};
    walk_region(&fencer, unit->graph->body, (Touches){0});
    rewrite_graph(unit->graph, &(Rewriter){.op = fence_op, .context = &fencer});
}
