/* wmma. The ISA leaves the layout of its fragments open, and the emulator's is unlike hardware's,
 * so code that peeks inside one fails here. A factor's words are dealt out to the lanes, line after
 * line, and again if the fragment has registers to spare. A sum's elements are dealt out row after
 * row, whatever their type, so that a fragment can be converted element by element. */
#include "verifier/emulator/isa/tensor_core.h"

#include "verifier/emulator/isa/reals.h"

#include <math.h>

typedef enum Matrix { MATRIX_A, MATRIX_B, MATRIX_SUMS } Matrix;

/* A line is a row of A or of the sums, or a column of B. */
typedef struct Fragment {
    Matrix matrix;
    PtxType type;
    int bits, lines, line_length, registers;
    bool lines_are_contiguous; /* in memory */
} Fragment;

typedef struct Holder {
    int index, shift; /* a register, and a bit offset in it */
    unsigned lane;
} Holder;

static Fragment describe_fragment(Matrix matrix, PtxType type, const Product *shape) {
    Fragment fragment = {matrix,
                         type,
                         ptx_type_bits(type),
                         matrix == MATRIX_B ? shape->n : shape->m,
                         matrix == MATRIX_SUMS ? shape->n : shape->k,
                         0,
                         false};
    fragment.registers = matrix != MATRIX_SUMS && type == PTX_F16
                             ? 8
                             : fragment_registers(type, fragment.lines * fragment.line_length);
    return fragment;
}

/* Elements past the matrix's count are the copies. */
ALWAYS_INLINE Holder holder_of(const Fragment *fragment, int element) {
    int bits = fragment->bits, packing = (bits < 32) + (bits < 16), in_word = (1 << packing) - 1;
    if (fragment->matrix == MATRIX_SUMS)
        return (Holder){element / WARP_SIZE >> packing, (element / WARP_SIZE & in_word) * bits,
                        (unsigned)element % WARP_SIZE};
    return (Holder){(element >> packing) / WARP_SIZE, (element & in_word) * bits,
                    (unsigned)(element >> packing) % WARP_SIZE};
}

typedef struct Element {
    uint64_t bits, poison;
} Element;

ALWAYS_INLINE Element get(const Warp *warp, const Operand *registers, const Fragment *fragment,
                          int element) {
    Holder holder = holder_of(fragment, element);
    uint64_t mask = low_bits(fragment->bits);
    const Operand *source = &registers[holder.index];
    bool is_tainted = sanitizing(warp) && tainted_lanes(warp, source);
    return (Element){read_lane(warp->registers, source, holder.lane) >> holder.shift & mask,
                     is_tainted ? poison_of(warp, source, holder.lane) >> holder.shift & mask : 0};
}

/* A register's elements are put in order, from its lowest. */
ALWAYS_INLINE void put(Warp *warp, const Op *op, const Fragment *fragment, int element,
                       Element value, int origin) {
    Holder holder = holder_of(fragment, element);
    const Operand *result = &op->out[holder.index];
    uint64_t below = low_bits(holder.shift);
    write_lane(warp->registers, result, holder.lane,
               (read_lane(warp->registers, result, holder.lane) & below) | value.bits
                                                                               << holder.shift);
    if (sanitizing(warp) && (value.poison || tainted_lanes(warp, result)))
        set_poison(warp, result, holder.lane,
                   (poison_of(warp, result, holder.lane) & below) | value.poison << holder.shift,
                   origin);
}

/* ---- Loads and stores. The op's inputs are the address, the stride, and what is stored. */

typedef struct Array {
    uint64_t address, pitch;
} Array;

static Array need_array(Warp *warp, const Op *op) {
    const Fragment *fragment = op->detail;
    Array array = {address_of(warp, op, 0, 0), input(warp, op, 1, 0) * (uint64_t)op->bytes};
    FOR_ALL_LANES (lane)
        if (input(warp, op, 0, lane) != input(warp, op, 0, 0) ||
            input(warp, op, 1, lane) != input(warp, op, 1, 0))
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "divergent wmma: the lanes have different addresses or strides");
    int run =
        op->bytes * (fragment->lines_are_contiguous ? fragment->line_length : fragment->lines);
    uint64_t alignment = run < 16 ? (uint64_t)run : 16;
    if ((array.address | array.pitch) % alignment)
        fault(warp, op, 0, CUDA_ERROR_MISALIGNED_ADDRESS,
              "misaligned: a matrix at 0x%llx with a pitch of %llu bytes, which must be multiples "
              "of %d",
              (unsigned long long)array.address, (unsigned long long)array.pitch, (int)alignment);
    return array;
}

/* A matrix in memory, by the runs of elements that lie side by side there. */
typedef struct Runs {
    Place starts[WARP_SIZE];
    int count, length;
} Runs;

/* Counts the accesses that ptxas makes of it, as its machine code for sm_80 shows them. Each quad
 * of lanes takes one line, and each lane a word of a factor or two sums. That is a single access if
 * they lie in one run, or have 16 bits and so can be transposed afterwards. */
static void observe_matrix(Warp *warp, const Op *op, const Runs *runs) {
    const Fragment *fragment = op->detail;
    int share = fragment->matrix == MATRIX_SUMS ? 2 : op->bytes < 4 ? 4 / op->bytes : 1;
    bool by_runs = fragment->lines_are_contiguous || op->bytes == 2;
    int lines = by_runs ? runs->count : runs->length, length = by_runs ? runs->length : runs->count;
    Places places = {.shared = runs->starts[0].space == PTX_SHARED ? ALL_LANES : 0,
                     .global = runs->starts[0].space == PTX_GLOBAL ? ALL_LANES : 0};
    for (int first = 0; first < lines * length; first += WARP_SIZE * share) {
        for (int part = 0; part < (by_runs ? 1 : share); part++) {
            FOR_ALL_LANES (lane) {
                int line = first / 8 / length * 8 + (int)lane / 4;
                int along = first / 8 % length + (int)lane % 4 * share + part;
                places.address[lane] = runs->starts[by_runs ? line : along].address +
                                       (uint64_t)((by_runs ? along : line) * op->bytes);
            }
            observe_lanes(warp, op, &places, by_runs ? share * op->bytes : op->bytes);
        }
    }
}

static void claim_runs(Warp *warp, const Op *op, bool writes, Runs *runs) {
    const Fragment *fragment = op->detail;
    Array array = need_array(warp, op);
    runs->count = fragment->lines_are_contiguous ? fragment->lines : fragment->line_length;
    runs->length = fragment->lines * fragment->line_length / runs->count;
    Access access = {op->space, runs->length * op->bytes, op->bytes, writes};
    Touch touch = plain_touch(warp, writes ? TOUCH_WRITE : TOUCH_READ, WHOLE_WARP);
    for (int i = 0; i < runs->count; i++) {
        Place start = runs->starts[i] =
            locate(warp, op, 0, access, array.address + (uint64_t)i * array.pitch);
        if (sanitizing(warp) && start.space == PTX_SHARED)
            touch_shared(warp, op, touch, start.address, access.bytes);
    }
    if (warp->cluster->costs)
        observe_matrix(warp, op, runs);
}

/* Every extent is a power of two. */
ALWAYS_INLINE Place place_of(const Op *op, const Runs *runs, int element) {
    const Fragment *fragment = op->detail;
    int line = element >> __builtin_ctz((unsigned)fragment->line_length) & (fragment->lines - 1);
    int along = element & (fragment->line_length - 1);
    Place place = runs->starts[fragment->lines_are_contiguous ? line : along];
    place.data += (ptrdiff_t)(fragment->lines_are_contiguous ? along : line) * op->bytes;
    return place;
}

static int elements_held(const Op *op) {
    const Fragment *fragment = op->detail;
    return fragment->registers * WARP_SIZE * (op->bytes < 4 ? 4 / op->bytes : 1);
}

static void run_load(Warp *warp, const Op *op, LaneMask mask) {
    (void)mask;
    Runs runs;
    claim_runs(warp, op, false, &runs);
    for (int element = 0, count = elements_held(op); element < count; element++) {
        Place place = place_of(op, &runs, element);
        Element value = {peek(place.data, op->bytes),
                         peek_poison(place.data, place.shadow, op->bytes)};
        put(warp, op, op->detail, element, value, op_index(warp, op));
    }
}

static void run_store(Warp *warp, const Op *op, LaneMask mask) {
    Runs runs;
    claim_runs(warp, op, true, &runs);
    for (int element = 0, count = elements_held(op); element < count; element++) {
        Place place = place_of(op, &runs, element);
        Element value = get(warp, op->in + 2, op->detail, element);
        if (value.poison && place.space == PTX_GLOBAL)
            require_initialised(warp, op, &op->in[2 + holder_of(op->detail, element).index], mask,
                                "a store to global memory");
        poke(place.data, op->bytes, value.bits);
        if (place.shadow)
            poke(place.data + place.shadow, op->bytes, ~value.poison);
    }
}

/* ---- Products. The op's inputs are A's registers, then B's, then C's. */

typedef struct Factors {
    Fragment a, b, c, d;
    const Operand *a_registers, *b_registers, *c_registers;
} Factors;

static void fill_panel(Panel *panel, const Warp *warp, const Operand *registers,
                       const Fragment *fragment, int first) {
    memset(panel, 0, sizeof *panel);
    Fragment in_words = *fragment;
    in_words.bits = 32;
    int length = fragment->line_length * fragment->bits / 32;
    for (int line = 0; line < TILE && first + line < fragment->lines; line++) {
        for (int word = 0; word < length; word++) {
            Element value = get(warp, registers, &in_words, (first + line) * length + word);
            panel->words[word][line] = (uint32_t)value.bits;
            panel->poison[word][line] = (uint32_t)value.poison;
            panel->is_tainted |= value.poison != 0;
        }
    }
    panel_unpack(panel, fragment->type, TILE, fragment->line_length);
}

static void multiply_tile(const Warp *warp, const Product *product, const Factors *factors, int top,
                          int left, Element *results) {
    int rows = product->m < TILE ? product->m : TILE;
    Tile tile = {.columns = product->n < TILE ? product->n : TILE};
    Panel a, b;
    fill_panel(&a, warp, factors->a_registers, &factors->a, top);
    fill_panel(&b, warp, factors->b_registers, &factors->b, left);
    for (int i = 0; i < rows * tile.columns; i++) {
        int row = i / tile.columns, column = i % tile.columns;
        Element sum =
            get(warp, factors->c_registers, &factors->c, (top + row) * product->n + left + column);
        tile.sums[column][row] = product->c == PTX_F16
                                     ? f32_to_bits((float)real_decode(PTX_F16, sum.bits))
                                     : (uint32_t)sum.bits;
        tile.tainted_rows[column] |= (uint32_t)(sum.poison != 0) << row;
    }
    tile_multiply(&tile, product, &a, &b);
    for (int i = 0; i < rows * tile.columns; i++) {
        int row = i / tile.columns, column = i % tile.columns;
        uint32_t sum = tile.sums[column][row];
        results[(top + row) * product->n + left + column] = (Element){
            product->d == PTX_F16 ? real_encode(PTX_F16, f32_from_bits(sum), 0) : sum,
            tile.tainted_rows[column] >> row & 1 ? low_bits(ptx_type_bits(product->d)) : 0};
    }
}

static Element multiply_doubles(const Warp *warp, const Product *product, const Factors *factors,
                                int element) {
    Element sum = get(warp, factors->c_registers, &factors->c, element);
    for (int k = 0; k < product->k; k++) {
        Element a =
            get(warp, factors->a_registers, &factors->a, element / product->n * product->k + k);
        Element b =
            get(warp, factors->b_registers, &factors->b, element % product->n * product->k + k);
        sum.bits =
            f64_to_bits(fma(f64_from_bits(a.bits), f64_from_bits(b.bits), f64_from_bits(sum.bits)));
        sum.poison = sum.poison | a.poison | b.poison ? UINT64_MAX : 0;
    }
    return sum;
}

static Factors describe_factors(const Product *product) {
    return (Factors){.a = describe_fragment(MATRIX_A, product->a, product),
                     .b = describe_fragment(MATRIX_B, product->b, product),
                     .c = describe_fragment(MATRIX_SUMS, product->c, product),
                     .d = describe_fragment(MATRIX_SUMS, product->d, product)};
}

static void run_product(Warp *warp, const Op *op, LaneMask mask) {
    const Product *product = op->detail;
    Factors factors = describe_factors(product);
    factors.a_registers = op->in;
    factors.b_registers = factors.a_registers + factors.a.registers;
    factors.c_registers = factors.b_registers + factors.b.registers;
    int origin = sanitizing(warp) ? poison_origin(warp, op->in, op->in_count, mask) : -1;
    Element results[TILE * TILE] = {{0}};
    if (product->a == PTX_F64)
        for (int element = 0; element < product->m * product->n; element++)
            results[element] = multiply_doubles(warp, product, &factors, element);
    else
        for (int top = 0; top < product->m; top += TILE)
            for (int left = 0; left < product->n; left += TILE)
                multiply_tile(warp, product, &factors, top, left, results);
    for (int element = 0; element < product->m * product->n; element++)
        put(warp, op, &factors.d, element, results[element], origin);
}

/* ---- Decoding */

#define FACTOR_TYPES "f16|bf16|tf32|s8|u8|f64"
#define SUM_TYPES "f16|f32|s32|f64"

static void check_shape(Decoder *decoder, const Product *shape, PtxType type, bool is_factor) {
    bool is_double = shape->m == 8 && shape->n == 8 && shape->k == 4;
    bool is_shallow = shape->m == 16 && shape->n == 16 && shape->k == 8;
    bool is_deep = shape->m * shape->n == 256 && shape->m >= 8 && shape->n >= 8 && shape->k == 16;
    if (type == PTX_F64    ? !is_double
        : type == PTX_TF32 ? !is_shallow
                           : !is_deep && (is_factor || !is_shallow))
        decode_fail(decoder, "the emulator does not know this shape for .%s", ptx_type_name(type));
}

static void decode_move(Decoder *decoder, const Product *shape, bool is_store) {
    Matrix matrix = is_store ? MATRIX_SUMS : (Matrix)need_one(decoder, "a|b|c");
    if (is_store)
        need_one(decoder, "d");
    PtxType type = need_type(decoder, matrix == MATRIX_SUMS ? SUM_TYPES : FACTOR_TYPES);
    check_shape(decoder, shape, type, matrix != MATRIX_SUMS);
    Fragment *fragment = NEW(decoder->arena, Fragment);
    *fragment = describe_fragment(matrix, type, shape);
    fragment->lines_are_contiguous = need_one(decoder, "row|col") == (matrix == MATRIX_B);
    need_operands(decoder, 2, 3);
    decoder->op.detail = fragment;
    decoder->op.bytes = ptx_type_bits(type) / 8;
    decoder->op.space = add_address(decoder, operand(decoder, !is_store),
                                    take_space(decoder, "global|shared|shared::cta"));
    PtxOperand dense = {.kind = PTX_INTEGER};
    dense.integer = fragment->lines_are_contiguous ? fragment->line_length : fragment->lines;
    add_input(decoder, operand_count(decoder) == 3 ? operand(decoder, 2) : &dense, PTX_S32, STEERS);
    (is_store ? add_inputs : add_outputs)(decoder, operand(decoder, is_store), fragment->registers,
                                          fragment_type(type), PLAIN);
    emit(decoder, is_store ? run_store : run_load);
}

static void decode_product(Decoder *decoder, Product *product) {
    need_one(decoder, "row|col");
    need_one(decoder, "row|col");
    bool names_factors = ptx_instruction_type(decoder->instruction, 2) != PTX_NO_TYPE;
    product->d = need_type(decoder, SUM_TYPES);
    product->a = names_factors ? need_type(decoder, FACTOR_TYPES) : PTX_F16;
    product->b = names_factors ? need_type(decoder, FACTOR_TYPES) : PTX_F16;
    product->c = need_type(decoder, SUM_TYPES);
    check_shape(decoder, product, product->a, true);
    check_product(decoder, product);
    if (product->a == PTX_F64)
        take(decoder, "rn");
    need_operands(decoder, 4, 4);
    Factors factors = describe_factors(product);
    add_outputs(decoder, operand(decoder, 0), factors.d.registers, fragment_type(product->d),
                PLAIN);
    add_inputs(decoder, operand(decoder, 1), factors.a.registers, fragment_type(product->a), PLAIN);
    add_inputs(decoder, operand(decoder, 2), factors.b.registers, fragment_type(product->b), PLAIN);
    add_inputs(decoder, operand(decoder, 3), factors.c.registers, fragment_type(product->c), PLAIN);
    emit(decoder, run_product);
}

void decode_wmma(Decoder *decoder) {
    enum { LOAD, STORE, PRODUCT };
    Product *product = NEW(decoder->arena, Product);
    need_aligned(decoder);
    need_shape(decoder, &product->m, &product->n, &product->k);
    int action = need_one(decoder, "load|store|mma");
    if (action == PRODUCT)
        decode_product(decoder, product);
    else
        decode_move(decoder, product, action == STORE);
}
