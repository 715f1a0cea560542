/* Cluster launch control. A cluster cancels those that wait behind it (see execution/grid.c) from
 * the last, since hardware promises no order. As with TMA, the response is written at once, and to
 * the sanitizer it is the work of its mbarrier's phase. */
#include "verifier/emulator/isa/memory.h"

/* A response is the three coordinates of the cancelled cluster's first block, and then one of
 * these. */
enum { CANCELLED = 0x63616e63, REFUSED = 0x72656675, RESPONSE_BYTES = 16 };
enum { RESPONSE, MBARRIER };

static void respond(Warp *warp, const Op *op, unsigned lane, uint64_t rank, uint32_t words[4]) {
    PtxSpace space = op->space ? PTX_SHARED_CLUSTER : PTX_GENERIC;
    Mbarrier *mbarrier = find_mbarrier(warp, op, lane, space,
                                       address_in_rank(address_of(warp, op, MBARRIER, lane), rank));
    Place place = locate(warp, op, lane, (Access){space, RESPONSE_BYTES, RESPONSE_BYTES, true},
                         address_in_rank(address_of(warp, op, RESPONSE, lane), rank));
    if (place.space != PTX_SHARED)
        fault(warp, op, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE,
              "the response must go to shared memory");
    if (sanitizing(warp))
        touch_shared(warp, op, (Touch){TOUCH_WRITE, mbarrier_stamp(warp, op, mbarrier), lane, true},
                     place.address, RESPONSE_BYTES);
    copy_bytes(place, &(Place){(uint8_t *)words, 0, 0, PTX_LOCAL}, RESPONSE_BYTES);
    mbarrier_complete_bytes(warp, op, lane, mbarrier, RESPONSE_BYTES);
}

/* The mode is 1 if every block of the cluster gets the response. */
static void run_try_cancel(Warp *warp, const Op *op, LaneMask mask) {
    Cluster *cluster = warp->cluster;
    FOR_LANES (lane, mask) {
        if (warp->block->has_failed_to_cancel)
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "the block tries to cancel a cluster after it has seen a try fail");
        uint32_t words[4] = {[3] = cluster->waiting ? CANCELLED : REFUSED};
        if (cluster->waiting)
            cluster_position(cluster->launch,
                             cluster->number + cluster->waiting-- * cluster->stride, words);
        for (int axis = 0; axis < 3; axis++)
            words[axis] *= cluster->launch->cluster[axis];
        for (int rank = 0; rank < cluster->block_count; rank++)
            if (op->mode || rank == warp->block->rank)
                respond(warp, op, lane, (uint64_t)rank, words);
    }
}

static bool is_cancelled(const Warp *warp, const Op *op, unsigned lane) {
    uint64_t verdict = input(warp, op, 1, lane) >> 32;
    if (verdict != CANCELLED && verdict != REFUSED)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "this is not a response of try_cancel");
    return verdict == CANCELLED;
}

static void run_is_cancelled(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        warp->block->has_failed_to_cancel |= !is_cancelled(warp, op, lane);
        output(warp, op, 0, lane, is_cancelled(warp, op, lane));
    }
}

/* The mode is the first axis that it gives. What the ISA leaves undefined is uninitialised. */
static void run_first_block(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        uint64_t halves[] = {input(warp, op, 0, lane), input(warp, op, 1, lane)};
        bool is_defined = is_cancelled(warp, op, lane);
        for (int i = 0, axis = op->mode; i < op->out_count; i++, axis++) {
            output(warp, op, i, lane, is_defined ? halves[axis / 2] >> axis % 2 * 32 : UINT32_MAX);
            if (sanitizing(warp) && (!is_defined || axis == 3))
                set_poison(warp, &op->out[i], lane, UINT32_MAX, -1);
        }
    }
}

static void decode_try_cancel(Decoder *decoder) {
    need_one(decoder, "async");
    need_one(decoder, "mbarrier::complete_tx::bytes");
    decoder->op.mode = take(decoder, "multicast::cluster::all");
    if (decoder->op.mode)
        need_family(decoder, 0, 86);
    decoder->op.space =
        add_address(decoder, operand(decoder, 0), take_space(decoder, "shared::cta"));
    add_address(decoder, operand(decoder, 1), decoder->op.space);
    decoder->op.is_copy = decoder->program->cancels_clusters = true;
    emit(decoder, run_try_cancel);
}

static void decode_query(Decoder *decoder) {
    enum { IS_CANCELLED, ALL_AXES, X_AXIS };
    int question =
        need_one(decoder, "is_canceled|get_first_ctaid|get_first_ctaid::x|get_first_ctaid::y|"
                          "get_first_ctaid::z");
    if (question == ALL_AXES)
        need_one(decoder, "v4");
    decoder->op.mode = question >= X_AXIS ? question - X_AXIS : 0;
    add_input(decoder, operand(decoder, 1), PTX_B128, STEERS);
    add_outputs(decoder, operand(decoder, 0), question == ALL_AXES ? 4 : 1,
                need_type(decoder, question == IS_CANCELLED ? "pred" : "b32"), PLAIN);
    emit(decoder, question == IS_CANCELLED ? run_is_cancelled : run_first_block);
}

void decode_launch_control(Decoder *decoder) {
    need_target(decoder, 100, 86);
    need_type(decoder, "b128");
    need_operands(decoder, 2, 2);
    if (need_one(decoder, "try_cancel|query_cancel"))
        decode_query(decoder);
    else
        decode_try_cancel(decoder);
}
