/* mbarrier. Its state is kept beside the block, and its eight bytes of shared memory hold only the
 * state's number, so one that was never initialised, or has been overwritten, is noticed.
 *
 * A phase ends when no arrivals and no bytes are pending. A wait that finds its phase unfinished
 * answers no, and lets the other warps run. */
#include "verifier/emulator/isa/memory.h"

enum { MBARRIER_BYTES = 8, MAX_COUNT = (1 << 20) - 1, TAG = 0x6d626172 };
enum { ADDRESS, VALUE };
enum { EXPECTS_BYTES = 1, DROPS = 2, ADDS_PENDING = 4 }; /* an arrival's mode */

static Place locate_mbarrier(Warp *warp, const Op *op, unsigned lane, PtxSpace space,
                             uint64_t address, TouchKind kind) {
    Place place =
        locate(warp, op, lane, (Access){space, MBARRIER_BYTES, MBARRIER_BYTES, true}, address);
    if (place.space != PTX_SHARED)
        fault(warp, op, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE,
              "an mbarrier must be in shared memory");
    if (sanitizing(warp))
        touch_shared(warp, op, plain_touch(warp, kind, lane), place.address, MBARRIER_BYTES);
    return place;
}

static Block *block_of(const Warp *warp, uint64_t address) {
    return &warp->cluster->blocks[address >> RANK_SHIFT];
}

Mbarrier *find_mbarrier(Warp *warp, const Op *op, unsigned lane, PtxSpace space, uint64_t address) {
    Place place = locate_mbarrier(warp, op, lane, space, address, TOUCH_PEEK);
    const Block *block = block_of(warp, place.address);
    uint64_t number = peek(place.data, MBARRIER_BYTES) ^ (uint64_t)TAG << 32;
    if (number >= (uint64_t)block->mbarriers.count ||
        block->mbarriers.items[number]->address != place.address)
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "there is no mbarrier at shared address 0x%x: it is uninitialised or overwritten",
              (unsigned)place.address);
    return block->mbarriers.items[number];
}

static Mbarrier *own_mbarrier(Warp *warp, const Op *op, unsigned lane) {
    return find_mbarrier(warp, op, lane, op->space, address_of(warp, op, ADDRESS, lane));
}

static void need_in_range(Warp *warp, const Op *op, unsigned lane, int64_t count, int64_t least,
                          const char *what) {
    if (count < least || count > MAX_COUNT)
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "an mbarrier's count of %s comes to %lld, which is out of range", what,
              (long long)count);
}

static void run_init(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        int64_t count = (int64_t)input(warp, op, VALUE, lane);
        need_in_range(warp, op, lane, count, 1, "expected arrivals");
        /* Several threads may all initialise one, as they may all store one value. */
        Place place = locate_mbarrier(warp, op, lane, op->space,
                                      address_of(warp, op, ADDRESS, lane), TOUCH_REWRITE);
        Block *block = block_of(warp, place.address);
        int number = 0;
        while (number < block->mbarriers.count &&
               block->mbarriers.items[number]->address != place.address)
            number++;
        if (number == block->mbarriers.count)
            VEC_PUSH(&warp->cluster->arena, &block->mbarriers,
                     NEW(&warp->cluster->arena, Mbarrier));
        Mbarrier *mbarrier = block->mbarriers.items[number];
        *mbarrier = (Mbarrier){.address = (uint32_t)place.address,
                               .expected = (int)count,
                               .pending = (int)count,
                               .agent = mbarrier->agent,
                               .first_time = mbarrier->first_time + mbarrier->phase + 1};
        poke(place.data, MBARRIER_BYTES, (uint64_t)TAG << 32 | (unsigned)number);
    }
}

static void run_invalidate(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        poke(locate_mbarrier(warp, op, lane, op->space, address_of(warp, op, ADDRESS, lane),
                             TOUCH_PEEK)
                 .data,
             MBARRIER_BYTES, UINT64_MAX);
}

static void end_phase_if_done(Warp *warp, Mbarrier *mbarrier) {
    warp->cluster->moved = true;
    if (mbarrier->pending || mbarrier->pending_bytes)
        return;
    mbarrier->phase++;
    mbarrier->unseen = true;
    mbarrier->pending = mbarrier->expected;
    clock_join(warp->cluster, &mbarrier->completed, &mbarrier->current);
}

Stamp mbarrier_stamp(Warp *warp, const Op *op, Mbarrier *mbarrier) {
    Stamp stamp = {order_agent(warp, op, &mbarrier->agent), mbarrier->first_time + mbarrier->phase};
    clock_advance(warp->cluster, &mbarrier->current, stamp);
    order_oblige(warp->cluster, block_of(warp, mbarrier->address), stamp, op);
    return stamp;
}

void mbarrier_complete_bytes(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier,
                             int64_t bytes) {
    mbarrier->pending_bytes -= bytes;
    need_in_range(warp, op, lane, mbarrier->pending_bytes, -MAX_COUNT, "pending bytes");
    end_phase_if_done(warp, mbarrier);
}

/* The mode is 1 for complete_tx, and -1 for expect_tx. */
static void run_count_bytes(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        mbarrier_complete_bytes(warp, op, lane, own_mbarrier(warp, op, lane),
                                op->mode * (int64_t)input(warp, op, VALUE, lane));
}

static void need_phase_seen(Warp *warp, const Op *op, unsigned lane, const Mbarrier *mbarrier) {
    if (mbarrier->unseen && sanitizing(warp))
        fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
              "an arrival at an mbarrier whose last phase nothing has waited for");
}

static void count_arrivals(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier,
                           int64_t count) {
    need_in_range(warp, op, lane, mbarrier->pending - count, 0, "pending arrivals");
    mbarrier->pending -= (int)count;
    if (sanitizing(warp))
        order_release(warp, &mbarrier->current);
    end_phase_if_done(warp, mbarrier);
}

static void arrive(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier) {
    int64_t count = (int64_t)input(warp, op, VALUE, lane);
    need_phase_seen(warp, op, lane, mbarrier);
    if (op->mode & EXPECTS_BYTES) {
        mbarrier_complete_bytes(warp, op, lane, mbarrier, -count);
        count = 1;
    }
    output(warp, op, 0, lane, (uint64_t)mbarrier->pending << 32 | mbarrier->phase);
    count = op->mode & ADDS_PENDING ? 0 : count;
    mbarrier->expected -= op->mode & DROPS && count <= MAX_COUNT ? (int)count : 0;
    count_arrivals(warp, op, lane, mbarrier, count);
}

void mbarrier_arrive_after(Warp *warp, const Op *op, unsigned lane, Mbarrier *mbarrier,
                           Stamp stamp) {
    need_phase_seen(warp, op, lane, mbarrier);
    if (stamp.agent)
        clock_advance(warp->cluster, &mbarrier->current, stamp);
    count_arrivals(warp, op, lane, mbarrier, 1);
}

static void run_arrive(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        arrive(warp, op, lane, own_mbarrier(warp, op, lane));
}

/* The thread's copies so far count as the mbarrier's, so it too must wait before it reads them. */
static void run_copy_arrive(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Mbarrier *mbarrier = own_mbarrier(warp, op, lane);
        if (sanitizing(warp))
            hand_over_copies(warp, lane, mbarrier_stamp(warp, op, mbarrier));
        arrive(warp, op, lane, mbarrier);
    }
}

static void run_wait(Warp *warp, const Op *op, LaneMask mask) {
    bool must_wait = false, is_over = false;
    uint64_t last_address = 0, last_value = 0;
    FOR_LANES (lane, mask) {
        uint64_t address = address_of(warp, op, ADDRESS, lane),
                 value = input(warp, op, VALUE, lane);
        if (lane == first_lane(mask) || address != last_address || value != last_value) {
            Mbarrier *mbarrier = own_mbarrier(warp, op, lane);
            is_over = (mbarrier->phase ^ value) & 1;
            mbarrier->unseen &= !is_over;
            if (is_over && sanitizing(warp))
                order_acquire(warp, &mbarrier->completed);
        }
        last_address = address;
        last_value = value;
        must_wait |= !is_over;
        output(warp, op, 0, lane, is_over);
    }
    if (must_wait)
        warp_yield(warp);
}

static uint64_t pending_count(const Op *op, const uint64_t *x) {
    (void)op;
    return x[0] >> 32;
}

/* ---- Decoding */

static void add_mbarrier(Decoder *decoder, int index, bool may_be_remote) {
    take_memory_hints(decoder);
    need_type(decoder, "b64");
    PtxSpace space = take_space(decoder, may_be_remote ? "shared|shared::cta|shared::cluster"
                                                       : "shared|shared::cta");
    decoder->op.space = add_address(decoder, operand(decoder, index), space);
    decoder->op.flags |= FLAG_RELAXED;
}

static void decode_arrive(Decoder *decoder, bool drops) {
    decoder->op.mode = (take(decoder, "expect_tx") ? EXPECTS_BYTES : 0) | (drops ? DROPS : 0);
    take(decoder, "noComplete");
    need_operands(decoder, decoder->op.mode & EXPECTS_BYTES ? 3 : 2, 3);
    add_mbarrier(decoder, 1, true);
    if (operand_count(decoder) == 3)
        add_input(decoder, operand(decoder, 2), PTX_U32, STEERS);
    else
        push_input(decoder, constant_operand(decoder, 1, 32));
    add_output(decoder, operand(decoder, 0), PTX_B64, PLAIN);
    emit(decoder, run_arrive);
}

static void decode_wait(Decoder *decoder, bool is_try) {
    if (is_try)
        need_target(decoder, 90, 78);
    need_operands(decoder, 3, 3 + is_try);
    add_mbarrier(decoder, 1, false);
    add_input(decoder, operand(decoder, 2), take(decoder, "parity") ? PTX_U32 : PTX_B64, STEERS);
    add_output(decoder, operand(decoder, 0), PTX_PRED, PLAIN);
    emit(decoder, run_wait);
}

void decode_mbarrier(Decoder *decoder) {
    enum { INIT, INVALIDATE, EXPECT, COMPLETE, ARRIVE, DROP, TEST, TRY, PENDING };
    need_target(decoder, 80, 70);
    int action = need_one(decoder, "init|inval|expect_tx|complete_tx|arrive|arrive_drop|test_wait|"
                                   "try_wait|pending_count");
    if (action == EXPECT || action == COMPLETE ||
        ptx_has_modifier(decoder->instruction, "expect_tx"))
        need_target(decoder, 90, 80);
    if (action == ARRIVE || action == DROP) {
        decode_arrive(decoder, action == DROP);
    } else if (action == TEST || action == TRY) {
        decode_wait(decoder, action == TRY);
    } else if (action == PENDING) {
        add_input(decoder, operand(decoder, 1), need_type(decoder, "b64"), PLAIN);
        add_output(decoder, operand(decoder, 0), PTX_U32, PLAIN);
        emit_lanewise(decoder, "", pending_count, SPREAD_ALL);
    } else {
        need_operands(decoder, 2 - (action == INVALIDATE), 2 - (action == INVALIDATE));
        add_mbarrier(decoder, 0, action >= EXPECT);
        if (action != INVALIDATE)
            add_input(decoder, operand(decoder, 1), PTX_U32, STEERS);
        decoder->op.mode = action == EXPECT ? -1 : 1;
        emit(decoder, action == INIT         ? run_init
                      : action == INVALIDATE ? run_invalidate
                                             : run_count_bytes);
    }
}

void decode_copy_arrive(Decoder *decoder) {
    need_one(decoder, "arrive");
    need_operands(decoder, 1, 1);
    decoder->op.mode = take(decoder, "noinc") ? 0 : ADDS_PENDING;
    add_mbarrier(decoder, 0, false);
    push_input(decoder, constant_operand(decoder, 1, 32));
    add_output(decoder, &(PtxOperand){.kind = PTX_SINK}, PTX_B64, PLAIN);
    emit(decoder, run_copy_arrive);
}
