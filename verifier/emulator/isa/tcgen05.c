/* tcgen05's allocation, commits, waits and fences, and what its other instructions share.
 *
 * The ISA lets a pair's alloc or dealloc block until the peer's, so here it always does: the first
 * warp to come waits, and the second does the work for both blocks. */
#include "verifier/emulator/isa/tcgen05.h"

Issue begin_issue(Warp *warp, const Op *op, unsigned lane, TensorUnit unit) {
    Issue issue = {.warp = warp, .op = op, .lane = lane, .blocks = {warp->block}, .block_count = 1};
    if (sanitizing(warp))
        issue.access = issue_tensor_access(warp, op, lane, unit);
    if (unit == UNIT_CORE && warp->cluster->launch->program->cta_group == 2) {
        issue.blocks[warp->block->rank % 2] = warp->block;
        issue.blocks[1 - warp->block->rank % 2] = peer_block(warp, op, lane);
        issue.block_count = 2;
    }
    return issue;
}

void reject_issue(const Issue *issue, const char *words) {
    fault(issue->warp, issue->op, issue->lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "%s", words);
}

uint32_t uniform_input(const Warp *warp, const Op *op, int index) {
    uint64_t value = input(warp, op, index, 0);
    FOR_ALL_LANES (lane)
        if (input(warp, op, index, lane) != value)
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "divergent tcgen05: the lanes have different addresses or sizes");
    return (uint32_t)value;
}

void claim_region(const Issue *issue, TensorRegion region, bool writes) {
    locate_region(issue->warp, issue->op, issue->lane, region);
    if (sanitizing(issue->warp))
        touch_tensor_memory(&issue->access, region, writes);
}

SharedMatrix described_matrix(const Issue *issue, const Block *block, int index) {
    static const int swizzles[] = {SWIZZLE_NONE, SWIZZLE_128_BY_32, SWIZZLE_128, -1, SWIZZLE_64,
                                   -1,           SWIZZLE_32,        -1};
    uint64_t bits = input(issue->warp, issue->op, index, issue->lane);
    SharedMatrix matrix = shared_matrix_at(block, bits, issue->access.done);
    matrix.swizzle = swizzles[bits >> 61];
    if ((bits >> 46 & 7) != 1 || matrix.swizzle < 0)
        reject_issue(issue,
                     "a shared-memory descriptor needs 1 in bits 46 to 48, and a swizzle of 0, "
                     "1, 2, 4 or 6 in bits 61 to 63");
    if (bits >> 52 & 1)
        reject_issue(issue, "the emulator has no absolute addresses in a shared-memory descriptor");
    if (sanitizing(issue->warp))
        order_oblige(issue->warp->cluster, &issue->warp->cluster->blocks[block->rank],
                     issue->access.done, issue->op);
    return matrix;
}

/* ---- Allocation */

enum { ADDRESS, SIZE };

static int need_size(const Warp *warp, const Op *op) {
    uint32_t size = uniform_input(warp, op, SIZE);
    if (size < COLUMN_UNIT || size > TENSOR_COLUMNS || size & (size - 1))
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "%u columns of tensor memory are not a power of two from 32 to 512", size);
    return (int)size;
}

/* Whether the warp is the one to do the work now. If it is the first of a pair it must wait, and
 * then finds the work done. `*partner` gets the warp that has waited for it, or NULL. */
static bool meet_peer(Warp *warp, const Op *op, uint32_t address, int size, Warp **partner) {
    TensorAllocations *own = &warp->block->tensor_memory->allocations;
    *partner = NULL;
    if (warp->cluster->launch->program->cta_group == 1)
        return true;
    if (warp->awaits_peer) {
        warp->awaits_peer = own->waiter == warp;
        return false;
    }
    const TensorAllocations *other = &peer_block(warp, op, 0)->tensor_memory->allocations;
    if (own->waiter ||
        (other->waiter && (other->waiter_op->run != op->run || other->waiter_address != address ||
                           other->waiter_size != size)))
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "one warp of each block of a pair must make the same request for tensor memory");
    *partner = other->waiter;
    if (other->waiter)
        return true;
    own->waiter = warp;
    own->waiter_op = op;
    own->waiter_address = address;
    own->waiter_size = size;
    warp->awaits_peer = warp->cluster->moved = true;
    return false;
}

static void grant(Warp *warp, int column, int size) {
    TensorMemory *memory = warp->block->tensor_memory;
    tensor_memory_allocate(memory, column, size);
    memory->allocations.granted = (uint32_t)column;
    memory->allocations.last_size = size;
    memory->allocations.waiter = NULL;
    if (sanitizing(warp))
        sanitizer_allocate_columns(memory, column, size);
    warp->cluster->moved = true;
}

static void store_granted_address(Warp *warp, const Op *op) {
    Place place =
        locate(warp, op, 0, (Access){op->space, 4, 4, true}, address_of(warp, op, ADDRESS, 0));
    if (place.space != PTX_SHARED || place.address >> RANK_SHIFT != (uint64_t)warp->block->rank)
        fault(warp, op, 0, CUDA_ERROR_INVALID_ADDRESS_SPACE,
              "the address of tensor memory must go to the block's own shared memory");
    if (sanitizing(warp)) {
        order_sync_lanes(warp);
        touch_shared(warp, op, plain_touch(warp, TOUCH_WRITE, WHOLE_WARP), place.address, 4);
        order_sync_lanes(warp);
    }
    copy_bytes(place, NULL, 4);
    poke(place.data, 4, warp->block->tensor_memory->allocations.granted);
}

static void run_allocate(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    const TensorMemory *memory = warp->block->tensor_memory;
    int size = need_size(warp, op), last_size = memory->allocations.last_size;
    if (!warp->awaits_peer &&
        (memory->allocations.is_relinquished || (last_size && size > last_size)))
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "tcgen05.alloc %s",
              memory->allocations.is_relinquished ? "follows tcgen05.relinquish_alloc_permit"
                                                  : "asks for more columns than the one before it");
    int column = tensor_memory_find_room(memory, size);
    bool has_room = column >= 0 || warp->awaits_peer;
    Warp *partner;
    if (has_room && meet_peer(warp, op, 0, size, &partner)) {
        grant(warp, column, size);
        if (partner)
            grant(partner, column, size);
    }
    if (!has_room || warp->awaits_peer)
        warp_retry(warp, op);
    else
        store_granted_address(warp, op);
}

static void run_free(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    uint32_t address = uniform_input(warp, op, ADDRESS);
    int size = need_size(warp, op);
    Warp *warps[2] = {warp};
    if (!meet_peer(warp, op, address, size, &warps[1])) {
        if (warp->awaits_peer)
            warp_retry(warp, op);
        return;
    }
    if (address >= TENSOR_COLUMNS || address % COLUMN_UNIT ||
        warp->block->tensor_memory->allocations.sizes[address / COLUMN_UNIT] != size)
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_ADDRESS,
              "no allocation of %d columns of tensor memory starts at 0x%x", size, address);
    for (int i = 0; i < 2 && warps[i]; i++) {
        TensorRegion region = region_at(warps[i]->block, address, TENSOR_LANES, size);
        for (int j = 0; sanitizing(warp) && j < 2 && warps[j]; j++)
            check_tensor_free(
                warps[j], j ? warps[j]->block->tensor_memory->allocations.waiter_op : op, region);
        tensor_memory_free(region.block->tensor_memory, region.column);
        region.block->tensor_memory->allocations.waiter = NULL;
    }
    warp->cluster->moved = true;
}

static void run_relinquish(Warp *warp, const Op *op, LaneMask mask) {
    (void)op, (void)mask;
    warp->block->tensor_memory->allocations.is_relinquished = true;
}

/* ---- Completion */

enum { MBARRIER, RECEIVERS };

static void run_commit(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Stamp done = close_tensor_group(warp, 1U << lane, UNIT_CORE);
        /* Triton gives an offset where a generic address is due, and ptxas takes only the offset.
         */
        uint64_t address = address_of(warp, op, MBARRIER, lane) % WINDOW_BYTES;
        bool is_multicast = op->in_count > RECEIVERS;
        LaneMask receivers = is_multicast ? (LaneMask)input(warp, op, RECEIVERS, lane) : 1;
        if (receivers >> warp->cluster->block_count)
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "the multicast mask names a block that is not in the cluster");
        FOR_LANES (rank, receivers) {
            Mbarrier *mbarrier =
                find_mbarrier(warp, op, lane, PTX_SHARED_CLUSTER,
                              is_multicast ? address_in_rank(address, rank) : address);
            mbarrier_arrive_after(warp, op, lane, mbarrier, done);
        }
    }
}

/* The mode is the unit. */
static void run_wait(Warp *warp, const Op *op, LaneMask mask) {
    Stamp done = close_tensor_group(warp, mask, (TensorUnit)op->mode);
    if (done.agent)
        clock_advance(warp->cluster, &warp->clock, done);
}

/* The mode is 1 for the fence after a synchronisation. */
static void run_fence(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    if (sanitizing(warp) && op->mode)
        fence_after_thread_sync(warp);
    else if (sanitizing(warp))
        fence_before_thread_sync(warp, op);
}

/* ---- Decoding */

void take_cta_group(Decoder *decoder) {
    int group = 1 + need_one(decoder, "cta_group::1|cta_group::2");
    if (decoder->program->cta_group && decoder->program->cta_group != group)
        decode_fail(decoder, "all of a kernel's tcgen05 instructions must have one .cta_group");
    decoder->program->cta_group = group;
}

void add_tensor_address(Decoder *decoder, const PtxOperand *given) {
    if (given->kind != PTX_ADDRESS || given->elements.count != 1)
        decode_fail(decoder, "an operand must be an address in brackets");
    Operand address = input_operand(decoder, given->elements.items, PTX_U32, PLAIN);
    if (given->integer) {
        Operand sum = scratch_operand(decoder, PTX_U32);
        emit_micro_op(decoder, "add", sum, address,
                      constant_operand(decoder, (uint64_t)given->integer, 32));
        address = sum;
    }
    address.steers = true;
    push_input(decoder, address);
}

static void decode_allocation(Decoder *decoder, bool frees) {
    take_cta_group(decoder);
    need_aligned(decoder);
    need_type(decoder, "b32");
    need_operands(decoder, 2, 2);
    if (frees)
        add_input(decoder, operand(decoder, 0), PTX_U32, STEERS);
    else
        decoder->op.space =
            add_address(decoder, operand(decoder, 0), take_space(decoder, "shared::cta"));
    add_input(decoder, operand(decoder, 1), PTX_U32, STEERS);
    emit(decoder, frees ? run_free : run_allocate);
}

static void decode_commit(Decoder *decoder) {
    take_cta_group(decoder);
    need_one(decoder, "mbarrier::arrive::one");
    need_type(decoder, "b64");
    bool is_multicast = take(decoder, "multicast::cluster");
    need_operands(decoder, 1 + is_multicast, 1 + is_multicast);
    decoder->op.space =
        add_address(decoder, operand(decoder, 0), take_space(decoder, "shared::cluster"));
    if (is_multicast)
        add_input(decoder, operand(decoder, 1), PTX_U16, STEERS);
    decoder->op.flags |= FLAG_RELAXED;
    emit(decoder, run_commit);
}

void decode_tcgen05(Decoder *decoder) {
    enum {
        ALLOC,
        DEALLOC,
        RELINQUISH,
        MMA,
        COPY,
        LOAD,
        STORE,
        COMMIT,
        WAIT_LD,
        WAIT_ST,
        BEFORE,
        AFTER
    };
    need_family(decoder, 100, 86);
    decoder->program->uses_tensor_memory = true;
    int action =
        need_one(decoder, "alloc|dealloc|relinquish_alloc_permit|mma|cp|ld|st|commit|wait::ld|"
                          "wait::st|fence::before_thread_sync|fence::after_thread_sync");
    switch (action) {
    case ALLOC:
    case DEALLOC: decode_allocation(decoder, action == DEALLOC); return;
    case MMA: decode_tensor_mma(decoder); return;
    case COPY: decode_tensor_copy(decoder); return;
    case LOAD:
    case STORE: decode_tensor_move(decoder, action == STORE); return;
    case COMMIT: decode_commit(decoder); return;
    default: break;
    }
    need_operands(decoder, 0, 0);
    if (action == RELINQUISH)
        take_cta_group(decoder);
    if (action < BEFORE)
        need_aligned(decoder);
    decoder->op.mode = action == WAIT_LD   ? UNIT_LOAD
                       : action == WAIT_ST ? UNIT_STORE
                                           : action == AFTER;
    emit(decoder, action == RELINQUISH ? run_relinquish : action < BEFORE ? run_wait : run_fence);
}
