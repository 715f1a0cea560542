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
    return binary(graph, OP_ADD, offset, with_integer(graph, OP_MUL, rows, swizzle->padding));
}

/* How far a stage of this group's copy of a buffer is from the first. */
static Value *stage_offset(Lowerer *lowerer, const Buffer *buffer, Value *stage, int unit) {
    Graph *graph = lowerer->graph;
    return binary(graph, OP_ADD,
                  with_integer(graph, OP_MUL, stage, swizzle_bytes(&buffer->swizzle) / unit),
                  with_integer(graph, OP_MUL, lowerer->group, buffer->group_stride / unit));
}

static Value *stage_of(Lowerer *lowerer, const Value *contents) {
    return contents->kind == VALUE_VIEW ? lower_scalar(lowerer, contents->operands[0])
                                        : integer(lowerer->graph, TYPE_I32, 0);
}

Value *buffer_address(Lowerer *lowerer, const Buffer *buffer) {
    Graph *graph = lowerer->graph;
    Value *own = stage_offset(lowerer, buffer, integer(graph, TYPE_I32, 0), 1);
    return with_integer(graph, OP_ADD, binary(graph, OP_ADD, shared_base(lowerer), own),
                        buffer->offset);
}

Value *contents_offset(Lowerer *lowerer, const Value *contents, int unit) {
    Value *offset = stage_offset(lowerer, contents->buffer, stage_of(lowerer, contents), unit);
    return with_integer(lowerer->graph, OP_ADD, offset, contents->buffer->offset / unit);
}

Value *contents_address(Lowerer *lowerer, const Value *contents) {
    return binary(lowerer->graph, OP_ADD, shared_base(lowerer),
                  contents_offset(lowerer, contents, 1));
}

/* The addresses of a tile's runs in a buffer. */
typedef struct Addresses {
    const Buffer *buffer;
    Value *own, *stage;
    Renumbering constants; /* from a run's number */
} Addresses;

static Addresses find_addresses(Lowerer *lowerer, const Buffer *buffer, const Layout *layout,
                                const Bits *others, Value *stage) {
    Addresses addresses = {buffer, .constants.count = others->count};
    uint32_t images[MAX_THREAD_BITS];
    for (int i = 0; i < MAX_THREAD_BITS; i++)
        images[i] = swizzle_offset(&buffer->swizzle, layout->thread[i]);
    for (int i = 0; i < others->count; i++)
        addresses.constants.images[i] = swizzle_offset(&buffer->swizzle, others->items[i]);
    addresses.own = map_thread_bits(lowerer, thread_for_indices(lowerer), images);
    addresses.stage = stage_offset(lowerer, buffer, stage, 1);
    return addresses;
}

static Value *address_of_run(Lowerer *lowerer, const Addresses *addresses, uint32_t run,
                             int64_t *immediate) {
    Graph *graph = lowerer->graph;
    uint32_t constant = renumber(&addresses->constants, run),
             mixed = constant & (uint32_t)addresses->own->known.ones;
    const Swizzle *swizzle = &addresses->buffer->swizzle;
    Value *address =
        binary(graph, OP_ADD, shared_base(lowerer),
               add_padding(graph, swizzle, with_integer(graph, OP_XOR, addresses->own, mixed)));
    address = split_constant(graph, binary(graph, OP_ADD, address, addresses->stage), immediate);
    *immediate += addresses->buffer->offset + with_padding(swizzle, constant - mixed);
    return address;
}

/* Whether this thread is to write a run: it has the first copy, and that is not past a short row's
 * end.
 */
static Value *is_writer(Lowerer *lowerer, const Addresses *addresses, uint32_t run) {
    Graph *graph = lowerer->graph;
    const Buffer *buffer = addresses->buffer;
    const Swizzle *swizzle = &buffer->swizzle;
    Value *first = is_first_copy(lowerer, &buffer->writer, buffer->axes);
    if (swizzle->padding >= 0)
        return first;
    Value *offset =
        with_integer(graph, OP_XOR, addresses->own, renumber(&addresses->constants, run));
    Value *column = with_integer(graph, OP_AND, offset, swizzle->padded_row - 1);
    return binary(graph, OP_AND, first,
                  with_integer(graph, OP_LT, column, swizzle->padded_row + swizzle->padding));
}

/* The instructions that move the registers which a buffer holds: in a conversion, one round's
 * worth.
 */
typedef struct Traffic {
    Runs runs;
    Words words;
    Addresses addresses;
    const char *text;
} Traffic;

static Traffic plan_traffic(Lowerer *lowerer, const Value *op, const Buffer *buffer,
                            const Tile *tile, const SharedAccess *access, Value *stage,
                            bool writes) {
    Arena *arena = lowerer->graph->arena;
    Bits outside = bits_without(&tile->registers, &buffer->swizzle.bits);
    Runs runs = runs_along(&tile->registers, &access->moved);
    runs.others = bits_without(&runs.others, &outside);
    runs.starts = renumbering(&runs.others, &tile->registers);
    runs.count = 1U << runs.others.count;
    Words words = words_for(op->type, 1 << access->moved.count);
    const char *list = register_list(arena, writes ? '$' : '#', writes, words.count), *form;
    if (access->form == SHARED_VECTOR) {
        form = string_format(arena, ".shared.%s", words.suffix);
        list = words.count > 1 ? list : writes ? "$1" : "#0";
    } else {
        form = string_format(arena, "matrix.sync.aligned.m8n8.x%d%s.shared.b16", words.count,
                             access->form == SHARED_MATRIX ? "" : ".trans");
    }
    lowerer->graph->location = op->location;
    return (Traffic){runs, words,
                     find_addresses(lowerer, buffer, &access->addresses, &runs.others, stage),
                     writes ? string_format(arena, "st%s [$0$+], %s;", form, list)
                            : string_format(arena, "ld%s %s, [$0$+];", form, list)};
}

void write_tile(Lowerer *lowerer, const Value *op, const Tile *tile, Round round) {
    tile = detached_from_loop(lowerer, op->operands[0], tile);
    Graph *graph = lowerer->graph;
    const Buffer *buffer = op->buffer;
    /* stmatrix is ldmatrix backwards, and every lane takes part. It alone is no reason for another
     * plan. */
    bool has_matrix = lowerer->unit->plan->target->features & HAS_STMATRIX &&
                      is_constant(round.mine) &&
                      count_ones(layout_thread_mask(&buffer->writer, buffer->axes)) ==
                          lowerer->unit->graph->thread_bits;
    SharedAccess access = plan_shared_write(&buffer->swizzle, &buffer->writer),
                 matrix = plan_shared_read(&buffer->swizzle, &buffer->writer, &(Bits){0});
    if (has_matrix && matrix.moved.count > access.moved.count &&
        matrix.conflicts <= access.conflicts)
        access = matrix;
    Traffic traffic =
        plan_traffic(lowerer, op, buffer, tile, &access, integer(graph, TYPE_I32, 0), true);
    for (uint32_t run = 0; run < traffic.runs.count; run++) {
        Call call = {effect(traffic.text),
                     .guard = binary(graph, OP_AND, round.mine,
                                     is_writer(lowerer, &traffic.addresses, run))};
        add_operand(&call, address_of_run(lowerer, &traffic.addresses, run, &call.offset));
        pack_words(graph, traffic.words, tile->elements,
                   round.first | renumber(&traffic.runs.starts, run), &traffic.runs.within, &call);
        emit_call(lowerer, call, PLACE_HERE, NULL);
    }
}

void read_tile(Lowerer *lowerer, const Value *op, const Buffer *buffer, Tile *tile, uint32_t first,
               Value *stage) {
    SharedAccess access =
        op->kind == VALUE_SHARED_LOAD
            ? plan_shared_read(&buffer->swizzle, &op->reader->layout, &op->reader->fragment)
            : plan_shared_read(&buffer->swizzle, &buffer->reader, &buffer->fragment);
    Traffic traffic = plan_traffic(lowerer, op, buffer, tile, &access, stage, false);
    for (uint32_t run = 0; run < traffic.runs.count; run++) {
        Call call = {.instruction = giving(traffic.text, traffic.words.count, traffic.words.type)};
        Value *results[MOST_WORDS];
        add_operand(&call, address_of_run(lowerer, &traffic.addresses, run, &call.offset));
        emit_call(lowerer, call, PLACE_BEFORE_BARRIER, results);
        unpack_words(lowerer->graph, traffic.words, results, tile->elements,
                     first | renumber(&traffic.runs.starts, run), &traffic.runs.within);
    }
}

ValueList read_own_words(Lowerer *lowerer, const Value *op, const Value *contents,
                         const Tile *tile) {
    Graph *graph = lowerer->graph;
    const Buffer *buffer = contents->buffer;
    SharedAccess access = plan_shared_write(&buffer->swizzle, &buffer->writer);
    Traffic traffic =
        plan_traffic(lowerer, op, buffer, tile, &access, stage_of(lowerer, contents), false);
    ValueList words = {0};
    for (uint32_t run = 0; run < traffic.runs.count; run++) {
        Call call = {giving(traffic.text, traffic.words.count, TYPE_U32),
                     .guard = is_writer(lowerer, &traffic.addresses, run)};
        Value *results[MOST_WORDS];
        add_operand(&call, address_of_run(lowerer, &traffic.addresses, run, &call.offset));
        emit_call(lowerer, call, PLACE_HERE, results);
        for (int i = 0; i < traffic.words.count; i++)
            VEC_PUSH(graph->arena, &words, results[i]);
    }
    return words;
}

void publish_buffer(Lowerer *lowerer, const Buffer *buffer) {
    if (buffer->async_proxy)
        emit_effect(lowerer, "fence.proxy.async.shared::cta;");
}

void lower_shared_store(Lowerer *lowerer, Value *store) {
    const Tile *tile = lower_copy_of(lowerer, store, store->operands[0], store->layout);
    write_tile(lowerer, store, tile, (Round){0, boolean(lowerer->graph, true)});
    publish_buffer(lowerer, store->buffer);
}

/* Where a thread has read a word for one of its bytes, puts that byte in the word's first place. */
static void pick_bytes(Lowerer *lowerer, const Value *load, Tile *held) {
    Graph *graph = lowerer->graph;
    const Reader *reader = load->reader;
    uint32_t shifts[MAX_THREAD_BITS] = {0};
    FOR_EACH (const Bit, bit, reader->picked) {
        Bit whole = reader->renamed.items[bits_find(&reader->names, *bit)];
        shifts[layout_find(load->layout, whole)] = 8U << bit_index(*bit);
    }
    Value *shift = map_thread_bits(lowerer, lowerer->thread, shifts);
    Runs runs = runs_along(&held->registers, &reader->picked);
    for (uint32_t run = 0; run < runs.count; run++) {
        Call word = {.count = 0};
        uint32_t start = renumber(&runs.starts, run);
        pack_words(graph, words_for(load->type, 4), held->elements, start, &runs.within, &word);
        held->elements[start] = operate(graph, OP_EXTRACT, load->type,
                                        (Value *[4]){binary(graph, OP_SHR, word.operands[0], shift),
                                                     integer(graph, TYPE_I32, 0)});
    }
}

void lower_shared_load(Lowerer *lowerer, Value *load) {
    const Value *contents = load->operands[0];
    const Reader *reader = load->reader;
    Tile *held = new_tile(lowerer, load, &reader->layout, contents->axes);
    read_tile(lowerer, load, contents->buffer, held, 0, stage_of(lowerer, contents));
    if (reader->picked.count)
        pick_bytes(lowerer, load, held);
    Tile *tile = new_tile(lowerer, load, load->layout, load->axes);
    Bits registers = tile->registers;
    FOR_EACH (Bit, bit, registers) {
        int at = bits_find(&reader->renamed, *bit);
        *bit = at < 0 ? *bit : reader->names.items[at];
    }
    Renumbering source = renumbering(&registers, &held->registers);
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = held->elements[renumber(&source, i)];
    define_tile(lowerer, load, tile);
}

/* The copy pins the address, so that pure loads from it are not hoisted above this op. */
void lower_address(Lowerer *lowerer, Value *address) {
    define_scalar(lowerer, address,
                  emit_copy(lowerer, contents_address(lowerer, address->operands[0])));
}

/* ---- Asynchronous copies ---- */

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

/* Does what one cp.async would, an element at a time. Where the mask is false it reads nothing, and
 * writes zeros. */
static void copy_unaligned(Lowerer *lowerer, const Value *copy, Call call, Value *mask) {
    Graph *graph = lowerer->graph;
    int size = type_bytes(copy->type);
    const char *element = size == 8 ? "~d1" : size == 4 ? "~r2" : "~h0";
    call.instruction = effect(string_format(
        graph->arena,
        "mov.b32 ~r0, $0;\nadd.s32 ~r1, ~r0, %d;\nmov.b64 ~d0, $1;\nsetp.ne.u32 ~p0, $2, 0;\n"
        "~L0:\n.pragma \"nounroll\";\n"
        "mov.b%d %s, 0;\n@~p0 ld.global.b%d %s, [~d0];\nst.shared.b%d [~r0$+], %s;\n"
        "add.s64 ~d0, ~d0, %d;\nadd.s32 ~r0, ~r0, %d;\nsetp.ne.s32 ~p1, ~r0, ~r1;\n@~p1 bra ~L0;",
        size << copy->transfer->vector.count, size == 1 ? 16 : 8 * size, element, 8 * size, element,
        8 * size, element, size, size));
    call.operands[2] = where(graph, mask, integer(graph, TYPE_U32, 1), integer(graph, TYPE_U32, 0));
    call.count = 3;
    emit_call(lowerer, call, PLACE_HERE, NULL);
}

void lower_async_copy(Lowerer *lowerer, Value *copy) {
    Graph *graph = lowerer->graph;
    const Bits *vector = &copy->transfer->vector;
    Runs runs = runs_along(&new_tile(lowerer, copy, copy->layout, copy->axes)->registers, vector);
    Value **starts = lower_over(lowerer, copy->operands[AT_START], copy->layout, &runs.others);
    Value **offsets = lower_over(lowerer, copy->operands[AT_OFFSET], copy->layout, &runs.others);
    Value **masks = lower_over(lowerer, copy->operands[AT_MASK], copy->layout, &runs.others);
    Addresses addresses = find_addresses(lowerer, copy->buffer, copy->layout, &runs.others,
                                         lower_scalar(lowerer, copy->operands[AT_STAGE]));
    int bytes = type_bytes(copy->type) << vector->count;
    const char *start = string_format(graph->arena, "cp.async.%s.shared.global [$0$+], [$1], %d",
                                      bytes == VECTOR_BYTES ? "cg" : "ca", bytes);
    const char *whole = string_format(graph->arena, "%s;", start),
               *masked = string_format(graph->arena, "%s, $2;", start);
    Value *end = copy->transfer->end, *aligned = lower_scalar(lowerer, copy->operands[AT_WIDE]);
    Value *branch = is_constant(aligned) ? NULL : open_branch(graph, aligned);
    Call *calls = NEW_ARRAY(graph->arena, Call, runs.count);
    graph->location = copy->location;
    for (uint32_t run = 0; run < runs.count; run++) {
        bool always = is_number(masks[run], 1) && !end;
        Call call = {effect(always ? whole : masked), .guard = is_writer(lowerer, &addresses, run)};
        int64_t immediate;
        Value *source = global_address(lowerer, copy, starts[run], offsets[run], &immediate);
        add_operand(&call, address_of_run(lowerer, &addresses, run, &call.offset));
        add_operand(&call, with_integer(graph, OP_ADD, source, immediate));
        if (end)
            add_operand(&call, bytes_before(lowerer, copy, end, offsets[run], masks[run]));
        else if (!always)
            add_operand(&call, unary(graph, OP_NOT, masks[run]));
        emit_call(lowerer, calls[run] = call, PLACE_HERE, NULL);
    }
    if (branch) {
        open_otherwise(graph, branch);
        for (uint32_t run = 0; run < runs.count; run++)
            copy_unaligned(lowerer, copy, calls[run], masks[run]);
        close_control(graph, branch);
    }
}

void lower_async_commit(Lowerer *lowerer, Value *commit) {
    (void)commit;
    emit_effect(lowerer, "cp.async.commit_group;");
}

void lower_async_wait(Lowerer *lowerer, Value *wait) {
    emit_effect(lowerer, string_format(lowerer->graph->arena, "cp.async.wait_group %d;",
                                       (int)wait->constant.integer));
    FOR_EACH (Buffer *, buffer, wait->pipeline->buffers) {
        if ((*buffer)->async_proxy) {
            publish_buffer(lowerer, *buffer);
            return;
        }
    }
}

void lower_zero_tail(Lowerer *lowerer, Value *op) {
    Graph *graph = lowerer->graph;
    Runs runs =
        runs_along(&new_tile(lowerer, op, op->layout, op->axes)->registers, &op->buffer->vector);
    Value **masks = lower_over(lowerer, op->operands[1], op->layout, &runs.others);
    Addresses addresses = find_addresses(lowerer, op->buffer, op->layout, &runs.others,
                                         stage_of(lowerer, op->operands[0]));
    for (uint32_t run = 0; run < runs.count; run++) {
        int64_t offset;
        Value *address = address_of_run(lowerer, &addresses, run, &offset);
        emit_effect_on(lowerer, "st.shared.v4.b32 [$0$+], {0, 0, 0, 0};", address, offset,
                       binary(graph, OP_AND, is_writer(lowerer, &addresses, run),
                              unary(graph, OP_NOT, masks[run])));
    }
    publish_buffer(lowerer, op->buffer);
}
