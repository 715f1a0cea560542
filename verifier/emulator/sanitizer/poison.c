/* Uninitialised values, followed bit by bit.
 *
 * Loading junk and computing with it is no error: a kernel may well select it away, or mask the
 * store. It is one when such a bit is stored to global memory, or decides an address or a branch.
 * So each slot has a shadow, and each op a rule for how shadows spread. Nearly all values are
 * clean, and for those the rule costs a look at one mask for each operand. */
#include "verifier/emulator/sanitizer/sanitizer.h"

void sanitizer_start_warp(Warp *warp) {
    const Program *program = warp->cluster->launch->program;
    FOR_EACH (Slot, slot, program->unwritten) {
        warp->tainted[*slot] = ALL_LANES;
        warp->origin[*slot] = -1;
        memset(&warp->poison[*slot], 0xff, sizeof(Lanes));
    }
    for (size_t lane = 0; warp->local && lane < WARP_SIZE; lane++)
        memset(warp->local + (WARP_SIZE + lane) * (size_t)program->stack_bytes, 0,
               (size_t)program->frame_bytes);
    if (warp->wgmma_uses)
        memset(warp->wgmma_uses, 0, (size_t)program->slot_count * sizeof(WgmmaUse));
    warp->agent = warp->cluster->agent_count++;
    warp->now = 1;
}

static uint32_t slot_poison(const Warp *warp, Slot slot, unsigned lane) {
    return warp->tainted[slot] >> lane & 1 ? warp->poison[slot].at[lane] : 0;
}

uint64_t poison_of(const Warp *warp, const Operand *operand, unsigned lane) {
    uint64_t poison = slot_poison(warp, operand->low, lane) |
                      (uint64_t)slot_poison(warp, operand->high, lane) << 32;
    return extend(poison, operand->bits, operand->is_signed);
}

static void set_slot_poison(Warp *warp, Slot slot, unsigned lane, uint32_t poison, int origin) {
    warp->tainted[slot] &= ~(1U << lane);
    if (!poison)
        return;
    warp->tainted[slot] |= 1U << lane;
    warp->poison[slot].at[lane] = poison;
    warp->origin[slot] = origin;
}

void set_poison(Warp *warp, const Operand *operand, unsigned lane, uint64_t poison, int origin) {
    set_slot_poison(warp, operand->high, lane, (uint32_t)(poison >> 32), origin);
    set_slot_poison(warp, operand->low, lane, (uint32_t)poison, origin);
}

int poison_origin(const Warp *warp, const Operand *operands, int count, LaneMask mask) {
    for (const Operand *operand = operands; operand < operands + count; operand++)
        if (tainted_lanes(warp, operand) & mask)
            return warp->origin[warp->tainted[operand->low] & mask ? operand->low : operand->high];
    return -1;
}

void clear_poison(Warp *warp, const Op *op, LaneMask mask) {
    for (int i = 0; i < op->out_count; i++) {
        warp->tainted[op->out[i].low] &= ~mask;
        warp->tainted[op->out[i].high] &= ~mask;
    }
}

static const char *describe_origin(Cluster *cluster, int origin) {
    if (origin < 0)
        return "a register that was never written";
    const Op *op = &cluster->ops[origin];
    const char *what = "memory that was never written, read";
    if (op->gathering == GATHER_MEMBERS)
        what = "a lane that took no part";
    return string_format(&cluster->arena, "%s at %s", what, describe_op(cluster, op));
}

void require_initialised(const Warp *warp, const Op *op, const Operand *operand, LaneMask mask,
                         const char *what) {
    FOR_LANES (lane, tainted_lanes(warp, operand) & mask)
        if (poison_of(warp, operand, lane))
            fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
                  "an uninitialised value reaches %s\n  from %s", what,
                  describe_origin(warp->cluster, poison_origin(warp, operand, 1, 1U << lane)));
}

/* The bits of a bitwise result that change as each input's unknown bits are set or cleared. */
static uint64_t spread_bitwise(const Op *op, const uint64_t *values, const uint64_t *poison) {
    uint64_t ones = 0, zeros = 0, x[MAX_SCALAR_INPUTS] = {0};
    for (int choice = 0; choice < 1 << op->in_count; choice++) {
        for (int i = 0; i < op->in_count; i++)
            x[i] = choice >> i & 1 ? values[i] | poison[i] : values[i] & ~poison[i];
        uint64_t result = op->scalar(op, x);
        ones |= result;
        zeros |= ~result;
    }
    return ones & zeros;
}

static uint64_t spread_moved(const Op *op, const uint64_t *values, const uint64_t *poison) {
    uint64_t x[MAX_SCALAR_INPUTS] = {0};
    for (int i = 0; i < op->in_count; i++) {
        if (op->in[i].selects && poison[i])
            return UINT64_MAX;
        x[i] = op->in[i].selects ? values[i] : poison[i];
    }
    return op->scalar(op, x);
}

static uint64_t spread_pairs(const Op *op, const uint64_t *poison) {
    bool low = false, high = false;
    for (int i = 0; i < op->in_count; i++) {
        int half = op->in[i].bits / 2;
        bool is_one_half = op->source_type == PTX_F32; /* cvt takes the high half first */
        low |= is_one_half ? i == 1 && poison[i] : (poison[i] & low_bits(half)) != 0;
        high |= is_one_half ? i == 0 && poison[i] : poison[i] >> half != 0;
    }
    int half = op->out[0].bits / 2;
    return (low ? low_bits(half) : 0) | (high ? low_bits(half) << half : 0);
}

static uint64_t spread(const Warp *warp, const Op *op, unsigned lane) {
    uint64_t any = 0, values[MAX_SCALAR_INPUTS] = {0}, poison[MAX_SCALAR_INPUTS] = {0};
    for (int i = 0; i < op->in_count; i++) {
        uint64_t bits = poison_of(warp, &op->in[i], lane);
        any |= bits;
        if (i < MAX_SCALAR_INPUTS) {
            values[i] = input(warp, op, i, lane);
            poison[i] = bits;
        }
    }
    switch (any ? op->spread : SPREAD_UPWARD) {
    case SPREAD_UPWARD: return any | -any;
    case SPREAD_BITWISE: return spread_bitwise(op, values, poison);
    case SPREAD_MOVED: return spread_moved(op, values, poison);
    case SPREAD_PAIRS: return spread_pairs(op, poison);
    default: return UINT64_MAX;
    }
}

static void follow_inputs(Warp *warp, const Op *op, LaneMask mask, LaneMask tainted) {
    for (int i = 0; i < op->in_count; i++)
        if (op->in[i].steers)
            require_initialised(warp, op, &op->in[i], mask,
                                op->space || op->bytes ? "an address" : "a branch or a barrier");
    if (op->spread == SPREAD_BY_HANDLER)
        return;
    int origin = poison_origin(warp, op->in, op->in_count, tainted);
    FOR_LANES (lane, tainted) {
        uint64_t poison = spread(warp, op, lane);
        for (int i = 0; i < op->out_count; i++)
            set_poison(warp, &op->out[i], lane, poison, origin);
    }
}

/* A guard that is junk makes junk of a result, as a select would, and is an error on all else. */
static void run_with_unknown_guard(Warp *warp, const Op *op, LaneMask mask, LaneMask unknown) {
    Operand guard = {.low = op->guard, .bits = 1};
    int origin = warp->origin[op->guard];
    LaneMask spoilt = 0;
    FOR_LANES (lane, unknown)
        spoilt |= (LaneMask)poison_of(warp, &guard, lane) << lane;
    Op unguarded = *op;
    unguarded.guard = SLOT_ZERO;
    run_sanitized(warp, &unguarded, mask);
    FOR_LANES (lane, spoilt)
        set_poison(warp, &op->out[0], lane, UINT64_MAX, origin);
}

void run_sanitized(Warp *warp, const Op *op, LaneMask mask) {
    LaneMask unknown = warp->tainted[op->guard] & warp->active, tainted = 0;
    if (unknown && op->scalar) {
        run_with_unknown_guard(warp, op, mask, unknown);
        return;
    }
    if (unknown)
        require_initialised(warp, op, &(Operand){.low = op->guard, .bits = 1}, unknown,
                            "a branch or a guard");
    if (!mask)
        return;
    if (warp->wgmma_uses && !op->is_wgmma)
        check_wgmma_registers(warp, op);
    for (int i = 0; i < op->in_count; i++)
        tainted |= tainted_lanes(warp, &op->in[i]) & mask;
    if (tainted)
        follow_inputs(warp, op, mask, tainted);
    if (op->spread != SPREAD_BY_HANDLER)
        clear_poison(warp, op, mask & ~tainted);
    op->run(warp, op, mask);
}
