/* Finds the reductions that are matrix products, and makes dots of those that the tensor cores
 * take.
 *
 *     sum(x + y)            ->  sum(x) + sum(y)        where either becomes a dot
 *     sum[s](sum[k](x))     ->  sum[s, k](x)           where that is a dot, and has the one user
 *     sum(-x)               ->  -sum(x)
 *     sum(s * x)            ->  s * sum(x)             where s does not vary along the summed axes
 *     sum(where(c, x, 0))   ->  sum(x), masked by c    where c varies along those alone
 *     sum(f32(a) * f32(b))  ->  dot(0, T(a), T(b))     where T, a tensor-core type, holds both
 *     sum(a * s * b * t)    ->  dot(0, T(a * s), T(b * t))    where T holds those too
 *     sum(f32(a))           ->  dot(0, a, 1)           where another dot sums a along those axes
 *
 * Any other reduction that uses each operand's elements many times over gets the fma engine. */
#include "generator/analysis/uses.h"
#include "generator/engines/engines.h"
#include "generator/transforms/canonical/absent.h"
#include "generator/transforms/canonical/scales.h"
#include "generator/transforms/passes.h"

enum { MOST_FACTORS = 8, DEEPEST_SUM = 4, M_BITS = 4, SMALLEST_CONTRACTION_BITS = 8 };

typedef struct Finder {
    Unit *unit;
    Graph *graph;
    ValueMap replacements;
    ValueList dots;
} Finder;

/* A signed product under a sum. */
typedef struct Term {
    ValueList factors; /* those that vary along the summed axes */
    Value *scale;      /* the product of the others, or NULL */
    Value *mask;
    bool negative;
} Term;

/* ---- Terms ---- */

static Value *times(Graph *graph, Value *a, Value *b) {
    return a && b ? binary(graph, OP_MUL, a, b) : a ? a : b;
}

/* x, if the value is -x, perhaps between casts of floats; else NULL. */
static Value *without_sign(Graph *graph, Value *value) {
    if (is_operation(value, OP_NEG))
        return value->operands[0];
    bool keeps_sign = (is_operation(value, OP_CAST) || is_operation(value, OP_TF32)) &&
                      type_is_float(value->type) && type_is_float(value->operands[0]->type);
    Value *inner = keeps_sign ? without_sign(graph, value->operands[0]) : NULL;
    return inner ? rebuild(graph, value, &inner) : NULL;
}

static void add_factors(Graph *graph, Term *term, Value *value, AxisSet summed, int depth) {
    bool opens = term->factors.count + depth < MOST_FACTORS;
    Value *positive = opens ? without_sign(graph, value) : NULL;
    if (positive) {
        term->negative = !term->negative;
        add_factors(graph, term, positive, summed, depth + 1);
    } else if (!(value->axes & summed)) {
        term->scale = times(graph, term->scale, value);
    } else if (opens && is_operation(value, OP_MUL)) {
        add_factors(graph, term, value->operands[0], summed, depth + 1);
        add_factors(graph, term, value->operands[1], summed, depth + 1);
    } else if (!depth && is_operation(value, OP_WHERE) && is_number(value->operands[2], 0) &&
               !(value->operands[0]->axes & ~summed)) {
        term->mask = conjoin(graph, term->mask, value->operands[0]);
        add_factors(graph, term, value->operands[1], summed, depth + 1);
    } else {
        value = as_masked_load(graph, value);
        VEC_PUSH(graph->arena, &term->factors, value);
    }
}

/* ---- Types ---- */

/* A factor as it was before it was widened, and whether it is to be read as tf32. The tensor cores
 * ignore the low bits of such an operand, which is the truncation that the format allows. */
typedef struct Factor {
    Value *value;
    bool is_tf32;
} Factor;

static Factor narrow_factor(Value *value) {
    if (is_operation(value, OP_TF32))
        return (Factor){value->operands[0], true};
    while (type_bits(value->type) >= 32 && is_operation(value, OP_CAST)) {
        const Value *source = value->operands[0];
        bool is_small = type_is_signed(source->type) && type_is_float(value->type) &&
                        known_within(source, INT16_MIN, INT16_MAX);
        if (!is_small && !type_holds(value->type, source->type))
            break;
        value = value->operands[0];
    }
    return (Factor){value, false};
}

/* TYPE_F32 stands for tf32 here, which has the digits of f16 and the range of bf16. */
static bool is_exact_in(ScalarType type, Factor factor) {
    const Value *value = factor.value;
    if (factor.is_tf32)
        return type == TYPE_F32;
    if (type == TYPE_F32)
        return is_exact_in(TYPE_F16, factor) || is_exact_in(TYPE_BF16, factor);
    int64_t most = (int64_t)1 << type_table[type].digits;
    return type_holds(type, value->type) ||
           (type_is_float(type) && type_is_signed(value->type) && known_within(value, -most, most));
}

/* The narrowest instruction that takes both factors as they are, or without rounding them. */
static const MatrixInstruction *choose_instruction(Unit *unit, ScalarType sum, Factor a, Factor b) {
    for (int widens = 0; widens < 2; widens++) {
        for (int i = 0; i < matrix_instruction_count; i++) {
            const MatrixInstruction *row = &matrix_instructions[i];
            bool takes = !row->scales && row->sum == sum && is_exact_in(row->a, a) &&
                         is_exact_in(row->b, b) &&
                         (widens || (row->a == a.value->type && row->b == b.value->type));
            if (takes && !(widens && row->exact_terms) && unit_has(unit, row->features))
                return row;
        }
    }
    return NULL;
}

/* ---- Dots ---- */

/* A side that is too short is padded, which is worth it unless it is a single row. */
static bool has_matrix_shape(const AxisTable *table, const Value *a, const Value *b) {
    int first = count_axis_bits(table, a->axes & ~b->axes);
    int second = count_axis_bits(table, b->axes & ~a->axes);
    return first && second && (first >= M_BITS || second >= M_BITS);
}

/* NULL, having set the instruction, or else why the tensor cores cannot take the term. */
static const char *why_no_dot(Unit *unit, const Value *reduce, const Term *term,
                              const MatrixInstruction **instruction) {
    Arena *arena = unit->graph->arena;
    AxisSet summed = reduce->reducer->axes;
    if (term->factors.count != 2)
        return "its terms are not the product of two factors that vary along the sum";
    Value *const *factors = term->factors.items;
    Factor a = narrow_factor(factors[0]), b = narrow_factor(factors[1]);
    for (int i = 0; i < 2; i++) {
        if ((factors[i]->axes & summed) != summed)
            return string_format(arena, "%s does not vary along every summed axis",
                                 describe_tile(unit, factors[i]));
    }
    if (unit->schedule->engine == ENGINE_AUTO &&
        !has_matrix_shape(&unit->graph->axes, a.value, b.value))
        return "neither side of its result has 16 positions, or one has a single position";
    *instruction = choose_instruction(unit, reduce->type, a, b);
    if (!*instruction && !unit_has(unit, HAS_LONG_MMA))
        return "this target's take only f16 and 8-bit integers";
    if (!*instruction) {
        const char *first = describe_tile(unit, a.value);
        return string_format(arena, "%s is %s and %s is %s, and no type of theirs holds both",
                             first, type_name(a.value->type), describe_tile(unit, b.value),
                             type_name(b.value->type));
    }
    int k_bits = (*instruction)->shape->k_bits;
    return count_axis_bits(&unit->graph->axes, summed) >= k_bits
               ? NULL
               : string_format(arena, "a tile sums fewer than %d terms", 1 << k_bits);
}

static Value *make_dot(Graph *graph, const Value *reduce, const Term *term,
                       const MatrixInstruction *instruction) {
    Value *a = cast(graph, instruction->a, narrow_factor(term->factors.items[0]).value);
    Value *b = cast(graph, instruction->b, narrow_factor(term->factors.items[1]).value);
    Value *zero = integer(graph, reduce->type, 0);
    ValueList conditions = list_conjuncts(graph, term->mask);
    FOR_EACH (Value *, condition, conditions) {
        a = zero_unless(graph, a, *condition);
        b = b->axes ? zero_unless(graph, b, *condition) : b;
    }
    if (is_number(a, 0) || is_number(b, 0)) /* no term can be present */
        return zero;
    Dot *dot = NEW(graph->arena, Dot);
    *dot = (Dot){.instruction = instruction, .summed = reduce->reducer->axes};
    Value *sum = pinned_value(graph, (Value){VALUE_DOT, reduce->type, .dot = dot,
                                             .axes = (a->axes | b->axes) & ~dot->summed,
                                             OPERANDS(zero, a, b)});
    sum = times(graph, sum, term->scale);
    return term->negative ? unary(graph, OP_NEG, sum) : sum;
}

static Term term_of(Graph *graph, const Value *reduce, Value *terms, Value *mask) {
    Term term = {.mask = mask};
    add_factors(graph, &term, terms, reduce->reducer->axes, 0);
    return term;
}

/* Whether some addend of the terms is a dot. If `sum` is not NULL, it gets the whole sum. */
static bool sum_by_dots(Unit *unit, const Value *reduce, Value *terms, Value *mask, int depth,
                        Value **sum);

static void mark_contraction(Unit *unit, Value *reduce);

static bool split_sum(Unit *unit, const Value *reduce, const Term *term, int depth, Value **sum) {
    Graph *graph = unit->graph;
    Value *both = term->factors.count == 1 ? term->factors.items[0] : NULL, *parts[2];
    if (!both || depth == DEEPEST_SUM ||
        !(is_operation(both, OP_ADD) || is_operation(both, OP_SUB)))
        return false;
    bool found[2];
    for (int i = 0; i < 2; i++)
        found[i] = sum_by_dots(unit, reduce, both->operands[i], term->mask, depth + 1, NULL);
    if (!sum || !(found[0] || found[1]))
        return found[0] || found[1];
    for (int i = 0; i < 2; i++) {
        if (sum_by_dots(unit, reduce, both->operands[i], term->mask, depth + 1, &parts[i]))
            continue;
        parts[i] = new_reduce(graph, OP_ADD, reduce->reducer->axes, both->operands[i], term->mask);
        mark_contraction(unit, parts[i]);
    }
    *sum = times(graph, binary(graph, both->operation, parts[0], parts[1]), term->scale);
    *sum = term->negative ? unary(graph, OP_NEG, *sum) : *sum;
    return true;
}

static bool sum_by_dots(Unit *unit, const Value *reduce, Value *terms, Value *mask, int depth,
                        Value **sum) {
    const MatrixInstruction *instruction = NULL;
    Term term = term_of(unit->graph, reduce, terms, mask);
    const char *reason = why_no_dot(unit, reduce, &term, &instruction);
    if (reason && term.factors.count >= 2) {
        term.factors = group_factors(unit, term.factors, reduce->reducer->axes);
        reason = why_no_dot(unit, reduce, &term, &instruction);
    }
    if (reason)
        return split_sum(unit, reduce, &term, depth, sum);
    if (sum)
        *sum = make_dot(unit->graph, reduce, &term, instruction);
    return true;
}

/* ---- Sums of sums ---- */

static bool is_sum(const Value *value) {
    return value->kind == VALUE_REDUCE && value->reducer->operation == OP_ADD;
}

static void merge_sums(Unit *unit) {
    Graph *graph = unit->graph;
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, item, ops) {
        Value *outer = *item, *inner = is_sum(outer) ? outer->operands[1] : outer;
        if (inner == outer || !is_sum(inner) || inner->scope != outer->scope)
            continue;
        Uses uses = find_uses(graph, graph->body);
        Value merged = *outer, *mask = conjoin(graph, outer->operands[2], inner->operands[2]);
        merged.reducer = &(Reducer){OP_ADD, .axes = outer->reducer->axes | inner->reducer->axes};
        if (!has_one_use(&uses, inner) ||
            !sum_by_dots(unit, &merged, inner->operands[1], mask, DEEPEST_SUM, NULL))
            continue;
        outer->reducer->axes = merged.reducer->axes;
        outer->operands[1] = inner->operands[1];
        outer->operands[2] = mask;
        list_remove(&inner->scope->ops, inner);
    }
}

/* ---- Scales that no narrow type holds with their codes ---- */

/* The terms of the run from `first`, along the `run` axis. */
static bool sum_one_run(Unit *unit, const Value *reduce, AxisSet run, int64_t first, Value **sum) {
    Graph *graph = unit->graph;
    ValueMap moved = {.arena = graph->arena};
    value_map_set(&moved, iota_along(graph, TYPE_I64, reduce->reducer->axes),
                  with_integer(graph, OP_ADD, iota_along(graph, TYPE_I64, run), first));
    Value part = *reduce;
    part.reducer = &(Reducer){OP_ADD, .axes = run};
    Value *terms = substitute(graph, reduce->operands[1], &moved);
    return sum_by_dots(unit, &part, terms, substitute(graph, reduce->operands[2], &moved),
                       DEEPEST_SUM, sum);
}

/* Each run over which the scales are constant gets a dot, and they multiply its result. */
static bool sum_by_runs(Unit *unit, const Value *reduce, Value **sum) {
    enum { SHORTEST_RUN_BITS = 4, MOST_RUNS_BITS = 4 };
    Graph *graph = unit->graph;
    AxisSet summed = reduce->reducer->axes;
    int bits = count_axis_bits(&graph->axes, summed), run_bits = bits;
    if (count_ones(summed) != 1 || count_ones(reduce->axes) < 2 ||
        graph->axes.count == MOST_TILE_AXES ||
        term_of(graph, reduce, reduce->operands[1], reduce->operands[2]).factors.count <= 2)
        return false;
    ValueList parts = reachable_values(graph, reduce->operands + 1, 2);
    FOR_EACH (Value *, item, parts) {
        const Value *part = *item;
        if (part->pinned && part->axes & summed)
            return false;
        if (is_operation(part, OP_SHR) && part->axes == summed &&
            known_within(part->operands[1], SHORTEST_RUN_BITS, run_bits))
            run_bits = (int)part->operands[1]->known.low;
    }
    if (run_bits == bits || bits - run_bits > MOST_RUNS_BITS)
        return false;
    AxisSet run = only_axis(add_axis(&graph->axes, graph->axes.names[log2_of(summed)], run_bits));
    for (int adds = 0; adds < 2; adds++) {
        for (int64_t first = 0; first < 1 << bits; first += 1 << run_bits) {
            Value *part = NULL;
            if (!sum_one_run(unit, reduce, run, first, adds ? &part : NULL))
                return false;
            *sum = *sum && part ? binary(graph, OP_ADD, *sum, part) : part;
        }
    }
    return true;
}

/* ---- Sums beside dots ---- */

static const MatrixInstruction *instruction_for_sum(Unit *unit, const Value *reduce,
                                                    const Term *term, ValueList dots) {
    Graph *graph = unit->graph;
    Factor factor = term->factors.count == 1 ? narrow_factor(term->factors.items[0]) : (Factor){0};
    if (!factor.value || factor.value->kind != VALUE_LOAD ||
        count_axis_bits(&graph->axes, factor.value->axes & ~reduce->reducer->axes) < M_BITS)
        return NULL;
    Value *operand = factor.value;
    ValueList conditions = list_conjuncts(graph, term->mask);
    FOR_EACH (Value *, condition, conditions)
        operand = zero_unless(graph, operand, *condition);
    FOR_EACH (Value *, item, dots) {
        const Value *dot = *item;
        const MatrixInstruction *row = dot->dot->instruction;
        if (dot->scope == reduce->scope && dot->dot->summed == reduce->reducer->axes &&
            dot->type == reduce->type && row->a == row->b && type_bits(row->a) <= 16 &&
            !row->exact_terms && (dot->operands[1] == operand || dot->operands[2] == operand))
            return row;
    }
    return NULL;
}

static void sum_beside_dots(void *context, Value *op) {
    Finder *finder = context;
    Graph *graph = finder->graph;
    bool sums = is_sum(op);
    Term term = sums ? term_of(graph, op, op->operands[1], op->operands[2]) : (Term){0};
    const MatrixInstruction *row =
        sums ? instruction_for_sum(finder->unit, op, &term, finder->dots) : NULL;
    if (!row) {
        append_op(graph, graph->current, op);
        return;
    }
    VEC_PUSH(graph->arena, &term.factors, integer(graph, row->b, 1));
    value_map_set(&finder->replacements, op, make_dot(graph, op, &term, row));
}

/* ---- On the ordinary cores ---- */

static bool asks_for_ordinary_cores(const Schedule *schedule) {
    return schedule->engine == ENGINE_FMA || schedule->engine == ENGINE_DIRECT;
}

/* Whether a reduction uses each operand's elements many times over, as a matrix product does. */
static bool reuses_operands(Unit *unit, const Value *reduce) {
    Graph *graph = unit->graph;
    const Schedule *schedule = unit->schedule;
    AxisSet summed = reduce->reducer->axes, kept = reduce->operands[1]->axes & ~summed;
    int enough = asks_for_ordinary_cores(schedule) ? 0
                 : schedule->warps                 ? LANE_BITS + log2_of((uint64_t)schedule->warps)
                                                   : SMALLEST_CONTRACTION_BITS;
    if (count_axis_bits(&graph->axes, kept) < enough)
        return false;
    int operands = 0;
    ValueList values = reachable_values(graph, &reduce->operands[1], 1);
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        if ((value->pinned || value->kind == VALUE_LOAD) && (value->axes & summed) &&
            (value->axes & kept)) {
            if ((value->axes & kept) == kept)
                return false;
            operands++;
        }
    }
    return operands >= 2;
}

/* Whether the factors fall on two sides of a large enough result, each with a narrow one. */
static bool is_narrow_product(const Graph *graph, const Value *reduce, const Term *term) {
    enum { SIDE_BITS = 3 };
    AxisSet sides[2] = {0, 0};
    FOR_EACH (Value *const, factor, term->factors) {
        AxisSet kept = (*factor)->axes & reduce->axes;
        if (kept == reduce->axes)
            return false;
        if (is_exact_in(TYPE_F32, narrow_factor(*factor)) && kept && kept != sides[0])
            sides[sides[0] != 0] = kept;
    }
    return type_bits(reduce->type) == 32 && count_axis_bits(&graph->axes, sides[0]) >= SIDE_BITS &&
           count_axis_bits(&graph->axes, sides[1]) >= SIDE_BITS;
}

static void explain_ordinary_cores(Unit *unit, const Value *reduce) {
    const MatrixInstruction *instruction = NULL;
    Term term = term_of(unit->graph, reduce, reduce->operands[1], reduce->operands[2]);
    const char *reason = why_no_dot(unit, reduce, &term, &instruction);
    unit_remark(unit, reduce->location, "engine", "no tensor cores: %s", reason);
    if (!unit_has(unit, HAS_LONG_MMA) ||
        (unit->schedule->engine == ENGINE_AUTO && !is_narrow_product(unit->graph, reduce, &term)))
        return;
    unit->outlook.keys_used |= KEY_ENGINE; /* this warning says more */
    report_warning(unit->diagnostics, *reduce->location,
                   "this product cannot use the tensor cores, so it uses fma: %s", reason);
    if (instruction)
        report_hint(unit->diagnostics, "sum at least %d terms in a tile",
                    1 << instruction->shape->k_bits);
    else
        report_hint(
            unit->diagnostics,
            "give both factors one narrow type, as in f16(a) * f16(b) or tf32(a) * tf32(b)");
}

static void mark_contraction(Unit *unit, Value *reduce) {
    if (!reuses_operands(unit, reduce))
        return;
    reduce->reducer->engine =
        unit->schedule->engine == ENGINE_DIRECT ? &direct_engine : &fma_engine;
    if (reduce->reducer->operation == OP_ADD && !asks_for_ordinary_cores(unit->schedule))
        explain_ordinary_cores(unit, reduce);
}

static void find_contraction(void *context, Value *op) {
    Finder *finder = context;
    Value *sum = NULL;
    if (is_sum(op) && op->reducer->axes && !asks_for_ordinary_cores(finder->unit->schedule) &&
        (sum_by_dots(finder->unit, op, op->operands[1], op->operands[2], 0, &sum) ||
         sum_by_runs(finder->unit, op, &sum))) {
        value_map_set(&finder->replacements, op, sum);
        return;
    }
    if (op->kind == VALUE_REDUCE)
        mark_contraction(finder->unit, op);
    append_op(finder->graph, finder->graph->current, op);
}

void find_contractions(Unit *unit) {
    Graph *graph = unit->graph;
    Finder finder = {unit, graph, .replacements.arena = graph->arena};
    if (!asks_for_ordinary_cores(unit->schedule))
        merge_sums(unit);
    map_graph(&(Mapper){graph, &finder.replacements, .op = find_contraction, &finder});
    ValueList ops = pinned_values(graph, graph->body);
    bool sums = false;
    FOR_EACH (Value *, op, ops) {
        sums |= (*op)->kind == VALUE_REDUCE;
        if ((*op)->kind == VALUE_DOT)
            VEC_PUSH(graph->arena, &finder.dots, *op);
    }
    finder.replacements = (ValueMap){.arena = graph->arena};
    if (sums && finder.dots.count)
        map_graph(&(Mapper){graph, &finder.replacements, .op = sum_beside_dots, &finder});
}
