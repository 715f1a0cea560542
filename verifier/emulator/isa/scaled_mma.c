/* sm_120's mma.sync with a .kind: factors of 8, 6 and 4 bits, with block scales or without. The
 * fragments are those of any other mma that is 256 bits deep. */
#include "verifier/emulator/isa/tensor_core.h"

/* The op's inputs. Each factor's scales are a register, and selectors of its byte and its lanes. */
enum { A_FRAGMENT, B_FRAGMENT = 4, A_SCALES = 6, B_SCALES = 9, C_FRAGMENT = 12 };
enum { SCALE_WORD, BYTE_SELECTOR, LANE_SELECTOR };

typedef struct NarrowProduct {
    Product product;
    PtxType a, b; /* as they are written */
} NarrowProduct;

/* A quad holds the scales of its own line. For A, the second lane of a pair has the row 8 below. */
static void read_scales(Warp *warp, const Op *op, int first, int lines, Panel *panel) {
    const Product *product = op->detail;
    uint64_t byte = input(warp, op, first + BYTE_SELECTOR, 0);
    uint64_t selected = input(warp, op, first + LANE_SELECTOR, 0) * (unsigned)(lines / 8);
    if (byte > 3 || byte % (unsigned)product->scale_count || selected > 3)
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a selector of scales is out of range");
    for (int line = 0; line < lines; line++) {
        unsigned lane = (unsigned)(line % 8 * 4 + line / 8) + (unsigned)selected;
        uint64_t poison = sanitizing(warp) ? poison_of(warp, &op->in[first + SCALE_WORD], lane) : 0;
        panel_scale(panel, product, line,
                    (uint32_t)(input(warp, op, first + SCALE_WORD, lane) >> 8 * byte),
                    (uint32_t)(poison >> 8 * byte));
    }
}

static void run_narrow_mma(Warp *warp, const Op *op, LaneMask mask) {
    const NarrowProduct *whole = op->detail;
    const Product *product = &whole->product;
    Panel a, b;
    Tile tile;
    tile.columns = product->n;
    tile.origin = sanitizing(warp) ? poison_origin(warp, op->in, op->in_count, mask) : -1;
    panel_read(&a, warp, op->in + A_FRAGMENT, B_FRAGMENT - A_FRAGMENT, TILE);
    panel_read(&b, warp, op->in + B_FRAGMENT, A_SCALES - B_FRAGMENT, 0);
    if (product->a != PTX_E2M1) {
        panel_widen_to_fp8(&a, whole->a, TILE);
        panel_widen_to_fp8(&b, whole->b, product->n);
    }
    panel_unpack(&a, product->a, TILE, product->k);
    panel_unpack(&b, product->b, product->n, product->k);
    if (product->scale_count) {
        read_scales(warp, op, A_SCALES, TILE, &a);
        read_scales(warp, op, B_SCALES, product->n, &b);
    }
    tile_read(&tile, warp, op->in + C_FRAGMENT, product->c, TILE);
    tile_multiply(&tile, product, &a, &b);
    tile_write(&tile, warp, op->out, product->d, TILE);
}

static void take_types(Decoder *decoder, NarrowProduct *whole, MmaKind kind) {
    Product *product = &whole->product;
    bool is_packed = kind >= KIND_MXF4;
    const char *factors = is_packed ? "e2m1" : "e4m3|e5m2|e3m2|e2m3|e2m1";
    product->scale_count =
        take_scale_count(decoder, kind, "scale_vec::1X|scale_vec::2X|scale_vec::4X");
    product->d = need_type(decoder, product->scale_count ? "f32" : "f32|f16");
    whole->a = need_type(decoder, factors);
    whole->b = need_type(decoder, factors);
    product->c = need_type(decoder, ptx_type_name(product->d));
    product->a = is_packed ? PTX_E2M1 : fp8_type(whole->a);
    product->b = is_packed ? PTX_E2M1 : fp8_type(whole->b);
    if (product->scale_count)
        product->scale_type = need_type(decoder, product->scale_count == 4 ? "ue4m3" : "ue8m0");
    product->rule = decoder->image->model->sum_fp8;
}

void decode_narrow_mma(Decoder *decoder, const Product *shape, MmaKind kind) {
    NarrowProduct *whole = NEW(decoder->arena, NarrowProduct);
    Product *product = &whole->product;
    *product = *shape;
    need_family(decoder, 120, 87);
    if (kind < KIND_F8F6F4)
        decode_fail(decoder, "only tcgen05.mma has this kind");
    take_types(decoder, whole, kind);
    if (product->m != TILE || product->n != 8 || product->k * ptx_type_bits(product->a) != 256)
        decode_fail(decoder, "there is no such shape for this kind");
    need_operands(decoder, product->scale_count ? 8 : 4, product->scale_count ? 8 : 4);
    add_inputs(decoder, operand(decoder, 1), B_FRAGMENT - A_FRAGMENT, PTX_B32, PLAIN);
    add_inputs(decoder, operand(decoder, 2), A_SCALES - B_FRAGMENT, PTX_B32, PLAIN);
    for (int at = 4; at < operand_count(decoder); at += 2) {
        add_input(decoder, operand(decoder, at), PTX_B32, PLAIN);
        add_inputs(decoder, operand(decoder, at + 1), 2, PTX_U16, STEERS);
    }
    while (decoder->in.count < C_FRAGMENT)
        push_input(decoder, (Operand){.bits = 32});
    int sums = fragment_registers(product->d, TILE * product->n);
    add_inputs(decoder, operand(decoder, 3), sums, PTX_B32, PLAIN);
    add_outputs(decoder, operand(decoder, 0), sums, PTX_B32, PLAIN);
    decoder->op.detail = whole;
    emit(decoder, run_narrow_mma);
}
