/* Reductions. Each position of the result has a Running value, and each step of the reduction's own
 * axes folds a tile of terms into those. A sum of products takes its two factors as they are, so
 * that a matrix product never makes the three-dimensional tile of its terms. */
#include "generator/testing/eval/machine.h"

#include "generator/testing/eval/total.h"

enum { DEEPEST_FACTOR = 8 };

/* The state of argmax or argmin. */
typedef struct Leader {
    Number best;  /* the extreme so far, in each member */
    Number index; /* from the first position that may hold it to the last */
    bool found;
    bool settled; /* there has been a NaN, which nothing later beats */
    bool unknown; /* there may have been one */
} Leader;

typedef struct Running {
    union {
        Total total;   /* a float sum */
        Number number; /* an integer sum, max or min */
        Leader leader;
    };
} Running;

typedef struct Reducer {
    Machine *machine;
    Node *node;
    ScalarType type; /* of the terms */
    Summation summation;
    Narrowing narrowing; /* of the terms */
} Reducer;

static bool is_float_sum(const Reducer *reducer) {
    return reducer->node->expr->reduction == REDUCE_SUM && type_is_float(reducer->type);
}

static bool finds_index(const Expr *expr) {
    return expr->reduction == REDUCE_ARGMAX || expr->reduction == REDUCE_ARGMIN;
}

/* ---- argmax and argmin ---- */

static bool less(ScalarType type, Constant a, Constant b) {
    return type_is_float(type) ? a.real < b.real : integer_less(type, a.integer, b.integer);
}

/* Turns the order round, so that argmin is argmax. */
static Number mirrored(ScalarType type, const Number *number) {
    if (type_is_float(type))
        return real_between(-number->value.real, -number->high.real, -number->low.real);
    return (Number){{.integer = ~number->value.integer},
                    {.integer = ~number->high.integer},
                    {.integer = ~number->low.integer}};
}

static void challenge(Leader *leader, ScalarType type, const Number *term, int64_t position) {
    if (leader->settled)
        return;
    bool real = type_is_float(type), nan = real && isnan(term->low.real);
    bool unknown = real && real_is_anything(term);
    Number *best = &leader->best;
    if (!leader->found || (!leader->unknown && (nan || less(type, best->high, term->low)))) {
        *leader = (Leader){*term, integer_exact(position), true, nan, unknown};
        return;
    }
    if (nan || unknown || less(type, best->low, term->high))
        leader->index.high.integer = position;
    if (nan || less(type, best->value, term->value)) {
        best->value = term->value;
        leader->index.value.integer = position;
    }
    best->low = less(type, best->low, term->low) ? term->low : best->low;
    best->high = less(type, best->high, term->high) ? term->high : best->high;
    leader->settled = nan;
    leader->unknown = leader->unknown || unknown;
}

static void fold_leaders(const Reducer *reducer, const Tile *terms) {
    Node *node = reducer->node;
    const Cursor *cursor = node->binders.items[0];
    Walk walk;
    walk_start(&walk, &node->domain, &node->tile.shape, &terms->shape, &node->binders);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            Number term = terms->items[walk.at[1] + i * walk.step[1]];
            if (node->expr->reduction == REDUCE_ARGMIN)
                term = mirrored(reducer->type, &term);
            challenge(&node->running[walk.at[0] + i * walk.step[0]].leader, reducer->type, &term,
                      cursor->first + walk.at[2] + i * walk.step[2]);
        }
    }
}

/* ---- Sums of products ---- */

/* One factor of a sum of products, packed so that the terms of each sum lie side by side. */
typedef struct Factor {
    Shape shape;
    double *values, *radii;
    int64_t capacity;
    double largest, smallest; /* of the magnitudes other than 0 */
    bool finite, exact, whole;
} Factor;

static inline double radius(const Number *number) {
    double below = number->value.real - number->low.real;
    double above = number->high.real - number->value.real;
    return below > above ? below : above;
}

static void pack_factor(const Reducer *reducer, const Tile *tile, Factor *factor) {
    Arena *arena = reducer->machine->arena;
    factor->shape.count = 0;
    FOR_EACH (Cursor *const, cursor, reducer->node->domain)
        if (shape_has(&tile->shape, *cursor))
            VEC_PUSH(arena, &factor->shape, *cursor);
    if (tile->count > factor->capacity) {
        factor->capacity = tile->capacity > tile->count ? tile->capacity : tile->count;
        factor->values = NEW_ARRAY(arena, double, factor->capacity);
        factor->radii = NEW_ARRAY(arena, double, factor->capacity);
    }
    bool finite = true, exact = true, whole = true;
    double largest = 0, smallest = INFINITY;
    Walk walk;
    walk_start(&walk, &factor->shape, &factor->shape, &tile->shape, NULL);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            const Number *item = &tile->items[walk.at[1] + i * walk.step[1]];
            int64_t at = walk.at[0] + i * walk.step[0];
            factor->values[at] = item->value.real;
            factor->radii[at] = radius(item);
            /* Their products must not overflow f32 either. */
            double size = fabs(item->low.real) + fabs(item->high.real);
            finite = finite && size < 0x1p60;
            largest = size > largest ? size : largest;
            smallest = size > 0 && size < smallest ? size : smallest;
            exact = exact && real_is_exact(item);
            whole = whole && exact && size == 2 * floor(size / 2);
        }
    }
    factor->largest = largest / 2;
    factor->smallest = smallest / 2;
    factor->finite = finite;
    factor->exact = exact;
    factor->whole = whole;
}

/* Where the terms of one sum lie in a factor. */
typedef struct Terms {
    const double *values, *radii;
    int64_t step;
} Terms;

/* C may not reorder a sum of doubles, so a compiler adds two at once only when it is told to. */
typedef double Pair __attribute__((vector_size(2 * sizeof(double))));
typedef int64_t PairBits __attribute__((vector_size(sizeof(Pair))));

static inline Pair pair_at(const double *values) {
    return (Pair){values[0], values[1]};
}

static inline Pair pair_abs(Pair pair) {
    return (Pair)((PairBits)pair & INT64_MAX);
}

/* Adds `count` products of finite numbers to one total. */
static inline void add_products(Total *total, Terms a, Terms b, int64_t count, bool exact) {
    int64_t paired = a.step == 1 && b.step == 1 ? count - count % 4 : 0;
    Pair sums = {0}, sizes = {0}, errors = {0};
    for (int64_t i = 0; i < paired; i += 4) {
        Pair first = pair_at(a.values + i) * pair_at(b.values + i);
        Pair second = pair_at(a.values + i + 2) * pair_at(b.values + i + 2);
        sums += first + second;
        sizes += pair_abs(first) + pair_abs(second);
    }
    for (int64_t i = 0; !exact && i < paired; i += 2) {
        Pair x = pair_at(a.radii + i), y = pair_at(b.radii + i);
        errors += pair_abs(pair_at(a.values + i)) * y + x * (pair_abs(pair_at(b.values + i)) + y);
    }
    double sum = sums[0] + sums[1], size = sizes[0] + sizes[1], error = errors[0] + errors[1];
    for (int64_t i = paired; i < count; i++) {
        double left = a.values[i * a.step], right = b.values[i * b.step];
        double x = a.radii[i * a.step], y = b.radii[i * b.step];
        sum += left * right;
        size += fabs(left * right);
        error += fabs(left) * y + x * (fabs(right) + y);
    }
    total->value += sum;
    total->low += sum - error;
    total->high += sum + error;
    total->size += size + error;
}

/* The least normal number of a factor's narrow type, if it has values below that; or else 0. */
static double subnormal_bound(const Factor *factor, const Expr *expr) {
    while (expr->type == TYPE_F32 && (expr_is(expr, OP_CAST) || expr_is(expr, OP_NEG)))
        expr = expr->operands[0];
    if (!type_is_float(expr->type))
        return 0;
    double normal = real_tiniest(expr->type) / real_epsilon(expr->type);
    return factor->smallest < normal ? normal : 0;
}

static void note_subnormals(Reducer *reducer, const Factor *x, const Factor *y) {
    const Expr *product = reducer->node->operands[0]->expr;
    double a = subnormal_bound(x, product->operands[0]),
           b = subnormal_bound(y, product->operands[1]);
    double aligned = fmax(a * fmax(y->largest, b), b * x->largest);
    if (reducer->summation.origin.narrow_factors >= 2)
        reducer->summation.aligned = fmax(reducer->summation.aligned, aligned);
}

/* False, having done nothing, unless all the factors are finite. */
static bool fold_finite_products(Reducer *reducer, const Tile *a, const Tile *b) {
    Node *node = reducer->node;
    if (!node->factors)
        node->factors = NEW_ARRAY(reducer->machine->arena, Factor, 2);
    Factor *x = &node->factors[0], *y = &node->factors[1];
    pack_factor(reducer, a, x);
    pack_factor(reducer, b, y);
    if (!x->finite || !y->finite)
        return false;
    note_subnormals(reducer, x, y);
    Walk walk;
    walk_start(&walk, &node->domain, &node->tile.shape, &x->shape, &y->shape);
    int64_t totals = walk.step[0] ? walk.length : 1, count = walk.step[0] ? 1 : walk.length;
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < totals; i++) {
            Total *total = &node->running[walk.at[0] + i * walk.step[0]].total;
            int64_t left = walk.at[1] + i * walk.step[1], right = walk.at[2] + i * walk.step[2];
            add_products(total, (Terms){x->values + left, x->radii + left, walk.step[1]},
                         (Terms){y->values + right, y->radii + right, walk.step[2]}, count,
                         x->exact && y->exact);
            total->rounds = total->rounds || !x->whole || !y->whole;
        }
    }
    return true;
}

static bool all_exact(const Tile *integers) {
    for (int64_t i = 0; i < integers->count; i++)
        if (!integer_is_exact(&integers->items[i]))
            return false;
    return true;
}

/* False, having done nothing, unless all the factors are exact. */
static bool fold_integer_products(const Reducer *reducer, const Tile *a, const Tile *b) {
    if (!all_exact(a) || !all_exact(b))
        return false;
    Node *node = reducer->node;
    Arithmetic add = {OP_ADD, reducer->type, .operand_types = {reducer->type, reducer->type}};
    Walk walk;
    walk_start(&walk, &node->domain, &node->tile.shape, &a->shape, &b->shape);
    int64_t totals = walk.step[0] ? walk.length : 1, count = walk.step[0] ? 1 : walk.length;
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < totals; i++) {
            uint64_t sum = 0;
            for (int64_t j = i; j < i + count; j++)
                sum += (uint64_t)a->items[walk.at[1] + j * walk.step[1]].value.integer *
                       (uint64_t)b->items[walk.at[2] + j * walk.step[2]].value.integer;
            Number *total = &node->running[walk.at[0] + i * walk.step[0]].number;
            Number term = integer_exact(integer_wrap(reducer->type, sum));
            *total = integer_operate(&add, total, &term, NULL);
        }
    }
    return true;
}

/* ---- Everything else ---- */

/* Folds in the items of `a`, or with `multiply` their products with those of `b`. */
static void fold(const Reducer *reducer, const Tile *a, const Tile *b, const Arithmetic *multiply) {
    static const Operation operations[] = {
        [REDUCE_SUM] = OP_ADD, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
    Node *node = reducer->node;
    ScalarType type = reducer->type;
    Arithmetic combine = {operations[node->expr->reduction], type, .operand_types = {type, type}};
    Operator *combiner = arithmetic_operator(&combine);
    Operator *multiplier = multiply ? arithmetic_operator(multiply) : NULL;
    bool totals = is_float_sum(reducer);
    Walk walk;
    walk_start(&walk, &node->domain, &node->tile.shape, &a->shape, &b->shape);
    for (; walk.length; walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            Running *running = &node->running[walk.at[0] + i * walk.step[0]];
            Number term = a->items[walk.at[1] + i * walk.step[1]];
            if (multiplier)
                term = multiplier(multiply, &term, &b->items[walk.at[2] + i * walk.step[2]], NULL);
            if (totals)
                total_add(&running->total, &term);
            else
                running->number = combiner(&combine, &running->number, &term, NULL);
        }
    }
}

/* Whether a product has an infinite factor that is the same for all the terms of its sum. */
static bool has_infinite_scale(const Reducer *reducer, Node *factor, int depth) {
    bool varies = false;
    FOR_EACH (Cursor *const, cursor, factor->tile.shape)
        FOR_EACH (Cursor *const, binder, reducer->node->binders)
            varies |= *cursor == *binder;
    if (varies)
        return depth > 0 && expr_is(factor->expr, OP_MUL) &&
               (has_infinite_scale(reducer, factor->operands[0], depth - 1) ||
                has_infinite_scale(reducer, factor->operands[1], depth - 1));
    const Tile *tile = node_value(reducer->machine, factor);
    for (int64_t i = 0; i < tile->count; i++)
        if (isinf(tile->items[i].value.real))
            return true;
    return false;
}

static void fold_step(Reducer *reducer) {
    Machine *machine = reducer->machine;
    Node *node = reducer->node, *term = node->operands[0];
    int64_t work = shape_count(machine, &node->domain, node->expr->location);
    machine_spend(machine, work / 4, node->expr->location);
    if (node->expr->reduction == REDUCE_SUM && term->expr->kind == EXPR_OPERATION &&
        term->expr->operation == OP_MUL) {
        const Tile *a = node_value(machine, term->operands[0]);
        const Tile *b = node_value(machine, term->operands[1]);
        Arithmetic multiply = node_arithmetic(machine, term);
        reducer->summation.origin = arithmetic_origin(&multiply);
        reducer->summation.scaled_by_infinity |= reducer->summation.origin.narrow_factors >= 2 &&
                                                 has_infinite_scale(reducer, term, DEEPEST_FACTOR);
        if (!(is_float_sum(reducer) ? fold_finite_products(reducer, a, b)
                                    : fold_integer_products(reducer, a, b)))
            fold(reducer, a, b, &multiply);
    } else {
        const Tile *terms = node_value(machine, term);
        reducer->summation.origin = terms->origin;
        if (finds_index(node->expr))
            fold_leaders(reducer, terms);
        else
            fold(reducer, terms, terms, NULL);
    }
    reducer->narrowing = narrowing_either(reducer->narrowing, reducer->summation.origin.narrowing);
    if (!is_float_sum(reducer) || !node->tile.count)
        return;
    reducer->summation.terms += (double)work / (double)node->tile.count;
    reducer->summation.steps++;
    reducer->summation.overflows |= reducer->summation.origin.overflows;
    for (int64_t i = 0; i < node->tile.count; i++)
        total_note_peak(&node->running[i].total);
}

/* Walks the ranges of the binders from `depth` on. */
static void fold_ranges(Reducer *reducer, int depth) {
    Node *node = reducer->node;
    if (depth == node->binders.count) {
        fold_step(reducer);
    } else if (!node->expr->binders.items[depth].fresh) {
        fold_ranges(reducer, depth + 1);
    } else {
        Cursor *cursor = node->binders.items[depth];
        for (bool more = cursor_start(reducer->machine, cursor); more;
             more = cursor_next(reducer->machine, cursor))
            fold_ranges(reducer, depth + 1);
    }
}

static Running over_nothing(const Expr *expr, ScalarType type) {
    Running running;
    memset(&running, 0, sizeof running);
    Number ends = number_anything(type, (Constant){0});
    if (finds_index(expr))
        running.leader.index = integer_exact(-1);
    else if (expr->reduction != REDUCE_SUM)
        running.number = number_exact(expr->reduction == REDUCE_MAX ? ends.low : ends.high);
    return running;
}

static void finish_totals(const Reducer *reducer) {
    Node *node = reducer->node;
    Tile *tile = &node->tile;
    const Summation *summation = &reducer->summation;
    double size = 0;
    tile->origin.drift = summation_drift(summation);
    for (int64_t i = 0; i < tile->count; i++) {
        const Total *total = &node->running[i].total;
        tile->items[i] = total_finish(total, summation);
        if (!total->rounds && real_is_exact(&tile->items[i]) && isfinite(total->value))
            tile->origin.waived = fmax(tile->origin.waived, total_error(total, summation));
        size = total->size > size ? total->size : size;
        node->largest = fabs(total->value) > node->largest ? fabs(total->value) : node->largest;
    }
    node->uncancelled = fmax(node->uncancelled, size / sqrt(fmax(summation->terms, 1)));
}

void reduce_tile(Machine *machine, Node *node) {
    Tile *tile = &node->tile;
    ScalarType type = node->operands[0]->expr->type;
    Reducer reducer = {machine, node, type,
                       .summation = {type, .fast_fp8 = machine->options.fast_fp8}};
    if (tile->capacity > node->running_capacity) {
        node->running_capacity = tile->capacity;
        node->running = NEW_ARRAY(machine->arena, Running, tile->capacity);
    }
    Running start = over_nothing(node->expr, type);
    for (int64_t i = 0; i < tile->count; i++)
        node->running[i] = start;
    fold_ranges(&reducer, 0);
    tile->origin = (Origin){true, .narrowing = reducer.narrowing};
    if (is_float_sum(&reducer)) {
        finish_totals(&reducer);
        return;
    }
    for (int64_t i = 0; i < tile->count; i++)
        tile->items[i] =
            finds_index(node->expr) ? node->running[i].leader.index : node->running[i].number;
}

double worst_cancellation(const Machine *machine) {
    double worst = 1;
    FOR_EACH (const Node *const, sum, machine->sums)
        if ((*sum)->uncancelled > worst * (*sum)->largest)
            worst = (*sum)->uncancelled / (*sum)->largest;
    return worst;
}
