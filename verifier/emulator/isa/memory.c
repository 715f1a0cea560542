/* ld and st. A vector is one access, aligned to its whole size. */
#include "verifier/emulator/isa/memory.h"

#include "verifier/emulator/isa/vectors.h"

#define MEMORY_TYPES "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"

void order_atomic(Warp *warp, const Op *op) {
    if (op->flags & (FLAG_RELEASE | FLAG_ACQ_REL))
        order_release_in_scope(warp, op);
    if (op->flags & (FLAG_ACQUIRE | FLAG_ACQ_REL))
        order_acquire(warp, &warp->cluster->fences);
}

/* ---- Loads */

ALWAYS_INLINE LaneMask unwritten_among(const Places *places, LaneMask mask, int bytes) {
    LaneMask unwritten = 0;
    FOR_LANES (lane, mask)
        unwritten |= (LaneMask)!is_all_written(places->data[lane], places->shadow[lane], bytes)
                     << lane;
    return unwritten;
}

/* The lanes that read bits which were never written. The commonest widths get loops of their own.
 */
static LaneMask unwritten_lanes(const Places *places, LaneMask mask, int bytes) {
    return bytes == 4    ? unwritten_among(places, mask, 4)
           : bytes == 16 ? unwritten_among(places, mask, 16)
                         : unwritten_among(places, mask, bytes);
}

static uint64_t racing_bits(const Warp *warp, const Op *op, unsigned lane, Place place, int bytes) {
    uint64_t bits = 0;
    FOR_LANES (byte, racing_bytes(warp, op, plain_touch(warp, TOUCH_READ, lane), place, bytes))
        bits |= (uint64_t)0xff << 8 * byte;
    return bits;
}

static void check_load(Warp *warp, const Op *op, LaneMask mask, const Places *places) {
    int bytes = op->out[0].bits / 8;
    if (places->shared)
        touch_shared_loads(warp, op, places);
    if (places->global && op->flags & FLAGS_ATOMIC)
        order_observe_grid(warp);
    else if (places->global)
        screen_global_lanes(warp, USAGE_READ, places, op->bytes);
    clear_poison(warp, op, mask);
    LaneMask judged = replaying(warp) && !(op->flags & FLAGS_ATOMIC) ? places->global : 0;
    FOR_LANES (lane, judged | unwritten_lanes(places, mask, op->bytes)) {
        for (int i = 0; i < op->out_count; i++) {
            Place place = place_after(place_in(places, lane, PTX_GLOBAL), i * bytes);
            uint64_t poison = peek_poison(place.data, place.shadow, bytes) |
                              (judged >> lane & 1 ? racing_bits(warp, op, lane, place, bytes) : 0);
            if (poison)
                set_poison(warp, &op->out[i], lane, extend(poison, 8 * bytes, op->out[i].is_signed),
                           op_index(warp, op));
        }
    }
    order_atomic(warp, op);
}

/* Whether a whole warp moves vectors of four words, as it does in the loops of most fast kernels.
 */
ALWAYS_INLINE bool moves_quads(const Operand *operands, int count, LaneMask mask) {
    bool are_words = count == 4 && mask == ALL_LANES && operands->bits == 32;
    for (int i = 0; are_words && i < count; i++)
        are_words = operands[i].high == SLOT_SINK || operands[i].high == SLOT_ZERO;
    return are_words;
}

VECTORISED(load_quads, (Warp * warp, const Op *op, const Places *places), (warp, op, places)) {
    Lanes vectors[4], elements[4];
    FOR_ALL_LANES (lane)
        memcpy(&vectors[lane / 8].at[lane % 8 * 4], places->data[lane], 16);
    for (size_t i = 0; i < 4; i++)
        deal_out(&vectors[i], (uint32_t *)elements + 8 * i, WARP_SIZE);
    for (int i = 0; i < 4; i++)
        write_lanes(&warp->registers[op->out[i].low], &elements[i], ALL_LANES);
}

static void run_load(Warp *warp, const Op *op, LaneMask mask) {
    Places places;
    locate_lanes(warp, op, mask, (Access){op->space, op->bytes, op->bytes, false}, 0, &places);
    bool in_quads = moves_quads(op->out, op->out_count, mask);
    if (in_quads)
        load_quads[host_level()](warp, op, &places);
    for (int i = 0; !in_quads && i < op->out_count; i++) {
        const Operand result = op->out[i];
        int bytes = result.bits / 8;
        uint32_t *words = warp->registers[result.low].at;
        if (bytes == 4 && result.high == SLOT_SINK && mask == ALL_LANES)
            FOR_ALL_LANES (lane)
                words[lane] = (uint32_t)peek(places.data[lane] + 4 * i, 4);
        else
            FOR_LANES (lane, mask)
                write_lane(warp->registers, &result, lane,
                           extend(peek(places.data[lane] + bytes * i, bytes), result.bits,
                                  result.is_signed));
    }
    observe_lanes(warp, op, &places, op->bytes);
    if (sanitizing(warp))
        check_load(warp, op, mask, &places);
}

/* A kernel's parameter, by its name: the same for every lane. */
VECTORISED_HANDLER(run_load_parameter) {
    const Operand *result = &op->out[0];
    Access access = {PTX_PARAM, op->bytes, op->bytes, false};
    Place place = locate(warp, op, first_lane(mask), access, (uint64_t)op->offsets[0]);
    uint64_t value = extend(peek(place.data, op->bytes), result->bits, result->is_signed);
    Lanes low, high;
    FOR_ALL_LANES (lane) {
        low.at[lane] = (uint32_t)value;
        high.at[lane] = (uint32_t)(value >> 32);
    }
    write_lanes(&warp->registers[result->high], &high, mask);
    write_lanes(&warp->registers[result->low], &low, mask);
    if (sanitizing(warp))
        clear_poison(warp, op, mask);
}

/* ---- Stores */

static void log_store(Warp *warp, const Op *op, unsigned lane, uint64_t address) {
    uint8_t values[32];
    int bytes = op->in[1].bits / 8;
    for (int i = 1; i < op->in_count; i++)
        poke(values + (i - 1) * bytes, bytes, input(warp, op, i, lane));
    for (int at = 0; at < op->bytes; at += 16)
        log_global_write(warp, op, plain_touch(warp, TOUCH_WRITE, lane), address + (unsigned)at,
                         op->bytes < 16 ? op->bytes : 16, values + at);
}

static void check_store(Warp *warp, const Op *op, LaneMask mask, const Places *places) {
    int bytes = op->in[1].bits / 8;
    LaneMask tainted = 0;
    for (int i = 1; i < op->in_count; i++) {
        require_initialised(warp, op, &op->in[i], places->global, "a store to global memory");
        tainted |= tainted_lanes(warp, &op->in[i]);
    }
    if (places->global)
        screen_global_lanes(warp, USAGE_STORE, places, op->bytes);
    FOR_LANES (lane, replaying(warp) ? places->global : 0)
        log_store(warp, op, lane, places->address[lane]);
    FOR_LANES (lane, places->shared) {
        bool changes = false;
        for (int i = 1; i < op->in_count && !changes; i++)
            changes = peek(places->data[lane] + (i - 1) * bytes, bytes) !=
                      (input(warp, op, i, lane) & low_bits(8 * bytes));
        touch_shared(warp, op, plain_touch(warp, changes ? TOUCH_WRITE : TOUCH_REWRITE, lane),
                     places->address[lane], op->bytes);
        /* The next lane may store here too, and must be held against these bytes. */
        for (int i = 1; i < op->in_count; i++)
            poke(places->data[lane] + (i - 1) * bytes, bytes, input(warp, op, i, lane));
    }
    FOR_LANES (lane, mask)
        for (int i = 1; places->shadow[lane] && i < op->in_count; i++)
            poke(places->data[lane] + places->shadow[lane] + (i - 1) * bytes, bytes,
                 ~(tainted >> lane & 1 ? poison_of(warp, &op->in[i], lane) : 0));
    order_atomic(warp, op);
}

VECTORISED(store_quads, (const Warp *warp, const Op *op, const Places *places),
           (warp, op, places)) {
    Lanes vectors[4], elements[4];
    for (int i = 0; i < 4; i++)
        write_lanes(&elements[i], &warp->registers[op->in[1 + i].low], ALL_LANES);
    for (size_t i = 0; i < 4; i++)
        take_in(&vectors[i], (const uint32_t *)elements + 8 * i, WARP_SIZE);
    FOR_ALL_LANES (lane)
        memcpy(places->data[lane], &vectors[lane / 8].at[lane % 8 * 4], 16);
}

static void run_store(Warp *warp, const Op *op, LaneMask mask) {
    Places places;
    locate_lanes(warp, op, mask, (Access){op->space, op->bytes, op->bytes, true}, 0, &places);
    observe_lanes(warp, op, &places, op->bytes);
    if (sanitizing(warp))
        check_store(warp, op, mask, &places);
    bool in_quads = moves_quads(op->in + 1, op->in_count - 1, mask);
    if (in_quads)
        store_quads[host_level()](warp, op, &places);
    for (int i = 1; !in_quads && i < op->in_count; i++) {
        const Operand value = op->in[i];
        int bytes = value.bits / 8;
        const uint32_t *words = warp->registers[value.low].at;
        if (bytes == 4 && mask == ALL_LANES)
            FOR_ALL_LANES (lane)
                poke(places.data[lane] + 4 * (i - 1), 4, words[lane]);
        else
            FOR_LANES (lane, mask)
                poke(places.data[lane] + bytes * (i - 1), bytes,
                     read_lane(warp->registers, &value, lane));
    }
}

/* ---- Decoding */

/* Takes what ld and st share, adds the address, and returns the vector's length. */
static int begin_access(Decoder *decoder, int address_at) {
    Op *op = &decoder->op;
    PtxSpace space = take_space(decoder, "global|shared|shared::cta|shared::cluster|local|const|"
                                         "param|param::entry|param::func");
    int count = take(decoder, "v2|v4|v8") ? ptx_vector_length(decoder->instruction) : 1;
    int policies = take_memory_hints(decoder);
    take(decoder, "mmio");
    op->type = need_type(decoder, MEMORY_TYPES);
    op->bytes = count * ptx_type_bits(op->type) / 8;
    if (op->bytes > 32)
        decode_fail(decoder, "no access can be %d bytes wide", op->bytes);
    if (op->bytes > 16)
        need_target(decoder, 100, 88);
    need_operands(decoder, 2, 2 + policies);
    op->spread = SPREAD_BY_HANDLER;
    op->space = add_address(decoder, operand(decoder, address_at), space);
    return count;
}

void decode_ld(Decoder *decoder) {
    take(decoder, "ca|cg|cs|lu|cv");
    take(decoder, "nc");
    int count = begin_access(decoder, 1);
    add_outputs(decoder, operand(decoder, 0), count, decoder->op.type, MAY_BE_WIDER);
    bool is_uniform = decoder->op.space == PTX_PARAM && decoder->out.count == 1 &&
                      decoder->in.items[0].low == SLOT_ZERO;
    emit(decoder, is_uniform ? run_load_parameter[host_level()] : run_load);
}

void decode_st(Decoder *decoder) {
    take(decoder, "wb|cg|cs|wt");
    int count = begin_access(decoder, 0);
    if (decoder->op.space == PTX_CONST || decoder->op.space == PTX_PARAM)
        decode_fail(decoder, "this memory is read-only");
    add_inputs(decoder, operand(decoder, 1), count, decoder->op.type, MAY_BE_WIDER);
    emit(decoder, run_store);
}

void emit_frame_access(Decoder *decoder, int bytes, bool is_store) {
    decoder->op.bytes = bytes;
    decoder->op.space = PTX_LOCAL;
    decoder->op.spread = SPREAD_BY_HANDLER;
    emit(decoder, is_store ? run_store : run_load);
}

/* ---- Hints to the caches, which there are none of */

static void run_nothing(Warp *warp, const Op *op, LaneMask mask) {
    (void)warp, (void)op, (void)mask;
}

void decode_hint(Decoder *decoder) {
    decoder->taken = low_bits(decoder->instruction->modifiers.count);
    emit(decoder, run_nothing);
}

void decode_createpolicy(Decoder *decoder) {
    need_target(decoder, 80, 74);
    decoder->taken = low_bits(decoder->instruction->modifiers.count);
    Operand zero = {.bits = 64};
    emit_micro_op(decoder, "mov", output_operand(decoder, operand(decoder, 0), PTX_B64, PLAIN),
                  zero, zero);
}
