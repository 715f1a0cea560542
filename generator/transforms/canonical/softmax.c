/* Makes each weight of a softmax over a dot one multiply-add and one exp2.
 *
 * A *score* is a dot's result, perhaps masked with -inf, times launch-invariant factors. Written
 * plainly, exp(score - peak) takes a product, a difference and the change of base, for each
 * element. With the factors moved into the difference it is
 *
 *     exp2(dot * (factor * log2(e)) - peak * log2(e))
 *
 * where both products are done once for each row.
 *
 * Those round apart, so the greatest weight's exponent is not 0 but up to an ulp of the peak, and
 * all the weights of a row are off by one factor. The rewrite is made only where that factor
 * cancels, or where it rounds no worse than a multiply-add that the spec already has. Past 2^28 the
 * factor would overflow an f16 weight. So for a peak above 2^24, where an ulp is more than 1, both
 * products shrink by the power of two that brings it back there. Only scores that rounding can
 * hardly tell from the peak are then weighted differently.
 *
 * The peak itself keeps its exact value. Rounding never reverses an order, so for positive factors
 *
 *     max((x * a) * b)  ->  (max(x) * a) * b */
#include "generator/analysis/degree.h"
#include "generator/transforms/passes.h"

#include <math.h>

enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, TOP_EXPONENT = 255, MOST_PEAKS = 8, DEEPEST = 8 };
static const double LOG2_E = 1.4426950408889634, FACTOR_LIMIT = 0x1p40;

typedef struct Score {
    Value *dot;        /* with its masks */
    ValueList factors; /* in the order in which they apply */
    bool masked;
} Score;

/* exp or exp2 of `written` - `peak`. */
typedef struct Weight {
    Value *value, *written, *peak;
    bool is_fused; /* the difference is a multiply-add */
    Score score;   /* with no dot, if it is no score */
} Weight;

typedef struct Fuser {
    Unit *unit;
    Graph *graph;
    ValueMap weights; /* those to rewrite */
    ValueMap scores;  /* what those have as `written`, and the reductions that take its max */
    ValueMap replacements;
} Fuser;

/* ---- Finding them ---- */

static bool is_from_dot(const Value *value) {
    while (value->kind == VALUE_FINAL)
        value = value->operands[0]->operands[1];
    return value->kind == VALUE_DOT;
}

static bool is_minus_infinity(const Value *value) {
    return is_constant(value) && value->constant.real == -INFINITY;
}

static bool find_score(Graph *graph, Value *value, Score *score, int depth) {
    *score = (Score){.dot = is_from_dot(value) ? value : NULL};
    for (int side = 0; side < 2 && !score->dot && depth < DEEPEST; side++) {
        if (is_operation(value, OP_MUL) && value->operands[side]->launch_invariant &&
            find_score(graph, value->operands[!side], score, depth + 1)) {
            VEC_PUSH(graph->arena, &score->factors, value->operands[side]);
        } else if (is_operation(value, OP_WHERE) && is_minus_infinity(value->operands[1 + side]) &&
                   find_score(graph, value->operands[2 - side], score, depth + 1)) {
            Value *operands[] = {value->operands[0], value->operands[1], value->operands[2]};
            operands[2 - side] = score->dot;
            score->dot = rebuild(graph, value, operands);
            score->masked = true;
        }
    }
    return score->dot;
}

static bool find_weight(Graph *graph, Value *value, Weight *weight) {
    if (value->type != TYPE_F32 || !(is_operation(value, OP_EXP) || is_operation(value, OP_EXP2)))
        return false;
    Value *difference = value->operands[0], *const *parts = difference->operands;
    if (is_operation(difference, OP_SUB))
        *weight = (Weight){value, parts[0], .peak = parts[1]};
    else if (is_operation(difference, OP_FMA))
        *weight = (Weight){value, binary(graph, OP_MUL, parts[0], parts[1]),
                           unary(graph, OP_NEG, parts[2]), .is_fused = true};
    else
        return false;
    if (weight->peak->axes != value->axes)
        find_score(graph, weight->written, &weight->score, 0);
    return true;
}

/* ---- Whether it is safe ---- */

/* Positive factors keep -inf what it is, and the scores in order. */
static bool guard_positive(Unit *unit, const Score *score) {
    Graph *graph = unit->graph;
    Value *all = boolean(graph, true);
    FOR_EACH (Value *const, factor, score->factors) {
        all = binary(graph, OP_AND, all,
                     binary(graph, OP_LE, real(graph, TYPE_F32, 1 / FACTOR_LIMIT), *factor));
        all = binary(graph, OP_AND, all, with_real(graph, OP_LE, *factor, FACTOR_LIMIT));
    }
    return score->factors.count <= 3 && unit_guard(unit, all);
}

static bool is_made_from_maximum(Graph *graph, Value *peak) {
    ValueList values = find_needed_values(graph, (ValueList){&peak, 1, 1});
    FOR_EACH (Value *, value, values) {
        if ((*value)->kind == VALUE_REDUCE && (*value)->reducer->operation == OP_MAX)
            return true;
    }
    return false;
}

typedef VEC(Weight) Weights;

/* Takes all the weights that share a peak, or only those that are multiply-adds already. What fades
 * the sums of earlier iterations, exp(earlier peak - peak), must round both as the weights do. */
static void choose_weights(Fuser *fuser, Weights all, Value *peak) {
    Graph *graph = fuser->graph;
    ValueList scaled = {0};
    FOR_EACH (Weight, weight, all) {
        if (is_peak(weight->peak, peak) && weight->written->kind != VALUE_CARRIED)
            VEC_PUSH(graph->arena, &scaled, weight->value);
    }
    bool cancels = factor_cancels(graph, scaled, peak);
    Weights chosen = {0};
    FOR_EACH (Weight, weight, all) {
        bool in_base_2 = weight->value->operation == OP_EXP2;
        if (!is_peak(weight->peak, peak) || (!weight->score.dot && (in_base_2 || !cancels)) ||
            (!cancels && !(weight->is_fused && (in_base_2 || !is_made_from_maximum(graph, peak)))))
            continue;
        if (weight->score.masked && !guard_positive(fuser->unit, &weight->score))
            return;
        VEC_PUSH(graph->arena, &chosen, *weight);
    }
    FOR_EACH (Weight, weight, chosen) {
        value_map_set(&fuser->weights, weight->value, weight->value);
        if (weight->score.dot)
            value_map_set(&fuser->scores, weight->written, weight->written);
    }
}

/* ---- Rewriting ---- */

/* `rate`, halved for each doubling of the peak past 2^24. */
static Value *shrunk(Graph *graph, double rate, Value *peak) {
    int64_t bits = (int64_t)constant_to_bits(TYPE_F32, real(graph, TYPE_F32, rate)->constant);
    Value *inverted = unary(graph, OP_NOT, reinterpret(graph, TYPE_U32, peak));
    Value *room = with_integer(graph, OP_AND, inverted, TOP_EXPONENT << FRACTION_BITS);
    int64_t room_at_limit = (TOP_EXPONENT - EXPONENT_BIAS - FRACTION_BITS) << FRACTION_BITS;
    Value *scaled = with_integer(graph, OP_ADD, room, bits - room_at_limit);
    return reinterpret(graph, TYPE_F32, with_integer(graph, OP_MIN, scaled, bits));
}

static Value *times_factors(Graph *graph, Value *value, const Score *score) {
    FOR_EACH (Value *const, factor, score->factors)
        value = binary(graph, OP_MUL, value, *factor);
    return value;
}

static Value *rewrite_weight(void *context, Value *original, Value *rebuilt) {
    Fuser *fuser = context;
    Graph *graph = fuser->graph;
    Weight weight;
    if (!value_map_get(&fuser->weights, original) || !find_weight(graph, rebuilt, &weight))
        return rebuilt;
    graph->location = original->location;
    Value *rate = shrunk(graph, original->operation == OP_EXP ? LOG2_E : 1, weight.peak);
    Value *shift = unary(graph, OP_NEG, binary(graph, OP_MUL, weight.peak, rate));
    if (!weight.score.dot)
        return unary(graph, OP_EXP2,
                     binary(graph, OP_ADD, binary(graph, OP_MUL, weight.written, rate), shift));
    Value *factor = times_factors(graph, real(graph, TYPE_F32, 1), &weight.score);
    return unary(
        graph, OP_EXP2,
        ternary(graph, OP_FMA, weight.score.dot, binary(graph, OP_MUL, factor, rate), shift));
}

static void rewrite_maximum(void *context, Value *op) {
    Fuser *fuser = context;
    Graph *graph = fuser->graph;
    Score score;
    append_op(graph, graph->current, op);
    if (!value_map_get(&fuser->scores, op) || !find_score(graph, op->operands[1], &score, 0) ||
        !guard_positive(fuser->unit, &score))
        return;
    op->operands[1] = score.dot;
    value_map_set(&fuser->replacements, op, times_factors(graph, op, &score));
}

void fuse_softmaxes(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap empty = {.arena = graph->arena};
    Fuser fuser = {unit, graph, empty, empty, empty};
    ValueList ops = pinned_values(graph, graph->body), values = values_used_by(graph, ops);
    Weights all = {0};
    ValueList peaks = {0};
    FOR_EACH (Value *, value, values) {
        Weight weight;
        if (!find_weight(graph, *value, &weight))
            continue;
        VEC_PUSH(graph->arena, &all, weight);
        if (weight.score.dot && peaks.count < MOST_PEAKS && list_find(peaks, weight.peak) < 0)
            VEC_PUSH(graph->arena, &peaks, weight.peak);
    }
    FOR_EACH (Value *, peak, peaks)
        choose_weights(&fuser, all, *peak);
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_REDUCE && (*op)->reducer->operation == OP_MAX &&
            is_minus_infinity((*op)->operands[0]) &&
            value_map_get(&fuser.scores, (*op)->operands[1]))
            value_map_set(&fuser.scores, *op, *op);
    }
    if (fuser.weights.count)
        map_graph(&(Mapper){graph, &fuser.replacements, rewrite_weight, rewrite_maximum, &fuser});
}
