/* tensormap.replace and tensormap.cp_fenceproxy, with which a kernel makes a tensor map of its own.
 * The map is held to its limits only when it is used. */
#include "verifier/emulator/isa/memory.h"

#include "verifier/emulator/machine/tensor_map.h"

/* In the order of FIELDS. Those from BOX to STEP have one for each axis. */
enum { ADDRESS, RANK, BOX, EXTENT, STRIDE, STEP, TYPE, INTERLEAVE, SWIZZLE, FILL };
#define FIELDS                                                                      \
    "global_address|rank|box_dim|global_dim|global_stride|element_stride|elemtype|" \
    "interleave_layout|swizzle_mode|fill_mode"

static void set_field(TensorMap *map, int field, int axis, uint64_t value) {
    map->magic = TENSOR_MAP_MAGIC;
    switch (field) {
    case ADDRESS: map->address = value; break;
    case RANK: map->rank = small_field(value + 1); break;
    case BOX: map->box[axis] = small_field(value); break;
    case EXTENT: map->last[axis] = (uint32_t)(value - 1); break;
    case STRIDE: map->strides[axis + 1] = value; break;
    case STEP: map->steps[axis] = small_field(value); break;
    case SWIZZLE: map->swizzle = small_field(value); break;
    case FILL: map->fills_with_nan = small_field(value); break;
    case TYPE:
        map->type = (uint8_t)tensor_map_type((int)value, false);
        map->strides[0] = (uint64_t)ptx_type_bits((PtxType)map->type) / 8;
        break;
    default: break;
    }
}

static Place claim_map(Warp *warp, const Op *op, unsigned lane, int n, PtxSpace space,
                       Touch touch) {
    Access access = {space, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT, touch.kind == TOUCH_WRITE};
    Place place = locate(warp, op, lane, access, address_of(warp, op, n, lane));
    if (place.space == PTX_SHARED && sanitizing(warp))
        touch_shared(warp, op, touch, place.address, TENSOR_MAP_BYTES);
    return place;
}

static void run_replace(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Place place = claim_map(warp, op, lane, 0, op->space, plain_touch(warp, TOUCH_WRITE, lane));
        TensorMap map;
        memcpy(&map, place.data, sizeof map);
        set_field(&map, op->mode, op->target, input(warp, op, 1, lane));
        memcpy(place.data, &map, sizeof map);
    }
}

static void run_publish(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    if (sanitizing(warp))
        order_sync_lanes(warp);
    Place from = claim_map(warp, op, 0, 1, PTX_SHARED, plain_touch(warp, TOUCH_READ, WHOLE_WARP));
    Place to = claim_map(warp, op, 0, 0, PTX_GLOBAL, plain_touch(warp, TOUCH_WRITE, WHOLE_WARP));
    copy_bytes(to, &from, TENSOR_MAP_BYTES);
}

static int need_constant_up_to(Decoder *decoder, int index, int most) {
    int64_t value = need_integer(decoder, operand(decoder, index));
    if (value < 0 || value > most)
        decode_fail(decoder, "the emulator takes operand %d only from 0 to %d", index + 1, most);
    return (int)value;
}

static void decode_replace(Decoder *decoder) {
    static const int largest[] = {[TYPE] = 12, [INTERLEAVE] = 0, [SWIZZLE] = 3, [FILL] = 1};
    if (!decoder->image->suffix)
        decode_fail(decoder, "this needs a target such as sm_90a");
    need_one(decoder, "tile");
    need_one(decoder, "b1024");
    int field = decoder->op.mode = need_one(decoder, FIELDS),
        has_axis = field >= BOX && field <= STEP;
    PtxType type = need_type(decoder, field == ADDRESS || field == STRIDE ? "b64" : "b32");
    need_operands(decoder, 2 + has_axis, 2 + has_axis);
    if (has_axis)
        decoder->op.target = need_constant_up_to(decoder, 1, MAX_RANK - 1 - (field == STRIDE));
    if (field >= TYPE)
        need_constant_up_to(decoder, 1, largest[field]);
    decoder->op.space =
        add_address(decoder, operand(decoder, 0), take_space(decoder, "global|shared|shared::cta"));
    add_input(decoder, operand(decoder, 1 + has_axis), type, STEERS);
    emit(decoder, run_replace);
}

void decode_tensormap(Decoder *decoder) {
    static const char *const words[] = {"global",  "shared::cta",         "tensormap::generic",
                                        "release", "cta|cluster|gpu|sys", "sync",
                                        "aligned"};
    need_target(decoder, 90, 83);
    decoder->op.bytes = TENSOR_MAP_BYTES;
    if (!need_one(decoder, "replace|cp_fenceproxy")) {
        decode_replace(decoder);
        return;
    }
    for (int i = 0; i < COUNT_OF(words); i++)
        need_one(decoder, words[i]);
    need_operands(decoder, 3, 3);
    if (need_integer(decoder, operand(decoder, 2)) != TENSOR_MAP_BYTES)
        decode_fail(decoder, "the size must be %d", TENSOR_MAP_BYTES);
    add_address(decoder, operand(decoder, 0), PTX_GLOBAL);
    add_address(decoder, operand(decoder, 1), PTX_SHARED);
    decoder->op.gathering = GATHER_ALL;
    emit(decoder, run_publish);
}
