/* wgmma. Each of a warpgroup's four warps works out its own 16 rows when it issues the instruction,
 * and a wait holds a warp until the other three have done the same. To the sanitizer, the reads of
 * shared memory are the work of the warpgroup's commit group, until that is waited for. */
#include "verifier/emulator/isa/shared_matrix.h"

/* The op's inputs. A is a descriptor, or four registers. */
enum { B_DESCRIPTOR, KEEPS_SUMS, A_OPERAND };
enum { A_REGISTERS = 4 };

typedef struct Factor {
    bool is_negated, is_transposed;
} Factor;

typedef struct GroupProduct {
    Product product;
    Factor a, b;
} GroupProduct;

static SharedMatrix read_descriptor(Warp *warp, const Op *op, int index, Factor factor,
                                    Stamp stamp) {
    uint64_t bits = input(warp, op, index, 0);
    FOR_ALL_LANES (lane)
        if (input(warp, op, index, lane) != bits)
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "divergent wgmma: the lanes have different descriptors");
    SharedMatrix matrix = shared_matrix_at(warp->block, bits, stamp);
    matrix.swizzle = (int)(4 - (bits >> 62)) % 4;
    matrix.transposed_bytes = factor.is_transposed ? 2 : 0;
    return matrix;
}

static Warp *warpgroup_of(Warp *warp, const Op *op) {
    int first = warp->index / WARPS_PER_GROUP * WARPS_PER_GROUP;
    if (first + WARPS_PER_GROUP > warp->cluster->warps_per_block)
        fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "divergent wgmma: the warpgroup is not whole");
    return &warp->block->warps[first];
}

static Stamp group_stamp(Warp *warp, const Op *op, uint32_t group) {
    return (Stamp){order_agent(warp, op, &warp->block->wgmma_agents[warp->index / WARPS_PER_GROUP]),
                   group};
}

/* Returns where any poison in it came from. */
static int load_a(Warp *warp, const Op *op, Stamp stamp, Panel *a) {
    const GroupProduct *whole = op->detail;
    bool is_in_registers = op->in_count > A_OPERAND + 1;
    if (sanitizing(warp))
        claim_wgmma_registers(warp, op, op->in + A_OPERAND, is_in_registers ? A_REGISTERS : 0);
    if (is_in_registers) {
        panel_read(a, warp, op->in + A_OPERAND, A_REGISTERS, TILE);
    } else {
        SharedMatrix matrix = read_descriptor(warp, op, A_OPERAND, whole->a, stamp);
        load_shared_panel(warp, op, &matrix, TILE * (uint32_t)(warp - warpgroup_of(warp, op)), TILE,
                          a);
    }
    a->is_negated = whole->a.is_negated;
    panel_unpack(a, whole->product.a, TILE, whole->product.k);
    return is_in_registers && a->is_tainted
               ? poison_origin(warp, op->in + A_OPERAND, A_REGISTERS, ALL_LANES)
               : op_index(warp, op);
}

static void run_product(Warp *warp, const Op *op, LaneMask mask) {
    const GroupProduct *whole = op->detail;
    const Product *product = &whole->product;
    Stamp stamp = group_stamp(warp, op, warp->wgmma_committed + 1);
    SharedMatrix matrix = read_descriptor(warp, op, B_DESCRIPTOR, whole->b, stamp);
    Panel a, b;
    int origin = load_a(warp, op, stamp, &a);
    for (int first = 0; first < product->n; first += TILE) {
        const Operand *sums = op->out + fragment_registers(product->d, TILE * first);
        Tile tile;
        tile.columns = product->n - first < TILE ? product->n - first : TILE;
        tile.origin = origin;
        load_shared_panel(warp, op, &matrix, (uint32_t)first, (uint32_t)tile.columns, &b);
        b.is_negated = whole->b.is_negated;
        panel_unpack(&b, product->b, tile.columns, product->k);
        if (input(warp, op, KEEPS_SUMS, 0))
            tile_read(&tile, warp, sums, product->d, TILE);
        else
            tile = (Tile){.columns = tile.columns, .origin = origin};
        if (sanitizing(warp) && !a.is_tainted && !b.is_tainted)
            tile.origin = poison_origin(warp, sums,
                                        fragment_registers(product->d, TILE * tile.columns), mask);
        tile_multiply(&tile, product, &a, &b);
        tile_write(&tile, warp, sums, product->d, TILE);
    }
}

static void run_fence(Warp *warp, const Op *op, LaneMask mask) {
    (void)op, (void)mask;
    warp->wgmma_fences++;
    warp->wgmma_is_fenced = true;
}

static void run_commit(Warp *warp, const Op *op, LaneMask mask) {
    (void)op, (void)mask;
    warp->wgmma_committed++;
    warp->wgmma_is_fenced = false;
    warp->cluster->moved = true;
}

static void run_wait(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    int64_t group = warp->wgmma_committed - op->offsets[0];
    const Warp *members = warpgroup_of(warp, op);
    for (int i = 0; i < WARPS_PER_GROUP; i++) {
        if (members[i].wgmma_committed < group) {
            warp_retry(warp, op);
            return;
        }
    }
    if (sanitizing(warp) && group > warp->wgmma_completed) {
        warp->wgmma_completed = (uint32_t)group;
        clock_advance(warp->cluster, &warp->clock, group_stamp(warp, op, (uint32_t)group));
    }
}

/* ---- Decoding */

static bool need_choice(Decoder *decoder, int index, int64_t plain, int64_t other) {
    int64_t value = need_integer(decoder, operand(decoder, index));
    if (value != plain && value != other)
        decode_fail(decoder, "operand %d must be %d or %d", index + 1, (int)plain, (int)other);
    return value == other;
}

static void take_factor_options(Decoder *decoder, GroupProduct *whole, bool a_is_in_registers) {
    int next = 4;
    if (whole->product.d != PTX_S32) {
        whole->a.is_negated = need_choice(decoder, next++, 1, -1);
        whole->b.is_negated = need_choice(decoder, next++, 1, -1);
    }
    if (ptx_type_bits(whole->product.a) == 16) {
        whole->a.is_transposed = !a_is_in_registers && need_choice(decoder, next++, 0, 1);
        whole->b.is_transposed = need_choice(decoder, next++, 0, 1);
    }
    need_operands(decoder, next, next);
}

static void decode_product(Decoder *decoder) {
    static const char factors[] = "f16|bf16|tf32|e4m3|e5m2|s8|u8";
    GroupProduct *whole = NEW(decoder->arena, GroupProduct);
    Product *product = &whole->product;
    need_shape(decoder, &product->m, &product->n, &product->k);
    product->c = product->d = need_type(decoder, "f16|f32|s32");
    product->a = need_type(decoder, factors);
    product->b = need_type(decoder, factors);
    check_product(decoder, product);
    if (product->m != 64 || product->n % (product->d == PTX_S32 && product->n > 32 ? 16 : 8) ||
        product->n > 256 || product->k * ptx_type_bits(product->a) != 256)
        decode_fail(decoder, "there is no such shape for .%s", ptx_type_name(product->a));

    bool a_is_in_registers = operand(decoder, 1)->kind == PTX_VECTOR;
    take_factor_options(decoder, whole, a_is_in_registers);
    add_input(decoder, operand(decoder, 2), PTX_B64, STEERS);
    add_input(decoder, operand(decoder, 3), PTX_PRED, STEERS);
    if (a_is_in_registers)
        add_inputs(decoder, operand(decoder, 1), A_REGISTERS, PTX_B32, PLAIN);
    else
        add_input(decoder, operand(decoder, 1), PTX_B64, STEERS);
    add_outputs(decoder, operand(decoder, 0), fragment_registers(product->d, TILE * product->n),
                PTX_B32, PLAIN);
    decoder->op.is_wgmma = true;
    decoder->op.space = PTX_SHARED;
    emit(decoder, run_product);
}

void decode_wgmma(Decoder *decoder) {
    enum { PRODUCT, FENCE, COMMIT, WAIT };
    if (decoder->image->target != 90 || !decoder->image->suffix)
        decode_fail(decoder, "this needs .target sm_90a");
    decoder->program->uses_wgmma = true;
    need_aligned(decoder);
    int action = need_one(decoder, "mma_async|fence|commit_group|wait_group");
    if (action == PRODUCT) {
        decode_product(decoder);
        return;
    }
    need_operands(decoder, action == WAIT, action == WAIT);
    decoder->op.offsets[0] =
        action == WAIT ? need_integer(decoder, operand(decoder, 0)) & INT32_MAX : 0;
    emit(decoder, action == FENCE ? run_fence : action == COMMIT ? run_commit : run_wait);
}
