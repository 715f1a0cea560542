/* `require`, `when` and the compiler's guards may be any conditions at all, so nothing here solves
 * them. A seeded search tries the changes that such conditions usually want (a multiple, a bound
 * that they mention, another dim's value) and asks the launcher, which answers in nanoseconds. */
#include "generator/testing/harness/search.h"

#include "generator/testing/harness/random.h"
#include "generator/testing/harness/survey.h"

enum { TRIES = 3000, TRIES_TO_IMPROVE = 300, LARGEST = 1 << 24 };

typedef struct Search {
    const Runnable *runnable;
    const ParamList *params;
    const bool *is_free; /* by Param.index */
    ParamList free;
    Mentions mentions;
    Random random;
    int64_t most_bytes; /* of a tensor */
} Search;

static int64_t bounded(int64_t value) {
    return value < 0 ? 0 : value > LARGEST ? LARGEST : value;
}

static int64_t some_dim(Search *search, const Argument *arguments) {
    for (int tries = 0; tries < 20; tries++) {
        int index = random_below(&search->random, search->params->count);
        if (search->params->items[index]->kind == PARAM_DIM)
            return bounded(arguments[index].value.integer);
    }
    return 1;
}

static int64_t some_number(Search *search, const Argument *arguments) {
    int constants = search->mentions.constants.count;
    switch (random_below(&search->random, constants ? 5 : 3)) {
    case 0: return some_dim(search, arguments);
    case 1: return (int64_t)4 << random_below(&search->random, 3);
    case 2: return (int64_t)1 << random_below(&search->random, 9);
    default:
        return bounded(search->mentions.constants.items[random_below(&search->random, constants)]);
    }
}

static int64_t changed_integer(Search *search, const Argument *arguments, int64_t value) {
    int64_t number = some_number(search, arguments), step = number ? number : 1;
    switch (random_below(&search->random, 9)) {
    case 0: return number;
    case 1: return number + random_below(&search->random, 3) - 1;
    case 2: return number * some_dim(search, arguments);
    case 3: return value + number;
    case 4: return value * step;
    case 5: return value / step * step;
    case 6: return random_below(&search->random, 17);
    default: return (value + step - 1) / step * step;
    }
}

static void change(Search *search, Argument *arguments, const Param *param) {
    Constant *value = &arguments[param->index].value;
    if (param->kind == PARAM_SCALAR && type_is_float(param->type.scalar))
        value->real =
            ldexp(random_below(&search->random, 9) - 4, random_below(&search->random, 24) - 16);
    else
        value->integer = bounded(changed_integer(search, arguments, bounded(value->integer)));
}

/* Each change counts, and more the further that it goes. A smaller case tests less. */
static double distance(const Search *search, const Argument *wish, const Argument *arguments) {
    double total = 0;
    FOR_EACH (const Param *const, param, search->free) {
        int64_t from = wish[(*param)->index].value.integer,
                to = arguments[(*param)->index].value.integer;
        if (from == to)
            continue;
        double ratio = (double)(bounded(to) + 1) / (double)(bounded(from) + 1);
        total += 1 + (to == 0 ? 1e4 : 0) + (ratio > 1 ? sqrt(ratio) : 4 / ratio);
    }
    return total;
}

static bool is_acceptable(const Search *search, const Argument *arguments, int wanted) {
    Arena arena = {0};
    int plan = runnable_plan(&arena, search->runnable, arguments);
    bool acceptable = plan >= 0 && (wanted == ANY_PLAN || plan == wanted);
    FOR_EACH (const Param *const, param, *search->params) {
        Tensor tensor;
        if (acceptable && param_is_tensor(*param))
            acceptable = tensor_measure(&arena, *param, arguments, search->most_bytes, &tensor) &&
                         ((*param)->kind == PARAM_IN || !tensor_may_overlap(&tensor));
    }
    arena_release(&arena);
    return acceptable;
}

static Search search_start(Arena *arena, const Runnable *runnable, const bool *free) {
    const Kernel *kernel = runnable->compiled->kernel;
    Search search = {runnable, &kernel->params, free, .random = {1}};
    FOR_EACH (const Param *const, param, kernel->params)
        if (free[(*param)->index])
            VEC_PUSH(arena, &search.free, *param);
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        find_mentions(arena, requirement->condition, &search.mentions);
    FOR_EACH (const Schedule, schedule, kernel->schedules)
        find_mentions(arena, schedule->when, &search.mentions);
    return search;
}

/* `L >= S` is best met by making L just S, which chance is slow to find. Gives how far `best` is.
 */
static double try_equal_pairs(const Search *search, const Argument *wish, int plan, Argument *best,
                              Argument *next) {
    size_t size = sizeof *wish * (size_t)argument_count(search->runnable->compiled->kernel);
    double least = INFINITY;
    FOR_EACH (const Param *const, raised, search->mentions.params) {
        FOR_EACH (const Param *const, other, search->mentions.params) {
            int64_t value = wish[(*other)->index].value.integer;
            if (!search->is_free[(*raised)->index] || (*raised)->kind != PARAM_DIM ||
                (*other)->kind != PARAM_DIM || value <= wish[(*raised)->index].value.integer)
                continue;
            memcpy(next, wish, size);
            next[(*raised)->index].value.integer = value;
            double far = distance(search, wish, next);
            if (far < least && is_acceptable(search, next, plan)) {
                memcpy(best, next, size);
                least = far;
            }
        }
    }
    return least;
}

Argument *nearest_within(Arena *arena, const Runnable *runnable, const Argument *wish,
                         const bool *free, int plan, int64_t most_bytes) {
    Search search = search_start(arena, runnable, free);
    search.most_bytes = most_bytes;
    size_t size = sizeof *wish * (size_t)argument_count(runnable->compiled->kernel);
    Argument *best = arena_copy(arena, wish, size), *next = arena_alloc(arena, size);
    if (is_acceptable(&search, wish, plan))
        return best;
    double least = try_equal_pairs(&search, wish, plan, best, next);
    for (int left = !search.free.count ? 0
                    : least < INFINITY ? TRIES_TO_IMPROVE
                                       : TRIES;
         left > 0; left--) {
        memcpy(next, best, size);
        int changes =
            1 + random_below(&search.random, least < INFINITY ? 2 : 2 * search.free.count);
        while (changes--) {
            const Param *param = search.free.items[random_below(&search.random, search.free.count)];
            next[param->index] = wish[param->index];
            if (least == INFINITY || random_below(&search.random, 3))
                change(&search, next, param);
        }
        double far = distance(&search, wish, next);
        if (far < least && is_acceptable(&search, next, plan)) {
            memcpy(best, next, size);
            least = far;
            left = TRIES_TO_IMPROVE;
        }
    }
    return least < INFINITY ? best : NULL;
}

Argument *nearest_arguments(Arena *arena, const Runnable *runnable, const Argument *wish,
                            const bool *free, int plan) {
    return nearest_within(arena, runnable, wish, free, plan, ADDED_CASE_BYTES);
}
