/* Proves that a dim can be split, by following positions along it through the typed tree.
 *
 * Think of the dim D as cut into granules, which no shard divides. An extent such as `D / 256` or
 * `D * P` has a *scale*: so many places for each unit of D. An axis over such an extent is a
 * *position* at that scale: in a shard it is less than in the whole launch by scale times the
 * shard's start, and it stays within its block's granule. Every other value must be *neutral*, the
 * same in a shard as in the whole. For a position p:
 *
 *     p * c + r    is a position at c times the scale, if r is neutral and within 0..c
 *     p / c        is a position at a c-th of the scale
 *     p % c        is neutral
 *
 * The last two hold once a granule has a multiple of c places, so they may make granules larger.
 * A position may go nowhere else but into a subscript whose extent has its scale, and such an
 * extent takes no other subscript. Then a block touches only its own granule of the split tensors,
 * and computes the same whichever shard that falls in. Every tensor that is written must be split,
 * but for scratch that each shard fills for itself, away from any axis that runs along the dim.
 *
 * Whatever is not proved is refused, at the first place that stands in the way. */
#include "generator/host/shardability.h"

#include "base/map.h"
#include "generator/frontend/spec.h"

enum { MOST_FACTORS = 8, LARGEST_NUMBER = 1 << 30 };

/* A fraction times some neutral expressions, compared by their form. */
typedef struct Product {
    int64_t over, under;
    int factor_count;
    const Expr *factors[MOST_FACTORS];
} Product;

typedef struct Position {
    Product scale;
    Product room; /* a neutral value below this may be added without leaving the granule */
} Position;

typedef struct Analysis {
    Arena *arena;
    const Param *dim;
    Map positions; /* by axis, local or expression; `neutral` where it is none */
    Map mentions;
    const Axis *spanning; /* the one axis in scope that runs along the dim */
    const Axis *of_grid;  /* that axis, if each block has a single position along it */
    Map declared_under;   /* by local: what `spanning` was at its declaration */
    int64_t multiple;
    const char *refusal;
} Analysis;

static const Product one = {.over = 1, .under = 1};

static PRINTF_LIKE(3, 4) void refuse(Analysis *analysis, Location location, const char *format,
                                     ...) {
    if (analysis->refusal)
        return;
    Text text = {.arena = analysis->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (location.source)
        text_printf(&text, " (%s:%d)", location.source->name, location.line);
    analysis->refusal = text.data;
}

/* ---- Products ---- */

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static void need_multiple(Analysis *analysis, int64_t of, Location location) {
    int64_t multiple = analysis->multiple / common_divisor(analysis->multiple, of) * of;
    if (multiple > LARGEST_NUMBER)
        refuse(analysis, location, "its shards would have to be too large");
    else
        analysis->multiple = multiple;
}

static bool is_small_number(const Expr *expr) {
    return expr->kind == EXPR_CONSTANT && type_is_integer(expr->type) &&
           expr->constant.integer > 0 && expr->constant.integer <= LARGEST_NUMBER;
}

bool same_host_value(const Expr *a, const Expr *b) {
    if (a == b || a->kind != b->kind || a->type != b->type)
        return a == b;
    if (a->kind == EXPR_CONSTANT)
        return a->constant.integer == b->constant.integer;
    if (a->kind != EXPR_OPERATION)
        return (a->kind == EXPR_PARAM || a->kind == EXPR_SMS) && a->param == b->param;
    bool same = a->operation == b->operation;
    for (int i = 0; same && i < operation_operands(a->operation); i++)
        same = same_host_value(a->operands[i], b->operands[i]);
    return same;
}

static bool scale_by(Product *product, int64_t over, int64_t under) {
    over *= product->over;
    under *= product->under;
    product->over = over / common_divisor(over, under);
    product->under = under / common_divisor(over, under);
    return product->over <= LARGEST_NUMBER && product->under <= LARGEST_NUMBER;
}

static bool multiply(Product *product, const Expr *by) {
    if (is_small_number(by))
        return scale_by(product, by->constant.integer, 1);
    if (expr_is(by, OP_MUL))
        return multiply(product, by->operands[0]) && multiply(product, by->operands[1]);
    if (by->kind == EXPR_CONSTANT || product->factor_count == MOST_FACTORS)
        return false;
    product->factors[product->factor_count++] = by;
    return true;
}

/* False unless the product holds each of the divisor's expressions. */
static bool divide(Product *product, const Product *by) {
    for (int i = 0; i < by->factor_count; i++) {
        int at = 0;
        while (at < product->factor_count && !same_host_value(product->factors[at], by->factors[i]))
            at++;
        if (at == product->factor_count)
            return false;
        product->factors[at] = product->factors[--product->factor_count];
    }
    return scale_by(product, by->under, by->over);
}

static bool equal(Product a, const Product *b) {
    return divide(&a, b) && a.factor_count == 0 && a.over == a.under;
}

/* ---- Extents ---- */

static bool mentions_dim(Analysis *analysis, const Expr *expr) {
    if (expr->kind != EXPR_OPERATION)
        return expr->kind == EXPR_PARAM && expr->param == analysis->dim;
    bool *known = map_get_bytes(&analysis->mentions, &expr, sizeof(void *));
    if (known)
        return *known;
    known = NEW(analysis->arena, bool);
    for (int i = 0; i < operation_operands(expr->operation); i++)
        *known |= mentions_dim(analysis, expr->operands[i]);
    map_put_bytes(&analysis->mentions, &expr, sizeof(void *), known);
    return *known;
}

static bool find_scale(Analysis *analysis, const Expr *extent, Product *scale) {
    *scale = one;
    if (extent->kind != EXPR_OPERATION)
        return true;
    Operation operation = extent->operation;
    if (operation != OP_MUL && operation != OP_DIV && operation != OP_CEIL_DIV)
        return false;
    const Expr *inner = extent->operands[0], *other = extent->operands[1];
    if (operation == OP_MUL && mentions_dim(analysis, other)) {
        other = inner;
        inner = extent->operands[1];
    }
    if (mentions_dim(analysis, other) || !find_scale(analysis, inner, scale))
        return false;
    if (operation == OP_MUL)
        return multiply(scale, other);
    if (!is_small_number(other) || !scale_by(scale, 1, other->constant.integer))
        return false;
    need_multiple(analysis, scale->under, extent->location);
    return true;
}

/* The scale of an extent that mentions the dim; false after a refusal. */
static bool extent_scale(Analysis *analysis, const Expr *extent, Product *scale) {
    if (find_scale(analysis, extent, scale))
        return true;
    refuse(analysis, extent->location, "the extent `%s` is not in proportion to it",
           expr_text(analysis->arena, extent));
    return false;
}

/* An extent less its rounding up, `ceil_div(x, c) * c`. Each shard may pad its own scratch and
 * axes, since the positions that that adds reach no param. */
static const Expr *unpadded(const Expr *extent) {
    const Expr *count = expr_is(extent, OP_MUL) ? extent->operands[0] : extent;
    bool pads = count != extent && expr_is(count, OP_CEIL_DIV) &&
                is_small_number(extent->operands[1]) &&
                same_host_value(count->operands[1], extent->operands[1]);
    return pads ? count->operands[0] : extent;
}

/* ---- Values ---- */

static const Position *follow(Analysis *analysis, const Expr *expr);

/* A map cannot hold NULL, so the analysis itself stands for a neutral value. */
static const Position *record(Analysis *analysis, const void *key, const Position *position) {
    void *kept = position ? arena_copy(analysis->arena, position, sizeof *position) : NULL;
    map_put_bytes(&analysis->positions, &key, sizeof key, kept ? kept : analysis);
    return kept;
}

static bool recall(const Analysis *analysis, const void *key, const Position **position) {
    const void *found = map_get_bytes(&analysis->positions, &key, sizeof key);
    *position = found == analysis ? NULL : found;
    return found != NULL;
}

static void refuse_position(Analysis *analysis, const Expr *expr) {
    refuse(analysis, expr->location, "the result depends on the position along it, in `%s`",
           expr_text(analysis->arena, expr));
}

static void need_neutral(Analysis *analysis, const Expr *expr) {
    if (expr && follow(analysis, expr))
        refuse_position(analysis, expr);
}

/* Whether 0 <= value < room for sure. If so, `room` becomes the step between the values that
 * `value` takes, which is the room that is left. */
static bool fits_in(const Expr *value, Product *room) {
    if (expr_is(value, OP_ADD))
        return fits_in(value->operands[0], room) && fits_in(value->operands[1], room);
    Product step = one, bound = one;
    if (expr_is(value, OP_MUL)) {
        bool first = value->operands[0]->kind == EXPR_AXIS;
        if (!multiply(&step, value->operands[first]))
            return false;
        value = value->operands[!first];
        bound = step;
    }
    if (value->kind == EXPR_CONSTANT) {
        int64_t number = value->constant.integer;
        bool fits = number >= 0 && number < room->over && !room->factor_count && equal(step, &one);
        *room = one;
        return fits;
    }
    const Expr *low = value->kind == EXPR_AXIS ? value->axis->low : NULL;
    if (!low || low->kind != EXPR_CONSTANT || low->constant.integer < 0 ||
        !multiply(&bound, value->axis->high) || !divide(room, &bound))
        return false;
    bool fits = room->factor_count == 0 && room->over >= room->under;
    *room = step;
    return fits;
}

/* Moves a position through one operation with a neutral operand. False if it is lost, and with
 * `*neutral` set if it is taken out. */
static bool move(Analysis *analysis, const Expr *expr, const Expr *other, Position *position,
                 bool *neutral) {
    Operation operation = expr->operation;
    if (operation == OP_MUL)
        return multiply(&position->scale, other) && multiply(&position->room, other);
    if (operation == OP_ADD)
        return fits_in(other, &position->room);
    Product by = one;
    if (other != expr->operands[1])
        return false;
    if (operation == OP_SHR && is_small_number(other) && other->constant.integer < 30)
        by.over = (int64_t)1 << other->constant.integer;
    else if (operation == OP_AND && is_small_number(other) &&
             !(other->constant.integer & (other->constant.integer + 1)))
        by.over = other->constant.integer + 1;
    else if ((operation != OP_DIV && operation != OP_MOD) || !multiply(&by, other))
        return false;
    if (!divide(&position->scale, &by))
        return false;
    need_multiple(analysis, position->scale.under, expr->location);
    position->room = one;
    *neutral = operation == OP_MOD || operation == OP_AND;
    return true;
}

/* Whether it is min(i, HIGH - 1) for an axis i below HIGH, which is i wherever that is present. */
static bool is_clamped_axis(const Expr *expr) {
    if (!expr_is(expr, OP_MIN) || expr->operands[0]->kind != EXPR_AXIS)
        return false;
    const Expr *last = expr->operands[1];
    return expr_is(last, OP_SUB) && is_small_number(last->operands[1]) &&
           last->operands[1]->constant.integer == 1 &&
           same_host_value(last->operands[0], expr->operands[0]->axis->high);
}

static const Position *follow_operation(Analysis *analysis, const Expr *expr) {
    if (is_clamped_axis(expr))
        return follow(analysis, expr->operands[0]);
    if (expr_is(expr, OP_WHERE) && expr->operands[0]->kind == EXPR_CONSTANT)
        return follow(analysis, expr->operands[expr->operands[0]->constant.integer ? 1 : 2]);
    int count = operation_operands(expr->operation), moving = 0, which = 0;
    const Position *found = NULL;
    for (int i = 0; i < count; i++) {
        const Position *operand = follow(analysis, expr->operands[i]);
        moving += operand != NULL;
        which = operand ? i : which;
        found = operand ? operand : found;
    }
    if (!found)
        return record(analysis, expr, NULL);
    Position position = *found;
    bool neutral = false;
    if (moving != 1 || count != 2 || expr->type != TYPE_I64 ||
        !move(analysis, expr, expr->operands[!which], &position, &neutral))
        refuse_position(analysis, expr);
    return record(analysis, expr, neutral || analysis->refusal ? NULL : &position);
}

static void follow_access(Analysis *analysis, const Access *access, Location location,
                          bool written) {
    const Param *tensor = access->tensor;
    int split_axes = 0;
    for (int i = 0; i < tensor->shape.count; i++) {
        const Expr *subscript = access->subscripts.items[i];
        const Expr *extent = tensor->shape.items[i];
        Product scale;
        if (!mentions_dim(analysis, extent)) {
            need_neutral(analysis, subscript);
        } else if (extent_scale(analysis, tensor->kind == PARAM_SCRATCH ? unpadded(extent) : extent,
                                &scale)) {
            const Position *position = follow(analysis, subscript);
            if (!position || !equal(scale, &position->scale))
                refuse(analysis, subscript->location,
                       "the subscript `%s` of %s may cross between shards",
                       expr_text(analysis->arena, subscript), tensor->name);
            split_axes++;
        }
    }
    FOR_EACH (const FieldIndex, field, access->field_indices)
        need_neutral(analysis, field->index);
    if (split_axes && tensor->table)
        refuse(analysis, location, "%s is a table of pointers", tensor->name);
    if (split_axes > 1)
        refuse(analysis, location, "%s has it in two dimensions", tensor->name);
    if (tensor->kind == PARAM_SHARED) {
        if (written && analysis->spanning != analysis->of_grid)
            refuse(analysis, location, "it is reduced over, into %s", tensor->name);
    } else if (written && !split_axes && (tensor->kind != PARAM_SCRATCH || analysis->spanning))
        refuse(analysis, location,
               "%s is written and does not have it, so shards would overlap there", tensor->name);
}

/* An axis of a grid or loop. One that spans the dim walks positions. */
static void follow_axis(Analysis *analysis, const Axis *axis, bool may_span) {
    Position position = {.room = one};
    if (!may_span || !mentions_dim(analysis, axis->high) || axis->low->kind != EXPR_CONSTANT ||
        axis->low->constant.integer != 0) {
        need_neutral(analysis, axis->low);
        need_neutral(analysis, axis->high);
        record(analysis, axis, NULL);
    } else if (extent_scale(analysis, unpadded(axis->high), &position.scale)) {
        if (analysis->spanning)
            refuse(analysis, axis->location, "both %s and %s run along it",
                   analysis->spanning->name, axis->name);
        record(analysis, axis, &position);
        analysis->spanning = axis;
    }
}

static void follow_reduction(Analysis *analysis, const Expr *expr) {
    FOR_EACH (const Binder, binder, expr->binders) {
        const Axis *axis = binder->axis;
        if (mentions_dim(analysis, axis->high))
            refuse(analysis, expr->location, "it is reduced over, along %s", axis->name);
        if (binder->fresh)
            follow_axis(analysis, axis, false);
    }
    need_neutral(analysis, expr->operands[0]);
}

/* A scan or a gather reads other positions of a tile, which may lie in another shard. */
static void need_other_axis(Analysis *analysis, const Expr *expr, const Axis *axis) {
    const Position *position;
    if (recall(analysis, axis, &position) && position)
        refuse(analysis, expr->location, "the result mixes positions along it, of %s", axis->name);
}

static void follow_parts(Analysis *analysis, const Expr *expr) {
    FOR_EACH (const Binder, binder, expr->binders)
        need_other_axis(analysis, expr, binder->axis);
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        need_neutral(analysis, expr->operands[i]);
    FOR_EACH (const Expr *, subscript, expr->subscripts)
        need_neutral(analysis, *subscript);
    if (expr->kind != EXPR_GATHER)
        return;
    FOR_EACH (const Axis *, axis, expr->local->axes)
        need_other_axis(analysis, expr, *axis);
    const Position *position;
    if (recall(analysis, expr->local, &position) && position)
        refuse_position(analysis, expr);
}

/* NULL for a neutral value, and for any after a refusal. */
static const Position *follow(Analysis *analysis, const Expr *expr) {
    const Position *position = NULL;
    if (analysis->refusal || recall(analysis, expr, &position))
        return position;
    switch (expr->kind) {
    case EXPR_PARAM:
        if (expr->param == analysis->dim)
            refuse(analysis, expr->location, "the result depends on its value");
        return NULL;
    case EXPR_AXIS: recall(analysis, expr->axis, &position); return position;
    case EXPR_LOCAL: recall(analysis, expr->local, &position); return position;
    case EXPR_FIRST:
    case EXPR_LAST:
        recall(analysis, expr->axis, &position);
        if (position)
            refuse(analysis, expr->location, "the result depends on where the tiles of %s start",
                   expr->axis->name);
        return NULL;
    case EXPR_LOAD: follow_access(analysis, expr->access, expr->location, false); break;
    case EXPR_REDUCE: follow_reduction(analysis, expr); break;
    case EXPR_OPERATION: return follow_operation(analysis, expr);
    case EXPR_GIVEN:
    case EXPR_GATHER:
    case EXPR_LOOKUP:
    case EXPR_SCAN: follow_parts(analysis, expr); break;
    case EXPR_CONSTANT:
    case EXPR_ADDRESS:
    case EXPR_SMS: break;
    }
    return record(analysis, expr, NULL);
}

/* ---- Statements ---- */

/* A local may name a position if it is never assigned again. One that a loop along the dim carries
 * across iterations is a reduction. */
static void follow_assignment(Analysis *analysis, const Statement *statement) {
    const Local *local = statement->local;
    const Position *before, *value = follow(analysis, statement->value);
    if (statement->declares) {
        record(analysis, local, value);
        map_put_bytes(&analysis->declared_under, &local, sizeof(void *),
                      (void *)analysis->spanning);
    } else if (map_get_bytes(&analysis->declared_under, &local, sizeof(void *)) !=
               analysis->spanning) {
        refuse(analysis, statement->location, "it is reduced over, into %s", local->name);
    } else if (value || (recall(analysis, local, &before) && before)) {
        refuse(analysis, statement->location, "%s holds a position along it, and changes",
               local->name);
    }
}

static void follow_statements(Analysis *analysis, StatementList statements) {
    const Axis *spanning = analysis->spanning;
    FOR_EACH (const Statement *, item, statements) {
        const Statement *statement = *item;
        if (statement->kind == STATEMENT_PRINT || statement->kind == STATEMENT_ASSERT)
            continue;                         /* they change no result */
        if (statement->kind == STATEMENT_FOR) /* a `while` makes iterations depend on each other */
            follow_axis(analysis, statement->axis, !statement->condition);
        need_neutral(analysis, statement->condition);
        if (statement->local)
            follow_assignment(analysis, statement);
        if (statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_ATOMIC) {
            need_neutral(analysis, statement->value);
            follow_access(analysis, statement->access, statement->location, true);
        }
        follow_statements(analysis, statement->body);
        follow_statements(analysis, statement->otherwise);
        analysis->spanning = spanning;
    }
}

static void follow_pass(Analysis *analysis, const Pass *pass) {
    analysis->spanning = NULL;
    FOR_EACH (const Axis *, axis, pass->grid)
        follow_axis(analysis, *axis, true);
    analysis->of_grid = analysis->spanning && analysis->spanning->tile ? NULL : analysis->spanning;
    follow_statements(analysis, pass->body);
}

/* Shards must meet `require` too, and `D % 256 == 0` says how. */
static void follow_requirement(Analysis *analysis, const Expr *condition) {
    if (expr_is(condition, OP_AND)) {
        follow_requirement(analysis, condition->operands[0]);
        follow_requirement(analysis, condition->operands[1]);
    }
    for (int side = 0; side < 2 && expr_is(condition, OP_EQ); side++) {
        const Expr *left = condition->operands[side];
        Product scale;
        if ((!expr_is(left, OP_MOD) && !expr_is(left, OP_AND)) ||
            !is_small_number(left->operands[1]) || !mentions_dim(analysis, left->operands[0]))
            continue;
        int64_t divisor = left->operands[1]->constant.integer + (left->operation == OP_AND);
        if (find_scale(analysis, left->operands[0], &scale) && scale_by(&scale, 1, divisor))
            need_multiple(analysis, scale.under, condition->location);
    }
}

static ExprList extents_with_dim(Analysis *analysis, const Kernel *kernel) {
    ExprList extents = {0};
    FOR_EACH (const Param *, tensor, kernel->params) {
        FOR_EACH (const Expr *, extent, (*tensor)->shape) {
            if (mentions_dim(analysis, *extent))
                VEC_PUSH(analysis->arena, &extents, *extent);
        }
    }
    return extents;
}

Split analyse_split(Arena *arena, const Kernel *kernel, const Param *dim) {
    Analysis analysis = {.arena = arena,
                         .dim = dim,
                         .mentions.arena = arena,
                         .declared_under.arena = arena,
                         .multiple = 1};
    ExprList extents = extents_with_dim(&analysis, kernel);
    if (!extents.count)
        return (Split){0, "no tensor has it in its shape"};
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        follow_requirement(&analysis, requirement->condition);
    FOR_EACH (const Schedule, schedule, kernel->schedules) {
        if (schedule->chosen)
            continue;
        analysis.positions = (Map){.arena = arena};
        FOR_EACH (const Pass *, pass, written_program(schedule)->passes)
            follow_pass(&analysis, *pass);
    }
    FOR_EACH (const Expr *, extent, extents)
        extent_scale(&analysis, *extent, &(Product){0});
    return (Split){analysis.refusal ? 0 : analysis.multiple, analysis.refusal};
}
