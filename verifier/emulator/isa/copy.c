/* cp.async. The bytes move at once, which is one of the schedules that hardware may follow. The
 * sanitizer covers the others: it marks the destination as in flight until its group is waited for,
 * and only then as written by the thread, which others must still meet at a barrier. The source
 * counts as read both when the copy is issued and then. */
#include "verifier/emulator/isa/memory.h"

enum { DESTINATION, SOURCE, AMOUNT };
enum { SOURCE_SIZE, IGNORE_SOURCE }; /* what the third input is */

/* `from` holds what is copied, of which `amount` bytes come from `source`. */
static void check_copy(Warp *warp, const Op *op, unsigned lane, const Place *to, const Place *from,
                       const Place *source, int amount) {
    bool changes = false;
    for (int at = 0; at < op->bytes && !changes; at += 4)
        changes = peek(to->data + at, 4) != peek(from->data + at, 4);
    Touch touch = {changes ? TOUCH_WRITE : TOUCH_REWRITE, {warp->agent, IN_FLIGHT}, lane, false};
    touch_shared(warp, op, touch, to->address, op->bytes);
    VEC_PUSH(&warp->cluster->arena, &warp->copies,
             (PendingCopy){(uint32_t)to->address, warp->copy_groups[lane], (int)lane, op->bytes, op,
                           source->data, source->address, amount});
}

/* A lane that reads only part of its bytes, or none, and fills the rest with zeros. Its source need
 * be in bounds only as far as it reads. */
static void copy_part(Warp *warp, const Op *op, unsigned lane, Place to, uint64_t amount) {
    if (amount > (uint64_t)op->bytes)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the source size of %llu is more than the %d bytes that are copied",
              (unsigned long long)amount, op->bytes);
    uint8_t bytes[2 * 16] = {0};
    Place padded = {bytes, 16, 0, PTX_LOCAL}, from = {0};
    copy_bytes(padded, NULL, op->bytes);
    if (amount) {
        Access access = {PTX_GLOBAL, (int)amount, op->bytes, false};
        from = locate(warp, op, lane, access, address_of(warp, op, SOURCE, lane));
        Touch touch = plain_touch(warp, TOUCH_READ, lane);
        copy_bytes(padded, &from, (int)amount);
        if (sanitizing(warp))
            screen_global(warp, USAGE_READ, touch, from, (int)amount);
        if (replaying(warp))
            poison_racing_bytes(warp, op, touch, from, padded, (int)amount);
    }
    if (sanitizing(warp))
        check_copy(warp, op, lane, &to, &padded, &from, (int)amount);
    copy_bytes(to, &padded, op->bytes);
}

VECTORISED_HANDLER(run_copy) {
    const uint32_t *given = warp->registers[op->in[AMOUNT].low].at;
    uint32_t amounts[WARP_SIZE], bytes = (uint32_t)op->bytes;
    LaneMask whole = 0, reading = 0;
    FOR_ALL_LANES (lane)
        amounts[lane] = op->mode == SOURCE_SIZE ? given[lane] : given[lane] & 1 ? 0 : bytes;
    FOR_ALL_LANES (lane) {
        whole |= -(LaneMask)(amounts[lane] == bytes) & lane_bit[lane] & mask;
        reading |= -(LaneMask)(amounts[lane] != 0) & lane_bit[lane] & mask;
    }
    if (sanitizing(warp))
        require_initialised(warp, op, &op->in[SOURCE], reading, "an address");
    Places to, from;
    locate_lanes(warp, op, mask, (Access){PTX_SHARED, op->bytes, op->bytes, true}, DESTINATION,
                 &to);
    observe_lanes(warp, op, &to, op->bytes);
    if (whole) {
        locate_lanes(warp, op, whole, (Access){PTX_GLOBAL, op->bytes, op->bytes, false}, SOURCE,
                     &from);
        observe_lanes(warp, op, &from, op->bytes);
        if (sanitizing(warp))
            screen_global_lanes(warp, USAGE_READ, &from, op->bytes);
    }
    FOR_LANES (lane, mask) {
        if (!(whole >> lane & 1)) {
            copy_part(warp, op, lane, place_in(&to, lane, PTX_SHARED), amounts[lane]);
        } else {
            Place target = place_in(&to, lane, PTX_SHARED),
                  source = place_in(&from, lane, PTX_GLOBAL);
            if (sanitizing(warp))
                check_copy(warp, op, lane, &target, &source, &source, op->bytes);
            if (op->bytes == 16) /* so that it is inlined */
                copy_bytes(target, &source, 16);
            else
                copy_bytes(target, &source, op->bytes);
            if (replaying(warp))
                poison_racing_bytes(warp, op, plain_touch(warp, TOUCH_READ, lane), source, target,
                                    op->bytes);
        }
    }
}

static void land_copy(Warp *warp, const PendingCopy *copy, Stamp stamp) {
    land_shared(warp, stamp, copy->address, copy->bytes);
    if (copy->source_bytes)
        check_copied_source(warp, copy, stamp);
}

/* These lanes' groups are complete, but for the latest `pending`. -1 covers the uncommitted too. */
static void land_copies(Warp *warp, LaneMask mask, int64_t pending, Stamp stamp) {
    int kept = 0;
    FOR_EACH (PendingCopy, copy, warp->copies) {
        if (mask >> copy->lane & 1 &&
            (int64_t)warp->copy_groups[copy->lane] - copy->group > pending)
            land_copy(warp, copy, stamp);
        else
            warp->copies.items[kept++] = *copy;
    }
    warp->copies.count = kept;
}

void hand_over_copies(Warp *warp, unsigned lane, Stamp stamp) {
    int before = warp->copies.count;
    land_copies(warp, 1U << lane, -1, stamp);
    if (warp->copies.count == before)
        return;
    warp->counted_copy.stamp = stamp;
    warp->counted_copy.group = warp->copy_groups[lane];
    warp->counted_copy.lane = (int)lane;
}

static void run_commit(Warp *warp, const Op *op, LaneMask mask) {
    (void)op;
    FOR_LANES (lane, sanitizing(warp) ? mask : 0)
        warp->copy_groups[lane]++;
}

static void run_wait(Warp *warp, const Op *op, LaneMask mask) {
    land_copies(warp, mask, op->offsets[0], stamp_of(warp));
    int lane = warp->counted_copy.lane;
    if (mask >> lane & 1 &&
        (int64_t)warp->copy_groups[lane] - warp->counted_copy.group > op->offsets[0])
        warp->counted_copy.stamp = (Stamp){0};
}

static void decode_async_copy(Decoder *decoder) {
    Op *op = &decoder->op;
    bool skips_l1 = need_one(decoder, "ca|cg");
    int policies = take_memory_hints(decoder);
    need_one(decoder, "shared|shared::cta");
    need_one(decoder, "global");
    need_operands(decoder, 3 + policies, 4 + policies);
    int64_t bytes = need_integer(decoder, operand(decoder, 2));
    if (bytes != 16 && (skips_l1 || (bytes != 4 && bytes != 8)))
        decode_fail(decoder, "it cannot copy %lld bytes", (long long)bytes);
    op->bytes = (int)bytes;
    op->spread = SPREAD_BY_HANDLER;
    add_address(decoder, operand(decoder, 0), PTX_SHARED);
    add_address(decoder, operand(decoder, 1), PTX_GLOBAL);
    VEC_LAST(decoder->in).steers = false;
    const PtxOperand *amount = operand(decoder, operand_count(decoder) - policies - 1);
    op->mode = is_predicate(decoder, amount) ? IGNORE_SOURCE : SOURCE_SIZE;
    add_input(decoder, amount, op->mode == IGNORE_SOURCE ? PTX_PRED : PTX_U32, STEERS);
    emit(decoder, run_copy[host_level()]);
}

void decode_cp(Decoder *decoder) {
    need_one(decoder, "async");
    need_target(decoder, 80, 70);
    decoder->op.is_copy = true;
    if (take(decoder, "bulk")) {
        decode_bulk_copy(decoder);
    } else if (take(decoder, "mbarrier")) {
        decode_copy_arrive(decoder);
    } else if (take(decoder, "commit_group")) {
        emit(decoder, run_commit);
    } else if (take(decoder, "wait_all|wait_group")) {
        bool all = ptx_has_modifier(decoder->instruction, "wait_all");
        need_operands(decoder, !all, !all);
        decoder->op.offsets[0] = all ? -1 : need_integer(decoder, operand(decoder, 0));
        emit(decoder, run_wait);
    } else {
        decode_async_copy(decoder);
    }
}
