/* Finds how many of each sort's results are read, so that it can stop at a top-k:
 *
 *     order = sort[i](x), read at i < 8  ->  order = sort[i](x) {the first 2^3}
 *
 * Whatever reads a position needs it, unless a mask, a select or a reshape leaves it out. */
#include "generator/analysis/uses.h"
#include "generator/transforms/passes.h"

/* The reads of one sort's results, along its axis. */
typedef struct Demand {
    Graph *graph;
    const Uses *uses;
    AxisSet axis;
    int64_t all;
    ValueMap counts;
} Demand;

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Whether a value is the position in the tile, plus what is not negative. */
static bool is_at_least_position(const Demand *demand, const Value *value) {
    if (!known_non_negative(value) || !is_operation(value, OP_ADD))
        return value->kind == VALUE_IOTA && value->axes == demand->axis;
    int side = !(value->operands[0]->axes & demand->axis);
    return known_non_negative(value->operands[!side]) &&
           is_at_least_position(demand, value->operands[side]);
}

/* The position from which a mask is false. */
static int64_t mask_end(const Demand *demand, Value *mask) {
    int64_t end = demand->all;
    ValueList conjuncts = list_conjuncts(demand->graph, mask);
    FOR_EACH (Value *, item, conjuncts) {
        const Value *test = *item;
        bool equal = is_operation(test, OP_EQ), strict = is_operation(test, OP_LT);
        for (int side = 0; side <= equal && (equal || strict || is_operation(test, OP_LE));
             side++) {
            const Value *limit = test->operands[!side];
            if (is_at_least_position(demand, test->operands[side]) && limit->known.high < end &&
                (limit->type != TYPE_U64 || known_non_negative(limit)))
                end = limit->known.high + !strict;
        }
    }
    return end;
}

static int64_t count_needed(Demand *demand, const Value *value);

static int64_t needed_by_reshape(Demand *demand, const Value *op) {
    const Reshape *reshape = op->reshape;
    int64_t last = 0;
    bool kept = true;
    for (int i = 0; i < reshape->from.count; i++) {
        Bit bit = reshape->from.items[i];
        if (!bit_is_in(bit, demand->axis))
            continue;
        kept &= reshape->to.items[i] == bit && !(reshape->ones >> i & 1);
        if (reshape->to.items[i] != NO_BIT || reshape->ones >> i & 1)
            last |= (int64_t)1 << bit_index(bit);
    }
    return kept ? count_needed(demand, op) : last + 1;
}

static int64_t needed_by(Demand *demand, const Value *user, const Value *value) {
    switch (user->kind) {
    case VALUE_STORE:
    case VALUE_ATOMIC:
    case VALUE_ATOMIC_FETCH: return mask_end(demand, user->operands[AT_MASK]);
    case VALUE_REDUCE:
        if (!(user->reducer->axes & demand->axis))
            return count_needed(demand, user);
        return mask_end(demand, user->operands[2]);
    case VALUE_RESHAPE: return needed_by_reshape(demand, user);
    case VALUE_OPERATION:
        if (user->operation == OP_WHERE && user->operands[0] != value && user->operands[2] != value)
            return lesser(mask_end(demand, user->operands[0]), count_needed(demand, user));
        return count_needed(demand, user);
    case VALUE_LOAD:
    case VALUE_LOOKUP:
    case VALUE_SCAN: return count_needed(demand, user);
    default: return demand->all;
    }
}

/* How many of a value's positions, from the first, may make a difference. */
static int64_t count_needed(Demand *demand, const Value *value) {
    int64_t *count = value_map_get(&demand->counts, value);
    if (count)
        return *count;
    /* Chains through pinned values can be as long as the spec. */
    enum { MOST_FOLLOWED = 2000 };
    if (demand->counts.count > MOST_FOLLOWED || !(value->axes & demand->axis))
        return demand->all;
    count = NEW(demand->graph->arena, int64_t);
    value_map_set(&demand->counts, value, count);
    ValueList users = users_of(demand->uses, value);
    for (int i = 0; i < users.count && *count < demand->all; i++) {
        int64_t needed = needed_by(demand, users.items[i], value);
        *count = needed > *count ? needed : *count;
    }
    return *count;
}

void shorten_sorts(Unit *unit) {
    Graph *graph = unit->graph;
    ValueList ops = pinned_values(graph, graph->body);
    Uses uses = {{0}};
    FOR_EACH (Value *, item, ops) {
        Value *sort = *item;
        if (sort->kind != VALUE_SORT)
            continue;
        uses = uses.users.arena ? uses : find_uses(graph, graph->body);
        Demand demand = {graph, &uses, sort->reducer->axes, (int64_t)1 << sort->constant.integer,
                         .counts.arena = graph->arena};
        int64_t needed = count_needed(&demand, sort);
        sort->constant.integer = needed > 1 ? log2_of((uint64_t)needed - 1) + 1 : 0;
        if (2 * needed <= demand.all)
            unit_remark(unit, sort->location, "sort",
                        "only the first %lld of %lld are put in order",
                        1LL << sort->constant.integer, (long long)demand.all);
    }
}
