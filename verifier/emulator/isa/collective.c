/* Instructions that pass values between a warp's lanes. The dispatcher has gathered the lanes of
 * the member mask, which is each op's last input. Results are worked out for every lane before any
 * is written, since an input may be an output too. */
#include "verifier/emulator/isa/memory.h"

#include "base/narrow.h"

#include <math.h>

static LaneMask members_of(const Warp *warp, const Op *op, unsigned lane) {
    LaneMask members = (LaneMask)input(warp, op, op->in_count - 1, lane);
    if (!(members >> lane & 1))
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "divergent %s: the thread is not in its own member mask 0x%08x",
              op->instruction->opcode, members);
    return members;
}

static void add_members(Decoder *decoder, int operands) {
    need_one(decoder, "sync");
    need_operands(decoder, operands, operands);
    add_input(decoder, operand(decoder, operands - 1), PTX_U32, STEERS);
    decoder->op.gathering = GATHER_MEMBERS;
    decoder->op.spread = SPREAD_BY_HANDLER;
}

/* ---- shfl */

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };

ALWAYS_INLINE void check_shuffle(Warp *warp, const Op *op, LaneMask mask, const Lanes *sources) {
    LaneMask unsure = tainted_lanes(warp, &op->in[1]) | tainted_lanes(warp, &op->in[2]);
    LaneMask everywhere = mask & ~unsure & ~tainted_lanes(warp, &op->in[0]);
    FOR_ALL_LANES (lane)
        everywhere &= warp->registers[op->in[op->in_count - 1].low].at[lane];
    if (everywhere == ALL_LANES) {
        clear_poison(warp, op, mask);
        return;
    }
    uint64_t poison[WARP_SIZE];
    int origin = poison_origin(warp, op->in, op->in_count, mask);
    FOR_LANES (lane, mask) {
        bool took_part = (mask & members_of(warp, op, lane)) >> sources->at[lane] & 1;
        poison[lane] = took_part && !(unsure >> lane & 1)
                           ? poison_of(warp, &op->in[0], sources->at[lane])
                           : UINT32_MAX;
        origin = took_part ? origin : op_index(warp, op);
    }
    clear_poison(warp, op, mask);
    FOR_LANES (lane, mask)
        if (poison[lane])
            set_poison(warp, &op->out[0], lane, poison[lane], origin);
}

VECTORISED_HANDLER(run_shuffle) {
    Lanes *file = warp->registers, sources, values, in_range;
    int mode = op->mode;
    FOR_ALL_LANES (lane) {
        int self = (int)lane, b = (int)(file[op->in[1].low].at[lane] & 31);
        int c = (int)(file[op->in[2].low].at[lane] & 0x1f1f), segment = c >> 8;
        int first = self & segment, bound = first | (c & 31 & ~segment);
        int source = mode == SHUFFLE_UP          ? self - b
                     : mode == SHUFFLE_DOWN      ? self + b
                     : mode == SHUFFLE_BUTTERFLY ? self ^ b
                                                 : first | (b & ~segment);
        in_range.at[lane] = mode == SHUFFLE_UP ? source >= bound : source <= bound;
        sources.at[lane] = in_range.at[lane] ? (uint32_t)source : lane;
    }
    FOR_ALL_LANES (lane)
        values.at[lane] = file[op->in[0].low].at[sources.at[lane]];
    if (sanitizing(warp))
        check_shuffle(warp, op, mask, &sources);
    write_lanes(&file[op->out[0].low], &values, mask);
    write_lanes(&file[op->out[1].low], &in_range, mask);
}

void decode_shfl(Decoder *decoder) {
    decoder->op.mode = need_one(decoder, "up|down|bfly|idx");
    need_type(decoder, "b32");
    for (int i = 1; i <= 3; i++)
        add_input(decoder, operand(decoder, i), PTX_B32, PLAIN);
    add_members(decoder, 5);
    add_output_pair(decoder, operand(decoder, 0), PTX_B32);
    emit(decoder, run_shuffle[host_level()]);
}

/* ---- vote, match, redux and elect: each lane's answer is a function of its group's values */

/* The upper word of an answer goes to the second result. */
typedef uint64_t Answer(const Op *op, const uint64_t *values, LaneMask group, unsigned lane);

typedef struct Question {
    Answer *answer;
} Question;

static void run_question(Warp *warp, const Op *op, LaneMask mask) {
    uint64_t values[WARP_SIZE] = {0}, answers[WARP_SIZE];
    LaneMask groups[WARP_SIZE], unknown = 0;
    FOR_LANES (lane, mask) {
        values[lane] = input(warp, op, 0, lane);
        groups[lane] = members_of(warp, op, lane) & mask;
        unknown |= (LaneMask)(sanitizing(warp) && poison_of(warp, &op->in[0], lane)) << lane;
    }
    int origin = unknown ? poison_origin(warp, op->in, 1, unknown) : -1;
    FOR_LANES (lane, mask)
        answers[lane] = ((const Question *)op->detail)->answer(op, values, groups[lane], lane);
    FOR_LANES (lane, mask) {
        for (int i = 0; i < op->out_count; i++) {
            output(warp, op, i, lane, (uint32_t)(answers[lane] >> 32 * i));
            if (sanitizing(warp))
                set_poison(warp, &op->out[i], lane, unknown & groups[lane] ? UINT32_MAX : 0,
                           origin);
        }
    }
}

static void emit_question(Decoder *decoder, Answer *answer, PtxType result) {
    decoder->op.detail = arena_copy(decoder->arena, &(Question){answer}, sizeof(Question));
    add_output_pair(decoder, operand(decoder, 0), result);
    emit(decoder, run_question);
}

static LaneMask lanes_with(const uint64_t *values, LaneMask group, uint64_t value) {
    LaneMask found = 0;
    FOR_LANES (lane, group)
        found |= (LaneMask)(values[lane] == value) << lane;
    return found;
}

static uint64_t vote(const Op *op, const uint64_t *values, LaneMask group, unsigned lane) {
    (void)lane;
    LaneMask yes = lanes_with(values, group, 1);
    uint64_t answers[] = {yes == group, yes != 0, yes == group || !yes, yes};
    return answers[op->mode];
}

void decode_vote(Decoder *decoder) {
    decoder->op.mode = need_one(decoder, "all|any|uni|ballot");
    add_input(decoder, operand(decoder, 1), PTX_PRED, PLAIN);
    add_members(decoder, 3);
    emit_question(decoder, vote, need_type(decoder, decoder->op.mode == 3 ? "b32" : "pred"));
}

static uint64_t match(const Op *op, const uint64_t *values, LaneMask group, unsigned lane) {
    LaneMask same = lanes_with(values, group, values[lane]);
    return !op->mode ? same : same == group ? (uint64_t)1 << 32 | group : 0;
}

void decode_match(Decoder *decoder) {
    decoder->op.mode = need_one(decoder, "any|all");
    add_input(decoder, operand(decoder, 1), need_type(decoder, "b32|b64"), PLAIN);
    add_members(decoder, 3);
    emit_question(decoder, match, PTX_B32);
}

static uint64_t reduce(const Op *op, const uint64_t *values, LaneMask group, unsigned lane) {
    int64_t result = (int64_t)values[lane];
    FOR_LANES (other, group & ~(1U << lane)) {
        int64_t value = (int64_t)values[other];
        int64_t results[] = {result + value,
                             value < result ? value : result,
                             value > result ? value : result,
                             result & value,
                             result | value,
                             result ^ value};
        result = results[op->mode];
    }
    return (uint32_t)result;
}

static uint64_t reduce_reals(const Op *op, const uint64_t *values, LaneMask group, unsigned lane) {
    (void)lane;
    float best = NAN;
    FOR_LANES (other, group) {
        float value = f32_from_bits((uint32_t)values[other]);
        value = op->flags & FLAG_ABS ? fabsf(value) : value;
        if (isnan(value) && op->flags & FLAG_NAN)
            return 0x7fffffff;
        bool is_less = value < best || (value == best && signbit(value));
        if (isnan(best) || (!isnan(value) && is_less == (op->mode == UPDATE_MIN)))
            best = value;
    }
    return isnan(best) ? 0x7fffffff : f32_to_bits(best);
}

void decode_redux(Decoder *decoder) {
    need_target(decoder, 80, 70);
    decoder->op.mode = need_one(decoder, "add|min|max|and|or|xor");
    bool is_extreme = decoder->op.mode == UPDATE_MIN || decoder->op.mode == UPDATE_MAX;
    PtxType type = need_type(decoder, is_extreme         ? "u32|s32|f32"
                                      : decoder->op.mode ? "b32"
                                                         : "u32|s32");
    if (type == PTX_F32) {
        need_family(decoder, 100, 86);
        take(decoder, "abs");
        take(decoder, "NaN");
    }
    add_input(decoder, operand(decoder, 1), type, PLAIN);
    add_members(decoder, 3);
    emit_question(decoder, type == PTX_F32 ? reduce_reals : reduce, type);
}

static uint64_t elect(const Op *op, const uint64_t *values, LaneMask group, unsigned lane) {
    (void)op, (void)values;
    return (uint64_t)(lane == first_lane(group)) << 32 | first_lane(group);
}

void decode_elect(Decoder *decoder) {
    need_target(decoder, 90, 80);
    add_members(decoder, 2);
    emit_question(decoder, elect, PTX_B32);
}

static void run_activemask(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        output(warp, op, 0, lane, mask);
}

void decode_activemask(Decoder *decoder) {
    need_operands(decoder, 1, 1);
    add_output(decoder, operand(decoder, 0), need_type(decoder, "b32"), PLAIN);
    emit(decoder, run_activemask);
}
