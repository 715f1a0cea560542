/* Fuses multiplies with adds:
 *
 *     a * b + c  ->  fma(a, b, c)
 *     c - a * b  ->  fma(-a, b, c)
 *     a * b - c  ->  fma(a, b, -c)
 *
 * A product is fused for all of its users or for none. If it were rounded for one and not for
 * another, s - max(s) would not reach 0. A product that is broadcast stays as it is, since it is
 * worked out once anyway. */
#include "generator/analysis/uses.h"
#include "generator/transforms/passes.h"

typedef struct Fuser {
    Graph *graph;
    Uses uses;
} Fuser;

static bool is_float_sum(const Value *value) {
    return (is_operation(value, OP_ADD) || is_operation(value, OP_SUB)) &&
           type_is_float(value->type) && value->operands[0] != value->operands[1];
}

static bool is_only_added(const Fuser *fuser, const Value *product) {
    enum { MOST_USERS = 16 };
    ValueList users = users_of(&fuser->uses, product);
    if (!is_operation(product, OP_MUL) || product->launch_invariant || users.count > MOST_USERS)
        return false;
    FOR_EACH (Value *, item, users) {
        const Value *user = *item;
        bool sums = user->kind == VALUE_REDUCE && user->reducer->operation == OP_ADD &&
                    user->operands[1] == product;
        if (!sums && !(is_float_sum(user) && user->axes == product->axes))
            return false;
    }
    return true;
}

static Value *fused(const Fuser *fuser, Value *sum) {
    Graph *graph = fuser->graph;
    for (int side = 1; is_float_sum(sum) && side >= 0; side--) {
        Value *product = sum->operands[side], *other = sum->operands[!side];
        if (!is_only_added(fuser, product))
            continue;
        Value *a = product->operands[0], *b = product->operands[1];
        if (sum->operation == OP_SUB && side == 1)
            a = unary(graph, OP_NEG, a);
        if (sum->operation == OP_SUB && side == 0)
            other = unary(graph, OP_NEG, other);
        return ternary(graph, OP_FMA, a, b, other);
    }
    return sum;
}

static Value *fuse_value(void *context, Value *original, Value *rebuilt) {
    Fuser *fuser = context;
    inherit_uses(&fuser->uses, original, rebuilt);
    return fused(fuser, rebuilt);
}

void fuse_multiply_adds(Unit *unit) {
    Graph *graph = unit->graph;
    Fuser fuser = {graph, find_uses(graph, graph->body)};
    map_graph(&(Mapper){graph, &(ValueMap){.arena = graph->arena}, fuse_value, .context = &fuser});
}
