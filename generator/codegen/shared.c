/* Lowers the traffic through shared memory.
 *
 * An element's offset is the XOR of a part that depends on the thread and a constant for the
 * register. Only the constant's bits that the thread's part can also set need a real XOR, and loops
 * hoist that; the rest is an immediate. */
#include "generator/codegen/lower.h"
#include "generator/codegen/lowerer.h"

Value *shared_base(Lowerer *lowerer) {
    static const char *const symbols[] = {STATIC_SHARED_NAME, DYNAMIC_SHARED_NAME};
    return special(lowerer->graph, symbols[lowerer->unit->entry->dynamic_shared_bytes > 0],
                   1 << 24);
}

Value *add_padding(Graph *graph, const Swizzle *swizzle, Value *offset) {
    if (!swizzle->padded_row)
        return offset;
    Value *rows = with_integer(graph, OP_DIV, offset, swizzle->padded_row);
    return binary(graph, OP_ADD, offset, with_integer(graph, OP_MUL, rows, ROW_PADDING));
}

/* The addresses of a tile's runs in a buffer. */
typedef struct Addresses {
    const Buffer *buffer;
    Value *own, *slot;
    Renumbering constants; /* from a run's number */
} Addresses;

static Addresses find_addresses(Lowerer *lowerer, const Buffer *buffer, const Layout *layout,
                                const Bits *others, Value *slot) {
    Addresses addresses = {buffer, .constants.count = others->count};
    uint32_t images[MAX_THREAD_BITS];
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&buffer->swizzle, layout->thread[i]);
    for (int i = 0; i < others->count; i++)
        addresses.constants.images[i] = swizzle_offset(&buffer->swizzle, others->items[i]);
    addresses.own = map_thread_bits(lowerer, lowerer->thread, images);
    addresses.slot = with_integer(lowerer->graph, OP_MUL, slot, swizzle_bytes(&buffer->swizzle));
    return addresses;
}

static Value *address_of_run(Lowerer *lowerer, const Addresses *addresses, uint32_t run,
                             int64_t *immediate) {
    Graph *graph = lowerer->graph;
    uint32_t constant = renumber(&addresses->constants, run),
             mixed = constant & (uint32_t)addresses->own->facts.ones;
    const Swizzle *swizzle = &addresses->buffer->swizzle;
    Value *address =
        binary(graph, OP_ADD, shared_base(lowerer),
               add_padding(graph, swizzle, with_integer(graph, OP_XOR, addresses->own, mixed)));
    address = split_constant(graph, binary(graph, OP_ADD, address, addresses->slot), immediate);
    *immediate += addresses->buffer->offset + with_padding(swizzle, constant - mixed);
    return address;
}

/* The instructions that move the registers which a buffer holds: in an exchange, one round's worth.
 */
typedef struct Traffic {
    Runs runs;
    Words words;
    Addresses addresses;
    const char *text;
} Traffic;

static Traffic plan_traffic(Lowerer *lowerer, const Value *step, const Tile *tile,
                            const SharedAccess *access, Value *slot, bool writes) {
    Arena *arena = lowerer->graph->arena;
    Bits outside = bits_without(&tile->registers, &step->buffer->swizzle.bits);
    Runs runs = runs_along(&tile->registers, &access->moved);
    runs.others = bits_without(&runs.others, &outside);
    runs.starts = renumbering(&runs.others, &tile->registers);
    runs.count = 1U << runs.others.count;
    Words words = words_for(step->type, 1 << access->moved.count);
    const char *list = register_list(arena, writes ? '$' : '#', writes, words.count), *form;
    if (access->form == SHARED_VECTOR) {
        form = string_format(arena, ".shared.%s", words.suffix);
        list = words.count > 1 ? list : writes ? "$1" : "#0";
    } else {
        form = string_format(arena, "matrix.sync.aligned.m8n8.x%d%s.shared.b16", words.count,
                             access->form == SHARED_MATRIX ? "" : ".trans");
    }
    lowerer->graph->place = step->place;
    return (Traffic){runs, words,
                     find_addresses(lowerer, step->buffer, &access->addresses, &runs.others, slot),
                     writes ? string_format(arena, "st%s [$0$+], %s;", form, list)
                            : string_format(arena, "ld%s %s, [$0$+];", form, list)};
}

void write_tile(Lowerer *lowerer, const Value *step, const Tile *tile, uint32_t first) {
    Graph *graph = lowerer->graph;
    const Buffer *buffer = step->buffer;
    /* stmatrix is ldmatrix backwards, and every lane takes part. It alone is no reason for another
     * plan. */
    bool has_matrix =
        lowerer->unit->plan->target->features & HAS_WARPGROUPS &&
        count_ones(layout_thread_mask(&buffer->writer, buffer->axes)) == lowerer->unit->thread_bits;
    SharedAccess access = plan_shared_write(&buffer->swizzle, &buffer->writer),
                 matrix = plan_shared_read(&buffer->swizzle, &buffer->writer, &(Bits){0});
    if (has_matrix && matrix.moved.count > access.moved.count &&
        matrix.conflicts <= access.conflicts)
        access = matrix;
    Traffic traffic = plan_traffic(lowerer, step, tile, &access, integer(graph, TYPE_I32, 0), true);
    for (uint32_t run = 0; run < traffic.runs.count; run++) {
        Call call = {effect(traffic.text),
                     .guard = is_first_copy(lowerer, &buffer->writer, buffer->axes)};
        add_operand(&call, address_of_run(lowerer, &traffic.addresses, run, &call.offset));
        pack_words(graph, traffic.words, tile->elements,
                   first | renumber(&traffic.runs.starts, run), &traffic.runs.within, &call);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

static void read_tile(Lowerer *lowerer, const Value *step, Tile *tile, uint32_t first,
                      Value *slot) {
    const Buffer *buffer = step->buffer;
    SharedAccess access = plan_shared_read(&buffer->swizzle, &buffer->reader, &buffer->fragment);
    Traffic traffic = plan_traffic(lowerer, step, tile, &access, slot, false);
    for (uint32_t run = 0; run < traffic.runs.count; run++) {
        Call call = {.instruction = giving(traffic.text, traffic.words.count, traffic.words.type)};
        Value *results[MOST_WORDS];
        add_operand(&call, address_of_run(lowerer, &traffic.addresses, run, &call.offset));
        emit_call(lowerer, call, PLACE_BEFORE_BARRIER, results);
        unpack_words(lowerer->graph, traffic.words, results, tile->elements,
                     first | renumber(&traffic.runs.starts, run), &traffic.runs.within);
    }
}

const Tile *tile_to_write(Lowerer *lowerer, const Value *step) {
    return lower_copy_of(lowerer, step, step->operands[0], &step->buffer->writer);
}

void publish_buffer(Lowerer *lowerer, const Buffer *buffer) {
    if (buffer->by_hardware)
        emit_effect(lowerer, "fence.proxy.async.shared::cta;");
}

void lower_put(Lowerer *lowerer, Value *put) {
    write_tile(lowerer, put, tile_to_write(lowerer, put), 0);
    publish_buffer(lowerer, put->buffer);
}

static Value *window_address(Lowerer *lowerer, const Buffer *buffer, Value *slot) {
    Graph *graph = lowerer->graph;
    Value *offset =
        with_integer(graph, OP_MUL, lower_scalar(lowerer, slot), swizzle_bytes(&buffer->swizzle));
    return with_integer(graph, OP_ADD, binary(graph, OP_ADD, shared_base(lowerer), offset),
                        buffer->offset);
}

void lower_fetch(Lowerer *lowerer, Value *fetch) {
    if (fetch->buffer->window) { /* the move keeps the window's loads from floating above here */
        Value *address = window_address(lowerer, fetch->buffer, fetch->operands[0]);
        define_scalar(lowerer, fetch, emit_copy(lowerer, address));
        return;
    }
    if (fetch->buffer->span) /* the product reads it where it is */
        return;
    Tile *tile = new_tile(lowerer, fetch, fetch->layout, fetch->axes);
    read_tile(lowerer, fetch, tile, 0, lower_scalar(lowerer, fetch->operands[0]));
    define_tile(lowerer, fetch, tile);
}

void lower_exchange(Lowerer *lowerer, Value *exchange) {
    const Tile *from = tile_to_write(lowerer, exchange);
    Tile *to = new_tile(lowerer, exchange, exchange->layout, exchange->axes);
    Bits rounds = bits_without(&from->registers, &exchange->buffer->swizzle.bits);
    Renumbering written = renumbering(&rounds, &from->registers),
                read = renumbering(&rounds, &to->registers);
    for (uint32_t round = 0; round < 1U << rounds.count; round++) {
        if (round)
            emit_barrier(lowerer);
        write_tile(lowerer, exchange, from, renumber(&written, round));
        emit_barrier(lowerer);
        read_tile(lowerer, exchange, to, renumber(&read, round),
                  integer(lowerer->graph, TYPE_I32, 0));
    }
    define_tile(lowerer, exchange, to);
}

/* Adds where a run of a copy goes, and leaves out the threads that have no place in a window. */
static void add_window_place(Lowerer *lowerer, const Value *copy, const Runs *runs, uint32_t run,
                             Call *call) {
    Graph *graph = lowerer->graph;
    const Window *window = copy->buffer->window;
    Value *place = lower_over(lowerer, window->places, copy->layout, &runs->others)[run];
    Value *present = lower_over(lowerer, window->present, copy->layout, &runs->others)[run];
    place = binary(graph, OP_ADD, window_address(lowerer, copy->buffer, copy->operands[AT_SLOT]),
                   place);
    add_operand(call, split_constant(graph, place, &call->offset));
    call->guard = binary(graph, OP_AND, call->guard, present);
}

/* The bytes that a copy may read, of a tensor that ends at `end`. */
static Value *bytes_before(Lowerer *lowerer, const Value *copy, Value *end, Value *offset,
                           Value *mask) {
    Graph *graph = lowerer->graph;
    int size = type_bytes(copy->type);
    Value *left =
        binary(graph, OP_SUB, cast(graph, offset->type, lower_scalar(lowerer, end)), offset);
    left = cast(graph, TYPE_I32, with_integer(graph, OP_MIN, left, VECTOR_BYTES / size));
    return where(graph, mask, with_integer(graph, OP_MUL, left, size), integer(graph, TYPE_I32, 0));
}

/* Where the mask is false the copy reads nothing, and fills its bytes with zeros. */
void lower_copy(Lowerer *lowerer, Value *copy) {
    Graph *graph = lowerer->graph;
    const Bits *vector = &copy->transfer->vector;
    Runs runs = runs_along(&new_tile(lowerer, copy, copy->layout, copy->axes)->registers, vector);
    Value **offsets = lower_over(lowerer, copy->operands[AT_OFFSET], copy->layout, &runs.others);
    Value **masks = lower_over(lowerer, copy->operands[AT_MASK], copy->layout, &runs.others);
    Addresses addresses = find_addresses(lowerer, copy->buffer, copy->layout, &runs.others,
                                         lower_scalar(lowerer, copy->operands[AT_SLOT]));
    int bytes = type_bytes(copy->type) << vector->count;
    const char *start = string_format(graph->arena, "cp.async.%s.shared.global [$0$+], [$1], %d",
                                      bytes == VECTOR_BYTES ? "cg" : "ca", bytes);
    const char *whole = string_format(graph->arena, "%s;", start),
               *masked = string_format(graph->arena, "%s, $2;", start);
    Value *end = copy->buffer->window ? copy->buffer->window->end : NULL;
    graph->place = copy->place;
    for (uint32_t run = 0; run < runs.count; run++) {
        bool always = is_number(masks[run], 1) && !end;
        Call call = {effect(always ? whole : masked),
                     .guard = is_first_copy(lowerer, copy->layout, copy->axes)};
        int64_t immediate;
        Value *source = global_address(lowerer, copy, offsets[run], &immediate);
        if (copy->buffer->window)
            add_window_place(lowerer, copy, &runs, run, &call);
        else
            add_operand(&call, address_of_run(lowerer, &addresses, run, &call.offset));
        add_operand(&call, with_integer(graph, OP_ADD, source, immediate));
        if (end)
            add_operand(&call, bytes_before(lowerer, copy, end, offsets[run], masks[run]));
        else if (!always)
            add_operand(&call, unary(graph, OP_NOT, masks[run]));
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

void lower_trim(Lowerer *lowerer, Value *trim) {
    Graph *graph = lowerer->graph;
    Value *partial = unary(graph, OP_NOT, lower_scalar(lowerer, trim->operands[2]));
    if (is_number(partial, 0))
        return;
    finish_loads(lowerer);
    Value *branch = open_branch(graph, partial);
    Runs runs = runs_along(&new_tile(lowerer, trim, trim->layout, trim->axes)->registers,
                           &trim->transfer->vector);
    Value **masks = lower_over(lowerer, trim->operands[1], trim->layout, &runs.others);
    Addresses addresses = find_addresses(lowerer, trim->buffer, trim->layout, &runs.others,
                                         lower_scalar(lowerer, trim->operands[0]));
    for (uint32_t run = 0; run < runs.count; run++) {
        int64_t offset;
        Value *address = address_of_run(lowerer, &addresses, run, &offset);
        emit_effect_on(lowerer, "st.shared.v4.b32 [$0$+], {0, 0, 0, 0};", address, offset,
                       binary(graph, OP_AND, is_first_copy(lowerer, trim->layout, trim->axes),
                              unary(graph, OP_NOT, masks[run])));
    }
    publish_buffer(lowerer, trim->buffer);
    if (!trim->barrier_follows)
        emit_barrier(lowerer);
    close_control(graph, branch);
}
