/* tcgen05.mma. Its shape and types come from a descriptor at run time, which is checked here.
 *
 * Each block works out its own rows of D, in bands of 16 lanes. A pair's blocks each hold half of
 * B.
 *
 *     rows in a block    lanes of D
 *     128                row m is lane m
 *     64, alone          the first or the last 16 lanes of each quarter
 *     64, in a pair      lanes 0 to 63 hold the first half of the columns, and 64 to 127 the rest
 *
 * An A in tensor memory has the lanes of D. The scales of row or column r are a word in lane r % 32
 * and column r / 32, and every quarter of the lanes has a copy. */
#include "verifier/emulator/isa/tcgen05.h"

/* The op's inputs. The scales' addresses, or else a mask of the lanes to leave alone, come last. */
enum {
    D_ADDRESS,
    A_OPERAND,
    B_DESCRIPTOR,
    INSTRUCTION,
    KEEPS_SUMS,
    A_SCALES,
    B_SCALES,
    MASKS = A_SCALES
};
enum { BANDS = TENSOR_LANES / TILE };

typedef struct Spelling {
    MmaKind kind;
    int scale_count;
    int sum_shift; /* the old sums are scaled down by this power of two */
    bool a_is_in_tensor_memory;
} Spelling;

typedef struct Factor {
    PtxType type; /* as it is stored */
    bool is_negated, is_transposed;
    int scale_byte;
} Factor;

typedef struct Mma {
    Issue issue;
    const Spelling *spelling;
    Product product;
    Factor a, b;
    int rows; /* in each block */
} Mma;

/* 16 lanes of a block's D. */
typedef struct Band {
    int lane, row;
    int half; /* of the columns that it holds, or -1 for both */
} Band;

static uint32_t word_in(const Mma *mma, int index) {
    return (uint32_t)input(mma->issue.warp, mma->issue.op, index, mma->issue.lane);
}

static void need_that(const Mma *mma, bool holds, const char *rule) {
    if (!holds)
        fault(mma->issue.warp, mma->issue.op, mma->issue.lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the instruction descriptor 0x%08x is wrong: %s", word_in(mma, INSTRUCTION), rule);
}

/* ---- The instruction descriptor */

static Factor read_factor(const Mma *mma, uint32_t bits, int side) {
    static const PtxType types[][8] = {
        [KIND_F16] = {PTX_F16, PTX_BF16},
        [KIND_TF32] = {[2] = PTX_TF32},
        [KIND_I8] = {PTX_U8, PTX_S8},
        [KIND_F8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF8F6F4] = {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF4] = {[1] = PTX_E2M1},
        [KIND_MXF4NVF4] = {[1] = PTX_E2M1},
    };
    MmaKind kind = mma->spelling->kind;
    int scale_count = mma->spelling->scale_count;
    Factor factor = {types[kind][bits >> (7 + 3 * side) & 7], bits >> (13 + side) & 1,
                     bits >> (15 + side) & 1, scale_count ? (int)(bits >> (side ? 4 : 29) & 3) : 0};
    need_that(mma, factor.type, "a factor's type does not suit the kind");
    need_that(mma, !factor.is_negated || kind != KIND_I8, "integers cannot be negated");
    need_that(mma,
              !factor.is_transposed || kind < KIND_F8F6F4 || factor.type == fp8_type(factor.type),
              "elements of 4 and 6 bits cannot be transposed");
    need_that(mma, !scale_count || factor.scale_byte % scale_count == 0,
              "the scales must start at a multiple of their count");
    return factor;
}

static void read_types(Mma *mma, uint32_t bits) {
    static const PtxType sums[] = {PTX_F16, PTX_F32, PTX_S32, PTX_NO_TYPE};
    const Model *model = mma->issue.warp->cluster->launch->model;
    MmaKind kind = mma->spelling->kind;
    Product *product = &mma->product;
    bool is_fp8 = kind == KIND_F8F6F4 || kind == KIND_MXF8F6F4;
    product->scale_count = mma->spelling->scale_count;
    product->scale_type = bits >> 23 & 1 ? PTX_UE8M0 : PTX_UE4M3;
    product->a = is_fp8 ? fp8_type(mma->a.type) : mma->a.type;
    product->b = is_fp8 ? fp8_type(mma->b.type) : mma->b.type;
    product->c = product->d = product->scale_count ? PTX_F32 : sums[bits >> 4 & 3];
    product->saturates = bits >> 3 & 1;
    product->rule = is_fp8             ? model->sum_fp8
                    : kind == KIND_F16 ? model->sum_16_bit
                                       : model->sum_tf32;
    need_that(mma,
              kind == KIND_I8 ? product->d == PTX_S32
                              : product->d == PTX_F32 ||
                                    (product->d == PTX_F16 && (is_fp8 || product->a == PTX_F16)),
              "D's type does not suit the factors");
    need_that(mma, kind != KIND_F16 || product->a == product->b, "f16 and bf16 cannot be mixed");
    need_that(
        mma, !product->scale_count || product->scale_type == PTX_UE8M0 || product->scale_count == 4,
        "only blocks of 16 can have ue4m3 scales");
}

static void read_instruction(Mma *mma) {
    uint32_t bits = word_in(mma, INSTRUCTION);
    bool is_scaled = mma->spelling->scale_count, is_integer = mma->spelling->kind == KIND_I8;
    need_that(mma,
              !(bits & (is_scaled    ? 0x8700004f
                        : is_integer ? 0x20800044
                                     : 0x2080004c)),
              "it sets a bit that is reserved, or is for a sparse product or a K of 96");
    mma->a = read_factor(mma, bits, 0);
    mma->b = read_factor(mma, bits, 1);
    read_types(mma, bits);
    Product *product = &mma->product;
    product->m = (int)(bits >> 24 & 31) * 16;
    product->n = (int)(bits >> 17 & 63) * 8;
    product->k = 256 / ptx_type_bits(product->a);
    int blocks = mma->issue.block_count;
    mma->rows = product->m / blocks;
    bool has_wide_steps = (is_integer && (blocks == 2 || product->n > 32)) ||
                          (mma->b.is_transposed && ptx_type_bits(product->b) == 8);
    need_that(mma, mma->rows == 64 || mma->rows == 128,
              "M must be 64 or 128, or twice that for a pair");
    need_that(
        mma, product->n && product->n <= 256 && product->n % (8 * blocks << has_wide_steps) == 0,
        "N must be at most 256, and a multiple of 8, 16 or 32 as the type and the blocks need");
    need_that(mma, !is_scaled || mma->rows == 128,
              "the emulator has scales only for 128 rows in a block");
    need_that(mma, !mma->a.is_transposed || !mma->spelling->a_is_in_tensor_memory,
              "an A in tensor memory cannot be transposed");
}

/* ---- Factors */

/* In shared memory, 16 elements of 4 or 6 bits are packed at the start of each 16 bytes. This gives
 * each a byte, as it has in tensor memory. `plane` is a panel's words or their poison. */
static void spread_over_bytes(uint32_t plane[][TILE], PtxType type, int lines) {
    int bits = type == PTX_E2M1 ? 4 : 6;
    for (int line = 0; line < lines; line++) {
        for (int first = 0; first < PANEL_WORDS; first += 4) {
            uint8_t packed[16];
            for (int word = 0; word < 4; word++) {
                poke(packed + 4 * word, 4, plane[first + word][line]);
                plane[first + word][line] = 0;
            }
            for (int i = 0; i < 16; i++) {
                uint64_t element = peek(packed + i * bits / 8, 2) >> i * bits % 8 & low_bits(bits);
                plane[first + i / 4][line] |= (uint32_t)element << (6 - bits + i % 4 * 8);
            }
        }
    }
}

static bool is_padded(const Mma *mma, const Factor *factor) {
    return mma->product.k == 32 && mma->spelling->kind != KIND_I8 &&
           factor->type != fp8_type(factor->type);
}

static void read_shared_factor(const Mma *mma, const Block *block, int index, int first, int lines,
                               Panel *panel) {
    const Factor *factor = index == A_OPERAND ? &mma->a : &mma->b;
    SharedMatrix matrix = described_matrix(&mma->issue, block, index);
    matrix.transposed_bytes = factor->is_transposed ? ptx_type_bits(factor->type) / 8 : 0;
    if ((matrix.swizzle == SWIZZLE_128_BY_32) != (matrix.transposed_bytes == 4))
        reject_issue(&mma->issue, "a transposed tf32 needs the swizzle in atoms of 32 bytes, and "
                                  "nothing else can have it");
    load_shared_panel(mma->issue.warp, mma->issue.op, &matrix, (uint32_t)first, (uint32_t)lines,
                      panel);
    if (is_padded(mma, factor))
        spread_over_bytes(panel->words, factor->type, lines);
    if (is_padded(mma, factor) && panel->is_tainted)
        spread_over_bytes(panel->poison, factor->type, lines);
}

static void read_tensor_factor(const Mma *mma, Block *block, Band band, Panel *panel) {
    TensorRegion region = region_at(block, word_in(mma, A_OPERAND), TILE, PANEL_WORDS);
    if (region.lane != region_at(block, word_in(mma, D_ADDRESS), 0, 0).lane)
        reject_issue(&mma->issue, "A and D must start at the same lane of tensor memory");
    region.lane = band.lane;
    claim_region(&mma->issue, region, false);
    panel->is_tainted = false;
    for (int word = 0; word < PANEL_WORDS; word++) {
        for (int line = 0; line < TILE; line++) {
            int column = region.column + word, lane = band.lane + line;
            panel->words[word][line] = block->tensor_memory->words[column][lane];
            panel->poison[word][line] =
                sanitizing(mma->issue.warp) ? block->tensor_memory->poison[column][lane] : 0;
            panel->is_tainted |= panel->poison[word][line] != 0;
        }
    }
}

static TensorRegion scales_of(const Mma *mma, Block *block, int index) {
    int lines = index == A_SCALES ? mma->rows : mma->product.n;
    return region_at(block, word_in(mma, index), TENSOR_LANES, (lines + WARP_SIZE - 1) / WARP_SIZE);
}

/* A row's scales are read in its own quarter of the lanes, and a column's in all four. */
static void read_scales(const Mma *mma, Block *block, int index, int first, int lines,
                        Panel *panel) {
    const TensorMemory *memory = block->tensor_memory;
    int shift = 8 * (index == A_SCALES ? mma->a : mma->b).scale_byte;
    uint64_t used = low_bits(8 * mma->product.scale_count) << shift;
    for (int line = 0; line < lines; line++) {
        int column = scales_of(mma, block, index).column + (first + line) / WARP_SIZE;
        int lane = index == A_SCALES ? first + line : (first + line) % WARP_SIZE;
        uint32_t word = memory->words[column][lane], poison = 0, differences = 0;
        for (; lane < TENSOR_LANES; lane += index == A_SCALES ? TENSOR_LANES : WARP_SIZE) {
            poison |= sanitizing(mma->issue.warp) ? memory->poison[column][lane] : 0;
            differences |= word ^ memory->words[column][lane];
        }
        if (differences & ~poison & used)
            reject_issue(&mma->issue, "B's scales must be the same in every quarter of the lanes");
        panel_scale(panel, &mma->product, line, word >> shift, poison >> shift);
    }
}

/* `first` counts the block's own rows, or all the columns. */
static void finish_panel(const Mma *mma, Block *block, int index, int first, int lines,
                         Panel *panel) {
    const Factor *factor = index == A_OPERAND ? &mma->a : &mma->b;
    if (is_padded(mma, factor))
        panel_widen_to_fp8(panel, factor->type, lines);
    panel->is_negated = factor->is_negated;
    panel_unpack(panel, index == A_OPERAND ? mma->product.a : mma->product.b, lines,
                 mma->product.k);
    if (mma->product.scale_count)
        read_scales(mma, block, index == A_OPERAND ? A_SCALES : B_SCALES, first, lines, panel);
}

/* ---- Sums */

static void read_sums(const Mma *mma, const TensorMemory *memory, int lane, int column,
                      Tile *tile) {
    bool is_plain = mma->product.d != PTX_F16 && !mma->spelling->sum_shift;
    uint32_t used = (uint32_t)low_bits(ptx_type_bits(mma->product.d));
    for (int i = 0; i < tile->columns; i++) {
        memcpy(tile->sums[i], &memory->words[column + i][lane], sizeof *tile->sums);
        for (int row = 0; !is_plain && row < TILE; row++)
            tile->sums[i][row] = f32_to_bits((float)ldexp(
                real_decode(mma->product.d, tile->sums[i][row]), -mma->spelling->sum_shift));
        for (int row = 0; sanitizing(mma->issue.warp) && row < TILE; row++)
            tile->tainted_rows[i] |=
                memory->poison[column + i][lane + row] & used ? lane_bit[row] : 0;
    }
}

/* `kept` has a bit for each row to leave alone. */
static void write_sums(const Mma *mma, TensorMemory *memory, int lane, int column, Tile *tile,
                       uint32_t kept) {
    for (int i = 0; i < tile->columns; i++) {
        uint32_t *words = &memory->words[column + i][lane],
                 *poison = &memory->poison[column + i][lane];
        for (int row = 0; mma->product.d == PTX_F16 && row < TILE; row++)
            tile->sums[i][row] =
                (uint32_t)real_encode(PTX_F16, f32_from_bits(tile->sums[i][row]), 0);
        for (int row = 0; row < TILE; row++)
            words[row] = kept & lane_bit[row] ? words[row] : tile->sums[i][row];
        for (int row = 0; sanitizing(mma->issue.warp) && row < TILE; row++)
            poison[row] = kept & lane_bit[row]                    ? poison[row]
                          : tile->tainted_rows[i] & lane_bit[row] ? UINT32_MAX
                                                                  : 0;
    }
}

static void add_products(const Mma *mma, int side, int lane, int column, const Panel *a,
                         const Panel *b, int columns) {
    TensorMemory *memory = mma->issue.blocks[side]->tensor_memory;
    Tile tile = {.columns = columns};
    if (word_in(mma, KEEPS_SUMS))
        read_sums(mma, memory, lane, column, &tile);
    tile_multiply(&tile, &mma->product, a, b);
    bool has_masks = !mma->product.scale_count && mma->issue.op->in_count > MASKS;
    uint32_t kept =
        has_masks ? word_in(mma, MASKS + 4 * side + lane / WARP_SIZE) >> lane % WARP_SIZE : 0;
    write_sums(mma, memory, lane, column, &tile, kept);
}

/* Returns how many there are. */
static int find_bands(const Mma *mma, int first_lane, Band bands[BANDS]) {
    bool is_alone = mma->issue.block_count == 1, uses_half = mma->rows == 64 && is_alone;
    if (first_lane != 0 && !(uses_half && first_lane == TILE))
        reject_issue(&mma->issue,
                     "D must start at lane 0 of tensor memory, or at lane 16 if M is 64");
    for (int i = 0; i < BANDS; i++)
        bands[i] = uses_half ? (Band){first_lane + i * WARP_SIZE, i * TILE, -1}
                             : (Band){i * TILE, i * TILE % mma->rows,
                                      mma->rows == 64 ? i * TILE / 64 : -1};
    return uses_half ? BANDS / 2 : BANDS;
}

static void multiply_in(const Mma *mma, int side) {
    const Issue *issue = &mma->issue;
    Block *block = issue->blocks[side];
    int width = mma->product.n / issue->block_count;
    TensorRegion d = region_at(block, word_in(mma, D_ADDRESS), TILE, mma->product.n);
    Band bands[BANDS];
    Panel a[BANDS], b;
    int count = find_bands(mma, d.lane, bands);
    for (int index = A_SCALES; mma->product.scale_count && index <= B_SCALES; index++)
        claim_region(issue, scales_of(mma, block, index), false);
    for (int i = 0; i < count; i++) {
        claim_region(issue,
                     (TensorRegion){block, bands[i].lane, TILE, d.column,
                                    bands[i].half < 0 ? d.columns : width},
                     true);
        if (mma->spelling->a_is_in_tensor_memory)
            read_tensor_factor(mma, block, bands[i], &a[i]);
        else
            read_shared_factor(mma, block, A_OPERAND, bands[i].row, TILE, &a[i]);
        finish_panel(mma, block, A_OPERAND, bands[i].row, TILE, &a[i]);
    }
    for (int half = 0; half < issue->block_count; half++) {
        for (int first = 0; first < width; first += TILE) {
            int lines = width - first < TILE ? width - first : TILE, column = half * width + first;
            read_shared_factor(mma, issue->blocks[half], B_DESCRIPTOR, first, lines, &b);
            finish_panel(mma, block, B_DESCRIPTOR, column, lines, &b);
            for (int i = 0; i < count; i++)
                if (bands[i].half < 0 || bands[i].half == half)
                    add_products(mma, side, bands[i].lane,
                                 d.column + (bands[i].half < 0 ? column : first), &a[i], &b, lines);
        }
    }
}

static void run_mma(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Mma mma = {.issue = begin_issue(warp, op, lane, UNIT_CORE), .spelling = op->detail};
        read_instruction(&mma);
        TensorRegion d = region_at(warp->block, word_in(&mma, D_ADDRESS), 0, 0);
        mma.issue.access.accumulator =
            (uint32_t)(mma.product.m / 64) << 29 | (uint32_t)mma.product.n << 20 |
            (uint32_t)(d.lane % WARP_SIZE) << 10 | (uint32_t)(d.column % TENSOR_COLUMNS);
        for (int side = 0; side < mma.issue.block_count; side++)
            multiply_in(&mma, side);
    }
}

/* ---- Decoding */

/* The operands after the descriptors, without scales: any masks, the predicate, and any shift. */
static void add_plain_operands(Decoder *decoder, Spelling *spelling) {
    bool has_masks = operand(decoder, 4)->kind == PTX_VECTOR;
    int count = 5 + has_masks;
    need_operands(decoder, count, count + (spelling->kind <= KIND_TF32));
    add_input(decoder, operand(decoder, count - 1), PTX_PRED, STEERS);
    if (has_masks)
        add_inputs(decoder, operand(decoder, 4), 4 * decoder->program->cta_group, PTX_B32, STEERS);
    int64_t shift =
        operand_count(decoder) > count ? need_integer(decoder, operand(decoder, count)) : 0;
    if (shift < 0 || shift > 15)
        decode_fail(decoder, "the old sums can be scaled down by 2^15 at most");
    spelling->sum_shift = (int)shift;
}

void decode_tensor_mma(Decoder *decoder) {
    Spelling *spelling = NEW(decoder->arena, Spelling);
    const Image *image = decoder->image;
    take_cta_group(decoder);
    spelling->kind = (MmaKind)need_one(decoder, KINDS);
    spelling->scale_count = take_scale_count(
        decoder, spelling->kind, "scale_vec::1X|scale_vec::2X|scale_vec::4X|block32|block16");
    take(decoder,
         "collector::a::fill|collector::a::use|collector::a::lastuse|collector::a::discard");
    if (spelling->kind == KIND_I8 && (image->target != 100 || image->suffix != 'a'))
        decode_fail(decoder, "this needs .target sm_100a");
    if (strstr(decoder->instruction->name, "scale_vec") && image->suffix != 'a')
        decode_fail(decoder,
                    ".scale_vec needs .target sm_100a; other targets have .block16 and .block32");
    spelling->a_is_in_tensor_memory = operand(decoder, 1)->kind == PTX_ADDRESS;
    add_tensor_address(decoder, operand(decoder, 0));
    if (spelling->a_is_in_tensor_memory)
        add_tensor_address(decoder, operand(decoder, 1));
    else
        add_input(decoder, operand(decoder, 1), PTX_B64, STEERS);
    add_input(decoder, operand(decoder, 2), PTX_B64, STEERS);
    add_input(decoder, operand(decoder, 3), PTX_B32, STEERS);
    if (spelling->scale_count) {
        need_operands(decoder, 7, 7);
        add_input(decoder, operand(decoder, 6), PTX_PRED, STEERS);
        add_tensor_address(decoder, operand(decoder, 4));
        add_tensor_address(decoder, operand(decoder, 5));
    } else {
        add_plain_operands(decoder, spelling);
    }
    decoder->op.detail = spelling;
    decoder->op.space = PTX_SHARED;
    emit(decoder, run_mma);
}
