/* Moves index arithmetic from 64 bits to 32.
 *
 * Sums and products need no proof, since their low half depends only on their operands' low halves,
 * and an offset that passes its mask is below the tensor's size. Comparing and dividing need the
 * whole value. For those the pass works out a bound on its magnitude in terms of the dims, and the
 * launcher checks that: p * stride + r fits provided that P * stride + R does. */
#include "generator/analysis/affine.h"
#include "generator/transforms/passes.h"

#include <math.h>

/* A bound is asked for only if dims of about this size would meet it. Otherwise a hash of an index
 * would send every launch to the general entry. */
static const double TYPICAL_DIM = 1024;

typedef struct Bound {
    Value *value; /* launch-invariant; NULL where there is none */
    double typical;
} Bound;

typedef struct Narrower {
    Unit *unit;
    Graph *graph;
    ValueMap whole, low, bounds;
    ValueMap moves; /* for each gather, the bytes by which its pointer moves */
} Narrower;

static Value *narrowed(Narrower *narrower, Value *value);
static Value *low_half(Narrower *narrower, Value *value);

/* ---- Bounds ---- */

static bool known_to_fit(const Value *value) {
    return known_within(value, -INT32_MAX, INT32_MAX);
}

static Bound bound_of(Narrower *narrower, Value *value);

static Bound combine_bounds(Narrower *narrower, Operation operation, Bound a, Bound b) {
    if (!a.value || !b.value)
        return (Bound){0};
    double typical = operation == OP_ADD   ? a.typical + b.typical
                     : operation == OP_MUL ? a.typical * b.typical
                                           : fmax(a.typical, b.typical);
    return (Bound){binary(narrower->graph, operation, a.value, b.value), typical};
}

static Bound combine(Narrower *narrower, Operation operation, Value *first, Value *second) {
    Bound a = bound_of(narrower, first);
    return combine_bounds(narrower, operation, a, bound_of(narrower, second));
}

/* A bound from above only. Either operand's will do for a minimum. */
static Bound upper_bound(Narrower *narrower, Value *value) {
    if (!is_operation(value, OP_MIN))
        return bound_of(narrower, value);
    Bound a = bound_of(narrower, value->operands[0]), b = bound_of(narrower, value->operands[1]);
    return !b.value || (a.value && a.typical <= b.typical) ? a : b;
}

static Bound bound_from_operands(Narrower *narrower, Value *value) {
    Value *const *operands = value->operands;
    /* So a loaded index that is clamped, as in max(0, min(index, N)), is bounded by N. */
    if (known_non_negative(value) && is_operation(value, OP_MIN))
        return upper_bound(narrower, value);
    if (known_non_negative(value) && is_operation(value, OP_MAX)) {
        Bound a = upper_bound(narrower, operands[0]);
        return combine_bounds(narrower, OP_MAX, a, upper_bound(narrower, operands[1]));
    }
    if (value->kind == VALUE_COUNTER || value->kind == VALUE_POSITION) {
        int first = value->kind == VALUE_POSITION;
        return combine(narrower, OP_MAX, operands[first], operands[first + 1]);
    }
    switch (value->kind == VALUE_OPERATION ? value->operation : OP_COUNT) {
    case OP_ADD:
    case OP_SUB: return combine(narrower, OP_ADD, operands[0], operands[1]);
    case OP_MUL: return combine(narrower, OP_MUL, operands[0], operands[1]);
    case OP_MIN:
    case OP_MAX: return combine(narrower, OP_MAX, operands[0], operands[1]);
    case OP_WHERE: return combine(narrower, OP_MAX, operands[1], operands[2]);
    case OP_MOD: return bound_of(narrower, operands[1]);
    case OP_DIV:
    case OP_CEIL_DIV:
    case OP_SHR:
    case OP_NEG:
    case OP_ABS: return bound_of(narrower, operands[0]);
    default: return (Bound){0};
    }
}

static Bound find_bound(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    bool scaled = (is_operation(value, OP_MUL) || is_operation(value, OP_ADD)) &&
                  is_constant(value->operands[1]);
    Bound bound = {0};
    if (value->launch_invariant && !is_constant(value) && !scaled && value->known.low > INT64_MIN)
        bound = (Bound){unary(graph, OP_ABS, value), TYPICAL_DIM};
    else if (value->launch_invariant && !is_constant(value) && !scaled)
        bound = (Bound){binary(graph, OP_MAX, value, with_integer(graph, OP_MUL, value, -1)),
                        TYPICAL_DIM};
    else if (!known_within(value, -(1 << 20), 1 << 20))
        bound = bound_from_operands(narrower, value);
    if (bound.value || !known_to_fit(value))
        return bound;
    int64_t most = value->known.high > -value->known.low ? value->known.high : -value->known.low;
    return (Bound){integer(graph, TYPE_I64, most), (double)most};
}

static Bound bound_of(Narrower *narrower, Value *value) {
    Bound *bound = value_map_get(&narrower->bounds, value);
    if (!bound) {
        bound = NEW(narrower->graph->arena, Bound);
        *bound = find_bound(narrower, value);
        value_map_set(&narrower->bounds, value, bound);
    }
    return *bound;
}

static bool may_fit(Narrower *narrower, Value *value) {
    if (known_within(value, INT32_MIN, INT32_MAX))
        return true;
    Bound bound = bound_of(narrower, value);
    return !narrower->unit->plan->general && bound.value &&
           bound.typical <= (double)INDEX_LIMIT / 2;
}

/* Whether all of them are the sign extensions of their low halves, under guards if need be. */
static bool all_fit(Narrower *narrower, Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        if (!may_fit(narrower, values[i]))
            return false;
    }
    for (int i = 0; i < count; i++) {
        if (known_within(values[i], INT32_MIN, INT32_MAX))
            continue;
        Value *bound = bound_of(narrower, values[i]).value;
        if (!unit_guard(narrower->unit, with_integer(narrower->graph, OP_LE, bound, INT32_MAX)))
            return false;
        refine_known(values[i], (Known){-INT32_MAX, INT32_MAX, UINT64_MAX});
    }
    return true;
}

/* ---- Low halves ---- */

static Value *fitted(Narrower *narrower, Value *value) {
    Value *low = low_half(narrower, value);
    if (!is_constant(low))
        refine_known(low, value->known);
    return low;
}

/* An operation that needs its operands whole, in 32 bits; or NULL. */
static Value *on_fitted_operands(Narrower *narrower, Value *value) {
    Value *const *operands = value->operands;
    Operation operation = value->operation;
    bool divides = operation == OP_DIV || operation == OP_MOD || operation == OP_CEIL_DIV;
    bool shifts = operation == OP_SHR;
    if (!divides && !shifts && operation != OP_MIN && operation != OP_MAX && operation != OP_ABS)
        return NULL;
    /* The one i32 whose negation is not an i32 stays out. */
    if (((divides && !known_non_negative(operands[1])) || operation == OP_ABS) &&
        operands[0]->known.low == INT32_MIN)
        return NULL;
    if (!all_fit(narrower, operands, shifts ? 1 : value->count))
        return NULL;
    if (divides)
        unit_guard_range(narrower->unit, operands[1], 1, INT32_MAX);
    Value *last = operands[value->count - 1];
    return binary(narrower->graph, operation, fitted(narrower, operands[0]),
                  shifts ? narrowed(narrower, last) : fitted(narrower, last));
}

static Value *low_half_of_operation(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    Value *const *operands = value->operands;
    switch (value->operation) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_NEG:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_NOT:
        return binary(graph, value->operation, low_half(narrower, operands[0]),
                      low_half(narrower, operands[value->count - 1]));
    case OP_SHL:
        return binary(graph, OP_SHL, low_half(narrower, operands[0]),
                      narrowed(narrower, operands[1]));
    case OP_WHERE:
        return where(graph, narrowed(narrower, operands[0]), low_half(narrower, operands[1]),
                     low_half(narrower, operands[2]));
    case OP_CAST: return type_is_float(operands[0]->type) ? NULL : low_half(narrower, operands[0]);
    default: return value->type == TYPE_I64 ? on_fitted_operands(narrower, value) : NULL;
    }
}

/* NULL where it can only be cut from the whole. */
static Value *direct_low_half(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    if (value->launch_invariant || type_bytes(value->type) < 8)
        return NULL;
    if (value->kind == VALUE_IOTA)
        return iota_along(graph, TYPE_I32, value->axes);
    if (value->kind == VALUE_OPERATION)
        return low_half_of_operation(narrower, value);
    if (value->kind != VALUE_POSITION)
        return NULL;
    /* What is known of a position must stay on a node of its own: it is not true of the bare value.
     */
    Value *half = low_half(narrower, value->operands[0]);
    Value *lowest = integer(graph, TYPE_I32, INT32_MIN);
    return position(graph, half, lowest, integer(graph, TYPE_I32, INT32_MAX));
}

static Value *with_narrowed_operands(Narrower *narrower, Value *value);

static Value *low_half(Narrower *narrower, Value *value) {
    Value *low = value_map_get(&narrower->low, value);
    if (low)
        return low;
    low = direct_low_half(narrower, value);
    if (!low)
        low = cast(narrower->graph, TYPE_I32,
                   type_bytes(value->type) < 8 ? narrowed(narrower, value)
                                               : with_narrowed_operands(narrower, value));
    if (known_within(value, INT32_MIN, INT32_MAX) && !is_constant(low))
        refine_known(low, value->known);
    value_map_set(&narrower->low, value, low);
    return low;
}

/* ---- Whole values ---- */

/* The elements that an access's slice of its tensor spans, without some of its dimensions. */
static Value *span_of(Graph *graph, const Value *access, uint32_t sliced) {
    const Transfer *transfer = access->transfer;
    Value *span = integer(graph, TYPE_I64, 1);
    bool dense = transfer->tensor->dense;
    for (int i = transfer->shape.count - 1; i >= 0; i--) {
        Value *extent = transfer->shape.items[i];
        if (i < 32 && sliced >> i & 1)
            dense = false;
        else if (dense)
            span = binary(graph, OP_MUL, span, extent);
        else
            span = binary(graph, OP_ADD, span,
                          binary(graph, OP_MUL, with_integer(graph, OP_SUB, extent, 1),
                                 transfer->strides.items[i]));
    }
    return span;
}

static Value *narrowed_operand(void *context, Value *user, int index);

static Value *with_narrowed_operands(Narrower *narrower, Value *value) {
    if (value->pinned || value->launch_invariant)
        return value;
    Value *operands[4];
    for (int i = 0; i < value->count; i++)
        operands[i] = narrowed_operand(narrower, value, i);
    return rebuild(narrower->graph, value, operands);
}

/* To compare a small tile with any scalar, the scalar need only be clamped, once, to just outside
 * the tile's range. */
static Value *clamped_comparison(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    int side = value->operands[0]->axes != 0;
    Value *scalar = value->operands[side], *tile = value->operands[!side], *operands[2];
    if (scalar->axes || !tile->axes || scalar->type != TYPE_I64 ||
        !known_within(tile, -INDEX_LIMIT, INDEX_LIMIT))
        return NULL;
    Value *clamped = with_integer(graph, OP_MAX, narrowed(narrower, scalar), tile->known.low - 1);
    operands[side] =
        cast(graph, TYPE_I32, with_integer(graph, OP_MIN, clamped, tile->known.high + 1));
    operands[!side] = fitted(narrower, tile);
    return binary(graph, value->operation, operands[0], operands[1]);
}

/* Two indices, as a causal mask has: their positions go to one side, and their origins to the
 * other. */
static Value *comparison_of_positions(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    Value *a = value->operands[0], *b = value->operands[1];
    if (a->type != TYPE_I64 || !known_within(a, INT64_MIN / 4, INT64_MAX / 4) ||
        !known_within(b, INT64_MIN / 4, INT64_MAX / 4))
        return NULL;
    Affine difference = affine_of(graph, binary(graph, OP_SUB, a, b)), parts[2] = {{0}};
    FOR_EACH (AffineTerm, term, difference) {
        Affine *part = &parts[!term->atom->axes];
        VEC_PUSH(graph->arena, part, *term);
    }
    Value *positions = affine_value(graph, parts[0]);
    Value *origins = unary(graph, OP_NEG, affine_value(graph, parts[1]));
    return clamped_comparison(narrower, operation_value(graph, value->operation, TYPE_BOOL,
                                                        (Value *[]){positions, origins}, 2));
}

static Value *narrowed_comparison(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    ScalarType type = value->operands[0]->type == TYPE_U64 ? TYPE_U32 : TYPE_I32;
    Value *operands[2];
    for (int i = 0; i < 2; i++) {
        Value *operand = value->operands[i];
        bool from_signed =
            is_operation(operand, OP_CAST) && type_is_signed(operand->operands[0]->type);
        operands[i] = type == TYPE_U32 && from_signed ? operand->operands[0] : operand;
        if (operands[i]->type == TYPE_U64 && !known_to_fit(operands[i]))
            return NULL;
    }
    if (!all_fit(narrower, operands, 2)) {
        Value *clamped = clamped_comparison(narrower, value);
        return clamped || !value->axes ? clamped : comparison_of_positions(narrower, value);
    }
    return binary(graph, value->operation, cast(graph, type, fitted(narrower, operands[0])),
                  cast(graph, type, fitted(narrower, operands[1])));
}

static Value *find_narrowed(Narrower *narrower, Value *value) {
    Graph *graph = narrower->graph;
    Value *first = value->kind == VALUE_OPERATION ? value->operands[0] : NULL, *result = NULL;
    bool from_wide = first && (first->type == TYPE_I64 || first->type == TYPE_U64);
    if (from_wide && operation_is_comparison(value->operation))
        return narrowed_comparison(narrower, value);
    if (from_wide && value->operation == OP_CAST && type_is_integer(value->type) &&
        type_bytes(value->type) < 8)
        return cast(graph, value->type, low_half(narrower, first));
    if (from_wide && value->operation == OP_CAST && first->type == TYPE_I64 &&
        type_is_float(value->type))
        return all_fit(narrower, &first, 1) ? cast(graph, value->type, fitted(narrower, first))
                                            : NULL;
    if (value->type == TYPE_I64 && is_operation(value, OP_MUL) && !known_to_fit(value) &&
        known_to_fit(first) && known_to_fit(value->operands[1]))
        return operate(graph, OP_MUL_WIDE, TYPE_I64,
                       (Value *[4]){fitted(narrower, first), fitted(narrower, value->operands[1])});
    if (value->type == TYPE_I64 && known_within(value, INT32_MIN, INT32_MAX))
        result = direct_low_half(narrower, value);
    else if (value->type == TYPE_I64 && first)
        result = on_fitted_operands(narrower, value);
    return result ? cast(graph, TYPE_I64, result) : NULL;
}

static Value *narrowed(Narrower *narrower, Value *value) {
    Value *result = value_map_get(&narrower->whole, value);
    if (result || value->pinned || value->launch_invariant)
        return result ? result : value;
    result = find_narrowed(narrower, value);
    if (!result)
        result = with_narrowed_operands(narrower, value);
    value_map_set(&narrower->whole, value, result);
    return result;
}

/* A new counter stands for the old one, which its users go on naming until they are rewritten. */
static void narrow_counter(Narrower *narrower, Control *loop) {
    Graph *graph = narrower->graph;
    Value *old = loop->counter, *const *ends = old->operands;
    Value *past = with_integer(graph, OP_ADD, ends[1], old->constant.integer);
    if (!all_fit(narrower, (Value *[]){ends[0], ends[1], past}, 3))
        return;
    loop->counter = detached_value(
        graph,
        (Value){VALUE_COUNTER, TYPE_I32, .constant = old->constant, .location = old->location,
                OPERANDS(fitted(narrower, ends[0]), fitted(narrower, ends[1]))});
    loop->counter->scope = loop->body;
    if (loop->counter->known.low >= loop->counter->known.high) /* see clone_loop */
        loop->counter->known = (Known){INT32_MIN, INT32_MAX, old->known.ones};
    refine_known(old, loop->counter->known);
    value_map_set(&narrower->low, old, loop->counter);
    value_map_set(&narrower->whole, old, cast(graph, TYPE_I64, loop->counter));
}

/* A condition for the launch, in the light of the guards that have been added since it was made. */
static Value *reconsidered(Graph *graph, Value *value, int depth) {
    enum { DEEPEST = 8 };
    if (value->kind != VALUE_OPERATION || depth == DEEPEST)
        return value;
    Value *operands[4] = {0};
    for (int i = 0; i < value->count; i++)
        operands[i] = reconsidered(graph, value->operands[i], depth + 1);
    refine_known(value, infer_known(graph, value));
    return operate(graph, value->operation, value->type, operands);
}

static bool is_loaded(Graph *graph, Value *value) {
    ValueList parts = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, part, parts) {
        if ((*part)->kind == VALUE_LOAD)
            return true;
    }
    return false;
}

/* The term of an offset that picks one of the tensor's gathered slices, or NULL. It alone takes 64
 * bits, and moves the pointer; so a cache of any size needs only its pages to be small. */
static const AffineTerm *gathered_term(Graph *graph, const Value *access, Affine terms) {
    const Transfer *transfer = access->transfer;
    const AffineTerm *found = NULL;
    if (!transfer->gathered)
        return NULL;
    Value *stride =
        with_integer(graph, OP_MUL, transfer->strides.items[log2_of(transfer->gathered)],
                     transfer->tensor->type.bytes / type_bytes(access->type));
    FOR_EACH (const AffineTerm, term, terms) {
        if (term->coefficient != stride || !is_loaded(graph, term->atom))
            continue;
        if (found)
            return NULL;
        found = term;
    }
    return found;
}

static bool span_fits(Narrower *narrower, const Value *access, uint32_t sliced) {
    int64_t scalars = access->transfer->tensor->type.bytes / type_bytes(access->type);
    Value *span = span_of(narrower->graph, access, sliced);
    return span->launch_invariant &&
           unit_guard(narrower->unit,
                      with_integer(narrower->graph, OP_LE, span, INDEX_LIMIT / scalars));
}

static Value *narrowed_offset(Narrower *narrower, Value *access) {
    Graph *graph = narrower->graph;
    const Transfer *transfer = access->transfer;
    Value *offset = access->operands[AT_OFFSET];
    Affine terms = transfer->gathered ? affine_of(graph, offset) : (Affine){0}, rest = {0};
    const AffineTerm *gathered = gathered_term(graph, access, terms);
    if (!gathered || !span_fits(narrower, access, transfer->sliced | transfer->gathered))
        return span_fits(narrower, access, transfer->sliced) ? low_half(narrower, offset)
                                                             : narrowed(narrower, offset);
    FOR_EACH (const AffineTerm, term, terms) {
        if (term != gathered)
            VEC_PUSH(graph->arena, &rest, *term);
    }
    Value *bytes = with_integer(graph, OP_MUL, gathered->coefficient, type_bytes(access->type));
    bool is_short = known_within(gathered->atom, INT32_MIN, INT32_MAX) &&
                    unit_guard_range(narrower->unit, bytes, 0, INT32_MAX);
    value_map_set(&narrower->moves, access,
                  is_short ? operate(graph, OP_MUL_WIDE, TYPE_I64,
                                     (Value *[4]){cast(graph, TYPE_I32, gathered->atom),
                                                  cast(graph, TYPE_I32, bytes)})
                           : binary(graph, OP_MUL, gathered->atom, bytes));
    return low_half(narrower, affine_value(graph, rest));
}

static Value *narrowed_operand(void *context, Value *user, int index) {
    Narrower *narrower = context;
    Value *operand = user->operands[index];
    if (user->kind == VALUE_COUNTER && user->type == TYPE_I32)
        return operand;
    if (index == AT_WIDE && is_access(user) && operand->launch_invariant)
        return reconsidered(narrower->graph, operand, 0);
    if (index == AT_OFFSET && is_access(user))
        return narrowed_offset(narrower, user);
    Value *move = index == AT_START ? value_map_get(&narrower->moves, user) : NULL;
    if (move)
        operand = binary(narrower->graph, OP_ADD, operand, move);
    return narrowed(narrower, operand);
}

void narrow_integers(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap empty = {.arena = graph->arena};
    Narrower narrower = {unit, graph, empty, empty, empty, empty};
    ValueList values = pinned_values(graph, graph->body);
    FOR_EACH (Value *, value, values) {
        if ((*value)->kind == VALUE_LOOP)
            narrow_counter(&narrower, (*value)->control);
    }
    rewrite_graph(graph, &(Rewriter){.operand = narrowed_operand, .context = &narrower});
}
