/* Work is counted from the typed tree's outline. Most axes stand for their whole range at once. One
 * that a range or a condition depends on is sampled at evenly spaced positions, so causal attention
 * comes to half of the full kind. One that picks out given data is walked, and the boxes that the
 * accesses cover are collected, so an expert or a page that nothing reaches is not counted. */
#include "generator/perf/work.h"

#include "generator/perf/cover.h"
#include "generator/perf/outline.h"

#include <math.h>

/* Positions that nested loops may visit together, and the steps after which counting stops. */
enum { SAMPLED_POSITIONS = 256, DATA_POSITIONS = 1 << 20, MOST_STEPS = 20000000 };

enum { MOST_SCALES = 2 }; /* in one term of a sum */

typedef struct Scope {
    const Axis *axis;
    double positions, length; /* that it now stands for, and of its whole range */
    double visits;            /* that it and the loops around it are walked in */
    bool is_sampled;          /* it, or a loop around it, skips positions */
    const struct Scope *outer;
} Scope;

/* A tensor's loads, or its stores. */
typedef struct Footprint {
    const Param *tensor;
    int64_t *extents;
    Side *box;
    double bytes; /* of every access, with no thought of repeats */
    Cover boxes;
    bool is_sampled;   /* so its boxes are not all there, but its subscripts depend on no data */
    bool is_uncertain; /* unknown data may take it further */
} Footprint;

typedef struct Counter {
    Values values;
    int param_count;
    Footprint *footprints[2]; /* loads and stores; by Param.index, with scratch after the params */
    int tensor_count;
    bool has_data; /* some tensor's contents were given */
    int doubt;     /* how many conditions around the site are not known */
    bool is_lost;  /* a loop around the site has a range that is not known */
    Work work;
} Counter;

const char *pipe_name(Pipe pipe) {
    static const char *const names[] = {"8-bit", "16-bit", "tf32", "f32", "f64"};
    return names[pipe];
}

double work_operations(const Work *work) {
    double total = 0;
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        total += work->operations[pipe];
    return total;
}

Roofline roofline(const Peaks *peaks, const Work *work) {
    Roofline bound = {.memory_seconds = work->bytes / peaks->bandwidth};
    /* The pipes may all be busy at once. */
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        double saved = pipe == PIPE_8_BIT && peaks->has_fp4 ? work->fp4_operations / 2 : 0;
        if (work->operations[pipe] > 0)
            bound.arithmetic_seconds =
                fmax(bound.arithmetic_seconds,
                     (work->operations[pipe] - saved) / peaks->operations[pipe]);
    }
    bound.seconds = fmax(bound.arithmetic_seconds, bound.memory_seconds);
    return bound;
}

static double element_bytes(const Param *tensor) {
    return tensor->packed ? 0.5 : (double)tensor->type.bytes;
}

double tensor_bytes(const Param *param, const Argument *arguments) {
    double bytes = param_is_tensor(param) ? element_bytes(param) : 0;
    for (int axis = 0; axis < param->shape.count; axis++) {
        double extent = (double)evaluate_constant(param->shape.items[axis], arguments).integer;
        bytes *=
            evaluate_constant(param->strides.items[axis], arguments).integer ? extent : extent > 0;
    }
    return bytes;
}

/* How many times something that varies along these tile axes is worked out, in this visit. */
static double positions(const Scope *scope, AxisList varies) {
    double count = 1;
    for (; scope->axis; scope = scope->outer) {
        bool counts = !scope->axis->tile;
        FOR_EACH (const Axis *const, axis, varies)
            counts |= *axis == scope->axis;
        count *= scope->positions / (counts ? 1 : scope->length);
    }
    return count;
}

static Pipe pipe_of_factor(const Expr *factor, int depth) {
    if (factor->kind == EXPR_OPERATION && factor->operation == OP_TF32)
        return PIPE_TF32;
    if (type_bytes(factor->type) == 8)
        return PIPE_F64;
    /* Narrow codes times narrow scales stay on the tensor cores. */
    if (expr_is(factor, OP_MUL) && depth < MOST_SCALES) {
        Pipe left = pipe_of_factor(factor->operands[0], depth + 1);
        Pipe right = pipe_of_factor(factor->operands[1], depth + 1);
        return left > right ? left : right;
    }
    if (factor->kind == EXPR_OPERATION && factor->operation == OP_CAST)
        factor = factor->operands[0];
    return type_bytes(factor->type) == 1   ? PIPE_8_BIT
           : type_bytes(factor->type) == 2 ? PIPE_16_BIT
                                           : PIPE_F32;
}

/* Among a product's factors, which may include scales. */
static int count_fp4_factors(const Expr *factor, int depth) {
    int count = 0, operands = expr_is(factor, OP_MUL) ? 2 : expr_is(factor, OP_CAST);
    for (int i = 0; i < operands && depth <= 2 * MOST_SCALES; i++)
        count += count_fp4_factors(factor->operands[i], depth + 1);
    return factor->type == TYPE_E2M1 ? 1 : count;
}

static void count_terms(Counter *counter, const Scope *scope, const Expr *term, int depth) {
    for (int i = 0; i < count_addends(term, depth); i++)
        count_terms(counter, scope, term->operands[i], depth + 1);
    if (!is_product(term))
        return;
    Pipe left = pipe_of_factor(term->operands[0], 0), right = pipe_of_factor(term->operands[1], 0);
    double count = 2 * positions(scope, term->varies);
    if (counter->doubt || counter->is_lost)
        counter->work.depends_on_data = true;
    else if (term->operation == OP_DOT4)
        counter->work.operations[PIPE_8_BIT] += 4 * count;
    else if (count_fp4_factors(term, 0) == 2)
        counter->work.operations[PIPE_8_BIT] += count, counter->work.fp4_operations += count;
    else
        counter->work.operations[left > right ? left : right] += count;
}

static Footprint *find_footprint(Counter *counter, const Param *tensor, bool is_store) {
    Arena *arena = counter->values.arena;
    const Argument *arguments = counter->values.arguments;
    Footprint *footprint = &counter->footprints[is_store][tensor->index];
    footprint += tensor->kind == PARAM_SCRATCH ? counter->param_count : 0;
    if (footprint->tensor)
        return footprint;
    int rank = tensor->shape.count;
    *footprint =
        (Footprint){tensor, NEW_ARRAY(arena, int64_t, rank), NEW_ARRAY(arena, Side, rank + 1),
                    .boxes = {rank, .seen.arena = arena}};
    for (int i = 0; i < rank; i++)
        footprint->extents[i] = evaluate_constant(tensor->shape.items[i], arguments).integer;
    return footprint;
}

/* Where unknown data give a subscript, all that is sure is that it has some value. */
static void count_access(Counter *counter, const Scope *scope, const Site *site) {
    const Access *access = site->access;
    Footprint *footprint = find_footprint(counter, access->tensor, site->kind == SITE_STORE);
    bool is_doubted = counter->doubt > site->is_in_both || counter->is_lost;
    footprint->is_uncertain |= is_doubted || (scope->is_sampled && counter->has_data);
    if (is_doubted)
        return;
    for (int i = 0; i < access->subscripts.count; i++) {
        Known index = known_value(&counter->values, access->subscripts.items[i]);
        int64_t extent = footprint->extents[i], low = index.low.integer, high = index.high.integer;
        Side side = index.knowledge == NOT_KNOWN ? (Side){0, extent > 0}
                    : index.knowledge == KNOWN_TO_VARY
                        ? (Side){0, extent}
                        : (Side){low > 0 ? low : 0, high < extent ? high + 1 : extent};
        footprint->is_uncertain |= index.knowledge == NOT_KNOWN;
        if (side.first >= side.end)
            return;
        footprint->box[i] = side;
    }
    footprint->bytes += positions(scope, site->varies) * type_bits(access->type) / 8;
    footprint->is_sampled |= scope->is_sampled && !counter->has_data;
    cover_add(&footprint->boxes, footprint->box);
}

static void count_sites(Counter *counter, const Scope *scope, const Sites *sites);

static void count_in_doubt(Counter *counter, const Scope *scope, const Sites *sites) {
    counter->doubt++;
    count_sites(counter, scope, sites);
    counter->doubt--;
}

static void count_lost(Counter *counter, const Scope *scope, const Site *loop) {
    bool was_lost = counter->is_lost;
    counter->is_lost = true;
    bind_known(&counter->values, loop->axis, (Known){.knowledge = NOT_KNOWN});
    count_in_doubt(counter, scope, &loop->body);
    counter->is_lost = was_lost;
}

static void count_loop(Counter *counter, const Scope *outer, const Site *site) {
    Values *values = &counter->values;
    Known low = known_value(values, site->axis->low), high = known_value(values, site->axis->high);
    if (low.knowledge || high.knowledge || counter->is_lost) {
        count_lost(counter, outer, site);
        return;
    }
    double length = (double)high.low.integer - (double)low.low.integer;
    double room = (counter->has_data ? DATA_POSITIONS : SAMPLED_POSITIONS) / outer->visits;
    double count = site->walk == WALK_NEVER    ? fmin(length, 1)
                   : site->walk == WALK_ALWAYS ? length
                                               : fmin(length, fmax(floor(room), 2));
    bool skips = site->walk != WALK_NEVER && count < length;
    Scope scope = {
        site->axis, length / count, length, outer->visits * count, outer->is_sampled || skips,
        outer};
    for (int64_t i = 0; (double)i < count; i++) {
        int64_t at = low.low.integer + (int64_t)(((double)i + 0.5) * scope.positions);
        bind_known(values, site->axis,
                   site->walk ? known_range(at, at)
                              : known_range(low.low.integer, high.low.integer - 1));
        if (++values->steps > MOST_STEPS) {
            count_lost(counter, &scope, site);
            break;
        }
        count_sites(counter, &scope, &site->body);
    }
}

static void count_branch(Counter *counter, const Scope *scope, const Site *site) {
    Known condition = known_value(&counter->values, site->expr);
    if (!condition.knowledge) {
        count_sites(counter, scope, condition.low.integer ? &site->body : &site->otherwise);
        return;
    }
    count_in_doubt(counter, scope, &site->body);
    count_in_doubt(counter, scope, &site->otherwise);
}

static void count_sites(Counter *counter, const Scope *scope, const Sites *sites) {
    FOR_EACH (Site *const, each, *sites) {
        const Site *site = *each;
        switch (site->kind) {
        case SITE_LOOP: count_loop(counter, scope, site); break;
        case SITE_IF: count_branch(counter, scope, site); break;
        case SITE_TERMS: count_terms(counter, scope, site->expr->operands[0], 0); break;
        case SITE_LOAD:
        case SITE_STORE: count_access(counter, scope, site); break;
        case SITE_ASSIGN:
            bind_known(&counter->values, site->statement->local,
                       counter->doubt ? (Known){.knowledge = NOT_KNOWN}
                                      : known_value(&counter->values, site->statement->value));
            break;
        }
    }
}

static Counter make_counter(Arena *arena, const Kernel *kernel, const Program *program,
                            const Argument *arguments) {
    int count = kernel->params.count + program->scratch.count;
    Counter counter = {{arena, .arguments = arguments},
                       kernel->params.count,
                       {NEW_ARRAY(arena, Footprint, count), NEW_ARRAY(arena, Footprint, count)},
                       .tensor_count = count};
    for (int i = 0; i < kernel->params.count; i++)
        counter.has_data |= arguments[i].bytes != NULL;
    return counter;
}

static Sites count_outline(Counter *counter, const Pass *pass) {
    Sites outline = outline_pass(&counter->values, pass);
    count_sites(counter, &(Scope){.visits = 1}, &outline);
    return outline;
}

static double sure_bytes(const Counter *counter, Footprint *footprint) {
    if (!footprint->tensor)
        return 0;
    double bytes =
        fmin(footprint->bytes, tensor_bytes(footprint->tensor, counter->values.arguments));
    return footprint->is_sampled
               ? bytes
               : fmin(bytes, cover_elements(&footprint->boxes) * element_bytes(footprint->tensor));
}

Work count_work(Arena *arena, const Kernel *kernel, const Program *program,
                const Argument *arguments) {
    Counter counter = make_counter(arena, kernel, program, arguments);
    FOR_EACH (const Pass *const, pass, program->passes)
        count_outline(&counter, *pass);
    for (int i = 0; i < 2 * kernel->params.count; i++) {
        Footprint *footprint = &counter.footprints[i % 2][i / 2];
        counter.work.bytes += sure_bytes(&counter, footprint);
        counter.work.depends_on_data |= footprint->is_uncertain;
    }
    return counter.work;
}

/* Whether some store is to scratch at the axis's own position, or is atomic and the same for all.
 */
static bool keeps_parts(const StatementList *statements, const Axis *axis) {
    FOR_EACH (const Statement *const, each, *statements) {
        const Statement *statement = *each;
        bool is_subscript = false;
        for (int i = 0; statement->access && i < statement->access->subscripts.count; i++)
            is_subscript |= statement->access->subscripts.items[i]->axis == axis;
        if ((is_subscript ? statement->access->tensor->kind == PARAM_SCRATCH
                          : statement->kind == STATEMENT_ATOMIC) ||
            keeps_parts(&statement->body, axis) || keeps_parts(&statement->otherwise, axis))
            return true;
    }
    return false;
}

static bool is_read_at(const Sites *sites, const Axis *axis) {
    FOR_EACH (Site *const, site, *sites) {
        for (int i = 0; (*site)->kind == SITE_LOAD && i < (*site)->access->subscripts.count; i++)
            if ((*site)->access->subscripts.items[i]->axis == axis)
                return true;
        if (is_read_at(&(*site)->body, axis) || is_read_at(&(*site)->otherwise, axis))
            return true;
    }
    return false;
}

static bool is_summed(const Sites *sites, const Axis *axis) {
    FOR_EACH (Site *const, site, *sites) {
        for (int i = 0; (*site)->kind == SITE_TERMS && i < (*site)->expr->binders.count; i++)
            if ((*site)->expr->binders.items[i].axis == axis)
                return true;
        if (is_summed(&(*site)->body, axis) || is_summed(&(*site)->otherwise, axis))
            return true;
    }
    return false;
}

PassWork count_pass_work(Arena *arena, const Kernel *kernel, const Program *program,
                         const Pass *pass, const Argument *arguments) {
    Counter counter = make_counter(arena, kernel, program, arguments);
    Sites sites = count_outline(&counter, pass);
    PassWork work = {.tiles = 1, .splits = 1};
    for (int i = 0; i < 2 * counter.tensor_count; i++) {
        Footprint *footprint = &counter.footprints[i % 2][i / 2];
        double *sum = i / 2 >= counter.param_count ? &work.scratch_bytes
                      : i % 2                      ? &work.stored_bytes
                                                   : &work.loaded_bytes;
        *sum += footprint->is_uncertain ? tensor_bytes(footprint->tensor, arguments)
                                        : sure_bytes(&counter, footprint);
    }
    for (int i = 0; i < pass->grid.count; i++, sites = sites.items[0]->body) {
        const Axis *axis = pass->grid.items[i];
        double length = (double)evaluate_constant(axis->high, arguments).integer -
                        (double)evaluate_constant(axis->low, arguments).integer;
        double tiles = ceil(length / (double)(axis->tile ? axis->tile : 1));
        work.tiles *= tiles;
        if (i < COUNT_OF(work.grid))
            work.grid[i] = tiles;
        /* A part is a tile of the axis that is summed, or has a range of its own. */
        if (is_summed(&sites, axis) || (sites.items[0]->ends_a_range && !is_read_at(&sites, axis) &&
                                        keeps_parts(&pass->body, axis)))
            work.splits *= tiles;
    }
    return work;
}
