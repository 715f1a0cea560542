/* tcgen05.ld, st and cp, which move data between tensor memory and registers or shared memory. */
#include "verifier/emulator/isa/tcgen05.h"

/* ---- ld and st. The address is the first input; the mode is the shape. */

enum { SHAPE_32X32, SHAPE_16X32_TWICE, SHAPE_16X64, SHAPE_16X128, SHAPE_16X256 };

typedef struct Move {
    int registers;
    int spread; /* the columns that a register takes: 2 if its halves have one each, or else 1 */
    int split;  /* the columns from the first half of .16x32bx2 to the second */
} Move;

typedef struct Position {
    int lane, column;
} Position;

/* Where a thread's n-th register lies, from the address. */
ALWAYS_INLINE Position position_of(const Op *op, int thread, int n) {
    const Move *move = op->detail;
    Position at = {thread, n};
    switch (op->mode) {
    case SHAPE_16X32_TWICE:
        return (Position){thread % 16, n * move->spread + thread / 16 * move->split};
    case SHAPE_16X64: at = (Position){thread / 4 + thread % 2 * 8, thread / 2 % 2 + 2 * n}; break;
    case SHAPE_16X128: at = (Position){thread / 4 + n % 2 * 8, thread % 4 + n / 2 * 4}; break;
    case SHAPE_16X256:
        at = (Position){thread / 4 + n / 2 % 2 * 8, thread % 4 * 2 + n % 2 + n / 4 * 8};
        break;
    default: break;
    }
    return (Position){at.lane, at.column * move->spread};
}

static TensorRegion claim_fragment(Warp *warp, const Op *op, bool writes) {
    const Move *move = op->detail;
    Issue issue = begin_issue(warp, op, 0, writes ? UNIT_STORE : UNIT_LOAD);
    int columns = move->registers * move->spread * (op->mode >= SHAPE_16X64 ? 2 : 1);
    TensorRegion region = region_at(warp->block, uniform_input(warp, op, 0),
                                    op->mode == SHAPE_32X32 ? WARP_SIZE : CELL_LANES, columns);
    int first = warp->index % WARPS_PER_GROUP * WARP_SIZE;
    if (region.lane < first || region.lane >= first + WARP_SIZE || region.lane % region.lanes)
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_ADDRESS,
              "out of bounds: warp %d reaches only lanes %d to %d of tensor memory, from a "
              "multiple of "
              "%d, but the address is of lane %d",
              warp->index, first, first + WARP_SIZE - 1, region.lanes, region.lane);
    claim_region(&issue, region, writes);
    /* The second half, less any part of it that the first has covered. */
    int second = move->split > columns ? move->split : columns;
    if (move->split)
        claim_region(&issue,
                     (TensorRegion){warp->block, region.lane, region.lanes, region.column + second,
                                    move->split + columns - second},
                     writes);
    return region;
}

/* `plane` is the words or their poison. */
ALWAYS_INLINE uint32_t read_register(const Op *op, uint32_t plane[][TENSOR_LANES],
                                     TensorRegion region, int thread, int n) {
    Position at = position_of(op, thread, n);
    uint32_t word = plane[region.column + at.column][region.lane + at.lane];
    if (((const Move *)op->detail)->spread == 1)
        return word;
    return (word & 0xffff) | plane[region.column + at.column + 1][region.lane + at.lane] << 16;
}

ALWAYS_INLINE void write_register(const Op *op, uint32_t plane[][TENSOR_LANES], TensorRegion region,
                                  int thread, int n, uint32_t word) {
    Position at = position_of(op, thread, n);
    if (((const Move *)op->detail)->spread == 2) {
        plane[region.column + at.column + 1][region.lane + at.lane] = word >> 16;
        word &= 0xffff;
    }
    plane[region.column + at.column][region.lane + at.lane] = word;
}

static void run_load(Warp *warp, const Op *op, LaneMask mask) {
    TensorRegion region = claim_fragment(warp, op, false);
    TensorMemory *memory = warp->block->tensor_memory;
    if (sanitizing(warp))
        clear_poison(warp, op, mask);
    for (int n = 0; n < op->out_count; n++) {
        FOR_ALL_LANES (lane) {
            warp->registers[op->out[n].low].at[lane] =
                read_register(op, memory->words, region, (int)lane, n);
            uint32_t poison =
                sanitizing(warp) ? read_register(op, memory->poison, region, (int)lane, n) : 0;
            if (poison)
                set_poison(warp, &op->out[n], lane, poison, op_index(warp, op));
        }
    }
}

static void run_store(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    TensorRegion region = claim_fragment(warp, op, true);
    TensorMemory *memory = warp->block->tensor_memory;
    for (int n = 0; n < op->in_count - 1; n++) {
        const Operand *value = &op->in[1 + n];
        FOR_ALL_LANES (lane) {
            write_register(op, memory->words, region, (int)lane, n,
                           warp->registers[value->low].at[lane]);
            if (sanitizing(warp))
                write_register(op, memory->poison, region, (int)lane, n,
                               tainted_lanes(warp, value) ? (uint32_t)poison_of(warp, value, lane)
                                                          : 0);
        }
    }
}

void decode_tensor_move(Decoder *decoder, bool is_store) {
    Move *move = NEW(decoder->arena, Move);
    need_aligned(decoder);
    need_type(decoder, "b32");
    int shape = decoder->op.mode = need_one(decoder, "32x32b|16x32bx2|16x64b|16x128b|16x256b");
    move->registers = (shape > SHAPE_16X64 ? 1 << (shape - SHAPE_16X64) : 1)
                      << need_one(decoder, "x1|x2|x4|x8|x16|x32|x64|x128");
    if (move->registers > 128)
        decode_fail(decoder, "it cannot move more than 128 registers");
    move->spread = 1 + take(decoder, is_store ? "unpack::16b" : "pack::16b");
    bool has_split = shape == SHAPE_16X32_TWICE;
    need_operands(decoder, 2 + has_split, 2 + has_split);
    int64_t split = has_split ? need_integer(decoder, operand(decoder, is_store ? 1 : 2)) : 0;
    if (split < 0 || split >= TENSOR_COLUMNS)
        decode_fail(decoder, "the offset of its second half must be from 0 to 511");
    move->split = (int)split;
    add_tensor_address(decoder, operand(decoder, !is_store));
    if (is_store)
        add_inputs(decoder, operand(decoder, 1 + has_split), move->registers, PTX_B32, PLAIN);
    else
        add_outputs(decoder, operand(decoder, 0), move->registers, PTX_B32, PLAIN);
    decoder->op.detail = move;
    decoder->op.bytes = 4 * move->registers;
    emit(decoder, is_store ? run_store : run_load);
}

/* ---- cp. Each block copies from its own shared memory. */

enum { DESTINATION, DESCRIPTOR };

typedef struct Copy {
    int chunks;          /* of 16 bytes in a row */
    const char *sources; /* for each quarter of the lanes, the digit of the 32 rows that it gets */
} Copy;

static void copy_into(const Issue *issue, Block *block) {
    Warp *warp = issue->warp;
    const Copy *copy = issue->op->detail;
    TensorRegion region =
        region_at(block, (uint32_t)input(warp, issue->op, DESTINATION, issue->lane), TENSOR_LANES,
                  4 * copy->chunks);
    claim_region(issue, region, true);
    SharedMatrix matrix = described_matrix(issue, block, DESCRIPTOR);
    uint32_t offsets[8];
    for (int chunk = 0; chunk < copy->chunks; chunk++) {
        for (int lane = 0; lane < TENSOR_LANES; lane++) {
            int row = (copy->sources[lane / WARP_SIZE] - '0') * WARP_SIZE + lane % WARP_SIZE;
            if (lane % 8 == 0)
                locate_core(warp, issue->op, &matrix, (uint32_t)row, (uint32_t)chunk, offsets);
            for (int word = 0, column = region.column + 4 * chunk; word < 4; word++, column++) {
                const uint8_t *from = block->shared + offsets[lane % 8] + 4 * word;
                block->tensor_memory->words[column][lane] = (uint32_t)peek(from, 4);
                if (sanitizing(warp))
                    block->tensor_memory->poison[column][lane] =
                        (uint32_t)peek_poison(from, warp->cluster->shared_shadow, 4);
            }
        }
    }
}

static void run_copy(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Issue issue = begin_issue(warp, op, lane, UNIT_CORE);
        for (int i = 0; i < issue.block_count; i++)
            copy_into(&issue, issue.blocks[i]);
    }
}

void decode_tensor_copy(Decoder *decoder) {
    enum { WIDE, NARROW, HALF, QUARTER };
    Copy *copy = NEW(decoder->arena, Copy);
    take_cta_group(decoder);
    int shape = need_one(decoder, "128x256b|128x128b|64x128b|32x128b");
    *copy = (Copy){shape == WIDE ? 2 : 1, "0123"};
    if (shape == HALF)
        copy->sources = need_one(decoder, "warpx2::02_13|warpx2::01_23") ? "0011" : "0101";
    if (shape == QUARTER && !need_one(decoder, "warpx4"))
        copy->sources = "0000";
    need_operands(decoder, 2, 2);
    add_tensor_address(decoder, operand(decoder, 0));
    add_input(decoder, operand(decoder, 1), PTX_B64, STEERS);
    decoder->op.detail = copy;
    decoder->op.space = PTX_SHARED;
    emit(decoder, run_copy);
}
