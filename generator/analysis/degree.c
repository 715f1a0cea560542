#include "generator/analysis/degree.h"

/* Beside the powers themselves. A zero has any degree, and so has what is not yet worked out. */
enum { MOST_POWER = 4, ANY, LOGARITHM, MIXED, NO_RULE };

typedef struct Analysis {
    const Value *peak;
    int *degrees; /* by id */
} Analysis;

bool is_peak(const Value *value, const Value *peak) {
    return value == peak || (value->kind == VALUE_FINAL && value->operands[0]->operands[1] == peak);
}

static int either(int a, int b) {
    return a == ANY ? b : b == ANY || a == b ? a : MIXED;
}

static int product(int a, int b, int sign) {
    if (a > ANY || b > ANY)
        return a == LOGARITHM && b == 0 ? a : b == LOGARITHM && a == 0 && sign > 0 ? b : MIXED;
    if (a == ANY || b == ANY)
        return ANY;
    return a + sign * b <= MOST_POWER && a + sign * b >= -MOST_POWER ? a + sign * b : MIXED;
}

static int unaffected(int degree) {
    return degree == 0 || degree == ANY ? 0 : MIXED;
}

static bool has_peak(const Analysis *analysis, const Value *value) {
    return is_peak(value, analysis->peak) ||
           (is_operation(value, OP_MUL) && (is_peak(value->operands[0], analysis->peak) ||
                                            is_peak(value->operands[1], analysis->peak)));
}

/* Of a + b, where `degree` is that of a, which need not be a value of its own. */
static int sum(const Analysis *analysis, int degree, bool is_a_peak, const Value *b) {
    int other = analysis->degrees[b->id];
    if ((degree == LOGARITHM && has_peak(analysis, b)) || (other == LOGARITHM && is_a_peak))
        return 0;
    return either(degree, other);
}

static int operation_degree(const Analysis *analysis, const Value *value, const int *of) {
    Value *const *operands = value->operands;
    switch (value->operation) {
    case OP_MUL: return product(of[0], of[1], 1);
    case OP_DIV:
    case OP_DIVIDE: return product(of[0], of[1], -1);
    case OP_ADD: return sum(analysis, of[0], has_peak(analysis, operands[0]), operands[1]);
    case OP_FMA:
        return sum(analysis, product(of[0], of[1], 1),
                   has_peak(analysis, operands[0]) || has_peak(analysis, operands[1]), operands[2]);
    case OP_SUB:
    case OP_MIN:
    case OP_MAX: return either(of[0], of[1]);
    case OP_NEG:
    case OP_ABS:
    case OP_TF32: return of[0];
    case OP_CAST: return type_is_float(value->type) ? of[0] : unaffected(of[0]);
    case OP_LOG:
    case OP_LOG2: return of[0] == 1 ? LOGARITHM : of[0] == ANY ? ANY : unaffected(of[0]);
    case OP_WHERE: {
        /* What stands in for an empty row is no multiple of its weights. */
        int side = is_constant(operands[1]) ? 2 : is_constant(operands[2]) ? 1 : 0;
        return unaffected(of[0]) ? MIXED : side ? of[side] : either(of[1], of[2]);
    }
    default: break;
    }
    if (operation_is_comparison(value->operation) && (of[0] == ANY || of[1] == ANY))
        return either(of[0], of[1]) <= ANY ? 0 : MIXED;
    return NO_RULE;
}

/* Whether each iteration first scales it by exp(earlier peak - peak). What it starts from, as a
 * sink's weight does, is then off only as if the first peak had been rounded. */
static bool is_faded(const Analysis *analysis, const Value *carried) {
    const Value *next = carried->operands[1];
    while (next->kind == VALUE_REDUCE || next->kind == VALUE_DOT)
        next = next->operands[0];
    if (!is_operation(next, OP_MUL) && !is_operation(next, OP_FMA))
        return false;
    const Value *fade = next->operands[next->operands[0] == carried];
    if (next->operands[next->operands[0] != carried] != carried ||
        !(is_operation(fade, OP_EXP) || is_operation(fade, OP_EXP2)))
        return false;
    const Value *difference = fade->operands[0];
    return is_operation(difference, OP_SUB) && difference->operands[1] == analysis->peak &&
           difference->operands[0]->kind == VALUE_CARRIED &&
           difference->operands[0]->operands[1] == analysis->peak;
}

static int degree_of(const Analysis *analysis, const Value *value) {
    int of[3] = {0}, all = 0;
    for (int i = 0; i < value->count; i++) {
        int degree = analysis->degrees[value->operands[i]->id];
        all = all ? all : unaffected(degree);
        if (i < COUNT_OF(of))
            of[i] = degree;
    }
    int degree = NO_RULE;
    switch (value->kind) {
    case VALUE_CONSTANT: return is_number(value, 0) ? ANY : 0;
    case VALUE_OPERATION: degree = operation_degree(analysis, value, of); break;
    case VALUE_FINAL: return of[0];
    case VALUE_CARRIED: return either(of[0] == 0 && is_faded(analysis, value) ? ANY : of[0], of[1]);
    case VALUE_JOIN: return either(of[0], of[1]);
    case VALUE_DOT:
        degree = product(of[1], of[2], 1);
        return either(of[0],
                      value->dot->summed & analysis->peak->axes ? unaffected(degree) : degree);
    case VALUE_REDUCE:
        degree = value->reducer->axes & analysis->peak->axes ? unaffected(of[1]) : of[1];
        if (unaffected(of[2]))
            return MIXED;
        return value->reducer->operation != OP_ADD && is_constant(value->operands[0])
                   ? degree
                   : either(of[0], degree);
    default: break;
    }
    return degree == NO_RULE ? all : degree;
}

bool factor_cancels(Graph *graph, ValueList weights, const Value *peak) {
    enum { MOST_SWEEPS = 32 };
    Analysis analysis = {peak, NEW_ARRAY(graph->arena, int, graph->value_count)};
    ValueList ops = pinned_values(graph, graph->body), values = values_used_by(graph, ops);
    FOR_EACH (Value *, op, ops)
        VEC_PUSH(graph->arena, &values, *op);
    for (int i = 0; i < graph->value_count; i++)
        analysis.degrees[i] = ANY;
    for (int sweep = 0, changed = 1; changed; sweep++) {
        changed = 0;
        FOR_EACH (Value *, item, values) {
            int degree = degree_of(&analysis, *item);
            if (list_find(weights, *item) >= 0)
                degree = degree == 0 ? 1 : degree;
            changed += degree != analysis.degrees[(*item)->id];
            analysis.degrees[(*item)->id] = degree;
        }
        if (sweep == MOST_SWEEPS)
            return false;
    }
    FOR_EACH (Value *, op, ops) {
        if ((op_has(*op, NO_RESULT | WRITES_GLOBAL) || (*op)->kind == VALUE_COUNTER) &&
            analysis.degrees[(*op)->id])
            return false;
    }
    return true;
}
