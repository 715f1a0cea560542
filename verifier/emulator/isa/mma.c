/* mma, and the instructions that move its fragments: ldmatrix, stmatrix and movmatrix. */
#include "verifier/emulator/isa/tensor_core.h"

#include "base/narrow.h"
#include "verifier/emulator/isa/vectors.h"

#include <math.h>

/* e4m3's bits are those of an f16 that is 2^8 times smaller, but for its subnormals and its NaN. */
static uint32_t fp8_to_half(PtxType type, uint32_t bits) {
    static const uint16_t subnormals[8] = {0,      0x1800, 0x1c00, 0x1e00,
                                           0x2000, 0x2100, 0x2200, 0x2300};
    uint32_t size = bits & 0x7f, sign = (bits & 0x80) << 8;
    if (type == PTX_E5M2)
        return sign | size << 8;
    return sign | (size < 8 ? subnormals[size] : size == 0x7f ? 0x7fff : (size << 7) + (8 << 10));
}

/* One half of each word of a panel of fp8, as f16. */
static void widen_panel(Panel *wide, const Panel *panel, PtxType type, int half, int lines,
                        int depth) {
    wide->is_tainted = panel->is_tainted;
    wide->is_negated = false;
    for (int word = 0; word < depth / 2; word++) {
        for (int line = 0; line < TILE; line++) {
            uint32_t pair = line < lines ? panel->words[word][line] >> 16 * half : 0;
            uint32_t bad = panel->is_tainted ? panel->poison[word][line] >> 16 * half : 0;
            wide->words[word][line] = fp8_to_half(type, pair) | fp8_to_half(type, pair >> 8) << 16;
            wide->poison[word][line] = (bad & 0xff) | (bad & 0xff00) << 8;
        }
    }
    panel_unpack(wide, PTX_F16, lines, depth);
}

/* Two chained products from zero, of the terms with k % 4 < 2 and then the rest; C comes last. */
static void multiply_as_halves(Tile *tile, const Product *product, const Panel *a, const Panel *b) {
    Product wide = *product;
    wide.a = wide.b = PTX_F16;
    wide.k /= 2;
    Tile sum = *tile;
    memset(sum.sums, 0, sizeof sum.sums);
    for (int half = 0; half < 2; half++) {
        Panel wide_a, wide_b;
        widen_panel(&wide_a, a, product->a, half, TILE, wide.k);
        widen_panel(&wide_b, b, product->b, half, tile->columns, wide.k);
        tile_multiply(&sum, &wide, &wide_a, &wide_b);
    }
    for (int column = 0; column < tile->columns; column++) {
        for (int row = 0; row < TILE; row++) {
            float total =
                f32_from_bits(sum.sums[column][row]) + f32_from_bits(tile->sums[column][row]);
            sum.sums[column][row] = isnan(total) ? 0x7fffffff : f32_to_bits(total);
        }
    }
    *tile = sum;
}

/* The op's inputs are A's registers, then B's, then C's. */
static void run_mma(Warp *warp, const Op *op, LaneMask mask) {
    const Product *product = op->detail;
    int a_count = fragment_registers(product->a, product->m * product->k);
    int b_count = fragment_registers(product->b, product->n * product->k);
    Panel a, b;
    Tile tile;
    tile.columns = product->n;
    tile.origin = sanitizing(warp) ? poison_origin(warp, op->in, op->in_count, mask) : -1;
    panel_read(&a, warp, op->in, a_count, product->m);
    panel_read(&b, warp, op->in + a_count, b_count, 0);
    panel_unpack(&a, product->a, TILE, product->k);
    panel_unpack(&b, product->b, product->n, product->k);
    tile_read(&tile, warp, op->in + a_count + b_count, product->c, product->m);
    if (product->is_widened)
        multiply_as_halves(&tile, product, &a, &b);
    else
        tile_multiply(&tile, product, &a, &b);
    tile_write(&tile, warp, op->out, product->d, product->m);
}

/* f64 has the same layouts, with an element in place of a word, and plain fused arithmetic. */
static void run_double_mma(Warp *warp, const Op *op, LaneMask mask) {
    const Product *product = op->detail;
    int halves = product->m / 8, a_count = halves * product->k / 4,
        c_first = a_count + product->k / 4;
    int origin = sanitizing(warp) ? poison_origin(warp, op->in, op->in_count, mask) : -1;
    double sums[4][WARP_SIZE];
    LaneMask spoilt[4] = {0};
    for (int n = 0; n < op->out_count; n++) {
        FOR_ALL_LANES (lane) {
            double sum = f64_from_bits(input(warp, op, c_first + n, lane));
            LaneMask bad = sanitizing(warp) ? tainted_lanes(warp, &op->in[c_first + n]) >> lane : 0;
            for (int k = 0; k < product->k; k++) {
                int a = k / 4 * halves + n / 2, b = a_count + k / 4;
                unsigned a_lane = lane / 4 * 4 + (unsigned)k % 4;
                unsigned b_lane = (lane % 4 * 2 + (unsigned)n % 2) * 4 + (unsigned)k % 4;
                sum = fma(f64_from_bits(input(warp, op, a, a_lane)),
                          f64_from_bits(input(warp, op, b, b_lane)), sum);
                if (sanitizing(warp))
                    bad |= tainted_lanes(warp, &op->in[a]) >> a_lane |
                           tainted_lanes(warp, &op->in[b]) >> b_lane;
            }
            sums[n][lane] = sum;
            spoilt[n] |= (bad & 1) << lane;
        }
    }
    for (int n = 0; n < op->out_count; n++) {
        FOR_ALL_LANES (lane) {
            output(warp, op, n, lane, f64_to_bits(sums[n][lane]));
            if (sanitizing(warp))
                set_poison(warp, &op->out[n], lane, -(uint64_t)(spoilt[n] >> lane & 1), origin);
        }
    }
}

void need_aligned(Decoder *decoder) {
    need_one(decoder, "sync");
    need_one(decoder, "aligned");
    decoder->op.gathering = GATHER_ALL;
    decoder->op.spread = SPREAD_BY_HANDLER;
}

static bool has_shape(const Product *product) {
    int depth = product->k * ptx_type_bits(product->a);
    if (product->a == PTX_F64)
        return product->n == 8 &&
               ((product->m == 8 && product->k == 4) ||
                (product->m == 16 && (depth == 256 || depth == 512 || depth == 1024)));
    return product->n == 8 && ((product->m == 16 && (depth == 128 || depth == 256)) ||
                               (product->m == 8 && product->d == PTX_S32 && depth == 128));
}

static void add_fragment(Decoder *decoder, int index, PtxType type, int elements) {
    int count = fragment_registers(type, elements);
    if (index)
        add_inputs(decoder, operand(decoder, index), count, fragment_type(type), PLAIN);
    else
        add_outputs(decoder, operand(decoder, index), count, fragment_type(type), PLAIN);
}

void decode_mma(Decoder *decoder) {
    static const char factors[] = "f16|bf16|tf32|e4m3|e5m2|s8|u8|f64", sums[] = "f16|f32|s32|f64";
    Product *product = NEW(decoder->arena, Product);
    need_aligned(decoder);
    need_shape(decoder, &product->m, &product->n, &product->k);
    need_one(decoder, "row");
    need_one(decoder, "col");
    MmaKind kind = (MmaKind)take_one(decoder, KINDS);
    if (kind != KIND_NONE) {
        decode_narrow_mma(decoder, product, kind);
        return;
    }
    product->d = need_type(decoder, sums);
    product->a = need_type(decoder, factors);
    product->b = need_type(decoder, factors);
    product->c = need_type(decoder, sums);
    check_product(decoder, product);
    if (!has_shape(product))
        decode_fail(decoder, "the emulator does not know this shape for .%s",
                    ptx_type_name(product->a));
    if (product->a == PTX_E4M3 || product->a == PTX_E5M2) {
        need_target(decoder, 89, product->k == 32 && product->d == PTX_F32 ? 84 : 87);
        product->is_widened = decoder->image->model->widens_fp8_mma;
        product->rule = product->is_widened ? decoder->image->model->sum_16_bit : product->rule;
    }
    if (product->m == 16 && (product->a != PTX_F16 || product->k != 8))
        need_target(decoder, 80, 70);
    if (product->a == PTX_F64 && product->m == 16)
        need_target(decoder, 90, 78);
    if (product->a == PTX_F64)
        take(decoder, "rn");
    need_operands(decoder, 4, 4);
    add_fragment(decoder, 0, product->d, product->m * product->n);
    add_fragment(decoder, 1, product->a, product->m * product->k);
    add_fragment(decoder, 2, product->b, product->n * product->k);
    add_fragment(decoder, 3, product->c, product->m * product->n);
    emit(decoder, product->a == PTX_F64 ? run_double_mma : run_mma);
}

/* ---- Matrices of 8 by 8 halves. Each lane of the first 8, 16 or 32 gives the address of a row,
 * and a register holds a matrix's rows one after another, so the plain forms only copy bytes. */

enum { ROW_BYTES = 16 };

static void locate_rows(Warp *warp, const Op *op, int count, bool writes, Places *rows) {
    LaneMask givers = (LaneMask)low_bits(8 * count);
    if (sanitizing(warp))
        require_initialised(warp, op, &op->in[0], givers, "an address");
    locate_lanes(warp, op, givers, (Access){op->space, ROW_BYTES, ROW_BYTES, writes}, 0, rows);
    if (rows->shared != givers)
        fault(warp, op, first_lane(givers & ~rows->shared), CUDA_ERROR_INVALID_ADDRESS_SPACE,
              "a matrix's rows must be in shared memory");
    observe_lanes(warp, op, rows, ROW_BYTES);
}

ALWAYS_INLINE void set_matrix_poison(Warp *warp, const Operand *result, const Lanes *poison,
                                     int origin) {
    LaneMask tainted = 0;
    FOR_ALL_LANES (lane)
        tainted |= poison->at[lane] ? lane_bit[lane] : 0;
    warp->tainted[result->low] = tainted;
    warp->origin[result->low] = origin;
    if (tainted)
        warp->poison[result->low] = *poison;
}

static Lanes matrix_poison(const Warp *warp, const Operand *source) {
    Lanes poison = {{0}};
    FOR_LANES (lane, warp->tainted[source->low])
        poison.at[lane] = warp->poison[source->low].at[lane];
    return poison;
}

ALWAYS_INLINE void gather_rows(Lanes *matrix, const Op *op, uint8_t *const *rows,
                               ptrdiff_t shadow) {
    for (size_t row = 0; row < 8; row++)
        memcpy(&matrix->at[4 * row], rows[row] + shadow, ROW_BYTES);
    if (op->flags & FLAG_TRANS)
        transpose(matrix);
}

VECTORISED_HANDLER(run_ldmatrix) {
    (void)mask;
    Places rows;
    locate_rows(warp, op, op->out_count, false, &rows);
    for (int i = 0; i < op->out_count; i++)
        gather_rows(&warp->registers[op->out[i].low], op, rows.data + 8 * i, 0);
    if (!sanitizing(warp))
        return;
    uint32_t addresses[WARP_SIZE];
    FOR_ALL_LANES (lane)
        addresses[lane] = (uint32_t)rows.address[lane];
    touch_shared_rows(warp, op, plain_touch(warp, TOUCH_READ, WHOLE_WARP), addresses,
                      8 * op->out_count);
    for (int i = 0; i < op->out_count; i++) {
        Lanes poison;
        gather_rows(&poison, op, rows.data + 8 * i, rows.shadow[0]);
        FOR_ALL_LANES (lane)
            poison.at[lane] = ~poison.at[lane];
        set_matrix_poison(warp, &op->out[i], &poison, op_index(warp, op));
    }
}

static void run_stmatrix(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    Places rows;
    locate_rows(warp, op, op->in_count - 1, true, &rows);
    for (int i = 1; i < op->in_count; i++) {
        Lanes both[2] = {warp->registers[op->in[i].low]};
        if (sanitizing(warp))
            both[1] = matrix_poison(warp, &op->in[i]);
        FOR_ALL_LANES (lane)
            both[1].at[lane] = ~both[1].at[lane];
        for (int half = 0; half < 2 && op->flags & FLAG_TRANS; half++)
            transpose(&both[half]);
        for (int row = 0; row < 8; row++) {
            int giver = 8 * (i - 1) + row;
            Place from = {(uint8_t *)both + ROW_BYTES * row, sizeof(Lanes), 0, PTX_LOCAL};
            Place to = {rows.data[giver], rows.shadow[giver], rows.address[giver], PTX_SHARED};
            TouchKind kind = memcmp(to.data, from.data, ROW_BYTES) ? TOUCH_WRITE : TOUCH_REWRITE;
            if (sanitizing(warp))
                touch_shared(warp, op, plain_touch(warp, kind, WHOLE_WARP), to.address, ROW_BYTES);
            copy_bytes(to, &from, ROW_BYTES);
        }
    }
}

static void run_movmatrix(Warp *warp, const Op *op, LaneMask mask) {
    Lanes matrix = warp->registers[op->in[0].low];
    transpose(&matrix);
    warp->registers[op->out[0].low] = matrix;
    if (sanitizing(warp)) {
        Lanes poison = matrix_poison(warp, &op->in[0]);
        transpose(&poison);
        set_matrix_poison(warp, &op->out[0], &poison, poison_origin(warp, op->in, 1, mask));
    }
}

static void need_matrix(Decoder *decoder) {
    need_aligned(decoder);
    need_one(decoder, "m8n8");
    need_type(decoder, "b16");
    take(decoder, "trans");
    need_operands(decoder, 2, 2);
}

/* Returns how many matrices there are. */
static int add_row_address(Decoder *decoder, int index) {
    need_matrix(decoder);
    decoder->op.space =
        add_address(decoder, operand(decoder, index), take_space(decoder, "shared|shared::cta"));
    decoder->in.items[0].steers = false;
    return 1 << need_one(decoder, "x1|x2|x4");
}

void decode_ldmatrix(Decoder *decoder) {
    add_outputs(decoder, operand(decoder, 0), add_row_address(decoder, 1), PTX_B32, PLAIN);
    emit(decoder, run_ldmatrix[host_level()]);
}

void decode_stmatrix(Decoder *decoder) {
    need_target(decoder, 90, 78);
    add_inputs(decoder, operand(decoder, 1), add_row_address(decoder, 0), PTX_B32, PLAIN);
    emit(decoder, run_stmatrix);
}

void decode_movmatrix(Decoder *decoder) {
    need_matrix(decoder);
    add_input(decoder, operand(decoder, 1), PTX_B32, PLAIN);
    add_output(decoder, operand(decoder, 0), PTX_B32, PLAIN);
    emit(decoder, run_movmatrix);
}
