#include "generator/analysis/affine.h"

enum { MOST_TERMS = 48, MOST_FACTORS = 16, DEEPEST = 6 };
static const int64_t FAR_FROM_WRAPPING = (int64_t)1 << 48;

static void add_terms(Graph *graph, Affine *sum, Value *value, Value *factor, int depth) {
    bool opens = value->kind == VALUE_OPERATION && !value->launch_invariant &&
                 sum->count + depth < MOST_TERMS;
    Operation operation = opens ? value->operation : OP_COUNT;
    Value *a = opens ? value->operands[0] : NULL,
          *b = opens ? value->operands[value->count - 1] : NULL;
    if (operation == OP_ADD || operation == OP_SUB) {
        add_terms(graph, sum, a, factor, depth + 1);
        add_terms(graph, sum, b, operation == OP_SUB ? unary(graph, OP_NEG, factor) : factor,
                  depth + 1);
    } else if (operation == OP_NEG) {
        add_terms(graph, sum, a, unary(graph, OP_NEG, factor), depth + 1);
    } else if (operation == OP_MUL && (a->launch_invariant || b->launch_invariant)) {
        add_terms(graph, sum, a->launch_invariant ? b : a,
                  binary(graph, OP_MUL, a->launch_invariant ? a : b, factor), depth + 1);
    } else if (!is_number(value, 0)) {
        VEC_PUSH(graph->arena, sum, (AffineTerm){value, factor});
    }
}

void affine_add(Graph *graph, Affine *sum, Value *index, Value *factor) {
    add_terms(graph, sum, index, factor, 0);
}

Affine affine_of(Graph *graph, Value *index) {
    Affine sum = {0};
    affine_add(graph, &sum, index, integer(graph, TYPE_I64, 1));
    return sum;
}

Value *affine_value(Graph *graph, Affine sum) {
    Value *zero = integer(graph, TYPE_I64, 0), *total = zero;
    Value **terms = NEW_ARRAY(graph->arena, Value *, sum.count);
    int deepest = 0;
    for (int i = 0; i < sum.count; i++) {
        terms[i] = binary(graph, OP_MUL, sum.items[i].atom, sum.items[i].coefficient);
        deepest = terms[i]->scope->depth > deepest ? terms[i]->scope->depth : deepest;
    }
    for (int depth = 0; depth <= deepest; depth++) {
        Value *invariant = zero, *uniform = zero, *varying = zero;
        for (int i = 0; i < sum.count; i++) {
            Value **part = terms[i]->launch_invariant ? &invariant
                           : terms[i]->axes           ? &varying
                                                      : &uniform;
            if (terms[i]->scope->depth == depth)
                *part = binary(graph, OP_ADD, *part, terms[i]);
        }
        total = binary(graph, OP_ADD, total, binary(graph, OP_ADD, invariant, uniform));
        total = binary(graph, OP_ADD, total, varying);
    }
    return total;
}

bool affine_remove(Graph *graph, Affine *sum, Value *index) {
    Affine rest = *sum, removed = affine_of(graph, index);
    rest.items = arena_copy(graph->arena, sum->items, sizeof(AffineTerm) * (size_t)sum->count);
    rest.capacity = rest.count;
    FOR_EACH (AffineTerm, term, removed) {
        int at = 0;
        while (at < rest.count && (rest.items[at].atom != term->atom ||
                                   rest.items[at].coefficient != term->coefficient))
            at++;
        if (at == rest.count)
            return false;
        rest.items[at] = rest.items[--rest.count];
    }
    *sum = rest;
    return true;
}

/* ---- Products of launch-invariant values ---- */

typedef struct Monomial {
    uint64_t constant;
    ValueList factors;
} Monomial;

static void add_factors(Graph *graph, Monomial *product, Value *value, int depth) {
    if (is_constant(value)) {
        product->constant *= (uint64_t)value->constant.integer;
    } else if (is_operation(value, OP_MUL) && product->factors.count + depth < MOST_FACTORS) {
        add_factors(graph, product, value->operands[0], depth + 1);
        add_factors(graph, product, value->operands[1], depth + 1);
    } else {
        VEC_PUSH(graph->arena, &product->factors, value);
    }
}

Value *exact_quotient(Graph *graph, Value *product, Value *divisor) {
    Monomial above = {.constant = 1}, below = {.constant = 1};
    add_factors(graph, &above, product, 0);
    add_factors(graph, &below, divisor, 0);
    if ((int64_t)below.constant <= 0 || (int64_t)above.constant % (int64_t)below.constant)
        return NULL;
    FOR_EACH (Value *, factor, below.factors) {
        if (list_find(above.factors, *factor) < 0)
            return NULL;
        list_remove(&above.factors, *factor);
    }
    Value *quotient = integer(graph, TYPE_I64, 1);
    FOR_EACH (Value *, factor, above.factors)
        quotient = binary(graph, OP_MUL, quotient, *factor);
    return with_integer(graph, OP_MUL, quotient, (int64_t)above.constant / (int64_t)below.constant);
}

bool affine_divide(Graph *graph, Affine *sum, Value *divisor) {
    Affine quotient = {0};
    FOR_EACH (AffineTerm, given, *sum) {
        AffineTerm term = *given;
        if (term.atom->launch_invariant)
            term = (AffineTerm){integer(graph, TYPE_I64, 1),
                                binary(graph, OP_MUL, given->atom, given->coefficient)};
        term.coefficient = exact_quotient(graph, term.coefficient, divisor);
        if (!term.coefficient)
            return false;
        VEC_PUSH(graph->arena, &quotient, term);
    }
    *sum = quotient;
    return true;
}

/* ---- Questions ---- */

static int64_t weight_of(Graph *graph, Affine sum, int axis) {
    FOR_EACH (const AffineTerm, term, sum) {
        if (term->atom == iota_along(graph, TYPE_I64, only_axis(axis)) &&
            is_constant(term->coefficient))
            return term->coefficient->constant.integer;
    }
    return 0;
}

Bits index_bits(Graph *graph, Value *index, AxisSet axes) {
    Bits bits = {0}, all = axis_bits(&graph->axes, axes);
    Affine sum = count_ones(axes) > 1 ? affine_of(graph, index) : (Affine){0};
    for (int before = -1; sum.count && before < bits.count;) {
        before = bits.count;
        for (int axis = 0; axis < graph->axes.count; axis++) {
            Bits own = axis_bits(&graph->axes, axes & only_axis(axis));
            if (own.count && weight_of(graph, sum, axis) == (int64_t)1 << bits.count)
                bits_merge(&bits, &own);
        }
    }
    bits_merge(&bits, &all);
    return bits;
}

Value *tile_origin(Graph *graph, Value *index, AxisSet axes) {
    Bits bits = index_bits(graph, index, axes);
    Value *positions = integer(graph, TYPE_I64, 0);
    for (int i = 0; i < bits.count; i++) {
        if (bit_index(bits.items[i]))
            continue;
        Value *iota = iota_along(graph, TYPE_I64, only_axis(bit_axis(bits.items[i])));
        positions =
            binary(graph, OP_ADD, positions, with_integer(graph, OP_MUL, iota, (int64_t)1 << i));
    }
    Value *origin = binary(graph, OP_SUB, index, positions);
    if (origin->axes) {
        Affine sum = affine_of(graph, index);
        origin = affine_remove(graph, &sum, positions) ? affine_value(graph, sum) : origin;
    }
    return origin->axes ? NULL : origin;
}

static bool is_far_from_wrapping(const Value *value) {
    return known_within(value, -FAR_FROM_WRAPPING, FAR_FROM_WRAPPING);
}

/* The greatest or least of a value that the loop does not change. */
static Value *extreme(Graph *graph, Value *value, bool greatest, int depth) {
    if (!is_far_from_wrapping(value) || depth == DEEPEST)
        return NULL;
    if (!value->axes)
        return value;
    Operation operation = value->kind == VALUE_OPERATION ? value->operation : OP_COUNT;
    const Value *last = value->count ? value->operands[value->count - 1] : value;
    bool rises = operation == OP_ADD || operation == OP_MIN || operation == OP_MAX ||
                 ((operation == OP_MUL || operation == OP_DIV || operation == OP_SHR) &&
                  !last->axes && known_non_negative(last));
    if (rises || operation == OP_SUB) {
        Value *a = extreme(graph, value->operands[0], greatest, depth + 1);
        Value *b = extreme(graph, value->operands[1], greatest == rises, depth + 1);
        if (a && b)
            return binary(graph, operation, a, b);
    }
    bool is_small = known_within(value, -(1 << MAX_TILE_BITS), 1 << MAX_TILE_BITS);
    return is_small ? integer(graph, TYPE_I64, greatest ? value->known.high : value->known.low)
                    : NULL;
}

Value *affine_maximum(Graph *graph, Value *index, const Control *loop, int64_t *slope) {
    Value *rest = integer(graph, TYPE_I64, 0);
    Affine sum = affine_of(graph, index);
    *slope = 0;
    FOR_EACH (AffineTerm, term, sum) {
        Value *coefficient = term->coefficient;
        if (!is_far_from_wrapping(binary(graph, OP_MUL, term->atom, coefficient)))
            return NULL;
        if (term->atom == loop->counter && is_constant(coefficient)) {
            *slope += coefficient->constant.integer;
            continue;
        }
        bool rises = known_non_negative(coefficient);
        bool steady = !region_contains(loop->body, term->atom->scope) ||
                      (term->atom->axes && known_within(term->atom, 0, 1 << MAX_TILE_BITS));
        if (!steady || (term->atom->axes && !rises && coefficient->known.high > 0))
            return NULL;
        Value *end = extreme(graph, term->atom, rises, 0);
        if (!end || region_contains(loop->body, end->scope))
            return NULL;
        rest = binary(graph, OP_ADD, rest, binary(graph, OP_MUL, end, coefficient));
    }
    return rest;
}
