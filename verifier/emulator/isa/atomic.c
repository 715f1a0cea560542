/* atom and red. Blocks run on several host threads, so each element is updated with the host's own
 * compare-and-swap. Lanes go in order. */
#include "verifier/emulator/isa/memory.h"

#include "verifier/emulator/isa/reals.h"

#include <math.h>
#include <pthread.h>

static uint64_t combine_reals(PtxType packed, Update update, uint64_t a, uint64_t b, bool flushes) {
    PtxType type = element_type(packed);
    uint64_t result = 0;
    for (int shift = 0; shift < ptx_type_bits(packed); shift += ptx_type_bits(type)) {
        double x = real_decode(type, flushes ? real_flush(type, a >> shift) : a >> shift);
        double y = real_decode(type, flushes ? real_flush(type, b >> shift) : b >> shift);
        double value = update == UPDATE_ADD   ? x + y
                       : update == UPDATE_MIN ? fmin(x, y)
                                              : fmax(x, y);
        uint64_t bits = real_encode(type, value, 0);
        result |= (flushes ? real_flush(type, bits) : bits) << shift;
    }
    return result;
}

static uint64_t combine_integers(PtxType type, Update update, uint64_t a, uint64_t b, uint64_t c) {
    bool is_signed = ptx_type_class(type) == 's';
    a = extend(a, ptx_type_bits(type), is_signed);
    b = extend(b, ptx_type_bits(type), is_signed);
    bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (update) {
    case UPDATE_ADD: return a + b;
    case UPDATE_MIN: return is_less ? a : b;
    case UPDATE_MAX: return is_less ? b : a;
    case UPDATE_AND: return a & b;
    case UPDATE_OR: return a | b;
    case UPDATE_XOR: return a ^ b;
    case UPDATE_INC: return is_less ? a + 1 : 0;
    case UPDATE_DEC: return !a || a > b ? b : a - 1;
    case UPDATE_EXCH: return b;
    default: return a == b ? c : a;
    }
}

/* Replaces `*expected`, or else says what is there instead. */
static bool swap(void *element, int bytes, uint64_t *expected, uint64_t desired) {
#define SWAP(Type)                                                                                \
    if (bytes == sizeof(Type)) {                                                                  \
        Type seen = __sync_val_compare_and_swap((Type *)element, (Type)*expected, (Type)desired); \
        bool swapped = seen == *expected;                                                         \
        *expected = seen;                                                                         \
        return swapped;                                                                           \
    }
    SWAP(uint16_t)
    SWAP(uint32_t)
    SWAP(uint64_t)
#undef SWAP
    return true;
}

uint64_t update_element(Place place, PtxType type, Update update, uint64_t value,
                        uint64_t replacement) {
    /* Of all the forms, only f32 in global memory flushes subnormals. */
    bool flushes = type == PTX_F32 && place.space == PTX_GLOBAL;
    uint64_t old = 0, next;
    do
        next = ptx_type_class(type) == 'f'
                   ? combine_reals(type, update, old, value, flushes)
                   : combine_integers(type, update, old, value, replacement);
    while (!swap(place.data, ptx_type_bits(type) / 8, &old, next));
    return old;
}

/* Cooperative groups make a barrier of a word that is never stored: each warp clears its own bit.
 */
uint64_t poison_after_update(Update update, uint64_t old, uint64_t old_poison, uint64_t value,
                             uint64_t poison) {
    uint64_t either = old_poison | poison;
    switch (update) {
    case UPDATE_AND: return either & (old | old_poison) & (value | poison);
    case UPDATE_OR: return either & (~old | old_poison) & (~value | poison);
    case UPDATE_XOR: return either;
    case UPDATE_EXCH: return poison;
    default: return either ? UINT64_MAX : 0;
    }
}

static void check_update(Warp *warp, const Op *op, unsigned lane, Place place, int element) {
    int bytes = op->in[1].bits / 8;
    uint64_t old = peek_poison(place.data, place.shadow, bytes), poison = 0;
    for (int i = 1 + element; i < op->in_count; i += op->out_count) {
        if (place.space == PTX_GLOBAL)
            require_initialised(warp, op, &op->in[i], 1U << lane, "a store to global memory");
        poison |= poison_of(warp, &op->in[i], lane);
    }
    /* Other host threads may be updating global memory, but then nothing here is uninitialised. */
    if (old || poison)
        poison = poison_after_update((Update)op->mode, peek(place.data, bytes), old,
                                     input(warp, op, 1 + element, lane), poison);
    if (poison && place.space == PTX_GLOBAL)
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "an uninitialised value reaches a store to global memory\n"
              "  from the element that it updates, which was never written");
    if (place.shadow && (old || poison))
        poke(place.data + place.shadow, bytes, ~poison);
    set_poison(warp, &op->out[element], lane, old, op_index(warp, op));
    if (place.space == PTX_SHARED)
        touch_shared(warp, op, plain_touch(warp, TOUCH_WRITE, lane), place.address, bytes);
    else if (replaying(warp))
        log_global_write(warp, op, plain_touch(warp, TOUCH_WRITE, lane), place.address, bytes,
                         NULL);
}

/* exch and cas on 128 bits, which not every host can swap at once. Each operand is two of the op's.
 */
static void swap_pair(Warp *warp, const Op *op, unsigned lane, uint8_t *data) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uint64_t old[2], next[2] = {input(warp, op, op->in_count - 2, lane),
                                input(warp, op, op->in_count - 1, lane)};
    pthread_mutex_lock(&lock);
    memcpy(old, data, sizeof old);
    if (op->mode == UPDATE_EXCH ||
        (old[0] == input(warp, op, 1, lane) && old[1] == input(warp, op, 2, lane)))
        memcpy(data, next, sizeof next);
    pthread_mutex_unlock(&lock);
    output(warp, op, 0, lane, old[0]);
    output(warp, op, 1, lane, old[1]);
}

static void run_atomic(Warp *warp, const Op *op, LaneMask mask) {
    Places places;
    locate_lanes(warp, op, mask, (Access){op->space, op->bytes, op->bytes, true}, 0, &places);
    observe_lanes(warp, op, &places, op->bytes);
    if (mask & ~(places.shared | places.global))
        fault(warp, op, first_lane(mask & ~(places.shared | places.global)),
              CUDA_ERROR_INVALID_ADDRESS_SPACE, "an atomic needs global or shared memory");
    if (sanitizing(warp) && places.global)
        screen_global_lanes(warp, USAGE_UPDATE, &places, op->bytes);
    int bytes = op->in[1].bits / 8;
    FOR_LANES (lane, mask) {
        for (int i = 0; i < op->out_count; i++) {
            Place place = {places.data[lane] + i * bytes, places.shadow[lane],
                           places.address[lane] + (unsigned)(i * bytes),
                           places.shared >> lane & 1 ? PTX_SHARED : PTX_GLOBAL};
            if (sanitizing(warp))
                check_update(warp, op, lane, place, i);
            if (op->type != PTX_B128)
                output(warp, op, i, lane,
                       update_element(place, op->type, (Update)op->mode,
                                      input(warp, op, 1 + i, lane),
                                      input(warp, op, op->in_count - 1, lane)));
        }
        if (op->type == PTX_B128)
            swap_pair(warp, op, lane, places.data[lane]);
    }
    if (sanitizing(warp) && places.global && op->out[0].low != SLOT_SINK)
        order_observe_grid(warp);
    if (sanitizing(warp))
        order_atomic(warp, op);
}

void decode_atom(Decoder *decoder) {
#define HALVES "f16|f16x2|bf16|bf16x2"
    static const char *const types[] = {"u32|s32|u64|f32|f64|" HALVES,
                                        "u32|s32|u64|s64|" HALVES,
                                        "u32|s32|u64|s64|" HALVES,
                                        "b32|b64",
                                        "b32|b64",
                                        "b32|b64",
                                        "u32",
                                        "u32",
                                        "b32|b64|b128",
                                        "b16|b32|b64|b128"};
#undef HALVES
    Op *op = &decoder->op;
    int returns = ptx_is(decoder->instruction, "atom"), policies = take_memory_hints(decoder);
    PtxSpace space = take_space(decoder, "global|shared|shared::cta|shared::cluster");
    int count = take(decoder, "v2|v4|v8") ? ptx_vector_length(decoder->instruction) : 1;
    op->mode = need_one(decoder, returns ? REDUCTION_NAMES "|exch|cas" : REDUCTION_NAMES);
    op->type = need_type(decoder, types[op->mode]);
    op->bytes = count * ptx_type_bits(op->type) / 8;
    op->flags |= FLAG_RELAXED;
    op->spread = SPREAD_BY_HANDLER;
    if (element_type(op->type) == PTX_F16 || element_type(op->type) == PTX_BF16)
        need_one(decoder, "noftz");
    if (count > 1 || element_type(op->type) == PTX_BF16)
        need_target(decoder, 90, count > 1 ? 81 : 78);
    if (op->type == PTX_B128)
        need_target(decoder, 90, 83);

    int operands = returns + 2 + (op->mode == UPDATE_CAS);
    need_operands(decoder, operands, operands + policies);
    op->space = add_address(decoder, operand(decoder, returns), space);
    for (int i = returns + 1; i < operands; i++)
        add_inputs(decoder, operand(decoder, i), count, op->type, PLAIN);
    if (returns)
        add_outputs(decoder, operand(decoder, 0), count, op->type, PLAIN);
    for (int i = 0; !returns && i < count; i++)
        add_output(decoder, &(PtxOperand){.kind = PTX_SINK}, op->type, PLAIN);
    emit(decoder, run_atomic);
}
