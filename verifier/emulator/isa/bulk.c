/* cp.async.bulk and cp.reduce.async.bulk: TMA, with a tensor map or without.
 *
 * The bytes move at once. To the sanitizer, a copy into shared memory is the work of its mbarrier's
 * phase, and a copy out of it is the work of its commit group, so whoever has not waited for that
 * races with it. A copy without a map is treated as a box of one row. */
#include "verifier/emulator/isa/memory.h"

#include "verifier/emulator/isa/reals.h"
#include "verifier/emulator/machine/tensor_map.h"

/* The op's inputs. A tensor's coordinates follow them. */
enum { SHARED_END, FAR_END, MBARRIER, RECEIVERS, SIZE, FIRST_COORDINATE };
enum { CHUNK_BYTES = 16, NO_UPDATE = -1 };

typedef struct Bulk {
    bool is_store, is_multicast;
    bool is_for_pair; /* so its mbarrier may be in the peer of the block that receives it */
    int rank;         /* 0 without a tensor map */
    PtxSpace near;    /* where the shared end may be */
    PtxSpace far;     /* global, or shared for a copy from one block to another */
    int update;
} Bulk;

typedef struct Transfer {
    Warp *warp;
    const Op *op;
    const Bulk *bulk;
    unsigned lane;
    TensorMap map;
    int64_t origin[MAX_RANK];
    int row_bytes, rows;
} Transfer;

/* The part of a box's row that is inside the tensor. */
typedef struct Row {
    int start, end; /* in bytes */
    Place place;    /* of the byte at `start` */
} Row;

static _Noreturn void reject(const Transfer *transfer, const char *words) {
    fault(transfer->warp, transfer->op, transfer->lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "%s",
          words);
}

static uint64_t address_in(const Transfer *transfer, int n) {
    return address_of(transfer->warp, transfer->op, n, transfer->lane);
}

static void read_map(Transfer *transfer) {
    TensorMap *map = &transfer->map;
    Access access = {PTX_GENERIC, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT, false};
    Place place =
        locate(transfer->warp, transfer->op, transfer->lane, access, address_in(transfer, FAR_END));
    memcpy(map, place.data, sizeof *map);
    if (map->magic != TENSOR_MAP_MAGIC || place.space == PTX_SHARED || place.space == PTX_LOCAL)
        reject(transfer, "this is not a tensor map in parameter, constant or global memory");
    Cluster *cluster = transfer->warp->cluster;
    const char *flaw = tensor_map_flaw(map, cluster->launch->model);
    if (flaw)
        reject(transfer, string_format(&cluster->arena, "a tensor map's %s", flaw));
    if (map->rank != transfer->bulk->rank)
        reject(transfer, "the tensor map has a different rank");
    transfer->row_bytes = map->box[0] * (int)map->strides[0];
    if (map->swizzle && transfer->row_bytes != CHUNK_BYTES << swizzle_width(map->swizzle))
        reject(transfer,
               "the ISA gives no layout for a box whose rows are shorter than its swizzle");
    for (int axis = 0; axis < map->rank; axis++) {
        transfer->origin[axis] =
            (int64_t)input(transfer->warp, transfer->op, FIRST_COORDINATE + axis, transfer->lane);
        transfer->rows *= axis ? rows_along(map, axis) : 1;
        if (transfer->bulk->is_store && transfer->origin[axis] < 0)
            reject(transfer, "a box that is stored cannot start at a negative coordinate");
    }
    if (transfer->origin[0] * (int64_t)map->strides[0] % (CHUNK_BYTES << map->has_nibbles))
        reject(transfer,
               "misaligned: a box must start at a multiple of 16 bytes along its inner axis");
    transfer->origin[0] /= 1 + map->has_nibbles;
}

static Transfer describe_transfer(Warp *warp, const Op *op, unsigned lane) {
    Transfer transfer = {.warp = warp, .op = op, .bulk = op->detail, .lane = lane, .rows = 1};
    if (transfer.bulk->rank) {
        read_map(&transfer);
        return transfer;
    }
    uint64_t bytes = input(warp, op, SIZE, lane);
    if (bytes % CHUNK_BYTES || bytes >> RANK_SHIFT)
        reject(&transfer, "a bulk copy's size must be a multiple of 16 that fits in shared memory");
    transfer.row_bytes = (int)bytes;
    transfer.map.type = (uint8_t)op->type;
    return transfer;
}

static Row find_row(const Transfer *transfer, int index) {
    const TensorMap *map = &transfer->map;
    Row row = {0, transfer->row_bytes, {0}};
    uint64_t address = map->rank ? map->address : address_in(transfer, FAR_END);
    for (int axis = 1; axis < map->rank; index /= rows_along(map, axis++)) {
        int64_t at =
            transfer->origin[axis] + (int64_t)(index % rows_along(map, axis)) * map->steps[axis];
        if (at < 0 || at > map->last[axis])
            return (Row){0};
        address += (uint64_t)at * map->strides[axis];
    }
    if (map->rank) {
        int64_t first = transfer->origin[0] * (int64_t)map->strides[0];
        int64_t room = ((int64_t)map->last[0] + 1) * (int64_t)map->strides[0] - first;
        if (room <= 0 || -first >= row.end)
            return (Row){0};
        row.start = first < 0 ? (int)-first : 0;
        row.end = room < row.end ? (int)room : row.end;
        address += (uint64_t)(first + row.start);
    }
    const Bulk *bulk = transfer->bulk;
    Access access = {bulk->far, row.end - row.start, CHUNK_BYTES, bulk->is_store};
    row.place = locate(transfer->warp, transfer->op, transfer->lane, access, address);
    return row;
}

/* The box in shared memory, which the async proxy reads or writes at `stamp`. */
static Place claim_box(const Transfer *transfer, uint64_t address, Stamp stamp) {
    const Bulk *bulk = transfer->bulk;
    int bytes = transfer->rows * transfer->row_bytes;
    Access access = {bulk->near, bytes, bulk->rank ? 128 : CHUNK_BYTES, !bulk->is_store};
    Place box = locate(transfer->warp, transfer->op, transfer->lane, access, address);
    Touch touch = {bulk->is_store ? TOUCH_READ : TOUCH_WRITE, stamp, transfer->lane, true};
    if (sanitizing(transfer->warp))
        touch_shared(transfer->warp, transfer->op, touch, box.address, bytes);
    return box;
}

static Place chunk_of(const Transfer *transfer, Place box, int row, int offset) {
    uint32_t plain = (uint32_t)box.address + (uint32_t)(row * transfer->row_bytes + offset);
    return place_after(box, (int64_t)swizzled(plain, transfer->map.swizzle) - (int64_t)box.address);
}

static int bytes_inside(const Row *row, int offset) {
    if (offset < row->start || offset >= row->end)
        return 0;
    return row->end - offset < CHUNK_BYTES ? row->end - offset : CHUNK_BYTES;
}

/* ---- Into shared memory */

static void load_chunk(const TensorMap *map, Place to, const Row *row, int offset) {
    int inside = bytes_inside(row, offset), element_bytes = (int)map->strides[0];
    if (inside) {
        Place from = place_after(row->place, offset - row->start);
        if (inside == CHUNK_BYTES) /* so that it is inlined */
            copy_bytes(to, &from, CHUNK_BYTES);
        else
            copy_bytes(to, &from, inside);
    }
    if (inside < CHUNK_BYTES)
        copy_bytes(place_after(to, inside), NULL, CHUNK_BYTES - inside);
    for (int at = inside; map->fills_with_nan && at < CHUNK_BYTES; at += element_bytes)
        poke(to.data + at, element_bytes, low_bits(8 * element_bytes - 1));
    for (int at = 0; map->type == PTX_TF32 && at < inside; at += 4)
        poke(to.data + at, 4,
             real_encode(PTX_TF32, real_decode(PTX_F32, peek(to.data + at, 4)), 0));
}

/* The row has been copied into the box. */
static void check_global_row(const Transfer *transfer, Place box, int index, const Row *row,
                             Stamp stamp) {
    Touch touch = {TOUCH_READ, stamp, transfer->lane, true};
    screen_global(transfer->warp, USAGE_READ, touch, row->place, row->end - row->start);
    for (int at = row->start; replaying(transfer->warp) && at < row->end; at += CHUNK_BYTES)
        poison_racing_bytes(transfer->warp, transfer->op, touch,
                            place_after(row->place, at - row->start),
                            chunk_of(transfer, box, index, at), bytes_inside(row, at));
}

static void load_into(const Transfer *transfer, uint64_t address, uint64_t mbarrier_address,
                      bool is_counted) {
    Warp *warp = transfer->warp;
    const Op *op = transfer->op;
    Mbarrier *mbarrier = find_mbarrier(
        warp, op, transfer->lane,
        transfer->bulk->is_for_pair ? PTX_SHARED_CLUSTER : transfer->bulk->near, mbarrier_address);
    Stamp stamp = sanitizing(warp) ? mbarrier_stamp(warp, op, mbarrier) : (Stamp){0, 0};
    Place box = claim_box(transfer, address, stamp);
    if ((box.address ^ mbarrier->address) >> RANK_SHIFT > transfer->bulk->is_for_pair)
        reject(transfer, "the mbarrier must be in the block that receives the copy");
    if (sanitizing(warp))
        order_oblige(warp->cluster, &warp->cluster->blocks[box.address >> RANK_SHIFT], stamp, op);
    for (int index = 0; index < transfer->rows && transfer->row_bytes; index++) {
        Row row = find_row(transfer, index);
        if (row.place.space == PTX_GLOBAL && is_counted)
            observe_global_run(warp, op, row.place.address, row.end - row.start);
        if (row.place.space == PTX_SHARED && sanitizing(warp))
            touch_shared(warp, op, (Touch){TOUCH_READ, stamp, transfer->lane, true},
                         row.place.address, row.end);
        for (int offset = 0; offset < transfer->row_bytes; offset += CHUNK_BYTES)
            load_chunk(&transfer->map, chunk_of(transfer, box, index, offset), &row, offset);
        if (row.place.space == PTX_GLOBAL && sanitizing(warp))
            check_global_row(transfer, box, index, &row, stamp);
    }
    mbarrier_complete_bytes(warp, op, transfer->lane, mbarrier,
                            (int64_t)transfer->rows * transfer->row_bytes);
}

static void run_load(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Transfer transfer = describe_transfer(warp, op, lane);
        uint64_t box = address_in(&transfer, SHARED_END),
                 mbarrier = address_in(&transfer, MBARRIER);
        if (!transfer.bulk->is_multicast) {
            load_into(&transfer, box, mbarrier, true);
            continue;
        }
        LaneMask receivers = (LaneMask)input(warp, op, RECEIVERS, lane);
        if (receivers >> warp->cluster->block_count)
            reject(&transfer, "the multicast mask names a block that is not in the cluster");
        /* For a pair, each receiver signals the block of its pair that is as odd as the mbarrier's.
         */
        uint64_t kept = SHARED_OFFSET_MASK | (uint64_t)transfer.bulk->is_for_pair << RANK_SHIFT;
        FOR_LANES (rank, receivers)
            load_into(&transfer, (box & SHARED_OFFSET_MASK) | rank << RANK_SHIFT,
                      (mbarrier & kept) | (rank << RANK_SHIFT & ~kept),
                      rank == first_lane(receivers));
    }
}

/* ---- Out to global memory */

static void store_chunk(const Transfer *transfer, Place to, Place from, int bytes) {
    int update = transfer->bulk->update;
    for (int at = 0; from.shadow && at < bytes; at++)
        if (peek_poison(from.data + at, from.shadow, 1) ||
            (update != NO_UPDATE && peek_poison(to.data + at, to.shadow, 1)))
            fault(transfer->warp, transfer->op, transfer->lane, CUDA_ERROR_LAUNCH_FAILED,
                  "an uninitialised value reaches a store to global memory\n"
                  "  from shared address 0x%x, or the element that it updates",
                  (unsigned)from.address + (unsigned)at);
    if (update == NO_UPDATE) {
        copy_bytes(to, &from, bytes);
        return;
    }
    PtxType type = transfer->map.type == PTX_TF32 ? PTX_F32 : (PtxType)transfer->map.type;
    int element_bytes = ptx_type_bits(type) / 8;
    if (element_bytes < 2 || (ptx_type_class(type) == 'f' && update > UPDATE_MAX))
        reject(transfer, "this reduction is not defined for the tensor's type");
    for (int at = 0; at < bytes; at += element_bytes)
        update_element(place_after(to, at), type, (Update)update,
                       peek(from.data + at, element_bytes), 0);
}

static Stamp open_group(Warp *warp, const Op *op, unsigned lane) {
    AsyncQueue *queue = &warp->bulk_stores;
    Stamp stamp = {order_agent(warp, op, &queue->agent), queue->committed + 1};
    queue->issuers |= 1U << lane;
    if (!(warp->cluster->launch->waivers & WAIVE_LAST_WAITS))
        order_oblige(warp->cluster, warp->block, stamp, op);
    return stamp;
}

static void check_stored_row(const Transfer *transfer, Place box, int index, const Row *row) {
    Warp *warp = transfer->warp;
    AsyncQueue *queue = &warp->bulk_stores;
    Stamp stamp = {order_agent(warp, transfer->op, &queue->writing_agent), queue->committed + 1};
    Touch touch = {TOUCH_WRITE, stamp, transfer->lane, true};
    bool updates = transfer->bulk->update != NO_UPDATE;
    screen_global(warp, updates ? USAGE_UPDATE : USAGE_STORE, touch, row->place, row->end);
    for (int at = 0; replaying(warp) && at < row->end; at += CHUNK_BYTES)
        log_global_write(warp, transfer->op, touch, row->place.address + (unsigned)at,
                         bytes_inside(row, at),
                         updates ? NULL : chunk_of(transfer, box, index, at).data);
}

static void run_store(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Transfer transfer = describe_transfer(warp, op, lane);
        Stamp stamp = sanitizing(warp) ? open_group(warp, op, lane) : (Stamp){0, 0};
        Place box = claim_box(&transfer, address_in(&transfer, SHARED_END), stamp);
        for (int index = 0; index < transfer.rows && transfer.row_bytes; index++) {
            Row row = find_row(&transfer, index);
            if (row.end)
                observe_global_run(warp, op, row.place.address, row.end);
            if (row.end && sanitizing(warp))
                check_stored_row(&transfer, box, index, &row);
            for (int offset = 0; offset < row.end; offset += CHUNK_BYTES)
                store_chunk(&transfer, place_after(row.place, offset),
                            chunk_of(&transfer, box, index, offset), bytes_inside(&row, offset));
        }
    }
}

/* Groups belong to threads. A warp has one count here, which only the lanes that have issued stores
 * can move or wait for. */
static void run_commit(Warp *warp, const Op *op, LaneMask mask) {
    (void)op;
    warp->bulk_stores.committed += (mask & warp->bulk_stores.issuers) != 0;
}

/* The mode is 1 for .read, which does not wait for the writes to global memory. */
static void run_wait(Warp *warp, const Op *op, LaneMask mask) {
    const AsyncQueue *queue = &warp->bulk_stores;
    if (!(mask & queue->issuers) || queue->committed <= op->offsets[0])
        return;
    uint32_t group = queue->committed - (uint32_t)op->offsets[0];
    clock_advance(warp->cluster, &warp->clock, (Stamp){queue->agent, group});
    if (!op->mode && queue->writing_agent)
        clock_advance(warp->cluster, &warp->clock, (Stamp){queue->writing_agent, group});
}

/* ---- Decoding */

static void take_direction(Decoder *decoder, Bulk *bulk) {
    static const char spaces[] = "global|shared::cta|shared::cluster";
    PtxSpace to = take_space(decoder, spaces), from = take_space(decoder, spaces);
    bulk->is_store = to == PTX_GLOBAL;
    bulk->near = bulk->is_store ? from : to;
    bulk->far = bulk->is_store ? to : from;
    bool between_blocks = to == PTX_SHARED_CLUSTER && from == PTX_SHARED && !bulk->rank;
    if (bulk->is_store ? from != PTX_SHARED : !to || (from != PTX_GLOBAL && !between_blocks))
        decode_fail(decoder, "it cannot copy between these state spaces");
    if (to == PTX_SHARED)
        need_target(decoder, 90, 86);
    need_one(decoder, bulk->is_store ? "bulk_group" : "mbarrier::complete_tx::bytes");
    bulk->is_multicast = to == PTX_SHARED_CLUSTER && take(decoder, "multicast::cluster");
}

static void add_bulk_operands(Decoder *decoder, const Bulk *bulk, int policies) {
    int next = bulk->rank ? 2 : 3, count = next + !bulk->is_store + bulk->is_multicast;
    need_operands(decoder, count, count + policies);
    const PtxOperand *far = operand(decoder, !bulk->is_store);
    add_address(decoder, operand(decoder, bulk->is_store), bulk->near);
    add_address(decoder, far, bulk->rank ? PTX_GENERIC : bulk->far);
    const PtxOperand zero = {.kind = PTX_INTEGER};
    if (bulk->is_store)
        add_input(decoder, &zero, PTX_U32, PLAIN);
    else
        add_address(decoder, operand(decoder, next++), bulk->near);
    add_input(decoder, bulk->is_multicast ? operand(decoder, next) : &zero, PTX_U16, STEERS);
    add_input(decoder, bulk->rank ? &zero : operand(decoder, 2), PTX_U32, STEERS);
    if (far->elements.count != 1 + (bulk->rank != 0))
        decode_fail(decoder, "a tensor, and only a tensor, has coordinates");
    if (bulk->rank)
        add_inputs(decoder, &far->elements.items[1], bulk->rank, PTX_S32, STEERS);
}

static void decode_transfer(Decoder *decoder) {
    Bulk *bulk = NEW(decoder->arena, Bulk);
    if (take(decoder, "tensor")) {
        bulk->rank = 1 + need_one(decoder, "1d|2d|3d|4d|5d");
        take(decoder, "tile");
    }
    take_direction(decoder, bulk);
    int group = bulk->rank && !bulk->is_store ? take_one(decoder, "cta_group::1|cta_group::2") : -1;
    if (group >= 0)
        need_family(decoder, 100, 86);
    bulk->is_for_pair = group == 1;
    bulk->update =
        bulk->is_store && take(decoder, "reduce") ? need_one(decoder, REDUCTION_NAMES) : NO_UPDATE;
    if (bulk->update != NO_UPDATE && !bulk->rank) {
        decoder->op.type = need_type(decoder, "f16|bf16|b32|u32|s32|b64|u64|s64|f32|f64");
        take(decoder, "noftz");
    }
    add_bulk_operands(decoder, bulk, take(decoder, "L2::cache_hint"));
    decoder->op.detail = bulk;
    decoder->op.space = bulk->near;
    emit(decoder, bulk->is_store ? run_store : run_load);
}

void decode_bulk_copy(Decoder *decoder) {
    need_target(decoder, 90, 80);
    if (take(decoder, "prefetch")) {
        decode_hint(decoder);
    } else if (take(decoder, "commit_group")) {
        emit(decoder, run_commit);
    } else if (take(decoder, "wait_group")) {
        decoder->op.mode = take(decoder, "read");
        decoder->op.offsets[0] = need_integer(decoder, operand(decoder, 0));
        emit(decoder, run_wait);
    } else {
        decode_transfer(decoder);
    }
}
