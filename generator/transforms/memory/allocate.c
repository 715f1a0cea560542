/* Gives every buffer a swizzle and a place in shared or tensor memory.
 *
 * Buffers that are never live together share bytes, so a GEMM's epilogue reuses its pipeline's. A
 * layout conversion can be done in rounds, a part of its tile at a time, and shrinks until all
 * fits: first by registers, which costs only barriers, and then by threads. Where two groups of
 * threads take alternate tiles, each has its own copy of all but what the producer fills. */
#include "generator/analysis/uses.h"
#include "generator/ir/engine.h"
#include "generator/transforms/passes.h"

#include <stdlib.h>

enum {
    LARGEST_CONVERSION = 32 * 1024,
    SMALL_BUFFER = 512, /* cheaper to keep apart than to pay a barrier for reusing */
    FEW_BUFFERS = 64,   /* beyond these, small ones are reused too */
    WIDEST_ALIGNMENT = WIDEST_SWIZZLE << SWIZZLE_ROW_BITS
};

typedef enum Pool {
    POOL_COMMON, /* to the groups of threads */
    POOL_OWN,
    POOL_TENSOR
} Pool;

typedef struct Gap {
    int after, before;
} Gap;

typedef struct Lifetime {
    Buffer *buffer;
    const Value *owner; /* the first op that uses it */
    int first, last;
    Pool pool;
    VEC(Gap) gaps; /* until a store fills it anew, as in the next copy of a loop */
} Lifetime;

typedef VEC(Lifetime *) Lifetimes;

typedef struct Allocator {
    Graph *graph;
    Map by_buffer;
    Lifetimes all;
    Lifetimes uses; /* in the order that they come */
    bool through_loads;
    int clock;
} Allocator;

/* ---- Lifetimes ---- */

static void note_use(Allocator *allocator, const Value *op, Buffer *buffer) {
    Arena *arena = allocator->graph->arena;
    Lifetime *lifetime = map_get_bytes(&allocator->by_buffer, (const void *)&buffer, sizeof buffer);
    if (!lifetime) {
        lifetime = NEW(arena, Lifetime);
        bool is_pipelines = op_table[op->kind].attribute == WITH_PIPELINE && buffer == op->buffer;
        bool is_common = !allocator->graph->alternating || is_pipelines ||
                         (buffer->copy && buffer->copy->has_mbarriers);
        *lifetime = (Lifetime){buffer, op, allocator->clock,
                               .pool = buffer->space == SPACE_TENSOR ? POOL_TENSOR
                                       : is_common                   ? POOL_COMMON
                                                                     : POOL_OWN};
        map_put_bytes(&allocator->by_buffer, (const void *)&buffer, sizeof buffer, lifetime);
        VEC_PUSH(arena, &allocator->all, lifetime);
    }
    bool fills =
        (op->kind == VALUE_SHARED_STORE || op->kind == VALUE_ASYNC_COPY) && op->buffer == buffer;
    if (lifetime->last && fills && buffer->stages == 1 && !buffer->whole_entry)
        VEC_PUSH(arena, &lifetime->gaps, (Gap){lifetime->last, allocator->clock});
    lifetime->last = allocator->clock;
    VEC_PUSH(arena, &allocator->uses, lifetime);
}

static void note_uses(Allocator *allocator, const Value *op, BufferList buffers) {
    FOR_EACH (Buffer *, buffer, buffers)
        note_use(allocator, op, *buffer);
}

static void find_lifetimes(Allocator *allocator, const Region *region) {
    FOR_EACH (Value *const, item, region->ops) {
        Value *op = *item;
        int start = ++allocator->clock, earlier_uses = allocator->uses.count;
        if (op->buffer)
            note_use(allocator, op, op->buffer);
        if (op->kind == VALUE_ASYNC_WAIT)
            note_uses(allocator, op, op->pipeline->buffers);
        if (op_has(op, HAS_REGIONS))
            find_lifetimes(allocator, op->control->body);
        if (op_has(op, HAS_REGIONS) && op->control->otherwise)
            find_lifetimes(allocator, op->control->otherwise);
        note_uses(allocator, op, buffers_read_by(allocator->graph, op, allocator->through_loads));
        for (int i = earlier_uses; op->kind == VALUE_LOOP && i < allocator->uses.count; i++) {
            Lifetime *lifetime = allocator->uses.items[i];
            if ((lifetime->gaps.count ? VEC_LAST(lifetime->gaps).before : lifetime->first) <
                start) /* what enters a loop lives to its end */
                lifetime->last = allocator->clock;
        }
    }
}

/* ---- Shapes ---- */

/* What a TMA store leaves to later rounds is the top of its buffer, as far as that is in registers.
 */
static void limit_tma_store(const Graph *graph, const Value *store, int64_t largest) {
    Swizzle *swizzle = &store->buffer->swizzle;
    swizzle->bits.count = count_axis_bits(&graph->axes, store->axes);
    while (swizzle_bytes(swizzle) > 2 * largest && swizzle->bits.count > store->box->bits &&
           layout_find(&store->buffer->writer, VEC_LAST(swizzle->bits)) < 0)
        swizzle->bits.count--;
}

/* 0 if a bit numbers registers on both sides, 1 if warps on either, and 2 if lanes. */
static int cost_of_round(const Buffer *buffer, Bit bit) {
    int writer = layout_find(&buffer->writer, bit), reader = layout_find(&buffer->reader, bit);
    if ((writer >= 0 && writer < LANE_BITS) || (reader >= 0 && reader < LANE_BITS))
        return 2;
    return writer >= 0 || reader >= 0;
}

static void choose_shape(const Graph *graph, const Lifetime *lifetime, int64_t largest,
                         int most_cost) {
    Buffer *buffer = lifetime->buffer;
    if (lifetime->owner->kind == VALUE_TMA_STORE)
        limit_tma_store(graph, lifetime->owner, largest);
    if (buffer->arranged)
        return;
    int bytes = type_bytes(buffer->type);
    Bits bits = axis_bits(&graph->axes, buffer->axes), rounds = {0};
    for (int cost = 0; lifetime->owner->kind == VALUE_CONVERT_LAYOUT && cost <= most_cost; cost++) {
        for (int i = bits.count - 1; i >= 0; i--) {
            if (cost_of_round(buffer, bits.items[i]) == cost &&
                (int64_t)bytes << (bits.count - rounds.count) > largest)
                bits_push(&rounds, bits.items[i]);
        }
    }
    bits = bits_without(&bits, &rounds);
    buffer->swizzle =
        choose_swizzle(&bits, bytes, &buffer->writer, &buffer->reader,
                       buffer->copy && buffer->copy->asynchronous ? &buffer->vector : NULL);
}

/* ---- Offsets ---- */

static int compare_sizes(const void *first, const void *second) {
    const Lifetime *a = *(Lifetime *const *)first, *b = *(Lifetime *const *)second;
    if (buffer_bytes(a->buffer) != buffer_bytes(b->buffer))
        return buffer_bytes(a->buffer) > buffer_bytes(b->buffer) ? -1 : 1;
    return a->first != b->first ? a->first - b->first : a->owner->id - b->owner->id;
}

static void sort_by_size(Allocator *allocator) {
    qsort((void *)allocator->all.items, (size_t)allocator->all.count, sizeof(Lifetime *),
          compare_sizes);
}

static int compare_offsets(const void *first, const void *second) {
    const Buffer *a = *(Buffer *const *)first, *b = *(Buffer *const *)second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int64_t round_up(int64_t offset, int64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static void fit_among(Buffer *buffer, BufferList others, int64_t start) {
    int64_t bytes = swizzle_bytes(&buffer->swizzle);
    /* The hardware swizzles whole addresses. */
    int64_t alignment = buffer->swizzle_width ? buffer->swizzle_width << SWIZZLE_ROW_BITS
                        : bytes < LINE_BYTES  ? bytes
                                              : LINE_BYTES;
    if (others.count)
        qsort((void *)others.items, (size_t)others.count, sizeof(Buffer *), compare_offsets);
    buffer->offset = start;
    FOR_EACH (Buffer *, item, others) {
        const Buffer *other = *item;
        int64_t end = other->offset + buffer_bytes(other);
        if (buffer->offset < end && other->offset < buffer->offset + buffer_bytes(buffer))
            buffer->offset = round_up(end, alignment);
    }
}

static bool is_in_gap(const Lifetime *lifetime, int time) {
    FOR_EACH (const Gap, gap, lifetime->gaps) {
        if (gap->after < time && time < gap->before)
            return true;
    }
    return false;
}

/* First fit from `start`, the largest first. Gives where they end. With room to spare, the small
 * buffers all count as in use at time 0 as well. */
static int64_t assign_offsets(Allocator *allocator, Pool pool, int64_t start, bool roomy) {
    Arena *arena = allocator->graph->arena;
    BufferList *in_use = NEW_ARRAY(arena, BufferList, allocator->clock + 1), others = {0};
    int64_t end = start;
    FOR_EACH (Lifetime *, lifetime, allocator->all) {
        Buffer *buffer = (*lifetime)->buffer;
        int first = buffer->whole_entry ? 1 : (*lifetime)->first;
        int last = buffer->whole_entry ? allocator->clock : (*lifetime)->last;
        if ((*lifetime)->pool != pool)
            continue;
        others.count = 0;
        for (int time = roomy && buffer_bytes(buffer) <= SMALL_BUFFER ? 0 : first; time <= last;
             time = time ? time + 1 : first) {
            if (!roomy && is_in_gap(*lifetime, time))
                continue;
            FOR_EACH (Buffer *, other, in_use[time])
                VEC_PUSH(arena, &others, *other);
            VEC_PUSH(arena, &in_use[time], buffer);
        }
        fit_among(buffer, others, start);
        end = buffer->offset + buffer_bytes(buffer) > end ? buffer->offset + buffer_bytes(buffer)
                                                          : end;
    }
    return end;
}

/* Gives the bytes used. */
static int64_t place_all(Allocator *allocator, int64_t largest, int most_cost) {
    bool roomy = largest == LARGEST_CONVERSION && allocator->all.count <= FEW_BUFFERS;
    FOR_EACH (Lifetime *, lifetime, allocator->all)
        choose_shape(allocator->graph, *lifetime, largest, most_cost);
    sort_by_size(allocator);
    int64_t common = assign_offsets(allocator, POOL_COMMON, 0, roomy);
    if (!allocator->graph->alternating)
        return common;
    common = round_up(common, WIDEST_ALIGNMENT);
    int64_t own =
        round_up(assign_offsets(allocator, POOL_OWN, common, roomy) - common, WIDEST_ALIGNMENT);
    FOR_EACH (Lifetime *, lifetime, allocator->all) {
        if ((*lifetime)->pool == POOL_OWN)
            (*lifetime)->buffer->group_stride = own;
    }
    return common + 2 * own;
}

/* Columns are taken in a power of two, from 32. This precedes the passes that copy loops, which
 * would make each buffer seem to live from one copy to the next. */
void allocate_columns(Unit *unit) {
    Graph *graph = unit->graph;
    if (!graph->tensor_control)
        return;
    Allocator *allocator = &(Allocator){graph, .by_buffer.arena = graph->arena};
    find_lifetimes(allocator, graph->body);
    sort_by_size(allocator);
    int64_t all = round_up(assign_offsets(allocator, POOL_TENSOR, 0, false), LINE_BYTES);
    if (graph->issuer == ISSUER_OF_WARPGROUP)
        all <<= graph->thread_bits - WARPGROUP_BITS;
    graph->tensor_columns = 1 << log2_of((uint64_t)(2 * all / COLUMN_BYTES - 1));
    if (graph->tensor_columns > TENSOR_COLUMNS)
        unit_fail(unit, &unit->schedule->location, "use smaller tiles, or `engine: mma`",
                  "this schedule needs %d columns of tensor memory, but there are %d",
                  (int)(all / COLUMN_BYTES), TENSOR_COLUMNS);
}

void allocate_shared(Unit *unit) {
    Graph *graph = unit->graph;
    Allocator allocator = {graph,
                           {.arena = graph->arena},
                           .through_loads = has_shared_loads(pinned_values(graph, graph->body))};
    find_lifetimes(&allocator, graph->body);
    if (graph->tensor_control)
        note_use(&allocator, graph->body->ops.items[0], graph->tensor_control);
    int64_t total = allocator.all.count ? INT64_MAX : 0;
    for (int most_cost = 0; most_cost <= 2; most_cost += 2) {
        for (int64_t largest = LARGEST_CONVERSION;
             largest >= LINE_BYTES && total > unit->shared_limit; largest /= 2)
            total = place_all(&allocator, largest, most_cost);
    }
    if (total > unit->shared_limit) {
        const char *devices = unit->schedule->target ? unit->schedule->target
                              : unit->plan->schedule == &VEC_LAST(unit->kernel->schedules)
                                  ? "the last schedule"
                                  : "a device";
        const Value *largest = allocator.all.items[0]->owner;
        bool is_tensor = largest->kind == VALUE_SHARED_TENSOR;
        const char *hint =
            !is_tensor ? "use smaller tiles or fewer stages, or leave `stages` and `engine` to the "
                         "compiler"
            : largest->constant.integer
                ? "make this tensor smaller, or give each block a part of one under `scratch`"
                : "this read needs all of the local in shared memory, so use a smaller tile";
        unit_fail(unit,
                  unit->schedule->location.source && !is_tensor ? &unit->schedule->location
                                                                : largest->location,
                  hint, "this schedule needs %lld KiB of shared memory, but %s has at most %d KiB",
                  (long long)(total + 1023) / 1024, devices, unit->shared_limit / 1024);
    }
    unit->entry->shared_bytes = (int)total;
    unit->entry->dynamic_shared_bytes = total > STATIC_SHARED_KIB * 1024 ? (int)total : 0;
}
