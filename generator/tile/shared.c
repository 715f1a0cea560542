/* Gives every buffer a swizzle and a place in shared memory.
 *
 * Buffers that are never live together share bytes, so a product's epilogue reuses its pipeline's.
 * An exchange can be done in rounds, a part of its registers at a time, and shrinks until all fits.
 */
#include "generator/tile/passes.h"

#include <stdlib.h>

enum {
    LARGEST_EXCHANGE = 32 * 1024,
    SMALL_BUFFER = 512, /* cheaper to keep apart than to pay a barrier for reusing */
    FEW_BUFFERS = 64,   /* beyond these, small ones are reused too */
};

typedef VEC(Buffer *) Buffers;

typedef struct Placer {
    Unit *unit;
    Graph *graph;
    VEC(Value *) owners; /* for each buffer, the first step that uses it */
    Buffers uses;        /* in the order that they come */
    int clock;
} Placer;

static void note_use(Placer *placer, Value *step) {
    Buffer *buffer = step->buffer;
    if (!buffer->first_use) {
        buffer->first_use = placer->clock;
        VEC_PUSH(placer->graph->arena, &placer->owners, step);
    }
    buffer->last_use = placer->clock;
    VEC_PUSH(placer->graph->arena, &placer->uses, buffer);
}

static void find_lifetimes(Placer *placer, const Region *region) {
    FOR_EACH (Value *, item, region->steps) {
        Value *step = *item;
        int start = ++placer->clock, earlier_uses = placer->uses.count;
        if (step->buffer)
            note_use(placer, step);
        for (int i = 0; step->kind == VALUE_WAIT && i < step->count; i++)
            note_use(placer, step->operands[i]);
        for (int side = 0; step->kind == VALUE_PRODUCT && side < 2; side++) {
            if (step->product->spans[side]) /* read in place, after its FETCH */
                note_use(placer, step->operands[1 + side]);
        }
        if (step->kind == VALUE_LOOP || step->kind == VALUE_BRANCH)
            find_lifetimes(placer, step->control->body);
        if (step->kind == VALUE_BRANCH)
            find_lifetimes(placer, step->control->otherwise);
        for (int i = earlier_uses; step->kind == VALUE_LOOP && i < placer->uses.count; i++) {
            Buffer *buffer = placer->uses.items[i];
            if (buffer->first_use < start) /* what enters a loop lives to its end */
                buffer->last_use = placer->clock;
        }
    }
}

/* What a send leaves to later rounds is the top of its buffer, as far as that is in registers. */
static void limit_send(const Graph *graph, const Value *send, int64_t largest) {
    Swizzle *swizzle = &send->buffer->swizzle;
    swizzle->bits.count = count_axis_bits(&graph->axes, send->axes);
    while (swizzle_bytes(swizzle) > 2 * largest && swizzle->bits.count > send->box->bits &&
           layout_find(&send->buffer->writer, VEC_LAST(swizzle->bits)) < 0)
        swizzle->bits.count--;
}

static void choose_shape(const Graph *graph, const Value *owner, int64_t largest_exchange) {
    Buffer *buffer = owner->buffer;
    if (owner->kind == VALUE_SEND)
        limit_send(graph, owner, largest_exchange);
    if (buffer->span || buffer->window || owner->kind == VALUE_ACQUIRE ||
        owner->kind == VALUE_PRODUCT)
        return;
    int bytes = type_bytes(buffer->type);
    Bits bits = axis_bits(&graph->axes, buffer->axes), rounds = {0};
    for (int i = bits.count - 1; owner->kind == VALUE_EXCHANGE && i >= 0; i--) {
        bool stays = layout_find(&buffer->writer, bits.items[i]) < 0 &&
                     layout_find(&buffer->reader, bits.items[i]) < 0;
        if (stays && (int64_t)bytes << (bits.count - rounds.count) > largest_exchange)
            bits_push(&rounds, bits.items[i]);
    }
    bits = bits_without(&bits, &rounds);
    buffer->swizzle =
        choose_swizzle(&bits, bytes, &buffer->writer, &buffer->reader, buffer->vector);
}

static int compare_sizes(const void *first, const void *second) {
    const Value *a = *(Value *const *)first, *b = *(Value *const *)second;
    if (buffer_bytes(a->buffer) != buffer_bytes(b->buffer))
        return buffer_bytes(a->buffer) > buffer_bytes(b->buffer) ? -1 : 1;
    return a->buffer->first_use != b->buffer->first_use
               ? a->buffer->first_use - b->buffer->first_use
               : a->id - b->id;
}

static int compare_offsets(const void *first, const void *second) {
    const Buffer *a = *(Buffer *const *)first, *b = *(Buffer *const *)second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void fit_among(Buffer *buffer, Buffers others) {
    int64_t bytes = swizzle_bytes(&buffer->swizzle);
    int64_t alignment = buffer->span ? buffer->span * 8 /* the hardware swizzles whole addresses */
                        : bytes < LINE_BYTES ? bytes
                                             : LINE_BYTES;
    if (others.count)
        qsort((void *)others.items, (size_t)others.count, sizeof(Buffer *), compare_offsets);
    buffer->offset = 0;
    FOR_EACH (Buffer *, other, others) {
        if (buffers_overlap(buffer, *other))
            buffer->offset =
                ((*other)->offset + buffer_bytes(*other) + alignment - 1) / alignment * alignment;
    }
}

/* First fit, the largest first. Gives the bytes used. With room to spare, the small buffers all
 * count as in use at time 0 as well. */
static int64_t assign_offsets(Placer *placer, bool roomy) {
    Arena arena = {0};
    Buffers *in_use = NEW_ARRAY(&arena, Buffers, placer->clock + 1), others = {0};
    int64_t total = 0;
    if (placer->owners.count)
        qsort((void *)placer->owners.items, (size_t)placer->owners.count, sizeof(Value *),
              compare_sizes);
    FOR_EACH (Value *, owner, placer->owners) {
        Buffer *buffer = (*owner)->buffer;
        int first = buffer->lasting ? 1 : buffer->first_use;
        int last = buffer->lasting ? placer->clock : buffer->last_use;
        others.count = 0;
        for (int time = roomy && buffer_bytes(buffer) <= SMALL_BUFFER ? 0 : first; time <= last;
             time = time ? time + 1 : first) {
            FOR_EACH (Buffer *, other, in_use[time])
                VEC_PUSH(&arena, &others, *other);
            VEC_PUSH(&arena, &in_use[time], buffer);
        }
        fit_among(buffer, others);
        if (buffer->offset + buffer_bytes(buffer) > total)
            total = buffer->offset + buffer_bytes(buffer);
    }
    arena_release(&arena);
    return total;
}

static void note_tiling(Unit *unit) {
    const AxisTable *table = &unit->graph->axes;
    Tiling *tiling = &unit->entry->tiling;
    ValueList steps = pinned_values(unit->graph, unit->graph->body);
    FOR_EACH (Value *, item, steps) {
        const Value *step = *item;
        tiling->overlapped |= step->kind == VALUE_AWAIT;
        if (step->buffer && step->kind == VALUE_FETCH && step->buffer->slots > tiling->stages)
            tiling->stages = step->buffer->slots;
        if (!is_product(step) || !step->axes || tiling->m)
            continue;
        AxisSet first = step->axes & (0 - step->axes);
        tiling->m = 1 << count_axis_bits(table, first);
        tiling->n = 1 << count_axis_bits(table, step->axes & ~first);
        tiling->k = 1 << count_axis_bits(table, step->kind == VALUE_PRODUCT ? step->product->summed
                                                                            : step->reducer->axes);
    }
    tiling->stages = !tiling->m ? 0 : tiling->stages ? tiling->stages : 1;
}

void place_shared(Unit *unit) {
    note_tiling(unit);
    Placer placer = {.unit = unit, .graph = unit->graph};
    find_lifetimes(&placer, unit->graph->body);
    int64_t total = INT64_MAX;
    for (int64_t largest = LARGEST_EXCHANGE; largest >= LINE_BYTES && total > unit->shared_limit;
         largest /= 2) {
        FOR_EACH (Value *, owner, placer.owners)
            choose_shape(unit->graph, *owner, largest);
        total = assign_offsets(&placer,
                               largest == LARGEST_EXCHANGE && placer.owners.count <= FEW_BUFFERS);
    }
    if (total > unit->shared_limit) {
        const char *devices = unit->row->target                            ? unit->row->target
                              : unit->row == &VEC_LAST(unit->kernel->rows) ? "the last row"
                                                                           : "a device";
        unit->refusal.shortage = SHORT_OF_SHARED;
        unit_fail(
            unit, unit->row->place.source ? &unit->row->place : placer.owners.items[0]->place,
            "use smaller tiles or fewer stages, or leave `stages` and `engine` to the compiler",
            "this schedule needs %lld KiB of shared memory, but %s has at most %d KiB",
            (long long)(total + 1023) / 1024, devices, unit->shared_limit / 1024);
    }
    unit->entry->shared_bytes = (int)total;
    unit->entry->dynamic_shared_bytes = total > STATIC_SHARED_KIB * 1024 ? (int)total : 0;
}
