/* Lowers scans.
 *
 * The bits of the scanned axis fall into levels, from the lowest: runs of them that number
 * registers, or neighbouring lanes, and last those that number warps. With
 *
 *     i0 i1 in registers,  i2 to i6 in lanes,  i7 i8 in registers,  i9 to i11 in warps
 *
 * each level scans the totals of the one below, and hands its own totals up. On the way back, each
 * puts what came before it in front of its own results. */
#include "generator/codegen/lowerer.h"

/* The map h -> a * h + b of a linear scan. Other scans use only `b`. The identity has neither.
 */
typedef struct Term {
    Value *a, *b;
} Term;

typedef struct Scanner {
    Lowerer *lowerer;
    Graph *graph;
    const Value *op;
    Bits bits; /* of the axis */
} Scanner;

static Term identity(const Scanner *scanner) {
    ScalarType type = scanner->op->type;
    if (scanner->op->count == 1)
        return (Term){NULL, identity_of(scanner->graph, scanner->op->reducer->operation, type)};
    Value *one = integer(scanner->graph, type, 1);
    return (Term){one, integer(scanner->graph, type, 0)};
}

static Term combine(const Scanner *scanner, Term earlier, Term later) {
    Graph *graph = scanner->graph;
    if (!earlier.b || !later.b)
        return earlier.b ? earlier : later;
    if (!later.a)
        return (Term){NULL, binary(graph, scanner->op->reducer->operation, earlier.b, later.b)};
    Value *b = type_is_float(later.b->type)
                   ? ternary(graph, OP_FMA, later.a, earlier.b, later.b)
                   : binary(graph, OP_ADD, binary(graph, OP_MUL, later.a, earlier.b), later.b);
    return (Term){binary(graph, OP_MUL, later.a, earlier.a), b};
}

static Term choose(const Scanner *scanner, Value *condition, Term first, Term second) {
    Value *b = where(scanner->graph, condition, first.b, second.b);
    return (Term){first.a ? where(scanner->graph, condition, first.a, second.a) : NULL, b};
}

static Term shuffled(const Scanner *scanner, Shuffle mode, Term term, Value *lane) {
    Value *b = emit_shuffle(scanner->lowerer, mode, term.b, lane);
    return (Term){term.a ? emit_shuffle(scanner->lowerer, mode, term.a, lane) : NULL, b};
}

static void scan_level(const Scanner *scanner, int first, Term *terms, uint32_t count,
                       bool inclusive);

static void scan_registers(const Scanner *scanner, int next, uint32_t length, Term *terms,
                           uint32_t count, bool inclusive) {
    Term *before = NEW_ARRAY(scanner->graph->arena, Term, count / length);
    for (uint32_t i = 0; i < count; i++) {
        terms[i] = i % length ? combine(scanner, terms[i - 1], terms[i]) : terms[i];
        before[i / length] = terms[i];
    }
    scan_level(scanner, next, before, count / length, false);
    for (uint32_t i = count; i--;) {
        Term own = inclusive ? terms[i] : i % length ? terms[i - 1] : (Term){0};
        terms[i] = combine(scanner, before[i / length], own);
    }
}

/* The lanes' bits are `width` from `lowest` up. */
static void scan_lanes(const Scanner *scanner, int next, int lowest, int width, Term *terms,
                       uint32_t count, bool inclusive) {
    Graph *graph = scanner->graph;
    int64_t mask = (((int64_t)1 << width) - 1) << lowest;
    Value *own = with_integer(graph, OP_AND, scanner->lowerer->thread, mask);
    for (int step = 0; step < width; step++) {
        Value *distance = integer(graph, TYPE_I32, 1 << (lowest + step));
        Value *has_earlier = binary(graph, OP_LE, distance, own);
        for (uint32_t i = 0; i < count; i++) {
            Term earlier = shuffled(scanner, SHUFFLE_UP, terms[i], distance);
            terms[i] = choose(scanner, has_earlier, combine(scanner, earlier, terms[i]), terms[i]);
        }
    }
    Term *before = NEW_ARRAY(graph->arena, Term, count);
    Value *last = width == LANE_BITS ? integer(graph, TYPE_I32, mask)
                                     : with_integer(graph, OP_OR, scanner->lowerer->thread, mask);
    for (uint32_t i = 0; i < count; i++)
        before[i] = shuffled(scanner, SHUFFLE_INDEX, terms[i], last);
    scan_level(scanner, next, before, count, false);
    Value *one = integer(graph, TYPE_I32, 1 << lowest),
          *has_earlier = binary(graph, OP_LE, one, own);
    for (uint32_t i = 0; i < count; i++) {
        Term term = inclusive ? terms[i] : shuffled(scanner, SHUFFLE_UP, terms[i], one);
        Term both = combine(scanner, before[i], term);
        terms[i] = inclusive ? both
                             : choose(scanner, has_earlier, both,
                                      before[i].b ? before[i] : identity(scanner));
    }
}

/* ---- Across warps ---- */

/* Where the warps' totals lie in the buffer: side by side, in a row for each of the other threads,
 * and then for each term's `b` and `a`. */
typedef struct Totals {
    int warps;
    Value *row, *warp;
    int64_t pitch; /* from one term's rows to the next's */
} Totals;

static Totals find_totals(const Scanner *scanner, int first) {
    Lowerer *lowerer = scanner->lowerer;
    const Value *op = scanner->op;
    Totals totals = {1 << (scanner->bits.count - first), .pitch = type_bytes(op->type)};
    totals.pitch *= totals.warps;
    uint32_t rows[MAX_THREAD_BITS] = {0}, warps[MAX_THREAD_BITS] = {0};
    for (int i = 0; i < MAX_THREAD_BITS; i++) {
        Bit bit = op->layout->thread[i];
        if (bit_is_in(bit, op->axes & ~op->reducer->axes)) {
            rows[i] = (uint32_t)totals.pitch;
            totals.pitch *= 2;
        } else if (i >= LANE_BITS && bit_is_in(bit, op->reducer->axes)) {
            warps[i] = 1U << (bit_index(bit) - first);
        }
    }
    totals.row = binary(scanner->graph, OP_ADD, buffer_address(lowerer, op->buffer),
                        map_thread_bits(lowerer, lowerer->thread, rows));
    totals.warp = map_thread_bits(lowerer, lowerer->thread, warps);
    return totals;
}

static void scan_warps(const Scanner *scanner, int first, Term *terms, uint32_t count,
                       bool inclusive) {
    Lowerer *lowerer = scanner->lowerer;
    Graph *graph = scanner->graph;
    const Value *op = scanner->op;
    Totals totals = find_totals(scanner, first);
    unsigned lanes = layout_thread_mask(op->layout, op->reducer->axes) % (1U << LANE_BITS);
    Value *writes = binary(graph, OP_AND, is_first_copy(lowerer, op->layout, op->axes),
                           thread_bits_clear(lowerer, lanes));
    Value *own = binary(graph, OP_ADD, totals.row,
                        with_integer(graph, OP_MUL, totals.warp, type_bytes(op->type)));
    for (int64_t i = 0; i < (int64_t)count * op->count; i++)
        emit_shared_store(lowerer, own, i * totals.pitch,
                          i % op->count ? terms[i / op->count].a : terms[i / op->count].b, writes);
    emit_barrier(lowerer);
    for (int64_t i = 0; i < count; i++) {
        Value *parts[2][1 << (MAX_THREAD_BITS - LANE_BITS)] = {{0}};
        for (int part = 0; part < op->count; part++)
            emit_shared_loads(lowerer, totals.row, (i * op->count + part) * totals.pitch, op->type,
                              totals.warps, parts[part]);
        Term before = identity(scanner);
        for (int warp = 0; warp + 1 < totals.warps; warp++) {
            Term total = {parts[1][warp], parts[0][warp]};
            Value *is_earlier = binary(graph, OP_LT, integer(graph, TYPE_I32, warp), totals.warp);
            before =
                choose(scanner, is_earlier, warp ? combine(scanner, before, total) : total, before);
        }
        terms[i] = combine(scanner, before, inclusive ? terms[i] : (Term){0});
    }
}

/* ---- Any level ---- */

/* Scans along the axis's bits from `first` up, which are the low bits of a term's number where they
 * are in registers. */
static void scan_level(const Scanner *scanner, int first, Term *terms, uint32_t count,
                       bool inclusive) {
    const Bits *bits = &scanner->bits;
    if (first == bits->count) {
        memset(terms, 0, sizeof *terms * count);
        return;
    }
    int lowest = layout_find(scanner->op->layout, bits->items[first]), width = 1;
    while (first + width < bits->count && (lowest < 0 || lowest + width < LANE_BITS) &&
           layout_find(scanner->op->layout, bits->items[first + width]) ==
               (lowest < 0 ? -1 : lowest + width))
        width++;
    if (lowest < 0)
        scan_registers(scanner, first + width, 1U << width, terms, count, inclusive);
    else if (lowest < LANE_BITS)
        scan_lanes(scanner, first + width, lowest, width, terms, count, inclusive);
    else
        scan_warps(scanner, first, terms, count, inclusive);
}

void lower_scan(Lowerer *lowerer, Value *op) {
    Scanner scanner = {lowerer, lowerer->graph, op, axis_bits(lowerer->axes, op->reducer->axes)};
    Tile *tile = new_tile(lowerer, op, op->layout, op->axes);
    Bits order = register_bits(lowerer->axes, op->layout, op->reducer->axes);
    bits_merge(&order, &tile->registers);
    Value **a = op->count == 2 ? lower_over(lowerer, op->operands[0], op->layout, &order) : NULL;
    Value **b = lower_over(lowerer, op->operands[op->count - 1], op->layout, &order);
    Term *terms = NEW_ARRAY(lowerer->graph->arena, Term, tile_size(tile));
    for (uint32_t i = 0; i < tile_size(tile); i++)
        terms[i] = (Term){a ? a[i] : NULL, b[i]};
    scan_level(&scanner, 0, terms, tile_size(tile), true);
    Renumbering back = renumbering(&order, &tile->registers);
    for (uint32_t i = 0; i < tile_size(tile); i++) {
        tile->elements[renumber(&back, i)] = terms[i].b;
        make_here(lowerer, terms[i].b);
    }
    define_tile(lowerer, op, tile);
}
