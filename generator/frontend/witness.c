#include "generator/frontend/witness.h"

#include "generator/frontend/job.h"

#include <inttypes.h>

enum { ATTEMPTS = 300, REPAIRS = 24, MOST_AXES = 64, TYPICAL_MULTIPROCESSORS = 108 };

typedef struct Guess {
    bool known;
    Constant value;
} Guess;

/* The value of an axis, and the ends of the tile that holds it. */
typedef struct Position {
    bool known;
    int64_t value, first, last;
} Position;

typedef struct Search {
    Path *path;
    uint64_t random;
    VEC(int64_t) sizes; /* the values that params are drawn from */
    Constant params[LIMIT_PARAMS];
    bool read[LIMIT_PARAMS]; /* by what has been evaluated since this was cleared */
    Position positions[2][MOST_AXES];
    ExprList unknown;
    int depth;
} Search;

static int64_t below(Search *search, int64_t count) {
    search->random = search->random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(search->random >> 33) % count;
}

/* ---- Evaluation, in one of the two blocks ---- */

static Guess evaluate(Search *search, int block, const Expr *expr);

static bool is_known_as(Guess guess, bool truth) {
    return guess.known && (guess.value.integer != 0) == truth;
}

static Guess evaluate_operation(Search *search, int block, const Expr *expr) {
    Guess guesses[3] = {{0}}, result = {.known = true};
    ScalarType types[3] = {0};
    Constant values[3] = {{0}};
    for (int i = 0; i < operation_operands(expr->operation); i++) {
        guesses[i] = evaluate(search, block, expr->operands[i]);
        if (expr->type == TYPE_BOOL && (expr_is(expr, OP_AND) || expr_is(expr, OP_OR)) &&
            is_known_as(guesses[i], expr_is(expr, OP_OR)))
            return guesses[i];
        types[i] = expr->operands[i]->type;
        values[i] = guesses[i].value;
        result.known &= guesses[i].known;
    }
    if (expr_is(expr, OP_WHERE) && guesses[0].known)
        return guesses[values[0].integer ? 1 : 2];
    result.known =
        result.known && operation_fold(expr->operation, expr->type, types, values, &result.value);
    return result;
}

static Guess evaluate_axis(const Search *search, int block, const Expr *expr) {
    int index = 0;
    while (search->path->axes.items[index] != expr->axis)
        index++;
    Position at = search->positions[block][index];
    return (Guess){at.known,
                   {expr->kind == EXPR_FIRST  ? at.first
                    : expr->kind == EXPR_LAST ? at.last
                                              : at.value}};
}

static Guess evaluate(Search *search, int block, const Expr *expr) {
    Guess result = {0};
    if (search->depth > LIMIT_EXPRESSION_DEPTH)
        search->path->steps_left = 0;
    if (search->path->steps_left <= 0)
        return result;
    search->path->steps_left--;
    search->depth++;
    if (expr->kind == EXPR_CONSTANT) {
        result = (Guess){true, expr->constant};
    } else if (expr->kind == EXPR_PARAM) {
        search->read[expr->param->index] = true;
        result = (Guess){true, search->params[expr->param->index]};
    } else if (expr->kind == EXPR_SMS) {
        result = (Guess){true, {TYPICAL_MULTIPROCESSORS}};
    } else if (expr->kind == EXPR_OPERATION) {
        result = evaluate_operation(search, block, expr);
    } else if (expr->kind == EXPR_LOCAL) {
        const LocalUse *use = map_get_pointer(&search->path->locals, expr->local);
        if (!use->reassigned)
            result = evaluate(search, block, use->first);
    } else if (expr->axis) {
        result = evaluate_axis(search, block, expr);
    }
    search->depth--;
    return result;
}

/* Evaluates something that the witness rests on. */
static Guess rely_on(Search *search, int block, const Expr *expr) {
    Guess guess = evaluate(search, block, expr);
    if (!guess.known)
        VEC_PUSH(search->path->arena, &search->unknown, expr);
    return guess;
}

/* ---- Sizes ---- */

/* The constants in an assumption are likely to meet it, and so are their multiples. */
static void collect_sizes(Search *search, const Expr *expr) {
    if (--search->path->steps_left <= 0)
        return;
    int64_t size =
        expr->kind == EXPR_CONSTANT && type_is_integer(expr->type) ? expr->constant.integer : 0;
    if (size > 0)
        VEC_PUSH(search->path->arena, &search->sizes, size);
    if (size > 0 && size < INT32_MAX)
        VEC_PUSH(search->path->arena, &search->sizes, size * 4096);
    for (int i = 0; expr->kind == EXPR_OPERATION && i < operation_operands(expr->operation); i++)
        collect_sizes(search, expr->operands[i]);
}

static void set_param(Search *search, const Param *param, int64_t size) {
    if (!param_is_tensor(param))
        search->params[param->index] =
            constant_convert(param->type.scalar, TYPE_I64, (Constant){size});
}

static int64_t any_size(Search *search) {
    return search->sizes.items[below(search, search->sizes.count)];
}

/* The first attempts give all params one size. While an assumption fails, some of the params that
 * it reads are drawn again. */
static bool choose_sizes(Search *search, int attempt) {
    const Path *path = search->path;
    FOR_EACH (const Param *const, param, path->kernel->params)
        set_param(search, *param,
                  attempt < search->sizes.count ? search->sizes.items[attempt] : any_size(search));
    for (int i = 0, repairs = 0; i < path->assumed.count; i++) {
        memset(search->read, 0, sizeof search->read);
        if (is_known_as(evaluate(search, 0, path->assumed.items[i]), true))
            continue;
        if (++repairs > REPAIRS)
            return false;
        FOR_EACH (const Param *const, param, path->kernel->params) {
            if (search->read[(*param)->index] && below(search, 2))
                set_param(search, *param, any_size(search));
        }
        i = -1;
    }
    memset(search->read, 0, sizeof search->read);
    return true;
}

/* ---- Positions ---- */

/* Which of an axis's tiles a block takes, and how far into it the position is. */
typedef struct Offset {
    uint64_t tile, within;
} Offset;

static Offset any_offset(Search *search) {
    static const uint64_t offsets[] = {0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 8, 16, 64, UINT64_MAX};
    uint64_t tile = offsets[below(search, COUNT_OF(offsets))];
    return (Offset){tile, offsets[below(search, COUNT_OF(offsets))]};
}

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* False if the axis's range is empty. */
static bool set_position(Search *search, int block, int index, Offset offset) {
    const Axis *axis = search->path->axes.items[index];
    Guess low = rely_on(search, block, axis->low), high = rely_on(search, block, axis->high);
    Position *at = &search->positions[block][index];
    *at = (Position){.known = low.known && high.known};
    if (!at->known || high.value.integer <= low.value.integer)
        return !at->known;
    uint64_t start = (uint64_t)low.value.integer, end = (uint64_t)high.value.integer - start - 1;
    uint64_t tile = axis->tile ? (uint64_t)axis->tile : 1;
    uint64_t first = least(offset.tile, end / tile) * tile, reach = least(tile - 1, end - first);
    at->first = (int64_t)(start + first);
    at->last = (int64_t)(start + first + reach);
    at->value = (int64_t)(start + first + least(offset.within, reach));
    return true;
}

/* The plain choice is the first two blocks along the axis, and the start of everything else.
 * Windows that overlap meet at a seam: the end of one tile, and the start of the next. */
static bool choose_positions(Search *search, int axis, uint64_t free, bool plain) {
    bool seam = !plain && !below(search, 4);
    for (int i = 0; i < search->path->axes.count; i++) {
        Offset offsets[2] = {{0, 0}, {0, 0}};
        if (!plain && below(search, 3))
            offsets[0] = offsets[1] = any_offset(search);
        offsets[1].tile += i == axis;
        if (!plain && (i == axis || i >= search->path->grid_rank || free >> i & 1) &&
            below(search, 2))
            offsets[1] = any_offset(search);
        if (seam && (i == axis || i >= search->path->grid_rank)) {
            offsets[0] = i == axis ? (Offset){0, UINT64_MAX} : offsets[0];
            offsets[1] = (Offset){i == axis, 0};
        }
        if (!set_position(search, 0, i, offsets[0]) || !set_position(search, 1, i, offsets[1]))
            return false;
    }
    return search->positions[0][axis].first != search->positions[1][axis].first;
}

/* ---- The search ---- */

static bool may_agree(Search *search, const Expr *subscript, Guess extent) {
    Guess a = rely_on(search, 0, subscript), b = rely_on(search, 1, subscript);
    return !a.known || !b.known ||
           (a.value.integer == b.value.integer && a.value.integer >= 0 &&
            a.value.integer < extent.value.integer);
}

static bool may_collide(Search *search, const Access *access) {
    FOR_EACH (const PathCondition, step, search->path->conditions) {
        for (int block = 0; block < 2; block++) {
            if (is_known_as(rely_on(search, block, step->condition), !step->holds))
                return false;
        }
    }
    for (int i = 0; i < access->subscripts.count; i++) {
        Guess extent = evaluate(search, 0, access->tensor->shape.items[i]);
        if (extent.value.integer <= 0 || !may_agree(search, access->subscripts.items[i], extent))
            return false;
    }
    FOR_EACH (const FieldIndex, field, access->field_indices) {
        if (!may_agree(search, field->index, (Guess){true, {field->extent}}))
            return false;
    }
    return search->path->steps_left > 0;
}

static const char *describe(const Search *search, int axis) {
    const Path *path = search->path;
    Text text = {.arena = path->arena};
    FOR_EACH (const Param *const, param, path->kernel->params) {
        if (search->read[(*param)->index] && type_is_integer((*param)->type.scalar))
            text_printf(&text, "%s%s = %" PRId64 ", ", text.length ? "" : "with ", (*param)->name,
                        search->params[(*param)->index].integer);
    }
    for (int block = 0; block < 2; block++) {
        text_append(&text, block ? " and " : "the blocks at ");
        for (int i = 0, shown = 0; i < path->grid_rank; i++) {
            if (i == axis || search->positions[0][i].first != search->positions[1][i].first)
                text_printf(&text, "%s%s = %" PRId64, shown++ ? ", " : "",
                            path->axes.items[i]->name, search->positions[block][i].first);
        }
    }
    return text_string(&text);
}

Witness find_witness(Path *path, const Access *access, int axis, uint64_t free) {
    static const int64_t sizes[] = {1024, 64, 2, 1 << 20, 4, 1, 8, 256, 3, 16, 4096, 0};
    if (path->axes.count > MOST_AXES)
        return (Witness){0};
    Search search = {path, .random = 1};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        VEC_PUSH(path->arena, &search.sizes, sizes[i]);
    FOR_EACH (const Expr *const, assumed, path->assumed)
        collect_sizes(&search, *assumed);
    for (int attempt = 0; attempt < ATTEMPTS && path->steps_left > 0; attempt++) {
        search.unknown.count = 0;
        if (choose_sizes(&search, attempt) &&
            choose_positions(&search, axis, free, attempt < search.sizes.count) &&
            may_collide(&search, access))
            return (Witness){describe(&search, axis), search.unknown};
    }
    return (Witness){0};
}
