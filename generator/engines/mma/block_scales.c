/* Turns a dot of widened codes times scales into one on the codes and scales themselves:
 *
 *     dot(c, T(a[m, k] * s[m, k / 32]), T(b[n, k] * t[n, k / 32]))
 *         ->  dot(c, a[m, k], b[n, k], s[m, j], t[n, j])         for a new axis j of the runs
 *
 * fp4 codes stay in their bytes, so such a dot sums along an axis of half the length. */
#include "generator/analysis/compact.h"
#include "generator/engines/mma/mma.h"

enum { MOST_SHIFT = 16, SCALE_WORD_BITS = 2 };

/* The loads of one side. */
typedef struct Side {
    Value *codes, *scales;
    ScalarType code_type, scale_type;
} Side;

/* ---- Matching ---- */

static Value *without_casts(Value *value) {
    while (is_operation(value, OP_CAST) && type_is_float(value->operands[0]->type) &&
           type_holds(value->type, value->operands[0]->type))
        value = value->operands[0];
    return value;
}

static Value *as_load(Value *value) {
    bool is_plain = value->kind == VALUE_LOAD && !value->pinned &&
                    space_of(value->operands[AT_START]) != SPACE_SHARED;
    return is_plain ? value : NULL;
}

static Value *operand_of(const Value *value, Operation operation) {
    return value && is_operation(value, operation) ? value->operands[0] : NULL;
}

/* The load of bytes from which each position takes its own half, or NULL. */
static Value *bytes_of_pairs(Graph *graph, const Value *decoded, AxisSet axis) {
    const Value *nibble = operand_of(operand_of(decoded, OP_DECODE_E2M1), OP_CAST);
    const Value *shifted = operand_of(nibble, OP_AND);
    Value *load = operand_of(operand_of(shifted, OP_SHR), OP_CAST);
    Value *parity = with_integer(graph, OP_AND, iota_along(graph, TYPE_I64, axis), 1);
    return load && load->type == TYPE_U8 && is_number(nibble->operands[1], 15) &&
                   shifted->operands[1] == with_integer(graph, OP_MUL, parity, 4)
               ? as_load(load)
               : NULL;
}

static bool match_factors(Graph *graph, Value *code, Value *scale, AxisSet axis, Side *side) {
    side->code_type = type_is_fp8(code->type) ? code->type : TYPE_U8;
    side->codes = type_is_fp8(code->type) ? as_load(code) : bytes_of_pairs(graph, code, axis);
    Value *inside = is_operation(scale, OP_WHERE) && is_number(scale->operands[2], 0)
                        ? scale->operands[0]
                        : NULL;
    Value *power = operand_of(inside ? scale->operands[1] : scale, OP_DECODE_E8M0);
    side->scale_type = power ? TYPE_E8M0 : scale->type;
    side->scales = as_load(power ? power : scale);
    return side->codes && side->scales && side->codes->axes == side->scales->axes &&
           (!inside || implies(graph, side->scales->operands[AT_MASK], inside));
}

static bool match_side(Graph *graph, const Value *operand, AxisSet axis, Side *side) {
    const Value *product = operand_of(operand, OP_CAST);
    for (int i = 0; product && is_operation(product, OP_MUL) && i < 2; i++) {
        if (match_factors(graph, without_casts(product->operands[i]),
                          without_casts(product->operands[!i]), axis, side))
            return true;
    }
    return false;
}

static const MatrixInstruction *find_instruction(const Side *sides) {
    for (int i = 0; i < matrix_instruction_count; i++) {
        const MatrixInstruction *row = &matrix_instructions[i];
        if (row->scales && row->a == sides[0].code_type && row->b == sides[1].code_type &&
            row->scale == sides[0].scale_type && row->scale == sides[1].scale_type)
            return row;
    }
    return NULL;
}

/* ---- Masks ---- */

static bool make_multiple(Unit *unit, Value *value, int64_t n) {
    Graph *graph = unit->graph;
    if (known_multiple(value, n))
        return true;
    bool combines =
        is_operation(value, OP_ADD) || is_operation(value, OP_SUB) || is_operation(value, OP_MIN);
    bool is_one = value->launch_invariant
                      ? unit_guard(unit, with_integer(graph, OP_EQ,
                                                      with_integer(graph, OP_AND, value, n - 1), 0))
                      : combines && make_multiple(unit, value->operands[0], n) &&
                            make_multiple(unit, value->operands[1], n);
    if (is_one)
        refine_known(value, (Known){INT64_MIN, INT64_MAX, 0 - (uint64_t)n});
    return is_one;
}

/* Whether a load's ranges end only between runs. */
static bool ends_between_runs(Unit *unit, const Value *load, AxisSet axis, int64_t run) {
    ValueList conjuncts = list_conjuncts(unit->graph, load->operands[AT_MASK]);
    FOR_EACH (Value *, conjunct, conjuncts) {
        if (operand_of(*conjunct, OP_LT) == iota_along(unit->graph, TYPE_I64, axis) &&
            !make_multiple(unit, (*conjunct)->operands[1], run))
            return false;
    }
    return true;
}

/* Whether a bound, `subscript >> n < extent` for one of the codes' own subscripts, follows from
 * theirs. */
static bool follows_from_codes(Unit *unit, const Value *bound, const Transfer *codes) {
    Graph *graph = unit->graph;
    for (int i = 0; is_operation(bound, OP_LT) && bound->operands[1]->launch_invariant &&
                    i < codes->subscripts.count;
         i++) {
        for (int shift = 0; shift < MOST_SHIFT; shift++) {
            if (bound->operands[0] ==
                with_integer(graph, OP_SHR, codes->subscripts.items[i], shift))
                return unit_guard(unit, binary(graph, OP_LE,
                                               with_integer(graph, OP_CEIL_DIV,
                                                            codes->shape.items[i], 1 << shift),
                                               bound->operands[1]));
        }
    }
    return false;
}

/* Outside its tensor a scale is 0, for which e8m0 has no code. So the codes must be 0 there. */
static bool has_scale_for_each_code(Unit *unit, const Side *side) {
    Graph *graph = unit->graph;
    ValueList bounds = list_conjuncts(graph, mask_without(graph, side->scales->operands[AT_MASK],
                                                          side->codes->operands[AT_MASK]));
    FOR_EACH (Value *, bound, bounds) {
        if (side->scale_type == TYPE_E8M0 &&
            !follows_from_codes(unit, *bound, side->codes->transfer))
            return false;
    }
    return true;
}

/* ---- The new operands ---- */

/* The load along an axis of its runs, or NULL. No other user has it, so it gets its own buffer. */
static Value *load_of_runs(Graph *graph, Value *load, AxisSet axis, int run_bits) {
    Compact compact =
        run_bits ? compact_along(graph, load, log2_of(axis)) : (Compact){.load = load};
    if (run_bits && (!compact.renamed.count || bit_index(compact.renamed.items[0]) != run_bits))
        return NULL;
    Value pattern = *compact.load;
    pattern.transfer = arena_copy(graph->arena, pattern.transfer, sizeof(Transfer));
    return pure_value(graph, pattern);
}

const char *use_block_scales(Unit *unit, Value *value, bool *has_scales) {
    Graph *graph = unit->graph;
    AxisSet axis = value->dot->summed;
    Side sides[2];
    *has_scales = count_ones(axis) == 1 && match_side(graph, value->operands[1], axis, &sides[0]) &&
                  match_side(graph, value->operands[2], axis, &sides[1]) && !unit->plan->general;
    if (*has_scales) { /* asking for each gets the kernel a plan for each */
        bool in_registers = unit_has(unit, HAS_SCALED_MMA_SYNC);
        *has_scales = unit_has(unit, HAS_TCGEN05) || in_registers;
    }
    const MatrixInstruction *row = *has_scales ? find_instruction(sides) : NULL;
    if (!row)
        return "they take fp8 or fp4 on both sides with e8m0 scales, or fp4 with e4m3 ones";
    int pair_bits = row->a == TYPE_U8,
        run_bits = row->shape->k_bits + pair_bits - log2_of((uint64_t)row->scales);
    if (count_axis_bits(&graph->axes, axis) < run_bits + SCALE_WORD_BITS)
        return string_format(graph->arena, "a tile sums fewer than %d terms",
                             1 << (run_bits + SCALE_WORD_BITS));
    Value **operands = NEW_ARRAY(graph->arena, Value *, AT_SCALES + 2);
    for (int i = 0; i < 2; i++) {
        const Side *side = &sides[i];
        if (!ends_between_runs(unit, side->codes, axis, 1 << run_bits) ||
            !ends_between_runs(unit, side->scales, axis, 1 << run_bits))
            return "the sum may end within a scale's run";
        if (!has_scale_for_each_code(unit, side))
            return string_format(graph->arena, "%s may end before the codes do",
                                 describe_tile(unit, side->scales));
        if (is_hoisted(graph, side->codes) || is_hoisted(graph, side->scales))
            return "an operand does not change with the loop";
        operands[1 + i] = load_of_runs(graph, side->codes, axis, pair_bits);
        operands[AT_SCALES + i] = load_of_runs(graph, side->scales, axis, run_bits);
        if (!operands[1 + i] || !operands[AT_SCALES + i])
            return string_format(graph->arena, "%s does not have one scale for each run of %d",
                                 describe_tile(unit, side->scales), 1 << run_bits);
    }
    operands[0] = value->operands[0];
    value->operands = operands;
    value->count = AT_SCALES + 2;
    value->dot->instruction = row;
    value->dot->summed = operands[1]->axes & ~value->axes;
    value->dot->runs = operands[AT_SCALES]->axes & ~value->axes;
    return NULL;
}

Bits scale_bits(const AxisTable *table, const Dot *dot, int side) {
    Bits runs = axis_bits(table, dot->runs), bits = runs;
    bits.count = SCALE_WORD_BITS;
    bits_merge(&bits, side ? &dot->n : &dot->m);
    bits_merge(&bits, &runs);
    return bits;
}
